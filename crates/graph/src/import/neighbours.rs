//! Features for nodes that have none: a node's in-degree, and who its neighbours are.
//!
//! Neighbours go by their ids, so a feature means the same in a later export.

use super::FeatureWriter;
use crate::clean::Cleaned;
use crate::encoding::bucket;
use crate::features::{DEGREE_BUCKETS, degree_bucket};
use crate::values::Home;
use crate::{Encoding, FeatureRows, Result, Room};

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
    let column_of = |node| DEGREE_BUCKETS as u32 + bucket(id(node).as_ref(), encoding.neighbours);
    let (column_of, mut entries) = (Vec::from_iter((0..nodes as u32).map(column_of)), Vec::new());
    let mut writer =
        FeatureWriter::new([nodes, width], edges.entries() + nodes as u64, home, room)?;
    edges.scan(|band| {
        band.rows().try_for_each(|node| {
            let sources = band.row(node);
            let share = (sources.len() as f32).sqrt().recip();
            let others = sources.iter().filter(|&&source| source as usize != node);
            entries.push((degree_bucket(sources.len() as u64), 1.0));
            entries.extend(others.map(|&source| (column_of[source as usize], share)));
            writer.push(&mut entries)
        })
    })?;
    writer.finish()
}
