//! Which file holds what: as the settings say, or as the names in a folder do.

use std::path::{Path, PathBuf};

use crate::base::{Error, MemoryBudget, Result, printable};
use crate::columns::Tables;
use crate::schema::Which;
use crate::source::{self, location};
use crate::store::{self, Snapshot};
use crate::text::names::SETS;

/// How the name of a table ends, before any compression.
const TABLE_ENDINGS: [&str; 14] = [
    "csv", "tsv", "txt", "tab", "dat", "parquet", "pq", "edges", "edgelist", "el", "cites",
    "content", "nodes", "labels",
];
/// The same for formats that often lie beside the tables that were exported from them.
const OTHER_ENDINGS: [&str; 7] = ["jsonl", "ndjson", "arrow", "arrows", "feather", "xlsx", "xlsm"];
/// Formats of graphs, which are opened only to say what they are.
const GRAPH_ENDINGS: [&str; 6] = ["gml", "graphml", "gexf", "net", "mtx", "dot"];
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
const LABELS: usize = 5;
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

/// Where `file` is in `data`, if that is a folder, an archive or a workbook that has it.
pub fn locate(data: &Path, file: &Path) -> Option<PathBuf> {
    if location::is_workbook(data) && data.is_file() {
        let is_named =
            |sheet: &PathBuf| sheet.file_name().is_some_and(|it| it.eq_ignore_ascii_case(file));
        return source::sheets(data, &MemoryBudget::unlimited()).ok()?.into_iter().find(is_named);
    }
    let folders = [data.into(), innermost(data)].into_iter().filter(|it| location::is_folder(it));
    let exists = |path: &PathBuf| location::exists(location::workbook_of(path).unwrap_or(path));
    folders.map(|folder| folder.join(file)).find(exists)
}

/// Whether `path` names a file, a table in an archive or a workbook, or a folder of parts.
pub fn is_table_file(path: &Path) -> bool {
    location::on_disk(path).is_file() || path.is_dir() && is_of_parts(path)
}

/// An archive often holds nothing but one folder.
fn innermost(data: &Path) -> PathBuf {
    let is_packed = location::is_archive(location::on_disk(data));
    match is_packed.then(|| location::entries(data)) {
        Some(Ok(all))
            if all.len() == 1 && location::is_folder(&all[0]) && !is_of_parts(&all[0]) =>
        {
            innermost(&all[0])
        }
        _ => data.into(),
    }
}

/// The files and tables in a folder, an archive or a workbook. `None` if it is none of those.
fn contents(data: &Path) -> Result<Option<Vec<PathBuf>>> {
    if location::is_workbook(data) && data.is_file() {
        return source::sheets(data, &MemoryBudget::unlimited()).map(Some);
    } else if !location::is_archive(data) && !data.is_dir() {
        return Ok(None);
    }
    let mut all = location::entries(&innermost(data))?;
    all.retain(|path| {
        let has_role = ROLES.iter().any(|(_, keys)| has_word(path, keys));
        let is_named = is_table(path) || has_role;
        match location::is_archive(path) || !location::is_folder(path) {
            true => is_data_file(path) || has_role && location::is_archive(path),
            false => is_named && is_of_parts(path),
        }
    });
    all.retain(|path| !is_aside(path));
    Ok(Some(all))
}

/// The tables in a folder, an archive or a workbook, whatever they are called.
pub(crate) fn all_tables(data: &Path) -> Result<Vec<PathBuf>> {
    if location::is_workbook(data) || !location::is_archive(data) && !data.is_dir() {
        return Ok(contents(data)?.unwrap_or_default());
    }
    let mut all = location::entries(&innermost(data))?;
    all.retain(|path| match location::is_archive(path) || !location::is_folder(path) {
        true => is_table(path) && !(is_aside(path) && location::ending(path) == "txt"),
        false => is_of_parts(path),
    });
    all.into_iter().map(|path| only_table(path, NODES)).collect()
}

/// Whether a folder holds the parts of one table, by their names.
fn is_of_parts(folder: &Path) -> bool {
    let all = location::entries(folder).unwrap_or_default();
    let names = Vec::from_iter(
        all.iter().map(|path| location::bare_name(path)).filter(|it| !it.starts_with('_')),
    );
    let is_part = |name: &String| {
        let is_numbered = name.starts_with("part") || name.contains(|c: char| c.is_ascii_digit());
        name.contains('=')
            || is_numbered && (name.starts_with("part") || name.ends_with(".parquet"))
    };
    !names.is_empty() && (names.iter().all(is_part) || folder.is_dir() && is_table(folder))
}

impl Files {
    /// `data` holds tables, is a table of edges, or is empty. `None` if there are no edges to be found.
    pub fn find(data: &Path, given: &Tables) -> Result<Option<Files>> {
        let mut settings = given.clone();
        let located = |path: &Path| locate(data, path).unwrap_or(path.into());
        let take_file = |names: &mut Vec<String>| {
            // `place.lat` is a column, and `labels.csv` a file even where it is missing.
            let is_file = |name: &String| {
                is_table_file(&located(name.as_ref())) || is_data_file(name.as_ref())
            };
            names.iter().position(is_file).map(|at| PathBuf::from(names.remove(at)))
        };
        let features = take_file(&mut settings.features);
        let labels = take_file(&mut settings.label);
        let [train, val, test] = given.sets.clone();
        let named = [given.edges.clone(), train, val, test, features, labels, given.nodes.clone()];
        let mut found = named.map(|path| path.as_deref().map(located));
        for (role, path) in found.iter_mut().enumerate() {
            *path = path.take().map(|path| only_table(path, role)).transpose()?;
        }
        settings.schema = given.schema.as_deref().map(located);
        for path in settings.held_edges.iter_mut().flatten() {
            *path = only_table(located(path), EDGES)?;
        }

        let mut notes = Vec::new();
        let is_one_table = is_edge_table(data);
        match contents(data)?.filter(|_| !is_one_table) {
            Some(mut all) => {
                let held = Vec::from_iter(
                    settings
                        .held_edges
                        .iter()
                        .flatten()
                        .map(|it| it.canonicalize().unwrap_or(it.clone())),
                );
                all.retain(|path| !held.contains(&path.canonicalize().unwrap_or(path.clone())));
                // Settings that name columns leave no room for a file that would take their place.
                let has_split =
                    given.split_column.is_some() || given.sets.iter().any(Option::is_some);
                let is_free = [
                    true,
                    !has_split,
                    !has_split,
                    !has_split,
                    given.features.is_empty(),
                    true,
                    true,
                ];
                notes = recognise(data, all, &mut found, is_free)?;
            }
            None if found[EDGES].is_none() && is_one_table => {
                found[EDGES] = Some(only_table(data.into(), EDGES)?);
            }
            None => {}
        }
        let [edges, train, val, test, features, labels, nodes] = found;
        let sets = [train, val, test];
        let lists_features = !given.features.is_empty();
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

    /// The tables of a live graph. One of nodes that has no rows is left out.
    pub fn of_snapshot(snapshot: &Snapshot, settings: &Tables) -> Files {
        let path = |name: &str| {
            let at =
                snapshot.find(name).filter(|&at| snapshot.tables[at].rows > 0 || name == "edges");
            at.map(|at| snapshot.path(at))
        };
        let [edges, nodes, features, labels] = Which::ALL.map(|which| path(which.name()));
        Files {
            edges: edges.unwrap_or_default(),
            nodes,
            features,
            labels,
            sets: store::SETS.map(|name| path(name).filter(|_| settings.split_column.is_none())),
            settings: settings.clone(),
            lists_features: !settings.features.is_empty(),
            notes: Vec::new(),
        }
    }

    /// Which table has each role, and the settings that name columns.
    pub fn choices(&self) -> String {
        let others = [&self.nodes, &self.features, &self.labels].into_iter().chain(&self.sets);
        let inner =
            |path: &PathBuf| path.strip_prefix(location::on_disk(path)).map(Path::to_owned).ok();
        let tables = Vec::from_iter(
            [Some(&self.edges)]
                .into_iter()
                .chain(others.map(Option::as_ref))
                .map(|it| it.map(inner)),
        );
        let sets = [None, None, None];
        let held_edges = self.settings.held_edges.each_ref().map(|it| it.as_ref().and_then(inner));
        let columns = Tables {
            edges: None,
            nodes: None,
            schema: None,
            sets,
            held_edges,
            ..self.settings.clone()
        };
        format!("{tables:?} {columns:?} {}", self.lists_features)
    }

    /// The files on the disk that are read, with that of the edges first.
    pub fn all(&self) -> Vec<PathBuf> {
        let others = [&self.nodes, &self.features, &self.labels, &self.settings.schema];
        let others = others.into_iter().chain(&self.sets).chain(&self.settings.held_edges);
        let tables = [&self.edges].into_iter().chain(others.flatten());
        let with_parts = |path: &PathBuf| {
            let parts = path.is_dir().then(|| source::files(path).unwrap_or_default());
            [location::on_disk(path).to_owned()].into_iter().chain(parts.into_iter().flatten())
        };
        tables.flat_map(with_parts).collect()
    }
}

/// Whether `data` is the table of edges itself, and nothing that holds several tables.
pub fn is_edge_table(data: &Path) -> bool {
    let is_graph = GRAPH_ENDINGS.contains(&&*location::ending(data));
    let has_edges = |all: &[PathBuf]| all.iter().any(|path| has_word(path, ROLES[EDGES].1));
    match contents(data) {
        Ok(None) => location::on_disk(data).is_file() && (is_table(data) || is_graph),
        Ok(Some(all)) if data.is_dir() => is_table(data) && !has_edges(&all) && is_of_parts(data),
        Ok(Some(all)) => all.len() == 1,
        Err(_) => false,
    }
}

/// The table for a `role` in an archive or a workbook: its only one, or the one that is named for the role.
fn only_table(path: PathBuf, role: usize) -> Result<PathBuf> {
    let Some(all) = contents(&path).map(|all| all.filter(|_| !path.is_dir()))? else {
        return Ok(path);
    };
    let (setting, keys) = ROLES[role];
    let named = Vec::from_iter(all.iter().filter(|path| has_word(path, keys)));
    match (&all[..], &named[..]) {
        ([only], _) | (_, &[only]) => Ok(only.clone()),
        ([], _) => Ok(path),
        _ if location::is_archive(&path) && is_of_parts(&innermost(&path)) => Ok(path),
        ([first, ..], _) => {
            let cause =
                format!("holds {}; name one, as in {setting}={}", list(&all), first.display());
            Err(Error::invalid(path.display(), cause))
        }
    }
}

/// Fills the roles that have no file and are free from the names of those that are `left` in a
/// `folder`. Returns the notes.
fn recognise(
    folder: &Path,
    mut left: Vec<PathBuf>,
    found: &mut [Option<PathBuf>; 7],
    is_free: [bool; 7],
) -> Result<Vec<String>> {
    let full = |path: &Path| path.canonicalize().unwrap_or(path.into());
    left.retain(|path| {
        !found.iter().flatten().any(|given| given.starts_with(path) || full(given) == full(path))
    });
    let mut candidates =
        ROLES.map(|(_, keys)| Vec::from_iter(left.extract_if(.., |path| has_word(path, keys))));
    let has_labels = [FEATURES, LABELS]
        .iter()
        .any(|&role| found[role].is_some() || !candidates[role].is_empty());
    // Vaguer names count only for a role that no other file has.
    let mut fall_back = |role: usize, fits: &dyn Fn(&Path) -> bool| {
        if found[role].is_none() && candidates[role].is_empty() {
            candidates[role].extend(left.extract_if(.., |path| fits(path)));
        }
    };
    fall_back(EDGES, &|path| is_table(path) && has_word(path, &["graph", "network"]));
    fall_back(FEATURES, &|path| {
        !is_table(path)
            && !words(path).iter().any(|word| word.starts_with("meta") || word == "config")
    });
    fall_back(NODES, &|path| is_table(path) && (is_plain(path) || !has_labels));
    if found[EDGES].is_none() && candidates[EDGES].is_empty() {
        return match folder.is_dir() {
            true => Ok(Vec::new()),
            false => {
                let all = list(&[left, candidates.concat()].concat());
                Err(Error::invalid(
                    folder.display(),
                    format!("holds {all}; set edges= to the table of edges"),
                ))
            }
        };
    }

    let mut said = Vec::new();
    for (role, mut paths) in candidates.into_iter().enumerate() {
        if paths.iter().any(|path| is_plain(path)) {
            left.extend(paths.extract_if(.., |path| !is_plain(path)));
        }
        if found[role].is_some() || !is_free[role] {
            left.append(&mut paths);
        } else if paths.len() > 1 {
            let setting = ROLES[role].0;
            let names = list(&paths);
            let cause = format!(
                "has several files that could be its {setting}: {names}; set {setting}= to one"
            );
            return Err(Error::invalid(folder.display(), cause));
        } else if let Some(path) = paths.pop() {
            said.push(format!("{}={}", ROLES[role].0, list(std::slice::from_ref(&path))));
            found[role] = Some(only_table(path, role)?);
        }
    }
    let found = (!said.is_empty()).then(|| format!("found {}", said.join(" ")));
    Ok(found
        .into_iter()
        .chain((!left.is_empty()).then(|| format!("did not read {}", list(&left))))
        .collect())
}

fn list(paths: &[PathBuf]) -> String {
    let names = paths.iter().map(|path| path.file_name().unwrap_or_default().to_string_lossy());
    printable(&Vec::from_iter(names).join(", ")).into()
}

/// The words of a file's name in small letters, without the ending of any compression.
fn words(path: &Path) -> Vec<String> {
    location::bare_name(path).split(|c: char| !c.is_alphabetic()).map(String::from).collect()
}

fn has_word(path: &Path, keys: &[&str]) -> bool {
    words(path).iter().any(|word| keys.contains(&word.as_str()))
}

fn is_table(path: &Path) -> bool {
    let ending = &&*location::ending(path);
    TABLE_ENDINGS.contains(ending)
        || OTHER_ENDINGS.contains(ending)
        || location::workbook_of(path).is_some()
}

fn is_data_file(path: &Path) -> bool {
    is_table(path) || ["npy", "json"].contains(&&*location::ending(path))
}

/// Whether it is a single file of text, Parquet or arrays. That counts before any other of its role.
fn is_plain(path: &Path) -> bool {
    let is_packed = path.extension().is_some_and(|it| it == "zip" || it == "zst");
    is_data_file(path)
        && !OTHER_ENDINGS.contains(&&*location::ending(path))
        && !is_packed
        && !path.is_dir()
}

/// Whether it is about the data, or what came of it.
fn is_aside(path: &Path) -> bool {
    const ASIDE: [&str; 8] =
        ["readme", "license", "licence", "citing", "notes", "predictions", "embeddings", "logits"];
    ASIDE.contains(&words(path)[0].as_str()) || path.ends_with("metrics.jsonl")
}
