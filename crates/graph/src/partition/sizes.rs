//! What each part would bring to a batch, for planning.

use super::Partition;
use crate::base::{MemoryBudget, Progress, Result};
use crate::dataset::Dataset;
use crate::matrix::SparseRows;

/// The counts of one part.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PartSize {
    /// Its nodes.
    pub own: usize,
    /// The distinct sources of its edges that lie outside it.
    pub halo: usize,
    /// The entries in its rows, with given self-loops.
    pub entries: u64,
    /// Those of the entries whose source lies outside it.
    pub cut: u64,
}

impl Partition {
    /// The counts of each part.
    ///
    /// This is one pass over a symmetric graph. A directed one takes another for each roomful of
    /// parts, at a bit for each node and part.
    pub fn sizes(&self, data: &Dataset, budget: &MemoryBudget) -> Result<Vec<PartSize>> {
        let nodes = data.nodes();
        assert_eq!(self.original.len(), nodes, "the partition is of another graph");
        if self.parts() == 1 {
            return Ok(vec![PartSize {
                own: nodes,
                halo: 0,
                entries: data.edges.entries(),
                cut: 0,
            }]);
        }
        let _step = Progress::step("measuring the parts", data.symmetric.into());
        let mut sizes = vec![PartSize::default(); self.parts()];
        let mut part_of = vec![0; nodes];
        for (part, ends) in self.bounds.windows(2).enumerate() {
            let own = &self.original[ends[0] as usize..ends[1] as usize];
            own.iter().for_each(|&node| part_of[node as usize] = part as u32);
            sizes[part].own = own.len();
        }
        // Where edges go both ways, a node is in the halo of each other part that its row names.
        let mut last_row = vec![usize::MAX; self.parts()];
        let mut others = Vec::new();
        data.edges.scan(|band| {
            for row in band.rows() {
                let destination = part_of[row];
                let sources = band.row(row);
                others.clear();
                others.extend(sources.iter().map(|&source| part_of[source as usize]));
                others.retain(|&part| part != destination);
                sizes[destination as usize].entries += sources.len() as u64;
                sizes[destination as usize].cut += others.len() as u64;
                for &part in others.iter().filter(|_| data.symmetric) {
                    let last = std::mem::replace(&mut last_row[part as usize], row);
                    sizes[part as usize].halo += usize::from(last != row);
                }
            }
            Ok(())
        })?;
        if !data.symmetric {
            let spare = budget.bytes.saturating_sub(data.resident_bytes());
            let least = Partition::least_bytes(nodes);
            let bytes = (spare / 2).clamp(least / 2, least);
            count_directed_halos(&data.edges, &part_of, &mut sizes, bytes)?;
        }
        Ok(sizes)
    }
}

fn count_directed_halos(
    edges: &SparseRows,
    part_of: &[u32],
    sizes: &mut [PartSize],
    bytes: usize,
) -> Result<()> {
    let words = part_of.len().div_ceil(64);
    let at_once = (bytes / (8 * words)).max(1);
    for (first, sizes) in (0..).step_by(at_once).zip(sizes.chunks_mut(at_once)) {
        let mut seen = vec![0u64; sizes.len() * words];
        edges.scan(|band| {
            for row in band.rows() {
                let destination = part_of[row];
                let at = (part_of[row] as usize).wrapping_sub(first);
                let Some(size) = sizes.get_mut(at) else { continue };
                for &source in band.row(row).iter().filter(|&&n| part_of[n as usize] != destination)
                {
                    let word = &mut seen[at * words + source as usize / 64];
                    let bit = source % 64;
                    size.halo += usize::from(*word >> bit & 1 == 0);
                    *word |= 1 << bit;
                }
            }
            Ok(())
        })?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::Csr;

    #[test]
    fn directed_halos_are_the_same_in_any_number_of_passes() {
        // Rows 0 and 1 read {2, 4} and {2, 5}, row 2 reads {0, 3}, and row 5 reads {0, 1, 2}.
        let offsets = vec![0, 2, 4, 6, 6, 6, 9];
        let columns = vec![2, 4, 2, 5, 0, 3, 0, 1, 2];
        let edges = SparseRows::from(Csr { offsets, columns, values: None, width: 6 });
        for bytes in [0, 16, 1000] {
            let mut sizes = [PartSize::default(); 3];
            count_directed_halos(&edges, &[0, 0, 1, 1, 2, 2], &mut sizes, bytes).unwrap();
            assert_eq!(sizes.map(|size| size.halo), [3, 1, 3]);
        }
    }
}
