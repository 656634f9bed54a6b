use halograph_graph::Partition;
use rayon::prelude::*;
use tempfile::TempDir;

use super::*;

fn ring(nodes: u32) -> Dataset {
    let edges: Vec<_> = (0..nodes).map(|node| (node, (node + 1) % nodes)).collect();
    dataset(nodes as usize, &edges, None, true)
}

#[track_caller]
fn assert_valid(partition: &Partition, nodes: usize) {
    let mut original = partition.original.clone();
    original.sort();
    assert!(original.into_iter().eq(0..nodes as u32));
    assert!(partition.bounds.is_sorted_by(|a, b| a < b));
    assert_eq!((partition.bounds[0], partition.bounds[partition.parts()]), (0, nodes as u32));
}

#[test]
fn awkward_graphs_get_all_their_parts() {
    for nodes in [1, 2, 5, 34, 100, 600] {
        let star: Vec<_> = (0..nodes).map(|node| (node, 0)).collect();
        let clique: Vec<_> = (0..nodes.min(20)).flat_map(|a| (0..a).map(move |b| (a, b))).collect();
        let pairs: Vec<_> = (0..nodes).map(|node| (node, node & !1)).collect();
        let graphs =
            [star, clique, pairs, vec![]].map(|edges| dataset(nodes as usize, &edges, None, true));
        for data in graphs.into_iter().chain([ring(nodes)]) {
            for parts in [1, 2, 3, 8, 9, 25, 33, 150, 599, 1000] {
                let partition = Partition::new(&data, parts, None).unwrap();
                assert_valid(&partition, data.nodes());
                assert_eq!(partition.parts(), parts.min(data.nodes()), "{nodes} nodes");
                assert_eq!(partition.notes.len(), usize::from(parts > data.nodes()));
            }
        }
    }
}

#[test]
fn metis_prints_nothing() {
    let child = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "partition::awkward_graphs_get_all_their_parts"])
        .output();
    let output = String::from_utf8(child.unwrap().stdout).unwrap();
    assert!(output.contains("1 passed") && !output.contains("***"), "{output}");
}

#[test]
fn neighbours_are_close_in_the_new_order() {
    let original = Partition::new(&ring(7), 1, None).unwrap().original;
    assert_eq!(original, [0, 1, 6, 2, 5, 3, 4]);
}

#[test]
fn calls_at_the_same_time_agree() {
    let data = Dataset::open("demo".as_ref(), false).unwrap();
    let partitions: Vec<_> =
        (0..6).into_par_iter().map(|_| Partition::new(&data, 12, None).unwrap()).collect();
    assert!(partitions.iter().all(|partition| *partition == partitions[0]));
}

#[test]
fn the_cache_is_used_until_the_graph_or_the_parts_change() {
    let folder = TempDir::new().unwrap();
    let cached = |data: &Dataset, parts| Partition::new(data, parts, Some(folder.path())).unwrap();
    let files = || {
        fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>()
    };
    let first = cached(&ring(40), 4);
    let file = fs::File::options().write(true).open(&files()[0]).unwrap();
    file.set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(cached(&ring(40), 4), first);
    assert_eq!(fs::metadata(&files()[0]).unwrap().modified().unwrap(), std::time::UNIX_EPOCH);
    cached(&ring(40), 5);
    cached(&dataset(40, &[(0, 1)], None, true), 4);
    assert_eq!(files().len(), 3);
}

#[test]
fn a_damaged_or_unwritable_cache_costs_only_a_note() {
    let (folder, data) = (TempDir::new().unwrap(), ring(40));
    let first = Partition::new(&data, 4, Some(folder.path())).unwrap();
    let file = fs::read_dir(folder.path()).unwrap().next().unwrap().unwrap().path();
    let intact = fs::read(&file).unwrap();
    let mut swapped = intact.clone();
    swapped.swap(8, 12);
    for damaged in [&intact[..0], &intact[..50], &swapped] {
        fs::write(&file, damaged).unwrap();
        let again = Partition::new(&data, 4, Some(folder.path())).unwrap();
        assert!(again.original == first.original && again.notes[0].contains("damaged"));
        assert_eq!(fs::read(&file).unwrap(), intact);
    }
    let unwritable = Partition::new(&data, 4, Some(&file.join("below-a-file"))).unwrap();
    assert!(
        unwritable.original == first.original && unwritable.notes[0].contains("could not keep")
    );
}
