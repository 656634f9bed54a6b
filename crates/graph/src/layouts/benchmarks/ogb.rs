//! The Open Graph Benchmark's data sets of node properties (Hu et al. 2020), in text or binary.

use std::path::{Path, PathBuf};

use super::{Target, labels, required, split};
use crate::base::{Error, MemoryBudget, Result, quoted};
use crate::dataset::{EdgeList, EdgeWriter, Imported, check_nodes, node_id};
use crate::layouts::read_edges;
use crate::matrix::{FeatureRows, FeatureWriter, check_finite, check_width};
use crate::source::{Hints, Options, Store, Table, read_features};

const TEXT: [&str; 4] =
    ["edge.csv.gz", "node-feat.csv.gz", "node-label.csv.gz", "num-node-list.csv.gz"];
const BINARY: [&str; 2] = ["data.npz", "node-label.npz"];

/// The number of nodes, the edges, any features, and the labels.
type Parts = (usize, EdgeList, Option<FeatureRows>, Vec<f32>);

pub(super) fn is_in(folder: &Path) -> bool {
    [TEXT[3], BINARY[1], "num-node-dict.csv.gz"]
        .iter()
        .any(|name| folder.join("raw").join(name).exists())
}

pub(super) fn files(folder: &Path) -> Vec<PathBuf> {
    let raw = TEXT.iter().chain(&BINARY).map(|name| folder.join("raw").join(name));
    let mut all = Vec::from_iter(raw.chain(split_files(folder).into_iter().flatten()));
    all.sort_by_key(|file| !file.exists());
    all
}

/// The three files of each split, by the split's name.
fn split_files(folder: &Path) -> Vec<[PathBuf; 3]> {
    let splits =
        folder.join("split").read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let of_split =
        |split: PathBuf| ["train", "valid", "test"].map(|set| split.join(format!("{set}.csv.gz")));
    let mut all = Vec::from_iter(splits.filter(|split| split.is_dir()).map(of_split));
    all.sort();
    all
}

pub(super) fn read(folder: &Path, target: Target) -> Result<Imported> {
    let raw = &folder.join("raw");
    let (nodes, edges, features, values) = match [TEXT[3], BINARY[1]]
        .map(|name| raw.join(name).exists())
    {
        [true, _] => text(raw, target)?,
        [_, true] => binary(raw, target)?,
        _ => {
            return Err(Error::invalid(
                folder.display(),
                "has several kinds of node, and this layout is read with one alone; in Python, give it as a HeteroData",
            ));
        }
    };
    let mut splits = Vec::new();
    for files in split_files(folder) {
        let mut sets = [const { Vec::new() }; 3];
        for (set, file) in sets.iter_mut().zip(&files) {
            each_row(file, target.budget, |row| {
                node_id(set.len(), row[0], nodes).map(|node| set.push(node)).map_err(|_| {
                    Error::invalid(
                        file.display(),
                        format!("names node {}, but there are only {nodes} nodes", row[0]),
                    )
                })
            })?;
        }
        splits.push(split(sets));
    }
    let labels = labels(nodes, values, splits, [&raw.join("node-label"), &folder.join("split")])?;
    let mut content = target.content(nodes, edges, features.map(|rows| (rows, &**raw)))?;
    // OGB calls several labels "binary classification", and ranks each.
    content.remarks.is_ranked = labels.width > 1;
    Ok((content, labels))
}

fn text(raw: &Path, target: Target) -> Result<Parts> {
    let [edge, feat, label, sizes] = &TEXT.map(|name| raw.join(name));
    let mut counts = Vec::new();
    each_row(sizes, target.budget, |row| {
        counts.push(row[0]);
        Ok(())
    })?;
    let nodes = node_count(&counts, sizes, target)?;

    let mut edges = EdgeWriter::new(false, target.destination, target.budget)?;
    let mut count = 0;
    each_row(edge, target.budget, |row| {
        let end = |at: usize| {
            node_id(count, row.get(at).map_or(f64::NAN, |&id| id), nodes)
                .map_err(|cause| Error::invalid(edge.display(), cause))
        };
        edges.push([end(0)?, end(1)?], None).map(|()| count += 1)
    })?;
    let mut values = Vec::new();
    let width = each_line(label, target.budget, |row, _| {
        values.extend(row.iter().map(|&value| value as f32));
        Ok(())
    })?;
    // A blank row is a node without a label, unless it follows the last node.
    if values.iter().skip(nodes * width).all(|value| value.is_nan()) {
        values.truncate(nodes * width);
    }

    let mut writer = None;
    let mut entries = Vec::new();
    let mut count = 0;
    if feat.exists() {
        each_row(feat, target.budget, |row| {
            let width = row.len();
            let row = Vec::from_iter(row.iter().map(|&value| value as f32));
            check_width(width)
                .and(check_finite(&row, count, width))
                .map_err(|cause| Error::invalid(feat.display(), cause))?;
            let writer = match &mut writer {
                Some(writer) => writer,
                none => none.insert(FeatureWriter::new(
                    [nodes, width],
                    (nodes * width) as u64,
                    target.destination,
                    target.budget,
                )?),
            };
            count += width;
            entries.extend((0..).zip(row));
            writer.push(&mut entries)
        })?;
    }
    Ok((nodes, edges.finish()?, writer.map(FeatureWriter::finish).transpose()?, values))
}

fn binary(raw: &Path, target: Target) -> Result<Parts> {
    let [data, label] = &BINARY.map(|name| raw.join(name));
    let store = &mut Store::archive(data)?;
    let nodes = node_count(
        &required(store, "num_nodes_list")?.collect(|_, count| Ok(count))?,
        data,
        target,
    )?;
    let edges =
        read_edges(required(store, "edge_index")?, nodes, target.destination, target.budget)?;
    let features = store
        .array("node_feat")?
        .map(|array| read_features(array, target.destination, target.budget));
    Ok((
        nodes,
        edges,
        features.transpose()?,
        required(&mut Store::archive(label)?, "node_label")?.floats()?,
    ))
}

fn node_count(counts: &[f64], file: &Path, target: Target) -> Result<usize> {
    let &[nodes] = counts else {
        return Err(Error::invalid(
            file.display(),
            format!("lists {} graphs, and only data sets of one are supported", counts.len()),
        ));
    };
    check_nodes(nodes as usize).map_err(|cause| Error::invalid(file.display(), cause))?;
    target.check_budget(40 * nodes as u64, file).map(|()| nodes as usize)
}

/// Visits the rows of a table of numbers without a header. A blank cell is NaN.
fn each_row(
    file: &Path,
    budget: &MemoryBudget,
    mut visit: impl FnMut(&[f64]) -> Result<()>,
) -> Result<()> {
    each_line(file, budget, |row, is_blank| if is_blank { Ok(()) } else { visit(row) }).map(drop)
}

/// The same with the blank rows. It gives the number of columns.
fn each_line(
    file: &Path,
    budget: &MemoryBudget,
    mut visit: impl FnMut(&[f64], bool) -> Result<()>,
) -> Result<usize> {
    let hints = Hints { header: Some(false), ..Hints::default() };
    let table = Table::open(file, &hints, &Options::new(budget))?;
    let mut numbers = Vec::new();
    table.each(&Vec::from_iter(0..table.columns.len()), |row| {
        numbers.clear();
        for cell in row.cells() {
            let text = cell.shown();
            let number = if text.is_empty() { Ok(f64::NAN) } else { text.parse() };
            let refuse = |_| table.error_in(row.line, format!("{} is not a number", quoted(&text)));
            numbers.push(number.map_err(refuse)?);
        }
        visit(&numbers, row.is_blank)
    })?;
    Ok(table.columns.len())
}
