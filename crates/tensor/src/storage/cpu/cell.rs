use super::point::{sigmoid, tanh};
use super::{Cpu, paged, vectorized};
use crate::base::{Cell, Result};
use crate::storage::backend::CellKernels;
use crate::storage::{View, ViewMut};

impl CellKernels for Cpu {
    fn cell(
        &self,
        cell: Cell,
        bias: View,
        [gates, more]: [ViewMut; 2],
        state: ViewMut,
        out: ViewMut,
    ) -> Result<()> {
        let (bias, units) = (bias.host(), out.cols());
        for_each_row(
            [gates, more, state, out],
            #[inline(always)]
            |[gates, more, state, out]| {
                let sums = if cell == Cell::Gru { &mut *more } else { &mut *gates };
                sums.iter_mut().zip(bias).for_each(|(sum, bias)| *sum += bias);
                let out = &mut out[..units];
                match cell {
                    Cell::Tanh | Cell::Relu => {
                        if cell == Cell::Tanh {
                            apply(gates, tanh);
                        } else {
                            apply(gates, |sum| if sum < 0.0 { 0.0 } else { sum });
                        }
                        out.copy_from_slice(gates);
                    }
                    Cell::Lstm => {
                        let [i, f, g, o] = parts(gates, units);
                        let [c] = parts(state, units);
                        more.copy_from_slice(c);
                        apply(i, sigmoid);
                        apply(f, sigmoid);
                        apply(g, tanh);
                        apply(o, sigmoid);
                        for j in 0..units {
                            c[j] = f[j] * c[j] + i[j] * g[j];
                            out[j] = o[j] * tanh(c[j]);
                        }
                    }
                    Cell::Gru => {
                        for (gate, hidden) in gates[..2 * units].iter_mut().zip(&*more) {
                            *gate = sigmoid(*gate + hidden);
                        }
                        let [r, z, n] = parts(gates, units);
                        let [h] = parts(state, units);
                        let [_, lead, hidden] = parts(more, units);
                        for j in 0..units {
                            n[j] = tanh(n[j] + r[j] * hidden[j]);
                        }
                        for j in 0..units {
                            lead[j] = h[j] - n[j];
                            out[j] = n[j] + z[j] * lead[j];
                        }
                    }
                }
            },
        );
        Ok(())
    }

    fn cell_backward(
        &self,
        cell: Cell,
        [gates, more]: [ViewMut; 2],
        of_c: ViewMut,
        grad: ViewMut,
    ) -> Result<()> {
        let units = grad.cols();
        for_each_row(
            [gates, more, of_c, grad],
            #[inline(always)]
            |[gates, more, of_c, grad]| match cell {
                Cell::Tanh => {
                    gates.iter_mut().zip(grad).for_each(|(h, d)| *h = *d * (1.0 - *h * *h))
                }
                Cell::Relu => {
                    gates
                        .iter_mut()
                        .zip(grad)
                        .for_each(|(h, d)| *h = if *h > 0.0 { *d } else { 0.0 });
                }
                Cell::Lstm => lstm_backward(parts(gates, units), more, of_c, grad),
                Cell::Gru => gru_backward(parts(gates, units), parts(more, units), grad),
            },
        );
        Ok(())
    }
}

#[inline(always)]
fn lstm_backward([i, f, g, o]: [&mut [f32]; 4], before: &[f32], of_c: &mut [f32], grad: &[f32]) {
    let before = &before[..i.len()];
    let of_c = &mut of_c[..i.len()];
    let grad = &grad[..i.len()];
    for j in 0..i.len() {
        let input = i[j];
        let forget = f[j];
        let new = g[j];
        let output = o[j];
        let squashed = tanh(forget * before[j] + input * new);
        let dc = of_c[j] + grad[j] * output * (1.0 - squashed * squashed);
        i[j] = dc * new * input * (1.0 - input);
        f[j] = dc * before[j] * forget * (1.0 - forget);
        g[j] = dc * input * (1.0 - new * new);
        o[j] = grad[j] * squashed * output * (1.0 - output);
        of_c[j] = dc * forget;
    }
}

#[inline(always)]
fn gru_backward(
    [r, z, n]: [&mut [f32]; 3],
    [first, lead, hidden]: [&mut [f32]; 3],
    grad: &mut [f32],
) {
    let grad = &mut grad[..r.len()];
    for j in 0..r.len() {
        let (reset, update) = (r[j], z[j]);
        n[j] = grad[j] * (1.0 - update) * (1.0 - n[j] * n[j]);
        r[j] = n[j] * hidden[j] * reset * (1.0 - reset);
        z[j] = grad[j] * lead[j] * update * (1.0 - update);
        hidden[j] = n[j] * reset;
        grad[j] *= update;
    }
    first.copy_from_slice(r);
    lead.copy_from_slice(z);
}

/// On this thread, as the callers have a thread for each tile of sequences.
#[inline(always)]
fn for_each_row(views: [ViewMut; 4], work: impl Fn([&mut [f32]; 4])) {
    paged::touched(8 * views.iter().map(|view| view.view().len()).sum::<usize>());
    let [a, b, c, d] = views.map(|view| {
        let cols = view.cols();
        view.host().chunks_exact_mut(cols)
    });
    vectorized(
        #[inline(always)]
        || {
            for (((a, b), c), d) in a.zip(b).zip(c).zip(d) {
                work([a, b, c, d]);
            }
        },
    );
}

/// The first `N` runs of `units` values.
#[inline(always)]
fn parts<const N: usize>(mut row: &mut [f32], units: usize) -> [&mut [f32]; N] {
    std::array::from_fn(
        #[inline(always)]
        |_| row.split_off_mut(..units).expect("a row has all its gates"),
    )
}

#[inline(always)]
fn apply(values: &mut [f32], f: impl Fn(f32) -> f32) {
    for value in values {
        *value = f(*value);
    }
}
