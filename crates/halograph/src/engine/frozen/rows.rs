//! Rows of a few nodes, in the host's ordinary memory.

use foldhash::HashMap;

use crate::engine::Item;

/// About what a node's place in a map takes.
const PLACE_BYTES: usize = 24;

type Entries = Vec<(u32, f32)>;

/// For any items, the rows of any nodes.
#[derive(Default)]
pub(crate) struct HostRows {
    /// There are few items.
    dense: Vec<(Item, DenseRows)>,
    /// Features.
    sparse: HashMap<u32, Entries>,
    /// Of all those.
    entries: usize,
}

pub(super) struct DenseRows {
    width: usize,
    /// Where each node's row starts.
    starts: HashMap<u32, usize>,
    values: Vec<f32>,
}

impl DenseRows {
    pub fn nodes(&self) -> impl Iterator<Item = u32> {
        self.starts.keys().copied()
    }

    pub fn row(&self, node: u32) -> &[f32] {
        &self.values[self.starts[&node]..][..self.width]
    }
}

impl HostRows {
    #[inline]
    pub fn get(&self, item: Item, node: u32) -> Option<&[f32]> {
        let (_, rows) = self.dense.iter().find(|it| it.0 == item)?;
        Some(&rows.values[*rows.starts.get(&node)?..][..rows.width])
    }

    /// `values` has the row of each of the `nodes` in turn.
    pub fn set(&mut self, item: Item, nodes: &[u32], values: &[f32]) {
        let Some(width) = values.len().checked_div(nodes.len()) else { return };
        let at = self.dense.iter().position(|it| it.0 == item).unwrap_or_else(|| {
            self.dense
                .push((item, DenseRows { width, starts: HashMap::default(), values: Vec::new() }));
            self.dense.len() - 1
        });
        let rows = &mut self.dense[at].1;
        rows.values.reserve(values.len());
        for (&node, row) in nodes.iter().zip(values.chunks(width)) {
            match *rows.starts.entry(node).or_insert(rows.values.len()) {
                start if start == rows.values.len() => rows.values.extend_from_slice(row),
                start => rows.values[start..][..width].copy_from_slice(row),
            }
        }
    }

    /// Takes in the dense rows of `other`.
    pub fn extend(&mut self, other: HostRows) {
        for (item, rows) in other.dense {
            match self.dense.iter().any(|it| it.0 == item) {
                true => rows.nodes().for_each(|node| self.set(item, &[node], rows.row(node))),
                false => self.dense.push((item, rows)),
            }
        }
    }

    pub fn remove(&mut self, item: Item) {
        self.dense.retain(|it| it.0 != item);
    }

    pub(super) fn entries(&self, node: u32) -> Option<&Entries> {
        self.sparse.get(&node)
    }

    pub(super) fn set_entries(&mut self, node: u32, entries: Entries) {
        self.entries += entries.len();
        self.entries -= self.sparse.insert(node, entries).map_or(0, |before| before.len());
    }

    pub(super) fn into_parts(self) -> (HashMap<u32, Entries>, Vec<(Item, DenseRows)>) {
        (self.sparse, self.dense)
    }

    pub fn bytes(&self) -> usize {
        let dense = self
            .dense
            .iter()
            .map(|(_, rows)| 4 * rows.values.len() + PLACE_BYTES * rows.starts.len());
        dense.sum::<usize>() + 8 * self.entries + 2 * PLACE_BYTES * self.sparse.len()
    }
}
