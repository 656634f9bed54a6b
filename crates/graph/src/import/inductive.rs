//! The graphs that a path holds: one, or three that train, validate and test.

use std::path::{Path, PathBuf};

use super::cache;
use super::folder::check_finished;
use super::open::Source;
use crate::base::{Error, MemoryBudget, Progress, Result};
use crate::dataset::{Cleaning, Dataset, GraphSize, Labels, Split};
use crate::schema::LabelKind;

/// The folders of inductive data.
pub const ROLES: [&str; 3] = ["train", "val", "test"];

/// Whether `path` holds a data set for each of the [`ROLES`], and is none itself.
pub fn is_inductive(path: &Path) -> bool {
    path.as_os_str() != "demo"
        && !path.join("edge_index.npy").exists()
        && ROLES.iter().all(|role| path.join(role).is_dir())
}

/// Where each graph of `path` is.
pub(crate) fn folders(path: &Path) -> Result<Vec<PathBuf>> {
    if path.as_os_str() != "demo" {
        check_finished(path)?;
    }
    Ok(if is_inductive(path) {
        ROLES.map(|role| path.join(role)).into()
    } else {
        vec![path.into()]
    })
}

/// The sizes of the graphs that [`open_graphs`] would return, from headers alone. Only arrays
/// without `x` and `y` take a pass over their edges, for the number of nodes.
pub fn graph_size(path: &Path, cleaning: Cleaning) -> Result<Vec<GraphSize>> {
    let graph_size = |folder: &PathBuf| Source::find(folder, cleaning)?.graph_size(cleaning);
    let mut graph_sizes: Vec<_> = folders(path)?.iter().map(graph_size).collect::<Result<_>>()?;
    GraphSize::join(&mut graph_sizes);
    Ok(graph_sizes)
}

/// The one graph of `path`, or those of its [`ROLES`], which then agree in task and widths.
///
/// A graph is in memory if it takes at most half of its share of `budget`, and else in files.
pub fn open_graphs(
    path: &Path,
    cleaning: Cleaning,
    mut task: Option<LabelKind>,
    budget: &MemoryBudget,
) -> Result<Vec<Dataset>> {
    let _step = Progress::step("reading the data", 0);
    budget.cache.as_deref().into_iter().for_each(cache::sweep);
    let folders = folders(path)?;
    if let [folder] = &folders[..] {
        return Ok(vec![Source::find(folder, cleaning)?.open(cleaning, task, budget)?]);
    }
    let mut graphs: Vec<Dataset> = Vec::new();
    for (folder, graph_size) in folders.iter().zip(graph_size(path, cleaning)?) {
        let graph =
            Source::find(folder, cleaning)?.open(cleaning, task, &graph_size.share_of(budget))?;
        match graphs.first() {
            Some(train) => check_widths(&graph, train)
                .map_err(|cause| Error::invalid(folder.display(), cause))?,
            None => task = graph.labels.any().then_some(graph.labels.task).or(task),
        }
        graphs.push(graph);
    }
    let classes = graphs.iter().map(|graph| graph.labels.classes).fold(0, usize::max);
    for (graph, role) in graphs.iter_mut().zip(ROLES) {
        if graph.labels.task == LabelKind::Classes {
            graph.labels.classes = classes;
        }
        graph.notes.insert(0, format!("{} nodes, {} edges", graph.nodes(), graph.edge_count()));
        graph.notes.iter_mut().for_each(|note| *note = format!("{role}/: {note}"));
    }
    Ok(graphs)
}

fn check_widths(graph: &Dataset, train: &Dataset) -> Result<(), String> {
    let widths = |graph: &Dataset| {
        let features = match graph.made_features {
            true => "no features".into(),
            false => format!("{} features", graph.features.width()),
        };
        let has_columns = !graph.labels.values.is_empty();
        let sequences = graph.sequences.as_ref().map_or("no sequences".into(), |all| {
            format!("sequences with {} values in a step", all.width)
        });
        [
            Some(features),
            Some(sequences),
            has_columns.then(|| format!("{} columns of labels", graph.labels.classes)),
        ]
    };
    let mut pairs = widths(graph).into_iter().zip(widths(train)).filter_map(|(a, b)| a.zip(b));
    pairs.find(|(found, needed)| found != needed).map_or(Ok(()), |(found, needed)| {
        Err(format!("has {found}, but train/ has {needed}; the three graphs must agree"))
    })
}

/// [`Labels::split`] for the `labels` of [`open_graphs`]. Of three graphs, each list has the ids of
/// its own: the labelled nodes that the mask of its role marks, or all if that marks none.
pub fn split_graphs(labels: &[&Labels], index: usize, seed: u64) -> Result<Split> {
    let [train, val, test] = labels else { return labels[0].split(index, seed) };
    train.check_split(index)?;
    let mut notes = Vec::new();
    let mut nodes = |labels: &Labels, role: usize| {
        let given = labels.given.get(index % labels.splits());
        let marked = given.map(|split| [&split.train, &split.val, &split.test][role]);
        let mut nodes = match marked.filter(|marked| !marked.is_empty()) {
            Some(marked) => marked.clone(),
            None => (0..labels.of_node.len() as u32).collect(),
        };
        match nodes.extract_if(.., |node| !labels.is_labelled(*node)).count() {
            0 => {}
            count => {
                notes.push(format!("{}/: left out {count} nodes that have no label", ROLES[role]))
            }
        }
        nodes
    };
    let split = Split { train: nodes(train, 0), val: nodes(val, 1), test: nodes(test, 2), notes };
    train.check_training(&split, index)?;
    Ok(split)
}
