//! Finding a run's data again after both have moved together.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use halograph_graph::is_table_file;

use super::Checkpoint;
use crate::base::file::folder_of;
use crate::formats::StateDict;

const KEY: &str = "relative_paths";

/// Where each path of a model would be if it had moved with the model's file.
#[derive(Default)]
pub(crate) struct MovedPaths(BTreeMap<PathBuf, PathBuf>);

impl MovedPaths {
    /// Adds the way to each of the `model`'s paths to a `state` that is to be saved as `file`.
    pub(super) fn store(model: &Checkpoint, file: &Path, state: &mut StateDict) {
        let Ok(folder) = folder_of(file).canonicalize() else { return };
        let paths = model.config.absolute_files().into_iter().chain([model.data.clone()]);
        let ways = paths.filter_map(|path| Some((path.clone(), way(&folder, &path)?)));
        let ways = Some(BTreeMap::from_iter(ways)).filter(|ways| !ways.is_empty());
        state
            .metadata
            .extend(ways.and_then(|ways| Some((KEY.into(), serde_json::to_string(&ways).ok()?))));
    }

    pub(super) fn of(state: &StateDict, file: &Path) -> Option<MovedPaths> {
        let mut ways: BTreeMap<PathBuf, PathBuf> =
            serde_json::from_str(state.metadata.get(KEY)?).ok()?;
        let folder = folder_of(file).canonicalize().ok()?;
        for way in ways.values_mut() {
            *way = way.components().fold(folder.clone(), |mut path, step| {
                match step {
                    Component::ParentDir => _ = path.pop(),
                    step => path.push(step),
                }
                path
            });
        }
        Some(MovedPaths(ways))
    }

    /// Those of the model in the folder of a `run`, if it has one.
    pub fn of_run(run: &Path) -> MovedPaths {
        let file = Checkpoint::path(run);
        super::open(&file)
            .ok()
            .and_then(|(state, _)| MovedPaths::of(&state, &file))
            .unwrap_or_default()
    }

    /// `path`, or its new place if it is only there.
    pub fn find(&self, path: &Path) -> PathBuf {
        let is_there = |path: &Path| path.exists() || is_table_file(path);
        let moved = self.0.get(path).filter(|moved| !is_there(path) && is_there(moved));
        moved.map_or(path, |moved| moved).into()
    }
}

/// From an absolute `folder` to `path`, if that has the same root.
fn way(folder: &Path, path: &Path) -> Option<PathBuf> {
    let (ups, rest) = folder
        .ancestors()
        .enumerate()
        .find_map(|(ups, it)| Some((ups, path.strip_prefix(it).ok()?)))?;
    Some(std::iter::repeat_n(Path::new(".."), ups).chain([rest]).collect())
}
