//! Which candidates to blend, and whether known labels help, by the loss of the validation nodes.

use std::sync::Arc;

use halograph_graph::Labels;

use super::evaluation::{Evaluation, Inferred};
use super::{Search, Tried};
use crate::base::{NamedTensor, Result};
use crate::checkpoint::{Checkpoint, Correction, KnownLabels};
use crate::models::{blend, tabular};
use crate::objectives::{Calibration, Outputs, Scoring, Task, constant_outputs, residuals};

/// The most outputs of validation nodes that a choice is made on.
const MOST_VALUES: usize = 1 << 18;
/// A further member may raise the loss by this share of it, over the root of the number of validation
/// nodes. That much is chance, and a mean of models is mostly better than the one that was lucky.
const LEEWAY: f64 = 0.3;
/// Known labels must lower the loss by more than chance does: by this share of it over the number of
/// validation nodes. And the score may fall short of a perfect one by at most this share more.
const LEAST_GAIN: f64 = 5.0;
const MOST_HARM: f64 = 0.05;
const MOST_MEMBERS: usize = 4;
const REACHES: [f32; 2] = [0.5, 0.9];

/// The outputs of some validation nodes.
pub(super) struct Validation {
    task: Task,
    labels: Labels,
    nodes: Vec<u32>,
    /// For each candidate.
    rows: Vec<Vec<f32>>,
}

/// Some of the candidates, by their places, the best first.
pub(super) struct Choice {
    pub members: Vec<usize>,
    pub calibration: Calibration,
}

impl Validation {
    pub fn of(search: &Search, tried: &[Tried], reserved: u64) -> Result<Self> {
        let mut all: Option<Validation> = None;
        for candidate in tried {
            let config = search.config_for(&candidate.model);
            let mut evaluation = Evaluation::new(search, &config, &candidate.model, reserved)?;
            let graph = evaluation.graphs.swap_remove(1 % evaluation.graphs.len());
            evaluation.graphs.clear();
            let Inferred { outputs, mut labels, .. } =
                evaluation.apply(&candidate.model, vec![graph], Vec::new(), true)?;
            let all = all.get_or_insert_with(|| {
                let labels = labels.remove(0);
                let val = &evaluation.split.val;
                let nodes = val
                    .iter()
                    .copied()
                    .step_by((val.len() * labels.classes).div_ceil(MOST_VALUES).max(1))
                    .collect();
                Validation { task: candidate.model.task(), labels, nodes, rows: Vec::new() }
            });
            all.rows.push(
                all.nodes
                    .iter()
                    .flat_map(|&node| outputs[0].row(&all.labels, node))
                    .copied()
                    .collect(),
            );
        }
        Ok(all.expect("one candidate is always tried"))
    }

    fn mean(&self, members: &[usize]) -> Vec<f32> {
        let sum = |at: usize| members.iter().map(|&member| self.rows[member][at]).sum::<f32>();
        (0..self.rows[0].len()).map(|at| sum(at) / members.len() as f32).collect()
    }

    /// How far these `rows` are from a perfect score.
    fn shortfall(&self, scoring: &Scoring, rows: &[f32]) -> f64 {
        let width = self.labels.classes;
        let mut all =
            vec![0.0; self.nodes.iter().max().map_or(0, |&last| (last as usize + 1) * width)];
        for (&node, row) in self.nodes.iter().zip(rows.chunks(width)) {
            all[node as usize * width..][..width].copy_from_slice(row);
        }
        let score = scoring.score(&Outputs::Rows(all), &self.labels, &self.nodes);
        score.map_or(0.0, |score| scoring.metric.shortfall(score))
    }

    fn calibrated(&self, members: Vec<usize>) -> Choice {
        let calibration =
            Calibration::fit(self.task, &self.mean(&members), None, &self.labels, &self.nodes);
        Choice { members, calibration }
    }

    /// Within each family, members are added from the best on, unless they do harm. The best family wins.
    pub fn choose(&self, tried: &[Tried]) -> Choice {
        let mut singles = Vec::from_iter((0..tried.len()).map(|at| self.calibrated(vec![at])));
        singles.sort_by(|a, b| a.calibration.loss.total_cmp(&b.calibration.loss));
        let leeway = LEEWAY / (self.nodes.len() as f64).sqrt();
        let mut blends = Vec::<Choice>::new();
        for single in singles {
            let family = tried[single.members[0]].recipe.family();
            match blends.iter_mut().find(|blend| tried[blend.members[0]].recipe.family() == family)
            {
                None => blends.push(single),
                Some(blend) if blend.members.len() < MOST_MEMBERS => {
                    let larger = self.calibrated([&blend.members[..], &single.members].concat());
                    if larger.calibration.loss
                        < blend.calibration.loss + leeway * blend.calibration.loss.abs()
                    {
                        *blend = larger;
                    }
                }
                Some(_) => {}
            }
        }
        blends
            .into_iter()
            .min_by(|a, b| a.calibration.loss.total_cmp(&b.calibration.loss))
            .expect("one candidate is always tried")
    }

    /// Tries to spread the training nodes' errors, and their labels themselves, as a model that has
    /// learned those by heart has no errors. `outputs` are the mean of the `choice`, not yet calibrated.
    pub fn spread(
        &self,
        choice: &mut Choice,
        outputs: &Outputs,
        evaluation: &Evaluation,
        scoring: &Scoring,
    ) -> Result<Option<Correction>> {
        let labels = &self.labels;
        let train = &evaluation.split.train;
        let width = labels.classes;
        let mean = self.mean(&choice.members);
        let without = choice.calibration.loss;
        let enough = without - LEAST_GAIN / self.nodes.len() as f64 * without.abs();
        let tolerable =
            (1.0 + MOST_HARM) * self.shortfall(scoring, &choice.calibration.apply(&mean, None));
        let mut best = None;
        for expecting in [outputs, &Outputs::Constant(constant_outputs(self.task, labels, train))] {
            let known = train
                .iter()
                .flat_map(|&node| residuals(self.task, expecting.row(labels, node), labels, node));
            let known = Vec::from_iter(known);
            for reach in REACHES {
                let rows = train.iter().copied().zip(known.chunks(width));
                let correction = Correction::new(&evaluation.graphs[0].edges, rows, width, reach)?;
                let mut added = vec![0.0; mean.len()];
                correction.add(self.nodes.iter().copied(), &mut added);
                let calibration =
                    Calibration::fit(self.task, &mean, Some(&added), labels, &self.nodes);
                let shortfall = self.shortfall(scoring, &calibration.apply(&mean, Some(&added)));
                if calibration.loss < enough.min(choice.calibration.loss) && shortfall <= tolerable
                {
                    choice.calibration = calibration;
                    best = Some(correction);
                }
            }
        }
        Ok(best)
    }
}

impl Choice {
    /// The plain mean of its members.
    pub fn mean(&self, tried: &[Tried]) -> Checkpoint {
        let mut model = tried[self.members[0]].model.clone();
        let members = self.members.iter().map(|&at| tried[at].recipe.member()).collect();
        model.config = model.config.blend_of(members);
        model.forest = self.members.iter().find_map(|&at| tried[at].model.forest.clone());
        model.config.data.trees = model.forest.is_some();
        model.tensors = self.tensors(tried, 1.0, &vec![0.0; model.classes]);
        model
    }

    /// Calibrates that `mean`, and gives it any known labels.
    pub fn finish(
        &self,
        mean: Checkpoint,
        tried: &[Tried],
        known: Option<KnownLabels>,
    ) -> Checkpoint {
        let tensors = self.tensors(tried, self.calibration.scale, &self.calibration.bias);
        Checkpoint { tensors, known: known.map(Arc::new), ..mean }
    }

    fn tensors(&self, tried: &[Tried], scale: f32, bias: &[f32]) -> Vec<NamedTensor> {
        let members = self.members.iter().map(|&at| &tried[at].model);
        let of_trees = |model: &Checkpoint| model.forest.as_ref().map_or(0, |forest| forest.width);
        let most = members.clone().map(of_trees).max().unwrap_or(0);
        let widened =
            members.map(|model| tabular::ignoring_features(&model.tensors, most - of_trees(model)));
        blend::tensors(&Vec::from_iter(widened), scale, bias)
    }
}
