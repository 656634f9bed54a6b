//! Clients that are slow, too many, gone or unknown, and the server's end.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use serde_json::json;

use super::{INFER, Reply, Server, finish, input, newcomer, request, trained, wait_until};

/// A batch that waited for its delay would outlast a test's patience.
const PATIENT: &str = "run max_delay=1000s timeout=1000s";

#[test]
fn a_lone_request_does_not_wait_and_a_stalled_one_delays_others_by_max_delay() {
    let sandbox = trained();
    assert_eq!(Server::new(&sandbox, PATIENT).infer(&newcomer(1)).status, 200);
    let server = Server::new(&sandbox, "run max_delay=20ms timeout=1000s");
    let _stalled = server.hold(&newcomer(0));
    server.wait_for("requests_in_flight", 1.0);
    assert_eq!(server.infer(&newcomer(1)).status, 200);
}

#[test]
fn a_stalled_upload_holds_no_batch_once_it_is_older_than_max_delay() {
    let sandbox = trained();
    let server = Server::new(&sandbox, "run max_delay=3s timeout=1000s");
    let _stalled = server.hold(&newcomer(0));
    server.wait_for("requests_in_flight", 1.0);
    // Each would else wait for the whole delay, and together they would outlast the test's patience.
    let mut answered = 0;
    wait_until(|| {
        answered += usize::from(server.infer(&newcomer(1)).status == 200);
        answered == 60
    });
}

#[test]
fn slow_uploads_give_up_their_places_in_a_full_queue() {
    let sandbox = trained();
    let server = Server::new(&sandbox, "run max_queue=2 timeout=30s");
    let [first, _second] = [1, 2].map(|node| server.hold(&newcomer(node)));
    server.wait_for("requests_in_flight", 2.0);
    wait_until(|| server.infer(&newcomer(3)).status == 200);
    Reply::read(first).refuses(408, "queue was full");
}

#[test]
fn idle_connections_make_way_for_health_and_requests_but_a_request_in_flight_stays() {
    let sandbox = trained();
    // The limit is the server's own, and then that of its descriptors.
    for descriptors in [1000, 100] {
        let inner = sandbox.command(&format!("serve {PATIENT} max_queue=4 --port 0"));
        let mut command = Command::new("sh");
        command.arg("-c").arg(format!("ulimit -n {descriptors}; exec \"$0\" \"$@\""));
        command.arg(inner.get_program()).args(inner.get_args()).current_dir(sandbox.path(""));
        let server = Server::start(command.env("HALOGRAPH_CACHE", sandbox.path("cache")));
        let late = server.hold(&newcomer(1));
        server.wait_for("requests_in_flight", 1.0);
        let mut idle = Vec::from_iter((0..descriptors.min(540) + 20).map(|_| server.connect()));
        assert_eq!(server.get("/v2/health/live").status, 200);
        assert_eq!(Reply::read(finish(late, &newcomer(1))).status, 200);
        assert_eq!(server.infer(&newcomer(2)).status, 200);
        assert_eq!(idle[0].read(&mut [0]).unwrap(), 0);
    }
}

#[test]
fn a_bad_request_fails_alone_and_a_client_that_hangs_up_keeps_no_slot() {
    let sandbox = trained();
    let server = Server::new(&sandbox, &format!("{PATIENT} max_batch=4"));
    let alone = server.infer(&newcomer(1)).reals("logits");
    let huge = input("features", json!([[3e38, -3e38, 3e38, -3e38, 3e38]]));
    for _ in 0..3 {
        let late = server.hold(&newcomer(60));
        server.wait_for("requests_in_flight", 1.0);
        let [good, gone, overflowing] =
            [newcomer(1), newcomer(2), request(std::slice::from_ref(&huge), &[])]
                .map(|body| server.send(&body));
        server.wait_for("slots_taken", 3.0);
        drop(gone);
        server.wait_for("requests_in_flight", 3.0);
        Reply::read(finish(late, &newcomer(60))).refuses(400, "60 is no node");
        Reply::read(overflowing).refuses(400, "NaN or infinite");
        assert!(
            Reply::read(good).reals("logits").iter().zip(&alone).all(|(a, b)| (a - b).abs() < 1e-5)
        );
        server.wait_for("requests_in_flight", 0.0);
        assert_eq!(server.metric("slots_taken"), 0.0);
    }
    assert_eq!(server.metric("requests_total{code=\"400\"}"), 6.0);
}

#[test]
fn a_large_body_gets_413_and_a_full_queue_503() {
    let sandbox = trained();
    let server = Server::new(&sandbox, "run max_body=2KiB max_queue=2 timeout=1000s");
    let route = format!("POST {INFER}");
    let padded = |bytes: usize| format!("{:bytes$}", newcomer(1).to_string());
    assert_eq!(server.ask(&route, "", padded(2048).as_bytes()).status, 200);
    // It is refused before it is sent.
    Reply::read(server.begin(&route, "Expect: 100-continue\r\n", 2049)).refuses(413, "2048 bytes");
    let mut chunked = server.connect();
    let head = "HTTP/1.1\r\nConnection: close\r\nTransfer-Encoding: chunked";
    chunked
        .write_all(format!("{route} {head}\r\n\r\n801\r\n{}\r\n0\r\n\r\n", padded(2049)).as_bytes())
        .unwrap();
    Reply::read(chunked).refuses(413, "max_body");

    let held = [1, 2].map(|node| server.hold(&newcomer(node)));
    server.wait_for("requests_in_flight", 2.0);
    server.infer(&newcomer(3)).refuses(503, "max_queue=2");
    assert_eq!(server.get("/v2/health/ready").status, 200);
    drop(held);
    server.wait_for("requests_in_flight", 0.0);
    assert_eq!(server.infer(&newcomer(3)).status, 200);
}

#[test]
fn a_small_request_for_a_huge_answer_gets_413() {
    let sandbox = trained();
    sandbox.ok("train data hidden_channels=1024 epochs=0 --out wide");
    let server = Server::new(&sandbox, "wide --name run max_body=64KiB");
    let embeddings = |count| request(&[input("node_ids", json!(vec![1; count]))], &["embedding"]);
    server.infer(&embeddings(20_000)).refuses(413, "fewer nodes");
    assert_eq!(server.infer(&embeddings(20)).reals("embedding").len(), 20 * 1024);
}

#[test]
fn slow_clients_time_out() {
    let sandbox = trained();
    let server = Server::new(&sandbox, "run timeout=200ms");
    let [silent, mut headers] = [server.connect(), server.connect()];
    headers.write_all(b"POST /v2").unwrap();
    Reply::read(server.hold(&newcomer(1))).refuses(408, "timeout=200ms");
    for mut stream in [silent, headers] {
        assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    }
}

#[test]
fn a_signal_finishes_the_requests_in_flight() {
    let sandbox = trained();
    for (signal, status) in [("TERM", 0), ("INT", 130)] {
        let server = Server::new(&sandbox, PATIENT);
        let (late, _idle) = (server.hold(&newcomer(1)), server.connect());
        server.wait_for("requests_in_flight", 1.0);
        let waiting = server.send(&newcomer(2));
        server.wait_for("slots_taken", 1.0);
        server.signal(signal);
        wait_until(|| TcpStream::connect(&server.address).is_err());
        assert_eq!(
            [finish(late, &newcomer(1)), waiting].map(|stream| Reply::read(stream).status),
            [200; 2]
        );
        assert_eq!(server.end().0, Some(status));
    }
}

#[test]
fn a_token_guards_all_but_health_and_its_lack_is_warned_of_beyond_loopback() {
    let sandbox = trained();
    let command = |host: &str| sandbox.command(&format!("serve run --host {host} --port 0"));
    let guarded = Server::start(command("0.0.0.0").env("HALOGRAPH_TOKEN", "s3cret\n"));
    let body = newcomer(1).to_string();
    for route in [
        &format!("POST {INFER}"),
        "GET /v2",
        "GET /metrics",
        "GET /v2/models/run",
        "GET /v2/models/run/ready",
    ] {
        let body = if route.starts_with("POST") { body.as_bytes() } else { b"" };
        for given in ["", "Authorization: Bearer s3cre\r\n", "Authorization: Basic s3cret\r\n"] {
            guarded.ask(route, given, body).refuses(401, "Bearer");
        }
        assert_eq!(guarded.ask(route, "authorization: bearer s3cret\r\n", body).status, 200);
    }
    assert_eq!(
        ["live", "ready"].map(|kind| guarded.get(&format!("/v2/health/{kind}")).status),
        [200; 2]
    );

    let [open, local] = ["0.0.0.0", "127.0.0.1"].map(|host| Server::start(&mut command(host)));
    let warns = [guarded, open, local].map(|server| {
        server.signal("TERM");
        server.end().1.contains("warning: anyone who can reach")
    });
    assert_eq!(warns, [false, true, false]);
    let empty = command("127.0.0.1").env("HALOGRAPH_TOKEN", "").output().unwrap();
    assert_eq!(empty.status.code(), Some(2));
}

#[test]
fn a_server_that_cannot_start_says_why() {
    let sandbox = trained();
    sandbox.refuses("serve nowhere --port 0", &["nowhere"]);
    sandbox.refuses("serve run demo --port 0", &["features"]);
    sandbox.refuses("serve run --port 65536", &["--port"]);
    sandbox.refuses("serve run --name a/b", &["--name"]);
    sandbox.refuses("serve run max_delay=soon", &["max_delay"]);
    sandbox.refuses("serve run max_batch=0", &["max_batch"]);
    sandbox.refuses("train data max_batch=8", &["max_batch", "serve"]);
    let first = Server::new(&sandbox, "run");
    let port = first.address.rsplit(':').next().unwrap();
    assert!(sandbox.exits(1, &format!("serve run --port {port}")).1.contains("cannot listen on"));
}
