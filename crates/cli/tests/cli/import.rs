//! `import`, and its folder as the data of the other commands.

use std::fs;

use crate::resume::graphs;

#[test]
fn imported_data_trains_and_resumes_as_its_source_does() {
    let sandbox = graphs();
    for (source, settings) in [("three", ""), ("data", "directed=true")] {
        let words = format!("num_parts=4 normalize_features=standard {settings}");
        sandbox.ok(&format!("train {source} {words} epochs=4 --out {source}-whole"));
        sandbox.ok(&format!("train {source} {words} epochs=2 --out {source}-run"));
        let (results, remarks) =
            sandbox.ok(&format!("import {source} --out {source}-in {settings}"));
        assert!(results.is_empty() && remarks.contains("imported"), "{remarks}");
        assert!(!remarks.contains("warning"), "{remarks}");
        fs::remove_dir_all(sandbox.path(source)).unwrap();

        sandbox.ok(&format!("train {source}-in --resume epochs=4 --out {source}-run"));
        let [run, whole] = ["run", "whole"].map(|name| format!("{source}-{name}"));
        assert_eq!(sandbox.tensors(&run), sandbox.tensors(&whole));
        let metrics = |run| sandbox.text(&format!("{run}/metrics.jsonl"));
        assert_eq!(metrics(&run), metrics(&whole));
    }
}

#[test]
fn an_import_replaces_nothing_and_names_what_it_ignores() {
    let sandbox = graphs();
    let labels = sandbox.read("three/val/y.npy");
    sandbox.refuses("import data --out three/val", &["three/val"]);
    assert!(sandbox.read("three/val/y.npy") == labels);
    sandbox.refuses("import data", &["--out <DIR>"]);
    sandbox.refuses("import --out new", &["needs a data set"]);
    sandbox.refuses("import missing --out new", &["missing"]);
    assert!(!sandbox.path("new").exists());
    let (_, remarks) = sandbox.ok("import data --out new num_parts=4 memory=1GiB");
    assert_eq!(remarks.matches("warning").count(), 1, "{remarks}");
    assert!(remarks.contains("num_parts has no effect on an import"), "{remarks}");
}
