//! A graph as the user gave it, checked and cleaned.

use std::sync::Arc;

use bytemuck::cast_slice;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::census::Census;
use super::clean::{
    Cleaned, Cleaning, EDGES, check_weight_count, check_weights, clean_pairs, node_id,
};
use super::edge_summary::EDGE_SUMMARY;
use super::ids::Ids;
use super::labels::Labels;
use super::targets::GivenLabels;
use super::{GivenLinks, Links, Pair};
use crate::base::{Destination, Error, MemoryBudget, Progress, Result};
use crate::matrix::{FEATURES, FeatureRows, Features, Sequences, SparseRows};
use crate::schema::{Reasons, Schema};

/// Node ids are `u32`.
pub(crate) const MAX_NODES: usize = u32::MAX as usize;

/// How the note on features that were made from the edges starts.
pub const MADE_FEATURES: &str = "found no features, so made";

/// What a reader has to say, beside its notes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Remarks {
    /// Each thing that was left out, or replaced.
    pub warnings: Vec<String>,
    /// Why the schema is as it is.
    pub reasons: Reasons,
    /// Whether the data is of a benchmark that is scored by ROC AUC.
    #[serde(default)]
    pub is_ranked: bool,
    /// Of a database.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub census: Option<Census>,
    /// Of a live graph whose nodes are known by their numbers: the [`Dataset::numbering`] that it began with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub numbering: Option<u64>,
}

/// Edges, features and labels. The nodes of tables are in the order of their ids, so that the order
/// of the rows changes nothing. All others are in the user's order.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// A row is a target, and its columns are the sources. No repeats; given self-loops are kept.
    /// In a database, a value has a bit for each relation of its edge.
    pub edges: SparseRows,
    /// Whether `edges` equals its transpose.
    pub symmetric: bool,
    /// One row for each node.
    pub features: FeatureRows,
    /// Whether the data had no features, so that they were made from the edges.
    pub made_features: bool,
    /// How many of the features, at their end, [`Dataset::append_edge_features`] has made.
    pub edge_features: usize,
    /// Whether it has found that most nodes have more edges in one direction than in the other.
    pub is_one_way: bool,
    /// What it makes them of, if the data had a list of edges that was summarised.
    pub edge_summary: Option<FeatureRows>,
    /// If the data has any.
    pub sequences: Option<Sequences>,
    /// Each node's labels, and the splits.
    pub labels: Labels,
    /// The user's ids, where nodes are not known by their numbers.
    pub ids: Option<Ids>,
    /// How tables became its features, and the names of its classes.
    pub schema: Schema,
    /// Once [`Dataset::split_links`] has run.
    pub links: Option<Arc<Links>>,
    pub(super) given_links: Option<GivenLinks>,
    /// Whether the model learns a row for each id, so that it needs no made features.
    pub learns_ids: bool,
    /// Each cleaning decision with its count, for printing.
    pub notes: Vec<String>,
    /// What else reading its tables found.
    pub remarks: Remarks,
    loops: u64,
    /// Without and with added self-loops.
    mean_log_degrees: [f32; 2],
    /// Of the edges without and with their weights, and of the features with any sequences and ids.
    hashes: [u64; 3],
    summary_hash: u64,
}

impl Dataset {
    /// Checks and cleans a graph in memory. An edge is (source, target).
    pub fn new(
        nodes: usize,
        edges: &[(u32, u32)],
        weights: Option<&[f32]>,
        directed: bool,
        features: Features,
        labels: Labels,
    ) -> Result<Dataset> {
        check_nodes(nodes).map_err(|cause| Error::invalid("the graph", cause))?;
        for (edge, &(source, target)) in edges.iter().enumerate() {
            node_id(edge, source.max(target).into(), nodes)
                .map_err(|cause| Error::invalid("edges", cause))?;
        }
        if let Some(weights) = weights {
            check_weight_count(weights.len(), edges.len())
                .and_then(|()| check_weights(weights, 0))
                .map_err(|cause| Error::invalid("weights", cause))?;
        }
        features.check(nodes).map_err(|cause| Error::invalid("features", cause))?;
        labels.check(nodes)?;
        let cleaning = Cleaning::new(directed).of_arrays(weights.is_some());
        let cleaned = clean_pairs(nodes, edges, weights, cleaning)?;
        Ok(Content::new(cleaned, Some(features.into()))?.with_labels(labels))
    }

    /// Gives each node a sequence.
    pub fn with_sequences(mut self, sequences: Sequences) -> Result<Dataset> {
        sequences.check(self.nodes()).map_err(|cause| Error::invalid("sequences", cause))?;
        self.hashes[2] ^= sequences.hash()?;
        Ok(Dataset { sequences: Some(sequences), ..self })
    }

    /// Forgets all that was computed from its edges, of which some are now `held` out.
    pub(super) fn replace_edges(&mut self, edges: SparseRows, held: &[Vec<Pair>; 2]) -> Result<()> {
        let Measures { hashes: [structure, weights], loops, mean_log_degrees } =
            Measures::of(&edges)?;
        let with = |hash, pairs: &Vec<Pair>| XxHash3_64::oneshot_with_seed(hash, cast_slice(pairs));
        self.hashes = [structure, weights, held.iter().fold(self.hashes[2], with)];
        self.loops = loops;
        self.mean_log_degrees = mean_log_degrees;
        self.edge_summary = None;
        if self.made_features {
            self.features = FeatureRows::from_degrees(&edges);
        }
        self.edges = edges;
        Ok(())
    }

    /// The number of nodes.
    pub fn nodes(&self) -> usize {
        self.edges.rows()
    }

    /// Where the nodes of each type start, and those of the last end. A plain graph has one type.
    pub fn type_bounds(&self) -> Vec<u32> {
        self.remarks.census.as_ref().map_or(vec![0, self.nodes() as u32], |it| it.bounds.clone())
    }

    /// The number of the first nodes, which are those that are predicted.
    pub fn predicted_nodes(&self) -> usize {
        self.type_bounds()[1] as usize
    }

    /// The number of directed entries, without self-loops.
    pub fn edge_count(&self) -> u64 {
        self.edges.entries() - self.loops
    }

    /// A hash of the edges, weights, features, sequences, labels and given splits as they were
    /// read. It is the same in memory and in files, and scaling does not change it.
    pub fn fingerprint(&self) -> u64 {
        let of_summary = if self.edge_features > 0 { self.summary_hash } else { 0 };
        XxHash3_64::oneshot_with_seed(self.labels.hash() ^ of_summary, cast_slice(&self.hashes))
    }

    /// A hash of which edges exist, whatever their weights.
    pub fn structure_hash(&self) -> u64 {
        self.hashes[0]
    }

    /// The same in two graphs whose nodes' numbers mean the same.
    pub fn numbering(&self) -> u64 {
        self.remarks.numbering.unwrap_or(self.structure_hash())
    }

    /// The memory that this holds now.
    pub fn resident_bytes(&self) -> usize {
        let sequences = self.sequences.as_ref().map_or(0, Sequences::resident_bytes);
        self.edges.resident_bytes()
            + self.features.resident_bytes()
            + sequences
            + self.edge_summary.as_ref().map_or(0, FeatureRows::resident_bytes)
            + self.labels.bytes()
            + self.links.as_ref().map_or(0, |links| links.resident_bytes())
            + self.ids.as_ref().map_or(0, |ids| 4 * ids.nodes.len())
    }

    /// The mean of ln(d + 1) over the in-degrees d, with `self_loops` added or not.
    pub fn mean_log_degree(&self, self_loops: bool) -> f32 {
        self.mean_log_degrees[usize::from(self_loops)]
    }
}

/// Data that is cleaned, but not yet read for a task.
pub(crate) type Imported = (Content, GivenLabels);

/// A [`Dataset`] but for its labels, with all that takes a pass over its edges or features.
pub(crate) struct Content {
    pub cleaned: Cleaned,
    pub features: Option<FeatureRows>,
    pub edge_summary: Option<FeatureRows>,
    /// Apart from the others, as only some models read the summary.
    pub summary_hash: u64,
    pub sequences: Option<Sequences>,
    pub ids: Option<Ids>,
    pub schema: Schema,
    pub remarks: Remarks,
    pub links: Option<GivenLinks>,
    pub hashes: [u64; 3],
    loops: u64,
    mean_log_degrees: [f32; 2],
}

impl Content {
    pub fn new(cleaned: Cleaned, features: Option<FeatureRows>) -> Result<Content> {
        let _step = Progress::step("hashing the data", 1 + u64::from(features.is_some()));
        let Measures { hashes: [structure, weights], loops, mean_log_degrees } =
            Measures::of(&cleaned.edges)?;
        let hashes = [structure, weights, features.as_ref().map_or(Ok(0), FeatureRows::hash)?];
        let (sequences, ids, schema, remarks, links) = Default::default();
        Ok(Content {
            cleaned,
            features,
            edge_summary: None,
            summary_hash: 0,
            sequences,
            ids,
            schema,
            remarks,
            links,
            hashes,
            loops,
            mean_log_degrees,
        })
    }

    pub fn with_sequences(mut self, sequences: Option<Sequences>) -> Result<Content> {
        self.hashes[2] ^= sequences.as_ref().map_or(Ok(0), Sequences::hash)?;
        Ok(Content { sequences, ..self })
    }

    pub fn with_edge_summary(self, edge_summary: Option<FeatureRows>) -> Result<Content> {
        let summary_hash = edge_summary.as_ref().map_or(Ok(0), FeatureRows::hash)?;
        Ok(Content { edge_summary, summary_hash, ..self })
    }

    pub fn with_names(mut self, ids: Option<Ids>, schema: Schema) -> Result<Content> {
        self.hashes[2] ^= ids.as_ref().map_or(Ok(0), Ids::hash)?;
        Ok(Content { ids, schema, ..self })
    }

    pub fn with_links(self, links: Option<GivenLinks>) -> Content {
        Content { links, ..self }
    }

    pub fn with_remarks(self, remarks: Remarks) -> Content {
        Content { remarks, ..self }
    }

    /// The same content in `destination`. Only a folder needs the ids, which are read once at most.
    pub fn moved(mut self, destination: Destination, budget: &MemoryBudget) -> Result<Content> {
        if !matches!((destination, self.cleaned.edges.in_memory()), (Destination::Memory, Some(_)))
        {
            self.cleaned.edges = self.cleaned.edges.copied((destination, EDGES), budget)?;
            let features =
                self.features.map(|features| features.copied((destination, FEATURES), budget));
            self.features = features.transpose()?;
            let summary =
                self.edge_summary.map(|it| it.copied((destination, EDGE_SUMMARY), budget));
            self.edge_summary = summary.transpose()?;
            self.sequences =
                self.sequences.map(|all| all.moved(destination, budget)).transpose()?;
        }
        if let Destination::Folder(_) = destination {
            self.ids = self.ids.map(|ids| ids.copied(destination, budget)).transpose()?;
        }
        Ok(self)
    }

    pub fn with_labels(self, labels: Labels) -> Dataset {
        let Content {
            cleaned,
            features,
            edge_summary,
            summary_hash,
            sequences,
            ids,
            schema,
            remarks,
            links,
            hashes,
            loops,
            mean_log_degrees,
        } = self;
        let Cleaned { edges, directed, mut notes, .. } = cleaned;
        let symmetric = directed != Some(true) && schema.types().is_none();
        let made_features = features.is_none();
        let features = features.unwrap_or_else(|| FeatureRows::from_degrees(&edges));
        if made_features {
            notes.push(format!("{MADE_FEATURES} {} from each node's in-degree", features.width()));
        }
        if labels.classes > 1 && labels.are_one_hot() {
            notes
                .push("each node has exactly one label; task=classes reads them as classes".into());
        }
        Dataset {
            edges,
            symmetric,
            features,
            made_features,
            edge_features: 0,
            is_one_way: false,
            edge_summary,
            summary_hash,
            sequences,
            labels,
            ids,
            schema,
            remarks,
            links: None,
            given_links: links,
            learns_ids: false,
            notes,
            loops,
            mean_log_degrees,
            hashes,
        }
    }
}

/// What one pass over the edges tells.
struct Measures {
    hashes: [u64; 2],
    loops: u64,
    mean_log_degrees: [f32; 2],
}

impl Measures {
    fn of(edges: &SparseRows) -> Result<Measures> {
        // Most degrees are small.
        let logs = Vec::from_iter((0..1024).map(|degree| f64::from(degree).ln_1p()));
        let log =
            |degree: usize| logs.get(degree).copied().unwrap_or_else(|| (degree as f64).ln_1p());
        let (mut loops, mut sums) = (0, [0.0; 2]);
        let hashes = edges.hashes(|band| {
            for row in band.rows() {
                let degree = band.span(row).len();
                let has_loop = band.has_loop(row);
                loops += u64::from(has_loop);
                sums[0] += log(degree);
                sums[1] += log(degree + usize::from(!has_loop));
            }
        })?;
        let mean_log_degrees = sums.map(|sum| (sum / edges.rows() as f64) as f32);
        Ok(Measures { hashes, loops, mean_log_degrees })
    }
}

pub(crate) fn check_nodes(nodes: usize) -> Result<(), String> {
    match nodes {
        0 => Err("has no nodes".into()),
        1..=MAX_NODES => Ok(()),
        _ => Err(format!("has {nodes} nodes, and the limit is {MAX_NODES}")),
    }
}
