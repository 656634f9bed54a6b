//! Compares a device with the CPU on one training step that uses every kernel.

use std::sync::Arc;

use crate::adam::Adam;
use crate::base::{Cell, Dropout, Dtype, Error, Key, Result};
use crate::ops::{Block, Contrast, Factors, Onto, Sequences, Summation, Take};
use crate::recurrent::Shape;
use crate::storage::{Csr, Device, Matrix, MemoryKind, NodeList, Sparse};
use crate::table::{Table, TableStorage};
use crate::tape::{Noise, Norm, Over, Parameter, Tape, Var};

const NODES: usize = 150;
const LISTED: usize = 140;
const OWN: usize = 110;
/// One width that takes wide loads, and one that cannot.
const HIDDEN: usize = 36;
const CLASSES: usize = 7;
/// Of the largest value. Rounding gives about 1e-6, and TF32 would give 1e-3.
const TOLERANCE: f32 = 1e-4;

impl Device {
    /// Runs every kernel on this device and on the CPU, and gives their largest relative
    /// difference. More than rounding explains is an error.
    pub fn self_check(&self) -> Result<f32> {
        largest_difference(self)
    }
}

fn largest_difference(device: &Device) -> Result<f32> {
    let mut worst = 0f32;
    for ((what, ours), (_, reference)) in step(device)?.into_iter().zip(step(&Device::cpu())?) {
        let scale = reference.iter().fold(f32::MIN_POSITIVE, |most, value| most.max(value.abs()));
        for (a, b) in ours.iter().zip(&reference) {
            let error = (a - b).abs() / scale;
            if error.is_nan() || error > TOLERANCE {
                return Err(Error::SelfCheck { what, error });
            }
            worst = worst.max(error);
        }
    }
    Ok(worst)
}

fn random(device: &Device, seed: u64, rows: usize, cols: usize) -> Result<Arc<Matrix>> {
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

fn step(device: &Device) -> Result<Vec<(&'static str, Vec<f32>)>> {
    let shapes = [
        (HIDDEN, NODES),
        (1, HIDDEN),
        (1, HIDDEN),
        (CLASSES, 2 * HIDDEN),
        (1, CLASSES),
        (1, HIDDEN),
    ];
    let parameters = shapes.iter().enumerate().map(|(index, &(rows, cols))| {
        Ok(Parameter { index, value: random(device, index as u64 + 1, rows, cols)? })
    });
    let mut parameters = parameters.collect::<Result<Vec<_>>>()?;
    let ids: Vec<_> = (0..NODES as u32).map(|i| i * 7 % NODES as u32).collect();
    let original = Arc::new(Matrix::new(device, &ids, 1)?);
    let nodes = Arc::new(NodeList::new(device, &ids[..LISTED], OWN, NODES)?);
    let block = Block::new(&graph(device)?, &nodes);
    let dropout =
        |site| Noise { dropout: Dropout::new(0.25, Key::new(site)), original: original.clone() };
    let mut history = Table::new(device, MemoryKind::Host, NODES, HIDDEN)?;
    let mut tape = Tape::new(true);

    let x = tape.dropout(Var::in_sparse(&block.adjacency, &nodes)?, dropout(0))?;
    let x = tape.linear(x, &parameters[0], None)?;
    let onto = Some(Onto::Rows(0.3, x.clone().own()));
    let degrees = block.degrees()?;
    let how = Summation { onto, gain: 0.7, factors: Some((Factors::Mean, &degrees)) };
    let z = tape.aggregate(&block, x.clone(), how)?;
    let mut results = vec![("aggregation", z.to_vec()?)];
    let weight = parameters[1].clone();
    let bias = parameters[2].clone();
    let norm = Norm { weight, bias, moments: z.moments()?, over: Over::TheseRows };
    let h = tape.relu(z, Some(norm), Some(x.own()))?;
    results.push(("batch norm", h.to_vec()?));
    history.push(&h)?;
    let pull = history.pull_halo(&nodes)?;
    let h = tape.dropout(history.deliver(pull, Some(h))?, dropout(1))?;
    results.extend([("dropout", h.to_vec()?), ("history", history.read(&ids)?)]);
    let h = tape.add_noise(h, &dropout(2), 0.1)?;
    let block = Block { dropout: Some(dropout(3)), ..block };
    let scores = tape.head_scores(h.clone(), &parameters[5], 6)?;
    let attended =
        tape.attend(&block, h.clone(), [scores.clone(), scores.own()], Some(dropout(4)))?;
    let largest = tape.extremes(&block, h, true)?;
    let largest = tape.scale_rows(largest, &block.degrees()?, Factors::Amplify(9.0))?;
    let parts = [tape.elu(attended)?, tape.relu(largest, None, None)?];
    results.extend([("attention", parts[0].to_vec()?), ("maximum", parts[1].to_vec()?)]);
    let joined = tape.concat(&parts)?;
    let first = Some(tape.linear(joined.clone(), &parameters[3], None)?);
    let logits = tape.linear_onto(first, joined, &parameters[3], Some(&parameters[4]))?;
    results.push(("prediction", logits.argmax()?.to_vec()?.iter().map(|&c| c as f32).collect()));
    let labels: Vec<_> = (0..NODES as u32).map(|i| i % (CLASSES as u32 + 1)).collect();
    let (loss, grad) = logits.cross_entropy(&Matrix::new(device, &labels, 1)?, 0.01)?;
    results.push(("loss", loss.to_vec()?));
    let targets: Vec<_> = (0..NODES * CLASSES).map(|i| [0.0, 1.0, f32::NAN][i % 3]).collect();
    let composed = |x: &Matrix, y: &Matrix| Ok([x.product(0.1, y)?.exp()?, x.product(1.0, y)?]);
    let (loss_sum, slopes) =
        logits.composed_loss(&Matrix::new(device, &targets, CLASSES)?, 0.01, composed)?;
    results.extend([("loss", loss_sum.to_vec()?), ("gradient", slopes.to_vec()?)]);
    for kind in
        [crate::storage::EntryLoss::BinaryCrossEntropy, crate::storage::EntryLoss::SquaredError]
    {
        let (loss, grad) =
            logits.entry_loss(kind, &Matrix::new(device, &targets, CLASSES)?, 0.01)?;
        results.extend([("loss", loss.to_vec()?), ("gradient", grad.to_vec()?)]);
    }

    let gradients = tape.backward(logits, grad)?;
    for grad in gradients.iter().flatten() {
        results.push(("gradient", grad.to_vec()?));
    }
    // The decay keeps each gradient away from zero, where Adam would magnify its rounding.
    let weights = parameters.iter_mut().filter_map(|p| Some((Arc::get_mut(&mut p.value)?, 10.0)));
    Adam::new(0.1, Some(0.1)).step(weights, &gradients)?;
    results.push(("optimiser step", parameters[3].value.to_vec()?));
    results.extend(pairs(device)?);
    results.extend(tables(device)?);
    results.extend(sequences(device)?);
    Ok(results)
}

/// Some sources are among their own negatives.
fn pairs(device: &Device) -> Result<Vec<(&'static str, Vec<f32>)>> {
    let contrast = Contrast {
        sources: &*random(device, 10, OWN, HIDDEN)?,
        weights: &Vec::from_iter((0..OWN).map(|source| source as f32)),
        skipped: &Vec::from_iter(0..OWN as u32),
        negatives: &*random(device, 11, CLASSES, HIDDEN)?,
        bias: &Vec::from_iter((0..CLASSES).map(|negative| negative as f32 / 4.0)),
        scale: 0.5,
    };
    let (loss, [of_sources, of_negatives]) = contrast.repulsion()?;
    [loss, of_sources, of_negatives].iter().map(|it| Ok(("loss of pairs", it.to_vec()?))).collect()
}

/// Each kind of cell on sequences of two steps, which then weigh those steps.
fn sequences(device: &Device) -> Result<Vec<(&'static str, Vec<f32>)>> {
    let ids = Vec::from_iter(0..CLASSES as u32);
    let mut results = Vec::new();
    let nodes = Arc::new(NodeList::new(device, &ids, CLASSES, CLASSES)?);
    let rows = |seed| Var::new(random(device, seed, CLASSES, 3)?, &nodes);
    for cell in [Cell::Tanh, Cell::Relu, Cell::Lstm, Cell::Gru] {
        let shape = Shape::new(cell, 3, 5);
        let mut tape = Tape::new(true);
        let all = shape.tensors().into_iter().map(|tensor| tensor.1).chain([vec![5], vec![1]]);
        let weights = all.enumerate().map(|(index, axes)| {
            let size = axes.iter().product::<usize>();
            let cols = axes[axes.len() - 1];
            Ok(Parameter { index, value: random(device, index as u64, size / cols, cols)? })
        });
        let weights = weights.collect::<Result<Vec<_>>>()?;
        let parts = [rows(7)?, rows(8)?];
        let steps = Sequences { steps: tape.concat(&parts)?, lengths: None, first: None };
        let keys = tape.recur(shape, &weights[..4], steps, Take::Steps)?;
        let out = tape.blend(&parts, keys, &weights[4], &weights[5])?;
        results.push(("recurrent layer", out.to_vec()?));
        for grad in tape.backward(out, rows(9)?.into_matrix()?)?.iter().flatten() {
            results.push(("recurrent gradient", grad.to_vec()?));
        }
    }
    Ok(results)
}

/// Both devices pack the very same values, since a step of bf16 or int8 is far above the tolerance.
fn tables(device: &Device) -> Result<Vec<(&'static str, Vec<f32>)>> {
    let ids = Vec::from_iter(0..NODES as u32);
    let mut results = Vec::new();
    let nodes = Arc::new(NodeList::new(device, &ids, OWN, NODES)?);
    for (what, dtype) in [("sum of rows", Dtype::F32), ("bf16", Dtype::Bf16), ("int8", Dtype::Int8)]
    {
        let mut table =
            Table::at(device, &TableStorage::Memory(MemoryKind::Host), dtype, NODES, CLASSES)?;
        let rows = Var::new(random(device, 9, NODES, CLASSES)?, &nodes)?;
        table.push(&rows)?;
        if dtype == Dtype::F32 {
            table.add(&nodes, 0, rows.into_matrix()?)?;
        }
        results.push((what, table.read(&ids)?));
    }
    Ok(results)
}
