//! Features for nodes that have none: a node's in-degree, and who its neighbours are.
//!
//! Neighbours go by their ids, so a feature means the same in a later export.

use std::ops::Range;

use rayon::prelude::*;

use super::clean::Cleaned;
use crate::base::{Destination, MemoryBudget, Result};
use crate::matrix::{
    Band, Csr, DEGREE_BUCKETS, FEATURES, FeatureRows, Form, RowsWriter, degree_bucket,
};
use crate::schema::{Schema, bucket};

/// A smaller graph gets about one for each node.
const MOST_BUCKETS: usize = 1 << 14;

/// The rows that one thread makes at a time.
const PIECE: usize = 4096;

/// `ids` has each node with its id. Chooses the number of buckets, unless `schema` has one.
pub(crate) fn from_neighbours<Id: AsRef<str>>(
    Cleaned { edges, notes, .. }: &mut Cleaned,
    ids: impl Iterator<Item = (u32, Id)>,
    schema: &mut Schema,
    destination: Destination,
    budget: &MemoryBudget,
) -> Result<FeatureRows> {
    if schema.neighbours == 0 {
        schema.neighbours = edges.rows().next_power_of_two().min(MOST_BUCKETS);
    }
    let nodes = edges.rows();
    let width = schema.width();
    notes.push(format!(
        "there are no features, so made {width} from each node's in-degree and neighbours"
    ));
    let mut of_node = vec![0; nodes];
    ids.for_each(|(node, id)| {
        of_node[node as usize] = bucket(id.as_ref(), schema.neighbours) as u16
    });
    let mut rows =
        RowsWriter::new((nodes, width), true, edges.entries(), (destination, FEATURES), budget)?;
    edges.scan(|band| {
        let pieces = Vec::from_iter(band.rows().step_by(PIECE));
        let piece =
            |&first: &usize| features(band, first..band.rows().end.min(first + PIECE), &of_node);
        let made: Vec<Csr> = pieces.par_iter().map(piece).collect();
        made.iter().try_for_each(|made| rows.push(made.band()))
    })?;
    Ok(FeatureRows::new(Form::Sparse(rows.finish())))
}

/// The rows of these `nodes` of a `band` of edges, where each node has the bucket `of_node`.
fn features(band: Band, nodes: Range<usize>, of_node: &[u16]) -> Csr {
    let span = band.span(nodes.start).start..band.span(nodes.end - 1).end;
    // In a loop of their own, these reads from all over memory overlap.
    let buckets = Vec::from_iter(band.columns[span.clone()].iter().map(|&it| of_node[it as usize]));
    let mut made = Csr::reserved(span.len() + nodes.len(), false);
    let mut row = Vec::new();
    let mut values = Vec::with_capacity(made.columns.capacity());
    for node in nodes {
        let degree = band.span(node).len();
        let sources = band.row(node).iter().zip(&buckets[band.span(node).start - span.start..]);
        let others = sources.filter(|(source, _)| **source as usize != node);
        row.clear();
        row.extend(others.map(|(_, &bucket)| DEGREE_BUCKETS as u32 + u32::from(bucket)));
        row.sort_unstable();
        row.dedup();
        made.columns.push(degree_bucket(degree as u64));
        made.columns.extend_from_slice(&row);
        made.offsets.push(made.columns.len() as u64);
        values.push(1.0);
        values.resize(made.columns.len(), neighbour_value(degree));
    }
    Csr { values: Some(values), ..made }
}

/// What a node of this in-degree has in each neighbour's bucket.
pub(crate) fn neighbour_value(degree: usize) -> f32 {
    (degree as f32).sqrt().recip()
}
