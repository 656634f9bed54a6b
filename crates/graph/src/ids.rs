//! The user's own ids of the nodes, which are text.

use std::hash::{BuildHasher, Hasher};

use hashbrown::{DefaultHashBuilder, HashTable};
use twox_hash::XxHash3_64;

use crate::values::{Home, Values, pieces};
use crate::{Result, Room};

/// What the file of the ids is called.
pub(crate) const IDS: &str = "ids.text";
/// It stands for no node.
pub(crate) const NONE: u32 = u32::MAX;
const PIECE: usize = 1 << 16;

/// Each node's id in turn, and a zero byte after each.
#[derive(Clone, Debug)]
pub struct Ids(pub(crate) Values<u8>);

impl Ids {
    /// Reads them in the order of the nodes, a piece at a time.
    pub fn iter(&self) -> impl Iterator<Item = Result<String>> + Send {
        let (mut buffer, mut id) = (Vec::new(), Vec::new());
        pieces(0..self.0.len(), PIECE).flat_map(move |span| match self.0.get(span, &mut buffer) {
            Ok(bytes) => {
                Vec::from_iter(bytes.split_inclusive(|&byte| byte == 0).filter_map(|part| {
                    id.extend_from_slice(part);
                    id.pop_if(|last| *last == 0)?;
                    Some(Ok(String::from_utf8_lossy(&std::mem::take(&mut id)).into_owned()))
                }))
            }
            Err(error) => vec![Err(error)],
        })
    }

    pub(crate) fn hash(&self) -> Result<u64> {
        let mut hasher = XxHash3_64::new();
        self.scan(|bytes| {
            let _: () = hasher.write(bytes);
            Ok(())
        })
        .map(|()| hasher.finish())
    }

    pub(crate) fn copied(&self, home: Home, room: &Room) -> Result<Ids> {
        let mut copy = Values::new(home, IDS, self.0.len(), room)?;
        self.scan(|bytes| copy.push(bytes)).map(|()| Ids(copy))
    }

    fn scan(&self, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut buffer = Vec::new();
        pieces(0..self.0.len(), PIECE).try_for_each(|span| visit(self.0.get(span, &mut buffer)?))
    }
}

/// From an id to its node and back. Nodes are numbered as they are added.
pub(crate) struct IdIndex {
    text: String,
    /// Where each id starts, and where the next will.
    starts: Vec<usize>,
    /// The nodes of ids that are plain numbers below `most_numbers`, which need no hash.
    of_number: Vec<u32>,
    most_numbers: usize,
    others: HashTable<u32>,
    hasher: DefaultHashBuilder,
}

impl IdIndex {
    pub fn new(room: &Room) -> Self {
        let (text, of_number, others, hasher) = Default::default();
        Self {
            text,
            starts: vec![0],
            of_number,
            most_numbers: (room.bytes / 64).min(1 << 25),
            others,
            hasher,
        }
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn id(&self, node: u32) -> &str {
        id(&self.text, &self.starts, node)
    }

    #[inline]
    pub fn find(&self, id: &str) -> Option<u32> {
        match self.small(id) {
            Some(number) => self.of_number.get(number).copied().filter(|&node| node != NONE),
            None => {
                self.others.find(self.hasher.hash_one(id), |&node| self.id(node) == id).copied()
            }
        }
    }

    /// Gives a new node to an id that has none.
    pub fn add(&mut self, new: &str) -> u32 {
        let node = self.len() as u32;
        self.text.extend([new, "\0"]);
        self.starts.push(self.text.len());
        if let Some(number) = self.small(new) {
            self.of_number.resize(self.of_number.len().max(number + 1), NONE);
            self.of_number[number] = node;
        } else {
            let hash = |&node: &u32| self.hasher.hash_one(id(&self.text, &self.starts, node));
            self.others.insert_unique(hash(&node), node, hash);
        }
        node
    }

    /// The memory that this holds, with room for its table to grow once more.
    pub fn bytes(&self) -> usize {
        self.text.len()
            + 8 * self.starts.len()
            + 4 * self.of_number.len()
            + 3 * self.others.allocation_size()
    }

    pub fn stored(self, home: Home, room: &Room) -> Result<Ids> {
        let mut bytes = Values::new(home, IDS, self.text.len() as u64, room)?;
        bytes.push(self.text.as_bytes()).map(|()| Ids(bytes))
    }

    #[inline]
    fn small(&self, id: &str) -> Option<usize> {
        whole_number(id).filter(|&number| number < self.most_numbers)
    }
}

fn id<'a>(text: &'a str, starts: &[usize], node: u32) -> &'a str {
    &text[starts[node as usize]..starts[node as usize + 1] - 1]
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
