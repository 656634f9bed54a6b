//! The settings under Tables, as the readers take them, and the files that they name.

use std::path::{Path, PathBuf};

use halograph_graph::{Encoding, Request, Tables};

use super::Config;

impl Config {
    /// Calls `read` with the request for the data at `path`, as a model with this `encoding` needs it.
    pub(crate) fn with_request<T>(
        &self,
        path: &Path,
        encoding: Option<&Encoding>,
        read: impl FnOnce(&Request) -> T,
    ) -> T {
        let Config {
            edges,
            nodes,
            source,
            target,
            weight,
            id,
            label,
            features,
            ignore,
            split_column,
            ..
        } = self.clone();
        let sets = [&self.train_ids, &self.val_ids, &self.test_ids].map(Option::clone);
        let tables = &Tables {
            edges,
            nodes,
            source,
            target,
            weight,
            id,
            label,
            features,
            ignore,
            split_column,
            sets,
        };
        read(&Request { path, directed: self.directed, task: self.task, tables, encoding })
    }

    /// The same, with names for its files that hold in any working folder. Those in `data` already do.
    pub(crate) fn anchored(&self, data: &Path) -> Config {
        let is_inside = |file: &Path| data.is_dir() && data.join(file).exists();
        self.with_files(
            |file| {
                Some(file.canonicalize().ok().filter(|_| !is_inside(file)).unwrap_or(file.into()))
            },
            |file| file.is_file(),
        )
    }

    /// The same for `other` data than it was trained on, at `own`: files of the same names count
    /// if they are there. Another table of edges takes the place of the edges alone.
    pub(crate) fn moved(&self, own: &Path, other: &Path) -> Config {
        let is_file = |file: &Path| file.is_absolute() || own.join(file).is_file();
        if other.is_file() {
            return Config { edges: None, ..self.with_files(|file| Some(own.join(file)), is_file) };
        }
        let found = |file: &Path| {
            file.file_name().filter(|name| other.join(name).exists()).map(PathBuf::from)
        };
        let moved = self.with_files(found, is_file);
        let is_whole = moved.features.len() == self.features.len();
        Config { features: if is_whole { moved.features.clone() } else { Vec::new() }, ..moved }
    }

    /// Replaces or drops each file. `is_file` tells them from columns in the lists that hold both.
    fn with_files(
        &self,
        change: impl Fn(&Path) -> Option<PathBuf>,
        is_file: impl Fn(&Path) -> bool,
    ) -> Config {
        let mut config = self.clone();
        let Config { edges, nodes, train_ids, val_ids, test_ids, label, features, .. } =
            &mut config;
        for file in [edges, nodes, train_ids, val_ids, test_ids] {
            *file = file.as_deref().and_then(&change);
        }
        for list in [label, features] {
            let changed = |name: String| match is_file(name.as_ref()) {
                true => change(name.as_ref()).map(|file| file.to_string_lossy().into()),
                false => Some(name),
            };
            *list = list.drain(..).filter_map(changed).collect();
        }
        config
    }
}
