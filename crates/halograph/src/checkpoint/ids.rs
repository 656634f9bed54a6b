//! The nodes that a model of links has trained on, and the row that it has learned for each.

use std::io::{self, Read, Write};
use std::sync::Arc;

use super::NodeKeys;
use crate::base::{Error, NamedTensor, Result};
use crate::engine::Engine;
use crate::formats::checksummed::Field;
use crate::formats::{FileTensor, keys_of, keys_tensor, take_tensor};

/// The names of the two tensors. That of the rows is PyG's.
pub(super) const ROWS: &str = "embedding.weight";
const KEYS: &str = "embedding.ids";

#[derive(Clone)]
pub(crate) struct LearnedIds {
    /// As [`NodeKeys`] has them.
    pub keys: Arc<[u64]>,
    /// One for each of those, if the model learns ids.
    pub rows: Option<FileTensor>,
}

impl LearnedIds {
    /// For each of so many `nodes` with these `keys`, its place in here or `u32::MAX`.
    pub fn places(&self, keys: &NodeKeys, nodes: usize) -> Result<Vec<u32>> {
        let place_of = self.finder();
        let mut places = vec![u32::MAX; nodes];
        keys.each(|node, key| places[node as usize] = place_of(key))?;
        Ok(places)
    }

    /// The same for one key at a time.
    pub fn finder(&self) -> impl Fn(u64) -> u32 + Send + Sync + use<> {
        let keys = self.keys.clone();
        let mut order = Vec::from_iter(0..keys.len() as u32);
        order.sort_unstable_by_key(|&at| keys[at as usize]);
        move |key| {
            order
                .binary_search_by_key(&key, |&at| keys[at as usize])
                .map_or(u32::MAX, |at| order[at])
        }
    }

    /// Gives an `engine` the rows at these `places`, one for each of its nodes.
    pub fn fill(&self, engine: &mut Engine, places: &[u32]) -> Result<()> {
        let Some(rows) = &self.rows else { return Ok(()) };
        engine.set_id_rows(|nodes| {
            rows.rows(&Vec::from_iter(nodes.iter().map(|&node| places[node as usize])))
        })
    }

    pub(super) fn keys_tensor(&self) -> NamedTensor {
        keys_tensor(KEYS, &self.keys)
    }

    /// Takes its own out of `tensors`, unless the rows are still `in_file`. They must have any `width`.
    pub(super) fn take(
        tensors: &mut Vec<NamedTensor>,
        in_file: Option<FileTensor>,
        width: Option<usize>,
    ) -> Result<Self> {
        let lacking =
            |name| Error::bad_input(format!("the tensor {name} is missing or has the wrong shape"));
        let keys = take_tensor(tensors, KEYS)
            .filter(|it| matches!(it.shape[..], [_, 4]))
            .ok_or_else(|| lacking(KEYS))?;
        let keys = Arc::<[u64]>::from(keys_of(&keys));
        let rows = match take_tensor(tensors, ROWS) {
            Some(NamedTensor { shape, values, .. }) if shape.len() == 2 => {
                Some(FileTensor::collect([shape[0], shape[1]], [Ok(values)].into_iter())?)
            }
            _ => in_file,
        };
        let fits = rows.as_ref().map(|rows| rows.shape) == width.map(|width| [keys.len(), width]);
        if fits { Ok(Self { keys, rows }) } else { Err(lacking(ROWS)) }
    }
}

impl Field for LearnedIds {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        self.keys.len().put(out)?;
        u64::put_all(&self.keys, out)?;
        self.rows.put(out)
    }

    fn get(input: &mut dyn Read) -> io::Result<Self> {
        Ok(Self { keys: Vec::get(input)?.into(), rows: Field::get(input)? })
    }
}
