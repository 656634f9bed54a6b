//! Real databases, as they were downloaded.

use std::fs;

use rusqlite::{Connection, OpenFlags};

use super::ask::assert_labels;
use super::postgres::Server;
use super::{assert_says, printed};
use crate::accuracy::real_data;
use crate::support::{Sandbox, json_lines, number};

/// The statements that make the same `database` in PostgreSQL, with its types and keys.
fn dump(database: &Connection) -> String {
    let texts = |sql: &str| {
        Vec::<String>::from_iter(
            database
                .prepare(sql)
                .unwrap()
                .query_map([], |row| row.get(0))
                .unwrap()
                .map(Result::unwrap),
        )
    };
    let (mut tables, mut references) = (String::new(), String::new());
    for name in texts("SELECT name FROM sqlite_master WHERE type = 'table'") {
        let columns = |what: &str, rest: &str| {
            texts(&format!("SELECT {what} FROM pragma_table_info('{name}') {rest}"))
        };
        let typed = columns("format('\"%s\" %s', name, replace(replace(type, 'NVAR', 'VAR'), 'DATETIME', 'timestamp'))", "").join(",");
        let key = columns("format('\"%s\"', name)", "WHERE pk > 0 ORDER BY pk").join(",");
        let values = columns("format('quote(%s)', name)", "").join(" || ',' || ");
        let rows = texts(&format!("SELECT '(' || {values} || ')' FROM {name} ORDER BY rowid DESC"))
            .join(",");
        tables += &format!(
            "CREATE TABLE \"{name}\" ({typed}, PRIMARY KEY ({key})); INSERT INTO \"{name}\" VALUES {rows};"
        );
        let statement = format!(
            r#"format('ALTER TABLE "{name}" ADD FOREIGN KEY ("%s") REFERENCES "%s";', "from", "table")"#
        );
        references +=
            &texts(&format!("SELECT {statement} FROM pragma_foreign_key_list('{name}')")).concat();
    }
    tables + &references
}

#[test]
#[ignore = "needs HALOGRAPH_TEST_DATA and PostgreSQL"]
fn chinook_gives_the_labels_of_sql_and_the_same_answers_from_sqlite_and_postgresql() {
    let (sandbox, server) = (Sandbox::with_defaults(), Server::start());
    fs::copy(real_data().join("chinook/Chinook_Sqlite.sqlite"), sandbox.path("shop.sqlite"))
        .unwrap();
    let database =
        Connection::open_with_flags(sandbox.path("shop.sqlite"), OpenFlags::SQLITE_OPEN_READ_ONLY)
            .unwrap();
    server.run(&dump(&database));
    for (data, run) in [("shop.sqlite", "file"), (&server.address("owner"), "server")] {
        printed(
            sandbox
                .command(&format!("train {data} for=Customer within=180d --out {run}"))
                .arg("ask=count(Invoice) = 0"),
            0,
        );
        printed(
            &mut Server::signed_in(sandbox.command(&format!("predict {run} --out {run}.csv"))),
            0,
        );
    }
    assert_eq!(sandbox.text("file.csv").lines().count(), 1 + 59);
    assert_eq!(sandbox.text("file.csv"), sandbox.text("server.csv"));
    let query = "SELECT CustomerId, total(date(InvoiceDate) > ?1 AND date(InvoiceDate) <= date(?1, '+180 days')) = 0
        FROM Invoice GROUP BY CustomerId HAVING min(date(InvoiceDate)) <= ?1 ORDER BY CustomerId";
    ["file", "server"].iter().for_each(|run| assert_labels(&sandbox, run, &database, query));
}

#[test]
#[ignore = "needs HALOGRAPH_TEST_DATA"]
fn the_results_of_formula_1_have_their_times_from_the_races() {
    let sandbox = Sandbox::with_defaults();
    let mut train =
        sandbox.command("train for=drivers within=1y num_layers=1 hidden_channels=16 epochs=30 metric=roc_auc --json");
    let said = printed(
        train.arg(real_data().join("f1")).arg("ask=count(results where positionOrder <= 3) > 0"),
        0,
    );
    assert_says(&said, &["time date+time", "time from races"]);
    let done = json_lines(said.lines().rfind(|line| line.starts_with('{')).unwrap()).remove(0);
    assert!(number(&done["test"]) > 0.95, "{done}");
}
