//! What each Arrow type means, in files that pyarrow and DuckDB wrote.

use super::*;

const FILES: [&str; 2] = ["types.parquet", "types.arrow"];

fn typed(file: &str, edges: &str, words: &str) -> Result<Dataset> {
    let nodes = fixture("typed").join(file);
    open(&[("edges.csv", edges)], &format!("nodes={} label=none {words}", nodes.display()))
}

fn column(file: &str, name: &str) -> Result<Dataset> {
    typed(file, "7,7", &format!("features={name}"))
}

#[test]
fn numbers_times_and_spans_keep_their_values() {
    for (name, expected) in [
        ("flag", [1.0, 0.0]),
        ("int8", [-3.0, 5.0]),
        ("half", [0.5, -2.0]),
        ("decimal32", [1.25, -3.0]),
        ("decimal256", [1.25, -3.0]),
        ("date", [2.0, 365.0]),
        ("zoned", [1.25, -0.5]),
        ("naive", [1.25, -0.5]),
        ("clock", [90.0, 7200.0]),
        ("duration", [1.5, 86_400.0]),
    ] {
        FILES.into_iter().for_each(|file| assert_numbers(column(file, name), &expected));
    }
    assert_numbers(column("types.arrow", "interval"), &[(30.4375 + 2.0) * 86_400.0 + 1.0, 0.0]);
    assert_numbers(column("types.arrow", "runs"), &[4.0, 6.0]);
    assert_numbers(column("types.arrow", "union"), &[2.5, 4.0]);
}

#[test]
fn lists_of_numbers_are_vectors_and_a_struct_is_its_fields() {
    for (name, expected) in [
        ("list", &[0.5, 1., 2., 0.][..]),
        ("fixed", &[4., 9., 1., 2.]),
        ("nested", &[0.5, 1., 2., 3.]),
        ("spark", &[0., 0., 7., 1., 2., 3.]),
        // Each of the two has one value, and a blank where the struct is null.
        ("place", &[0., 0., 0., 0., 0., 1., 0., 1.]),
    ] {
        FILES.into_iter().for_each(|file| {
            assert_eq!(features(&column(file, name).unwrap()), expected, "{name}")
        });
    }
    assert_eq!(features(&column("types.arrow", "list_view").unwrap()), [0.5, 1., 2., 3.]);
    assert!(
        printed(&column(FILES[0], "place").unwrap())
            .contains("\"place.at.lon\" = { role = \"feature\"")
    );
}

#[test]
fn an_id_of_any_type_is_spelled_as_a_text_file_has_it() {
    for (id, expected) in [
        ("id", ["1000000000000000000000000000000", "7"]),
        ("uuid", ["01000000-0000-0000-0000-0000000000ab", "02000000-0000-0000-0000-0000000000ab"]),
        ("bytes", ["ann", "ff00"]),
        ("unsigned", ["18446744073709551615", "0"]),
        ("view", ["a text that is too long to lie inline", "b"]),
        ("codes", ["10", "3"]),
        ("date", ["1970-01-03", "1971-01-01"]),
    ] {
        for file in FILES {
            let data = typed(
                file,
                &format!("from,to\n{}", expected.join(",")),
                &format!("id={id} features=flag"),
            )
            .unwrap();
            assert_eq!(pairs(&data), expected.join(">"));
        }
    }
}

#[test]
fn a_type_without_a_meaning_is_refused_unless_it_is_ignored() {
    for file in FILES {
        assert_refused(column(file, "map"), &["\"map\" holds maps", "ignore=map"]);
        assert_refused(typed(file, "7,7", "ignore=map"), &["lists of records", "ignore=records"]);
        assert_says(
            &typed(file, "7,7", "ignore=map,records").unwrap(),
            "ignored as blank: \"nothing\"",
        );
    }
    assert_refused(typed("intervals.parquet", "0,1", ""), &["intervals", "ignore=wait"]);
    assert_numbers(typed("intervals.parquet", "0,1", "ignore=wait"), &[0.0, 1.5]);
}

#[test]
fn a_workbook_keeps_its_dates_and_flags() {
    assert_numbers(typed("book.xlsx/cells", "0,1", ""), &[1.25, 1.0, 1.5, 365.0, 0.0, 4.0]);
}

#[test]
fn json_keeps_its_types_and_spreads_inner_records() {
    let nodes = r#"{"id": 0, "code": "12", "at": {"x": 1.234}}
        {"id": 1, "code": "12", "at": {"x": "2,5"}, "late": NaN, "note": "NaN"}

        {"id": 2, "code": "7", "at": {"x": 3}, "late": 4}"#;
    let read = |nodes: &str, words: &str| {
        open(&[("nodes.jsonl", nodes), ("edges.csv", "0,1")], &format!("label=none {words}"))
    };
    assert_numbers(read(nodes, "features=at"), &[1.234, 2.5, 3.0]);
    assert_eq!(
        features(&read(nodes, "features=code,late").unwrap()),
        [1., 0., 0., 1., 1., 0., 0., 1., 0., 1., 0., 0.]
    );
    assert_refused(
        read(&nodes.replace("\"id\": 2,", "\"id\": 2"), ""),
        &["nodes.jsonl line 4", "no JSON record"],
    );
}
