//! Features in the order of their files, and all of them side by side in the order of the nodes.

use crate::base::{Destination, MemoryBudget, Progress, Result};
use crate::dataset::NONE;
use crate::matrix::{Entry, FeatureRows, FeatureWriter, Features, SparseRows};

/// Some of the features, in scratch files and in the order of their own file.
pub(crate) struct Part {
    pub rows: FeatureRows,
    /// A node that is past its end, or has [`NONE`], has only zeros.
    pub row_of_node: Vec<u32>,
}

/// Makes a [`Part`] a row at a time.
pub(crate) struct PartWriter {
    writer: FeatureWriter,
    pub row_of_node: Vec<u32>,
    pub rows: u32,
    pub entries: Vec<Entry>,
}

impl PartWriter {
    pub fn new(nodes: usize, width: usize, budget: &MemoryBudget) -> Result<Self> {
        let writer = FeatureWriter::new([nodes, width], 0, Destination::Scratch, budget)?;
        Ok(Self { writer, row_of_node: vec![NONE; nodes], rows: 0, entries: Vec::new() })
    }

    /// Makes the `entries` so far the row of `node`.
    pub fn push(&mut self, node: u32) -> Result<()> {
        self.row_of_node[node as usize] = self.rows;
        self.rows += 1;
        self.writer.push(&mut self.entries)
    }

    pub fn finish(self) -> Result<Part> {
        Ok(Part { rows: self.writer.finish()?, row_of_node: self.row_of_node })
    }
}

/// The parts side by side, with a row for each of the nodes in `order`.
pub(crate) fn join(
    parts: &[Part],
    order: &[u32],
    destination: Destination,
    budget: &MemoryBudget,
) -> Result<FeatureRows> {
    let nodes = order.len();
    let filled_in =
        |Part { rows, .. }: &Part| rows.sparse().map_or(rows.bytes() / 4, SparseRows::entries);
    let width = parts.iter().map(|part| part.rows.width()).sum();
    let filled = parts.iter().map(filled_in).sum::<u64>();
    let mut writer = FeatureWriter::new([nodes, width], filled, destination, budget)?;
    let step = (budget.buffer() as u64 / 16 / (filled / nodes as u64 + 4)).max(1) as usize;
    let mut band = vec![Vec::<Entry>::new(); step.min(nodes)];
    let _step = Progress::step("joining the features", 1);
    for nodes in Progress::pass(order.chunks(step)) {
        let mut start = 0;
        for Part { rows, row_of_node } in parts {
            let wanted =
                nodes.iter().map(|&node| row_of_node.get(node as usize).copied().unwrap_or(NONE));
            let wanted = wanted.zip(&mut band).filter(|(row, _)| *row != NONE);
            let (ids, entries): (Vec<u32>, Vec<_>) = wanted.unzip();
            let found = rows.gather(&ids)?;
            for (at, entries) in entries.into_iter().enumerate() {
                match &found {
                    Features::Dense { width, values } => entries
                        .extend((start..).zip(values[at * width..][..*width].iter().copied())),
                    Features::Sparse(matrix) => {
                        let all = matrix.band();
                        entries.extend(
                            all.span(at).map(|at| (start + all.columns[at], all.value(at))),
                        );
                    }
                }
            }
            start += rows.width() as u32;
        }
        band.iter_mut().take(nodes.len()).try_for_each(|entries| writer.push(entries))?;
    }
    writer.finish()
}
