//! Which columns are a table's key.

use super::codes::{KeyIndex, codes};
use super::guesses::{is_named_as_key, is_named_for};
use crate::base::{Result, quoted};
use crate::database::open::Declared;
use crate::database::table::{DbTable, Reading};
use crate::dataset::NONE;
use crate::schema::{Names, name_order};
use crate::source::BLANK;
use crate::text::names;

/// The most columns of a key that is inferred.
const WIDEST: usize = 3;

/// Columns that may be the key. Those that are `evident` are, even if a few rows repeat.
struct Candidate {
    columns: Vec<usize>,
    is_evident: bool,
    reason: &'static str,
}

/// Which columns it has, and the rest of a [`Candidate`].
type Tier<'a> = (&'a dyn Fn(usize) -> bool, bool, &'static str);

impl Reading<'_> {
    /// Gives each table its key, and returns the index of that.
    pub fn choose_keys(&mut self, declared: &[Declared]) -> Result<Vec<KeyIndex>> {
        for setting in
            self.reader.settings.database.keys.iter().filter(|_| self.reader.trained.is_none())
        {
            let (table, columns) = self.tables.require_split(setting, "keys")?;
            self.tables[table].description.key = Some(Names::parse(columns));
        }
        (0..declared.len()).map(|table| self.choose_key(table, &declared[table])).collect()
    }

    fn choose_key(&mut self, at: usize, declared: &Declared) -> Result<KeyIndex> {
        let table = &self.tables[at];
        let given = |names, reason| {
            Result::<_>::Ok(vec![Candidate {
                columns: table.require(names, "its key")?,
                is_evident: true,
                reason,
            }])
        };
        let (candidates, is_given) = match &table.description.key {
            Some(Names(stated)) => (given(stated, "as set")?, true),
            None if !declared.key.is_empty() => (given(&declared.key, "as declared")?, true),
            None => (self.key_candidates(table), false),
        };
        for Candidate { columns, is_evident, reason } in
            candidates.into_iter().filter(|it| !it.columns.is_empty())
        {
            let codes = codes(&self.tables[at], &columns, true)?;
            let index = KeyIndex::new(&codes);
            let tolerated = if is_given {
                usize::MAX
            } else if is_evident {
                codes.len() / 10 + 1
            } else {
                0
            };
            if index.repeats.len() <= tolerated {
                self.tables[at].key = columns;
                self.tables[at].codes = codes;
                self.explain(at, "key", reason);
                return Ok(index);
            }
        }
        Ok(KeyIndex::new(&[]))
    }

    fn key_candidates(&self, table: &DbTable) -> Vec<Candidate> {
        let is_code = |&at: &usize| {
            let profile = table.profile(at);
            !profile.has_fractions
                && profile.lists.declared == 0
                && profile.filled > 0
                && 10 * profile.filled >= 9 * profile.rows
        };
        let index = table.table().index.filter(|_| table.profiles.len() > 1);
        let readable =
            Vec::from_iter(table.profiles.iter().map(|it| it.0).filter(|&at| Some(at) != index));
        let mut singles = Vec::from_iter(readable.iter().copied().filter(is_code));
        // The count of values is an estimate.
        singles.retain(|&at| 2 * table.profile(at).distinct.estimate() > table.len() as u64);
        singles.sort_by_cached_key(|&at| name_order(table.column(at)));
        let is_shared = |at: usize| {
            let mut others = self.tables.0.iter().filter(|other| other.name != table.name);
            others.any(|other| other.table().named(&[&names::key(table.column(at))]).len() == 1)
        };
        let is_of_other = |at: usize| {
            self.tables
                .0
                .iter()
                .any(|it| it.name != table.name && is_named_for(table.column(at), &it.name))
        };
        let tiers: [Tier; 5] = [
            (&|at| names::key(table.column(at)) == "id", true, "by its name"),
            (
                &|at| {
                    is_named_as_key(table.column(at)) && is_named_for(table.column(at), &table.name)
                },
                true,
                "by its name",
            ),
            (&|at| readable[0] == at && !is_of_other(at), false, "the first column, and unique"),
            (
                &|at| {
                    is_named_for(table.column(at), &table.name)
                        || is_named_as_key(table.column(at)) && !is_of_other(at)
                },
                false,
                "by its name, and unique",
            ),
            (
                &|at| {
                    is_named_as_key(table.column(at))
                        || is_shared(at) && table.profile(at).others > 0
                },
                false,
                "unique",
            ),
        ];
        let mut all = Vec::new();
        for (fits, is_evident, reason) in tiers {
            all.extend(singles.extract_if(.., |at| fits(*at)).map(|at| Candidate {
                columns: vec![at],
                is_evident,
                reason,
            }));
        }
        // Several columns are worth a key only where another table could refer to it.
        let leading = (2..=WIDEST).filter_map(|width| readable.get(..width));
        for columns in leading.filter(|all| all.iter().all(is_code)) {
            let has_all = |other: &DbTable| {
                columns.iter().all(|&at| other.table().find(table.column(at)).is_some())
            };
            if self.tables.0.iter().any(|other| other.name != table.name && has_all(other)) {
                all.push(Candidate {
                    columns: columns.into(),
                    is_evident: false,
                    reason: "the first columns, and unique together",
                });
            }
        }
        all
    }

    /// Drops the rows that repeat an earlier one. Two that differ are refused, if their key `matters`.
    pub fn merge_repeats(&mut self, at: usize, index: &KeyIndex, matters: bool) -> Result<()> {
        if index.repeats.is_empty() {
            return Ok(());
        }
        let table = &self.tables[at];
        let columns = Vec::from_iter(
            table.profiles.iter().map(|it| it.0).filter(|&it| Some(it) != table.table().index),
        );
        let contents = codes(table, &columns, false)?;
        let is_copy = |pair: &&[u32; 2]| contents[pair[0] as usize] == contents[pair[1] as usize];
        let (copies, others): (Vec<_>, Vec<&[u32; 2]>) = index.repeats.iter().partition(is_copy);
        if let Some(pair) = others.first().filter(|_| matters) {
            let (mut lines, mut key) = (Vec::new(), String::new());
            table.rows.each(&table.key, |at, row| {
                if pair.contains(&at) {
                    lines.push(row.line);
                    key = Vec::from_iter(row.cells().map(|cell| cell.key().into_owned())).join("+");
                }
                Ok(())
            })?;
            return Err(table.table().error_in(lines[1], format!(
                "the key {} has other values than at {} ({} such rows); keep one row for each, or set keys={}.COLUMN \
                 if {} is not the key", quoted(&key), table.table().line(lines[0]), others.len(), table.name, quoted(&table.joined(&table.key)),
            )));
        }
        for &&[row, _] in &copies {
            self.tables[at].rows.node_of_row[row as usize] = NONE;
            self.tables[at].codes[row as usize] = BLANK;
        }
        if !copies.is_empty() {
            self.warn(at, format!("merged {} rows that repeat an earlier one", copies.len()));
        }
        Ok(())
    }

    /// Drops the rows without a key from the table that is predicted or asked about.
    pub fn drop_keyless(&mut self, at: usize) {
        let DbTable { codes, rows, .. } = &mut self.tables[at];
        let keyless = rows
            .node_of_row
            .iter_mut()
            .zip(&*codes)
            .filter(|(node, code)| **node != NONE && **code == BLANK);
        if let count @ 1.. = keyless.map(|(node, _)| *node = NONE).count() {
            self.warn(at, format!("left out {count} rows without a key"));
        }
    }
}
