//! Each item's exponentially decayed counts of positive feedback, and its age.

use bytemuck::{Pod, Zeroable};

use super::{
    burst_detector::{BurstDetector, BurstLimits},
    feedback_weights::FeedbackWeights,
};
use crate::{
    id::{ItemId, UserId},
    interactions::{Interaction, ModelClock, compute_decay},
    table::{Table, TableValue, TableView, Tables},
};

pub const ACTIVITY: Table<ItemId, ItemActivity> = Table::new("item activity");

pub const HALF_LIFE_DAYS: [f32; 4] = [3.0, 14.0, 90.0, 365.0];
// Indices into `HALF_LIFE_DAYS` and `ItemActivity::likes`.
pub(super) const DAYS_3: usize = 0;
pub(super) const DAYS_14: usize = 1;
pub(super) const DAYS_90: usize = 2;
pub(super) const DAYS_365: usize = 3;

/// The cap on an item's age, and the age of an item with an undated interaction.
pub(super) const MAX_AGE_DAYS: f32 = 3650.0;

/// An item's decayed counts as of `hour`. Later values follow by decay, so a row is recomputed only when the item's
/// history changes.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ItemActivity {
    /// Unix hours.
    hour: i32,
    /// The time since the first interaction. It stays 0 while there is none.
    pub(super) age_days: f32,
    /// 0 or 1.
    has_history: f32,
    /// The sum of positive weights, decayed at each of [`HALF_LIFE_DAYS`].
    pub(super) likes: [f32; HALF_LIFE_DAYS.len()],
    /// The same for the interactions in a user's first hour, at a half-life of 14 days. A first visit with `n` items
    /// has a total weight of `√n`.
    pub(super) first_visit_likes: f32,
}

impl TableValue for ItemActivity {
    const FIELD_TYPES: &'static str = "ifffffff";
}

impl ItemActivity {
    /// Decays the counts and advances the age to the current time. It leaves `hour` unchanged.
    fn decay_to_now(mut self, clock: &ModelClock) -> Self {
        let days = clock.days_since(self.hour);
        if days > 0.0 {
            self.first_visit_likes *= compute_decay(days / HALF_LIFE_DAYS[DAYS_14]);
            self.age_days += days * self.has_history;
            for (likes, half_life) in self.likes.iter_mut().zip(HALF_LIFE_DAYS) {
                *likes *= compute_decay(days / half_life);
            }
        }
        self
    }
}

/// Reads [`ACTIVITY`] as of the current time.
pub struct ActivityView<'a> {
    rows: TableView<'a, ItemId, ItemActivity>,
    clock: &'a ModelClock,
}

impl<'a> ActivityView<'a> {
    pub fn new(tables: &'a Tables, clock: &'a ModelClock) -> Self {
        Self { rows: tables.view(&ACTIVITY), clock }
    }

    #[inline]
    pub fn get_activity(&self, item: ItemId) -> ItemActivity {
        self.rows.value(item).decay_to_now(self.clock)
    }

    /// One element of [`ItemActivity::likes`], without the cost of decaying the others.
    #[inline]
    pub(super) fn get_likes(&self, item: ItemId, half_life_index: usize) -> f32 {
        let ItemActivity { hour, likes, .. } = self.rows.value(item);
        likes[half_life_index] * compute_decay(self.clock.days_since(hour).max(0.0) / HALF_LIFE_DAYS[half_life_index])
    }
}

/// Computes the rows of [`ACTIVITY`] from histories.
pub struct ActivityBuilder<'a> {
    detector: BurstDetector<'a>,
    clock: &'a ModelClock,
    feedback_weights: FeedbackWeights,
}

impl<'a> ActivityBuilder<'a> {
    pub fn new(
        tables: &'a Tables,
        clock: &'a ModelClock,
        feedback_weights: FeedbackWeights,
        burst_limits: Option<BurstLimits>,
    ) -> Self {
        Self { detector: BurstDetector::new(tables, burst_limits), clock, feedback_weights }
    }

    /// The burst limits apply to each decayed count separately.
    pub fn compute_activity(&self, item: ItemId) -> ItemActivity {
        let Self { detector, clock, feedback_weights } = self;
        let (mut new_likes, mut established_likes) = ([0.0; HALF_LIFE_DAYS.len()], [0.0; HALF_LIFE_DAYS.len()]);
        let mut first_visit_likes = 0.0;
        for (interactions, new_account_weight) in detector.iter_rate_limited_days(item) {
            for interaction in interactions {
                let Some(hour) = interaction.hour() else { break };
                let (user, days) = (interaction.counterpart_id(), clock.days_since(hour));
                let positive_weight = feedback_weights.compute_positive_weight(interaction);
                let (likes, account_weight) = if detector.spam_discount.is_new_account(user) {
                    (&mut new_likes, new_account_weight)
                } else {
                    (&mut established_likes, 1.0)
                };
                for (likes, half_life) in likes.iter_mut().zip(HALF_LIFE_DAYS) {
                    *likes += account_weight * positive_weight * compute_decay(days / half_life);
                }
                if days < 10.0 * HALF_LIFE_DAYS[DAYS_14] {
                    let spam_weight = detector.spam_discount.get_review_weight(user, item);
                    let weight = spam_weight * self.compute_first_visit_weight(user, hour);
                    first_visit_likes += weight * positive_weight * compute_decay(days / HALF_LIFE_DAYS[DAYS_14]);
                }
            }
        }
        let (history, penalty) = (detector.histories.get_item_history(item), detector.compute_excess_penalty(item));
        let compute_age = |hour: Option<i32>| hour.map_or(MAX_AGE_DAYS, |hour| clock.days_since(hour));
        ItemActivity {
            hour: clock.now.unwrap_or(0),
            age_days: history.first().map_or(0.0, |first| compute_age(first.hour())),
            has_history: f32::from(u8::from(!history.is_empty())),
            likes: std::array::from_fn(|index| {
                established_likes[index]
                    + penalty * detector.cap_new_accounts(new_likes[index], established_likes[index])
            }),
            first_visit_likes,
        }
    }

    /// Updates a stored row incrementally with `changes` that were appended to the item's backlog.
    pub fn add_backlog_activity(&self, stored: ItemActivity, changes: &[Interaction<UserId>]) -> ItemActivity {
        let mut activity = stored.decay_to_now(self.clock);
        for (change, hour) in changes.iter().filter_map(|change| Some((change, change.hour()?))) {
            let positive_weight = self.feedback_weights.compute_positive_weight(change);
            let days = self.clock.days_since(hour);
            for (likes, half_life) in activity.likes.iter_mut().zip(HALF_LIFE_DAYS) {
                *likes += positive_weight * compute_decay(days / half_life);
            }
            let weight = positive_weight * self.compute_first_visit_weight(change.counterpart_id(), hour);
            activity.first_visit_likes += weight * compute_decay(days / HALF_LIFE_DAYS[DAYS_14]);
        }
        ItemActivity { hour: self.clock.now.unwrap_or(0), ..activity }
    }

    /// `1 / √n` if `hour` is the user's first and has `n` interactions, and otherwise 0.
    fn compute_first_visit_weight(&self, user: UserId, hour: i32) -> f32 {
        let histories = &self.detector.histories;
        let history = histories.get_user_history(user);
        let first_event_hour =
            histories.get_user_events(user).first().and_then(|event| self.clock.to_hour(event.time()));
        let first_hour = history.first().map_or(Some(hour), Interaction::hour).min(first_event_hour.or(Some(hour)));
        let visit_size = history.iter().take_while(|interaction| interaction.hour() == Some(hour)).count();
        if first_hour == Some(hour) { (visit_size.max(1) as f32).sqrt().recip() } else { 0.0 }
    }
}
