//! Seeded damage to every format that we parse: the result is data that holds together, or an error
//! that blames the input.

use super::*;
use crate::benchmarks::LAYOUTS;
use crate::tables::{self, EDGES, NODES};

/// What readers give a meaning to.
const PIECES: [&[u8]; 24] = [
    b",",
    b";",
    b"\t",
    b" ",
    b"\n",
    b"\r",
    b"\"",
    b"[",
    b"]",
    b"{",
    b"|",
    b"#",
    b"# ",
    b"-",
    b".",
    b"0",
    b"\0",
    b"\xff",
    b"\xef\xbb\xbf",
    b"1e308",
    b"4294967296",
    b"nan",
    b"id",
    b"\n\n,",
];

/// A place, the bytes to take out there, and the piece to put in.
type Edit = (prop::sample::Index, usize, &'static [u8]);

fn edits() -> impl Strategy<Value = Vec<Edit>> {
    let length = prop_oneof![4 => 0..3usize, 2 => 0..40usize, 1 => Just(usize::MAX)];
    prop::collection::vec(
        (any::<prop::sample::Index>(), length, prop::sample::select(&PIECES[..])),
        1..5,
    )
}

fn damage(file: &Path, edits: &[Edit]) {
    let mut bytes = fs::read(file).unwrap();
    for (place, length, piece) in edits {
        let start = place.index(bytes.len() + 1);
        bytes.splice(start..start.saturating_add(*length).min(bytes.len()), piece.iter().copied());
    }
    fs::write(file, bytes).unwrap();
}

/// Copies a folder, and lists the copies of its files.
fn copy(from: &Path, to: &Path) -> Vec<PathBuf> {
    if from.is_file() {
        fs::copy(from, to).unwrap();
        return vec![to.into()];
    }
    fs::create_dir_all(to).unwrap();
    let mut names =
        Vec::from_iter(fs::read_dir(from).unwrap().map(|entry| entry.unwrap().file_name()));
    names.sort();
    names.iter().flat_map(|name| copy(&from.join(name), &to.join(name))).collect()
}

fn check(result: Result<Dataset>) {
    let data = match result {
        Ok(data) => data,
        Err(error) => return assert!(error.is_bad_input(), "{error}"),
    };
    assert_eq!([data.labels.of_node.len(), data.features.rows()], [data.nodes(); 2]);
    assert!(data.ids.as_ref().is_none_or(|ids| ids.iter().count() == data.nodes()));
    assert!(
        data.features.width() > 1 << 16
            || dense(&gathered(&data.features)).iter().all(|value| value.is_finite())
    );
}

proptest! {
    #![proptest_config(Config { cases: 1500, ..seeded() })]

    #[test]
    fn damaged_tables_are_read_or_refused(edits in edits(), victim in 0..6usize) {
        let files = [
            ("nodes.csv", NODES),
            ("edges.csv", EDGES),
            ("train.txt", "id\nu17\n7\n"),
            ("features.json", r#"{"u17": [0, 3], "7": []}"#),
            ("features.tsv", "0.5\t[1.5, 2]\tsome words\n".repeat(6).leak()),
            ("labels.csv", "id,risk\nu17,1.5\n7,2\n"),
        ];
        let folder = tables::folder(&[files[0], files[1], files[victim]]);
        damage(&folder.path().join(files[victim].0), &edits);
        check(tables::open_folder(folder.path(), if edits.len() % 2 == 0 { "label=risk" } else { "ignore=tags" }, None));
    }

    #[test]
    fn damaged_typed_files_are_read_or_refused(edits in edits(), overwrites: bool, name in prop::sample::select(&["types.parquet", "types.arrow", "book.xlsx"][..])) {
        let folder = tables::folder(&[("edges.csv", b"7,7".to_vec()), (name, fs::read(fixture("typed").join(name)).unwrap())]);
        // Their offsets hold only as long as their length stays.
        let same_length = Vec::from_iter(edits.iter().map(|&(place, _, piece)| (place, piece.len(), piece)));
        damage(&folder.path().join(name), if overwrites { &same_length } else { &edits });
        let ignored = if name == "book.xlsx" { "risk" } else { "map,records" };
        check(tables::open_folder(folder.path(), &format!("nodes={name} label=none ignore={ignored}"), None));
    }

    #[test]
    fn damaged_benchmarks_and_parquet_are_read_or_refused(edits in edits(), layout in 0..=LAYOUTS.len(), victim: prop::sample::Index) {
        let (name, folder) = (LAYOUTS.get(layout).map_or("parquet".into(), |(name, _)| format!("benchmarks/{name}")), TempDir::new().unwrap());
        damage(victim.get::<PathBuf>(&copy(&fixture(&name), folder.path())), &edits);
        check(tables::open_folder(folder.path(), if name == "parquet" { "label=risk" } else { "" }, None));
    }
}
