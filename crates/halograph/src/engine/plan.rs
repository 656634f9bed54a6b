//! Decides what is stored in a GPU's own memory, and what on the host.

use std::fmt;

use halograph_graph::{Csr, Features};
use halograph_tensor::{Device, Place};

use super::Graph;
use crate::Result;
use crate::nn::Layout;
use crate::settings::{Config, HistoryPlace};

pub(super) struct Plan {
    pub graph: Place,
    /// One for each layer but the last.
    pub histories: Vec<Place>,
    pub features: Place,
}

impl Plan {
    /// Leaves room for a batch, and fills the rest with what is read most often for its size: the
    /// graph, then the histories, then the features.
    pub fn new(
        graph: &Graph,
        batch_size: usize,
        widths: &[usize],
        layout: &Layout,
        config: &Config,
        device: &Device,
    ) -> Result<Self> {
        let free = device.free_bytes()?;
        let mut room = free.map_or(usize::MAX, |free| {
            // The driver and cuBLAS take memory of their own as they go.
            (free - free / 16).saturating_sub(working_bytes(graph, batch_size, widths, layout))
        });
        let mut place = |bytes: usize, wish| match wish {
            HistoryPlace::Host => Place::Host,
            HistoryPlace::Auto if bytes > room => Place::Host,
            _ => {
                room = room.saturating_sub(bytes);
                Place::Device
            }
        };
        let edges = csr_bytes(&graph.adjacency) + graph.transposed.as_ref().map_or(0, csr_bytes);
        // Dense features may be kept aggregated too, and sparse ones are kept transposed too.
        let features = 2 * match &graph.features {
            Features::Dense { values, .. } => size_of_val(&values[..]),
            Features::Sparse(rows) => csr_bytes(rows),
        };
        let row = 4 * graph.original.len();
        let hidden = widths[..widths.len() - 1].iter();
        Ok(Self {
            graph: place(edges, HistoryPlace::Auto),
            histories: hidden.map(|width| place(row * width, config.history_place)).collect(),
            features: place(features, HistoryPlace::Auto),
        })
    }
}

fn csr_bytes(csr: &Csr) -> usize {
    8 * csr.offsets.len() + 4 * csr.columns.len() + 4 * csr.values.as_ref().map_or(0, Vec::len)
}

/// An estimate of what a training step holds on the device.
fn working_bytes(graph: &Graph, batch_size: usize, widths: &[usize], layout: &Layout) -> usize {
    // Shuffled parts share the fewest neighbours, so their halos are the largest.
    let batches = halograph_graph::shuffled(graph.batches.parts(), batch_size, 0, 0);
    let rows =
        batches.iter().map(|parts| graph.batches.batch(parts).nodes.len()).max().unwrap_or(0);
    let inputs = if let Features::Dense { width, .. } = graph.features { width } else { 0 };
    // The tape keeps the output of each weight matrix, and up to two more matrices for each layer.
    // Gradients, and rows on their way to or from the host, add a few of the widest.
    let outputs: Vec<_> =
        layout.shapes().filter(|(_, shape)| shape.len() == 2).map(|(_, shape)| shape[0]).collect();
    let widest = widths.iter().chain(&outputs).copied().max().unwrap_or(0);
    let per_row =
        2 * inputs + outputs.iter().sum::<usize>() + 2 * widths.iter().sum::<usize>() + 5 * widest;
    // Ids, labels and positions have an entry for every node; a weight has its gradient and moments.
    let values =
        rows * per_row + 6 * graph.original.len() + batches.len() * rows + 5 * layout.size();
    4 * values + values / 2
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = |place| if place == Place::Device { "the device" } else { "the host" };
        let on_host = self.histories.iter().filter(|&&place| place == Place::Host).count();
        write!(f, "graph on {}, features on {}, ", name(self.graph), name(self.features))?;
        write!(f, "{on_host} of {} histories on the host", self.histories.len())
    }
}
