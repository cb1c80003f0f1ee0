//! The times of a row, which order the states of one key.

use std::cmp::Ordering;

use crate::time::has_time_of_day;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct RowTime {
    pub seconds: Option<i64>,
    pub millisecond: Option<u16>,
    pub updated_at: Option<i64>,
}

impl RowTime {
    /// Compares by `updated_at`, then by time, skipping what either side lacks. If `Equal`, the later row wins.
    pub fn compare_recency(self, other: Self) -> Ordering {
        compare_if_known(self.updated_at, other.updated_at)
            .then(compare_if_known(self.seconds, other.seconds))
            .then(compare_if_known(self.millisecond, other.millisecond))
    }

    /// Whether the times agree wherever both are known. `updated_at` is not content.
    pub fn is_same_time(self, other: Self) -> bool {
        Self { updated_at: None, ..self }.compare_recency(other).is_eq()
    }

    pub fn is_exact(self) -> bool {
        self.millisecond.is_some() || self.seconds.is_some_and(has_time_of_day)
    }

    /// Takes what is missing from `stored`, and the later `updated_at`.
    pub fn fill_missing(self, stored: Self) -> Self {
        let is_same_second = self.seconds.is_none() || self.seconds == stored.seconds;
        Self {
            seconds: self.seconds.or(stored.seconds),
            millisecond: self.millisecond.or(stored.millisecond.filter(|_| is_same_second)),
            updated_at: self.updated_at.max(stored.updated_at),
        }
    }

    /// The parts of the time that both rows have.
    pub fn intersect(self, other: Self) -> Self {
        let (seconds, millisecond) = (other.seconds.and(self.seconds), other.millisecond.and(self.millisecond));
        Self { seconds, millisecond, updated_at: None }
    }
}

fn compare_if_known<T: Ord>(left: Option<T>, right: Option<T>) -> Ordering {
    left.zip(right).map_or(Ordering::Equal, |(left, right)| left.cmp(&right))
}
