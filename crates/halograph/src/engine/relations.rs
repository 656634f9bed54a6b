//! A batch's edges by relation, for a model that has weights for each.

use std::sync::{Arc, Mutex, PoisonError};

use halograph_graph::{Batch, Block, Csr, TypedBlock, Typing};
use halograph_tensor::{Device, MemoryKind, Relations};

use crate::base::Result;

/// Those of a `block`, whose nodes have these `original` ids. Only with `backward` can gradients be taken.
pub(super) fn relations(
    typing: &Typing,
    (block, original): (&Block, &[u32]),
    backward: bool,
    device: &Device,
    place: Option<MemoryKind>,
) -> Result<Arc<Relations>> {
    SortedEdges::new(typing, block, original, backward).upload(device, place)
}

/// [`Relations`] on the host.
pub(super) struct SortedEdges(TypedBlock, Option<Csr>);

impl SortedEdges {
    pub fn new(typing: &Typing, block: &Block, original: &[u32], backward: bool) -> Self {
        let sorted = typing.sort(block, original);
        let transposed = backward.then(|| sorted.terms.transposed());
        Self(sorted, transposed)
    }

    pub fn upload(self, device: &Device, place: Option<MemoryKind>) -> Result<Arc<Relations>> {
        let Self(TypedBlock { terms, by_type, shapes }, transposed) = self;
        let upload = |Csr { offsets, columns, values, width }| {
            halograph_tensor::Csr::new(device, place, offsets, columns, values, width)
        };
        let matrices = (upload(terms)?, transposed.map(upload).transpose()?);
        Ok(Relations::new(device, place, matrices, shapes, &by_type)?.into())
    }
}

/// It is empty until its batch is first asked for.
type Sorted = Mutex<Option<Arc<Relations>>>;

/// The edges of a graph in memory, with the relations of each.
pub(super) struct TypedEdges {
    typing: Arc<Typing>,
    adjacency: Csr,
    original: Arc<[u32]>,
    place: MemoryKind,
    /// The batches that come again and again are sorted once.
    kept: Vec<(Vec<u32>, Sorted)>,
}

impl TypedEdges {
    pub fn new(
        typing: Arc<Typing>,
        adjacency: Csr,
        original: Arc<[u32]>,
        frequent: &[Vec<u32>],
        place: MemoryKind,
    ) -> Self {
        let kept = frequent.iter().map(|parts| (parts.clone(), Mutex::default())).collect();
        Self { typing, adjacency, original, place, kept }
    }

    /// Of the batch of these `parts`, which `batch` makes.
    pub fn of(
        &self,
        parts: &[u32],
        batch: impl FnOnce() -> Batch,
        device: &Device,
    ) -> Result<Arc<Relations>> {
        let sort = |place| {
            let block = Block::of(&self.adjacency, batch());
            let original =
                Vec::from_iter(block.batch.nodes.iter().map(|&id| self.original[id as usize]));
            relations(&self.typing, (&block, &original), true, device, place)
        };
        let Ok(at) = self.kept.binary_search_by(|kept| kept.0[..].cmp(parts)) else {
            return sort(None);
        };
        let mut kept = self.kept[at].1.lock().unwrap_or_else(PoisonError::into_inner);
        let sorted = kept.take().map_or_else(|| sort(Some(self.place)), Ok)?;
        Ok(kept.insert(sorted).clone())
    }
}
