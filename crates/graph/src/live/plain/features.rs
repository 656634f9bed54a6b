//! A node's features as they are now. They have the bits that reading all tables would give them.

use std::collections::BTreeMap;

use super::PlainGraph;
use super::base::{Features, Own};
use crate::base::Result;
use crate::batch::made_features;
use crate::columns::standardised;
use crate::dataset::{Statistics, newest_day, push_edge_features, push_half};
use crate::live::effect::Work;
use crate::matrix::{self, Csr, Entry, FeatureRows};
use crate::schema::bucket;

impl PlainGraph {
    /// For each column of dates of the edges, the day that it counts from.
    pub(super) fn newest_days(&self) -> Vec<f64> {
        let newest = |(column, first): (usize, &BTreeMap<i64, i64>)| {
            let mut days = first.clone();
            for changes in self.changes.both() {
                let changed = changes.days.range((column, i64::MIN)..=(column, i64::MAX));
                changed.for_each(|(&(_, day), count)| *days.entry(day).or_default() += count);
            }
            let all = days.values().sum::<i64>() as u64;
            newest_day(days.into_iter().rev().map(|(day, count)| (day, count as u64)), all)
        };
        self.base.records.iter().flat_map(|records| &records.days).enumerate().map(newest).collect()
    }

    /// The features that a node with these `neighbours` would get, if it has no columns of its own.
    pub fn made_features(&self, node: u32, neighbours: &[u32]) -> Option<Vec<(u32, f32)>> {
        let Own::Made { buckets } = self.base.features.own else { return None };
        let bucket_of = |&other: &u32| match self.added_id(other) {
            Some(id) => bucket(id, buckets) as u16,
            None => self.base.builder.buckets[other as usize],
        };
        let others = neighbours.iter().filter(|&&other| buckets > 0 && other != node);
        Some(made_features(neighbours.len(), others.map(bucket_of)))
    }

    pub(super) fn scaled_features(&self, nodes: &[u32], work: &Work) -> Result<Vec<Vec<Entry>>> {
        let Features { own, widths: [width, of_edges], scaling } = &self.base.features;
        let mut rows = self.own_features(nodes)?;
        match own {
            Own::Nothing => return Ok(rows),
            Own::Columns(_) => {}
            Own::Made { .. } => {
                let edges = self.neighbours(nodes, 1, work)?;
                rows = nodes
                    .iter()
                    .enumerate()
                    .filter_map(|(at, &node)| self.made_features(node, edges.row(at)))
                    .collect();
            }
        }
        let days = self.newest_days();
        for (&node, row) in nodes.iter().zip(&mut rows).filter(|_| *of_edges > 0) {
            let mut summary =
                if *of_edges > 1 { self.summary(node, &days, work)? } else { Vec::new() };
            summary.resize(of_edges - 1, 0.0);
            push_edge_features(self.degree_as(node, 1), &mut summary, *width as u32, row);
            row.retain(|entry| entry.1 != 0.0);
        }
        let mut all =
            FeatureRows::from(matrix::Features::Sparse(Csr::from_rows(rows, width + of_edges)));
        all.scale(scaling);
        all.entries(&Vec::from_iter(0..nodes.len() as u32))
    }

    /// What its rows of edges come to, with their dates counted from the `newest` days.
    fn summary(&self, node: u32, newest: &[f64], work: &Work) -> Result<Vec<f32>> {
        let (shape, encoder) = (self.base.shape(), &self.base.edge_encoder);
        let dates = Vec::from_iter(encoder.dates());
        let are_amounts = Vec::from_iter(
            encoder.weight.map(|_| true).into_iter().chain(encoder.are_amounts.iter().copied()),
        );
        let records = self.records(node, work)?;
        let mut summary = Vec::new();
        for end in 0..2 {
            let mut statistics = vec![Statistics::EMPTY; are_amounts.len()];
            let mut count = 0;
            for record in shape.split(&records).filter(|record| record.ends()[end] == node) {
                let mut values = Vec::from_iter(shape.features(record));
                for (column, day) in shape.days(record) {
                    values[dates[column].0] =
                        standardised(day, newest[column], dates[column].1) as f32;
                }
                let values = encoder.weight.map(|_| record.weight()).into_iter().chain(values);
                statistics
                    .iter_mut()
                    .zip(values)
                    .for_each(|(statistics, value)| statistics.add(value));
                count += 1;
            }
            push_half(count, &statistics, &are_amounts, &mut summary);
        }
        Ok(summary)
    }
}
