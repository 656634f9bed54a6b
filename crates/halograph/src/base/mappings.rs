//! What this process has mapped, on Linux, and which of it is this library's own file.
//!
//! The kernel maps more of that file than was used, and how much depends on how it came into its
//! cache. After a copy, a job has about half of the program resident.

use std::fs;
use std::ops::Range;

#[derive(Debug, PartialEq)]
struct Mapping {
    addresses: Range<usize>,
    resident: u64,
    is_ours: bool,
    /// Whether all of it is as in its file, and stays so.
    is_pristine: bool,
}

/// The bytes of this process that are resident now, but for this library's own file.
pub(crate) fn resident_memory() -> u64 {
    current().iter().filter(|it| !it.is_ours).map(|it| it.resident).sum()
}

/// Hands that file's pages back to the system's cache, from which those that are used again return.
pub(super) fn release_code() {
    for Mapping { addresses, .. } in current().iter().filter(|it| it.is_ours && it.is_pristine) {
        // SAFETY: the next access to such a page finds the same bytes in the file.
        unsafe { libc::madvise(addresses.start as *mut _, addresses.len(), libc::MADV_DONTNEED) };
    }
}

fn current() -> Vec<Mapping> {
    let smaps = fs::read("/proc/self/smaps").unwrap_or_default();
    parse(&String::from_utf8_lossy(&smaps), release_code as fn() as usize).unwrap_or_default()
}

/// Our file is the one that is mapped at an `address`.
fn parse(smaps: &str, address: usize) -> Option<Vec<Mapping>> {
    let mut all = Vec::new();
    for line in smaps.lines() {
        let mut words = line.split_whitespace();
        let (key, value) = (words.next()?, words.next());
        if let Some((start, end)) = key.split_once('-') {
            let [start, end] = [start, end].map(|it| usize::from_str_radix(it, 16).ok());
            let is_pristine = !value?.contains('w');
            let file = words.nth(1).zip(words.next().filter(|&inode| inode != "0"));
            let addresses = start?..end?;
            all.push((file, Mapping { addresses, resident: 0, is_ours: false, is_pristine }));
            continue;
        }
        let (_, mapping) = all.last_mut()?;
        match key {
            "Rss:" => mapping.resident = 1024 * value?.parse::<u64>().ok()?,
            // The loader writes addresses into some pages before it makes them read-only.
            "Anonymous:" | "Swap:" => mapping.is_pristine &= value? == "0",
            _ => {}
        }
    }
    let ours = all.iter().find(|it| it.1.addresses.contains(&address))?.0;
    let marked = |(file, mapping)| Mapping { is_ours: ours.is_some() && file == ours, ..mapping };
    Some(all.into_iter().map(marked).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ours_is_every_mapping_of_one_file_and_what_was_or_may_be_written_is_not_pristine() {
        let smaps = "10-20 r-xp 0 fe:00 7 /my programs/ours\nRss: 3 kB\nAnonymous: 0 kB\nSwap: 0 kB\n\
            20-28 r--p 0 fe:00 7 /my programs/ours\nRss: 4 kB\nPss: 1 kB\nAnonymous: 4 kB\nSwap: 0 kB\n\
            28-2c r--p 0 fe:00 7 /my programs/ours\nRss: 0 kB\nAnonymous: 0 kB\nSwap: 4 kB\n\
            2c-30 rw-p 0 fe:00 7 /my programs/ours\nRss: 1 kB\nAnonymous: 0 kB\nVmFlags:\n\
            30-40 rw-p 0 00:00 0\nRss: 50 kB\n40-50 r-xp 0 fe:00 8 /my programs/other\nRss: 600 kB\n";
        let expected = [
            (0x10..0x20, 3, true, true),
            (0x20..0x28, 4, true, false),
            (0x28..0x2c, 0, true, false),
            (0x2c..0x30, 1, true, false),
            (0x30..0x40, 50, false, false),
            (0x40..0x50, 600, false, true),
        ];
        let expected = expected.map(|(addresses, kib, is_ours, is_pristine)| Mapping {
            addresses,
            resident: kib << 10,
            is_ours,
            is_pristine,
        });
        assert_eq!(parse(smaps, 0x25), Some(expected.into()));
        assert!(parse(smaps, 0x35).unwrap().iter().all(|it| !it.is_ours));
    }
}
