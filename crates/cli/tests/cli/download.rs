//! `dataset=NAME root=DIR`, against a server of the test's own.

use std::fs;
use std::io::{self, BufRead, BufReader, Cursor, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::{Arc, mpsc};
use std::thread;

use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::accuracy::real_data;
use crate::support::Sandbox;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../graph/tests/fixtures/benchmarks").join(name)
}

fn files_below(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_below(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

/// The folder's files, with `prefix` before their names.
fn zipped(folder: &Path, prefix: &str) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for file in files_below(folder) {
        let name = format!("{prefix}{}", file.strip_prefix(folder).unwrap().display());
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(&fs::read(file).unwrap()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn body(path: &str) -> Vec<u8> {
    match path {
        "/arxiv/arxiv.zip" => zipped(&fixture("ogbn_arxiv"), "arxiv/"),
        "/papers100M/papers100M-bin.zip" => zipped(&fixture("ogbn_papers100M"), "papers100M-bin/"),
        "/ppi/ppi.zip" => zipped(&fixture("ppi/raw"), ""),
        "/coauthor-cs/ms_academic_cs.npz" => {
            fs::read(fixture("CS/raw/ms_academic_cs.npz")).unwrap()
        }
        _ => fs::read(fixture(&path[1..].replace('/', "/raw/"))).unwrap(),
    }
}

fn whole(body: &[u8]) -> Vec<u8> {
    let head =
        format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
    [head.as_bytes(), body].concat()
}

fn answer(path: &str) -> Vec<u8> {
    whole(&body(path))
}

/// A request's path, and its headers in small letters.
struct Request(String, String);

impl Request {
    fn read(stream: impl Read) -> Option<Request> {
        let lines = BufReader::new(stream).lines().map_while(Result::ok);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        Some(Request(head.first()?.split(' ').nth(1)?.into(), head.join("\n").to_lowercase()))
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.1.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }
}

/// The address of a server that gives each connection to `serve`.
fn listen(mut serve: impl FnMut(TcpStream) + Send + 'static) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || listener.incoming().flatten().for_each(&mut serve));
    address
}

fn mirror(mut answer: impl FnMut(Request) -> Vec<u8> + Send + 'static) -> String {
    let address = listen(move |mut stream| {
        let _ = Request::read(&stream).map(|request| stream.write_all(&answer(request)));
    });
    format!("http://{address}")
}

fn command(sandbox: &Sandbox, dataset: &str, mirror: &str) -> Command {
    let mut command =
        sandbox.command(&format!("train dataset={dataset} root=sets epochs=1 batch_norm=false"));
    for name in ["all_proxy", "https_proxy", "http_proxy", "no_proxy", "ssl_cert_dir"] {
        command.env_remove(name).env_remove(name.to_uppercase());
    }
    command.env("HALOGRAPH_MIRROR", mirror);
    command
}

/// Trains with a mirror that gives these answers.
fn train(sandbox: &Sandbox, dataset: &str, answer: fn(&str) -> Vec<u8>) -> Output {
    command(sandbox, dataset, &mirror(move |request| answer(&request.0))).output().unwrap()
}

#[track_caller]
fn assert_ends(command: &mut Command, status: i32, remark: &str) -> String {
    let output = command.output().unwrap();
    let remarks = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(status) && remarks.contains(remark), "{remarks}");
    remarks
}

/// Up to `most` bytes of `body`, from where a `request` for this version asks.
fn part(request: &Request, body: &[u8], version: &str, most: usize) -> Vec<u8> {
    let tag = format!("\"{version}\"");
    let range = request.header("range").filter(|_| request.header("if-range") == Some(&tag));
    let start = range.map_or(0, |range| range[6..range.len() - 1].parse().unwrap());
    let (total, rest) = (body.len(), &body[start..]);
    let status = match range {
        None => "200 OK".into(),
        Some(_) if rest.is_empty() => format!("416 No\r\nContent-Range: bytes */{total}"),
        Some(_) => format!("206 Part\r\nContent-Range: bytes {start}-{}/{total}", total - 1),
    };
    let head = format!(
        "HTTP/1.1 {status}\r\nETag: {tag}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
        rest.len()
    );
    [head.as_bytes(), &rest[..most.min(rest.len())]].concat()
}

#[test]
fn a_missing_data_set_is_downloaded_once_to_where_pygas_keeps_it() {
    let sandbox = Sandbox::new();
    for (dataset, file) in [
        ("flickr", "Flickr/raw/role.json"),
        ("wikics", "WIKICS/raw/data.json"),
        ("coauthor-cs", "Coauthor/CS/raw/ms_academic_cs.npz"),
        ("ppi", "PPI/raw/valid_feats.npy"),
        ("arxiv", "OGB/ogbn_arxiv/split/time/test.csv.gz"),
        ("ogbn-papers100M", "OGB/ogbn_papers100M/raw/data.npz"),
    ] {
        let output = train(&sandbox, dataset, answer);
        let remarks = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && remarks.contains("downloaded "), "{remarks}");
        assert!(sandbox.path("sets").join(file).is_file(), "{file}");
        // The sandbox's own mirror answers nothing.
        sandbox.ok(&format!("train dataset={dataset} root=sets epochs=0 --out {dataset}"));
        sandbox.ok(&format!("predict {dataset} --out {dataset}.csv"));
    }
    fs::rename(sandbox.path("sets/OGB/ogbn_arxiv"), sandbox.path("sets/ogbn_arxiv_pyg")).unwrap();
    sandbox.ok("train dataset=arxiv root=sets epochs=0");
}

#[test]
fn a_download_that_fails_leaves_no_file_and_the_next_succeeds() {
    let sandbox = Sandbox::new();
    fs::create_dir_all(sandbox.path("sets/Flickr/raw")).unwrap();
    let faults: [fn(&str) -> Vec<u8>; 3] = [
        |path| {
            Vec::from(
                &answer(path)[..answer(path).len() - usize::from(path.ends_with("role.json"))],
            )
        },
        |_| b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n".into(),
        |_| b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 5\r\n\r\nQuota".into(),
    ];
    for fault in faults {
        let output = train(&sandbox, "flickr", fault);
        let remarks = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1) && remarks.contains("cannot download http://127.0.0.1"),
            "{remarks}"
        );
        assert!(
            files_below(&sandbox.path("sets"))
                .iter()
                .all(|file| file.metadata().unwrap().len() == 0)
        );
    }
    assert!(train(&sandbox, "flickr", answer).status.success());
}

#[test]
fn a_transfer_that_keeps_breaking_off_goes_on_from_where_it_was() {
    let (sandbox, mut is_first) = (Sandbox::new(), true);
    let archive = body("/arxiv/arxiv.zip");
    let mirror = mirror(move |request| match std::mem::take(&mut is_first) {
        true => b"HTTP/1.1 503 Busy\r\nConnection: close\r\nContent-Length: 0\r\n\r\n".into(),
        false => part(&request, &archive, "a", archive.len() / 7),
    });
    assert_ends(
        &mut command(&sandbox, "arxiv", &mirror),
        0,
        "503 Service Unavailable; trying again",
    );
}

#[test]
fn a_later_job_continues_a_download_unless_the_file_has_changed() {
    for (version, is_continued) in [("a", true), ("b", false)] {
        let (sandbox, (log, sent)) = (Sandbox::new(), mpsc::channel());
        let broken =
            mirror(|request| match (request.0.ends_with("npy"), request.header("range")) {
                (false, _) => part(&request, &body(&request.0), "a", usize::MAX),
                (true, None) => part(&request, &body(&request.0), "a", 100),
                (true, Some(_)) => b"HTTP/1.1 403 Quota\r\nContent-Length: 0\r\n\r\n".into(),
            });
        let with_password = broken.replace("//", "//me:s3cret@");
        let remarks = assert_ends(&mut command(&sandbox, "flickr", &with_password), 1, "403");
        assert!(!remarks.contains("s3cret") && !sandbox.path("sets/Flickr").exists());

        let mended = mirror(move |request| {
            let answer = part(&request, &body(&request.0), version, usize::MAX);
            log.send(String::from_utf8_lossy(&answer[9..12]).into_owned()).unwrap();
            answer
        });
        assert_ends(&mut command(&sandbox, "flickr", &mended), 0, "downloaded");
        let expected = if is_continued { ["416", "206", "200", "200"] } else { ["200"; 4] };
        assert_eq!(Vec::from_iter(sent.try_iter()), expected);
        assert!(sandbox.read("sets/Flickr/raw/feats.npy") == body("/flickr/feats.npy"));
    }
}

#[test]
fn an_array_is_neither_pieced_together_from_two_versions_nor_taken_cut_short() {
    let (sandbox, mut tries) = (Sandbox::new(), 0);
    let mirror = mirror(move |request| {
        let bytes = body(&request.0);
        tries += usize::from(request.0.ends_with("npy"));
        match tries {
            1 => whole(&bytes)[..300].into(),
            2 if request.header("range").is_some() => b"HTTP/1.1 403 No\r\n\r\n".into(),
            2 => [b"HTTP/1.1 200 OK\r\n\r\n", &bytes[..300]].concat(),
            _ => whole(&bytes),
        }
    });
    assert_ends(&mut command(&sandbox, "flickr", &mirror), 0, "cut short; trying again");
}

#[test]
fn a_damaged_file_never_becomes_a_data_set() {
    let flipped: fn(&str) -> Vec<u8> = |path| {
        let mut bytes = body(path);
        let start = bytes.windows(4).skip(1).position(|at| at == b"PK\x03\x04").unwrap();
        bytes[start - 30] ^= 1;
        whole(&bytes)
    };
    let other = |_: &str| whole(b"[1, 2");
    thread::scope(|scope| {
        for (dataset, answer, cause) in [
            ("coauthor-cs", flipped, "damaged"),
            ("wikics", other, "EOF"),
            ("cora", other, "SHA-256"),
        ] {
            scope.spawn(move || {
                let (sandbox, mirror) = (Sandbox::new(), mirror(move |request| answer(&request.0)));
                assert_ends(&mut command(&sandbox, dataset, &mirror), 1, cause);
                let left = files_below(&sandbox.path("sets"));
                assert!(left.iter().all(|file| file.metadata().unwrap().len() == 0), "{left:?}");
            });
        }
    });
}

#[test]
#[ignore = "needs HALOGRAPH_TEST_DATA"]
fn the_planetoid_files_have_their_checksums() {
    let mirror = mirror(|request| whole(&fs::read(real_data().join(&request.0[1..])).unwrap()));
    for dataset in ["cora", "citeseer", "pubmed"] {
        assert_ends(&mut command(&Sandbox::new(), dataset, &mirror), 0, "downloaded");
    }
}

#[test]
fn a_certificate_is_trusted_only_if_ssl_cert_file_has_it() {
    let sandbox = Sandbox::new();
    let [own, other] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    fs::write(sandbox.path("own.pem"), own.cert.pem()).unwrap();
    fs::write(sandbox.path("other.pem"), other.cert.pem()).unwrap();
    let key = own.signing_key.serialize_der().try_into().unwrap();
    #[allow(deprecated, reason = "it is the client's provider")]
    let config =
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(vec![own.cert.der().clone()], key).unwrap());
    let address = listen(move |stream| {
        let mut stream = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream);
        let _ = Request::read(&mut stream).map(|request| stream.write_all(&answer(&request.0)));
    });
    for (file, status, remark) in [
        ("other.pem", 1, "set SSL_CERT_FILE"),
        ("none.pem", 2, "no certificate"),
        ("own.pem", 0, "downloaded"),
    ] {
        let mut command = command(&sandbox, "wikics", &format!("https://{address}"));
        assert_ends(command.env("SSL_CERT_FILE", file), status, remark);
    }
}

#[test]
fn a_proxy_is_never_bypassed() {
    let (sandbox, (log, direct)) = (Sandbox::new(), mpsc::channel());
    let closed = mirror(move |_| {
        log.send(()).unwrap();
        Vec::new()
    });
    // It speaks SOCKS 5 (RFC 1928) without authentication, and has one destination.
    let behind = mirror(|request| answer(&request.0));
    let proxy = listen(move |mut client| {
        let mut take = |count: usize| {
            Vec::from_iter((0..count).map(|_| {
                let mut byte = [0];
                client.read_exact(&mut byte).map(|()| byte[0]).unwrap()
            }))
        };
        let methods = take(2)[1];
        take(methods.into());
        client.write_all(&[5, 0]).unwrap();
        let mut request = [0; 10];
        client.read_exact(&mut request).unwrap();
        assert_eq!(request[..8], [5, 1, 0, 1, 127, 0, 0, 1]);
        client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
        let server = TcpStream::connect(&behind["http://".len()..]).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| io::copy(&mut &client, &mut &server));
            let _ = (io::copy(&mut &server, &mut &client), client.shutdown(Shutdown::Write));
        });
    });
    for (scheme, status, remark) in [("sock5", 2, "ALL_PROXY must be"), ("socks5", 0, "downloaded")]
    {
        let mut command = command(&sandbox, "wikics", &closed);
        assert_ends(command.env("ALL_PROXY", format!("{scheme}://{proxy}")), status, remark);
    }
    assert!(direct.try_recv().is_err());
}
