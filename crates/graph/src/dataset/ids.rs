//! The user's own ids of the nodes, which are text.

use std::hash::Hasher;

use twox_hash::XxHash3_64;

use crate::base::{Destination, MemoryBudget, Result, Values, pieces};

/// What the file of the ids is called.
pub(crate) const IDS: &str = "ids.text";
const PIECE: usize = 1 << 16;

/// The ids, in the order in which the user's files list them. In a database, only the first type has any.
#[derive(Clone, Debug)]
pub struct Ids {
    /// Each in turn, and a zero byte after each.
    pub(crate) text: Values<u8>,
    /// The node of each. It is empty where that is the id's place in the list.
    pub(crate) nodes: Vec<u32>,
}

impl Ids {
    /// What stands between the entity and the time in the id of a question.
    pub(crate) const BEFORE_TIME: char = '\u{1f}';

    /// The entity and the time in the `id` of a question.
    pub fn of_question(id: &str) -> (&str, &str) {
        id.rsplit_once(Self::BEFORE_TIME).unwrap_or((id, ""))
    }

    /// The node whose id is at this place in the list.
    pub fn node(&self, place: usize) -> u32 {
        self.nodes.get(place).copied().unwrap_or(place as u32)
    }

    /// Reads them in the order of the list, a piece at a time.
    pub fn iter(&self) -> impl Iterator<Item = Result<String>> + Send {
        let mut buffer = Vec::new();
        let mut id = Vec::new();
        pieces(0..self.text.len(), PIECE).flat_map(move |span| {
            match self.text.get(span, &mut buffer) {
                Ok(bytes) => {
                    Vec::from_iter(bytes.split_inclusive(|&byte| byte == 0).filter_map(|part| {
                        id.extend_from_slice(part);
                        id.pop_if(|last| *last == 0)?;
                        Some(Ok(String::from_utf8_lossy(&std::mem::take(&mut id)).into_owned()))
                    }))
                }
                Err(error) => vec![Err(error)],
            }
        })
    }

    pub(crate) fn hash(&self) -> Result<u64> {
        let mut hasher = XxHash3_64::new();
        self.scan(|bytes| {
            hasher.write(bytes);
            Ok(())
        })?;
        Ok(hasher.finish())
    }

    pub(crate) fn copied(&self, destination: Destination, budget: &MemoryBudget) -> Result<Ids> {
        let mut copy = Values::new(destination, IDS, self.text.len(), budget)?;
        self.scan(|bytes| copy.push(bytes)).map(|()| Ids { text: copy, nodes: self.nodes.clone() })
    }

    fn scan(&self, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut buffer = Vec::new();
        pieces(0..self.text.len(), PIECE)
            .try_for_each(|span| visit(self.text.get(span, &mut buffer)?))
    }
}
