//! The first snapshot of a live graph of tables. In it, each table has a header and names nodes by their ids.

use std::collections::HashSet;
use std::path::Path;

use super::edges::Edges;
use super::files::Files;
use super::read::Extra;
use super::reading::Reading;
use crate::base::{Destination, MemoryBudget, Result};
use crate::changes::{EDGES, Layout, NODES};
use crate::columns::{Annotated, NodeTable, Part, Request};
use crate::dataset::{NONE, Pair, unordered};
use crate::schema::{ColumnSpec, Description, FILE_COLUMN, FeatureFile, NodesBy, Role, Which};
use crate::source::{Cell, Row};
use crate::store::{Kind, SETS, Snapshot};

/// The rows of features that are read at a time.
const BAND: usize = 256;

pub(crate) fn copy(
    files: &Files,
    request: &Request,
    folder: &Path,
    budget: &MemoryBudget,
) -> Result<()> {
    let schema = request.schema.expect("only a model is served");
    let has_sets = files.sets.iter().any(Option::is_some);
    let reads_labels = !request.for_links && (files.labels.is_some() || has_sets);
    let request = &Request { reads_labels, ..*request };
    let mut reading = Reading::new(files, request, budget)?;
    let (mut unjoined, inputs) = reading.open_all(Destination::Scratch)?;
    let mut links =
        request.for_links.then(|| reading.link_tables(&mut unjoined.edges)).transpose()?;
    let nodes_by = unjoined.edges.file.nodes_by;
    let (edges, ends) = reading.join_edges(unjoined)?;
    if let Some(links) = &mut links {
        links.nodes_by = nodes_by.unwrap_or(NodesBy::Id);
        reading.read_held_edges(links)?;
    }
    let sets = (reads_labels && has_sets).then(|| reading.listed()).transpose()?;

    let (features, untabled) = match &inputs.extra {
        Some(Extra::Table(features)) => (Some(&features.table), None),
        Some(Extra::Other(part, file)) => (None, Some((part, file))),
        None => (None, None),
    };
    let nodes = inputs.nodes.as_ref().map(|it| &it.table);
    let tables = [
        (Which::Nodes, nodes),
        (Which::Features, features),
        (Which::Labels, inputs.labels.as_ref()),
    ];
    let tables =
        Vec::from_iter(tables.into_iter().filter_map(|(which, table)| Some((which, table?))));
    let description = schema.with_file_as_table().tables;
    let mut found = Description::default();
    found.own_end = reading.reader.description.own_end;
    for file in tables.iter().map(|it| &it.1.file).chain([&edges.file]) {
        found
            .table_mut(file.which)
            .columns
            .extend(file.readable().into_iter().map(|(at, name)| (name.clone(), file.specs[at])));
    }
    found.features.columns.extend(untabled.map(|_| (FILE_COLUMN.into(), ColumnSpec::default())));

    let mut copy = Copier {
        snapshot: Snapshot::new(folder, Kind::Tables, Layout::of_tables(&found), description),
        reading,
    };
    copy.edges(&edges, ends.as_deref(), links.map(|it| it.files).unwrap_or_default())?;
    tables.into_iter().try_for_each(|(which, table)| copy.nodes(which, table))?;
    untabled.into_iter().try_for_each(|(part, file)| copy.untabled(part, file))?;
    for (name, (nodes, file)) in SETS.into_iter().zip(sets.iter().flatten().zip(&files.sets)) {
        file.iter().try_for_each(|_| copy.list(name, nodes))?;
    }

    let mut snapshot = copy.snapshot;
    let weight = edges
        .file
        .only(Role::Weight)
        .and_then(|at| snapshot.layout.forms[EDGES].find(&edges.file.names[at]));
    snapshot.choose_identity(weight, budget)?;
    let mut description = std::mem::take(&mut snapshot.description);
    snapshot.adapt(&mut description);
    Snapshot { description, ..snapshot }.save()
}

struct Copier<'a> {
    snapshot: Snapshot,
    reading: Reading<'a>,
}

/// The columns of a `file` that can be read, and their names.
fn columns_of(file: &Annotated) -> (Vec<usize>, Vec<String>) {
    file.readable().into_iter().map(|(at, name)| (at, name.clone())).unzip()
}

impl Copier<'_> {
    fn id_name(&self) -> String {
        self.snapshot.layout.forms[NODES].columns[0].clone()
    }

    /// Those that a prediction has: with any that are `held` for validation, and without those for testing.
    fn edges(
        &mut self,
        edges: &Edges,
        ends: Option<&[u32]>,
        held: [Option<Vec<Pair>>; 2],
    ) -> Result<()> {
        let [val, test] = held.map(Option::unwrap_or_default);
        let test = HashSet::<Pair>::from_iter(test.into_iter().map(unordered));
        let (columns, names) = columns_of(&edges.file);
        let places = [Role::Source, Role::Target]
            .map(|role| columns.iter().position(|&at| edges.file.only(role) == Some(at)));
        let ids = &self.reading.nodes.ids;
        self.snapshot.add((Which::Edges.name(), EDGES), names, None, |writer| {
            let mut write = |pair: Pair, row: Option<&Row>| {
                let mut cells = row
                    .map_or_else(|| vec![Cell::Blank; columns.len()], |row| row.cells().collect());
                for ((place, node), prefix) in
                    places.iter().flatten().zip(pair).zip(&edges.prefixes)
                {
                    cells[*place] = Cell::text(&ids.id(node)[prefix.len()..]);
                }
                if test.contains(&unordered(pair)) { Ok(()) } else { writer.push(&cells) }
            };
            edges.each_row(ends, &columns, |pair, _, row| write(pair, Some(row)))?;
            val.into_iter().try_for_each(|pair| write(pair, None))
        })
    }

    fn nodes(&mut self, which: Which, table: &NodeTable) -> Result<()> {
        let (columns, mut names) = columns_of(&table.file);
        let own = columns.iter().position(|&at| table.file.only(Role::Id) == Some(at));
        names.extend(own.is_none().then(|| self.id_name()));
        let (width, id) = (names.len(), own.unwrap_or(columns.len()));
        let ids = &self.reading.nodes.ids;
        self.snapshot.add((which.name(), NODES), names, Some(id), |writer| {
            table.each_with_repeats(&columns, |node, row| {
                let mut cells = Vec::from_iter(row.cells());
                cells.resize(width, Cell::Blank);
                cells[id] = Cell::text(ids.id(node));
                writer.push(&cells)
            })
        })
    }

    /// The features of an `.npy` or JSON `file`, as one column of lists.
    fn untabled(&mut self, part: &Part, file: &FeatureFile) -> Result<()> {
        let names = vec![self.id_name(), FILE_COLUMN.into()];
        let rows =
            Vec::from_iter((0..).zip(part.row_of_node.iter().copied()).filter(|it| it.1 != NONE));
        let list = |entries: Vec<(u32, f32)>| match *file {
            FeatureFile::Array { width } => {
                let mut values = vec![Cell::Real(0.0); width];
                entries
                    .into_iter()
                    .for_each(|(at, value)| values[at as usize] = Cell::single(value));
                values
            }
            _ => entries.into_iter().map(|(at, _)| Cell::Whole(at.into())).collect(),
        };
        let ids = &self.reading.nodes.ids;
        self.snapshot.add((Which::Features.name(), NODES), names, Some(0), |writer| {
            for band in rows.chunks(BAND) {
                let found = part.rows.entries(&Vec::from_iter(band.iter().map(|it| it.1)))?;
                for (&(node, _), entries) in band.iter().zip(found) {
                    writer.push(&[Cell::text(ids.id(node)), Cell::List(list(entries))])?;
                }
            }
            Ok(())
        })
    }

    /// The `nodes` of one set of the split.
    fn list(&mut self, name: &str, nodes: &[u32]) -> Result<()> {
        let (names, ids) = (vec![self.id_name()], &self.reading.nodes.ids);
        self.snapshot.add((name, NODES), names, Some(0), |writer| {
            nodes.iter().try_for_each(|&node| writer.push(&[Cell::text(ids.id(node))]))
        })
    }
}
