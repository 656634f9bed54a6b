//! PPI (Zitnik and Leskovec 2017), as DGL serves it. As in PyGAS, the graphs of one role are one
//! graph, without self-loops.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Target, labels};
use crate::base::{Error, Result};
use crate::dataset::{EdgeWriter, Imported, check_nodes, node_id};
use crate::source::{Array, json, read_matrix};

/// NetworkX's node-link form.
#[derive(Deserialize)]
struct Graph {
    #[serde(default)]
    directed: bool,
    links: Vec<Link>,
}

#[derive(Deserialize)]
struct Link {
    source: u32,
    target: u32,
}

pub(super) fn files(folder: &Path, graph: usize) -> [PathBuf; 3] {
    let role = ["train", "valid", "test"][graph];
    ["graph.json", "feats.npy", "labels.npy"].map(|name| folder.join(format!("{role}_{name}")))
}

pub(super) fn read(folder: &Path, graph: usize, target: Target) -> Result<Imported> {
    let [graph, feats, labels_file] = &files(folder, graph);
    let features = read_matrix(feats, target.destination, target.budget)?;
    let nodes = features.rows();
    check_nodes(nodes).map_err(|cause| Error::invalid(feats.display(), cause))?;
    let labels =
        labels(nodes, Array::of_file(labels_file)?.floats()?, Vec::new(), [labels_file; 2])?;

    target.check_budget(graph.metadata().map_or(0, |metadata| metadata.len()), graph)?;
    let Graph { directed, links } = json::read(graph, "a graph with a list of links")?;
    let mut edges = EdgeWriter::new(false, target.destination, target.budget)?;
    for (edge, Link { source, target }) in links.into_iter().enumerate() {
        node_id(edge, source.max(target).into(), nodes)
            .map_err(|cause| Error::invalid(graph.display(), cause))?;
        let both = [[source, target], [target, source]];
        let count = if source == target { 0 } else { 2 - usize::from(directed) };
        both[..count].iter().try_for_each(|&ends| edges.push(ends, None))?;
    }
    Ok((target.content(nodes, edges.finish()?, Some((features, feats)))?, labels))
}
