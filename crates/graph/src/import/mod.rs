//! The layouts that a data set can have on disk, and which one a path holds.

mod arrays;
mod demo;
mod npy;
mod pickle;
mod planetoid;

use std::fs;
use std::path::Path;

use crate::{Dataset, Error, Result};

pub(crate) fn open(path: &Path, directed: bool) -> Result<Dataset> {
    if path.as_os_str() == "demo" {
        return demo::generate(directed);
    }
    let metadata = fs::metadata(path).map_err(|error| Error::io(path.display(), error))?;
    let is_npz = metadata.is_file()
        && path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npz"));
    if is_npz {
        return arrays::read(arrays::Store::archive(path)?, directed);
    }
    if path.join("edge_index.npy").exists() {
        return arrays::read(arrays::Store::folder(path), directed);
    }
    if let Some(graph_file) = planetoid::find(path)? {
        return planetoid::read(&graph_file, directed);
    }
    let cause = if ["train", "val", "test"].iter().all(|name| path.join(name).is_dir()) {
        "separate graphs in train/, val/ and test/ are not supported yet; join them into one, with masks"
    } else {
        "is not a data set; give a folder with edge_index.npy, an .npz file, a folder with Planetoid's ind.NAME.* files, or the word demo"
    };
    Err(Error::invalid(path.display(), cause))
}
