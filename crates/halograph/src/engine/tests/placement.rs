//! GPUs that are smaller than the graph.

use halograph_graph::{Dataset, Labels};
use halograph_tensor::testing::{Emulator, assert_close, random};

use super::{config, ends, features, striped};
use crate::engine::Engine;
use crate::{Device, Result};

const NODES: u32 = 1200;

/// Where things were stored, and the logits after a short epoch.
fn run(device: Device) -> Result<(Option<String>, Vec<f32>)> {
    // With 24 parts, only one edge in a hundred is cut.
    let edges: Vec<_> =
        (0..NODES).map(|v| (v, (v + if v % 100 == 0 { 1 } else { 24 }) % NODES)).collect();
    let x = features(random(0, NODES as usize * 64), 64, false);
    let labels = Labels::new((0..NODES).map(|node| node % 3).collect(), None);
    let data = Dataset::new(NODES as usize, &edges, None, false, x, labels)?;
    let config = config("num_layers=3 hidden_channels=64 drop_input=false max_steps=3");
    let mut engine = Engine::new(striped(&data, 24, &config), 1, ends(64), &config, &device)?;
    engine.set_labels(&data.labels.of_node, &Vec::from_iter(0..NODES / 2))?;
    engine.train_epoch(1)?;
    Ok((engine.placement(), engine.logits()?))
}

fn on_gpu(kib: usize) -> Result<(Option<String>, Vec<f32>)> {
    run(Device(Emulator { bytes: kib << 10, seed: 5, ..Emulator::default() }.device()?))
}

#[test]
fn what_does_not_fit_on_the_device_stays_on_the_host_with_the_same_result() -> Result<()> {
    let (_, expected) = run(Device::cpu())?;
    // A history takes 300 KiB, the features twice that, and a training step about 500.
    for (kib, plan) in [
        (2100, "graph on the device, features on the device, 0 of 2 histories on the host"),
        (1300, "graph on the device, features on the host, 0 of 2 histories on the host"),
        (1000, "graph on the device, features on the host, 1 of 2 histories on the host"),
        (650, "graph on the device, features on the host, 2 of 2 histories on the host"),
        (450, "graph on the host, features on the host, 2 of 2 histories on the host"),
    ] {
        let (placement, logits) = on_gpu(kib)?;
        assert_eq!(placement.unwrap(), format!("cuda:0 (emulator): {plan}"));
        assert_close(&logits, &expected, 1e-4, plan);
    }
    Ok(())
}

#[test]
fn a_device_too_small_for_one_batch_says_what_to_do() {
    let message = on_gpu(150).unwrap_err().to_string();
    assert!(
        message.contains("the GPU's memory is full") && message.contains("num_parts"),
        "{message}"
    );
}
