//! What is predicted: a column of a table, or the answers to questions.

use super::questions::{Ask, Questions};
use super::table::Reading;
use crate::base::{Error, Result, listed, quoted};
use crate::columns::{DatabaseSettings, mark_split_columns};
use crate::schema::Role;

pub(super) enum Target {
    /// The database is only described.
    Nothing,
    /// The table that has the label.
    Column(usize),
    Questions(Questions),
}

const WAYS: &str = "label=TABLE.COLUMN, or questions=FILE, or ask= with for= and within=";

/// Checks the settings that go together, and parses any `ask`. That needs no table.
pub(super) fn check_settings(settings: &DatabaseSettings, trains: bool) -> Result<Option<Ask>> {
    let DatabaseSettings { questions, ask, entity, within, at, .. } = settings;
    let refuse = |setting, cause| Err(Error::invalid(setting, cause));
    match (trains, ask) {
        (false, _) if questions.is_some() && at.is_some() => {
            refuse("at", "asks about every row, so it does not go with questions=")
        }
        (false, _) => Ok(None),
        _ if at.is_some() => {
            refuse("at", "is for `predict`; training takes its times from questions= or ask=")
        }
        (_, Some(_)) if questions.is_some() => {
            refuse("ask", "makes the questions, so it does not go with questions=")
        }
        (_, Some(_)) if entity.is_none() => {
            refuse("ask", "needs for=TABLE, the table whose rows are asked about")
        }
        (_, Some(ask)) if let Some(within) = within => Ask::parse(ask, *within).map(Some),
        (_, Some(_)) => {
            refuse("ask", "needs the time after each question that counts, as in within=30d")
        }
        (_, None) if within.is_some() || entity.is_some() && questions.is_none() => {
            refuse("for= and within=", "go with ask=, as in ask=\"count(orders) = 0\"")
        }
        (_, None) => Ok(None),
    }
}

impl Reading<'_> {
    /// Before keys and references are chosen, as a label is neither.
    pub fn labelled_table(&mut self) -> Result<Option<usize>> {
        let settings = self.reader.settings;
        let has_questions =
            settings.database.questions.is_some() || settings.database.ask.is_some();
        let trained = self.reader.trained.and_then(|it| it.database.as_ref());
        if has_questions
            || settings.database.at.is_some()
            || trained.is_some_and(|it| it.entity.is_some())
        {
            if trained.is_some_and(|it| it.entity.is_none()) {
                return Err(self.error("the model predicts a column, and so takes no questions="));
            } else if settings.database.ask.is_some() && !settings.label.is_empty() {
                return Err(Error::invalid(
                    "label",
                    "does not go with ask=, which makes the labels",
                ));
            }
            return Ok(None);
        }
        let mut named = settings.label.iter().map(|name| self.label_column(name));
        let named = if self.reader.request.reads_labels {
            named.by_ref().collect::<Result<Vec<_>>>()?
        } else {
            Vec::new()
        };
        let described =
            || self.tables.0.iter().position(|it| it.rows.file.only(Role::Label).is_some());
        let of_model =
            trained.map(|it| self.tables.require(&it.types.names[0], "the model")).transpose()?;
        let Some(at) = named.first().map(|it| it.0).or(of_model).or_else(described) else {
            return Ok(None);
        };
        if named.iter().any(|it| it.0 != at) || of_model.is_some_and(|it| it != at) {
            return Err(Error::invalid(
                "label",
                "its columns must be of one table, and of that of any starting weights",
            ));
        }
        let file = &mut self.tables[at].rows.file;
        file.assign(
            Role::Label,
            "label",
            &Vec::from_iter(named.iter().map(|it| file.table.columns[it.1].clone())),
        )?;
        if self.reader.request.reads_labels {
            let split = settings.split_column.iter().map(|name| {
                file.table.find_named(name).pop().map_or(name.clone(), |at| file.names[at].clone())
            });
            file.assign(Role::Split, "split_column", &Vec::from_iter(split))?;
            mark_split_columns(file, Role::Split)?;
        }
        Ok(Some(at))
    }

    /// The table may be left out where only one has such a column.
    fn label_column(&self, name: &str) -> Result<(usize, usize)> {
        if let Some((table, column)) = self.tables.split(name) {
            return Ok((table, self.tables[table].require(&[column.into()], "label=")?[0]));
        }
        let found = self
            .tables
            .0
            .iter()
            .enumerate()
            .filter_map(|(at, it)| Some((at, it.table().find_named(name).pop()?)));
        match Vec::from_iter(found)[..] {
            [only] => Ok(only),
            [] => self.tables.require_split(name, "label").map(|_| unreachable!("it has no table")),
            ref several => {
                let names = listed(
                    several.iter().map(|&(at, column)| self.tables[at].qualified(&[column])),
                );
                Err(Error::invalid(
                    "label",
                    format!("{} may be any of {names}; name one", quoted(name)),
                ))
            }
        }
    }

    /// Once the keys are known.
    pub fn target(&mut self, labelled: Option<usize>, ask: Option<Ask>) -> Result<Target> {
        let is_trained = self.reader.trained.is_some();
        Ok(match (labelled, self.questions(ask)?) {
            (Some(table), _) => Target::Column(table),
            (None, Some(questions)) => Target::Questions(questions),
            (None, None) if is_trained => {
                return Err(self.error(format!("nothing is to be predicted; set {WAYS}")));
            }
            (None, None) => Target::Nothing,
        })
    }
}

impl Target {
    /// The table that is predicted, or asked about.
    pub fn table(&self) -> Option<usize> {
        match self {
            Target::Nothing => None,
            Target::Column(table) => Some(*table),
            Target::Questions(questions) => Some(questions.entity),
        }
    }
}
