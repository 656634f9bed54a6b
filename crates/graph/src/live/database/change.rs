//! Adding, changing and removing rows. `store/merge.rs` does the same to the tables.

use foldhash::HashMap;

use super::{DatabaseGraph, Row};
use crate::base::{Error, Result};
use crate::changes::{Body, GivenRow, Verb};
use crate::database::{ServedTable, Word};
use crate::live::effect::{Effect, Work};
use crate::source::BLANK;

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
    pub(super) fn set(
        &mut self,
        node: u32,
        row: Row,
        effect: &mut Effect,
        work: &Work,
    ) -> Result<()> {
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
    pub(super) fn encode(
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
}
