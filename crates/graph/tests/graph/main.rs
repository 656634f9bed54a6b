//! The crate, through its public interface. `fixtures/make.py` is the source of PyG's values.

mod arrays;
mod batches;
mod benchmarks;
mod budgets;
mod cleaning;
mod features;
mod fuzz;
mod imported;
mod partition;
mod planetoid;
mod sequences;
mod splits;
mod tables;
mod tasks;

use std::fmt::Debug;
use std::fs;
use std::path::{Path, PathBuf};

use halograph_graph::{
    Cleaning, Csr, Dataset, FeatureRows, Features, Labels, MemoryBudget, Request, Result,
    SparseRows, open_graphs,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::with_cases(128) }
}

/// A data set whose features are each node's id and its negative.
fn dataset(nodes: usize, edges: &[(u32, u32)], weights: Option<&[f32]>, directed: bool) -> Dataset {
    let values = (0..nodes).flat_map(|node| [node as f32, -(node as f32)]).collect();
    let labels = Labels::new(vec![0; nodes], None);
    Dataset::new(nodes, edges, weights, directed, Features::Dense { width: 2, values }, labels)
        .unwrap()
}

/// The number of nodes, edges with repeats and self-loops, their weights, and whether directed.
type RandomGraph = (usize, Vec<(u32, u32)>, Option<Vec<f32>>, bool);

fn random_graph() -> impl Strategy<Value = RandomGraph> {
    (1..200u32, 0..600usize).prop_flat_map(|(nodes, edges)| {
        let weights = prop::collection::vec((0..5u8).prop_map(f32::from), edges);
        let edges = prop::collection::vec((0..nodes, 0..nodes), edges);
        (Just(nodes as usize), edges, prop::option::of(weights), any::<bool>())
    })
}

fn write_npy(folder: &Path, name: &str, fields: &str, values: impl Iterator<Item = f64>) {
    let header = format!("{{{fields}, }}\n");
    let mut bytes =
        [b"\x93NUMPY\x01\0", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()].concat();
    bytes.extend(values.flat_map(f64::to_le_bytes));
    fs::write(folder.join(format!("{name}.npy")), bytes).unwrap();
}

fn save_matrix(
    folder: &Path,
    name: &str,
    [rows, columns]: [usize; 2],
    column_major: bool,
    value: impl Fn(usize, usize) -> f64,
) {
    let order = if column_major { "True" } else { "False" };
    let fields = format!("'descr': '<f8', 'fortran_order': {order}, 'shape': ({rows}, {columns})");
    let values = (0..rows * columns).map(|at| match column_major {
        true => value(at % rows, at / rows),
        false => value(at / columns, at % columns),
    });
    write_npy(folder, name, &fields, values);
}

/// The arrays of a one-way ring, with two features and three classes.
fn ring(nodes: usize) -> TempDir {
    let folder = TempDir::new().unwrap();
    save_matrix(folder.path(), "edge_index", [2, nodes], false, |end, edge| {
        ((edge + end) % nodes) as f64
    });
    save_matrix(folder.path(), "x", [nodes, 2], false, |node, column| (node + column) as f64);
    save_matrix(folder.path(), "y", [nodes, 1], false, |node, _| (node % 3) as f64);
    folder
}

fn budget(folder: &Path, bytes: usize) -> MemoryBudget {
    MemoryBudget { bytes, scratch: folder.join("scratch"), cache: None }
}

fn import(source: &Path, out: &Path, directed: bool, budget: &MemoryBudget) -> Result<Vec<String>> {
    halograph_graph::import(&Request::new(source, directed), out, budget).map(|(notes, _)| notes)
}

fn open_request(request: &Request, budget: &MemoryBudget) -> Result<Vec<Dataset>> {
    open_graphs(
        &halograph_graph::prepare(request, budget)?.path,
        request.cleaning,
        request.task,
        budget,
    )
}

fn open_one(path: &Path, directed: bool, budget: &MemoryBudget) -> Result<Dataset> {
    Ok(open_graphs(path, Cleaning::new(directed), None, budget)?.remove(0))
}

#[track_caller]
fn assert_same(found: &Dataset, expected: &Dataset) {
    let [found, expected] = [found, expected].map(|data| {
        let facts =
            (data.symmetric, data.made_features, data.edge_count(), data.mean_log_degree(true));
        let hashes = (data.fingerprint(), data.structure_hash());
        (
            whole(&data.edges),
            gathered(&data.features),
            format!("{:?}", data.labels),
            &data.notes,
            facts,
            hashes,
        )
    });
    assert_eq!(found, expected);
}

fn whole(rows: &SparseRows) -> Csr {
    rows.gather(&Vec::from_iter(0..rows.rows() as u32)).unwrap()
}

/// Every (row, column, value).
fn entries(matrix: &Csr) -> Vec<(u32, u32, f32)> {
    let value = |at: usize| matrix.values.as_ref().map_or(1.0, |values| values[at]);
    let rows = (0..).zip(matrix.offsets.windows(2));
    rows.flat_map(|(row, span)| {
        (span[0] as usize..span[1] as usize).map(move |at| (row, matrix.columns[at], value(at)))
    })
    .collect()
}

fn gathered(features: &FeatureRows) -> Features {
    features.gather(&Vec::from_iter(0..features.rows() as u32)).unwrap()
}

fn dense(features: &Features) -> Vec<f32> {
    match features {
        Features::Dense { values, .. } => values.clone(),
        Features::Sparse(matrix) => {
            let mut values = vec![0.0; matrix.rows() * matrix.width];
            for (row, column, value) in entries(matrix) {
                values[row as usize * matrix.width + column as usize] = value;
            }
            values
        }
    }
}

#[track_caller]
fn assert_close(actual: &[f32], expected: &[f32]) {
    let close = actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6);
    assert!(close && actual.len() == expected.len(), "{actual:?} is not {expected:?}");
}

#[track_caller]
fn assert_refused(result: Result<impl Debug>, words: &[&str]) {
    let error = result.unwrap_err();
    assert!(error.is_bad_input());
    assert!(
        words.iter().all(|word| error.to_string().contains(word)),
        "{error} lacks one of {words:?}"
    );
}

/// Cuts `file` short at every length, and changes every byte, while opening `data`.
fn assert_survives_damage(file: &Path, data: &Path) {
    let intact = fs::read(file).unwrap();
    let name = file.file_name().unwrap().to_str().unwrap();
    for at in 0..intact.len() {
        fs::write(file, &intact[..at]).unwrap();
        // Text without its last line break is whole.
        if intact[at..] != *b"\n" {
            assert_refused(Dataset::open(data, false), &[name]);
        }
        for byte in [0, 0xff, b'9', intact[at] ^ 1, intact[(at * 7 + 3) % intact.len()]] {
            let mut changed = intact.clone();
            changed[at] = byte;
            fs::write(file, changed).unwrap();
            match Dataset::open(data, false) {
                Ok(data) => assert_eq!(data.labels.of_node.len(), data.nodes()),
                Err(error) => assert!(error.is_bad_input()),
            }
        }
    }
    fs::write(file, intact).unwrap();
}
