//! After random changes of a database, the answers are those of a fresh `predict` on its changed tables.

use serde_json::{Value, json};

use super::mirror::{Dice, Expected, Table, items};
use super::{PREDICT, PUT, RECOMMEND, REMOVE, Server};
use crate::databases::{CHURN, Shop, date};
use crate::support::Sandbox;

const SMALL: &str = "hidden_channels=16 epochs=4";

/// The customers, products, orders and items of the [`Shop`].
#[derive(Clone)]
struct Tables([Table; 4]);

impl Tables {
    fn new() -> Self {
        let table = |(name, columns, rows): (_, Vec<&'static str>, &[Vec<String>])| {
            let cell = |text: &String| text.parse().unwrap_or_else(|_| json!(text));
            let row = |cells: &Vec<String>| {
                Value::from_iter(columns.iter().copied().zip(cells.iter().map(cell)))
            };
            let identifying = if columns[0] == "id" { 1 } else { columns.len() };
            Table { name, identifying, rows: rows.iter().map(row).collect(), columns }
        };
        Self(Vec::from_iter(Shop::new().tables().map(table)).try_into().ok().unwrap())
    }

    fn save(&self, sandbox: &Sandbox, folder: &'static str) -> &'static str {
        self.0.iter().for_each(|table| table.save(sandbox, folder));
        folder
    }

    /// A customer, who may be new, with a new order; and new cells for a product and an earlier order.
    fn additions(&self, dice: &mut Dice) -> Value {
        let [customers, products, orders, _] = &self.0;
        let next =
            |table: &Table| table.cells("id").iter().filter_map(Value::as_u64).max().unwrap() + 1;
        let any = |table: &Table, dice: &mut Dice| dice.pick(&table.rows)["id"].clone();
        let mut customer =
            json!({ "id": any(customers, dice), "city": dice.pick(&["Lyon", "Oslo", "Pune"]) });
        if dice.below(2) == 0 {
            (customer["id"], customer["joined"]) =
                (next(customers).into(), date(dice.below(600)).into());
        }
        let order = json!({
            "id": next(orders), "customer_id": customer["id"], "placed_at": date(500 + dice.below(170)),
            "total": dice.below(90), "channel": dice.pick(&["web", "store"]),
        });
        let mut earlier = json!({ "id": any(orders, dice), "total": dice.below(90) });
        if dice.below(2) == 0 {
            (earlier["customer_id"], earlier["placed_at"]) =
                (any(customers, dice), date(400 + dice.below(270)).into());
        }
        let item = json!({ "order_id": order["id"], "product_id": any(products, dice), "quantity": 1 + dice.below(4) });
        let product = json!({ "id": any(products, dice), "price": dice.below(50) });
        json!({ "rows": { "customers": [customer], "products": [product], "orders": [order, earlier], "items": [item] } })
    }

    /// An item, and an order with all of its own.
    fn removals(&self, dice: &mut Dice) -> Value {
        let [.., orders, lines] = &self.0;
        let order = dice.pick(&orders.rows)["id"].clone();
        let own = lines.rows.iter().filter(|row| row["order_id"] == order).cloned();
        json!({ "rows": { "orders": [{ "id": order }], "items": Value::from_iter(own.chain([dice.pick(&lines.rows)])) } })
    }

    fn change(&mut self, body: &Value, change: fn(&mut Table, &Value)) {
        for table in &mut self.0 {
            items(&body["rows"][table.name]).iter().for_each(|row| change(table, row));
        }
    }

    /// Makes a few changes, here and on the `server`.
    fn change_beside(&mut self, server: &Server, dice: &mut Dice) {
        for _ in 0..8 {
            let (route, body) = if dice.below(3) == 0 {
                (REMOVE, self.removals(dice))
            } else {
                (PUT, self.additions(dice))
            };
            (0..1 + dice.below(2)).for_each(|_| _ = server.ok(route, &body));
            self.change(&body, if route == PUT { Table::put } else { Table::remove });
        }
        server.catch_up();
    }
}

/// With `are_questions`, each customer is asked about at a time of their own.
fn check(seed: usize, train: &str, are_questions: bool, tolerance: f64) {
    let (mut tables, sandbox, dice) = (Tables::new(), Sandbox::with_defaults(), &mut Dice(seed, 0));
    sandbox.ok(&format!("train {} {train} --out run", tables.save(&sandbox, "shop")));
    let compare = |server: &Server, tables: &Tables, mut body: Value, dice: &mut Dice| {
        let ids = tables.0[0].cells("id");
        let rows = Vec::from_iter(
            ids.iter().map(|id| json!({ "id": id, "time": date(560 + dice.below(130)) })),
        );
        Table { name: "asked", columns: vec!["id", "time"], identifying: 2, rows: rows.clone() }
            .save(&sandbox, ".");
        let (field, asked, words) = if are_questions {
            ("questions", rows, "questions=asked.csv")
        } else {
            ("ids", ids, "")
        };
        let case = format!("{train}, with {body}");
        body[field] = asked.into();
        let expected = Expected::new(
            &sandbox,
            &format!("run {} {words}", tables.save(&sandbox, "now")),
            &["id"],
        );
        expected.check(&server.ok(PREDICT, &body)["predictions"], tolerance, &case);
        (expected, words)
    };
    for _ in 0..2 {
        let server = Server::new(&sandbox, "run --live live");
        let (body, mut tried) = (tables.additions(dice), tables.clone());
        tried.change(&body, Table::put);
        compare(&server, &tried, body, dice);
        tables.change_beside(&server, dice);
        let (expected, words) = compare(&server, &tables, json!({}), dice);
        expected.check_same(&Expected::new(&sandbox, &format!("run live {words}"), &["id"]), train);
    }
}

#[test]
fn of_questions() {
    for (seed, model) in
        ["model=relational", "model=relational trees=true", "model=gcn"].into_iter().enumerate()
    {
        check(seed, &format!("{CHURN} {SMALL} {model}"), true, 1e-4);
    }
}

#[test]
fn of_a_column_with_and_without_time() {
    check(10, &format!("label=customers.city model=relational {SMALL}"), false, 1e-4);
    check(
        11,
        &format!("label=customers.city times=customers.none model=relational num_layers=3 {SMALL}"),
        false,
        1e-4,
    );
}

#[test]
fn of_the_default_model() {
    check(20, &format!("{CHURN} effort=quick"), true, 0.01);
    check(21, "label=customers.city times=customers.none effort=quick", false, 0.01);
}

#[test]
fn of_links() {
    let (mut tables, sandbox) = (Tables::new(), Sandbox::new());
    sandbox.ok(&format!(
        "train {} link=items source=customers {SMALL} --out run",
        tables.save(&sandbox, "shop")
    ));
    let server = Server::new(&sandbox, "run --live live");
    tables.change_beside(&server, &mut Dice(30, 0));
    let expected = Expected::new(
        &sandbox,
        &format!("run {} --top 99", tables.save(&sandbox, "now")),
        &["source", "target"],
    );
    let answer = server.ok(RECOMMEND, &json!({ "ids": tables.0[0].cells("id"), "top": 99 }));
    expected.check(&answer["recommendations"], 1e-4, "links");
}

#[test]
fn a_row_that_names_nothing_or_has_no_time_is_refused_by_its_place() {
    let sandbox = Shop::new().sandbox();
    sandbox.ok(&format!("train shop.sqlite {CHURN} model=relational {SMALL} --out run"));
    let server = Server::new(&sandbox, "run");
    for (body, cause) in [
        (json!({ "ids": [1, 9999] }), "ids[1]"),
        (json!({ "questions": [{ "id": 1, "time": "soon" }] }), "questions[0].time"),
        (json!({ "ids": [1], "rows": { "sales": [] } }), "rows.sales"),
        (
            json!({ "ids": [1], "rows": { "orders": [{ "id": 9999, "customer_id": 9999 }] } }),
            "rows.orders[0].customer_id",
        ),
        (
            json!({ "ids": [1], "rows": { "orders": [{ "id": 1, "placed_at": "soon" }] } }),
            "rows.orders[0].placed_at",
        ),
        (json!({ "nodes": [] }), "rows"),
    ] {
        server.json(PREDICT, &body).refuses(400, cause);
    }
    let expected = Expected::new(&sandbox, "run", &["id"]);
    expected.check_some(
        &server.ok(PREDICT, &json!({ "ids": [1, 2, 3] }))["predictions"],
        1e-4,
        "at the last time",
    );
}

#[test]
fn a_question_without_a_time_follows_the_latest_row_both_ways() {
    let sandbox = Shop::new().sandbox();
    sandbox.ok(&format!("train shop {CHURN} model=relational {SMALL} --out run"));
    let server = Server::new(&sandbox, "run --live live");
    let order = |day: usize| json!({ "rows": { "orders": [{ "id": 9999, "customer_id": 1, "placed_at": date(day) }] } });
    // The third is so late that it is taken for a slip.
    for (route, day) in [(PUT, 690), (PUT, 740), (PUT, 3000), (PUT, 700), (REMOVE, 700)] {
        server.ok(route, &order(day));
        let answer = server.ok(PREDICT, &json!({ "ids": [1, 2] }));
        Expected::new(&sandbox, "run live", &["id"]).check_some(
            &answer["predictions"],
            1e-4,
            &date(day),
        );
    }
    // The live graph knows what was asked.
    sandbox.ok(&format!("train live model=relational {SMALL} --out next"));
    assert_eq!(sandbox.tensors("next"), sandbox.tensors("run"));
}
