//! Sequences of different lengths, without their padding.

use std::cmp::Reverse;

use halograph_tensor::Schedule;

use super::sequences::{Form, Padded};
use crate::base::{Error, Result, Tensor};

/// PyTorch's `PackedSequence`: the first step of every sequence, from the longest sequence to the
/// shortest, then the second step of those that have one, and so on.
///
/// Sequences may come in any order. Unlike in PyTorch they may be empty, and then keep their first state.
///
/// ```
/// use halograph::nn::rnn::Packed;
/// use halograph::{Device, Tensor};
///
/// let sequence = |values: &[f32]| Tensor::new(&Device::cpu(), &[values.len(), 1], values);
/// let packed = Packed::from_sequences(&[sequence(&[1.0])?, sequence(&[2.0, 3.0])?])?;
/// assert_eq!(packed.data().to_vec()?, [2.0, 1.0, 3.0]);
/// assert_eq!((packed.batch_sizes(), packed.sorted_indices()), (&[2, 1][..], &[1, 0][..]));
///
/// let padded = packed.pad(true, -1.0, None)?;
/// assert_eq!(padded.to_vec()?, [1.0, -1.0, 2.0, 3.0]);
/// assert_eq!(Packed::from_padded(&padded, &[1, 2], true)?.lengths(), [1, 2]);
/// # Ok::<(), halograph::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Packed {
    data: Tensor,
    batch_sizes: Vec<usize>,
    sorted_indices: Vec<usize>,
}

impl Packed {
    /// From the three parts. Without `sorted_indices`, the sequences are in the caller's order.
    pub fn new(
        data: Tensor,
        batch_sizes: &[usize],
        sorted_indices: Option<&[usize]>,
    ) -> Result<Self> {
        let steps = batch_sizes.iter().fold(0usize, |sum, &size| sum.saturating_add(size));
        if !batch_sizes.is_sorted_by(|a, b| a >= b) || batch_sizes.contains(&0) {
            return Err(expected("batch_sizes above 0 that never grow", batch_sizes));
        } else if !matches!(*data.shape(), [rows, (1..)] if rows == steps && rows < u32::MAX as usize)
        {
            return Err(expected(
                &format!("data of [{steps}, width], the sum of batch_sizes"),
                data.shape(),
            ));
        }
        let most = batch_sizes.first().map_or(0, |&size| size);
        let sorted_indices = sorted_indices.map_or_else(|| Vec::from_iter(0..most), Vec::from);
        let mut all = sorted_indices.clone();
        all.sort_unstable();
        if !all.into_iter().eq(0..most.max(sorted_indices.len())) {
            return Err(expected(
                &format!("sorted_indices with each of the {most} sequences once"),
                &sorted_indices,
            ));
        }
        Ok(Self { data, batch_sizes: batch_sizes.into(), sorted_indices })
    }

    /// PyTorch's `pack_padded_sequence`. `padded` is [steps, batch, width], or with `batch_first`
    /// [batch, steps, width].
    pub fn from_padded(padded: &Tensor, lengths: &[usize], batch_first: bool) -> Result<Self> {
        let axes @ Padded { steps, batch, .. } = Padded::of(padded, batch_first)?;
        if lengths.len() != batch || lengths.iter().any(|&length| length > steps) {
            return Err(expected(&format!("{batch} lengths of at most {steps}"), lengths));
        }
        Self::gathered(padded, lengths, |sequence, step| axes.row(sequence, step))
    }

    /// PyTorch's `pack_sequence`. Each is [steps, width], and the result is on the first one's device.
    pub fn from_sequences(sequences: &[Tensor]) -> Result<Self> {
        let first = sequences.first().ok_or_else(|| expected("at least one sequence", &[]))?;
        let &[_, width @ (1..)] = first.shape() else {
            return Err(expected("sequences of [steps, width]", first.shape()));
        };
        let mut values = Vec::new();
        let mut starts = Vec::new();
        let mut lengths = Vec::new();
        for sequence in sequences {
            if !matches!(*sequence.shape(), [_, found] if found == width) {
                return Err(expected(&format!("sequences of [steps, {width}]"), sequence.shape()));
            }
            starts.push(values.len() / width);
            lengths.push(sequence.shape()[0]);
            values.extend(sequence.to_vec()?);
        }
        let all = Tensor::new(&first.device(), &[values.len() / width, width], &values)?;
        Self::gathered(&all, &lengths, |sequence, step| starts[sequence] + step)
    }

    /// `row(sequence, step)` is a step's row in `all`.
    fn gathered(
        all: &Tensor,
        lengths: &[usize],
        row: impl Fn(usize, usize) -> usize,
    ) -> Result<Self> {
        let mut order = Vec::from_iter(0..lengths.len());
        order.sort_by_key(|&sequence| Reverse(lengths[sequence]));
        let longest = order.first().map_or(0, |&sequence| lengths[sequence]);
        let batch_sizes = Vec::from_iter(
            (0..longest).map(|step| order.partition_point(|&sequence| lengths[sequence] > step)),
        );
        let rows = Vec::from_iter(
            steps(&batch_sizes, &order).map(|(sequence, step)| row(sequence, step) as u32),
        );
        let data = Tensor::from_matrix(all.matrix.gathered(&rows)?.into());
        Self::new(data, &batch_sizes, Some(&order))
    }

    /// PyTorch's `pad_packed_sequence`: a batch in the caller's order, with `value` after the end of
    /// each sequence. It has `total_length` steps, or else those of the longest.
    pub fn pad(
        &self,
        batch_first: bool,
        value: f32,
        total_length: Option<usize>,
    ) -> Result<Tensor> {
        let longest = self.batch_sizes.len();
        let batch = self.sorted_indices.len();
        let width = self.data.matrix.cols();
        let axes = Padded { steps: total_length.unwrap_or(longest), batch, batch_first };
        let most = (u32::MAX as usize - 1) / batch.max(1);
        if !(longest..=most).contains(&axes.steps) {
            let steps = axes.steps;
            return Err(Error::bad_input(format!(
                "expected total_length from {longest} to {most}, but got {steps}"
            )));
        }
        // The padding is one more row of the data.
        let padding = Tensor::new(&self.data.device(), &[1, width], &vec![value; width])?;
        let all = self.data.matrix.followed_by(&padding.matrix)?;
        let mut rows = vec![all.rows() as u32 - 1; axes.steps * batch];
        for ((sequence, step), row) in steps(&self.batch_sizes, &self.sorted_indices).zip(0..) {
            rows[axes.row(sequence, step)] = row;
        }
        Tensor::shaped(all.gathered(&rows)?, axes.shape(width))
    }

    /// The same sequences with other values, such as the gradients of these.
    pub fn with_data(&self, data: Tensor) -> Result<Self> {
        Self::new(data, &self.batch_sizes, Some(&self.sorted_indices))
    }

    /// [all steps, width].
    pub fn data(&self) -> &Tensor {
        &self.data
    }

    /// For each step, the number of sequences that have it.
    pub fn batch_sizes(&self) -> &[usize] {
        &self.batch_sizes
    }

    /// The caller's number of each sequence, from the longest to the shortest.
    pub fn sorted_indices(&self) -> &[usize] {
        &self.sorted_indices
    }

    /// The steps of each sequence, in the caller's order.
    pub fn lengths(&self) -> Vec<usize> {
        let length = |rank| self.batch_sizes.partition_point(|&size| size > rank);
        self.ranks().into_iter().map(length).collect()
    }

    /// For each of the caller's sequences, its place among the sorted ones.
    fn ranks(&self) -> Vec<usize> {
        let mut ranks = vec![0; self.sorted_indices.len()];
        self.sorted_indices.iter().enumerate().for_each(|(rank, &sequence)| ranks[sequence] = rank);
        ranks
    }
}

impl Form for Packed {
    fn steps(&self) -> &Tensor {
        &self.data
    }

    fn with_steps(&self, data: Tensor) -> Self {
        Self { data, ..self.clone() }
    }

    fn schedule(&self, _: bool) -> Result<(Schedule, Option<usize>)> {
        let ranks = self.ranks();
        let matrix = &self.data.matrix;
        let starts =
            self.batch_sizes.iter().scan(0, |row, size| Some(std::mem::replace(row, *row + size)));
        let starts = Vec::from_iter(starts);
        let lengths = Vec::from_iter(self.lengths().into_iter().map(|n| n as u32));
        let place = |sequence: usize, step: usize| starts[step] + ranks[sequence];
        Ok((Schedule::new(matrix.device(), &lengths, matrix.rows(), place)?, Some(ranks.len())))
    }

    fn is_ordered_as(&self, other: &Self) -> bool {
        (&self.batch_sizes, &self.sorted_indices) == (&other.batch_sizes, &other.sorted_indices)
    }
}

/// The caller's sequence and the step of each packed row.
fn steps(batch_sizes: &[usize], sorted_indices: &[usize]) -> impl Iterator<Item = (usize, usize)> {
    let of_step = |(step, &size): (usize, &usize)| {
        sorted_indices[..size].iter().map(move |&sequence| (sequence, step))
    };
    batch_sizes.iter().enumerate().flat_map(of_step)
}

/// A long list is cut short.
fn expected(what: &str, got: &[usize]) -> Error {
    let more = got.get(16..).filter(|rest| !rest.is_empty());
    let more = more.map_or(String::new(), |rest| format!(" and {} more", rest.len()));
    Error::bad_input(format!("expected {what}, but got {:?}{more}", &got[..got.len().min(16)]))
}
