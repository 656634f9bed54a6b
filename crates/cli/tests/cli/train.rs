//! What training prints, and which weights it reports.

use serde_json::{Value, json};

use crate::support::{Graph, Sandbox, json_lines, number};

fn keys(line: &Value) -> String {
    line.as_object().unwrap().keys().map(String::as_str).collect::<Vec<_>>().join(" ")
}

/// The first epoch with the best validation score.
fn best(epochs: &[Value]) -> &Value {
    epochs.iter().min_by(|a, b| number(&b["val"]).total_cmp(&number(&a["val"]))).unwrap()
}

#[test]
fn the_demo_learns_with_the_default_settings() {
    assert!(number(&Sandbox::new().last("train demo epochs=30")["test"]) > 0.8);
}

#[test]
fn bf16_moves_the_loss_a_little_or_says_that_it_cannot() {
    let sandbox = Sandbox::with(&Graph::noisy(200, 3.0));
    let loss = |setting: &str| {
        let (results, remarks) = sandbox.ok(&format!("train data epochs=5 {setting} --json"));
        (number(&json_lines(&results)[4]["loss"]), remarks.contains("precision=bf16 has no effect"))
    };
    let ((exact, _), (rounded, is_lacking)) = (loss(""), loss("precision=bf16"));
    assert_eq!(rounded == exact, is_lacking);
    assert!((rounded - exact).abs() < 0.01 * exact, "{rounded} against {exact}");
    assert_eq!(loss("precision=bf16 threads=1").0, rounded);
}

#[test]
fn json_has_a_line_for_each_epoch_and_one_at_the_end() {
    let sandbox = Sandbox::with(&Graph::noisy(200, 3.0));
    let mut lines = sandbox.json("train data epochs=3 --out run");
    let epoch = "event run epoch loss train val test staleness train_seconds eval_seconds";
    for (at, line) in lines[..3].iter().enumerate() {
        assert_eq!((keys(line).as_str(), &line["event"]), (epoch, &json!("epoch")));
        assert_eq!((&line["run"], &line["epoch"]), (&json!(0), &json!(at + 1)));
        assert!(number(&line["train_seconds"]) > 0.0 && number(&line["eval_seconds"]) > 0.0);
    }
    let (best, peak) = (best(&lines[..3]), &lines[3]["peak_rss_bytes"]);
    let done = json!({
        "event": "done", "metric": "micro_f1", "runs": 1, "val": best["val"], "test": best["test"],
        "test_std": 0.0, "peak_rss_bytes": peak,
        // The first class is the commonest, and has 16 of the 50 validation nodes and 17 of the 50 test nodes.
        "baselines": { "constant": { "val": 0.32, "test": 0.34 } },
    });
    assert_eq!(lines[3..], [done]);
    assert!(cfg!(not(unix)) || (1e6..1e9).contains(&number(peak)));

    for line in &mut lines {
        let measured = |key: &str| key.ends_with("_seconds") || key.ends_with("_bytes");
        line.as_object_mut().unwrap().retain(|key, _| !measured(key));
    }
    assert_eq!(json_lines(&sandbox.text("run/metrics.jsonl")), lines);
}

#[test]
fn people_get_the_settings_and_the_lines_of_pygas() {
    let sandbox = Sandbox::with(&Graph::noisy(200, 3.0));
    let epochs = &sandbox.json("train data epochs=12")[..12];
    let (results, remarks) = sandbox.ok("train data epochs=12");

    let figures = |line: &Value| ["loss", "train", "val", "test"].map(|key| number(&line[key]));
    let mut expected = String::new();
    for epoch in 1..=12 {
        let [loss, train, val, test] = figures(&epochs[epoch - 1]);
        let [.., last] = figures(best(&epochs[..epoch]));
        expected += &format!("Epoch: {epoch:04}, Loss: {loss:.4}, Train: {train:.4}, ");
        expected += &format!("Val: {val:.4}, Test: {test:.4}, Final: {last:.4}\n");
    }
    let [.., val, test] = figures(best(epochs));
    assert_eq!(results, format!("{expected}Val: {val:.4}, Test: {test:.4}\n"));
    for remark in ["epochs=12 lr=0.01", "added the reverse of 197 edges", "partitioned in"] {
        assert!(remarks.contains(remark), "{remarks}");
    }
    assert!(!remarks.contains(['\r', '\x1b']), "a progress bar without a terminal");
}

#[test]
fn several_runs_equal_single_runs_from_successive_seeds() {
    // Without masks, each run draws its own split as well.
    let graph = Graph { train: vec![], val: vec![], test: vec![], ..Graph::noisy(400, 3.0) };
    let sandbox = Sandbox::with(&graph);
    let words = "train data epochs=5 batch_norm=true";
    let both = sandbox.last(&format!("{words} seed=7 runs=2 --out both"));
    let [a, b] = [7, 8].map(|seed| sandbox.last(&format!("{words} seed={seed} --out {seed}")));

    let (test_a, test_b) = (number(&a["test"]), number(&b["test"]));
    assert_ne!(test_a, test_b);
    assert!((number(&both["test"]) - (test_a + test_b) / 2.0).abs() < 1e-12);
    assert!((number(&both["test_std"]) - (test_a - test_b).abs() / 2f64.sqrt()).abs() < 1e-12);
    let better = if number(&b["val"]) > number(&a["val"]) { "8" } else { "7" };
    assert_eq!(sandbox.tensors("both"), sandbox.tensors(better));
}

#[test]
fn runs_take_the_splits_in_turn() {
    // The two splits are alike, but only the first has test nodes.
    let mut graph = Graph { splits: 2, ..Graph::chains(60) };
    graph.train = graph.train.iter().flat_map(|&flag| [flag, flag]).collect();
    graph.val = graph.val.iter().flat_map(|&flag| [flag, flag]).collect();
    graph.test = graph.test.iter().flat_map(|&flag| [flag, false]).collect();
    let lines = Sandbox::with(&graph).json("train data epochs=1 runs=3");
    let tested: Vec<_> = lines[..3].iter().map(|line| line["test"].is_number()).collect();
    assert_eq!(tested, [true, false, true]);
}

#[test]
fn a_score_without_nodes_is_missing() {
    let sandbox = Sandbox::with(&Graph { test: vec![false; 60], ..Graph::chains(60) });
    let done = sandbox.last("train data epochs=2");
    assert!(done["val"].is_number() && done["test"].is_null() && done["test_std"].is_null());
    assert!(sandbox.ok("train data epochs=2").0.ends_with(", Test: n/a\n"));
}

#[test]
fn one_seed_gives_the_same_files_on_one_thread_and_on_two() {
    let sandbox = Sandbox::new();
    for threads in [1, 2] {
        sandbox
            .ok(&format!("train demo epochs=3 batch_norm=true threads={threads} --out {threads}"));
    }
    assert!(sandbox.read("1/model.safetensors") == sandbox.read("2/model.safetensors"));
    assert_eq!(sandbox.text("1/metrics.jsonl"), sandbox.text("2/metrics.jsonl"));
    let cached = sandbox.path("cache").read_dir().unwrap().map(|entry| entry.unwrap().path());
    assert_eq!(cached.filter(|path| path.extension() == Some("bin".as_ref())).count(), 1);
}

#[test]
fn full_equals_gas_with_one_part() {
    let sandbox = Sandbox::with(&Graph::chains(200));
    sandbox.ok("train data epochs=3 mode=full num_parts=4 --out full");
    sandbox.ok("train data epochs=3 num_parts=1 --out gas");
    assert_eq!(sandbox.tensors("full"), sandbox.tensors("gas"));
}

#[test]
fn a_plan_names_the_batches_and_makes_no_run() {
    let sandbox = Sandbox::with(&Graph::chains(200));
    let words = "train data num_parts=6 batch_size=2 --plan --out run";
    let (results, _) = sandbox.ok(words);
    assert!(
        results.contains("num_parts=6 batch_size=2") && !results.contains("Epoch"),
        "{results}"
    );
    assert!(sandbox.last(words)["plan"].to_string().contains("num_parts=6 batch_size=2"));
    assert!(!sandbox.path("run").exists());
    sandbox.refuses(&format!("{words} --resume"), &["--plan or --resume"]);
}

#[test]
fn staleness_is_reported_for_each_history_and_vanishes_with_frozen_weights() {
    let sandbox = Sandbox::with(&Graph::noisy(200, 3.0));
    let words = "train data num_layers=3 num_parts=4 batch_size=1 dropout=0 epochs=2";
    let staleness = |more: &str| {
        let lines = sandbox.json(&format!("{words} {more}"));
        Vec::from_iter(lines[1]["staleness"].as_array().unwrap().iter().map(number))
    };
    for mode in ["mode=gas", "mode=deferred"] {
        let (moving, frozen) = (staleness(mode), staleness(&format!("{mode} lr=0")));
        assert_eq!((moving.len(), frozen.len()), (2, 2));
        assert!(moving.iter().all(|&share| share > 1e-3), "{moving:?}");
        assert!(frozen.iter().all(|&share| share < 1e-5), "{frozen:?}");
    }
    assert!(staleness("mode=exact").is_empty() && staleness("mode=full").is_empty());
    assert_eq!(sandbox.ok(&format!("{words} runs=2")).1.matches("staleness in epoch 2").count(), 2);
}
