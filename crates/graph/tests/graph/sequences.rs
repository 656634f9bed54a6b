//! The arrays `x_seq` and `seq_len`.

use super::*;

const NODES: usize = 300;

/// Node v has v % 4 of three steps of two values, and then NaN.
fn value(node: usize, step: usize, at: usize) -> f64 {
    if step < node % 4 { (100 * node + 10 * step + at) as f64 } else { f64::NAN }
}

fn with_sequences(column_major: bool) -> TempDir {
    let folder = ring(NODES);
    let order = if column_major { "True" } else { "False" };
    let fields = format!("'descr': '<f8', 'fortran_order': {order}, 'shape': ({NODES}, 3, 2)");
    let values = (0..NODES * 6).map(|at| match column_major {
        true => value(at % NODES, at / NODES % 3, at / NODES / 3),
        false => value(at / 6, at / 2 % 3, at % 2),
    });
    write_npy(folder.path(), "x_seq", &fields, values);
    save_matrix(folder.path(), "seq_len", [NODES, 1], false, |node, _| (node % 4) as f64);
    folder
}

fn contents(data: &Dataset) -> ([usize; 2], Vec<u32>, Vec<f32>) {
    let all = data.sequences.as_ref().unwrap();
    (all.shape(), all.lengths.clone(), dense(&gathered(&all.steps)))
}

#[test]
fn either_memory_order_gives_the_same_steps_in_memory_in_files_and_imported() {
    let steps = (0..NODES * 6).map(|at| value(at / 6, at / 2 % 3, at % 2).max(0.0) as f32);
    let expected = ([3, 2], (0..NODES as u32).map(|node| node % 4).collect(), steps.collect());
    let mut fingerprints = Vec::new();
    for folder in [false, true].map(with_sequences) {
        let (source, imported) = (folder.path(), folder.path().join("imported"));
        import(source, &imported, false, &budget(source, 0)).unwrap();
        for (path, bytes) in [source, &imported].into_iter().flat_map(|p| [(p, 0), (p, 1 << 30)]) {
            let data = open_one(path, false, &budget(source, bytes)).unwrap();
            assert_eq!(contents(&data), expected);
            fingerprints.push(data.fingerprint());
        }
    }
    fingerprints.dedup();
    assert_eq!(fingerprints.len(), 1);
    assert_ne!(fingerprints[0], Dataset::open(ring(NODES).path(), false).unwrap().fingerprint());
}

#[test]
fn a_matrix_has_steps_of_one_value_and_without_lengths_no_padding() {
    let folder = ring(3);
    save_matrix(folder.path(), "x_seq", [3, 2], true, |node, step| (2 * node + step) as f64);
    let data = Dataset::open(folder.path(), false).unwrap();
    assert_eq!(contents(&data), ([2, 1], vec![2; 3], vec![0., 1., 2., 3., 4., 5.]));
}

#[test]
fn lengths_and_steps_that_do_not_agree_are_refused() {
    let folder = with_sequences(false);
    let (path, open) = (folder.path(), || Dataset::open(folder.path(), false));
    for (rows, length, words) in [
        (NODES, 4.0, ["seq_len", "from 0 to 3"]),
        (NODES, -1.0, ["seq_len", "row 0 is -1"]),
        (NODES, 0.5, ["seq_len", "whole number"]),
        (NODES - 1, 0.0, ["seq_len", "299"]),
        (NODES, 1.0, ["x_seq", "step 0 of row 0 has NaN"]),
    ] {
        save_matrix(path, "seq_len", [rows, 1], false, |_, _| length);
        assert_refused(open(), &words);
    }
    fs::remove_file(path.join("x_seq.npy")).unwrap();
    assert!(open().unwrap().notes.concat().contains("ignored seq_len"));
    fs::remove_file(path.join("seq_len.npy")).unwrap();
    for shape in ["300,", "299, 1, 1", "300, 1, 1, 1"] {
        let fields = format!("'descr': '<f8', 'fortran_order': False, 'shape': ({shape})");
        let count = shape.split(',').filter_map(|axis| axis.trim().parse::<usize>().ok()).product();
        write_npy(path, "x_seq", &fields, std::iter::repeat_n(1.0, count));
        assert_refused(open(), &["x_seq"]);
    }
}
