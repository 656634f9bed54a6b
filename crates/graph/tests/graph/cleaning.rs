use std::collections::BTreeMap;

use super::*;

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn cleaning_equals_a_map_of_summed_weights((nodes, edges, weights, directed) in random_graph()) {
        let mut map = BTreeMap::new();
        for (at, &(source, target)) in edges.iter().enumerate() {
            let sum = map.entry((target, source)).or_insert(0f32);
            *sum = weights.as_ref().map_or(1.0, |weights| *sum + weights[at]);
        }
        for ((target, source), weight) in map.clone().into_iter().filter(|_| !directed) {
            map.entry((source, target)).and_modify(|old| *old = old.max(weight)).or_insert(weight);
        }
        let data = dataset(nodes, &edges, weights.as_deref(), directed);
        let expected: Vec<_> = map.iter().map(|(&(row, column), &weight)| (row, column, weight)).collect();
        assert_eq!(entries(&whole(&data.edges)), expected);
        assert_eq!(data.symmetric, map.iter().all(|(&(a, b), weight)| map.get(&(b, a)) == Some(weight)));
        assert_eq!(data.edge_count() as usize, map.keys().filter(|(a, b)| a != b).count());
    }
}

#[test]
fn symmetry_is_recognised_in_every_graph_of_four_nodes() {
    for bits in 0..1u32 << 16 {
        let edges: Vec<_> =
            (0..16).filter(|at| bits >> at & 1 == 1).map(|at| (at / 4, at % 4)).collect();
        let symmetric = edges.iter().all(|&(a, b)| edges.contains(&(b, a)));
        assert_eq!(dataset(4, &edges, None, true).symmetric, symmetric, "{edges:?}");
    }
    assert!(!dataset(2, &[(0, 1), (1, 0)], Some(&[1., 2.]), true).symmetric);
}

#[test]
fn each_decision_is_noted_with_its_count() {
    let edges = [(0, 1), (0, 1), (0, 1), (1, 0), (1, 2), (2, 2)];
    let notes = dataset(3, &edges, Some(&[1., 3., 2., 1., 1., 1.]), false).notes;
    let expected = [
        "merged 2 repeated",
        "added the reverse of 1",
        "gave 1 edges the larger weight",
        "kept 1 self-loops",
    ];
    assert_eq!(notes.len(), expected.len());
    assert!(notes.iter().zip(expected).all(|(note, start)| note.starts_with(start)), "{notes:?}");
}

#[test]
fn bad_data_in_memory_is_refused() {
    let x = |values: &[f32]| Features::Dense { width: 1, values: values.into() };
    let new = |edge, weight, x, y: &[u32]| {
        Dataset::new(2, &[edge], Some(&[weight]), false, x, Labels::new(y.into(), None))
    };
    let unsorted = Features::Sparse(Csr {
        offsets: vec![0, 2, 2],
        columns: vec![1, 0],
        values: None,
        width: 2,
    });
    assert_refused(new((0, 2), 1., x(&[0., 0.]), &[0, 0]), &["edges", "node 2"]);
    assert_refused(new((0, 1), -1., x(&[0., 0.]), &[0, 0]), &["weights", "-1"]);
    assert_refused(new((0, 1), 1., x(&[0.]), &[0, 0]), &["features", "1 rows"]);
    assert_refused(new((0, 1), 1., unsorted, &[0, 0]), &["features", "CSR"]);
    assert_refused(new((0, 1), 1., x(&[0., 0.]), &[0]), &["labels", "1 rows"]);
    assert_refused(new((0, 1), 1., x(&[0., 0.]), &[0, 65536]), &["labels", "65537 classes"]);
}
