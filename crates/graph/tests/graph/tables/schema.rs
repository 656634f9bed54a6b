//! What is fitted and on which rows, and the schema that users read, correct and give back.

use super::*;

const HEADER: &str = "x,city,y,split";
const ROWS: [&str; 6] = [
    "1,Lyon,10.5,train",
    "3,Oslo,30.5,train",
    "50,Bern,7,val",
    ",Lyon,9,test",
    "70,Oslo,,",
    "80,Rome,,",
];

fn json(data: &Dataset) -> serde_json::Value {
    serde_json::from_str(&data.schema.to_json()).unwrap()
}

#[test]
fn no_validation_or_test_row_has_a_part_in_the_fit() {
    let data = open_nodes(HEADER, &ROWS, "", None).unwrap();
    let expected = serde_json::json!([
        { "name": "city", "kind": "category", "values": ["Lyon", "Oslo", "Rome"] },
        { "name": "x", "kind": "number", "mean": 2.0, "scale": 1.0, "marks_blanks": false },
    ]);
    assert_eq!(json(&data)["columns"], expected);
    assert_eq!(data.schema.labels.unwrap().scales, [[20.5, 10.0]]);

    // The same holds of a split that is drawn.
    let read = |far: &[u32]| {
        let row = |id: u32| {
            format!("{},{}.5", if far.contains(&id) { 1e9 } else { f64::from(id) }, id % 7)
        };
        let rows = Vec::from_iter((0..200).map(row));
        open_nodes("x,y", &Vec::from_iter(rows.iter().map(String::as_str)), "", None).unwrap()
    };
    let split = read(&[]).labels.split(0, 0).unwrap();
    assert_eq!(read(&[split.val, split.test].concat()).schema, read(&[]).schema);
    assert_ne!(read(&split.train[..1]).schema, read(&[]).schema);
}

#[test]
fn a_column_that_only_unlabelled_nodes_have_is_scaled_by_them() {
    let rows = [",a,train", ",b,train", ",a,val", "100,,", "300,,"];
    let data = open_nodes("price,y,split", &rows, "", None).unwrap();
    assert_eq!(features(&data), [0., 1., 0., 1., 0., 1., -1., 0., 1., 0.]);
}

#[test]
fn a_later_table_is_parsed_as_the_first_was_unless_its_own_cells_show_otherwise() {
    let read = |rows: &[&str], schema| open_nodes("day;x", rows, "label=none", schema);
    let schema = read(&["13/01/1970;1.000,5", "01/03/1970;3.000,5"], None).unwrap().schema;
    assert_numbers(
        read(&["01/02/1970;2.500", "02/01/1970;750"], Some(&schema)),
        &[31., 2500., 1., 750.],
    );
    assert_numbers(
        read(&["01/02/1970;2.500", "01/13/1970;1500.5"], Some(&schema)),
        &[1., 2.5, 12., 1500.5],
    );
}

#[test]
fn a_correction_counts_and_what_the_file_leaves_out_is_inferred() {
    let nodes = "key,zip,name,kind,risk\n1,5,Ann,a,x\n2,7,Bo,b,y\n3,5,Cy,a,x\n4,9,Di,b,y\n";
    let read = |schema: &str, words: &str| {
        let files =
            [("nodes.csv", nodes), ("edges.csv", "a,b,n\n1,2,3\n"), ("schema.toml", schema)];
        open(&files, &format!("schema=schema.toml {words}"))
    };
    let schema = r#"
        [edges.columns]
        b = { role = "source" }
        n = { role = "weight" }
        [nodes.columns]
        risk = { role = "label" }
        zip = { kind = "number" }
    "#;
    let data = read(schema, "").unwrap();
    assert_eq!((pairs(&data).as_str(), names(&data).concat().as_str()), ("2>1*3", "xy"));
    for line in [
        r#"zip = { role = "feature", kind = "number" }  # mean "#,
        r#"kind = { role = "feature", kind = "category" }  # its values recur; "#,
        r#"name = { role = "ignore" }  # different in nearly every row"#,
        r#"key = { role = "id" }  # it has every id that the edges name"#,
    ] {
        assert!(printed(&data).contains(line), "{}", printed(&data));
    }
    // The settings win.
    let data = read(schema, "label=kind kinds=zip:category ignore=risk").unwrap();
    assert!(
        names(&data) == ["a", "b"]
            && printed(&data).contains(r#"zip = { role = "feature", kind = "category" }"#)
    );

    for (schema, words) in [
        ("[nodes.columns]\nzip = { kind = \"postal\" }", &["schema.toml line 2", "category"][..]),
        ("[nodes.columns]\nzip = { knid = \"text\" }", &["schema.toml line 2", "knid"]),
        ("[nodes.columns]\nzap = { role = \"label\" }", &["no column \"zap\"", "\"zip\""]),
        ("[edges.columns]\na = { role = \"label\" }", &["\"a\" in [edges]", "source, target"]),
        ("[nodes.columns]\nkey.role = \"id\"\nzip.role = \"id\"", &["both the id"]),
        ("[nodes.columns]\nname.kind = \"number\"", &["line 2", "\"Ann\"", "numbers"]),
        ("[nodes.columns]\nname.kind = \"vector\"", &["\"name\" is no vector"]),
        ("[labels.columns]\ny.role = \"label\"", &["table of labels"]),
        ("version = 2", &["newer format 2"]),
    ] {
        assert_refused(read(schema, "label=risk source=a target=b"), words);
    }
    assert_refused(read("", "label=risk source=a target=b kinds=zap:text"), &["kinds", "\"zap\""]);
}

#[test]
fn any_name_survives_the_printed_schema_and_steers_no_terminal() {
    let nodes =
        "id,\"a.b \"\"c\"\"\",\u{1b}[2J\u{9b},y\n0,1,p\u{7},x\n1,2,p\u{7},\u{202e}z\n2,4,q,x\n";
    let files = folder(&[("nodes.csv", nodes), ("edges.csv", "0,1\n")]);
    let first = open_folder(files.path(), "", None).unwrap();
    let text = printed(&first);
    assert!(!text.contains(['\u{1b}', '\u{9b}', '\u{7}', '\u{202e}']), "{text}");
    fs::write(files.path().join("schema.toml"), text).unwrap();
    assert_eq!(open_folder(files.path(), "schema=schema.toml", None).unwrap().schema, first.schema);
}

#[test]
fn lists_of_numbers_are_vectors_where_their_places_matter() {
    let read =
        |rows: &[&str], words: &str| open_nodes("v;", rows, &format!("label=none {words}"), None);
    for (rows, expected) in [
        (["[0, 0, 1]", "[0, 2, 0]"], [0., 0., 1., 0., 2., 0.]),
        (["[0. 1. 2.]", "[3. 4. 5.]"], [0., 1., 2., 3., 4., 5.]),
        (["0.5, 1, 2", "3, nan, 5"], [0.5, 1., 2., 3., 0., 5.]),
        (["0.5 1 2", "3.0 4 5"], [0.5, 1., 2., 3., 4., 5.]),
        (["(0.5, None, 2)", ""], [0.5, 0., 2., 0., 0., 0.]),
        (["[7, 30]", "[30, 9]"], [1., 1., 0., 1., 0., 1.]),
    ] {
        assert_eq!(features(&read(&rows, "").unwrap()), expected, "{rows:?}");
    }
    assert_eq!(
        features(&read(&["[7, 30]", "[30, 9]"], "kinds=v:vector").unwrap()),
        [7., 30., 30., 9.]
    );
    assert_refused(read(&["[0.5, 1, 2]", "[0.5, 1]"], ""), &["2 to 3 numbers", "kinds=v:list"]);
}

#[test]
fn repeats_of_each_direction_add_up_and_a_given_reverse_does_not_double_an_edge() {
    let weighted =
        [("edges.csv", "from,to,weight\na,b,1\na,b,5\nb,a,4\nb,c,2\nc,b,2\nc,c,1\nc,c,1\n")];
    let plain = [("edges.csv", "from,to\na,b\na,b\na,b\nb,a\nb,a\nb,c\nc,c\nc,c\n")];
    for (files, words, expected) in [
        (weighted, "", "a>b*6 b>a*4 b>c*2 c>b*2 c>c*2"),
        (weighted, "directed=false", "a>b*6 b>a*6 b>c*2 c>b*2 c>c*2"),
        (weighted, "repeats=mean", "a>b*3 b>a*4 b>c*2 c>b*2 c>c"),
        (weighted, "repeats=max", "a>b*5 b>a*4 b>c*2 c>b*2 c>c"),
        (plain, "", "a>b*3 b>a*2 b>c c>c*2"),
        (plain, "directed=false", "a>b*3 b>a*3 b>c c>b c>c*2"),
        (plain, "directed=false repeats=max", "a>b b>a b>c c>b c>c"),
    ] {
        assert_eq!(pairs(&open(&files, words).unwrap()), expected, "{words}");
    }
}

#[test]
fn the_most_columns_are_inferred_printed_given_back_and_applied() {
    // A search among all columns for each of them would take minutes.
    let columns = 0..(1 << 16) - 1;
    let header = Vec::from_iter(columns.clone().map(|at| format!("c{at}"))).join(",");
    let rows = [1, 2].map(|row| {
        Vec::from_iter(columns.clone().map(|at| (at * row + row).to_string())).join(",")
    });
    let files = folder(&[
        ("nodes.csv", format!("id,{header}\n0,{}\n1,{}\n", rows[0], rows[1])),
        ("edges.csv", "0,1".into()),
    ]);
    let first = open_folder(files.path(), "label=none", None).unwrap();
    fs::write(files.path().join("schema.toml"), printed(&first)).unwrap();
    for (words, schema) in [("schema=schema.toml", None), ("", Some(&first.schema))] {
        let data = open_folder(files.path(), words, schema).unwrap();
        assert_eq!(
            features(&data),
            [[-1.0].repeat(columns.len()), [1.0].repeat(columns.len())].concat()
        );
    }
}
