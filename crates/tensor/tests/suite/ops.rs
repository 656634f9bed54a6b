//! Each op's values and gradients against PyTorch's, from scripts/make_fixtures.py.
//!
//! The graph is directed. Among the own nodes are a hub and a node that hears from no other.

use std::sync::Arc;

use halograph_tensor::testing::{assert_close, mostly_zeros, random};
use halograph_tensor::*;
use safetensors::SafeTensors;

use crate::{devices, list, matrix, sparse};

const NODES: usize = 110;
const OWN: usize = 20;
const WIDTHS: [usize; 6] = [1, 7, 31, 32, 33, 70];
const HEADS: [usize; 6] = [1, 7, 1, 4, 3, 7];

fn ids() -> Vec<u32> {
    (0..NODES).map(|i| ((NODES - 1 + 37 * i) % NODES) as u32).collect()
}

/// Hands out an op's inputs in order, as the script's `Case` does.
struct Case {
    device: Device,
    width: usize,
    tape: Tape,
    block: Block,
    inputs: usize,
}

impl Case {
    fn new(device: &Device, width: usize, recording: bool) -> Self {
        let nodes = list(device, &ids(), OWN, NODES);
        let adjacency = sparse(device, &mostly_zeros(50, NODES, NODES), NODES);
        let block = Block::new(&adjacency, &nodes);
        Self { device: device.clone(), width, tape: Tape::new(recording), block, inputs: 0 }
    }

    fn random(&self, seed: u64, rows: usize, cols: usize) -> Arc<Matrix> {
        matrix(&self.device, &random(seed, rows * cols), cols)
    }

    fn parameter(&mut self, rows: usize, cols: usize) -> Parameter {
        self.inputs += 1;
        Parameter { index: self.inputs - 1, value: self.random(self.inputs as u64 - 1, rows, cols) }
    }

    fn shaped(&mut self, rows: usize, cols: usize) -> Result<Var> {
        let Parameter { index, value } = self.parameter(rows, cols);
        Ok(self.tape.watch(Var::new(value, &self.block.sources)?, index))
    }

    fn input(&mut self, rows: usize) -> Result<Var> {
        self.shaped(rows, self.width)
    }

    fn norm(&mut self, of: Option<&Var>) -> Result<Option<Norm>> {
        let variance: Vec<_> = random(61, self.width).into_iter().map(f32::abs).collect();
        let (mean, variance) =
            (self.random(60, 1, self.width), matrix(&self.device, &variance, self.width));
        let moments = of.map_or(Ok(Moments { mean, variance }), Var::moments)?;
        let (weight, bias) = (self.parameter(1, self.width), self.parameter(1, self.width));
        Ok(Some(Norm {
            weight,
            bias,
            moments,
            over: of.map_or(Over::Nothing, |_| Over::TheseRows),
        }))
    }

    /// Own rows with a gradient, and halo rows from a history.
    fn joined(&mut self, place: MemoryKind) -> Result<Var> {
        let everyone = list(&self.device, &Vec::from_iter(0..NODES as u32), NODES, NODES);
        let mut history = Table::new(&self.device, place, NODES, self.width)?;
        history.push(&Var::new(self.random(62, NODES, self.width), &everyone)?)?;
        history.deliver(history.pull_halo(&self.block.sources)?, Some(self.input(OWN)?))
    }

    fn noise(&self) -> Result<Noise> {
        let original: Vec<_> = (0..NODES as u32).map(|id| 1000 - id).collect();
        let original = Arc::new(Matrix::new(&self.device, &original, 1)?);
        Ok(Noise { dropout: Dropout::new(0.25, Key::new(7)), original })
    }

    fn drop(&mut self, x: Var) -> Result<Var> {
        self.tape.dropout(x, self.noise()?)
    }

    fn heads(&self) -> usize {
        HEADS[WIDTHS.iter().position(|&width| width == self.width).unwrap()]
    }

    fn features(&self) -> Result<Var> {
        let features = sparse(&self.device, &mostly_zeros(52, NODES, self.width), self.width);
        Var::in_sparse(&features, &self.block.sources)
    }

    fn targets(&self) -> Arc<NodeList> {
        list(&self.device, &[2, 3, 11, 19].map(|i| ids()[i]), 4, NODES)
    }
}

fn compare(device: &Device, name: String, values: &[f32]) {
    let file = SafeTensors::deserialize(include_bytes!("ops.safetensors")).unwrap();
    let expected: Vec<f32> = bytemuck::pod_collect_to_vec(file.tensor(&name).unwrap().data());
    assert_close(values, &expected, 1e-5, &format!("{name} on {device}"));
}

fn check(name: &str, op: impl Fn(&mut Case) -> Result<Var>) {
    for device in devices() {
        for (width, recording) in WIDTHS.into_iter().flat_map(|w| [(w, false), (w, true)]) {
            let mut case = Case::new(&device, width, recording);
            let out = op(&mut case).unwrap();
            compare(&device, format!("{name}/{width}/out"), &out.to_vec().unwrap());
            let (rows, cols) = out.shape();
            let upstream = Matrix::new(&device, &random(99, rows * cols), cols).unwrap();
            let gradients = case.tape.backward(out, upstream).unwrap();
            assert_eq!(gradients.len(), if recording { case.inputs } else { 0 });
            for (i, grad) in gradients.into_iter().enumerate() {
                compare(
                    &device,
                    format!("{name}/{width}/grad{i}"),
                    &grad.unwrap().to_vec().unwrap(),
                );
            }
        }
    }
}

#[test]
fn linear_narrows_and_widens() {
    check("linear", |c| {
        let (x, weight, bias) = (c.input(OWN)?, c.parameter(5, c.width), c.parameter(1, 5));
        c.tape.linear(x, &weight, Some(&bias))
    });
    check("linear_wide", |c| {
        let (x, weight) = (c.shaped(OWN, 5)?, c.parameter(c.width, 5));
        c.tape.linear(x, &weight, None)
    });
}

#[test]
fn sparse_features_get_the_dropout_of_dense_ones() {
    check("linear_sparse", |c| {
        let (x, weight, bias) =
            (c.drop(c.features()?)?, c.parameter(3, c.width), c.parameter(1, 3));
        c.tape.linear(x, &weight, Some(&bias))
    });
}

#[test]
fn halo_rows_count_in_the_gradient_of_a_weight_and_get_none_themselves() {
    check("linear_halo", |c| {
        let (x, weight) = (c.joined(MemoryKind::Device)?, c.parameter(3, c.width));
        c.tape.linear(x, &weight, None)
    });
}

#[test]
fn aggregation_reads_computed_rows_a_table_or_sparse_rows() {
    check("aggregate", |c| {
        let (x, bias) = (c.input(NODES)?, c.parameter(1, c.width));
        c.tape.aggregate(
            &c.block,
            x,
            Summation { onto: Some(Onto::Bias(&bias)), ..Summation::PLAIN },
        )
    });
    for place in [MemoryKind::Device, MemoryKind::Host] {
        check("aggregate_table", |c| {
            let table = Matrix::stored(&c.device, place, &random(62, NODES * c.width), c.width)?;
            let (x, bias) =
                (Var::in_table(&table.into(), &c.block.sources)?, c.parameter(1, c.width));
            c.tape.aggregate(
                &c.block,
                x,
                Summation { onto: Some(Onto::Bias(&bias)), ..Summation::PLAIN },
            )
        });
    }
    check("aggregate_sparse", |c| {
        c.features().and_then(|x| c.tape.aggregate(&c.block, x, Summation::PLAIN))
    });
}

#[test]
fn a_block_can_be_narrowed_to_some_own_nodes() {
    check("aggregate_targets", |c| {
        let (x, block) =
            (c.joined(MemoryKind::Host)?, Block { targets: c.targets(), ..c.block.clone() });
        c.tape.aggregate(&block, x, Summation::PLAIN)
    });
    check("select", |c| {
        let (x, targets) = (c.input(OWN)?, c.targets());
        c.tape.select(x, &targets)
    });
}

#[test]
fn extremes_weigh_each_term_and_give_zero_without_neighbours() {
    for (name, largest) in [("largest", true), ("smallest", false)] {
        check(name, |c| {
            c.joined(MemoryKind::Device).and_then(|x| c.tape.extremes(&c.block, x, largest))
        });
    }
}

#[test]
fn attention_with_dropout_in_heads_of_any_width() {
    check("attention", |c| {
        let (x, heads, noise) = (c.input(NODES)?, c.heads(), c.noise()?);
        let vectors = [c.parameter(1, c.width), c.parameter(1, c.width)];
        let sources = c.tape.head_scores(x.clone(), &vectors[0], heads)?;
        let targets = c.tape.head_scores(x.clone().own(), &vectors[1], heads)?;
        c.tape.attend(&c.block, x, [sources, targets], Some(noise))
    });
}

#[test]
fn a_mean_counts_the_edges_that_dropout_leaves() {
    check("mean", |c| {
        let (x, block) =
            (c.joined(MemoryKind::Device)?, Block { dropout: Some(c.noise()?), ..c.block.clone() });
        let sum = c.tape.aggregate(&block, x, Summation::PLAIN)?;
        c.tape.scale_rows(sum, &block.degrees()?, Factors::Mean)
    });
}

#[test]
fn derived_weights_pass_their_gradient_on() {
    check("near_identity", |c| {
        let (x, weight) = (c.input(OWN)?, c.parameter(c.width, c.width));
        c.tape.near_identity(x, &weight, 0.25)
    });
    check("head_mean", |c| c.input(OWN).and_then(|x| c.tape.head_mean(x, c.heads())));
}

#[test]
fn sums_and_joins() {
    check("add", |c| {
        let (x, y, bias) = (c.input(OWN)?, c.input(OWN)?, c.parameter(1, c.width));
        let sum = c.tape.add(0.5, x, -2.0, y)?;
        c.tape.add_bias(sum, &bias).and_then(|x| c.tape.elu(x))
    });
    check("concat", |c| {
        let (narrow, x, epsilon) = (c.shaped(OWN, 3)?, c.input(OWN)?, c.parameter(1, 1));
        c.tape.gain(x, &epsilon).and_then(|x| c.tape.concat(&[narrow, x]))
    });
    check("columns", |c| {
        let x = c.shaped(OWN, c.width + 3)?;
        c.tape.columns(x, 2..c.width + 2)
    });
}

#[test]
fn dropout_covers_own_and_halo_rows_by_original_id() {
    for place in [MemoryKind::Device, MemoryKind::Host] {
        check("dropout", |c| c.joined(place).and_then(|x| c.drop(x)));
    }
}

#[test]
fn relu_with_a_skip_sums_both_paths_of_the_gradient() {
    check("relu", |c| c.input(OWN).and_then(|z| c.tape.relu(z, None, None)));
    check("relu_skip", |c| {
        let x = c.input(NODES)?;
        let z = c.tape.aggregate(&c.block, x.clone(), Summation::PLAIN)?;
        c.tape.relu(z, None, Some(x.own()))
    });
}

#[test]
fn batch_norm_uses_the_rows_at_hand_or_given_moments() {
    for (name, training, skip) in
        [("norm", true, false), ("norm_skip", true, true), ("norm_running", false, false)]
    {
        check(name, |c| {
            let z = c.input(OWN)?;
            let (norm, skip) = (c.norm(training.then_some(&z))?, skip.then(|| c.input(OWN)));
            c.tape.relu(z, norm, skip.transpose()?)
        });
    }
}

#[test]
fn cross_entropy_skips_unlabelled_rows_and_takes_large_logits() -> Result<()> {
    for (device, width) in devices().iter().flat_map(|device| WIDTHS.map(|width| (device, width))) {
        let logits: Vec<_> = random(0, OWN * width).iter().map(|value| 50.0 * value).collect();
        let logits = Var::new(matrix(device, &logits, width), &list(device, &ids(), OWN, NODES))?;
        let label = |id: u32| if id.is_multiple_of(3) { NO_CLASS } else { id % width as u32 };
        let labels = Matrix::new(device, &Vec::from_iter((0..NODES as u32).map(label)), 1)?;
        let (loss, grad) = logits.cross_entropy(&labels, 0.25)?;
        let classes: Vec<_> =
            logits.argmax()?.to_vec()?.iter().map(|&class| class as f32).collect();
        compare(device, format!("loss/{width}/out"), &loss.to_vec()?);
        compare(device, format!("loss/{width}/grad0"), &grad.to_vec()?);
        compare(device, format!("loss/{width}/argmax"), &classes);
    }
    Ok(())
}

#[test]
fn a_row_that_is_not_finite_has_no_class_even_after_relu() -> Result<()> {
    for device in devices() {
        let values = [1.0, 1.0, 0.0, f32::NAN, f32::INFINITY, 0.0, -1.0, 2.0];
        let z = Var::new(matrix(&device, &values, 2), &list(&device, &[0, 1, 2, 3], 4, 4))?;
        let classes = Tape::new(false).relu(z, None, None)?.argmax()?.to_vec()?;
        assert_eq!(classes, [0, NO_CLASS, NO_CLASS, 1]);
    }
    Ok(())
}

#[test]
fn a_wrong_shape_names_the_op_and_what_it_got() -> Result<()> {
    let mut c = Case::new(&Device::cpu(), 7, true);
    let (own, narrow, weight) = (c.input(OWN)?, c.shaped(OWN, 3)?, c.parameter(2, 5));
    let backwards = list(&c.device, &[ids()[3], ids()[2]], 2, NODES);
    let failures = [
        (c.tape.select(own.clone(), &backwards), "among the own nodes, in their order"),
        (
            c.tape.linear(own.clone(), &weight, None),
            "linear: the weight takes 5 columns, but got 7",
        ),
        (
            c.tape.aggregate(&c.block, own.clone(), Summation::PLAIN),
            "110 own and halo nodes, but got 20",
        ),
        (c.tape.relu(own, None, Some(narrow)), "relu: cannot add (20, 3) to (20, 7)"),
    ];
    for (result, cause) in failures {
        let message = result.err().expect(cause).to_string();
        assert!(message.contains(cause), "{message}");
    }
    Ok(())
}
