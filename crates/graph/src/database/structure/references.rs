//! Each table's references, and the row that each of them names.

use rayon::prelude::*;

use super::codes::{KeyIndex, codes};
use super::guesses::Guesser;
use crate::base::{Error, Result, quoted};
use crate::database::open::Declared;
use crate::database::table::{DbTable, Foreign, Reading};
use crate::dataset::NONE;
use crate::schema::{Names, Reference, Role};
use crate::source::BLANK;
use crate::text::names;

/// What the setting `references` says: of some columns of a table, the table that they refer to, if any.
type Stated = (usize, Vec<usize>, Option<String>);

impl Reading<'_> {
    pub fn choose_references(&mut self, declared: &[Declared], indexes: &[KeyIndex]) -> Result<()> {
        let settings = self
            .reader
            .settings
            .database
            .references
            .iter()
            .filter(|_| self.reader.trained.is_none());
        let stated = settings.map(|setting| self.stated(setting)).collect::<Result<Vec<_>>>()?;
        for (at, declared) in declared.iter().enumerate() {
            let stated = Vec::from_iter(stated.iter().filter(|it| it.0 == at));
            let mut all = self.given_references(at, declared, &stated)?;
            if self.tables[at].description.references.is_none() {
                self.guess_references(at, &stated, indexes, &mut all)?;
            }
            let table = &self.tables[at];
            // A model knows its references by their places.
            if self.reader.trained.is_none() {
                let is_left_out = |&column: &usize| {
                    matches!(table.rows.file.specs[column].role, Some(Role::Label | Role::Ignore))
                };
                all.retain(|(reference, _)| !reference.columns.iter().any(is_left_out));
                all.sort_by_cached_key(|(it, _)| {
                    (names::key(&table.joined(&it.columns)), it.table)
                });
                all.dedup_by(|a, b| (&a.0.columns, a.0.table) == (&b.0.columns, b.0.table));
            }
            for (place, (reference, reason)) in all.into_iter().enumerate() {
                self.explain(at, &format!("references.{place}"), reason);
                self.tables[at].references.push(reference);
            }
        }
        Ok(())
    }

    fn stated(&self, setting: &str) -> Result<Stated> {
        let malformed = || {
            Error::invalid(
                "references",
                format!("{} must be TABLE.COLUMN:TABLE, or TABLE.COLUMN:none", quoted(setting)),
            )
        };
        let (child, parent) = setting.rsplit_once(':').ok_or_else(malformed)?;
        let (table, columns) = self.tables.require_split(child, "references")?;
        let columns = self.tables[table].require(&Names::parse(columns).0, "references=")?;
        Ok((table, columns, (parent != "none").then(|| parent.into())))
    }

    /// Those of the settings, and of the schema or else of the source.
    fn given_references(
        &self,
        at: usize,
        declared: &Declared,
        stated: &[&Stated],
    ) -> Result<Vec<(Foreign, &'static str)>> {
        let table = &self.tables[at];
        let mut all = Vec::new();
        let (listed, reason) = table
            .description
            .references
            .as_ref()
            .map_or((&declared.references, "as declared"), |it| (it, "as set"));
        for Reference { columns, table: parent, to } in listed {
            let is_ignored = self
                .reader
                .description
                .tables
                .keys()
                .any(|it| names::key(it) == names::key(parent));
            if self.tables.find(parent).is_some()
                || !is_ignored && table.description.references.is_some()
            {
                let columns = table.require(&columns.0, "a reference")?;
                if stated.iter().all(|it| it.1 != columns) {
                    all.push((
                        self.reference(
                            table,
                            columns,
                            self.tables.require(parent, "the schema")?,
                            &to.0,
                        )?,
                        reason,
                    ));
                }
            }
        }
        for (columns, parent) in stated.iter().filter_map(|it| Some((&it.1, it.2.as_ref()?))) {
            let (parent, to) = match (self.tables.find(parent), self.tables.split(parent)) {
                (None, Some((parent, to))) => (parent, Names::parse(to)),
                _ => (self.tables.require(parent, "references")?, Names::default()),
            };
            all.push((self.reference(table, columns.clone(), parent, &to.0)?, "as set"));
        }
        Ok(all)
    }

    fn reference(
        &self,
        child: &DbTable,
        columns: Vec<usize>,
        table: usize,
        to: &[String],
    ) -> Result<Foreign> {
        let parent = &self.tables[table];
        let to =
            if to.is_empty() { parent.key.clone() } else { parent.require(to, "a reference")? };
        if to.len() != columns.len() {
            let (name, count) = (&parent.name, columns.len());
            let cause = format!(
                "{} refers to {name}, which has no key of {count} columns; set keys={name}.COLUMN",
                child.qualified(&columns)
            );
            return Err(self.error(cause));
        }
        Ok(Foreign { columns, table, to, rows: Vec::new() })
    }

    fn guess_references(
        &mut self,
        at: usize,
        stated: &[&Stated],
        indexes: &[KeyIndex],
        all: &mut Vec<(Foreign, &'static str)>,
    ) -> Result<()> {
        let table = &self.tables[at];
        let guesser = Guesser { tables: &self.tables, indexes };
        let mut taken = Vec::from_iter(
            all.iter()
                .flat_map(|it| &it.0.columns)
                .chain(stated.iter().flat_map(|it| &it.1))
                .copied(),
        );
        for (columns, parent) in guesser.joint(at)? {
            if !columns.iter().all(|column| taken.contains(column)) {
                all.push((self.reference(table, columns, parent, &[])?, "it has that table's key"));
            }
        }
        taken.extend(table.table().index);
        let mut unmatched = Vec::new();
        let is_open = |column: &usize| {
            let spec = table.rows.file.specs[*column];
            !taken.contains(column) && spec.role.is_none() && spec.kind.is_none()
        };
        for column in table.profiles.iter().map(|it| it.0).filter(is_open) {
            let is_spoken_for =
                table.key.contains(&column) || all.iter().any(|it| it.0.columns.contains(&column));
            match guesser.single(at, column)? {
                Some((parent, reason)) => {
                    all.push((self.reference(table, vec![column], parent, &[])?, reason))
                }
                None => unmatched.extend(
                    (names::is_of_ids(table.column(column)) && !is_spoken_for).then_some(column),
                ),
            }
        }
        if let Some(&first) = unmatched.first() {
            let (list, first) = (table.table().list(unmatched.clone()), table.qualified(&[first]));
            self.note(
                at,
                format!("found no table that {list} refers to; references={first}:TABLE names one"),
            );
        }
        Ok(())
    }

    /// Keeps only the tables that references join to this one.
    pub fn keep_connected(&mut self, start: usize) {
        let mut reached = vec![start];
        let mut next = 0;
        while let Some(&at) = reached.get(next) {
            let is_joined = |from: usize, to: usize| {
                self.tables[from].references.iter().any(|it| it.table == to)
            };
            let more = (0..self.tables.0.len())
                .filter(|it| !reached.contains(it) && (is_joined(*it, at) || is_joined(at, *it)));
            reached.extend(Vec::from_iter(more));
            next += 1;
        }
        for at in (0..self.tables.0.len()).filter(|at| !reached.contains(at)) {
            self.tables[at].is_used = false;
            let reason = format!("no path of references joins it to {}", self.tables[start].name);
            self.warn(at, format!("is not used, as {reason}; references= can add one"));
        }
    }

    /// Finds the row that each row of a table refers to, and counts those that refer to none.
    pub fn link(&mut self, at: usize, indexes: &[KeyIndex]) -> Result<()> {
        for place in 0..self.tables[at].references.len() {
            let child = &self.tables[at];
            let Foreign { columns, table, to, .. } = &child.references[place];
            let parent = &self.tables[*table];
            let other = (*to != parent.key).then(|| codes(parent, to, true)).transpose()?;
            let other = other.map(|codes| (KeyIndex::new(&codes), codes));
            let (index, keys) =
                other.as_ref().map_or((&indexes[*table], &parent.codes), |it| (&it.0, &it.1));
            if other.is_some() && !index.repeats.is_empty() {
                return Err(self.error(format!(
                    "{} refers to {}, whose values repeat",
                    child.qualified(columns),
                    parent.qualified(to)
                )));
            }
            let find = |code| {
                if code == BLANK {
                    NONE
                } else {
                    index.find(keys, code).unwrap_or(Foreign::DANGLING)
                }
            };
            let rows: Vec<u32> = codes(child, columns, true)?.into_par_iter().map(find).collect();
            if let Some(first) = rows.iter().position(|&row| row == Foreign::DANGLING) {
                let mut example = String::new();
                child.rows.each(columns, |at, row| {
                    if at as usize == first {
                        example = format!(
                            "{} in {}",
                            quoted(&row.cell(0).shown()),
                            child.table().line(row.line)
                        );
                    }
                    Ok(())
                })?;
                let count = rows.iter().filter(|&&row| row == Foreign::DANGLING).count();
                let (column, parent) = (quoted(&child.joined(columns)), &parent.name);
                self.warn(at, format!("left out {count} dangling references in {column}, which name no row of {parent}, such as {example}"));
            }
            self.tables[at].references[place].rows = rows;
        }
        Ok(())
    }
}
