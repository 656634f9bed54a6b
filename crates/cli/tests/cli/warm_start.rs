//! A run that starts from another's weights keeps what they need, and scores no node that they saw.

use std::fs;

use crate::safety::{predicted, sets};
use crate::support::{Graph, Sandbox, floats, number};
use crate::tables::{FILES, sandbox};

#[test]
fn a_warm_start_matches_classes_by_name() {
    let sandbox = sandbox();
    // This class sorts first, so each other one gets a new number.
    let later = sandbox.text("may/accounts.csv") + "extra,north,30,130000.5,!closed\n";
    fs::write(sandbox.path("later.csv"), later).unwrap();
    for (run, model) in ["gcn", "gat out_heads=2", "sage"].into_iter().enumerate() {
        let words = format!("edges=may/links.csv label=risk model={model}");
        sandbox.ok(&format!("train {words} nodes=may/accounts.csv epochs=20 --out first{run}"));
        sandbox.ok(&format!(
            "train {words} nodes=later.csv epochs=0 weights=first{run} --out next{run}"
        ));
        let classes = |words: String| {
            sandbox.ok(&format!("predict {words} --out out.npy"));
            Vec::from_iter(sandbox.read("out.npy")[128..].iter().step_by(8).copied())
        };
        let first = classes(format!("first{run} nodes=later.csv"));
        assert!((0..3).all(|class| first.contains(&class)), "{model}");
        let moved = Vec::from_iter(first.iter().map(|class| class + 1));
        assert_eq!(classes(format!("next{run}")), moved, "{model}");
    }
}

#[test]
fn a_warm_start_computes_as_its_weights_did_and_tests_no_node_that_they_trained_on() {
    let unsplit =
        |nodes| Graph { train: vec![], val: vec![], test: vec![], ..Graph::chains(nodes) };
    let sandbox = Sandbox::with(&unsplit(60));
    sandbox.save("grown", &unsplit(90));
    let words = "model=sage hidden_channels=7 normalize_features=standard directed=true seed=3";
    sandbox.ok(&format!("train data {words} epochs=3 --out run"));
    sandbox.ok("train grown weights=run epochs=0 lr=0 --out next");
    assert!(predicted(&sandbox, "next grown").len() > predicted(&sandbox, "run grown").len());
    let of_weights = sandbox.text("out.csv");
    let before = sets(&sandbox, "run");
    fs::remove_dir_all(sandbox.path("run")).unwrap();
    sandbox.ok("train --resume --out next epochs=1");
    let after = sets(&sandbox, "next");
    assert_eq!(sandbox.without_split("out.csv"), of_weights);
    assert!(before.iter().all(|(node, set)| after[node] == *set));
    assert!((60..90).any(|node| after[&node.to_string()] == "test"));
}

#[test]
fn amounts_in_arrays_are_learned_and_predicted_in_their_own_unit() {
    let graph = Graph::chains(300);
    let prices = Vec::from_iter((0..300).map(|node| 40_000 + 9_000 * (node % 3) + node));
    let sandbox = Sandbox::with(&Graph { y: prices.clone(), ..graph });
    sandbox.refuses("train data", &["300 different whole numbers", "task=regression"]);
    sandbox.ok("train data task=regression epochs=50 --out run");
    assert!(number(&sandbox.last("train --resume --out run epochs=150")["test"]) > 0.8);
    sandbox.ok("train data task=regression weights=run epochs=0 --out next");
    for run in ["run", "next"] {
        sandbox.ok(&format!("predict {run} --out out.npy"));
        let found = floats(&sandbox.read("out.npy")[128..]);
        let errors = found.iter().zip(&prices).map(|(found, &price)| (found - price as f32).abs());
        assert!(errors.sum::<f32>() / 300.0 < 3_000.0, "{run}");
    }
    // Weights that have learned thousands serve for units too.
    sandbox.save("small", &Graph::chains(300));
    assert!(number(&sandbox.last("train small weights=run epochs=30")["test"]) > 0.8);
    sandbox.save("alike", &Graph { y: vec![1 << 31; 300], ..Graph::chains(300) });
    sandbox.refuses("train alike task=regression", &["equal as 32-bit floats"]);
}

#[test]
fn under_another_split_no_node_that_any_earlier_weights_trained_on_is_scored() {
    let sandbox = sandbox();
    let mut trained = Vec::new();
    for seed in 0..3 {
        let weights = if seed > 0 { format!("weights=run{}", seed - 1) } else { String::new() };
        sandbox.ok(&format!(
            "train {FILES} label=risk epochs=1 seed={seed} {weights} --out run{seed}"
        ));
        let sets = sets(&sandbox, &format!("run{seed}"));
        assert!(trained.iter().all(|id| sets[id] == "train"));
        trained = sets.into_iter().filter(|(_, set)| set == "train").map(|(id, _)| id).collect();
    }
    let remarks = sandbox.ok("train --resume --out run2 epochs=2").1;
    assert!(remarks.contains("test nodes that the weights were trained on"), "{remarks}");
    fs::copy(sandbox.path("run0/model.safetensors"), sandbox.path("alone.safetensors")).unwrap();
    let remarks =
        sandbox.ok(&format!("train {FILES} label=risk epochs=1 weights=alone.safetensors")).1;
    assert!(remarks.contains("without their run's split"), "{remarks}");
}
