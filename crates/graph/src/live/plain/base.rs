//! The graph before any change, and the rules by which its rows became features and edges.

use crate::base::{Destination, MemoryBudget, Result};
use crate::batch::{Adjacency, NewNodeBuilder};
use crate::changes::{
    EDGES, EdgeEncoder, GivenEdges, LabelColumns, Layout, NODES, RecordShape, RecordWriter,
    Records, RowEncoder,
};
use crate::columns::Request;
use crate::dataset::{Dataset, InputKind, Lookup, NodeNames, SOURCE, TARGET, transposed};
use crate::import::Given;
use crate::layouts::arrays::{ArrayEdges, are_amounts};
use crate::matrix::{FeatureRows, Repeats, Scaling, SparseRows};
use crate::schema::{Column, Fitted, Schema};
use crate::store::Snapshot;
use crate::tables;
use crate::text::Mark;

pub(super) struct Base {
    pub nodes: usize,
    pub layout: Layout,
    pub lookup: Lookup,
    pub builder: NewNodeBuilder,
    pub incoming: SparseRows,
    /// Unless each edge has its reverse.
    outgoing: Option<SparseRows>,
    /// Without them, a cleaned edge stands for its rows.
    pub records: Option<Records>,
    /// [`GivenEdges::listed`].
    pub listed: Vec<bool>,
    pub edge_encoder: EdgeEncoder,
    pub is_directed: bool,
    pub repeats: Repeats,

    /// Those of the table of nodes, and of that of features.
    pub node_columns: [RowEncoder; 2],
    pub labels: LabelColumns,
    /// Which of the two gets a row for each new node.
    pub lister: Option<usize>,
    /// The column of sequences, with their most steps and the values in each.
    pub sequences: Option<(usize, [usize; 2])>,
    pub features: Features,
    pub links: Option<LinkBase>,
}

/// What a node's features are made of.
pub(super) struct Features {
    pub own: Own,
    /// The number of those, and of those that follow them and come from the edges.
    pub widths: [usize; 2],
    pub scaling: Scaling,
}

pub(super) enum Own {
    /// The model reads none.
    Nothing,
    /// Before they are scaled. A row may have more than these.
    Columns(FeatureRows),
    /// Its degree, and who its neighbours are if those have so many buckets.
    Made { buckets: usize },
}

/// What a model of links needs beside that.
pub(super) struct LinkBase {
    pub names: NodeNames,
    /// The ends that each node can be.
    pub sides: Vec<u8>,
    pub two_types: bool,
    pub prefixes: [String; 2],
}

impl Base {
    pub fn new(
        data: &Dataset,
        (given, request, snapshot): (Given, &Request, Option<&Snapshot>),
        adjacency: Adjacency,
        budget: &MemoryBudget,
    ) -> Result<Self> {
        let schema = &request.schema.unwrap_or(&data.schema).with_file_as_table();
        let lookup = Lookup::new(data)?;
        let mut layout = match snapshot {
            Some(snapshot) => snapshot.layout.clone(),
            None if schema.is_of_database() => Layout::of_database(std::iter::empty()),
            None if schema.is_of_tables() => Layout::of_tables(&schema.tables),
            None => Layout::of_arrays(&["edge_attr", "edge_weight"]),
        };
        // Only the rows tell what another one makes of an edge's weight, or of a node's summary.
        let sums = adjacency.weighted
            && (data.edges.has_values()
                || schema.tables.repeats.or(request.cleaning.repeats) == Some(Repeats::Sum));
        let has_held_edges = request.tables.held_edges.iter().any(Option::is_some);
        let needs_rows = snapshot.is_some() || (sums || data.edge_features > 1) && !has_held_edges;
        let edges = match given {
            Given::Tables(files) if needs_rows => {
                Some(tables::records(files, request, &layout, (&lookup, data.nodes()), budget)?)
            }
            Given::Arrays(mut store) if needs_rows => {
                let edges =
                    ArrayEdges::read(&mut store, data.nodes(), Destination::Scratch, budget)?;
                layout = edges.layout();
                Some(of_arrays(&edges, &[], &layout, data, budget)?)
            }
            Given::StoredArrays(arrays) => {
                let (edges, identities) = arrays.edges(data.nodes(), budget)?;
                Some(of_arrays(&edges, &identities, &layout, data, budget)?)
            }
            _ => None,
        };
        let (records, edge_encoder, listed) = match edges {
            Some(GivenEdges { records, encoder, listed }) => (Some(records), encoder, listed),
            None => (None, weight_alone(&layout, schema, data), Vec::new()),
        };

        let mut incoming = data.edges.kept(budget)?;
        if !adjacency.weighted {
            incoming.drop_values();
        }
        let outgoing = (!data.symmetric).then(|| transposed(&incoming, budget)).transpose()?;
        let shapes = data.input_shapes();
        let sequences = shapes
            .get(InputKind::Sequence)
            .and_then(|it| Some((layout.forms[NODES].find("x_seq")?, [it.steps, it.width])));
        let has_table = |name| snapshot.is_none_or(|it| it.find(name).is_some());
        let had_nodes = schema.file.is_none() || !schema.tables.nodes.columns.is_empty();
        let lister = [has_table("nodes") && had_nodes, has_table("features")];
        let repeats = request.cleaning.repeats.or(schema.tables.repeats);
        Ok(Self {
            nodes: data.nodes(),
            builder: NewNodeBuilder::new(data, adjacency)?,
            is_directed: request.cleaning.directed,
            repeats: repeats.unwrap_or(if edge_encoder.weight.is_some() {
                Repeats::Sum
            } else {
                Repeats::Max
            }),
            node_columns: node_columns(&layout, schema, data),
            labels: layout
                .forms
                .first()
                .map(|nodes| LabelColumns::new(nodes, schema))
                .unwrap_or_default(),
            lister: lister.iter().position(|&lists| lists),
            features: Features::of(data, budget)?,
            links: data.links.is_some().then(|| LinkBase::of(data)).transpose()?,
            layout,
            lookup,
            incoming,
            outgoing,
            records,
            listed,
            edge_encoder,
            sequences,
        })
    }

    /// The adjacency by the nodes at one `end`.
    pub fn edges(&self, end: usize) -> &SparseRows {
        self.outgoing.as_ref().filter(|_| end == 0).unwrap_or(&self.incoming)
    }

    /// Its entries as a source and as a target. A later node has none.
    #[inline]
    pub fn entries_of(&self, node: u32) -> [usize; 2] {
        [0, 1]
            .map(|end| if (node as usize) < self.nodes { self.edges(end).length(node) } else { 0 })
    }

    /// The same for its rows of edges.
    pub fn records_of(&self, node: u32) -> [usize; 2] {
        match &self.records {
            Some(records) if (node as usize) < self.nodes => records.counts(node),
            _ => self.entries_of(node),
        }
    }

    pub fn shape(&self) -> RecordShape {
        self.records.as_ref().map_or(RecordShape::default(), |records| records.shape)
    }

    /// Whether an edge may bring a node that no table lists, as nothing else is known of any.
    pub fn is_open(&self) -> bool {
        self.lookup.numbered().is_none() && self.node_columns[1].features.end == 0
    }

    pub fn bytes(&self) -> usize {
        let own =
            if let Own::Columns(rows) = &self.features.own { rows.resident_bytes() } else { 0 };
        let edges = self.outgoing.iter().chain([&self.incoming]).map(SparseRows::resident_bytes);
        own + edges.sum::<usize>()
            + self.records.as_ref().map_or(0, Records::resident_bytes)
            + self.listed.len()
    }
}

/// A column of arrays.
fn vector(name: &str, width: usize) -> Vec<Column> {
    Vec::from_iter(
        (width > 0).then(|| Column { name: name.into(), fitted: Fitted::Vector { width } }),
    )
}

fn node_columns(layout: &Layout, schema: &Schema, data: &Dataset) -> [RowEncoder; 2] {
    let Some(form) = layout.forms.get(NODES).filter(|_| !layout.is_database) else {
        return Default::default();
    };
    let width = if data.made_features { 0 } else { data.features.width() - data.edge_features };
    let columns = if schema.is_of_tables() { &schema.columns } else { &vector("x", width) };
    let nodes = RowEncoder::new(form, columns, (&schema.tables.nodes.columns, schema), 0);
    let features = RowEncoder::new(
        form,
        schema.file_columns(),
        (&schema.tables.features.columns, schema),
        nodes.features.end,
    );
    [nodes, features]
}

/// For edges whose rows are not kept.
fn weight_alone(layout: &Layout, schema: &Schema, data: &Dataset) -> EdgeEncoder {
    let of_arrays = (!schema.is_of_tables() && data.edges.has_values()).then_some("edge_weight");
    let weight = schema.weight().or(of_arrays).and_then(|name| {
        let mark = schema.tables.edges.columns.get(name).and_then(|spec| spec.decimal);
        Some((layout.forms.get(EDGES)?.find(name)?, mark.unwrap_or(Mark::Point)))
    });
    EdgeEncoder { weight, ..EdgeEncoder::default() }
}

/// Only those of a live graph have `identities`.
fn of_arrays(
    edges: &ArrayEdges,
    identities: &[u64],
    layout: &Layout,
    data: &Dataset,
    budget: &MemoryBudget,
) -> Result<GivenEdges> {
    let form = &layout.forms[EDGES];
    let weight = form.find("edge_weight").map(|column| (column, Mark::Point));
    let specs = (&data.schema.tables.edges.columns, &data.schema);
    let encoder = EdgeEncoder::new(weight, form, &vector("edge_attr", edges.width()), specs);
    let encoder = EdgeEncoder { are_amounts: are_amounts(edges.width()), ..encoder };
    let mut writer =
        RecordWriter::new(RecordShape::of(&encoder), edges.list.ids.len() / 2, budget)?;
    let mut identities = identities.iter().copied();
    edges.each(|pair, weight, values| {
        let features = Vec::from_iter((0..).zip(values.iter().copied()));
        writer.push((pair, weight, identities.next().unwrap_or(0)), &features, std::iter::empty())
    })?;
    Ok(GivenEdges { records: writer.finish(data.nodes())?, encoder, listed: Vec::new() })
}

impl Features {
    fn of(data: &Dataset, budget: &MemoryBudget) -> Result<Self> {
        let width = data.input_shapes().columns();
        let own = match () {
            () if width == 0 => Own::Nothing,
            () if !data.has_own_features() => Own::Made { buckets: data.schema.neighbours },
            () => Own::Columns(
                data.features.copied((budget.keeping(4 * data.features.bytes()), ""), budget)?,
            ),
        };
        let of_edges = data.edge_features.min(width);
        Ok(Self {
            own,
            widths: [width - of_edges, of_edges],
            scaling: data.features.scaling().clone(),
        })
    }
}

impl LinkBase {
    fn of(data: &Dataset) -> Result<Self> {
        let links = data.links.as_ref().expect("it is read for links");
        let side = |node| {
            SOURCE * u8::from(links.is_end(node, 0)) + TARGET * u8::from(links.is_end(node, 1))
        };
        Ok(Self {
            names: NodeNames::new(data.nodes(), data.ids.as_ref(), data.schema.ends.as_ref())?,
            sides: (0..data.nodes() as u32).map(side).collect(),
            two_types: links.two_types,
            prefixes: data
                .schema
                .ends
                .as_ref()
                .map(|ends| ends.prefixes.clone())
                .unwrap_or_default(),
        })
    }
}
