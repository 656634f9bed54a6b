//! The settings under Tables, as the readers take them, and the files that they name.

use std::path::{Path, PathBuf};

use halograph_graph::{
    Cleaning, DatabaseSettings, LabelKind, Request, Schema, Tables, is_edge_table, is_table_file,
    locate,
};

use super::{Config, Settings};
use crate::config::{DataSettings, TableSettings};

/// What tables are read for.
#[derive(Clone, Copy)]
pub(crate) enum Reading<'a> {
    /// With a schema, its features count. Without one, all is inferred and fitted.
    Training(Option<&'a Schema>),
    Prediction(&'a Schema),
}

impl DataSettings {
    pub(crate) fn cleaning(&self) -> Cleaning {
        Cleaning { directed: self.directed, repeats: self.repeats }
    }

    /// What the labels are to be read as, unless they are to tell that themselves.
    pub(crate) fn label_kind(&self) -> Option<LabelKind> {
        Some(self.task?.task()?.label_kind())
    }
}

impl Config {
    /// Calls `read` with the request for the data at `path`.
    pub(crate) fn with_request<T>(
        &self,
        path: &Path,
        reading: Reading,
        read: impl FnOnce(&Request) -> T,
    ) -> T {
        let (schema, reads_labels) = match reading {
            Reading::Training(schema) => (schema, true),
            Reading::Prediction(schema) => (Some(schema), false),
        };
        let cleaning = self.data.cleaning();
        let tables = &self.tables();
        read(&Request {
            path,
            cleaning,
            task: self.data.label_kind(),
            seed: self.training.seed,
            tables,
            schema,
            reads_labels: reads_labels && !self.is_of_links(),
            for_links: self.is_of_links(),
            predicts: !reads_labels,
            summarises_edges: self.data.edge_features,
            snapshot: None,
        })
    }

    fn tables(&self) -> Tables {
        let own = self.tables.clone();
        Tables {
            edges: own.edges,
            nodes: own.nodes,
            schema: own.schema,
            source: own.source,
            target: own.target,
            weight: own.weight,
            time: own.time,
            id: own.id,
            label: own.label,
            features: own.features,
            ignore: own.ignore,
            kinds: own.kinds,
            unlabelled: own.unlabelled,
            split_column: own.split_column,
            sets: [own.train_ids, own.val_ids, own.test_ids],
            held_edges: [own.val_edges, own.test_edges],
            decimal: own.decimal,
            dates: own.dates,
            charset: own.charset,
            first_row: own.first_row,
            row_order: own.row_order,
            bipartite: own.bipartite,
            blank_source: own.blank_source,
            stored: Default::default(),
            database: DatabaseSettings {
                link: own.link,
                questions: own.questions,
                ask: own.ask,
                entity: own.r#for,
                within: own.within,
                at: own.at,
                keys: own.keys,
                references: own.references,
                times: own.times,
            },
        }
    }

    /// Whether both read tables in the same way, wherever those are.
    pub(crate) fn reads_tables_as(&self, other: &Config) -> bool {
        let columns =
            |it: &Config| it.with_files(|_| None, |name| name.extension().is_some()).tables();
        columns(self) == columns(other)
    }

    /// The same, with names for its files that hold in any working folder. Those in `data` already do.
    pub(crate) fn anchored(&self, data: &Path) -> Config {
        let anchor = |file: &Path| {
            // A table in an archive has no path of its own.
            let mut outer = file.ancestors().filter(|_| locate(data, file).is_none());
            let whole =
                outer.find_map(|it| Some((it.canonicalize().ok()?, file.strip_prefix(it).ok()?)));
            Some(whole.map_or(file.into(), |(outer, inner)| outer.iter().chain(inner).collect()))
        };
        self.with_files(anchor, is_table_file)
    }

    /// The same, where the files that are `given` are first looked for in the working folder.
    pub(crate) fn here(mut self, given: &Settings) -> Config {
        let here = |file: &Path| std::path::absolute(file).ok().filter(|it| is_table_file(it));
        let found = self.with_files(|file| here(file).or(Some(file.into())), is_table_file);
        if given.gives("edges") {
            self.tables.edges = found.tables.edges;
        }
        if given.gives("nodes") {
            self.tables.nodes = found.tables.nodes;
        }
        if given.gives("questions") {
            self.tables.questions = found.tables.questions;
        }
        if given.gives("val_edges") {
            self.tables.val_edges = found.tables.val_edges;
        }
        if given.gives("test_edges") {
            self.tables.test_edges = found.tables.test_edges;
        }
        if given.gives("features") {
            self.tables.features = found.tables.features;
        }
        self
    }

    /// The same for `other` data than it was trained on, at `own`: files of the same names count
    /// if they are there. Another table of edges takes the place of the edges alone.
    pub(crate) fn moved(&self, own: &Path, other: &Path) -> Config {
        let is_file = |file: &Path| file.is_absolute() || locate(own, file).is_some();
        if is_edge_table(other) {
            let mut moved =
                self.with_files(|file| locate(own, file).or(Some(own.join(file))), is_file);
            moved.tables.edges = None;
            (moved.tables.val_edges, moved.tables.test_edges) = (None, None);
            return moved;
        }
        let found = |file: &Path| {
            let name = Path::new(file.file_name()?);
            let others =
                ["parquet", "csv", "tsv", "jsonl"].map(|ending| name.with_extension(ending));
            let others = others
                .into_iter()
                .filter(|_| name.extension().is_some_and(|it| it != "npy" && it != "json"));
            [name.to_owned()].into_iter().chain(others).find(|name| locate(other, name).is_some())
        };
        let mut moved = self.with_files(found, is_file);
        // Questions are no part of the data, so they stay if it has none of their name.
        let questions =
            self.tables.questions.as_ref().map(|file| locate(own, file).unwrap_or(file.clone()));
        moved.tables.questions = moved.tables.questions.or(questions);
        if moved.tables.features.len() != self.tables.features.len() {
            moved.tables.features.clear();
        }
        moved
    }

    pub(crate) fn with_absolute_files(&self, change: impl Fn(&Path) -> PathBuf) -> Config {
        self.with_files(
            |file| Some(if file.is_absolute() { change(file) } else { file.into() }),
            Path::is_absolute,
        )
    }

    /// Those that a model file names.
    pub(crate) fn absolute_files(&self) -> Vec<PathBuf> {
        let mut tables = TableSettings { schema: None, ..self.tables.clone() };
        let listed = Vec::from_iter(tables.label.iter().chain(&tables.features).map(PathBuf::from));
        let all = tables.files().into_iter().filter_map(Option::take).chain(listed);
        all.filter(|file| file.is_absolute()).collect()
    }

    /// Replaces or drops each file. `is_file` tells them from columns in the lists that hold both.
    fn with_files(
        &self,
        change: impl Fn(&Path) -> Option<PathBuf>,
        is_file: impl Fn(&Path) -> bool,
    ) -> Config {
        let mut config = self.clone();
        for file in config.tables.files() {
            *file = file.as_deref().and_then(&change);
        }
        for list in [&mut config.tables.label, &mut config.tables.features] {
            let changed = |name: String| match is_file(name.as_ref()) {
                true => change(name.as_ref()).map(|file| file.to_string_lossy().into()),
                false => Some(name),
            };
            *list = list.drain(..).filter_map(changed).collect();
        }
        config
    }
}

impl TableSettings {
    /// The settings that name one file of the data.
    fn files(&mut self) -> [&mut Option<PathBuf>; 9] {
        let Self {
            edges,
            nodes,
            schema,
            train_ids,
            val_ids,
            test_ids,
            val_edges,
            test_edges,
            questions,
            ..
        } = self;
        [edges, nodes, schema, train_ids, val_ids, test_ids, val_edges, test_edges, questions]
    }
}
