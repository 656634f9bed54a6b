//! The tasks, and the metrics that fit each.

use std::fmt::{self, Display};

pub(crate) use halograph_graph::Task;

use crate::settings::Config;
use crate::{Error, Result};

/// A score of predictions. Higher is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Metric {
    MicroF1,
    MacroF1,
    RocAuc,
    R2,
}

impl Metric {
    pub const NAMED: &[(&str, Metric)] = &[
        ("micro_f1", Metric::MicroF1),
        ("macro_f1", Metric::MacroF1),
        ("roc_auc", Metric::RocAuc),
        ("r2", Metric::R2),
    ];

    /// The default for so many classes, where that is not accuracy. If one of two is rare, accuracy
    /// cannot tell a good model from one that never predicts it.
    pub fn of_classes(classes: usize, config: &Config) -> Option<Metric> {
        (classes == 2 && !config.has_preset()).then_some(Metric::RocAuc)
    }

    /// The metric that was `asked` for if it fits `task`, or the task's usual one.
    pub fn choose(asked: Option<Metric>, task: Task) -> Result<Metric> {
        let fitting: &[Metric] = match task {
            Task::Classes | Task::Multilabel => &[Metric::MicroF1, Metric::MacroF1, Metric::RocAuc],
            Task::Regression => &[Metric::R2],
        };
        let metric = asked.unwrap_or(fitting[0]);
        if fitting.contains(&metric) {
            return Ok(metric);
        }
        let names = Vec::from_iter(fitting.iter().map(Metric::to_string)).join(" or ");
        Err(Error::bad_input(format!(
            "metric={metric} cannot score task={task}; choose {names}, or set `task`"
        )))
    }
}

impl Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(Metric::NAMED[*self as usize].0)
    }
}
