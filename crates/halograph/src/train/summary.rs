//! The results of a whole job.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use super::baseline::{Baseline, CONSTANT, WITHOUT_EDGES};
use super::ranking::{RANKERS, Ranking};
use super::score::RunProgress;
use crate::base::cluster::Ranks;
use crate::base::machine::peak_rss_bytes;
use crate::base::{Result, figure};
use crate::objectives::{Metric, mean};

/// What [`train`](crate::train) reached. `Display` gives the line that PyGAS closes with.
///
/// A score is a mean over the runs' best epochs, or `None` where it cannot be computed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// The run's folder.
    pub folder: PathBuf,
    /// The number of runs, with one that was stopped early.
    pub runs: usize,
    /// The score on the validation nodes.
    pub val: Option<f64>,
    /// The score on the test nodes.
    pub test: Option<f64>,
    /// The sample standard deviation of the runs' test scores; 0 for one run.
    pub test_std: Option<f64>,
    /// The most resident memory that the process has had, where the system tells.
    pub peak_rss_bytes: Option<u64>,
    /// Whether the caller asked to stop.
    pub stopped: bool,
    pub(crate) metric: Metric,
    pub(crate) baselines: Vec<Baseline>,
    /// Of a model of links.
    pub(crate) ranking: Option<Ranking>,
    /// How many each run has had.
    pub(crate) epochs: Vec<usize>,
    /// If there were several ranks: how many, and the bytes that they sent each other.
    cluster: Option<(usize, u64)>,
}

impl Summary {
    pub(super) fn new(
        folder: &Path,
        metric: Metric,
        runs: &[RunProgress],
        stopped: bool,
    ) -> Summary {
        let vals: Vec<f64> = runs.iter().filter_map(|run| run.best.val).collect();
        let tests: Vec<f64> = runs.iter().filter_map(|run| run.best.test).collect();
        Summary {
            folder: folder.into(),
            runs: runs.len(),
            val: mean(&vals),
            test: mean(&tests),
            test_std: deviation(&tests),
            peak_rss_bytes: peak_rss_bytes(),
            stopped,
            metric,
            baselines: Vec::new(),
            ranking: None,
            epochs: runs.iter().map(|run| run.epoch).collect(),
            cluster: None,
        }
    }

    /// The scores of one run become those of its `ranking`, which has more sources than an epoch's.
    pub(super) fn rank(&mut self, ranking: Ranking) {
        if self.runs == 1 {
            [self.val, self.test] = ranking.scores(RANKERS[0].0, self.metric);
            self.test_std = self.test.map(|_| 0.0);
        }
        self.baselines = ranking.baselines(self.metric);
        self.ranking = Some(ranking);
    }

    /// As in `recall@20`.
    pub(super) fn metric_name(&self) -> String {
        self.ranking.as_ref().map_or(self.metric.to_string(), |ranking| ranking.name(self.metric))
    }

    /// What is said of the scores before the closing line.
    pub(super) fn remarks(&self) -> Vec<String> {
        let of_ranking = self.ranking.iter().flat_map(|ranking| ranking.lines(self.metric));
        self.baselines.iter().map(Baseline::to_string).chain(of_ranking).collect()
    }

    /// The same result, for the run in another `folder`.
    pub(super) fn moved(&self, folder: &Path, stopped: bool) -> Summary {
        Summary { folder: folder.into(), stopped, peak_rss_bytes: peak_rss_bytes(), ..self.clone() }
    }

    /// With the figures of all `ranks`, and the largest of their peaks.
    pub(super) fn over(mut self, ranks: &Ranks) -> Result<Summary> {
        if ranks.count() > 1 {
            let mut peaks = vec![0.0; ranks.count()];
            peaks[ranks.rank()] = self.peak_rss_bytes.unwrap_or(0) as f64;
            ranks.sum_wide(&mut peaks)?;
            self.peak_rss_bytes =
                self.peak_rss_bytes.and(peaks.iter().map(|&peak| peak as u64).max());
            self.cluster =
                Some((ranks.count(), ranks.totals([ranks.sent_bytes() as f64])?[0] as u64));
        }
        Ok(self)
    }

    /// The last line that `halograph train --json` prints.
    pub fn to_json(&self) -> String {
        let mut line = self.metrics();
        line["peak_rss_bytes"] = self.peak_rss_bytes.into();
        if let Some(bytes) = halograph_tensor::Device::peak_gpu_bytes() {
            line["peak_device_bytes"] = bytes.into();
        }
        if let Some((ranks, bytes)) = self.cluster {
            line["ranks"] = ranks.into();
            line["exchanged_bytes"] = bytes.into();
        }
        line.to_string()
    }

    /// From [`Summary::metrics`].
    pub(super) fn from_metrics(folder: &Path, line: &Value) -> Option<Summary> {
        let metric = Metric::NAMED.iter().find(|named| line["metric"] == named.0)?.1;
        let [val, test, test_std] = ["val", "test", "test_std"].map(|key| line[key].as_f64());
        let runs = line["runs"].as_u64()? as usize;
        let baseline = |key| {
            let [val, test] = ["val", "test"].map(|set| line["baselines"][key][set].as_f64());
            line["baselines"].get(key).map(|_| Baseline { key, name: key, val, test })
        };
        let baselines = [CONSTANT, WITHOUT_EDGES].into_iter().filter_map(baseline).collect();
        let mut summary = Summary {
            runs,
            val,
            test,
            test_std,
            baselines,
            ..Summary::new(folder, metric, &[], false)
        };
        if let Some(ranking) = line.get("ranking") {
            summary.rank(Ranking::deserialize(ranking).ok()?);
        }
        Some(summary)
    }

    /// The fields that repeat from one seed.
    pub(super) fn metrics(&self) -> Value {
        let Summary { runs, val, test, test_std, .. } = self;
        let of_baseline =
            |it: &Baseline| (it.key.to_owned(), json!({ "val": it.val, "test": it.test }));
        let baselines = Value::Object(self.baselines.iter().map(of_baseline).collect());
        let mut line = json!({ "event": "done", "metric": self.metric.to_string(), "runs": runs,
            "val": val, "test": test, "test_std": test_std, "baselines": baselines, });
        self.ranking.iter().for_each(|ranking| line["ranking"] = json!(ranking));
        line
    }
}

impl Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Val: {}, Test: {}", figure(self.val), figure(self.test))?;
        match self.test_std {
            Some(std) if self.runs > 1 => write!(f, " ± {std:.4} over {} runs", self.runs),
            _ => Ok(()),
        }
    }
}

fn deviation(values: &[f64]) -> Option<f64> {
    let mean = mean(values)?;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    Some((squares / (values.len() - 1).max(1) as f64).sqrt())
}
