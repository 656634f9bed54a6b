//! Every model against PyG, from scripts/make_model_fixtures.py: values, gradients, and ten steps
//! with histories, dropout, a batch without training nodes, and inference before each epoch.

use halograph_graph::{Dataset, Labels};
use halograph_tensor::testing::{assert_close, gpu, mostly_zeros};
use halograph_tensor::{Device, Key};
use safetensors::SafeTensors;

use super::{config, engine, features, fitted};
use crate::base::{NamedTensor, Result};
use crate::engine::learner::Learner;
use crate::engine::{Engine, Tier};

pub(super) const NODES: usize = 40;
pub(super) const COMMON: &str =
    "hidden_channels=8 lr=0.02 reg_weight_decay=0.05 nonreg_weight_decay=0.2";

const FILE: &[u8] = include_bytes!("pytorch.safetensors");

/// The width of the features, the number of parts, and the settings.
pub(super) fn recipes() -> Vec<(usize, usize, String)> {
    let (_, header) = SafeTensors::read_metadata(FILE).unwrap();
    serde_json::from_str(&header.metadata().as_ref().unwrap()["recipes"]).unwrap()
}

pub(super) fn fixture(prefix: &str) -> Vec<NamedTensor> {
    tensors_of(FILE, prefix)
}

pub(super) fn tensors_of(file: &[u8], prefix: &str) -> Vec<NamedTensor> {
    let file = SafeTensors::deserialize(file).unwrap();
    let named = file.iter().filter_map(|(name, tensor)| {
        let values = tensor.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
        let (name, shape) = (name.strip_prefix(prefix)?.into(), tensor.shape().to_vec());
        Some(NamedTensor { name, shape, values: values.collect() })
    });
    named.collect()
}

/// Directed and weighted, with a hub and an isolated last node.
pub(super) fn data(width: usize, sparse: bool) -> Result<Dataset> {
    let entries = (0..).zip(mostly_zeros(50, NODES, NODES));
    let (edges, weights): (Vec<_>, Vec<_>) = entries
        .map(|(i, weight)| ((i % NODES as u32, i / NODES as u32), weight.abs()))
        .filter(|&((source, _), weight)| weight > 0.0 && source + 1 < NODES as u32)
        .unzip();
    let x = features(mostly_zeros(52, NODES, width.max(1)), width.max(1), sparse);
    let labels = Labels::new((0..NODES as u32).map(|node| node % 3).collect(), None);
    let mut data = Dataset::new(NODES, &edges, Some(&weights), true, x, labels)?;
    data.made_features = width == 0;
    Ok(data)
}

/// One recipe, ready to run from PyG's starting weights.
struct Trial {
    words: String,
    expected: Vec<NamedTensor>,
    engine: Engine,
    /// Whether PyG ran on the whole graph.
    is_full: bool,
}

impl Trial {
    /// With `exact`, only those on the whole graph, which run in that mode on four parts.
    fn all(
        device: &Device,
        sparse: bool,
        tier: Tier,
        exact: bool,
    ) -> impl Iterator<Item = Result<Self>> {
        let recipes =
            recipes().into_iter().enumerate().filter(move |(_, recipe)| !exact || recipe.1 == 1);
        recipes.map(move |(number, (width, parts, words))| {
            let (mode, batches) = if exact { ("mode=exact", [4, 1]) } else { ("", [parts, 2]) };
            let (data, config) = (
                fitted(data(width, sparse && width > 0)?, &words),
                config(&format!("{COMMON} {words} {mode}")),
            );
            let mut engine = engine(&data, batches, &[tier], &config, device)?;
            // This is strict, so our names and shapes are exactly PyG's.
            engine.set_weights(&fixture(&format!("{number}/start/")))?;
            let train: Vec<_> = (0..30).filter(|node| node % 4 != 3).collect();
            engine.set_labels(&data.labels, &train)?;
            Ok(Self {
                words,
                expected: fixture(&format!("{number}/")),
                engine,
                is_full: parts == 1,
            })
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
        let mut gradients = Vec::new();
        self.engine.train_on(&[vec![0]], Key::new(99), &mut |_, given| {
            gradients = given;
            Ok(())
        })?;

        // All together, since a bias before a batch norm has a gradient of nothing but rounding.
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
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
        let (epochs, batches) = match self.is_full {
            true => (10, vec![vec![0]]),
            false => (5, vec![vec![1], vec![3], vec![0, 2]]),
        };
        let mut losses = Vec::new();
        for epoch in 0..epochs {
            self.engine.predict()?;
            losses.push(
                self.engine.train_on(&batches, Key::new(epoch), &mut Learner::descend)?.unwrap()
                    as f32,
            );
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
    for (device, sparse) in [Device::cpu(), gpu(0)].iter().flat_map(|d| [(d, false), (d, true)]) {
        Trial::all(device, sparse, Tier::Device, false)
            .try_for_each(|trial| trial?.check_gradients())?;
    }
    Ok(())
}

#[test]
fn ten_steps_on_the_cpu_follow_pytorch() -> Result<()> {
    let cpu = Device::cpu();
    let mut trials = Trial::all(&cpu, false, Tier::Device, false).chain(Trial::all(
        &cpu,
        true,
        Tier::Device,
        false,
    ));
    trials.try_for_each(|trial| trial?.check_ten_steps())
}

#[test]
fn ten_steps_on_a_gpu_follow_pytorch() -> Result<()> {
    Trial::all(&gpu(1), true, Tier::Device, false).try_for_each(|trial| trial?.check_ten_steps())
}

#[test]
fn ten_steps_with_histories_on_the_host_follow_pytorch() -> Result<()> {
    // With this seed, the emulator's copies are as late as they may be.
    Trial::all(&gpu(24), false, Tier::Host, false).try_for_each(|trial| trial?.check_ten_steps())
}

#[test]
fn ten_steps_from_files_follow_pytorch() -> Result<()> {
    let (cpu, gpu) = (Device::cpu(), gpu(2));
    let mut trials = Trial::all(&cpu, true, Tier::File, false)
        .chain(Trial::all(&gpu, false, Tier::File, false).step_by(4));
    trials.try_for_each(|trial| trial?.check_ten_steps())
}

#[test]
fn ten_steps_of_exact_follow_pytorch_on_the_whole_graph() -> Result<()> {
    for (device, tier) in [(Device::cpu(), Tier::File), (gpu(24), Tier::Host)] {
        let trials = Trial::all(&device, false, tier, true).map(|trial| trial?.check_ten_steps());
        assert!(trials.collect::<Result<Vec<_>>>()?.len() > 1);
    }
    Ok(())
}

#[test]
fn gin_without_running_moments_gives_pygas_full_batch_logits_on_any_partition() -> Result<()> {
    let (cpu, mut count) = (Device::cpu(), 0);
    for trial in Trial::all(&cpu, false, Tier::Device, false) {
        let mut trial = trial?;
        if trial.words.contains("model=gin") {
            let mut tensors = trial.engine.weights()?;
            tensors.retain(|tensor| !tensor.name.contains("running_"));
            trial.engine.set_weights(&tensors)?;
            trial.compare_logits("untracked_logits")?;
            count += 1;
        }
    }
    assert_eq!(count, 3);
    Ok(())
}

#[test]
fn weights_that_do_not_fit_are_refused_by_name() -> Result<()> {
    let mut engine =
        engine(&data(6, false)?, [1, 1], &[Tier::Device], &config("num_layers=1"), &Device::cpu())?;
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
