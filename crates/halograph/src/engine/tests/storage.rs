//! Devices and budgets that are smaller than the graph, or than one batch.

use halograph_graph::{Dataset, Labels, MemoryBudget, PartSize};
use halograph_tensor::Device;
use halograph_tensor::testing::{Emulator, assert_close, random};

use super::cases::MODELS;
use super::{config, demand, engine_at, features, fitted, model, striped};
use crate::base::Result;
use crate::engine::{Item, StoragePlan, Tier};
use crate::plan::{DataSize, Parts, Plan, Planner, Purpose, Requested};

const NODES: u32 = 2400;

fn data(edges: &[(u32, u32)]) -> Result<Dataset> {
    let x = features(random(0, NODES as usize * 64), 64, false);
    let labels = Labels::new((0..NODES).map(|node| node % 3).collect(), None);
    Ok(Dataset::new(NODES as usize, edges, None, false, x, labels)?)
}

/// Where the planner put each item, by its first letter, and the logits after a short epoch.
fn run(device: &Device, host_kib: u64) -> Result<(String, Vec<f32>)> {
    // With 48 parts, only one edge in a hundred is cut.
    let data = data(&Vec::from_iter(
        (0..NODES).map(|v| (v, (v + if v % 100 == 0 { 1 } else { 48 }) % NODES)),
    ))?;
    let config = &config(
        "num_layers=3 hidden_channels=64 drop_input=false num_parts=48 batch_size=1 max_steps=3",
    );
    let (model, partition) = (model(&data, config)?, striped(&data, 48));
    let mut size = DataSize::of(&data);
    size.held = 0;
    let on_gpu = device.gpu().is_some();
    let unset = Requested { value: None, is_explicit: false };
    let planner = Planner {
        demand: demand(size, &model, Purpose::Training, on_gpu, config)?,
        history_place: config.machine.history_place,
        host: host_kib << 10,
        // What is left of the device holds the weights, ids and labels.
        device: device.free_bytes()?.map(|free| (free as u64).saturating_sub(1500 << 10)),
        ranks: 1,
        num_parts: unset,
        batch_size: unset,
    };
    let storage =
        planner.plan(&Parts::of(&partition.sizes(&data, &MemoryBudget::unlimited())?), 1).storage;
    let tables = storage.0.iter().filter(|placed| placed.0 != Item::InFlight);
    let tiers = tables.map(|placed| format!("{:?}", placed.2).remove(0)).collect();

    let mut engine = engine_at(&data, partition, 1, storage, config, device)?;
    engine.set_labels(&data.labels, &Vec::from_iter(0..NODES / 2))?;
    engine.train_epoch(1)?;
    Ok((tiers, engine.logits()?))
}

fn gpu(kib: usize) -> Result<Device> {
    Ok(Emulator { bytes: kib << 10, seed: 5, ..Emulator::default() }.device()?)
}

#[test]
fn what_does_not_fit_on_the_device_goes_to_the_host_and_then_to_files() -> Result<()> {
    let (tiers, expected) = run(&Device::cpu(), 1 << 20)?;
    assert_eq!(tiers, "DDDDDD");
    // The graph, the messages, two histories, the aggregated features and the features. A table takes 600 KiB.
    for (device, host, plan) in [
        (4500, 3000, "DDDDDD"),
        (3300, 3000, "DDDDHH"),
        (2100, 3000, "DDHHHH"),
        (2700, 1000, "DDDHFF"),
        (2100, 400, "DDFFFF"),
    ] {
        let (tiers, logits) = run(&gpu(device)?, host)?;
        assert_eq!(tiers, plan);
        assert_close(&logits, &expected, 1e-4, plan);
    }
    assert_eq!(run(&Device::cpu(), 1300)?, ("DDDFFF".into(), expected));
    Ok(())
}

#[test]
fn halos_get_a_file_only_where_the_systems_cache_is_too_small_for_their_tables() {
    let placed = |cache, spare| {
        let tables = [Item::Graph, Item::History(0), Item::History(1), Item::History(2)];
        let storage = StoragePlan(tables.map(|item| (item, 300, Tier::File)).into());
        let mut plan = Plan { storage, pool: 0, memory: 0, batch: PartSize::default(), paged: 0 };
        plan.place_halos(cache, spare);
        plan.storage.for_halos()
    };
    assert_eq!(placed(1200, 9999), None);
    assert_eq!(placed(900, 9999), Some((600, false)));
    assert_eq!(placed(800, 9999), Some((600, true)));
    assert_eq!(placed(800, 500), Some((250, true)));
    assert_eq!(placed(800, 0), None);
}

#[test]
fn a_device_too_small_for_one_batch_says_what_to_do() -> Result<()> {
    let message = run(&gpu(150)?, 3000).unwrap_err().to_string();
    assert!(
        message.contains("the GPU's memory is full") && message.contains("num_parts"),
        "{message}"
    );
    Ok(())
}

#[test]
fn a_hub_whose_halo_is_paged_gives_the_same_bits_in_every_model_and_mode() -> Result<()> {
    let data = data(&Vec::from_iter((1..NODES).map(|leaf| (0, leaf))))?;
    for (model, mode) in MODELS.iter().zip(["gas", "deferred", "exact"].iter().cycle()) {
        let words = format!("model={model} mode={mode} num_layers=3 hidden_channels=33");
        let (config, data) = (&config(&words), fitted(data.clone(), &words));
        let [paged, unlimited] =
            [(0, Tier::File), (usize::MAX, Tier::Device)].map(|(limit, tier)| {
                let cpu = Device::cpu();
                cpu.limit(limit, &std::env::temp_dir());
                let storage = super::storage(&data, Purpose::Training, config, &[tier])?;
                let mut engine = engine_at(&data, striped(&data, 4), 1, storage, config, &cpu)?;
                engine.set_labels(&data.labels, &Vec::from_iter(0..NODES / 2))?;
                let results = (engine.train_epoch(1)?, engine.weights()?, engine.logits()?);
                assert_eq!(cpu.paged_bytes() > 0, limit == 0, "{model}");
                Ok::<_, crate::base::Error>(results)
            });
        assert!(paged? == unlimited?, "{model} in {mode}");
    }
    Ok(())
}
