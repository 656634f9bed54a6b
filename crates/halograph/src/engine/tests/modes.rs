//! `exact` and `deferred` against `full`, and files against memory, for any graph and model.

use halograph_tensor::testing::assert_close;
use halograph_tensor::{Device, Key};
use proptest::prelude::*;

use super::cases::{Case, cases, path, seeded};
use crate::base::Result;
use crate::engine::{Engine, Tier};

/// The loss, and the mean gradient of an epoch with frozen weights and the batches in order.
pub(super) fn frozen_gradient(engine: &mut Engine, key: Key) -> Result<(f32, Vec<f32>)> {
    let sizes = Vec::from_iter(engine.weights()?.iter().map(|weight| weight.values.len()));
    let (mut sum, mut steps) = (vec![0.0; sizes.iter().sum()], 0.0);
    let mut groups = engine.graph.in_order.clone();
    groups.resize(engine.graph.share.steps, Vec::new());
    let loss = engine.train_on(&groups, key, &mut |_, gradients| {
        assert!(gradients.len() <= sizes.len());
        let mut rest = &mut sum[..];
        for (grad, &size) in gradients.iter().zip(&sizes) {
            let sum = rest.split_off_mut(..size).unwrap();
            let values = grad.as_ref().map_or(Ok(Vec::new()), |grad| grad.to_vec())?;
            sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
        }
        steps += 1.0;
        Ok(())
    })?;
    Ok((loss.unwrap() as f32, sum.into_iter().map(|sum| sum / steps).collect()))
}

pub(super) fn all_weights(engine: &Engine) -> Result<Vec<f32>> {
    Ok(engine.weights()?.into_iter().flat_map(|weight| weight.values).collect())
}

/// The same case without randomness or batch norm, which make batches differ from the whole.
pub(super) fn plain(case: Case) -> Case {
    let words = case
        .words
        .replace("batch_norm=true", "batch_norm=false")
        .replace("gin lipschitz=1", "gcn2");
    Case { words: words + " dropout=0 edge_dropout=0", ..case }
}

proptest! {
    #![proptest_config(seeded(250))]

    #[test]
    fn exact_has_the_loss_the_gradients_and_the_running_moments_of_full(case in cases(), batch_size in 1..3usize) {
        let (mut full, mut exact) = case.with("mode=exact").full_and_cut(batch_size)?;
        // The second epoch meets the tables that the first has left.
        for key in [1, 2].map(Key::new) {
            let [ours, theirs] = [frozen_gradient(&mut exact, key)?, frozen_gradient(&mut full, key)?];
            assert_close(&[ours.0], &[theirs.0], 1e-4, "loss");
            assert_close(&ours.1, &theirs.1, 2e-3, "gradients");
        }
        assert_close(&all_weights(&exact)?, &all_weights(&full)?, 1e-4, "running moments");
    }

    #[test]
    fn deferred_has_the_gradient_of_full_after_twice_as_many_epochs_as_layers(case in cases()) {
        let (mut full, mut deferred) = plain(case).with("mode=deferred").full_and_cut(1)?;
        for _ in 1..2 * deferred.model.traces.len() {
            frozen_gradient(&mut deferred, Key::new(0))?;
        }
        let [ours, theirs] = [&mut deferred, &mut full].map(|engine| frozen_gradient(engine, Key::new(0)).unwrap());
        assert_close(&[ours.0], &[theirs.0], 1e-5, "loss");
        assert_close(&ours.1, &theirs.1, 1e-4, "gradients");
    }

    #[test]
    fn where_the_graph_and_each_table_are_stored_changes_no_bit(
        case in cases(),
        mode in prop::sample::select(&["gas", "deferred", "exact"][..]),
        dtype in prop::sample::select(&["f32", "bf16", "int8"][..]),
        tiers in prop::collection::vec(prop::sample::select(&[Tier::File, Tier::File, Tier::Host, Tier::Device][..]), 16),
    ) {
        let case = case.with(&format!("mode={mode} history_dtype={dtype}"));
        let results = [vec![Tier::Device], tiers].map(|tiers| {
            let mut engine = Case { tiers, ..case.clone() }.engine(case.parts, 2, &case.device())?;
            let mut figures = Vec::new();
            for epoch in 1..3 {
                figures.extend(engine.logits()?.into_iter().map(f64::from));
                figures.extend(engine.train_epoch(epoch)?.into_iter().chain(engine.staleness()?));
            }
            let mut pending = Vec::new();
            engine.histories.save_pending(&mut pending).unwrap();
            Ok::<_, crate::base::Error>((figures, engine.weights()?, pending))
        });
        let [resident, scattered] = results;
        prop_assert!(resident? == scattered?);
    }
}

#[test]
fn gas_never_reaches_the_gradient_of_full() -> Result<()> {
    let (mut full, mut gas) = plain(path("num_layers=2")).full_and_cut(1)?;
    gas.predict()?;
    let [ours, theirs] =
        [frozen_gradient(&mut gas, Key::new(0))?, frozen_gradient(&mut full, Key::new(0))?];
    assert!(ours.1.iter().zip(&theirs.1).any(|(a, b)| (a - b).abs() > 1e-2));
    Ok(())
}

#[test]
fn deferred_delivers_to_a_batch_without_training_nodes() -> Result<()> {
    let case = plain(path("num_layers=2 mode=deferred"));
    let (mut full, mut deferred) = case.full_and_cut(1)?;
    for engine in [&mut full, &mut deferred] {
        engine.set_labels(&case.data.labels, &[0, 2])?;
        engine.predict()?;
    }
    // The batch of nodes 0, 2 and 4 runs first, so one epoch delivers everything.
    let [ours, theirs] =
        [frozen_gradient(&mut deferred, Key::new(0))?, frozen_gradient(&mut full, Key::new(0))?];
    assert_close(&ours.1, &theirs.1, 1e-5, "gradients");
    Ok(())
}

#[test]
fn staleness_is_the_distance_from_what_inference_writes_over_its_length() -> Result<()> {
    let mut engine = path("num_layers=3 hidden_channels=16").engine(2, 1, &Device::cpu())?;
    let all = Vec::from_iter(0..6);
    engine.predict()?;
    assert_eq!(engine.staleness()?, [1.0, 1.0]);
    let fresh = engine.histories.stages[1].read(&all)?;
    engine.histories.stages[1].write(0, &Vec::from_iter(fresh.iter().map(|value| 1.25 * value)))?;
    engine.predict()?;
    let staleness = Vec::from_iter(engine.staleness()?.into_iter().map(|value| value as f32));
    assert_close(&staleness, &[0.0, 0.25], 1e-5, "staleness");
    Ok(())
}

#[test]
fn smaller_histories_change_the_logits_by_about_their_rounding() -> Result<()> {
    let logits = |dtype| {
        path(&format!("num_layers=3 history_dtype={dtype}")).engine(2, 1, &Device::cpu())?.logits()
    };
    for dtype in ["bf16", "int8"] {
        assert_ne!(logits(dtype)?, logits("f32")?);
        assert_close(&logits(dtype)?, &logits("f32")?, 2e-2, dtype);
    }
    Ok(())
}
