//! `--resume`: what it accepts and refuses. `crashes.rs` has the ways that a run can break.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::{Graph, Sandbox};

/// Every file of a run, by its name there. The report has times, so it only has to exist.
pub fn files(sandbox: &Sandbox, run: &str) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for folder in ["", "resume/"] {
        for entry in fs::read_dir(sandbox.path(&format!("{run}/{folder}"))).unwrap().flatten() {
            if entry.path().is_file() {
                let name = format!("{folder}{}", entry.file_name().display());
                let bytes = if name == "report.html" {
                    Vec::new()
                } else {
                    fs::read(entry.path()).unwrap()
                };
                files.insert(name, bytes);
            }
        }
    }
    files
}

/// Checks that two runs have the same files, with the same bytes in all but those `excepted`.
#[track_caller]
pub fn assert_same(sandbox: &Sandbox, a: &str, b: &str, excepted: &[&str]) {
    let metrics = |run| sandbox.text(&format!("{run}/metrics.jsonl"));
    assert_eq!(metrics(a), metrics(b), "{a} and {b}");
    let (ours, theirs) = (files(sandbox, a), files(sandbox, b));
    assert_eq!(Vec::from_iter(ours.keys()), Vec::from_iter(theirs.keys()));
    for (name, bytes) in ours.iter().filter(|file| !excepted.contains(&file.0.as_str())) {
        assert!(*bytes == theirs[name], "{name} differs between {a} and {b}");
    }
}

/// The graph `data`, and the three graphs of `three`.
pub fn graphs() -> Sandbox {
    let sandbox = Sandbox::with(&Graph::noisy(200, 3.0));
    for (role, nodes) in [("train", 90), ("val", 40), ("test", 50)] {
        let graph = Graph { train: vec![], val: vec![], test: vec![], ..Graph::noisy(nodes, 3.0) };
        sandbox.save(&format!("three/{role}"), &graph);
    }
    sandbox
}

#[test]
fn an_extended_run_equals_a_longer_one_in_every_mode_and_model() {
    let sandbox = graphs();
    let modes = ["gas", "deferred", "exact", "full"];
    let by_mode = modes.map(|mode| format!("data mode={mode} num_layers=3 batch_norm=true"));
    let models = ["sage", "gat", "appnp", "gcn2", "pna", "pna_jk", "gin", "ggnn", "gcn jk=lstm"];
    let by_model = models.map(|model| format!("data model={model} mode=deferred"));
    let others = [
        "data max_steps=2 edge_dropout=0.2 grad_norm=0.1 num_layers=3",
        "data dropout=0 history_dtype=int8 partitioner=random",
        "three batch_norm=true normalize_features=standard",
    ];
    let all = by_mode.iter().chain(&by_model).map(String::as_str).chain(others);
    for (at, words) in all.enumerate() {
        let words = format!("train {words} hidden_channels=8 num_parts=6 batch_size=2");
        let unbroken = sandbox.ok(&format!("{words} epochs=7 --out whole{at}")).0;
        sandbox.ok(&format!("{words} epochs=0 --out run{at}"));
        sandbox.ok(&format!("train --resume --out run{at} epochs=3"));
        let rest = sandbox.ok(&format!("{words} epochs=7 --resume --out run{at}")).0;
        assert!(rest.starts_with("Epoch: 0004") && unbroken.ends_with(&rest), "{words}: {rest}");
        assert_same(&sandbox, &format!("run{at}"), &format!("whole{at}"), &[]);
    }
}

#[test]
fn several_runs_are_extended_only_if_patience_has_ended_the_earlier_ones() {
    let sandbox = graphs();
    sandbox.ok("train data runs=2 epochs=3 --out cut");
    sandbox.refuses("train --resume --out cut epochs=4", &["epochs=4", "run 0 has ended"]);

    sandbox.ok("train data runs=2 patience=2 epochs=100 --out run");
    sandbox.ok("train data runs=2 patience=2 epochs=300 --out whole");
    sandbox.ok("train --resume --out run epochs=300");
    assert_same(&sandbox, "run", "whole", &[]);
}

#[test]
fn a_finished_run_prints_its_result_and_stays_as_it_is() {
    let sandbox = graphs();
    let words = "train data epochs=4 runs=2 --resume --out new/run";
    let (results, remarks) = sandbox.ok(words);
    assert!(remarks.contains("new/run holds no run yet, so it starts"), "{remarks}");
    let before = files(&sandbox, "new/run");
    let closing = format!("{}\n", results.lines().last().unwrap());
    assert_eq!(sandbox.ok(&format!("{words} threads=1")).0, closing);
    fs::remove_dir_all(sandbox.path("data")).unwrap();
    assert_eq!(sandbox.ok("train --resume --out new/run").0, closing);
    assert!(files(&sandbox, "new/run") == before);
}

#[test]
fn the_machine_and_the_printing_may_change() {
    let sandbox = graphs();
    sandbox.ok("train data epochs=6 num_parts=4 --out whole");
    sandbox.ok("train data epochs=2 num_parts=4 threads=2 --out run");
    let (results, _) =
        sandbox.ok("train --resume --out run epochs=4 threads=1 memory=1GiB log_every=4");
    assert_eq!(results.lines().count(), 2);
    // The partition is the run's own.
    fs::remove_dir_all(sandbox.path("cache")).unwrap();
    let (results, remarks) = sandbox.ok("train --resume --out run epochs=6");
    assert!(remarks.contains("threads=1 memory=1GiB") && results.lines().count() == 3, "{remarks}");
    assert_same(&sandbox, "run", "whole", &["resume/job"]);
    for (epochs, name) in [(7, "history_dtype"), (8, "precision")] {
        let remarks =
            sandbox.ok(&format!("train --resume --out run epochs={epochs} {name}=bf16")).1;
        assert!(remarks.contains(&format!("warning: {name} has changed")), "{remarks}");
        assert_eq!(remarks.matches("has changed").count(), 1, "{remarks}");
    }
}

#[test]
fn other_settings_are_refused_by_name() {
    let sandbox = graphs();
    sandbox.ok("train data epochs=3 linear=true --out run");
    let before = files(&sandbox, "run");
    fs::write(sandbox.path("other.toml"), "lr = 0.5").unwrap();
    for (words, cause) in [
        ("model=gat", "model=gcn, not gat"),
        ("hidden_channels=8 seed=1", "hidden_channels=64, not 8, and seed=0, not 1"),
        ("--config other.toml", "lr=0.01, not 0.5"),
        ("dataset=cora", "dataset=none, not cora"),
        ("epochs=2", "epochs=3, not 2"),
        ("mode=exact", "mode=gas, not exact"),
        ("num_parts=3", "num_parts=auto, not 3"),
        ("weights=run", "weights=none, not run"),
    ] {
        sandbox.refuses(&format!("train data --resume --out run {words}"), &["run: ", cause]);
    }
    sandbox.refuses("train data --out run", &["already holds a run", "--resume"]);
    assert!(files(&sandbox, "run") == before);
    sandbox.refuses("train data --resume", &["--resume needs --out"]);
    sandbox.refuses("train --resume --out typo", &["typo: holds no run"]);
}

#[test]
fn data_may_move_but_not_change() {
    let graph = Graph::noisy(200, 3.0);
    let sandbox = Sandbox::with(&graph);
    sandbox.ok("train data epochs=2 --out run");
    let changes: [fn(&mut Graph); 4] = [
        |graph| graph.edges[7][1] += 1,
        |graph| graph.x[33] += 1.0,
        |graph| graph.y[0] = 1,
        |graph| graph.val[2] = false,
    ];
    for change in changes {
        let mut other = graph.clone();
        change(&mut other);
        sandbox.save("data", &other);
        sandbox.refuses("train --resume --out run epochs=4", &["data: is other data than run"]);
        sandbox.refuses("train data --resume --out run", &["data: is other data than run"]);
    }
    fs::remove_dir_all(sandbox.path("data")).unwrap();
    sandbox.refuses("train --resume --out run epochs=4", &["give its new place"]);

    sandbox.save("moved", &graph);
    sandbox.ok("train moved --resume --out run epochs=4");
    sandbox.ok("train moved epochs=4 --out whole");
    assert_same(&sandbox, "run", "whole", &[]);
}

#[test]
fn starting_weights_may_be_gone_but_not_others() {
    let sandbox = graphs();
    sandbox.ok("train three model=pna epochs=1 --out first");
    sandbox.ok("train three model=pna epochs=1 seed=1 --out second");
    let words = "train data model=pna weights=first";
    sandbox.ok(&format!("{words} epochs=4 --out whole"));
    sandbox.ok(&format!("{words} epochs=2 --out run"));
    sandbox.refuses("train --resume --out run epochs=4 weights=second", &["has other weights"]);
    fs::remove_dir_all(sandbox.path("first")).unwrap();
    fs::remove_file(sandbox.path("run/resume/state")).unwrap();
    sandbox.ok(&format!("{words} epochs=4 --resume --out run"));
    assert_same(&sandbox, "run", "whole", &[]);
}

#[test]
fn a_damaged_file_is_named_and_nothing_is_lost() {
    let sandbox = graphs();
    sandbox.ok("train data epochs=2 --out run");
    for (name, cause) in
        [("resume/state", "is damaged"), ("resume/job", "is damaged"), ("metrics.jsonl", "lacks")]
    {
        let path = sandbox.path(&format!("run/{name}"));
        let whole = fs::read(&path).unwrap();
        let mut flipped = whole.clone();
        flipped[whole.len() / 2] ^= 1;
        for bytes in [&flipped, &whole[..whole.len() / 2], &[]] {
            fs::write(&path, bytes).unwrap();
            let before = files(&sandbox, "run");
            sandbox.refuses("train --resume --out run epochs=3", &[name, cause, "restore it"]);
            assert!(files(&sandbox, "run") == before);
        }
        fs::write(&path, whole).unwrap();
    }
    fs::remove_dir_all(sandbox.path("run/resume")).unwrap();
    sandbox.refuses("train data --resume --out run", &["cannot be resumed", "weights=RUN"]);
    sandbox.ok("predict run --out predictions.csv");
}

#[test]
fn a_second_process_is_refused_until_the_first_is_dead() {
    let sandbox = graphs();
    let mut command = sandbox.command("train data epochs=1000000 --out run");
    let mut first = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut results = BufReader::new(first.stdout.take().unwrap());
    results.read_line(&mut String::new()).unwrap();
    // These settings are refused too, but only by a process that has the lock.
    let words = "train --resume --out run lr=1";
    let second = sandbox.command(words).output().unwrap();
    first.kill().unwrap();
    first.wait().unwrap();
    let remarks = String::from_utf8(second.stderr).unwrap();
    assert!(remarks.contains("run: another process is training"), "{remarks}");
    assert_eq!(second.status.code(), Some(2));
    sandbox.refuses(words, &["lr=0.01, not 1"]);
}
