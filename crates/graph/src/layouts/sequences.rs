//! The arrays `x_seq` and `seq_len`.

use crate::base::{Destination, Error, MemoryBudget, Result, Values};
use crate::matrix::{FeatureRows, Form, MAX_WIDTH, SEQUENCES, Sequences, check_rows};
use crate::source::{Array, stream_rows};

/// The nodes, the steps and the values in a step. A matrix has steps of one value.
pub(crate) fn shape(x_seq: &Array) -> Result<[usize; 3]> {
    let shape @ [_, steps, width] = match x_seq.shape[..] {
        [nodes, steps] => [nodes, steps, 1],
        [nodes, steps, width] => [nodes, steps, width],
        _ => return Err(x_seq.misshapen("nodes × steps × values")),
    };
    if steps * width > MAX_WIDTH {
        let cause = format!(
            "has {steps} steps of {width} values, and the limit is {MAX_WIDTH} values for a node"
        );
        return Err(x_seq.error(cause));
    }
    Ok(shape)
}

pub(crate) fn read_lengths(seq_len: Array, [nodes, steps, _]: [usize; 3]) -> Result<Vec<u32>> {
    let (rows, 1) = seq_len.matrix()? else {
        return Err(seq_len.misshapen("a vector with the number of steps of each node"));
    };
    check_rows(rows, nodes).map_err(|cause| seq_len.error(cause))?;
    seq_len.collect(|row, length| match length as u32 {
        whole if f64::from(whole) == length && whole as usize <= steps => Ok(whole),
        _ => Err(format!("row {row} is {length}, but must be a whole number from 0 to {steps}, the steps in x_seq")),
    })
}

/// What follows a node's last step is padding. It may hold anything, and is stored as zeros.
pub(crate) fn read(
    x_seq: Array,
    lengths: Vec<u32>,
    destination: Destination,
    budget: &MemoryBudget,
) -> Result<Sequences> {
    let [nodes, steps, width] = shape(&x_seq)?;
    let file = x_seq.file.clone();
    let size = steps * width;
    let mut values =
        Values::new(destination, &format!("{SEQUENCES}.values"), (nodes * size) as u64, budget)?;
    // In column-major order, a row has all steps of its first value, then of its second, and so on.
    let strides = if x_seq.column_major { [1, steps] } else { [width, 1] };
    let mut given = Vec::new();
    let mut rows = Vec::new();
    let mut node = 0;
    stream_rows(x_seq, [nodes, size], destination, budget, |piece| {
        given.extend_from_slice(piece);
        rows.clear();
        for row in given.chunks_exact(size) {
            let end = rows.len() + size;
            for step in 0..lengths[node] as usize {
                for value in (0..width).map(|at| row[step * strides[0] + at * strides[1]]) {
                    if !value.is_finite() {
                        return Err(not_finite(&file, node, step, value));
                    }
                    rows.push(value);
                }
            }
            rows.resize(end, 0.0);
            node += 1;
        }
        given.drain(..rows.len());
        values.push(&rows)
    })?;
    Ok(Sequences { steps: FeatureRows::new(Form::Dense { width: size, values }), width, lengths })
}

fn not_finite(file: &str, node: usize, step: usize, value: f32) -> Error {
    let advice =
        "replace it with a finite number, or if it is padding give each node's steps in seq_len";
    Error::invalid(
        file,
        format!("step {step} of row {node} has {value} as a 32-bit float; {advice}"),
    )
}
