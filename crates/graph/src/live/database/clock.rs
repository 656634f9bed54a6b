//! The time of the latest row, at which a question without one is asked.

use super::{DatabaseGraph, Row};
use crate::base::Result;
use crate::database::{LEAST_GAP, UNDATED, extent};
use crate::live::effect::Work;

/// Of one table.
#[derive(Clone, Copy)]
pub(super) enum LastTime {
    Known(Option<i64>),
    /// Only all of its rows tell, as one that lies far from the others does not count.
    Unknown,
}

impl DatabaseGraph {
    fn own_time(&self, table: usize, words: &[u64]) -> Option<i64> {
        let is_question = table == 0 && self.base.database.question.is_some();
        let word = self.tables()[table].time.filter(|_| !is_question)?;
        Some(words[word].cast_signed()).filter(|&time| time != UNDATED)
    }

    /// Call it before `node` gets this `row`.
    pub(super) fn note_time(&mut self, node: u32, row: &Row) {
        let was_present = (node as usize) < self.count && self.is_present(node);
        let before = was_present.then(|| self.own_time(row.table, self.words(node))).flatten();
        let after = self.own_time(row.table, &row.words).filter(|_| row.is_present);
        let known = &mut self.last_times[row.table];
        *known = match *known {
            _ if before == after => return,
            LastTime::Known(Some(last))
                if before < Some(last) && after <= Some(last.saturating_add(LEAST_GAP)) =>
            {
                LastTime::Known(after.max(Some(last)))
            }
            _ => LastTime::Unknown,
        };
    }

    pub(super) fn find_last_times(&mut self, work: &Work) -> Result<()> {
        for table in 0..self.tables().len() {
            if let LastTime::Unknown = self.last_times[table] {
                let starts = &self.base.starts;
                let nodes = (starts[table]..starts[table + 1])
                    .chain(starts[starts.len() - 1]..self.count as u32);
                work.spend(nodes.size_hint().0)?;
                let own =
                    nodes.filter(|&node| self.table_of(node) == table && self.is_present(node));
                let times = own.filter_map(|node| self.own_time(table, self.words(node)));
                self.last_times[table] = LastTime::Known(extent(times).map(|[_, last]| last));
            }
        }
        Ok(())
    }

    pub(super) fn last_time(&self) -> Option<i64> {
        let known = |last: &LastTime| if let LastTime::Known(time) = last { *time } else { None };
        self.last_times.iter().filter_map(known).max()
    }
}
