//! Imported data, in the cache and in a folder of the user's.

use std::fs::File;
use std::thread;

use halograph_graph::{LabelKind, ROLES, graph_size};

use super::*;

fn cached(folder: &Path) -> MemoryBudget {
    MemoryBudget { cache: Some(folder.join("cache")), ..budget(folder, 0) }
}

fn listed(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// The one entry of the cache.
#[track_caller]
fn entry(budget: &MemoryBudget) -> PathBuf {
    let mut all = listed(budget.cache.as_ref().unwrap());
    all.retain(|path| path.is_dir());
    assert_eq!(all.len(), 1);
    all.remove(0)
}

/// Checks the data against memory, and returns what was said of the cache.
#[track_caller]
fn open_cached(source: &Path, directed: bool, budget: &MemoryBudget) -> String {
    let (mut found, expected) =
        (open_one(source, directed, budget).unwrap(), Dataset::open(source, directed).unwrap());
    let said = found.notes.split_off(expected.notes.len());
    assert_same(&found, &expected);
    said.concat()
}

#[test]
fn an_entry_is_reused_until_its_source_changes_and_its_readers_outlive_it() {
    let folder = ring(40);
    let (source, budget) = (folder.path(), cached(folder.path()));
    let disk = || graph_size(source, Cleaning::new(false)).unwrap()[0].disk_bytes(&budget);
    let promised = disk();
    assert!(open_cached(source, false, &budget).contains("does not fit"));
    let size = |file: &PathBuf| file.metadata().unwrap().len();
    assert!(listed(&entry(&budget)).iter().map(size).sum::<u64>() <= promised);
    assert_eq!((open_cached(source, false, &budget), disk()), (String::new(), 0));

    let (reader, before) =
        (open_one(source, false, &budget).unwrap(), Dataset::open(source, false).unwrap());
    assert!(open_cached(source, true, &budget).contains("changed"));
    save_matrix(source, "x", [40, 2], false, |_, _| 7.);
    let x = File::options().write(true).open(source.join("x.npy")).unwrap();
    x.set_modified(std::time::UNIX_EPOCH).unwrap();
    assert!(open_cached(source, true, &budget).contains("changed"));
    entry(&budget);
    assert_same(&reader, &before);
}

#[test]
fn a_damaged_entry_is_rebuilt_with_a_note() {
    let folder = ring(40);
    let (source, budget) = (folder.path(), cached(folder.path()));
    open_cached(source, false, &budget);
    for file in listed(&entry(&budget)) {
        let mut bytes = fs::read(&file).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        fs::write(&file, bytes).unwrap();
        assert!(open_cached(source, false, &budget).contains("damaged"), "{file:?}");
    }
}

#[test]
fn what_a_crash_left_is_removed_by_any_run_unless_it_is_still_being_written() {
    let folder = ring(40);
    let budget = cached(folder.path());
    open_cached(folder.path(), false, &budget);
    let entry = entry(&budget);
    let run = || open_one("demo".as_ref(), false, &budget).unwrap();
    run();
    fs::remove_file(entry.join("graph.halograph")).unwrap();
    let lock = File::open(entry.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    run();
    assert!(entry.exists());
    drop(lock);
    run();
    assert!(!entry.exists());
}

#[test]
fn many_at_once_on_one_entry_each_get_their_data() {
    let folder = ring(300);
    let (source, budget) = (folder.path(), &cached(folder.path()));
    thread::scope(|scope| {
        for directed in [false, true, false, true] {
            scope.spawn(move || (0..5).for_each(|_| _ = open_cached(source, directed, budget)));
        }
    });
    entry(budget);
}

#[test]
fn a_cache_that_cannot_be_made_costs_only_a_note() {
    let folder = ring(6);
    let budget =
        MemoryBudget { cache: Some(folder.path().join("x.npy/cache")), ..budget(folder.path(), 0) };
    assert!(open_cached(folder.path(), false, &budget).starts_with("could not keep"));
}

#[test]
fn every_layout_is_the_same_after_import_and_its_task_is_still_open() {
    let folder = ring(40);
    let sources =
        [folder.path().into(), "demo".into(), fixture("planetoid"), fixture("packed.npz")];
    for (index, source) in sources.iter().enumerate() {
        let [out, again] =
            ["out", "again"].map(|name| folder.path().join(format!("{name}{index}")));
        let (tight, expected) = (budget(folder.path(), 0), Dataset::open(source, false).unwrap());
        assert_eq!(import(source, &out, false, &tight).unwrap(), expected.notes);
        import(&out, &again, false, &tight).unwrap();
        for (budget, in_memory) in [(&tight, false), (&MemoryBudget::unlimited(), true)] {
            let found = open_one(&again, false, budget).unwrap();
            assert_eq!(found.edges.in_memory().is_some(), in_memory);
            assert_same(&found, &expected);
        }
        let [bound, exact] =
            [source, &out].map(|path| graph_size(path, Cleaning::new(false)).unwrap().remove(0));
        assert_eq!((exact.nodes, exact.entries), (expected.nodes(), expected.edges.entries()));
        assert_eq!((bound.nodes, bound.features), (exact.nodes, exact.features));
        assert!(bound.entries >= exact.entries && exact.disk_bytes(&tight) == 0);
        let amounts = |path| {
            Dataset::open_as(path, Cleaning::new(false), Some(LabelKind::Regression)).unwrap()
        };
        assert_eq!(amounts(&out).labels.task, LabelKind::Regression);
        assert_eq!(amounts(&out).fingerprint(), amounts(source).fingerprint());
    }
}

#[test]
fn inductive_data_is_imported_graph_by_graph() {
    let (folder, budget) = (TempDir::new().unwrap(), MemoryBudget::unlimited());
    let [source, out] = ["source", "out"].map(|name| folder.path().join(name));
    fs::create_dir(&source).unwrap();
    for (role, nodes) in ROLES.iter().zip([9, 7, 5]) {
        fs::rename(ring(nodes).path(), source.join(role)).unwrap();
    }
    assert!(
        import(&source, &out, false, &budget).unwrap()[1]
            .starts_with("val/: added the reverse of 7")
    );
    assert!(
        graph_size(&out, Cleaning::new(false))
            .unwrap()
            .iter()
            .map(|sizes| sizes.nodes)
            .eq([9, 7, 5])
    );
    let [found, expected] =
        [&out, &source].map(|path| open_graphs(path, Cleaning::new(false), None, &budget).unwrap());
    (0..3).for_each(|graph| assert_same(&found[graph], &expected[graph]));
}

#[test]
fn directed_must_agree_only_where_it_changes_the_edges() {
    // A ring of two nodes is symmetric as it is given.
    for (nodes, directed) in [(2, false), (2, true), (3, false), (3, true)] {
        let folder = ring(nodes);
        let out = folder.path().join("out");
        import(folder.path(), &out, directed, &MemoryBudget::unlimited()).unwrap();
        assert_same(
            &Dataset::open(&out, directed).unwrap(),
            &Dataset::open(folder.path(), directed).unwrap(),
        );
        match nodes {
            2 => assert!(Dataset::open(&out, !directed).unwrap().symmetric),
            _ => assert_refused(
                Dataset::open(&out, !directed),
                &[&format!("set directed={directed}")],
            ),
        }
    }
}

#[test]
fn an_import_overwrites_only_an_unfinished_one_and_leaves_nothing_if_it_fails() {
    let (folder, budget) = (ring(6), MemoryBudget::unlimited());
    let (source, out) = (folder.path(), folder.path().join("out"));
    let run = |out: &Path| import(source, out, false, &budget);
    run(&out).unwrap();
    for taken in [&out, source, &source.join("x.npy")] {
        assert_refused(run(taken), &["already exists"]);
    }

    let mark = File::create(out.join("unfinished.halograph")).unwrap();
    assert_refused(open_one(&out, false, &budget), &["has not finished"]);
    mark.lock().unwrap();
    assert_refused(run(&out), &["another import"]);
    drop(mark);
    run(&out).unwrap();
    assert_same(&open_one(&out, false, &budget).unwrap(), &Dataset::open(source, false).unwrap());

    save_matrix(source, "x", [6, 1], false, |_, _| f64::NAN);
    assert_refused(run(&source.join("failed")), &["x.npy", "NaN"]);
    assert!(!source.join("failed").exists());
}

#[test]
fn any_change_to_imported_data_is_refused() {
    for width in [2, 40] {
        let folder = ring(4);
        let (source, out) = (folder.path(), folder.path().join("out"));
        save_matrix(source, "x", [4, width], false, |row, column| f64::from(row == column));
        save_matrix(source, "edge_weight", [4, 1], false, |edge, _| edge as f64);
        save_matrix(source, "train_mask", [4, 1], false, |_, _| 1.);
        import(source, &out, false, &MemoryBudget::unlimited()).unwrap();
        for file in listed(&out) {
            let intact = fs::read(&file).unwrap();
            for at in 0..intact.len() {
                let mut changed = intact.clone();
                changed[at] ^= 1 << (at % 8);
                for bytes in [&changed[..], &intact[..at]] {
                    fs::write(&file, bytes).unwrap();
                    assert_refused(Dataset::open(&out, false), &["out", "import the data again"]);
                }
            }
            fs::write(&file, intact).unwrap();
        }
        let mut newer = fs::read(out.join("graph.halograph")).unwrap();
        newer[16] = 3;
        fs::write(out.join("graph.halograph"), newer).unwrap();
        assert_refused(graph_size(&out, Cleaning::new(false)), &["version 3", "update halograph"]);
    }
}
