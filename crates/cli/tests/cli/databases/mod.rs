//! Databases: several tables, with types and time.

mod ask;
mod postgres;
mod real;
mod runs;
mod structure;
mod time;

use std::fs;
use std::process::Command;

use assert_cmd::prelude::*;
use rusqlite::Connection;

use crate::support::{Sandbox, chance};

/// One small model.
pub const SMALL: &str = "model=relational num_layers=1 hidden_channels=16 epochs=15";
pub const CHURN: &str = "ask=count(orders)=0 for=customers within=60d";
const CUSTOMERS: usize = 150;
const DAYS: usize = 672;

/// In a calendar whose months all have 28 days.
pub fn date(day: usize) -> String {
    format!("{}-{:02}-{:02}", 2021 + day / 336, 1 + day / 28 % 12, 1 + day % 28)
}

#[derive(Clone)]
struct Table {
    name: &'static str,
    /// As `CREATE TABLE` has them. Each starts with its name.
    columns: &'static [&'static str],
    rows: Vec<Vec<String>>,
}

#[derive(Clone)]
pub struct Shop(Vec<Table>);

impl Shop {
    /// Each customer buys at a rate of their own, until they leave. Items have no time of their own.
    pub fn new() -> Shop {
        let [mut customers, mut orders, mut items] = [(); 3].map(|()| Vec::new());
        for customer in 0..CUSTOMERS {
            let joined = (chance(1, customer) * 400.0) as usize;
            let left = joined + (chance(2, customer) * 900.0) as usize;
            let city = ["Lyon", "Oslo", "Pune"][customer % 3];
            customers.push(vec![(customer + 1).to_string(), city.into(), date(joined)]);
            let rate = 0.01 + 0.08 * chance(3, customer);
            for day in (joined..left.min(DAYS)).filter(|&day| chance(100 + customer, day) < rate) {
                let id = orders.len() + 1;
                let total = format!("{:.2}", 5.0 + 90.0 * chance(4, id));
                let channel = ["web", "store", "Web shop", ""][(4.0 * chance(5, id)) as usize];
                orders.push(vec![
                    id.to_string(),
                    (customer + 1).to_string(),
                    date(day),
                    total,
                    channel.into(),
                ]);
                for line in 0..1 + id % 2 {
                    let product = 1 + (80.0 * chance(6 + line, id)) as usize;
                    items.push([id, product, 1 + (id + line) % 4].map(|it| it.to_string()).into());
                }
            }
        }
        let products = (1..=80)
            .map(|id| vec![id.to_string(), format!("{:.2}", 50.0 * chance(8, id))])
            .collect();
        Shop(vec![
            Table {
                name: "customers",
                columns: &["id integer primary key", "city text", "joined date"],
                rows: customers,
            },
            Table {
                name: "products",
                columns: &["id integer primary key", "price numeric"],
                rows: products,
            },
            Table {
                name: "orders",
                columns: &[
                    "id integer primary key",
                    "customer_id integer references customers",
                    "placed_at date",
                    "total numeric",
                    "channel text",
                ],
                rows: orders,
            },
            Table {
                name: "items",
                columns: &[
                    "order_id integer references orders",
                    "product_id integer references products",
                    "quantity integer",
                ],
                rows: items,
            },
        ])
    }

    /// Each table's name, the names of its columns, and its rows.
    pub fn tables(
        &self,
    ) -> impl Iterator<Item = (&'static str, Vec<&'static str>, &[Vec<String>])> {
        let names =
            |table: &Table| table.columns.iter().map(|it| it.split(' ').next().unwrap()).collect();
        self.0.iter().map(move |table| (table.name, names(table), &table.rows[..]))
    }

    fn rows(&mut self, table: &str) -> &mut Vec<Vec<String>> {
        &mut self.0.iter_mut().find(|it| it.name == table).unwrap().rows
    }

    fn save(&self, sandbox: &Sandbox, folder: &str) {
        for (name, columns, rows) in self.tables() {
            let header = columns.join(",");
            write(
                sandbox,
                &format!("{folder}/{name}.csv"),
                &header,
                rows.iter().map(|row| row.join(",")),
            );
        }
    }

    /// What makes it, in SQLite and in PostgreSQL.
    fn sql(&self) -> String {
        let value =
            |cell: &String| if cell.is_empty() { "NULL".into() } else { format!("'{cell}'") };
        let table = |Table { name, columns, rows }: &Table| {
            let rows = rows
                .iter()
                .map(|row| format!("({})", Vec::from_iter(row.iter().map(value)).join(",")));
            format!(
                "CREATE TABLE {name} ({}); INSERT INTO {name} VALUES {};",
                columns.join(","),
                Vec::from_iter(rows).join(",")
            )
        };
        self.0.iter().map(table).collect()
    }

    /// A sandbox that has it as the folder `shop`, and as `shop.sqlite`.
    pub fn sandbox(&self) -> Sandbox {
        let sandbox = Sandbox::with_defaults();
        self.save(&sandbox, "shop");
        Connection::open(sandbox.path("shop.sqlite")).unwrap().execute_batch(&self.sql()).unwrap();
        sandbox
    }
}

fn write(sandbox: &Sandbox, name: &str, header: &str, rows: impl IntoIterator<Item = String>) {
    let path = sandbox.path(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(
        path,
        String::from_iter([header.into()].into_iter().chain(rows).map(|row| row + "\n")),
    )
    .unwrap();
}

/// All that a `command` prints, which must exit with this `status`.
fn printed(command: &mut Command, status: i32) -> String {
    let done = command.assert().code(status);
    String::from_utf8([&done.get_output().stdout[..], &done.get_output().stderr].concat()).unwrap()
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part} is not in: {text}"));
}
