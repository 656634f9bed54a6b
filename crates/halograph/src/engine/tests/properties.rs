//! What must hold on any graph, for any model.

use halograph_graph::{Dataset, Labels};
use halograph_tensor::testing::{assert_close, gpu, random};
use halograph_tensor::{Device, Tape};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{config, ends, features, striped};
use crate::Result;
use crate::engine::Engine;
use crate::engine::training::forward;
use crate::models::kind;
use crate::nn::{Phase, Step};

const CLASSES: usize = 3;

const MODELS: [&str; 13] = [
    "gcn",
    "gcn linear=true",
    "gcn jk=cat",
    "sage",
    "sage jk=max",
    "gat hidden_heads=2 out_heads=2",
    "gat jk=max",
    "appnp",
    "gcn2",
    "gcn2 shared_weights=false",
    "pna aggregators=sum,min,max",
    "pna_jk",
    "gin lipschitz=1",
];

#[derive(Clone, Debug)]
struct Case {
    data: Dataset,
    parts: usize,
    words: String,
    /// The seed of the emulator, on which the engine under test runs.
    gpu: Option<u64>,
}

fn cases() -> impl Strategy<Value = Case> {
    let graph = (4..30u32).prop_flat_map(|n| (Just(n), vec((0..n, 0..n), 0..80), 2..=n.min(6)));
    let sizes = (1..5usize, 1..12usize, 1..12usize);
    let choices = (prop::sample::select(&MODELS[..]), prop::option::weighted(0.1, 0..1000u64));
    (graph, sizes, any::<[bool; 7]>(), choices).prop_map(|(graph, sizes, flags, (model, gpu))| {
        let ((nodes, edges, parts), (layers, width, hidden)) = (graph, sizes);
        let [directed, sparse, drop_input, batch_norm, residual, drop_edges, on_host] = flags;
        let x = features(random(0, nodes as usize * width), width, sparse);
        let labels = Labels::new((0..nodes).map(|node| node % CLASSES as u32).collect(), None);
        let data = Dataset::new(nodes as usize, &edges, None, directed, x, labels).unwrap();
        let (place, edge_dropout) =
            (if on_host { "host" } else { "device" }, f32::from(drop_edges) / 4.0);
        let mut words = format!(
            "model={model} num_layers={layers} hidden_channels={hidden} drop_input={drop_input} \
             dropout=0.3 edge_dropout={edge_dropout} history_place={place}"
        );
        if kind(&config(&words).model).unwrap().keys.contains(&"batch_norm") {
            words += &format!(" batch_norm={batch_norm} residual={residual}");
        }
        Case { data, parts: parts as usize, words, gpu }
    })
}

impl Case {
    fn engine(&self, parts: usize, batch_size: usize, device: &Device) -> Result<Engine> {
        let (config, ends) = (config(&self.words), ends(self.data.features.width()));
        let graph = striped(&self.data, parts, &config);
        let mut engine =
            Engine::new(graph, batch_size, ends, &config, &crate::Device(device.clone()))?;
        let train: Vec<_> = (0..self.data.nodes() as u32 * 2 / 3).collect();
        engine.set_labels(&self.data.labels.of_node, &train)?;
        Ok(engine)
    }

    /// The whole graph as one part on the CPU, and the engine under test.
    fn full_and_cut(&self, batch_size: usize) -> Result<(Engine, Engine)> {
        let device = self.gpu.map_or_else(Device::cpu, gpu);
        Ok((self.engine(1, 1, &Device::cpu())?, self.engine(self.parts, batch_size, &device)?))
    }
}

/// The logits of training's forward pass in evaluation, one part a batch, in the user's order.
fn frozen_epoch(engine: &mut Engine) -> Result<Vec<f32>> {
    let mut rows = Vec::new();
    for parts in halograph_graph::in_order(engine.batcher.parts(), 1) {
        let (mut batch, tape) = (engine.prepare(&parts)?, Tape::new(false));
        let mut step =
            Step::new(&engine.graph, &engine.weights, &batch.nodes, Phase::Evaluation, tape);
        let logits = forward(
            &*engine.model,
            &engine.widths,
            &mut step,
            &mut engine.histories,
            &mut batch,
            None,
        )?;
        rows.extend(logits.to_vec()?);
    }
    Ok(engine
        .renumbered
        .iter()
        .flat_map(|&id| rows[id as usize * CLASSES..][..CLASSES].to_vec())
        .collect())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 250, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn layer_wise_inference_equals_a_full_forward_pass(case in cases(), batch_size in 1..3usize) {
        let (mut full, mut cut) = case.full_and_cut(batch_size)?;
        // Training leaves stale histories, and running moments that are not the identity.
        cut.train_epoch(1)?;
        full.set_weights(&cut.weights()?)?;
        assert_close(&cut.logits()?, &frozen_epoch(&mut full)?, 1e-5, "logits");
    }

    #[test]
    fn gas_with_one_batch_equals_full(case in cases()) {
        let (mut full, mut cut) = case.full_and_cut(case.parts)?;
        // From here on, `cut` alone computes its last layer for the training nodes only.
        cut.predict()?;
        for epoch in 1..4 {
            let [ours, theirs] = [cut.train_epoch(epoch)?, full.train_epoch(epoch)?];
            assert_close(&[ours.unwrap() as f32], &[theirs.unwrap() as f32], 1e-4, "loss");
        }
    }

    #[test]
    fn with_frozen_weights_gas_is_exact_after_as_many_epochs_as_layers(case in cases()) {
        let (mut full, mut cut) = case.full_and_cut(1)?;
        for _ in 1..cut.model.widths().len() {
            frozen_epoch(&mut cut)?;
        }
        assert_close(&frozen_epoch(&mut cut)?, &frozen_epoch(&mut full)?, 1e-5, "logits");
    }
}

/// Nodes 0 to 5 in a path. In two parts, every edge is cut.
fn path(words: &str) -> Case {
    let (edges, x) = ([(0, 1), (1, 2), (2, 3), (3, 4), (4, 5)], features(random(0, 24), 4, false));
    let data = Dataset::new(6, &edges, None, false, x, Labels::new(vec![0, 1, 2, 0, 1, 2], None));
    Case { data: data.unwrap(), parts: 2, words: words.into(), gpu: None }
}

#[test]
fn before_the_histories_are_filled_gas_is_not_exact() -> Result<()> {
    let (mut full, mut cut) = path("num_layers=2").full_and_cut(1)?;
    let pairs = frozen_epoch(&mut cut)?.into_iter().zip(frozen_epoch(&mut full)?);
    assert!(pairs.map(|(a, b)| (a - b).abs()).any(|distance| distance > 1e-2));
    Ok(())
}

#[test]
fn a_batch_without_labels_still_refreshes_its_history_and_takes_no_step() -> Result<()> {
    let case = path("num_layers=2 hidden_channels=16");
    let mut engine = case.engine(2, 1, &Device::cpu())?;
    engine.set_labels(&case.data.labels.of_node, &[0])?;
    let before = engine.weights()?;
    assert_eq!(engine.train_on(&[vec![1]], halograph_tensor::Key::new(0))?, None);
    assert_eq!(engine.weights()?, before);
    let history = engine.histories[0].to_vec()?;
    let written: Vec<_> =
        history.chunks(16).map(|row| row.iter().any(|&value| value != 0.0)).collect();
    assert_eq!(written, [false, false, false, true, true, true]);
    Ok(())
}

#[test]
fn max_steps_ends_an_epoch_after_that_many_batches() -> Result<()> {
    let mut engine =
        path("num_layers=2 hidden_channels=16 max_steps=2").engine(6, 1, &Device::cpu())?;
    engine.train_epoch(1)?;
    let history = engine.histories[0].to_vec()?;
    assert_eq!(history.chunks(16).filter(|row| row.iter().any(|&value| value != 0.0)).count(), 2);
    Ok(())
}
