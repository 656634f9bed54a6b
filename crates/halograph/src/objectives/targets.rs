//! Labels on the device, for a loss.

use halograph_graph::{LabelKind, Labels};
use halograph_tensor::{Device, Matrix, MemoryKind, NO_CLASS};

use crate::base::Result;

/// A row for every node, in the engine's order. It is blank unless the node is one of those chosen.
pub(crate) enum Targets {
    Classes(Matrix<u32>),
    Values {
        values: Matrix,
        /// How many of each node's values are not NaN.
        known: Vec<u32>,
    },
}

impl Targets {
    /// Those of the user's `nodes`. `renumbered` has the engine's id of each node.
    pub fn new(
        labels: &Labels,
        nodes: &[u32],
        renumbered: &[u32],
        device: &Device,
    ) -> Result<Self> {
        if labels.task == LabelKind::Classes {
            let rows = chosen_rows(&labels.of_node, NO_CLASS, nodes, renumbered);
            return Ok(Targets::Classes(Matrix::stored(device, MemoryKind::Device, &rows, 1)?));
        }
        let rows = chosen_rows(&labels.values, f32::NAN, nodes, renumbered);
        let count_known = |row: &[f32]| row.iter().filter(|value| !value.is_nan()).count() as u32;
        let known = rows.chunks(labels.classes).map(count_known).collect();
        // A kernel reads each of these once an epoch, which it can do over the bus.
        let values = Matrix::stored(device, MemoryKind::Host, &rows, labels.classes)?;
        Ok(Targets::Values { values, known })
    }

    /// The number of terms that some of the chosen `nodes` add to the loss.
    pub fn terms(&self, nodes: &[u32]) -> usize {
        match self {
            Targets::Classes(_) => nodes.len(),
            Targets::Values { known, .. } => {
                nodes.iter().map(|&node| known[node as usize] as usize).sum()
            }
        }
    }

    pub fn classes(&self) -> &Matrix<u32> {
        let Targets::Classes(classes) = self else { panic!("the labels were not read as classes") };
        classes
    }

    pub fn values(&self) -> &Matrix {
        let Targets::Values { values, .. } = self else {
            panic!("the labels were read as classes")
        };
        values
    }
}

fn chosen_rows<T: Copy>(rows: &[T], blank: T, nodes: &[u32], renumbered: &[u32]) -> Vec<T> {
    let width = rows.len() / renumbered.len();
    let mut chosen = vec![blank; rows.len()];
    for &node in nodes {
        let row = &rows[node as usize * width..][..width];
        chosen[renumbered[node as usize] as usize * width..][..width].copy_from_slice(row);
    }
    chosen
}
