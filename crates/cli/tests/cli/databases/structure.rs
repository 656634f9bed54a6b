//! Keys, references and times: declared, inferred and corrected.

use std::fs;

use rusqlite::Connection;
use serde_json::json;

use super::{CHURN, CUSTOMERS, SMALL, Shop, assert_says, date, write};
use crate::support::{Sandbox, chance, number, predicted};

#[test]
fn inferred_keys_give_the_answers_of_declared_ones_in_any_order_of_rows() {
    let mut shop = Shop::new();
    let sandbox = shop.sandbox();
    shop.0.iter_mut().for_each(|table| table.rows.reverse());
    shop.save(&sandbox, "reversed");
    let [declared, inferred, reversed] = ["shop.sqlite", "shop", "reversed"].map(|data| {
        sandbox.ok(&format!("train {data} {CHURN} {SMALL} --out run-{data}"));
        predicted(&sandbox, &format!("run-{data}"))
    });
    assert!(declared.len() == CUSTOMERS && declared == inferred && declared == reversed);
    assert_eq!(predicted(&sandbox, "run-shop shop.sqlite"), declared);
}

#[test]
fn info_counts_the_rows_of_each_table_and_the_edges_of_each_relation() {
    let mut shop = Shop::new();
    let [orders, items] = ["orders", "items"].map(|name| shop.rows(name).len());
    let info = shop.sandbox().last("info shop.sqlite");
    assert_eq!(
        info["node_types"],
        json!({"customers": CUSTOMERS, "items": items, "orders": orders, "products": 80})
    );
    assert_eq!(info["edge_types"]["customers → orders: orders.customer_id"], orders);
    assert_eq!(info["edge_types"]["items → products: reverse of items.product_id"], items);
}

#[test]
fn a_printed_schema_repeats_the_run_and_can_be_corrected() {
    let sandbox = Shop::new().sandbox();
    let (schema, _) = sandbox.ok(&format!("info --schema shop {CHURN}"));
    assert_says(
        &schema,
        &["[tables.orders]", "key = \"id\"", "time = \"placed_at\"", "table = \"customers\""],
    );
    fs::write(sandbox.path("same.toml"), &schema).unwrap();
    fs::write(sandbox.path("other.toml"), schema.replace("time = \"joined\"", "time = \"none\""))
        .unwrap();
    let [plain, same, other, set] =
        ["", "schema=same.toml", "schema=other.toml", "times=customers.none"].map(|words| {
            sandbox.ok(&format!("train shop {CHURN} {SMALL} {words} --out run{}", words.len()));
            sandbox.tensors(&format!("run{}", words.len()))
        });
    assert!(plain == same && plain != other && other == set);
}

/// Games have a key of two columns, two teams and perhaps an earlier game. A goal names its game.
/// `winner` tells which of the two teams has the higher `strength`.
fn league() -> Sandbox {
    let sandbox = Sandbox::with_defaults();
    let strength = |team: usize| chance(1, team);
    let team = |at: usize| {
        format!(
            "T{at},{:.3},{}",
            strength(at),
            if at.is_multiple_of(5) { String::new() } else { format!("T{}", at / 5 * 5) }
        )
    };
    write(&sandbox, "league/teams.csv", "code,strength,parent", (0..200).map(team));
    let game = |at: usize| {
        let [home, away] = [2, 3].map(|stream| (200.0 * chance(stream, at)) as usize);
        format!(
            "{},{},T{home},T{away},{}",
            at / 40,
            at % 40,
            if strength(home) > strength(away) { "home" } else { "away" }
        )
    };
    write(&sandbox, "league/games.csv", "round,slot,home,away,winner", (0..1200).map(game));
    let goal = |at: usize| format!("{},{},{}", at * 7 % 1203 / 40, at * 7 % 1203 % 40, at % 90);
    write(&sandbox, "league/goals.csv", "round,slot,minute", (0..2406).map(goal));
    sandbox
}

#[test]
fn keys_span_columns_and_a_table_refers_to_itself_or_twice_to_another() {
    let sandbox = league();
    let (results, remarks) =
        sandbox.ok("train league label=games.winner num_layers=1 epochs=80 --out run --json");
    assert_says(
        &remarks,
        &[
            "key round+slot",
            "away → teams, home → teams",
            "parent → teams",
            "round+slot → games",
            "left out 6 dangling",
        ],
    );
    // Only weights by relation tell the home team from the other.
    assert!(
        number(&crate::support::json_lines(&results).pop().unwrap()["test"]) > 0.85,
        "{results}"
    );
    let rows = predicted(&sandbox, "run");
    assert!(rows.len() == 1200 && rows[41]["id"] == "1+1");
}

#[test]
fn where_a_reference_or_a_time_is_unclear_the_error_names_the_choices() {
    let sandbox = Sandbox::with_defaults();
    for table in ["clerks", "drivers"] {
        write(
            &sandbox,
            &format!("db/{table}.csv"),
            "id,age",
            (0..90).map(|at| format!("p{at},{}", 20 + at % 37)),
        );
    }
    let trip =
        |at: usize| format!("{at},p{},{},{},{}", at % 90, date(at), date(at + at % 3), at % 2);
    write(&sandbox, "db/trips.csv", "id,who,booked,driven,late", (0..300).map(trip));
    let words = "train db label=trips.late num_layers=1 epochs=1";
    sandbox.refuses(words, &["\"clerks\"", "\"drivers\"", "references=trips.who:"]);
    let words = format!("{words} references=trips.who:drivers");
    sandbox.refuses(&words, &["\"booked\"", "\"driven\"", "times=trips."]);
    assert_says(
        &sandbox.ok(&format!("{words} times=trips.driven")).1,
        &["time driven", "clerks: is not used"],
    );
    sandbox.refuses(&format!("{words} times=trips.left"), &["has no column \"left\""]);
    sandbox.refuses(
        &format!("{words} times=trips.driven keys=trips.who"),
        &["the key \"p0\" has other values"],
    );
}

#[test]
fn names_stay_names_in_queries_and_in_the_report() {
    let sandbox = Sandbox::with_defaults();
    let [parent, child] = [r#""a""; DROP TABLE b; --""#, r#""<img src=x> select""#];
    let sql = format!(
        r#"CREATE TABLE {parent} ("order" integer primary key, "x""y" real);
        CREATE TABLE {child} (id integer primary key, "from" integer references {parent}, kind text);
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 90) INSERT INTO {parent} SELECT i, i * 0.7 FROM n;
        INSERT INTO {child} SELECT "order", 91 - "order", iif("order" > 45, 'a', 'b') FROM {parent};"#
    );
    Connection::open(sandbox.path("odd.db")).unwrap().execute_batch(&sql).unwrap();
    sandbox.ok(&format!("train odd.db label=kind {SMALL} --out run"));
    let report = sandbox.text("run/report.html");
    assert!(!report.contains("<img") && report.matches("<path class=reference").count() == 1);
    assert_says(&report, &["&#60;img src=x&#62; select</text>", "90 rows, predicted"]);
}

#[test]
fn a_folder_with_a_table_of_edges_stays_a_plain_graph() {
    let sandbox = Shop::new().sandbox();
    write(
        &sandbox,
        "shop/edges.csv",
        "source,target",
        (1..CUSTOMERS).map(|id| format!("{id},{}", id + 1)),
    );
    let info = sandbox.last("info shop nodes=customers.csv label=city");
    assert!(info["nodes"] == CUSTOMERS && info["node_types"].is_null(), "{info}");
}

#[test]
fn a_table_is_found_behind_a_prefix_and_a_part_is_played_by_people() {
    let sandbox = Sandbox::with_defaults();
    for table in
        ["auth_user", "order_status", "ticket_status", "olist_products_dataset", "comments"]
    {
        write(
            &sandbox,
            &format!("db/{table}.csv"),
            "id,size",
            (1..90).map(|at| format!("{at},{}", at % 7)),
        );
    }
    let order = |at: usize| format!("{at},{0},{0},{0},{0},{1}", 1 + at % 89, 1 + at % 8);
    write(
        &sandbox,
        "db/shop_order.csv",
        "id,user_id,status_id,product_id,assignee_id,parent_category_id",
        (1..300).map(order),
    );
    let info = sandbox.last("info db");
    let references =
        info["edge_types"].as_object().unwrap().keys().filter(|name| !name.contains("reverse"));
    let mut references = Vec::from_iter(references);
    references.sort();
    assert_eq!(
        references,
        [
            "auth_user → shop_order: shop_order.assignee_id",
            "auth_user → shop_order: shop_order.user_id",
            "olist_products_dataset → shop_order: shop_order.product_id",
            "order_status → shop_order: shop_order.status_id",
        ]
    );
}

#[test]
fn a_time_means_the_same_in_each_of_sqlites_forms_and_an_unknown_form_is_not_passed_over() {
    let sandbox = Shop::new().sandbox();
    let with_times = |name: &str, form: &str| {
        fs::copy(sandbox.path("shop.sqlite"), sandbox.path(name)).unwrap();
        let sql = format!(
            "UPDATE orders SET placed_at = {}",
            form.replace('?', "placed_at || ' 10:30:15.25'")
        );
        Connection::open(sandbox.path(name)).unwrap().execute_batch(&sql).unwrap();
        format!("train {name} {CHURN} {SMALL} --out {name}-run")
    };
    let forms = [
        ("text", "?"),
        ("seconds", "unixepoch(?, 'subsec')"),
        ("millis", "1000 * unixepoch(?, 'subsec')"),
        ("days", "julianday(?)"),
    ];
    for (name, form) in forms {
        sandbox.ok(&with_times(name, form));
        assert!(sandbox.tensors(&format!("{name}-run")) == sandbox.tensors("text-run"), "{name}");
    }
    sandbox.refuses(
        &with_times("weeks", "strftime('week %W of %Y', ?)"),
        &["\"placed_at\" may say when", "times=orders.none"],
    );
}
