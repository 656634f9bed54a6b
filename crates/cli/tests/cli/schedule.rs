//! When a run ends, which epochs it prints, and which split it uses.

use crate::support::{Graph, Sandbox, json_lines, number};

#[test]
fn patience_ends_each_run_that_many_epochs_after_its_best() {
    let lines = Sandbox::with(&Graph::noisy(200, 3.0)).json("train data patience=4 runs=2");
    for run in 0..2 {
        let epochs = lines.iter().filter(|line| line["run"] == run);
        let vals = Vec::from_iter(epochs.map(|line| number(&line["val"])));
        let best =
            (0..vals.len()).fold(0, |best, at| if vals[at] > vals[best] { at } else { best });
        assert_eq!(vals.len(), best + 1 + 4);
    }
}

#[test]
fn log_every_thins_what_is_printed_but_not_what_is_kept() {
    let sandbox = Sandbox::with(&Graph::chains(60));
    let lines = sandbox.json("train data epochs=7 log_every=3 --out run");
    assert_eq!(
        Vec::from_iter(lines.iter().map(|line| line["epoch"].as_u64())),
        [Some(3), Some(6), None]
    );
    assert_eq!(json_lines(&sandbox.text("run/metrics.jsonl")).len(), 8);
    assert_eq!(sandbox.ok("train data epochs=7 log_every=3").0.lines().count(), 3);
}

#[test]
fn split_holds_every_run_to_one_of_the_splits() {
    // Only the second split has test nodes.
    let mut graph = Graph::chains(60);
    for (mask, first) in
        [(&mut graph.train, true), (&mut graph.val, true), (&mut graph.test, false)]
    {
        *mask = mask.iter().flat_map(|&flag| [flag && first, flag]).collect();
    }
    let sandbox = Sandbox::with(&Graph { splits: 2, ..graph });
    for (split, expected) in [("auto", [false, true]), ("0", [false; 2]), ("1", [true; 2])] {
        let lines = sandbox.json(&format!("train data epochs=1 runs=2 split={split}"));
        assert_eq!([0, 1].map(|run| lines[run]["test"].is_number()), expected);
    }
    assert_eq!(sandbox.last("info data split=1")["test"], 15);
    sandbox.refuses("train data split=2", &["no split 2", "from 0 to 1"]);
}
