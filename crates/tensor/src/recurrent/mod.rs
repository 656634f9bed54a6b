//! Recurrent layers, as PyTorch defines them, forwards and backwards.
//!
//! A [`Schedule`] puts the steps of a batch of sequences in the order in which they are computed.
//! `sweep.rs` runs one direction of one layer over them, and this file stacks the sweeps.

mod schedule;
mod shape;
mod sweep;

use std::sync::Arc;

pub use self::schedule::Schedule;
pub use self::shape::Shape;
use self::sweep::{Kept, Sweep};
use crate::base::{Cell, Dropout, Key, Result, ensure};
use crate::storage::{Device, Matrix, View, accumulate};

/// Layers with their weights.
#[derive(Clone)]
pub struct Recurrence {
    shape: Shape,
    /// For each of [`Shape::tensors`]: the matrix that holds it, its first value there, and its shape.
    weights: Vec<(Arc<Matrix>, usize, [usize; 2])>,
}

/// h and the LSTM's c. Each has the rows of all sequences for each layer and direction in turn.
/// One that is not given is zero.
pub type States<T> = [Option<T>; 2];

/// The results of a forward pass.
pub struct Outputs {
    /// The last layer's h at each step, in the order of the schedule.
    pub steps: Matrix,
    /// The final states.
    pub states: States<Matrix>,
    /// If it was asked for.
    pub trace: Option<Trace>,
}

/// What a forward pass keeps for the way back.
pub struct Trace {
    recurrence: Recurrence,
    schedule: Arc<Schedule>,
    dropout: Option<(f32, Key)>,
    /// Each layer's input, and what its sweeps kept.
    layers: Vec<(Matrix, Vec<Kept>)>,
}

/// The results of a backward pass.
pub struct InputGradients {
    /// Of the input, in the order of the schedule, if it was asked for.
    pub steps: Option<Matrix>,
    /// Of the first states.
    pub states: States<Matrix>,
    /// Of each of [`Shape::tensors`].
    pub weights: Vec<Matrix>,
}

impl Recurrence {
    /// Each of [`Shape::tensors`] is given as a matrix that holds it, and the place of its first
    /// value there. That is a multiple of four, as a GPU loads four values at a time.
    pub fn new(shape: Shape, given: Vec<(Arc<Matrix>, usize)>) -> Result<Self> {
        let tensors = shape.tensors();
        let count = given.len();
        ensure!(count == tensors.len(), "rnn", "expected {} tensors, got {count}", tensors.len());
        let weights = tensors.into_iter().zip(given).map(|((name, axes), (matrix, start))| {
            let size: usize = axes.iter().product();
            let fits = start.is_multiple_of(4) && start + size <= matrix.view().len();
            ensure!(fits, "rnn", "there is no {name} of {axes:?} from value {start} on");
            let cols = axes[axes.len() - 1];
            Ok((matrix, start, [size / cols, cols]))
        });
        Ok(Self { shape, weights: weights.collect::<Result<_>>()? })
    }

    pub(crate) fn shape(&self) -> &Shape {
        &self.shape
    }

    fn device(&self) -> &Device {
        self.weights[0].0.device()
    }

    /// Sweep `number`, counting layers and, fastest, directions.
    fn sweep<'a>(&'a self, number: usize, schedule: &'a Schedule) -> Sweep<'a> {
        let shape = &self.shape;
        let each = self.weights.len() / shape.sweeps();
        let weight = |at: usize| -> View<'a> {
            let (matrix, start, [rows, cols]) = &self.weights[number * each + at];
            matrix.view().in_rows_of(1).slice(*start..start + rows * cols).in_rows_of(*cols)
        };
        Sweep {
            device: self.device(),
            cell: shape.cell,
            schedule,
            reverse: number % shape.directions() == 1,
            input: weight(0),
            hidden: weight(1),
            biases: shape.bias.then(|| [weight(2), weight(3)]),
            projection: (shape.projection > 0).then(|| weight(each - 1)),
        }
    }

    /// Runs on the steps `x`, in the order of `schedule`. `dropout` is the share to drop between
    /// layers. Only with `traces` can gradients be taken.
    pub fn forward(
        &self,
        schedule: &Arc<Schedule>,
        mut x: Matrix,
        first: States<&Matrix>,
        dropout: Option<(f32, Key)>,
        traces: bool,
    ) -> Result<Outputs> {
        let shape = &self.shape;
        schedule.check(&x, shape.inputs)?;
        let mut last = self.new_states(schedule, first)?;
        let mut layers = Vec::new();
        for layer in 0..shape.layers {
            drop_out(schedule, &mut x, dropout, layer)?;
            let mut outputs = Vec::new();
            let mut all_kept = Vec::new();
            for number in shape.sweeps_of(layer) {
                let mut states = self.take_states(schedule, first, number)?;
                let (out, kept) = self.sweep(number, schedule).forward(x.view(), &mut states)?;
                put_states(schedule, &states, &mut last, number)?;
                outputs.push(out);
                all_kept.extend(traces.then_some(kept));
            }
            let input = std::mem::replace(&mut x, side_by_side(outputs)?);
            layers.extend(traces.then_some((input, all_kept)));
        }
        let recurrence = self.clone();
        let schedule = schedule.clone();
        let trace = traces.then_some(Trace { recurrence, schedule, dropout, layers });
        Ok(Outputs { steps: x, states: last, trace })
    }

    /// Room for all sweeps' states, after checking that the `given` ones have that shape.
    fn new_states(&self, schedule: &Schedule, given: States<&Matrix>) -> Result<States<Matrix>> {
        let rows = self.shape.sweeps() * schedule.sequences();
        let [h, c] = [0, 1].map(|which| {
            let width = self.shape.state_widths()[which];
            let found = given[which].map(|state| (state.rows(), state.cols()));
            let fits = found.is_none_or(|found| Some(found) == width.map(|width| (rows, width)));
            ensure!(fits, "rnn", "expected a state of {rows} × {width:?}, got {found:?}");
            width.map(|width| Matrix::scratch(self.device(), rows, width)).transpose()
        });
        Ok([h?, c?])
    }

    /// One sweep's states, in the order of the schedule. One column stands in for a missing c.
    fn take_states(
        &self,
        schedule: &Schedule,
        all: States<&Matrix>,
        number: usize,
    ) -> Result<[Matrix; 2]> {
        let count = schedule.sequences();
        let [h, c] = [0, 1].map(|which| match all[which] {
            Some(all) => schedule.sorted(all.view().slice(number * count..(number + 1) * count)),
            None => {
                Matrix::blank(self.device(), count, self.shape.state_widths()[which].unwrap_or(1))
            }
        });
        Ok([h?, c?])
    }
}

impl Trace {
    /// From the gradients of the output's `steps` and of the `last` states. Those that are not
    /// given are zero. The input's is computed only `with_input`.
    pub fn backward(
        self,
        mut steps: Option<Matrix>,
        last: States<&Matrix>,
        with_input: bool,
    ) -> Result<InputGradients> {
        let Self { recurrence, schedule, dropout, layers } = self;
        let shape = &recurrence.shape;
        steps.as_ref().map_or(Ok(()), |steps| schedule.check(steps, shape.outputs()))?;
        let mut first = recurrence.new_states(&schedule, last)?;
        let mut weights = Vec::new();
        for (layer, (x, all_kept)) in layers.into_iter().enumerate().rev() {
            let of_outputs = apart(steps.take(), shape.directions())?;
            for ((number, kept), grad) in shape.sweeps_of(layer).zip(all_kept).zip(of_outputs).rev()
            {
                let sweep = recurrence.sweep(number, &schedule);
                let mut states = recurrence.take_states(&schedule, last, number)?;
                let (of_gates, of_weights) = sweep.backward(x.view(), kept, grad, &mut states)?;
                put_states(&schedule, &states, &mut first, number)?;
                weights.extend(of_weights.into_iter().rev());
                if with_input || layer > 0 {
                    accumulate(&mut steps, sweep.of_input(&of_gates)?)?;
                }
            }
            steps.iter_mut().try_for_each(|grad| drop_out(&schedule, grad, dropout, layer))?;
        }
        weights.reverse();
        Ok(InputGradients { steps, states: first, weights })
    }
}

fn put_states(
    schedule: &Schedule,
    states: &[Matrix; 2],
    all: &mut States<Matrix>,
    number: usize,
) -> Result<()> {
    let rows = number * schedule.sequences()..(number + 1) * schedule.sequences();
    all.iter_mut().flatten().zip(states).try_for_each(|(all, state)| {
        schedule.unsort(state.view(), all.view_mut().slice(rows.clone()))
    })
}

/// The dropout on the input of `layer`, and on its gradient.
fn drop_out(
    schedule: &Schedule,
    x: &mut Matrix,
    dropout: Option<(f32, Key)>,
    layer: usize,
) -> Result<()> {
    let Some((p, key)) = dropout.filter(|&(p, _)| layer > 0 && p > 0.0) else { return Ok(()) };
    schedule.drop_out(x, Dropout::new(p, key.child(layer as u64)))
}

/// The outputs of one or two directions as one matrix.
fn side_by_side(mut parts: Vec<Matrix>) -> Result<Matrix> {
    if parts.len() == 1 {
        return Ok(parts.remove(0));
    }
    Matrix::side_by_side(
        parts[0].device(),
        parts[0].rows(),
        &Vec::from_iter(parts.iter().map(Matrix::view)),
    )
}

/// The other way round.
fn apart(joined: Option<Matrix>, parts: usize) -> Result<Vec<Option<Matrix>>> {
    if parts == 1 {
        return Ok(vec![joined]);
    }
    let part = |joined: &Matrix, at: usize| {
        let width = joined.cols() / parts;
        joined.columns(joined.rows(), at * width..(at + 1) * width)
    };
    (0..parts).map(|at| joined.as_ref().map(|joined| part(joined, at)).transpose()).collect()
}
