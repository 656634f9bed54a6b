use std::collections::BTreeSet;

use halograph_graph::{
    Adjacency, Graph, Partition, Partitioner, choose_batches, in_order, shuffled,
};

use super::*;

const GCN: Adjacency = Adjacency { self_loops: true, norm: true, weighted: true };

/// With the user's id of each node.
fn graph(data: &Dataset, parts: usize, adjacency: Adjacency) -> (Graph, Vec<u32>) {
    let budget = MemoryBudget::unlimited();
    let partition = Partition::new(data, parts, Partitioner::Auto, &budget).unwrap();
    let graph = Graph::new(
        data.edges.clone(),
        data.symmetric,
        &partition,
        0..data.nodes() as u32,
        adjacency,
        &budget,
    );
    (graph.unwrap(), partition.original)
}

/// The adjacency in the user's ids: the sorted (target, source) pairs, and their values.
fn in_user_ids((graph, original): &(Graph, Vec<u32>)) -> (Vec<(u32, u32)>, Vec<f32>) {
    let user = |node: u32| original[node as usize];
    let mut all: Vec<_> = entries(&graph.adjacency)
        .into_iter()
        .map(|(a, b, value)| ((user(a), user(b)), value))
        .collect();
    all.sort_by_key(|&(key, _)| key);
    all.into_iter().unzip()
}

#[test]
fn the_adjacency_equals_gcn_norm_of_pyg_on_a_directed_weighted_graph() {
    let data = dataset(
        5,
        &[(0, 1), (1, 2), (2, 0), (3, 1), (3, 3), (4, 0)],
        Some(&[0.5, 2., 3., 4., 5., 6.]),
        true,
    );
    let (keys, values) = in_user_ids(&graph(&data, 2, GCN));
    assert_eq!(
        keys,
        [(0, 0), (0, 2), (0, 4), (1, 0), (1, 1), (1, 3), (2, 1), (2, 2), (3, 3), (4, 4)]
    );
    assert_close(
        &values,
        &[0.1, 0.5477225, 1.8973665, 0.06742, 0.1818182, 0.76277, 0.492366, 0.3333333, 1., 1.],
    );

    let (keys, values) =
        in_user_ids(&graph(&data, 2, Adjacency { self_loops: false, norm: true, weighted: true }));
    assert_eq!(keys, [(0, 2), (0, 4), (1, 0), (1, 3), (2, 1), (3, 3)]);
    assert_close(
        &values,
        &[std::f32::consts::FRAC_1_SQRT_2, 0., 0.0785674, 0.8432741, 0.6666667, 1.],
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn renumbering_changes_only_the_ids((nodes, edges, weights, directed) in random_graph(), parts in 1..20usize) {
        let data = dataset(nodes, &edges, weights.as_deref(), directed);
        let plain = graph(&data, parts, Adjacency { self_loops: false, norm: false, weighted: true });
        assert_eq!(in_user_ids(&plain), entries(&whole(&data.edges)).into_iter().map(|(a, b, value)| ((a, b), value)).unzip());

        let cut = graph(&data, parts, GCN);
        assert_eq!(in_user_ids(&cut), in_user_ids(&graph(&data, 1, GCN)));
        let Graph { adjacency, transposed, .. } = cut.0;
        let mut mirrored: Vec<_> = entries(&adjacency).into_iter().map(|(a, b, value)| (b, a, value)).collect();
        mirrored.sort_by_key(|&(a, b, _)| (a, b));
        assert_eq!(entries(transposed.as_ref().unwrap_or(&adjacency)), mirrored);

        let bare = graph(&data, parts, Adjacency { weighted: false, ..GCN }).0.adjacency;
        assert_eq!(bare, Csr { values: None, ..adjacency });
    }

    #[test]
    fn an_epoch_owns_each_node_once_and_a_halo_is_the_outside_neighbours(
        (nodes, edges, _, directed) in random_graph(), parts in 1..20usize, size in 1..6usize, seed: u64,
    ) {
        let graph = graph(&dataset(nodes, &edges, None, directed), parts, GCN).0;
        let (all, parts) = (entries(&graph.adjacency), graph.batches.parts());
        for groups in [shuffled(parts, size, seed, 0), in_order(parts, size)] {
            let mut owned = Vec::new();
            for batch in groups.iter().map(|parts| graph.batches.batch(parts)) {
                let (own, halo) = batch.nodes.split_at(batch.own);
                assert!(batch.runs.iter().cloned().flatten().eq(own.iter().copied()));
                assert!(batch.runs.is_sorted_by(|a, b| a.end < b.start));
                let outside = all.iter().filter(|(target, source, _)| own.contains(target) && !own.contains(source));
                assert!(outside.map(|(_, source, _)| source).collect::<BTreeSet<_>>().into_iter().eq(halo));
                owned.extend_from_slice(own);
            }
            owned.sort();
            assert!(owned.into_iter().eq(0..nodes as u32));
        }
    }
}

#[test]
fn two_cliques_are_cut_at_their_bridge() {
    let mut edges: Vec<_> =
        (0..10).flat_map(|a| (a % 2..a).step_by(2).map(move |b| (a, b))).collect();
    edges.push((0, 1));
    let (graph, original) = graph(&dataset(10, &edges, None, false), 2, GCN);
    let halo = |part| {
        let batch = graph.batches.batch(&[part]);
        Vec::from_iter(batch.nodes[batch.own..].iter().map(|&node| original[node as usize]))
    };
    assert_eq!(BTreeSet::from([0, 1].map(halo)), [vec![0], vec![1]].into());
}

#[test]
fn a_seed_and_an_epoch_give_the_same_order_for_ever() {
    // From SplitMix64 and Fisher–Yates in Python.
    assert_eq!(shuffled(8, 3, 7, 3), [vec![1, 2, 5], vec![3, 6, 7], vec![0, 4]]);
    assert_ne!(shuffled(8, 3, 7, 3), shuffled(8, 3, 7, 4));
}

#[test]
fn the_demo_needs_its_edges_and_is_the_same_on_any_number_of_threads() {
    let build = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| graph(&Dataset::open("demo".as_ref(), false).unwrap(), 30, GCN))
    };
    let ((one, original), three) = (build(1), build(3));
    assert!(one.adjacency == three.0.adjacency && original == three.1);

    // Each node goes to the nearest class mean, after none and after two hops.
    let Dataset { labels, features, .. } = Dataset::open("demo".as_ref(), false).unwrap();
    let (width, class) =
        (features.width(), |node: usize| labels.of_node[original[node] as usize] as usize);
    let accuracy = |x: &[f32]| {
        let (rows, mut means) = (x.len() / width, vec![0.0; labels.classes * width]);
        (0..x.len()).for_each(|at| {
            means[class(at / width) * width + at % width] +=
                x[at] * labels.classes as f32 / rows as f32
        });
        let distance = |node: usize, class: usize| {
            (0..width)
                .map(|c| (x[node * width + c] - means[class * width + c]).powi(2))
                .sum::<f32>()
        };
        let right = |&node: &usize| {
            (0..labels.classes).all(|other| distance(node, class(node)) <= distance(node, other))
        };
        (0..rows).filter(right).count() as f32 / rows as f32
    };
    let hop = |x: &[f32]| {
        let mut y = vec![0.0; x.len()];
        for (target, source, value) in entries(&one.adjacency) {
            (0..width).for_each(|c| {
                y[target as usize * width + c] += value * x[source as usize * width + c]
            });
        }
        y
    };
    let x = dense(&features.gather(&original).unwrap());
    let (alone, with_edges) = (accuracy(&x), accuracy(&hop(&hop(&x))));
    assert!(alone < 0.6 && (0.8..0.98).contains(&with_edges), "{alone}, {with_edges}");
}

#[test]
fn batches_that_are_not_given_are_chosen_within_reach() {
    assert_eq!(choose_batches(2708, None, None), (24, 8));
    assert_eq!(choose_batches(2_449_029, None, None), (248, 8));
    assert_eq!(choose_batches(34, None, None), (1, 1));
    assert_eq!(choose_batches(34, Some(8), None), (8, 3));
    assert_eq!(choose_batches(2708, None, Some(2)), (6, 2));
    assert_eq!(choose_batches(5, Some(40), Some(10)), (5, 5));
}
