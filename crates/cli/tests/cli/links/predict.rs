//! `--top`, `--similar`, `pairs=` and the embeddings.

use std::collections::BTreeSet;

use super::{PLACES, SMALL, USERS, cells, pairs, trained, visits, write};
use crate::support::{Graph, Sandbox, column, floats, predicted};

#[test]
fn top_is_the_head_of_all_scored_pairs_that_are_no_edges() {
    let (sandbox, known) = (trained(), visits());
    let all = Vec::from_iter((0..USERS * PLACES).rev().map(|at| [at / PLACES, at % PLACES]));
    write(&sandbox, "all.csv", "source,target", all.iter().copied());
    let scored = predicted(&sandbox, "run pairs=all.csv");
    assert_eq!(pairs(&scored), all);
    let mut ranked = Vec::from_iter(column(&scored, "score").into_iter().zip(all));
    ranked.retain(|it| !known.contains(&it.1));
    ranked.sort_by(|a, b| a.1[0].cmp(&b.1[0]).then(b.0.total_cmp(&a.0)));

    // There are fewer places than the last asks for.
    for (count, words) in [(1, ""), (7, "num_parts=5 batch_size=1"), (4_000_000_000, "")] {
        let top = predicted(&sandbox, &format!("run --top {count} {words}"));
        let best = Vec::from_iter(
            ranked
                .chunk_by(|a, b| a.1[0] == b.1[0])
                .flat_map(|rows| rows.iter().take(count).zip(1..)),
        );
        assert_eq!(top.len(), best.len());
        let mut found = Vec::from_iter(
            pairs(&top).into_iter().zip(column(&top, "score")).zip(column(&top, "rank")),
        );
        found.sort_by_key(|it| it.0.0[0]);
        for (((pair, score), rank), (expected, place)) in found.into_iter().zip(best) {
            let own = ranked.iter().find(|it| it.1 == pair).expect("it is no known edge");
            assert!(
                (score - expected.0).abs() < 1e-4
                    && (score - own.0).abs() < 1e-4
                    && rank == f64::from(place)
            );
        }
    }
}

#[test]
fn a_source_that_has_every_target_gets_no_rows() {
    let sandbox = Sandbox::new();
    let all = visits().into_iter().chain((0..PLACES).map(|place| [0, place]));
    write(&sandbox, "visits.csv", "user_id,place_id", all);
    sandbox.ok(&format!("train edges=visits.csv {SMALL} --out run"));
    let sources =
        BTreeSet::from_iter(pairs(&predicted(&sandbox, "run --top 3")).into_iter().map(|it| it[0]));
    assert_eq!(sources, (1..USERS).collect());
}

#[test]
fn a_new_source_is_answered_from_its_edges_or_else_by_popularity() {
    let sandbox = trained();
    // User 500 has been to three places of town 1.
    write(
        &sandbox,
        "later.csv",
        "user_id,place_id",
        visits().into_iter().chain([[500, 1], [500, 7], [500, 13]]),
    );
    write(&sandbox, "who.csv", "user_id", [[500], [777], [2]]);
    let rows = predicted(&sandbox, "run edges=later.csv sources=who.csv --top 2");
    assert_eq!(
        cells(&rows, "basis"),
        ["edges", "edges", "popularity", "popularity", "trained", "trained"]
    );
    let found = pairs(&rows);
    assert!(
        found[..2].iter().all(|&[user, place]| user == 500 && place % 6 == 1 && place > 13),
        "{found:?}"
    );
    let visitors = |place| {
        visits().iter().filter(|it| it[1] == place).count()
            + usize::from([1, 7, 13].contains(&place))
    };
    assert_eq!(Some(visitors(found[2][1])), (0..PLACES).map(visitors).max());

    write(&sandbox, "pairs.csv", "place_id,user_id", [[1, 777], [999, 2], [1, 2]]);
    assert!(sandbox.ok("predict run pairs=pairs.csv --out out.csv").1.contains("2 of the ids"));
    let rows = predicted(&sandbox, "run pairs=pairs.csv");
    assert_eq!(pairs(&rows), [[777, 1], [2, 999], [2, 1]]);
    assert_eq!(cells(&rows, "basis"), ["popularity", "popularity", "trained"]);
}

#[test]
fn a_new_source_without_edges_is_answered_from_its_features() {
    let sandbox = super::with_visits(Sandbox::new());
    let users =
        |count| (0..count).map(|user: usize| [user.to_string(), format!("town {}", user % 6)]);
    write(&sandbox, "users.csv", "user_id,home", users(USERS));
    write(&sandbox, "more.csv", "user_id,home", users(USERS + 6));
    sandbox.ok(&format!("train edges=visits.csv nodes=users.csv {SMALL} epochs=60 --out run"));
    let mut rows = predicted(&sandbox, "run nodes=more.csv --top 1");
    let new = rows.split_off(USERS);
    assert_eq!(cells(&new, "basis"), ["features"; 6]);
    assert!(pairs(&new).iter().all(|[user, place]| user % 6 == place % 6), "{new:?}");
}

#[test]
fn similar_nodes_have_the_nearest_rows_of_the_array_and_are_of_one_type() {
    let sandbox = super::with_visits(Sandbox::new());
    sandbox.ok(&format!("train edges=visits.csv {SMALL} task=embed --out run"));
    sandbox.ok("predict run --out z.npy");
    let z = floats(&sandbox.array("z.npy", "<f4", &format!("({}, 16)", USERS + PLACES)));
    let text = sandbox.text("z.ids.csv");
    let ids = Vec::from_iter(
        text.lines().skip(1).map(|line| Vec::from_iter(line.split(',').take(2))).zip(z.chunks(16)),
    );
    let rows = predicted(&sandbox, "run --similar 1");
    assert_eq!(rows.len(), ids.len());
    for (row, score) in rows.iter().zip(column(&rows, "score")) {
        let of = |end: &str| ids.iter().find(|it| it.0 == [&row[end], &row["type"]]).unwrap().1;
        let cosine = |other: &[f32]| {
            f64::from(of("source").iter().zip(other).map(|(a, b)| a * b).sum::<f32>())
        };
        let others = ids.iter().filter(|it| it.0[1] == row["type"] && it.0[0] != row["source"]);
        let best = others.map(|it| cosine(it.1)).fold(-1.0, f64::max);
        assert!(
            (score - best).abs() < 1e-5 && (cosine(of("target")) - best).abs() < 1e-5,
            "{row:?}"
        );
    }
    assert!(pairs(&rows).iter().all(|[a, b]| a % 6 == b % 6));
}

#[test]
fn what_a_model_cannot_answer_is_refused() {
    let sandbox = trained();
    sandbox.save("data", &Graph::chains(30));
    sandbox.ok("train data epochs=1 --out labels");
    write(&sandbox, "odd.csv", "a,b,c", [[1, 2, 3]]);
    write(&sandbox, "gap.csv", "user_id,place_id", [["1", "2"], ["1", ""]]);
    for (words, cause) in [
        ("labels --top 3", "task=link"),
        ("labels pairs=gap.csv", "task=link"),
        ("run --top 0", "from 1"),
        ("run --explain", "--top"),
        ("run --top 3 pairs=gap.csv", "does not go with"),
        ("run pairs=odd.csv", "its columns are"),
        ("run pairs=gap.csv", "has no target"),
        ("run pairs=absent.csv", "absent.csv"),
    ] {
        sandbox.refuses(&format!("predict {words} --out out.csv"), &[cause]);
        assert!(!sandbox.path("out.csv").exists());
    }
    sandbox.refuses("predict run --top 3 --out top.npy", &[".csv"]);
    sandbox.refuses("predict run pairs=gap.csv --out gap.csv", &["gap.csv"]);
}
