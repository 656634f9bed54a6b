//! The user's own ids of the nodes, which are text.

use std::hash::Hasher;

use twox_hash::XxHash3_64;

use crate::base::{Home, Result, Room, Values, pieces};

/// What the file of the ids is called.
pub(crate) const IDS: &str = "ids.text";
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
            hasher.write(bytes);
            Ok(())
        })?;
        Ok(hasher.finish())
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
