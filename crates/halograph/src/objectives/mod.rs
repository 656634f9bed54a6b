//! What a model is trained for. An [`Objective`] turns the model's outputs into a loss, into scores
//! and into answers. Each is one file, and one line of [`OBJECTIVES`].

mod answers;
mod calibration;
mod classes;
mod counts;
mod goal;
mod links;
mod metric;
mod multilabel;
mod regression;
mod scales;
mod scoring;
mod targets;
#[cfg(test)]
mod tests;

use std::fmt::{self, Debug, Display};
use std::ops::{Deref, Range};

use halograph_graph::{Dataset, LabelKind, Labels};
use halograph_tensor::{Matrix, Var};

pub use self::answers::Cells;
pub(crate) use self::answers::{Decoder, Predictions, Sheet};
pub(crate) use self::calibration::Calibration;
pub(crate) use self::goal::Goal;
pub(crate) use self::links::{PairScore, RankSums, Standing};
pub(crate) use self::metric::{Breakdown, Metric, Outputs, Predicted, Tally, mean, r2};
pub(crate) use self::scales::{Scale, fit_scales, standardise};
pub(crate) use self::scoring::{Sampled, Scoring, constant_outputs, residuals, target};
pub(crate) use self::targets::Targets;
use crate::base::{Error, Result};

/// The values of the setting `task` that learn from labels. The first for each kind of label is the default for that kind.
const OBJECTIVES: &[&dyn Objective] =
    &[&classes::Classes, &multilabel::Multilabel, &regression::Regression, &counts::Counts];

pub(crate) trait Objective: Sync {
    /// Its value of the setting `task`.
    fn name(&self) -> &'static str;

    /// What the readers are to make of the labels. Numbers arrive standardised by their [`Scale`].
    fn label_kind(&self) -> LabelKind;

    /// Refuses the labels of a new run if its scores would mean nothing.
    fn check(&self, _data: &Dataset, _job: NewRun) -> Result<()> {
        Ok(())
    }

    /// Turns the labels as they were read into what the loss and the scores take.
    fn prepare(&self, _labels: &mut Labels, _scales: &[Scale]) -> Result<()> {
        Ok(())
    }

    fn loss_function(&self) -> Loss;

    /// On the device, for a batch: the sum of the losses, 1 × 1, and the gradient of `scale` times that.
    fn loss(&self, outputs: &Var, targets: &Targets, scale: f32) -> Result<(Matrix, Matrix)>;

    /// The same sum on the host, for the `outputs` of one labelled `node`.
    fn node_loss(&self, outputs: &[f32], labels: &Labels, node: usize) -> f64;

    /// Those that can score it.
    fn metrics(&self) -> &'static [Metric];

    /// For so many `outputs`, where the user names none.
    fn default_metric(&self, _outputs: usize, _conventions: Conventions) -> Metric {
        self.metrics()[0]
    }

    /// Whether `metric` needs every output, and not only each node's class.
    fn needs_rows(&self, _metric: Metric) -> bool {
        true
    }

    /// The score of labelled `nodes`, or `None` if their labels allow none.
    fn score(
        &self,
        metric: Metric,
        outputs: &Outputs,
        labels: &Labels,
        nodes: &[u32],
    ) -> Option<f64>;

    /// How it did on each class or label of these `nodes`.
    fn breakdown(&self, _outputs: &Outputs, _labels: &Labels, _nodes: &[u32]) -> Breakdown {
        Breakdown::default()
    }

    /// If it predicts amounts: takes one from the unit of the prepared labels to the user's.
    fn amount(&self, _value: f64, _scale: Scale) -> Option<f64> {
        None
    }

    /// What the `outputs` of one node expect its prepared labels to be. A class is 1 in its own place.
    fn expected(&self, outputs: &[f32]) -> Vec<f32>;

    /// The gradient of the loss is this times the expected labels minus the true ones.
    fn steepness(&self) -> f64 {
        1.0
    }

    /// How fast an expected label of this `mean` moves with its output. Trees divide their steps by it.
    fn variance(&self, mean: f32) -> f32 {
        mean * (1.0 - mean)
    }

    /// The output that expects this `mean`.
    fn link(&self, mean: f64) -> f64;

    /// The outputs of a row of so many that a `threshold` applies to.
    fn thresholded(&self, _width: usize) -> Range<usize> {
        0..0
    }

    /// Takes an output from the unit that the model has learned to the user's.
    fn unscale(&self, output: f32, _scale: Scale) -> f32 {
        output
    }

    /// From rows of `width` outputs in the user's unit.
    fn predictions(&self, outputs: &[f32], width: usize) -> Predictions;

    /// One for each output, if they stand for probabilities.
    fn probabilities(&self, _outputs: &[f32], _width: usize) -> Option<Vec<f32>> {
        None
    }
}

/// What [`Objective::check`] may depend on.
#[derive(Clone, Copy)]
pub(crate) struct NewRun {
    /// Whether it has any epochs.
    pub trains: bool,
    /// Whether the user has set `task`.
    pub names_task: bool,
}

/// How others score this data, so that our figures can be compared with theirs.
#[derive(Clone, Copy, Default)]
pub(crate) struct Conventions {
    /// PyGAS reports accuracy.
    pub has_preset: bool,
    /// The benchmark reports ROC AUC.
    pub is_ranked: bool,
}

/// What training minimises. The task decides it.
///
/// ```
/// use halograph::{Device, Loss, Network, Settings};
///
/// let network = Network::new(Settings::default().set("task", "regression")?, 8, 1, &Device::cpu())?;
/// assert_eq!(network.loss(), Loss::MeanSquaredError);
/// # Ok::<(), halograph::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Loss {
    /// For classes: PyTorch's `CrossEntropyLoss`.
    CrossEntropy,
    /// For several labels: PyTorch's `BCEWithLogitsLoss`.
    BinaryCrossEntropy,
    /// For regression: PyTorch's `MSELoss`.
    MeanSquaredError,
    /// For any other task: PyTorch's loss of this name.
    Other(&'static str),
}

/// One of the [`OBJECTIVES`].
#[derive(Clone, Copy)]
pub(crate) struct Task(&'static dyn Objective);

impl Task {
    pub fn all() -> impl Iterator<Item = Task> {
        OBJECTIVES.iter().map(|&objective| Task(objective))
    }

    pub fn default_for(kind: LabelKind) -> Task {
        Task::all()
            .find(|task| task.label_kind() == kind)
            .expect("each kind of label has an objective")
    }

    /// Moves rows of `width` outputs, so that the usual decision is the one at this `threshold`.
    pub fn shifted(self, outputs: &[f32], width: usize, threshold: f32) -> Vec<f32> {
        let mut shifted = outputs.to_vec();
        // An output that is exactly at the threshold counts as above it.
        let shift = (threshold / (1.0 - threshold)).ln() - 1e-6;
        for row in shifted.chunks_mut(width) {
            row[self.thresholded(width)].iter_mut().for_each(|output| *output -= shift);
        }
        shifted
    }

    /// Refuses a `threshold` that means nothing for so many `outputs`.
    pub fn accept_threshold(self, threshold: Option<f32>, outputs: usize) -> Result<()> {
        if threshold.is_some() && self.thresholded(outputs).is_empty() {
            return Err(Error::bad_input("threshold is for two classes, or for several labels"));
        }
        Ok(())
    }

    /// The mean loss of the validation `nodes`.
    pub fn validation_loss(self, outputs: &Outputs, labels: &Labels, nodes: &[u32]) -> f64 {
        let of_node =
            |&node: &u32| self.node_loss(outputs.row(labels, node), labels, node as usize);
        let sum = match outputs {
            Outputs::Classes(predicted) => predicted.val_loss,
            Outputs::Rows(_) | Outputs::Constant(_) => nodes.iter().map(of_node).sum(),
        };
        sum / nodes.len().max(1) as f64
    }
}

impl Deref for Task {
    type Target = dyn Objective;

    fn deref(&self) -> &Self::Target {
        self.0
    }
}

impl PartialEq for Task {
    fn eq(&self, other: &Task) -> bool {
        self.name() == other.name()
    }
}

impl Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Display::fmt(self, f)
    }
}
