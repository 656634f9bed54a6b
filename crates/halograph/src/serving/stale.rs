//! Which stored rows do not yet show the changes of the graph.
//!
//! A change marks the rows of the first layer that it reaches. Refreshing a row marks those of the
//! next layer that read it. So a row is right unless it is marked, or a marked one leads to it.

use halograph_graph::Reach;

/// A set of nodes, with a bit for each.
#[derive(Default)]
pub(super) struct NodeBits {
    words: Vec<u64>,
    count: usize,
}

impl NodeBits {
    pub fn contains(&self, node: u32) -> bool {
        self.words.get(node as usize / 64).is_some_and(|word| word >> (node % 64) & 1 == 1)
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn remove(&mut self, node: u32) {
        if self.contains(node) {
            self.words[node as usize / 64] ^= 1 << (node % 64);
            self.count -= 1;
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        let filled = self.words.iter().zip(0..).filter(|(word, _)| **word != 0);
        let nodes = filled.flat_map(|(word, at)| {
            (0..64).filter(move |bit| word >> bit & 1 == 1).map(move |bit| 64 * at + bit)
        });
        nodes.take(self.count)
    }
}

impl Extend<u32> for NodeBits {
    fn extend<T: IntoIterator<Item = u32>>(&mut self, nodes: T) {
        for node in nodes {
            if !self.contains(node) {
                self.words.resize(self.words.len().max(node as usize / 64 + 1), 0);
                self.words[node as usize / 64] |= 1 << (node % 64);
                self.count += 1;
            }
        }
    }
}

pub(super) struct Stale {
    /// The rows of the first layer that are marked since the refresh at hand began.
    pub waiting: NodeBits,
    /// For each stage, those that it has yet to compute.
    pub round: Vec<NodeBits>,
    /// The same two for the nodes from which known labels are to be spread again.
    pub unspread: [NodeBits; 2],
    /// The widest of any change.
    pub reach: Reach,
    /// That of the last change.
    pub position: u64,
}

impl Stale {
    pub fn new(stages: usize) -> Self {
        let (waiting, unspread, reach, position) = Default::default();
        Self {
            waiting,
            round: (0..stages).map(|_| NodeBits::default()).collect(),
            unspread,
            reach,
            position,
        }
    }

    /// The sets of marked rows of a `stage`, where the first layer is `first`.
    pub fn marked(&self, stage: usize, first: usize) -> impl Iterator<Item = &NodeBits> + Clone {
        (stage == first).then_some(&self.waiting).into_iter().chain([&self.round[stage]])
    }
}
