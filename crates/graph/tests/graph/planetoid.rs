use super::*;

fn copy_tiny(folder: &Path) -> Vec<PathBuf> {
    fs::create_dir_all(folder).unwrap();
    let copy = |entry: std::io::Result<fs::DirEntry>| {
        let entry = entry.unwrap();
        let copy = folder.join(entry.file_name());
        fs::copy(entry.path(), &copy).unwrap();
        copy
    };
    fs::read_dir(fixture("planetoid")).unwrap().map(copy).collect()
}

fn checksum(values: impl IntoIterator<Item = impl Into<u64>>) -> u64 {
    values
        .into_iter()
        .zip(1u64..)
        .fold(0, |sum, (value, position)| sum.wrapping_add(position.wrapping_mul(value.into())))
}

#[test]
#[ignore = "needs HALOGRAPH_TEST_DATA"]
fn the_published_graphs_equal_those_of_pyg() {
    let root = std::env::var_os("HALOGRAPH_TEST_DATA").expect("set HALOGRAPH_TEST_DATA");
    #[rustfmt::skip]
    let expected = [
        ("cora", [2708, 10556, 1433, 7, 140, 500, 1000], [262801860794179, 8879392951252287488, 10514174, 2688368120]),
        ("citeseer", [3327, 9104, 3703, 6, 120, 500, 1000], [300002456962057, 6900764305742888960, 14899555, 3319511407]),
        ("pubmed", [19717, 88648, 500, 3, 60, 500, 1000], [1009158677741871489, 4059399978700066493, 231043241, 20520969980]),
    ];
    for (name, counts, checksums) in expected {
        let data = Dataset::open(&Path::new(&root).join(name), false).unwrap();
        let (nodes, split) = (data.nodes(), data.labels.split(0, 0).unwrap());
        let sizes = [nodes, data.edge_count() as usize, data.features.width(), data.labels.classes];
        let masks = [split.train, split.val, split.test];
        assert_eq!([&sizes[..], &masks.each_ref().map(Vec::len)].concat(), counts, "{name}");
        let keys = entries(&whole(&data.edges))
            .into_iter()
            .map(|(target, source, _)| target * nodes as u32 + source);
        let bits = dense(&gathered(&data.features)).into_iter().map(f32::to_bits);
        assert_eq!(
            [
                checksum(keys),
                checksum(bits),
                checksum(data.labels.of_node),
                checksum(masks.concat())
            ],
            checksums,
            "{name}"
        );
    }
}

#[test]
fn python_3_pickles_are_read_and_a_gap_is_an_empty_node() {
    let data = Dataset::open(&fixture("planetoid"), false).unwrap();
    let Features::Sparse(x) = &gathered(&data.features) else { panic!("the features are sparse") };
    assert_eq!(
        entries(x),
        [(0, 0, 1.), (1, 1, 2.), (2, 2, 3.), (3, 1, 6.), (5, 0, 4.), (5, 2, 5.)]
    );
    assert_eq!(entries(&whole(&data.edges)), [(0, 1, 1.), (1, 0, 1.), (2, 5, 1.), (5, 2, 1.)]);
    assert_eq!(data.labels.of_node, [1, 2, 0, 1, 0, 2]);
    let split = data.labels.split(0, 0).unwrap();
    assert_eq!((split.train, split.val, split.test), (vec![0], vec![1, 2], vec![3, 5]));
}

#[test]
fn the_files_are_found_where_pyg_keeps_them() {
    let root = TempDir::new().unwrap();
    copy_tiny(&root.path().join("Tiny/raw"));
    for path in ["", "Tiny", "Tiny/raw", "Tiny/raw/ind.tiny.graph"] {
        assert_eq!(Dataset::open(&root.path().join(path), false).unwrap().nodes(), 6);
    }
    copy_tiny(&root.path().join("Other/raw"));
    assert_refused(Dataset::open(root.path(), false), &["2 Planetoid data sets"]);
    fs::remove_file(root.path().join("Tiny/raw/ind.tiny.ty")).unwrap();
    assert_refused(
        Dataset::open(&root.path().join("Tiny"), false),
        &["ind.tiny.ty", "cannot be read"],
    );
}

#[test]
fn calls_deep_nesting_and_cycles_are_only_data() {
    let folder = TempDir::new().unwrap();
    copy_tiny(folder.path());
    let call = b"\x80\x02cbuiltins\nprint\nU\x02hi\x85R.".to_vec();
    let deep = [&b"\x80\x02)"[..], &[0x85; 500_000], b"."].concat();
    let cycle = b"\x80\x02]q\0(h\0h\0e.".to_vec();
    for name in ["ind.tiny.graph", "ind.tiny.y", "ind.tiny.allx"] {
        for pickle in [&call, &deep, &cycle] {
            fs::write(folder.path().join(name), pickle).unwrap();
            assert_refused(Dataset::open(folder.path(), false), &[name, "does not hold"]);
        }
    }
}

#[test]
fn damaged_pickles_never_panic() {
    let folder = TempDir::new().unwrap();
    for file in copy_tiny(folder.path()) {
        assert_survives_damage(&file, folder.path());
    }
}
