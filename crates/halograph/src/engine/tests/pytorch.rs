//! Ten training steps against PyTorch and PyG, from scripts/make_fixtures.py: with histories,
//! dropout, a batch without training nodes, and inference after each epoch.

use halograph_graph::{Dataset, Labels};
use halograph_tensor::Key;
use halograph_tensor::testing::{assert_close, gpu, mostly_zeros};
use safetensors::SafeTensors;

use super::{config, ends, features, striped};
use crate::engine::Engine;
use crate::nn::NamedTensor;
use crate::{Device, Result};

const NODES: usize = 40;
const COMMON: &str = "hidden_channels=8 lr=0.02 reg_weight_decay=0.05 nonreg_weight_decay=0.002";

/// The name, the width of the features, the number of parts, and the settings.
const RECIPES: [(&str, usize, usize, &str); 6] = [
    ("plain", 40, 4, "num_layers=2 dropout=0.5 grad_norm=0.1"),
    ("normed", 6, 4, "num_layers=4 dropout=0.25 drop_input=false batch_norm=true residual=true"),
    ("linear", 6, 4, "num_layers=2 dropout=0.25 batch_norm=true residual=true linear=true"),
    ("skips", 6, 4, "num_layers=3 dropout=0 residual=true linear=true"),
    ("single", 6, 4, "num_layers=1 dropout=0 drop_input=false"),
    ("full", 8, 1, "num_layers=3 dropout=0.25 batch_norm=true residual=true"),
];

fn fixture(prefix: &str) -> Vec<NamedTensor> {
    let file = SafeTensors::deserialize(include_bytes!("pytorch.safetensors")).unwrap();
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

fn follows_pytorch(device: &Device, more: &str) -> Result<()> {
    for ((name, width, parts, words), sparse) in
        RECIPES.iter().flat_map(|&r| [(r, false), (r, true)])
    {
        let (data, config) = (data(width, sparse)?, config(&format!("{COMMON} {words} {more}")));
        let mut engine = Engine::new(striped(&data, parts), 2, ends(width), &config, device)?;
        engine.set_weights(&fixture(&format!("{name}/start/")))?;
        let train: Vec<_> = (0..30).filter(|node| node % 4 != 3).collect();
        engine.set_labels(&data.labels.of_node, &train)?;
        engine.predict()?;

        let (epochs, batches) =
            if parts == 1 { (10, vec![vec![0]]) } else { (5, vec![vec![1], vec![3], vec![0, 2]]) };
        let mut losses = Vec::new();
        for epoch in 0..epochs {
            losses.push(engine.train_on(&batches, Key::new(epoch))?.unwrap() as f32);
            engine.predict()?;
        }

        let compare = |what: &str, values: &[f32]| {
            let expected = &fixture(&format!("{name}/{what}"))[0].values;
            assert_close(values, expected, 1e-4, &format!("{name}/{what}, sparse: {sparse}"));
        };
        compare("losses", &losses);
        compare("logits", &engine.logits()?);
        engine.weights()?.iter().for_each(|w| compare(&format!("end/{}", w.name), &w.values));
    }
    Ok(())
}

#[test]
fn ten_steps_on_the_cpu_follow_pytorch() -> Result<()> {
    follows_pytorch(&Device::cpu(), "")
}

#[test]
fn ten_steps_on_a_gpu_follow_pytorch() -> Result<()> {
    follows_pytorch(&Device(gpu(1)), "history_place=device")
}

#[test]
fn ten_steps_with_histories_on_the_host_follow_pytorch() -> Result<()> {
    // Copies that are as late as they may be, and then computing that is.
    follows_pytorch(&Device(gpu(24)), "history_place=host")?;
    follows_pytorch(&Device(gpu(2)), "history_place=host")
}

#[test]
fn weights_that_do_not_fit_are_refused_by_name() -> Result<()> {
    let graph = striped(&data(6, false)?, 1);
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
