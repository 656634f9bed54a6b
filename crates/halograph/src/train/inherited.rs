//! What a job takes over from the run that it resumes, or from its starting weights. Their tensors
//! suit only their own features and scales, and have seen their own training nodes.

use std::sync::Arc;

use halograph_graph::{Dataset, LabelEncoding, LabelKind, Split};

use super::resume::ResumedRun;
use super::splits::SplitChoice;
use crate::base::{Event, Result};
use crate::checkpoint::{Checkpoint, Encoding, NodeKeys, StoredSplit};
use crate::config::Config;
use crate::objectives::{fit_scales, standardise};
use crate::settings::Settings;
use crate::trees::Forest;

#[derive(Default)]
pub(super) struct Inherited {
    pub encoding: Encoding,
    unit: Unit,
    pub split: Option<StoredSplit>,
}

/// The unit in which a regression on arrays learns its targets.
#[derive(Default)]
enum Unit {
    #[default]
    Open,
    /// That of the starting weights, unless the targets are far from it.
    Preferred(LabelEncoding),
    /// Without an encoding, the data's own.
    Fixed(Option<LabelEncoding>),
}

/// The `settings` of a new run, on top of those that its starting model computes with. Any fault
/// of that file is left to [`Checkpoint::starting_weights`].
pub(super) fn resolve(settings: &Settings) -> Result<Config> {
    match settings.weights()?.and_then(|path| Checkpoint::load(&Checkpoint::path(&path)).ok()) {
        Some(mut model) => {
            // Each run on arrays draws its split from its own seed.
            let run = if model.schema.is_of_tables() || model.ids.is_some() {
                0
            } else {
                model.run as u64
            };
            model.config.training.seed = model.config.training.seed.wrapping_add(run);
            settings.resolve_beside(&model.config)
        }
        None => settings.resolve(),
    }
}

impl Inherited {
    pub fn new(
        settings: &Settings,
        config: &Config,
        earlier: Option<&mut ResumedRun>,
        emit: &mut dyn FnMut(Event),
    ) -> Result<Inherited> {
        let own = earlier.as_ref().and_then(|earlier| earlier.schema(settings, config)).cloned();
        let mut inherited = match own {
            Some(_) => Inherited::default(),
            None => Inherited::of_weights(config, earlier.is_none(), emit)?,
        };
        if inherited.encoding.schema.is_some() {
            let idle = settings.idle(&["schema", "kinds"], "the weights bring their own features");
            idle.iter().for_each(|warning| emit(Event::Warning(warning)));
        }
        if let Some(earlier) = earlier {
            let forest =
                earlier.record.trees.take().map(|mut it| Forest::take(&mut it).map(Arc::new));
            let schema = own.or(inherited.encoding.schema);
            inherited = Inherited {
                encoding: Encoding {
                    schema,
                    scaling: earlier.record.scaling.clone(),
                    forest: forest.transpose()?,
                },
                unit: Unit::Fixed(earlier.outputs()),
                split: earlier.record.split.take(),
            };
        }
        Ok(inherited)
    }

    fn of_weights(config: &Config, is_new: bool, emit: &mut dyn FnMut(Event)) -> Result<Inherited> {
        let Some(path) = config.training.weights.as_deref().map(Checkpoint::path) else {
            return Ok(Inherited::default());
        };
        let Ok(model) = Checkpoint::load(&path) else {
            return Ok(Inherited { unit: Unit::Fixed(None), ..Inherited::default() });
        };
        let split = if is_new { StoredSplit::load(&path, model.run)? } else { None };
        if is_new && model.epoch > 0 && config.is_of_links() {
            let warning = "the scores may count edges that these weights were trained on; hold_out=false goes on without scores";
            if config.links.hold_out {
                emit(Event::Warning(warning));
            }
        } else if is_new && split.is_none() && model.epoch > 0 {
            emit(Event::Warning(
                "these weights come without their run's split, so if the data or its split has \
                 changed, the scores may count nodes that they were trained on",
            ));
        }
        let scales_alike = model.config.data.normalize_features == config.data.normalize_features;
        Ok(Inherited {
            unit: match model.schema.labels.clone() {
                Some(outputs) if config.training.epochs > 0 => Unit::Preferred(outputs),
                outputs => Unit::Fixed(outputs),
            },
            split,
            encoding: Encoding {
                schema: Some(model.schema).filter(|schema| schema.is_of_tables()),
                scaling: model.scaling.filter(|_| scales_alike),
                forest: model.forest,
            },
        })
    }

    /// Keeps the nodes that the weights were trained on out of every score. Where arrays have no
    /// split, a node's number is taken to have lasted, as when rows are added.
    pub fn keep_split(
        &mut self,
        graphs: &mut [Dataset],
        keys: &NodeKeys,
        choice: SplitChoice,
    ) -> Result<()> {
        let is_drawn = matches!(keys, NodeKeys::Numbers { .. }) && !graphs[0].labels.has_split();
        let knows_nodes =
            |split: &StoredSplit| split.suits(keys) || is_drawn && split.is_by_number();
        self.split.take_if(|split| graphs.len() > 1 || !knows_nodes(split));
        let (Some(earlier), labels) = (&self.split, &mut graphs[0].labels) else { return Ok(()) };
        if is_drawn {
            let drawn = choice.split(&[labels], 0)?;
            labels.fix_split(keeping_sets(drawn, |node| earlier.set_of(node.into())));
        }
        labels.seen = earlier.trained(keys)?;
        Ok(())
    }

    /// Standardises the targets of a regression, where the data's reader has not.
    pub fn scale_targets(&self, graphs: &mut [Dataset], choice: SplitChoice) -> Result<()> {
        let first = &graphs[0].labels;
        if first.task != LabelKind::Regression || graphs[0].schema.labels.is_some() {
            return Ok(());
        }
        let fit = |preferred: Option<&LabelEncoding>| {
            let all = Vec::from_iter(graphs.iter().map(|graph| &graph.labels));
            Result::<_>::Ok(fit_scales(first, &choice.split(&all, 0)?.train, preferred))
        };
        let fits = |outputs: &&LabelEncoding| outputs.scales.len() == first.classes;
        let encoding = match &self.unit {
            Unit::Open => Some(fit(None)?),
            Unit::Preferred(outputs) => Some(fit(Some(outputs).filter(fits))?),
            Unit::Fixed(outputs) => outputs.as_ref().filter(fits).cloned(),
        };
        if let Some(encoding) = encoding {
            graphs.iter_mut().for_each(|graph| standardise(graph, &encoding));
        }
        Ok(())
    }
}

/// A `drawn` split, in which each node that had a set in an `earlier` run keeps it.
fn keeping_sets(drawn: Split, earlier: impl Fn(u32) -> Option<usize>) -> Split {
    let mut sets = [const { Vec::new() }; 3];
    for (set, nodes) in [drawn.train, drawn.val, drawn.test].into_iter().enumerate() {
        nodes.into_iter().for_each(|node| sets[earlier(node).unwrap_or(set)].push(node));
    }
    let [train, val, test] = sets;
    let notes =
        vec!["found no split, so kept that of the weights, and drew one for new nodes".into()];
    Split { train, val, test, notes }
}
