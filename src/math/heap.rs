//! Calls `malloc_trim` between training phases to lower peak RSS.

/// Returns free heap pages to the operating system. glibc retains them while any higher address is in use, and large
/// matrices cannot reuse them because each has a separate mapping.
pub fn trim_heap() {
    // SAFETY: both functions take the allocator's locks and touch only free memory.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        // Below 48 MiB, the page faults on reuse cost more than trimming saves.
        if libc::mallinfo().fordblks.cast_unsigned() > 48 << 20 {
            libc::malloc_trim(0);
        }
    }
}
