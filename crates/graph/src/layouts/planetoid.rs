//! Cora, CiteSeer and PubMed as Yang et al. (2016) published them, read as PyG's `Planetoid` does.
//!
//! `allx` and `ally` hold the first nodes. Row i of `tx` and `ty` is the node on line i of
//! `test.index`. The first nodes train, as many as `y` has rows, and the next 500 validate.

use std::fs;
use std::path::{Path, PathBuf};

use crate::base::{Error, Result};
use crate::dataset::{
    Cleaning, Content, GraphSize, Imported, Labels, Origin, Split, check_nodes, clean_pairs,
    node_id,
};
use crate::matrix::{Csr, Features, Repeats};
use crate::source::Pickle;

const VALIDATION_NODES: usize = 500;

/// The file `ind.NAME.graph`: at `path`, in it, or where PyG keeps it, in `raw` or `NAME/raw`.
pub(crate) fn find(path: &Path) -> Result<Option<PathBuf>> {
    let is_graph = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("ind.") && name.ends_with(".graph")
    };
    if !path.is_dir() {
        return Ok(Some(path.to_path_buf()).filter(is_graph));
    }
    let list = |folder: &Path| {
        fs::read_dir(folder).map(|entries| entries.flatten().map(|entry| entry.path()))
    };
    let children: Vec<PathBuf> =
        list(path).map_err(|error| Error::io(path.display(), error))?.collect();
    let mut found: Vec<PathBuf> = children.iter().filter(|file| is_graph(file)).cloned().collect();
    if found.is_empty() {
        let folders = children.iter().map(PathBuf::as_path).chain([path]);
        found = folders
            .flat_map(|folder| list(&folder.join("raw")))
            .flatten()
            .filter(is_graph)
            .collect();
    }
    found.sort();
    if let [first, _, ..] = &found[..] {
        let cause = format!(
            "holds {} Planetoid data sets; give the graph file of one, as in {}",
            found.len(),
            first.display()
        );
        return Err(Error::invalid(path.display(), cause));
    }
    Ok(found.pop())
}

/// Reads only the test nodes, and bounds the rest by the sizes of the files.
pub(crate) fn graph_size(graph_file: &Path) -> Result<GraphSize> {
    check_name(graph_file)?;
    let file = |ending: &str| graph_file.with_extension(ending);
    let size = |ending: &str| fs::metadata(file(ending)).map_or(0, |metadata| metadata.len());
    let features = read_features(&file("tx"))?.width;
    let test = read_test_index(&file("test.index"))?;
    let graph = size("graph");
    let matrices = size("allx") + size("tx");
    let known = size("allx") / 4;
    let named = test.iter().max().map_or(known, |&last| u64::from(last) + 1);
    let nodes = named.min(known + test.len() as u64 + graph);
    Ok(GraphSize {
        nodes: nodes as usize,
        // A pickled id takes at least two bytes, and may add its reverse.
        entries: graph,
        features,
        feature_bytes: 2 * matrices + 8 * (nodes + 1),
        splits: 1,
        origin: Origin::Parsed(16 * graph + 2 * (matrices + size("ally") + size("ty"))),
        ..GraphSize::default()
    })
}

fn check_name(graph_file: &Path) -> Result<()> {
    if graph_file.file_name().is_some_and(|name| name.to_string_lossy().starts_with("ind.nell.")) {
        let cause = "NELL is not supported; save it in the arrays layout";
        return Err(Error::invalid(graph_file.display(), cause));
    }
    Ok(())
}

pub(crate) fn read(graph_file: &Path, cleaning: Cleaning) -> Result<Imported> {
    let file = |ending: &str| graph_file.with_extension(ending);
    let invalid = |ending: &str, cause: String| Error::invalid(file(ending).display(), cause);
    check_name(graph_file)?;
    let allx = read_features(&file("allx"))?;
    let tx = read_features(&file("tx"))?;
    let ally = read_classes(&file("ally"))?;
    let ty = read_classes(&file("ty"))?;
    let y = read_classes(&file("y"))?;
    let test = read_test_index(&file("test.index"))?;
    let graph = Pickle::open(graph_file)?;

    let known = allx.rows();
    for (ending, what, count, other, expected) in [
        ("ally", "rows", ally.len(), "allx", known),
        ("tx", "columns", tx.width, "allx", allx.width),
        ("ty", "rows", ty.len(), "tx", tx.rows()),
        ("test.index", "rows", test.len(), "tx", tx.rows()),
    ] {
        if count != expected {
            let other = file(other);
            return Err(invalid(
                ending,
                format!(
                    "has {count} {what}, but {} has {expected}; download both again",
                    other.display()
                ),
            ));
        }
    }
    if y.len() > known {
        return Err(invalid(
            "y",
            format!("has {} rows, more than the {known} of ally; download both again", y.len()),
        ));
    }

    // CiteSeer's test index has gaps: nodes without features, which PyG puts in class 0 and in no mask.
    let mut sorted = test.clone();
    sorted.sort_unstable();
    let nodes = sorted.last().map_or(known, |&last| last as usize + 1);
    let follows = sorted.first().is_none_or(|&first| first as usize >= known);
    if !follows || !sorted.is_sorted_by(|a, b| a < b) || nodes > known + test.len() + graph.size() {
        return Err(invalid(
            "test.index",
            format!("must name distinct nodes of the graph, from {known} on; download it again"),
        ));
    }
    check_nodes(nodes).map_err(|cause| invalid("allx", cause))?;

    let placed = tx.entries().map(|(row, column, value)| (test[row as usize], column, value));
    let features = Csr::from_entries(nodes, allx.width, true, allx.entries().chain(placed));
    let mut of_node = ally;
    of_node.resize(nodes, 0);
    test.iter().zip(ty).for_each(|(&node, class)| of_node[node as usize] = class);
    let split = Split {
        train: (0..y.len() as u32).collect(),
        val: (y.len() as u32..known.min(y.len() + VALIDATION_NODES) as u32).collect(),
        test: sorted,
        notes: Vec::new(),
    };
    let [labels_file, split_file] = ["ally", "y"].map(|ending| file(ending).display().to_string());
    let labels = Labels { labels_file, split_file, ..Labels::new(of_node, Some(split)) };
    labels.check(nodes)?;

    let mut edges = read_edges(&graph, nodes)?;
    let loops = edges.extract_if(.., |(source, target)| source == target).count();
    let mut cleaned = clean_pairs(nodes, &edges, None, cleaning)?;
    if loops > 0 {
        cleaned.notes.push(format!("left out {loops} self-loops, as PyG does for Planetoid"));
    }
    Ok((Content::new(cleaned, Some(Features::Sparse(features).into()))?, labels.into()))
}

/// A pickled SciPy CSR matrix.
fn read_features(path: &Path) -> Result<Csr> {
    let pickle = Pickle::open(path)?;
    let unexpected = || pickle.unexpected("a SciPy CSR matrix");
    let attribute = |name| pickle.attribute(pickle.root, name).ok_or_else(unexpected);
    let indices = |name| {
        let index = |_, value: f64| {
            Some(value as u32)
                .filter(|&index| f64::from(index) == value)
                .ok_or_else(|| format!("{name} holds {value}, which is no index"))
        };
        pickle.array(attribute(name)?)?.collect(index)
    };
    let (Some(("csr_matrix" | "csr_array", ..)), Some(&[rows, width])) =
        (pickle.object(pickle.root), pickle.shape(attribute("_shape")?).as_deref())
    else {
        return Err(unexpected());
    };
    let offsets = indices("indptr")?;
    let columns = indices("indices")?;
    let values = pickle.array(attribute("data")?)?.floats()?;
    let spans_all = offsets.first() == Some(&0)
        && offsets.is_sorted()
        && offsets.last() == Some(&(columns.len() as u32));
    if !spans_all || values.len() != columns.len() {
        return Err(unexpected());
    }
    let mut matrix = Csr {
        offsets: offsets.into_iter().map(u64::from).collect(),
        columns,
        values: Some(values),
        width,
    };
    // SciPy allows unsorted columns, and adds up repeated ones.
    matrix.coalesce(Repeats::Sum);
    Features::Sparse(matrix.clone())
        .check(rows)
        .map_err(|cause| Error::invalid(&pickle.file, cause))?;
    Ok(matrix)
}

/// The column of each one-hot row's first largest value.
fn read_classes(path: &Path) -> Result<Vec<u32>> {
    let pickle = Pickle::open(path)?;
    let array = pickle.array(pickle.root)?;
    let [_, width @ (1..)] = array.shape[..] else {
        return Err(array.misshapen("one-hot rows"));
    };
    let largest = |row: &[f32]| {
        (0..width).fold(0, |best, column| if row[column] > row[best] { column } else { best })
            as u32
    };
    Ok(array.floats()?.chunks(width).map(largest).collect())
}

fn read_test_index(path: &Path) -> Result<Vec<u32>> {
    let text = fs::read_to_string(path).map_err(|error| Error::io(path.display(), error))?;
    let node = |(index, line): (usize, &str)| {
        line.trim().parse().map_err(|_| {
            Error::invalid(
                path.display(),
                format!("line {} is not a node id; download it again", index + 1),
            )
        })
    };
    text.trim_end().lines().enumerate().map(node).collect()
}

/// A pickled dictionary from each source to the list of its targets.
fn read_edges(graph: &Pickle, nodes: usize) -> Result<Vec<(u32, u32)>> {
    let unexpected = || graph.unexpected("a dictionary of each node's neighbours");
    let Some((pairs @ [_, ..], [])) = graph.items(graph.root).map(<[_]>::as_chunks) else {
        return Err(unexpected());
    };
    let mut edges = Vec::new();
    for &[source, targets] in pairs {
        for &target in graph.items(targets).ok_or_else(unexpected)? {
            let node = |id| {
                let id = graph.unsigned(id).ok_or_else(unexpected)?;
                node_id(edges.len(), id as f64, nodes)
                    .map_err(|cause| Error::invalid(&graph.file, cause))
            };
            edges.push((node(source)?, node(target)?));
        }
        // Only a list that many nodes share could give more edges than the file has values.
        if edges.len() > graph.size() {
            return Err(unexpected());
        }
    }
    Ok(edges)
}
