//! Requests with rows in plain JSON: what is answered, what is refused, and how it is described.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::mirror::{Dice, Expected, Payments, items};
use super::{PREDICT, PUT, RECOMMEND, REMOVE, Server, input, request};
use crate::links::{SMALL, with_visits};
use crate::sequences::ordered;
use crate::support::{Sandbox, number};

#[test]
fn a_wrong_column_type_or_id_is_named_with_its_row() {
    let (sandbox, _) = Payments::trained("");
    let server = Server::new(&sandbox, "run");
    let second = |row: Value| json!({ "nodes": [{ "id": "fine" }, row] });
    for (body, cause) in [
        (second(json!({ "id": "new", "aeg": 3 })), "nodes[1].aeg: is no column"),
        (second(json!({ "id": "new", "age": "old" })), "nodes[1].age: \"old\" is not a number"),
        (second(json!({ "id": "new", "age": [1, 2] })), "nodes[1].age"),
        (second(json!({ "id": "new", "plan": ["free"] })), "nodes[1].plan"),
        (second(json!({ "age": 3 })), "nodes[1].id: is missing"),
        (second(json!(["new", 3])), "nodes[1]: must be an object"),
        (
            json!({ "ids": ["a1"], "edges": [{ "source": "a1", "target": "nobody" }] }),
            "edges[0].target: \"nobody\" is no node",
        ),
        (json!({ "ids": ["a1", "nobody"] }), "ids[1]: \"nobody\" is no node"),
        (json!({ "ids": [["a1"]] }), "ids[0]"),
        (json!({ "ids": "a1" }), "ids: must be a list"),
        (json!({ "rows": {} }), "rows: is no field"),
        (json!({}), "asks about nothing"),
        (json!([]), "must be an object"),
    ] {
        server.json(PREDICT, &body).refuses(400, cause);
    }
    server.ask(PREDICT, "", b"{\"ids\": [").refuses(400, "no JSON");
    server.json(RECOMMEND, &json!({ "ids": ["a1"] })).refuses(400, "task=link");

    let answer = server.ok(PREDICT, &second(json!({ "id": 7, "plan": "gold" })));
    assert_eq!(
        Vec::from_iter(items(&answer["predictions"]).iter().map(|row| &row["id"])),
        [&json!("fine"), &json!(7)]
    );
    assert!(answer["warnings"][0].as_str().unwrap().starts_with("nodes[1].plan"), "{answer}");
}

#[test]
fn openapi_has_the_columns_of_this_model() {
    let (sandbox, _) = Payments::trained("");
    let described = Server::new(&sandbox, "run --live live").get("/openapi.json").json();
    let names = |value: &Value| BTreeSet::from_iter(value.as_object().unwrap().keys().cloned());
    let body =
        &described["paths"]["/v1/predict"]["post"]["requestBody"]["content"]["application/json"];
    let [nodes, edges] =
        ["nodes", "edges"].map(|name| &body["schema"]["properties"][name]["items"]);
    assert_eq!(
        names(&nodes["properties"]),
        ["id", "age", "group", "plan"].map(String::from).into()
    );
    assert_eq!(items(&nodes["properties"]["plan"]["examples"]).len(), 3);
    assert_eq!(edges["required"], json!(["payer", "payee"]));
    assert_eq!(names(&described["paths"]["/v1/rows"]), ["delete", "post"].map(String::from).into());
    assert!(
        Server::new(&sandbox, "run").get("/openapi.json").json()["paths"]["/v1/rows"].is_null()
    );
}

#[test]
fn only_a_request_that_reaches_a_hub_takes_the_slow_lane() {
    let mut tables = Payments::new(&["age", "plan", "group"], &[], &mut Dice(0, 0));
    for at in 0..3000 {
        tables.nodes.rows.push(json!({ "id": format!("fan{at}"), "age": at % 50 }));
        tables.edges.rows.push(json!({ "payer": format!("fan{at}"), "payee": "hub" }));
    }
    tables.nodes.rows.push(json!({ "id": "hub" }));
    let sandbox = Sandbox::new();
    sandbox.ok(&format!(
        "train {} label=group num_layers=3 epochs=3 --out run",
        tables.save(&sandbox, "data")
    ));
    let server = Server::new(&sandbox, "run max_work=20000");
    for (neighbour, slow) in [("a1", 0.0), ("hub", 1.0)] {
        let body = json!({ "nodes": [{ "id": "new", "age": 31 }], "edges": [{ "payer": "new", "payee": neighbour }] });
        let expected = Expected::new(
            &sandbox,
            &format!("run {}", tables.with(&body).save(&sandbox, "now")),
            &["id"],
        );
        expected.check_some(&server.ok(PREDICT, &body)["predictions"], 1e-4, neighbour);
        assert_eq!(server.metric("slow_requests_total"), slow);
    }
}

#[test]
fn a_change_shows_in_the_next_answer_and_in_the_open_inference_protocol() {
    let (sandbox, mut tables) = Payments::trained("num_layers=3");
    let server = Server::new(&sandbox, "run --live live");
    let dice = &mut Dice(2, 0);
    for _ in 0..5 {
        let mut body = tables.additions(dice);
        body["nodes"].as_array_mut().unwrap().push(json!({ "id": "a1", "age": dice.below(90) }));
        tables.put(&body);
        let expected =
            Expected::new(&sandbox, &format!("run {}", tables.save(&sandbox, "now")), &["id"]);
        server.ok(PUT, &body);
        expected.check(
            &server.ok(PREDICT, &json!({ "ids": tables.nodes.cells("id") }))["predictions"],
            1e-4,
            "at once",
        );
        server.catch_up();
        let id = &tables.nodes.rows.last().unwrap()["id"];
        let probability = server
            .infer(&request(&[input("node_ids", json!([id]))], &["probability"]))
            .reals("probability")[0];
        expected.check_some(
            &server.ok(PREDICT, &json!({ "ids": [id] }))["predictions"],
            1e-4,
            "the last",
        );
        assert_eq!(
            probability,
            number(&server.ok(PREDICT, &json!({ "ids": [id] }))["predictions"][0]["probability"])
                as f32
        );
    }
    server.ok(REMOVE, &json!({ "nodes": [{ "id": "a1" }] }));
    server.infer(&request(&[input("node_ids", json!(["a1"]))], &[])).refuses(400, "a1");
}

#[test]
fn a_new_user_gets_the_places_that_predict_gives() {
    let sandbox = with_visits(Sandbox::new());
    sandbox.ok(&format!("train edges=visits.csv {SMALL} --out run"));
    std::fs::write(sandbox.path("more.csv"), sandbox.text("visits.csv") + "500,0\n500,6\n")
        .unwrap();
    let server = Server::new(&sandbox, "run");
    let edges = json!([{ "user_id": 500, "place_id": 0 }, { "user_id": 500, "place_id": 6 }]);
    let best = &server.ok(RECOMMEND, &json!({ "edges": edges, "ids": [500, 6], "top": 3 }))["recommendations"];
    assert_eq!(
        Vec::from_iter(items(best).iter().map(|row| number(&row["rank"]))),
        [1.0, 2.0, 3.0, 1.0, 2.0, 3.0]
    );
    assert!(items(best).iter().all(|row| row["target"].is_number()));
    Expected::new(&sandbox, "run edges=more.csv --top 3", &["source", "rank"])
        .check_some(best, 1e-4, "top");

    for kind in ["user_id", "place_id"] {
        let alike = &server.ok(RECOMMEND, &json!({ "ids": [6], "type": kind, "similar": 3 }))["recommendations"];
        std::fs::write(sandbox.path("six.csv"), format!("{kind}\n6\n")).unwrap();
        Expected::new(&sandbox, "run sources=six.csv --similar 3", &["source", "rank"])
            .check(alike, 1e-4, kind);
    }
    std::fs::write(sandbox.path("pairs.csv"), "user_id,place_id\n6,1\n").unwrap();
    let scored =
        &server.ok(PREDICT, &json!({ "pairs": [{ "user_id": 6, "place_id": 1 }] }))["predictions"];
    Expected::new(&sandbox, "run pairs=pairs.csv", &["source", "target"])
        .check(scored, 1e-4, "pairs");
    server.json(RECOMMEND, &json!({ "ids": [500] })).refuses(400, "ids[0]");
    server.json(RECOMMEND, &json!({ "ids": [6], "top": 0 })).refuses(400, "top");
}

#[test]
fn a_new_node_brings_its_sequence() {
    let sandbox = Sandbox::new();
    ordered(&sandbox, "data", [60, 7, 2]);
    ordered(&sandbox, "more", [61, 7, 2]);
    sandbox.ok("train data encoder=gru epochs=3 --out run");
    let expected = Expected::new(&sandbox, "run more", &["id"]);
    let steps = json!([[0, 0], [0, 0], [1, 1]]);
    let body = json!({ "nodes": [{ "id": 60, "x_seq": steps }], "edges": [{ "source": 57, "target": 60 }] });
    let server = Server::new(&sandbox, "run --live live");
    expected.check_some(&server.ok(PREDICT, &body)["predictions"], 1e-4, "tried");
    server.ok(PUT, &body);
    server.catch_up();
    expected.check(
        &server.ok(PREDICT, &json!({ "ids": Vec::from_iter(0..61) }))["predictions"],
        1e-4,
        "stored",
    );
    expected.check_same(&Expected::new(&sandbox, "run live", &["id"]), "the live graph");
}

#[test]
fn a_change_that_would_lose_a_row_or_spoil_training_is_refused() {
    let mut tables = Payments::new(&["age", "spend"], &[], &mut Dice(0, 0));
    tables.nodes.columns.push("split");
    tables.edges.columns.push("payment_id");
    (0..)
        .zip(&mut tables.nodes.rows)
        .for_each(|(at, row)| row["split"] = ["train", "val", "test"][at % 3].into());
    (0..).zip(&mut tables.edges.rows).for_each(|(at, row)| row["payment_id"] = at.into());
    let sandbox = Sandbox::new();
    sandbox.ok(&format!(
        "train {} label=spend epochs=2 hidden_channels=256 --out run",
        tables.save(&sandbox, "data")
    ));
    let server = Server::new(&sandbox, "run --live live memory=400MiB");
    for (body, cause) in [
        (json!({ "edges": [{ "payer": "a1", "payee": "a2" }] }), "edges[0].payment_id: is missing"),
        (json!({ "nodes": [{ "id": "a1", "split": "holdout" }] }), "nodes[0].split"),
        (json!({ "nodes": [{ "id": "a1", "spend": "high" }] }), "nodes[0].spend"),
    ] {
        server.json(PUT, &body).refuses(400, cause);
    }
    let many = Value::from_iter((0..50_000).map(|id| json!({ "id": id })));
    server.json(PUT, &json!({ "nodes": many })).refuses(413, "send fewer");
    server.ok(PUT, &json!({ "nodes": [{ "id": "a1", "spend": "NA", "split": "Test" }] }));
}
