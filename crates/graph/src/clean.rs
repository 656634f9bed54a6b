//! From a list of edges to a matrix without repeats, whose rows are the targets.

use std::borrow::Cow;

use crate::Csr;

pub(crate) struct Cleaned {
    pub edges: Csr,
    pub symmetric: bool,
    pub notes: Vec<String>,
}

/// Cleans checked (source, target) pairs. An owned list is freed as early as possible.
pub(crate) fn clean(
    nodes: usize,
    list: Cow<[(u32, u32)]>,
    weights: Option<Cow<[f32]>>,
    directed: bool,
) -> Cleaned {
    let (given, weighted) = (list.len(), weights.is_some());
    let entries = list.iter().enumerate().map(|(at, &(source, target))| {
        (target, source, weights.as_ref().map_or(1.0, |weights| weights[at]))
    });
    let mut edges = Csr::from_entries(nodes, nodes, weighted, entries);
    drop((list, weights));
    edges.coalesce(f32::max);

    let mut notes = Vec::new();
    let distinct = edges.columns.len();
    if distinct < given {
        let kept = if weighted { ", keeping the largest weight" } else { "" };
        notes.push(format!("merged {} repeated edges{kept}", given - distinct));
    }
    let symmetric = edges.is_symmetric();
    if !symmetric && !directed {
        let both = with_reverses(edges.entries(), nodes, weighted);
        let added = both.columns.len() - distinct;
        if added > 0 {
            notes.push(format!(
                "added the reverse of {added} edges; directed=true keeps them one-way"
            ));
        }
        let raised = if weighted { raised_weights(&edges, &both) } else { 0 };
        if raised > 0 {
            notes.push(format!("gave {raised} edges the larger weight of their reverse"));
        }
        edges = both;
    }
    match edges.loops() {
        0 => {}
        loops => notes.push(format!("kept {loops} self-loops")),
    }
    Cleaned { edges, symmetric: symmetric || !directed, notes }
}

/// The symmetric matrix of these entries and their reverses, each pair with its largest weight.
pub(crate) fn with_reverses(
    entries: impl Iterator<Item = (u32, u32, f32)> + Clone,
    nodes: usize,
    weighted: bool,
) -> Csr {
    let reverses = entries.clone().map(|(row, column, value)| (column, row, value));
    let mut both = Csr::from_entries(nodes, nodes, weighted, entries.chain(reverses));
    both.coalesce(f32::max);
    both
}

/// Counts the entries of `before` that are larger in `after`, which holds them all.
fn raised_weights(before: &Csr, after: &Csr) -> usize {
    let mut after = after.entries();
    let raised = |&(row, column, old): &(u32, u32, f32)| {
        after.find(|entry| (entry.0, entry.1) == (row, column)).is_some_and(|(.., new)| new > old)
    };
    before.entries().filter(raised).count()
}

/// Checks one end of edge number `edge`.
#[inline]
pub(crate) fn node_id(edge: usize, id: f64, nodes: usize) -> Result<u32, String> {
    #[cold]
    fn missing(edge: usize, id: f64, nodes: usize) -> String {
        format!(
            "edge {edge} names node {id}, which does not exist: ids are whole numbers from 0 to {}",
            nodes - 1
        )
    }
    let node = id as u32;
    if f64::from(node) == id && (node as usize) < nodes {
        Ok(node)
    } else {
        Err(missing(edge, id, nodes))
    }
}

/// Checks that `weights` fit a list of `edges` edges.
pub(crate) fn check_weights(weights: &[f32], edges: usize) -> Result<(), String> {
    if weights.len() != edges {
        return Err(format!(
            "has {} weights, but there are {edges} edges; the lengths must agree",
            weights.len()
        ));
    }
    match weights.iter().position(|weight| !(0.0..f32::INFINITY).contains(weight)) {
        Some(edge) => Err(format!(
            "edge {edge} has the weight {}; weights must be finite and not negative",
            weights[edge]
        )),
        None => Ok(()),
    }
}
