//! Text tables, as people save them.

use std::io::Write;

use super::*;

const UNLABELLED_NODES: &str = "label=none ignore=risk";

type Change<'a> = &'a dyn Fn(&str) -> String;

#[test]
fn two_tables_give_ids_features_labels_and_edges() {
    let data = open(&[("nodes.csv", NODES), ("edges.csv", EDGES)], "label=risk").unwrap();
    assert_eq!(ids(&data), ["u17", "007", "7", "9007199254740993", "é x", "3702"]);
    assert_eq!(pairs(&data), "007>7*1.25 7>9007199254740993*2 u17>007*1501 é x>3702");
    assert_eq!(names(&data), ["None", "high", "low"]);
    assert_eq!(classes(&data), [2, 0, 2, UNLABELLED, 1, 1]);
    // Without labels, no row is held out of the fit. The age has the mean 30 and the deviation √200.
    // Then come its blank, DE, FR, NA, a, b and c.
    let data = open(&[("nodes.csv", NODES), ("edges.csv", EDGES)], UNLABELLED_NODES).unwrap();
    let step = 10.0 / 200f32.sqrt();
    let expected = [
        [-step, 0., 0., 0., 1., 1., 1., 0.],
        [step, 0., 1., 0., 0., 0., 1., 0.],
        [0., 1., 0., 0., 1., 0., 0., 0.],
        [0., 0., 1., 0., 0., 1., 0., 0.],
        [2. * step, 0., 0., 1., 0., 0., 0., 0.],
        [-2. * step, 0., 0., 0., 0., 0., 0., 1.],
    ];
    assert_close(&features(&data), expected.as_flattened());
    for words in [
        "\"id\" is the id",
        "numbers: \"age\"",
        "categories: \"country\"",
        "lists: \"tags\"",
        "merged 1 repeated",
    ] {
        assert_says(&data, words);
    }
}

#[test]
fn files_as_people_save_them_give_the_clean_files_result() {
    let clean = open(&[("nodes.csv", NODES), ("edges.csv", EDGES)], "label=risk").unwrap();
    let lines = |text: &str, change: &dyn Fn(usize, &str) -> String| {
        String::from_iter(text.lines().enumerate().map(|(at, line)| change(at, line) + "\n"))
    };
    let commas = |text: &str| ",".repeat(text.lines().next().unwrap().matches(',').count());
    let changes: [(&str, Change); 19] = [
        ("byte-order mark", &|text| format!("\u{feff}{text}")),
        ("CRLF", &|text| text.replace('\n', "\r\n")),
        ("CR", &|text| text.replace('\n', "\r")),
        ("no last line break", &|text| text.trim_end().into()),
        ("tabs", &|text| text.replace(',', "\t")),
        ("decimal commas", &|text| {
            text.replace(',', ";").replace('.', ",").replace("1500", "1.500")
        }),
        ("sep=", &|text| format!("sep=;\n{}", text.replace(',', ";"))),
        ("quotes", &|text| lines(text, &|_, line| format!("\"{}\"", line.replace(',', "\",\"")))),
        ("spaces", &|text| text.replace(',', " , ")),
        ("capitals", &|text| {
            lines(text, &|at, line| if at == 0 { line.to_uppercase() } else { line.into() })
        }),
        ("blank rows", &|text| lines(text, &|_, line| format!("\n{line}\n{}", commas(text)))),
        ("a title", &|text| format!("Accounts of June\nExported by Finance\n\n{text}")),
        ("a padded title", &|text| format!("Accounts of June{0}\n{0}\n{text}", commas(text))),
        ("comments", &|text| format!("# one, two, three\n# four\n{text}")),
        ("an index", &|text| {
            lines(text, &|at, line| {
                format!("{},{line}", at.checked_sub(1).map_or(String::new(), |at| at.to_string()))
            })
        }),
        ("R's row labels", &|text| {
            lines(text, &|at, line| if at == 0 { line.into() } else { format!("{at},{line}") })
        }),
        ("a row of totals", &|text| {
            format!("{text}{}\n", if text == EDGES { "Total,,1505.25" } else { "" })
        }),
        ("empty columns", &|text| text.replace('\n', ",,\n")),
        ("whole numbers as floats", &|text| text.replace("3702", "3702.0")),
    ];
    let check = |what: &str, files: [(&str, Vec<u8>); 2]| {
        let data = open_folder(folder(&files).path(), "label=risk", None)
            .unwrap_or_else(|error| panic!("{what}: {error}"));
        assert_eq!(
            (data.fingerprint(), names(&data)),
            (clean.fingerprint(), names(&clean)),
            "{what}: {:#?}",
            data.notes
        );
    };
    for (what, change) in changes {
        check(what, [("nodes.csv", change(NODES).into()), ("edges.csv", EDGES.into())]);
        check(what, [("nodes.csv", NODES.into()), ("edges.csv", change(EDGES).into())]);
    }
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
    };
    check(
        "UTF-16",
        [
            ("Nodes.TXT", utf16(NODES, u16::to_le_bytes)),
            ("Edges.CSV", utf16(EDGES, u16::to_be_bytes)),
        ],
    );
    let gzipped = |text: &str| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish()).unwrap()
    };
    check("gzip", [("nodes.csv.gz", gzipped(NODES)), ("edges.csv.gz", gzipped(EDGES))]);
    check(
        "Parquet",
        ["nodes.parquet", "edges.parquet"]
            .map(|name| (name, fs::read(fixture("parquet").join(name)).unwrap())),
    );
}

#[test]
fn a_table_of_edges_alone_has_a_header_only_if_it_looks_like_one() {
    for (text, expected) in [
        ("1 2\n2   3\n", "1>2 2>3"),
        ("# Directed graph\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n", "1>2 2>3"),
        ("% asym unweighted\n% 2 3 3\n1 2 1 1199142000\n2 3 1 1199142001\n", "1>2 2>3"),
        ("payer,payee\n1,2\n2,3\n", "1>2 2>3"),
        ("payer,payee\nann,bo\nbo,cy\n", "ann>bo bo>cy"),
        ("ann,bo\nbo,cy\n", "ann>bo bo>cy"),
        ("u1,u2\nu3,u4\n", "u1>u2 u3>u4"),
        ("#a,#b\n#b,#c\n", "#a>#b #b>#c"),
        ("0,1,2\n1,2,3\n", "0>1 1>2"),
        ("~id,~to,~from,dist:int\n9,2,1,5\n8,3,2,7\n", "1>2 2>3"),
        (":START_ID(Person),since,:END_ID(Person)\na,1999,b\n", "a>b"),
        ("when,user_1,user_2\n5,a,b\n6,,c\n", "a>b"),
    ] {
        assert_eq!(pairs(&open(&[("edges.txt", text)], "").unwrap()), expected, "{text}");
    }
}

#[test]
fn without_features_a_node_is_known_by_its_degree_and_its_neighbours_in_any_export() {
    let labels = ("labels.csv", "id,class\na,x\nb,y\n");
    let data = open(&[("edges.csv", "from,to\na,c\nb,c\nc,d\n"), labels], "").unwrap();
    assert_eq!(
        (ids(&data).concat().as_str(), &classes(&data)[..]),
        ("abcd", &[0, 1, UNLABELLED, UNLABELLED][..])
    );
    assert_says(&data, "added 2 nodes that only the edges name");
    let later = folder(&[("edges.csv", "from,to\nz,y\nb,new\na,new\n")]);
    let later = open_folder(later.path(), "", Some(&data.schema)).unwrap();
    let row = |data: &Dataset, id: &str| {
        data.features
            .gather(&[nodes_of_rows(data)[ids(data).iter().position(|it| it == id).unwrap()]])
            .map(|row| dense(&row))
            .unwrap()
    };
    assert_eq!(row(&data, "c"), row(&later, "new"));
    assert_eq!(row(&data, "a"), row(&later, "z"));
    assert_ne!(row(&data, "c"), row(&data, "d"));
}

#[test]
fn a_later_export_is_encoded_as_the_first_was() {
    let first = open(&[("nodes.csv", NODES), ("edges.csv", EDGES)], UNLABELLED_NODES).unwrap();
    let schema = Schema::from_json(&first.schema.to_json()).unwrap();
    let later = |nodes: &str| {
        open_folder(
            folder(&[("nodes.csv", nodes), ("edges.csv", "source,target,weight\nx,y,1\n")]).path(),
            "label=risk",
            Some(&schema),
        )
    };
    let data = later("Tags,new,ID,Country,Age\nb|z,1,x,JP,30\n,2,y,NA,1e9\n").unwrap();
    assert_close(
        &features(&data),
        &[0., 0., 0., 0., 0., 0., 1., 0., 10., 0., 0., 0., 1., 0., 0., 0.],
    );
    assert_says(&data, "the model does not know, such as \"JP\" in line 2");
    assert_eq!(data.schema, first.schema);
    assert_refused(later("id,country,tags\nx,,\ny,,\n"), &["no column \"age\"", "trained on"]);
    assert_refused(
        later("id,age,country,tags\nx,old,,\ny,young,,\n"),
        &["nodes.csv line 2", "\"old\"", "numbers"],
    );
}

#[test]
fn nodes_without_an_edge_are_counted() {
    let read = |edges: &str, schema| {
        let files = folder(&[("nodes.csv", NODES), ("edges.csv", edges)]);
        open_folder(files.path(), "label=risk", schema).unwrap()
    };
    let first = read(EDGES, None);
    assert!(
        first.remarks.warnings.iter().all(|it| !it.contains("no edge")),
        "{:#?}",
        first.remarks
    );
    assert_says(&read("source,target\n", None), "no edge for 6 of the 6 nodes, such as \"u17\"");
    assert_says(
        &read("source,target,weight\nu17,7,1\n", Some(&first.schema)),
        "no edge for 4 of the 6 nodes, such as \"007\"; if they are new, give the newer edges=",
    );
}

#[test]
fn swapped_tables_are_told_so_in_training_and_later() {
    let first = open(&[("nodes.csv", NODES), ("edges.csv", EDGES)], "label=risk").unwrap();
    let swapped = folder(&[("nodes.csv", EDGES), ("edges.csv", NODES)]);
    for (schema, column) in [(None, "\"risk\""), (Some(&first.schema), "\"age\"")] {
        assert_refused(
            open_folder(swapped.path(), "label=risk", schema),
            &[column, "but edges.csv has; swap edges= and nodes="],
        );
    }
}

#[test]
fn a_misspelt_column_to_ignore_gets_the_list_of_columns() {
    assert_refused(
        open(&[("nodes.csv", NODES), ("edges.csv", EDGES)], "label=risk ignore=contry"),
        &["\"contry\"", "nodes.csv has \"id\", \"age\", \"country\"", "edges.csv has \"source\""],
    );
}

#[test]
fn a_split_comes_from_columns_or_files_and_is_no_feature() {
    let edges = ("edges.csv", "a,b\nb,c\nc,d\n");
    let nodes = |header: &str, cells: [&str; 4]| {
        let rows = ["a,1,x", "b,2,y", "c,3,x", "d,4,y"]
            .iter()
            .zip(cells)
            .map(|(row, cell)| format!("{row},{cell}\n"));
        format!("id,size,label,{header}\n{}", String::from_iter(rows))
    };
    let (plain, named) = (nodes("", [""; 4]), nodes("Split", ["Train", "valid", "TEST", ""]));
    let (masks, own) = (
        nodes("train_mask,val_mask,test_mask", ["True,False,False", "0,1,0", ",,1", ",,"]),
        named.replace("Split", "use"),
    );
    for (files, words) in [
        (&[edges, ("nodes.csv", &named)][..], ""),
        (&[edges, ("nodes.csv", &own)], "split_column=use"),
        (&[edges, ("nodes.csv", &masks)], ""),
        (
            &[
                edges,
                ("nodes.csv", &plain),
                ("train.txt", "a\n"),
                ("val.txt", "id\nb\n"),
                ("test.txt", "Node_idx\n2\n"),
            ],
            "first_row=0",
        ),
    ] {
        let data = open(files, words).unwrap();
        let split = data.labels.split(0, 0).unwrap();
        assert_eq!(
            (split.train, split.val, split.test, data.features.width()),
            (vec![0], vec![1], vec![2], 1),
            "{files:?}"
        );
    }
    assert_refused(
        open(&[edges, ("nodes.csv", &named.replace("valid", "later"))], ""),
        &["line 3", "\"later\"", "train, val or test"],
    );
    assert_refused(
        open(&[edges, ("nodes.csv", &plain), ("train.txt", "a\nz\n")], ""),
        &["train.txt line 2", "\"z\""],
    );
    assert_refused(
        open(&[edges, ("nodes.csv", &named)], "features=size,label"),
        &["\"label\"", "cannot be a feature"],
    );
}

#[test]
fn a_file_of_features_finds_its_nodes_by_id_or_by_order() {
    let base = [("edges.csv", "source,target\na,b\n"), ("nodes.csv", "id,label\na,x\nb,y\nc,x\n")];
    for file in [
        ("features.json", r#"{"c": [1], "a": [0, 1, 1], "z": [0]}"#),
        ("features.json", "[[1, 0], [], [1]]"),
        ("features.csv", "1,1\n0,0\n0,1\n"),
        ("features.csv", ",0,1\n0,1,1\n1,0,0\n2,0,1\n"),
        ("features.csv", "node,p,q\nc,0,1\nb,0,0\na,1,1\n"),
        ("features.tsv", "c\t0\t1\na\t1\t1\nb\t0\t0\n"),
    ] {
        let data = open(&[base[0], base[1], file], "").unwrap();
        assert_eq!(features(&data), [1., 1., 0., 0., 0., 1.], "{file:?}: {:#?}", data.notes);
    }
    let folder = folder(&base);
    save_matrix(folder.path(), "x", [3, 2], true, |node, column| (10 * node + column) as f64);
    assert_eq!(
        features(&open_folder(folder.path(), "", None).unwrap()),
        [0., 1., 10., 11., 20., 21.]
    );
    assert_refused(
        open(&[base[0], base[1], ("features.csv", "0.5,1\n0.25,0\n")], ""),
        &["features.csv", "2 rows", "3 nodes"],
    );
}

#[test]
fn in_a_file_without_ids_a_blank_line_is_a_node_without_a_label() {
    let texts = (
        "features.txt",
        "The cat sat on the mat all day\nA dog\nTHE MAT, the cat! day all on sat\n",
    );
    let data = open(&[("graph.txt", "0\t2\n"), texts, ("group.txt", "4\n\n5\n")], "").unwrap();
    assert_eq!(classes(&data), [0, UNLABELLED, 1]);
    let rows = [0, 1, 2].map(|node| dense(&data.features.gather(&[node]).unwrap()));
    assert_eq!(rows.each_ref().map(|row| row.iter().sum::<f32>()), [7.0, 2.0, 7.0]);
    assert_eq!(rows[0], rows[2]);
}

#[test]
fn an_error_names_the_file_the_line_and_the_value() {
    let (long, wide) = ("x".repeat((1 << 20) + 1), ",".repeat(1 << 16));
    let many = String::from_iter((0..=1 << 16).map(|id| format!("{id},c{id}\n")));
    for (nodes, edges, words) in [
        (
            NODES.into(),
            format!("{EDGES}\r\n\nu17,u18,1\nu19,7,1\n"),
            &["edges.csv line 9", "\"u18\" is not in", "2 such edges"][..],
        ),
        (
            NODES.into(),
            format!("{EDGES}7,7,-3\n"),
            &["edges.csv line 7", "\"-3\"", "ignore=weight"],
        ),
        (NODES.into(), "p,q,r\n7,7,7\n".into(), &["source= and target=", "\"p\", \"q\", \"r\""]),
        (NODES.into(), String::new(), &["edges.csv", "is empty"]),
        (
            format!("{NODES}\"a\nb\",1,DE,a,low\n7,1,DE,a,low\n"),
            EDGES.into(),
            &["nodes.csv line 10", "\"7\"", "line 4"],
        ),
        (
            format!("{NODES}x,1,DE,a,low,more\n"),
            EDGES.into(),
            &["nodes.csv line 8", "6 fields", "\"more\""],
        ),
        (
            format!("{NODES}x,1,DE,a,\"low\ny,1,DE,a,low\n"),
            EDGES.into(),
            &["nodes.csv line 8", "never closed"],
        ),
        (format!("{NODES}x,1,{long},a,low\n"), EDGES.into(), &["nodes.csv line 8", "1 MiB"]),
        (
            format!("id{wide}risk\n1{wide}a\n"),
            EDGES.into(),
            &["nodes.csv line 1", "65,536 columns"],
        ),
        (format!("id,risk\n{many}"), "1,2\n".into(), &["nodes.csv line 65538", "65536 classes"]),
        (
            NODES.replace("risk", "danger"),
            EDGES.into(),
            &["no column \"risk\"", "label=", "\"danger\""],
        ),
    ] {
        assert_refused(open(&[("nodes.csv", &nodes), ("edges.csv", &edges)], "label=risk"), words);
    }
    let latin = folder(&[("edges.csv", b"source,target\na,b\nb,caf\xe9\n")]);
    assert_refused(
        open_folder(latin.path(), "", None),
        &["edges.csv line 3", "caf", "UTF-8", "charset="],
    );
    assert_eq!(pairs(&open_folder(latin.path(), "charset=latin-1", None).unwrap()), "a>b b>café");
    assert_refused(
        open(&[("edges.csv", EDGES), ("links.csv", EDGES)], ""),
        &["edges.csv, links.csv", "edges="],
    );
    let repeated = open(
        &[("nodes.csv", &format!("{NODES}3702.0,10,,c,high\n,1,,,low\n")), ("edges.csv", EDGES)],
        "label=risk",
    )
    .unwrap();
    assert_says(&repeated, "merged 1 rows that repeat an earlier one");
    assert_says(&repeated, "left out 1 rows without an id");
}

#[test]
fn the_cache_serves_tables_until_they_or_their_settings_change() {
    let folder = folder(&[("nodes.csv", NODES), ("edges.csv", EDGES)]);
    let budget =
        MemoryBudget { cache: Some(folder.path().join("cache")), ..budget(folder.path(), 1 << 30) };
    // A mark in the entry tells whether it was written anew.
    let open = |words: &str, schema: Option<&Schema>| {
        let prepare = |request: &Request| halograph_graph::prepare(request, &budget).unwrap();
        let prepared = with_request(folder.path(), words, schema, prepare);
        let index =
            fs::File::options().write(true).open(prepared.path.join("graph.halograph")).unwrap();
        let is_reused = index.metadata().unwrap().modified().unwrap() == std::time::UNIX_EPOCH;
        index.set_modified(std::time::UNIX_EPOCH).unwrap();
        (is_reused, open_one(&prepared.path, true, &budget).unwrap())
    };
    let (is_reused, first) = open("label=risk", None);
    assert!(!is_reused && open("label=risk", None).0 && open("label=risk", Some(&first.schema)).0);
    assert!(!open("label=country", None).0 && !open("label=risk", Some(&first.schema)).0);
    // What was read for a prediction has no labels.
    assert_same(&open("label=risk", None).1, &first);
    fs::write(folder.path().join("nodes.csv"), format!("{NODES}new,1,,,low\n")).unwrap();
    assert_eq!(open("label=risk", None).1.nodes(), 7);
}

#[test]
fn the_id_is_the_column_that_the_edges_name() {
    for (nodes, edges, expected) in [
        ("email,account,y\np@x,u1,a\nq@x,u2,b\n", "u2,u1", "u2>u1"),
        ("account,stripe_id,y\nu1,s1,a\nu2,s2,b\n", "u2,u1", "u2>u1"),
        ("index,account,y\n0,1,a\n1,0,b\n", "1,0", "1>0"),
        (",income,y\n0,500,a\n1,700,b\n", "1,0", "1>0"),
        ("age,y\n1,a\n70,b\n", "1,0", "1>0"),
    ] {
        let data = open(&[("nodes.csv", nodes), ("edges.csv", edges)], "").unwrap();
        assert_eq!(pairs(&data), expected, "{nodes}");
        let source = usize::from(!nodes.starts_with("index"));
        assert_eq!(whole(&data.edges).columns, [nodes_of_rows(&data)[source]], "{nodes}");
    }
    assert_refused(
        open(&[("nodes.csv", "id,y\n001,a\n002,b\n"), ("edges.csv", "1,1")], ""),
        &["none of its nodes, such as \"1\""],
    );
    let edges = ("edges.csv", "user_id,target_id,source\nu1,u2,web\nu2,NULL,app\n");
    assert_eq!(
        pairs(&open(&[("nodes.csv", "account_id,y\nu1,a\nu2,b\n"), edges], "").unwrap()),
        "u1>u2"
    );

    let ranged = fs::read(fixture("ranged.parquet")).unwrap();
    let data = open_folder(
        folder(&[("nodes.parquet", &ranged[..]), ("edges.csv", b"7,5")]).path(),
        "label=none ignore=y",
        None,
    )
    .unwrap();
    assert_eq!((pairs(&data).as_str(), features(&data)), ("7>5", vec![-1.0, 1.0]));
    assert!(data.schema.to_json().contains(r#""mean":1.5,"scale":0.25"#));
}

#[test]
fn labels_beside_the_nodes_find_them_by_id_and_are_no_feature_there() {
    let nodes = ("nodes.csv", "account_id,age,risk\n1,20,x\n2,30,y\n3,40,x\n4,50,y\n");
    for labels in [
        "risk,account_id\ny,4\nx,3\ny,2\nx,1\n",
        "id,account_id,risk\n1,4,y\n2,3,x\n3,2,y\n4,1,x\n",
    ] {
        let data = open(&[nodes, ("edges.csv", "1,2"), ("labels.csv", labels)], "").unwrap();
        assert_eq!(
            (&classes(&data)[..], data.features.width()),
            (&[0, 1, 0, 1][..], 1),
            "{labels}"
        );
    }
    let features = ("features.csv", "account_id,size,risk\n1,5,x\n2,6,y\n3,7,x\n4,8,y\n");
    assert_eq!(open(&[nodes, ("edges.csv", "1,2"), features], "").unwrap().features.width(), 2);
    assert_refused(open(&[nodes, ("edges.csv", "1,2")], "ignore=ages"), &["ignore", "\"ages\""]);
}

#[test]
fn a_later_export_has_the_same_columns_in_each_role_whatever_their_order() {
    let first = [
        ("nodes.csv", "account,age,y\n1,20,a\n0,30,b\n"),
        ("edges.csv", "payer,payee,weight\n1,0,2\n"),
    ];
    let schema = open(&first, "").unwrap().schema;
    let later = |edges| {
        open_folder(
            folder(&[("nodes.csv", "age,account\n0,1\n1,0\n"), ("edges.csv", edges)]).path(),
            "",
            Some(&schema),
        )
    };
    let data = later("payee,weight,payer\n0,2,1\n").unwrap();
    assert_eq!((pairs(&data).as_str(), ids(&data).concat().as_str()), ("1>0*2", "10"));
    assert_refused(later("payee,payer\n0,1\n"), &["no column \"weight\""]);
}

#[test]
fn what_stands_around_a_table_is_no_part_of_it() {
    for nodes in [
        "Accounts,2024,\naccount_id,age,risk\na,20,x\nb,30,y\n",
        "account_id,age,risk\n----------,---,----\na,20,x\nb,30,y\n\n(2 rows affected)\n",
    ] {
        let data = open(
            &[("nodes.csv", nodes), ("edges.csv", "Exported,2024-03-01\nsource,target\na,b\n")],
            "label=risk",
        )
        .unwrap();
        assert_eq!(
            (ids(&data).concat(), pairs(&data), names(&data).concat()),
            ("ab".into(), "a>b".into(), "xy".into()),
            "{nodes}"
        );
    }
}
