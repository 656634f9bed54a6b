//! Which columns of each table are features, and which tables are only edges or categories.

use std::collections::HashSet;

use crate::base::Result;
use crate::columns::{Profiles, Use, forbidden_names, usable};
use crate::database::table::{DbTable, Reading};
use crate::dataset::NONE;
use crate::schema::{Column, ColumnKind, Role, SHARED};

/// A table of at most so many rows, each of which many refer to, is a list of categories.
const LOOKUP_ROWS: usize = 64;
const LOOKUP_USES: usize = 8;
/// In fewer rows, words would only name each row, with thousands of weights.
const LEAST_TEXTS: usize = 100;
/// A category of fewer entities is like a name, by which a model would learn their old labels by heart.
const SHARING_ENTITIES: u64 = 20;

/// What a table's columns have proved to be.
#[derive(Default)]
pub(super) struct Fit {
    pub columns: Vec<Column>,
    /// Where rows have times, dates count only as ages, since any later row has a later date.
    pub dates: Vec<usize>,
    pub is_of_edges: bool,
    pub is_lookup: bool,
}

impl Reading<'_> {
    /// Gives the columns of keys, references and times their role, so that they are no features.
    pub fn mark_structure(&mut self, is_timed: bool) {
        let is_trained = self.reader.trained.is_some();
        for table in &mut self.tables.0 {
            let mut marked = Vec::from_iter(table.key.iter().map(|&at| (at, "the key")));
            marked.extend(
                table.references.iter().flat_map(|it| &it.columns).map(|&at| (at, "a reference")),
            );
            marked.extend(table.time.iter().filter(|_| is_timed).map(|&at| (at, "the time")));
            let file = &mut table.rows.file;
            for (at, reason) in marked {
                let role = file.specs[at].role;
                if role.is_none() || !is_trained && role != Some(Role::Label) {
                    file.decide(at, Role::Id, reason);
                }
            }
            let unreadable = file
                .undecided()
                .into_iter()
                .filter(|&at| file.table.declared[at].refusal.is_some());
            Vec::from_iter(unreadable)
                .into_iter()
                .for_each(|at| file.decide(at, Role::Ignore, "its type cannot be read"));
            let index = file.table.index.filter(|&at| file.is_undecided(at));
            index
                .into_iter()
                .for_each(|at| file.decide(at, Role::Ignore, "the labels of the rows"));
        }
    }

    /// For each table, on its rows of the training period. `kept` are the tables that are predicted or
    /// asked about, and `uses` those of the first one's nodes.
    pub(super) fn fit_columns(
        &mut self,
        kept: &[usize],
        uses: &[Use],
        is_timed: bool,
    ) -> Result<Vec<Fit>> {
        let is_lookup = |at: usize| {
            let table = &self.tables[at];
            let uses: usize = self.tables.referring_to(at).map(|it| it.1.fitted_nodes).sum();
            !kept.contains(&at)
                && !table.is_timed()
                && table.len() <= LOOKUP_ROWS
                && uses >= LOOKUP_USES * table.len().max(1)
        };
        let lookups = Vec::from_iter((0..self.tables.0.len()).map(is_lookup));
        let mut fits =
            Vec::from_iter(lookups.iter().map(|&is_lookup| Fit { is_lookup, ..Fit::default() }));
        for at in self.tables.used() {
            let may_be_edges = !kept.contains(&at) && self.tables.referring_to(at).next().is_none();
            let table = &mut self.tables[at];
            let nodes = std::mem::replace(&mut table.rows.nodes, table.fitted_nodes);
            let profiles = self.choose_columns(at, kept.first() == Some(&at))?;
            let table = &mut self.tables[at];
            let has_features = table.rows.file.only(Role::Feature).is_some();
            fits[at].is_of_edges =
                may_be_edges && table.references.len() == 2 && !has_features && !table.is_timed();
            if !fits[at].is_of_edges {
                table.categorise(&lookups);
            }

            let file = &mut table.rows.file;
            let is_date = |&at: &usize| is_timed && file.specs[at].kind == Some(ColumnKind::Date);
            fits[at].dates = file.with_role(Role::Feature).into_iter().filter(is_date).collect();
            fits[at].dates.iter().for_each(|&column| file.specs[column].role = Some(Role::Id));
            let context = if kept.first() == Some(&at) {
                Vec::new()
            } else {
                vec![Use::Training; table.len()]
            };
            let uses = if kept.first() == Some(&at) { uses } else { &context };
            let least = if kept.get(1) == Some(&at) { SHARING_ENTITIES } else { SHARED };
            fits[at].columns = self.reader.fitted(&table.rows, &profiles, uses, least)?;
            fits[at]
                .dates
                .iter()
                .for_each(|&column| table.rows.file.specs[column].role = Some(Role::Feature));
            table.rows.nodes = nodes;
        }
        Ok(fits)
    }

    fn choose_columns(&mut self, at: usize, is_target: bool) -> Result<Profiles> {
        let table = &mut self.tables[at];
        let mut profiles = table.profiles.clone();
        if table.len() < table.rows.node_of_row.len() {
            for (column, profile) in
                self.reader.profiles(&table.rows, &usable(&table.rows.file, false))?
            {
                let place = profiles.partition_point(|it| it.0 < column);
                profiles[place].1 = profile;
            }
        }
        let has_enough_text = is_target || table.len() >= LEAST_TEXTS;
        let forbidden = HashSet::from_iter(forbidden_names(&table.rows.file));
        if !usable(&table.rows.file, false).is_empty() {
            self.reader.choose_features(&mut table.rows, &profiles, &forbidden, has_enough_text)?;
        }
        self.reader.settle_conventions(&mut table.rows.file, &table.profiles)?;
        Ok(profiles)
    }
}

impl DbTable {
    /// Makes a category of each reference to one of the `lookups`.
    fn categorise(&mut self, lookups: &[bool]) {
        let file = &mut self.rows.file;
        for reference in self.references.iter().filter(|it| lookups[it.table]) {
            if let [column] = reference.columns[..]
                && file.specs[column].role == Some(Role::Id)
            {
                file.specs[column].kind = Some(ColumnKind::Category);
                file.decide(column, Role::Feature, "its table is small");
            }
        }
    }

    /// In a table of edges, leaves out each row that joins the same two as another.
    pub(super) fn drop_repeated_pairs(&mut self) {
        let [first, second] = &mut self.references[..] else { return };
        let mut order = Vec::from_iter(0..first.rows.len() as u32);
        let pair = |row: &u32| (first.rows[*row as usize], second.rows[*row as usize]);
        order.sort_unstable_by_key(pair);
        let repeats = Vec::from_iter(
            order.windows(2).filter(|it| pair(&it[0]) == pair(&it[1])).map(|it| it[1]),
        );
        repeats.into_iter().for_each(|row| first.rows[row as usize] = NONE);
    }
}
