//! Applying a model to the data as a candidate's job has read it.

use halograph_graph::{Dataset, Labels, Split};

use super::Search;
use crate::base::{Result, machine};
use crate::checkpoint::{Checkpoint, NodeKeys};
use crate::config::Config;
use crate::engine::Batches;
use crate::objectives::{Outputs, Scoring};
use crate::plan::Purpose;
use crate::setup::Setup;
use crate::train::TrainJob;
use crate::train::splits::SplitChoice;
use crate::train::start::TrainingData;
use crate::train::supervision::outputs;

/// The most columns that are shuffled.
const MOST_SHUFFLED: usize = 64;

pub(super) struct Evaluation<'a> {
    pub setup: Setup<'a>,
    /// One graph serves all three sets, or each has its own.
    pub graphs: Vec<Dataset>,
    pub keys: NodeKeys,
    pub split: Split,
}

/// What a model gave on each graph.
pub(super) struct Inferred {
    pub outputs: Vec<Outputs>,
    pub labels: Vec<Labels>,
    pub plan: Vec<String>,
    batches: Vec<Batches>,
}

impl Inferred {
    /// Of the validation nodes, or of the test nodes.
    pub fn score(&self, scoring: &Scoring, split: &Split, set: usize) -> Option<f64> {
        let graph = set % self.outputs.len();
        scoring.score(
            &self.outputs[graph],
            &self.labels[graph],
            [&split.train, &split.val, &split.test][set],
        )
    }
}

impl<'a> Evaluation<'a> {
    /// For a `model` of the `search`, whose settings here are `config`. So many bytes are kept out of the plan.
    pub fn new(
        search: &Search,
        config: &'a Config,
        model: &Checkpoint,
        reserved: u64,
    ) -> Result<Self> {
        machine::release_unused_memory();
        let mut setup = Setup::new(config, None, Purpose::Training, &mut |_| {})?;
        setup.budget.reserve(reserved);
        setup.snapshot = search.snapshot;
        setup.outputs = Some(model.classes);
        setup.budget.hold(search.held);
        let TrainingData { graphs, keys, .. } = TrainingData::read(
            &TrainJob::default(),
            config,
            &search.request.data,
            &mut setup,
            None,
            &mut |_| {},
        )?;
        let labels = Vec::from_iter(graphs.iter().map(|graph| &graph.labels));
        let split = SplitChoice::of(config).split(&labels, model.run)?;
        Ok(Self { setup, graphs, keys, split })
    }

    pub fn validation_graph(&self) -> &Dataset {
        &self.graphs[1 % self.graphs.len()]
    }

    /// Runs a `model` on some `graphs`, and fetches the `rows` or only the classes.
    pub fn apply(
        &self,
        model: &Checkpoint,
        graphs: Vec<Dataset>,
        batches: Vec<Batches>,
        rows: bool,
    ) -> Result<Inferred> {
        let graphs = self.setup.with_trees(graphs, model)?;
        let (engines, labels, plan) =
            self.setup.engines(graphs, model.shape(), batches, &mut |_| {})?;
        let mut applied = Inferred { outputs: Vec::new(), labels, plan, batches: Vec::new() };
        for mut engine in engines {
            engine.set_weights(&model.tensors)?;
            applied.outputs.push(outputs(&mut engine, rows)?);
            applied.batches.push(engine.batches());
        }
        Ok(applied)
    }

    /// How much worse the validation score is when a column is shuffled, from the most (Breiman 2001).
    /// It is empty if there are more columns than `affordable`.
    pub fn importances(
        &self,
        model: &Checkpoint,
        plain: &Inferred,
        scoring: &Scoring,
        affordable: usize,
    ) -> Result<Vec<(String, f64)>> {
        let data = self.validation_graph();
        let columns = data.named_columns();
        let merit =
            |applied: &Inferred| scoring.metric.merit(applied.score(scoring, &self.split, 1));
        let Some(before) =
            merit(plain).filter(|_| (2..=affordable.min(MOST_SHUFFLED)).contains(&columns.len()))
        else {
            return Ok(Vec::new());
        };
        let budget = self.setup.budget.share(self.setup.budget.usable());
        let mut all = Vec::new();
        for (column, seed) in columns.into_iter().zip(0..) {
            let mut shuffled = data.clone();
            shuffled.features =
                data.features.shuffled(&column.features, &data.type_bounds(), seed, &budget)?;
            let batches = vec![plain.batches[1 % plain.batches.len()].clone()];
            let after = merit(&self.apply(model, vec![shuffled], batches, true)?);
            all.extend(after.map(|after| (column.name, before - after)));
        }
        all.sort_by(|a, b| b.1.total_cmp(&a.1));
        Ok(all)
    }
}
