//! Questions: an entity and a time each. They become one more table, which refers to the entity's.

mod ask;
mod condition;
mod made;
mod parse;

pub(super) use self::parse::Ask;
use super::structure::{KeyIndex, clock_of, is_of_times, likeness};
use super::table::{DbTable, Foreign, Reading, UNDATED};
use crate::base::{Error, Result, listed, quoted};
use crate::columns::{Annotated, mark_split_columns};
use crate::schema::{Role, TableSpec, Which};
use crate::source::{Hints, Table};
use crate::text::names;

/// The name of their table and of their type.
pub(super) const QUESTIONS: &str = "(questions)";

pub(super) struct Questions {
    pub entity: usize,
    origin: Origin,
}

enum Origin {
    /// With the columns of the entity's key.
    File(Box<DbTable>, Vec<usize>),
    /// With any column through which the asked rows must refer to the entity.
    Ask(Box<Ask>, Option<String>),
    /// Every entity, at one time.
    All,
}

fn of_table(table: Table) -> Result<DbTable> {
    let file = Annotated::new(table.titled(QUESTIONS), Which::Nodes, &TableSpec::default());
    DbTable::new(QUESTIONS.into(), file, Default::default())
}

impl Reading<'_> {
    /// Those that the settings ask for, or else that a model can be asked.
    pub fn questions(&mut self, ask: Option<Ask>) -> Result<Option<Questions>> {
        let settings = &self.reader.settings.database;
        let of_model = self.reader.trained.and_then(|it| it.entity());
        let stated = settings.entity.as_deref().filter(|_| self.reader.request.reads_labels);
        let through = stated
            .filter(|name| self.tables.find(name).is_none())
            .and_then(|name| self.tables.split(name));
        let stated = match through {
            Some((table, column)) => Some(self.referred_by(table, column)?),
            None => stated.map(|name| self.tables.require(name, "for")).transpose()?,
        };
        let entity = of_model.map(|name| self.tables.require(name, "the model")).transpose()?;
        if stated.zip(entity).is_some_and(|(stated, entity)| stated != entity) {
            return Err(Error::invalid(
                "for",
                format!(
                    "the weights were trained on questions about {}",
                    of_model.unwrap_or_default()
                ),
            ));
        }
        let (entity, origin) = match (&settings.questions, ask, entity.or(stated)) {
            (Some(path), _, entity) => {
                let table = of_table(Table::open(
                    path,
                    &Hints { header: Some(true), ..Hints::default() },
                    &self.reader.options,
                )?)?;
                let (entity, key) = self.entity_of(&table, entity)?;
                (entity, Origin::File(table.into(), key))
            }
            (None, Some(ask), Some(entity)) => (
                entity,
                Origin::Ask(
                    ask.into(),
                    through.map(|(at, column)| format!("{}.{column}", self.tables[at].name)),
                ),
            ),
            (None, None, Some(entity)) if !self.reader.request.reads_labels => {
                (entity, Origin::All)
            }
            _ => return Ok(None),
        };
        let name = &self.tables[entity].name;
        if self.tables[entity].key.is_empty() {
            return Err(self.error(format!(
                "{name} has no key that questions could name; set keys={name}.COLUMN"
            )));
        }
        Ok(Some(Questions { entity, origin }))
    }

    fn referred_by(&self, table: usize, column: &str) -> Result<usize> {
        let table = &self.tables[table];
        let columns = table.require(&[column.into()], "for=")?;
        let reference = table.references.iter().find(|it| it.columns == columns);
        reference.map(|it| it.table).ok_or_else(|| {
            Error::invalid("for", format!("{} refers to no table", table.qualified(&columns)))
        })
    }

    /// The table that some `questions` are about, unless it is `known`, and their columns for its key.
    fn entity_of(&self, questions: &DbTable, known: Option<usize>) -> Result<(usize, Vec<usize>)> {
        let file = questions.table();
        let mut found = Vec::new();
        for (at, table) in self
            .tables
            .0
            .iter()
            .enumerate()
            .filter(|(at, it)| known.is_none_or(|known| known == *at) && !it.key.is_empty())
        {
            let by_likeness = questions
                .profiles
                .iter()
                .map(|it| (likeness(questions.column(it.0), true, table) as usize, it.0))
                .max();
            let same = table
                .key
                .iter()
                .map(|&key| file.named(&[&names::key(table.column(key))]).pop())
                .collect::<Option<Vec<_>>>();
            let usual = file
                .named(&["id", "entity", "entityid"])
                .pop()
                .filter(|_| known.is_some() && table.key.len() == 1);
            match (by_likeness, same.or(usual.map(|column| vec![column]))) {
                (Some((rank @ 1.., column)), _) => found.push((rank, at, vec![column])),
                (_, Some(columns)) => found.push((columns.len() - 1, at, columns)),
                _ => {}
            }
        }
        let best = found.iter().map(|it| it.0).max();
        found.retain(|it| Some(it.0) == best);
        let keyed = self
            .tables
            .0
            .iter()
            .enumerate()
            .filter(|(at, it)| known.is_none_or(|known| known == *at) && !it.key.is_empty());
        match &found[..] {
            [(_, entity, key)] => Ok((*entity, key.clone())),
            [] => Err(file.error(format!(
                "has no column that is named as a table's key, as in {}; its columns are {}",
                listed(keyed.map(|(_, it)| it.qualified(&it.key))),
                listed(&file.columns),
            ))),
            several => {
                let names = listed(several.iter().map(|it| &self.tables[it.1].name));
                Err(file.error(format!("may be about any of {names}; set for= to one")))
            }
        }
    }

    /// Adds them as the last table, once all rows have their times. Returns its place.
    pub fn add_questions(
        &mut self,
        Questions { entity, origin }: Questions,
        indexes: &[KeyIndex],
    ) -> Result<usize> {
        if self.reader.trained.is_none() && self.tables.0.iter().all(|table| !table.is_timed()) {
            return Err(self.error("no table has a time, so no row is known to precede a question; set times=TABLE.COLUMN"));
        }
        let is_given = matches!(origin, Origin::File(..));
        let key = Vec::from_iter(0..self.tables[entity].key.len());
        let (mut table, key) = match origin {
            Origin::File(table, key) => (*table, key),
            Origin::Ask(ask, through) => {
                (of_table(self.asked(&ask, entity, through.as_deref())?)?, key)
            }
            Origin::All => (of_table(self.about_all(entity)?)?, key),
        };
        if table.len() == 0 {
            return Err(table.table().error("has no rows"));
        }
        self.assign_question_columns(&mut table, &key)?;
        table.references.push(Foreign {
            columns: key,
            table: entity,
            to: self.tables[entity].key.clone(),
            rows: Vec::new(),
        });
        let at = self.tables.0.len();
        self.tables.0.push(table);
        self.link(at, indexes)?;
        self.read_own_times(at)?;
        if is_given {
            self.check_one_calendar()?;
        }
        let table = &self.tables[at];
        if (0..table.len()).all(|row| table.references[0].get(row).is_none())
            && self.reader.trained.is_none()
        {
            return Err(table.table().error(format!(
                "none of its questions is about a row of {}",
                self.tables[entity].name
            )));
        }
        table.rows.each(&table.time[..1], |row, cells| match table.times[row as usize] {
            UNDATED => Err(table.table().error_in(
                cells.line,
                format!("a question needs a time, and has {}", quoted(&cells.cell(0).shown())),
            )),
            _ => Ok(()),
        })?;
        Ok(at)
    }

    fn assign_question_columns(&mut self, table: &mut DbTable, key: &[usize]) -> Result<()> {
        let settings = self.reader.settings;
        let file = &mut table.rows.file;
        key.iter().for_each(|&column| file.specs[column].role = Some(Role::Id));
        if self.reader.request.reads_labels {
            file.assign(Role::Label, "label", &settings.label)?;
            file.assign(Role::Split, "split_column", settings.split_column.as_slice())?;
            mark_split_columns(file, Role::Split)?;
            match file.named(names::LABELS)[..] {
                _ if file.is_settled(Role::Label) => {}
                [only] => file.specs[only].role = Some(Role::Label),
                _ => return Err(file.table.choose("has no column `label`", "label")),
            }
            for (name, kind) in &settings.kinds {
                file.table
                    .find_named(name)
                    .into_iter()
                    .for_each(|at| file.specs[at].kind = Some(*kind));
            }
        }
        let named = file.named(names::TIMES);
        let dated = table
            .profiles
            .iter()
            .filter(|(at, it)| file.is_undecided(*at) && is_of_times(&file.names[*at], it));
        let mut times = Vec::from_iter(dated.map(|it| it.0));
        if times.is_empty() || times.iter().any(|at| named.contains(at)) {
            times = Vec::from_iter(
                named.into_iter().filter(|at| times.is_empty() || times.contains(at)),
            );
        }
        let [time] = times[..] else {
            let found = if times.is_empty() { "none".into() } else { file.table.list(times) };
            return Err(file
                .table
                .error(format!("needs one column of times, and has {found}; call it `time`")));
        };
        file.specs[time].role = Some(Role::Id);
        table.time = [time].into_iter().chain(clock_of(table, time)).collect();
        let file = &mut table.rows.file;
        let mut others = file.ignore_rest("");
        others.retain(|at| Some(*at) != file.table.index && !table.time.contains(at));
        if self.reader.request.reads_labels && !others.is_empty() {
            self.reader
                .report
                .warn(file.table.name(), format!("ignored {}", file.table.list(others)));
        }
        Ok(())
    }
}
