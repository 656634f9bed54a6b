//! A real PostgreSQL, which each test starts for itself.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use assert_cmd::prelude::*;
use postgres::{Client, NoTls};
use tempfile::TempDir;

use super::{CHURN, SMALL, Shop, assert_says, printed};
use crate::support::predicted;

const PASSWORD: &str = "tr0ub4dor";
/// The server refuses to run as root.
const NOBODY: u32 = 65534;

pub(super) struct Server {
    folder: TempDir,
    port: u16,
}

impl Server {
    /// With TLS, and the user `owner`.
    pub fn start() -> Server {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let server = Server { folder: TempDir::new().unwrap(), port };
        let identity = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
        let files = [
            ("password", PASSWORD.into()),
            ("server.crt", identity.cert.pem()),
            ("server.key", identity.signing_key.serialize_pem()),
        ];
        let owner = (server.folder.path().metadata().unwrap().uid() == 0).then_some(NOBODY);
        for (name, text) in files {
            let path = server.folder.path().join(name);
            fs::write(&path, text).unwrap();
            fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o600))
                .unwrap();
            chown(path, owner, owner).unwrap();
        }
        chown(&server.folder, owner, owner).unwrap();
        let init = "-D data -U owner --pwfile password -A scram-sha-256 -E UTF8 --no-sync";
        server.program("initdb").args(init.split(' ')).assert().success();
        let options = format!(
            "-h 127.0.0.1 -p {port} -k '' -c fsync=off -c ssl=on -c ssl_cert_file=../server.crt -c ssl_key_file=../server.key"
        );
        server
            .program("pg_ctl")
            .args(["start", "-D", "data", "-l", "log", "-o", &options])
            .assert()
            .success();
        server
    }

    /// Debian keeps the server's programs off the path.
    fn program(&self, name: &str) -> Command {
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
        let found = versions
            .map(|entry| entry.unwrap().path().join("bin").join(name))
            .filter(|it| it.exists())
            .max();
        let mut command = Command::new(found.unwrap_or(name.into()));
        let owner = self.folder.path().metadata().unwrap();
        command.current_dir(&self.folder).uid(owner.uid()).gid(owner.gid());
        command
    }

    pub fn address(&self, user: &str) -> String {
        format!("postgresql://{user}:{PASSWORD}@localhost:{}/postgres", self.port)
    }

    pub fn run(&self, sql: &str) {
        Client::connect(&self.address("owner"), NoTls).unwrap().batch_execute(sql).unwrap();
    }

    /// A command that has the password from its environment.
    pub fn signed_in(mut command: Command) -> Command {
        command.env("PGPASSWORD", PASSWORD);
        command
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.program("pg_ctl").args(["stop", "-D", "data", "-m", "immediate"]).output();
    }
}

fn assert_holds_no_password(path: &Path) {
    assert!(!path.to_string_lossy().contains(PASSWORD));
    if path.is_dir() {
        fs::read_dir(path)
            .unwrap()
            .for_each(|entry| assert_holds_no_password(&entry.unwrap().path()));
    } else {
        assert!(!String::from_utf8_lossy(&fs::read(path).unwrap()).contains(PASSWORD), "{path:?}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_user_who_may_only_read_gets_the_answers_of_sqlite_and_the_password_goes_nowhere() {
    let (shop, server) = (Shop::new(), Server::start());
    let sandbox = shop.sandbox();
    server.run(&shop.sql());
    server.run(&format!("CREATE USER reader PASSWORD '{PASSWORD}'; GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader; CREATE TABLE secrets (id integer)"));
    let address = server.address("reader");
    let mut said = String::new();
    for (data, run) in [("shop.sqlite", "file"), (&address, "server")] {
        said += &printed(
            &mut sandbox
                .command(&format!("train {data} {CHURN} effort=quick epochs=10 --out {run}")),
            0,
        );
    }
    assert_eq!(predicted(&sandbox, &format!("server {address}")), predicted(&sandbox, "file"));

    // The run knows its server, and asks for the password.
    assert_says(&printed(&mut sandbox.command("predict server --out a.csv"), 2), &["PGPASSWORD"]);
    said += &printed(&mut Server::signed_in(sandbox.command("predict server --out a.csv")), 0);
    server.run("DELETE FROM items WHERE order_id % 2 = 0");
    said += &printed(&mut Server::signed_in(sandbox.command("predict server --out b.csv")), 0);
    assert_ne!(sandbox.text("a.csv"), sandbox.text("b.csv"));

    for (words, status) in [
        (format!("train {address} {CHURN} {SMALL}"), 0),
        (format!("info {address}"), 0),
        (format!("info --schema {address}"), 0),
        (format!("import {address} {CHURN} --out imported"), 0),
        (format!("train {address}-none {CHURN}"), 2),
        (format!("train {address}?colour=red {CHURN}"), 2),
        (format!("train {address} {address}"), 2),
        (format!("train {}", address.replace("postgresql", "mysql")), 2),
    ] {
        said += &printed(&mut sandbox.command(&words), status);
    }
    assert!(!said.contains(PASSWORD) && !said.contains("secrets"), "{said}");
    assert_holds_no_password(&sandbox.path(""));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_server_is_verified_where_the_address_asks_for_that() {
    let (sandbox, server) = (Shop::new().sandbox(), Server::start());
    server.run(&Shop::new().sql());
    let info = |parameters: &str| {
        sandbox.command(&format!("info {}?{parameters}", server.address("owner")))
    };
    printed(&mut info("sslmode=require"), 0);
    assert_says(&printed(&mut info("sslmode=verify-full"), 2), &["certificate"]);
    printed(
        &mut info(&format!(
            "sslmode=verify-full&sslrootcert={}",
            server.folder.path().join("server.crt").display()
        )),
        0,
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn all_tables_are_of_one_snapshot_while_another_client_writes() {
    let (sandbox, server) = (Shop::new().sandbox(), Server::start());
    server.run(
        "CREATE TABLE a (id serial primary key, x float8); CREATE TABLE b (id serial primary key, a_id integer references a, y float8);
        INSERT INTO a (x) SELECT random() FROM generate_series(1, 20000); INSERT INTO b (a_id, y) SELECT id, x FROM a",
    );
    let mut writer = Client::connect(&server.address("owner"), NoTls).unwrap();
    let mut info = sandbox.command(&format!("info {} --json", server.address("owner")));
    let mut reader = info.stdout(std::process::Stdio::piped()).spawn().unwrap();
    while reader.try_wait().unwrap().is_none() {
        writer.batch_execute("WITH new AS (INSERT INTO a (x) VALUES (1) RETURNING id) INSERT INTO b (a_id, y) SELECT id, 1 FROM new").unwrap();
    }
    let info: serde_json::Value =
        serde_json::from_slice(&reader.wait_with_output().unwrap().stdout).unwrap();
    let rows = &info["node_types"];
    assert!(rows["a"].as_u64() > Some(20_000) && rows["a"] == rows["b"], "{rows}");
}
