//! Recurrent layers on rows that each hold a sequence.
//!
//! A step keeps several times its width for the way back, which for a batch of nodes would be far
//! more than any other op keeps. So the rows run in pieces. Of several pieces nothing is kept, and
//! the way back runs each forwards again.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Arc;

use crate::base::{Result, ensure};
use crate::recurrent::{Outputs, Recurrence, Schedule, Shape, Trace};
use crate::storage::{Device, Lane, Matrix, accumulate};
use crate::tape::{Parameter, Tape, Var};

/// The steps in a piece: enough for the products to fill a CPU, and a GPU.
const PIECE_STEPS: [usize; 2] = [1 << 13, 1 << 17];
/// A piece has room for this many sequences, however long they are.
const LEAST_SEQUENCES: usize = 64;

/// What [`Tape::recur`] gives for a sequence.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Take {
    /// The last layer's final h: forwards, and then backwards.
    Last,
    /// The last layer's output at each step.
    Steps,
}

/// The sequences in the rows of a batch.
pub struct Sequences {
    /// A row has its steps side by side, and then any padding.
    pub steps: Var,
    /// The steps in each row. Without them, there is no padding.
    pub lengths: Option<Vec<u32>>,
    /// The first h, for one layer in one direction. Without it, that is zero.
    pub first: Option<Var>,
}

/// What the memory for some sequences depends on. A sequence's states count as one more step.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lengths {
    longest: usize,
    /// The steps of the [`LEAST_SEQUENCES`] longest together.
    heaviest: usize,
}

impl Lengths {
    /// Of sequences with so many steps each.
    pub fn of(lengths: impl Iterator<Item = u32>) -> Self {
        let mut longest = BinaryHeap::from(vec![Reverse(0); LEAST_SEQUENCES]);
        for length in lengths {
            let mut shortest = longest.peek_mut().expect("it is never empty");
            shortest.0 = shortest.0.max(length as usize + 1);
        }
        let all = || longest.iter().map(|steps| steps.0);
        Self { longest: all().fold(0, usize::max), heaviest: all().sum() }
    }

    /// Of any number of sequences with so many `steps`.
    pub fn all(steps: usize) -> Self {
        Self { longest: steps + 1, heaviest: LEAST_SEQUENCES * (steps + 1) }
    }
}

impl Shape {
    /// The most memory that [`Tape::recur`] takes beside its input and output, for so many `sequences`.
    pub fn working_bytes(&self, sequences: usize, lengths: Lengths, on_gpu: bool) -> usize {
        let piece = PIECE_STEPS[usize::from(on_gpu)].max(lengths.heaviest);
        (sequences * lengths.longest).min(piece) * self.step_bytes()
    }
}

/// One call's inputs.
struct Call {
    recurrence: Recurrence,
    x: Arc<Matrix>,
    first: Option<Arc<Matrix>>,
    lengths: Vec<u32>,
    /// In a row, with the padding.
    steps: usize,
    take: Take,
}

impl Tape {
    /// Runs layers of this `shape`, whose `weights` are its [`Shape::tensors`], on each row.
    pub fn recur(
        &mut self,
        shape: Shape,
        weights: &[Parameter],
        Sequences { steps: x, lengths, first }: Sequences,
        take: Take,
    ) -> Result<Var> {
        let (rows, cols) = x.shape();
        let steps = x.cols / shape.inputs;
        ensure!(
            cols == steps * shape.inputs,
            "rnn",
            "{cols} columns are not steps of {}",
            shape.inputs
        );
        let lengths = lengths.unwrap_or_else(|| vec![steps as u32; rows]);
        let fits = lengths.len() == rows && lengths.iter().all(|&length| length as usize <= steps);
        ensure!(fits, "rnn", "each of {rows} rows needs a length of at most {steps}");
        first.as_ref().map_or(Ok(()), |first| x.check_beside(first, "rnn"))?;
        let slots = [x.slot, first.as_ref().and_then(|first| first.slot)];
        let given = weights.iter().map(|weight| (weight.value.clone(), 0));
        let recurrence = Recurrence::new(shape, given.collect())?;
        let first = first.map(|first| first.matrix()).transpose()?;
        let call = Call { recurrence, x: x.matrix()?, first, lengths, steps, take };

        let width = shape.outputs() * if take == Take::Steps { steps } else { 1 };
        let (pieces, mut kept) = (call.pieces(), None);
        let mut out = Matrix::scratch(x.device(), rows, width)?;
        for piece in &pieces {
            let _counted_by_working_bytes = x.device().unmetered();
            let (schedule, outputs) =
                call.forward(piece, self.is_recording() && pieces.len() == 1)?;
            put(&call.taken(&schedule, &outputs)?, &mut out, piece)?;
            kept = outputs.trace.map(|trace| (schedule, trace));
        }

        let weights = Vec::from_iter(weights.iter().map(|weight| weight.index));
        Ok(self.record(out, &x.nodes, rows, move |grad, gradients| {
            let [of_x, of_first] =
                [(slots[0], cols), (slots[1], shape.outputs())].map(|(slot, cols)| {
                    slot.map(|_| Matrix::scratch(grad.device(), rows, cols)).transpose()
                });
            let mut of_x = of_x?;
            let mut of_first = of_first?;
            let mut sums = Vec::from_iter(weights.iter().map(|_| None));
            for piece in &pieces {
                let _counted_by_working_bytes = grad.device().unmetered();
                let (schedule, trace) = kept.take().map_or_else(|| call.traced(piece), Ok)?;
                let (of_steps, of_last) = call.spread(&schedule, &grad, piece)?;
                let found = trace.backward(of_steps, [of_last.as_ref(), None], of_x.is_some())?;
                if let Some((all, steps)) = of_x.as_mut().zip(found.steps) {
                    put(&schedule.restored(&steps)?, all, piece)?;
                }
                if let Some((all, h)) = of_first.as_mut().zip(found.states[0].as_ref()) {
                    put(h, all, piece)?;
                }
                sums.iter_mut()
                    .zip(found.weights)
                    .try_for_each(|(sum, term)| accumulate(sum, term))?;
            }
            for (index, sum) in weights.into_iter().zip(sums.into_iter().flatten()) {
                gradients.add_parameter(index, sum)?;
            }
            let mut of_inputs = slots.into_iter().zip([of_x, of_first]);
            of_inputs
                .try_for_each(|(slot, grad)| grad.map_or(Ok(()), |grad| gradients.add(slot, grad)))
        }))
    }
}

impl Call {
    fn device(&self) -> &Device {
        self.x.device()
    }

    fn pieces(&self) -> Vec<Range<usize>> {
        let most_steps = PIECE_STEPS[usize::from(self.device().gpu().is_some())];
        // A schedule counts rows, with the padding, in 32 bits.
        let rows = self.lengths.len();
        let most_rows = (1 << 31) / self.steps;
        let mut pieces = Vec::new();
        let mut start = 0;
        let mut steps = 0;
        for (row, &length) in self.lengths.iter().enumerate() {
            steps += length as usize + 1;
            if steps > most_steps && row - start >= LEAST_SEQUENCES || row - start == most_rows {
                pieces.push(start..row);
                (start, steps) = (row, length as usize + 1);
            }
        }
        pieces.extend((start < rows).then_some(start..rows));
        pieces
    }

    fn forward(&self, piece: &Range<usize>, traces: bool) -> Result<(Arc<Schedule>, Outputs)> {
        let device = self.device();
        let steps = self.steps;
        let lengths = &self.lengths[piece.clone()];
        let place = |sequence, step| sequence * steps + step;
        let schedule = Arc::new(Schedule::new(device, lengths, piece.len() * steps, place)?);
        let x = self.x.view().slice(piece.clone()).in_rows_of(self.recurrence.shape().inputs);
        let first =
            self.first.as_ref().map(|all| Matrix::copy_of(device, all.view().slice(piece.clone())));
        let x = schedule.arranged_from(x)?;
        let first = first.transpose()?;
        let outputs =
            self.recurrence.forward(&schedule, x, [first.as_ref(), None], None, traces)?;
        Ok((schedule, outputs))
    }

    fn traced(&self, piece: &Range<usize>) -> Result<(Arc<Schedule>, Trace)> {
        let (schedule, outputs) = self.forward(piece, true)?;
        Ok((schedule, outputs.trace.expect("it was asked for")))
    }

    /// The rows of the final h that are the last layer's, for each direction.
    fn last_layer(&self, sequences: usize) -> impl Iterator<Item = Range<usize>> {
        let shape = self.recurrence.shape();
        let sweeps = shape.sweeps() - shape.directions()..shape.sweeps();
        sweeps.map(move |number| number * sequences..(number + 1) * sequences)
    }

    fn taken(&self, schedule: &Schedule, outputs: &Outputs) -> Result<Matrix> {
        if self.take == Take::Steps {
            return schedule.restored(&outputs.steps);
        }
        let h = outputs.states[0].as_ref().expect("every cell has an h");
        let count = schedule.sequences();
        let parts = Vec::from_iter(self.last_layer(count).map(|rows| h.view().slice(rows)));
        Matrix::side_by_side(self.device(), count, &parts)
    }

    /// From the gradient of what was taken to that of the steps or of the final h.
    fn spread(
        &self,
        schedule: &Schedule,
        grad: &Matrix,
        piece: &Range<usize>,
    ) -> Result<(Option<Matrix>, Option<Matrix>)> {
        let shape = self.recurrence.shape();
        let grad = grad.view().slice(piece.clone());
        if self.take == Take::Steps {
            return Ok((Some(schedule.arranged_from(grad.in_rows_of(shape.outputs()))?), None));
        }
        let width = shape.outputs() / shape.directions();
        let mut of_h = Matrix::blank(self.device(), shape.sweeps() * piece.len(), width)?;
        for (direction, rows) in self.last_layer(piece.len()).enumerate() {
            let to = of_h.view_mut().slice(rows);
            self.device().backend.copy_columns(grad, [direction * width, 0], width, to)?;
        }
        Ok((None, Some(of_h)))
    }
}

/// Copies `values` over those rows of `all`.
fn put(values: &Matrix, all: &mut Matrix, rows: &Range<usize>) -> Result<()> {
    values.device().backend.copy(Lane::Compute, values.view(), all.view_mut().slice(rows.clone()))
}
