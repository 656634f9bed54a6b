//! A row's words, features and time as they are now, and the rows that have some key.

use super::{DatabaseGraph, Row};
use crate::base::Result;
use crate::database::UNDATED;
use crate::live::effect::Work;
use crate::matrix::Entry;
use crate::source::BLANK;

impl DatabaseGraph {
    #[inline]
    fn changed(&self, node: u32) -> Option<&Row> {
        self.changes.find(|it| it.rows.get(&node)).map(|row| &**row)
    }

    #[inline]
    pub(super) fn table_of(&self, node: u32) -> usize {
        match self.base.starts.partition_point(|&start| start <= node) - 1 {
            at if at < self.tables().len() => at,
            _ => self.changed(node).expect("a later node has a changed row").table,
        }
    }

    pub(super) fn is_present(&self, node: u32) -> bool {
        let table = self.table_of(node);
        self.changed(node).map_or_else(
            || self.tables()[table].is_kept[(node - self.base.starts[table]) as usize],
            |row| row.is_present,
        )
    }

    #[inline]
    pub(super) fn words(&self, node: u32) -> &[u64] {
        self.changed(node).map(|row| &row.words[..]).unwrap_or_else(|| {
            let at = self.table_of(node);
            let table = &self.tables()[at];
            &table.values[(node - self.base.starts[at]) as usize * table.words.len()..]
                [..table.words.len()]
        })
    }

    /// The features of its own columns, before they are scaled.
    pub(super) fn own_features(&self, node: u32) -> Result<Vec<Entry>> {
        let at = self.table_of(node);
        match (self.changed(node), &self.tables()[at].part) {
            (Some(row), _) => Ok(row.features.clone()),
            (None, Some(part)) => Ok(part
                .rows
                .entries(&[part.row_of_node[(node - self.base.starts[at]) as usize]])?
                .remove(0)),
            (None, None) => Ok(Vec::new()),
        }
    }

    /// The rows of a table that have this `value` in a `word`, ascending.
    pub(super) fn having(
        &self,
        (at, word): (usize, usize),
        value: u64,
        work: &Work,
    ) -> Result<Vec<u32>> {
        let (table, index) = (&self.tables()[at], &self.base.indexes[at][word]);
        let first = |row: u32| table.values[row as usize * table.words.len() + word];
        let rows = &index[index.partition_point(|&row| first(row) < value)..];
        let rows = &rows[..rows.partition_point(|&row| first(row) == value)];
        let mut nodes = Vec::from_iter(
            rows.iter()
                .map(|row| self.base.starts[at] + row)
                .filter(|&node| self.changed(node).is_none()),
        );
        let later = self
            .changes
            .both()
            .into_iter()
            .flat_map(|it| it.index.range((at, word, value, 0)..=(at, word, value, u32::MAX)));
        nodes.extend(
            later
                .map(|entry| entry.3)
                .filter(|&node| self.is_present(node) && self.words(node)[word] == value),
        );
        work.spend(1 + rows.len().max(nodes.len()))?;
        nodes.sort();
        nodes.dedup();
        Ok(nodes)
    }

    /// The row that one `reference` of `node` names, whatever its time.
    pub(super) fn referred(&self, node: u32, reference: usize, work: &Work) -> Result<Option<u32>> {
        let reference = &self.tables()[self.table_of(node)].references[reference];
        match self.words(node)[reference.word] {
            BLANK => Ok(None),
            code => Ok(self.having((reference.table, reference.to), code, work)?.first().copied()),
        }
    }

    /// The rows of a table that name `node` in one `reference`, whatever their times.
    pub(super) fn referring(
        &self,
        (table, reference): (usize, usize),
        node: u32,
        work: &Work,
    ) -> Result<Vec<u32>> {
        let reference = &self.tables()[table].references[reference];
        match self.words(node)[reference.to] {
            BLANK => Ok(Vec::new()),
            code => self.having((table, reference.word), code, work),
        }
    }

    /// Its own, or the latest of the rows that it has its time from. Where one of those is not known, nor is this.
    pub(super) fn time(&self, node: u32, work: &Work) -> Result<i64> {
        let (table, words) = (&self.tables()[self.table_of(node)], self.words(node));
        let mut latest = table.time.map_or(UNDATED, |word| words[word].cast_signed());
        for &reference in
            table.time_references.iter().filter(|&&it| words[table.references[it].word] != BLANK)
        {
            match self
                .referred(node, reference, work)?
                .map(|parent| self.time(parent, work))
                .transpose()?
            {
                None | Some(UNDATED) => return Ok(UNDATED),
                Some(time) => latest = latest.max(time),
            }
        }
        Ok(latest)
    }

    /// The same, unless it belongs to a time that is not known.
    pub(super) fn known_time(&self, node: u32, work: &Work) -> Result<Option<i64>> {
        let time = self.time(node, work)?;
        Ok((time != UNDATED || !self.tables()[self.table_of(node)].is_timed()).then_some(time))
    }
}
