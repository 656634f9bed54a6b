//! The order in which the steps of a batch of sequences are computed.
//!
//! Sequences are sorted from the longest, and cut into tiles. A tile's rows are packed as PyTorch
//! packs a batch: the first step of all its sequences, then the second of those that have one, and
//! so on. So each step is a range of rows, and the sequences that it concerns are the tile's first.
//! A thread takes a tile through all its steps, in its own cache and without waiting for another.

use std::cmp::Reverse;
use std::ops::Range;

use rayon::prelude::*;

use crate::base::{Dropout, Result, ensure};
use crate::storage::backend::Mask;
use crate::storage::{Device, Lane, Matrix, View, ViewMut};

/// The sequences in a tile on the CPU. A product of fewer rows is slow. A GPU takes all as one.
const TILE: usize = 32;

/// Where each step of each sequence is computed, and where the caller has it.
pub struct Schedule {
    /// The rows of each step of each tile, counted within the tile.
    tiles: Vec<Vec<Range<usize>>>,
    tile_size: usize,
    /// For each of our sequences the caller's, and the other way round.
    order: [Matrix<u32>; 2],
    /// For each of our rows the caller's: on the host and on the device.
    places: (Vec<u32>, Matrix<u32>),
    /// The number of the caller's rows, with any padding.
    given_rows: usize,
}

impl Schedule {
    /// For sequences of these `lengths` in a matrix of `given_rows`, where `place(sequence, step)`
    /// is a step's row.
    pub fn new(
        device: &Device,
        lengths: &[u32],
        given_rows: usize,
        place: impl Fn(usize, usize) -> usize,
    ) -> Result<Self> {
        let steps: usize = lengths.iter().map(|&length| length as usize).sum();
        let fits = steps <= given_rows && given_rows.max(lengths.len()) < u32::MAX as usize;
        ensure!(fits, "rnn", "{steps} steps in {given_rows} rows, of which there may be 2³² − 2");
        let mut order = Vec::from_iter(0..lengths.len() as u32);
        order.sort_by_key(|&sequence| Reverse(lengths[sequence as usize]));
        let tile_size = if device.gpu().is_some() { order.len().max(1) } else { TILE };

        let mut places = Vec::with_capacity(steps);
        let tiles = Vec::from_iter(order.chunks(tile_size).map(|tile| {
            let start = places.len();
            Vec::from_iter((0..lengths[tile[0] as usize]).map(|step| {
                let going = tile.iter().take_while(|&&sequence| lengths[sequence as usize] > step);
                let first = places.len() - start;
                places
                    .extend(going.map(|&sequence| place(sequence as usize, step as usize) as u32));
                first..places.len() - start
            }))
        }));
        let within = places.iter().all(|&place| (place as usize) < given_rows);
        ensure!(within, "rnn", "a step is outside the {given_rows} rows");
        let order = [
            Matrix::new(device, &order, 1)?,
            Matrix::new(device, &inverse(&order, order.len()), 1)?,
        ];
        let on_device = Matrix::new(device, &places, 1)?;
        Ok(Self { tiles, tile_size, order, places: (places, on_device), given_rows })
    }

    /// The number of sequences.
    pub fn sequences(&self) -> usize {
        self.order[0].rows()
    }

    pub(super) fn rows(&self) -> usize {
        self.places.0.len()
    }

    fn device(&self) -> &Device {
        self.places.1.device()
    }

    pub(super) fn check(&self, steps: &Matrix, cols: usize) -> Result<()> {
        let needed = (self.rows(), cols);
        let found = (steps.rows(), steps.cols());
        ensure!(needed == found, "rnn", "expected steps of {needed:?}, got {found:?}");
        Ok(())
    }

    /// The caller's rows in our order, without their padding.
    pub fn arranged(&self, given: &Matrix) -> Result<Matrix> {
        self.arranged_from(given.view())
    }

    pub(crate) fn arranged_from(&self, given: View) -> Result<Matrix> {
        let needed = self.given_rows;
        let found = given.rows;
        ensure!(needed == found, "rnn", "expected {needed} rows of steps, got {found}");
        Matrix::rows_of(self.places.1.device(), given, self.places.1.view())
    }

    /// Our rows in the caller's order, with zeros as padding.
    pub fn restored(&self, steps: &Matrix) -> Result<Matrix> {
        self.check(steps, steps.cols())?;
        steps.gathered(&inverse(&self.places.0, self.given_rows))
    }

    /// From a row for each of the caller's sequences to one for each of ours.
    pub(super) fn sorted(&self, states: View) -> Result<Matrix> {
        Matrix::rows_of(self.order[0].device(), states, self.order[0].view())
    }

    pub(super) fn unsort(&self, states: View, out: ViewMut) -> Result<()> {
        self.device().backend.gather(Lane::Compute, states, Some(self.order[1].view()), None, out)
    }

    /// The mask goes by the caller's rows, so it is the same whatever the tiles.
    pub(super) fn drop_out(&self, x: &mut Matrix, dropout: Dropout) -> Result<()> {
        let rows = Matrix::new(self.device(), &Vec::from_iter(0..self.rows() as u32), 1)?;
        let mask = Mask { dropout, nodes: rows.view(), original: self.places.1.view() };
        self.device().backend.drop_out(mask, x.view_mut())
    }

    /// Calls `work` for each step of each tile, from the first or in `reverse`, with that step's
    /// rows of matrices that have one for each step, and of some that have one for each sequence.
    pub(super) fn for_steps<const N: usize, const M: usize>(
        &self,
        reverse: bool,
        mut of_steps: [ViewMut; N],
        mut of_sequences: [ViewMut; M],
        work: impl Fn([ViewMut; N], [ViewMut; M]) -> Result<()> + Sync,
    ) -> Result<()> {
        let tiles = self.tiles.iter().map(|steps| {
            let rows = steps.last().map_or(0, |last| last.end);
            let of_steps = of_steps.each_mut().map(|all| all.split_off(rows));
            (steps, of_steps, of_sequences.each_mut().map(|all| all.split_off(self.tile_size)))
        });
        let run = |(steps, mut of_steps, mut of_sequences): (
            &Vec<Range<usize>>,
            [ViewMut; N],
            [ViewMut; M],
        )| {
            (0..steps.len()).try_for_each(|step| {
                let rows = &steps[if reverse { steps.len() - 1 - step } else { step }];
                work(
                    of_steps.each_mut().map(|tile| tile.reborrow().slice(rows.clone())),
                    of_sequences.each_mut().map(|tile| tile.reborrow().slice(0..rows.len())),
                )
            })
        };
        match self.tiles.len() {
            1 => { tiles }.try_for_each(run),
            // Each thread takes the longest tile that is left, so that all end at about one time.
            _ => tiles.par_bridge().try_for_each(run),
        }
    }
}

/// For each number below `count`, its place in `ids`, or `u32::MAX`.
fn inverse(ids: &[u32], count: usize) -> Vec<u32> {
    let mut places = vec![u32::MAX; count];
    ids.iter().zip(0..).for_each(|(&id, place)| places[id as usize] = place);
    places
}
