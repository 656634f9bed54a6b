//! Who may write.

use serde_json::json;

use super::mirror::Payments;
use super::{AS_JSON, PREDICT, PUT, REMOVE, Server};

const BODY: &[u8] = br#"{"nodes": [{"id": "new", "age": 31}]}"#;

#[test]
fn writing_needs_live_and_beyond_loopback_a_token_that_is_never_printed() {
    let (sandbox, _) = Payments::trained("");
    Server::new(&sandbox, "run").ask(PUT, AS_JSON, BODY).refuses(403, "--live");
    sandbox.refuses("serve run --live live --host 0.0.0.0 --port 0", &["HALOGRAPH_TOKEN"]);
    assert!(!sandbox.path("live").exists());

    let mut command = sandbox.command("serve run --live live --host 0.0.0.0 --port 0");
    let server = Server::start(command.env("HALOGRAPH_TOKEN", "s3cret"));
    for route in [PUT, PREDICT, REMOVE, "GET /v1/status", "GET /openapi.json"] {
        let body = if route.starts_with("GET") { b"" } else { BODY };
        let refusal =
            server.ask(route, &format!("{AS_JSON}Authorization: Bearer s3cret2\r\n"), body);
        refusal.refuses(401, "Bearer");
        let reply = server.ask(route, &format!("{AS_JSON}Authorization: Bearer s3cret\r\n"), body);
        assert_eq!(reply.status, 200, "{route}");
        assert!([refusal, reply].iter().all(|reply| !reply.json().to_string().contains("s3cret")));
    }
    server.signal("TERM");
    assert!(!server.end().1.contains("s3cret"));
}

#[test]
fn a_page_in_a_browser_cannot_write_to_a_local_server() {
    let (sandbox, _) = Payments::trained("");
    let server = Server::new(&sandbox, "run --live live");
    for (headers, status, cause) in [
        // A form, and a script that does not ask first.
        ("Content-Type: text/plain\r\n", 415, "application/json"),
        ("Content-Type: text/plain\r\nOrigin: null\r\n", 403, "web page"),
        (&format!("{AS_JSON}Origin: http://localhost:3000\r\n"), 403, "web page"),
        // A page whose own name leads to this machine.
        (&format!("{AS_JSON}Host: page.example:8000\r\n"), 403, "localhost"),
    ] {
        [PUT, REMOVE]
            .iter()
            .for_each(|route| server.ask(route, headers, BODY).refuses(status, cause));
    }
    let asking_first = server.ask(
        "OPTIONS /v1/rows",
        "Origin: http://page.example\r\nAccess-Control-Request-Method: POST\r\n",
        b"",
    );
    assert!(!asking_first.head.to_lowercase().contains("access-control"));
    server.ask(PREDICT, "Origin: http://page.example\r\n", BODY).refuses(403, "web page");
    server.json(PREDICT, &json!({ "ids": ["new"] })).refuses(400, "no node");
    assert_eq!(server.ask(PUT, &format!("{AS_JSON}Host: localhost:8000\r\n"), BODY).status, 200);
}
