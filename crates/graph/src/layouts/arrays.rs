//! The `arrays` layout: a folder of `.npy` files, or one `.npz`, named as in PyG.

use std::path::{Path, PathBuf};

use super::sequences;
use crate::base::{Destination, Error, MemoryBudget, Result, Values, pieces};
use crate::dataset::{
    Cleaning, Content, EdgeColumns, EdgeList, GivenLabels, GraphSize, Imported, Labels, MAX_NODES,
    Origin, Pair, Remarks, Split, check_nodes, check_weight_count, check_weights, clean, node_id,
    summarise,
};
use crate::matrix::{DEGREE_BUCKETS, Repeats, Sequences, check_rows, check_width};
use crate::schema::LabelKind;
use crate::source::{Array, Store, read_features};

const MASKS: [&str; 3] = ["train_mask", "val_mask", "test_mask"];
/// The names of all arrays that are read.
pub const ARRAYS: [&str; 10] = [
    "edge_index",
    "edge_weight",
    "edge_attr",
    "x",
    "x_seq",
    "seq_len",
    "y",
    "train_mask",
    "val_mask",
    "test_mask",
];
/// Where only the edges tell the number of nodes, this many may be left without one.
const MAX_UNNAMED: usize = 1 << 24;

/// A wider `edge_attr` is an embedding, whose extremes tell little.
const MOST_AMOUNTS: usize = 16;

/// A note on the arrays that are not read.
pub(crate) fn ignored(store: &Store) -> Option<String> {
    let mut ignored = store.names();
    let has_steps = ignored.iter().any(|name| name == "x_seq");
    ignored.retain(|name| !ARRAYS.contains(&&**name) || name == "seq_len" && !has_steps);
    ignored.sort_unstable();
    let path = store.path.display();
    let list = ignored.join(", ");
    let names = ARRAYS.join(", ").replace("x_seq, ", "x_seq with its ");
    (!ignored.is_empty())
        .then(|| format!("ignored {list} in {path}: the arrays that are read are {names}"))
}

/// Whether writing `file` would replace an array of the data in the folder `data`, or add one.
pub fn is_array_of(data: &Path, file: &Path) -> bool {
    let folder = Path::new(".").join(file).parent().and_then(|folder| folder.canonicalize().ok());
    let inside = folder.zip(data.canonicalize().ok()).is_some_and(|(folder, data)| {
        folder.starts_with(data) && folder.join("edge_index.npy").exists()
    });
    inside && ARRAYS.iter().any(|name| file.ends_with(format!("{name}.npy")))
}

/// The files that are read, of the data at `path`.
pub(crate) fn files(path: &Path) -> [PathBuf; ARRAYS.len()] {
    ARRAYS.map(|name| if path.is_dir() { path.join(format!("{name}.npy")) } else { path.into() })
}

pub(crate) fn graph_size(store: &mut Store, cleaning: Cleaning) -> Result<GraphSize> {
    let stated = stated_nodes(store)?;
    let edges = edge_count(&edge_index(store)?)?.0 as u64;
    let nodes = stated.map_or_else(|| read_ids(edge_index(store)?, None, |_| Ok(())), Ok)?;
    let mut columns = |name: &str| -> Result<usize> {
        let Some(array) = store.array(name)? else { return Ok(0) };
        let (rows, columns) = array.matrix()?;
        check_rows(rows, nodes).map(|()| columns).map_err(|cause| array.error(cause))
    };
    let label_values = columns("y")?;
    let splits =
        MASKS.iter().try_fold(0, |most, name| columns(name).map(|count| count.max(most)))?;
    let weighted = store.array("edge_weight")?.is_some() || cleaning.repeats == Some(Repeats::Sum);
    let edge_columns = store
        .array("edge_attr")?
        .and_then(|array| array.matrix().ok())
        .map_or(0, |(_, width)| width) as u64;
    let summary_width = 2 + 6 * (edge_columns + u64::from(weighted));
    let (sequence_shape, transposes) = sequence_shape(store, nodes)?.unwrap_or_default();
    let (features, values, column_major, made_features) =
        match store.array("x")?.filter(|x| !x.is_empty()) {
            Some(x) => {
                let width = x.matrix()?.1;
                check_width(width).map_err(|cause| x.error(cause))?;
                (width, width, x.column_major, false)
            }
            None => (DEGREE_BUCKETS, 5, false, true),
        };
    Ok(GraphSize {
        largest_degree: None,
        nodes,
        entries: if cleaning.directed { edges } else { 2 * edges },
        weighted,
        features,
        feature_bytes: 4 * nodes as u64 * values as u64 + 8,
        summary_bytes: 4 * (nodes as u64 * summary_width + edges * edge_columns),
        made_features,
        sequence_shape,
        label_values,
        predicted_nodes: None,
        splits,
        origin: Origin::Arrays {
            path: store.path.into(),
            edges,
            cleaning,
            column_major: column_major || transposes,
        },
        others: (0, 0),
    })
}

pub(crate) fn read(
    store: &mut Store,
    cleaning: Cleaning,
    task: Option<LabelKind>,
    destination: Destination,
    budget: &MemoryBudget,
) -> Result<Imported> {
    let stated = stated_nodes(store)?;
    let nodes = stated.map_or_else(|| read_ids(edge_index(store)?, None, |_| Ok(())), Ok)?;
    let ArrayEdges { list, columns, warnings } =
        ArrayEdges::read(store, nodes, destination, budget)?;
    // As PyG's `coalesce` has it.
    let cleaning = cleaning.of_arrays(list.weights.is_some());
    let labels = read_labels(store, nodes, task)?;
    let summary = summarise(nodes, &list, columns.as_ref(), destination, budget)?;
    drop(columns);
    // The list of edges is gone before the features come, so that the two never add up.
    let cleaned = clean(nodes, list, cleaning, destination, budget)?;
    let features =
        store.array("x")?.filter(|x| !x.is_empty()).map(|x| read_features(x, destination, budget));
    let content = Content::new(cleaned, features.transpose()?)?.with_edge_summary(Some(summary))?;
    let content = content.with_remarks(Remarks { warnings, ..Remarks::default() });
    Ok((content.with_sequences(read_sequences(store, nodes, destination, budget)?)?, labels))
}

/// The edges as they are given, with `edge_attr`.
pub(crate) struct ArrayEdges {
    pub list: EdgeList,
    pub columns: Option<EdgeColumns>,
    pub warnings: Vec<String>,
}

impl ArrayEdges {
    pub fn read(
        store: &mut Store,
        nodes: usize,
        destination: Destination,
        budget: &MemoryBudget,
    ) -> Result<Self> {
        let mut list = read_edges(edge_index(store)?, nodes, destination, budget)?;
        let edges = list.ids.len() as usize / 2;
        let weights = store
            .array("edge_weight")?
            .map(|array| read_weights(array, edges, destination.passing(), budget));
        list.weights = weights.transpose()?;
        let columns = store
            .array("edge_attr")?
            .map(|array| read_edge_columns(array, edges, destination.passing(), budget));
        let columns = columns.transpose()?;
        let misshapen = matches!(columns, Some(None)).then(|| {
            format!(
                "edge_attr is not read, as it is no matrix with a row for each of the {edges} edges"
            )
        });
        Ok(Self { list, columns: columns.flatten(), warnings: Vec::from_iter(misshapen) })
    }

    /// Visits each edge with its weight and its row of `edge_attr`.
    pub fn each(&self, mut visit: impl FnMut(Pair, f32, &[f32]) -> Result<()>) -> Result<()> {
        let count = self.list.ids.len() / 2;
        let width = self.width();
        let mut list = self.list.iter();
        for piece in pieces(0..count, (1 << 15) / width.max(1)) {
            let mut values = vec![0.0; (piece.end - piece.start) as usize * width];
            if let Some(columns) = &self.columns {
                columns.each(piece.clone(), count, |edge, column, value| {
                    values[edge * width + column] = value
                })?;
            }
            for (at, edge) in piece.zip(&mut list).map(|it| it.1).enumerate() {
                let (pair, weight) = edge?;
                visit(pair, weight, &values[at * width..][..width])?;
            }
        }
        Ok(())
    }

    /// That of `edge_attr`, or 0.
    pub fn width(&self) -> usize {
        self.columns.as_ref().map_or(0, |columns| columns.are_amounts.len())
    }
}

/// For each column of an `edge_attr` of this `width`.
pub(crate) fn are_amounts(width: usize) -> Vec<bool> {
    vec![width <= MOST_AMOUNTS; width]
}

/// The steps in `x_seq` and the values in each, and whether it is column-major.
fn sequence_shape(store: &mut Store, nodes: usize) -> Result<Option<([usize; 2], bool)>> {
    let Some(x_seq) = store.array("x_seq")?.filter(|x| !x.is_empty()) else { return Ok(None) };
    let [rows, steps, width] = sequences::shape(&x_seq)?;
    check_rows(rows, nodes).map_err(|cause| x_seq.error(cause))?;
    Ok(Some(([steps, width], x_seq.column_major)))
}

fn read_sequences(
    store: &mut Store,
    nodes: usize,
    destination: Destination,
    budget: &MemoryBudget,
) -> Result<Option<Sequences>> {
    let Some(([steps, width], _)) = sequence_shape(store, nodes)? else { return Ok(None) };
    let lengths = match store.array("seq_len")? {
        Some(seq_len) => sequences::read_lengths(seq_len, [nodes, steps, width])?,
        None => vec![steps as u32; nodes],
    };
    store
        .array("x_seq")?
        .map(|x_seq| sequences::read(x_seq, lengths, destination, budget))
        .transpose()
}

/// The number of nodes, if `x`, `y` or `x_seq` tells it.
fn stated_nodes(store: &mut Store) -> Result<Option<usize>> {
    for name in ["x", "y", "x_seq"] {
        let Some(array) = store.array(name)? else {
            continue;
        };
        let (rows, columns) = match name {
            "x_seq" if array.is_empty() => continue,
            "x_seq" => sequences::shape(&array).map(|[rows, steps, _]| (rows, steps))?,
            _ => array.matrix()?,
        };
        if columns > 0 {
            check_nodes(rows).map_err(|cause| array.error(cause))?;
            return Ok(Some(rows));
        }
    }
    Ok(None)
}

/// The number of nodes that the largest id implies.
fn named_nodes(largest: Option<u32>, edges: usize) -> Result<usize, String> {
    let largest = largest.ok_or("has no edges, and without x or y that leaves no nodes")? as usize;
    if largest >= 2 * edges + MAX_UNNAMED {
        return Err(format!(
            "names node {largest} in only {edges} edges; number the nodes from 0, or add x or y"
        ));
    }
    Ok(largest + 1)
}

fn edge_index<'a>(store: &'a mut Store) -> Result<Array<'a>> {
    let path = store.path;
    let cause = "has no array edge_index; name the arrays as in PyG: edge_index, x, y";
    store.array("edge_index")?.ok_or_else(|| Error::invalid(path.display(), cause))
}

/// The number of edges, and whether the array stores each source next to its target.
fn edge_count(array: &Array) -> Result<(usize, bool)> {
    match array.shape[..] {
        _ if array.is_empty() => Ok((0, true)),
        [2, count] => Ok((count, array.column_major)),
        [count, 2] => Ok((count, !array.column_major)),
        _ => Err(array.misshapen("2 × E or E × 2")),
    }
}

/// The edges of an array, on their way to `destination`.
pub(crate) fn read_edges(
    array: Array,
    nodes: usize,
    destination: Destination,
    budget: &MemoryBudget,
) -> Result<EdgeList> {
    let (edges, paired) = edge_count(&array)?;
    let mut ids = Values::new(destination.passing(), "", 2 * edges as u64, budget)?;
    read_ids(array, Some(nodes), |piece| ids.push(piece))?;
    Ok(EdgeList { ids, paired, weights: None })
}

/// Visits the checked ends of the edges in storage order, and returns the number of nodes.
fn read_ids(
    array: Array,
    stated: Option<usize>,
    mut visit: impl FnMut(&[u32]) -> Result<()>,
) -> Result<usize> {
    let (edges, paired) = edge_count(&array)?;
    let file = array.file.clone();
    let nodes = stated.unwrap_or(MAX_NODES);
    let mut ids = Vec::new();
    let mut first = 0;
    let mut largest = None;
    array.stream(|values| {
        ids.clear();
        ids.extend(values.iter().map(|&id| id as u32));
        largest = largest.max(ids.iter().copied().max());
        // A loop without an exit is vectorised. The slow one only finds the words for a fault.
        let whole =
            ids.iter().zip(values).fold(true, |all, (&id, &value)| all & (f64::from(id) == value));
        if !whole || largest.is_some_and(|id| id as usize >= nodes) {
            for (at, &id) in (first..).zip(values) {
                let edge = if paired { at / 2 } else { at % edges };
                node_id(edge, id, nodes).map_err(|cause| Error::invalid(&file, cause))?;
            }
        }
        first += values.len();
        visit(&ids)
    })?;
    stated
        .map_or_else(|| named_nodes(largest, edges), Ok)
        .map_err(|cause| Error::invalid(file, cause))
}

fn read_weights(
    array: Array,
    edges: usize,
    destination: Destination,
    budget: &MemoryBudget,
) -> Result<Values<f32>> {
    let count = match array.shape[..] {
        _ if array.is_empty() => 0,
        [count] | [count, 1] | [1, count] => count,
        _ => return Err(array.misshapen("a vector with one weight for each edge")),
    };
    check_weight_count(count, edges).map_err(|cause| array.error(cause))?;
    let file = array.file.clone();
    let mut weights = Values::new(destination, "", count as u64, budget)?;
    array.stream_floats(|piece| {
        check_weights(piece, weights.len() as usize)
            .map_err(|cause| Error::invalid(&file, cause))?;
        weights.push(piece)
    })?;
    Ok(weights)
}

/// Only some models read them, so an array that is no matrix with a row for each edge is passed over.
fn read_edge_columns(
    array: Array,
    edges: usize,
    destination: Destination,
    budget: &MemoryBudget,
) -> Result<Option<EdgeColumns>> {
    let Some((_, width)) = array.matrix().ok().filter(|&(rows, width)| rows == edges && width > 0)
    else {
        return Ok(None);
    };
    let column_major = array.column_major;
    let mut values = Values::new(destination, "", (edges * width) as u64, budget)?;
    array.stream_floats(|piece| values.push(piece))?;
    Ok(Some(EdgeColumns { values, column_major, are_amounts: are_amounts(width) }))
}

fn read_labels(store: &mut Store, nodes: usize, task: Option<LabelKind>) -> Result<GivenLabels> {
    let labels_file = store.file("y");
    let (values, width) = match store.array("y")? {
        Some(array) => {
            let (rows, width) = array.matrix()?;
            check_rows(rows, nodes).map_err(|cause| array.error(cause))?;
            let values = array.floats()?;
            Labels::task_of(&values, width, task)
                .map_err(|cause| Error::invalid(&labels_file, cause))?;
            (values, width)
        }
        None => (Vec::new(), 0),
    };
    let splits = read_splits(store, nodes)?;
    let split_file = store.file(if splits.is_empty() { "y" } else { "train_mask" });
    Ok(GivenLabels { values, width, splits, labels_file, split_file })
}

/// The splits that the masks give. A mask with one column serves every split.
fn read_splits(store: &mut Store, nodes: usize) -> Result<Vec<Split>> {
    let mut masks = [const { Vec::new() }; 3];
    let mut splits = 0;
    for (mask, name) in masks.iter_mut().zip(MASKS) {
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
        let [train, val, test] = masks.each_mut().map(|mask| match &mut mask[..] {
            [shared] if index + 1 < splits => shared.clone(),
            [shared] => std::mem::take(shared),
            columns => columns.get_mut(index).map(std::mem::take).unwrap_or_default(),
        });
        Split { train, val, test, notes: Vec::new() }
    };
    Ok((0..splits).map(split).collect())
}
