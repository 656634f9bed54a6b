//! What each device computes for the check.

use std::sync::Arc;

use super::Results;
use super::inputs::{CLASSES, HIDDEN, NODES, OWN, block, dropout, ids, parameter, random, rows};
use crate::adam::Adam;
use crate::base::{Cell, Dtype, Key, Result};
use crate::ops::{Block, Contrast, Factors, Onto, Products, Sequences, Sieve, Summation, Take};
use crate::recurrent::Shape;
use crate::storage::{Device, EntryLoss, KernelSet, Matrix, MemoryKind, NodeList};
use crate::table::{Table, TableStorage};
use crate::tape::{Norm, Over, Tape, Var};

pub(super) fn of_set(device: &Device, set: KernelSet) -> Result<Results> {
    match set {
        KernelSet::Common => Ok([
            step(device)?,
            pairs(device)?,
            ranks(device)?,
            shares(device)?,
            table(device, Dtype::F32)?,
        ]
        .concat()),
        KernelSet::Attention => {
            let maximum =
                on_edges(device, "maximum", |tape, block, x| tape.extremes(block, x, true))?;
            Ok([maximum, on_edges(device, "attention", attention)?].concat())
        }
        KernelSet::Cells => sequences(device),
        KernelSet::Packing => {
            Ok([table(device, Dtype::Bf16)?, table(device, Dtype::Int8)?].concat())
        }
    }
}

/// `out`, and the gradients that a random one of it gives.
fn both_ways(what: &'static str, tape: Tape, out: Var) -> Result<Results> {
    let mut results = vec![(what, out.to_vec()?)];
    let (count, cols) = out.shape();
    let grad = rows(out.device(), 9, count, cols)?.into_matrix()?;
    for grad in tape.backward(out, grad)?.iter().flatten() {
        results.push((what, grad.to_vec()?));
    }
    Ok(results)
}

fn step(device: &Device) -> Result<Results> {
    let shapes = [(HIDDEN, NODES), (1, HIDDEN), (1, HIDDEN), (CLASSES, 2 * HIDDEN), (1, CLASSES)];
    let parameters =
        (0..).zip(shapes).map(|(index, (rows, cols))| parameter(device, index, rows, cols));
    let mut parameters = parameters.collect::<Result<Vec<_>>>()?;
    let block = block(device)?;
    let nodes = block.sources.clone();
    let mut history = Table::new(device, MemoryKind::Host, NODES, HIDDEN)?;
    let mut tape = Tape::new(true);

    let x = tape.dropout(Var::in_sparse(&block.adjacency, &nodes)?, dropout(device, 0)?)?;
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
    let h = tape.dropout(history.deliver(pull, Some(h))?, dropout(device, 1)?)?;
    results.extend([("dropout", h.to_vec()?), ("history", history.read(&ids())?)]);
    let h = tape.add_noise(h, &dropout(device, 2)?, 0.1)?;
    let block = Block { dropout: Some(dropout(device, 3)?), ..block };
    // Large logits would magnify the rounding.
    let summed = tape.aggregate(&block, h.clone(), Summation { gain: 0.1, ..Summation::PLAIN })?;
    let scaled = tape.scale_rows(h.own(), &degrees, Factors::Amplify(9.0))?;
    let parts = [tape.elu(summed)?, tape.relu(scaled, None, None)?];
    results.extend([("dropout of edges", parts[0].to_vec()?), ("ReLU", parts[1].to_vec()?)]);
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
    for kind in [EntryLoss::BinaryCrossEntropy, EntryLoss::SquaredError] {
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
    Ok(results)
}

/// An `op` from the rows of the sources to those of the targets, with some edges dropped.
fn on_edges(
    device: &Device,
    what: &'static str,
    op: impl Fn(&mut Tape, &Block, Var) -> Result<Var>,
) -> Result<Results> {
    let block = Block { dropout: Some(dropout(device, 3)?), ..block(device)? };
    let mut tape = Tape::new(true);
    let features = Var::in_sparse(&block.adjacency, &block.sources)?;
    let x = tape.linear(features, &parameter(device, 0, HIDDEN, NODES)?, None)?;
    let out = op(&mut tape, &block, x)?;
    both_ways(what, tape, out)
}

fn attention(tape: &mut Tape, block: &Block, x: Var) -> Result<Var> {
    let device = &x.device().clone();
    let scores = tape.head_scores(x.clone(), &parameter(device, 1, 1, HIDDEN)?, 6)?;
    tape.attend(block, x, [scores.clone(), scores.own()], Some(dropout(device, 4)?))
}

/// Their sizes suit the tensor cores, so that cuBLAS uses them.
pub(super) fn products(device: &Device) -> Result<Results> {
    let mut tape = Tape::new(true);
    let x = tape.linear(rows(device, 7, 128, 64)?, &parameter(device, 0, 64, 64)?, None)?;
    let bias = parameter(device, 2, 1, 32)?;
    let out = tape.linear(x, &parameter(device, 1, 32, 64)?, Some(&bias))?;
    both_ways("matrix product", tape, out)
}

/// Two parts of each row, weighed by a softmax.
fn shares(device: &Device) -> Result<Results> {
    let mut tape = Tape::new(true);
    let x = rows(device, 7, CLASSES, 3)?;
    let parts = [tape.linear(x.clone(), &parameter(device, 0, 3, 3)?, None)?, x];
    let keys = tape.concat(&parts)?;
    let out =
        tape.blend(&parts, keys, &parameter(device, 1, 1, 3)?, &parameter(device, 2, 1, 1)?)?;
    both_ways("blend", tape, out)
}

/// Some sources are among their own negatives.
fn pairs(device: &Device) -> Result<Results> {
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

/// The factors are small whole numbers, so every device has the very same products.
fn ranks(device: &Device) -> Result<Results> {
    struct Largest(f32);

    impl Sieve for Largest {
        fn bar(&self) -> f32 {
            self.0
        }

        fn see(&mut self, _: usize, products: &[f32]) {
            self.0 = products.iter().copied().fold(self.0, f32::max);
        }
    }

    let whole = |seed, rows: u64| {
        let values = (0..4 * rows).map(|i| (9.0 * Key::new(seed).symmetric(i)).round());
        Matrix::new(device, &Vec::from_iter(values), 4)
    };
    let products = Products {
        sources: &whole(12, CLASSES as u64)?,
        targets: &whole(13, NODES as u64)?,
        bias: &[1.0; NODES],
        excluded: &vec![vec![3, 40]; CLASSES],
    };
    let counts = products.count_above(&vec![vec![-20.0, 0.0, 30.0]; CLASSES])?.concat();
    let mut sieves = Vec::from_iter((0..CLASSES).map(|_| Largest(0.0)));
    products.sift(1, &mut sieves)?;
    Ok(vec![
        ("ranks", counts.into_iter().map(|count| count as f32).collect()),
        ("best targets", sieves.iter().map(Sieve::bar).collect()),
    ])
}

/// Each kind of cell, on sequences of two steps.
fn sequences(device: &Device) -> Result<Results> {
    let mut results = Vec::new();
    for cell in [Cell::Tanh, Cell::Relu, Cell::Lstm, Cell::Gru] {
        let shape = Shape::new(cell, 3, 5);
        let mut tape = Tape::new(true);
        let weights = shape.tensors().into_iter().enumerate().map(|(index, (_, axes))| {
            let cols = axes[axes.len() - 1];
            parameter(device, index, axes.iter().product::<usize>() / cols, cols)
        });
        let weights = weights.collect::<Result<Vec<_>>>()?;
        let steps = Sequences { steps: rows(device, 7, CLASSES, 6)?, lengths: None, first: None };
        let out = tape.recur(shape, &weights, steps, Take::Steps)?;
        results.extend(both_ways("recurrent layer", tape, out)?);
    }
    Ok(results)
}

/// Both devices pack the very same values, since a step of bf16 or int8 is far above the tolerance.
fn table(device: &Device, dtype: Dtype) -> Result<Results> {
    let ids = Vec::from_iter(0..NODES as u32);
    let nodes = Arc::new(NodeList::new(device, &ids, OWN, NODES)?);
    let mut table =
        Table::at(device, &TableStorage::Memory(MemoryKind::Host), dtype, NODES, CLASSES)?;
    let rows = Var::new(random(device, 9, NODES, CLASSES)?, &nodes)?;
    table.push(&rows)?;
    if dtype == Dtype::F32 {
        table.add(&nodes, 0, rows.into_matrix()?)?;
    }
    Ok(vec![("table", table.read(&ids)?)])
}
