//! Benchmarks' layouts against their own loaders, from `fixtures/make_benchmarks.py`.

use super::*;

/// Each, and whether its loader leaves the edges one-way.
pub const LAYOUTS: [(&str, bool); 8] = [
    ("flickr", true),
    ("yelp", true),
    ("CS", false),
    ("minesweeper", false),
    ("wikics", true),
    ("ppi", true),
    ("ogbn_arxiv", true),
    ("ogbn_papers100M", true),
];

fn open(name: &str, directed: bool, bytes: usize) -> Vec<Dataset> {
    let (path, folder) = (fixture("benchmarks").join(name), TempDir::new().unwrap());
    open_request(&Request::new(&path, directed), &budget(folder.path(), bytes)).unwrap()
}

#[test]
fn each_layout_gives_what_its_own_loader_gives() {
    for ((name, directed), bytes) in
        LAYOUTS.into_iter().flat_map(|layout| [(layout, 1 << 30), (layout, 1 << 12)])
    {
        let graphs = open(name, directed, bytes);
        assert_eq!(graphs.len(), if name == "ppi" { 3 } else { 1 });
        for (number, ours) in graphs.iter().enumerate() {
            let theirs =
                &Dataset::open(&fixture(&format!("benchmarks/{name}-{number}.npz")), true).unwrap();
            let [ours, theirs] =
                [ours, theirs].map(|Dataset { edges, features, labels, .. }| {
                    // PyG gives Coauthor no splits.
                    let splits = (0..labels.splits())
                        .filter(|_| name != "CS")
                        .map(|at| labels.split(at, 0).unwrap());
                    (
                        whole(edges),
                        dense(&gathered(features)),
                        labels.task,
                        labels.of_node.clone(),
                        labels.values.clone(),
                        Vec::from_iter(splits),
                    )
                });
            assert_eq!(ours, theirs, "{name}");
        }
    }
}

#[test]
fn coauthor_has_twenty_splits_and_the_names_of_its_classes() {
    let data = open("CS/raw/ms_academic_cs.npz", false, 1 << 30).remove(0);
    assert_eq!(data.labels.splits(), 20);
    assert_eq!(data.schema.labels.unwrap().names, ["one", "zwei", "três"]);
}
