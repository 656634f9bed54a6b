use super::*;
use halograph_graph::UNLABELLED;

/// An array's name, shape and values.
type Array<'a> = (&'a str, &'a str, &'a [f64]);

const PATH: [Array; 3] = [
    ("edge_index", "2, 2", &[0., 1., 1., 2.]),
    ("x", "3,", &[1., 2., 3.]),
    ("y", "3,", &[0., 1., 0.]),
];

fn save(folder: &Path, dtype: &str, (name, shape, values): Array) {
    let fields = format!("'descr': {dtype}, 'fortran_order': False, 'shape': ({shape})");
    write_npy(folder, name, &fields, values.iter().copied());
}

fn folder(arrays: &[Array]) -> TempDir {
    let folder = TempDir::new().unwrap();
    arrays.iter().for_each(|&array| save(folder.path(), "'<f8'", array));
    folder
}

/// Opens a directed path of three nodes, with these arrays added or replaced.
fn open_with(changes: &[Array]) -> Result<Dataset> {
    Dataset::open(folder(&[&PATH, changes].concat()).path(), true)
}

#[test]
fn every_type_and_order_that_numpy_writes_gives_the_same_graph() {
    for name in ["plain.npz", "big.npz", "packed.npz"] {
        let data = Dataset::open(&fixture(name), true).unwrap();
        assert_eq!(
            entries(&whole(&data.edges)),
            [(0, 2, 3.), (1, 0, 0.5), (1, 3, 4.), (2, 1, 2.), (3, 3, 5.)]
        );
        assert_eq!((data.nodes(), data.edge_count(), data.symmetric), (5, 4, false));
        assert_eq!(
            gathered(&data.features),
            Features::Dense { width: 3, values: (0..15u8).map(f32::from).collect() }
        );
        assert_eq!(data.labels.of_node, [0, 1, UNLABELLED, 1, 0]);
        let split = data.labels.split(0, 0).unwrap();
        assert_eq!((split.train, split.val, split.test), (vec![0, 1], vec![3], vec![4]));
    }
}

#[test]
fn two_by_two_edges_are_sources_then_targets() {
    let data = open_with(&[("edge_index", "2, 2", &[0., 0., 1., 2.])]).unwrap();
    assert_eq!(entries(&whole(&data.edges)), [(1, 0, 1.), (2, 0, 1.)]);
}

#[test]
fn python_2s_long_integers_are_read_in_a_shape() {
    let data = open_with(&[("edge_index", "2L, 2L", &[0., 0., 1., 2.])]).unwrap();
    assert_eq!(entries(&whole(&data.edges)), [(1, 0, 1.), (2, 0, 1.)]);
}

#[test]
fn empty_edges_may_have_any_shape_and_type() {
    for (dtype, shape) in [("'<f8'", "0,"), ("'<i8'", "2, 0"), ("'|O'", "0, 2"), ("'<i4'", "0, 0")]
    {
        let folder = folder(&PATH);
        save(folder.path(), dtype, ("edge_index", shape, &[]));
        let data = Dataset::open(folder.path(), false).unwrap();
        assert_eq!((data.nodes(), data.edge_count()), (3, 0));
    }
}

#[test]
fn without_x_features_come_from_degrees_and_nodes_from_y_or_the_edges() {
    let star = ("edge_index", "4, 2", &[1., 0., 2., 0., 3., 0., 4., 0.][..]);
    let data = Dataset::open(folder(&[star, ("y", "6,", &[0.; 6])]).path(), false).unwrap();
    let Features::Sparse(made) = gathered(&data.features) else {
        panic!("made features are sparse")
    };
    assert_eq!(
        (made.width, &made.columns[..], data.made_features),
        (32, &[3, 1, 1, 1, 1, 0][..], true)
    );

    let data = Dataset::open(folder(&[star]).path(), false).unwrap();
    assert_eq!((data.nodes(), data.labels.classes), (5, 0));
    assert_refused(data.labels.split(0, 0), &["y.npy", "no training nodes"]);

    let far = folder(&[("edge_index", "2, 1", &[0., 4e9])]);
    assert_refused(Dataset::open(far.path(), false), &["edge_index.npy", "4000000000"]);
}

#[test]
fn mostly_zero_features_become_sparse() {
    for (step, sparse) in [(10, true), (5, false)] {
        let x: Vec<f64> =
            (0..30_000).map(|at| if at % step == 0 { at.into() } else { 0. }).collect();
        let features = gathered(&open_with(&[("x", "3, 10000", &x)]).unwrap().features);
        assert_eq!(matches!(features, Features::Sparse(_)), sparse);
        assert!(dense(&features).into_iter().map(f64::from).eq(x));
    }
}

#[test]
fn a_mask_of_one_column_serves_every_split() {
    let train = ("train_mask", "3, 2", &[1., 0., 0., 1., 0., 0.][..]);
    let labels = open_with(&[train, ("test_mask", "3,", &[0., 0., 1.])]).unwrap().labels;
    assert_eq!(labels.splits(), 2);
    for index in 0..2 {
        let split = labels.split(index, 0).unwrap();
        assert_eq!((split.train, split.test), (vec![index as u32], vec![2]));
    }
    assert_refused(labels.split(2, 0), &["train_mask.npy", "no split 2"]);
    assert_refused(
        open_with(&[train, ("val_mask", "3, 3", &[0.; 9])]),
        &["val_mask.npy", "3 splits"],
    );
}

#[test]
fn bad_arrays_are_refused_with_the_file_and_the_cause() {
    let cases: [(Array, &str); 19] = [
        (("edge_index", "2, 1", &[0., 3.]), "edge 0 names node 3"),
        (("edge_index", "2, 1", &[-1., 0.]), "node -1"),
        (("edge_index", "2, 1", &[0.5, 0.]), "node 0.5"),
        (("edge_index", "3, 1", &[0.; 3]), "2 × E"),
        (("edge_weight", "2,", &[1., -1.]), "edge 1 has the weight -1"),
        (("edge_weight", "2,", &[f64::NAN, 1.]), "weight NaN"),
        (("edge_weight", "1,", &[1.]), "2 edges"),
        (("x", "3, 2", &[0., 0., 0., 0., 0., f64::NAN]), "row 2, column 1 is NaN"),
        (("x", "3,", &[0., 1e300, 0.]), "row 1, column 0 is inf"),
        (("x", "3, 1, 1", &[0.; 3]), "shape"),
        (("x", "3, 99999999999", &[0.; 3]), "cut short"),
        (("x", "4294967296, 4294967296", &[0.; 3]), "cut short"),
        (("y", "2,", &[0.; 2]), "2 rows, but there are 3 nodes"),
        (("y", "3, 2", &[0., 1., 0., 2., 0., 0.]), "node 1 has the label 2; for task=multilabel"),
        (("y", "3,", &[0., 0.5, 1e300]), "label inf"),
        (("y", "3,", &[0., -2., 1.]), "label -2"),
        (("y", "3,", &[0., 65536., 1.]), "65535"),
        (("val_mask", "4,", &[0.; 4]), "4 rows"),
        (("val_mask", "3,", &[0., 1., 2.]), "not node ids"),
    ];
    for (array, cause) in cases {
        assert_refused(open_with(&[array]), &[&format!("{}.npy", array.0), cause]);
    }
    let labels = open_with(&[("train_mask", "3,", &[0.; 3])]).unwrap().labels;
    assert_refused(labels.split(0, 0), &["train_mask.npy", "no training nodes"]);
}

#[test]
fn arrays_of_other_things_than_numbers_are_refused() {
    for (dtype, cause) in
        [("'|O'", "Python objects"), ("'<U3'", "<U3"), ("[('a', '<f8')]", "record")]
    {
        let folder = folder(&PATH);
        save(folder.path(), dtype, PATH[2]);
        assert_refused(Dataset::open(folder.path(), false), &["y.npy", cause]);
    }
}

#[test]
fn other_arrays_are_ignored_with_a_note() {
    assert!(
        open_with(&[("pos", "3, 1, 1", &[0.; 3])]).unwrap().notes[0].starts_with("ignored pos in")
    );
}

#[test]
fn a_path_without_data_is_refused() {
    let empty = folder(&[]);
    assert_refused(Dataset::open(empty.path(), false), &["not a data set", "edge_index.npy"]);
    assert_refused(
        Dataset::open(&empty.path().join("absent"), false),
        &["absent", "cannot be read"],
    );
}

#[test]
fn a_changed_value_in_an_archive_fails_its_checksum() {
    let mut bytes = fs::read(fixture("plain.npz")).unwrap();
    let at = bytes.windows(8).position(|value| value == 14f64.to_le_bytes()).unwrap();
    bytes[at] ^= 1;
    let folder = folder(&[]);
    let file = folder.path().join("changed.npz");
    fs::write(&file, bytes).unwrap();
    assert_refused(Dataset::open(&file, false), &["changed.npz", "x.npy", "checksum"]);
}

#[test]
fn damaged_arrays_never_panic() {
    let folder = folder(&PATH);
    for (name, ..) in PATH {
        assert_survives_damage(&folder.path().join(format!("{name}.npy")), folder.path());
    }
    let archive = folder.path().join("packed.npz");
    fs::copy(fixture("packed.npz"), &archive).unwrap();
    assert_survives_damage(&archive, &archive);
}
