//! What version 0.1.0 stored. Every later version must open it, so never change those files.
//!
//! `run` was trained for three epochs on the generated tables in its `data.own`, which `imported` is
//! the import of. `logits.npy` is what that version predicted, and `resumed.jsonl` how it went on.

use std::fs;
use std::path::Path;

use serde_json::json;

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
    let [stored, fresh] =
        ["imported", "run/data.own"].map(|data| sandbox.last(&format!("info {data}")));
    assert_eq!(stored["class_names"], json!(["high", "low", "mid"]));
    assert!(
        ["nodes", "edges", "features", "train", "val", "test"]
            .iter()
            .all(|key| stored[key] == fresh[key])
    );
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
