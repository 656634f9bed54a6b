//! Predict, then propagate with personalised PageRank (Gasteiger et al. 2019).
//!
//! ```text
//! x₀ = linear(dropout(ReLU(linear(dropout(x)))))        layer: (1 − α) A x + α x₀
//! ```

use super::stack::{dropout_linear, outer_linears};
use super::{Kind, Spec};
use crate::base::Result;
use crate::layers::{Group, Layout, Linear, Model, Rows, Step};

pub(super) const KIND: Kind = Kind {
    name: "appnp",
    keys: &["num_layers", "hidden_channels", "dropout", "drop_input", "alpha"],
    defaults: &[("num_layers", "10")],
    weighted: true,
    build,
};

struct Appnp {
    lins: [Linear; 2],
    widths: Vec<usize>,
    alpha: f32,
    input_dropout: f32,
    dropout: f32,
}

fn build(spec: &Spec, layout: &mut Layout) -> Result<Box<dyn Model>> {
    Ok(Box::new(Appnp {
        lins: outer_linears(spec, layout, Group::Reg),
        widths: vec![spec.outputs(); spec.num_layers()],
        alpha: spec.settings.alpha,
        input_dropout: spec.input_dropout(),
        dropout: spec.dropout(),
    }))
}

impl Model for Appnp {
    fn widths(&self) -> Vec<usize> {
        self.widths.clone()
    }

    /// Every layer's output is logits.
    fn last_hidden(&self) -> Option<usize> {
        None
    }

    fn encode(&self, step: &mut Step, x: Rows) -> Result<Rows> {
        let x = dropout_linear(step, x, self.input_dropout, &self.lins[0])?;
        let x = step.relu(x)?;
        let start = dropout_linear(step, x, self.dropout, &self.lins[1])?;
        step.keep(&start);
        Ok(start)
    }

    fn layer(&self, step: &mut Step, _: usize, x: Rows) -> Result<Rows> {
        let start = step.kept(0)?;
        step.teleport(x, self.alpha, start)
    }
}
