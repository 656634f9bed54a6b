//! What an ordinary step must not lose, expose or mix up.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use crate::support::{Graph, Sandbox, number};
use crate::tables::{FILES, sandbox};

fn trained() -> Sandbox {
    let sandbox = sandbox();
    sandbox.ok(&format!("train {FILES} label=risk epochs=2 num_parts=2 --out run"));
    sandbox
}

pub fn predicted(sandbox: &Sandbox, words: &str) -> Vec<u8> {
    sandbox.ok(&format!("predict {words} --out out.csv"));
    sandbox.read("out.csv")
}

#[test]
fn predictions_on_other_data_never_replace_the_training_tables() {
    let sandbox = trained();
    let before = sandbox.read("may/accounts.csv");
    fs::write(sandbox.path("later.csv"), &before).unwrap();
    sandbox.refuses("predict run nodes=later.csv --out may/accounts.csv", &["own files"]);
    assert!(sandbox.read("may/accounts.csv") == before);
}

#[test]
fn a_file_that_is_rewritten_with_the_same_size_and_time_is_read_again() {
    let sandbox = trained();
    let write = |name: &str, text: &str| {
        fs::write(sandbox.path(name), text).unwrap();
        let file = File::options().write(true).open(sandbox.path(name)).unwrap();
        file.set_modified(UNIX_EPOCH).unwrap();
    };
    let first = sandbox.text("may/accounts.csv");
    let second = first.replace("north", "south");
    write("may/accounts.csv", &first);
    let before = predicted(&sandbox, "run");
    write("may/accounts.csv", &second);
    let after = predicted(&sandbox, "run");
    write("copy.csv", &second);
    let of_copy = String::from_utf8(predicted(&sandbox, "run nodes=copy.csv")).unwrap();
    let mut rows = str::from_utf8(&after).unwrap().lines().zip(of_copy.lines());
    assert!(after != before && rows.all(|(own, copy)| own.rsplit_once(',').unwrap().0 == copy));
}

#[test]
fn others_can_open_nothing_in_the_cache() {
    let sandbox = trained();
    let is_open = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o077 != 0;
    let all =
        Vec::from_iter(fs::read_dir(sandbox.path("cache")).unwrap().map(|it| it.unwrap().path()));
    assert!(all.len() >= 3 && !all.iter().any(|path| is_open(path)), "{all:?}");

    let entry = all.iter().find(|path| path.is_dir()).unwrap();
    fs::set_permissions(entry, PermissionsExt::from_mode(0o755)).unwrap();
    sandbox.ok("info demo");
    assert!(!is_open(entry));
}

#[test]
fn the_cache_drops_what_was_used_least_lately_and_no_run_needs_it() {
    let sandbox = trained();
    let before = predicted(&sandbox, "run");
    for name in ["first", "second"] {
        fs::copy(sandbox.path("may/links.csv"), sandbox.path(&format!("{name}.csv"))).unwrap();
        sandbox.ok(&format!("info edges={name}.csv"));
    }
    fs::write(sandbox.path("cache/notes.txt"), "mine").unwrap();
    let kept =
        || ["links.csv", "first.csv", "second.csv"].map(|it| sandbox.ok("cache").0.contains(it));
    assert_eq!(kept(), [true; 3]);

    let second = fs::read_dir(sandbox.path("cache")).unwrap().map(|it| it.unwrap().path());
    let mut second =
        second.filter(|it| fs::read_to_string(it).is_ok_and(|it| it.ends_with("second.csv")));
    let entry = second.next().unwrap().with_extension("");
    let files = Vec::from_iter(fs::read_dir(&entry).unwrap().map(|it| it.unwrap().path()));
    let bytes: u64 = files.iter().map(|file| file.metadata().unwrap().len()).sum();
    let mut command = sandbox.command("predict run --out out.csv");
    assert!(
        command
            .env("HALOGRAPH_CACHE_SIZE", format!("{}", bytes * 3 / 2))
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(kept(), [true, false, true]);

    let reader = File::open(&files[0]).unwrap();
    reader.lock_shared().unwrap();
    sandbox.ok("cache --clear");
    assert_eq!(kept(), [false, false, true]);
    assert!(sandbox.path("cache/notes.txt").exists() && predicted(&sandbox, "run") == before);
    sandbox.ok("train --resume --out run epochs=3");
}

#[test]
fn a_project_can_move_with_its_runs() {
    let sandbox = sandbox();
    sandbox.ok(&format!("train {FILES} label=risk epochs=2 --out may/runs/files"));
    sandbox.ok("train may label=risk epochs=2 --out may/runs/folder");
    let before = predicted(&sandbox, "may/runs/files");
    fs::rename(sandbox.path("may"), sandbox.path("archive")).unwrap();
    for run in ["archive/runs/files", "archive/runs/folder"] {
        assert!(predicted(&sandbox, run) == before);
        sandbox.ok(&format!("train --resume --out {run} epochs=3"));
    }
}

#[test]
fn a_node_is_scaled_as_in_training_whatever_the_other_rows() {
    for how in ["standard", "row"] {
        let graph = Graph { edges: Vec::new(), ..Graph::noisy(40, 2.0) };
        let sandbox = Sandbox::with(&graph);
        let mut other = Graph { edges: Vec::new(), ..Graph::noisy(40, 2.0) };
        *other.x.last_mut().unwrap() = -500.0;
        sandbox.save("other", &other);
        sandbox.ok(&format!("train data epochs=3 normalize_features={how} --out run"));
        let [own, other] = ["run", "run other"]
            .map(|words| String::from_utf8(predicted(&sandbox, words)).unwrap());
        let own = Vec::from_iter(own.lines().map(|row| row.rsplit_once(',').unwrap().0));
        let other = Vec::from_iter(other.lines());
        assert!(own[..40] == other[..40] && own[40] != other[40], "{how}");

        // So it is in a run that starts from these weights, also once they are gone.
        sandbox.ok(&format!(
            "train other epochs=0 lr=0 normalize_features={how} weights=run --out next"
        ));
        fs::remove_dir_all(sandbox.path("run")).unwrap();
        sandbox.ok("train --resume --out next epochs=1");
        let next = String::from_utf8(predicted(&sandbox, "next data")).unwrap();
        assert_eq!(Vec::from_iter(next.lines()), own, "{how}");
    }
}

#[test]
fn a_rare_one_of_two_classes_is_scored_by_its_ranking() {
    let sandbox = Sandbox::new();
    let row = |id: usize| format!("{id},{},{}\n", id % 50 + id % 7, u8::from(id % 50 == 49));
    fs::write(
        sandbox.path("nodes.csv"),
        format!("id,x,label\n{}", String::from_iter((0..2000).map(row))),
    )
    .unwrap();
    fs::write(sandbox.path("edges.csv"), "0,1\n").unwrap();
    let done = sandbox.last("train edges=edges.csv nodes=nodes.csv --out run");
    assert!(done["metric"] == "roc_auc" && number(&done["test"]) > 0.9, "{done}");
}

#[test]
fn a_data_set_is_found_without_a_preset_and_by_ogbs_name() {
    let sandbox = Sandbox::new();
    sandbox.save("root/OGB/ogbn_arxiv", &Graph::chains(40));
    let remarks = sandbox.ok("train model=sage dataset=ogbn-arxiv root=root epochs=1 --out run").1;
    assert!(remarks.contains("warning: sage has no preset"), "{remarks}");
    sandbox.ok("train --resume --out run epochs=2");
    sandbox.refuses("train root/OGB/ogbn_arxiv model=sage dataset=arxiv", &["no preset"]);
}

/// Each id of a table of predictions, with its last cell.
pub fn sets(sandbox: &Sandbox, words: &str) -> BTreeMap<String, String> {
    let text = String::from_utf8(predicted(sandbox, words)).unwrap();
    let ends =
        |row: &str| (row.split(',').next().unwrap().into(), row.rsplit(',').next().unwrap().into());
    text.lines().map(ends).collect()
}

#[test]
fn predictions_on_a_runs_own_tables_tell_what_each_row_was_in_training() {
    let sandbox = Sandbox::new();
    let set = |id: usize| ["train", "val", "test", ""][id % 4];
    let write = |ids: &mut dyn Iterator<Item = usize>, shift: usize| {
        let rows = ids.map(|id| format!("u{id},{id},{},{}\n", id % 3, set(id + shift)));
        fs::write(
            sandbox.path("nodes.csv"),
            format!("id,x,label,split\n{}", String::from_iter(rows)),
        )
    };
    write(&mut (0..40), 0).unwrap();
    fs::write(sandbox.path("edges.csv"), "from,to\nu0,u1\n").unwrap();
    sandbox.ok("train edges=edges.csv nodes=nodes.csv epochs=1 --out run");
    // The table is turned round, grows, and now claims other sets.
    write(&mut (0..50).rev(), 1).unwrap();
    let found = sets(&sandbox, "run");
    assert_eq!(found["id"], "split");
    assert!((0..50).all(|id| found[&format!("u{id}")] == if id < 40 { set(id) } else { "" }));
    assert_eq!(sets(&sandbox, "run nodes=nodes.csv")["id"], "probability_2");
}

#[test]
fn the_split_of_arrays_is_that_of_the_best_run_and_of_no_other_graph() {
    let thirds = |set: usize| (0..180).map(|at| (at / 3 + at % 3) % 3 == set).collect();
    let [train, val, test] = [0, 1, 2].map(thirds);
    let graph = Graph { train, val, test, splits: 3, ..Graph::chains(60) };
    let graph = Graph { y: (0..60).map(|node| node / 20).collect(), ..graph };
    let sandbox = Sandbox::with(&graph);
    let mut best_runs = Vec::new();
    for seed in 0..4 {
        sandbox.ok(&format!("train data runs=3 epochs=1 seed={seed} --out run{seed}"));
        let run = number(&sandbox.last(&format!("info run{seed}"))["run"]) as usize;
        let found = sets(&sandbox, &format!("run{seed}"));
        assert!(
            (0..60).all(|it| found[&it.to_string()] == ["train", "val", "test"][(it + run) % 3])
        );
        best_runs.push(run);
    }
    assert!(best_runs.iter().any(|&run| run > 0));
    sandbox.save("data", &Graph { edges: Vec::new(), ..graph });
    assert_eq!(sets(&sandbox, "run0")["id"], "probability_2");
}

#[test]
fn a_changed_byte_in_any_stored_file_is_found() {
    let sandbox = trained();
    sandbox.ok(&format!("import {FILES} label=risk --out imported"));
    let imported = fs::read_dir(sandbox.path("imported")).unwrap().map(|it| it.unwrap().path());
    let imported = imported.map(|file| (file, "info imported"));
    let of_run = [
        ("model.safetensors", "predict run --out out.csv"),
        ("split.halograph", "predict run --out out.csv"),
        ("resume/job", "train --resume --out run epochs=3"),
        ("resume/state", "train --resume --out run epochs=3"),
    ];
    let of_run = of_run.map(|(name, words)| (sandbox.path("run").join(name), words));
    for (file, words) in imported.chain(of_run) {
        let whole = fs::read(&file).unwrap();
        for at in [whole.len() / 2, whole.len().saturating_sub(1)].into_iter().filter(|&at| at > 0)
        {
            let mut damaged = whole.clone();
            damaged[at] ^= 1;
            fs::write(&file, damaged).unwrap();
            sandbox.exits(2, words);
        }
        fs::write(&file, whole).unwrap();
    }
}

#[test]
fn labels_of_one_and_minus_one_are_not_scored_as_one_class() {
    let y = (0..40).map(|node| if node % 3 == 0 { 1 } else { -1i64 as usize }).collect();
    Sandbox::with(&Graph { y, ..Graph::chains(40) }).refuses("train data", &["one class", "-1"]);
}
