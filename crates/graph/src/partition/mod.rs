//! Cutting a graph into parts with few edges between them.

mod by_entity;
mod cache;
mod format;
mod metis;
mod sizes;
mod streaming;
mod whole;

pub use sizes::PartSize;

use crate::base::{Error, MemoryBudget, Progress, Random, RandomStream, Result};
use crate::dataset::Dataset;

/// A way to cut a graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Partitioner {
    /// METIS where it reaches and fits, and else streaming, or in a database with times by entity.
    Auto,
    /// METIS on the whole graph, in memory.
    Metis,
    /// Passes over the edges, in [`Partition::least_bytes`].
    Streaming,
    /// Parts of equal size that ignore the edges, as a baseline.
    Random,
}

/// A new order of the nodes, in which each part is a range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    /// The user's id of each new id.
    pub original: Vec<u32>,
    /// Part `p` is `bounds[p]..bounds[p + 1]`, and never empty.
    pub bounds: Vec<u32>,
    /// Each decision with its count, for printing.
    pub notes: Vec<String>,
}

impl Partition {
    /// Cuts `data` into at most `parts` parts, through the budget's cache if it has one.
    ///
    /// The result depends on which edges exist, and not on their weights or on any seed. The budget
    /// decides only what [`Partitioner::Auto`] takes, and whether a single part is reordered.
    pub fn new(
        data: &Dataset,
        parts: usize,
        partitioner: Partitioner,
        budget: &MemoryBudget,
    ) -> Result<Partition> {
        let _step = Progress::step("partitioning", 0);
        let nodes = data.nodes();
        let mut notes = Vec::new();
        if parts > nodes {
            notes.push(format!(
                "{parts} parts are more than the {nodes} nodes, so each node is a part"
            ));
        }
        let parts = parts.clamp(1, nodes);
        let mut partition = if parts == 1 {
            single(data, partitioner, budget)?
        } else {
            let by_metis = || cache::load_or(budget, data, parts, "metis", whole::partition);
            let by_streaming = || {
                cache::load_or(budget, data, parts, "streaming", |data, parts| {
                    streaming::partition(data, parts, budget)
                })
            };
            match (partitioner, obstacle_to_metis(data, parts, budget)) {
                (Partitioner::Metis, None) => by_metis()?,
                (Partitioner::Metis, Some((cause, bytes))) => {
                    return Err(Error::BeyondMetis { cause, bytes });
                }
                (Partitioner::Auto, None) => {
                    notes.push("partitioner=metis, since it fits in memory".into());
                    by_metis()?
                }
                (Partitioner::Auto, Some((cause, _)))
                    if let Some(partition) = by_entity::partition(data, parts)? =>
                {
                    notes.push(format!("the parts keep each entity with its past, since {cause}"));
                    partition
                }
                (Partitioner::Auto, Some((cause, _))) => {
                    notes.push(format!("partitioner=streaming, since {cause}"));
                    by_streaming()?
                }
                (Partitioner::Streaming, _) => by_streaming()?,
                (Partitioner::Random, _) => random(nodes, parts),
            }
        };
        if partition.parts() < parts {
            notes.push(format!(
                "left out {} of {parts} parts, which METIS left empty",
                parts - partition.parts()
            ));
        }
        partition.notes.extend(notes);
        Ok(partition)
    }

    /// The memory, beyond [`Dataset::resident_bytes`], that is enough for streaming and for
    /// [`Partition::sizes`], whatever the edges.
    pub fn least_bytes(nodes: usize) -> usize {
        streaming::least_bytes(nodes)
    }

    /// The number of parts.
    pub fn parts(&self) -> usize {
        self.bounds.len() - 1
    }

    /// An order that is sorted by part, cut where the part changes.
    fn by_part(original: Vec<u32>, part_of: &[u32]) -> Partition {
        let mut bounds = vec![0];
        for part in original.chunk_by(|&a, &b| part_of[a as usize] == part_of[b as usize]) {
            bounds.push(bounds[bounds.len() - 1] + part.len() as u32);
        }
        Partition { original, bounds, notes: Vec::new() }
    }

    /// An order cut into parts of equal size.
    fn even(original: Vec<u32>, parts: usize) -> Partition {
        let bounds = (0..=parts).map(|part| (part * original.len() / parts) as u32).collect();
        Partition { original, bounds, notes: Vec::new() }
    }
}

/// Why METIS cannot take the whole graph, if it cannot, and the bytes beside the data that would do.
fn obstacle_to_metis(
    data: &Dataset,
    parts: usize,
    budget: &MemoryBudget,
) -> Option<(String, Option<u64>)> {
    let bytes = whole::bytes(data, parts);
    let is_short = data.resident_bytes() as u64 + bytes > budget.bytes as u64;
    let short =
        || (format!("METIS may need {}MiB for this graph", bytes.div_ceil(1 << 20)), Some(bytes));
    let beyond = metis::beyond_reach(data.nodes(), whole::entries(data));
    beyond.map(|cause| (cause, None)).or_else(|| is_short.then(short))
}

/// One part, which is worth reordering only where that is cheap.
fn single(data: &Dataset, partitioner: Partitioner, budget: &MemoryBudget) -> Result<Partition> {
    if matches!(partitioner, Partitioner::Auto | Partitioner::Metis)
        && data.edges.in_memory().is_some()
        && data.resident_bytes() as u64 + whole::bytes(data, 1) <= budget.bytes as u64
    {
        return whole::partition(data, 1);
    }
    Ok(Partition::even((0..data.nodes() as u32).collect(), 1))
}

fn random(nodes: usize, parts: usize) -> Partition {
    let mut original: Vec<u32> = (0..nodes as u32).collect();
    Random::new(0, RandomStream::Partition, 0).shuffle(&mut original);
    Partition::even(original, parts)
}
