//! The model's current time. It is derived from interaction timestamps and never from the system clock, so the same
//! data always gives the same scores.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

const SECONDS_PER_HOUR: i64 = 3600;
const SECONDS_PER_DAY: i64 = 24 * SECONDS_PER_HOUR;
/// The clock ignores the newest timestamp as a possible outlier, and 1 more per 1,000 timestamps, up to this many.
const MAX_OUTLIERS: usize = 16;
/// The minimum step of the current time. Each step recomputes every item's bias in the index.
const MIN_STEP_HOURS: i32 = 6;

/// The serialized field names are part of the store format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelClock {
    /// The current time in Unix hours. `None` if the model ignores time.
    pub now: Option<i32>,
    /// The value of `now` at training.
    #[serde(rename = "trained")]
    training_hour: i32,
    /// The newest timestamps in Unix hours, descending. The last sets `now`; the others may be outliers.
    #[serde(rename = "newest")]
    newest_hours: Vec<i32>,
    /// Unix days on which timestamps come from a bulk import and not from user activity.
    import_days: Vec<i64>,
}

impl ModelClock {
    /// `times` are Unix seconds. The clock ignores time unless at least 10% are usable and they span 24 hours.
    pub fn from_times(times: impl ExactSizeIterator<Item = Option<i64>>) -> Self {
        let (row_count, times) = (times.len(), Vec::from_iter(times.flatten()));
        let mut clock = Self { now: Some(0), import_days: find_import_days(&times), ..Self::default() };
        let mut hours: Vec<i32> = times.into_iter().filter_map(|time| clock.to_hour(Some(time))).collect();
        hours.sort_unstable_by(|left, right| right.cmp(left));
        let spans_a_day = hours.first().zip(hours.last()).is_some_and(|(newest, oldest)| newest - oldest >= 24);
        if 10 * hours.len() < row_count || !spans_a_day {
            return Self::default();
        }
        hours.truncate(2 + (hours.len() / 1000).min(MAX_OUTLIERS));
        clock.training_hour = hours[hours.len() - 1];
        Self { now: Some(clock.training_hour), newest_hours: hours, ..clock }
    }

    /// Returns the state that this clock would have if it had seen only `times`.
    pub fn rewind_to(&self, times: impl Iterator<Item = Option<i64>>) -> Self {
        let newest_hours = vec![0; self.newest_hours.len()];
        let mut clock = Self { now: Some(-MIN_STEP_HOURS), newest_hours, ..self.clone() };
        clock.advance_time(times);
        clock
    }

    /// Converts Unix seconds to Unix hours. `None` if the clock ignores time or `time` falls on an import day.
    pub fn to_hour(&self, time: Option<i64>) -> Option<i32> {
        let is_usable =
            |time: &i64| self.now.is_some() && !self.import_days.contains(&time.div_euclid(SECONDS_PER_DAY));
        Some(time.filter(is_usable)?.div_euclid(SECONDS_PER_HOUR).clamp(0, i32::MAX.into()) as i32)
    }

    /// Records the timestamps of new interactions. Returns whether `now` changed.
    pub fn advance_time(&mut self, times: impl Iterator<Item = Option<i64>>) -> bool {
        let tracked_count = self.newest_hours.len();
        let hours = Vec::from_iter(times.filter_map(|time| self.to_hour(time)));
        self.newest_hours.extend(hours);
        self.newest_hours.sort_unstable_by(|left, right| right.cmp(left));
        self.newest_hours.truncate(tracked_count);
        let is_full_step = |&hour: &i32| self.now.is_some_and(|now| hour >= now + MIN_STEP_HOURS);
        let next_now = self.newest_hours.last().copied().filter(is_full_step);
        self.now = next_now.or(self.now);
        next_now.is_some()
    }

    /// The days from `hour` to `now`, or 0 if `hour` is later.
    pub fn days_since(&self, hour: i32) -> f32 {
        self.now.map_or(0.0, |now| now.saturating_sub(hour).max(0) as f32 / 24.0)
    }

    pub fn days_since_training(&self) -> f32 {
        self.days_since(self.training_hour)
    }
}

/// Exponential decay, `2^-half_lives`. The exponent is clamped to -100 because subnormal floats are slow.
pub fn compute_decay(half_lives: f32) -> f32 {
    (-half_lives).max(-100.0).exp2()
}

/// The Unix days that have over 50% of `times`, or over 20% and more than 10 times the median daily count.
fn find_import_days(times: &[i64]) -> Vec<i64> {
    let mut count_by_day = HashMap::<i64, usize>::default();
    times.iter().for_each(|time| *count_by_day.entry(time.div_euclid(SECONDS_PER_DAY)).or_default() += 1);
    let mut counts: Vec<(usize, i64)> = count_by_day.into_iter().map(|(day, count)| (count, day)).collect();
    counts.sort_unstable();
    let median = counts.get(counts.len().saturating_sub(1) / 2).map_or(0, |&(count, _)| count);
    let is_import = |count: usize| 2 * count > times.len() || (5 * count > times.len() && count > 10 * median);
    counts.into_iter().filter(|&(count, _)| is_import(count)).map(|(_, day)| day).collect()
}
