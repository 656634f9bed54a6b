//! The adjacency in files, renumbered so that each part is one read.

use std::ops::Range;

use super::batcher::{Batch, clear, ones, runs};
use super::layout::{Adjacency, Layout};
use crate::base::{Buckets, FileArray, MemoryBudget, Progress, Result, pieces};
use crate::matrix::{Csr, SparseRows, bands, check_columns};
use crate::partition::Partition;

/// The bytes of one read for a halo.
const HALO_BUFFER: usize = 1 << 20;

/// The same rows as [`Graph::adjacency`](crate::Graph::adjacency), in scratch files. It holds 12
/// bytes for each part, and nothing for a node.
#[derive(Debug)]
pub struct FileGraph {
    offsets: FileArray<u64>,
    columns: FileArray<u32>,
    values: Option<FileArray<f32>>,
    bounds: Vec<u32>,
    /// The offset of each of `bounds`.
    starts: Vec<u64>,
}

/// A batch with its piece of the adjacency.
#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    /// The own nodes and the halo.
    pub batch: Batch,
    /// Rows and columns are positions in `batch.nodes`. The halo's rows are empty. Within a row,
    /// entries ascend by node, which is not by position.
    pub matrix: Csr,
    /// The transpose of `matrix`, if it was asked for.
    pub transposed: Option<Csr>,
}

impl FileGraph {
    /// Takes a [`Dataset`](crate::Dataset)'s edges by value, to free them. Only the rows of the new ids
    /// in `kept` have entries.
    ///
    /// Each row is first appended to the stretch of the file where its band belongs. Then each
    /// band is read, put in order and written back. So all reads and writes are long.
    pub fn new(
        edges: SparseRows,
        partition: &Partition,
        kept: Range<u32>,
        adjacency: Adjacency,
        budget: &MemoryBudget,
    ) -> Result<FileGraph> {
        let _step = Progress::step("laying out the edges", 3);
        let Partition { original, bounds, .. } = partition;
        let layout = Layout::new(&edges, original, kept, adjacency)?;
        let graph = FileGraph {
            offsets: FileArray::scratch(&budget.scratch)?,
            columns: FileArray::scratch(&budget.scratch)?,
            values: layout.has_values().then(|| FileArray::scratch(&budget.scratch)).transpose()?,
            starts: bounds.iter().map(|&node| layout.offsets[node as usize]).collect(),
            bounds: bounds.clone(),
        };
        graph.offsets.write(0, &layout.offsets)?;

        // No row is longer than there are nodes.
        let size = (budget.band() / 8).max(original.len()).min(graph.entries() as usize);
        let bands: Vec<_> = bands(&layout.offsets, size as u64).collect();
        let weights = graph.values.as_ref().filter(|_| layout.weights);
        let starts = || bands.iter().map(|rows| layout.offsets[rows.start]);
        let mut column_buckets = Buckets::new(&graph.columns, starts(), size);
        let mut weight_buckets = weights.map(|file| Buckets::new(file, starts(), size));
        layout.scan(&edges, |new, columns, weights| {
            let band = bands.partition_point(|rows| rows.end <= new);
            columns.iter().try_for_each(|piece| column_buckets.push(band, piece))?;
            let Some(buckets) = &mut weight_buckets else { return Ok(()) };
            weights.iter().try_for_each(|piece| buckets.push(band, piece))
        })?;
        column_buckets.finish()?;
        weight_buckets.map(Buckets::finish).transpose()?;
        drop(edges);

        let mut band = Csr::reserved(size, layout.has_values());
        let mut arrived = Vec::new();
        for rows in Progress::pass(bands) {
            let start = layout.offsets[rows.start];
            band.reshape(&layout.offsets[rows.start..=rows.end]);
            arrived.clear();
            arrived.extend(rows.start as u32..rows.end as u32);
            arrived.sort_unstable_by_key(|&new| original[new as usize]);
            let spans = arrived.iter().scan(start, |at, &new| {
                let from = *at;
                let to = layout.span(new as usize);
                *at += to.end - to.start;
                Some(((to.start - start) as usize, from..*at))
            });
            graph.columns.read_spans(spans.clone(), budget.buffer(), |to, row| {
                band.columns[to..][..row.len()].copy_from_slice(row)
            })?;
            check_columns(&band.columns, original.len(), &graph.columns)?;
            if let Some((file, values)) = weights.zip(band.values.as_mut()) {
                file.read_spans(spans, budget.buffer(), |to, row| {
                    values[to..][..row.len()].copy_from_slice(row)
                })?;
            }
            layout.finish(rows.start, &mut band);
            graph.columns.write(start, &band.columns)?;
            if let Some((file, values)) = graph.values.as_ref().zip(band.values.as_ref()) {
                file.write(start, values)?;
            }
        }
        Ok(graph)
    }

    /// The number of nodes.
    pub fn nodes(&self) -> usize {
        self.bounds[self.parts()] as usize
    }

    /// The number of parts.
    pub fn parts(&self) -> usize {
        self.bounds.len() - 1
    }

    /// The number of entries, with the self-loops.
    pub fn entries(&self) -> u64 {
        self.starts[self.parts()]
    }

    /// The number of entries in the block of these parts, without reading it.
    pub fn entries_of(&self, parts: &[u32]) -> u64 {
        parts.iter().map(|&part| self.starts[part as usize + 1] - self.starts[part as usize]).sum()
    }

    /// Whether blocks have values.
    pub fn has_values(&self) -> bool {
        self.values.is_some()
    }

    /// The halo of the block of these parts, or what of it the ascending `targets` read.
    pub fn halo(&self, parts: &[u32], targets: Option<&[u32]>) -> Result<Vec<u32>> {
        let runs = runs(&self.bounds, parts);
        let mut named = vec![0u64; self.nodes().div_ceil(64)];
        let mut offsets = Vec::new();
        for run in &runs {
            let offsets =
                &*self.offsets.read_span(run.start.into()..u64::from(run.end) + 1, &mut offsets)?;
            if !offsets.is_sorted() {
                return Err(self.offsets.damaged());
            }
            let row = |&node: &u32| {
                offsets[(node - run.start) as usize]..offsets[(node - run.start) as usize + 1]
            };
            let spans = match targets {
                Some(all) => super::within(all, run).iter().map(row).collect(),
                None => Vec::from_iter(pieces(offsets[0]..offsets[run.len()], HALO_BUFFER / 4)),
            };
            self.columns.read_spans(
                spans.into_iter().map(|span| ((), span)),
                HALO_BUFFER,
                |(), columns| {
                    // A column past the end is refused when its block is read.
                    let is_outside =
                        |node: &&u32| !run.contains(node) && (**node as usize) < self.nodes();
                    for &node in columns.iter().filter(is_outside) {
                        named[node as usize / 64] |= 1 << (node % 64);
                    }
                },
            )?;
        }
        runs.iter().for_each(|run| clear(&mut named, run));
        Ok(named.into_iter().enumerate().flat_map(|(index, word)| ones(index, word)).collect())
    }

    /// Reads the block of these parts, which must be ascending. Runs on the calling thread alone.
    pub fn block(&self, parts: &[u32], transposed: bool) -> Result<Block> {
        let runs = runs(&self.bounds, parts);
        let own: usize = runs.iter().map(Range::len).sum();
        let entries = self.entries_of(parts) as usize;
        let mut matrix = Csr {
            offsets: vec![0; own + 1],
            columns: vec![0; entries],
            values: self.has_values().then(|| vec![0.0; entries]),
            width: 0,
        };
        let (mut row, mut at) = (0, 0);
        for run in &runs {
            let [start, end] = [run.start, run.end]
                .map(|node| self.starts[self.bounds.partition_point(|&bound| bound < node)]);
            let offsets = &mut matrix.offsets[row..=row + run.len()];
            self.offsets.read(run.start.into(), offsets)?;
            if offsets[0] != start || offsets[run.len()] != end || !offsets.is_sorted() {
                return Err(self.offsets.damaged());
            }
            offsets.iter_mut().for_each(|offset| *offset = *offset - start + at as u64);
            let span = at..at + (end - start) as usize;
            self.columns.read(start, &mut matrix.columns[span.clone()])?;
            if let Some((file, values)) = self.values.as_ref().zip(matrix.values.as_mut()) {
                file.read(start, &mut values[span.clone()])?;
            }
            (row, at) = (row + run.len(), span.end);
        }
        check_columns(&matrix.columns, self.nodes(), &self.columns)?;

        let nodes = localise(&mut matrix.columns, &runs, self.nodes());
        matrix.offsets.resize(nodes.len() + 1, entries as u64);
        matrix.width = nodes.len();
        let transposed = transposed.then(|| matrix.transposed());
        Ok(Block { batch: Batch { runs, nodes, own }, matrix, transposed })
    }
}

/// Returns the nodes of the ascending `runs`, then the others in `columns`, ascending, and makes
/// `columns` positions in that list. All are below `nodes`.
pub fn localise(columns: &mut [u32], runs: &[Range<u32>], nodes: usize) -> Vec<u32> {
    /// Of 64 nodes, which are own and which in the halo, and the position of the first of each.
    #[derive(Clone, Copy, Default)]
    struct Word {
        bits: [u64; 2],
        first: [u32; 2],
    }
    let mut named = vec![0u64; nodes.div_ceil(64)];
    // Most edges of a batch of one part stay in it, and need no lookup.
    let only_run = if let [run] = runs { run.clone() } else { 0..0 };
    for &node in columns.iter().filter(|node| !only_run.contains(node)) {
        named[node as usize / 64] |= 1 << (node % 64);
    }
    let mut words = vec![Word::default(); named.len()];
    for node in runs.iter().cloned().flatten() {
        words[node as usize / 64].bits[0] |= 1 << (node % 64);
    }
    let mut next = [0, runs.iter().map(|run| run.end - run.start).sum()];
    for (word, named) in words.iter_mut().zip(named) {
        word.bits[1] = named & !word.bits[0];
        word.first = next;
        next = [0, 1].map(|side| next[side] + word.bits[side].count_ones());
    }
    for column in columns {
        if only_run.contains(column) {
            *column -= only_run.start;
            continue;
        }
        let word = &words[*column as usize / 64];
        let bit = *column % 64;
        let side = (word.bits[1] >> bit & 1) as usize;
        *column = word.first[side] + (word.bits[side] & !(u64::MAX << bit)).count_ones();
    }
    let mut list = Vec::with_capacity(next[1] as usize);
    runs.iter().for_each(|run| list.extend(run.clone()));
    words.iter().enumerate().for_each(|(index, word)| list.extend(ones(index, word.bits[1])));
    list
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_past_entry_2_to_the_32_is_read_from_where_it_lies() -> Result<()> {
        // The first part's entries are a hole in the files.
        const FAR: u64 = (1 << 32) + 5;
        let folder = std::env::temp_dir();
        let graph = FileGraph {
            offsets: FileArray::scratch(&folder)?,
            columns: FileArray::scratch(&folder)?,
            values: Some(FileArray::scratch(&folder)?),
            bounds: vec![0, 2, 4],
            starts: vec![0, FAR, FAR + 3],
        };
        graph.offsets.write(0, &[0, 0, FAR, FAR + 2, FAR + 3])?;
        graph.columns.write(FAR, &[1, 3, 2])?;
        graph.values.as_ref().unwrap().write(FAR, &[0.5, 2., 3.])?;
        let Block { batch, matrix, .. } = graph.block(&[1], false)?;
        assert_eq!((batch.nodes, matrix.offsets), (vec![2, 3, 1], vec![0, 2, 3, 3]));
        assert_eq!((matrix.columns, matrix.values), (vec![2, 1, 0], Some(vec![0.5, 2., 3.])));

        graph.columns.write(FAR, &[4])?;
        assert!(graph.block(&[1], false).unwrap_err().to_string().contains("damaged"));
        Ok(())
    }
}
