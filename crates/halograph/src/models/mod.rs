//! The built-in models, one to a file.

mod gcn;

use crate::nn::{Layout, Model};
use crate::settings::Config;
use crate::{Error, Result};

/// The widths of a model's input and output.
#[derive(Clone, Copy)]
pub(crate) struct Ends {
    pub features: usize,
    pub classes: usize,
}

/// A value of the setting `model`.
pub(crate) struct Kind {
    pub name: &'static str,
    /// The default of the setting `loop`.
    pub self_loops: bool,
    /// The default of the setting `norm`.
    pub norm: bool,
    pub build: fn(&Config, Ends, &mut Layout) -> Box<dyn Model>,
}

const KINDS: &[Kind] = &[Kind { name: "gcn", self_loops: true, norm: true, build: gcn::build }];

pub(crate) fn kind(name: &str) -> Result<&'static Kind> {
    KINDS.iter().find(|kind| kind.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
        let known: Vec<_> = KINDS.iter().map(|kind| kind.name).collect();
        Error::bad_input(format!("there is no model \"{name}\"; use {}", known.join(" or ")))
    })
}
