//! Which file holds what: as the settings say, or as the names in a folder do.

use std::fs;
use std::path::{Path, PathBuf};

use super::Tables;
use crate::base::{Error, Result};
use crate::source::names::SETS;

/// How the name of a file ends, before any `.gz`.
const TABLE_ENDINGS: [&str; 14] = [
    "csv", "tsv", "txt", "tab", "dat", "parquet", "pq", "edges", "edgelist", "el", "cites",
    "content", "nodes", "labels",
];
/// Each role's setting, and the words in the name of a file that has it. The first role that fits wins.
const ROLES: [(&str, &[&str]); 7] = [
    (
        "edges",
        &[
            "edge",
            "edges",
            "edgelist",
            "el",
            "link",
            "links",
            "cites",
            "relationships",
            "relations",
            "rels",
        ],
    ),
    ("train_ids", SETS[0]),
    ("val_ids", SETS[1]),
    ("test_ids", SETS[2]),
    ("features", &["feature", "features", "feat", "feats", "attributes", "attrs", "x"]),
    ("label", &["label", "labels", "group", "groups", "class", "classes", "y"]),
    ("nodes", &["node", "nodes", "nodelist", "vertex", "vertices", "content", "target", "targets"]),
];
const EDGES: usize = 0;
const FEATURES: usize = 4;
const NODES: usize = 6;

pub(crate) struct Files {
    pub(super) edges: PathBuf,
    pub(super) nodes: Option<PathBuf>,
    pub(super) features: Option<PathBuf>,
    pub(super) labels: Option<PathBuf>,
    pub(super) sets: [Option<PathBuf>; 3],
    /// With only columns left in `label` and `features`.
    pub(super) settings: Tables,
    /// Whether the settings list all features, so that no other column is one.
    pub(super) lists_features: bool,
    pub(super) notes: Vec<String>,
}

impl Files {
    /// `data` is a folder of tables, a table of edges, or empty. `None` if there are no edges to be found.
    pub fn find(data: &Path, given: &Tables) -> Result<Option<Files>> {
        let (mut settings, folder) = (given.clone(), Some(data).filter(|data| data.is_dir()));
        let locate = |path: &Path| {
            folder
                .map(|folder| folder.join(path))
                .filter(|path| path.exists())
                .unwrap_or(path.into())
        };
        let take_file = |names: &mut Vec<String>| {
            let is_file =
                |name: &String| locate(name.as_ref()).is_file() || is_data_file(name.as_ref());
            names.iter().position(is_file).map(|at| PathBuf::from(names.remove(at)))
        };
        let (features, labels) =
            (take_file(&mut settings.features), take_file(&mut settings.label));
        let edges =
            given.edges.clone().or_else(|| (data.is_file() && is_table(data)).then(|| data.into()));
        let [train, val, test] = given.sets.clone();
        let mut found = [edges, train, val, test, features, labels, given.nodes.clone()]
            .map(|path| path.as_deref().map(locate));

        let mut notes = Vec::new();
        if let Some(folder) = folder {
            // Settings that name columns leave no room for a file that would take their place.
            let has_split = given.split_column.is_some() || given.sets.iter().any(Option::is_some);
            let is_free =
                [true, !has_split, !has_split, !has_split, given.features.is_empty(), true, true];
            notes = recognise(folder, &mut found, is_free)?;
        }
        let [edges, train, val, test, features, labels, nodes] = found;
        let (sets, lists_features) = ([train, val, test], !given.features.is_empty());
        Ok(edges.map(|edges| Files {
            edges,
            nodes,
            features,
            labels,
            sets,
            settings,
            lists_features,
            notes,
        }))
    }

    /// Which roles have a file, and the settings that name columns.
    pub fn choices(&self) -> String {
        let others = [&self.nodes, &self.features, &self.labels].into_iter().chain(&self.sets);
        let columns =
            Tables { edges: None, nodes: None, sets: [None, None, None], ..self.settings.clone() };
        format!(
            "{:?} {columns:?} {}",
            Vec::from_iter(others.map(Option::is_some)),
            self.lists_features
        )
    }

    pub fn all(&self) -> impl Iterator<Item = &PathBuf> {
        let others = [&self.nodes, &self.features, &self.labels].into_iter().chain(&self.sets);
        [&self.edges].into_iter().chain(others.flatten())
    }
}

/// Fills the roles that have no file and are free from the names in `folder`. Returns the notes.
fn recognise(
    folder: &Path,
    found: &mut [Option<PathBuf>; 7],
    is_free: [bool; 7],
) -> Result<Vec<String>> {
    let entries = fs::read_dir(folder).map_err(|error| Error::io(folder.display(), error))?;
    let mut left = Vec::from_iter(entries.flatten().map(|entry| entry.path()));
    let is_taken = |path: &PathBuf| {
        found.iter().flatten().any(|given| given.canonicalize().ok() == path.canonicalize().ok())
    };
    left.retain(|path| path.is_file() && is_data_file(path) && !is_aside(path) && !is_taken(path));
    left.sort();
    let mut candidates = ROLES.map(|(_, keys)| {
        let fits =
            |path: &mut PathBuf| words(path).iter().any(|word| keys.contains(&word.as_str()));
        Vec::from_iter(left.extract_if(.., fits))
    });
    // Vaguer names count only for a role that no other file has.
    let mut fall_back = |role: usize, fits: &dyn Fn(&Path) -> bool| {
        if found[role].is_none() && candidates[role].is_empty() {
            candidates[role].extend(left.extract_if(.., |path| fits(path)));
        }
    };
    fall_back(EDGES, &|path| {
        is_table(path) && words(path).iter().any(|word| word == "graph" || word == "network")
    });
    fall_back(FEATURES, &|path| {
        !is_table(path)
            && !words(path).iter().any(|word| word.starts_with("meta") || word == "config")
    });
    fall_back(NODES, &is_table);
    if found[EDGES].is_none() && candidates[EDGES].is_empty() {
        return Ok(Vec::new());
    }

    let mut said = Vec::new();
    for (role, mut paths) in candidates.into_iter().enumerate() {
        if found[role].is_some() || !is_free[role] {
            left.append(&mut paths);
        } else if paths.len() > 1 {
            let (setting, names) = (ROLES[role].0, list(&paths));
            let cause = format!(
                "has several files that could be its {setting}: {names}; set {setting}= to one"
            );
            return Err(Error::invalid(folder.display(), cause));
        } else if !paths.is_empty() {
            said.push(format!("{}={}", ROLES[role].0, list(&paths)));
            found[role] = paths.pop();
        }
    }
    let found = (!said.is_empty()).then(|| format!("found {}", said.join(" ")));
    Ok(found
        .into_iter()
        .chain((!left.is_empty()).then(|| format!("did not read {}", list(&left))))
        .collect())
}

fn list(paths: &[PathBuf]) -> String {
    Vec::from_iter(paths.iter().map(|path| path.file_name().unwrap_or_default().to_string_lossy()))
        .join(", ")
}

/// The words of a file's name in small letters, without a `gz` at the end.
fn words(path: &Path) -> Vec<String> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.trim_end_matches(".gz").split(|c: char| !c.is_alphabetic()).map(String::from).collect()
}

/// The last ending but `gz`, in small letters.
pub(super) fn ending(path: &Path) -> String {
    let has_dot = path.file_name().is_some_and(|name| name.as_encoded_bytes().contains(&b'.'));
    words(path).pop().filter(|_| has_dot).unwrap_or_default()
}

fn is_table(path: &Path) -> bool {
    TABLE_ENDINGS.contains(&ending(path).as_str())
}

fn is_data_file(path: &Path) -> bool {
    is_table(path) || ["npy", "json"].contains(&ending(path).as_str())
}

/// Whether it is hidden, an editor's, about the data, or what came of it.
fn is_aside(path: &Path) -> bool {
    const ASIDE: [&str; 8] =
        ["readme", "license", "licence", "citing", "notes", "predictions", "embeddings", "logits"];
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(['.', '~']) || ASIDE.contains(&words(path)[0].as_str())
}
