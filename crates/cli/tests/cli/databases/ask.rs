//! The labels of `ask=`, against SQLite's answers.

use rusqlite::Connection;

use super::{CHURN, Shop, assert_says, printed};
use crate::support::Sandbox;

/// Compares a run's questions with a `query` for the id and the label of each at the time `?1`.
#[track_caller]
pub(super) fn assert_labels(sandbox: &Sandbox, run: &str, database: &Connection, query: &str) {
    let text = sandbox.text(&format!("{run}/questions.csv"));
    let rows = Vec::from_iter(text.lines().skip(1).map(|line| Vec::from_iter(line.split(','))));
    let times = Vec::from_iter(rows.chunk_by(|a, b| a[1] == b[1]));
    assert!(times.len() >= 5 && rows.len() > 100, "{query}");
    let mut query = database.prepare(query).unwrap();
    for ours in times {
        let theirs =
            query.query_map([&ours[0][1][..10]], |row| <(i64, f64)>::try_from(row)).unwrap();
        let theirs = Vec::from_iter(theirs.map(Result::unwrap));
        assert_eq!(ours.len(), theirs.len(), "{query:?} at {}", ours[0][1]);
        for (row, (id, label)) in ours.iter().zip(theirs) {
            let ours = row[2].parse().unwrap_or(f64::from(row[2] == "true"));
            assert!(
                row[0] == id.to_string() && (ours - label).abs() < 1e-3,
                "{query:?}: {row:?}, not {id} and {label}"
            );
        }
    }
}

#[test]
fn labels_are_those_of_an_sql_query() {
    let sandbox = Shop::new().sandbox();
    let database = Connection::open(sandbox.path("shop.sqlite")).unwrap();
    let orders = "FROM orders WHERE";
    let items = "FROM items JOIN orders ON orders.id = order_id WHERE";
    for (number, (ask, label)) in [
        ("count(orders) = 0", format!("count(*) = 0 {orders}")),
        ("COUNT(orders.channel)", format!("count(channel) {orders}")),
        (
            "sum(orders.total where channel = 'web')",
            format!("total(total) {orders} channel = 'web' AND"),
        ),
        ("mean(orders.total) >= 50", format!("avg(total) >= 50 {orders}")),
        (
            "min(orders.total where not channel in ('web', 'store'))",
            format!("min(total) {orders} NOT channel IN ('web', 'store') AND"),
        ),
        (
            "max(orders.total where channel ilike 'web%' or channel is null)",
            format!("max(total) {orders} (channel LIKE 'web%' OR channel IS NULL) AND"),
        ),
        (
            "sum(items.quantity where quantity between 2 and 3) > 2",
            format!("total(quantity) > 2 {items} quantity BETWEEN 2 AND 3 AND"),
        ),
    ]
    .into_iter()
    .enumerate()
    {
        let mut train = sandbox.command(&format!(
            "train shop.sqlite for=customers within=45d num_layers=1 epochs=1 --out {number}"
        ));
        assert_says(&printed(train.arg(format!("ask={ask}")), 0), &["questions about customers"]);
        let window =
            "customer_id = customers.id AND placed_at > ?1 AND placed_at <= date(?1, '+45 days')";
        let query = format!(
            "SELECT id, (SELECT {label} {window}) AS label FROM customers WHERE joined <= ?1 AND label IS NOT NULL ORDER BY id"
        );
        assert_labels(&sandbox, &number.to_string(), &database, &query);
    }
}

#[test]
fn the_last_window_ends_with_the_data_and_the_sets_follow_each_other() {
    let sandbox = Shop::new().sandbox();
    let (_, remarks) = sandbox.ok(&format!("train shop {CHURN} num_layers=1 epochs=1 --out run"));
    let text = sandbox.text("run/questions.csv");
    let rows = Vec::from_iter(text.lines().skip(1).map(|line| Vec::from_iter(line.split(','))));
    let churned = rows.iter().filter(|row| row[2] == "true").count();
    assert_says(&remarks, &[&format!("made {} questions", rows.len()), &format!("{churned} (")]);
    let mut sets = Vec::from_iter(rows.iter().map(|row| (row[1], row[3])));
    sets.dedup();
    assert!(sets.is_sorted_by(|a, b| a.0 < b.0), "{sets:?}");
    // The last order is of 2022-12-28.
    assert_eq!(sets.last().map(|it| &it.0[..10]), Some("2022-10-29"));
    sets.dedup_by_key(|it| it.1);
    assert_eq!(Vec::from_iter(sets.iter().map(|it| it.1)), ["train", "val", "test"]);
}

#[test]
fn a_condition_is_never_run_as_sql_and_a_mistake_is_named() {
    let sandbox = Shop::new().sandbox();
    let before = sandbox.read("shop.sqlite");
    for (ask, cause) in [
        ("count(orders where 1 = 1); drop table orders; --", "cannot be read"),
        ("count(orders where total > (select 1))", "is not understood"),
        ("count(orders where load_extension('x') = 1)", "is not understood"),
        ("count(orders where channel = web)", "single quotes"),
        ("count(orders where placed_at > '01/02/2022')", "two readings"),
        ("count(order_lines)", "the tables are"),
        ("sum(orders)", "name a column"),
        ("sum(orders.channel)", "holds no numbers"),
        ("median(orders.total)", "must start with"),
        ("count(products)", "no path of references"),
        ("count(orders) > 1000", "nothing to learn"),
    ] {
        let mut train = sandbox.command("train shop.sqlite for=customers within=60d");
        assert_says(&printed(train.arg(format!("ask={ask}")), 2), &[cause]);
    }
    sandbox.refuses(
        "train shop ask=count(orders) for=customers within=1y",
        &["within", "holds 1 such"],
    );
    sandbox.refuses("train shop ask=count(orders) for=customers", &["within=30d"]);
    sandbox.refuses("train shop ask=count(orders) within=30d", &["for=TABLE"]);
    sandbox.refuses("train shop.sqlite", &["label=TABLE.COLUMN", "ask="]);
    assert_eq!(sandbox.read("shop.sqlite"), before);
}
