//! Assigns each observation to a partition: a fold, a time step, or one side of a single split.
//!
//! Each function returns one partition number for each observation, unless it says otherwise.

use foldhash::{HashMap, HashSet};

use super::options::HeldOutRow;
use crate::{
    Error, Result,
    id::UserId,
    interactions::{Feedback, Observation},
    math::mix_hash,
    model::find_goal_event_kind,
    rank::SeenPolicy,
};

pub const STEPS_PER_PERIOD: usize = 6;
/// The fraction of the dated observations that the time protocol initially trains on.
const TRAINING_FRACTION: f64 = 0.8;
/// Makes the folds independent of other draws with the same seed. It is "fold" in ASCII.
const SEED_SALT: u64 = 0x666f_6c64;

/// Copies of a review share a fold, and so do the rows of a basket. Otherwise the training rows would leak the test
/// rows.
pub fn assign_folds(observations: &[Observation], fold_count: usize, seed: u64) -> Vec<usize> {
    observations.iter().map(|row| row.assign_bucket(mix_hash(seed, SEED_SALT), fold_count)).collect()
}

/// Like [`assign_folds`], but copies of a review are assigned independently.
pub fn assign_plain_folds(observations: &[Observation], fold_count: usize, seed: u64) -> Vec<usize> {
    let mut ungrouped = observations.to_vec();
    for row in &mut ungrouped {
        if let Feedback::Review(review) = &mut row.feedback {
            review.text_hash = None;
        }
    }
    assign_folds(&ungrouped, fold_count, seed)
}

/// Assigns 0 to undated rows and to the oldest 80%, and `1..=step_count` to the others. Equal times share a step.
pub fn assign_time_steps(observations: &[Observation], step_count: usize) -> Result<Vec<usize>> {
    let mut times: Vec<i64> = observations.iter().filter_map(|row| row.time).collect();
    times.sort_unstable();
    if times.first() == times.last() {
        return Err(Error::NoTimes);
    }
    let find_step = |time: i64| {
        let quantile = times.partition_point(|&earlier| earlier < time) as f64 / times.len() as f64;
        if quantile < TRAINING_FRACTION {
            return 0;
        }
        step_count.min(1 + ((quantile - TRAINING_FRACTION) / (1.0 - TRAINING_FRACTION) * step_count as f64) as usize)
    };
    Ok(observations.iter().map(|row| row.time.map_or(0, find_step)).collect())
}

/// Assigns 1 to each user's last review or basket, by time and then by id, and to all of their later rows.
pub fn hold_out_last(observations: &[Observation]) -> Vec<usize> {
    let goal = find_goal_event_kind(observations);
    let is_target =
        |row: &&Observation| !row.user.is_guest() && row.as_event().is_none_or(|event| event.kind() >= goal);
    let get_sort_key = |row: &Observation| (row.time, row.interaction_id());
    let mut last_by_user = HashMap::<UserId, &Observation>::default();
    for row in observations.iter().filter(is_target) {
        let last = last_by_user.entry(row.user).or_insert(row);
        *last = std::cmp::max_by_key(row, last, |row| get_sort_key(row));
    }
    let is_held_out = |row: &Observation, last: &Observation| {
        get_sort_key(row) >= get_sort_key(last)
            || (row.as_event().is_some() && row.compute_group_hash() == last.compute_group_hash())
    };
    observations
        .iter()
        .map(|row| usize::from(last_by_user.get(&row.user).is_some_and(|last| is_held_out(row, last))))
        .collect()
}

/// Assigns 1 to each review with the user and item of a test row. Events of that pair are held out too, unless
/// `seen_policy` allows repeats.
pub fn hold_out_test_rows(
    observations: &[Observation],
    test_rows: &[HeldOutRow],
    seen_policy: SeenPolicy,
) -> Vec<usize> {
    let pairs: HashSet<_> =
        test_rows.iter().filter(|row| !row.user.is_guest()).map(|row| (row.user, row.item)).collect();
    let is_held_out = |row: &Observation| {
        pairs.contains(&(row.user, row.item)) && (seen_policy == SeenPolicy::Excluded || row.as_event().is_none())
    };
    observations.iter().map(|row| usize::from(is_held_out(row))).collect()
}

/// Maps the group hash of each review to the lowest partition with a copy of it. A copy in a later time step is
/// appended but not scored.
pub fn find_first_partitions(observations: &[Observation], partitions: &[usize]) -> HashMap<u64, usize> {
    let mut first_partitions = HashMap::default();
    for (row, &partition) in observations.iter().zip(partitions).filter(|(row, _)| row.as_review().is_some()) {
        let first = first_partitions.entry(row.compute_group_hash()).or_insert(partition);
        *first = partition.min(*first);
    }
    first_partitions
}
