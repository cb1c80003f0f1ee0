//! Infers, per file, the order of day, month and year, and whether small numbers are serial days or Unix seconds.

use super::time::ParsedTime;
use crate::{
    input::{DateOrder, InputError, error::truncate_value},
    time::{get_current_time, is_future_time},
};

const DATE_ORDERS: [DateOrder; 3] = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd];

/// The inference state after the times observed so far.
pub struct DateInference<'f> {
    file: &'f str,
    explicit_order: Option<DateOrder>,
    /// For each of [`DATE_ORDERS`], whether it is consistent with every date so far.
    candidate_orders: [bool; 3],
    /// The line and text of the last date that eliminated an order or, with an explicit order, of the first date that
    /// conflicts with it.
    example_date: Option<(u64, String)>,
    numeric_date_count: u64,
    /// With an explicit order: the number of dates valid only in that order, and valid only in another.
    confirming_count: u64,
    contradicting_count: u64,
    unit_vote: TimeUnitVote,
    updated_at: UpdateTimeEvidence,
}

/// What the `updated_at` cells show. It never affects the `time` field, and never fails the file.
struct UpdateTimeEvidence {
    /// For each of [`DATE_ORDERS`], whether it is consistent with the cells. A conflicting cell is skipped.
    candidate_orders: [bool; 3],
    has_numeric_dates: bool,
    has_small_numbers: bool,
}

/// A majority vote on whether a file's small numbers are Unix seconds, so that no single cell decides it.
#[derive(Default)]
struct TimeUnitVote {
    now: i64,
    has_small_numbers: bool,
    /// Counts of cells that are definitely dates, may be serial days, may be years, and can only be seconds.
    date_count: u64,
    serial_day_count: u64,
    year_count: u64,
    seconds_count: u64,
    is_seconds: Option<bool>,
}

impl TimeUnitVote {
    /// The lead that ends the vote early, so that rows are not buffered until the end of the file.
    const DECISION_MARGIN: u64 = 100;

    fn add_vote(&mut self, parsed_time: ParsedTime) {
        self.has_small_numbers |= matches!(parsed_time, ParsedTime::SmallNumber { .. });
        match parsed_time {
            ParsedTime::Absent | ParsedTime::Fixed(None) | ParsedTime::SmallNumber { as_seconds: 0, .. } => {}
            ParsedTime::Fixed(Some(time)) if is_future_time(time, self.now) => {}
            ParsedTime::Fixed(_) | ParsedTime::ByOrder(_) => self.date_count += 1,
            ParsedTime::SmallNumber { as_days: Some(_), .. } => self.serial_day_count += 1,
            ParsedTime::SmallNumber { as_seconds: 1900..2100, .. } => self.year_count += 1,
            ParsedTime::SmallNumber { .. } => self.seconds_count += 1,
        }
        let seconds_votes = self.seconds_count + self.year_count;
        if self.date_count >= seconds_votes + Self::DECISION_MARGIN
            || seconds_votes >= self.date_count + self.serial_day_count + Self::DECISION_MARGIN
        {
            self.decide_unit();
        }
    }

    fn decide_unit(&mut self) {
        let opposing_votes = self.date_count + self.serial_day_count;
        self.is_seconds.get_or_insert(
            self.seconds_count >= opposing_votes || self.seconds_count + self.year_count > opposing_votes,
        );
    }
}

impl<'f> DateInference<'f> {
    pub fn new(file: &'f str, explicit_order: Option<DateOrder>) -> Self {
        let candidate_orders =
            DATE_ORDERS.map(|order| explicit_order.is_none_or(|explicit_order| explicit_order == order));
        Self {
            file,
            explicit_order,
            candidate_orders,
            example_date: None,
            numeric_date_count: 0,
            confirming_count: 0,
            contradicting_count: 0,
            unit_vote: TimeUnitVote { now: get_current_time(), ..TimeUnitVote::default() },
            updated_at: UpdateTimeEvidence {
                candidate_orders: [true; 3],
                has_numeric_dates: false,
                has_small_numbers: false,
            },
        }
    }

    pub fn observe_time(&mut self, line: u64, value: &str, parsed_time: ParsedTime) -> Result<(), InputError> {
        self.unit_vote.add_vote(parsed_time);
        if let ParsedTime::ByOrder(times) = parsed_time { self.observe_order(line, value, times) } else { Ok(()) }
    }

    pub fn observe_update_time(&mut self, parsed_time: ParsedTime) {
        let evidence = &mut self.updated_at;
        evidence.has_small_numbers |= matches!(parsed_time, ParsedTime::SmallNumber { as_seconds: 1.., .. });
        if let ParsedTime::ByOrder(times) = parsed_time {
            evidence.has_numeric_dates = true;
            evidence.candidate_orders = narrow_orders(evidence.candidate_orders, times.map(|time| time.is_some()));
        }
    }

    /// The orders of the `time` field take precedence over those of the `updated_at` cells.
    fn get_update_time_orders(&self) -> [bool; 3] {
        narrow_orders(self.candidate_orders, self.updated_at.candidate_orders)
    }

    fn observe_order(&mut self, line: u64, value: &str, times: [Option<i64>; 3]) -> Result<(), InputError> {
        let remaining_orders = [0, 1, 2].map(|order| self.candidate_orders[order] && times[order].is_some());
        self.numeric_date_count += 1;
        match (self.explicit_order, remaining_orders.contains(&true)) {
            (Some(_), true) => self.confirming_count += u64::from(times.iter().flatten().count() == 1),
            (Some(_), false) => {
                self.contradicting_count += 1;
                self.example_date.get_or_insert_with(|| (line, truncate_value(value)));
            }
            (None, true) if remaining_orders == self.candidate_orders => {}
            (None, true) => {
                (self.candidate_orders, self.example_date) = (remaining_orders, Some((line, truncate_value(value))))
            }
            (None, false) => {
                let (earlier_line, earlier) = self.example_date.take().unwrap_or_default();
                return Err(self.build_conflict_error(
                    line,
                    value,
                    format!("the date order of {earlier:?} on line {earlier_line}"),
                ));
            }
        }
        Ok(())
    }

    /// Whether every `time` and `updated_at` observed so far has a single interpretation.
    pub fn is_resolved(&self) -> bool {
        let count_orders = || self.get_update_time_orders().into_iter().filter(|&is_candidate| is_candidate).count();
        self.is_time_resolved()
            && (!self.updated_at.has_numeric_dates || count_orders() == 1)
            && (!self.updated_at.has_small_numbers || self.unit_vote.is_seconds.is_some())
    }

    fn is_time_resolved(&self) -> bool {
        (self.numeric_date_count == 0 || self.get_order().is_some())
            && (!self.unit_vote.has_small_numbers || self.unit_vote.is_seconds.is_some())
    }

    /// Ends inference at end of file. Applies and returns `saved_order` only if the file's own dates are ambiguous,
    /// since a shop may change the locale of its export.
    pub fn finish_inference(&mut self, saved_order: Option<DateOrder>) -> Option<DateOrder> {
        self.unit_vote.decide_unit();
        let saved_orders = DATE_ORDERS.map(|order| Some(order) == saved_order);
        self.updated_at.candidate_orders = narrow_orders(self.updated_at.candidate_orders, saved_orders);
        let order = saved_order.filter(|&order| !self.is_time_resolved() && self.candidate_orders[order as usize])?;
        self.candidate_orders = DATE_ORDERS.map(|other| other == order);
        Some(order)
    }

    /// Returns the date order if exactly one candidate remains.
    pub fn get_order(&self) -> Option<DateOrder> {
        let mut candidates = DATE_ORDERS.into_iter().filter(|&order| self.candidate_orders[order as usize]);
        candidates.next().filter(|_| candidates.next().is_none())
    }

    /// Returns the Unix time of `parsed_time` (`Some(None)` if absent or invalid), or `None` while it depends on later
    /// rows.
    pub fn resolve_time(&self, parsed_time: ParsedTime) -> Option<Option<i64>> {
        match parsed_time {
            ParsedTime::Absent => Some(None),
            ParsedTime::Fixed(time) => Some(time),
            ParsedTime::SmallNumber { as_days, as_seconds } => {
                Some(if self.unit_vote.is_seconds? { Some(as_seconds) } else { as_days })
            }
            ParsedTime::ByOrder(times) => select_unanimous_time(times, self.candidate_orders),
        }
    }

    /// Like [`Self::resolve_time`], for an `updated_at` cell. Small numbers are seconds only if those of the `time`
    /// field are. A future time is invalid.
    pub fn resolve_update_time(&self, parsed_time: ParsedTime) -> Option<Option<i64>> {
        let time = match parsed_time {
            ParsedTime::Absent | ParsedTime::SmallNumber { as_seconds: 0, .. } => None,
            ParsedTime::Fixed(time) => time,
            ParsedTime::SmallNumber { as_days, as_seconds } => {
                if self.unit_vote.is_seconds? && self.unit_vote.has_small_numbers { Some(as_seconds) } else { as_days }
            }
            ParsedTime::ByOrder(times) => select_unanimous_time(times, self.get_update_time_orders())?,
        };
        Some(time.filter(|&time| time > 0 && !is_future_time(time, self.unit_vote.now)))
    }

    /// With an explicit order, a conflicting date only loses its time. Fails if conflicts outnumber both the confirming
    /// dates and 10% of all numeric dates.
    pub fn check_explicit_order(&self) -> Result<(), InputError> {
        match (self.explicit_order, &self.example_date) {
            (Some(order), Some((line, value)))
                if self.contradicting_count > self.confirming_count.max(self.numeric_date_count / 10) =>
            {
                Err(self.build_conflict_error(*line, value, format!("the specified date order {order}")))
            }
            _ => Ok(()),
        }
    }

    pub fn build_ambiguity_error(&self, line: u64, value: &str) -> InputError {
        InputError::AmbiguousDates { file: self.file.to_owned(), line, value: truncate_value(value) }
    }

    fn build_conflict_error(&self, line: u64, value: &str, against: String) -> InputError {
        InputError::ConflictingDates { file: self.file.to_owned(), line, value: truncate_value(value), against }
    }
}

/// Returns the intersection of two sets of orders, or `orders` if it is empty.
fn narrow_orders(orders: [bool; 3], other_orders: [bool; 3]) -> [bool; 3] {
    let intersection = [0, 1, 2].map(|order| orders[order] && other_orders[order]);
    if intersection.contains(&true) { intersection } else { orders }
}

/// Returns the interpretation among `times` on which all `orders` agree.
fn select_unanimous_time(times: [Option<i64>; 3], orders: [bool; 3]) -> Option<Option<i64>> {
    let mut candidates = times.into_iter().zip(orders).filter_map(|(time, is_candidate)| is_candidate.then_some(time));
    candidates.next().filter(|&first| candidates.all(|time| time == first))
}
