//! The steps from a database to a graph, in their order.

use std::collections::HashMap;

use super::locate::Database;
use super::open::Declared;
use super::questions::{Ask, QUESTIONS};
use super::structure::KeyIndex;
use super::table::{DbTable, Foreign, Reading};
use super::target::{Target, check_settings};
use crate::base::{Destination, MemoryBudget, Result};
use crate::columns::{ColumnReader, Request};
use crate::dataset::{Content, GivenLabels, Imported};
use crate::schema::{DatabaseSchema, Names, Reference, Role, Schema, TableDescription};

/// The table whose rows are predicted, and the one that those are about if they are questions.
#[derive(Clone, Copy)]
struct Subject {
    target: Option<usize>,
    entity: Option<usize>,
}

pub(crate) fn read(
    database: &Database,
    request: &Request,
    destination: Destination,
    budget: &MemoryBudget,
) -> Result<Imported> {
    let ask = check_settings(&database.settings.database, request.reads_labels)?;
    let trained = request.schema.and_then(|schema| schema.database.as_ref());
    let (of_tables, blank) = (schemas_of_tables(trained), Schema::default());
    let of_table = |name: &str| trained.map(|_| of_tables.get(name).unwrap_or(&blank));
    let reader = ColumnReader::new(&database.settings, request, budget)?;
    let (mut reading, declared) = Reading::open(database, reader, &of_table)?;

    if request.for_links {
        return reading.read_links(&declared, &of_table, destination);
    }
    let Subject { target, entity } = reading.join(&declared, ask)?;
    reading.mark_structure(target.is_some_and(|at| reading.tables[at].is_timed()));
    reading.order_rows(target)?;
    let ids = target.map(|at| reading.ids(at, entity.is_some())).transpose()?;
    let labelled = target.zip(ids.as_ref()).filter(|_| request.reads_labels);
    let labelled = labelled.map(|(at, ids)| reading.labels(at, ids)).transpose()?;

    let uses = labelled.as_ref().map_or(&[][..], |it| &it.uses);
    let mut graph = trained.cloned().map_or_else(|| reading.plan(target, entity, uses), Ok)?;
    let parts = reading.encode(&graph, &of_table)?;
    if let Some(labelled) = labelled.as_ref().filter(|_| graph.is_timed && trained.is_none()) {
        reading.name_suspects(&graph, &parts, labelled)?;
    }
    let (features, mut cleaned, census) =
        reading.assemble(&mut graph, parts, trained.is_none().then_some(uses), destination)?;

    let mut schema = request.schema.cloned().unwrap_or_default();
    if request.reads_labels {
        schema.labels = labelled.as_ref().map(|it| it.targets.encoding.clone());
    }
    if trained.is_none() {
        reading.describe();
        schema.tables = reading.reader.description.clone();
        schema.database = Some(graph);
    }
    let Reading { reader: ColumnReader { mut report, .. }, .. } = reading;
    cleaned.notes = report.notes;
    report.remarks.census = Some(census);
    let nodes = cleaned.edges.rows() as u32;
    let ids = ids.map(|(ids, nodes)| ids.stored(nodes, destination, budget)).transpose()?;
    let content = Content::new(cleaned, Some(features))?
        .with_names(ids, schema)?
        .with_remarks(report.remarks);
    let file = database
        .settings
        .database
        .questions
        .as_ref()
        .unwrap_or(&database.source)
        .display()
        .to_string();
    let labels = GivenLabels {
        values: labelled
            .as_ref()
            .map_or(Vec::new(), |it| it.targets.gather(&Vec::from_iter(0..nodes))),
        width: labelled.as_ref().map_or(0, |it| it.targets.width()),
        splits: Vec::from_iter(labelled.map(|it| it.split)),
        labels_file: file.clone(),
        split_file: file,
    };
    Ok((content, labels))
}

/// What a reader of columns needs to know of each of a model's tables.
pub(super) fn schemas_of_tables(trained: Option<&DatabaseSchema>) -> HashMap<&str, Schema> {
    let types = trained.iter().flat_map(|it| it.types.names.iter().zip(&it.features));
    types
        .map(|(name, features)| {
            (name.as_str(), Schema { columns: features.columns.clone(), ..Schema::default() })
        })
        .collect()
}

impl Reading<'_> {
    /// Joins the tables, and adds any questions to them.
    fn join(&mut self, declared: &[Declared], ask: Option<Ask>) -> Result<Subject> {
        let (target, indexes) = self.join_tables(declared, ask)?;
        let entity = target.table().filter(|_| matches!(target, Target::Questions(_)));
        let target = match target {
            Target::Nothing => None,
            Target::Column(at) => Some(self.check_labelled(at)?),
            Target::Questions(questions) => Some(self.add_questions(questions, &indexes)?),
        };
        Ok(Subject { target, entity })
    }

    /// Finds the keys, follows the references, and gives the rows their times if answers are for a time.
    pub(super) fn join_tables(
        &mut self,
        declared: &[Declared],
        ask: Option<Ask>,
    ) -> Result<(Target, Vec<KeyIndex>)> {
        let labelled = self.labelled_table()?;
        let indexes = self.choose_keys(declared)?;
        self.choose_references(declared, &indexes)?;
        let target = self.target(labelled, ask)?;
        let subject = target.table();
        subject.into_iter().for_each(|at| self.keep_connected(at));
        for at in self.tables.used() {
            let matters = Some(at) == subject || self.tables.referring_to(at).next().is_some();
            self.merge_repeats(at, &indexes[at], matters)?;
        }
        subject.into_iter().for_each(|at| self.drop_keyless(at));
        self.tables.used().into_iter().try_for_each(|at| self.link(at, &indexes))?;

        let unclear = self.choose_times()?;
        let has_time =
            |at: &usize| !self.tables[*at].time.is_empty() || unclear.iter().any(|it| it.0 == *at);
        let is_timed = match (&target, self.reader.trained) {
            (_, Some(trained)) => trained.is_timed(),
            (Target::Nothing, _) => false,
            (Target::Column(at), _) => self.time_sources(*at).iter().any(has_time),
            (Target::Questions(_), _) => true,
        };
        for (at, error) in unclear {
            if is_timed {
                return Err(error);
            }
            self.tables[at].is_time_unclear = true;
        }
        let entity = subject.filter(|_| matches!(target, Target::Questions(_)));
        if is_timed {
            self.read_times(entity)?;
        }
        self.tables.used().into_iter().for_each(|at| self.announce(at));
        Ok((target, indexes))
    }

    /// Says how a table was read, unless a model has settled that.
    pub(super) fn announce(&mut self, at: usize) {
        let table = &self.tables[at];
        let mut facts = vec![format!("{} rows", table.len())];
        facts.extend((!table.key.is_empty()).then(|| format!("key {}", table.joined(&table.key))));
        facts.extend(
            (!table.time.is_empty()).then(|| format!("time {}", table.joined(&table.time))),
        );
        facts.extend(
            table.time_from.map(|source| format!("time from {}", self.tables[source].name)),
        );
        facts.extend(
            table.references.iter().map(|it| {
                format!("{} → {}", table.joined(&it.columns), self.tables[it.table].name)
            }),
        );
        if self.reader.trained.is_none() {
            self.note(at, facts.join(", "));
        }
    }

    /// Says what the rows of the labelled table get to see.
    fn check_labelled(&mut self, at: usize) -> Result<usize> {
        let table = &self.tables[at];
        let name = table.name.clone();
        let has_later = |(_, child, reference): &(_, &DbTable, &Foreign)| {
            let later = (0..child.len()).filter(|&row| {
                reference.get(row).is_some_and(|own| child.time_of(row) > table.time_of(own))
            });
            child.name != name && 2 * later.count() > child.len()
        };
        let hidden = self.tables.referring_to(at).find(has_later).map(|it| it.1.name.clone());
        let source = &self.tables[self
            .time_sources(at)
            .into_iter()
            .find(|&it| !self.tables[it].time.is_empty())
            .unwrap_or(at)]
        .name;
        match hidden {
            _ if table.len() == 0 => return Err(table.table().error("has no rows")),
            _ if self.reader.trained.is_some() => {}
            Some(child) => self.warn(at, format!(
                "each row is predicted as at its own time, and so without the later rows of {child}; if the label describes the present, set times={source}.none"
            )),
            None if !table.is_timed() && self.tables.0.iter().any(|it| !it.time.is_empty()) => {
                self.note(at, "has no time, so its rows are predicted from all rows of all tables");
            }
            None => {}
        }
        Ok(at)
    }

    /// Adds what was decided of each table to the description.
    pub(super) fn describe(&mut self) {
        for table in self.tables.0.iter().filter(|table| table.name != QUESTIONS) {
            let names = |table: &DbTable, columns: &[usize]| {
                Names(columns.iter().map(|&at| table.column(at).into()).collect())
            };
            let references = table.references.iter().map(|it| {
                let parent = &self.tables[it.table];
                let to = if it.to == parent.key { Names::default() } else { names(parent, &it.to) };
                Reference { columns: names(table, &it.columns), table: parent.name.clone(), to }
            });
            let mut columns =
                table.rows.file.describe(&mut self.reader.report.remarks.reasons).columns;
            for spec in columns.values_mut().filter(|spec| spec.role == Some(Role::Id)) {
                (spec.role, spec.kind) = (None, None);
            }
            let description = TableDescription {
                ignore: !table.is_used,
                key: Some(names(table, &table.key)),
                time: (!table.is_time_unclear).then(|| names(table, &table.time)),
                references: Some(references.collect()),
                columns,
            };
            self.reader.description.tables.insert(table.name.clone(), description);
        }
    }
}
