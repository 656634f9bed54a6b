//! The settings that a live graph keeps, so that `train` reads it as its first model did.

use std::collections::BTreeMap;
use std::path::Path;

use halograph_graph::{is_live, live_settings, locate};

use super::Settings;
use crate::base::{Result, text};
use crate::config::Config;

/// Each counts unless it is given.
const OF_EDGES: [&str; 2] = ["directed", "repeats"];
/// None of the kept ones counts if the job says in one of these ways what it predicts.
const GOALS: [&str; 5] = ["label", "task", "ask", "questions", "link"];

impl Config {
    /// Of a model whose data is at `data`.
    pub(crate) fn for_live_graph(&self, data: &Path) -> BTreeMap<String, String> {
        let mut config = self.clone();
        let located = |file: &Path| std::path::absolute(locate(data, file)?).ok();
        config.tables.questions = self.tables.questions.as_deref().and_then(located);
        let is_kept = |name: &str, value: &str| match name {
            "directed" => value == "true",
            "task" => self.is_of_links(),
            "source" | "target" => self.tables.link.is_some(),
            _ => ["repeats", "ask", "for", "within", "questions", "link"].contains(&name),
        };
        let all = config.stored().into_iter().map(|(name, value)| (name, text(&value)));
        all.filter(|(name, value)| !["none", "auto"].contains(&&**value) && is_kept(name, value))
            .collect()
    }
}

impl Settings {
    /// Adds those that `data` keeps, if it is a live graph.
    pub(crate) fn add_those_of(&mut self, data: &Path) -> Result<()> {
        let has_goal = GOALS.iter().any(|name| self.gives(name));
        for (name, value) in
            is_live(data).then(|| live_settings(data)).transpose()?.unwrap_or_default()
        {
            if !self.gives(&name) && (!has_goal || OF_EDGES.contains(&&*name)) {
                self.set(&name, &value)?;
            }
        }
        Ok(())
    }
}
