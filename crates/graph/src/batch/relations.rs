//! A batch's edges, sorted by the type of their target and by relation.

use rayon::prelude::*;

use super::file_graph::Block;
use crate::matrix::Csr;
use crate::schema::GraphTypes;

/// The own nodes that one thread takes at a time.
const PIECE: usize = 2048;

/// Tells each node's type, and each edge's relations.
#[derive(Clone, Debug)]
pub struct Typing {
    /// Where each type but the first starts, in the user's ids.
    starts: Vec<u32>,
    /// By the types of target and source: the term of each bit of an edge's value.
    terms: Vec<Vec<Vec<u32>>>,
}

/// A node has a term for itself, and then one for each relation into its type: the mean of those neighbours.
pub struct TypedBlock {
    /// From the batch's nodes to the terms of `by_type`.
    pub terms: Csr,
    /// The positions of the own nodes, type after type.
    pub by_type: Vec<u32>,
    /// The own nodes of each type, and the terms of each of them.
    pub shapes: Vec<[usize; 2]>,
}

impl Typing {
    /// Without `bounds`, all nodes are of the first type.
    pub fn new(types: &GraphTypes, bounds: &[u32]) -> Self {
        let count = types.names.len();
        let mut terms = vec![vec![Vec::new(); count]; count];
        for (target, terms) in terms.iter_mut().enumerate() {
            types
                .incoming(target)
                .zip(1..)
                .for_each(|(relation, term)| terms[relation.source].push(term));
        }
        Self { starts: bounds.iter().copied().take(count).skip(1).collect(), terms }
    }

    fn type_of(&self, node: u32) -> usize {
        self.starts.partition_point(|&start| start <= node)
    }

    fn terms_of(&self, target: usize) -> usize {
        1 + self.terms[target].iter().map(Vec::len).sum::<usize>()
    }

    /// `original` has the user's id of each node of the `block`. A mean adds its rows in the order of
    /// those, so that its bits do not depend on how the graph was cut.
    pub fn sort(&self, block: &Block, original: &[u32]) -> TypedBlock {
        let types = Vec::from_iter(original.iter().map(|&node| self.type_of(node) as u32));
        let mut by_type = Vec::from_iter(0..block.batch.own as u32);
        by_type.sort_by_key(|&position| types[position as usize]);
        let mut shapes =
            Vec::from_iter((0..self.terms.len()).map(|target| [0, self.terms_of(target)]));
        by_type.iter().for_each(|&position| shapes[types[position as usize] as usize][0] += 1);
        let pieces = by_type
            .par_chunks(PIECE)
            .map(|nodes| self.terms(&block.matrix, nodes, &types, original));
        let pieces: Vec<Csr> = pieces.collect();
        let mut terms = Csr::reserved(pieces.iter().map(|piece| piece.columns.len()).sum(), true);
        terms.width = original.len();
        TypedBlock {
            terms: pieces.into_iter().fold(terms, |all, piece| all.above(&piece)),
            by_type,
            shapes,
        }
    }

    fn terms(&self, edges: &Csr, nodes: &[u32], types: &[u32], original: &[u32]) -> Csr {
        let mut terms = Csr::reserved(0, false);
        let mut values = Vec::new();
        let mut entries = Vec::new();
        for &node in nodes {
            let target = types[node as usize] as usize;
            entries.clear();
            entries.push((0, 0, node));
            for at in edges.span(node as usize) {
                let source = edges.columns[at];
                let tags = edges.value(at) as u32;
                let possible =
                    self.terms[target][types[source as usize] as usize].iter().enumerate();
                let tagged = possible.filter(|(bit, _)| tags >> bit & 1 == 1);
                entries.extend(tagged.map(|(_, &term)| (term, original[source as usize], source)));
            }
            entries.sort_unstable();
            let mut rest = &entries[..];
            for term in 0..self.terms_of(target) as u32 {
                let count = rest.partition_point(|entry| entry.0 == term);
                terms.columns.extend(rest[..count].iter().map(|entry| entry.2));
                values.resize(terms.columns.len(), (count as f32).recip());
                terms.offsets.push(terms.columns.len() as u64);
                rest = &rest[count..];
            }
        }
        Csr { values: Some(values), ..terms }
    }
}

impl Block {
    /// That of a `batch` of a graph in memory.
    pub fn of(adjacency: &Csr, batch: super::Batch) -> Block {
        let lengths = batch.nodes.iter().enumerate().map(|(at, &node)| {
            if at < batch.own { adjacency.span(node as usize).len() } else { 0 }
        });
        let mut matrix = Csr::with_lengths(lengths, batch.nodes.len(), adjacency.values.is_some());
        let mut first = 0;
        for run in &batch.runs {
            let span = adjacency.offsets[run.start as usize] as usize
                ..adjacency.offsets[run.end as usize] as usize;
            matrix.columns[first..][..span.len()].copy_from_slice(&adjacency.columns[span.clone()]);
            if let Some((values, all)) = matrix.values.as_mut().zip(adjacency.values.as_ref()) {
                values[first..][..span.len()].copy_from_slice(&all[span.clone()]);
            }
            first += span.len();
        }
        super::localise(&mut matrix.columns, &batch.runs, adjacency.rows());
        Block { batch, matrix, transposed: None }
    }
}
