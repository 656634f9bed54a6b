//! Real graphs, which are in the folder that `HALOGRAPH_TEST_DATA` names.

use std::env;
use std::path::{self, PathBuf};

use assert_cmd::prelude::*;
use serde_json::Value;

use crate::support::{Sandbox, json_lines, number};

pub fn real_data() -> PathBuf {
    path::absolute(env::var_os("HALOGRAPH_TEST_DATA").expect("set HALOGRAPH_TEST_DATA")).unwrap()
}

/// The lines of a command that ends with `path`.
fn lines(sandbox: &Sandbox, words: &str, path: PathBuf) -> Vec<Value> {
    let done = sandbox.command(words).arg(path).assert().success();
    json_lines(str::from_utf8(&done.get_output().stdout).unwrap())
}

/// Each floor is a point below the accuracy published for GNNAutoScale.
fn gcn_reaches(dataset: &str, floor: f64) {
    let root = real_data();
    let words = format!("train model=gcn dataset={dataset} runs=10 --json --root");
    let summary = &lines(&Sandbox::new(), &words, root)[10 * 200];
    assert!(number(&summary["test"]) >= floor, "{summary}");
}

/// Trains on files as they were downloaded. The sizes are nodes and classes, as their authors state them.
fn trains(name: &str, [of_data, of_training]: [&str; 2], sizes: [u64; 2], floor: f64) {
    let path = real_data().join(name);
    let sandbox = if of_training.is_empty() { Sandbox::with_defaults() } else { Sandbox::new() };
    let info = &lines(&sandbox, &format!("info --json {of_data}"), path.clone())[0];
    assert_eq!([&info["nodes"], &info["classes"]], sizes, "{name}");
    let summary =
        lines(&sandbox, &format!("train --json {of_data} {of_training}"), path).pop().unwrap();
    assert!(number(&summary["test"]) >= floor, "{name}: {summary}");
}

#[test]
#[ignore = "needs HALOGRAPH_TEST_DATA"]
fn facebook_reaches_nine_tenths_with_default_settings() {
    trains("facebook", ["", ""], [22_470, 4], 0.9);
}

#[test]
#[ignore = "needs HALOGRAPH_TEST_DATA"]
fn other_peoples_tables_train_as_they_are() {
    trains("lastfm", ["", "epochs=40"], [7624, 18], 0.8);
    trains("air-routes", ["label=country", "epochs=40"], [3749, 232], 0.6);
    trains("eukloc", ["", "epochs=40 metric=roc_auc"], [7766, 22], 0.6);
    trains("cora-linqs", ["", "epochs=40"], [2708, 7], 0.84);
    trains("cora-text", ["", "epochs=40"], [2277, 7], 0.8);
}

#[test]
#[ignore = "needs HALOGRAPH_TEST_DATA"]
fn twitchs_edges_join_the_nodes_by_new_id() {
    let path = real_data().join("twitch");
    // With nothing but its neighbours, a streamer's partnership shows only on the right graph.
    let words = "train --json label=partner ignore=days,mature,views metric=roc_auc";
    let summary = lines(&Sandbox::new(), words, path).pop().unwrap();
    assert!(number(&summary["test"]) > 0.9, "{summary}");
}

#[test]
#[ignore = "needs HALOGRAPH_TEST_DATA"]
fn countys_borders_are_refused_with_each_setting_that_they_need() {
    let root = real_data();
    let (sandbox, edges) = (Sandbox::new(), root.join("county/adjacency.txt"));
    let words = format!("info edges={}", edges.display());
    sandbox.refuses(&words, &["charset=windows-1252"]);
    sandbox.refuses(&format!("{words} charset=windows-1252"), &["source=", "blank_source=above"]);
    let info =
        sandbox.last(&format!("{words} charset=windows-1252 source=2 target=4 blank_source=above"));
    // Each of its 22,200 lines is a border, or a county beside itself.
    assert_eq!([&info["nodes"], &info["edges"]], [3234, 18_966]);
}

#[test]
#[ignore = "needs HALOGRAPH_TEST_DATA"]
fn gnn_benchmarks_splits_have_twenty_and_thirty_nodes_of_each_class() {
    let root = real_data();
    let info = &lines(&Sandbox::new(), "info --json split=19", root.join("npz/cora.npz"))[0];
    assert_eq!(
        ["splits", "train", "val", "test"].map(|key| &info[key]),
        [20, 7 * 20, 7 * 30, 2708 - 7 * 50]
    );
}

#[test]
#[ignore = "needs HALOGRAPH_TEST_DATA"]
fn benchmarks_train_as_they_are_downloaded() {
    trains("npz/cora.npz", ["", "epochs=40"], [2708, 7], 0.75);
    trains("npz/minesweeper.npz", ["", "epochs=40 model=sage metric=roc_auc"], [10_000, 2], 0.7);
    trains("npz/tolokers.npz", ["", "epochs=40 metric=roc_auc"], [11_758, 2], 0.6);
    trains("arxiv-topology", ["", "epochs=5"], [169_343, 40], 0.15);
}

#[test]
#[ignore = "needs HALOGRAPH_TEST_DATA"]
fn gcn_reaches_its_published_accuracy_on_cora() {
    gcn_reaches("cora", 0.813);
}

#[test]
#[ignore = "needs HALOGRAPH_TEST_DATA"]
fn gcn_reaches_its_published_accuracy_on_citeseer() {
    gcn_reaches("citeseer", 0.702);
}

#[test]
#[ignore = "needs HALOGRAPH_TEST_DATA"]
fn gcn_reaches_its_published_accuracy_on_pubmed() {
    gcn_reaches("pubmed", 0.782);
}
