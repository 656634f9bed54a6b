//! The graphs that a path holds: one, or three that train, validate and test.

use std::path::Path;

use crate::{Dataset, Error, Labels, Result, Room, Split, Task};

/// The folders of inductive data.
pub const ROLES: [&str; 3] = ["train", "val", "test"];

/// Whether `path` holds a data set for each of the [`ROLES`], and is none itself.
pub fn is_inductive(path: &Path) -> bool {
    path.as_os_str() != "demo"
        && !path.join("edge_index.npy").exists()
        && ROLES.iter().all(|role| path.join(role).is_dir())
}

/// The one graph of `path`, or those of its [`ROLES`], which then agree in task and widths.
pub fn open_graphs(
    path: &Path,
    directed: bool,
    task: Option<Task>,
    _room: &Room,
) -> Result<Vec<Dataset>> {
    if !is_inductive(path) {
        return Ok(vec![Dataset::open_as(path, directed, task)?]);
    }
    let mut graphs = vec![Dataset::open_as(&path.join(ROLES[0]), directed, task)?];
    let task = graphs[0].labels.any().then_some(graphs[0].labels.task).or(task);
    for role in &ROLES[1..] {
        let graph = Dataset::open_as(&path.join(role), directed, task)?;
        check_widths(&graph, &graphs[0])
            .map_err(|cause| Error::invalid(path.join(role).display(), cause))?;
        graphs.push(graph);
    }
    let classes = graphs.iter().map(|graph| graph.labels.classes).fold(0, usize::max);
    for (graph, role) in graphs.iter_mut().zip(ROLES) {
        if graph.labels.task == Task::Classes {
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
        [Some(features), has_columns.then(|| format!("{} columns of labels", graph.labels.classes))]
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
