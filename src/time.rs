//! The system clock, and checks on row timestamps. All times are Unix seconds.

use std::{ops::RangeInclusive, time::SystemTime};

pub fn get_current_time() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_secs() as i64)
}

/// From 1970 until 366 days from now. A review or an event with a time outside this range is stored without one.
pub fn get_valid_time_range() -> RangeInclusive<i64> {
    0..=get_current_time() + 366 * 86_400
}

/// Adds 1 day to `now`, because a local time that was read as UTC can be ahead of the clock.
pub fn add_time_zone_margin(now: i64) -> i64 {
    now + 86_400
}

pub fn is_future_time(time: i64, now: i64) -> bool {
    time > add_time_zone_margin(now)
}

/// Whether `time` is more precise than a date. Time zone offsets are multiples of 15 minutes, so every quarter hour is
/// treated as a midnight.
pub fn has_time_of_day(time: i64) -> bool {
    time % 900 != 0
}
