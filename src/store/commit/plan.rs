//! Decides how the model syncs with SQLite, as a pure function of their states. `protocol` executes the plan.

use crate::store::{segments::Watermark, sqlite::StoreState};

/// How far the model must sync.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SyncGoal {
    /// Apply the deletions of `forget` and `undo`, and no additions.
    ErasuresOnly,
    /// Apply all committed changes.
    Current,
    /// Apply all committed changes, then retrain if the model is stale.
    RetrainIfStale,
}

/// The properties of a readable model that the plan depends on.
#[derive(Clone, Copy, Debug)]
pub struct ModelState {
    pub watermark: Watermark,
    /// Whether the watermark is in SQLite's commit log, so that the changes since then are known.
    pub is_in_log: bool,
    pub has_unknown_signals: bool,
    /// Whether data growth or elapsed time calls for retraining.
    pub is_stale: bool,
    pub needs_compaction: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SyncPlan {
    Keep,
    /// Append the changes as a patch.
    Append,
    /// Compacting first keeps the newest change in a separate layer, so that `undo` can revert it exactly.
    CompactThenAppend,
    /// Write the model with the changes applied as a new generation, so that no file retains deleted rows. Start from
    /// the model as it was before the commit `before_sequence`, if the generation has layers that old.
    Rewrite {
        before_sequence: Option<i64>,
    },
    Train,
    /// Delete a model that cannot be patched, if the goal does not allow training.
    Discard,
}

impl SyncPlan {
    /// Whether existing bytes get new checksums, and must therefore be verified first.
    pub fn copies_model(self) -> bool {
        matches!(self, Self::CompactThenAppend | Self::Rewrite { .. })
    }
}

pub fn plan_sync(state: &StoreState, model: Option<ModelState>, goal: SyncGoal) -> SyncPlan {
    let Some(model) = model.filter(|model| model.is_in_log) else {
        return if goal == SyncGoal::ErasuresOnly { SyncPlan::Discard } else { SyncPlan::Train };
    };
    let undone_in_model = state.undone_sequence.filter(|&sequence| sequence <= model.watermark.commit.sequence);
    let is_behind = model.watermark.commit.sequence < state.commit.sequence;

    if goal != SyncGoal::ErasuresOnly && (is_training_required(state, &model.watermark) || model.has_unknown_signals) {
        SyncPlan::Train
    } else if state.needs_scrub || undone_in_model.is_some() {
        SyncPlan::Rewrite { before_sequence: undone_in_model }
    } else if goal == SyncGoal::ErasuresOnly {
        SyncPlan::Keep
    } else if is_behind && model.needs_compaction {
        SyncPlan::CompactThenAppend
    } else if is_behind {
        SyncPlan::Append
    } else if goal == SyncGoal::RetrainIfStale && model.is_stale {
        SyncPlan::Train
    } else {
        SyncPlan::Keep
    }
}

/// Whether the model was trained with outdated settings, or on a load that has been undone.
pub fn is_training_required(state: &StoreState, watermark: &Watermark) -> bool {
    watermark.trained_sequence < state.train_from
        || state.undone_sequence.is_some_and(|sequence| sequence <= watermark.trained_sequence)
}

#[cfg(test)]
mod tests {
    use super::{SyncPlan::*, *};
    use crate::store::sqlite::{Commit, Database, StateRepository};

    type CaseSetup = fn(&mut StoreState, &mut ModelState);
    const GOALS: [SyncGoal; 3] = [SyncGoal::ErasuresOnly, SyncGoal::Current, SyncGoal::RetrainIfStale];
    const REWRITE_CURRENT: SyncPlan = Rewrite { before_sequence: None };

    /// Each case modifies a model that was trained at sequence 4 and synced to sequence 9, and gives the expected
    /// plan for each of [`GOALS`].
    const CASES: [(&str, CaseSetup, [SyncPlan; 3]); 17] = [
        ("current", |_, _| {}, [Keep; 3]),
        ("behind", |state, _| state.commit.sequence = 10, [Keep, Append, Append]),
        ("needs compaction but current", |_, model| model.needs_compaction = true, [Keep; 3]),
        (
            "needs compaction and behind",
            |state, model| (state.commit.sequence, model.needs_compaction) = (10, true),
            [Keep, CompactThenAppend, CompactThenAppend],
        ),
        ("stale", |_, model| model.is_stale = true, [Keep, Keep, Train]),
        (
            "stale and behind: the append is published first",
            |state, model| (state.commit.sequence, model.is_stale) = (10, true),
            [Keep, Append, Append],
        ),
        ("watermark not in the commit log", |_, model| model.is_in_log = false, [Discard, Train, Train]),
        ("unknown signals", |_, model| model.has_unknown_signals = true, [Keep, Train, Train]),
        ("settings saved after training", |state, _| state.train_from = 5, [Keep, Train, Train]),
        ("settings saved by this training", |state, _| state.train_from = 4, [Keep; 3]),
        ("user forgotten", |state, _| (state.commit.sequence, state.needs_scrub) = (10, true), [REWRITE_CURRENT; 3]),
        ("scrub interrupted", |state, _| state.needs_scrub = true, [REWRITE_CURRENT; 3]),
        (
            "user forgotten while training is required",
            |state, _| (state.train_from, state.needs_scrub) = (5, true),
            [REWRITE_CURRENT, Train, Train],
        ),
        (
            "newest patch undone",
            |state, _| (state.commit.sequence, state.undone_sequence) = (10, Some(9)),
            [Rewrite { before_sequence: Some(9) }; 3],
        ),
        (
            "first patch undone",
            |state, _| (state.commit.sequence, state.undone_sequence) = (10, Some(5)),
            [Rewrite { before_sequence: Some(5) }; 3],
        ),
        (
            "undone load was in the training data",
            |state, _| (state.commit.sequence, state.undone_sequence) = (10, Some(4)),
            [Rewrite { before_sequence: Some(4) }, Train, Train],
        ),
        (
            "undone load never reached the model",
            |state, _| (state.commit.sequence, state.undone_sequence) = (11, Some(10)),
            [Keep, Append, Append],
        ),
    ];

    #[test]
    fn plan_matches_expected_for_each_state_and_goal() {
        let (database, commit) = (Database::create_in_memory().unwrap(), Commit { sequence: 9, stamp: 1 });
        for (name, setup, expected) in CASES {
            let mut state = StoreState { commit, ..StateRepository::new(&database).read_state().unwrap() };
            let mut model = ModelState {
                watermark: Watermark { commit, trained_sequence: 4, ..Watermark::default() },
                is_in_log: true,
                has_unknown_signals: false,
                is_stale: false,
                needs_compaction: false,
            };
            setup(&mut state, &mut model);
            assert_eq!(GOALS.map(|goal| plan_sync(&state, Some(model), goal)), expected, "{name}");
            assert_eq!(GOALS.map(|goal| plan_sync(&state, None, goal)), [Discard, Train, Train], "{name}, no model");
        }
    }
}
