//! Fault injection at every write step of a migration.

use std::io::Cursor;

use rusqlite::{Connection, OpenFlags};
use tempfile::TempDir;

use super::*;
use crate::{ListOptions, Reader, Writer, store::fault::STEPS_UNTIL_FAILURE};

const FORMAT_1: &[u8] = include_bytes!("../../../tests/fixtures/stores/format-1.zip");
const FORMAT_1_UPGRADES: &[u8] = include_bytes!("../../../tests/fixtures/stores/format-1-upgrades.zip");
const FORMAT_2: &[u8] = include_bytes!("../../../tests/fixtures/stores/format-2.zip");
const FORMAT_2_UPGRADES: &[u8] = include_bytes!("../../../tests/fixtures/stores/format-2-upgrades.zip");

/// A word that only the forgotten user of the `forgot` stores wrote.
const FORGOTTEN_WORD: &[u8] = b"quillfeather";

fn unpack_fixture(archive: &[u8]) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    zip::ZipArchive::new(Cursor::new(archive)).unwrap().extract(&directory).unwrap();
    directory
}

/// Returns the rows of the user's data that every format has, without migrating the store.
fn dump_rows(path: &Path) -> Vec<String> {
    let query = "SELECT concat_ws('|', id, user, item, rating, time, summary, text) FROM reviews
        UNION ALL SELECT review || '' FROM superseded
        UNION ALL SELECT concat_ws('|', id, name) FROM users
        UNION ALL SELECT concat_ws('|', id, name, hidden) FROM items
        UNION ALL SELECT concat_ws('|', item, title, category, description) FROM catalog
        UNION ALL SELECT concat_ws('|', hex(hash), time) FROM erased
        UNION ALL SELECT concat_ws('|', hex(salt), scale, settings) FROM state ORDER BY 1";
    let connection = Connection::open_with_flags(path.join("reviews.db"), OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap();
    connection.prepare(query).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

fn contains_forgotten_word(path: &Path) -> bool {
    let files = walkdir::WalkDir::new(path).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    files
        .map(|file| std::fs::read(file.path()).unwrap())
        .any(|bytes| memchr::memmem::find(&bytes, FORGOTTEN_WORD).is_some())
}

/// Fails each step of the migration of a fixture, and asserts that the next query completes it without data loss.
fn assert_recovers_from_each_failure(archive: &[u8], store_name: &str, from_format: u32, min_steps: u32) {
    for step in 0.. {
        let directory = unpack_fixture(archive);
        let (path, context) = (directory.path().join(store_name), format!("{store_name}, step {step}"));
        let expected_rows = dump_rows(&path);
        STEPS_UNTIL_FAILURE.set(Some(step));
        let result = migrate(&path, WriterOptions::default());
        STEPS_UNTIL_FAILURE.set(None);
        assert_eq!(dump_rows(&path), expected_rows, "{context}");
        match &result {
            Ok(summary) => assert_eq!((summary.from_format, summary.to_format), (from_format, CURRENT_FORMAT)),
            Err(Error::MigrationFailed { from_format: format, .. }) => assert_eq!(*format, from_format, "{context}"),
            Err(error) => panic!("{context}: {error}"),
        }
        assert_eq!(needs_migration(&path).unwrap(), result.is_err(), "{context}");

        let reader = Reader::open(&path).unwrap();
        assert!(!reader.recommend("visitor", &ListOptions::default()).unwrap().is_empty(), "{context}");
        assert!(!needs_migration(&path).unwrap() && !reader.status().unwrap().model_behind, "{context}");
        assert!(!has_obsolete_model(&StoreDirectory::new(&path)) && !contains_forgotten_word(&path), "{context}");
        assert_eq!(dump_rows(&path), expected_rows, "{context}");
        assert_eq!(Writer::open(&path).unwrap().check().unwrap().problems, [""; 0], "{context}");
        if result.is_ok() {
            assert!(step >= min_steps, "{context}: expected at least {min_steps} fail points");
            return;
        }
    }
}

#[test]
fn format_1_migration_recovers_from_failure_at_each_step() {
    assert!(contains_forgotten_word(&unpack_fixture(FORMAT_1_UPGRADES).path().join("forgot")));
    assert_recovers_from_each_failure(FORMAT_1_UPGRADES, "forgot", 1, 30);
    assert_recovers_from_each_failure(FORMAT_1, "parvecmf-db", 1, 30);
}

#[test]
fn format_2_migration_recovers_from_failure_at_each_step() {
    assert_recovers_from_each_failure(FORMAT_2, "parvecmf-db", 2, 4);
    assert_recovers_from_each_failure(FORMAT_2_UPGRADES, "forgot", 2, 30);
}

#[test]
fn interrupted_backup_of_old_format_never_serves_forgotten_words() {
    let directory = unpack_fixture(FORMAT_2_UPGRADES);
    let source = directory.path().join("forgot");
    for step in 0.. {
        let target = directory.path().join(format!("copy-{step}"));
        STEPS_UNTIL_FAILURE.set(Some(step));
        let result = Reader::open(&source).unwrap().backup(&target, Arc::new(crate::Silent));
        STEPS_UNTIL_FAILURE.set(None);
        assert!(needs_migration(&source).unwrap(), "step {step}");
        match Writer::open(&target) {
            Err(Error::NoStore(_)) => continue,
            writer => assert!(writer.unwrap().repair().unwrap().ok, "step {step}"),
        }
        assert!(dump_rows(&target) == dump_rows(&source) && !contains_forgotten_word(&target), "step {step}");
        if result.is_ok() {
            return;
        }
    }
}

#[test]
fn waiting_reader_proceeds_while_migrating_writer_keeps_lock() {
    let directory = unpack_fixture(FORMAT_2);
    let path = directory.path().join("parvecmf-db");
    let store = Store::acquire_lock(&path, WriterOptions::default()).unwrap();
    let non_blocking = WriterOptions { if_locked: IfLocked::Fail, ..WriterOptions::default() };
    assert!(matches!(migrate(&path, non_blocking), Err(Error::Locked { .. })));

    struct WaitSignal(std::sync::mpsc::Sender<()>);
    impl Progress for WaitSignal {
        fn notice(&self, _message: &str) {
            self.0.send(()).unwrap();
        }
    }
    let (sender, receiver) = std::sync::mpsc::channel();
    let options = WriterOptions { progress: Arc::new(WaitSignal(sender)), ..WriterOptions::default() };
    let waiter = thread::spawn(move || migrate(path, options));
    receiver.recv().unwrap();
    start_migration(&store, false).unwrap();
    assert_eq!(waiter.join().unwrap().unwrap().from_format, 2);
}
