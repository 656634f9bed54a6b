//! Shapes that span many tiles and blocks, against sums written out in f64.

use halograph_tensor::testing::{assert_close, mostly_zeros, random};
use halograph_tensor::*;

use crate::{devices, list, matrix, sparse};

fn by_hand(
    rows: usize,
    cols: usize,
    terms: usize,
    term: impl Fn(usize, usize, usize) -> f32,
) -> Vec<f32> {
    let sum = |at: usize| (0..terms).map(|k| f64::from(term(at / cols, at % cols, k))).sum::<f64>();
    (0..rows * cols).map(|at| sum(at) as f32).collect()
}

fn rows(device: &Device, values: &[f32], cols: usize) -> Result<Var> {
    let count = values.len() / cols;
    let nodes = list(device, &Vec::from_iter(0..count as u32), count, count);
    Var::new(matrix(device, values, cols), &nodes)
}

/// Checks a linear layer and its gradients, whose products see each factor `rounded`.
fn check_linear(
    devices: &[Device],
    (n, inputs, outputs): (usize, usize, usize),
    rounded: fn(f32) -> f32,
) -> Result<()> {
    let (x, w, b) = (random(0, n * inputs), random(1, outputs * inputs), random(2, outputs));
    let (up, times) = (random(3, n * outputs), |a: f32, b: f32| rounded(a) * rounded(b));
    let out = by_hand(n, outputs, inputs + 1, |i, o, k| {
        if k == inputs { b[o] } else { times(x[i * inputs + k], w[o * inputs + k]) }
    });
    let expected = [
        by_hand(n, inputs, outputs, |i, k, o| times(up[i * outputs + o], w[o * inputs + k])),
        by_hand(outputs, inputs, n, |o, k, i| times(up[i * outputs + o], x[i * inputs + k])),
        by_hand(1, outputs, n, |_, o, i| up[i * outputs + o]),
    ];
    for device in devices {
        let mut tape = Tape::new(true);
        let x = tape.watch(rows(device, &x, inputs)?, 0);
        let weight = Parameter { index: 1, value: matrix(device, &w, inputs) };
        let bias = Parameter { index: 2, value: matrix(device, &b, outputs) };
        let ours = tape.linear(x, &weight, Some(&bias))?;
        assert_close(&ours.to_vec()?, &out, 1e-5, "the output");
        let gradients = tape.backward(ours, Matrix::new(device, &up, outputs)?)?;
        for (i, expected) in expected.iter().enumerate() {
            let ours = gradients[i].as_ref().unwrap().to_vec()?;
            assert_close(&ours, expected, 1e-5, &format!("gradient {i} on {device}"));
        }
    }
    Ok(())
}

#[test]
fn a_linear_layer_is_right_across_tiles() -> Result<()> {
    let shapes = [(2600, 37, 20), (1100, 3, 1030)];
    shapes.into_iter().try_for_each(|shape| check_linear(&devices(), shape, |value| value))
}

#[test]
fn bf16_rounds_both_factors_and_sums_in_f32() -> Result<()> {
    let Some(device) = Device::cpu().in_precision(halograph_tensor::Precision::Bf16) else {
        eprintln!("skipped: this processor lacks AVX-512 BF16");
        return Ok(());
    };
    // To eight significant bits, with ties to even.
    let rounded = |value: f32| {
        let step = f32::from_bits(value.to_bits() & 0x7f80_0000).max(1e-30) / 128.0;
        (value / step).round_ties_even() * step
    };
    let shapes = [(2601, 37, 20), (301, 3, 1031), (515, 64, 48), (7, 601, 33), (1, 1, 1)];
    let devices = [device];
    shapes.into_iter().try_for_each(|shape| check_linear(&devices, shape, rounded))
}

#[test]
fn aggregation_is_right_where_long_and_short_rows_share_a_block() -> Result<()> {
    // Rows have about 96 entries, the length from which a GPU shares a row among threads.
    let (n, cols) = (768, 67);
    let (a, x) = (mostly_zeros(0, n, n), random(2, n * cols));
    let expected = by_hand(n, cols, n, |i, c, k| a[i * n + k] * x[k * cols + c]);
    for device in devices() {
        let nodes = list(&device, &Vec::from_iter(0..n as u32), n, n);
        let block = Block::new(&sparse(&device, &a, n), &nodes);
        let x = Var::new(matrix(&device, &x, cols), &block.sources)?;
        assert_close(
            &Tape::new(false).aggregate(&block, x, Summation::PLAIN)?.to_vec()?,
            &expected,
            1e-5,
            "A x",
        );
    }
    Ok(())
}

/// What `run` makes of random rows on the square matrix `a`, and the gradient of those rows.
fn with_gradient(
    device: &Device,
    (a, own): (&[f32], usize),
    cols: usize,
    run: impl Fn(&mut Tape, &Block, Var) -> Result<Var>,
) -> Result<[Vec<f32>; 2]> {
    let (n, mut tape) = (a.len().isqrt(), Tape::new(true));
    let nodes = list(device, &Vec::from_iter(0..n as u32), own, n);
    let x = tape.watch(Var::new(matrix(device, &random(2, n * cols), cols), &nodes)?, 0);
    let out = run(&mut tape, &Block::new(&sparse(device, a, n), &nodes), x)?;
    let (values, up) = (out.to_vec()?, Matrix::new(device, &random(3, own * cols), cols)?);
    Ok([values, tape.backward(out, up)?[0].as_ref().unwrap().to_vec()?])
}

#[test]
fn a_mean_is_added_onto_rows_where_a_tile_has_many_entries_outside_the_batch() -> Result<()> {
    let (n, own, cols) = (400, 270, 19);
    let (a, x, up) = (mostly_zeros(0, n, n), random(2, n * cols), random(3, own * cols));
    let degrees = Vec::from_iter(a.chunks(n).map(|row| row.iter().filter(|&&v| v != 0.0).count()));
    let both = |i: usize, k: usize| {
        0.75 * a[i * n + k] / degrees[i].max(1) as f32 + if i == k { -0.5 } else { 0.0 }
    };
    for device in devices() {
        let [out, grad] = with_gradient(&device, (&a, own), cols, |tape, block, x| {
            let (onto, degrees) = (Some(Onto::Rows(-0.5, x.clone().own())), block.degrees()?);
            tape.aggregate(
                block,
                x,
                Summation { onto, gain: 0.75, factors: Some((Factors::Mean, &degrees)) },
            )
        })?;
        assert_close(
            &out,
            &by_hand(own, cols, n, |i, c, k| both(i, k) * x[k * cols + c]),
            1e-5,
            "out",
        );
        assert_close(
            &grad,
            &by_hand(n, cols, own, |k, c, i| both(i, k) * up[i * cols + c]),
            1e-5,
            "dx",
        );
    }
    Ok(())
}

/// The two share no code. Within one tile, both are compared with PyTorch.
#[test]
fn both_backends_attend_alike_across_tiles_with_dropout_on_edges_and_on_attention() -> Result<()> {
    let (n, a) = (300, mostly_zeros(0, 300, 300));
    for (heads, width) in [(8, 17), (1, 100), (2, 3)] {
        let [cpu, gpu] = devices().map(|device| {
            with_gradient(&device, (&a, 170), heads * width, |tape, block, x| {
                let original = Matrix::new(&device, &Vec::from_iter((0..n).rev()), 1)?.into();
                let noise = Noise { dropout: Dropout::new(0.3, Key::new(1)), original };
                let on_edges = Noise { dropout: Dropout::new(0.3, Key::new(2)), ..noise.clone() };
                let block = Block { dropout: Some(on_edges), ..block.clone() };
                let value = matrix(&device, &random(4, x.cols()), x.cols());
                let scores = tape.head_scores(x.clone(), &Parameter { index: 1, value }, heads)?;
                tape.attend(&block, x, [scores.clone(), scores.own()], Some(noise))
            })
        });
        for (cpu, gpu) in cpu?.iter().zip(gpu?) {
            assert_close(cpu, &gpu, 1e-5, &format!("{heads} heads"));
        }
    }
    Ok(())
}

#[test]
fn a_confident_row_has_no_gradient_that_is_nearly_subnormal() -> Result<()> {
    let device = Device::cpu();
    let (logits, labels) =
        (rows(&device, &[0.0, -20.0, -80.0], 3)?, Matrix::new(&device, &[0], 1)?);
    let targets = Matrix::new(&device, &[0.5, 0.0, 0.0], 3)?;
    let binary = logits.entry_loss(EntryLoss::BinaryCrossEntropy, &targets, 1.0)?;
    for (_, grad) in [logits.cross_entropy(&labels, 1.0)?, binary] {
        let grad = grad.to_vec()?;
        assert!((grad[1] / 2.061_153_6e-9 - 1.0).abs() < 1e-5 && grad[2] == 0.0, "{grad:?}");
    }
    Ok(())
}

#[test]
fn neither_a_large_mean_nor_a_hub_in_the_first_row_swamps_the_variance() -> Result<()> {
    let (n, cols) = (40_000, 9);
    let mut z: Vec<_> = random(0, n * cols).iter().map(|value| value + 3000.0).collect();
    z[..cols].fill(3100.0);
    let mean = by_hand(1, cols, n, |_, c, i| z[i * cols + c] / n as f32);
    let variance = by_hand(1, cols, n, |_, c, i| (z[i * cols + c] - mean[c]).powi(2) / n as f32);
    for device in devices() {
        let moments = rows(&device, &z, cols)?.moments()?;
        assert_close(&moments.mean.to_vec()?, &mean, 1e-6, "the mean");
        assert_close(&moments.variance.to_vec()?, &variance, 1e-5, "the variance");
    }
    Ok(())
}

#[test]
fn more_bytes_than_the_pinned_pool_holds_arrive_whole() -> Result<()> {
    let values = Vec::from_iter(0..9_000_001u32);
    // With this seed, the emulator copies nothing until the host waits for it.
    let matrix = Matrix::stored(&testing::gpu(26), MemoryKind::Device, &values, 1)?;
    assert!(matrix.to_vec()? == values);
    Ok(())
}

#[test]
fn long_runs_reach_a_table_on_the_host_and_come_back() -> Result<()> {
    let (device, cols) = (testing::gpu(1), 64);
    let ids: Vec<_> = (700..1000).chain(100..400).collect();
    let (nodes, values) = (list(&device, &ids, 600, 1000), random(0, 600 * cols));
    let mut table = Table::new(&device, MemoryKind::Host, 1000, cols)?;
    table.push(&Var::new(matrix(&device, &values, cols), &nodes)?)?;
    assert_eq!(table.deliver(table.pull(&nodes)?, None)?.to_vec()?, values);
    let (first, second) = values.split_at(300 * cols);
    let expected = [&vec![0.0; 100 * cols], second, &vec![0.0; 300 * cols], first].concat();
    assert_eq!(table.read(&Vec::from_iter(0..1000))?, expected);
    Ok(())
}

#[test]
fn sequences_in_several_pieces_get_what_they_get_in_one() -> Result<()> {
    let (device, n, steps) = (Device::cpu(), 5000, 6);
    let both_ways = Shape { bidirectional: true, layers: 2, ..Shape::new(Cell::Lstm, 2, 3) };
    for (shape, take) in [
        (both_ways, Take::Steps),
        (both_ways, Take::Last),
        (Shape::new(Cell::Gru, 2, 3), Take::Last),
    ] {
        let weights = Vec::from_iter(shape.tensors().iter().zip(2..).map(|((_, axes), index)| {
            let values = random(index as u64, axes.iter().product());
            Parameter { index, value: matrix(&device, &values, axes[axes.len() - 1]) }
        }));
        let width = shape.outputs() * if take == Take::Steps { steps } else { 1 };
        let all = [2 * steps, 3, width].map(|cols| (random(cols as u64, n * cols), cols));
        // The output, the gradients of the steps and of the first h, and then those of the weights.
        let run = |chunk: usize| {
            let mut results = vec![Vec::new(); 3 + weights.len()];
            for start in (0..n).step_by(chunk) {
                let [x, h, up] = all.each_ref().map(|(all, cols)| {
                    Matrix::new(&device, &all[start * cols..][..chunk * cols], *cols).unwrap()
                });
                let (mut tape, nodes) = (
                    Tape::new(true),
                    list(&device, &Vec::from_iter(0..chunk as u32), chunk, chunk),
                );
                let sequences = Sequences {
                    steps: tape.watch(Var::new(x.into(), &nodes)?, 0),
                    lengths: Some(
                        (start..start + chunk).map(|row| (row % (steps + 1)) as u32).collect(),
                    ),
                    first: (shape.sweeps() == 1)
                        .then_some(tape.watch(Var::new(h.into(), &nodes)?, 1)),
                };
                let out = tape.recur(shape, &weights, sequences, take)?;
                results[0].extend(out.to_vec()?);
                for (at, grad) in tape.backward(out, up)?.iter().enumerate() {
                    let (sum, values) =
                        (&mut results[1 + at], grad.as_ref().map_or(Ok(vec![]), Matrix::to_vec)?);
                    match at < 2 || sum.is_empty() {
                        true => sum.extend(values),
                        false => sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += value),
                    }
                }
            }
            Ok::<_, Error>(results)
        };
        for (at, (pieces, small)) in run(n)?.iter().zip(run(500)?).enumerate() {
            assert_eq!(small.is_empty(), at == 2 && shape.sweeps() > 1);
            assert_close(pieces, &small, 1e-4, &format!("result {at}"));
        }
    }
    Ok(())
}
