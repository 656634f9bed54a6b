//! The rows and the questions that a request asks about.

use serde_json::{Map, Value};

use super::DatabaseGraph;
use crate::base::{Error, Result, quoted};
use crate::changes::{Body, Form, GivenRow};
use crate::database::{UNDATED, shown};
use crate::dataset::Ids;
use crate::live::effect::{Asked, Effect, Work};
use crate::source::{Cell, joint_code};

impl DatabaseGraph {
    /// The columns of the first table that make an id.
    fn id_columns(&self) -> Vec<usize> {
        let first = &self.tables()[0];
        let has_key = first.has_key || self.base.database.question.is_some();
        first.words[first.rank].columns(self.layout()).filter(|_| has_key).collect()
    }

    /// The id of a row of the first table, as a table of predictions has it.
    pub(super) fn name(&self, row: &GivenRow) -> String {
        Vec::from_iter(
            self.id_columns().into_iter().map(|column| row.cell(column).key().into_owned()),
        )
        .join("+")
    }

    fn asked(&self, node: u32, row: &GivenRow) -> Asked {
        let name = self.name(row);
        let id = match self.id_columns()[..] {
            [] => Value::Null,
            [column] => row.value(column).cloned().unwrap_or_default(),
            _ => name.clone().into(),
        };
        Asked { node, id, time: None, name }
    }

    /// Those that are answered are the request's `ids`, or else the rows of the first table that it has `put`.
    pub(super) fn ask_rows(
        &self,
        put: &[(u32, &GivenRow)],
        body: &Body,
        effect: &mut Effect,
        work: &Work,
    ) -> Result<()> {
        let Some(ids) = body.list("ids")? else {
            let own = put.iter().filter(|it| self.table_of(it.0) == 0);
            effect.asked = own.map(|&(node, row)| self.asked(node, row)).collect();
            return Ok(());
        };
        let first = &self.tables()[0];
        for (at, id) in ids.iter().enumerate() {
            let name = Cell::of_json(id).key().into_owned();
            let by_key =
                self.having((0, first.rank), joint_code(self.key_cells(id, &name), true), work)?;
            let by_name = self.base.ids.get(&name).copied().filter(|&node| self.is_present(node));
            let unknown = || {
                Error::invalid(
                    format!("ids[{at}]"),
                    format!("{} is no row of {}", quoted(&name), first.name),
                )
            };
            let node = by_name
                .or(by_key.first().copied().filter(|_| first.has_key))
                .ok_or_else(unknown)?;
            effect.asked.push(Asked { node, id: id.clone(), time: None, name });
        }
        Ok(())
    }

    /// The parts of an `id`, which is spelled `name`. Those of a key of several columns are joined by `+`.
    fn key_cells<'a>(&self, id: &'a Value, name: &'a str) -> impl Iterator<Item = Cell<'a>> {
        let count = self.id_columns().len();
        let whole = (count <= 1).then(|| Cell::of_json(id));
        whole.into_iter().chain(name.splitn(count, '+').filter(move |_| count > 1).map(Cell::text))
    }

    /// Adds the request's `questions`, and one for each of its `ids`.
    pub(super) fn ask_questions(
        &mut self,
        form: &Form,
        body: &Body,
        effect: &mut Effect,
        work: &Work,
    ) -> Result<()> {
        let of_id = |id: &Value| {
            let name = Cell::of_json(id).key().into_owned();
            let parts = if form.key.len() == 1 {
                vec![id.clone()]
            } else {
                name.splitn(form.key.len(), '+').map(Value::from).collect()
            };
            Value::Object(Map::from_iter(form.columns.iter().cloned().zip(parts)))
        };
        let of_ids = Vec::from_iter(body.list("ids")?.unwrap_or_default().iter().map(of_id));
        let given = body.list("questions")?.unwrap_or_default();
        for (field, questions) in [("questions", given), ("ids", &of_ids)] {
            for (at, question) in questions.iter().enumerate() {
                let row = GivenRow::new(form, format!("{field}[{at}]"), question)?;
                self.add_question(&row, form.key.len(), effect, work)?;
            }
        }
        Ok(())
    }

    /// Without a cell in the column `time`, it is asked at the time of the latest row.
    fn add_question(
        &mut self,
        row: &GivenRow,
        time: usize,
        effect: &mut Effect,
        work: &Work,
    ) -> Result<()> {
        let mut question = self.encode(0, row, None, effect)?;
        let mut shown_time = row.value(time).cloned().unwrap_or_default();
        if row.cell(time).is_blank()
            && let Some(last) = self.last_time()
        {
            (question.words[1], shown_time) = (last.cast_unsigned(), shown(last).into());
        } else if question.words[1].cast_signed() == UNDATED {
            return Err(row.refuse(time, "is not a time, such as 2024-03-01 18:30:00"));
        }
        let node = self.count as u32;
        self.set(node, question, effect, work)?;
        if self.referred(node, 0, work)?.is_none() {
            return Err(row.refuse(
                0,
                format!(
                    "names no row of {}",
                    self.tables()[self.tables()[0].references[0].table].name
                ),
            ));
        }
        let Asked { id, name, .. } = self.asked(node, row);
        let name = format!("{name}{}{}", Ids::BEFORE_TIME, Cell::of_json(&shown_time).shown());
        effect.asked.push(Asked { node, id, time: Some(shown_time), name });
        Ok(())
    }
}
