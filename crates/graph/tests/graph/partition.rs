use std::collections::BTreeSet;

use halograph_graph::Partitioner::{self, Auto, Metis, Random, Streaming};
use halograph_graph::{MemoryBudget, PartSize, Partition};
use rayon::prelude::*;
use tempfile::TempDir;

use super::*;

fn ring(nodes: u32) -> Dataset {
    let edges: Vec<_> = (0..nodes).map(|node| (node, (node + 1) % nodes)).collect();
    dataset(nodes as usize, &edges, None, true)
}

/// The same numbers below `bound` in every run, from Knuth's MMIX generator.
fn numbers() -> impl FnMut(u32) -> u32 {
    let mut state = 0u64;
    move |bound| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (((state >> 32) * u64::from(bound)) >> 32) as u32
    }
}

/// Groups of `size` nodes on a ring, with skewed degrees. Of the edges, 80% stay in a group, 15%
/// go to the next and 5% anywhere. Node `n` is in group `n * 7919 % nodes / size`.
fn planted(groups: u32, size: u32, degree: u32, directed: bool) -> Dataset {
    let (nodes, mut below) = (groups * size, numbers());
    let mut names: Vec<u32> = (0..nodes).collect();
    names.sort_by_key(|&node| u64::from(node) * 7919 % u64::from(nodes));
    let edge = |_| {
        let destination = below(groups);
        let other = match below(20) {
            0 => below(groups),
            1..=3 => (destination + 1) % groups,
            _ => destination,
        };
        let [a, b] = [destination, other].map(|group| group * size + below(size).min(below(size)));
        (names[a as usize], names[b as usize])
    };
    let edges: Vec<_> = (0..nodes * degree / 2).map(edge).collect();
    dataset(nodes as usize, &edges, None, directed)
}

fn cut_with(data: &Dataset, parts: usize, partitioner: Partitioner) -> Partition {
    Partition::new(data, parts, partitioner, &MemoryBudget::unlimited()).unwrap()
}

fn room_of(bytes: usize) -> MemoryBudget {
    MemoryBudget { bytes, ..MemoryBudget::unlimited() }
}

fn cached_in(folder: &Path) -> MemoryBudget {
    MemoryBudget { cache: Some(folder.into()), ..MemoryBudget::unlimited() }
}

fn cached_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| !path.ends_with("partition.lock")).collect()
}

fn in_files(data: &Dataset) -> Dataset {
    let mut copy = data.clone();
    copy.edges = data.edges.to_files(&room_of(1 << 16)).unwrap();
    copy
}

fn members(partition: &Partition) -> impl Iterator<Item = &[u32]> {
    partition.bounds.windows(2).map(|ends| &partition.original[ends[0] as usize..ends[1] as usize])
}

fn part_of_each_node(partition: &Partition) -> Vec<usize> {
    let mut part_of = vec![0; partition.original.len()];
    for (part, own) in members(partition).enumerate() {
        own.iter().for_each(|&node| part_of[node as usize] = part);
    }
    part_of
}

/// The entries between parts.
fn cut(data: &Dataset, partition: &Partition) -> usize {
    let part_of = part_of_each_node(partition);
    let entries = entries(&whole(&data.edges));
    entries.iter().filter(|&&(a, b, _)| part_of[a as usize] != part_of[b as usize]).count()
}

#[track_caller]
fn assert_balanced(partition: &Partition, parts: usize) {
    let mean = partition.original.len().div_ceil(parts);
    assert!(members(partition).all(|own| own.len() <= mean + mean / 20), "{:?}", partition.bounds);
}

#[track_caller]
fn assert_streaming_is_near_metis(data: &Dataset, parts: usize) {
    let streamed = cut_with(data, parts, Streaming);
    assert_valid(&streamed, data.nodes());
    assert_balanced(&streamed, parts);
    assert_eq!(streamed.parts(), parts);
    let (ours, theirs) = (cut(data, &streamed), cut(data, &cut_with(data, parts, Metis)));
    assert!(ours * 10 <= theirs * 13, "{parts} parts cut {ours} entries, and METIS {theirs}");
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
                for partitioner in [Metis, Streaming, Random] {
                    let partition = cut_with(&data, parts, partitioner);
                    assert_valid(&partition, data.nodes());
                    assert_eq!(partition.parts(), parts.min(data.nodes()), "{nodes} nodes");
                    assert_eq!(partition.notes.len(), usize::from(parts > data.nodes()));
                    if partitioner != Metis {
                        assert_balanced(&partition, parts);
                    }
                }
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
    let original = cut_with(&ring(7), 1, Auto).original;
    assert_eq!(original, [0, 1, 6, 2, 5, 3, 4]);
}

#[test]
fn calls_at_the_same_time_agree() {
    let data = Dataset::open("demo".as_ref(), false).unwrap();
    let partitions: Vec<_> = (0..6).into_par_iter().map(|_| cut_with(&data, 12, Metis)).collect();
    assert!(partitions.iter().all(|partition| *partition == partitions[0]));
}

#[test]
fn the_cache_is_used_until_the_graph_or_the_parts_change() {
    let folder = TempDir::new().unwrap();
    let cached = |data: &Dataset, parts| {
        Partition::new(data, parts, Metis, &cached_in(folder.path())).unwrap()
    };
    let files = || cached_files(folder.path());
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
    let first = Partition::new(&data, 4, Metis, &cached_in(folder.path())).unwrap();
    let file = cached_files(folder.path()).remove(0);
    let intact = fs::read(&file).unwrap();
    let mut swapped = intact.clone();
    swapped.swap(16, 20);
    for damaged in [&intact[..0], &intact[..50], &swapped] {
        fs::write(&file, damaged).unwrap();
        let again = Partition::new(&data, 4, Metis, &cached_in(folder.path())).unwrap();
        assert!(again.original == first.original && again.notes[0].contains("damaged"));
        assert_eq!(fs::read(&file).unwrap(), intact);
    }
    let unwritable =
        Partition::new(&data, 4, Metis, &cached_in(&file.join("below-a-file"))).unwrap();
    assert!(
        unwritable.original == first.original && unwritable.notes[0].contains("could not keep")
    );
}

#[test]
fn auto_takes_metis_only_where_it_fits_whatever_the_cache_holds() {
    let (folder, data) = (TempDir::new().unwrap(), planted(8, 100, 10, false));
    for (bytes, partitioner, note) in [
        (usize::MAX, Metis, "partitioner=metis"),
        (1 << 20, Streaming, "partitioner=streaming, since METIS may need"),
        (usize::MAX, Metis, "partitioner=metis"),
    ] {
        let budget = MemoryBudget { bytes, ..cached_in(folder.path()) };
        let auto = Partition::new(&data, 4, Auto, &budget).unwrap();
        assert_eq!(auto.original, cut_with(&data, 4, partitioner).original);
        assert!(auto.notes[0].starts_with(note), "{:?}", auto.notes);
    }
    assert_ne!(cut_with(&data, 4, Metis), cut_with(&data, 4, Streaming));
    assert_eq!(cached_files(folder.path()).len(), 2);
}

#[test]
fn metis_without_room_is_refused_with_the_memory_that_would_do() {
    let data = planted(8, 500, 10, false);
    let within = |bytes: usize| Partition::new(&data, 4, Metis, &room_of(bytes));
    let Err(halograph_graph::Error::BeyondMetis { bytes: Some(bytes), .. }) = within(1) else {
        panic!("METIS is not refused with a figure");
    };
    let budget = bytes as usize + data.resident_bytes();
    assert_refused(within(budget - 1), &["partitioner=streaming"]);
    assert_eq!(within(budget).unwrap().parts(), 4);
}

#[test]
fn the_draft_of_a_crashed_run_goes_but_not_that_of_a_live_one() {
    let (folder, data) = (TempDir::new().unwrap(), ring(40));
    let run = || Partition::new(&data, 4, Streaming, &cached_in(folder.path())).unwrap();
    let draft = folder.path().join("partition-draft-a1b2c3");
    fs::write(&draft, "half").unwrap();
    let writer = fs::File::create(folder.path().join("partition.lock")).unwrap();
    writer.lock_shared().unwrap();
    assert!(run().notes.is_empty() && draft.exists());
    writer.unlock().unwrap();
    assert!(run().notes.is_empty() && !draft.exists());
}

#[test]
fn writers_of_one_cache_entry_leave_it_intact() {
    let (folder, data) = (TempDir::new().unwrap(), ring(4000));
    let expected = cut_with(&data, 4, Streaming);
    let run = || Partition::new(&data, 4, Streaming, &cached_in(folder.path())).unwrap();
    std::thread::scope(|scope| {
        (0..8).for_each(|_| _ = scope.spawn(|| assert_eq!(run(), expected)))
    });
    let files = cached_files(folder.path());
    assert!(files.len() == 1 && fs::read(&files[0]).unwrap() == expected.to_bytes());
}

#[test]
fn one_part_needs_no_room_and_no_file() {
    let folder = TempDir::new().unwrap();
    let budget =
        MemoryBudget { bytes: 0, scratch: folder.path().join("a"), ..cached_in(folder.path()) };
    for partitioner in [Auto, Metis, Streaming, Random] {
        let partition = Partition::new(&in_files(&ring(50)), 1, partitioner, &budget).unwrap();
        assert_valid(&partition, 50);
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn only_intact_bytes_of_the_right_graph_are_a_partition() {
    let partition = cut_with(&ring(20), 3, Random);
    let bytes = partition.to_bytes();
    assert_eq!(Partition::from_bytes(&bytes, 20).as_ref(), Some(&partition));
    for nodes in [0, 19, 21, usize::MAX] {
        assert_eq!(Partition::from_bytes(&bytes, nodes), None);
    }
    for at in 0..bytes.len() {
        let mut changed = bytes.clone();
        changed[at] ^= 1;
        assert_eq!(Partition::from_bytes(&changed, 20), None);
        assert_eq!(Partition::from_bytes(&bytes[..at], 20), None);
    }
    let repeated = Partition { original: vec![0; 20], ..partition.clone() };
    let empty_part = Partition { bounds: vec![0, 0, 20], ..partition };
    for invalid in [repeated, empty_part] {
        assert_eq!(Partition::from_bytes(&invalid.to_bytes(), 20), None);
    }
}

#[test]
fn random_parts_ignore_the_edges() {
    // Both ends of an edge share one of four parts a quarter of the time.
    let data = ring(4000);
    assert!((2850..3150).contains(&cut(&data, &cut_with(&data, 4, Random))));
}

#[test]
fn streaming_finds_planted_groups_as_metis_does() {
    for directed in [false, true] {
        let data = planted(24, 400, 16, directed);
        [2, 6, 24, 31].into_iter().for_each(|parts| assert_streaming_is_near_metis(&data, parts));
    }
}

#[test]
#[ignore = "needs HALOGRAPH_TEST_DATA"]
fn streaming_cuts_real_graphs_as_metis_does() {
    let root = std::env::var_os("HALOGRAPH_TEST_DATA").expect("set HALOGRAPH_TEST_DATA");
    let root = Path::new(&root);
    for (name, parts) in [("cora", 10), ("pubmed", 24)] {
        assert_streaming_is_near_metis(&Dataset::open(&root.join(name), false).unwrap(), parts);
    }
    assert_streaming_is_near_metis(&arxiv(&root.join("arxiv-topology/adj_full.npz")), 40);
}

/// The edges of ogbn-arxiv, from a SciPy matrix with 32-bit indices.
fn arxiv(path: &Path) -> Dataset {
    let mut archive = zip::ZipArchive::new(fs::File::open(path).unwrap()).unwrap();
    let [offsets, columns] = ["indptr.npy", "indices.npy"].map(|name| -> Vec<u32> {
        let mut bytes = Vec::new();
        std::io::Read::read_to_end(&mut archive.by_name(name).unwrap(), &mut bytes).unwrap();
        let start = 10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]]));
        bytes[start..].as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
    });
    let rows = (0..).zip(offsets.windows(2));
    let edges = rows.flat_map(|(row, ends)| (ends[0]..ends[1]).map(move |at| (row, at as usize)));
    let edges: Vec<_> = edges.map(|(row, at)| (row, columns[at])).collect();
    assert_eq!(offsets.len() - 1, 169_343);
    dataset(offsets.len() - 1, &edges, None, false)
}

#[test]
fn streaming_takes_large_graphs_that_hardly_cluster() {
    let (nodes, mut below) = (100_000, numbers());
    let star = (1..nodes).map(|node| (node, 0)).collect();
    let pairs = (0..nodes).map(|node| (node, node & !1)).collect();
    let path = (1..nodes).map(|node| ((node - 1) * 7919 % nodes, node * 7919 % nodes)).collect();
    let random = (0..2 * nodes).map(|_| (below(nodes), below(nodes))).collect();
    // Random parts would cut 90% of the edges. The star's hub keeps a tenth of its leaves.
    let graphs: [(Vec<_>, _); 5] =
        [(star, 90_000), (pairs, 0), (path, 100), (random, 100_000), (vec![], 0)];
    for (edges, most) in graphs {
        let data = dataset(nodes as usize, &edges, None, true);
        let partition = cut_with(&data, 10, Streaming);
        assert_valid(&partition, data.nodes());
        assert_balanced(&partition, 10);
        assert!(cut(&data, &partition) <= most, "{} > {most}", cut(&data, &partition));
    }
}

#[test]
fn streaming_cuts_a_grid_as_metis_does() {
    // Too many clusters for METIS are left after one level.
    let (side, nodes) = (400, 160_000);
    let name = |node: u32| node * 7919 % nodes;
    let right = (0..nodes).filter(|node| node % side > 0).map(|node| (name(node - 1), name(node)));
    let edges: Vec<_> = right.chain((side..nodes).map(|n| (name(n - side), name(n)))).collect();
    assert_streaming_is_near_metis(&dataset(nodes as usize, &edges, None, false), 16);
}

#[test]
fn streaming_puts_neighbours_close_and_numbers_near_parts_alike() {
    let data = planted(32, 200, 16, false);
    let entries = entries(&whole(&data.edges));
    let mut place = vec![0; data.nodes()];
    (0u32..).zip(cut_with(&data, 2, Streaming).original).for_each(|(at, n)| place[n as usize] = at);
    // In a part of 3200 in random order, an eighth of the neighbours would be so close.
    let close = entries.iter().filter(|e| place[e.0 as usize].abs_diff(place[e.1 as usize]) < 200);
    assert!(close.count() * 10 > entries.len() * 7);

    // Each part is about one group, so by chance 2 of the 31 pairs would be neighbours on the ring.
    let [ours, theirs] = [Streaming, Metis].map(|partitioner| {
        let partition = cut_with(&data, 32, partitioner);
        let median_group = |own: &[u32]| {
            let mut groups: Vec<_> = own.iter().map(|node| node * 7919 % 6400 / 200).collect();
            groups.sort();
            groups[own.len() / 2]
        };
        let groups: Vec<_> = members(&partition).map(median_group).collect();
        groups.windows(2).filter(|pair| [1, 31].contains(&pair[0].abs_diff(pair[1]))).count()
    });
    assert!(theirs > 10 && ours * 3 >= theirs * 2, "{ours} pairs, and {theirs} by METIS");
}

#[test]
fn a_partition_is_the_same_from_files_in_any_room_and_on_any_threads() {
    for directed in [false, true] {
        let data = planted(12, 300, 12, directed);
        let on_disk = in_files(&data);
        assert_eq!(cut_with(&on_disk, 7, Metis), cut_with(&data, 7, Metis));
        let expected = cut_with(&data, 7, Streaming);
        for (threads, data, bytes) in [(1, &data, 0), (3, &on_disk, 0), (1, &on_disk, 1 << 30)] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let partition = pool.install(|| Partition::new(data, 7, Streaming, &room_of(bytes)));
            assert_eq!(partition.unwrap(), expected);
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn streaming_is_valid_and_balanced((nodes, edges, weights, directed) in random_graph(), parts in 1..30usize) {
        let partition = cut_with(&dataset(nodes, &edges, weights.as_deref(), directed), parts, Streaming);
        assert_valid(&partition, nodes);
        assert_balanced(&partition, parts);
        assert_eq!(partition.parts(), parts.min(nodes));
    }

    #[test]
    fn sizes_are_those_of_a_count_by_sets((nodes, edges, weights, directed) in random_graph(), parts in 1..30usize) {
        let data = dataset(nodes, &edges, weights.as_deref(), directed);
        let (partition, entries) = (cut_with(&data, parts, Random), entries(&whole(&data.edges)));
        let count = |own: &[u32]| {
            let sources = || entries.iter().filter(|entry| own.contains(&entry.0)).map(|entry| entry.1);
            let outside = || sources().filter(|source| !own.contains(source));
            let halo = outside().collect::<BTreeSet<_>>().len();
            PartSize { own: own.len(), halo, entries: sources().count() as u64, cut: outside().count() as u64 }
        };
        let expected: Vec<_> = members(&partition).map(count).collect();
        for data in [&data, &in_files(&data)] {
            assert_eq!(partition.sizes(data, &room_of(0)).unwrap(), expected);
        }
    }
}
