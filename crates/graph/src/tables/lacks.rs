//! Refuses early a job that lacks a file, or that has two the wrong way round.

use super::reading::Reading;
use crate::base::{Error, Result, quoted};
use crate::schema::Which;
use crate::source::{Hints, Table};

impl Reading<'_> {
    /// Refuses a job that needs a file which it lacks.
    pub fn check_files(&self) -> Result<()> {
        let files = self.files;
        let settings = self.reader.settings;
        let lacks = |setting: &str, what: &str| {
            let cause =
                format!("has no {what} beside it, and the features need one; set {setting}=FILE");
            Err(Error::invalid(files.edges.display(), cause))
        };
        let names_column = |setting: &str| {
            Err(Error::invalid(
                setting,
                "names a column, but there is no table of nodes; set nodes=FILE",
            ))
        };
        let needs_nodes =
            self.reader.trained.map_or(!settings.features.is_empty(), |it| !it.columns.is_empty());
        let has_label = settings.label.iter().any(|name| name != "none");
        match (&files.nodes, self.reader.request.reads_labels) {
            (None, _) if needs_nodes => return lacks("nodes", "table of nodes"),
            (None, true) if has_label && files.labels.is_none() => return names_column("label"),
            (None, true) if settings.split_column.is_some() => return names_column("split_column"),
            _ => {}
        }
        if files.features.is_none() && self.reader.trained.is_some_and(|it| it.file.is_some()) {
            return lacks("features", "file of features");
        }
        let given = [
            (Which::Nodes, &files.nodes),
            (Which::Features, &files.features),
            (Which::Labels, &files.labels),
        ];
        let is_lacking = |(which, file): &(Which, &Option<_>)| {
            self.reader.trained.is_none()
                && file.is_none()
                && !self.reader.description.table(*which).columns.is_empty()
        };
        given.into_iter().find(is_lacking).map_or(Ok(()), |(which, _)| {
            let cause = format!("describes a table of {}, but there is none", which.name());
            Err(Error::invalid("the schema", cause))
        })
    }

    /// Refuses a table of `nodes` that lacks a column, where the table of edges has all that it needs.
    pub fn check_not_swapped(&self, nodes: &Table) -> Result<()> {
        let needed = match self.reader.trained {
            Some(trained) => Vec::from_iter(trained.columns.iter().map(|column| &column.name)),
            None => Vec::from_iter(
                self.reader.settings.label.iter().filter(|_| self.files.labels.is_none()),
            ),
        };
        let Some(lacking) =
            needed.iter().find(|name| **name != "none" && nodes.find(name).is_none())
        else {
            return Ok(());
        };
        let hints = Hints { names: self.known_names(Which::Nodes), ..Default::default() };
        match Table::open(&self.files.edges, &hints, &self.reader.options) {
            Ok(edges) if edges.has_header() && needed.iter().all(|name| edges.find(name).is_some()) => {
                Err(nodes.error(format!(
                    "has no column {}, but {} has; swap edges= and nodes= if that is the table of nodes",
                    quoted(lacking),
                    edges.name()
                )))
            }
            _ => Ok(()),
        }
    }
}
