//! The memory and the disk space that this process has, and uses.

use std::io;
use std::path::{self, Path};

pub(crate) use self::system::{available_memory, resident_memory};

/// The bytes that may still be written under `path`, which need not exist yet.
pub(crate) fn free_disk(path: &Path) -> io::Result<u64> {
    let path = path::absolute(path)?;
    fs4::available_space(path.ancestors().find(|above| above.exists()).unwrap_or(&path))
}

/// Those of the whole machine, whichever this process is bound to.
pub(crate) fn cores() -> Option<usize> {
    // SAFETY: it has no preconditions.
    #[cfg(unix)]
    return unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.try_into().ok();
    #[cfg(not(unix))]
    None
}

/// Hands back to the system what the phase that has ended leaves resident: the freed memory that
/// glibc keeps, and the pages of its code.
pub(crate) fn release_unused_memory() {
    #[cfg(target_os = "linux")]
    super::mappings::release_code();
    // SAFETY: it has no preconditions, and touches no memory that is in use.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}

/// The most resident memory that this process has had, where the system tells.
#[cfg(target_os = "linux")]
pub(crate) fn peak_rss_bytes() -> Option<u64> {
    // The peak of `getrusage` is carried over from the process that started this one.
    system::status("VmHWM:")
}

/// The most resident memory that this process has had, where the system tells.
#[cfg(all(unix, not(target_os = "linux")))]
pub(crate) fn peak_rss_bytes() -> Option<u64> {
    // SAFETY: `rusage` is plain integers, for which zeros are valid, and the call only fills it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::getrusage(libc::RUSAGE_SELF, &mut usage) == 0).then_some(usage)?
    };
    Some(usage.ru_maxrss as u64 * if cfg!(target_vendor = "apple") { 1 } else { 1024 })
}

/// The most resident memory that this process has had, where the system tells.
#[cfg(not(unix))]
pub(crate) fn peak_rss_bytes() -> Option<u64> {
    None
}

/// sysinfo counts a cgroup's page cache as used, so that a container which has read a large file
/// would seem full.
#[cfg(target_os = "linux")]
mod system {
    use std::fs;
    use std::path::Path;

    pub(crate) use crate::base::mappings::resident_memory;

    /// The names of one version of cgroups.
    struct Version {
        /// As `/proc/self/cgroup` lists it, which is also its folder. Version 2 has none.
        controller: &'static str,
        limits: &'static [&'static str],
        usage: &'static str,
        /// The lines of `memory.stat` for pages that the kernel takes back before it kills.
        cache: [&'static str; 2],
    }

    const VERSIONS: [Version; 2] = [
        Version {
            controller: "memory",
            limits: &["memory.limit_in_bytes"],
            usage: "memory.usage_in_bytes",
            cache: ["total_active_file", "total_inactive_file"],
        },
        Version {
            controller: "",
            limits: &["memory.max", "memory.high"],
            usage: "memory.current",
            cache: ["active_file", "inactive_file"],
        },
    ];

    /// The bytes that this process may still take, from the system and within its cgroups.
    pub(crate) fn available_memory() -> u64 {
        available_under("/".as_ref())
    }

    pub(super) fn status(key: &str) -> Option<u64> {
        Some(field(&read("/proc/self/status"), key)? * 1024)
    }

    pub(super) fn available_under(root: &Path) -> u64 {
        let system = field(&read(root.join("proc/meminfo")), "MemAvailable:").map(|kib| kib * 1024);
        let groups = read(root.join("proc/self/cgroup"));
        let mut headrooms = Vec::from_iter(system);
        for (controllers, path) in
            groups.lines().filter_map(|l| l.split_once(':')?.1.split_once(':'))
        {
            let is_listed = |v: &&Version| controllers.split(',').any(|name| name == v.controller);
            let Some(version) = VERSIONS.iter().find(is_listed) else { continue };
            let top = root.join("sys/fs/cgroup").join(version.controller);
            // A container may see its own group at the top, and nothing at the path.
            let above = Path::new(path.trim_start_matches('/')).ancestors();
            headrooms.extend(above.filter_map(|group| version.headroom(&top.join(group))));
        }
        headrooms.into_iter().min().unwrap_or(u64::MAX)
    }

    impl Version {
        /// What is left of the limit of the group in `folder`, if it has one.
        fn headroom(&self, folder: &Path) -> Option<u64> {
            let number = |name: &str| read(folder.join(name)).trim().parse::<u64>().ok();
            let limit = self.limits.iter().filter_map(|name| number(name)).min()?;
            let stat = read(folder.join("memory.stat"));
            let cache = self.cache.iter().filter_map(|key| field(&stat, key)).sum();
            Some(limit.saturating_sub(number(self.usage).unwrap_or(0).saturating_sub(cache)))
        }
    }

    fn read(path: impl AsRef<Path>) -> String {
        fs::read_to_string(path).unwrap_or_default()
    }

    /// The number that follows the word `key`.
    fn field(text: &str, key: &str) -> Option<u64> {
        text.split_whitespace().skip_while(|word| *word != key).nth(1)?.parse().ok()
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use sysinfo::{Process, ProcessesToUpdate, System};

    /// The bytes that this process may still take.
    pub(crate) fn available_memory() -> u64 {
        let mut system = System::new();
        system.refresh_memory();
        system.available_memory()
    }

    /// The bytes of this process that are resident now.
    pub(crate) fn resident_memory() -> u64 {
        let mut system = System::new();
        let id = sysinfo::Pid::from_u32(std::process::id());
        system.refresh_processes(ProcessesToUpdate::Some(&[id]), false);
        system.process(id).map_or(0, Process::memory)
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs;

    use super::*;

    /// The available memory of a machine with 8,192,000 bytes, and these files of cgroups.
    fn available(groups: &str, files: &[(&str, &str)]) -> u64 {
        let root = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        };
        write("proc/meminfo", "MemTotal: 9000 kB\nMemFree: 10 kB\nMemAvailable:   8000 kB\n");
        write("proc/self/cgroup", groups);
        files.iter().for_each(|(name, text)| write(&format!("sys/fs/cgroup/{name}"), text));
        system::available_under(root.path())
    }

    #[test]
    fn without_a_limit_the_system_decides() {
        assert_eq!(available("0::/job\n", &[("job/memory.max", "max\n")]), 8_192_000);
    }

    #[test]
    fn the_tightest_ancestor_decides_and_its_page_cache_is_free() {
        let files = [
            ("job/step/memory.max", "900\n"),
            ("job/step/memory.current", "100\n"),
            ("job/memory.max", "1000\n"),
            ("job/memory.current", "950\n"),
            (
                "job/memory.stat",
                "anon 400\nfile 550\nshmem 50\ninactive_file 300\nactive_file 200\n",
            ),
        ];
        assert_eq!(available("0::/job/step\n", &files), 550);
    }

    #[test]
    fn a_container_sees_its_limit_at_the_top() {
        let files = [
            ("memory/memory.limit_in_bytes", "1000\n"),
            ("memory/memory.usage_in_bytes", "700\n"),
            ("memory/memory.stat", "active_file 1\ntotal_inactive_file 60\ntotal_active_file 40\n"),
        ];
        assert_eq!(available("5:cpu,cpuacct:/\n4:memory:/docker/1f\n0::/\n", &files), 400);
        assert_eq!(
            available("0::/\n", &[("memory.max", "1000\n"), ("memory.current", "1\n")]),
            999
        );
    }

    #[test]
    fn touched_pages_are_resident() {
        let pages = std::hint::black_box(vec![1u8; 64 << 20]);
        let resident = resident_memory();
        assert!(resident >= pages.len() as u64 && peak_rss_bytes() >= Some(pages.len() as u64));
    }

    #[test]
    fn a_folder_that_is_still_to_be_made_has_the_space_of_its_disk() {
        assert!(free_disk("no/such/folder".as_ref()).unwrap() > 0);
    }
}
