//! The layouts that a data set can have on disk, and which one a path holds.

mod arrays;
mod demo;
mod npy;
mod pickle;
mod planetoid;

pub use arrays::is_array_of;

use std::fs;
use std::path::Path;

use crate::{Dataset, Error, Labels, Result, Task, UNLABELLED};

pub(crate) fn open(path: &Path, directed: bool, task: Option<Task>) -> Result<Dataset> {
    if path.as_os_str() == "demo" {
        return recast(demo::generate(directed)?, task);
    }
    let metadata = fs::metadata(path).map_err(|error| Error::io(path.display(), error))?;
    let is_npz = metadata.is_file()
        && path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npz"));
    if is_npz {
        return arrays::read(arrays::Store::archive(path)?, directed, task);
    }
    if path.join("edge_index.npy").exists() {
        return arrays::read(arrays::Store::folder(path), directed, task);
    }
    if let Some(graph_file) = planetoid::find(path)? {
        return recast(planetoid::read(&graph_file, directed)?, task);
    }
    let cause = "is not a data set; give a folder with edge_index.npy, an .npz file, a folder with Planetoid's ind.NAME.* files, a folder with train/, val/ and test/, or the word demo";
    Err(Error::invalid(path.display(), cause))
}

/// Reads the classes of `data` as an array of their indices would be read for `task`.
fn recast(mut data: Dataset, task: Option<Task>) -> Result<Dataset> {
    let Labels { of_node, given, labels_file, split_file, .. } = data.labels;
    let value = |class| if class == UNLABELLED { f32::NAN } else { class as f32 };
    let labels = Labels::from_values(of_node.into_iter().map(value).collect(), 1, task);
    let labels = labels.map_err(|cause| Error::invalid(&labels_file, cause))?;
    data.labels = Labels { given, labels_file, split_file, ..labels };
    Ok(data)
}
