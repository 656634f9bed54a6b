//! One test body runs on every backend: the CPU, and the GPU or its emulator.

mod gpu;
mod large;
mod losses;
mod ops;
mod ordering;
mod products;
mod ranks;
mod tables;

use std::sync::Arc;

use halograph_tensor::{Csr, Device, Matrix, MemoryKind, NodeList, Sparse, testing};

fn devices() -> [Device; 2] {
    [Device::cpu(), testing::gpu(0)]
}

fn matrix(device: &Device, values: &[f32], cols: usize) -> Arc<Matrix> {
    Arc::new(Matrix::new(device, values, cols).unwrap())
}

fn list(device: &Device, ids: &[u32], own: usize, universe: usize) -> Arc<NodeList> {
    Arc::new(NodeList::new(device, ids, own, universe).unwrap())
}

/// The entries of `dense` that are not zero.
fn sparse(device: &Device, dense: &[f32], cols: usize) -> Arc<Sparse> {
    let rows = dense.len() / cols;
    let compress = |rows: usize, cols: usize, strides: [usize; 2]| {
        let (mut offsets, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
        for row in 0..rows {
            let entries =
                (0..cols).map(|col| (col as u32, dense[row * strides[0] + col * strides[1]]));
            for (column, value) in entries.filter(|entry| entry.1 != 0.0) {
                columns.push(column);
                values.push(value);
            }
            offsets.push(columns.len() as u64);
        }
        Csr::new(device, MemoryKind::Device, offsets, columns, Some(values), cols).unwrap()
    };
    let transposed = compress(cols, rows, [1, cols]);
    Arc::new(Sparse::new(compress(rows, cols, [cols, 1]), Some(transposed)).unwrap())
}
