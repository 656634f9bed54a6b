//! What a run on a database learns, and what can be done with it.

use super::{CHURN, CUSTOMERS, SMALL, Shop, assert_says, date, write};
use crate::support::{column, number, predicted};

#[test]
fn one_command_learns_who_leaves_and_predict_asks_about_everyone_now() {
    let mut shop = Shop::new();
    let sandbox = shop.sandbox();
    let done = sandbox.last(&format!("train shop.sqlite {CHURN} metric=roc_auc --out run"));
    assert!(number(&done["test"]) > 0.85, "{done}");
    assert_eq!(sandbox.text("run/report.html").matches("<path class=reference").count(), 4);
    let rows = predicted(&sandbox, "run");
    assert!(
        rows.len() == CUSTOMERS && rows.iter().all(|row| row["time"].starts_with("2022-12-28"))
    );
    let joined = shop.rows("customers").iter().filter(|row| row[2] <= date(200)).count();
    assert_eq!(predicted(&sandbox, &format!("run at={}", date(200))).len(), joined);
}

#[test]
fn answers_are_in_the_order_of_the_questions_and_equal_those_of_at() {
    let sandbox = Shop::new().sandbox();
    sandbox.ok(&format!(
        "train shop ask=sum(orders.total) for=customers within=60d {SMALL} --out run"
    ));
    let questions = [(7, 600), (3, 500), (7, 500), (7, 600), (9999, 600)];
    write(
        &sandbox,
        "few.csv",
        "time,customer_id",
        questions.map(|(id, day)| format!("{},{id}", date(day))),
    );
    let few = predicted(&sandbox, "run questions=few.csv");
    assert_eq!(
        Vec::from_iter(few.iter().map(|row| (row["id"].clone(), row["time"].clone()))),
        questions.map(|(id, day)| (id.to_string(), date(day)))
    );
    let all = predicted(&sandbox, &format!("run at={}", date(500)));
    let [few, all] = [&few, &all].map(|rows| column(rows, "prediction"));
    assert_eq!([few[1], few[2], few[3]], [all[2], all[6], few[0]]);

    write(&sandbox, "bad.csv", "customer_id,time", ["7,2022-01-01".into(), "8,".into()]);
    sandbox.refuses("predict run questions=bad.csv --out x.csv", &["line 3", "needs a time"]);
    write(&sandbox, "serial.csv", "customer_id,time", ["7,44562".into(), "8,44600".into()]);
    sandbox
        .refuses("predict run questions=serial.csv --out x.csv", &["bare numbers", "holds dates"]);
    sandbox.refuses("predict run at=2022 --out x.csv", &["no clear time"]);
    sandbox.refuses("predict run at=soon --out x.csv", &["\"soon\" is no clear time"]);
    std::fs::remove_file(sandbox.path("shop/orders.csv")).unwrap();
    sandbox.refuses("predict run --out x.csv", &["has no table \"orders\""]);
}

#[test]
fn every_mode_trains_and_exact_follows_full_in_any_budget() {
    let sandbox = Shop::new().sandbox();
    let losses = |words: &str| {
        let lines = sandbox.json(&format!("train shop {CHURN} {SMALL} num_layers=3 {words}"));
        Vec::from_iter(lines[..15].iter().map(|line| number(&line["loss"])))
    };
    let full = losses("mode=full");
    for words in ["mode=exact num_parts=6 batch_size=2", "mode=exact memory=64MiB threads=1"] {
        let exact = losses(words);
        assert!(
            exact.iter().zip(&full).all(|(a, b)| (a - b).abs() < 1e-4),
            "{words}: {exact:?}, not {full:?}"
        );
    }
    for words in ["mode=gas num_parts=6 batch_size=2", "mode=deferred num_parts=6 batch_size=2"] {
        let losses = losses(words);
        assert!(losses[14] < 0.8 * losses[0], "{words}: {losses:?}");
    }
}

#[test]
fn a_run_resumes_bit_for_bit_and_an_import_trains_as_its_source() {
    let sandbox = Shop::new().sandbox();
    let words = format!("{SMALL} num_layers=2 num_parts=4 batch_size=2");
    sandbox.ok(&format!("train shop.sqlite {CHURN} {words} --out whole"));
    sandbox.ok(&format!("train shop.sqlite {CHURN} {words} epochs=7 --out halves"));
    assert_says(&sandbox.ok("train --resume --out halves epochs=15").1, &["resuming"]);
    sandbox.ok(&format!("import shop.sqlite {CHURN} --out imported"));
    sandbox.ok(&format!("train imported {words} --out of-import"));
    sandbox.refuses(
        "predict of-import at=2022-01-01 --out x.csv",
        &["is imported", "the database itself"],
    );
    assert_eq!(predicted(&sandbox, "of-import shop.sqlite").len(), CUSTOMERS);
    assert!(
        ["halves", "of-import"].iter().all(|run| sandbox.tensors(run) == sandbox.tensors("whole"))
    );
}

#[test]
fn a_search_ends_in_the_least_memory_that_it_starts_in() {
    let sandbox = Shop::new().sandbox();
    let start = |mib: usize| {
        let words = format!("train shop {CHURN} effort=quick epochs=2 threads=1 memory={mib}MiB");
        sandbox.command(&words).output().unwrap()
    };
    let started = (60..200)
        .step_by(4)
        .map(start)
        .find(|done| String::from_utf8_lossy(&done.stderr).contains("candidate 0"));
    let started = started.unwrap();
    assert!(started.status.success(), "{}", String::from_utf8_lossy(&started.stderr));
}
