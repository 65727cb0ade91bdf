//! How much more memory the process may use.

use std::fs;
use std::path::Path;

/// The kernel needs part of a cgroup's limit for page tables and the like.
const KERNEL_PART: u64 = 64;

/// Where a version of cgroups keeps a group's limit, and the figures of what cannot be reclaimed from it.
struct Layout {
    controller: &'static str,
    limit: &'static str,
    used: [&'static str; 2],
}

const LAYOUTS: [Layout; 2] = [
    Layout { controller: "memory", limit: "memory.limit_in_bytes", used: ["total_rss", "total_shmem"] },
    Layout { controller: "", limit: "memory.max", used: ["anon", "shmem"] },
];

/// Whether the process's limits leave it this much more memory. It does not ask `malloc`, which would retune
/// itself for blocks of that size.
pub fn can_map(bytes: usize) -> bool {
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON);
    // SAFETY: the kernel picks an unused address, and only that mapping is removed.
    unsafe {
        let start = libc::mmap(std::ptr::null_mut(), bytes, access, flags, -1, 0);
        start != libc::MAP_FAILED && libc::munmap(start, bytes) == 0
    }
}

/// The bytes left before the machine or a cgroup runs out. Linux then fails no allocation, and kills the process.
/// It is `u64::MAX` where the kernel does not tell.
pub fn memory_left() -> u64 {
    super::uncancelled(|| left_under(Path::new("/")))
}

fn left_under(root: &Path) -> u64 {
    let read = |path: &Path| fs::read_to_string(path).unwrap_or_default();
    let machine = read(&root.join("proc/meminfo"));
    let mut left = sum(&machine, ["MemAvailable:", "SwapFree:"]).map_or(u64::MAX, |kibibytes| kibibytes << 10);
    let whole = sum(&machine, ["MemTotal:", "SwapTotal:"]).map_or(u64::MAX, |kibibytes| kibibytes << 10);
    // Each line is "ID:CONTROLLERS:/PATH".
    for line in read(&root.join("proc/self/cgroup")).lines() {
        let Some((head, path)) = line.split_once(":/") else { continue };
        let has = |layout: &&Layout| head.split([':', ',']).skip(1).any(|name| name == layout.controller);
        let Some(layout) = LAYOUTS.iter().find(has) else { continue };
        // A limit above the group binds too, and a container may see its own group as the root.
        for group in Path::new(path).ancestors() {
            let group = root.join("sys/fs/cgroup").join(layout.controller).join(group);
            if let Ok(limit) = read(&group.join(layout.limit)).trim().parse::<u64>()
                && limit < whole
                && let Some(used) = sum(&read(&group.join("memory.stat")), layout.used)
            {
                left = left.min((limit - limit / KERNEL_PART).saturating_sub(used));
            }
        }
    }
    left
}

/// Adds up the figures with these names, in a table with one on each line.
fn sum(table: &str, names: [&str; 2]) -> Option<u64> {
    let figure = |name| {
        let mut rows = table.lines().map(str::split_whitespace);
        rows.find_map(|mut words| words.next().filter(|&word| word == name).and(words.next()))?.parse::<u64>().ok()
    };
    names.into_iter().map(figure).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MACHINE: (&str, &str) =
        ("proc/meminfo", "MemTotal:  900 kB\nMemAvailable:  70 kB\nSwapTotal:  50 kB\nSwapFree:  30 kB\n");

    fn left_with(files: &[(&str, &str)]) -> u64 {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
        }
        left_under(root.path())
    }

    #[test]
    fn with_no_cgroup_the_machine_is_the_limit() {
        assert_eq!(left_with(&[MACHINE]), 100 << 10);
        assert_eq!(left_with(&[]), u64::MAX);
    }

    #[test]
    fn the_tightest_group_binds_and_cached_files_do_not_count() {
        let left = left_with(&[
            MACHINE,
            ("proc/self/cgroup", "0::/pod/box/service\n"),
            ("sys/fs/cgroup/pod/box/service/memory.max", "max\n"),
            ("sys/fs/cgroup/pod/box/memory.max", "6400\n"),
            ("sys/fs/cgroup/pod/box/memory.stat", "anon 1000\nshmem 0\n"),
            ("sys/fs/cgroup/pod/memory.max", "12800\n"),
            ("sys/fs/cgroup/pod/memory.stat", "anon_thp 7\nanon 9000\nfile 3000\nshmem 600\n"),
        ]);
        assert_eq!(left, 3000);
    }

    #[test]
    fn a_container_may_see_its_group_as_the_root() {
        let left = |stat| {
            left_with(&[
                MACHINE,
                ("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/box/1\n0::/\n"),
                ("sys/fs/cgroup/memory/memory.limit_in_bytes", "6400\n"),
                ("sys/fs/cgroup/memory/memory.stat", stat),
            ])
        };
        assert_eq!(left("rss 1\ntotal_rss 6000\ntotal_shmem 100\n"), 200);
        assert_eq!(left("total_rss 6400\ntotal_shmem 0\n"), 0);
    }
}
