//! One tree for all outputs, level by level, from histograms of the loss's derivatives (Chen and Guestrin 2016).
//!
//! The statistics of some rows are their number, and then a gradient and a curvature for each output.

use super::Tree;
use super::bins::{Binned, Column};

/// The share of a Newton step that a leaf takes, and what is added to its curvature.
const RATE: f32 = 0.1;
const PENALTY: f32 = 5.0;
const LEAST_ROWS: f32 = 10.0;

#[derive(Clone, Copy)]
struct Split {
    column: usize,
    /// The last bin of the first child.
    bin: usize,
    gain: f32,
}

/// A tree as far as it has grown.
struct Level<'a> {
    /// Those of each row, which are all zero if it is held out.
    statistics: &'a [f32],
    stride: usize,
    /// The leaf of each row, and the statistics of each leaf.
    leaf_of_row: Vec<u32>,
    totals: Vec<f32>,
}

/// A tree of this `depth` on the `allowed` columns, and the leaf of each row.
pub(super) fn grow(
    data: &Binned,
    statistics: &[f32],
    depth: usize,
    allowed: &[usize],
) -> (Tree, Vec<u32>) {
    let stride = statistics.len() / data.keys.len();
    let mut level =
        Level { statistics, stride, leaf_of_row: vec![0; data.keys.len()], totals: Vec::new() };
    let mut splits = Vec::new();
    let mut histogram = Vec::new();
    for leaves in (0..depth).map(|depth| 1 << depth) {
        level.sum(leaves);
        let mut best = vec![None; leaves];
        for &column in allowed {
            level.fill(&data.columns[column], &mut histogram);
            level.improve(&mut best, column, &histogram);
        }
        level.divide(&best, data);
        let stored = |split: &Option<Split>| {
            split.map_or((0, f32::MAX), |it| {
                (it.column as u32, data.columns[it.column].cuts[it.bin])
            })
        };
        splits.extend(best.iter().map(stored));
    }
    level.sum(1 << depth);
    let steps = level
        .totals
        .chunks(stride)
        .flat_map(|total| total[1..].chunks(2).map(|it| -RATE * it[0] / (it[1] + PENALTY)));
    (Tree { splits, leaves: steps.collect() }, level.leaf_of_row)
}

fn add(sum: &mut [f32], terms: &[f32]) {
    sum.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}

/// Twice the loss that a Newton step saves, from a gradient and a curvature.
fn saving(gradient: f32, curvature: f32) -> f32 {
    gradient * gradient / (curvature + PENALTY)
}

impl Level<'_> {
    fn sum(&mut self, leaves: usize) {
        self.totals = vec![0.0; leaves * self.stride];
        for (&leaf, row) in self.leaf_of_row.iter().zip(self.statistics.chunks(self.stride)) {
            add(&mut self.totals[leaf as usize * self.stride..], row);
        }
    }

    /// The statistics of each bin of each leaf. The zeros have what the other rows leave.
    fn fill(&self, column: &Column, histogram: &mut Vec<f32>) {
        let Level { stride, statistics, .. } = *self;
        let bins = column.cuts.len() + 1;
        histogram.clear();
        histogram.resize(self.totals.len() * bins, 0.0);
        for (&row, &bin) in column.rows.iter().zip(&column.bins) {
            let place = self.leaf_of_row[row as usize] as usize * bins + bin as usize;
            add(
                &mut histogram[place * stride..][..stride],
                &statistics[row as usize * stride..][..stride],
            );
        }
        for (of_leaf, total) in histogram.chunks_mut(bins * stride).zip(self.totals.chunks(stride))
        {
            for (at, total) in total.iter().enumerate() {
                let others: f32 = of_leaf[at..].iter().step_by(stride).sum();
                of_leaf[column.bin_of_zero as usize * stride + at] += total - others;
            }
        }
    }

    /// Replaces the `best` split of each leaf, where this `column` has a better one.
    fn improve(&self, best: &mut [Option<Split>], column: usize, histogram: &[f32]) {
        let of_leaves = histogram.chunks(histogram.len() / best.len());
        let mut first = vec![0.0; self.stride];
        for ((best, of_leaf), total) in
            best.iter_mut().zip(of_leaves).zip(self.totals.chunks(self.stride))
        {
            let whole: f32 = total[1..].chunks(2).map(|it| saving(it[0], it[1])).sum();
            first.fill(0.0);
            for (bin, statistics) in
                of_leaf.chunks(self.stride).enumerate().filter(|it| it.1[0] > 0.0)
            {
                add(&mut first, statistics);
                if first[0] < LEAST_ROWS || total[0] - first[0] < LEAST_ROWS {
                    continue;
                }
                let of_output = |(first, total): (&[f32], &[f32])| {
                    saving(first[0], first[1]) + saving(total[0] - first[0], total[1] - first[1])
                };
                let gain =
                    first[1..].chunks(2).zip(total[1..].chunks(2)).map(of_output).sum::<f32>()
                        - whole;
                if gain > best.map_or(0.0, |best| best.gain) {
                    *best = Some(Split { column, bin, gain });
                }
            }
        }
    }

    /// Moves each row to a child of its leaf.
    fn divide(&mut self, splits: &[Option<Split>], data: &Binned) {
        for leaf in &mut self.leaf_of_row {
            let is_second = splits[*leaf as usize]
                .is_some_and(|it| data.columns[it.column].bin_of_zero as usize > it.bin);
            *leaf = 2 * *leaf + u32::from(is_second);
        }
        let mut used = Vec::from_iter(splits.iter().flatten().map(|split| split.column));
        used.sort_unstable();
        used.dedup();
        for column in used {
            for (&row, &bin) in data.columns[column].rows.iter().zip(&data.columns[column].bins) {
                let child = &mut self.leaf_of_row[row as usize];
                if let Some(split) =
                    splits[*child as usize / 2].filter(|split| split.column == column)
                {
                    *child = *child & !1 | u32::from(bin as usize > split.bin);
                }
            }
        }
    }
}
