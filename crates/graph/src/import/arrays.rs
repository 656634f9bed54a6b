//! The `arrays` layout: a folder of `.npy` files, or one `.npz`, named as in PyG.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufReader, ErrorKind};
use std::path::Path;

use zip::ZipArchive;
use zip::result::ZipError;

use super::npy::Array;
use crate::clean::{check_weights, clean, node_id};
use crate::dataset::{MAX_NODES, check_nodes, check_rows};
use crate::{Dataset, Error, Features, Labels, Result, Split, Task, UNLABELLED};

const NAMES: [&str; 7] =
    ["edge_index", "edge_weight", "x", "y", "train_mask", "val_mask", "test_mask"];
/// The most that deflate can expand its input.
const MAX_EXPANSION: u64 = 1032;
/// Where only the edges tell the number of nodes, this many may be left without one.
const MAX_UNNAMED: usize = 1 << 24;

/// Where the arrays are.
pub(super) struct Store<'a> {
    path: &'a Path,
    /// An open `.npz` and its size; `None` for a folder.
    archive: Option<(ZipArchive<BufReader<File>>, u64)>,
}

impl<'a> Store<'a> {
    pub fn folder(path: &'a Path) -> Self {
        Store { path, archive: None }
    }

    pub fn archive(path: &'a Path) -> Result<Self> {
        let (file, size) = open_file(path).map_err(|error| Error::io(path.display(), error))?;
        let archive = ZipArchive::new(BufReader::new(file)).map_err(|error| {
            Error::invalid(
                path.display(),
                format!("is cut short, or not an .npz file ({error}); copy or save it again"),
            )
        })?;
        Ok(Store { path, archive: Some((archive, size)) })
    }

    /// What errors call an array.
    fn file(&self, name: &str) -> String {
        self.path.join(format!("{name}.npy")).display().to_string()
    }

    /// The name of every array.
    fn names(&self) -> Vec<String> {
        let files: Vec<String> = match &self.archive {
            Some((archive, _)) => archive.file_names().flatten().map(String::from).collect(),
            None => {
                let entries = self.path.read_dir().into_iter().flatten().flatten();
                entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
            }
        };
        files.iter().filter_map(|file| Some(file.strip_suffix(".npy")?.into())).collect()
    }

    fn array(&mut self, name: &str) -> Result<Option<Array<'_>>> {
        let (file, member) = (self.file(name), format!("{name}.npy"));
        let Some((archive, archive_size)) = &mut self.archive else {
            let path = self.path.join(member);
            return match open_file(&path) {
                Ok((reader, size)) => Array::open(file, reader, size).map(Some),
                Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => Ok(None),
                Err(error) => Err(Error::io(file, error)),
            };
        };
        match archive.by_name(&member) {
            Ok(entry) => {
                let size = entry.size().min(archive_size.saturating_mul(MAX_EXPANSION));
                Array::open(file, entry, size).map(Some)
            }
            Err(ZipError::FileNotFound) => Ok(None),
            Err(error) => Err(Error::io(file, error.into())),
        }
    }
}

/// Whether writing `file` would replace an array of the data in the folder `data`, or add one.
pub fn is_array_of(data: &Path, file: &Path) -> bool {
    let folder = Path::new(".").join(file).parent().and_then(|folder| folder.canonicalize().ok());
    let inside = folder.zip(data.canonicalize().ok()).is_some_and(|(folder, data)| {
        folder.starts_with(data) && folder.join("edge_index.npy").exists()
    });
    inside && NAMES.iter().any(|name| file.ends_with(format!("{name}.npy")))
}

fn open_file(path: &Path) -> std::io::Result<(File, u64)> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    Ok((file, size))
}

pub(super) fn read(mut store: Store, directed: bool, task: Option<Task>) -> Result<Dataset> {
    let stated = stated_nodes(&mut store)?;
    let edges = read_edges(&mut store, stated.unwrap_or(MAX_NODES))?;
    let nodes = match stated {
        Some(nodes) => nodes,
        None => {
            named_nodes(&edges).map_err(|cause| Error::invalid(store.file("edge_index"), cause))?
        }
    };
    let weights =
        store.array("edge_weight")?.map(|array| read_weights(array, edges.len())).transpose()?;
    let labels = read_labels(&mut store, nodes, task)?;
    // The list of edges is gone before the features come, so that the two never add up.
    let cleaned = clean(nodes, edges.into(), weights.map(Cow::from), directed);
    let features = store.array("x")?.filter(|x| !x.is_empty()).map(read_features).transpose()?;
    let mut data = Dataset::assemble(cleaned, features, labels)?;
    let mut ignored: Vec<_> =
        store.names().into_iter().filter(|name| !NAMES.contains(&&**name)).collect();
    if !ignored.is_empty() {
        ignored.sort_unstable();
        let (path, ignored, names) = (store.path.display(), ignored.join(", "), NAMES.join(", "));
        data.notes
            .push(format!("ignored {ignored} in {path}: the arrays that are read are {names}"));
    }
    Ok(data)
}

/// The number of nodes, if `x` or `y` tells it.
fn stated_nodes(store: &mut Store) -> Result<Option<usize>> {
    for name in ["x", "y"] {
        let Some(array) = store.array(name)? else {
            continue;
        };
        let (rows, columns) = array.matrix()?;
        if columns > 0 {
            check_nodes(rows).map_err(|cause| array.error(cause))?;
            return Ok(Some(rows));
        }
    }
    Ok(None)
}

/// The number of nodes that the largest id implies.
fn named_nodes(edges: &[(u32, u32)]) -> Result<usize, String> {
    let largest = edges.iter().map(|&(source, target)| source.max(target) as usize).max();
    let largest = largest.ok_or("has no edges, and without x or y that leaves no nodes")?;
    if largest >= 2 * edges.len() + MAX_UNNAMED {
        return Err(format!(
            "names node {largest} in only {} edges; number the nodes from 0, or add x or y",
            edges.len()
        ));
    }
    Ok(largest + 1)
}

fn read_edges(store: &mut Store, nodes: usize) -> Result<Vec<(u32, u32)>> {
    let path = store.path;
    let Some(array) = store.array("edge_index")? else {
        return Err(Error::invalid(
            path.display(),
            "has no array edge_index; name the arrays as in PyG: edge_index, x, y",
        ));
    };
    let (count, edge_is_column) = match array.shape[..] {
        _ if array.is_empty() => (0, true),
        [2, count] => (count, true),
        [count, 2] => (count, false),
        _ => return Err(array.misshapen("2 × E or E × 2")),
    };
    let mut edges = vec![(0, 0); count];
    array.visit(|row, column, id| {
        let (edge, end) = if edge_is_column { (column, row) } else { (row, column) };
        let (source, target) = &mut edges[edge];
        *(if end == 0 { source } else { target }) = node_id(edge, id, nodes)?;
        Ok(())
    })?;
    Ok(edges)
}

fn read_weights(array: Array, edges: usize) -> Result<Vec<f32>> {
    if !array.is_empty() && !matches!(array.shape[..], [_] | [_, 1] | [1, _]) {
        return Err(array.misshapen("a vector with one weight for each edge"));
    }
    let file = array.file.clone();
    let weights = array.floats()?;
    check_weights(&weights, edges).map_err(|cause| Error::invalid(file, cause))?;
    Ok(weights)
}

fn read_features(array: Array) -> Result<Features> {
    let (file, (rows, width)) = (array.file.clone(), array.matrix()?);
    let features = Features::Dense { width, values: array.floats()? };
    features.check(rows).map_err(|cause| Error::invalid(file, cause))?;
    let Features::Dense { values, .. } = &features else { return Ok(features) };
    let entries = (0..).zip(values).filter(|(_, value)| **value != 0.0);
    if width < 32 || entries.clone().count() * 100 > values.len() * 12 {
        return Ok(features);
    }
    let entries =
        entries.map(|(at, &value): (usize, _)| ((at / width) as u32, (at % width) as u32, value));
    Ok(Features::Sparse(crate::Csr::from_entries(rows, width, true, entries)))
}

fn read_labels(store: &mut Store, nodes: usize, task: Option<Task>) -> Result<Labels> {
    let labels_file = store.file("y");
    let labels = match store.array("y")? {
        Some(array) => {
            let (rows, width) = array.matrix()?;
            check_rows(rows, nodes).map_err(|cause| array.error(cause))?;
            let labels = Labels::from_values(array.floats()?, width, task);
            labels.map_err(|cause| Error::invalid(&labels_file, cause))?
        }
        None => Labels::new(vec![UNLABELLED; nodes], None),
    };
    let given = read_splits(store, nodes)?;
    let split_file = store.file(if given.is_empty() { "y" } else { "train_mask" });
    Ok(Labels { given, labels_file, split_file, ..labels })
}

/// The splits that the masks give. A mask with one column serves every split.
fn read_splits(store: &mut Store, nodes: usize) -> Result<Vec<Split>> {
    let (mut masks, mut splits) = ([const { Vec::new() }; 3], 0);
    for (mask, name) in masks.iter_mut().zip(["train_mask", "val_mask", "test_mask"]) {
        let Some(array) = store.array(name)? else {
            continue;
        };
        let (rows, columns) = array.matrix()?;
        check_rows(rows, nodes).map_err(|cause| array.error(cause))?;
        if columns != 1 && splits > 1 && columns != splits {
            return Err(array.error(format!(
                "has {columns} splits, but another mask has {splits}; they must agree"
            )));
        }
        splits = splits.max(columns);
        *mask = vec![Vec::new(); columns];
        array.visit(|node, split, value| {
            if value == 1.0 {
                mask[split].push(node as u32);
            } else if value != 0.0 {
                return Err(format!("row {node} is {value}, but a mask holds true or false for each node, not node ids"));
            }
            Ok(())
        })?;
    }
    let split = |index: usize| {
        let [train, val, test] = masks
            .each_ref()
            .map(|mask| mask.get(index).or(mask.first()).cloned().unwrap_or_default());
        Split { train, val, test, notes: Vec::new() }
    };
    Ok((0..splits).map(split).collect())
}
