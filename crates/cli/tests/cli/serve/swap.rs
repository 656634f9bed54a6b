//! A newly trained model takes the place of the served one.

use std::fs;
use std::io::{BufRead, BufReader};
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::mirror::{Dice, Expected, Payments};
use super::{PREDICT, PUT, Server, input, request, wait_until};

#[test]
fn a_model_of_the_live_graph_is_served_without_a_dropped_request() {
    let (sandbox, mut tables) = Payments::trained("");
    let server = Server::new(&sandbox, "run --live live");
    let dice = &mut Dice(3, 0);
    for body in (0..10).map(|_| tables.clone().additions(dice)).collect::<Vec<_>>() {
        server.ok(PUT, &body);
        tables.put(&body);
    }
    let settings = "label=group model=sage epochs=5 hidden_channels=16";
    sandbox.ok(&format!("train {} {settings} --out of-files", tables.save(&sandbox, "now")));
    sandbox.ok(&format!("train live {settings} --out of-live"));
    assert_eq!(sandbox.tensors("of-live"), sandbox.tensors("of-files"));

    let is_done = AtomicBool::new(false);
    let going = || !is_done.load(Ordering::SeqCst);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while going() {
                server.ok(PREDICT, &json!({ "nodes": [{ "id": "new" }], "edges": [{ "payer": "new", "payee": "a1" }] }));
                assert_eq!(server.infer(&request(&[input("node_ids", json!(["a1"]))], &[])).status, 200);
            }
        });
        scope.spawn(|| {
            for at in (0..).take_while(|_| going()) {
                let body = json!({ "edges": [{ "payer": format!("a{}", at % 150), "payee": format!("a{}", dice.below(150)) }] });
                server.ok(PUT, &body);
                tables.put(&body);
            }
        });
        fs::rename(sandbox.path("run"), sandbox.path("old")).unwrap();
        fs::rename(sandbox.path("of-live"), sandbox.path("run")).unwrap();
        let swap = scope.spawn(|| wait_until(|| server.status()["model"] == "sage")).join();
        is_done.store(true, Ordering::SeqCst);
        swap.unwrap();
    });
    server.catch_up();
    let answer = server.ok(PREDICT, &json!({ "ids": tables.nodes.cells("id") }));
    Expected::new(&sandbox, &format!("run {}", tables.save(&sandbox, "now")), &["id"]).check(
        &answer["predictions"],
        1e-4,
        "swapped",
    );
}

#[test]
fn a_hangup_reads_the_data_again_and_a_damaged_model_is_not_taken() {
    let (sandbox, mut tables) = Payments::trained("");
    let mut server = Server::new(&sandbox, "run");
    tables.put(&json!({ "nodes": [{ "id": "new", "age": 31 }] }));
    tables.save(&sandbox, "data");
    server.signal("HUP");
    wait_until(|| server.status()["version"] == 2);
    let answer = server.ok(PREDICT, &json!({ "ids": ["new"] }));

    fs::write(sandbox.path("run/model.safetensors"), "half a file").unwrap();
    server.signal("HUP");
    let mut remarks =
        BufReader::new(server.child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(remarks.any(|line| line.contains("still serving the earlier model")));
    assert_eq!(server.ok(PREDICT, &json!({ "ids": ["new"] })), answer);
}

#[test]
fn a_live_graph_trains_with_its_directions_and_its_task_unless_told_otherwise() {
    let (sandbox, _) = Payments::trained("directed=true");
    sandbox.ok("train data task=link epochs=2 --out of-links");
    drop([
        Server::new(&sandbox, "run --live live"),
        Server::new(&sandbox, "of-links --live links"),
    ]);
    for (words, setting) in [
        ("live", "directed=true"),
        ("live directed=false", "directed=false"),
        ("links", "task=link"),
    ] {
        let (results, remarks) = sandbox.ok(&format!("train {words} epochs=2"));
        assert!((results + &remarks).contains(setting), "{words}");
    }
}
