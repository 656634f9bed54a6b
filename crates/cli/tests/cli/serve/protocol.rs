//! The routes and bodies of the protocol. scripts/check_serve.py tries them with NVIDIA's client.

use serde_json::{Value, json};

use super::{INFER, Server, input, newcomer, request, trained};
use crate::support::floats;

#[test]
fn the_metadata_names_every_input_and_output() {
    let sandbox = trained();
    let server = Server::new(&sandbox, "run/model.safetensors");
    let model = server.get("/v2/models/run/versions/1").json();
    let tensors = |side: &str| {
        let all = model[side].as_array().unwrap().iter();
        Value::from_iter(all.map(|it| json!([it["name"], it["datatype"], it["shape"]])))
    };
    assert_eq!(
        tensors("inputs"),
        json!([
            ["node_ids", "INT64", [-1]],
            ["features", "FP32", [-1, 5]],
            ["neighbors", "INT64", [-1]],
            ["neighbor_counts", "INT64", [-1]],
        ])
    );
    assert_eq!(
        tensors("outputs"),
        json!([
            ["logits", "FP32", [-1, 3]],
            ["prediction", "INT64", [-1]],
            ["probability", "FP32", [-1]],
            ["embedding", "FP32", [-1, 64]],
        ])
    );
    assert_eq!(server.get("/v2").json()["extensions"], json!(["binary_tensor_data"]));
    server.get("/v2/models/other").refuses(404, "this server has `run`");
    server.get("/v2/models/run/versions/2/ready").refuses(404, "version 2");
    server.get("/").refuses(404, "/v2/models/NAME/infer");
    server.get(INFER).refuses(405, "GET");
}

#[test]
fn binary_tensors_follow_the_json_both_ways() {
    let sandbox = trained();
    let server = Server::new(&sandbox, "run");
    let head = json!({
        "id": "first",
        "inputs": [
            { "name": "neighbors", "datatype": "BYTES", "shape": [1], "parameters": { "binary_data_size": 6 } },
            input("neighbor_counts", json!([1])),
            { "name": "features", "datatype": "FP32", "shape": [1, 5], "parameters": { "binary_data_size": 20 } },
        ],
        "outputs": [{ "name": "prediction" }, { "name": "logits", "parameters": { "binary_data": true } }],
    }).to_string();
    let body = [head.as_bytes(), b"\x02\0\0\x0017", &[0, 0, 0, 0x3f].repeat(5)].concat();
    let ask = |length: usize, body: &[u8]| {
        server.ask(
            &format!("POST {INFER}"),
            &format!("Inference-Header-Content-Length: {length}\r\n"),
            body,
        )
    };
    let (mut reply, plain) = (ask(head.len(), &body), server.infer(&newcomer(17)));
    let length = reply.body.len() - 12;
    assert!(reply.head.contains(&format!("inference-header-content-length: {length}\r")));
    assert_eq!(floats(&reply.body.split_off(length)), plain.reals("logits"));
    assert_eq!(reply.output("logits")["parameters"], json!({ "binary_data_size": 12 }));
    assert_eq!(
        (reply.output("prediction"), &reply.json()["id"]),
        (plain.output("prediction"), &json!("first"))
    );

    ask(head.len(), &body[..body.len() - 1]).refuses(400, "only 19 bytes are left");
    ask(head.len(), &[&body[..], b"\0"].concat()).refuses(400, "belong to no input");
    ask(body.len() + 1, &body).refuses(400, "Inference-Header-Content-Length");
    // No change of one byte is more than a bad request.
    for (at, byte) in (0..body.len()).flat_map(|at| [(at, b'9'), (at, 0xff)]) {
        let damaged = [&body[..at], &[byte], &body[at + 1..]].concat();
        assert!(matches!(ask(head.len(), &damaged).status, 200 | 400), "byte {at}");
    }
}

#[test]
fn a_malformed_request_gets_400_with_its_cause() {
    let sandbox = trained();
    let server = Server::new(&sandbox, "run");
    let changed = |mut input: Value, key: &str, value: Value| {
        input[key] = value;
        input
    };
    let ids = |data| input("node_ids", data);
    let rows = |count: usize| input("features", json!(vec![[0.5; 5]; count]));
    let (neighbours, counts) =
        (input("neighbors", json!([1, 2])), |data| input("neighbor_counts", data));
    for (inputs, cause) in [
        (vec![], "give either node_ids alone"),
        (vec![ids(json!([1])), rows(1)], "give either node_ids alone"),
        (vec![input("x", json!([1]))], "no input `x`; it takes node_ids, features"),
        (vec![rows(1), rows(1)], "given twice"),
        (
            vec![ids(json!([0, -1]))],
            "node_ids, value 1: -1 is no node of the graph, whose ids are 0 to 59",
        ),
        (vec![ids(json!(["u17"]))], "\"u17\" is no node"),
        (vec![ids(json!([1, 2.5]))], "2.5 is no INT64"),
        (vec![ids(json!([1, null]))], "no number and no string"),
        (vec![ids(json!([1.5]))], "must be INT64 or INT32 or BYTES, not FP32"),
        (vec![ids(json!([[1, 2]]))], "the shape [n], not [1, 2]"),
        (vec![changed(ids(json!([1])), "shape", json!([u64::MAX]))], "but 1 values"),
        (vec![changed(ids(json!([1])), "shape", json!([-1]))], "malformed"),
        (vec![input("features", json!([[0.5, 0.5]]))], "the shape [n, 5], not [1, 2]"),
        (vec![input("features", json!([[0.5, 0.5, 1e39, 0.5, 0.5]]))], "no finite 32-bit float"),
        (vec![neighbours.clone()], "need the input features"),
        (vec![rows(2), neighbours.clone()], "need the input neighbor_counts"),
        (
            vec![rows(2), neighbours.clone(), counts(json!([2]))],
            "features is for 2 nodes, but neighbor_counts for 1",
        ),
        (vec![rows(2), neighbours.clone(), counts(json!([1, 0]))], "add up to 1, but there are 2"),
        (vec![rows(2), neighbours, counts(json!([-1, 3]))], "-1 is no whole number from 0 to 2"),
    ] {
        server.infer(&request(&inputs, &[])).refuses(400, cause);
    }
    server.infer(&request(&[rows(1)], &["logit"])).refuses(400, "it gives logits, prediction");
    let route = format!("POST {INFER}");
    for body in ["", "{", "[]", "{}", &"[".repeat(100_000)] {
        server.ask(&route, "", body.as_bytes()).refuses(400, "malformed");
    }
    server.ask(&route, "Content-Encoding: gzip\r\n", b"{}").refuses(415, "compression");

    for none in
        [ids(json!([])), changed(changed(rows(1), "shape", json!([0, 5])), "data", json!([]))]
    {
        assert_eq!(server.infer(&request(&[none], &[])).output("logits")["shape"], json!([0, 3]));
    }
}

#[test]
fn data_is_flat_or_nested_as_its_shape() {
    let sandbox = trained();
    let server = Server::new(&sandbox, "run");
    let ask = |data| {
        let features =
            json!({ "name": "features", "datatype": "FP32", "shape": [2, 5], "data": data });
        server.infer(&request(&[features], &[]))
    };
    let flat = ask(json!([0, 1, 2, 3, 4, 5, 6, 7, 8, 9])).reals("logits");
    assert_eq!(ask(json!([[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]])).reals("logits"), flat);
    for data in [
        json!([[0, 5], [1, 6], [2, 7], [3, 8], [4, 9]]),
        json!([[0, 1, 2, 3], [4, 5, 6, 7, 8, 9]]),
        json!([0, 1, 2, 3, 4, [5, 6, 7, 8, 9]]),
        json!([[0, 1, 2, 3, 4], 5, 6, 7, 8, 9]),
        json!([[[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]]),
    ] {
        ask(data).refuses(400, "nested as its shape [2, 5]");
    }
}
