//! Held-out edges reach nothing that is learned.

use std::collections::BTreeSet;

use super::{SMALL, pairs, visits, write};
use crate::support::{Sandbox, chance, number, predicted};

#[test]
fn a_random_graph_scores_at_chance_though_its_edges_have_reverses_and_repeats() {
    let sandbox = Sandbox::new();
    let edges = (0..6000).map(|at| [1, 2].map(|stream| (chance(stream, at) * 600.0) as usize));
    write(
        &sandbox,
        "edges.csv",
        "source,target",
        edges.flat_map(|[a, b]| [[a, b], [b, a], [a, b]]),
    );
    for words in ["", "directed=true", "model=gcn mode=gas num_parts=4"] {
        let done = sandbox.last(&format!("train edges=edges.csv {SMALL} {words}"));
        for ranker in ["model", "popularity", "common_neighbours"] {
            // Of 600 edges, its deviation is 0.012.
            let area = number(&done["ranking"]["test"][ranker]["roc_auc"]);
            assert!((area - 0.5).abs() < 0.05, "{words}: {done}");
        }
    }
}

#[test]
fn a_test_edge_that_is_in_training_too_leaves_it() {
    let sandbox = super::with_visits(Sandbox::new());
    let test = BTreeSet::from_iter(visits().into_iter().step_by(9));
    write(&sandbox, "test.csv", "user_id,place_id", test.iter().copied());
    write(&sandbox, "rest.csv", "user_id,place_id", visits().difference(&test).copied());
    let train = |edges| {
        sandbox.ok(&format!("train edges={edges}.csv test_edges=test.csv {SMALL} --out {edges}"))
    };
    let (both, apart) = (train("visits"), train("rest"));
    assert!(
        both.1.contains(&format!("held out {} rows that are in test_edges too", test.len())),
        "{}",
        both.1
    );
    assert_eq!(both.0, apart.0);
    assert!(sandbox.tensors("visits") == sandbox.tensors("rest"));
    let top = BTreeSet::from_iter(pairs(&predicted(&sandbox, "visits --top 60")));
    assert!(test.is_subset(&top));
}

#[test]
fn the_latest_edges_are_held_out() {
    let sandbox = Sandbox::new();
    let mut early = Vec::from_iter(visits());
    early.sort_by(|a, b| chance(a[0], a[1]).total_cmp(&chance(b[0], b[1])));
    let count = early.len() / 10;
    // Late visits are to the next town, which nothing before them tells.
    let late = early
        .split_off(early.len() - 2 * count)
        .into_iter()
        .map(|[user, place]| [user, (place + 1) % 60]);
    let timed = early
        .into_iter()
        .chain(late)
        .zip(1_700_000_000..)
        .map(|([user, place], time)| [user, time, place]);
    write(
        &sandbox,
        "visits.csv",
        "user_id,timestamp,place_id",
        Vec::from_iter(timed).into_iter().rev(),
    );
    let area = |words| {
        number(
            &sandbox.last(&format!("train edges=visits.csv {SMALL} metric=roc_auc {words}"))["test"],
        )
    };
    let [by_time, drawn] = [area(""), area("time=none")];
    assert!(by_time < 0.65 && drawn > 0.8, "{by_time} and {drawn}");
}

#[test]
fn the_baselines_are_those_of_a_count_by_hand() {
    let sandbox = Sandbox::new();
    write(
        &sandbox,
        "edges.csv",
        "source,target",
        [[0, 1], [0, 2], [1, 3], [2, 3], [4, 5], [4, 6], [4, 7]],
    );
    write(&sandbox, "test.csv", "source,target", [[0, 3]]);
    let done =
        sandbox.last(&format!("train edges=edges.csv test_edges=test.csv hold_out=false {SMALL}"));
    // Each end has four other candidates. Of those only node 4 has more edges, and none shares a neighbour.
    let test = &done["ranking"]["test"];
    assert_eq!(["mrr", "roc_auc"].map(|metric| number(&test["popularity"][metric])), [0.5, 0.75]);
    assert_eq!(
        ["mrr", "roc_auc"].map(|metric| number(&test["common_neighbours"][metric])),
        [1.0, 1.0]
    );
}

#[test]
fn rows_that_say_they_are_no_edges_are_refused() {
    let sandbox = super::with_visits(Sandbox::new());
    write(&sandbox, "test.csv", "user_id,place_id,linked", [[0, 6, 1], [0, 7, 0]]);
    sandbox
        .refuses("train edges=visits.csv test_edges=test.csv task=link", &["test.csv", "no edge"]);
}

#[test]
fn users_are_the_sources_and_numbers_are_times_in_any_order_of_the_columns() {
    let sandbox = Sandbox::new();
    let rows =
        || visits().into_iter().map(|[user, place]| [user, place, 45_000 + user * place % 97]);
    write(&sandbox, "first.csv", "user_id,place_id,visited_at", rows());
    write(&sandbox, "last.csv", "visited_at,place_id,user_id", rows().map(|[a, b, c]| [c, b, a]));
    write(&sandbox, "test.csv", "user_id,place_id", [[0, 1], [777, 1]]);
    let [first, last] = ["first", "last"]
        .map(|name| sandbox.ok(&format!("train edges={name}.csv test_edges=test.csv {SMALL}")));
    assert_eq!(first.0, last.0);
    assert!(
        last.1.contains("the latest edges") && last.1.contains("1 of its ids, such as \"777\""),
        "{}",
        last.1
    );
}
