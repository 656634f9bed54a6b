use halograph_graph::{Split, UNLABELLED};

use super::*;

fn given(of_node: &[u32], train: &[u32], val: &[u32], test: &[u32]) -> Result<Split> {
    let split =
        Split { train: train.into(), val: val.into(), test: test.into(), notes: Vec::new() };
    Labels::new(of_node.into(), Some(split)).split(0, 0)
}

#[test]
fn a_drawn_split_is_stratified_60_20_20_over_the_labelled_nodes() {
    let of_node = [vec![0; 100], vec![UNLABELLED; 7], vec![1; 10], vec![2]].concat();
    let labels = Labels::new(of_node.clone(), None);
    let split = labels.split(0, 1).unwrap();
    let counts = |nodes: &Vec<u32>| {
        [0, 1, 2].map(|class| nodes.iter().filter(|&&node| of_node[node as usize] == class).count())
    };
    assert_eq!(
        [&split.train, &split.val, &split.test].map(counts),
        [[60, 6, 1], [20, 2, 0], [20, 2, 0]]
    );
    assert_ne!(split.val, labels.split(0, 2).unwrap().val);
    let mut all = [split.train, split.val, split.test].concat();
    all.sort();
    assert!(all.into_iter().eq((0..100).chain(107..118)));
}

#[test]
fn a_seed_draws_the_same_split_for_ever() {
    // From SplitMix64 and Fisher–Yates in Python.
    let split = Labels::new(vec![0; 10], None).split(0, 7).unwrap();
    assert_eq!((split.val, split.test), (vec![5, 9], vec![0, 3]));
}

#[test]
fn missing_validation_nodes_come_from_the_training_nodes() {
    let split = given(&[0; 7], &[0, 1, 2, 3, 4], &[], &[5, 6]).unwrap();
    assert_eq!((split.train.len(), split.val.len(), &split.test[..]), (4, 1, &[5, 6][..]));
    assert!(split.val[0] < 5 && !split.train.contains(&split.val[0]));
    assert_eq!(given(&[0, 1, 2], &[0, 1, 2], &[], &[]).unwrap().val.len(), 1);
}

#[test]
fn test_nodes_never_validate() {
    assert_eq!(given(&[0; 4], &[0], &[1, 2], &[2, 3]).unwrap().val, [1]);
    let all: Vec<u32> = (0..50).collect();
    assert!(matches!(given(&[0; 50], &all, &[], &all[2..]).unwrap().val[..], [0 | 1]));
}

#[test]
fn no_node_that_trains_is_scored() {
    let split = given(&[0; 5], &[0, 1, 2, 3], &[2], &[3, 4]).unwrap();
    assert_eq!([split.train, split.val, split.test], [vec![0, 1], vec![2], vec![3, 4]]);
    let split = given(&[0; 5], &[0, 1], &[0, 2], &[1, 3]).unwrap();
    assert_eq!([split.train, split.val, split.test], [vec![0, 1], vec![2], vec![3]]);
}

#[test]
fn a_run_that_began_with_overlapping_sets_keeps_them() {
    let split = Split { train: vec![0, 1, 2], val: vec![1], test: vec![2], notes: Vec::new() };
    let mut labels = Labels::new(vec![0; 3], Some(split.clone()));
    labels.allows_overlap = true;
    assert_eq!(labels.split(0, 0).unwrap(), split);
}

#[test]
fn unlabelled_nodes_are_left_out_with_a_note() {
    let split = given(&[0, UNLABELLED, 0, 0], &[1, 0], &[2], &[3]).unwrap();
    assert_eq!(split.train, [0]);
    assert_eq!(split.notes, ["left out 1 training nodes that have no label"]);
    assert_refused(given(&[0, UNLABELLED], &[1], &[], &[0]), &["no training nodes"]);
}
