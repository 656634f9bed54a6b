//! What databases, spreadsheets and joins leave in a table.

use super::*;

fn column(rows: &[&str]) -> Result<Dataset> {
    open_nodes("x;", rows, "label=none", None)
}

fn rows(count: usize, row: impl Fn(usize) -> String) -> String {
    (0..count).map(|at| row(at) + "\n").collect()
}

#[test]
fn letters_clocks_and_an_accountants_zero_are_numbers() {
    assert_numbers(column(&["t", "f", "t"]), &[1., 0., 1.]);
    assert_numbers(column(&["00:00:01.5", "13:05", "7:00:00"]), &[1.5, 47_100., 25_200.]);
    assert_numbers(column(&["$-", "$5.50", "$ -"]), &[0., 5.5, 0.]);
}

#[test]
fn a_word_for_false_among_other_words_is_a_value() {
    for most in ["NO", "F"] {
        let data = column(&[&[most; 30][..], &["SE", "DK"]].concat()).unwrap();
        assert_eq!(features(&data)[29 * 3..], [0., 1., 0., 0., 0., 1., 1., 0., 0.]);
    }
}

#[test]
fn a_frequent_word_among_amounts_is_a_blank() {
    let read = |word: &str| {
        let cell = |at: usize| if at.is_multiple_of(3) { format!("{at}.25") } else { word.into() };
        features(&column(&Vec::from_iter(rows(120, cell).lines())).unwrap())
    };
    assert!([".", "n.a.", "pending"].iter().all(|word| read(word) == read("NA")));
    assert_eq!(read("NA").len(), 2 * 120);
}

#[test]
fn a_databases_null_is_no_category() {
    for null in ["NULL", "\\N"] {
        assert_eq!(features(&column(&["a", null, "a", null]).unwrap()), [1., 0., 1., 0.]);
    }
}

#[test]
fn a_year_of_two_digits_is_from_1940_to_2039() {
    assert_numbers(column(&["13/01/40", "31/12/39"]), &[-10_946., 25_566.]);
}

#[test]
fn numpys_lists_of_words_have_no_commas() {
    let data = column(&["['a' 'b']", "['b']", "['a' 'b']", "[]"]).unwrap();
    assert_eq!(features(&data), [1., 1., 0., 1., 1., 1., 0., 0.]);
}

#[test]
fn a_second_column_of_the_labels_name_is_no_feature() {
    for copy in ["risk", "risk.1", "Risk"] {
        let data = open_nodes(&format!("risk,age,{copy}"), &["a,1,a", "b,5,b"], "label=risk", None);
        assert_eq!(data.unwrap().features.width(), 1, "{copy}");
    }
}

#[test]
fn a_quantity_or_the_id_of_an_order_is_no_end() {
    let nodes = format!("customer_id,y\n{}", rows(200, |at| format!("{},{}", at + 1, at % 2)));
    let read = |header: &str, row: &dyn Fn(usize) -> String| {
        open(
            &[("nodes.csv", &nodes), ("edges.csv", &format!("{header}\n{}", rows(200, row)))],
            "bipartite=true",
        )
    };
    let order = |at: usize| format!("{},{},{},{}", at + 1, at % 100 + 1, 5000 + at % 7, at % 5 + 1);
    let data = read("order_id,customer_id,product_id,quantity", &order).unwrap();
    assert_eq!((data.nodes(), ids(&data)[200].as_str()), (207, "product_id:5000"));
    let sold = |at: usize| format!("{},{},P{}", at + 1, at % 100 + 1, at % 7);
    assert_refused(read("order_id,customer_id,sku", &sold), &["source= and target"]);
}

#[test]
fn ids_that_are_spelled_otherwise_are_not_joined_by_order() {
    let (nodes, edges) = (("nodes.csv", "id,x\n1019,1\n1171,2\n"), ("edges.csv", "1019,1171\n"));
    for labels in ["acct,label\nA1171,a\nA1019,b\n", "no,label\n001171,a\n001019,b\n"] {
        let files = [nodes, edges, ("labels.csv", labels)];
        assert_refused(open(&files, ""), &["looks like ids", "1171", "row_order=nodes"]);
        assert_eq!(classes(&open(&files, "row_order=nodes").unwrap()), [0, 1]);
    }
}

#[test]
fn rs_blank_is_no_hub() {
    assert_refused(open(&[("edges.csv", "from,to\nu1,NA\nu2,NA\n")], ""), &["\"NA\" as an end"]);
    assert_eq!(pairs(&open(&[("edges.csv", "from,to\nZA,NA\n")], "").unwrap()), "ZA>NA");
}

#[test]
fn a_column_that_a_later_table_leaves_blank_is_warned_of() {
    let schema = column(&["1", "5"]).unwrap().schema;
    let data = open_nodes("x", &["", ""], "", Some(&schema)).unwrap();
    assert!(data.remarks.warnings.iter().any(|it| it.contains("\"x\" is blank in every row")));
}
