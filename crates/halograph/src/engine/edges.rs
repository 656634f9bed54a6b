//! From groups of parts to batches, on a graph that is resident or in files.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::sync_channel;
use std::thread;

use halograph_graph::{
    Batcher, Block, Csr, FeatureRows, FileGraph, Graph, Progress, Typing, within,
};
use halograph_tensor::{Device, Halos, Matrix, MemoryKind, NodeList, Sparse, Var};

use super::relations::{SortedEdges, TypedEdges};
use super::trace::TracedModel;
use crate::base::{Error, Result};
use crate::layers::Subgraph;

/// The adjacency, and sparse features, which are stored as it is.
#[derive(Clone)]
pub(super) enum Edges {
    Resident(Arc<Resident>),
    InFiles(Arc<InFiles>),
}

/// Kernels read the whole adjacency through a batch's list of nodes, so no block is built.
pub(super) struct Resident {
    batcher: Batcher,
    adjacency: Arc<Sparse>,
    original: Arc<Matrix<u32>>,
    features: Option<Arc<Sparse>>,
    typed: Option<TypedEdges>,
    mean_degree: f64,
    /// Batches that come again and again, by their parts. A GPU would wait for them to be made.
    kept: Vec<(Vec<u32>, NodeList, Vec<Range<u32>>)>,
}

/// Each batch is read as a small graph of its own.
pub(super) struct InFiles {
    graph: FileGraph,
    mean_degree: f64,
    original: Arc<[u32]>,
    /// By the engine's ids.
    features: Option<FeatureRows>,
    typing: Option<Arc<Typing>>,
    device: Device,
}

pub(super) struct Batch {
    pub subgraph: Subgraph,
    sparse_features: Option<Arc<Sparse>>,
    /// The own nodes, by their ids in the graph.
    pub runs: Vec<Range<u32>>,
    /// The number of nodes in the graph, if the batch has ids of its own.
    renamed_from: Option<usize>,
}

type Batches = Box<dyn Iterator<Item = Result<Batch>>>;

impl Edges {
    /// `features` have the engine's ids, of which so many are this rank's `own`. The batches of `frequent` may be made once.
    pub fn resident(
        graph: Graph,
        (features, typing): (Option<Csr>, Option<Arc<Typing>>),
        (original, own): (&Arc<[u32]>, usize),
        frequent: &[Vec<u32>],
        device: &Device,
        place: MemoryKind,
    ) -> Result<Self> {
        let Graph { mut adjacency, mut transposed, batches: batcher, .. } = graph;
        let typed = typing.map(|typing| {
            TypedEdges::new(typing, adjacency.clone(), original.clone(), frequent, place)
        });
        if typed.is_some() {
            drop_tags(&mut adjacency, &mut transposed);
        }
        let kept = frequent.iter().filter(|_| device.gpu().is_some()).map(|parts| {
            let batch = batcher.batch(parts);
            Ok((
                parts.clone(),
                NodeList::new(device, &batch.nodes, batch.own, original.len())?,
                batch.runs,
            ))
        });
        let with_transpose = |rows: Csr| {
            let columns = rows.transposed();
            upload(device, Some(place), rows, Some(columns))
        };
        Ok(Self::Resident(Arc::new(Resident {
            kept: kept.collect::<Result<_>>()?,
            mean_degree: adjacency.columns.len() as f64 / own as f64,
            adjacency: upload(device, Some(place), adjacency, transposed)?,
            original: Matrix::stored(device, MemoryKind::Device, &original[..], 1)?.into(),
            features: features.map(with_transpose).transpose()?,
            batcher,
            typed,
        })))
    }

    /// `features` have the engine's ids.
    pub fn in_files(
        graph: FileGraph,
        (features, typing): (Option<FeatureRows>, Option<Arc<Typing>>),
        (original, own): (Arc<[u32]>, usize),
        device: &Device,
    ) -> Self {
        let mean_degree = graph.entries() as f64 / own as f64;
        Self::InFiles(Arc::new(InFiles {
            graph,
            mean_degree,
            original,
            features,
            typing,
            device: device.clone(),
        }))
    }

    /// The halo of each group's batch. Where they are known, these are only what the ascending `targets` read.
    pub fn halos(&self, groups: &Arc<[Vec<u32>]>, targets: Option<Arc<[u32]>>) -> Halos {
        let groups = groups.clone();
        let places = 0..groups.len();
        // A table may outlive the edges, and must not keep them.
        match self {
            Self::Resident(graph) => {
                let graph = Arc::downgrade(graph);
                Box::new(places.map_while(move |at| {
                    let halo = graph.upgrade()?.halo(&groups[at], targets.as_deref());
                    Some(halo.map_err(io::Error::other))
                }))
            }
            Self::InFiles(files) => {
                let files = Arc::downgrade(files);
                Box::new(places.map_while(move |at| {
                    let halo = files.upgrade()?.graph.halo(&groups[at], targets.as_deref());
                    Some(halo.map_err(io::Error::other))
                }))
            }
        }
    }

    /// The batch of each group that has parts. Only with `backward` can gradients be taken on them.
    pub fn batches(&self, mut groups: Vec<Vec<u32>>, backward: bool) -> Result<Batches> {
        groups.retain(|parts| !parts.is_empty());
        let pass = Progress::pass(0..groups.len());
        let mut groups = groups.into_iter();
        let files = match self.clone() {
            Self::Resident(graph) => {
                return Ok(Box::new(groups.zip(pass).map(move |(parts, _)| graph.batch(&parts))));
            }
            Self::InFiles(files) => files,
        };
        // One batch is read ahead. The thread ends with the groups, or when nobody listens.
        let (read, queue) = sync_channel(0);
        let reader = files.clone();
        let read_all = move || groups.all(|parts| read.send(reader.read(&parts, backward)).is_ok());
        let started = thread::Builder::new().spawn(read_all);
        let mut thread = Some(
            started.map_err(|cause| Error::failure(format!("cannot start a thread: {cause}")))?,
        );
        let batches = std::iter::from_fn(move || match queue.recv() {
            Ok(read) => Some(read.and_then(|read| files.batch(read))),
            Err(_) => thread.take()?.join().err().map(|panic| std::panic::resume_unwind(panic)),
        });
        Ok(Box::new(batches.zip(pass).map(|(batch, _)| batch)))
    }
}

impl Resident {
    fn halo(&self, parts: &[u32], targets: Option<&[u32]>) -> Result<Vec<u32>> {
        let Some(targets) = targets else {
            let mut batch = self.batcher.batch(parts);
            return Ok(batch.nodes.split_off(batch.own));
        };
        let batch = self.batch(parts)?;
        let targets = batch.own_among(targets, self.original.device())?;
        Ok(batch.sources_of(&targets)?.halo()?)
    }

    fn batch(&self, parts: &[u32]) -> Result<Batch> {
        let (nodes, runs) = match self.kept.binary_search_by(|kept| kept.0[..].cmp(parts)) {
            Ok(at) => (self.kept[at].1.lend(), self.kept[at].2.clone()),
            Err(_) => {
                let batch = self.batcher.batch(parts);
                let all = &self.original;
                (NodeList::new(all.device(), &batch.nodes, batch.own, all.rows())?, batch.runs)
            }
        };
        let adjacency = self.adjacency.clone();
        let original = self.original.clone();
        let relations = self
            .typed
            .as_ref()
            .map(|typed| typed.of(parts, || self.batcher.batch(parts), original.device()));
        let relations = relations.transpose()?;
        let subgraph = Subgraph {
            nodes: nodes.into(),
            adjacency,
            original,
            mean_degree: self.mean_degree,
            relations,
        };
        Ok(Batch { subgraph, sparse_features: self.features.clone(), runs, renamed_from: None })
    }
}

/// A batch on the host.
pub(super) struct Read {
    pub block: Block,
    pub original: Vec<u32>,
    /// If they are sparse: transposed, and as they are.
    pub features: Option<(Csr, Csr)>,
    pub relations: Option<SortedEdges>,
}

/// To any op but that by relation, all edges are alike.
fn drop_tags(matrix: &mut Csr, transposed: &mut Option<Csr>) {
    [matrix].into_iter().chain(transposed).for_each(|it| it.values = None);
}

impl InFiles {
    fn read(&self, parts: &[u32], backward: bool) -> Result<Read> {
        let mut block = self.graph.block(parts, backward)?;
        let original =
            Vec::from_iter(block.batch.nodes.iter().map(|&id| self.original[id as usize]));
        let features =
            self.features.as_ref().map(|all| all.gather_sparse(&block.batch.nodes)).transpose()?;
        let features = features.map(|rows| {
            // A weight's gradient sums over the nodes in the order that a resident graph has them.
            let mut order = Vec::from_iter(0..original.len());
            order.sort_by_key(|&place| block.batch.nodes[place]);
            (rows.transposed_in(order), rows)
        });
        let relations = self
            .typing
            .as_ref()
            .map(|typing| SortedEdges::new(typing, &block, &original, backward));
        if relations.is_some() {
            drop_tags(&mut block.matrix, &mut block.transposed);
        }
        Ok(Read { block, original, features, relations })
    }

    fn batch(&self, read: Read) -> Result<Batch> {
        standalone(read, self.original.len(), self.mean_degree, &self.device)
    }
}

/// A batch that is a small graph of its own, out of one that has `all` nodes.
pub(super) fn standalone(
    read: Read,
    all: usize,
    mean_degree: f64,
    device: &Device,
) -> Result<Batch> {
    let Read { block: Block { batch, matrix, transposed }, original, features, relations } = read;
    let count = batch.nodes.len();
    let nodes = NodeList::new(device, &batch.nodes, batch.own, all)?;
    let subgraph = Subgraph {
        nodes: nodes.renamed(&Vec::from_iter(0..count as u32), count)?.into(),
        adjacency: upload(device, None, matrix, transposed)?,
        original: Matrix::new(device, &original, 1)?.into(),
        mean_degree,
        relations: relations.map(|it| it.upload(device, None)).transpose()?,
    };
    let features = features.map(|(columns, rows)| upload(device, None, rows, Some(columns)));
    Ok(Batch {
        subgraph,
        sparse_features: features.transpose()?,
        runs: batch.runs,
        renamed_from: Some(all),
    })
}

impl Batch {
    /// The rows of the sparse input.
    pub fn sparse_input(&self) -> Result<Var> {
        let sparse =
            self.sparse_features.as_ref().expect("a sparse input is stored with the edges");
        Ok(Var::in_sparse(sparse, &self.subgraph.nodes)?)
    }

    /// The nodes whose rows the last stage needs, to compute only these `targets`.
    pub fn last_sources(
        &self,
        model: &TracedModel,
        targets: Option<&Arc<NodeList>>,
    ) -> Result<Arc<NodeList>> {
        match targets.filter(|_| model.narrows_last_halo()) {
            Some(targets) => self.sources_of(targets),
            None => Ok(self.subgraph.nodes.clone()),
        }
    }

    fn sources_of(&self, targets: &Arc<NodeList>) -> Result<Arc<NodeList>> {
        let mut block =
            halograph_tensor::Block::new(&self.subgraph.adjacency, &self.subgraph.nodes);
        block.targets = targets.clone();
        Ok(block.sources_in_use()?)
    }

    /// Those of the ascending `ids` that are own nodes, as a list for this batch.
    pub fn own_among(&self, ids: &[u32], device: &Device) -> Result<Arc<NodeList>> {
        let mut found = Vec::new();
        let mut places = Vec::new();
        let mut place = 0;
        for run in &self.runs {
            let own = within(ids, run);
            found.extend_from_slice(own);
            places.extend(own.iter().map(|id| id - run.start + place));
            place += run.len() as u32;
        }
        let count = self.subgraph.original.rows();
        let list = NodeList::new(device, &found, found.len(), self.renamed_from.unwrap_or(count))?;
        let list = if self.renamed_from.is_some() { list.renamed(&places, count)? } else { list };
        Ok(list.into())
    }
}

fn upload(
    device: &Device,
    place: Option<MemoryKind>,
    matrix: Csr,
    transposed: Option<Csr>,
) -> Result<Arc<Sparse>> {
    let upload = |Csr { offsets, columns, values, width }| {
        halograph_tensor::Csr::new(device, place, offsets, columns, values, width)
    };
    Ok(Sparse::new(upload(matrix)?, transposed.map(upload).transpose()?)?.into())
}
