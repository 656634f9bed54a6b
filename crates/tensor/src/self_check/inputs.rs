//! A small graph, and random values that are the same on every device.

use std::sync::Arc;

use crate::base::{Dropout, Key, Result};
use crate::ops::Block;
use crate::storage::{Csr, Device, Matrix, MemoryKind, NodeList, Sparse};
use crate::tape::{Noise, Parameter, Var};

pub(super) const NODES: usize = 150;
const LISTED: usize = 140;
pub(super) const OWN: usize = 110;
/// One width that takes wide loads, and one that cannot.
pub(super) const HIDDEN: usize = 36;
pub(super) const CLASSES: usize = 7;

pub(super) fn parameter(
    device: &Device,
    index: usize,
    rows: usize,
    cols: usize,
) -> Result<Parameter> {
    Ok(Parameter { index, value: random(device, index as u64 + 1, rows, cols)? })
}

/// All nodes, out of order.
pub(super) fn ids() -> Vec<u32> {
    (0..NODES as u32).map(|i| i * 7 % NODES as u32).collect()
}

pub(super) fn dropout(device: &Device, site: u64) -> Result<Noise> {
    let original = Matrix::new(device, &ids(), 1)?.into();
    Ok(Noise { dropout: Dropout::new(0.25, Key::new(site)), original })
}

pub(super) fn block(device: &Device) -> Result<Block> {
    Ok(Block::new(&graph(device)?, &NodeList::new(device, &ids()[..LISTED], OWN, NODES)?.into()))
}

/// Random rows for the first `count` nodes.
pub(super) fn rows(device: &Device, seed: u64, count: usize, cols: usize) -> Result<Var> {
    let nodes = NodeList::new(device, &Vec::from_iter(0..count as u32), count, count)?;
    Var::new(random(device, seed, count, cols)?, &nodes.into())
}

pub(super) fn random(device: &Device, seed: u64, rows: usize, cols: usize) -> Result<Arc<Matrix>> {
    let values: Vec<_> = (0..rows * cols).map(|i| Key::new(seed).symmetric(i as u64)).collect();
    Matrix::new(device, &values, cols).map(Arc::new)
}

/// A symmetric matrix in which node 0 is a hub. It serves as the graph and as the features.
fn graph(device: &Device) -> Result<Arc<Sparse>> {
    let mut offsets = vec![0];
    let mut columns = Vec::new();
    let mut values = Vec::new();
    for a in 0..NODES as u32 {
        for b in (0..NODES as u32).filter(|b| a * b == 0 || (a + b) % 23 == 0) {
            columns.push(b);
            values.push(Key::new(0).symmetric((a * b + a + b).into()) / 2.0);
        }
        offsets.push(columns.len() as u64);
    }
    let csr = Csr::new(device, MemoryKind::Device, offsets, columns, Some(values), NODES)?;
    Sparse::new(csr, None).map(Arc::new)
}
