//! Columns that alone all but give the label away. They are mostly filled in after it is known.

use std::ops::Range;

use halograph_graph::{Dataset, LabelKind};

use crate::base::Result;
use crate::objectives::target;

/// The most training nodes that are looked at, and the least that tell anything.
const MOST: usize = 4096;
const LEAST: usize = 100;
/// Further outputs and columns are not looked at.
const MOST_OUTPUTS: usize = 64;
const MOST_COLUMNS: usize = 1024;
/// The columns whose values are held at one time.
const AT_A_TIME: usize = 32;
/// The share of the label's variance that a leak explains.
const EXPLAINED: f64 = 0.95;

/// The features of one column, or of one direction of a column of the edges.
struct Probe {
    name: String,
    features: Range<usize>,
    /// The number of edges in that direction. Nodes that have none say nothing of the column.
    edges: Option<usize>,
}

/// A warning for each. A node's label is guessed as that of the node with the nearest value of the column.
pub(super) fn warnings(data: &Dataset, train: &[u32]) -> Result<Vec<String>> {
    let mut nodes =
        Vec::from_iter(train.iter().copied().step_by(train.len().div_ceil(MOST).max(1)));
    // Among equal values the order must be chance, as nodes are often listed by their labels.
    nodes.sort_by_key(|node| node.wrapping_mul(0x9e37_79b9));
    let mut leaks = Vec::new();
    for probes in probes(data).chunks(AT_A_TIME) {
        let mut keyed = vec![Vec::new(); probes.len()];
        for some in nodes.chunks(64) {
            for (row, &node) in data.features.entries(some)?.iter().zip(some) {
                for (keyed, probe) in keyed.iter_mut().zip(probes) {
                    keyed.extend(probe.key(row).map(|key| (key, node)));
                }
            }
        }
        for (probe, mut keyed) in probes.iter().zip(keyed).filter(|(_, keyed)| keyed.len() >= LEAST)
        {
            keyed.sort_by(|(a, _), (b, _)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
            let sorted = Vec::from_iter(keyed.into_iter().map(|(_, node)| node));
            leaks.extend((explained(data, &sorted) >= EXPLAINED).then(|| probe.name.clone()));
        }
    }
    leaks.dedup();
    let advice = "if it is known only once the label is, leave it out with ignore=";
    Ok(leaks
        .iter()
        .map(|name| format!("{name:?} alone all but gives the label away; {advice}"))
        .collect())
}

fn probes(data: &Dataset) -> Vec<Probe> {
    let columns = data.named_columns();
    let directions = columns.iter().find(|column| column.features.len() == 2);
    let mut all = Vec::new();
    for column in columns.iter().filter(|column| column.is_narrow()).take(MOST_COLUMNS) {
        let counts = directions.filter(|&it| column.features.len() == 2 && it != column);
        for (direction, features) in column.features.iter().cloned().enumerate() {
            let edges = counts.map(|counts| counts.features[direction].start);
            all.push(Probe { name: column.name.clone(), features, edges });
        }
    }
    all
}

impl Probe {
    /// What sorts a `row`: which of the further features are set, and then the value of the first.
    fn key(&self, row: &[(u32, f32)]) -> Option<(u64, f32)> {
        let mut key = (0, 0.0);
        let from = row.partition_point(|entry| (entry.0 as usize) < self.features.start);
        for &(feature, value) in
            row[from..].iter().take_while(|entry| (entry.0 as usize) < self.features.end)
        {
            match feature as usize - self.features.start {
                0 => key.1 = value,
                further => key.0 |= 1 << further,
            }
        }
        self.edges
            .is_none_or(|edges| row.iter().any(|entry| entry.0 as usize == edges))
            .then_some(key)
    }
}

/// 1 − the squared distances between the labels of successive `nodes`, over those of any two.
fn explained(data: &Dataset, nodes: &[u32]) -> f64 {
    let labels = &data.labels;
    let sums = |column: usize| {
        let all = Vec::from_iter(
            nodes
                .iter()
                .map(|&node| f64::from(target(labels, node, column)))
                .filter(|it| !it.is_nan()),
        );
        let mean = all.iter().sum::<f64>() / all.len().max(1) as f64;
        let near: f64 = all.windows(2).map(|pair| (pair[0] - pair[1]).powi(2)).sum();
        (near, 2.0 * all.iter().map(|label| (label - mean).powi(2)).sum::<f64>())
    };
    let all = (0..labels.classes.min(MOST_OUTPUTS)).map(sums);
    let share = |(near, any): (f64, f64)| if any > 0.0 { 1.0 - near / any } else { 0.0 };
    match labels.task {
        LabelKind::Classes => share(all.fold((0.0, 0.0), |sum, it| (sum.0 + it.0, sum.1 + it.1))),
        _ => all.map(share).fold(0.0, f64::max),
    }
}
