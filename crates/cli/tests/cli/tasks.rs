//! Several labels and regression, from the labels to the predictions, and the choice of a metric.

use std::fs;

use serde_json::json;

use crate::support::{CLASSES, Graph, Sandbox, floats, number};

const NODES: usize = 120;

/// Replaces `y` in `folder` with a row for each node.
pub fn label<const WIDTH: usize>(sandbox: &Sandbox, folder: &str, rows: &[[f32; WIDTH]]) {
    let fields =
        format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {WIDTH})}}", rows.len());
    let mut bytes = [b"\x93NUMPY\x01\x00\x76\x00", format!("{fields:117}\n").as_bytes()].concat();
    bytes.extend(rows.as_flattened().iter().flat_map(|value| value.to_le_bytes()));
    fs::write(sandbox.path(&format!("{folder}/y.npy")), bytes).unwrap();
}

/// Two labels that follow from the class of a node in [`Graph::chains`].
pub fn several(nodes: usize) -> Vec<[f32; 2]> {
    (0..nodes).map(|node| [[1.0, 0.0], [1.0, 1.0], [0.0, 0.0]][node % CLASSES]).collect()
}

fn amounts() -> Vec<[f32; 1]> {
    (0..NODES).map(|node| [[-1.0], [0.5], [2.0]][node % CLASSES]).collect()
}

fn labelled<const WIDTH: usize>(noise: f32, rows: &[[f32; WIDTH]]) -> Sandbox {
    let sandbox = Sandbox::with(&Graph::noisy(NODES, noise));
    label(&sandbox, "data", rows);
    sandbox
}

/// The rows that `predict` writes under this header, without their ids.
pub fn predictions(sandbox: &Sandbox, words: &str, header: &str) -> Vec<Vec<f32>> {
    sandbox.ok(&format!("predict {words} --out out.csv"));
    let text = sandbox.without_split("out.csv");
    assert_eq!(text.lines().next(), Some(header));
    let row = |line: &str| line.split(',').skip(1).map(|cell| cell.parse().unwrap()).collect();
    text.lines().skip(1).map(row).collect()
}

fn npy(sandbox: &Sandbox, flag: &str, dtype: &str, shape: &str) -> Vec<u8> {
    sandbox.ok(&format!("predict run --out out.npy {flag}"));
    sandbox.array("out.npy", dtype, shape)
}

#[test]
fn several_labels_are_learned_and_their_predictions_give_the_reported_score() {
    let (y, sandbox) = (several(NODES), labelled(3.0, &several(NODES)));
    let (_, remarks) = sandbox.ok("train data epochs=0");
    assert!(remarks.contains("task=multilabel, recognised from the labels"), "{remarks}");
    let done = sandbox.last("train data epochs=80 --out run");
    assert!(done["metric"] == "micro_f1" && number(&done["test"]) > 0.75, "{done}");
    for info in ["info data", "info run"].map(|words| sandbox.last(words)) {
        assert_eq!(json!([info["task"], info["classes"]]), json!(["multilabel", 2]));
    }

    let rows =
        predictions(&sandbox, "run", "id,prediction_0,prediction_1,probability_0,probability_1");
    let tested = (3..NODES).step_by(4).flat_map(|node| rows[node].iter().zip(y[node]));
    let (both, either) = tested.fold((0.0, 0.0), |sums, (a, b)| (sums.0 + a * b, sums.1 + a + b));
    assert!((2.0 * f64::from(both) / f64::from(either) - number(&done["test"])).abs() < 1e-12);
    let labels = npy(&sandbox, "", "|u1", "(120, 2)");
    for (at, logit) in floats(&npy(&sandbox, "--logits", "<f4", "(120, 2)")).into_iter().enumerate()
    {
        assert_eq!(f32::from(labels[at]), rows[at / 2][at % 2]);
        assert!((rows[at / 2][2 + at % 2] - (0.5 + (logit / 2.0).tanh() / 2.0)).abs() < 1e-6);
    }
}

#[test]
fn a_regression_is_learned_and_its_predictions_give_the_reported_score() {
    let (y, sandbox) = (amounts(), labelled(0.5, &amounts()));
    let done = sandbox.last("train data epochs=60 --out run");
    assert!(done["metric"] == "r2" && number(&done["test"]) > 0.8, "{done}");
    let values = predictions(&sandbox, "run", "id,prediction").concat();
    assert_eq!(floats(&npy(&sandbox, "", "<f4", "(120,)")), values);
    // The 30 test nodes have a variance of 1.5.
    let error: f32 = (3..NODES).step_by(4).map(|node| (values[node] - y[node][0]).powi(2)).sum();
    assert!((1.0 - f64::from(error) / 45.0 - number(&done["test"])).abs() < 1e-5);
}

#[test]
fn the_loss_is_the_mean_over_the_known_entries_of_the_training_nodes() {
    let mut y = several(NODES);
    (0..NODES).step_by(5).for_each(|node| y[node][0] = f32::NAN);
    (0..NODES).step_by(7).for_each(|node| y[node][1] = f32::NAN);
    let binary: fn(f32, f32) -> f32 = |x, y| (1.0 + x.exp()).ln() - x * y;
    for (task, loss) in [("multilabel", binary), ("regression", |x, y| (x - y).powi(2))] {
        let sandbox = labelled(0.5, &y);
        let lines =
            sandbox.json(&format!("train data task={task} epochs=1 lr=0 dropout=0 --out run"));
        let logits = floats(&npy(&sandbox, "--logits", "<f4", "(120, 2)"));
        let entries = (0..2 * NODES).filter(|at| at / 2 % 4 < 2 && !y[at / 2][at % 2].is_nan());
        let terms = Vec::from_iter(entries.map(|at| loss(logits[at], y[at / 2][at % 2])));
        let expected = terms.iter().sum::<f32>() / terms.len() as f32;
        assert!((number(&lines[0]["loss"]) - f64::from(expected)).abs() < 1e-5, "{task}");
    }
}

#[test]
fn counts_are_learned_by_a_poisson_loss_in_units_of_their_mean() {
    let mut y = Vec::from_iter((0..NODES).map(|node| [[0.0], [300.0], [900.0]][node % CLASSES]));
    (0..3).for_each(|node| y[4 * node] = [f32::NAN]);
    let sandbox = labelled(0.5, &y);

    // The known training nodes have each count equally often, so their mean is 400.
    let lines = sandbox.json("train data task=counts epochs=1 lr=0 dropout=0 --out still");
    let expected = predictions(&sandbox, "still", "id,prediction").concat();
    let known = (0..NODES).filter(|&node| node % 4 < 2 && !y[node][0].is_nan());
    let loss = |node: usize| (expected[node] - y[node][0] * (expected[node] / 400.0).ln()) / 400.0;
    let mean = known.map(loss).sum::<f32>() / 57.0;
    assert!((number(&lines[0]["loss"]) - f64::from(mean)).abs() < 1e-5);

    let done = sandbox.last("train data task=counts epochs=100 --out run");
    let expected = predictions(&sandbox, "run", "id,prediction").concat();
    assert!(number(&done["test"]) > 0.8 && expected.iter().all(|&count| count > 0.0), "{done}");
    // The 30 test nodes have a variance of 140,000.
    let error: f32 = (3..NODES).step_by(4).map(|at| (expected[at] - y[at][0]).powi(2)).sum();
    assert!((1.0 - f64::from(error) / 4.2e6 - number(&done["test"])).abs() < 1e-4);

    labelled(0.5, &amounts()).refuses("train data task=counts", &["-1.000", "task=regression"]);
}

#[test]
fn whole_numbers_are_amounts_only_if_the_task_says_so() {
    let sandbox = labelled(0.5, &Vec::from_iter(amounts().iter().map(|&[y]| [4.0 * y, -2.0 * y])));
    sandbox.refuses("train data", &["y.npy", "task=regression"]);
    assert!(number(&sandbox.last("train data task=regression epochs=60 --out run")["test"]) > 0.8);
    assert_eq!(predictions(&sandbox, "run", "id,prediction_0,prediction_1").len(), NODES);
    assert_eq!(sandbox.last("info demo task=regression")["classes"], 1);
}

#[test]
fn one_hot_labels_come_with_a_hint_and_train_as_their_classes_do() {
    let one_hot = |node| std::array::from_fn::<_, CLASSES, _>(|at| f32::from(at == node % CLASSES));
    let sandbox = labelled(0.5, &Vec::from_iter((0..NODES).map(one_hot)));
    assert!(sandbox.ok("info data").0.contains("task=classes reads them"));
    sandbox.save("plain", &Graph::chains(NODES));
    sandbox.ok("train data task=classes epochs=3 --out a");
    sandbox.ok("train plain epochs=3 --out b");
    assert_eq!(sandbox.tensors("a"), sandbox.tensors("b"));
}

#[test]
fn a_metric_is_named_in_the_results_or_refused_if_it_does_not_fit() {
    let sandbox = Sandbox::with(&Graph::noisy(NODES, 4.0));
    let scores = ["micro_f1", "macro_f1", "roc_auc"].map(|metric| {
        let done = sandbox.last(&format!("train data epochs=0 metric={metric}"));
        assert_eq!(done["metric"], metric);
        number(&done["test"])
    });
    assert!(scores[0] != scores[1] && scores[1] != scores[2] && scores[2] != scores[0]);
    sandbox.refuses("train data metric=r2 --out run", &["metric=r2", "task=classes", "roc_auc"]);
    sandbox.refuses("train data task=regression metric=roc_auc --out run", &["choose r2"]);
    assert!(!sandbox.path("run").exists());
}

#[test]
fn without_a_validation_score_the_last_epoch_is_kept_whatever_the_patience() {
    let mut y = amounts();
    (2..NODES).step_by(4).for_each(|node| y[node] = [0.1]);
    let sandbox = labelled(0.5, &y);
    let (results, remarks) = sandbox.ok("train data epochs=5 patience=1 --out run");
    assert!(results.contains("\nVal: n/a, Test: ") && !results.contains("NaN"), "{results}");
    assert!(remarks.contains("warning: 30 validation nodes give no r2"), "{remarks}");
    assert_eq!(sandbox.last("info run")["epoch"], 5);
}
