//! The `.npz` files of gnn-benchmark (Shchur et al. 2018), which Coauthor and Amazon are.
//!
//! As in PyG, self-loops are left out and positive features become 1. The splits have PyGAS's sizes.

use std::path::Path;

use super::scipy::Matrix;
use super::{Target, labels, required, split};
use crate::base::{Error, Random, RandomStream, Result};
use crate::dataset::{IdIndex, Imported, Split};
use crate::matrix::{FeatureRows, FeatureWriter, check_width};
use crate::schema::{LabelEncoding, LabelKind, Schema};
use crate::source::{Store, read_features};

const SPLITS: u64 = 20;
/// The training and the validation nodes of a class. The others test.
const SIZES: [usize; 2] = [20, 30];

pub(super) fn read(file: &Path, target: Target) -> Result<Imported> {
    let store = &mut Store::archive(file)?;
    let (nodes, edges) = Matrix::open(store, "adj_", target)?.edges(false, target)?;
    let classes = required(store, "labels")?.floats()?;
    let mut given = labels(nodes, classes, Vec::new(), [file; 2])?;
    target.check_budget(4 * SPLITS * nodes as u64, file)?;
    given.splits = (0..SPLITS).map(|number| drawn(&given.values[..nodes], number)).collect();

    let dense = store
        .array("attr_matrix")?
        .map(|array| read_features(array, target.destination, target.budget));
    let features =
        dense.unwrap_or_else(|| binary(Matrix::open(store, "attr_", target)?, file, target))?;
    let mut content = target.content(nodes, edges, Some((features, file)))?;
    let [train, val] = SIZES;
    content.cleaned.notes.push(format!(
        "drew {SPLITS} splits, with {train} training and {val} validation nodes of each class"
    ));

    // Names are no part of the benchmark, so any that cannot be used are passed over.
    let is_named = |class: &f32, names: &[String]| (0.0..names.len() as f32).contains(class);
    let names = store
        .texts("class_names")
        .filter(|names| given.values.iter().all(|class| is_named(class, names)));
    let labels =
        names.map(|names| LabelEncoding { task: LabelKind::Classes, names, scales: Vec::new() });
    let ids = store.texts("node_names").filter(|ids| ids.len() == nodes).map(|ids| {
        let mut index = IdIndex::new(target.budget);
        ids.iter().for_each(|id| _ = index.add(id));
        index.into_list().stored(Vec::new(), target.destination, target.budget)
    });
    Ok((content.with_names(ids.transpose()?, Schema { labels, ..Schema::default() })?, given))
}

fn binary(matrix: Matrix, file: &Path, target: Target) -> Result<FeatureRows> {
    let shape @ [rows, width] = matrix.shape;
    let mut entries = Vec::new();
    let mut done = 0;
    check_width(width).map_err(|cause| Error::invalid(file.display(), cause))?;
    let mut writer =
        FeatureWriter::new(shape, matrix.entries(), target.destination, target.budget)?;
    matrix.each(true, target, |row, column, value| {
        (std::mem::replace(&mut done, row)..row).try_for_each(|_| writer.push(&mut entries))?;
        entries.push((column, if value > 0.0 { 1.0 } else { value }));
        Ok(())
    })?;
    (done..rows as u32).try_for_each(|_| writer.push(&mut entries))?;
    writer.finish()
}

fn drawn(classes: &[f32], number: u64) -> Split {
    let mut order = Vec::from_iter(0..classes.len() as u32);
    let mut sets = [const { Vec::new() }; 3];
    let class = |node: &u32| classes[*node as usize].to_bits();
    Random::new(0, RandomStream::Benchmark, number).shuffle(&mut order);
    order.sort_by_key(class);
    for (rank, &node) in
        order.chunk_by(|a, b| class(a) == class(b)).flat_map(|members| members.iter().enumerate())
    {
        sets[usize::from(rank >= SIZES[0]) + usize::from(rank >= SIZES[0] + SIZES[1])].push(node);
    }
    sets.iter_mut().for_each(|set| set.sort_unstable());
    split(sets)
}
