//! Checks a memory estimate against the limits on this process.

use crate::{
    Error, Result, Settings,
    store::sqlite::{Database, StatisticsRepository},
};

/// Applies [`require_memory`] to the estimate for training on the whole store with `settings`.
pub fn require_memory_to_train(database: &Database, settings: &Settings) -> Result<()> {
    let statistics = StatisticsRepository::new(database);
    let catalog_bytes = statistics.measure_catalog_for_training()?.estimate_training_bytes();
    require_memory(statistics.measure_training_workload()?.estimate_training_bytes(settings) + catalog_bytes)
}

/// Fails with [`Error::NotEnoughMemory`] if `estimated_bytes` exceeds a known limit. Call it before work that would
/// otherwise abort on allocation failure or trigger the OOM killer.
pub fn require_memory(estimated_bytes: u64) -> Result<()> {
    match find_memory_limit() {
        Some(MemoryLimit { bytes, max_estimate }) if estimated_bytes > max_estimate => {
            Err(Error::NotEnoughMemory { needed: estimated_bytes, limit: bytes })
        }
        _ => Ok(()),
    }
}

#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "limits are read only on Linux"))]
struct MemoryLimit {
    bytes: u64,
    /// The largest estimate that is accepted under this limit.
    max_estimate: u64,
}

/// Returns the tightest of `RLIMIT_DATA`, `RLIMIT_AS`, and the RAM and swap that the machine and the cgroups allow.
#[cfg(target_os = "linux")]
fn find_memory_limit() -> Option<MemoryLimit> {
    use rustix::process::{Resource, getrlimit};

    let system_info = rustix::system::sysinfo();
    #[allow(clippy::unnecessary_cast, reason = "a C long, which may be narrower")]
    let [ram_bytes, swap_bytes] =
        [system_info.totalram, system_info.totalswap].map(|units| units as u64 * u64::from(system_info.mem_unit));
    let read_file = |path: &str| std::fs::read_to_string(path).ok();
    let resident_limit = find_resident_limit(ram_bytes, swap_bytes, read_file);
    let process_limits = [Resource::Data, Resource::As].into_iter().filter_map(|resource| getrlimit(resource).current);
    let process_limits = process_limits.map(|bytes| MemoryLimit { bytes, max_estimate: bytes });
    process_limits.chain([resident_limit]).min_by_key(|limit| limit.max_estimate)
}

/// Lowers the machine's RAM and swap to the limits of the process's cgroups and their ancestors.
#[cfg(target_os = "linux")]
fn find_resident_limit(
    mut ram_bytes: u64,
    mut swap_bytes: u64,
    read_file: impl Fn(&str) -> Option<String>,
) -> MemoryLimit {
    let mut total_bytes = u64::MAX;
    for line in read_file("/proc/self/cgroup").unwrap_or_default().lines() {
        let (mount_point, cgroup) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", cgroup] => ("/sys/fs/cgroup", cgroup),
            [_, "memory", cgroup] => ("/sys/fs/cgroup/memory", cgroup),
            _ => continue,
        };
        for ancestor in std::path::Path::new(cgroup.trim_start_matches('/')).ancestors() {
            // A missing file, or the value `max`, is no limit.
            let read_limit = |file_name: &str| {
                let path = std::path::Path::new(mount_point).join(ancestor).join(file_name);
                read_file(&path.to_string_lossy()).and_then(|text| text.trim().parse().ok()).unwrap_or(u64::MAX)
            };
            // Version 2 limits swap separately. Version 1 limits the sum of RAM and swap.
            ram_bytes = ram_bytes.min(read_limit("memory.max")).min(read_limit("memory.limit_in_bytes"));
            swap_bytes = swap_bytes.min(read_limit("memory.swap.max"));
            total_bytes = total_bytes.min(read_limit("memory.memsw.limit_in_bytes"));
        }
    }
    let bytes = ram_bytes.saturating_add(swap_bytes).min(total_bytes);
    // These limits count only resident pages, which are about 80% of an estimate.
    MemoryLimit { bytes, max_estimate: bytes.saturating_add(ram_bytes / 4) }
}

#[cfg(not(target_os = "linux"))]
fn find_memory_limit() -> Option<MemoryLimit> {
    None
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn cgroup_limit_includes_only_swap_that_it_allows() {
        let find_limit = |cgroups: &str, files: &[(&str, &str)]| {
            let read_file = |path: &str| match path.strip_prefix("/sys/fs/cgroup/") {
                Some(name) => files.iter().find(|file| file.0 == name).map(|file| format!("{}\n", file.1)),
                None => Some(cgroups.to_owned()),
            };
            find_resident_limit(8000, 2000, read_file).bytes
        };
        assert_eq!(find_limit("0::/a/b", &[]), 10_000);
        for (swap_max, expected) in [("0", 500), ("100", 600), ("9000", 2500), ("max", 2500)] {
            assert_eq!(find_limit("0::/a/b", &[("a/b/memory.max", "500"), ("a/memory.swap.max", swap_max)]), expected);
        }
        assert_eq!(find_limit("0::/", &[("memory.max", "max"), ("memory.swap.max", "0")]), 8000);
        let files = [("memory/a/memory.limit_in_bytes", "500"), ("memory/a/memory.memsw.limit_in_bytes", "700")];
        assert_eq!(find_limit("5:memory:/a", &files), 700);
        assert_eq!(find_limit("5:memory:/a", &files[..1]), 2500);
    }
}
