//! Where two readings are plausible, the error names both, and its setting gives each.

use super::*;

const PLAIN: &str = "label=none";

#[test]
fn a_decimal_mark_comes_from_the_whole_column_then_the_file_and_else_the_user() {
    let read = |header, rows: &[&str], words: &str| {
        open_nodes(header, rows, &format!("{PLAIN} {words}"), None)
    };
    let late = [&["2.500", "750"].repeat(150)[..], &["1.250,5"]].concat();
    assert_numbers(read("x;", &late, ""), &[&[2500.0, 750.0].repeat(150)[..], &[1250.5]].concat());
    assert_numbers(read("x;y", &["2.500;0,5", "750;2"], ""), &[2500.0, 0.5, 750.0, 2.0]);
    assert_numbers(read("x;y", &["2.500;1,25", "0.75;2"], ""), &[2.5, 1.25, 0.75, 2.0]);
    assert_numbers(read("x;", &["2,500", "750"], ""), &[2.5, 750.0]);
    assert_numbers(read("x", &["\"2,500\"", "750"], ""), &[2500.0, 750.0]);
    assert_numbers(read("x", &["2.500", "750"], ""), &[2.5, 750.0]);

    let words = ["line 2", "2.5 with decimal=point", "2500 with decimal=comma"];
    assert_refused(read("x;", &["2.500", "750"], ""), &words);
    assert_refused(read("x;y", &["2.500;0,5", "750;2"], "ignore=y"), &words);
    assert_refused(read("x,y", &["2.500,\"0,1\"", "750,\"2,3\""], ""), &words);
    assert_numbers(read("x;", &["2.500", "750"], "decimal=comma"), &[2500.0, 750.0]);
    assert_numbers(read("x;", &["2.500", "750"], "decimal=point"), &[2.5, 750.0]);
}

#[test]
fn weights_have_the_mark_that_their_last_row_shows() {
    let edges = format!("from;to;weight\n{}b;c;0,5\n", "a;b;1.000\n".repeat(300));
    assert_eq!(pairs(&open(&[("edges.csv", &edges)], "").unwrap()), "a>b*300000 b>c*0.5");
}

#[test]
fn the_order_of_dates_comes_from_the_whole_column_and_else_the_user() {
    let read =
        |rows: &[&str], words: &str| open_nodes("day", rows, &format!("{PLAIN} {words}"), None);
    let late = [&["01/02/1970", "01/12/1970"].repeat(150)[..], &["01/13/1970"]].concat();
    assert_numbers(read(&late, ""), &[&[1.0, 11.0].repeat(150)[..], &[12.0]].concat());
    let open = ["01/02/1970", "03/01/1970"];
    assert_refused(read(&open, ""), &["1970-02-01 with dates=dmy", "1970-01-02 with dates=mdy"]);
    assert_numbers(read(&open, "dates=dmy"), &[31.0, 2.0]);
    assert_numbers(read(&open, "dates=mdy"), &[1.0, 59.0]);
}

/// The `y` of the one edge's source and of its target.
fn joined(nodes: &str, edges: &str, words: &str) -> Result<String> {
    let data = open(&[("nodes.csv", nodes), ("edges.csv", edges)], words)?;
    let name = |node: u32| names(&data)[data.labels.of_node[node as usize] as usize].clone();
    let all = entries(&whole(&data.edges)).into_iter();
    let mut all = Vec::from_iter(all.map(|(to, from, _)| name(from) + &name(to)));
    all.sort();
    Ok(all.join(" "))
}

#[test]
fn the_id_is_the_column_that_has_what_the_edges_name() {
    let edges = "from,to\n0,1\n1,2\n";
    assert_eq!(joined("id,y,new_id\n907,a,2\n55,b,0\n310,c,1\n", edges, "").unwrap(), "bc ca");
    assert_eq!(joined("rank,id,y\n0,2,a\n1,0,b\n2,1,c\n", edges, "").unwrap(), "bc ca");

    let two = "id,y,new_id\n0,a,2\n1,b,0\n2,c,1\n";
    assert_refused(joined(two, edges, ""), &["id=id", "id=new_id"]);
    assert_eq!(joined(two, edges, "id=id").unwrap(), "ab bc");
    assert_eq!(joined(two, edges, "id=new_id").unwrap(), "bc ca");

    let ranked = "rank,y\n2,a\n0,b\n1,c\n";
    assert_refused(joined(ranked, edges, ""), &["id=rank", "id=none first_row=0"]);
    assert_eq!(joined(ranked, edges, "id=rank").unwrap(), "bc ca");
    assert_eq!(joined(ranked, edges, "id=none first_row=0").unwrap(), "ab bc");
}

#[test]
fn numbers_are_rows_from_0_or_from_1_only_where_one_of_the_two_fits() {
    for nodes in ["y\na\nb\nc\n", "id,y\np,a\nq,b\nr,c\n"] {
        assert_eq!(joined(nodes, "0,2\n", "").unwrap(), "ac");
        assert_eq!(joined(nodes, "1,3\n", "").unwrap(), "ac");
        assert_refused(joined(nodes, "1,2\n", ""), &["first_row=0", "first_row=1"]);
        assert_eq!(joined(nodes, "1,2\n", "first_row=0").unwrap(), "bc");
        assert_eq!(joined(nodes, "1,2\n", "first_row=1").unwrap(), "ab");
    }
    // Ids from 1, of which the edges have all but one.
    let (nodes, edges) = ("id,y\n1,a\n2,b\n3,c\n", "0,1\n1,2\n");
    assert_refused(joined(nodes, edges, ""), &["id=id", "first_row=0"]);
    assert_eq!(joined(nodes, edges, "first_row=0").unwrap(), "ab bc");
    assert_eq!(open(&[("nodes.csv", nodes), ("edges.csv", edges)], "id=id").unwrap().nodes(), 4);
}

#[test]
fn a_model_of_ids_never_takes_them_for_rows() {
    let read = |nodes: &str, schema| {
        open_folder(folder(&[("nodes.csv", nodes), ("edges.csv", "0,1\n")]).path(), PLAIN, schema)
    };
    let schema = read("id,x\n0,1.5\n1,2.5\n", None).unwrap().schema;
    assert_refused(read("id,x\n50,1.5\n51,2.5\n", Some(&schema)), &["line 1", "\"0\" is not in"]);
    assert_refused(read("x\n1.5\n2.5\n", Some(&schema)), &["no column of ids"]);
}

#[test]
fn rows_without_ids_follow_unsorted_nodes_as_the_user_says() {
    let base = [("nodes.csv", "id,y\n2,a\n0,b\n1,a\n"), ("edges.csv", "0,1\n")];
    let (matrix, lists, table) = (folder(&base), folder(&base), folder(&base));
    save_matrix(matrix.path(), "x", [3, 1], false, |row, _| f64::from(row == 0));
    fs::write(lists.path().join("features.json"), "[[0], [], []]").unwrap();
    fs::write(table.path().join("features.csv"), "1\n0\n0\n").unwrap();
    for folder in [matrix, lists, table] {
        let read =
            |words| open_folder(folder.path(), &format!("label=none ignore=y {words}"), None);
        assert_refused(read(""), &["row_order=nodes", "row_order=ids"]);
        assert_eq!(features(&read("row_order=nodes").unwrap()), [1., 0., 0.]);
        assert_eq!(features(&read("row_order=ids").unwrap()), [0., 1., 0.]);
    }
}

#[test]
fn ends_that_are_named_for_two_types_share_no_node_unasked() {
    let read = |header: &str, rows: &str, words| {
        open(&[("edges.csv", &format!("{header}\n{rows}"))], words)
    };
    for header in ["customer_id,product_id", "userId,movieId", "user,item"] {
        assert_refused(read(header, "7,8\n8,7\n", ""), &["bipartite=true", "bipartite=false"]);
        assert_eq!(read(header, "7,8\n8,7\n", "bipartite=false").unwrap().nodes(), 2);
        assert_eq!(read(header, "7,8\n8,7\n", "bipartite=true").unwrap().nodes(), 4);
        assert_eq!(pairs(&read(header, "7,108\n8,107\n", "").unwrap()), "7>108 8>107");
    }
    for header in ["payer_id,payee_id", "user_id,friend_id", "citing_id,cited_id", "from_id,to_id"]
    {
        assert_eq!(pairs(&read(header, "7,8\n8,7\n", "").unwrap()), "7>8 8>7", "{header}");
    }
    let files = [
        ("edges.csv", "customer_id,product_id\n7,8\n8,7\n"),
        ("nodes.csv", "product_id,x,y\n7,1,a\n8,2,b\n"),
    ];
    assert_eq!(pairs(&open(&files, "bipartite=true").unwrap()), "customer_id:7>8 customer_id:8>7");
}

#[test]
fn rows_below_a_source_are_its_edges_only_if_the_user_says_so() {
    let files = [("edges.csv", "from,to\na,b\n,c\n,d\n,e\nb,c\n")];
    assert_refused(open(&files, ""), &["line 3", "blank_source=above", "blank_source=skip"]);
    assert_eq!(pairs(&open(&files, "blank_source=above").unwrap()), "a>b a>c a>d a>e b>c");
    assert_eq!(pairs(&open(&files, "blank_source=skip").unwrap()), "a>b b>c");
}

#[test]
fn a_file_that_is_no_table_is_refused_by_its_name() {
    let ring = |row: usize, nodes: usize| {
        Vec::from_iter((0..nodes).map(|at| ["0", "1"][usize::from(at == (row + 1) % nodes)]))
    };
    let matrix =
        |nodes: usize| String::from_iter((0..nodes).map(|row| ring(row, nodes).join(",") + "\n"));
    let labelled = String::from_iter(
        ["a", "b", "c", "d", "e"]
            .iter()
            .zip(0..)
            .map(|(id, row)| format!("{id},{}\n", ring(row, 5).join(","))),
    );
    for (name, text, words) in [
        ("edges.csv", &*matrix(3), "a matrix"),
        ("edges.csv", &matrix(300), "a matrix"),
        ("edges.csv", &format!(",a,b,c,d,e\n{labelled}"), "a matrix"),
        ("edges.txt", "5 6 7 8 9 10 11 12 13\n1 2 3 4 5 6 7 8 9\n", "a column for each edge"),
        ("edges.txt", "0 1 2\n1 2\n2 0\n3 0 1 2\n", "each node's neighbours"),
        (
            "net.mtx",
            "%%MatrixMarket matrix coordinate real general\n3 3 1\n1 2 5\n",
            "Matrix Market",
        ),
        ("net.gml", "Creator \"igraph\"\ngraph\n[\n  node [ id 1 ]\n]\n", "is GML"),
        ("edges.txt", "<?xml version=\"1.0\"?>\n<graphml>\n</graphml>\n", "is GraphML"),
        ("net.gexf", "<?xml version=\"1.0\"?>\n<gexf>\n</gexf>\n", "is GEXF"),
        ("net.net", "*Vertices 2\n1 \"a\"\n2 \"b\"\n*Edges\n1 2\n", "Pajek"),
        ("net.dot", "digraph G {\n a -> b\n}\n", "DOT"),
        ("net.json", r#"{"nodes": [{"id": 1}], "links": [{"source": 1, "target": 1}]}"#, "is JSON"),
    ] {
        assert_refused(open(&[(name, text)], &format!("edges={name}")), &[name, words]);
    }
    assert_eq!(
        pairs(&open(&[("edges.csv", &matrix(3))], "source=1 target=2").unwrap()),
        "0>0 0>1 1>0"
    );
}

#[test]
fn a_stray_quote_is_an_error_at_its_line_but_a_field_may_span_lines() {
    let read = |rows: &[&str]| open_nodes("note,label", rows, "", None);
    for rows in [
        ["a,x", "\"b,y", "c,x", "\"d\",y"],
        ["a,x", "\"b,y", "c,x", "d\",y"],
        ["a,x", "b,\"y", "c,x", "d,y"],
    ] {
        assert_refused(read(&rows), &["nodes.csv line 3", "never closed"]);
    }
    for field in ["\"12 Main St\nSpringfield, IL\"", "\"a \"\"b\"\"\n\nc\"", "5\" disk"] {
        assert_eq!(read(&["a,x", &format!("{field},y"), "c,x"]).unwrap().nodes(), 3, "{field}");
    }
}

#[test]
fn ids_keep_their_digits_or_are_refused() {
    let read = |edges| open(&[("edges.txt", edges)], "").map(|data| pairs(&data));
    assert_eq!(
        read("5.990000000000000000e+02 0.000000000000000000e+00\n1e+05 599\n").unwrap(),
        "100000>599 599>0"
    );
    assert_refused(read("1,2\n1.23457E+11,3\n"), &["line 2", "lost digits"]);
}

#[test]
fn a_first_row_of_words_is_an_edge_if_one_comes_again_however_late() {
    let word = |number: usize| {
        String::from_iter([number / 26, number % 26].map(|at| char::from(b'a' + at as u8)))
    };
    let rows = String::from_iter((0..300).map(|at| format!("x{},y{}\n", word(at), word(at))));
    let edges = |last: &str| {
        open(&[("edges.csv", &format!("ann,bob\n{rows}{last}"))], "").unwrap().edge_count()
    };
    assert_eq!([edges("cy,di\n"), edges("cy,ann\n"), edges("ann,bob\ncy,di\n")], [301, 302, 301]);
}
