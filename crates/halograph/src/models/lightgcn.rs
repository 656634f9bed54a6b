//! LightGCN (He et al. 2020), as PyG's `LightGCN`: the mean of a node's row and of its propagations.
//!
//! ```text
//! (x₀ + A x₀ + … + Aᴸ x₀) / (L + 1)        layer l, from 0: ((l + 1) A x + x₀) / (l + 2)
//! ```
//!
//! In a model of links, x₀ is what the embedder gives. For labels it is a linear map of the features.

use super::stack::dropout_linear;
use super::{Kind, Spec};
use crate::base::Result;
use crate::layers::{Group, Layout, Linear, Model, Rows, Step};

pub(super) const KIND: Kind = Kind {
    name: "lightgcn",
    keys: &["num_layers", "hidden_channels", "dropout", "drop_input"],
    defaults: &[("loop", "false")],
    weighted: true,
    build,
};

struct LightGcn {
    lin: Option<Linear>,
    widths: Vec<usize>,
    input_dropout: f32,
}

fn build(spec: &Spec, layout: &mut Layout) -> Result<Box<dyn Model>> {
    let lin = || Linear::new(layout, "lin", spec.features(), spec.outputs(), Group::Reg);
    Ok(Box::new(LightGcn {
        lin: spec.shape.pairs.is_none().then(lin),
        widths: vec![spec.outputs(); spec.num_layers()],
        input_dropout: spec.input_dropout(),
    }))
}

impl Model for LightGcn {
    fn widths(&self) -> Vec<usize> {
        self.widths.clone()
    }

    /// Every layer's output is of the model's kind.
    fn last_hidden(&self) -> Option<usize> {
        None
    }

    fn encode(&self, step: &mut Step, x: Rows) -> Result<Rows> {
        let start = match &self.lin {
            Some(lin) => dropout_linear(step, x, self.input_dropout, lin)?,
            None => x,
        };
        step.keep(&start);
        Ok(start)
    }

    fn layer(&self, step: &mut Step, index: usize, x: Rows) -> Result<Rows> {
        let start = step.kept(0)?;
        step.teleport(x, 1.0 / (index + 2) as f32, start)
    }
}
