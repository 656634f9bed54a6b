//! Separate graphs in `train/`, `val/` and `test/`.

use std::fs;

use serde_json::json;

use crate::support::{Graph, Sandbox, number};
use crate::tasks::{label, predictions, several};

const HEADER: &str = "id,prediction,probability,probability_0,probability_1,probability_2";

fn unmasked(nodes: usize) -> Graph {
    Graph { train: vec![], val: vec![], test: vec![], ..Graph::noisy(nodes, 3.0) }
}

/// Graphs of 90, 40 and 50 nodes.
fn inductive() -> Sandbox {
    let sandbox = Sandbox::new();
    for (role, nodes) in [("train", 90), ("val", 40), ("test", 50)] {
        sandbox.save(&format!("data/{role}"), &unmasked(nodes));
    }
    sandbox
}

#[test]
fn each_graph_gives_its_score_and_only_the_first_trains() {
    let sandbox = inductive();
    let train = "train data epochs=30 batch_norm=true normalize_features=standard";
    let mut lines = sandbox.json(&format!("{train} --out run"));
    let done = lines.pop().unwrap();
    for (data, nodes, score) in [("data/val", 40, &done["val"]), ("", 50, &done["test"])] {
        let rows = predictions(&sandbox, &format!("run {data}"), HEADER);
        let right = rows.iter().enumerate().filter(|(node, row)| row[0] as usize == node % 3);
        assert_eq!((rows.len(), right.count() as f64 / nodes as f64), (nodes, number(score)));
        assert!(number(score) > 0.5, "{done}");
    }

    sandbox.save("data/val", &Graph { y: vec![0; 70], ..unmasked(70) });
    fs::remove_file(sandbox.path("data/test/y.npy")).unwrap();
    for (before, after) in lines.iter().zip(sandbox.json(train)) {
        assert_eq!((&before["loss"], &before["train"]), (&after["loss"], &after["train"]));
        assert!(after["test"].is_null());
    }
}

#[test]
fn features_are_scaled_by_the_statistics_of_the_training_graph() {
    for normalization in ["standard", "row"] {
        // The test graph is the training graph, and an isolated node with extreme features.
        let (sandbox, mut test) = (inductive(), unmasked(90));
        test.x.extend([-50.0; 5]);
        test.y.push(0);
        sandbox.save("data/test", &test);
        sandbox.ok(&format!("train data epochs=5 normalize_features={normalization} --out run"));
        let [train, test] =
            ["run data/train", "run data"].map(|words| predictions(&sandbox, words, HEADER));
        assert_eq!((train.len(), test.len()), (90, 91));
        assert!(train.concat().iter().zip(test.concat()).all(|(a, b)| (a - b).abs() < 1e-5));
    }
}

#[test]
fn a_graph_that_trained_by_itself_keeps_its_own_statistics() {
    let sandbox = inductive();
    sandbox.save("copy", &unmasked(40));
    sandbox.ok("train data/val epochs=5 normalize_features=standard --out run");
    assert_eq!(predictions(&sandbox, "run", HEADER), predictions(&sandbox, "run copy", HEADER));
}

#[test]
fn info_counts_all_three_graphs_and_takes_the_mask_of_each_role() {
    let sandbox = inductive();
    let mut test = Graph::chains(48);
    test.y[7] = 4;
    sandbox.save("data/test", &test);
    let info = sandbox.last("info data");
    let counts = ["graphs", "nodes", "edges", "classes", "train", "val", "test"];
    assert_eq!(json!(counts.map(|key| &info[key])), json!([3, 178, 338, 5, 90, 40, 12]));
    sandbox.ok("train data epochs=1 metric=macro_f1 --out run");
    assert_eq!(sandbox.last("info run")["classes"], 5);
}

#[test]
fn several_labels_train_if_the_widths_agree() {
    let sandbox = inductive();
    label(&sandbox, "data/train", &several(90));
    label(&sandbox, "data/val", &several(40));
    label(&sandbox, "data/test", &[[1.0; 3]; 50]);
    sandbox.refuses("train data", &["test: has 3 columns of labels", "train/ has 2"]);
    label(&sandbox, "data/test", &several(50));
    assert!(number(&sandbox.last("train data epochs=60")["test"]) > 0.75);
    fs::remove_file(sandbox.path("data/val/x.npy")).unwrap();
    sandbox.refuses("train data", &["val: has no features", "train/ has 5 features"]);
}
