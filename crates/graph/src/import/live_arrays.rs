//! A live graph of arrays: the data as it was imported, a table of the nodes that have changed, and one of all edges.

use std::path::Path;

use super::folder::import;
use super::stored;
use crate::base::{Destination, Error, MemoryBudget, Result, Values};
use crate::changes::{EDGES, Layout, NODES, weight_in};
use crate::columns::{PartWriter, Request};
use crate::dataset::{
    Content, EdgeColumns, EdgeWriter, GivenLabels, Imported, NONE, Remarks, clean, summarise,
};
use crate::layouts::arrays::{ArrayEdges, are_amounts};
use crate::matrix::{Entries, Entry, FeatureRows, FeatureWriter, SEQUENCES, Sequences};
use crate::schema::Description;
use crate::source::{Cell, Store, Table};
use crate::store::{Kind, Snapshot};
use crate::text::Mark;
use crate::text::whole_number;

/// The rows that are copied at a time.
const BAND: usize = 256;
/// The columns of the table of nodes.
const NODE_COLUMNS: [&str; 4] = ["id", "x", "x_seq", "y"];

#[derive(Clone, Copy)]
pub(crate) struct StoredArrays<'a> {
    pub snapshot: &'a Snapshot,
    pub edge_values: usize,
}

/// Without a `store` of the arrays, the rows of edges are those of the cleaned graph.
pub(super) fn copy(
    store: Option<Store>,
    request: &Request,
    folder: &Path,
    budget: &MemoryBudget,
) -> Result<()> {
    import(request, folder, budget)?;
    if !stored::is_in(folder) {
        return Err(Error::invalid(
            request.path.display(),
            "has three graphs, and a live graph is one",
        ));
    }
    let (content, _) = stored::read(folder, budget)?;
    let cleaned = &content.cleaned.edges;
    let edges = match store {
        Some(mut store) => {
            ArrayEdges::read(&mut store, cleaned.rows(), Destination::Scratch, budget)?
        }
        None if content.edge_summary.is_some() && request.summarises_edges => {
            let cause = "is imported, and this model needs the edges as they were; give the arrays themselves as DATA";
            return Err(Error::invalid(request.path.display(), cause));
        }
        None => {
            let mut list = EdgeWriter::new(cleaned.has_values(), Destination::Scratch, budget)?;
            cleaned.each(|target, source, weight| {
                list.push([source, target], cleaned.has_values().then_some(weight))
            })?;
            ArrayEdges { list: list.finish()?, columns: None, warnings: Vec::new() }
        }
    };

    let layout = edges.layout();
    let (names, weight) =
        (layout.forms[EDGES].columns.clone(), layout.forms[EDGES].find("edge_weight"));
    let kind = Kind::Arrays { edge_values: edges.width() };
    let mut snapshot = Snapshot::new(folder, kind, layout, Description::default());
    snapshot.add(("edges", EDGES), names, None, |writer| {
        edges.each(|pair, own_weight, values| {
            let mut cells = Vec::from(pair.map(|node| Cell::Whole(node.into())));
            cells.extend(
                (!values.is_empty())
                    .then(|| Cell::List(values.iter().copied().map(Cell::single).collect())),
            );
            cells.extend(weight.map(|_| Cell::single(own_weight)));
            writer.push(&cells)
        })
    })?;
    snapshot.add(("nodes", NODES), NODE_COLUMNS.map(String::from).into(), Some(0), |_| Ok(()))?;
    snapshot.choose_identity(weight, budget)?;
    snapshot.save()
}

impl ArrayEdges {
    /// Its edges have a source, a target, any `edge_attr` and any `edge_weight`, in that order.
    pub(crate) fn layout(&self) -> Layout {
        let all =
            [("edge_attr", self.columns.is_some()), ("edge_weight", self.list.weights.is_some())];
        Layout::of_arrays(&Vec::from_iter(all.into_iter().filter(|it| it.1).map(|it| it.0)))
    }
}

/// What is no number is NaN.
fn numbers(cell: &Cell) -> Vec<f32> {
    cell.items().iter().map(|item| item.plain_number().map_or(f32::NAN, |it| it as f32)).collect()
}

fn node_of(cell: &Cell, nodes: usize, table: &Table) -> Result<u32> {
    let node = whole_number(&cell.key()).filter(|&node| node < nodes);
    node.map(|node| node as u32)
        .ok_or_else(|| table.error("is damaged; restore the live graph from a copy"))
}

impl StoredArrays<'_> {
    /// Of a graph of so many `nodes`, with the identity of each edge.
    pub fn edges(&self, nodes: usize, budget: &MemoryBudget) -> Result<(ArrayEdges, Vec<u64>)> {
        let layout = &self.snapshot.layout;
        let weight = layout.forms[EDGES].find("edge_weight");
        let table = self.snapshot.read(0, budget)?;
        let mut list = EdgeWriter::new(weight.is_some(), Destination::Scratch, budget)?;
        let mut values = Values::new(Destination::Scratch, "", 0, budget)?;
        let (mut piece, mut identities) = (Vec::new(), Vec::new());
        table.each(&Vec::from_iter(0..table.columns.len()), |row| {
            let pair =
                [node_of(&row.cell(0), nodes, &table)?, node_of(&row.cell(1), nodes, &table)?];
            list.push(pair, weight.map(|at| weight_in(&row.cell(at), Mark::Point).unwrap_or(1.0)))?;
            identities.push(layout.identity(EDGES, |column| row.cell(column)));
            if self.edge_values > 0 {
                piece.extend(
                    numbers(&row.cell(2))
                        .into_iter()
                        .chain(std::iter::repeat(0.0))
                        .take(self.edge_values),
                );
            }
            if piece.len() >= BAND * BAND {
                values.push(&std::mem::take(&mut piece))
            } else {
                Ok(())
            }
        })?;
        values.push(&piece)?;
        let columns =
            EdgeColumns { values, column_major: false, are_amounts: are_amounts(self.edge_values) };
        let columns = (self.edge_values > 0).then_some(columns);
        Ok((ArrayEdges { list: list.finish()?, columns, warnings: Vec::new() }, identities))
    }

    pub(super) fn read(
        &self,
        request: &Request,
        destination: Destination,
        budget: &MemoryBudget,
    ) -> Result<Imported> {
        let (first, mut labels) = stored::read(&self.snapshot.folder, budget)?;
        let table = &self.snapshot.read(1, budget)?;
        let mut nodes = first.cleaned.edges.rows();
        let most = nodes + self.snapshot.tables[1].rows as usize;
        table.each(&[0], |row| {
            node_of(&row.cell(0), most, table).map(|node| nodes = nodes.max(node as usize + 1))
        })?;
        let changed = Changed { table, nodes, destination, budget };

        let (ArrayEdges { list, columns, .. }, _) = self.edges(nodes, budget)?;
        let summary = first
            .edge_summary
            .map(|_| summarise(nodes, &list, columns.as_ref(), destination, budget));
        let cleaning = request.cleaning.of_arrays(list.weights.is_some());
        let cleaned = clean(nodes, list, cleaning, destination, budget)?;
        let features = first.features.map(|rows| changed.features(&rows)).transpose()?;
        let sequences = first.sequences.map(|all| changed.sequences(all)).transpose()?;
        changed.labels(&mut labels, request.reads_labels)?;
        let remarks = Remarks { numbering: Some(first.hashes[0]), ..first.remarks };
        let content = Content::new(cleaned, features)?.with_edge_summary(summary.transpose()?)?;
        Ok((content.with_sequences(sequences)?.with_remarks(remarks), labels))
    }
}

/// The `table` of the nodes that have changed, of so many in all.
struct Changed<'a> {
    table: &'a Table,
    nodes: usize,
    destination: Destination<'a>,
    budget: &'a MemoryBudget,
}

impl Changed<'_> {
    /// Visits each node that has anything in a `column`, with its numbers.
    fn each(
        &self,
        column: usize,
        mut visit: impl FnMut(u32, Vec<f32>) -> Result<()>,
    ) -> Result<()> {
        self.table.each(&[0, column], |row| match row.cell(1) {
            Cell::Blank => Ok(()),
            cell => visit(node_of(&row.cell(0), self.nodes, self.table)?, numbers(&cell)),
        })
    }

    /// Shows `push` the entries of each node: those in a `column`, or else those that it had at `first`.
    fn rows(
        &self,
        column: usize,
        first: &FeatureRows,
        mut push: impl FnMut(&mut Vec<Entry>) -> Result<()>,
    ) -> Result<()> {
        let mut changed = PartWriter::new(self.nodes, first.width(), self.budget)?;
        self.each(column, |node, values| {
            changed
                .entries
                .extend((0..first.width() as u32).zip(values).filter(|entry| entry.1.is_finite()));
            changed.push(node)
        })?;
        let changed = changed.finish()?;
        for band in (0..self.nodes).step_by(BAND).map(|start| start..self.nodes.min(start + BAND)) {
            let mut rows = first
                .entries(&Vec::from_iter(band.start as u32..band.end.min(first.rows()) as u32))?;
            rows.resize(band.len(), Vec::new());
            for (mut row, &own) in rows.into_iter().zip(&changed.row_of_node[band]) {
                if own != NONE {
                    row = changed.rows.entries(&[own])?.remove(0);
                }
                push(&mut row)?;
            }
        }
        Ok(())
    }

    fn features(&self, first: &FeatureRows) -> Result<FeatureRows> {
        let filled = first.filled() * self.nodes as u64 / first.rows() as u64;
        let mut writer =
            FeatureWriter::new([self.nodes, first.width()], filled, self.destination, self.budget)?;
        self.rows(1, first, |row| writer.push(row))?;
        writer.finish()
    }

    fn sequences(&self, mut first: Sequences) -> Result<Sequences> {
        let width = first.steps.width();
        let values = Values::new(self.destination, &format!("{SEQUENCES}.values"), 0, self.budget)?;
        let mut writer = FeatureWriter::Dense { width, values, band: Vec::new() };
        self.rows(2, &first.steps, |row| writer.push(row))?;
        first.lengths.resize(self.nodes, 0);
        self.each(2, |node, values| {
            first.lengths[node as usize] = (values.len().min(width) / first.width) as u32;
            Ok(())
        })?;
        Ok(Sequences { steps: writer.finish()?, ..first })
    }

    /// A prediction must not fail on a label, so it leaves those that were sent alone.
    fn labels(
        &self,
        GivenLabels { values, width, .. }: &mut GivenLabels,
        are_read: bool,
    ) -> Result<()> {
        values.resize(self.nodes * *width, f32::NAN);
        self.each(3, |node, given| {
            if are_read && given.len() == *width {
                values[node as usize * *width..][..*width].copy_from_slice(&given);
            }
            Ok(())
        })
    }
}
