//! Thresholds, explanations, leaks and drift.

use super::*;
use crate::support::number;

#[test]
fn a_threshold_decides_the_prediction_and_the_score_and_moves_no_probability() {
    let sandbox = with_communities();
    let done =
        sandbox.last("train data model=tabular epochs=20 threshold=0.2 metric=micro_f1 --out run");
    let [low, high] = ["run", "run threshold=0.9"].map(|words| predicted(&sandbox, words));
    let probabilities = column(&low, "probability_1");
    assert_eq!(column(&high, "probability_1"), probabilities);
    for (rows, threshold) in [(&low, 0.2), (&high, 0.9)] {
        assert_eq!(
            column(rows, "prediction"),
            Vec::from_iter(probabilities.iter().map(|&it| f64::from(it >= threshold)))
        );
    }
    assert_ne!(column(&low, "prediction"), column(&high, "prediction"));
    let label = communities().label;
    let right =
        (4..NODES).step_by(5).filter(|&node| low[node]["prediction"] == label(node)).count();
    assert!((right as f64 / (NODES / 5) as f64 - number(&done["test"])).abs() < 1e-9);

    Tables::new(|node| value(0, node)).save(&sandbox, "amounts");
    sandbox.refuses("train amounts threshold=0.2", &["two classes"]);
}

#[test]
fn explanations_name_the_column_and_the_neighbour_that_a_label_was_made_of() {
    // Each node hears from ten others, and one node in fifty has a large `b`.
    let payers = |node: usize| (1..=10).map(move |step| (node + 7 * step * step) % NODES);
    let is_marked = |node: usize| chance(50, node) < 0.02;
    let label = move |node| {
        10.0 * value(0, node) + 4.0 * payers(node).filter(|&it| is_marked(it)).count() as f64
    };
    let sandbox = Tables {
        label: Box::new(move |node| format!("{:.3}", label(node))),
        value: |column, node| {
            if column == 1 { f64::from(chance(50, node) < 0.02) } else { value(column, node) }
        },
        edges: (0..NODES)
            .flat_map(|node| payers(node).map(move |payer| (payer, node, 1.0)))
            .collect(),
    }
    .sandbox();
    sandbox.ok("train data model=tabular num_layers=1 trees=true directed=true num_parts=1 epochs=150 --out run");
    let plain = predicted(&sandbox, "run");
    let rows = predicted(&sandbox, "run --explain");
    let same = column(&plain, "prediction")
        .into_iter()
        .zip(column(&rows, "prediction"))
        .all(|(a, b)| (a - b).abs() < 1e-4);
    assert!(same);

    let effect = |node: usize, name: &str| rows[node][name].parse::<f64>().unwrap();
    let mostly = |all: Vec<bool>| {
        all.len() > 50 && 10 * all.iter().filter(|&&it| it).count() > 9 * all.len()
    };
    let extreme = (0..NODES).filter(|&node| (value(0, node) - 0.5).abs() > 0.3);
    let names_a = |node: usize| {
        rows[node]["column_1"] == "a"
            && (effect(node, "column_1_effect") - 10.0 * (value(0, node) - 0.5)).abs() < 1.5
    };
    assert!(mostly(extreme.map(names_a).collect()));
    let names_payer = |node: usize| {
        let [payer] = Vec::from_iter(payers(node).filter(|&it| is_marked(it)))[..] else {
            return None;
        };
        Some(
            rows[node]["neighbour_1"] == format!("n{payer}")
                && (effect(node, "neighbour_1_effect") - 4.0).abs() < 1.5,
        )
    };
    assert!(mostly((0..NODES).filter_map(names_payer).collect()));
    sandbox.refuses("predict run --explain --out out.npy", &[".csv or .parquet"]);
}

#[test]
fn a_column_that_gives_the_label_away_is_named_and_one_that_only_helps_is_not() {
    let sandbox = with_communities();
    Tables::new(|node| u8::from(value(2, node) > 0.8)).save(&sandbox, "classes");
    Tables::new(|node| format!("{:.3}", value(2, node).powi(3))).save(&sandbox, "amounts");
    // An edge says whether its source is bad, and one node in seven pays nobody.
    let is_bad = |node| chance(40, node) < 0.3;
    let mut flagged = Tables::new(move |node| u8::from(is_bad(node)));
    flagged.edges.retain(|edge| edge.0 % 7 > 0);
    flagged.edges.iter_mut().for_each(|edge| edge.2 = f64::from(is_bad(edge.0)));
    flagged.save(&sandbox, "edges");
    for (data, expected) in [
        ("data", vec![]),
        ("classes", vec!["\"c\""]),
        ("amounts", vec!["\"c\""]),
        ("edges", vec!["\"edges.amount\""]),
    ] {
        let (_, remarks) =
            sandbox.ok(&format!("train {data} effort=quick epochs=1 --out {data}-run"));
        let leaks = remarks
            .lines()
            .filter_map(|line| line.strip_prefix("warning: ")?.split_once(" alone all but"));
        let mut leaks = Vec::from_iter(leaks.map(|(name, _)| name));
        leaks.dedup();
        assert_eq!(leaks, expected, "{data}");
        assert_eq!(
            sandbox.text(&format!("{data}-run/report.html")).contains("Likely leaks"),
            !expected.is_empty()
        );
    }
}

#[test]
fn predict_names_the_columns_that_have_drifted_and_no_other() {
    let sandbox = with_communities();
    sandbox.ok("train data effort=quick epochs=2 --out run");
    Tables { value: |column, node| chance(60 + column, node), ..communities() }
        .save(&sandbox, "alike");
    Tables {
        value: |column, node| value(column, node) * if column == 3 { 100.0 } else { 1.0 },
        ..communities()
    }
    .save(&sandbox, "cents");
    let drift = |data: &str| {
        let (_, remarks) = sandbox.ok(&format!("predict run {data} --out out.csv"));
        remarks
            .lines()
            .find(|line| line.contains("drifted"))
            .map(|line| Vec::from_iter(line.split('"').skip(1).step_by(2)).join(" "))
    };
    assert_eq!(["data", "alike", "cents"].map(drift), [None, None, Some("d".into())]);
}

#[test]
fn a_model_that_only_guesses_and_a_class_that_is_too_rare_to_choose_by_are_named() {
    let sandbox = Tables::new(|node| u8::from(node % 199 == 0)).sandbox();
    let (_, remarks) = sandbox.ok("train data effort=quick epochs=5 metric=micro_f1");
    assert!(remarks.contains("the model does not help: always guessing"), "{remarks}");
    assert!(remarks.contains("warning: the rarer class has only 1 of the validation"), "{remarks}");
}
