//! Its run is like any other: it repeats, resumes, predicts, serves and starts another.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use super::*;
use crate::serve::{Server, input};
use crate::support::{Graph, floats, number};

#[test]
fn a_model_a_preset_weights_or_a_setting_under_model_trains_one_model() {
    let sandbox = Sandbox::with_defaults();
    sandbox.save("data", &Graph::noisy(90, 2.0));
    let cases = [
        ("model=sage", "sage"),
        ("dataset=cora runs=1", "gcn"),
        ("dropout=0.5", "gcn"),
        ("weights=run-0", "sage"),
    ];
    for (number, (words, model)) in cases.into_iter().enumerate() {
        let run = format!("run-{number}");
        let lines = sandbox.json(&format!("train data epochs=2 {words} --out {run}"));
        assert!(lines.len() == 3 && lines[0].get("candidate").is_none(), "{words}");
        assert_eq!(sandbox.last(&format!("info {run}"))["model"], model);
    }
    let lines = sandbox.json("train data epochs=2 effort=quick save_every=2");
    assert_eq!(
        Vec::from_iter(lines.iter().filter_map(|line| line["candidate"].as_u64())),
        [0, 0, 1, 1, 2, 2]
    );
    assert_eq!(sandbox.last("info runs/data-auto-1/model_epoch_2.safetensors")["epoch"], 2);
    sandbox.refuses("train data model=auto num_layers=3", &["model=auto", "num_layers"]);
    sandbox.refuses("train data model=gcn effort=high", &["effort is for model=auto"]);
    sandbox.refuses("train data model=blend members=gcn,tabular", &["blend needs members"]);
}

#[test]
fn a_run_that_is_killed_in_each_candidate_ends_with_the_bytes_of_an_unbroken_one() {
    let sandbox = with_communities();
    let unbroken = sandbox.ok(&format!("train data {QUICK} threads=1 --out whole")).0;
    let words = format!("train data {QUICK} --resume --out run");
    for candidate in 0..3 {
        let mut command = sandbox.command(&format!("{words} --json"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        lines.find(|line| line.contains(&format!("\"candidate\":{candidate}")));
        child.kill().and_then(|()| child.wait()).unwrap();
    }
    assert_eq!(sandbox.ok(&words).0, unbroken);
    assert_eq!(sandbox.tensors("run"), sandbox.tensors("whole"));
    assert_eq!(sandbox.text("run/metrics.jsonl"), sandbox.text("whole/metrics.jsonl"));

    let (again, remarks) = sandbox.ok("train --resume --out run");
    assert!(again == unbroken && remarks.contains("nothing to resume"), "{remarks}");
    sandbox.refuses("train --resume --out run model=gcn", &["model=auto"]);
    sandbox.refuses("train --resume --out run lr=0.1", &["lr=0.01"]);
    let longer = sandbox.json("train --resume --out run epochs=45");
    assert_eq!(longer[0]["epoch"], 41);
}

#[test]
fn the_model_file_alone_gives_the_runs_score_in_predictions_and_from_a_server() {
    let sandbox = with_communities();
    let done = sandbox.last(&format!("train data {QUICK} metric=log_loss --out run"));
    fs::remove_dir_all(sandbox.path("run/resume")).unwrap();
    let label = communities().label;
    let rows = predicted(&sandbox, "run num_parts=7");
    let loss = |node: usize| {
        -rows[node][&format!("probability_{}", label(node))].parse::<f64>().unwrap().ln()
    };
    let mean = (4..NODES).step_by(5).map(loss).sum::<f64>() / (NODES / 5) as f64;
    assert!((mean - number(&done["test"])).abs() < 1e-4, "{mean}: {done}");

    sandbox.ok("predict run --logits --out logits.npy");
    let logits = floats(&sandbox.read("logits.npy")[128..]);
    let server = Server::new(&sandbox, "run");
    let ids = input("node_ids", json!(["n0", "n1", "n2", "n3", "n4"]));
    let served = server.infer(&json!({ "inputs": [ids] })).reals("logits");
    assert!(
        served.len() == 10 && served.iter().zip(&logits).all(|(a, b)| (a - b).abs() < 1e-4),
        "{served:?}"
    );

    // A new node takes on the risk of the community that it joins.
    let risk = |community: usize| {
        let neighbours = Vec::from_iter((0..4).map(|at| format!("n{}", 20 * community + 5 * at)));
        let inputs =
            [input("features", json!([vec![0.0; 6]])), input("neighbors", json!(neighbours))];
        let logits = server.infer(&json!({ "inputs": inputs })).reals("logits");
        logits[1] - logits[0]
    };
    let mut by_risk = Vec::from_iter(0..NODES / 20);
    by_risk.sort_by(|&a, &b| chance(40, a).total_cmp(&chance(40, b)));
    assert!(risk(by_risk[0]) < 0.0 && risk(by_risk[NODES / 20 - 1]) > 0.0);
}

#[test]
fn a_blend_is_the_mean_of_its_members_and_trains_on() {
    let sandbox = Sandbox::with_defaults();
    sandbox.save("data", &Graph::noisy(300, 3.0));
    let (_, remarks) = sandbox.ok("train data epochs=15 directed=false --out run");
    let how =
        remarks.lines().find_map(|line| line.strip_prefix("the model is the mean of candidates "));
    let members =
        Vec::from_iter(how.expect(&remarks).split(", ").map_while(|it| it.parse::<usize>().ok()));
    let logits = |run: &str| {
        sandbox.ok(&format!("predict {run} --logits --out logits.npy"));
        floats(&sandbox.read("logits.npy")[128..])
    };
    let all = Vec::from_iter(
        members.iter().map(|number| logits(&format!("run/resume/candidates/{number}"))),
    );
    let tensors = sandbox.tensors("run");
    let blend = logits("run");
    // No label is spread to a training node.
    for at in (0..blend.len()).filter(|at| at / 3 % 4 < 2) {
        let mean = all.iter().map(|member| member[at]).sum::<f32>() / all.len() as f32;
        let expected = (1.0 + tensors["eps.0"][0]) * mean + tensors["bias"][at % 3];
        assert!((blend[at] - expected).abs() < 1e-3, "{} is not {expected}", blend[at]);
    }
    let lines = sandbox.json("train data weights=run epochs=20 lr=0.003 num_parts=1 --out more");
    assert!(number(&lines[19]["loss"]) < number(&lines[0]["loss"]), "{lines:?}");
}

#[test]
fn trees_are_fitted_once_and_so_refuse_runs_with_other_splits() {
    let sandbox = Sandbox::with_defaults();
    sandbox
        .save("data", &Graph { train: vec![], val: vec![], test: vec![], ..Graph::noisy(90, 2.0) });
    sandbox.refuses("train data model=mlp trees=true runs=2", &["different splits"]);
    let (_, remarks) = sandbox.ok("train data effort=quick epochs=2 runs=2");
    assert!(!remarks.contains("trees=true") && remarks.contains("a mean over runs"), "{remarks}");
}
