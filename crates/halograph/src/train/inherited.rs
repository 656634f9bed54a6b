//! What a job takes over from the run that it resumes, or from its starting weights. Their tensors
//! suit only their own features and scales, and have seen their own training nodes.

use halograph_graph::{Dataset, LabelEncoding};

use super::resume::Earlier;
use super::{labels, split_of_run};
use crate::checkpoint::{Checkpoint, Encoding, StoredSplit};
use crate::settings::Config;
use crate::task::Task;
use crate::{Event, Result, Settings};

#[derive(Default)]
pub(super) struct Inherited {
    pub encoding: Encoding,
    /// Whether there are tensors that were trained on targets in some unit.
    has_unit: bool,
    outputs: Option<LabelEncoding>,
    /// Of weights that were trained on data without ids.
    pub split: Option<StoredSplit>,
}

/// The `settings` of a new run, on top of those that its starting model computes with. Any fault
/// of that file is left to [`Checkpoint::starting_weights`].
pub(super) fn resolve(settings: &Settings) -> Result<Config> {
    match settings.weights()?.and_then(|path| Checkpoint::load(&Checkpoint::path(&path)).ok()) {
        Some(model) => settings.resolve_beside(&model.config),
        None => settings.resolve(),
    }
}

impl Inherited {
    pub fn new(
        settings: &Settings,
        config: &Config,
        earlier: Option<&mut Earlier>,
        tell: &mut dyn FnMut(Event),
    ) -> Result<Inherited> {
        let own = earlier.as_ref().and_then(|earlier| earlier.schema(settings, config)).cloned();
        let mut inherited = match own {
            Some(_) => Inherited::default(),
            None => Inherited::of_weights(config, earlier.is_none())?,
        };
        if inherited.encoding.schema.is_some() {
            let idle = settings.idle(&["schema", "kinds"], "the weights bring their own features");
            idle.iter().for_each(|warning| tell(Event::Warning(warning)));
        }
        if let Some(earlier) = earlier {
            let schema = own.or(inherited.encoding.schema);
            inherited = Inherited {
                encoding: Encoding { schema, scaling: earlier.record.scaling.clone() },
                has_unit: true,
                outputs: earlier.outputs(),
                split: earlier.record.split.take(),
            };
        }
        Ok(inherited)
    }

    fn of_weights(config: &Config, is_new: bool) -> Result<Inherited> {
        let has_unit = config.weights.is_some();
        let path = config.weights.as_deref().map(Checkpoint::path);
        let Some((Ok(model), path)) = path.map(|path| (Checkpoint::load(&path), path)) else {
            return Ok(Inherited { has_unit, ..Inherited::default() });
        };
        let scales_alike = model.config.normalize_features == config.normalize_features;
        let split = is_new.then(|| StoredSplit::load(&path, model.run));
        Ok(Inherited {
            has_unit,
            outputs: model.schema.labels.clone(),
            split: split.transpose()?.flatten().filter(StoredSplit::is_by_number),
            encoding: Encoding {
                schema: Some(model.schema).filter(|schema| schema.is_of_tables()),
                scaling: model.scaling.filter(|_| scales_alike),
            },
        })
    }

    /// Settles the split and the unit of the targets, where the data's reader has not.
    pub fn prepare_labels(&mut self, graphs: &mut [Dataset], config: &Config) -> Result<()> {
        self.split.take_if(|_| graphs.len() > 1 || graphs[0].labels.has_split());
        if let Some(earlier) = &self.split {
            let drawn = split_of_run(&[&graphs[0].labels], config, 0)?;
            let kept = labels::keeping_sets(drawn, |node| earlier.set_of(node.into()));
            graphs[0].labels.fix_split(kept);
        }
        let first = &graphs[0];
        if first.labels.task != Task::Regression || first.schema.labels.is_some() {
            return Ok(());
        }
        let encoding = if self.has_unit {
            self.outputs.take().filter(|outputs| outputs.scales.len() == first.labels.classes)
        } else {
            let all = Vec::from_iter(graphs.iter().map(|graph| &graph.labels));
            labels::fit_scales(&first.labels, &split_of_run(&all, config, 0)?.train)
        };
        if let Some(encoding) = encoding {
            graphs.iter_mut().for_each(|graph| labels::standardise(graph, &encoding));
        }
        Ok(())
    }
}
