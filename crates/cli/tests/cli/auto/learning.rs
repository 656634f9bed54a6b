//! What it learns from: thresholds, the columns and directions of edges, and known labels.

use super::*;
use crate::support::{json_lines, number};

#[test]
fn thresholds_among_noise_are_found_and_a_graph_that_tells_nothing_is_named() {
    let is_member = |node| (value(0, node) > 0.7) ^ (value(1, node) * 4.0 % 2.0 > 1.0);
    let sandbox =
        Tables::new(move |node| u8::from(is_member(node) ^ (chance(40, node) < 0.1))).sandbox();
    let (results, remarks) =
        sandbox.ok(&format!("train data {QUICK} metric=micro_f1 --json --out run"));
    let done = json_lines(&results).pop().unwrap();
    // A tenth of the labels are flipped, so 0.9 is perfect.
    assert!(number(&done["test"]) > 0.82, "{remarks}");
    assert!(number(&done["baselines"]["without_edges"]["test"]) > 0.82, "{done}");
    assert!(remarks.contains("the graph does not help"), "{remarks}");
    let telling =
        remarks.lines().find_map(|line| line.strip_prefix("the columns that matter most: "));
    assert!(["a, b", "b, a"].contains(&&telling.unwrap()[..4]), "{remarks}");
}

#[test]
fn the_amounts_that_a_node_pays_are_told_from_those_that_it_receives() {
    let edges = Tables::new(|_| 0).edges;
    let sandbox =
        Tables::new(move |node| u8::from(edges[3 * node..][..3].iter().any(|edge| edge.2 > 85.0)))
            .sandbox();
    let (results, remarks) = sandbox.ok(&format!("train data {QUICK} --json --out run"));
    let done = json_lines(&results).pop().unwrap();
    assert!(number(&done["test"]) > 0.98, "{remarks}");
    assert!(number(&done["baselines"]["without_edges"]["test"]) < 0.65, "{done}");
    assert!(!remarks.contains("the graph does not help"), "{remarks}");
    assert!(remarks.contains("the columns that matter most: edges.amount"), "{remarks}");

    fs::write(sandbox.path("bare.csv"), "source,target\nn0,n1\n").unwrap();
    sandbox.refuses("predict run edges=bare.csv --out out.csv", &["has no column \"amount\""]);
}

#[test]
fn edges_stay_one_way_where_only_the_payers_tell() {
    let payers = |node| (0..NODES).filter(move |&payer| payees(payer).any(|payee| payee == node));
    let mean = move |node| {
        payers(node).map(|payer| value(0, payer) - 0.5).sum::<f64>()
            / payers(node).count().max(1) as f64
    };
    let sandbox = Tables::new(move |node| format!("{:.4}", mean(node))).sandbox();
    let done = sandbox.last("train data epochs=60 --out run");
    assert!(number(&done["test"]) > 0.8, "{done}");
    assert_eq!(sandbox.last("info run")["settings"]["directed"], true);
}

#[test]
fn known_labels_help_their_neighbours_and_no_held_out_label_shapes_an_answer() {
    let sandbox = with_communities();
    let (_, remarks) = sandbox.ok(&format!("train data {QUICK} --out run"));
    assert!(remarks.contains("labels spread to their neighbours"), "{remarks}");
    assert!(number(&sandbox.last("train --resume --out run")["test"]) > 0.88, "{remarks}");
    let answers = column(&predicted(&sandbox, "run"), "probability_1");

    for (folder, blank) in [("flipped", false), ("blank", true)] {
        let Tables { label, .. } = communities();
        let other = move |node| match (set_of(node), label(node)) {
            ("test", _) if blank => String::new(),
            ("test", label) => u8::from(label == "0").to_string(),
            (_, label) => label,
        };
        Tables { label: Box::new(other), ..communities() }.save(&sandbox, folder);
        sandbox.ok(&format!("train {folder} {QUICK} --out {folder}-run"));
        assert_eq!(
            column(&predicted(&sandbox, &format!("{folder}-run")), "probability_1"),
            answers,
            "{folder}"
        );
    }
}

#[test]
fn labels_that_are_chance_score_as_chance() {
    let sandbox = Tables::new(|node| u8::from(chance(40, node) < 0.3)).sandbox();
    let (results, remarks) = sandbox.ok(&format!("train data {QUICK} --json --out run"));
    assert!(!remarks.contains("labels spread") && !remarks.contains("largely chance"), "{remarks}");
    let done = json_lines(&results).pop().unwrap();
    assert!((number(&done["test"]) - 0.5).abs() < 0.12, "{done}");
    // Calibration takes back what the networks have learned by heart.
    let answers = column(&predicted(&sandbox, "run"), "probability_1");
    let distance = answers.iter().map(|it| (it - 0.3).abs()).sum::<f64>() / NODES as f64;
    assert!(distance < 0.1, "{distance}");
}

#[test]
fn several_labels_are_predicted_from_the_threshold_that_suits_f1() {
    // No label is ever likelier than not, so at one half hardly any would be predicted.
    let label = |node| {
        let has =
            |column: usize| chance(50 + column, node) < 0.45 * f64::from(value(column, node) > 0.5);
        Vec::from_iter(
            ["x", "y", "z"].into_iter().enumerate().filter(|it| has(it.0)).map(|it| it.1),
        )
        .join(";")
    };
    let sandbox = Tables::new(move |node| {
        Some(label(node)).filter(|it| !it.is_empty()).unwrap_or("[]".into())
    })
    .sandbox();
    let done = sandbox.last(&format!("train data {QUICK} task=multilabel --out run"));
    // Predicting each label where its column is high gives 2 × 0.45 / 1.45.
    assert!((number(&done["test"]) - 0.62).abs() < 0.08, "{done}");
    let threshold = number(&sandbox.last("info run")["settings"]["threshold"]);
    assert!((threshold - number(&done["val"]) / 2.0).abs() < 0.02, "{threshold}");
    for row in predicted(&sandbox, "run") {
        assert_eq!(
            row["prediction_x"] == "1",
            row["probability_x"].parse::<f64>().unwrap() >= threshold
        );
    }
}
