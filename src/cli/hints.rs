//! Adds command-line hints to the library's error messages.

use parvecmf::{
    Error, Invalid,
    input::{Field, InputError},
};

/// Formats `error` with flag names in place of field names, and with a hint where there is one.
pub fn format_error(error: &Error) -> String {
    match error {
        Error::Invalid(Invalid::OutOfRange { setting, lowest, highest, value }) => {
            format!("{} must be from {lowest} to {highest}, not {value}", to_flag_name(setting))
        }
        Error::Invalid(Invalid::Value { name, value, reason }) => {
            format!("{} cannot be {value}: {reason}", to_flag_name(name))
        }
        Error::Invalid(Invalid::SettingDiffers { setting, saved }) => {
            let saved = saved.as_deref().unwrap_or("auto");
            format!("the store has {} {saved}; change that with `parvecmf train`", to_flag_name(setting))
        }
        _ => find_hint(error).map_or_else(|| error.to_string(), |hint| format!("{error}; {hint}")),
    }
}

/// Returns the flag for a field of a request: `--min-count` for `min_count`, and `-n` for `n`.
pub fn to_flag_name(field: &str) -> String {
    let dashes = if field.len() == 1 { "-" } else { "--" };
    format!("{dashes}{}", field.replace('_', "-"))
}

fn find_hint(error: &Error) -> Option<String> {
    let hint = match error {
        Error::ModelBehind(cause) => return find_hint(cause),
        Error::MigrationFailed { cause, .. } => {
            let cause_hint = find_hint(cause).map(|hint| format!("{hint}, then ")).unwrap_or_default();
            return Some(format!("{cause_hint}run `parvecmf migrate` as a user who can write to the store"));
        }
        Error::Input(error) => return find_input_hint(error),
        Error::PlaceholderUser { users, .. } | Error::PlaceholderBuyer { users } => {
            let flags = Vec::from_iter(users.iter().map(|user| format!("--guest {user:?}"))).join(" ");
            return Some(format!("pass {flags}, or --person instead of --guest for an id that is one person"));
        }
        Error::LargeRemoval { .. } | Error::EmptyReplacement { .. } => "pass --yes to confirm",
        Error::UnreadableExport { .. } => "fix or delete that row, or omit --replace",
        Error::OldCatalogLoad => "load the correct catalogue or export with --replace",
        Error::LostUsers { .. } => "export the users too, or name their column with --column user=NAME",
        Error::NotEnoughMemory { .. } => "raise the limit, ingest fewer rows at a time, or train with fewer --dims",
        Error::Invalid(Invalid::SharedReviewId { .. }) => {
            "find the review with `parvecmf export reviews --ids`, and remove it by --number"
        }
        Error::NoStore(_) => "create one with `parvecmf ingest FILE`, or name another with --db",
        Error::NoModel(_) => "wait for its first ingest, or run `parvecmf train`",
        Error::Damaged(_) | Error::DamagedBackup { .. } => "run `parvecmf check --repair`",
        Error::Diverged => "run `parvecmf train` with less extreme settings, or with `auto`",
        Error::NoTimes => "use --protocol cv",
        Error::Locked { .. } => "try again later, or without --no-wait",
        Error::Invalid(Invalid::ScaleDiffers { .. }) => "omit --scale",
        _ => return None,
    };
    Some(hint.to_owned())
}

fn find_input_hint(error: &InputError) -> Option<String> {
    Some(match error {
        InputError::NotText { .. } => "for UTF-16, pass --encoding utf-16le or utf-16be".into(),
        InputError::Undecodable { .. } => {
            "name the file's encoding, as in --encoding windows-1252, or save it as UTF-8".into()
        }
        InputError::PlainlyUtf8 { .. } => "pass --encoding utf-8".into(),
        InputError::MissingColumns { flags: false, .. } => "name the required columns in a header".into(),
        InputError::MissingColumns { fields, .. } => {
            let flags: Vec<_> = fields.iter().map(|field| format!("--column {field}=NAME")).collect();
            format!("pass {} (without a header, NAME is the column's number)", flags.join(" "))
        }
        InputError::UnclearKind { .. } => {
            "for reviews pass --column rating=NAME, and for orders or other events --kind events".into()
        }
        InputError::AmbiguousColumn { field, candidates, flags, .. } => match &candidates[..] {
            [first, second, ..] if first == second => "rename one of them".into(),
            [first, ..] if *flags => format!("choose one, as in {}", format_column_flag(*field, first)),
            _ => format!("name the correct column {field} and rename the others"),
        },
        InputError::UnreadDates { column, .. } => {
            format!("pass {}, or --column time= to ignore times", format_column_flag(Field::Time, column))
        }
        InputError::UnmatchedCatalog { column, .. } => format!(
            "name a column that has such ids with --column item=NAME, or load the full export again with `ingest \
             --replace --yes --column item=NAME` for ids like the catalogue's; if all its items are new, pass {}",
            format_column_flag(Field::Item, column)
        ),
        InputError::MostlyBad { .. } => {
            "fix these rows or, if a field is in another column, pass --column FIELD=NAME".into()
        }
        InputError::UnknownColumn { field, .. } => format!("name one of them in --column {field}=NAME"),
        InputError::ForeignField { field, .. } => format!("omit --column {field}=NAME"),
        InputError::AmbiguousDates { .. } => "pass --date-order dmy (day first), mdy (month first) or ymd".into(),
        InputError::ConflictingDates { .. } => "pass the correct --date-order (dmy, mdy or ymd)".into(),
        InputError::OffScale { .. } => {
            "pass the file's scale as --scale MIN-MAX; a 0 or -1 below MIN is read as a missing rating".into()
        }
        InputError::Strict { .. } | InputError::StrictTime { .. } => "fix the file, or omit --strict".into(),
        _ => return None,
    })
}

/// Returns the `--column` flag that maps `field` to `column`, quoted for a shell.
fn format_column_flag(field: Field, column: &str) -> String {
    match column.chars().all(|c| c.is_alphanumeric() || c == '_') {
        true => format!("--column {field}={column}"),
        false => format!("--column {field}={column:?}"),
    }
}
