//! No acknowledged change is lost, and none is half applied.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use super::mirror::{Dice, Expected, Payments};
use super::{AS_JSON, PREDICT, PUT, REMOVE, Server};
use crate::support::{Sandbox, number};

const NODES: usize = 3;

/// Three nodes in a chain that hangs on a stored one. A long `group` fills the log, so that it is folded in often.
fn change(at: usize, padding: usize) -> Value {
    let id =
        |node: usize| if node == 0 { format!("a{}", at % 150) } else { format!("n{at}-{node}") };
    let nodes = (1..=NODES)
        .map(|node| json!({ "id": id(node), "age": at % 50, "group": "x".repeat(padding) }));
    let edges = (0..NODES).map(|node| json!({ "payer": id(node), "payee": id(node + 1) }));
    json!({ "nodes": Value::from_iter(nodes), "edges": Value::from_iter(edges) })
}

/// The changes that a `server` has, all of them whole, beside the nodes and edges that it `began` with.
#[track_caller]
fn stored(server: &Server, began: &Value) -> usize {
    let status = server.status();
    let [nodes, edges] =
        ["nodes", "edges"].map(|name| (number(&status[name]) - number(&began[name])) as usize);
    assert!(nodes % NODES == 0 && edges == 2 * nodes, "{status} after {began}");
    nodes / NODES
}

/// Whether a server that may be killed has acknowledged a change.
fn acknowledges(address: &str, body: &Value) -> bool {
    let body = body.to_string();
    let exchange = |mut stream: TcpStream| {
        write!(
            stream,
            "{PUT} HTTP/1.1\r\nConnection: close\r\n{AS_JSON}Content-Length: {}\r\n\r\n{body}",
            body.len()
        )?;
        let mut line = [0; 12];
        stream.read_exact(&mut line).map(|()| assert_eq!(&line, b"HTTP/1.1 200"))
    };
    TcpStream::connect(address).and_then(exchange).is_ok()
}

#[test]
fn kills_at_random_moments_lose_nothing() {
    let (sandbox, mut tables) = Payments::trained("");
    let began = Server::new(&sandbox, "run").status();
    let dice = &mut Dice(1, 0);
    let mut acknowledged = 0;
    for kill in 0..210 {
        if kill % 20 == 0 {
            // While it copies the tables, folds the log in, or loads.
            let mut command = sandbox.command("serve run --live live --port 0");
            let mut starting = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            std::thread::sleep(Duration::from_micros(dice.below(40_000) as u64));
            assert_eq!(starting.kill().and_then(|()| starting.wait()).unwrap().code(), None);
        }
        let server = Server::new(&sandbox, "run --live live");
        let found = stored(&server, &began);
        assert!(
            (acknowledged..=acknowledged + 1).contains(&found),
            "{found} of {acknowledged}, after {kill} kills"
        );
        let (address, padding) = (server.address.clone(), if kill % 10 == 0 { 60_000 } else { 1 });
        // What got no answer is sent again.
        let writer = std::thread::spawn(move || {
            (acknowledged..).find(|&at| !acknowledges(&address, &change(at, padding)))
        });
        std::thread::sleep(Duration::from_micros(dice.below(if padding > 1 {
            150_000
        } else {
            15_000
        }) as u64));
        drop(server);
        acknowledged = writer.join().unwrap().unwrap();
    }
    let server = Server::new(&sandbox, "run --live live");
    server.ok(PUT, &change(acknowledged, 1));
    assert!(acknowledged > 0);
    for body in (0..=acknowledged).map(|at| change(at, 1)) {
        tables.nodes.rows.extend_from_slice(body["nodes"].as_array().unwrap());
        tables.edges.rows.extend_from_slice(body["edges"].as_array().unwrap());
    }
    server.catch_up();
    let answer = server.ok(PREDICT, &json!({ "ids": tables.nodes.cells("id") }));
    Expected::new(&sandbox, &format!("run {}", tables.save(&sandbox, "now")), &["id"]).check(
        &answer["predictions"],
        1e-4,
        "kills",
    );
}

#[test]
fn a_full_disk_refuses_changes_whole_and_answers_go_on() {
    let (sandbox, _) = Payments::trained("");
    let began = Server::new(&sandbox, "run --live live").status();
    let mut acknowledged = 0;
    for blocks in [200, 777, 3000] {
        let server =
            Server::start(&mut sandbox.limited(blocks, true, "serve run --live live --port 0"));
        let before = acknowledged;
        let refusal = loop {
            match server.json(PUT, &change(acknowledged, 3000)) {
                reply if reply.status == 200 => acknowledged += 1,
                reply => break reply,
            }
        };
        refusal.refuses(507, "nothing is stored");
        assert!(acknowledged > before);
        assert_eq!(stored(&server, &began), acknowledged);
        server.ok(PREDICT, &json!({ "ids": [format!("n{}-1", acknowledged - 1)] }));
        server
            .json(PREDICT, &json!({ "ids": [format!("n{acknowledged}-1")] }))
            .refuses(400, "no node");
        drop(server);
        assert_eq!(stored(&Server::new(&sandbox, "run --live live"), &began), acknowledged);
    }
}

#[test]
fn a_request_with_one_bad_row_changes_nothing_and_a_repeat_does_no_harm() {
    let (sandbox, _) = Payments::trained("");
    let server = Server::new(&sandbox, "run --live live");
    let began = server.status();
    let mut body = change(0, 1);
    body["edges"][2]["payee"] = "nobody".into();
    server.json(PUT, &body).refuses(400, "edges[2].payee");
    assert_eq!(stored(&server, &began), 0);
    for (route, count) in [(PUT, 1), (PUT, 1), (REMOVE, 0), (REMOVE, 0)] {
        server.ok(route, &change(0, 1));
        assert_eq!(stored(&server, &began), count);
    }
}

#[test]
fn a_live_folder_has_one_server_and_a_version() {
    let (sandbox, _) = Payments::trained("");
    sandbox.refuses("serve run --live data --port 0", &["data", "not empty"]);
    let server = Server::new(&sandbox, "run --live live");
    sandbox.refuses("serve run --live live --port 0", &["another server"]);
    drop(server);
    let log = rusqlite::Connection::open(sandbox.path("live/log.sqlite")).unwrap();
    assert_eq!(log.pragma_query_value(None, "user_version", |row| row.get(0)), Ok(1));
    log.pragma_update(None, "user_version", 2).unwrap();
    sandbox.refuses("serve run --live live --port 0", &["newer format 2"]);
    sandbox.refuses("predict run live --out out.csv", &["newer format 2"]);
}

#[test]
fn changes_that_leave_tables_which_cannot_be_read_do_not_keep_the_server_from_starting() {
    let sandbox = Sandbox::new();
    let files = Payments::new(&["age", "group"], &[], &mut Dice(0, 0)).save(&sandbox, "data");
    let rows = (0..60).map(|at| {
        format!(
            "a{at},{},{}\n",
            at % 7,
            if at % 5 == 0 { String::new() } else { (at % 9).to_string() }
        )
    });
    std::fs::write(
        sandbox.path("some.csv"),
        format!("id,first,second\n{}", String::from_iter(rows)),
    )
    .unwrap();
    sandbox.ok(&format!("train {files} features=some.csv label=group epochs=2 --out run"));
    let gone = Value::from_iter((0..60).map(|at| json!({ "id": format!("a{at}") })));
    // The first gives a node a part of a row of features, and the second leaves no such row.
    let partial = json!({ "nodes": [{ "id": "a99", "first": 3 }] });
    for (route, body) in [(PUT, &partial), (REMOVE, &json!({ "nodes": gone })), (REMOVE, &partial)]
    {
        let answer = |server: &Server| {
            server.catch_up();
            let id = if route == PUT { "a99" } else { "a100" };
            number(&server.ok(PREDICT, &json!({ "ids": [id] }))["predictions"][0]["probability"])
        };
        let server = Server::new(&sandbox, "run --live live");
        server.ok(route, body);
        let before = answer(&server);
        drop(server);
        assert!(
            (answer(&Server::new(&sandbox, "run --live live")) - before).abs() < 1e-5,
            "{route}"
        );
    }
}
