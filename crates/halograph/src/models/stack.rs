//! How PyGAS arranges the layers of `gcn`, `sage` and `pna`.
//!
//! All layers but the last are hidden steps, with dropout before each. With `linear`, all are,
//! between two linear layers. With `jk`, all are, before a readout from each of them.

use super::hidden::HiddenStep;
use super::{Spec, jump};
use crate::base::{Error, Result};
use crate::layers::{Group, Layout, Linear, Model, Rows, Step};

/// A layer that passes messages.
pub(super) trait Conv: Send + Sync + 'static {
    /// Adds its tensors under `name`. `widths` are those of its input and its output.
    fn new(spec: &Spec, layout: &mut Layout, name: &str, widths: [usize; 2], group: Group) -> Self;
    fn forward(&self, step: &mut Step, x: Rows) -> Result<Rows>;
}

struct Stack<C> {
    layers: Vec<(C, Option<HiddenStep>)>,
    widths: Vec<usize>,
    lins: Option<[Linear; 2]>,
    jump: Option<jump::Readout>,
    input_dropout: f32,
    dropout: f32,
}

pub(super) fn build<C: Conv>(spec: &Spec, layout: &mut Layout) -> Result<Box<dyn Model>> {
    let count = spec.num_layers();
    let width = spec.hidden_channels();
    let linear = spec.settings.linear;
    let jk = spec.settings.jk;
    if linear && jk.is_some() {
        return Err(Error::bad_input("linear and jk each add a readout; set only one of them"));
    }
    let mut layers = Vec::new();
    let mut widths = Vec::new();
    for i in 0..count {
        let hidden = linear || jk.is_some() || i + 1 < count;
        let inputs = if linear || i > 0 { width } else { spec.features() };
        let (outputs, group) =
            if hidden { (width, Group::Reg) } else { (spec.outputs(), Group::Nonreg) };
        let conv = C::new(spec, layout, &format!("convs.{i}"), [inputs, outputs], group);
        layers.push((conv, hidden.then(|| HiddenStep::new(spec, layout, i, inputs))));
        widths.push(outputs);
    }
    Ok(Box::new(Stack {
        layers,
        widths,
        lins: linear.then(|| outer_linears(spec, layout, Group::Nonreg)),
        jump: jk
            .map(|jk| jump::Readout::new(spec, layout, "lin", jk, [count, width], Group::Nonreg)),
        input_dropout: spec.input_dropout(),
        dropout: spec.dropout(),
    }))
}

/// `lins.0`, from the features to the hidden width, and `lins.1`, from there to the outputs.
pub(super) fn outer_linears(spec: &Spec, layout: &mut Layout, first: Group) -> [Linear; 2] {
    let width = spec.hidden_channels();
    [
        Linear::new(layout, "lins.0", spec.features(), width, first),
        Linear::new(layout, "lins.1", width, spec.outputs(), Group::Nonreg),
    ]
}

/// linear(dropout(x)).
pub(super) fn dropout_linear(step: &mut Step, x: Rows, p: f32, linear: &Linear) -> Result<Rows> {
    let x = step.dropout(x, p)?;
    linear.forward(step, x)
}

impl<C: Conv> Model for Stack<C> {
    fn widths(&self) -> Vec<usize> {
        self.widths.clone()
    }

    fn last_hidden(&self) -> Option<usize> {
        self.layers.iter().rposition(|(_, hidden)| hidden.is_some())
    }

    fn encode(&self, step: &mut Step, x: Rows) -> Result<Rows> {
        match &self.lins {
            Some([first, _]) => {
                dropout_linear(step, x, self.input_dropout, first).and_then(|x| step.relu(x))
            }
            None => step.dropout(x, self.input_dropout),
        }
    }

    fn layer(&self, step: &mut Step, index: usize, x: Rows) -> Result<Rows> {
        let (conv, hidden) = &self.layers[index];
        let is_input = index == 0 && self.lins.is_none();
        let x = if is_input { x } else { step.dropout(x, self.dropout)? };
        let Some(hidden) = hidden else { return conv.forward(step, x) };
        let x = hidden.around(step, x, |step, x| conv.forward(step, x))?;
        if self.jump.is_some() {
            step.keep(&x);
        }
        Ok(x)
    }

    fn readout(&self, step: &mut Step, x: Rows) -> Result<Rows> {
        match (&self.lins, &self.jump) {
            (Some([_, last]), _) => dropout_linear(step, x, self.dropout, last),
            (_, Some(jump)) => jump.forward(step),
            (None, None) => Ok(x),
        }
    }
}
