//! Soak test: kills writers and fills their disk, while readers query continuously.

use std::{
    collections::BTreeSet,
    fs,
    io::Write,
    path::PathBuf,
    process::Command,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering},
    thread,
    time::{Duration, Instant},
};

use parvecmf::{Generator, Review};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rusqlite::{Connection, OpenFlags};

use crate::harness::{CommandOutput, FAST_TRAINING_FLAGS, SAMPLE_DATA, TestShop};

/// A command on this small store that runs for longer than this is hanging.
const HANG_TIMEOUT: Duration = Duration::from_secs(60);

/// (user, item) for each review, and (user, other fields) for each event.
type RowKeys = BTreeSet<(String, String)>;

struct SoakTest {
    shop: TestShop,
    /// The file that fills the disk. Set if the store is on a small, dedicated file system.
    filler_path: Option<PathBuf>,
    rng: Xoshiro256PlusPlus,
    stored_rows: RowKeys,
    /// The rows of each ingest that can be undone, newest last.
    undo_stack: Vec<RowKeys>,
    command_count: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum InjectedFault {
    Kill,
    FullDisk,
}

/// Limits the file size with `ulimit -f`, which makes writes fail as they do on a full disk.
fn build_size_limited_command(shop: &TestShop, command_line: &str, max_blocks: usize) -> Command {
    let (command, mut limited) = (shop.build_command(command_line), Command::new("sh"));
    limited.args(["-c", &format!("trap '' XFSZ; ulimit -f {max_blocks}; exec \"$@\""), "sh"]);
    limited.arg(command.get_program()).args(command.get_args());
    shop.configure_command(limited)
}

impl SoakTest {
    fn new(small_disk: Option<PathBuf>) -> Self {
        let shop = TestShop::new();
        if let Some(disk) = &small_disk {
            fs::create_dir(disk.join("store")).unwrap();
            std::os::unix::fs::symlink(disk.join("store"), shop.store_path()).unwrap();
        }
        shop.write_reviews("all.jsonl", SAMPLE_DATA.iter());
        shop.run_ok(&format!("ingest all.jsonl {FAST_TRAINING_FLAGS}"));
        let (filler_path, rng) = (small_disk.map(|disk| disk.join("filler")), Xoshiro256PlusPlus::seed_from_u64(1));
        let mut soak =
            Self { shop, filler_path, rng, stored_rows: RowKeys::new(), undo_stack: Vec::new(), command_count: 0 };
        soak.stored_rows = soak.export_row_keys();
        soak
    }

    fn export_row_keys(&self) -> RowKeys {
        // If a writer is killed between syncing its WAL and updating the WAL index, its commit becomes visible when
        // the last connection closes. This connection prevents that from happening between the two exports.
        let open_connection =
            Connection::open_with_flags(self.shop.store_path().join("reviews.db"), OpenFlags::SQLITE_OPEN_READ_ONLY)
                .unwrap();
        open_connection.query_row("SELECT count(*) FROM commits", [], |_| Ok(())).unwrap();
        let rows = self.shop.run_ok("export reviews --format csv");
        let parse_key = |row: &str| {
            row.split_once(',').map(|(user, fields)| (user.into(), fields.split(',').next().unwrap().into()))
        };
        let mut pairs: RowKeys = rows.lines().skip(1).filter_map(parse_key).collect();
        let events = self.shop.run_ok("export events --format csv");
        pairs.extend(
            events
                .lines()
                .skip(1)
                .filter_map(|row| row.split_once(','))
                .map(|(user, fields)| (user.into(), fields.into())),
        );
        assert_eq!(pairs.len() + 2, rows.lines().count() + events.lines().count(), "a row is duplicated");
        pairs
    }

    /// Returns a random command, and the rows that the store must contain after it.
    fn choose_command(&mut self) -> (String, RowKeys) {
        self.command_count += 1;
        let rows_without = |is_deleted: &dyn Fn(&(String, String)) -> bool| {
            self.stored_rows.iter().filter(|&pair| !is_deleted(pair)).cloned().collect()
        };
        match (self.rng.random_range(0..10), self.undo_stack.last()) {
            (0, _) => ("train".into(), self.stored_rows.clone()),
            (1 | 2, Some(last)) => {
                let user = last.first().map_or("nobody", |(user, _)| user);
                (format!("forget {user}"), rows_without(&|pair| pair.0 == user))
            }
            (3..=5, Some(last)) => ("undo".into(), rows_without(&|pair| last.contains(pair))),
            _ => {
                let reviews =
                    Generator { reviews: 20, users: 8, seed: self.command_count as u64, ..SAMPLE_DATA }.iter();
                let reviews: Vec<Review> = reviews
                    .map(|review| Review {
                        user: review.user.map(|user| format!("{}-{user}", self.command_count)),
                        ..review
                    })
                    .collect();
                self.shop.write_reviews("day.jsonl", reviews.clone());
                let format_event = |(index, Review { user, item, .. }): (usize, &Review)| {
                    let kind = ["purchase", "purchase", "view", "return"][index % 4];
                    (
                        user.clone().unwrap(),
                        format!("{item},{kind},{},1,o{}", 1_400_000_000 + index, self.command_count),
                    )
                };
                let events = Vec::from_iter(reviews.iter().rev().enumerate().map(format_event));
                let rows = String::from_iter(events.iter().map(|(user, fields)| format!("{user},{fields}\n")));
                self.shop.write_file("orders.csv", format!("user,item,event,time,quantity,order\n{rows}"));
                let pairs = reviews.into_iter().map(|review| (review.user.unwrap(), review.item)).chain(events);
                ("ingest day.jsonl orders.csv".into(), pairs.chain(self.stored_rows.clone()).collect())
            }
        }
    }

    /// Returns whether `fault` interrupted the command.
    fn run_with_fault(&mut self, command_line: &str, fault: InjectedFault) -> bool {
        let (mut command, free_bytes) =
            (self.shop.build_command(command_line), 1usize << self.rng.random_range(10..23));
        let mut timeout = HANG_TIMEOUT;
        match (fault, &self.filler_path) {
            (InjectedFault::Kill, _) => timeout = Duration::from_secs_f64(0.004 * 100f64.powf(self.rng.random())),
            (_, Some(filler_path)) => {
                let mut file = fs::File::create(filler_path).unwrap();
                while file.write_all(&[1; 1 << 16]).is_ok() {}
                file.set_len(file.metadata().unwrap().len().saturating_sub(free_bytes as u64)).unwrap();
            }
            (_, None) => command = build_size_limited_command(&self.shop, command_line, free_bytes / 512 + 64),
        }
        let (mut child, start) = (command.spawn().unwrap(), Instant::now());
        while start.elapsed() < timeout && child.try_wait().unwrap().is_none() {
            thread::sleep(Duration::from_millis(1));
        }
        child.kill().unwrap();
        let CommandOutput { exit_code, stderr, .. } = CommandOutput::wait_for(child);
        self.filler_path.iter().for_each(|filler_path| drop(fs::remove_file(filler_path)));
        let is_clean_error = exit_code == Some(1) && stderr.contains("error: ") && !stderr.contains("panicked");
        assert!(
            exit_code == Some(0) || if fault == InjectedFault::Kill { exit_code.is_none() } else { is_clean_error },
            "{command_line}: {exit_code:?} {stderr}"
        );
        exit_code != Some(0)
    }

    fn count_undoable_ingests(&self) -> usize {
        let runs = self.shop.run_json_rows("history");
        let loads = runs.iter().filter(|run| run["kind"] == "ingest" && run["details"]["added"] != 0).count();
        loads - runs.iter().filter(|run| run["kind"] == "undo").count() - 1
    }

    /// Injects `fault` into one command and its retries until it succeeds. Returns the number of failed attempts.
    fn run_round(&mut self, fault: InjectedFault) -> usize {
        let (command_line, expected) = self.choose_command();
        let mut failure_count = 0;
        let mut is_done = false;
        while !is_done {
            is_done = if failure_count < 3 {
                !self.run_with_fault(&command_line, fault)
            } else {
                !self.shop.run_ok(&command_line).is_empty()
            };
            failure_count += usize::from(!is_done);
            let actual = self.export_row_keys();
            assert!(
                actual == expected || (actual == self.stored_rows && !is_done),
                "command {}: {command_line}, done: {is_done}, left neither the old nor the new rows; difference: {:?}",
                self.command_count,
                Vec::from_iter(actual.symmetric_difference(&expected))
            );
            // Repeating an undo that may have completed would revert a second load, so `check --repair` completes it.
            if command_line == "undo" && !is_done && self.count_undoable_ingests() < self.undo_stack.len() {
                is_done = self.shop.run_json("check --repair")["repaired"].as_array().unwrap().is_empty();
                assert!(is_done, "command {}: the undo left damage", self.command_count);
            }
            self.shop.run_ok("check");
        }
        assert_eq!(self.shop.run_json("status")["model_behind"], false, "command {}", self.command_count);
        if command_line.starts_with("ingest") {
            self.undo_stack.push(expected.difference(&self.stored_rows).cloned().collect());
        }
        if command_line == "undo" {
            self.undo_stack.pop();
        }
        assert_eq!(self.count_undoable_ingests(), self.undo_stack.len(), "command {}", self.command_count);
        self.stored_rows = expected;
        failure_count
    }
}

fn run_soak(reader_count: usize, kill_count: usize, full_disk_count: usize, small_disk: Option<PathBuf>) {
    /// Stops the reader threads, even if the writer's thread panics.
    struct StopOnDrop<'a>(&'a AtomicBool);
    impl Drop for StopOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }

    let (mut soak, client) = (SoakTest::new(small_disk), TestShop::new());
    let (store_path, should_stop, query_count) = (soak.shop.store_path(), AtomicBool::new(false), AtomicUsize::new(0));
    thread::scope(|scope| {
        let _stop = StopOnDrop(&should_stop);
        for reader in 0..reader_count {
            let (client, store_path, should_stop, query_count) =
                (&client, store_path.display(), &should_stop, &query_count);
            let query = [
                "recommend user-7",
                "similar --text green+tea",
                "similar --user user-3",
                "recommend --text dark+roast",
            ][reader % 4];
            scope.spawn(move || {
                while !should_stop.load(Ordering::Relaxed) {
                    assert_eq!(client.run_json_rows(&format!("--db {store_path} {query}")).len(), 5);
                    query_count.fetch_add(1, Ordering::Relaxed);
                    thread::sleep(Duration::from_millis(20));
                }
            });
        }
        for (fault, mut remaining) in [(InjectedFault::Kill, kill_count), (InjectedFault::FullDisk, full_disk_count)] {
            while remaining > 0 {
                remaining = remaining.saturating_sub(soak.run_round(fault));
            }
        }
    });
    println!(
        "{kill_count} kills and {full_disk_count} full disks in {} commands, concurrent with {query_count:?} queries",
        soak.command_count
    );
}

#[test]
fn query_succeeds_on_full_disk() {
    let shop = TestShop::with_sample_data();
    let outcome = CommandOutput::wait_for(build_size_limited_command(&shop, "recommend user-7", 1).spawn().unwrap());
    assert_eq!(outcome.stdout, shop.run_ok("recommend user-7"), "{}", outcome.stderr);
}

#[test]
fn short_soak_loses_no_rows() {
    run_soak(2, 25, 25, None);
}

#[test]
#[ignore = "takes minutes; .ci/soak runs it"]
fn the_long_soak() {
    run_soak(8, 1000, 200, std::env::var_os("PARVECMF_SMALL_DISK").map(PathBuf::from));
}
