//! Which column of a table of nodes is the label, and which the split. The others but the id are features.

use super::nodes::NodeTable;
use super::{Files, Reading, Tables, key, splits};
use crate::base::Result;
use crate::schema::Encoding;
use crate::source::{Table, names, quoted};

/// The value of `id` or `label` that says there is none.
const NOTHING: &str = "none";

/// Columns of the table of nodes.
#[derive(Default)]
pub(super) struct Roles {
    pub labels: Vec<usize>,
    pub split: splits::Columns,
    pub features: Vec<usize>,
}

impl Roles {
    pub fn of(nodes: Option<&NodeTable>, files: &Files, reading: &mut Reading) -> Result<Roles> {
        let settings = &files.settings;
        if let Some(path) = &files.labels {
            let table = Table::open(path, &settings.hints())?;
            let id = key::beside(&table, settings, &reading.nodes);
            let left = Vec::from_iter((0..table.columns.len()).filter(|&at| Some(at) != id));
            reading.forbid(&table, &labels(&table, &left, settings, true).unwrap_or_default());
            reading.forbidden.extend(
                names::LABELS.iter().filter(|name| name.len() > 1).map(|name| name.to_string()),
            );
        }
        let Some(nodes) = nodes else { return Ok(Roles::default()) };
        let (table, mut left) = (&nodes.table, nodes.others());
        let split = splits::Columns::of(table, settings)?;
        left.retain(|at| !split.holds(*at));
        let is_here = !settings.label.is_empty()
            && settings.label.iter().all(|name| table.find(name).is_some());
        let labels = match files.labels.is_none() || is_here {
            true => labels(table, &left, settings, false)?,
            false => Vec::new(),
        };
        left.retain(|at| !labels.contains(at));
        reading.forbid(table, &labels);
        Ok(Roles { features: features(table, left, files, reading)?, labels, split })
    }
}

/// Refuses a table of `nodes` that lacks a column, where the table of edges has all that it needs.
pub(super) fn check_not_swapped(
    nodes: &Table,
    files: &Files,
    trained: Option<&Encoding>,
) -> Result<()> {
    let needed = match trained {
        Some(trained) => Vec::from_iter(trained.columns.iter().map(|column| &column.name)),
        None => Vec::from_iter(files.settings.label.iter().filter(|_| files.labels.is_none())),
    };
    let Some(lacking) = needed.iter().find(|name| nodes.find(name).is_none()) else {
        return Ok(());
    };
    match Table::open(&files.edges, &files.settings.hints()) {
        Ok(edges) if edges.has_header && needed.iter().all(|name| edges.find(name).is_some()) => {
            Err(nodes.error(format!(
                "has no column {}, but {} has; swap edges= and nodes= if that is the table of nodes",
                quoted(lacking),
                edges.name()
            )))
        }
        _ => Ok(()),
    }
}

/// Those of `left` that the settings allow as features.
fn features(
    table: &Table,
    mut left: Vec<usize>,
    files: &Files,
    reading: &mut Reading,
) -> Result<Vec<usize>> {
    let listed = files.settings.features.iter().map(|name| table.require("features", name));
    let listed = listed.collect::<Result<Vec<_>>>()?;
    if let Some(&taken) = listed.iter().find(|at| !left.contains(at)) {
        let column = quoted(&table.columns[taken]);
        return Err(table.error(format!(
            "{column} is the id, the label or the split, so it cannot be a feature"
        )));
    }
    left.retain(|at| !files.lists_features || listed.contains(at));
    Ok(reading.allowed(table, left))
}

impl Reading<'_> {
    /// No column of these labels' names is a feature, in any table, as it would give the answer away.
    fn forbid(&mut self, table: &Table, labels: &[usize]) {
        let named = labels.iter().filter(|_| table.has_header);
        self.forbidden.extend(
            named
                .map(|&at| names::key(&table.columns[at]))
                .filter(|key| key.contains(char::is_alphabetic)),
        );
    }

    /// The `columns` that are neither forbidden nor ignored.
    fn allowed(&mut self, table: &Table, mut columns: Vec<usize>) -> Vec<usize> {
        let is_out = |&mut at: &mut usize| {
            is_ignored(table, at, self.settings)
                || self.forbidden.contains(&names::key(&table.columns[at]))
        };
        let out = Vec::from_iter(columns.extract_if(.., is_out));
        self.notes.extend(
            (!out.is_empty()).then(|| format!("{}: ignored {}", table.name(), table.list(out))),
        );
        columns
    }

    /// The columns of a file of features that may be features.
    pub(super) fn usable(&mut self, file: &NodeTable) -> Result<Vec<usize>> {
        let (table, settings) = (&file.table, self.settings);
        let split = splits::Columns::of(table, &Tables { split_column: None, ..settings.clone() })?;
        let named = settings
            .split_column
            .as_ref()
            .filter(|_| table.has_header)
            .and_then(|name| table.find(name));
        let left = file.others().into_iter().filter(|&at| !split.holds(at) && Some(at) != named);
        Ok(self.allowed(table, left.collect()))
    }
}

pub(super) fn is_ignored(table: &Table, column: usize, settings: &Tables) -> bool {
    settings.ignore.iter().any(|name| table.find(name) == Some(column))
}

/// The columns of the labels, among `left`. A file `of_labels` holds little else.
pub(super) fn labels(
    table: &Table,
    left: &[usize],
    settings: &Tables,
    of_labels: bool,
) -> Result<Vec<usize>> {
    match &settings.label[..] {
        [] => {}
        [name] if is_nothing(table, name) => return Ok(Vec::new()),
        names => return names.iter().map(|name| table.require("label", name)).collect(),
    }
    let (usual, rows) = (table.named(names::LABELS), table.sample.len());
    let is_feature = |at: usize| {
        !of_labels
            && !usual.contains(&at)
            && settings.features.iter().any(|name| table.find(name) == Some(at))
    };
    let left = Vec::from_iter(
        left.iter().copied().filter(|&at| !is_ignored(table, at, settings) && !is_feature(at)),
    );
    let among =
        |test: &dyn Fn(usize) -> bool| Vec::from_iter(left.iter().copied().filter(|&at| test(at)));
    // Neo4j calls the kind of a node its label, which is often the same for all.
    let named = among(&|at| {
        usual.contains(&at)
            && (table.distinct(at) > 1 || !table.columns[at].starts_with([':', '~']))
    });
    let numeric = among(&|at| table.sampled(at).all(|cell| table.quantity(cell).is_some()));
    let repeating = among(&|at| (2..=rows / 2).contains(&table.distinct(at)));
    match (&named[..], &repeating[..]) {
        ([_], _) => Ok(named),
        _ if left.len() < 2 || of_labels && numeric == left => Ok(left),
        _ if !table.has_header => Ok(left[left.len() - 1..].into()),
        ([], [_]) => Ok(repeating),
        _ => Err(table.choose("it is not clear which column is the label", "label")),
    }
}

pub(super) fn is_nothing(table: &Table, name: &str) -> bool {
    name.eq_ignore_ascii_case(NOTHING) && table.find(name).is_none()
}
