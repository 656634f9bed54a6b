//! The facts that `info` gives.

use serde_json::json;

use crate::support::{Graph, Sandbox};

#[test]
fn data_is_counted_after_cleaning() {
    let mut graph = Graph::chains(40);
    graph.edges.extend([[0, 3], [5, 5]]);
    let sandbox = Sandbox::with(&graph);
    let info = sandbox.last("info data");
    let counts = ["nodes", "edges", "features", "classes", "train", "val", "test", "splits"];
    assert_eq!(json!(counts.map(|key| &info[key])), json!([40, 74, 5, 3, 20, 10, 10, 1]));
    assert_eq!(sandbox.last("info data directed=true")["edges"], 37);
    assert!(sandbox.ok("info data").0.starts_with("nodes: 40\nedges: 74\n"));
}

#[test]
fn data_without_labels_has_no_classes() {
    let graph = Graph { y: vec![], train: vec![], val: vec![], test: vec![], ..Graph::chains(40) };
    let info = Sandbox::with(&graph).last("info data");
    assert_eq!(json!([info["nodes"], info["classes"], info["train"]]), json!([40, 0, 0]));
}

#[test]
fn a_run_tells_its_model_parameters_and_settings() {
    let sandbox = Sandbox::with(&Graph::chains(40));
    sandbox.ok("train data epochs=1 hidden_channels=8 batch_norm=true --out run");
    let info = sandbox.last("info run");
    assert_eq!(info, sandbox.last("info run/model.safetensors"));
    // Two layers with their biases, and batch norm without its running statistics.
    assert_eq!(json!([info["model"], info["parameters"]]), json!(["gcn", 48 + 27 + 16]));
    let settings = ["hidden_channels", "lr", "loop", "grad_norm", "mode"];
    let settings = settings.map(|key| &info["settings"][key]);
    assert_eq!(json!(settings), json!([8, 0.01, true, null, "gas"]));
}

#[test]
fn a_gpu_that_is_not_there_fails_info_but_only_warns_in_training() {
    let sandbox = Sandbox::with(&Graph::chains(40));
    assert!(sandbox.exits(1, "info cuda:99").1.starts_with("error: "));
    let (_, remarks) = sandbox.ok("train data epochs=1 device=cuda:99");
    assert!(remarks.contains("warning: ") && remarks.contains("computing on cpu"), "{remarks}");
}
