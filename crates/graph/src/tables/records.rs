//! The rows of the table of edges, for a graph that is served.

use super::edge_features::each_edge;
use super::edges::Edges;
use super::files::Files;
use super::reading::Reading;
use crate::base::{Destination, Error, MemoryBudget, Result};
use crate::changes::{EDGES, EdgeEncoder, GivenEdges, Layout, Picked, RecordShape, RecordWriter};
use crate::columns::Request;
use crate::dataset::{Lookup, Pair};
use crate::schema::{Reasons, Role};
use crate::source::Row;
use crate::text::Mark;

/// Reads the tables once more, for the graph that was made of them. That has so many `nodes`.
pub(crate) fn records(
    files: &Files,
    request: &Request,
    layout: &Layout,
    (lookup, nodes): (&Lookup, usize),
    budget: &MemoryBudget,
) -> Result<GivenEdges> {
    let schema = request.schema.expect("only a model is served");
    let mut reading = Reading::new(files, request, budget)?;
    let (mut unjoined, _) = reading.open_all(Destination::Scratch)?;
    let columns = if request.summarises_edges { &schema.edge_columns[..] } else { &[] };
    reading.find_edge_columns(&mut unjoined.edges.file, columns)?;
    let with_rows = reading.nodes.len();
    let (edges, ends) = reading.join_edges(unjoined)?;

    let changed =
        || Error::invalid(files.edges.display(), "has changed while it was read; try again");
    let node_of = reading.nodes.ids.list().iter().map(|id| lookup.find(id).ok_or_else(changed));
    let node_of = node_of.collect::<Result<Vec<_>>>()?;
    let mut listed = vec![false; nodes];
    node_of[..with_rows].iter().for_each(|&node| listed[node as usize] = true);

    let (file, form) = (&edges.file, &layout.forms[EDGES]);
    let weight = file.only(Role::Weight).and_then(|at| {
        Some((form.find(&file.names[at])?, file.specs[at].decimal.unwrap_or(Mark::Point)))
    });
    let specs = file.describe(&mut Reasons::default()).columns;
    let encoder = EdgeEncoder::new(weight, form, columns, (&specs, schema));
    // Only a live graph is asked for an edge by its cells.
    let identifies = reading.reader.is_checked();
    let picked = Picked::new(
        form,
        file,
        encoder.read().chain(form.identifying_columns().filter(|_| identifies)),
    );
    let mut writer =
        RecordWriter::new(RecordShape::of(&encoder), edges.list.ids.len() / 2, budget)?;
    let mut features = Vec::new();
    edges.each_row(ends.as_deref(), &picked.columns, |pair, weight, row| {
        let cell = |column| picked.cell(row, column);
        let identity = if identifies { layout.identity(EDGES, cell) } else { 0 };
        features.clear();
        encoder.features(cell, &mut features);
        writer.push(
            (pair.map(|end| node_of[end as usize]), weight, identity),
            &features,
            encoder.days(cell),
        )
    })?;
    Ok(GivenEdges { records: writer.finish(nodes)?, encoder, listed })
}

impl Edges {
    /// Visits the nodes, the weight and some `columns` of each edge. `ends` are those of [`Reading::join_edges`].
    pub(super) fn each_row(
        &self,
        ends: Option<&[u32]>,
        columns: &[usize],
        mut visit: impl FnMut(Pair, f32, &Row) -> Result<()>,
    ) -> Result<()> {
        let mut list = self.list.iter();
        each_edge(&self.file, &self.skipped, columns, |row| {
            let changed = || Err(self.file.table.error("has changed while it was read; try again"));
            let (pair, weight) = list.next().unwrap_or_else(changed)?;
            visit(pair.map(|end| ends.map_or(end, |ends| ends[end as usize])), weight, row)
        })
    }
}
