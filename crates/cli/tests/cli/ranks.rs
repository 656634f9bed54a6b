//! Jobs under `mpirun`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use assert_cmd::prelude::*;
use serde_json::Value;

use crate::accuracy::real_data;
use crate::resume::graphs;
use crate::support::{Graph, Sandbox, floats, json_lines, number};
use crate::tables;

/// Each of `jobs` is a number of ranks, and their words.
fn mpirun(sandbox: &Sandbox, jobs: &[(usize, &str)]) -> Command {
    let mut mpirun = Command::new("mpirun");
    mpirun.args(["--allow-run-as-root", "--oversubscribe", "--timeout", "300"]);
    for (at, (ranks, words)) in jobs.iter().enumerate() {
        let one = sandbox.command(words);
        mpirun
            .current_dir(sandbox.path(""))
            .envs(one.get_envs().map(|(key, value)| (key, value.unwrap())));
        mpirun.args((at > 0).then_some(":")).args(["-n", &ranks.to_string()]);
        mpirun.arg(one.get_program()).args(one.get_args());
    }
    mpirun
}

fn lines(sandbox: &Sandbox, ranks: usize, words: &str) -> Vec<Value> {
    let done = mpirun(sandbox, &[(ranks, words)]).assert().success();
    json_lines(str::from_utf8(&done.get_output().stdout).unwrap())
}

#[track_caller]
fn assert_losses(ours: &[Value], theirs: &[Value], what: &str) {
    assert_eq!(ours.len(), theirs.len(), "{what}");
    for (ours, theirs) in ours.iter().zip(theirs).filter(|line| line.0["event"] == "epoch") {
        assert!(
            (number(&ours["loss"]) - number(&theirs["loss"])).abs() < 1e-4,
            "{what}: {ours}, not {theirs}"
        );
    }
}

#[test]
fn exact_on_two_and_three_ranks_follows_one_process() {
    let sandbox = graphs();
    // The first nodes of one chain train, so that some ranks have none.
    let train = (0..200).map(|node| node < 40 && node % 3 < 2).collect();
    sandbox.save("few", &Graph { train, val: vec![], test: vec![], ..Graph::noisy(200, 3.0) });
    for (ranks, words) in [
        (2, "data num_layers=3 batch_norm=true residual=true num_parts=5 batch_size=1"),
        (3, "few model=gat jk=max edge_dropout=0.2 num_parts=7"),
        (3, "three model=gcn2 metric=roc_auc runs=2"),
        (3, "data model=gin num_layers=3 lipschitz=1 num_parts=2"),
    ] {
        let words = format!("train {words} mode=exact hidden_channels=8 epochs=10 --json");
        let (ours, theirs) = (lines(&sandbox, ranks, &words), json_lines(&sandbox.ok(&words).0));
        assert_losses(&ours, &theirs, &words);
        let (done, alone) = (ours.last().unwrap(), theirs.last().unwrap());
        assert!((number(&done["val"]) - number(&alone["val"])).abs() < 0.03, "{done}, not {alone}");
        assert!(done["ranks"] == ranks && number(&done["exchanged_bytes"]) > 0.0);
    }
}

#[test]
fn links_on_ranks_follow_one_process() {
    let sandbox = crate::links::with_visits(Sandbox::new());
    let words =
        format!("train edges=visits.csv {} num_parts=5 epochs=6 --json", crate::links::SMALL);
    let ours = lines(&sandbox, 2, &format!("{words} --out run"));
    let theirs = json_lines(&sandbox.ok(&words).0);
    assert_losses(&ours, &theirs, &words);
    let [ours, theirs] = [ours, theirs].map(|lines| number(&lines.last().unwrap()["test"]));
    assert!((ours - theirs).abs() < 0.03, "{ours}, not {theirs}");

    lines(&sandbox, 3, "predict run --top 3 --out ranks.csv");
    sandbox.ok("predict run --top 3 --out alone.csv");
    let targets = |name| {
        Vec::from_iter(
            sandbox.text(name).lines().map(|line| line.split(',').nth(1).map(String::from)),
        )
    };
    assert_eq!(targets("ranks.csv"), targets("alone.csv"));
}

#[test]
fn exact_on_ranks_follows_one_process_on_a_database() {
    let sandbox = crate::databases::Shop::new().sandbox();
    let ask = "ask=count(orders) for=customers within=60d";
    let words = format!(
        "train shop.sqlite {ask} {} num_layers=3 mode=exact --json",
        crate::databases::SMALL
    );
    assert_losses(&lines(&sandbox, 2, &words), &json_lines(&sandbox.ok(&words).0), &words);
}

#[test]
#[ignore = "needs HALOGRAPH_TEST_DATA"]
fn gas_on_two_and_three_ranks_reaches_the_floor_of_cora() {
    let root = real_data();
    for ranks in [2, 3] {
        let words = format!("train model=gcn dataset=cora root={} runs=10 --json", root.display());
        let done = lines(&Sandbox::new(), ranks, &words).pop().unwrap();
        assert!(number(&done["test"]) >= 0.813, "{done}");
    }
}

#[test]
fn ranks_predict_what_one_process_does_and_write_a_run_that_it_can_use() {
    let sandbox = tables::sandbox();
    let done = lines(
        &sandbox,
        2,
        &format!("train {} label=risk mode=deferred epochs=30 --out run --json", tables::FILES),
    );
    assert!(number(&done[30]["test"]) > 0.95 && sandbox.path("run/report.html").exists());
    assert_eq!(json_lines(&sandbox.text("run/metrics.jsonl")).len(), 31);
    for (flag, file) in [("--embeddings", "npy"), ("", "csv")] {
        lines(&sandbox, 3, &format!("predict run {flag} --out ranks.{file}"));
        sandbox.ok(&format!("predict run {flag} --out one.{file}"));
    }
    let [ours, theirs] = ["ranks.npy", "one.npy"].map(|file| floats(&sandbox.read(file)[128..]));
    assert!(ours.len() == 150 * 64 && ours.iter().zip(theirs).all(|(a, b)| (a - b).abs() < 1e-5));
    let classes = |file| {
        Vec::from_iter(
            sandbox.text(file).lines().map(|line| line.rsplitn(6, ',').last().unwrap().to_owned()),
        )
    };
    assert_eq!(classes("ranks.csv"), classes("one.csv"));
}

#[test]
fn each_rank_keeps_to_a_budget_that_one_process_exceeds() {
    let sandbox = Sandbox::with(&Graph::chains(60_000));
    let words = "train data num_layers=3 hidden_channels=256 mode=exact epochs=2 threads=1 --json";
    let (ours, theirs) =
        (lines(&sandbox, 2, &format!("{words} memory=110MiB")), json_lines(&sandbox.ok(words).0));
    assert_losses(&ours, &theirs, words);
    let [small, large] =
        [&ours, &theirs].map(|lines| number(&lines[2]["peak_rss_bytes"]) / f64::from(1 << 20));
    assert!(small <= 110.0 && large > 220.0, "{small} and {large} MiB");
}

#[test]
fn a_killed_rank_ends_the_job_and_other_ranks_resume_it() {
    let sandbox = graphs();
    let words = "train data mode=exact num_layers=3 batch_norm=true epochs=99999999 --out run";
    let mut job = mpirun(&sandbox, &[(3, words)])
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut printed = BufReader::new(job.stdout.take().unwrap()).lines();
    assert!(printed.any(|_| sandbox.path("run/resume/state").exists()));
    let ranks = fs::read_to_string(format!("/proc/{0}/task/{0}/children", job.id())).unwrap();
    let kill = format!("kill -KILL {}", ranks.split_whitespace().nth(2).unwrap());
    Command::new("sh").args(["-c", &kill]).assert().success();
    printed.for_each(drop);
    assert_eq!(job.wait().unwrap().code(), Some(128 + 9));

    let done = sandbox.text("run/metrics.jsonl").lines().count();
    let mut resumed = mpirun(&sandbox, &[(2, "train --resume --out run --json")])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut printed = BufReader::new(resumed.stdout.take().unwrap()).lines();
    let ours = json_lines(&Vec::from_iter(printed.by_ref().take(5).flatten()).join("\n"));
    Command::new("sh").args(["-c", &format!("kill {}", resumed.id())]).assert().success();
    printed.for_each(drop);
    resumed.wait().unwrap();
    let first = number(&ours[0]["epoch"]) as usize;
    assert!((2..=done + 1).contains(&first), "{first} after {done}");
    assert!(
        number(&ours[0]["loss"])
            < 0.9
                * number(
                    &json_lines(sandbox.text("run/metrics.jsonl").lines().next().unwrap())[0]["loss"]
                )
    );
}

#[test]
fn a_run_goes_on_with_any_number_of_ranks() {
    let sandbox = graphs();
    for (mode, ranks) in [("exact", [3, 2, 1]), ("deferred", [2, 2, 2])] {
        let words =
            format!("train data mode={mode} num_layers=3 batch_norm=true num_parts=7 --json");
        let whole = lines(&sandbox, ranks[0], &format!("{words} epochs=9"));
        for (ranks, epochs) in ranks.into_iter().zip([3, 6, 9]) {
            lines(&sandbox, ranks, &format!("{words} epochs={epochs} --resume --out {mode}"));
        }
        assert_losses(&json_lines(&sandbox.text(&format!("{mode}/metrics.jsonl"))), &whole, mode);
    }
}

#[test]
fn an_error_on_any_rank_ends_the_job_with_its_message_once() {
    let sandbox = graphs();
    sandbox.save("other", &Graph::chains(200));
    for (jobs, status, cause) in [
        (
            &[(2, "train data"), (1, "train data memory=1MiB")][..],
            2,
            "rank 2: memory=1MiB is too little",
        ),
        (&[(1, "train data"), (1, "train other")], 2, "rank 1: this rank has read other data"),
        (&[(3, "train nowhere")], 2, "nowhere"),
        (&[(2, "train data epocs=1")], 2, "did you mean"),
        (&[(2, "train data mode=full")], 2, "mode=exact"),
        (&[(2, "serve run")], 2, "without mpirun"),
        (&[(3, "train data lr=1e30 --out diverged")], 1, "NaN or infinite"),
    ] {
        let done = mpirun(&sandbox, jobs).assert().code(status);
        let remarks = String::from_utf8_lossy(&done.get_output().stderr);
        let errors = Vec::from_iter(remarks.lines().filter(|line| line.starts_with("error: ")));
        assert!(errors.len() == 1 && errors[0].contains(cause), "{remarks}");
    }
    assert!(sandbox.path("diverged/model.safetensors").exists());
}

#[test]
fn auto_on_two_ranks_stores_one_model_that_one_process_can_apply() {
    let sandbox = crate::auto::with_communities();
    let words = format!("train data {} metric=micro_f1 --json --out run", crate::auto::QUICK);
    let done = lines(&sandbox, 2, &words).pop().unwrap();
    assert!(number(&done["test"]) > 0.75, "{done}");
    sandbox.ok("predict run --out out.csv");
    let [predictions, nodes] = ["out.csv", "data/nodes.csv"].map(|name| sandbox.text(name));
    let tested = predictions.lines().zip(nodes.lines()).filter(|(row, _)| row.ends_with("test"));
    let right =
        Vec::from_iter(tested.map(|(row, node)| row.split(',').nth(1) == node.rsplit(',').nth(1)));
    let accuracy = right.iter().filter(|&&it| it).count() as f64 / right.len() as f64;
    assert!((accuracy - number(&done["test"])).abs() < 0.005, "{accuracy}: {done}");
}
