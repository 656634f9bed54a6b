//! Compressed files, archives, workbooks and folders of parts give what plain files do.

use std::io::{Cursor, Write};

use super::*;

fn zipped(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// The edges, and each id's features and class.
fn content(data: &Dataset) -> impl Debug + PartialEq + use<> {
    (pairs(data), gathered(&data.features), data.labels.of_node.clone(), names(data).to_vec())
}

#[track_caller]
fn assert_reads(files: &[(&str, &[u8])], data: &str, words: &str) {
    let clean = open(&[("nodes.csv", NODES), ("edges.csv", EDGES)], "label=risk").unwrap();
    let found = open_folder(&folder(files).path().join(data), &format!("label=risk {words}"), None);
    assert_eq!(content(&found.unwrap()), content(&clean));
}

#[test]
fn compressed_tables_and_archives() {
    let [nodes, edges] = [NODES, EDGES].map(str::as_bytes);
    let parquet = &fs::read(fixture("parquet/nodes.parquet")).unwrap();
    let zstd = |bytes: &[u8]| zstd::encode_all(bytes, 1).unwrap();
    assert_reads(&[("nodes.parquet.zst", &zstd(parquet)), ("edges.csv.zst", &zstd(edges))], "", "");
    assert_reads(
        &[("nodes.csv", nodes), ("edges.csv.zip", &zipped(&[("export.csv", edges)]))],
        "",
        "",
    );

    let both = &zipped(&[
        ("june/nodes.parquet", parquet),
        ("june/edges.csv", edges),
        ("__MACOSX/june/._edges.csv", b"\0"),
    ]);
    assert_reads(&[("june.zip", both)], "june.zip", "");
    assert_reads(&[("june.zip", both)], "", "edges=june.zip nodes=june.zip");
    let unnamed = &zipped(&[("a.csv", nodes), ("../b.csv", edges)]);
    assert_reads(&[("june.zip", unnamed)], "june.zip", "edges=b.csv");
    assert_reads(&[("june.zip", unnamed)], "", "edges=june.zip/b.csv nodes=june.zip/a.csv");

    let files = folder(&[("june.zip", &unnamed[..]), ("cut.zip", &both[..both.len() / 2])]);
    let read = |data: &str, words| open_folder(&files.path().join(data), words, None);
    assert_refused(read("june.zip", ""), &["a.csv, b.csv", "edges="]);
    assert_refused(read("", "edges=june.zip"), &["a.csv, b.csv", "june.zip/a.csv"]);
    assert_refused(read("cut.zip", ""), &["cut.zip", "cannot be unpacked"]);
}

#[test]
fn the_sheets_of_a_workbook_are_tables() {
    let book = &fs::read(fixture("typed/book.xlsx")).unwrap();
    assert_reads(&[("book.xlsx", book)], "book.xlsx", "");
    assert_reads(&[("book.xlsx", book)], "", "edges=book.xlsx/Edges nodes=book.xlsx");
    // A workbook beside its export does not take its place.
    assert_reads(
        &[("nodes.xlsx", b"old"), ("nodes.csv", NODES.as_bytes()), ("edges.csv", EDGES.as_bytes())],
        "",
        "",
    );
    let files = folder(&[("book.xlsx", book)]);
    assert_refused(
        open_folder(files.path(), "edges=book.xlsx/Links", None),
        &["no sheet \"Links\"", "\"Edges\""],
    );
}

#[test]
fn a_folder_of_parts_is_one_table_with_a_column_for_each_partition() {
    let edges = ("edges.csv", EDGES.as_bytes());
    assert_reads(&[edges], "", &format!("nodes={}", fixture("typed/by_country").display()));

    let lines = Vec::from_iter(NODES.lines().map(|line| format!("{line}\n")));
    let (first, second) = (lines[..3].concat(), [&lines[..1], &lines[3..]].concat().concat());
    let parts = |second| {
        [
            ("nodes/part-0.csv", first.as_bytes()),
            ("nodes/part-1.csv", second),
            ("nodes/part-2.csv", b""),
            ("nodes/_SUCCESS", b""),
            ("nodes/.part-0.csv.crc", b"\0"),
            edges,
        ]
    };
    assert_reads(&parts(second.as_bytes()), "", "");
    assert_reads(&[("nodes.csv", (first.clone() + &second).as_bytes()), edges], "", "");

    let read = |files: &[(&str, &[u8])]| open_folder(folder(files).path(), "label=risk", None);
    let (renamed, repeated) = (second.replace("age", "years"), second.clone() + "u17,1,DE,a,low\n");
    assert_refused(read(&parts(renamed.as_bytes())), &["part-1.csv", "\"years\""]);
    assert_refused(read(&parts(repeated.as_bytes())), &["part-1.csv line 6", "part-0.csv line 2"]);
    let delta = [&parts(second.as_bytes())[..], &[("nodes/_delta_log/0.json", b"{}")]].concat();
    assert_refused(read(&delta), &["Delta"]);
}

#[test]
fn json_records_are_a_table_in_lines_or_in_a_list() {
    let records =
        [r#"{"source": "a", "target": 7, "weight": 2}"#, r#"{"target": "a", "source": 7}"#];
    for (name, text) in [
        ("edges.jsonl", records.join("\r\n")),
        ("edges.json", format!("[\n{}\n]", records.join(",\n"))),
    ] {
        assert_eq!(pairs(&open(&[(name, &text)], "").unwrap()), "7>a a>7*2");
    }
}
