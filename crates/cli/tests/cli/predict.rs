//! The files that `predict` writes, and the models and data that it refuses.

use std::fs;

use assert_cmd::prelude::*;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, serialize};

use crate::support::{CLASSES, FEATURES, Graph, Sandbox, floats, number};

const NODES: usize = 300;

fn trained(settings: &str) -> Sandbox {
    let sandbox = Sandbox::with(&Graph::chains(NODES));
    sandbox.ok(&format!("train data epochs=20 --out run {settings}"));
    sandbox
}

/// The predictions and probabilities of a CSV file whose ids count from 0.
fn csv(sandbox: &Sandbox, name: &str) -> Vec<(usize, f32)> {
    let text = sandbox.without_split(name);
    let header = "id,prediction,probability,probability_0,probability_1,probability_2\n";
    let rows = text.strip_prefix(header).unwrap().lines().enumerate();
    let row = |(id, row): (usize, &str)| {
        let mut cells = row.strip_prefix(&format!("{id},"))?.split(',');
        Some((cells.next()?.parse().ok()?, cells.next()?.parse().ok()?))
    };
    rows.map(row).collect::<Option<_>>().unwrap()
}

#[test]
fn predictions_give_the_reported_scores() {
    let graph = Graph::noisy(NODES, 4.0);
    let sandbox = Sandbox::with(&graph);
    let data = "directed=true loop=false normalize_features=standard";
    let done = sandbox.last(&format!("train data epochs=30 batch_norm=true {data} --out run"));
    sandbox.ok("predict run --out out.csv");
    let rows = csv(&sandbox, "out.csv");
    for (mask, score) in [(&graph.val, &done["val"]), (&graph.test, &done["test"])] {
        let right = (0..NODES).filter(|&node| mask[node] && rows[node].0 == graph.y[node]);
        assert_eq!(right.count() as f64 / 75.0, number(score));
        assert!((0.4..1.0).contains(&number(score)));
    }
}

#[test]
fn every_output_is_the_formula_of_gcn_in_the_order_of_the_nodes() {
    let (sandbox, graph) = (trained("hidden_channels=4"), Graph::chains(NODES));
    let tensors = sandbox.tensors("run");
    // A node hears from itself, and from the nodes before and after it in its chain.
    let heard = |node: usize| {
        [node.wrapping_sub(CLASSES), node, node + CLASSES]
            .into_iter()
            .filter(|&other| other < NODES)
    };
    let layer = |index: usize, x: &[f32], inputs: usize| {
        let [weight, bias] =
            ["lin.weight", "bias"].map(|end| &tensors[&format!("convs.{index}.{end}")]);
        let output = |node, row: &[f32]| {
            let dot = |other| row.iter().zip(&x[other * inputs..]).map(|(w, x)| w * x).sum::<f32>();
            let scale = |other| ((heard(node).count() * heard(other).count()) as f32).sqrt();
            heard(node).map(|other| dot(other) / scale(other)).sum::<f32>()
        };
        let of_node =
            |node| weight.chunks(inputs).zip(bias).map(move |(row, b)| output(node, row) + b);
        (0..NODES).flat_map(of_node).collect::<Vec<f32>>()
    };
    let hidden: Vec<f32> = layer(0, &graph.x, FEATURES).iter().map(|z| z.max(0.0)).collect();
    let logits = layer(1, &hidden, 4);

    for (flag, shape, expected) in
        [("embeddings", "(300, 4)", &hidden), ("logits", "(300, 3)", &logits)]
    {
        sandbox.ok(&format!("predict run --{flag} --out out.npy num_parts=7"));
        let found = floats(&sandbox.array("out.npy", "<f4", shape));
        assert_eq!(found.len(), expected.len());
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4), "{flag}");
    }
    sandbox.ok("predict run --out out.npy");
    sandbox.ok("predict run --out out.csv");
    let (classes, rows) = (sandbox.array("out.npy", "<i8", "(300,)"), csv(&sandbox, "out.csv"));
    assert_eq!((classes.len(), rows.len()), (8 * NODES, NODES));
    for ((logits, (class, probability)), bytes) in
        logits.chunks(CLASSES).zip(rows).zip(classes.chunks(8))
    {
        assert!(logits.iter().all(|&logit| logit < logits[class] + 1e-4));
        let softmax = logits[class].exp() / logits.iter().map(|logit| logit.exp()).sum::<f32>();
        assert!((probability - softmax).abs() < 1e-4);
        assert_eq!(bytes, (class as i64).to_le_bytes());
    }
    for (logits, line) in
        logits.chunks(CLASSES).zip(sandbox.without_split("out.csv").lines().skip(1))
    {
        let sum: f32 = logits.iter().map(|logit| logit.exp()).sum();
        let of_classes =
            Vec::from_iter(line.split(',').skip(3).map(|it| it.parse::<f32>().unwrap()));
        assert!((0..CLASSES).all(|at| (of_classes[at] - logits[at].exp() / sum).abs() < 1e-4));
    }
}

#[test]
fn a_model_file_finds_its_data_from_another_folder() {
    let sandbox = trained("");
    sandbox.ok("predict run data --out here.csv");
    let mut command = sandbox.command("predict model.safetensors --out there.CSV");
    command.current_dir(sandbox.path("run")).assert().success();
    assert_eq!(sandbox.text("run/there.CSV"), sandbox.text("here.csv"));

    fs::rename(sandbox.path("data"), sandbox.path("moved")).unwrap();
    sandbox.refuses("predict run --out out.csv", &["no longer there", "give DATA"]);
}

#[test]
fn another_graph_needs_no_labels_but_the_same_features() {
    let (sandbox, graph) = (trained(""), Graph::chains(40));
    let bare = Graph { y: vec![], train: vec![], val: vec![], test: vec![], ..graph.clone() };
    sandbox.save("other", &bare);
    sandbox.ok("predict run other --out out.csv");
    assert!(csv(&sandbox, "out.csv").iter().map(|row| row.0).eq(graph.y));

    sandbox.save("narrow", &Graph { x: vec![1.0; 80], width: 2, ..bare.clone() });
    sandbox.refuses("predict run narrow --out out.csv", &["narrow", "2 features", "5 features"]);
    // The demo has as many features as are made for a graph without any.
    sandbox.save("featureless", &Graph { x: vec![], ..bare });
    sandbox.ok("train demo epochs=0 --out demo-run");
    sandbox.refuses("predict demo-run featureless --out out.csv", &["no features", "32 features"]);
    assert_eq!(csv(&sandbox, "out.csv").len(), 40);
}

#[test]
fn an_unusable_output_is_refused_before_anything_is_read() {
    let sandbox = Sandbox::new();
    sandbox.refuses("predict absent --out out.xlsx", &["out.xlsx", ".csv, .parquet or .npy"]);
    sandbox.refuses("predict absent --out out.csv --logits", &["out.csv", "end in .npy"]);
    sandbox.refuses("predict absent --out no/out.csv", &["no/out.csv", "does not exist"]);
}

#[test]
fn the_settings_of_the_model_cannot_be_changed() {
    trained("")
        .refuses("predict run --out out.csv norm=false", &["norm comes from the model file"]);
}

#[test]
fn each_fault_of_a_model_file_has_its_own_error() {
    let sandbox = trained("");
    let model = sandbox.read("run/model.safetensors");
    let replaced = |model: &[u8], old: &str, new: &str| {
        let at = model.windows(old.len()).position(|bytes| bytes == old.as_bytes()).unwrap();
        [&model[..at], new.as_bytes(), &model[at + old.len()..]].concat()
    };
    let unsealed = replaced(&model, "halograph_checksum", "halograph_whatever");
    let edited = |old: &str, new: &str| replaced(&unsealed, old, new);
    let foreign = [("weight", TensorView::new(Dtype::F32, vec![1], &[0; 4]).unwrap())];
    for (bytes, cause) in [
        (model[..model.len() - 1].to_vec(), "cut short"),
        (model[..100].to_vec(), "cut short"),
        (Vec::new(), "cut short"),
        ([&model[..model.len() - 4], &[0; 4]].concat(), "is damaged"),
        (replaced(&model, r#"\"loop\":true"#, r#"\"norm\":true"#), "is damaged"),
        (b"id,prediction,probability\n".to_vec(), "not a safetensors file"),
        (serialize(foreign, None).unwrap(), "not a model that `halograph train` wrote"),
        (edited(r#""format_version":"2""#, r#""format_version":"3""#), "newer format 3"),
        (edited(r#""classes":"3""#, r#""classes":"0""#), "`classes`"),
        (edited(r#"\"gcn\""#, r#"\"xyz\""#), "xyz"),
        (edited("convs.1.bias", "convs.7.bias"), "convs.7.bias"),
    ] {
        fs::write(sandbox.path("bad.safetensors"), bytes).unwrap();
        sandbox.refuses("predict bad.safetensors --out out.csv", &["bad.safetensors", cause]);
    }
    assert!(!sandbox.path("out.csv").exists());
}
