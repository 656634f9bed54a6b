//! A learned row for each id. The rows, their gradient and Adam's moments are tables, so they can lie
//! in files and be spread over ranks.

use std::io::{self, Read, Write};
use std::sync::Arc;

use halograph_graph::{Cancellation, Progress};
use halograph_tensor::{Adam, Dtype, Key, NodeList, Table, Var};

use super::graph::PlacedGraph;
use super::tables::{load_table, save_table};
use super::{Item, bands};
use crate::base::Result;
use crate::formats::checksummed::Field;
use crate::layers::IDS;

/// Rows start uniform within this, which is a deviation of 0.1.
const BOUND: f32 = 0.173;
/// Rows take one step in an epoch, so Adam's usual memory would be longer than a run.
const BETAS: [f64; 2] = [0.7, 0.95];

pub(super) struct IdRows {
    pub values: Table,
    /// Only in training.
    moments: Vec<Table>,
    steps: i32,
}

/// What the row of the user's `node` starts from in a run with this `seed`.
pub(crate) fn draw_id_row(seed: u64, node: u32, row: &mut [f32]) {
    let key = Key::new(seed).child(IDS).child(node.into());
    row.iter_mut().zip(0..).for_each(|(value, column)| *value = BOUND * key.symmetric(column));
}

impl IdRows {
    pub fn new(graph: &PlacedGraph, width: usize) -> Result<Self> {
        let table = |item| graph.tables.table(item, Dtype::F32, width);
        let moments =
            [0, 1].map(Item::IdMoment).into_iter().filter(|&item| graph.tables.storage.has(item));
        Ok(Self {
            values: table(Item::Ids)?,
            moments: moments.map(table).collect::<Result<_>>()?,
            steps: 0,
        })
    }

    /// Starts again from the rows that `of_nodes` gives for some of the user's nodes.
    pub fn fill(
        &mut self,
        graph: &PlacedGraph,
        mut of_nodes: impl FnMut(&[u32]) -> Result<Vec<f32>>,
    ) -> Result<()> {
        let _step = Progress::step("laying out the learned rows", 1);
        self.steps = 0;
        self.moments.iter_mut().try_for_each(Table::reset)?;
        for ids in Progress::pass(own_bands(graph, self.values.shape().1)) {
            self.values.write(
                ids[0] as usize,
                &of_nodes(&graph.original[ids[0] as usize..][..ids.len()])?,
            )?;
        }
        Ok(graph.ranks().wait()?)
    }

    /// One step of Adam on this rank's rows, once all ranks have added to their `gradient`.
    pub fn step(&mut self, graph: &PlacedGraph, gradient: &mut Table, rate: f32) -> Result<()> {
        let [first, second] = &mut self.moments[..] else {
            unreachable!("training plans for the moments")
        };
        graph.ranks().wait()?;
        self.steps = self.steps.saturating_add(1);
        // A row's share of a mean shrinks with the graph, and must stay far above Adam's ε.
        let scale = graph.nodes() as f32;
        if let [Some(grad), Some(mean), Some(square), Some(rows)] =
            [&mut *gradient, &mut *first, &mut *second, &mut self.values].map(Table::resident)
        {
            Adam::step_rows((rate, BETAS), self.steps, (scale, grad), [mean, square], rows)?;
            return Ok(gradient.reset()?);
        }
        for ids in own_bands(graph, self.values.shape().1) {
            Cancellation::check()?;
            let nodes = Arc::new(NodeList::new(graph.device(), &ids, ids.len(), graph.nodes())?);
            let fetch = |table: &Table| table.deliver(table.pull(&nodes)?, None)?.into_matrix();
            let [mut rows, mut mean, mut square] =
                [fetch(&self.values)?, fetch(first)?, fetch(second)?];
            let grad = (scale, &fetch(gradient)?);
            Adam::step_rows((rate, BETAS), self.steps, grad, [&mut mean, &mut square], &mut rows)?;
            for (table, values) in
                [(&mut self.values, rows), (&mut *first, mean), (&mut *second, square)]
            {
                table.push(&Var::new(values.into(), &nodes)?)?;
            }
        }
        Ok(gradient.reset()?)
    }

    pub fn save(&self, out: &mut dyn Write) -> io::Result<()> {
        self.steps.put(out)?;
        [&self.values].into_iter().chain(&self.moments).try_for_each(|table| save_table(table, out))
    }

    pub fn load(&mut self, input: &mut dyn Read, graph: &PlacedGraph) -> io::Result<()> {
        self.steps = Field::get(input)?;
        let mut tables = [&mut self.values].into_iter().chain(&mut self.moments);
        tables.try_for_each(|table| load_table(table, input, graph.tables.own()))
    }
}

/// This rank's nodes, a few at a time.
fn own_bands(graph: &PlacedGraph, width: usize) -> impl Iterator<Item = Vec<u32>> + use<> {
    let own = graph.tables.own();
    bands(own.len(), width).map(move |band| band.map(|at| own.start + at as u32).collect())
}
