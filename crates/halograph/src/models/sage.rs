//! GraphSAGE (Hamilton et al. 2017), as PyG's `SAGEConv`.
//!
//! ```text
//! mean(x) W_lᵀ + b + x W_rᵀ
//! ```

use super::stack::{self, Conv};
use super::{Kind, Spec, gcn};
use crate::base::Result;
use crate::layers::{Added, Aggregator, Group, Init, Layout, Linear, Rows, Step, WeightId};

pub(super) const KIND: Kind = Kind {
    name: "sage",
    keys: gcn::KIND.keys,
    defaults: &[("loop", "false"), ("norm", "false")],
    weighted: false,
    build: stack::build::<SageConv>,
};

struct SageConv {
    neighbours: Linear,
    root: WeightId,
}

impl Conv for SageConv {
    fn new(
        _: &Spec,
        layout: &mut Layout,
        name: &str,
        [inputs, outputs]: [usize; 2],
        group: Group,
    ) -> Self {
        Self {
            neighbours: Linear::new(layout, &format!("{name}.lin_l"), inputs, outputs, group),
            root: layout.add(
                format!("{name}.lin_r.weight"),
                &[outputs, inputs],
                Init::fan_in(inputs),
                group,
            ),
        }
    }

    fn forward(&self, step: &mut Step, x: Rows) -> Result<Rows> {
        // With b on the root's side, the mean may come before or after W_l.
        let own = step.own(x.clone())?;
        let root = step.linear(own, self.root, Some(self.neighbours.bias))?;
        step.convolve(x, self.neighbours.weight, Aggregator::Mean, Added::Rows(root))
    }
}
