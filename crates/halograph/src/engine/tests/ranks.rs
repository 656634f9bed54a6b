//! Several ranks against one process, for any graph and model. Two thirds of the nodes train, and
//! there may be more ranks than parts, so ranks differ in their batches and some have none.

use halograph_tensor::testing::{assert_close, on_ranks};
use halograph_tensor::{Key, Ranks};
use proptest::prelude::*;

use super::cases::{Case, cases, path, seeded};
use super::modes::{all_weights, frozen_gradient, plain};
use super::{config, engine_of_rank, storage, striped};
use crate::base::Result;
use crate::engine::{Batches, Engine, Tier};
use crate::plan::Purpose;

/// What `work` gives on each rank's engine. Every second rank has its tables in files.
pub(super) fn on_engines<T: Send>(
    case: &Case,
    [count, batch_size]: [usize; 2],
    work: impl Fn(&mut Engine) -> Result<T> + Sync,
) -> Vec<T> {
    let on_rank = |ranks: Ranks| {
        let (data, config) = (&case.data, &config(&case.words));
        let tiers = if ranks.rank() % 2 == 1 { &[Tier::File] } else { &case.tiers[..] };
        let storage = storage(data, Purpose::Training, config, tiers)?;
        let batches = Batches { partition: striped(data, case.parts), batch_size };
        let mut engine =
            engine_of_rank(data, batches, storage, config, &case.device(), ranks.clone())?;
        case.supervise(&mut engine)?;
        let result = work(&mut engine)?;
        ranks.wait()?;
        Result::<_>::Ok(result)
    };
    on_ranks(count, |ranks| on_rank(ranks).unwrap())
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn exact_on_ranks_has_the_loss_the_gradients_the_moments_and_the_output_of_full(case in cases(), count in 2..5usize, batch_size in 1..5usize) {
        let figures = |engine: &mut Engine| {
            let [first, second] = [1, 2].map(|key| frozen_gradient(engine, Key::new(key)));
            Ok(([first?, second?], all_weights(engine)?, engine.logits()?, engine.predict()?.classes))
        };
        let theirs = figures(&mut case.full_and_cut(1)?.0)?;
        for ours in on_engines(&case.with("mode=exact"), [count, batch_size], figures) {
            for (ours, theirs) in ours.0.iter().zip(&theirs.0) {
                assert_close(&[ours.0], &[theirs.0], 1e-4, "loss");
                assert_close(&ours.1, &theirs.1, 2e-3, "gradients");
            }
            assert_close(&ours.1, &theirs.1, 1e-4, "running moments");
            assert_close(&ours.2, &theirs.2, 1e-4, "logits");
            prop_assert!(ours.2.chunks(3).zip(ours.3).all(|(row, class)| row.iter().all(|&logit| logit <= row[class as usize])));
        }
    }

    #[test]
    fn deferred_on_ranks_reaches_the_gradient_of_full(case in cases(), count in 2..5usize) {
        let case = plain(case);
        let theirs = frozen_gradient(&mut case.full_and_cut(1)?.0, Key::new(0))?;
        let settled = |engine: &mut Engine| {
            (0..4 * engine.model.traces.len()).try_fold(Default::default(), |_, _| frozen_gradient(engine, Key::new(0)))
        };
        for ours in on_engines(&case.with("mode=deferred"), [count, 1], settled) {
            assert_close(&[ours.0], &[theirs.0], 1e-5, "loss");
            assert_close(&ours.1, &theirs.1, 1e-4, "gradients");
        }
    }

    #[test]
    fn ranks_keep_the_same_weights_and_a_state_moves_to_another_number_of_them(
        case in cases(),
        count in 2..5usize,
        mode in prop::sample::select(&["gas", "deferred"][..]),
        dtype in prop::sample::select(&["f32", "int8"][..]),
    ) {
        let case = case.with(&format!("mode={mode} history_dtype={dtype}"));
        let state = |engine: &Engine| {
            let mut bytes = Vec::new();
            engine.save_state(&mut bytes).map(|()| bytes).unwrap()
        };
        let states = on_engines(&case, [count, 2], |engine| {
            (1..3).try_for_each(|epoch| engine.predict().and_then(|_| engine.train_epoch(epoch)).map(drop))?;
            Ok(state(engine))
        });
        let moved = on_engines(&case, [count - 1, 2], |engine| {
            engine.load_state(&mut &states[0][..]).unwrap();
            // In a run, inference comes between, so no rank reads what another has yet to load.
            engine.ranks().wait()?;
            Ok(state(engine))
        });
        prop_assert!(states.iter().chain(&moved).all(|state| *state == states[0]));
    }
}

#[test]
fn a_step_of_gas_is_the_sum_of_the_ranks_batches_over_all_their_training_nodes() -> Result<()> {
    // The parts have two training nodes each, and alone a step is one part's mean.
    let case = plain(path("num_layers=3"));
    let epoch =
        |engine: &mut Engine| engine.predict().and_then(|_| frozen_gradient(engine, Key::new(0)));
    let theirs = epoch(&mut case.full_and_cut(1)?.1)?;
    for ours in on_engines(&case, [2, 1], epoch) {
        assert_close(&[ours.0], &[theirs.0], 1e-5, "loss");
        assert_close(&ours.1, &theirs.1, 1e-5, "gradients");
    }
    Ok(())
}
