//! The SQL scripts that create each store format from the previous one.

/// Entry `n` holds the scripts that take format `n` to format `n + 1`, in execution order. Format 0 is an empty file.
///
/// The scripts of a released format never change. To extend an unreleased format, append SQL to its script or add a
/// script to its entry. Rows that SQL cannot compute are filled in by `BACKFILLS` in `store/migrate.rs`.
const SCRIPTS_BY_FORMAT: &[&[&str]] = &[
    &[include_str!("../../schema/001_initial.sql")],
    &[include_str!("../../schema/002_commits_and_loads.sql"), include_str!("../../schema/words.sql")],
    &[include_str!("../../schema/003_format_3.sql")],
];

/// The format that this release reads and writes. It is stored as SQLite's `user_version`.
pub const CURRENT_FORMAT: u32 = SCRIPTS_BY_FORMAT.len() as u32;

/// The scripts that take `from_format` to [`CURRENT_FORMAT`].
pub fn list_scripts_from(from_format: u32) -> impl Iterator<Item = &'static str> {
    SCRIPTS_BY_FORMAT.iter().skip(from_format as usize).flat_map(|scripts| scripts.iter().copied())
}
