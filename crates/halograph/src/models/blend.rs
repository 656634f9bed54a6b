//! Several models side by side, and a calibrated mean of their outputs. `model=auto` stores one.
//!
//! ```text
//! b + mean over the members m of (1 + εₘ) m(x)
//! ```
//!
//! A layer's output has each member's, so the blend is one model to the engine. A member that has
//! run out of layers hands its outputs on.

use std::ops::Range;

use super::{Kind, Spec};
use crate::base::{Error, NamedTensor, Result};
use crate::config::{Architecture, Config, Group as Settings, find};
use crate::layers::{Group, Init, Layout, Model, Rows, Step, WeightId};

pub(super) const KIND: Kind =
    Kind { name: "blend", keys: &["members"], defaults: &[], weighted: true, build };

/// Those that use no carry, or that use the first entry of it alone.
const BLENDABLE: [&str; 6] = ["tabular", "mlp", "sage", "relational", "gcn", "appnp"];

struct Blend {
    members: Vec<Member>,
    bias: WeightId,
}

struct Member {
    model: Box<dyn Model>,
    layers: usize,
    /// Its columns in the output of each of the blend's layers.
    columns: Vec<Range<usize>>,
    epsilon: WeightId,
}

/// The settings of each member, from words such as `tabular:num_layers=5:aggregators=mean+max`.
pub(super) fn members(blend: &Architecture) -> Result<Vec<Architecture>> {
    let parse = |word: &String| {
        let word = word.replace('+', ",");
        let mut parts = word.split(':');
        let kind = super::kind(parts.next().unwrap_or_default())?;
        let mut pairs = vec![("model", kind.name)];
        for part in parts {
            let (key, value) = part.split_once('=').unwrap_or((part, ""));
            if find(key)?.group != Settings::Model || !kind.keys.contains(&key) {
                return Err(Error::bad_input(format!(
                    "the member {} does not take {key}",
                    kind.name
                )));
            }
            pairs.push((key, value));
        }
        pairs.extend(kind.defaults);
        let value = |name: &str| pairs.iter().find(|pair| pair.0 == name).map(|pair| pair.1);
        Ok(Config::parse(&value)?.architecture)
    };
    let members = blend.members.iter().map(parse).collect::<Result<Vec<_>>>()?;
    let is_weighted =
        |member: &Architecture| super::kind(&member.model).is_ok_and(|kind| kind.weighted);
    let is_sound = members.first().is_some_and(|first| {
        members.iter().all(|it| {
            BLENDABLE.contains(&&*it.model)
                && it.jk.is_none()
                && is_weighted(it) == is_weighted(first)
        })
    });
    if !is_sound || members.iter().filter(|member| member.model == "appnp").count() > 1 {
        return Err(Error::bad_input(
            "blend needs members: any of tabular, mlp, sage and relational, or any of gcn and one appnp, all without jk",
        ));
    }
    Ok(members)
}

/// The tensors of a blend of `members` that gives `scale` times their mean, plus `bias`.
pub(crate) fn tensors(members: &[Vec<NamedTensor>], scale: f32, bias: &[f32]) -> Vec<NamedTensor> {
    let vector =
        |name: String, values: Vec<f32>| NamedTensor { name, shape: vec![values.len()], values };
    let mut all = vec![vector("bias".into(), bias.into())];
    for (number, tensors) in members.iter().enumerate() {
        all.push(vector(format!("eps.{number}"), vec![scale - 1.0]));
        let renamed = |it: &NamedTensor| NamedTensor {
            name: format!("members.{number}.{}", it.name),
            ..it.clone()
        };
        all.extend(tensors.iter().map(renamed));
    }
    all
}

fn build(spec: &Spec, layout: &mut Layout) -> Result<Box<dyn Model>> {
    let mut members = Vec::new();
    for (number, settings) in self::members(spec.settings)?.iter().enumerate() {
        let build = super::kind(&settings.model)?.build;
        let spec = &Spec { settings, ..*spec };
        let model = layout.prefixed(&format!("members.{number}."), |layout| build(spec, layout))?;
        let epsilon = layout.add(format!("eps.{number}"), &[1], Init::Constant(0.0), Group::Nonreg);
        members.push(Member { layers: model.widths().len(), model, columns: Vec::new(), epsilon });
    }
    let depth = members.iter().map(|member| member.layers).max().unwrap_or(0);
    for layer in 0..depth {
        let mut first = 0;
        for member in &mut members {
            let has_ended = member.layers < depth && layer + 1 >= member.layers;
            let width = if has_ended { spec.outputs() } else { member.model.widths()[layer] };
            member.columns.push(first..first + width);
            first += width;
        }
    }
    let bias = layout.add("bias".into(), &[spec.outputs()], Init::Constant(0.0), Group::Nonreg);
    Ok(Box::new(Blend { members, bias }))
}

impl Member {
    fn is_deepest(&self) -> bool {
        self.layers == self.columns.len()
    }

    fn layer(&self, step: &mut Step, index: usize, all: Rows) -> Result<Rows> {
        let x = match index.checked_sub(1) {
            None => self.model.encode(step, all)?,
            Some(before) => step.columns(all, self.columns[before].clone())?,
        };
        if index >= self.layers {
            return step.own(x);
        }
        let x = self.model.layer(step, index, x)?;
        let x = step.own(x)?;
        if index + 1 == self.layers && !self.is_deepest() {
            self.model.readout(step, x)
        } else {
            Ok(x)
        }
    }
}

impl Model for Blend {
    fn widths(&self) -> Vec<usize> {
        self.members
            .last()
            .iter()
            .flat_map(|last| &last.columns)
            .map(|columns| columns.end)
            .collect()
    }

    /// The last layer at which any member gives a hidden embedding, or else the last of all.
    fn last_hidden(&self) -> Option<usize> {
        let of_member = |it: &Member| {
            it.model.last_hidden().filter(|&layer| it.is_deepest() || layer + 1 < it.layers)
        };
        self.members.iter().filter_map(of_member).max().or(self.widths().len().checked_sub(1))
    }

    fn layer(&self, step: &mut Step, index: usize, x: Rows) -> Result<Rows> {
        let x = if index > 0 { step.gathered(x)? } else { x };
        let parts = self.members.iter().map(|member| member.layer(step, index, x.clone()));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        step.concat(&parts)
    }

    fn readout(&self, step: &mut Step, all: Rows) -> Result<Rows> {
        let mut outputs = Vec::new();
        for member in &self.members {
            let x = step.columns(all.clone(), member.columns[member.columns.len() - 1].clone())?;
            let x = if member.is_deepest() { member.model.readout(step, x)? } else { x };
            outputs.push(step.scale_by_one_plus(x, member.epsilon)?);
        }
        let outputs = step.concat(&outputs)?;
        step.mean_of_heads(outputs, self.members.len(), self.bias)
    }
}
