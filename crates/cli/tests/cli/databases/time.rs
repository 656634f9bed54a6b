//! No answer depends on a row that is later than its question.

use std::collections::HashSet;

use super::{CHURN, CUSTOMERS, DAYS, SMALL, Shop, assert_says, date, write};
use crate::support::{Sandbox, chance, column, predicted};

impl Shop {
    /// Rows after the `day` are deleted, changed in every column, or doubled. So are the items of such orders.
    fn with_other_future(mut self, day: usize, seed: usize) -> Shop {
        let draw = |salt: usize, at: usize, count: usize| {
            (chance(1000 * seed + salt, at) * count as f64) as usize
        };
        let later = |salt, at| date(day + 1 + draw(salt, at, 500));
        let mut changed = HashSet::new();
        let mut orders = Vec::new();
        for (at, row) in self.rows("orders").drain(..).enumerate() {
            if row[2] <= date(day) {
                orders.push(row);
                continue;
            }
            changed.insert(row[0].clone());
            for id in [row[0].clone(), format!("9{at:05}")].into_iter().take(draw(0, at, 3)) {
                let [customer, total] =
                    [1 + draw(1, at, CUSTOMERS), draw(2, at, 9999)].map(|it| it.to_string());
                orders.push(vec![id, customer, later(3, at), total, "phone".into()]);
            }
        }
        orders.reverse();
        *self.rows("orders") = orders;
        for (at, row) in
            self.rows("items").iter_mut().enumerate().filter(|it| changed.contains(&it.1[0]))
        {
            [row[1], row[2]] = [1 + draw(4, at, 80), draw(5, at, 50)].map(|it| it.to_string());
        }
        for (at, row) in
            self.rows("customers").iter_mut().enumerate().filter(|it| it.1[2] > date(day))
        {
            (row[1], row[2]) = ("Lima".into(), later(6, at));
        }
        self
    }
}

/// Asks about every customer every 48 days, in `questions.csv`, and returns the day of each question.
fn write_questions(sandbox: &Sandbox) -> Vec<usize> {
    let days = Vec::from_iter((96..DAYS).step_by(48).flat_map(|day| [day; CUSTOMERS]));
    let question = |(at, &day): (usize, &usize)| {
        let split = ["train", "val", "test"][usize::from(day > 300) + usize::from(day > 400)];
        format!("{},{},{:.3},{split}", 1 + at % CUSTOMERS, date(day), chance(3, at % CUSTOMERS))
    };
    write(
        sandbox,
        "questions.csv",
        "customer_id,time,label,split",
        days.iter().enumerate().map(question),
    );
    days
}

/// The answers up to the `day` are within a `tolerance`, and most later ones are not.
#[track_caller]
fn assert_only_later_differ(
    days: &[usize],
    day: usize,
    [ours, theirs]: [&[f64]; 2],
    tolerance: f64,
) {
    let differ = |at: &usize| (ours[*at] - theirs[*at]).abs() > tolerance;
    let first_later = days.partition_point(|&it| it <= day);
    assert_eq!((0..first_later).find(differ), None, "up to day {day}");
    assert!(
        2 * (first_later..days.len()).filter(differ).count() > days.len() - first_later,
        "after day {day}"
    );
}

#[test]
fn other_rows_after_a_time_change_no_answer_up_to_it() {
    let sandbox = Shop::new().sandbox();
    let days = write_questions(&sandbox);
    for (run, words) in [
        ("deep", "num_layers=4 hidden_channels=8 epochs=5 num_parts=5"),
        ("auto", "effort=quick epochs=10"),
    ] {
        sandbox.ok(&format!("train shop questions=questions.csv {words} --out {run}"));
        let plain = column(&predicted(&sandbox, run), "prediction");
        for seed in 0..6 {
            // Every other one is the very day of some questions.
            let day = 96 + 48 * (chance(9, seed) * 9.0) as usize + seed % 2 * 17;
            Shop::new().with_other_future(day, seed).save(&sandbox, "other");
            let other = column(&predicted(&sandbox, &format!("{run} other")), "prediction");
            assert_only_later_differ(&days, day, [&other, &plain], 0.0);
        }
    }
}

#[test]
fn other_rows_after_the_validation_period_train_the_same_model() {
    let sandbox = Shop::new().sandbox();
    let days = write_questions(&sandbox);
    for (seed, words) in
        ["effort=quick epochs=10", "num_layers=3 hidden_channels=8 dropout=0 epochs=8 mode=full"]
            .into_iter()
            .enumerate()
    {
        Shop::new().with_other_future(400, seed).save(&sandbox, "other");
        let [plain, other] = ["shop", "other"].map(|data| {
            sandbox.ok(&format!("train {data} questions=questions.csv {words} --out {data}{seed}"));
            column(&predicted(&sandbox, &format!("{data}{seed}")), "prediction")
        });
        assert_only_later_differ(&days, 400, [&other, &plain], 1e-4);
    }
}

#[test]
fn a_labelled_row_is_predicted_without_later_rows() {
    let sandbox = Shop::new().sandbox();
    let (_, remarks) = sandbox
        .ok("train shop label=orders.total num_layers=3 hidden_channels=8 epochs=3 --out run");
    assert_says(&remarks, &["split by time"]);
    Shop::new().with_other_future(300, 1).save(&sandbox, "other");
    let [plain, other] = ["run", "run other"].map(|words| predicted(&sandbox, words));
    let earlier = Shop::new().rows("orders").clone().into_iter().filter(|row| row[2] <= date(300));
    for row in earlier {
        let [ours, theirs] = [&plain, &other]
            .map(|all| &all.iter().find(|it| it["id"] == row[0]).unwrap()["prediction"]);
        assert_eq!(ours, theirs, "{row:?}");
    }
}

#[test]
fn what_may_be_overwritten_later_is_named_and_a_later_date_is_left_out() {
    let mut shop = Shop::new();
    let orders = shop.rows("orders").clone();
    for row in shop.rows("customers") {
        let last = orders
            .iter()
            .rfind(|order| order[1] == row[0])
            .map_or(row[2].clone(), |order| order[2].clone());
        row.extend([
            if last < date(480) { "x" } else { "y" }.into(),
            ["new", "gold"][row[0].len() % 2].into(),
            last,
        ]);
    }
    shop.0[0].columns = &[
        "id integer primary key",
        "city text",
        "joined date",
        "flag text",
        "status text",
        "seen date",
    ];
    let sandbox = shop.sandbox();
    let (_, remarks) = sandbox.ok(&format!("train shop {CHURN} {SMALL} --out run"));
    let suspects = remarks.lines().find(|line| line.contains("may be overwritten")).unwrap();
    assert_says(suspects, &["customers.flag", "customers.status"]);
    assert!(!suspects.contains("city"), "{suspects}");
    assert_says(&remarks, &["ignored \"seen\", as its dates lie in the future"]);
    assert_says(&sandbox.text("run/report.html"), &["may be overwritten"]);
    let (_, remarks) =
        sandbox.ok(&format!("train shop {CHURN} {SMALL} ignore=customers.flag,customers.status"));
    assert!(!remarks.contains("may be overwritten"), "{remarks}");
    sandbox.refuses(&format!("train shop {CHURN} model=tabular"), &["batch norm", "later"]);
}
