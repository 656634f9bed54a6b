//! Classes, several labels and amounts, and what means no label.

use super::*;

#[test]
fn labels_are_a_class_several_or_a_number() {
    let labelled = |header: &str, cells: [&str; 3], words: &str| {
        let rows =
            String::from_iter(cells.iter().zip(1..).map(|(cell, id)| format!("{id};{cell}\n")));
        open(&[("nodes.csv", &format!("id;{header}\n{rows}")), ("edges.csv", "1,2\n")], words)
    };
    let data = labelled("y", ["10", "9.0", "-1"], "").unwrap();
    assert_eq!((names(&data).join(" ").as_str(), &classes(&data)[..]), ("-1 9 10", &[2, 1, 0][..]));
    assert_says(&data, "one of 3 classes; task=regression");
    assert_says(
        &labelled("y", ["High", "high.", "low"], "").unwrap(),
        "\"High\" and \"high.\" count as two",
    );
    assert_eq!(
        labelled("y", ["a", "b", "a\nTotal;3"], "").map(|data| ids(&data)).unwrap(),
        ["1", "2", "3"]
    );
    let data = labelled("y", ["b|a", "[]", "b"], "").unwrap();
    assert_eq!(
        (data.labels.task, names(&data).concat().as_str(), &data.labels.values[..]),
        (LabelKind::Multilabel, "ab", &[1., 1., 0., 0., 0., 1.][..])
    );
    let data = labelled("p;q", ["TRUE;0", "no;1", "1;yes"], "label=p,q").unwrap();
    assert_eq!(
        (names(&data).concat().as_str(), &data.labels.values[..]),
        ("pq", &[1., 0., 0., 1., 1., 1.][..])
    );
    for (cells, words) in [
        (["99,5;train", "NA;train", "300,5;train\n4;7;val"], ""),
        (["99.5;train", ";train", "300.5;train\n4;7;val"], "task=regression"),
    ] {
        let data = labelled("y;split", cells, words).unwrap();
        assert_eq!(
            (data.labels.task, [0, 2].map(|at| data.labels.values[at])),
            (LabelKind::Regression, [-1.0, 1.0])
        );
        assert_eq!(
            (data.labels.of_node[1], &data.schema.labels.unwrap().scales[..]),
            (UNLABELLED, &[[200.0, 100.5]][..])
        );
    }
    assert_refused(
        labelled("y", ["1", "much", "2"], "task=regression"),
        &["nodes.csv line 3", "\"much\"", "a number"],
    );
    assert_refused(labelled("p;q", ["a;c"; 3], ""), &["label=", "\"id\", \"p\", \"q\""]);
}

fn label_column(cells: &[&str], words: &str) -> Result<Dataset> {
    open_nodes("label;", cells, words, None)
}

#[test]
fn what_programs_write_for_no_value_is_no_label() {
    for word in ["NULL", "\\N", "nan", "NA", "?"] {
        let data = label_column(&["0", word, "1"], "").unwrap();
        assert_eq!(classes(&data), [0, UNLABELLED, 1], "{word}");
        assert_says(&data, "took 1 cells for no label");
    }
    let data = label_column(&["EU", "NULL", "NA"], "").unwrap();
    assert_eq!(
        (names(&data).concat().as_str(), &classes(&data)[..]),
        ("EUNA", &[0, UNLABELLED, 1][..])
    );
    assert_eq!(
        names(&label_column(&["0", "NULL"], "kinds=label:category").unwrap()),
        ["0", "NULL"]
    );
}

#[test]
fn another_word_among_numbers_is_no_label_or_a_class_as_the_user_says() {
    for word in ["unknown", "None"] {
        let cells = ["0", word, "1", "-1"];
        assert_refused(
            label_column(&cells, ""),
            &["line 3", &format!("unlabelled={word}"), "task=classes"],
        );
        let unlabelled = label_column(&cells, &format!("unlabelled={word},-1")).unwrap();
        assert_eq!(classes(&unlabelled), [0, UNLABELLED, 1, UNLABELLED]);
        assert_eq!(names(&label_column(&cells, "task=classes").unwrap()), ["-1", "0", "1", word]);
    }
    assert_refused(label_column(&["0.5", "tbd", "1.5"], ""), &["line 3", "unlabelled=tbd"]);
}

#[test]
fn a_bar_makes_several_labels_only_where_items_recur_in_many_cells() {
    let task = |odd: &[&str]| {
        let cells = [&["low", "high"].repeat(40), odd].concat();
        label_column(&cells, "").map(|data| data.labels.task)
    };
    assert_eq!(task(&["food | drink"]).unwrap(), LabelKind::Classes);
    assert_eq!(task(&["food | drink"; 40]).unwrap(), LabelKind::Classes);
    assert_eq!(task(&["low|high"]).unwrap(), LabelKind::Classes);
    assert_eq!(task(&["low|high"; 5]).unwrap(), LabelKind::Multilabel);
    assert_refused(task(&["low|high"; 2]), &["line 82", "task=multilabel", "task=classes"]);
}

#[test]
fn a_vector_as_label_has_an_output_for_each_position() {
    let one_hot = label_column(&["[0, 0, 1]", "[1, 0, 0]", "[0, 0, 0]"], "").unwrap();
    assert_eq!(
        (names(&one_hot).concat().as_str(), &classes(&one_hot)[..]),
        ("012", &[2, 0, UNLABELLED][..])
    );
    let several = label_column(&["[0, 1]", "[1, 1]"], "").unwrap().labels;
    assert_eq!((several.task, several.values), (LabelKind::Multilabel, vec![0., 1., 1., 1.]));
    let amounts = label_column(&["[0.5, 1]", "[7, 2]"], "").unwrap().labels;
    assert_eq!((amounts.task, amounts.classes), (LabelKind::Regression, 2));
    let sets = label_column(&["[3, 7]", "[7, 9]"], "").unwrap();
    assert_eq!((sets.labels.task, names(&sets).concat().as_str()), (LabelKind::Multilabel, "379"));
}

#[test]
fn a_node_may_have_a_row_for_each_of_its_labels() {
    let edges = ("edges.csv", "source,target\na,b\nb,c\n");
    for file in [
        ("labels.csv", "id,label\na,x\nb,y\na,z\nc,\n"),
        ("labels.csv", "a,x\nb,y\na,z\nc,\n"),
        ("nodes.csv", "id,label,size\na,x,1\nb,y,2\na,z,1\nc,,3\n"),
    ] {
        let data = open(&[edges, file], "task=multilabel").unwrap();
        assert_eq!(data.labels.values[..6], [1., 0., 1., 0., 1., 0.], "{file:?}");
        assert_eq!(classes(&data), [0, 0, UNLABELLED]);
    }
    assert_refused(
        open(&[edges, ("labels.csv", "id,label\na,x\na,z\n")], ""),
        &["line 3", "task=multilabel"],
    );
}

#[test]
fn a_drawn_split_follows_from_each_id_and_the_seed() {
    let sets = |count: usize, words: &str| {
        let split =
            label_column(&["a", "b"].repeat(count / 2), words).unwrap().labels.split(0, 0).unwrap();
        [split.train, split.val, split.test]
    };
    let (few, many) = (sets(1000, ""), sets(2000, ""));
    for ((few, many), share) in few.iter().zip(&many).zip([0.6, 0.2, 0.2]) {
        assert!(many.starts_with(few) && many[few.len()] >= 1000);
        assert!((many.len() as f64 / 2000.0 - share).abs() < 0.03, "{}", many.len());
    }
    assert_ne!(few, sets(1000, "seed=1"));
    assert!(sets(4, "").iter().all(|set| !set.is_empty()));
}
