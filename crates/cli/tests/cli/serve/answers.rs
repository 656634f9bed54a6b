//! The answers are those of `predict` on the graph with the new nodes added.

use std::fs;

use serde_json::json;

use super::{Reply, Server, finish, input, request};
use crate::sequences::ordered;
use crate::support::{CLASSES, FEATURES, Graph, Sandbox, floats};
use crate::{tables, tasks};

const NODES: usize = 60;

fn predicted(sandbox: &Sandbox, words: &str) -> Vec<f32> {
    sandbox.ok(&format!("predict run {words} --out out.npy"));
    floats(&sandbox.read("out.npy")[128..])
}

#[track_caller]
fn assert_close(ours: &[f32], expected: &[f32]) {
    let is_close = ours.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-4 * b.abs().max(1.0));
    assert!(is_close && ours.len() == expected.len(), "{ours:?} is not {expected:?}");
}

/// Of new node number `new`, with a repeat.
fn neighbours(new: usize) -> Vec<usize> {
    (0..new % 6).map(|at| (new * 7 + at % 4 * 11) % NODES).collect()
}

#[test]
fn requests_that_share_a_batch_each_get_the_rows_of_their_own_nodes() {
    let mut whole = Graph::noisy(NODES + 24, 2.0);
    whole.edges = Graph::chains(NODES).edges;
    let sandbox = Sandbox::with(&Graph::noisy(NODES, 2.0));
    whole.edges.extend(
        (0..24).flat_map(|new| neighbours(new).into_iter().map(move |of| [of, NODES + new])),
    );
    sandbox.save("whole", &whole);
    for words in ["model=gcn num_layers=3", "model=gat jk=max", "model=gcn2 normalize_features=row"]
    {
        sandbox.ok(&format!(
            "train data {words} directed=true hidden_channels=4 epochs=3 num_parts=3 --out run"
        ));
        let expected =
            ["logits", "embeddings"].map(|flag| predicted(&sandbox, &format!("whole --{flag}")));
        let check = |reply: Reply, first: usize, count: usize| {
            for (name, all) in ["logits", "embedding"].into_iter().zip(&expected) {
                let width = all.len() / (NODES + 24);
                assert_close(&reply.reals(name), &all[first * width..][..count * width]);
            }
        };
        let body = |some: std::ops::Range<usize>| {
            let rows = whole.x.chunks(FEATURES).skip(NODES + some.start).take(some.len());
            let lists = Vec::from_iter(some.map(neighbours));
            let inputs = [
                input("features", rows.collect()),
                input("neighbors", json!(lists.concat())),
                input("neighbor_counts", lists.iter().map(Vec::len).collect()),
            ];
            request(&inputs, &["logits", "embedding"])
        };
        let server = Server::new(&sandbox, "run max_batch=20 max_delay=100s timeout=100s");

        // The batch waits for the request whose body is held back, and then for no other.
        let late = server.hold(&body(0..1));
        server.wait_for("requests_in_flight", 1.0);
        let others = Vec::from_iter((0..8).map(|at| server.send(&body(1 + 2 * at..3 + 2 * at))));
        server.wait_for("slots_taken", 16.0);
        check(Reply::read(finish(late, &body(0..1))), NODES, 1);
        (0..).zip(others).for_each(|(at, other)| check(Reply::read(other), NODES + 1 + 2 * at, 2));
        assert_eq!(
            ["batch_nodes_count", "batch_nodes_sum"].map(|name| server.metric(name)),
            [1.0, 17.0]
        );

        // More nodes than a batch holds, and nodes of the graph, which the new ones have not changed.
        check(server.infer(&body(0..24)), NODES, 24);
        check(
            server
                .infer(&request(&[input("node_ids", (5..50).collect())], &["embedding", "logits"])),
            5,
            45,
        );
        fs::remove_dir_all(sandbox.path("run")).unwrap();
    }
}

#[test]
fn features_are_scaled_by_the_graphs_own_statistics() {
    // Node 60 has no edges, so a new node with its features is its twin.
    let graph = Graph { edges: Graph::chains(NODES).edges, ..Graph::noisy(NODES + 1, 50.0) };
    let sandbox = Sandbox::with(&graph);
    sandbox.ok("train data normalize_features=standard epochs=3 --out run");
    let twin = request(&[input("features", json!([graph.x[NODES * FEATURES..]]))], &[]);
    let ours = Server::new(&sandbox, "run").infer(&twin).reals("logits");
    assert_close(&ours, &predicted(&sandbox, "--logits")[NODES * CLASSES..]);
}

#[test]
fn tables_are_served_by_their_ids_and_the_names_of_their_classes() {
    let sandbox = tables::sandbox();
    sandbox.ok(&format!("train {} label=risk epochs=30 --out run", tables::FILES));
    tables::export(&sandbox, "june", "é ", 40);
    let (server, logits) =
        (Server::new(&sandbox, "run june"), predicted(&sandbox, "june --logits"));
    let reply = server.infer(&request(&[input("node_ids", json!(["é 038", "é 003"]))], &[]));
    assert_eq!(reply.output("prediction")["data"], json!(["<b>high</b>", "=low"]));
    assert_close(&reply.reals("logits"), &[&logits[38 * 3..][..3], &logits[3 * 3..][..3]].concat());
    server.infer(&request(&[input("node_ids", json!([3]))], &[])).refuses(400, "3 is no node");

    let metadata = server.get("/v2/models/run").json();
    assert_eq!(metadata["inputs"][0]["datatype"], "BYTES");
    assert!(metadata["parameters"]["encoding"].as_str().unwrap().contains("north"));
}

#[test]
fn a_new_node_of_a_graph_without_features_gets_them_from_its_neighbours() {
    let sandbox = Sandbox::new();
    // Each user hears from two shops. The last does so from those that the new node will name.
    let edges = String::from_iter(
        (0..90).map(|user| format!("{},{}\n{},{1}\n", 500 + user % 3, 1000 + user, 600 + user % 7)),
    );
    let labels = String::from_iter((0..90).map(|user| format!("{},c{}\n", 1000 + user, user % 3)));
    fs::write(sandbox.path("edges.csv"), format!("source,target\n{edges}")).unwrap();
    fs::write(sandbox.path("nodes.csv"), format!("id,label\n{labels}")).unwrap();
    sandbox.ok("train edges=edges.csv nodes=nodes.csv directed=true epochs=10 --out run");
    let server = Server::new(&sandbox, "run");
    let twin = server.infer(&request(&[input("node_ids", json!([1089]))], &[])).reals("logits");
    for ids in [json!([502, 605]), json!(["605", "502"])] {
        assert_close(
            &server.infer(&request(&[input("neighbors", ids)], &[])).reals("logits"),
            &twin,
        );
    }
}

#[test]
fn a_new_nodes_sequence_is_read_up_to_its_length() {
    let sandbox = Sandbox::new();
    ordered(&sandbox, "data", [NODES, 7, 2]);
    sandbox.ok("train data encoder=gru encoder_hidden=8 directed=true epochs=5 --out run");
    let (server, logits) = (Server::new(&sandbox, "run"), predicted(&sandbox, "--logits"));
    // Node 5 has three steps, the first of them marked, and hears from node 2.
    let (steps, neighbours) =
        ([[1.0; 2], [0.0; 2], [0.0; 2], [9.0; 2]], input("neighbors", json!([2])));
    let padded = [input("x_seq", json!([steps])), input("seq_len", json!([3])), neighbours.clone()];
    for inputs in [&padded[..], &[input("x_seq", json!([steps[..3]])), neighbours]] {
        assert_close(
            &server.infer(&request(inputs, &[])).reals("logits"),
            &logits[5 * CLASSES..][..CLASSES],
        );
    }
    let too_long = [padded[0].clone(), input("seq_len", json!([5]))];
    server.infer(&request(&too_long, &[])).refuses(400, "from 0 to 4, the steps of x_seq");
    server.infer(&request(&padded[1..], &[])).refuses(400, "need the input x_seq");
}

#[test]
fn several_labels_and_amounts_are_worded_as_predict_words_them() {
    let sandbox = Sandbox::with(&Graph::chains(NODES));
    let all = |outputs| request(&[input("node_ids", (0..NODES).collect())], outputs);
    tasks::label(&sandbox, "data", &tasks::several(NODES));
    sandbox.ok("train data epochs=40 --out run");
    let reply = Server::new(&sandbox, "run").infer(&all(&["prediction", "probability"]));
    assert_eq!(reply.output("prediction")["shape"], json!([NODES, 2]));
    let logits = predicted(&sandbox, "--logits").into_iter();
    assert_eq!(
        reply.reals("prediction"),
        Vec::from_iter(logits.clone().map(|z| f32::from(z > 0.0)))
    );
    assert_close(
        &reply.reals("probability"),
        &Vec::from_iter(logits.map(|z| 1.0 / (1.0 + (-z).exp()))),
    );

    fs::remove_dir_all(sandbox.path("run")).unwrap();
    tasks::label(
        &sandbox,
        "data",
        &Vec::from_iter((0..NODES).map(|node| [900.5 + (node % 3) as f32])),
    );
    sandbox.ok("train data epochs=5 --out run");
    let server = Server::new(&sandbox, "run");
    assert_close(&server.infer(&all(&[])).reals("prediction"), &predicted(&sandbox, ""));
    server.infer(&all(&["probability"])).refuses(400, "no output `probability`");
}
