//! Features for nodes that have none: a node's in-degree, and who its neighbours are.
//!
//! Neighbours go by their ids, so a feature means the same in a later export.

use super::clean::Cleaned;
use crate::base::{Home, Result, Room};
use crate::matrix::{
    Band, Csr, DEGREE_BUCKETS, FEATURES, FeatureRows, Form, RowsWriter, degree_bucket,
};
use crate::schema::{Encoding, bucket};

/// A smaller graph gets about one for each node.
const MOST_BUCKETS: usize = 1 << 14;

/// Chooses the number of buckets, unless `encoding` has one.
pub(crate) fn from_neighbours<Id: AsRef<str>>(
    Cleaned { edges, notes, .. }: &mut Cleaned,
    id: impl Fn(u32) -> Id,
    encoding: &mut Encoding,
    home: Home,
    room: &Room,
) -> Result<FeatureRows> {
    if encoding.neighbours == 0 {
        encoding.neighbours = edges.rows().next_power_of_two().min(MOST_BUCKETS);
    }
    let (nodes, width) = (edges.rows(), encoding.width());
    notes.push(format!(
        "there are no features, so made {width} from each node's in-degree and neighbours"
    ));
    let of_node = Vec::from_iter(
        (0..nodes as u32).map(|node| bucket(id(node).as_ref(), encoding.neighbours) as u16),
    );
    let mut rows = RowsWriter::new((nodes, width), true, edges.entries(), (home, FEATURES), room)?;
    let (mut made, mut buckets) = (Csr::reserved(0, false), Vec::new());
    edges.scan(|band| {
        // In a loop of their own, these reads from all over memory overlap.
        buckets.clear();
        buckets.extend(band.columns.iter().map(|&source| of_node[source as usize]));
        made.reshape(&[0]);
        for node in band.rows() {
            let sources = band.row(node).iter().zip(&buckets[band.span(node)]);
            let others = sources.filter(|(source, _)| **source as usize != node);
            made.columns.push(degree_bucket(band.span(node).len() as u64));
            made.columns
                .extend(others.map(|(_, &bucket)| DEGREE_BUCKETS as u32 + u32::from(bucket)));
            made.offsets.push(made.columns.len() as u64);
        }
        made.merge_repeats(f32::max);
        let mut values = Vec::with_capacity(made.columns.len());
        for (node, ends) in band.rows().zip(made.offsets.windows(2)) {
            values.push(1.0);
            values.resize(ends[1] as usize, neighbour_value(band.span(node).len()));
        }
        rows.push(Band { values: Some(&values), ..made.band() })
    })?;
    Ok(FeatureRows::new(Form::Sparse(rows.finish())))
}

/// What a node of this in-degree has in each neighbour's bucket.
pub(crate) fn neighbour_value(degree: usize) -> f32 {
    (degree as f32).sqrt().recip()
}
