//! Whole commands on the emulator. `scripts/gpu.sh` runs those named `on_a_gpu` on hardware too.

use assert_cmd::assert::OutputAssertExt;

use crate::databases::{CHURN, Shop};
use crate::links::with_visits;
use crate::support::{Graph, Sandbox, column, json_lines, number, predicted};

/// The remarks of a command on an emulator whose kernel of this name does nothing, if there is one.
fn emulated(sandbox: &Sandbox, words: &str, broken: &str) -> String {
    let done = sandbox.command(words).env("HALOGRAPH_EMULATE_GPU", broken).assert().success();
    String::from_utf8_lossy(&done.get_output().stderr).into()
}

/// Each epoch's, with any peak of the device's memory.
fn losses(sandbox: &Sandbox, words: &str) -> (Vec<f64>, Option<u64>) {
    let (results, remarks) = sandbox.ok(&format!("train {words} --json"));
    assert!(!remarks.contains("using the CPU") && !remarks.contains("no effect"), "{remarks}");
    let mut lines = json_lines(&results);
    let peak = lines.pop().unwrap()["peak_device_bytes"].as_u64();
    (lines.iter().map(|line| number(&line["loss"])).collect(), peak)
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    assert!(a.len() == b.len() && !a.is_empty());
    a.iter().zip(b).map(|(a, b)| (a / b - 1.0).abs()).fold(0.0, f64::max)
}

#[test]
fn auto_leaves_a_small_graph_to_the_cpu() {
    for (nodes, words, device) in [
        (20_000, "", "computing on cpu"),
        (20_001, "", "computing on cuda:0"),
        (30, "precision=tf32", "computing on cuda:0"),
    ] {
        let sandbox = Sandbox::with(&Graph::chains(nodes));
        let remarks = emulated(&sandbox, &format!("train data device=auto --plan {words}"), "");
        assert!(remarks.contains(device) && !remarks.contains("warning"), "{remarks}");
    }
}

#[test]
fn the_cpu_takes_over_only_if_a_kernel_that_the_job_needs_is_broken() {
    let sandbox = Sandbox::with(&Graph::chains(30));
    for (words, broken, is_needed) in [
        ("model=gcn", "attend", false),
        ("model=gat", "attend", true),
        ("history_dtype=int8", "pack", true),
    ] {
        let remarks =
            emulated(&sandbox, &format!("train data epochs=1 device=cuda {words}"), broken);
        let said = ["failed its self-check", "computing on cpu"].map(|it| remarks.contains(it));
        assert_eq!(said, [is_needed; 2], "{remarks}");
    }
}

#[test]
fn tensor_cores_move_the_loss_a_little_on_a_gpu() {
    let sandbox = Sandbox::with(&Graph::noisy(100, 3.0));
    let (exact, peak) = losses(&sandbox, "data epochs=4");
    assert_eq!(peak, None);
    for (precision, most) in [("f32", 1e-5), ("tf32", 1e-3), ("bf16", 1e-2)] {
        let (ours, peak) =
            losses(&sandbox, &format!("data epochs=4 device=cuda precision={precision}"));
        // A history alone takes that much.
        assert!(distance(&ours, &exact) < most && peak > Some(4 * 64 * 100), "{ours:?}, {peak:?}");
    }
    let (_, remarks) = sandbox.ok("train data epochs=1 precision=tf32");
    assert!(remarks.contains("precision=tf32 has no effect, as the CPU computes"), "{remarks}");
}

#[test]
fn links_and_databases_have_the_losses_of_the_cpu_on_a_gpu() {
    let of_shop = format!("shop {CHURN} model=relational num_layers=1 hidden_channels=4");
    for (sandbox, words) in [
        (with_visits(Sandbox::new()), "edges=visits.csv task=link hidden_channels=8"),
        (Shop::new().sandbox(), &of_shop),
    ] {
        let [(theirs, _), (ours, _)] = ["cpu", "cuda"]
            .map(|device| losses(&sandbox, &format!("{words} epochs=2 device={device}")));
        assert!(distance(&ours, &theirs) < 1e-4, "{words}: {ours:?} against {theirs:?}");
    }
}

#[test]
fn the_best_targets_have_the_scores_of_the_cpu_on_a_gpu() {
    let sandbox = with_visits(Sandbox::new());
    sandbox.ok("train edges=visits.csv task=link hidden_channels=8 epochs=2 --out run");
    let [theirs, ours] = ["cpu", "cuda"].map(|device| {
        column(&predicted(&sandbox, &format!("run --top 3 device={device}")), "score")
    });
    assert!(distance(&ours, &theirs) < 1e-3, "{ours:?} against {theirs:?}");
}
