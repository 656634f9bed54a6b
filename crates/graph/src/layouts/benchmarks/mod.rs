//! Benchmark data sets as they are downloaded. Each is read as its usual loader reads it.

mod ogb;
mod platonov;
mod ppi;
mod saint;
mod scipy;
mod shchur;
mod wikics;

use std::path::{Path, PathBuf};

use crate::base::{Destination, Error, MemoryBudget, Result};
use crate::dataset::{
    Cleaning, Content, EdgeList, GivenLabels, Imported, Labels, Split, clean, from_neighbours,
};
use crate::matrix::{FeatureRows, check_rows};
use crate::schema::{LabelKind, Schema};
use crate::source::{Array, Store};

/// With the file or the folder that has the data.
pub(crate) enum Benchmark {
    Ogb(PathBuf),
    Platonov(PathBuf),
    Ppi(PathBuf),
    Saint(PathBuf),
    Shchur(PathBuf),
    WikiCs(PathBuf),
}

/// Where a reader puts what it reads, and how it cleans the edges.
#[derive(Clone, Copy)]
struct Target<'a> {
    cleaning: Cleaning,
    destination: Destination<'a>,
    budget: &'a MemoryBudget,
}

impl Benchmark {
    /// At `path`, or in its `raw/` as PyG keeps it.
    pub fn find(path: &Path) -> Result<Option<Benchmark>> {
        let has = |path: &Path, end: &str| {
            path.extension().is_some_and(|found| found.eq_ignore_ascii_case(end))
        };
        if path.is_file() {
            let names = if has(path, "npz") { Store::archive(path)?.names() } else { Vec::new() };
            let holds = |name: &str| names.iter().any(|found| found == name);
            return Ok(match () {
                () if holds("adj_indptr") => Some(Benchmark::Shchur(path.into())),
                () if holds("edges") && holds("node_labels") => {
                    Some(Benchmark::Platonov(path.into()))
                }
                () => has(path, "json").then(|| Benchmark::WikiCs(path.into())),
            });
        } else if ogb::is_in(path) {
            return Ok(Some(Benchmark::Ogb(path.into())));
        }
        for folder in [path.join("raw"), path.into()] {
            let files = Vec::from_iter(
                folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()),
            );
            if folder.join(saint::FILES[0]).exists() {
                return Ok(Some(Benchmark::Saint(folder)));
            } else if folder.join("train_graph.json").exists() {
                return Ok(Some(Benchmark::Ppi(folder)));
            } else if let [only] = &files[..]
                && (has(only, "npz") || only.ends_with("data.json"))
            {
                return Benchmark::find(only);
            }
        }
        Ok(None)
    }

    pub fn graphs(&self) -> usize {
        if let Benchmark::Ppi(_) = self { 3 } else { 1 }
    }

    pub fn files(&self) -> Vec<PathBuf> {
        match self {
            Benchmark::Ogb(folder) => ogb::files(folder),
            Benchmark::Ppi(folder) => (0..3).flat_map(|graph| ppi::files(folder, graph)).collect(),
            Benchmark::Saint(folder) => saint::FILES.map(|name| folder.join(name)).into(),
            Benchmark::Platonov(file) | Benchmark::Shchur(file) | Benchmark::WikiCs(file) => {
                vec![file.clone()]
            }
        }
    }

    pub fn read(
        &self,
        graph: usize,
        cleaning: Cleaning,
        destination: Destination,
        budget: &MemoryBudget,
    ) -> Result<Imported> {
        let target = Target { cleaning, destination, budget };
        match self {
            Benchmark::Ogb(folder) => ogb::read(folder, target),
            Benchmark::Platonov(file) => platonov::read(file, target),
            Benchmark::Ppi(folder) => ppi::read(folder, graph, target),
            Benchmark::Saint(folder) => saint::read(folder, target),
            Benchmark::Shchur(file) => shchur::read(file, target),
            Benchmark::WikiCs(file) => wikics::read(file, target),
        }
    }
}

impl Target<'_> {
    /// `features` come with the file to blame if they are not one row for each node.
    fn content(
        self,
        nodes: usize,
        edges: EdgeList,
        features: Option<(FeatureRows, &Path)>,
    ) -> Result<Content> {
        let mut cleaned = clean(nodes, edges, self.cleaning, self.destination, self.budget)?;
        let mut schema = Schema::default();
        let features = match features {
            Some((rows, file)) => check_rows(rows.rows(), nodes)
                .map(|()| rows)
                .map_err(|cause| Error::invalid(file.display(), cause)),
            None => from_neighbours(
                &mut cleaned,
                (0..nodes as u32).map(|node| (node, node.to_string())),
                &mut schema,
                self.destination,
                self.budget,
            ),
        };
        Content::new(cleaned, Some(features?))?.with_names(None, schema)
    }

    /// Refuses to hold so many bytes for `file` if the budget does not allow it.
    fn check_budget(self, bytes: u64, file: &Path) -> Result<()> {
        if bytes > self.budget.bytes as u64 {
            let cause = format!(
                "takes {} MiB to read, which is more than the budget leaves; raise memory",
                bytes >> 20
            );
            return Err(Error::invalid(file.display(), cause));
        }
        Ok(())
    }
}

/// Checks `values` as a row for each node, and `splits` as lists of nodes, from these two files.
fn labels(
    nodes: usize,
    values: Vec<f32>,
    mut splits: Vec<Split>,
    files: [&Path; 2],
) -> Result<GivenLabels> {
    let [labels_file, split_file] = files.map(|file| file.display().to_string());
    let width = values.len() / nodes;
    if values.len() != width * nodes || width == 0 {
        return Err(Error::invalid(
            labels_file,
            format!("has {} values, which is no row for each of {nodes} nodes", values.len()),
        ));
    }
    Labels::task_of(&values, width, Some(LabelKind::Regression))
        .map_err(|cause| Error::invalid(&labels_file, cause))?;
    for set in splits.iter_mut().flat_map(|Split { train, val, test, .. }| [train, val, test]) {
        set.sort_unstable();
        if let Some(node) = set.last().filter(|&&node| node as usize >= nodes) {
            return Err(Error::invalid(
                split_file,
                format!("names node {node}, but there are only {nodes} nodes"),
            ));
        }
    }
    Ok(GivenLabels { values, width, splits, labels_file, split_file })
}

fn split([train, val, test]: [Vec<u32>; 3]) -> Split {
    Split { train, val, test, notes: Vec::new() }
}

/// An array that the format requires.
fn required<'a>(store: &'a mut Store, name: &str) -> Result<Array<'a>> {
    let path = store.path;
    store.array(name)?.ok_or_else(|| {
        Error::invalid(path.display(), format!("has no array {name}; download it again"))
    })
}
