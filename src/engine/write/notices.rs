//! The notices and warnings that every front end reports after a write.

use crate::{
    ForgetSummary, Operation, Progress, UndoSummary,
    input::{Field, FileReport},
};

pub fn report_ingested_files(files: &[FileReport], progress: &dyn Progress) {
    for report in files {
        let missing = report.missing.iter().filter(|field| matches!(field, Field::Time | Field::Summary | Field::Text));
        let missing_names = Vec::from_iter(missing.map(|field| field.name()));
        if report.read > 0 && !missing_names.is_empty() {
            progress.notice(&format!("{}: no column for {}", report.file, missing_names.join(", ")));
        }
        report.tell(progress);
    }
}

pub fn report_pairs_without_user(pairs: &[(String, String)], progress: &dyn Progress) {
    if let count @ 1.. = pairs.iter().filter(|(user, _)| user.is_empty()).count() {
        progress.warning(&format!(
            "{count} pair(s) have an empty user and match no review; remove a guest's review by its id or its number"
        ));
    }
}

pub fn report_unknown_users(summary: &ForgetSummary, progress: &dyn Progress) {
    if let count @ 1.. = summary.not_found {
        progress.warning(&format!(
            "{count} of {} user ids are not in the store; later ingests still skip their reviews and orders dated up \
             to now",
            summary.users + count
        ));
    }
}

pub fn report_undo(summary: &UndoSummary, is_dry_run: bool, progress: &dyn Progress) {
    let Some(time) = summary.time else {
        return progress.warning("the previous undo was interrupted, so this one only completes it");
    };
    let verb = if is_dry_run { "would revert" } else { "reverted" };
    let operation = match summary.kind {
        Some(Operation::Catalog) => "catalogue load",
        Some(Operation::Train) => "settings of the training",
        _ => "ingest",
    };
    let date = jiff::Timestamp::from_second(time).unwrap_or_default().strftime("%F %R UTC");
    if summary.removed + summary.restored == 0 && summary.kind != Some(Operation::Train) {
        progress.warning(&format!("{verb} the {operation} of {date}, which has no remaining rows"));
    } else {
        progress.notice(&format!("{verb} the {operation} of {date}"));
    }
}
