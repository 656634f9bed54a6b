//! `dataset=NAME root=DIR`, against a server of the test's own.

use std::fs;
use std::io::{BufRead, BufReader, Cursor, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::thread;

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

fn answer(path: &str) -> Vec<u8> {
    let body = match path {
        "/arxiv/arxiv.zip" => zipped(&fixture("ogbn_arxiv"), "arxiv/"),
        "/ppi/ppi.zip" => zipped(&fixture("ppi/raw"), ""),
        "/coauthor-cs/ms_academic_cs.npz" => {
            fs::read(fixture("CS/raw/ms_academic_cs.npz")).unwrap()
        }
        _ => fs::read(fixture(&path[1..].replace('/', "/raw/"))).unwrap(),
    };
    [format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", body.len()).as_bytes(), &body]
        .concat()
}

/// Trains with a mirror that gives these answers.
fn train(sandbox: &Sandbox, dataset: &str, answer: fn(&str) -> Vec<u8>) -> Output {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mirror = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head = Vec::from_iter(
                BufReader::new(&stream)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty()),
            );
            stream.write_all(&answer(head[0].split(' ').nth(1).unwrap())).unwrap();
        }
    });
    let mut command =
        sandbox.command(&format!("train dataset={dataset} root=sets epochs=1 batch_norm=false"));
    command.env("HALOGRAPH_MIRROR", mirror).env("NO_PROXY", "127.0.0.1").output().unwrap()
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
