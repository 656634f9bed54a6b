//! What is in a run's folder, however the training ends.

use std::fs;
use std::io::{self, BufRead, BufReader};
use std::process::{Command, Stdio};

use assert_cmd::prelude::*;

use crate::support::{Graph, Sandbox, json_lines, number};

#[test]
fn the_model_has_the_weights_of_the_best_epoch() {
    let sandbox = Sandbox::with(&Graph::noisy(200, 3.0));
    sandbox.ok("train data epochs=60 --out long");
    let best = number(&sandbox.last("info long")["epoch"]);
    assert!((1.0..60.0).contains(&best));
    sandbox.ok(&format!("train data epochs={best} --out short"));
    assert_eq!(sandbox.tensors("long"), sandbox.tensors("short"));
}

#[test]
fn zero_epochs_score_and_save_the_starting_weights() {
    let sandbox = Sandbox::with(&Graph::chains(60));
    let lines = sandbox.json("train data epochs=0 --out start");
    let frozen = sandbox.last("train data epochs=1 lr=0 --out frozen");
    assert_eq!((lines.len(), &lines[0]["val"]), (1, &frozen["val"]));
    assert_eq!(sandbox.tensors("start"), sandbox.tensors("frozen"));
}

#[test]
fn a_run_is_never_overwritten() {
    let sandbox = Sandbox::with(&Graph::chains(60));
    sandbox.ok("train data epochs=1");
    let model = sandbox.read("runs/data-gcn-1/model.safetensors");
    sandbox.refuses("train data seed=1 --out runs/data-gcn-1", &["already holds a run"]);
    sandbox.refuses("train data --out data/x.npy", &["x.npy: is a file"]);
    sandbox.ok("train data epochs=1 seed=1");
    assert!(sandbox.read("runs/data-gcn-1/model.safetensors") == model);
    assert!(sandbox.read("runs/data-gcn-2/model.safetensors") != model);
}

#[test]
fn a_loss_that_turns_nan_stops_with_advice_and_keeps_the_best_model() {
    let sandbox = Sandbox::with(&Graph::chains(60));
    let words = "train data mode=full num_layers=3 lr=5e11 --json";
    let (results, remarks) = sandbox.exits(1, &format!("{words} --out run"));
    assert!(remarks.contains("NaN") && remarks.contains("Lower lr"), "{remarks}");
    let finished = json_lines(&results).len();
    assert!(finished > 0, "{remarks}");
    sandbox.ok(&format!("{words} epochs={finished} --out before"));
    assert_eq!(sandbox.tensors("run"), sandbox.tensors("before"));
}

#[test]
fn nan_in_the_first_epoch_keeps_the_starting_weights() {
    let sandbox = Sandbox::with(&Graph::chains(200));
    let (_, remarks) = sandbox.exits(1, "train data lr=1e30 --out run");
    assert!(remarks.contains("the loss turned NaN") && remarks.contains("starting weights"));
    sandbox.ok("train data epochs=0 --out start");
    assert_eq!(sandbox.tensors("run"), sandbox.tensors("start"));
}

#[test]
fn a_run_that_never_had_a_usable_model_leaves_no_folder() {
    let graph = Graph::chains(60);
    let sandbox = Sandbox::with(&Graph { x: vec![f32::MAX; graph.x.len()], ..graph });
    assert!(sandbox.exits(1, "train data norm=false --out run").1.contains("normalize_features"));
    assert!(!sandbox.path("run").exists());
}

#[cfg(unix)]
#[test]
fn ctrl_c_keeps_the_best_model_and_exits_with_130() {
    let sandbox = Sandbox::with(&Graph::chains(60));
    let mut command = sandbox.command("train data epochs=1000000 --json --out run");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    lines.next().unwrap().unwrap();
    // Twice at once, as `timeout` sends it, is still the first Ctrl-C.
    Command::new("sh")
        .args(["-c", &format!("kill -INT {0}; sleep 0.001; kill -INT {0}; true", child.id())])
        .assert()
        .success();

    let epochs = 1 + lines.count();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(sandbox.text("run/metrics.jsonl").lines().count(), epochs);
    sandbox.ok(&format!("train data epochs={epochs} --out unbroken"));
    assert_eq!(sandbox.tensors("run"), sandbox.tensors("unbroken"));
}

#[test]
fn training_goes_on_when_nobody_reads_its_output() {
    let sandbox = Sandbox::with(&Graph::chains(60));
    let (_, closed) = io::pipe().unwrap();
    let mut command = sandbox.command("train data epochs=3 --out run");
    command.stdout(closed.try_clone().unwrap()).stderr(closed).assert().success();
    assert_eq!(sandbox.text("run/metrics.jsonl").lines().count(), 4);
    assert_eq!(fs::read_dir(sandbox.path("run")).unwrap().count(), 5);
}
