//! `halograph serve`, and a client that can send its request bit by bit.

mod access;
mod answers;
mod changes;
mod databases;
mod durability;
mod limits;
mod mirror;
mod protocol;
mod rows;
mod swap;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{FEATURES, Graph, Sandbox, number};

const INFER: &str = "/v2/models/run/infer";
const PREDICT: &str = "POST /v1/predict";
const RECOMMEND: &str = "POST /v1/recommend";
const PUT: &str = "POST /v1/rows";
const REMOVE: &str = "DELETE /v1/rows";
const AS_JSON: &str = "Content-Type: application/json\r\n";
/// Only a test that fails waits so long.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Server {
    pub child: Child,
    address: String,
}

impl Server {
    pub fn new(sandbox: &Sandbox, words: &str) -> Server {
        Server::start(&mut sandbox.command(&format!("serve {words} --port 0")))
    }

    fn start(command: &mut Command) -> Server {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let port = line.rsplit_once(':').and_then(|(_, rest)| rest.split_once('/'));
        let address = format!("127.0.0.1:{}", port.unwrap_or_default().0);
        let server = Server { child, address };
        assert!(line.starts_with("serving http://"), "{:?}", server.end());
        server
    }

    /// Sends the headers of a request whose body has so many `bytes`.
    fn begin(&self, route: &str, headers: &str, bytes: usize) -> TcpStream {
        let mut stream = self.connect();
        let head = format!("{route} HTTP/1.1\r\nConnection: close\r\nContent-Length: {bytes}");
        stream.write_all(format!("{head}\r\n{headers}\r\n").as_bytes()).unwrap();
        stream
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// A request for inference whose body is yet to come.
    fn hold(&self, body: &Value) -> TcpStream {
        self.begin(&format!("POST {INFER}"), "", body.to_string().len())
    }

    fn send(&self, body: &Value) -> TcpStream {
        finish(self.hold(body), body)
    }

    fn ask(&self, route: &str, headers: &str, body: &[u8]) -> Reply {
        let mut stream = self.begin(route, headers, body.len());
        stream.write_all(body).unwrap();
        Reply::read(stream)
    }

    fn get(&self, path: &str) -> Reply {
        self.ask(&format!("GET {path}"), "", b"")
    }

    pub fn infer(&self, body: &Value) -> Reply {
        Reply::read(self.send(body))
    }

    /// `route` has its method.
    fn json(&self, route: &str, body: &Value) -> Reply {
        self.ask(route, AS_JSON, body.to_string().as_bytes())
    }

    /// The answer to a request that must succeed.
    #[track_caller]
    fn ok(&self, route: &str, body: &Value) -> Value {
        let reply = self.json(route, body);
        assert_eq!(reply.status, 200, "{route} {body}: {}", reply.json());
        reply.json()
    }

    fn status(&self) -> Value {
        self.get("/v1/status").json()
    }

    #[track_caller]
    fn catch_up(&self) {
        wait_until(|| self.status()["pending"] == 0);
    }

    fn metric(&self, name: &str) -> f64 {
        let text = String::from_utf8(self.get("/metrics").body).unwrap();
        let value = text.lines().find_map(|line| line.strip_prefix(&format!("halograph_{name} ")));
        value.map_or(0.0, |value| value.parse().unwrap())
    }

    #[track_caller]
    fn wait_for(&self, name: &str, value: f64) {
        wait_until(|| self.metric(name) == value);
    }

    fn signal(&self, name: &str) {
        let command = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &command]).status().unwrap().success());
    }

    /// Its exit status and standard error, once it has ended.
    fn end(mut self) -> (Option<i32>, String) {
        let mut remarks = String::new();
        self.child.stderr.take().unwrap().read_to_string(&mut remarks).unwrap();
        (self.child.wait().unwrap().code(), remarks)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

#[track_caller]
fn wait_until(mut holds: impl FnMut() -> bool) {
    let clock = Instant::now();
    while !holds() {
        assert!(clock.elapsed() < PATIENCE, "it never came true");
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn finish(mut stream: TcpStream, body: &Value) -> TcpStream {
    stream.write_all(body.to_string().as_bytes()).unwrap();
    stream
}

pub struct Reply {
    pub status: u16,
    head: String,
    body: Vec<u8>,
}

impl Reply {
    fn read(mut stream: TcpStream) -> Reply {
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes).unwrap();
        let body = bytes.split_off(bytes.windows(4).position(|at| at == b"\r\n\r\n").unwrap() + 4);
        let head = String::from_utf8(bytes).unwrap();
        Reply { status: head[9..12].parse().unwrap(), head, body }
    }

    fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    #[track_caller]
    fn output(&self, name: &str) -> Value {
        let json = self.json();
        let outputs = json["outputs"].as_array().unwrap_or_else(|| panic!("{json}"));
        outputs.iter().find(|output| output["name"] == name).unwrap().clone()
    }

    #[track_caller]
    pub fn reals(&self, name: &str) -> Vec<f32> {
        self.output(name)["data"]
            .as_array()
            .unwrap()
            .iter()
            .map(|value| number(value) as f32)
            .collect()
    }

    #[track_caller]
    fn refuses(&self, status: u16, cause: &str) {
        let error = self.json()["error"].as_str().unwrap_or_default().to_owned();
        assert!(
            self.status == status && error.contains(cause),
            "{} {error}: no {cause}",
            self.status
        );
    }
}

/// Its datatype and shape are those of `data`, whose first value tells the type.
pub fn input(name: &str, data: Value) -> Value {
    let (mut shape, mut first) = (Vec::new(), &data);
    while let Some(items) = first.as_array() {
        shape.push(items.len());
        first = items.first().unwrap_or(&Value::Null);
    }
    let datatype = match first {
        Value::String(_) => "BYTES",
        real if real.is_f64() => "FP32",
        _ => "INT64",
    };
    json!({ "name": name, "datatype": datatype, "shape": shape, "data": data })
}

pub fn request(inputs: &[Value], outputs: &[&str]) -> Value {
    let outputs = Value::from_iter(outputs.iter().map(|name| json!({ "name": name })));
    json!({ "inputs": inputs, "outputs": outputs })
}

/// A new node for [`trained`].
pub fn newcomer(neighbour: usize) -> Value {
    let features = input("features", json!([vec![0.5; FEATURES]]));
    request(&[features, input("neighbors", json!([neighbour]))], &[])
}

/// A model of 60 nodes in `run`.
fn trained() -> Sandbox {
    let sandbox = Sandbox::with(&Graph::chains(60));
    sandbox.ok("train data normalize_features=standard epochs=3 num_parts=3 --out run");
    sandbox
}
