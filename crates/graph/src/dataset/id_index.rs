//! From an id to its node, while the nodes are still being found.

use std::hint::black_box;

use rayon::prelude::*;
use twox_hash::XxHash3_128;

use super::ids::{IDS, Ids};
use crate::base::{Destination, MemoryBudget, Result, Values};
use crate::text::whole_number;

/// It stands for no node.
pub(crate) const NONE: u32 = u32::MAX;

/// What stands for an id in the index.
#[derive(Clone, Copy)]
pub(crate) enum Key {
    /// A small whole number is its own place in a list, which is an eighth of the table's size.
    Number(u32),
    /// Its [`digest`].
    Hash([u32; 3]),
}

/// A [`digest`], and the complement of its node. So zeros have [`NONE`].
type Slot = [u32; 4];

/// Ids in the order in which they were added.
pub(crate) struct IdList {
    /// Each with a zero byte after it.
    text: String,
    /// Where each id starts, and where the next will.
    starts: Vec<usize>,
}

impl IdList {
    pub fn new() -> Self {
        Self { text: String::new(), starts: vec![0] }
    }

    /// It must have no zero byte.
    pub fn push(&mut self, id: &str) {
        self.text.extend([id, "\0"]);
        self.starts.push(self.text.len());
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn id(&self, place: u32) -> &str {
        &self.text[self.starts[place as usize]..self.starts[place as usize + 1] - 1]
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len() as u32).map(|place| self.id(place))
    }

    pub fn bytes(&self) -> usize {
        self.text.len() + 8 * self.starts.len()
    }

    /// The places, from the shortest id to the longest, and then by their bytes. So whole numbers ascend.
    pub fn sorted(&self) -> Vec<u32> {
        // Most ids differ in their length or their first bytes, and these sort without a detour.
        let start = |(id, place): (&str, u32)| {
            let mut bytes = [0; 16];
            let length = id.len().min(11);
            bytes[0] = id.len().min(255) as u8;
            bytes[1..=length].copy_from_slice(&id.as_bytes()[..length]);
            u128::from_be_bytes(bytes) | u128::from(place)
        };
        let mut keys = Vec::from_iter(self.iter().zip(0..).map(start));
        keys.par_sort_unstable();
        for alike in keys.chunk_by_mut(|a, b| a >> 32 == b >> 32).filter(|alike| alike.len() > 1) {
            alike.par_sort_unstable_by_key(|&key| self.id(key as u32));
        }
        keys.iter().map(|&key| key as u32).collect()
    }

    /// `nodes` has the node of each id, or is empty where that is its place.
    pub fn stored(
        self,
        nodes: Vec<u32>,
        destination: Destination,
        budget: &MemoryBudget,
    ) -> Result<Ids> {
        let mut text = Values::new(destination, IDS, self.text.len() as u64, budget)?;
        text.push(self.text.as_bytes()).map(|()| Ids { text, nodes })
    }
}

/// From an id to its node and back. Nodes are numbered as they are added.
///
/// Finding a node reads one place in memory, where a map of strings would read three in a row.
pub(crate) struct IdIndex {
    /// Numbers below this are small.
    small: usize,
    list: IdList,
    of_number: Vec<u32>,
    /// An open-addressed table of a power of two, of which at most three quarters are `taken`.
    slots: Vec<Slot>,
    taken: usize,
}

impl IdIndex {
    pub fn new(budget: &MemoryBudget) -> Self {
        let small = (budget.bytes / 64).min(1 << 25);
        let slots = vec![[0; 4]; 64];
        Self { small, list: IdList::new(), of_number: Vec::new(), slots, taken: 0 }
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn id(&self, node: u32) -> &str {
        self.list.id(node)
    }

    pub fn list(&self) -> &IdList {
        &self.list
    }

    pub fn find(&self, id: &str) -> Option<u32> {
        self.get(self.key(id))
    }

    #[inline]
    pub fn key(&self, id: &str) -> Key {
        if let Some(number) = whole_number(id).filter(|&number| number < self.small) {
            return Key::Number(number as u32);
        }
        Key::Hash(digest(id))
    }

    /// The key of a whole number, if that needs no text.
    #[inline]
    pub fn key_of_number(&self, number: i128) -> Option<Key> {
        (0..self.small as i128).contains(&number).then_some(Key::Number(number as u32))
    }

    #[inline]
    pub fn get(&self, key: Key) -> Option<u32> {
        let node = match key {
            Key::Number(number) => *self.of_number.get(number as usize)?,
            Key::Hash(hash) => !self.slots[self.slot(hash)][3],
        };
        (node != NONE).then_some(node)
    }

    /// Writes the node of each key, or [`NONE`].
    pub fn get_all(&self, keys: &[Option<Key>], nodes: &mut [u32]) {
        let slots = &self.slots[..];
        // In a loop as short as this, the reads from all over memory overlap.
        for (key, node) in keys.iter().zip(&mut *nodes) {
            *node = match *key {
                Some(Key::Number(number)) => {
                    self.of_number.get(number as usize).map_or(NONE, |&it| it)
                }
                Some(Key::Hash(hash)) => {
                    // A search often goes on into the next line of the cache.
                    let destination = self.destination(hash);
                    slots[destination][3] | slots[(destination + 2) & (slots.len() - 1)][3]
                }
                None => NONE,
            };
        }
        black_box(&nodes);
        for (key, node) in keys.iter().zip(nodes) {
            if let Some(Key::Hash(hash)) = *key {
                *node = !slots[self.slot(hash)][3];
            }
        }
    }

    /// Gives a new node to an id that has none.
    pub fn add(&mut self, id: &str) -> u32 {
        let node = self.len() as u32;
        self.list.push(id);
        match self.key(id) {
            Key::Number(number) => {
                self.of_number.resize(self.of_number.len().max(number as usize + 1), NONE);
                self.of_number[number as usize] = node;
            }
            Key::Hash(hash) => {
                if self.is_full() {
                    let larger = vec![[0; 4]; 2 * self.slots.len()];
                    let old = std::mem::replace(&mut self.slots, larger);
                    old.iter().filter(|slot| slot[3] != 0).for_each(|&slot| self.put(slot));
                }
                self.put([hash[0], hash[1], hash[2], !node]);
                self.taken += 1;
            }
        }
        node
    }

    /// The most memory that this holds while one more id is added.
    pub fn bytes(&self) -> usize {
        let table = size_of_val(&self.slots[..]) * if self.is_full() { 3 } else { 1 };
        self.list.bytes() + 4 * self.of_number.len() + table
    }

    /// Frees all that finding an id needs.
    pub fn into_list(self) -> IdList {
        self.list
    }

    fn is_full(&self) -> bool {
        4 * self.taken >= 3 * self.slots.len()
    }

    fn put(&mut self, slot: Slot) {
        let at = self.slot([slot[0], slot[1], slot[2]]);
        self.slots[at] = slot;
    }

    #[inline]
    fn destination(&self, [low, high, _]: [u32; 3]) -> usize {
        (u64::from(high) << 32 | u64::from(low)) as usize & (self.slots.len() - 1)
    }

    /// The one that has `hash`, or the free one where it belongs.
    #[inline]
    fn slot(&self, hash: [u32; 3]) -> usize {
        let slots = &self.slots[..];
        let mut at = self.destination(hash);
        while let [a, b, c, 1..=u32::MAX] = slots[at]
            && (a ^ hash[0]) | (b ^ hash[1]) | (c ^ hash[2]) != 0
        {
            at = (at + 1) & (slots.len() - 1);
        }
        at
    }
}

/// 96 bits of an id's hash. Of 2³² ids, two share them once in 2³³ graphs.
#[inline]
pub(crate) fn digest(id: &str) -> [u32; 3] {
    let hash = XxHash3_128::oneshot(id.as_bytes());
    [0, 32, 64].map(|shift| (hash >> shift) as u32)
}
