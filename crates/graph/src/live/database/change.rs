//! Adding, changing and removing rows, and asking questions. `store/merge.rs` does the same to the tables.

use foldhash::HashMap;
use serde_json::{Map, Value};

use super::{DatabaseGraph, Row};
use crate::base::{Error, Result, quoted};
use crate::changes::{Body, Form, GivenRow, Verb};
use crate::database::{ServedTable, UNDATED, Word, shown};
use crate::dataset::Ids;
use crate::live::effect::{Asked, Effect, Work};
use crate::source::{BLANK, Cell, joint_code};

impl DatabaseGraph {
    pub fn change(&mut self, body: &Body, effect: &mut Effect, work: &Work) -> Result<()> {
        let base = self.base.clone();
        let tables = body.rows(&base.database.layout)?;
        let mut put = Vec::new();
        for (form, rows) in &tables {
            let Some(table) = self.tables().iter().position(|table| table.form == *form) else {
                effect.changed += rows.len();
                continue;
            };
            let mut unclaimed = HashMap::default();
            for row in rows {
                match body.verb {
                    Verb::Remove => self.remove(table, row, effect, work)?,
                    verb => put.extend(
                        self.put(table, row, verb, &mut unclaimed, effect, work)?
                            .into_iter()
                            .map(|node| (node, row)),
                    ),
                }
            }
        }
        // A row may refer to a later one of its request.
        put.iter().try_for_each(|&(node, row)| self.check_keys(node, row, work))?;
        if self.size[0] == 0 {
            return Err(Error::invalid(
                "the request",
                "would remove the last row, and a database needs one",
            ));
        }
        match &base.database.question {
            Some(form) => {
                self.find_last_times(work)?;
                self.ask_questions(form, body, effect, work)
            }
            None => self.ask_rows(&put, body, effect, work),
        }
    }

    /// Replaces the row of `node`, which is the next number if it is new.
    fn set(&mut self, node: u32, row: Row, effect: &mut Effect, work: &Work) -> Result<()> {
        let is_new = node as usize == self.count;
        let moves =
            self.base.tracks_edges && (is_new || !row.is_present || self.words(node) != row.words);
        let count = |this: &mut Self, sign: i64, effect: &mut Effect| {
            if this.is_present(node) {
                let references = this.tables()[this.table_of(node)].references.iter();
                let filled = references.filter(|it| this.words(node)[it.word] != BLANK).count();
                this.size = [
                    this.size[0].saturating_add_signed(sign),
                    this.size[1].saturating_add_signed(sign * filled as i64),
                ];
                effect.rewired.extend(
                    moves
                        .then(|| this.finder(work).dependants(node))
                        .transpose()?
                        .into_iter()
                        .flatten(),
                );
            }
            Ok::<_, Error>(())
        };
        self.note_time(node, &row);
        if is_new {
            self.count += 1;
        } else {
            count(self, -1, effect)?;
        }
        self.changes.top.set(node, row.into());
        count(self, 1, effect)
    }

    /// What tells the stored rows that `row` stands for.
    fn identity(&self, at: usize, row: &GivenRow) -> Result<u64> {
        let table = &self.tables()[at];
        let identity = table.words[table.identity].of_given(self.layout(), row, None)?;
        if identity == BLANK
            && let Some(&column) = self.layout().forms[table.form].key.first()
        {
            return Err(row.refuse(column, "stands for no value, and every row needs a key"));
        }
        Ok(identity)
    }

    fn stored(&self, at: usize, identity: u64, work: &Work) -> Result<Vec<u32>> {
        self.having((at, self.tables()[at].identity), identity, work)
    }

    fn remove(
        &mut self,
        table: usize,
        row: &GivenRow,
        effect: &mut Effect,
        work: &Work,
    ) -> Result<()> {
        let nodes = self.stored(table, self.identity(table, row)?, work)?;
        effect
            .warnings
            .extend(nodes.is_empty().then(|| format!("{}: is no row of the table", row.place)));
        effect.changed += nodes.len();
        nodes.into_iter().try_for_each(|node| {
            let gone = Row {
                table,
                is_present: false,
                words: self.words(node).into(),
                features: Vec::new(),
            };
            self.set(node, gone, effect, work)
        })
    }

    /// Gives the nodes that have it. `unclaimed` counts the stored copies of each identity that no row of the request stands for yet.
    fn put(
        &mut self,
        at: usize,
        row: &GivenRow,
        verb: Verb,
        unclaimed: &mut HashMap<u64, usize>,
        effect: &mut Effect,
        work: &Work,
    ) -> Result<Vec<u32>> {
        let identity = self.identity(at, row)?;
        let has_key = !self.layout().forms[self.tables()[at].form].key.is_empty();
        if !has_key && verb == Verb::Put {
            let copies = unclaimed.get(&identity).copied();
            let copies =
                copies.map_or_else(|| self.stored(at, identity, work).map(|all| all.len()), Ok)?;
            unclaimed.insert(identity, copies.saturating_sub(1));
            if copies > 0 {
                return Ok(Vec::new());
            }
        }
        let nodes = if has_key { self.stored(at, identity, work)? } else { Vec::new() };
        effect.changed += 1;
        if nodes.is_empty() {
            return Ok(vec![self.add(at, row, effect, work)?]);
        }
        for &node in &nodes {
            let changed = self.encode(at, row, Some(node), effect)?;
            self.set(node, changed, effect, work)?;
        }
        Ok(nodes)
    }

    fn add(
        &mut self,
        table: usize,
        row: &GivenRow,
        effect: &mut Effect,
        work: &Work,
    ) -> Result<u32> {
        let full = || Error::invalid("the database", "has no number left for another row");
        let node =
            u32::try_from(self.count).ok().filter(|&node| node < u32::MAX).ok_or_else(full)?;
        let added = self.encode(table, row, None, effect)?;
        effect.added.push((node, if table == 0 { self.name(row) } else { String::new() }));
        self.set(node, added, effect, work).map(|()| node)
    }

    /// The row of a table with the cells of `row`, and else with those of the node that it changes.
    fn encode(
        &self,
        at: usize,
        row: &GivenRow,
        changed: Option<u32>,
        effect: &mut Effect,
    ) -> Result<Row> {
        let table = &self.tables()[at];
        let word = |(place, word): (usize, &_)| {
            Word::of_given(word, self.layout(), row, changed.map(|node| self.words(node)[place]))
        };
        let words = table.words.iter().enumerate().map(word).collect::<Result<_>>()?;
        let mut features = changed
            .map_or_else(|| Ok(table.encoder.blank().to_vec()), |node| self.own_features(node))?;
        table.encoder.apply(row, &mut features, &mut effect.warnings)?;
        Ok(Row { table: at, is_present: true, words, features })
    }

    /// Refuses a `row` that names no row, or that has a value which others would no longer tell it by.
    fn check_keys(&self, node: u32, row: &GivenRow, work: &Work) -> Result<()> {
        let at = self.table_of(node);
        let given = |table: &ServedTable, word: usize| {
            table.words[word]
                .columns(self.layout())
                .find(|&column| row.value(column).is_some())
                .filter(|_| self.words(node)[word] != BLANK)
        };
        let table = &self.tables()[at];
        for (place, reference) in table.references.iter().enumerate() {
            if let Some(column) = given(table, reference.word)
                && self.referred(node, place, work)?.is_none()
            {
                return Err(row.refuse(
                    column,
                    format!("names no row of {}", self.tables()[reference.table].name),
                ));
            }
        }
        for reference in
            self.tables().iter().flat_map(|it| &it.references).filter(|it| it.table == at)
        {
            if let Some(column) = given(table, reference.to)
                && self.having((at, reference.to), self.words(node)[reference.to], work)?.len() > 1
            {
                return Err(row.refuse(
                    column,
                    "is also in another row, and other tables refer to rows by it",
                ));
            }
        }
        Ok(())
    }

    /// The columns of the first table that make an id.
    fn id_columns(&self) -> Vec<usize> {
        let first = &self.tables()[0];
        let has_key = first.has_key || self.base.database.question.is_some();
        first.words[first.rank].columns(self.layout()).filter(|_| has_key).collect()
    }

    /// The id of a row of the first table, as a table of predictions has it.
    fn name(&self, row: &GivenRow) -> String {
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
    fn ask_rows(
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
    fn ask_questions(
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
