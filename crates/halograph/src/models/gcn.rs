//! The graph convolutional network (Kipf and Welling 2017), as PyG's `GCNConv`.
//!
//! ```text
//! A x Wᵀ + b
//! ```

use super::stack::{self, Conv};
use super::{Kind, Spec};
use crate::base::Result;
use crate::layers::{Added, Aggregator, Group, Init, Layout, Rows, Step, WeightId};

pub(super) const KIND: Kind = Kind {
    name: "gcn",
    keys: &[
        "num_layers",
        "hidden_channels",
        "dropout",
        "drop_input",
        "batch_norm",
        "residual",
        "linear",
        "jk",
    ],
    defaults: &[],
    weighted: true,
    build: stack::build::<GcnConv>,
};

struct GcnConv {
    weight: WeightId,
    bias: WeightId,
}

impl Conv for GcnConv {
    fn new(
        _: &Spec,
        layout: &mut Layout,
        name: &str,
        [inputs, outputs]: [usize; 2],
        group: Group,
    ) -> Self {
        Self {
            weight: layout.glorot(format!("{name}.lin.weight"), &[outputs, inputs], group),
            bias: layout.add(format!("{name}.bias"), &[outputs], Init::Constant(0.0), group),
        }
    }

    fn forward(&self, step: &mut Step, x: Rows) -> Result<Rows> {
        step.convolve(x, self.weight, Aggregator::Sum, Added::Bias(self.bias))
    }
}
