//! Which epoch a run keeps, and what its score is compared with.

use serde_json::Value;

use crate::support::{Graph, Sandbox, floats, number};

/// The validation nodes' mean cross-entropy under the model in `file`.
fn validation_loss(sandbox: &Sandbox, graph: &Graph, file: &str) -> f64 {
    sandbox.ok(&format!("predict {file} --logits --out logits.npy"));
    let logits = floats(&sandbox.read("logits.npy")[128..]);
    let nodes = logits.chunks(3).zip(&graph.y).zip(&graph.val).filter(|(_, is_val)| **is_val);
    let losses = Vec::from_iter(nodes.map(|((row, &class), _)| {
        row.iter().map(|&logit| f64::from(logit).exp()).sum::<f64>().ln() - f64::from(row[class])
    }));
    losses.iter().sum::<f64>() / losses.len() as f64
}

/// The epochs with the best validation score.
fn tied(lines: &[Value]) -> Vec<u64> {
    let (done, epochs) = lines.split_last().unwrap();
    let best = epochs.iter().filter(|line| line["val"] == done["val"]);
    best.map(|line| number(&line["epoch"]) as u64).collect()
}

#[test]
fn of_equal_epochs_the_one_with_the_least_validation_loss_is_kept() {
    let graph = Graph::chains(120);
    let sandbox = Sandbox::with(&graph);
    for metric in ["micro_f1", "roc_auc"] {
        let words =
            format!("train data epochs=14 lr=0.05 save_every=1 metric={metric} --out {metric}");
        let tied = tied(&sandbox.json(&words));
        let loss = |epoch: &u64| {
            validation_loss(&sandbox, &graph, &format!("{metric}/model_epoch_{epoch}.safetensors"))
        };
        let losses = tied.iter().map(|epoch| (loss(epoch), *epoch));
        let least = losses.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap().1;
        assert!(least > tied[0], "{tied:?}");
        assert_eq!(sandbox.last(&format!("info {metric}"))["epoch"], least);
    }
}

#[test]
fn a_preset_keeps_the_first_of_equal_epochs() {
    let sandbox = Sandbox::with(&Graph::chains(120));
    let tied = tied(&sandbox.json("train data dataset=cora epochs=30 lr=0.05 --out run"));
    assert!(tied.len() > 5, "{tied:?}");
    assert_eq!(sandbox.last("info run")["epoch"], tied[0]);
}

#[test]
fn accuracy_is_shown_beside_that_of_guessing_the_commonest_class() {
    // Nodes 0 and 1 of each 4 train, 2 validates and 3 tests. So 2 is 4 of 6, 2 of 3 and 1 of 3.
    let y = [2, 2, 2, 0, 2, 0, 2, 0, 2, 1, 1, 2];
    let sandbox = Sandbox::with(&Graph { y: y.repeat(4), ..Graph::chains(48) });
    let remarks = sandbox.ok("train data epochs=2 --out run").1;
    assert!(remarks.ends_with("commonest class scores Val: 0.6667, Test: 0.3333\n"), "{remarks}");
    let report = sandbox.text("run/report.html");
    let row = report.lines().find(|line| line.contains("commonest class")).unwrap();
    assert!(row.contains("0.6667") && row.contains("0.3333"), "{row}");
}
