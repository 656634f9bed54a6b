//! Training on links: the defaults, the modes, resuming and the report.

use super::{SMALL, cells, with_visits, write};
use crate::resume::assert_same;
use crate::support::{Sandbox, number, predicted};

#[test]
fn the_defaults_beat_popularity_and_end_on_all_edges() {
    let sandbox = with_visits(Sandbox::with_defaults());
    let done = sandbox.last("train edges=visits.csv task=link cutoff=5 effort=quick --out run");
    assert!(
        number(&done["test"]) > 0.6 && number(&done["baselines"]["popularity"]["test"]) < 0.4,
        "{done}"
    );
    let report = sandbox.text("run/report.html");
    for part in ["recall@5", "popularity", "common neighbours", "<svg", "held-out edges train too"]
    {
        assert!(report.contains(part), "{part}");
    }
    let top = predicted(&sandbox, "run");
    assert_eq!(cells(&top, "rank")[..6], ["1", "2", "3", "4", "5", "1"]);
    assert!(cells(&top, "basis").iter().all(|&basis| basis == "trained"));
    assert_eq!(sandbox.last("train --resume --out run")["test"], done["test"]);
}

#[test]
fn an_extended_run_equals_a_longer_one_in_every_mode() {
    let sandbox = with_visits(Sandbox::new());
    for (at, words) in
        ["mode=exact", "mode=full", "mode=gas", "mode=deferred model=sage"].iter().enumerate()
    {
        let words = format!("train edges=visits.csv {SMALL} num_parts=4 batch_size=1 {words}");
        let done = sandbox.last(&format!("{words} epochs=12 --out whole{at}"));
        assert!(number(&done["ranking"]["test"]["model"]["roc_auc"]) > 0.8, "{words}: {done}");
        sandbox.ok(&format!("{words} epochs=5 --out run{at}"));
        sandbox.ok(&format!("train --resume epochs=12 --out run{at}"));
        assert_same(&sandbox, &format!("whole{at}"), &format!("run{at}"), &[]);
    }
}

#[test]
fn a_warm_start_finds_each_ids_row_in_any_order() {
    let sandbox = super::trained();
    write(&sandbox, "turned.csv", "user_id,place_id", super::visits().into_iter().rev());
    sandbox.ok("train edges=turned.csv weights=run hold_out=false epochs=0 --out again");
    write(&sandbox, "pairs.csv", "user_id,place_id", [[3, 4], [100, 58]]);
    let [first, second] = ["run", "again"].map(|run| {
        crate::support::column(&predicted(&sandbox, &format!("{run} pairs=pairs.csv")), "score")
    });
    assert!(
        first.iter().zip(&second).all(|(a, b)| (a - b).abs() < 1e-4),
        "{first:?} and {second:?}"
    );
}

#[test]
fn ids_in_the_report_stay_text() {
    let sandbox = Sandbox::new();
    let named = super::visits()
        .into_iter()
        .map(|[user, place]| [format!("<u>{user}"), format!("<i>{place}")]);
    write(&sandbox, "visits.csv", "user_id,place_id", named);
    sandbox.ok(&format!("train edges=visits.csv {SMALL} --out run"));
    let report = sandbox.text("run/report.html");
    assert!(report.contains("&#60;i&#62;") && !report.contains("<i>1") && !report.contains("<u>"));
}
