//! The presets on real graphs, which are in the folder that `HALOGRAPH_TEST_DATA` names.

use std::env;
use std::io::{self, Write};
use std::path;

use assert_cmd::prelude::*;

use crate::support::{Sandbox, json_lines, number};

/// Each floor is a point below the accuracy published for GNNAutoScale.
fn gcn_reaches(dataset: &str, floor: f64) {
    let Some(root) = env::var_os("HALOGRAPH_TEST_DATA") else {
        // The test harness captures `eprintln!`, but not this.
        let skipped = format!("skipped {dataset}: HALOGRAPH_TEST_DATA is not set\n");
        return io::stderr().write_all(skipped.as_bytes()).unwrap();
    };
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(&format!("train model=gcn dataset={dataset} runs=10 --json"));
    let done = command.arg("--root").arg(path::absolute(root).unwrap()).assert().success();
    let lines = json_lines(str::from_utf8(&done.get_output().stdout).unwrap());
    let summary = &lines[10 * 200];
    assert!(number(&summary["test"]) >= floor, "{summary}");
}

#[test]
fn gcn_reaches_its_published_accuracy_on_cora() {
    gcn_reaches("cora", 0.813);
}

#[test]
fn gcn_reaches_its_published_accuracy_on_citeseer() {
    gcn_reaches("citeseer", 0.702);
}

#[test]
fn gcn_reaches_its_published_accuracy_on_pubmed() {
    gcn_reaches("pubmed", 0.782);
}
