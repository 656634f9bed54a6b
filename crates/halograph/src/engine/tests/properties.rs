//! What must hold on any graph, for any model.

use halograph_tensor::testing::{assert_close, random};
use halograph_tensor::{Device, Key};
use proptest::prelude::*;

use super::cases::{CLASSES, cases, path, seeded};
use crate::base::Result;
use crate::engine::Engine;
use crate::engine::learner::Learner;
use crate::engine::modes::gas::{StepSize, forward, prepare_next};
use crate::layers::Phase;

/// The logits of training's forward pass in evaluation, in the user's order.
fn frozen_epoch(engine: &mut Engine) -> Result<Vec<f32>> {
    let mut rows = Vec::new();
    let mut batches = engine.graph.edges.batches(engine.graph.in_order.clone(), false)?;
    while let Some(batch) = prepare_next(engine, &mut batches, Phase::Evaluation)? {
        rows.extend(
            forward(engine, batch, Phase::Evaluation, &StepSize::default())?.logits.to_vec()?,
        );
    }
    let row = |&id: &u32| rows[id as usize * CLASSES..][..CLASSES].to_vec();
    Ok(engine.graph.renumbered[..engine.graph.predicted].iter().flat_map(row).collect())
}

proptest! {
    #![proptest_config(seeded(250))]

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
        // Biases that all start at 0 are all ±lr after a step. Where dropout leaves only those,
        // jk=max would have ties for rounding to break.
        let mut weights = full.weights()?;
        for (seed, tensor) in (0..).zip(&mut weights).filter(|it| it.1.name.ends_with("bias")) {
            tensor.values = random(seed, tensor.values.len());
        }
        [&mut cut, &mut full].into_iter().try_for_each(|engine| engine.set_weights(&weights))?;
        for epoch in 1..4 {
            let [ours, theirs] = [cut.train_epoch(epoch)?, full.train_epoch(epoch)?];
            assert_close(&[ours.unwrap() as f32], &[theirs.unwrap() as f32], 1e-4, "loss");
        }
    }

    #[test]
    fn with_frozen_weights_gas_is_exact_after_as_many_epochs_as_layers(case in cases()) {
        let (mut full, mut cut) = case.full_and_cut(1)?;
        for _ in 1..cut.model.traces.len() {
            frozen_epoch(&mut cut)?;
        }
        assert_close(&frozen_epoch(&mut cut)?, &frozen_epoch(&mut full)?, 1e-5, "logits");
    }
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
    engine.set_labels(&case.data.labels, &[0])?;
    let before = engine.weights()?;
    assert_eq!(engine.train_on(&[vec![1]], Key::new(0), &mut Learner::descend)?, None);
    assert_eq!(engine.weights()?, before);
    let history = engine.histories.stages[0].read(&[0, 1, 2, 3, 4, 5])?;
    let written: Vec<_> =
        history.chunks(16).map(|row| row.iter().any(|&value| value != 0.0)).collect();
    assert_eq!(written, [false, false, false, true, true, true]);
    Ok(())
}

#[test]
fn max_steps_ends_an_epoch_after_that_many_batches() -> Result<()> {
    let mut engine = path("num_layers=2 hidden_channels=16 num_parts=6 batch_size=1 max_steps=2")
        .engine(6, 1, &Device::cpu())?;
    engine.train_epoch(1)?;
    let history = engine.histories.stages[0].read(&[0, 1, 2, 3, 4, 5])?;
    assert_eq!(history.chunks(16).filter(|row| row.iter().any(|&value| value != 0.0)).count(), 2);
    Ok(())
}

#[test]
fn max_steps_covers_the_same_share_of_the_graph_where_a_presets_batches_were_split() -> Result<()> {
    let case = path("num_layers=2 hidden_channels=16 num_parts=3 batch_size=1 max_steps=2");
    let mut engine = case.engine(6, 1, &Device::cpu())?;
    engine.train_epoch(1)?;
    let history = engine.histories.stages[0].read(&[0, 1, 2, 3, 4, 5])?;
    assert_eq!(history.chunks(16).filter(|row| row.iter().any(|&value| value != 0.0)).count(), 4);
    Ok(())
}
