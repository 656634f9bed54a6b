//! An epoch's scores, and which of two epochs is better.

use std::io::{self, Read, Write};

use crate::config::TrainingSettings;
use crate::formats::checksummed::Field;
use crate::objectives::Metric;

/// The scores after `epoch` epochs. One that cannot be computed is missing.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scores {
    pub epoch: usize,
    pub train: Option<f64>,
    pub val: Option<f64>,
    pub test: Option<f64>,
    /// The mean loss of the validation nodes, in a run that breaks ties by it.
    pub val_loss: Option<f64>,
}

impl Scores {
    /// Whether these scores replace `earlier` ones as the best.
    ///
    /// Trained weights beat starting weights. Then the validation score decides, then any validation
    /// loss, and a tie goes to the earlier epoch. Without a validation score, the later epoch wins.
    pub fn beats(&self, earlier: &Scores, metric: Metric) -> bool {
        let rank =
            |it: &Scores| (it.epoch > 0, metric.merit(it.val), it.val_loss.map(|loss| -loss));
        match self.val {
            Some(_) => rank(self) > rank(earlier),
            None => (self.epoch > 0, self.val) >= (earlier.epoch > 0, earlier.val),
        }
    }
}

/// The state stores `val_loss` apart, as its first version had none.
impl Field for Scores {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        self.epoch.put(out)?;
        Field::put_all(&[self.train, self.val, self.test], out)
    }

    fn get(input: &mut dyn Read) -> io::Result<Self> {
        let epoch = Field::get(input)?;
        let [train, val, test] = [Field::get(input)?, Field::get(input)?, Field::get(input)?];
        Ok(Scores { epoch, train, val, test, val_loss: None })
    }
}

/// How far one run has come.
#[derive(Clone, Copy, Debug)]
pub(super) struct RunProgress {
    /// The epochs that are done.
    pub epoch: usize,
    pub best: Scores,
    /// The first epoch that had the best one's score.
    pub improved: usize,
}

impl RunProgress {
    pub fn new(best: Scores) -> RunProgress {
        RunProgress { epoch: best.epoch, best, improved: best.epoch }
    }

    /// After one more epoch, which had these `scores`.
    pub fn after(self, scores: Scores, metric: Metric) -> RunProgress {
        if !scores.beats(&self.best, metric) {
            return RunProgress { epoch: scores.epoch, ..self };
        }
        let is_tie = self.best.epoch > 0 && scores.val.is_some() && scores.val == self.best.val;
        let improved = if is_tie { self.improved } else { scores.epoch };
        RunProgress { improved, ..RunProgress::new(scores) }
    }

    pub fn is_out_of_patience(&self, settings: &TrainingSettings) -> bool {
        settings.patience == Some(self.epoch.saturating_sub(self.improved))
    }

    pub fn is_over(&self, settings: &TrainingSettings) -> bool {
        self.epoch >= settings.epochs || self.is_out_of_patience(settings)
    }
}

/// The state stores `improved` apart too.
impl Field for RunProgress {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        self.epoch.put(out)?;
        self.best.put(out)
    }

    fn get(input: &mut dyn Read) -> io::Result<Self> {
        Ok(RunProgress { epoch: Field::get(input)?, ..RunProgress::new(Field::get(input)?) })
    }
}
