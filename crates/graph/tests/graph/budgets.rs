//! No result depends on the room.

use halograph_graph::{
    Adjacency, FileGraph, Graph, Normalization, Partition, graph_size, shuffled,
};

use super::*;

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn arrays_in_any_room_give_the_data_set_that_memory_gives(
        (nodes, edges, weights, directed) in random_graph(),
        [transposed, edges_by_column, x_by_column, has_y, cached] in any::<[bool; 5]>(),
        x_step in prop::option::of(1..20usize),
        bytes in 0..20_000usize,
    ) {
        prop_assume!(has_y || x_step.is_some() || !edges.is_empty());
        prop_assume!(edges.len() != 2);
        let folder = TempDir::new().unwrap();
        let source = folder.path();
        let end = |edge: usize, end: usize| f64::from([edges[edge].0, edges[edge].1][end]);
        match transposed {
            true => save_matrix(source, "edge_index", [edges.len(), 2], edges_by_column, end),
            false => save_matrix(source, "edge_index", [2, edges.len()], edges_by_column, |a, b| end(b, a)),
        }
        if let Some(weights) = &weights {
            save_matrix(source, "edge_weight", [edges.len(), 1], false, |at, _| weights[at].into());
        }
        let x = |at: usize| if at.is_multiple_of(x_step.unwrap()) { at as f32 } else { 0. };
        if x_step.is_some() {
            save_matrix(source, "x", [nodes, 33], x_by_column, |row, column| x(row * 33 + column).into());
        }
        if has_y {
            save_matrix(source, "y", [nodes, 1], false, |node, _| (node % 3) as f64);
            save_matrix(source, "train_mask", [nodes, 2], true, |node, split| ((node + split) % 2) as f64);
        }

        let expected = Dataset::open(source, directed).unwrap();
        let given = dataset(expected.nodes(), &edges, weights.as_deref(), directed);
        assert_eq!(whole(&expected.edges), whole(&given.edges));
        if x_step.is_some() {
            assert!(dense(&gathered(&expected.features)).into_iter().eq((0..nodes * 33).map(x)));
        }
        let sizes = &graph_size(source, Cleaning::new(directed)).unwrap()[0];
        assert_eq!((sizes.nodes, sizes.features), (expected.nodes(), expected.features.width()));
        assert!(sizes.entries >= expected.edges.entries() && sizes.feature_bytes >= expected.features.bytes());

        let budget = MemoryBudget { cache: cached.then(|| source.join("cache")), ..budget(source, bytes) };
        for _ in 0..2 {
            let mut found = open_one(source, directed, &budget).unwrap();
            assert!(found.edges.in_memory().is_none());
            found.notes.retain(|note| !note.starts_with("imported"));
            assert_same(&found, &expected);
        }
    }

    #[test]
    fn graphs_and_blocks_from_files_equal_those_in_memory(
        (nodes, edges, weights, directed) in random_graph(),
        [self_loops, norm, weighted] in any::<[bool; 3]>(),
        (parts, size, bytes) in (1..20usize, 1..6usize, 0..20_000usize),
    ) {
        let (folder, data) = (TempDir::new().unwrap(), dataset(nodes, &edges, weights.as_deref(), directed));
        let (budget, adjacency) = (budget(folder.path(), bytes), Adjacency { self_loops, norm, weighted });
        let mut original = Vec::from_iter(0..nodes as u32);
        original.sort_by_key(|node| node.wrapping_mul(0x9e37_79b9));
        let parts = parts.min(nodes);
        let bounds = (0..=parts).map(|part| (part * nodes / parts) as u32).collect();
        let partition = Partition { original, bounds, notes: Vec::new() };

        let new = |edges, budget| Graph::new(edges, data.symmetric, &partition, 0..nodes as u32, adjacency, budget).unwrap();
        let unlimited = MemoryBudget::unlimited();
        let (graph, tight) = (new(data.edges.clone(), &unlimited), new(data.edges.clone(), &budget));
        assert_eq!((&tight.adjacency, &tight.transposed), (&graph.adjacency, &graph.transposed));

        let files = FileGraph::new(data.edges.to_files(&budget).unwrap(), &partition, 0..nodes as u32, adjacency, &budget).unwrap();
        let all = entries(&graph.adjacency);
        assert_eq!(files.entries(), all.len() as u64);
        for group in shuffled(parts, size, 0, 0) {
            let block = files.block(&group, true).unwrap();
            assert_eq!(block.batch, graph.batches.batch(&group));
            assert_eq!(files.halo(&group, None).unwrap(), block.batch.nodes[block.batch.own..]);
            let (own, halo) = block.batch.nodes.split_at(block.batch.own);
            let is_read = |&&node: &&u32| all.iter().any(|it| it.1 == node && it.0 % 3 == 0 && own.contains(&it.0));
            let targets = Vec::from_iter((0..nodes as u32).step_by(3));
            assert!(files.halo(&group, Some(&targets)).unwrap().iter().eq(halo.iter().filter(is_read)));
            let (nodes, mut local) = (&block.batch.nodes, entries(&block.matrix));
            assert_eq!((block.matrix.rows(), block.matrix.width), (nodes.len(), nodes.len()));
            assert_eq!(block.matrix.values.is_some(), graph.adjacency.values.is_some());
            let global = local.iter().map(|&(a, b, value)| (nodes[a as usize], nodes[b as usize], value));
            assert!(global.eq(all.iter().copied().filter(|entry| nodes[..block.batch.own].contains(&entry.0))));
            local.iter_mut().for_each(|entry| (entry.0, entry.1) = (entry.1, entry.0));
            local.sort_by_key(|&(a, b, _)| (a, b));
            assert_eq!(entries(&block.transposed.unwrap()), local);
        }
    }
}

#[test]
fn a_hub_with_more_repeats_than_a_band_holds_is_merged() {
    let folder = TempDir::new().unwrap();
    let source = folder.path();
    save_matrix(source, "edge_index", [2, 5000], false, |end, edge| [edge % 10, 3][end] as f64);
    save_matrix(source, "edge_weight", [5000, 1], false, |edge, _| edge as f64);
    let data = open_one(source, true, &budget(source, 0)).unwrap();
    // A node's 500 weights go from itself to 4990 more.
    let expected = Vec::from_iter((0..10).map(|node| (3, node, 500. * (2495. + node as f32))));
    assert_eq!(entries(&whole(&data.edges)), expected);
    assert!(data.notes[0].starts_with("merged 4990 repeated"));
}

#[test]
fn archives_are_read_into_files_too() {
    let folder = TempDir::new().unwrap();
    for name in ["plain.npz", "big.npz", "packed.npz"] {
        let found = open_one(&fixture(name), false, &budget(folder.path(), 0)).unwrap();
        assert!(found.edges.in_memory().is_none());
        assert_same(&found, &Dataset::open(&fixture(name), false).unwrap());
    }
}

#[test]
fn features_in_files_are_scaled_and_gathered_in_any_order() {
    let ids: Vec<u32> = (0..900).map(|at| at * at % 3000).collect();
    for step in [1, 11] {
        let folder = ring(3000);
        let x =
            |row, column| if (row + column) % step == 0 { (row * column % 7) as f64 } else { 0. };
        save_matrix(folder.path(), "x", [3000, 40], false, x);
        for normalization in [Normalization::None, Normalization::Row, Normalization::Standard] {
            let mut memory = Dataset::open(folder.path(), false).unwrap();
            let mut files = open_one(folder.path(), false, &budget(folder.path(), 9000)).unwrap();
            memory.features.normalize(normalization).unwrap();
            files.features.normalize(normalization).unwrap();
            let sparse = step > 1 && normalization != Normalization::Standard;
            assert_eq!(files.features.is_sparse(), sparse);

            let all = dense(&gathered(&memory.features));
            let expected =
                Vec::from_iter(ids.iter().flat_map(|&id| &all[id as usize * 40..][..40]).copied());
            let mut found = vec![f32::NAN; expected.len()];
            files.features.gather_dense(&ids, &mut found).unwrap();
            assert_eq!(found, expected);
            assert_eq!(dense(&files.features.gather(&ids).unwrap()), expected);
        }
    }
}

#[test]
fn faults_deep_in_an_array_are_named_alike_in_any_room() {
    type Fault = (&'static str, [usize; 2], [usize; 2], f64, &'static str);
    let faults: [Fault; 3] = [
        ("edge_index", [2, 20_000], [1, 19_000], 20_000., "edge 19000 names node 20000"),
        ("edge_weight", [20_000, 1], [19_000, 0], -1., "edge 19000 has the weight -1"),
        ("x", [20_000, 3], [19_000, 1], f64::NAN, "row 19000, column 1 is NaN"),
    ];
    for (name, shape, at, value, cause) in faults {
        for (column_major, bytes) in
            [(false, 0), (true, 0), (false, usize::MAX), (true, usize::MAX)]
        {
            let folder = ring(20_000);
            save_matrix(folder.path(), name, shape, column_major, |a, b| {
                if [a, b] == at { value } else { 1. }
            });
            assert_refused(
                open_one(folder.path(), false, &budget(folder.path(), bytes)),
                &[name, cause],
            );
        }
    }
}

#[test]
fn a_graph_that_fits_touches_no_folder() {
    let folder = ring(50);
    let sizes = &graph_size(folder.path(), Cleaning::new(false)).unwrap()[0];
    let budget = MemoryBudget {
        cache: Some(folder.path().join("cache")),
        ..budget(folder.path(), sizes.least_bytes())
    };
    assert!(open_one(folder.path(), false, &budget).unwrap().edges.in_memory().is_some());
    assert!(!budget.scratch.exists() && !budget.cache.as_ref().unwrap().exists());
    assert_eq!(sizes.disk_bytes(&budget), 0);
}

#[test]
fn the_fingerprint_sees_every_array_and_the_structure_hash_only_the_edges() {
    let hashes = |changed: Option<(&str, [usize; 2])>| {
        let folder = ring(6);
        if let Some((name, shape)) = changed {
            save_matrix(folder.path(), name, shape, false, |a, b| ((a + b) % 2) as f64);
        }
        let mut data = Dataset::open(folder.path(), false).unwrap();
        let before = data.fingerprint();
        data.features.normalize(Normalization::Standard).unwrap();
        assert_eq!(data.fingerprint(), before);
        (before, data.structure_hash())
    };
    let (fingerprint, structure) = hashes(None);
    assert_eq!(hashes(None), (fingerprint, structure));
    for (name, shape) in [
        ("edge_index", [2, 6]),
        ("edge_weight", [6, 1]),
        ("x", [6, 2]),
        ("y", [6, 1]),
        ("val_mask", [6, 1]),
    ] {
        let changed = hashes(Some((name, shape)));
        assert_ne!(changed.0, fingerprint, "{name}");
        assert_eq!(changed.1 == structure, name != "edge_index", "{name}");
    }
}

#[test]
fn the_mean_log_degree_counts_added_self_loops_once() {
    let data = dataset(3, &[(0, 1), (1, 1)], None, true);
    let found = [false, true].map(|self_loops| data.mean_log_degree(self_loops));
    assert_close(&found, &[3f32.ln() / 3., 12f32.ln() / 3.]);
}

#[test]
fn a_folder_that_cannot_be_written_is_named_and_is_not_bad_input() {
    let folder = ring(6);
    let budget =
        MemoryBudget { scratch: folder.path().join("x.npy/below"), ..budget(folder.path(), 0) };
    let error = open_one(folder.path(), false, &budget).unwrap_err();
    assert!(!error.is_bad_input() && error.to_string().contains("below: cannot be written"));
}
