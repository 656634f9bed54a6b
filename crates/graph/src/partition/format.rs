//! A partition as bytes.
//!
//! They are little-endian: a 64-bit checksum of the rest, and then, as `u32`, the version, the
//! number of nodes, `original` and `bounds`.

use std::mem;

use twox_hash::XxHash3_64;

use super::Partition;

const VERSION: u32 = 1;

impl Partition {
    /// All but the notes, with a version and a checksum.
    pub fn to_bytes(&self) -> Vec<u8> {
        let head = [0, 0, VERSION, self.original.len() as u32];
        let mut bytes =
            [&head[..], &self.original, &self.bounds].map(bytemuck::cast_slice).concat();
        let checksum = XxHash3_64::oneshot(&bytes[8..]);
        bytes[..8].copy_from_slice(&checksum.to_le_bytes());
        bytes
    }

    /// `None` unless these are the intact bytes of a partition of so many `nodes`.
    pub fn from_bytes(bytes: &[u8], nodes: usize) -> Option<Partition> {
        let (checksum, body) = bytes.split_first_chunk()?;
        let (words, []) = body.as_chunks() else { return None };
        let (head, rest) = words.split_at_checked(2)?;
        let (original, bounds) = rest.split_at_checked(nodes)?;
        let [head, original, bounds]: [Vec<u32>; 3] = [head, original, bounds]
            .map(|words| words.iter().map(|&word| u32::from_le_bytes(word)).collect());
        let mut unseen = vec![true; nodes];
        let valid = u64::from_le_bytes(*checksum) == XxHash3_64::oneshot(body)
            && head == [VERSION, nodes as u32]
            && original.iter().all(|&node| unseen.get_mut(node as usize).is_some_and(mem::take))
            && bounds.first() == Some(&0)
            && bounds.last() == Some(&(nodes as u32))
            && bounds.is_sorted_by(|a, b| a < b);
        valid.then_some(Partition { original, bounds, notes: Vec::new() })
    }
}
