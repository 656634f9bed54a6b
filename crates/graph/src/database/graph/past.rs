//! What a row's past comes to, as features. Trees can read these, and no edges.

use super::links::Timeline;
use crate::base::Result;
use crate::columns::Part;
use crate::database::table::{DAY, days};
use crate::matrix::Entry;
use crate::schema::{LATEST, RECENT_DAYS};

/// The nodes whose pasts are read at a time.
const PIECE: usize = 1024;

/// The means of some `features` of a `part`, over each node's latest rows.
pub(super) struct Means<'a> {
    /// Where they go.
    pub first: u32,
    pub part: &'a Part,
    pub features: &'a [u32],
    pub timeline: Box<dyn Fn(usize) -> Timeline<'a> + 'a>,
}

impl Means<'_> {
    /// Adds those of each of the `nodes` to its row.
    pub fn add(&self, nodes: &[u32], rows: &mut [Vec<Entry>]) -> Result<()> {
        let width = self.features.len();
        for (nodes, rows) in nodes.chunks(PIECE).zip(rows.chunks_mut(PIECE)) {
            let timelines =
                Vec::from_iter(nodes.iter().map(|&node| (self.timeline)(node as usize)));
            let mut ids = Vec::from_iter(timelines.iter().flat_map(|it| self.rows_of(it)));
            ids.sort_unstable();
            ids.dedup();
            let values = self.values(&ids)?;
            for (timeline, row) in timelines.iter().zip(rows) {
                let latest = self
                    .rows_of(timeline)
                    .map(|id| &values[ids.partition_point(|&it| it < id) * width..]);
                push_means(latest, width, self.first, row);
            }
        }
        Ok(())
    }

    /// In the part, from the latest.
    fn rows_of(&self, timeline: &Timeline) -> impl Iterator<Item = u32> {
        timeline.latest_rows().map(|node| self.part.row_of_node[node])
    }

    /// The features of these rows, densely.
    fn values(&self, ids: &[u32]) -> Result<Vec<f32>> {
        let mut values = vec![0.0; ids.len() * self.features.len()];
        for (entries, values) in
            self.part.rows.entries(ids)?.into_iter().zip(values.chunks_mut(self.features.len()))
        {
            pick(entries, self.features, values);
        }
        Ok(values)
    }
}

/// Adds the means of so many values over each number of the `latest` rows, as features from number `first` on.
pub(crate) fn push_means<'a>(
    mut latest: impl Iterator<Item = &'a [f32]>,
    width: usize,
    first: u32,
    row: &mut Vec<Entry>,
) {
    let (mut sums, mut count) = (vec![0.0; width], 0);
    for (window, most) in LATEST.into_iter().enumerate() {
        for values in latest.by_ref().take(most - count) {
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
            count += 1;
        }
        let means = (first + (window * width) as u32..)
            .zip(sums.iter().map(|sum| sum / count.max(1) as f32));
        row.extend(means.filter(|entry| entry.1 != 0.0));
    }
}

/// Writes the `features` among a row's `entries` to their places in `values`.
pub(crate) fn pick(entries: Vec<Entry>, features: &[u32], values: &mut [f32]) {
    for (feature, value) in entries {
        features.binary_search(&feature).into_iter().for_each(|at| values[at] = value);
    }
}

/// An age a is given as 1 / (1 + a), so that no row at all is like a very old one.
pub(crate) fn summarise(timeline: Timeline, now: i64, put: &mut dyn FnMut(usize, f64)) {
    let count =
        |first: usize| (timeline.times.len() - first - usize::from(timeline.own.is_some())) as f64;
    let nearness =
        |at: Option<usize>| at.map_or(0.0, |at| (1.0 + days(now - timeline.times[at])).recip());
    let oldest = (0..timeline.times.len()).find(|&at| Some(at) != timeline.own);
    let ages = LATEST
        .map(|rank| timeline.latest().nth(rank - 1))
        .into_iter()
        .chain([oldest])
        .map(nearness);
    let recent = RECENT_DAYS
        .map(|span| timeline.times.partition_point(|&time| time <= now.saturating_sub(span * DAY)));
    let counts = [0].into_iter().chain(recent).map(|first| count(first).ln_1p());
    ages.chain(counts).enumerate().for_each(|(place, value)| put(place, value));
}
