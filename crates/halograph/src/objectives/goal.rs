//! The values of the setting `task`.

use std::fmt::{self, Display};
use std::str::FromStr;

use halograph_graph::LabelKind;

use super::{Metric, Task};
use crate::base::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Goal {
    /// The labels of nodes.
    Nodes(Task),
    /// The edges that are missing.
    Link,
    /// Embeddings, which are learned as links are.
    Embed,
}

impl Goal {
    pub fn all() -> impl Iterator<Item = Goal> {
        Task::all().map(Goal::Nodes).chain([Goal::Link, Goal::Embed])
    }

    /// The one that was `asked` for, or else the default for labels of this `kind`.
    pub fn choose(asked: Option<Goal>, kind: LabelKind) -> Goal {
        asked.unwrap_or_else(|| Goal::Nodes(Task::default_for(kind)))
    }

    pub fn name(self) -> &'static str {
        match self {
            Goal::Nodes(task) => task.name(),
            Goal::Link => "link",
            Goal::Embed => "embed",
        }
    }

    /// Unless it learns from the edges.
    pub fn task(self) -> Option<Task> {
        if let Goal::Nodes(task) = self { Some(task) } else { None }
    }

    /// Refuses a `metric` that cannot score it.
    pub fn accept(self, metric: Metric) -> Result<Metric> {
        let metrics = self.task().map_or(&Metric::OF_LINKS[..], |task| task.metrics());
        if metrics.contains(&metric) {
            return Ok(metric);
        }
        let names = Vec::from_iter(metrics.iter().map(Metric::to_string)).join(" or ");
        Err(Error::bad_input(format!(
            "metric={metric} cannot score task={self}; choose {names}, or set `task`"
        )))
    }
}

impl FromStr for Goal {
    type Err = ();

    fn from_str(name: &str) -> Result<Goal, ()> {
        Goal::all().find(|goal| goal.name() == name).ok_or(())
    }
}

impl Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
