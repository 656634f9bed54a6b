//! Every model against PyG, from scripts/make_model_fixtures.py: values, gradients, and ten steps
//! with histories, dropout, a batch without training nodes, and inference before each epoch.

use halograph_graph::{Dataset, Labels};
use halograph_tensor::testing::{assert_close, gpu, mostly_zeros};
use halograph_tensor::{Key, Tape};
use safetensors::SafeTensors;

use super::{config, ends, features, striped};
use crate::engine::Engine;
use crate::engine::training::forward;
use crate::nn::{NamedTensor, Phase, Step};
use crate::{Device, Result};

const NODES: usize = 40;
const COMMON: &str = "hidden_channels=8 lr=0.02 reg_weight_decay=0.05 nonreg_weight_decay=0.2";

const FILE: &[u8] = include_bytes!("pytorch.safetensors");

/// The width of the features, the number of parts, and the settings.
fn recipes() -> Vec<(usize, usize, String)> {
    let (_, header) = SafeTensors::read_metadata(FILE).unwrap();
    serde_json::from_str(&header.metadata().as_ref().unwrap()["recipes"]).unwrap()
}

fn fixture(prefix: &str) -> Vec<NamedTensor> {
    let file = SafeTensors::deserialize(FILE).unwrap();
    let named = file.iter().filter_map(|(name, tensor)| {
        let values = tensor.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
        let (name, shape) = (name.strip_prefix(prefix)?.into(), tensor.shape().to_vec());
        Some(NamedTensor { name, shape, values: values.collect() })
    });
    named.collect()
}

/// Directed and weighted, with a hub and an isolated last node.
fn data(width: usize, sparse: bool) -> Result<Dataset> {
    let entries = (0..).zip(mostly_zeros(50, NODES, NODES));
    let (edges, weights): (Vec<_>, Vec<_>) = entries
        .map(|(i, weight)| ((i % NODES as u32, i / NODES as u32), weight.abs()))
        .filter(|&((source, _), weight)| weight > 0.0 && source + 1 < NODES as u32)
        .unzip();
    let x = features(mostly_zeros(52, NODES, width), width, sparse);
    let labels = Labels::new((0..NODES as u32).map(|node| node % 3).collect(), None);
    Ok(Dataset::new(NODES, &edges, Some(&weights), true, x, labels)?)
}

/// One recipe, ready to run from PyG's starting weights.
struct Trial {
    words: String,
    expected: Vec<NamedTensor>,
    engine: Engine,
}

impl Trial {
    fn all(device: &Device, sparse: bool, more: &str) -> impl Iterator<Item = Result<Self>> {
        recipes().into_iter().enumerate().map(move |(number, (width, parts, words))| {
            let (data, config) =
                (data(width, sparse)?, config(&format!("{COMMON} {words} {more}")));
            let mut engine =
                Engine::new(striped(&data, parts, &config), 2, ends(width), &config, device)?;
            // This is strict, so our names and shapes are exactly PyG's.
            engine.set_weights(&fixture(&format!("{number}/start/")))?;
            let train: Vec<_> = (0..30).filter(|node| node % 4 != 3).collect();
            engine.set_labels(&data.labels.of_node, &train)?;
            Ok(Self { words, expected: fixture(&format!("{number}/")), engine })
        })
    }

    fn expected(&self, name: &str) -> &[f32] {
        self.expected.iter().find(|tensor| tensor.name == name).map_or(&[], |tensor| &tensor.values)
    }

    fn compare(&self, name: &str, values: &[f32]) {
        assert_close(values, self.expected(name), 1e-4, &format!("{name} of {}", self.words));
    }

    fn compare_logits(&mut self, name: &str) -> Result<()> {
        self.engine.logits().map(|logits| self.compare(name, &logits))
    }

    fn check_gradients(mut self) -> Result<()> {
        self.compare_logits("first_logits")?;
        let phase =
            Phase::Training { key: Key::new(99), edge_dropout: self.engine.config.edge_dropout };
        let mut batch = self.engine.prepare(&[0])?;
        let Engine { graph, weights, model, widths, histories, .. } = &mut self.engine;
        let mut step = Step::new(graph, weights, &batch.nodes, phase, Tape::new(true));
        let logits = forward(&**model, widths, &mut step, histories, &mut batch, None)?;
        let Step { tape, .. } = step;
        let (_, grad) = self.engine.labelled()?.1.loss(&logits, 1.0 / batch.terms as f32)?;

        // All together, since a bias before a batch norm has a gradient of nothing but rounding.
        let (gradients, mut ours, mut theirs) =
            (tape.backward(logits, grad)?, Vec::new(), Vec::new());
        for (index, weight) in self.engine.weights()?.iter().enumerate() {
            if let Some(Some(grad)) = gradients.get(index) {
                ours.extend(grad.to_vec()?);
            }
            theirs.extend(self.expected(&format!("gradient/{}", weight.name)));
        }
        assert!(!ours.is_empty());
        assert_close(&ours, &theirs, 2e-5, &format!("the gradients of {}", self.words));
        Ok(())
    }

    fn check_ten_steps(mut self) -> Result<()> {
        let (epochs, batches) = match self.engine.batcher.parts() {
            1 => (10, vec![vec![0]]),
            _ => (5, vec![vec![1], vec![3], vec![0, 2]]),
        };
        let mut losses = Vec::new();
        for epoch in 0..epochs {
            self.engine.predict()?;
            losses.push(self.engine.train_on(&batches, Key::new(epoch))?.unwrap() as f32);
        }
        self.compare("losses", &losses);
        self.engine
            .weights()?
            .iter()
            .for_each(|w| self.compare(&format!("end/{}", w.name), &w.values));
        self.compare_logits("logits")
    }
}

#[test]
fn values_and_gradients_are_pygs() -> Result<()> {
    for (device, sparse) in
        [Device::cpu(), Device(gpu(0))].iter().flat_map(|d| [(d, false), (d, true)])
    {
        Trial::all(device, sparse, "").try_for_each(|trial| trial?.check_gradients())?;
    }
    Ok(())
}

#[test]
fn ten_steps_on_the_cpu_follow_pytorch() -> Result<()> {
    let cpu = Device::cpu();
    let mut trials = Trial::all(&cpu, false, "").chain(Trial::all(&cpu, true, ""));
    trials.try_for_each(|trial| trial?.check_ten_steps())
}

#[test]
fn ten_steps_on_a_gpu_follow_pytorch() -> Result<()> {
    Trial::all(&Device(gpu(1)), true, "history_place=device")
        .try_for_each(|trial| trial?.check_ten_steps())
}

#[test]
fn ten_steps_with_histories_on_the_host_follow_pytorch() -> Result<()> {
    // With this seed, the emulator's copies are as late as they may be.
    Trial::all(&Device(gpu(24)), false, "history_place=host")
        .try_for_each(|trial| trial?.check_ten_steps())
}

#[test]
fn gin_without_running_moments_gives_pygas_full_batch_logits_on_any_partition() -> Result<()> {
    let (cpu, mut count) = (Device::cpu(), 0);
    for trial in Trial::all(&cpu, false, "") {
        let mut trial = trial?;
        if trial.words.contains("model=gin") {
            let mut tensors = trial.engine.weights()?;
            tensors.retain(|tensor| !tensor.name.contains("running_"));
            trial.engine.set_weights(&tensors)?;
            trial.compare_logits("untracked_logits")?;
            count += 1;
        }
    }
    assert_eq!(count, 2);
    Ok(())
}

#[test]
fn weights_that_do_not_fit_are_refused_by_name() -> Result<()> {
    let graph = striped(&data(6, false)?, 1, &config(""));
    let mut engine = Engine::new(graph, 1, ends(6), &config("num_layers=1"), &Device::cpu())?;
    let good = engine.weights()?;
    let extra = NamedTensor { name: "convs.1.bias".into(), ..good[1].clone() };
    let flipped = NamedTensor { shape: vec![6, 3], ..good[0].clone() };
    for (tensors, cause) in [
        (vec![good[0].clone()], "convs.0.bias is missing"),
        ([&good[..], &[extra]].concat(), "convs.1.bias is no part of this model"),
        (vec![flipped, good[1].clone()], "convs.0.lin.weight has the shape [6, 3], not [3, 6]"),
    ] {
        let message = engine.set_weights(&tensors).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(engine.weights()?, good);
    Ok(())
}
