//! What version 0.1.0 stored. Every later version must open it, so never change those files.
//!
//! `run` was trained for three epochs on the generated tables in its `data.own`, which `imported` is
//! the import of. `logits.npy` is what that version predicted, and `resumed.jsonl` how it went on.
//! `pinned` is from scripts/pin_release.py: a run of every model, and of each kind of column and label.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Sandbox, floats, json_lines, number};

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        match (entry.path(), to.join(entry.file_name())) {
            (from, to) if from.is_dir() => copy(&from, &to),
            (from, to) => _ = fs::copy(from, to).unwrap(),
        }
    }
}

fn released() -> Sandbox {
    let sandbox = Sandbox::new();
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/0.1.0"), &sandbox.path(""));
    sandbox
}

#[track_caller]
fn assert_predicts(sandbox: &Sandbox, words: &str) {
    sandbox.ok(&format!("predict {words} --logits --out now.npy"));
    let [now, then] = ["now.npy", "logits.npy"].map(|file| floats(&sandbox.read(file)[128..]));
    assert!(
        now.len() == 60 * 3 && now.iter().zip(then).all(|(now, then)| (now - then).abs() < 1e-5)
    );
}

#[test]
fn its_model_file_predicts_what_it_did() {
    let sandbox = released();
    fs::rename(sandbox.path("run/model.safetensors"), sandbox.path("model.safetensors")).unwrap();
    assert_predicts(&sandbox, "model.safetensors run/data.own");
}

#[test]
fn its_imported_data_opens_whole() {
    let sandbox = released();
    assert_predicts(&sandbox, "run imported");
    let stored = sandbox.last("info imported");
    assert_eq!(stored["class_names"], json!(["high", "low", "mid"]));
    // As 0.1.0 printed them.
    let sizes = ["nodes", "edges", "features", "train", "val", "test"].map(|key| &stored[key]);
    assert_eq!(json!(sizes), json!([60, 230, 5, 36, 12, 12]));
}

#[test]
fn its_run_goes_on_as_it_did() {
    let sandbox = released();
    let (now, then) = (
        sandbox.json("train --resume --out run epochs=5"),
        json_lines(&sandbox.text("resumed.jsonl")),
    );
    assert_eq!([&now[0]["epoch"], &now[1]["epoch"]], [4, 5]);
    assert!(
        now.iter()
            .zip(&then[3..5])
            .all(|(now, then)| (number(&now["loss"]) - number(&then["loss"])).abs() < 1e-4)
    );
}

/// Calls `check` with each pinned run's folder, its data, and what the release made of it.
fn each_pinned(check: impl Fn(&Sandbox, &str, &str, &Value)) {
    let sandbox = released();
    let cases: Vec<Value> = serde_json::from_str(&sandbox.text("pinned/cases.json")).unwrap();
    assert_eq!(cases.len(), 26);
    for case in &cases {
        let [name, data] = ["name", "data"].map(|key| case[key].as_str().unwrap());
        check(&sandbox, &format!("pinned/runs/{name}"), &format!("pinned/{data}"), case);
    }
}

/// Text must be equal, and numbers close.
fn is_same_row(now: &str, then: &str) -> bool {
    let mut now = now.split(',');
    then.split(',').all(|then| match (now.next().unwrap(), then.parse::<f64>()) {
        (now, Ok(then)) => (now.parse::<f64>().unwrap() - then).abs() < 1e-4 * then.abs().max(1.0),
        (now, Err(_)) => now == then,
    })
}

#[test]
fn every_pinned_run_answers_as_it_did() {
    each_pinned(|sandbox, run, data, case| {
        sandbox.ok(&format!("predict {run} {data} --logits --out now.npy"));
        let now = floats(&sandbox.read("now.npy")[128..]);
        let then = Vec::from_iter(case["logits"].as_array().unwrap().iter().map(number));
        assert_eq!(now.len(), then.len(), "{run}");
        for (now, then) in now.into_iter().map(f64::from).zip(then) {
            assert!((now - then).abs() < 1e-5 * then.abs().max(1.0), "{run}: {now}, not {then}");
        }

        sandbox.ok(&format!("predict {run} {data} --out now.csv"));
        let (now, then) = (sandbox.text("now.csv"), case["predictions"].as_array().unwrap());
        for (now, then) in now.lines().zip(then) {
            assert!(is_same_row(now, then.as_str().unwrap()), "{run}: {now}, not {then}");
        }
    });
}

#[test]
fn every_pinned_run_goes_on_as_it_did() {
    each_pinned(|sandbox, run, data, case| {
        let longer = case["longer"].as_str().unwrap();
        let now = sandbox.json(&format!("train {data} --resume --out {run} {longer}"));
        let then = case["resumed"].as_array().unwrap();
        assert!(then.len() >= 2 && now.len() > then.len(), "{run}");
        for (now, then) in now.iter().zip(then) {
            assert_eq!(now["epoch"], then["epoch"], "{run}");
            assert!((number(&now["loss"]) - number(&then["loss"])).abs() < 1e-4, "{run}: {now}");
        }
        // What it has stored now is in today's formats, and goes on too.
        sandbox.ok(&format!("train {data} --resume --out {run}"));
        sandbox.ok(&format!("predict {run} --out now.csv"));
    });
}

#[test]
fn a_run_that_saved_nothing_starts_from_its_tables_again() {
    let sandbox = released();
    for file in ["model.safetensors", "metrics.jsonl", "resume/state"] {
        fs::remove_file(sandbox.path(&format!("pinned/runs/columns/{file}"))).unwrap();
    }
    assert_eq!(sandbox.json("train pinned/columns --resume --out pinned/runs/columns").len(), 3);
    assert_eq!(sandbox.last("info pinned/runs/columns")["settings"]["repeats"], "max");
}

#[test]
fn its_weights_score_as_they_did_in_a_new_run() {
    let sandbox = released();
    let then = json_lines(&sandbox.text("pinned/runs/amount/metrics.jsonl")).pop().unwrap();
    let words = "label=spend features=age,country model=sage hidden_channels=3 epochs=0";
    let now = sandbox.last(&format!("train pinned/columns {words} weights=pinned/runs/amount"));
    assert!((number(&now["test"]) - number(&then["test"])).abs() < 1e-4, "{now}, not {then}");
}
