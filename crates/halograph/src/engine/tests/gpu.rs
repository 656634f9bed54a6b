//! What an epoch asks of a GPU, as the emulator counts it.

use std::collections::BTreeSet;

use halograph_graph::{Dataset, Labels, MemoryBudget};
use halograph_tensor::KernelSet;
use halograph_tensor::testing::{Emulator, Traffic, random};

use super::cases::{CLASSES, Case, MODELS};
use super::{config, demand, engine_at, features, fitted, model, storage, striped, types};
use crate::base::Result;
use crate::engine::{Engine, Item, Tier};
use crate::plan::{DataSize, Parts, Planner, Purpose, Requested};

const NODES: usize = 40;

/// In four parts, each of which has two others as its halo.
fn ring(words: &str) -> Case {
    let nodes = NODES as u32;
    let edges = Vec::from_iter((0..nodes).map(|node| (node, (node + 1) % nodes)));
    let labels = Labels::new((0..nodes).map(|node| node % CLASSES as u32).collect(), None);
    let x = features(random(0, NODES * 5), 5, false);
    let data = fitted(Dataset::new(NODES, &edges, None, false, x, labels).unwrap(), words);
    Case { data, parts: 4, words: words.into(), tiers: vec![Tier::Device], gpu: None }
}

/// The built-in models, one of several types, and one of links.
fn every_kind() -> Result<Vec<Case>> {
    let mut all = Vec::from(
        MODELS.map(|model| ring(&format!("model={model} hidden_channels=8 num_layers=2"))),
    );
    all.push(Case {
        data: types::database(|row, salt| 7 * row + salt, true)?,
        ..ring("model=relational hidden_channels=8")
    });
    let mut links = ring("task=link model=lightgcn");
    links.data.split_links(None, &MemoryBudget::unlimited())?;
    links.data.learns_ids = true;
    all.push(links);
    Ok(all)
}

fn epoch(engine: &mut Engine, number: u64) -> Result<()> {
    engine.train_epoch(number)?;
    engine.predict().map(drop)
}

#[test]
fn no_model_computes_on_the_host_waits_within_a_pass_or_launches_an_unchecked_kernel() -> Result<()>
{
    let modes = ["gas", "deferred", "exact"].into_iter().cycle();
    for (case, mode) in every_kind()?.into_iter().zip(modes) {
        let case = case.with(&format!("mode={mode}"));
        let (device, observer) = Emulator::default().observed()?;
        let mut engine = case.engine(case.parts, 1, &device)?;
        epoch(&mut engine, 1)?;
        let first = observer.take();
        let sets = BTreeSet::from_iter(first.kernels.into_iter().map(KernelSet::of));
        let checked = engine.model.kernels.iter().copied().chain([KernelSet::Common]);
        assert_eq!(sets, checked.collect(), "{}", case.words);

        // The pool waits as it frees what it has outgrown.
        let mut later = (2..7).map(|number| epoch(&mut engine, number).map(|()| observer.take()));
        let settled = later.find(|it| !it.as_ref().is_ok_and(|it| it.allocations > 0));
        let Traffic { fetched, stalls, pulled, pushed, .. } = settled.expect(&case.words)?;
        // Each node's class, and the losses. That of pairs is one more.
        let losses = 2 + usize::from(case.data.links.is_some());
        // `exact` pools each batch's mean and variance after a pass, in f64.
        let norms: usize = engine.model.traces.iter().map(|stage| stage.norms.len()).sum();
        let moments = if mode == "exact" { 2 * norms * case.parts } else { 0 };
        let values = case.data.nodes() + losses + 8 * moments;
        assert_eq!([fetched, pulled, pushed], [4 * values, 0, 0], "{}", case.words);
        assert_eq!(stalls, case.parts + losses + moments, "{}", case.words);
    }
    Ok(())
}

#[test]
fn an_epoch_on_the_whole_graph_allocates_nothing_and_copies_no_layer_to_its_history() -> Result<()>
{
    for model in ["gcn", "sage"] {
        let case = ring(&format!(
            "model={model} num_layers=3 hidden_channels=8 batch_norm=true mode=full"
        ));
        let (device, observer) = Emulator::default().observed()?;
        let mut engine = case.engine(1, 1, &device)?;
        (1..3).try_for_each(|number| epoch(&mut engine, number))?;
        observer.take();
        epoch(&mut engine, 3)?;
        let Traffic { kernels, allocations, .. } = observer.take();
        assert!(allocations == 0 && !kernels.contains(&"scatter"), "{allocations}, {kernels:?}");
    }
    Ok(())
}

#[test]
fn inference_pulls_no_layer_that_is_in_flight_and_has_the_same_bits() -> Result<()> {
    // The last layer gets messages, so two of the three histories are read again.
    let table = 4 * 8 * NODES;
    for (words, tier) in [("", Tier::Host), ("history_dtype=bf16", Tier::Host), ("", Tier::File)] {
        let case = ring("model=gcn num_layers=4 hidden_channels=8").with(words);
        let table = if words.is_empty() { table } else { table / 2 };
        let config = &config(&case.words);
        let run = |tables: usize| {
            let mut plan = storage(&case.data, Purpose::Training, config, &[Tier::Device])?;
            let histories = plan.0.iter_mut().filter(|placed| matches!(placed.0, Item::History(_)));
            histories.for_each(|placed| placed.2 = tier);
            plan.0.push((Item::InFlight, (tables * table) as u64, Tier::Device));
            let (device, observer) =
                Emulator { seed: 13 * tables as u64, ..Emulator::default() }.observed()?;
            let mut engine =
                engine_at(&case.data, striped(&case.data, 4), 1, plan, config, &device)?;
            observer.take();
            engine.predict()?;
            let Traffic { pulled, pushed, .. } = observer.take();
            case.supervise(&mut engine)?;
            (1..3).try_for_each(|number| epoch(&mut engine, number))?;
            Result::<_>::Ok(([pulled, pushed], (engine.logits()?, engine.staleness()?)))
        };
        let [none, one, two] = [run(0)?, run(1)?, run(2)?];
        assert!(one.1 == none.1 && two.1 == none.1, "{words}");
        if tier == Tier::Host {
            // With its halos, a history is pulled three times over.
            let expected = [6, 3, 0].map(|pulled| [pulled * table, 3 * table]);
            assert_eq!([none.0, one.0, two.0], expected);
        }
    }
    Ok(())
}

#[test]
fn the_plan_keeps_as_many_layers_in_flight_as_the_device_has_room_for() -> Result<()> {
    let case = ring("model=gcn num_layers=4 hidden_channels=64 history_place=host");
    let config = &config(&case.words);
    let parts = Parts::of(&striped(&case.data, 40).sizes(&case.data, &MemoryBudget::unlimited())?);
    let unset = Requested { value: None, is_explicit: false };
    let size = DataSize::of(&case.data);
    let mut planner = Planner {
        demand: demand(size, &model(&case.data, config)?, Purpose::Training, true, config)?,
        history_place: config.machine.history_place,
        host: 1 << 30,
        device: None,
        ranks: 1,
        num_parts: unset,
        batch_size: unset,
    };
    let mut found = Vec::from_iter((0..100).map(|kib| {
        planner.device = Some(kib << 10);
        planner.plan(&parts, 1).storage.bytes_of(Item::InFlight)
    }));
    found.dedup();
    assert_eq!(found, [0, 1, 2].map(|tables| tables * 4 * 64 * NODES as u64));
    planner.history_place = super::config("").machine.history_place;
    planner.device = Some(1 << 20);
    assert!(!planner.plan(&parts, 1).storage.has(Item::InFlight));
    Ok(())
}
