//! Folding changes into the tables of a snapshot. Only what the changes come to is held in memory.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::snapshot::{MANIFEST, Snapshot};
use crate::base::{Error, MemoryBudget, Result};
use crate::changes::{Body, EDGES, GivenRow, Identity, Layout, NODES, Verb};
use crate::source::{Cell, Row, RowWriter};

/// By the columns of a form.
type Cells = BTreeMap<usize, Value>;

/// What has become of the rows of one identity.
#[derive(Default)]
struct Outcome {
    /// Whether those of the snapshot are gone.
    drops: bool,
    /// The least number of rows that there are to be.
    copies: u32,
    /// The [`Cells`] that were sent, as JSON, which takes a tenth of their memory.
    cells: Box<str>,
    /// When that was, by [`Changes::clock`].
    when: u64,
    /// Of an edge.
    ends: [u64; 2],
}

pub(super) struct Changes<'a> {
    layout: &'a Layout,
    /// For each form, by identity.
    outcomes: Vec<HashMap<u64, Outcome>>,
    /// When all edges of a node, and all from a source to a target, were last removed.
    cut_nodes: HashMap<u64, u64>,
    cut_pairs: HashMap<[u64; 2], u64>,
    /// Counts the rows so far.
    clock: u64,
}

impl Outcome {
    fn cells(&self) -> Cells {
        serde_json::from_str(&self.cells).unwrap_or_default()
    }
}

impl<'a> Changes<'a> {
    pub fn new(layout: &'a Layout) -> Self {
        let outcomes = layout.forms.iter().map(|_| HashMap::default()).collect();
        Self {
            layout,
            outcomes,
            cut_nodes: HashMap::default(),
            cut_pairs: HashMap::default(),
            clock: 0,
        }
    }

    fn is_of_edges(&self, form: usize) -> bool {
        !self.layout.is_database && form == EDGES
    }

    /// When the edges between these `ends` were last removed, or 0.
    fn cut(&self, ends: [u64; 2]) -> u64 {
        let all =
            ends.iter().filter_map(|end| self.cut_nodes.get(end)).chain(self.cut_pairs.get(&ends));
        all.copied().max().unwrap_or(0)
    }

    pub fn add(&mut self, verb: Verb, json: &Value) -> Result<()> {
        let layout = self.layout;
        for (form, rows) in Body::new(json, verb, layout, &[])?.rows(layout)? {
            let mut copies = HashMap::<u64, u32>::default();
            for row in &rows {
                self.clock += 1;
                let identity = layout.identity(form, |column| row.cell(column));
                if verb == Verb::Remove {
                    self.remove(form, identity, row);
                } else {
                    let copies = copies.entry(identity).or_default();
                    *copies += 1;
                    self.put(form, identity, row, *copies);
                }
            }
        }
        Ok(())
    }

    fn remove(&mut self, form: usize, identity: u64, row: &GivenRow) {
        if self.is_of_edges(form) && row.is_bare() {
            self.cut_pairs.insert(self.layout.ends(|column| row.cell(column)), self.clock);
            return;
        } else if !self.layout.is_database && form == NODES {
            self.cut_nodes.insert(identity, self.clock);
        }
        self.outcomes[form].insert(identity, Outcome { drops: true, ..Outcome::default() });
    }

    /// Its request has had so many `copies` of `row`.
    fn put(&mut self, form: usize, identity: u64, row: &GivenRow, copies: u32) {
        let ends = self.is_of_edges(form).then(|| self.layout.ends(|column| row.cell(column)));
        let cut = ends.map_or(0, |ends| self.cut(ends));
        let outcome = self.outcomes[form].entry(identity).or_default();
        let mut cells = Cells::new();
        match self.layout.forms[form].identity {
            Identity::Key => (cells, outcome.copies) = (outcome.cells(), 1),
            Identity::Columns(_) => (outcome.drops, outcome.copies) = (true, 1),
            Identity::Whole(_) if outcome.when < cut => outcome.copies = copies,
            Identity::Whole(_) => outcome.copies = outcome.copies.max(copies),
        }
        cells.extend(row.values().map(|(column, value)| (column, value.clone())));
        outcome.cells = serde_json::to_string(&cells).expect("its keys are numbers").into();
        (outcome.when, outcome.ends) = (self.clock, ends.unwrap_or_default());
    }

    /// Writes the snapshot that they make of `base` into an empty `folder`.
    pub fn write(&self, base: &Snapshot, folder: &Path, budget: &MemoryBudget) -> Result<()> {
        let mut next = Snapshot { folder: folder.into(), ..base.clone() };
        let mut written = vec![folder.join(MANIFEST)];
        for (at, table) in base.tables.iter().enumerate() {
            let is_cut =
                self.is_of_edges(table.form) && self.cut_nodes.len() + self.cut_pairs.len() > 0;
            if is_cut || !self.outcomes[table.form].is_empty() {
                let names = Vec::from_iter(table.columns.iter().map(|it| it.0.clone()));
                let mut writer = RowWriter::new(&next.path(at), &names)?;
                self.rewrite(base, at, &mut writer, budget)?;
                next.tables[at].rows = writer.finish()?;
                written.push(next.path(at));
            }
        }
        for file in
            fs::read_dir(&base.folder).map_err(|error| Error::io(base.folder.display(), error))?
        {
            let file = file.map_err(|error| Error::io(base.folder.display(), error))?;
            let to = folder.join(file.file_name());
            if !written.contains(&to) {
                // A link cannot lead to another disk.
                let copy = |_| {
                    fs::copy(file.path(), &to)
                        .and_then(|_| File::options().write(true).open(&to)?.sync_all())
                };
                fs::hard_link(file.path(), &to)
                    .or_else(copy)
                    .map_err(|error| Error::unwritable(folder, error))?;
            }
        }
        next.save()
    }

    fn rewrite(
        &self,
        base: &Snapshot,
        at: usize,
        writer: &mut RowWriter,
        budget: &MemoryBudget,
    ) -> Result<()> {
        let stored = &base.tables[at];
        let form = &self.layout.forms[stored.form];
        let outcomes = &self.outcomes[stored.form];
        let mut places = vec![None; form.columns.len()];
        stored.columns.iter().enumerate().for_each(|(place, it)| places[it.1] = Some(place));
        let mut write = |own: Option<&Row>, sent: &Cells| {
            let kept = |place| own.map_or(Cell::Blank, |row| row.cell(place));
            let columns = stored.columns.iter().enumerate();
            writer.push(&Vec::from_iter(
                columns
                    .map(|(place, it)| sent.get(&it.1).map_or_else(|| kept(place), Cell::of_json)),
            ))
        };

        let mut found = HashMap::<u64, u32>::default();
        let table = base.read(at, budget)?;
        table.each(&Vec::from_iter(0..stored.columns.len()), |row| {
            let cell = |column: usize| places[column].map_or(Cell::Blank, |place| row.cell(place));
            let identity = self.layout.identity(stored.form, cell);
            let outcome = outcomes.get(&identity);
            let is_cut = self.is_of_edges(stored.form) && self.cut(self.layout.ends(cell)) > 0;
            if is_cut || outcome.is_some_and(|it| it.drops) {
                return Ok(());
            } else if outcome.is_some() {
                *found.entry(identity).or_default() += 1;
            }
            let sent = outcome.filter(|_| form.identity == Identity::Key).map(Outcome::cells);
            write(Some(row), &sent.unwrap_or_default())
        })?;

        let takes_all =
            self.layout.is_database || stored.form == EDGES || base.lister() == Some(at);
        let own =
            HashSet::from_iter(stored.columns.iter().map(|it| it.1).filter(|&column| column != 0));
        let mut new = Vec::from_iter(outcomes.iter());
        new.sort_unstable_by_key(|(_, outcome)| outcome.when);
        for (identity, outcome) in new {
            let is_cut = self.is_of_edges(stored.form) && outcome.when < self.cut(outcome.ends);
            let cells = outcome.cells();
            if !is_cut && (takes_all || cells.keys().any(|column| own.contains(column))) {
                for _ in found.get(identity).copied().unwrap_or(0)..outcome.copies {
                    write(None, &cells)?;
                }
            }
        }
        Ok(())
    }
}
