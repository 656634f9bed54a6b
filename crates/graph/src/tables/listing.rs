//! The first file about nodes lists them. Each later one, and the edges, are matched with that list.

use std::path::Path;

use super::edges::Edges;
use super::matching::RowCounts;
use super::nodes::Nodes;
use super::reading::Reading;
use super::references::References;
use crate::base::{Error, Result};
use crate::columns::{Annotated, NodeTable};
use crate::schema::{NodesBy, Role, Which};

/// The edges, and the names of their ends until those have nodes.
pub(super) struct Unjoined {
    pub edges: Edges,
    pub names: Nodes,
}

impl Reading<'_> {
    /// Finds the column of ids, and then each row's node.
    pub fn rows_of(&mut self, mut file: Annotated, edges: &mut Unjoined) -> Result<NodeTable> {
        self.find_id(&mut file, edges)?;
        self.matched(file, edges)
    }

    pub fn find_id(
        &mut self,
        file: &mut Annotated,
        Unjoined { edges, names }: &mut Unjoined,
    ) -> Result<()> {
        if self.nodes.len() > 0 {
            self.choose_id_beside(file)?;
        } else {
            if file.which != Which::Nodes {
                file.assign(Role::Id, "id", self.reader.settings.id.as_slice())?;
                self.nodes.is_id_given = file.only(Role::Id).is_some();
            }
            let was_settled = file.is_settled(Role::Id);
            self.choose_id(file, &edges.file, names)?;
            // A model that knew nodes by their rows says nothing of a table that has ids.
            if self.reader.trained.is_some()
                && !was_settled
                && file.only(Role::Id).is_some()
                && self.reader.settings.first_row.is_none()
            {
                edges.file.nodes_by = edges.file.nodes_by.filter(|&it| it == NodesBy::Id);
            }
        }
        let index = file.table.index.filter(|&at| file.is_undecided(at));
        index.into_iter().for_each(|at| file.decide(at, Role::Ignore, "the labels of the rows"));
        Ok(())
    }

    pub fn matched(&mut self, file: Annotated, edges: &mut Unjoined) -> Result<NodeTable> {
        let lists_nodes = self.nodes.len() == 0;
        let Some(id) = file.only(Role::Id) else {
            let counts = RowCounts::of(&file)?;
            if lists_nodes {
                self.number_nodes(counts.nodes(&file), &file.table.path, edges)?;
            }
            return self.match_by_order(file, counts);
        };
        let table = self.match_by_id(file, id)?;
        if lists_nodes {
            self.settle_ends(edges)?;
        }
        Ok(table)
    }

    /// Lists so many nodes for a `file` without ids, numbered as the edges count them.
    pub fn number_nodes(
        &mut self,
        count: usize,
        file: &Path,
        Unjoined { edges, names }: &mut Unjoined,
    ) -> Result<()> {
        let ends = References::of(names.ids.list().iter(), &self.nodes);
        let was_by_id = self.reader.trained.is_some() && edges.file.nodes_by == Some(NodesBy::Id);
        if was_by_id
            && self.reader.settings.id.is_none()
            && self.reader.description.nodes.with_role(Role::Id).next().is_some()
        {
            let cause = "has no column of ids, as the model's table had; set id=, or id=none if the edges name its rows";
            return Err(Error::invalid(file.display(), cause));
        }
        let first = self.first_row(&edges.file.table, ends, count, edges.file.nodes_by)?;
        edges.file.nodes_by = Some(NodesBy::ROWS[first]);
        self.reader.description.edges.nodes_by = edges.file.nodes_by;
        self.nodes.number(first, count, file)
    }

    /// Tells whether the edges have the ids of the nodes that were just listed, or their rows.
    pub fn settle_ends(&mut self, Unjoined { edges, names }: &mut Unjoined) -> Result<()> {
        let ends = References::of(names.ids.list().iter(), &self.nodes);
        let nodes_by = self.nodes_by(&edges.file.table, ends, edges.file.nodes_by)?;
        if let Some(how) = nodes_by.phrase() {
            let reason = format!("{how}, and not by the ids in {}", self.nodes.origin);
            self.reader.report.note(edges.file.table.name(), reason);
        }
        edges.file.nodes_by = Some(nodes_by);
        self.reader.description.edges.nodes_by = Some(nodes_by);
        Ok(())
    }
}
