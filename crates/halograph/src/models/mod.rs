//! The built-in models, one to a file.

mod gcn;

use crate::nn::{Layout, Model};
use crate::settings::Config;
use crate::{Error, Result};

/// What a model takes from the data that it is trained on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ends {
    pub features: usize,
    /// The width of the output.
    pub classes: usize,
    /// The mean of ln(d + 1) over the training graph's in-degrees d, which PNA's scalers need.
    pub mean_log_degree: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Jump {
    Cat,
    Max,
}
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Aggregator {
    Sum,
    Mean,
    Min,
    Max,
}
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scaler {
    Identity,
    Amplification,
    Attenuation,
}

/// The model that `config` names, and the tensors that it needs.
pub(crate) fn build(config: &Config, ends: Ends) -> Result<(Box<dyn Model>, Layout)> {
    let mut layout = Layout::default();
    Ok(((kind(&config.model)?.build)(config, ends, &mut layout), layout))
}

/// A value of the setting `model`.
pub(crate) struct Kind {
    pub name: &'static str,
    /// The default of the setting `loop`.
    pub self_loops: bool,
    /// The default of the setting `norm`.
    pub norm: bool,
    /// The settings under Model that it reads, besides `model`.
    pub keys: &'static [&'static str],
    pub build: fn(&Config, Ends, &mut Layout) -> Box<dyn Model>,
}

const KINDS: &[Kind] = &[Kind {
    name: "gcn",
    self_loops: true,
    norm: true,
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
    build: gcn::build,
}];

pub(crate) fn kind(name: &str) -> Result<&'static Kind> {
    KINDS.iter().find(|kind| kind.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
        let known: Vec<_> = KINDS.iter().map(|kind| kind.name).collect();
        Error::bad_input(format!("there is no model \"{name}\"; use {}", known.join(" or ")))
    })
}
