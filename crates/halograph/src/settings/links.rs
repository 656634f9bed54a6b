//! The settings of a job that learns from the edges.

use crate::base::{Error, Result};
use crate::config::Config;

/// The model where none is named, and one is needed.
pub(super) const MODEL: &str = "lightgcn";

/// They win over a model's own. Gradients reach a learned row from all over the graph, so none is
/// dropped. A summary of the edges would tell those that are held out.
pub(super) const DEFAULTS: [(&str, &str); 3] =
    [("task", "link"), ("mode", "exact"), ("edge_features", "false")];

impl Config {
    /// Refuses the settings of links in a job on labels, and the other way round.
    pub(super) fn check_links(&self) -> Result<()> {
        let Config { data, tables, training, .. } = self;
        let has_ids =
            [&tables.train_ids, &tables.val_ids, &tables.test_ids].into_iter().any(Option::is_some);
        let of_labels = [
            ("edge_features", data.edge_features),
            ("trees", data.trees),
            ("split", data.split.is_some()),
            ("threshold", training.threshold.is_some()),
            ("a file of ids", has_ids),
        ];
        let of_links = [
            ("link", tables.link.is_some()),
            ("time", tables.time.is_some()),
            ("val_edges", tables.val_edges.is_some()),
            ("test_edges", tables.test_edges.is_some()),
            ("pairs", tables.pairs.is_some()),
            ("sources", tables.sources.is_some()),
        ];
        let (wrong, cause) = match self.is_of_links() {
            true => (&of_labels[..], "is for labels, and does not go with task=link or task=embed"),
            false => (&of_links[..], "is for task=link and task=embed"),
        };
        wrong
            .iter()
            .find(|it| it.1)
            .map_or(Ok(()), |(name, _)| Err(Error::bad_input(format!("{name} {cause}"))))
    }
}
