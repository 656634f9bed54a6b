//! Awkward graphs train, and faulty ones are refused.

use std::fs;

use crate::support::{Graph, Sandbox, json_lines, number};

/// Checks that training fits the training nodes, and returns what it remarked.
#[track_caller]
fn trains(graph: &Graph, settings: &str) -> String {
    let (results, remarks) =
        Sandbox::with(graph).ok(&format!("train data epochs=60 --json {settings}"));
    let lines = json_lines(&results);
    let (first, last, done) = (&lines[0], &lines[59], &lines[60]);
    assert!(number(&last["loss"]) < number(&first["loss"]), "{first} {last}");
    assert!(number(&last["train"]) > 0.9 && number(&done["test"]) > 0.8, "{last} {done}");
    remarks
}

#[track_caller]
fn is_refused(sandbox: &Sandbox, causes: &[&str]) {
    sandbox.refuses("train data --out run", causes);
    sandbox.refuses("train data", causes);
    assert!(!sandbox.path("run").exists() && !sandbox.path("runs").exists());
}

#[test]
fn a_directed_graph_trains() {
    assert!(trains(&Graph::chains(60), "directed=true num_parts=4").contains(" 57 edges"));
}

#[test]
fn thirty_four_nodes_train_in_eight_parts() {
    trains(&Graph::chains(34), "num_parts=8 batch_size=2");
}

#[test]
fn more_parts_than_nodes_train() {
    assert!(trains(&Graph::chains(34), "num_parts=100").contains("more than the 34 nodes"));
}

#[test]
fn a_graph_with_an_isolated_last_node_trains() {
    let mut graph = Graph::chains(60);
    graph.edges.pop();
    assert!(trains(&graph, "num_parts=4").contains("60 nodes, 112 edges"));
}

#[test]
fn a_graph_without_edges_trains() {
    trains(&Graph { edges: Vec::new(), ..Graph::chains(60) }, "num_parts=4");
}

#[test]
fn training_nodes_that_are_all_in_one_part_train() {
    // Six cliques of twelve nodes make six parts, and only the first has training nodes.
    let pairs = (0..72).flat_map(|a| (0..a).map(move |b| [a, b]));
    let mut graph = Graph::chains(72);
    graph.edges = pairs.filter(|[a, b]| a / 12 == b / 12).collect();
    graph.train = (0..72).map(|node| node < 12).collect();
    // Only the residual path tells the nodes of a clique apart.
    trains(&graph, "num_parts=6 batch_size=1 linear=true residual=true dropout=0");
}

#[test]
fn an_edge_to_a_missing_node_is_refused() {
    let mut graph = Graph::chains(30);
    graph.edges.push([4, 30]);
    is_refused(&Sandbox::with(&graph), &["edge_index.npy", "node 30"]);
}

#[test]
fn nan_features_are_refused() {
    let mut graph = Graph::chains(30);
    graph.x[17] = f32::NAN;
    is_refused(&Sandbox::with(&graph), &["x.npy", "NaN"]);
}

#[test]
fn data_without_training_nodes_is_refused() {
    let graph = Graph { train: vec![false; 30], ..Graph::chains(30) };
    is_refused(&Sandbox::with(&graph), &["train_mask.npy", "no training nodes"]);
}

#[test]
fn arrays_of_different_lengths_are_refused() {
    let mut graph = Graph::chains(30);
    graph.y.pop();
    is_refused(&Sandbox::with(&graph), &["y.npy", "29", "30"]);
}

#[test]
fn a_file_cut_short_is_refused() {
    let sandbox = Sandbox::with(&Graph::chains(30));
    fs::write(sandbox.path("data/x.npy"), &sandbox.read("data/x.npy")[..200]).unwrap();
    is_refused(&sandbox, &["x.npy", "cut short"]);
}

#[test]
fn missing_data_is_refused() {
    is_refused(&Sandbox::new(), &["data: cannot be read"]);
}
