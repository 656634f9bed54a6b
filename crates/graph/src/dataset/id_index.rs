//! From an id to its node, while the nodes are still being found.

use std::hint::black_box;

use twox_hash::XxHash3_128;

use super::ids::IDS;
use super::ids::Ids;
use crate::base::{Home, Result, Room, Values};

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

/// From an id to its node and back. Nodes are numbered as they are added.
///
/// Finding a node reads one place in memory, where a map of strings would read three in a row.
pub(crate) struct IdIndex {
    /// Numbers below this are small.
    small: usize,
    text: String,
    /// Where each id starts, and where the next will.
    starts: Vec<usize>,
    of_number: Vec<u32>,
    /// An open-addressed table of a power of two, of which at most three quarters are `taken`.
    slots: Vec<([u32; 3], u32)>,
    taken: usize,
}

impl IdIndex {
    pub fn new(room: &Room) -> Self {
        let (small, slots) = ((room.bytes / 64).min(1 << 25), vec![([0; 3], NONE); 64]);
        Self { small, text: String::new(), starts: vec![0], of_number: Vec::new(), slots, taken: 0 }
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn id(&self, node: u32) -> &str {
        &self.text[self.starts[node as usize]..self.starts[node as usize + 1] - 1]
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

    #[inline]
    pub fn get(&self, key: Key) -> Option<u32> {
        let node = match key {
            Key::Number(number) => *self.of_number.get(number as usize)?,
            Key::Hash(hash) => self.slots[self.slot(hash)].1,
        };
        (node != NONE).then_some(node)
    }

    /// Brings the places of these keys into the cache. As no read waits for another, they overlap.
    pub fn prefetch(&self, keys: &[Key]) {
        let read = |key: &Key| match *key {
            Key::Number(number) => self.of_number.get(number as usize).map_or(0, |&node| node),
            Key::Hash(hash) => self.slots[self.home(hash)].1,
        };
        black_box(keys.iter().map(read).fold(0, u32::wrapping_add));
    }

    /// Gives a new node to an id that has none.
    pub fn add(&mut self, id: &str) -> u32 {
        let node = self.len() as u32;
        self.text.extend([id, "\0"]);
        self.starts.push(self.text.len());
        match self.key(id) {
            Key::Number(number) => {
                self.of_number.resize(self.of_number.len().max(number as usize + 1), NONE);
                self.of_number[number as usize] = node;
            }
            Key::Hash(hash) => {
                if self.is_full() {
                    let larger = vec![([0; 3], NONE); 2 * self.slots.len()];
                    let old = std::mem::replace(&mut self.slots, larger);
                    old.into_iter().filter(|slot| slot.1 != NONE).for_each(|slot| self.put(slot));
                }
                self.put((hash, node));
                self.taken += 1;
            }
        }
        node
    }

    /// The most memory that this holds while one more id is added.
    pub fn bytes(&self) -> usize {
        let table = size_of_val(&self.slots[..]) * if self.is_full() { 3 } else { 1 };
        self.text.len() + 8 * self.starts.len() + 4 * self.of_number.len() + table
    }

    pub fn stored(self, home: Home, room: &Room) -> Result<Ids> {
        let mut bytes = Values::new(home, IDS, self.text.len() as u64, room)?;
        bytes.push(self.text.as_bytes()).map(|()| Ids(bytes))
    }

    fn is_full(&self) -> bool {
        4 * self.taken >= 3 * self.slots.len()
    }

    fn put(&mut self, slot: ([u32; 3], u32)) {
        let at = self.slot(slot.0);
        self.slots[at] = slot;
    }

    #[inline]
    fn home(&self, [low, high, _]: [u32; 3]) -> usize {
        (u64::from(high) << 32 | u64::from(low)) as usize & (self.slots.len() - 1)
    }

    /// The one that has `hash`, or the free one where it belongs.
    #[inline]
    fn slot(&self, hash: [u32; 3]) -> usize {
        let mut at = self.home(hash);
        while self.slots[at].0 != hash && self.slots[at].1 != NONE {
            at = (at + 1) & (self.slots.len() - 1);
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

/// The number that prints as `text`, if that has at most ten digits. So `007` is none.
#[inline]
pub(crate) fn whole_number(text: &str) -> Option<usize> {
    if !(1..=10).contains(&text.len()) || text.len() > 1 && text.starts_with('0') {
        return None;
    }
    let digit = |byte: u8| Some(byte.wrapping_sub(b'0')).filter(|&digit| digit < 10);
    text.bytes().try_fold(0, |number, byte| Some(10 * number + usize::from(digit(byte)?)))
}
