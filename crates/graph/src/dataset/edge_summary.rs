//! What each node's edges were before they were cleaned: how many went out and came in, and what
//! their columns held. Mirroring and merging them loses that, so it is kept as a row for each node.
//!
//! A row has the outgoing edges' statistics and then the incoming ones'. Those are their number, the
//! mean of each column, and the least and the largest value of each column of amounts.

use std::ops::Range;

use super::clean::EdgeList;
use super::content::Dataset;
use crate::base::{Destination, MemoryBudget, Progress, Result, Values, pieces};
use crate::matrix::{Entry, FeatureRows, Form, check_width};

/// What its file is called.
pub(crate) const EDGE_SUMMARY: &str = "edge_summary";
/// The values that are read at a time.
const PIECE: usize = 1 << 15;
/// Values are summed as whole multiples of 1 / this, so that their order changes no bit.
const UNITS: f32 = (1 << 20) as f32;

/// The latest of so many dates may be a slip, or stand for "never".
const OUTLIERS: u64 = 100;

/// Numbers for each edge of an [`EdgeList`].
pub(crate) struct EdgeColumns {
    pub values: Values<f32>,
    pub column_major: bool,
    /// For each column, whether its extremes tell anything, as those of a category do not.
    pub are_amounts: Vec<bool>,
}

impl EdgeColumns {
    /// Calls `visit(edge, column, value)` for some `edges` of so many in `all`.
    pub fn each(
        &self,
        edges: Range<u64>,
        all: u64,
        mut visit: impl FnMut(usize, usize, f32),
    ) -> Result<()> {
        let width = self.are_amounts.len();
        let buffer = &mut Vec::new();
        if self.column_major {
            for (column, first) in (0..width).map(|column| (column, column as u64 * all)) {
                let values = self.values.get(first + edges.start..first + edges.end, buffer)?;
                values.iter().enumerate().for_each(|(edge, &value)| visit(edge, column, value));
            }
        } else {
            let values =
                self.values.get(edges.start * width as u64..edges.end * width as u64, buffer)?;
            values.iter().enumerate().for_each(|(at, &value)| visit(at / width, at % width, value));
        }
        Ok(())
    }
}

/// Of one column of the edges at one end of one node.
#[derive(Clone, Copy)]
pub(crate) struct Statistics {
    sum: i64,
    least: f32,
    largest: f32,
}

impl Statistics {
    pub const EMPTY: Self = Self { sum: 0, least: f32::MAX, largest: f32::MIN };

    /// asinh is like a logarithm that takes any number, so one huge amount does not decide the mean.
    /// What is no number counts as 0.
    pub fn add(&mut self, value: f32) {
        let value = if value.is_finite() { f64::from(value).asinh() as f32 } else { 0.0 };
        self.sum += (value * UNITS) as i64;
        self.least = self.least.min(value);
        self.largest = self.largest.max(value);
    }
}

/// The summary of each of so many `nodes`. Any weights are its first column. The edges are read once
/// for each range of nodes that fits in the `budget`.
pub(crate) fn summarise(
    nodes: usize,
    list: &EdgeList,
    columns: Option<&EdgeColumns>,
    destination: Destination,
    budget: &MemoryBudget,
) -> Result<FeatureRows> {
    let mut are_amounts = Vec::from_iter(list.weights.iter().map(|_| true));
    are_amounts.extend(columns.iter().flat_map(|columns| &columns.are_amounts));
    let count = are_amounts.len();
    let width =
        2 * (1 + are_amounts.iter().map(|&is_amount| statistics_of(is_amount)).sum::<usize>());
    check_width(width).map_err(|cause| crate::base::Error::invalid("the edges", cause))?;
    let name = format!("{EDGE_SUMMARY}.values");
    let mut values = Values::new(destination, &name, (nodes * width) as u64, budget)?;

    let at_a_time = (budget.bytes / 4).max(1 << 20) / (8 + 2 * count * size_of::<Statistics>());
    let _step = Progress::step("summarising the edges", nodes.div_ceil(at_a_time.max(1)) as u64);
    let mut rows = Vec::new();
    for range in pieces(0..nodes as u64, at_a_time) {
        let (edges, statistics) = accumulate(range, list, columns, count)?;
        for (end, &edges) in edges.iter().enumerate() {
            push_half(edges, &statistics[end * count..], &are_amounts, &mut rows);
            if rows.len() >= PIECE {
                values.push(&rows)?;
                rows.clear();
            }
        }
    }
    values.push(&rows)?;
    Ok(FeatureRows::new(Form::Dense { width, values }))
}

/// Adds the half of a summary that so many `edges` of one direction give.
pub(crate) fn push_half(
    edges: u32,
    statistics: &[Statistics],
    are_amounts: &[bool],
    row: &mut Vec<f32>,
) {
    row.push(edges as f32);
    for (of_column, &is_amount) in statistics.iter().zip(are_amounts) {
        let mean = (of_column.sum as f64 / f64::from(edges)) as f32 / UNITS;
        let all = if edges > 0 { [mean, of_column.least, of_column.largest] } else { [0.0; 3] };
        row.extend(&all[..statistics_of(is_amount)]);
    }
}

/// Adds the features of a node with this `degree` and any `summary`, from number `first` on.
pub(crate) fn push_edge_features(
    degree: usize,
    summary: &mut [f32],
    first: u32,
    row: &mut Vec<Entry>,
) {
    let half = (summary.len() / 2).max(1);
    summary.iter_mut().step_by(half).for_each(|edges| *edges /= degree.max(1) as f32);
    row.push((first, degree_feature(degree)));
    row.extend((first + 1..).zip(summary.iter().copied()));
}

/// Of so many dated edges in `all`, with the count of each day from the latest on: the day that dates count from.
pub(crate) fn newest_day(mut days: impl Iterator<Item = (i64, u64)>, all: u64) -> f64 {
    let mut left = all / OUTLIERS;
    let newest = days.find(|&(_, count)| left.checked_sub(count).map(|rest| left = rest).is_none());
    newest.map_or(0.0, |(day, _)| day as f64)
}

/// How many values a column has in each half of a summary.
pub(crate) fn statistics_of(is_amount: bool) -> usize {
    if is_amount { 3 } else { 1 }
}

/// For each of these `nodes`, as a source and then as a target: its edges, and `count` statistics.
fn accumulate(
    nodes: Range<u64>,
    list: &EdgeList,
    columns: Option<&EdgeColumns>,
    count: usize,
) -> Result<(Vec<u32>, Vec<Statistics>)> {
    let all = list.ids.len() / 2;
    let mut edges = vec![0u32; 2 * (nodes.end - nodes.start) as usize];
    let mut statistics = vec![Statistics::EMPTY; edges.len() * count];
    let place = |node: u32, side: usize| {
        nodes.contains(&node.into()).then(|| 2 * (node as usize - nodes.start as usize) + side)
    };
    for piece in Progress::pass(pieces(0..all, PIECE / count.max(1))) {
        let given = list.piece(piece.clone())?;
        let of_edge =
            |&([source, target], _): &([u32; 2], f32)| [place(source, 0), place(target, 1)];
        let places = Vec::from_iter(given.iter().map(of_edge));
        places.iter().flatten().flatten().for_each(|&at| edges[at] = edges[at].saturating_add(1));

        let mut add = |edge: usize, column: usize, value: f32| {
            places[edge].iter().flatten().for_each(|at| statistics[at * count + column].add(value))
        };
        if list.weights.is_some() {
            given.iter().enumerate().for_each(|(edge, &(_, weight))| add(edge, 0, weight));
        }
        if let Some(columns) = columns {
            let before = usize::from(list.weights.is_some());
            columns.each(piece, all, |edge, column, value| add(edge, before + column, value))?;
        }
    }
    Ok((edges, statistics))
}

/// The feature of a node with so many neighbours.
pub fn degree_feature(neighbours: usize) -> f32 {
    (neighbours as f32).ln_1p()
}

impl Dataset {
    /// Whether its features have more of the edges than their numbers and any weights.
    pub fn has_edge_columns(&self) -> bool {
        let of_weights = if self.edges.has_values() { statistics_of(true) } else { 0 };
        !self.schema.edge_columns.is_empty() || self.edge_features > 1 + 2 * (1 + of_weights)
    }

    /// Gives each node more features: its [`degree_feature`], and then any summary of its edges,
    /// with their numbers as shares of its neighbours.
    pub fn append_edge_features(&mut self, budget: &MemoryBudget) -> Result<()> {
        let summary = self.edge_summary.take();
        let width = summary.as_ref().map_or(0, FeatureRows::width);
        let first = self.features.width() as u32;
        let offsets = self.edges.offsets();
        let mut lopsided = 0i64;
        self.features = self.features.rewritten(1 + width, budget, |ids, rows| {
            let mut summaries = vec![0.0; ids.len() * width];
            summary.iter().try_for_each(|summary| summary.gather_dense(ids, &mut summaries))?;
            for (at, (&id, row)) in ids.iter().zip(rows).enumerate() {
                let degree = (offsets[id as usize + 1] - offsets[id as usize]) as usize;
                let summary = &mut summaries[at * width..][..width];
                if width > 0 && degree > 0 {
                    lopsided += if summary[0] == summary[width / 2] { -1 } else { 1 };
                }
                push_edge_features(degree, summary, first, row);
            }
            Ok(())
        })?;
        self.edge_features = 1 + width;
        self.is_one_way = lopsided > 0;
        Ok(())
    }
}
