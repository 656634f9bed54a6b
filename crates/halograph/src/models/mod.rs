//! The built-in models, one to a file, and the list in which every model is found by name.

mod appnp;
pub(crate) mod blend;
mod encoder;
mod gat;
mod gcn;
mod gcn2;
mod ggnn;
mod gin;
mod hidden;
mod jump;
mod lightgcn;
mod pna;
mod pna_jk;
mod relational;
mod sage;
mod stack;
pub(crate) mod tabular;

use std::sync::{Arc, RwLock};

use halograph_graph::{GraphTypes, InputShapes};

use crate::base::{Error, Result};
use crate::config;
use crate::config::Architecture;
use crate::layers::{Embedder, Group, Init, Layout, MAX_VALUES, Model, Stages};

const BUILT_IN: &[Kind] = &[
    gcn::KIND,
    sage::KIND,
    gat::KIND,
    appnp::KIND,
    gcn2::KIND,
    pna::KIND,
    pna_jk::KIND,
    gin::KIND,
    ggnn::KIND,
    tabular::KIND,
    tabular::MLP,
    relational::KIND,
    lightgcn::KIND,
    blend::KIND,
];
static REGISTERED: RwLock<Vec<&Kind>> = RwLock::new(Vec::new());

/// What a model takes from the data that it is trained on.
#[derive(Clone, Debug)]
pub(crate) struct ModelShape {
    pub inputs: InputShapes,
    /// The width of the output.
    pub outputs: usize,
    /// The mean of ln(d + 1) over the training graph's in-degrees d, which PNA's scalers need.
    pub mean_log_degree: f32,
    pub types: Arc<GraphTypes>,
    /// If it learns from the edges.
    pub pairs: Option<PairShape>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct PairShape {
    /// Whether each id has a learned row, as wide as the output.
    pub learns_ids: bool,
}

impl ModelShape {
    pub fn learns_ids(&self) -> bool {
        self.pairs.is_some_and(|pairs| pairs.learns_ids)
    }
}

/// What a model is built from: the data's widths, and the settings.
pub struct Spec<'a> {
    settings: &'a Architecture,
    features: usize,
    shape: &'a ModelShape,
}

impl Spec<'_> {
    /// The width of the features, with what an `encoder` adds to them. For links, features and learned
    /// rows arrive as one, which is as wide as the output.
    pub fn features(&self) -> usize {
        self.features
    }

    /// The width that the model's output must have: the number of classes, labels or values, or for
    /// links `hidden_channels`.
    pub fn outputs(&self) -> usize {
        self.shape.outputs
    }

    /// The setting `num_layers`.
    pub fn num_layers(&self) -> usize {
        self.settings.num_layers
    }

    /// The setting `hidden_channels`.
    pub fn hidden_channels(&self) -> usize {
        self.settings.hidden_channels
    }

    /// The setting `dropout`.
    pub fn dropout(&self) -> f32 {
        self.settings.dropout
    }

    /// The mean of ln(d + 1) over the in-degrees d of the training graph.
    pub fn mean_log_degree(&self) -> f32 {
        self.shape.mean_log_degree
    }

    /// For the types of node that are at most so many `hops` from the one that is predicted, the number of
    /// relations into each. A plain graph has one type, with one relation.
    pub fn relations(&self, hops: usize) -> Vec<usize> {
        let types = &self.shape.types;
        (0..types.within(hops)).map(|target| types.incoming(target).count()).collect()
    }

    /// The dropout on the features, unless an embedder has applied that.
    fn input_dropout(&self) -> f32 {
        if self.settings.drop_input && self.shape.pairs.is_none() {
            self.settings.dropout
        } else {
            0.0
        }
    }
}

type Build = fn(&Spec, &mut Layout) -> Result<Box<dyn Model>>;

/// A value of the setting `model`.
pub(crate) struct Kind {
    pub name: &'static str,
    /// The settings under Model that it reads, besides `model`.
    pub keys: &'static [&'static str],
    /// Its own defaults, in place of the table's.
    pub defaults: &'static [(&'static str, &'static str)],
    /// Whether edge weights count.
    pub weighted: bool,
    build: Build,
}

/// Makes `name` a value of the setting `model`, for the rest of the process.
///
/// `defaults` are the model's own, such as `[("loop", "false"), ("norm", "false")]`. A model file
/// holds no code, so a program that loads one of this model must register it first.
pub fn register(
    name: &'static str,
    defaults: &'static [(&'static str, &'static str)],
    build: fn(&Spec, &mut Layout) -> Result<Box<dyn Model>>,
) -> Result<()> {
    for (key, value) in defaults {
        (config::find(key)?.check)(value)?;
    }
    let mut registered = REGISTERED.write().unwrap();
    let taken = BUILT_IN.iter().chain(registered.iter().copied()).any(|kind| kind.name == name);
    let plain = name.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    if taken || !plain || name.is_empty() {
        let rule = "a model needs a new name of small letters, digits and underscores";
        return Err(Error::bad_input(format!("cannot register \"{name}\": {rule}")));
    }
    let keys = &["num_layers", "hidden_channels", "dropout"];
    registered.push(Box::leak(Kind { name, keys, defaults, weighted: true, build }.into()));
    Ok(())
}

/// The built-in models, and then the registered ones.
pub(crate) fn kinds() -> Vec<&'static Kind> {
    BUILT_IN.iter().chain(REGISTERED.read().unwrap().iter().copied()).collect()
}

pub(crate) fn kind(name: &str) -> Result<&'static Kind> {
    kinds().into_iter().find(|kind| kind.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
        let known: Vec<_> = kinds().iter().map(|kind| kind.name).collect();
        Error::bad_input(format!(
            "there is no model \"{name}\"; choose one of {}",
            known.join(", ")
        ))
    })
}

/// Whether the model that the `settings` name reads the weights of edges.
pub(crate) fn is_weighted(settings: &Architecture) -> Result<bool> {
    match &*settings.model {
        "blend" => is_weighted(&blend::members(settings)?[0]),
        model => Ok(kind(model)?.weighted),
    }
}

/// The model that the `settings` name, and the tensors that it needs.
pub(crate) fn build(settings: &Architecture, shape: &ModelShape) -> Result<(Stages, Layout)> {
    let mut layout = Layout::empty();
    let encoder = encoder::shape(settings, shape.inputs)?;
    let features = shape.inputs.columns() + encoder.map_or(0, |encoder| encoder.outputs());
    let embedder = shape.pairs.map(|_| {
        let weight = || {
            layout.add(
                "input.weight".into(),
                &[shape.outputs, features],
                Init::fan_in(features),
                Group::Reg,
            )
        };
        let dropout = if settings.drop_input { settings.dropout } else { 0.0 };
        Embedder { projection: (features > 0).then(weight), dropout }
    });
    let features = if embedder.is_some() { shape.outputs } else { features };
    let spec = Spec { settings, features, shape };
    let model = (kind(&settings.model)?.build)(&spec, &mut layout)?;
    let encoder = encoder.map(|shape| encoder::build(shape, &mut layout));
    let widths = model.widths();
    if widths.is_empty() || model.last_hidden().is_some_and(|layer| layer >= widths.len()) {
        return Err(Error::failure("the model needs a layer, and its last hidden one must exist"));
    }
    if layout.size() > MAX_VALUES {
        return Err(Error::bad_input(format!(
            "this model would have {} weights, and the limit is 2³⁰; lower hidden_channels, \
             num_layers, the encoder's sizes, or the number of heads or aggregators",
            layout.size()
        )));
    }
    if let Some(name) = layout.repeated_name() {
        return Err(Error::failure(format!("the model has two tensors named {name}")));
    }
    Ok((Stages { encoder, embedder, model }, layout))
}
