//! What a job tells its caller while it works.

use std::fmt::{self, Display};

use serde_json::{Value, json};

/// Something that happened in a job, such as [`train`](crate::train).
///
/// ```
/// use halograph::{Event, Settings};
///
/// # let folder = tempfile::tempdir()?;
/// # let out = folder.path().join("imported");
/// let mut warnings = Vec::new();
/// halograph::import("demo", out, Settings::default().set("lr", "0.1")?, |event| match event {
///     Event::Note(note) => eprintln!("{note}"),
///     Event::Warning(warning) => warnings.push(warning.to_owned()),
///     _ => {}
/// })?;
/// assert_eq!(warnings, ["lr has no effect on an import; give it to train"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A line for people: the settings, a decision about the data, or a time.
    Note(&'a str),
    /// The job goes on, but not as it was asked to.
    Warning(&'a str),
    /// More of a data set's file has come. The last for a file has `bytes` as its `total`.
    #[non_exhaustive]
    Downloading {
        /// Its name.
        file: &'a str,
        /// So far.
        bytes: u64,
        /// Its size, if the server has told.
        total: Option<u64>,
    },
    /// The data is ready and the run's folder exists. With `model=auto`, each candidate starts so.
    #[non_exhaustive]
    Started {
        /// The epochs still to come over all runs, unless `patience` ends some early.
        epochs: u64,
    },
    /// An epoch was trained and scored.
    Epoch(&'a Epoch),
}

/// One epoch's results. `Display` gives the line that PyGAS prints.
///
/// A score is `None` where it cannot be computed, as when there are no nodes to score.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Epoch {
    /// Which of the candidates of `model=auto` this is, from 0.
    pub candidate: Option<usize>,
    /// The run, from 0.
    pub run: usize,
    /// The epoch in its run, from 1.
    pub epoch: usize,
    /// The mean loss; `None` if no batch that ran had training nodes.
    pub loss: Option<f64>,
    /// The score on the training nodes.
    pub train: Option<f64>,
    /// The score on the validation nodes.
    pub val: Option<f64>,
    /// The score on the test nodes.
    pub test: Option<f64>,
    /// The test score at this run's best validation score so far.
    pub final_test: Option<f64>,
    /// For each layer that has a history, how far that was from the fresh values that this epoch's
    /// inference wrote over it, relative to their size. Empty where no halo row is ever stale.
    pub staleness: Vec<f64>,
    /// The time for making the batches and training on them.
    pub train_seconds: f64,
    /// The time for the rest of the epoch: inference, scoring and keeping the best weights.
    pub eval_seconds: f64,
    /// Whether `log_every` asks for this epoch's line to be printed.
    pub logged: bool,
}

impl Epoch {
    /// The line that `halograph train --json` prints.
    pub fn to_json(&self) -> String {
        let mut line = self.metrics();
        line["train_seconds"] = self.train_seconds.into();
        line["eval_seconds"] = self.eval_seconds.into();
        line.to_string()
    }

    /// The fields that repeat from one seed.
    pub(crate) fn metrics(&self) -> Value {
        let Epoch { run, epoch, loss, train, val, test, staleness, .. } = self;
        let mut line = json!({
            "event": "epoch", "run": run, "epoch": epoch, "loss": loss,
            "train": train, "val": val, "test": test, "staleness": staleness,
        });
        self.candidate.iter().for_each(|&candidate| line["candidate"] = candidate.into());
        line
    }
}

impl Display for Epoch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [loss, train, val, test, last] =
            [self.loss, self.train, self.val, self.test, self.final_test].map(figure);
        write!(f, "Epoch: {:04}, Loss: {loss}, ", self.epoch)?;
        write!(f, "Train: {train}, Val: {val}, Test: {test}, Final: {last}")
    }
}

/// A loss or score, for people.
pub(crate) fn figure(value: Option<f64>) -> String {
    value.map_or("n/a".into(), |value| format!("{value:.4}"))
}
