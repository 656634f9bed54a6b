//! The loss of links and the learned rows, for any graph, model, mode and place.

use halograph_graph::MemoryBudget;
use halograph_tensor::testing::assert_close;
use halograph_tensor::{Device, Key};
use proptest::prelude::*;

use super::cases::{CLASSES, Case, of_one_type, seeded};
use super::modes::{frozen_gradient, plain};
use super::ranks::on_engines;
use crate::base::Result;
use crate::engine::{Engine, Tier};

fn cases() -> impl Strategy<Value = Case> {
    (of_one_type(), any::<bool>()).prop_filter_map("it has too few links", |(case, learns_ids)| {
        let mut case = case.with("task=link temperature=0.5");
        case.data.split_links(None, &MemoryBudget::unlimited()).ok()?;
        case.data.learns_ids = learns_ids;
        // With one other target, the loss is 0 but for rounding.
        let links = case.data.links.as_ref()?;
        let targets = links.ends(1).filter(|&node| links.degree(node, 1) > 0).count();
        Some(case).filter(|case| targets > 2 && !case.words.contains("encoder"))
    })
}

/// The loss, and the gradient of the weights and of each node's learned row.
fn gradient(engine: &mut Engine) -> Result<(f32, Vec<f32>)> {
    let (loss, mut gradient) = frozen_gradient(engine, Key::new(1))?;
    let steps = if engine.reads_histories() { engine.graph.share.steps as f32 } else { 1.0 };
    if let Some(table) = &mut engine.histories.id_gradient {
        engine.graph.ranks().wait()?;
        gradient.extend(table.read(&engine.graph.renumbered)?.iter().map(|sum| sum / steps));
        engine.graph.ranks().wait()?;
        table.reset()?;
    }
    Ok((loss, gradient))
}

proptest! {
    #![proptest_config(seeded(80))]

    #[test]
    fn exact_has_the_loss_and_the_gradients_of_full_on_any_number_of_ranks(case in cases(), count in 1..4usize) {
        let theirs = gradient(&mut case.full_and_cut(1)?.0)?;
        for ours in on_engines(&case.with("mode=exact"), [count, 2], gradient) {
            assert_close(&[ours.0], &[theirs.0], 1e-4, "loss");
            assert_close(&ours.1, &theirs.1, 5e-3, "gradients");
        }
    }

    #[test]
    fn deferred_reaches_the_gradients_of_full(case in cases()) {
        let (mut full, mut deferred) = plain(case).with("mode=deferred").full_and_cut(1)?;
        deferred.logits()?;
        for _ in 0..2 * deferred.model.traces.len() {
            gradient(&mut deferred)?;
        }
        let [ours, theirs] = [gradient(&mut deferred)?, gradient(&mut full)?];
        assert_close(&[ours.0], &[theirs.0], 1e-4, "loss");
        assert_close(&ours.1, &theirs.1, 5e-3, "gradients");
    }

    #[test]
    fn the_loss_is_the_mean_over_the_edges_of_a_softmax_over_the_other_targets(case in cases()) {
        let case = plain(case).with("mode=exact");
        let links = case.data.links.clone().unwrap();
        let mut engine = case.engine(case.parts, 1, &case.device())?;
        engine.set_links(&links, super::config(&case.words).links.score(), 100);
        let z = engine.logits()?;
        let row = |node: u32| &z[node as usize * CLASSES..][..CLASSES];
        let exp = |source: u32, target: u32| {
            let cosine: f32 = row(source).iter().zip(row(target)).map(|(a, b)| a * b).sum();
            (2.0 * cosine).exp() * (1.0 + links.degree(target, 1) as f32).powf(0.6)
        };
        let mut terms = Vec::new();
        for source in links.ends(0) {
            let others = links.ends(1).filter(|&it| it != source && links.degree(it, 1) > 0);
            let all: f32 = others.map(|target| exp(source, target)).sum();
            let known = links.outgoing.gather(&[source]).unwrap();
            terms.extend(known.band().row(0).iter().map(|&target| (all / exp(source, target)).ln()));
        }
        let mean = terms.iter().sum::<f32>() / terms.len() as f32;
        assert_close(&[gradient(&mut engine)?.0], &[mean], 1e-4, "loss");
    }

    #[test]
    fn files_and_a_saved_state_change_no_bit(case in cases(), mode in prop::sample::select(&["gas", "deferred", "exact"][..])) {
        let case = case.with(&format!("mode={mode}"));
        let in_files = Case { tiers: vec![Tier::File], ..case.clone() };
        let after = |engine: &mut Engine, epochs: &[u64]| {
            for &epoch in epochs {
                engine.predict()?;
                engine.train_epoch(epoch)?;
            }
            let mut state = Vec::new();
            engine.save_state(&mut state).unwrap();
            Result::<_>::Ok(state)
        };
        let new = |case: &Case| case.engine(case.parts, 2, &Device::cpu());
        let mut resumed = new(&in_files)?;
        resumed.load_state(&mut &after(&mut new(&in_files)?, &[1])?[..]).unwrap();
        prop_assert!(after(&mut resumed, &[2, 3])? == after(&mut new(&case)?, &[1, 2, 3])?);
    }
}
