//! The learning curves, from `metrics.jsonl`.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use serde_json::Value;

use super::chart::{Line, Style, chart};

/// A longer run shows evenly spaced epochs.
const POINTS: usize = 500;
/// Of more histories, evenly spaced ones are shown.
const HISTORIES: usize = 6;

/// The lines of one run's epochs.
pub(super) struct Curves(Vec<Value>);

impl Curves {
    /// Of a `run` of so many `epochs`, with the `best` among them.
    pub fn read(metrics: &Path, run: usize, epochs: usize, best: usize) -> io::Result<Curves> {
        let every = epochs.div_ceil(POINTS).max(1);
        let mut kept = Vec::new();
        for line in BufReader::new(File::open(metrics)?).lines() {
            let line: Value = serde_json::from_str(&line?)?;
            let is_shown =
                |epoch: usize| epoch.is_multiple_of(every) || [1, best, epochs].contains(&epoch);
            if line["run"] == run
                && line["epoch"].as_u64().is_some_and(|epoch| is_shown(epoch as usize))
            {
                kept.push(line);
            }
        }
        Ok(Curves(kept))
    }

    pub fn learning(&self, metric: &str, best: usize) -> String {
        let sets = [("train", "training"), ("val", "validation"), ("test", "test")];
        // The first epochs may have an R² far below 0, which would flatten all the others.
        let scores = sets.map(|(key, name)| {
            self.line(name.into(), |epoch| epoch[key].as_f64().map(|it| it.max(-0.2)))
        });
        chart(
            "Loss",
            "epoch",
            &[self.line("loss".into(), |epoch| epoch["loss"].as_f64())],
            Style::Epochs(best),
        ) + &chart(metric, "epoch", &scores, Style::Epochs(best))
    }

    pub fn staleness(&self, best: usize) -> String {
        let count =
            self.0.first().and_then(|epoch| epoch["staleness"].as_array()).map_or(0, Vec::len);
        let line = |at: usize| {
            self.line(format!("history {}", at + 1), |epoch| {
                Some(100.0 * epoch["staleness"][at].as_f64()?)
            })
        };
        chart(
            "Staleness in %",
            "epoch",
            &Vec::from_iter((0..count).step_by(count.div_ceil(HISTORIES).max(1)).map(line)),
            Style::Epochs(best),
        )
    }

    fn line(&self, name: String, value: impl Fn(&Value) -> Option<f64>) -> Line {
        Line {
            name,
            points: self
                .0
                .iter()
                .filter_map(|epoch| Some([epoch["epoch"].as_f64()?, value(epoch)?]))
                .collect(),
        }
    }
}
