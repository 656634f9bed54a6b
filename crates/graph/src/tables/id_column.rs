//! Which column of a table holds the ids of its rows' nodes.

use super::nodes::Nodes;
use super::reading::Reading;
use super::references::References;
use crate::base::{Error, Result, mix, quoted};
use crate::columns::Annotated;
use crate::schema::{LabelKind, OwnEnd, Profile, Role, Which, name_order};
use crate::source::{Row, Table};
use crate::text::{dates, is_missing, is_number, is_padded, names, whole_number};

/// The most columns that are tried against the edges at a time.
const CANDIDATES: usize = 32;
/// More words are prose, and no id.
const MOST_WORDS: usize = 8;

/// How much a column's name says that it holds the ids, from the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Named {
    Usual,
    AsIds,
    RowLabels,
    Otherwise,
}

/// How a column compares with the names that the edges have.
struct Candidate {
    column: usize,
    named: Named,
    /// The names that it has, and the rows that have one.
    covered: usize,
    hits: usize,
    /// A hash of which row has which name. Columns that give the same graph share it.
    mapping: u64,
    is_numeric: bool,
}

impl Candidate {
    fn is_unique(&self) -> bool {
        self.named == Named::Usual || 10 * self.hits <= 11 * self.covered + 9
    }
}

fn pair_hash(name: u32, row: usize) -> u64 {
    mix(u64::from(name) << 32 ^ row as u64)
}

impl Reading<'_> {
    /// In the table that lists the nodes, it is the column that has the `ends` of the `edges`.
    pub fn choose_id(
        &mut self,
        file: &mut Annotated,
        edges: &Annotated,
        ends: &Nodes,
    ) -> Result<()> {
        let is_alone = file.which != Which::Nodes && file.table.columns.len() == 1;
        if file.is_settled(Role::Id) || is_alone {
            return Ok(());
        }
        let open = readable(file).into_iter().map(|at| (named(file, edges, at), at));
        let (mut likely, others): (Vec<_>, Vec<_>) = open.partition(|it| it.0 <= Named::AsIds);
        let wanted = self.own_names(edges, ends);
        let is_full = |it: &Candidate| it.covered == wanted && it.is_unique();

        let (mut candidates, mut rows) = compare(&file.table, &mut likely, ends)?;
        if !candidates.iter().any(is_full) {
            candidates.retain(|it| it.named == Named::Usual);
            likely.retain(|it| it.0 != Named::Usual);
            let mut others = self.could_be_ids(file, [likely, others].concat())?;
            let more = compare(&file.table, &mut others, ends)?;
            rows = rows.max(more.1);
            candidates.extend(more.0);
        }
        let is_long = self.reader.description.task == Some(LabelKind::Multilabel)
            && file.which == Which::Labels;
        candidates.retain(|it| it.is_unique() || is_long);

        let names = References::of(ends.ids.list().iter(), &self.nodes);
        let fits = names.fit(rows);
        let usual = candidates.iter().find(|it| it.named == Named::Usual);
        let is_by_row = self.reader.settings.first_row.is_some_and(|first| fits[first]);
        let full =
            Vec::from_iter(candidates.iter().filter(|it| it.covered == wanted && wanted > 0));
        let (chosen, reason) = match full.first() {
            _ if is_by_row => (usual, "by its name"),
            Some(&best) => {
                let by_rows = [0, 1].map(|first| fits[first].then(|| rows_mapping(ends, first)));
                let rival = rival(&file.table, &full, usual, by_rows);
                let then = usual.unwrap_or(best);
                let chosen = rival.map_or(Ok(best), |rival| {
                    self.reader
                        .ambiguous(then, || two_ids(file, best, rival, usize::from(!fits[0])))
                })?;
                let chosen = if self.reader.is_first_release() { then } else { chosen };
                (Some(chosen), "it has every id that the edges name")
            }
            None => (partial(&candidates, fits != [false; 2], &file.table), "the likeliest"),
        };
        chosen.into_iter().for_each(|chosen| file.decide(chosen.column, Role::Id, reason));
        Ok(())
    }

    /// The number of the `ends`' names that are not of a second type of node.
    fn own_names(&self, edges: &Annotated, ends: &Nodes) -> usize {
        let other = match self.reader.description.own_end {
            Some(OwnEnd::Source) => edges.only(Role::Target),
            Some(OwnEnd::Target) => edges.only(Role::Source),
            _ => None,
        };
        let prefix = other.map(|at| format!("{}:", edges.names[at]));
        prefix.map_or(ends.len(), |it| {
            ends.ids.list().iter().filter(|id| !id.starts_with(&it)).count()
        })
    }

    /// Those in which most rows have another value, and none a fraction, a list or prose.
    fn could_be_ids<T>(
        &self,
        file: &Annotated,
        columns: Vec<(T, usize)>,
    ) -> Result<Vec<(T, usize)>> {
        let rows = |columns: &[usize], visit: &mut dyn FnMut(&Row) -> Result<()>| {
            file.table.each(columns, |row| if row.is_blank { Ok(()) } else { visit(row) })
        };
        let profiles = Profile::of(&rows, &Vec::from_iter(columns.iter().map(|it| it.1)))?;
        let is_long = self.reader.description.task == Some(LabelKind::Multilabel)
            && file.which == Which::Labels;
        let could_be = |column: usize, it: &Profile| {
            let is_spread = 3 * it.distinct.estimate() >= 2 * it.rows || is_long && column == 0;
            is_spread && !it.has_fractions && it.lists.declared == 0 && it.most_words <= MOST_WORDS
        };
        let kept = columns.into_iter().zip(profiles).filter(|((_, at), it)| could_be(*at, it));
        Ok(kept.map(|(column, _)| column).collect())
    }

    /// In a file of features or labels, it is the column that has the nodes' ids, if there is one.
    pub fn choose_id_beside(&self, file: &mut Annotated) -> Result<()> {
        let table = &file.table;
        let given = [&self.reader.settings.id, &self.nodes.column].into_iter().flatten();
        let given = given.filter(|_| table.has_header()).filter_map(|name| table.find(name));
        let by_name = given.chain(table.named(names::IDS)).find(|&at| file.is_undecided(at));
        if file.is_settled(Role::Id) || table.columns.len() == 1 && by_name.is_none() {
            return Ok(());
        } else if let Some(column) = by_name {
            file.decide(column, Role::Id, "by its name");
            return Ok(());
        }

        let first = usize::from(table.index == Some(0));
        let open = readable(file).into_iter().map(|at| ((at != first, at), at));
        let mut columns = self.could_be_ids(file, open.collect())?;
        columns.sort_unstable();
        let columns = Vec::from_iter(columns.into_iter().map(|(_, at)| at).take(CANDIDATES));
        let mut all = vec![(References::default(), true); columns.len()];
        table.each(&columns, |row| {
            for ((names, is_numeric), cell) in
                all.iter_mut().zip(row.cells()).filter(|it| !it.1.is_blank())
            {
                names.add(&cell.key(), &self.nodes);
                *is_numeric &= cell.plain_number().is_some();
            }
            Ok(())
        })?;
        // Whole numbers in any other column may look like ids by chance.
        let is_telling = |at: usize| {
            at == first || Some(at) == table.index || names::is_of_ids(&table.columns[at])
        };
        let found = columns.iter().copied().zip(all).find(|&(at, (names, is_numeric))| {
            2 * names.found > names.count && (is_telling(at) || !is_numeric)
        });
        match found {
            Some((at, _)) => file.decide(at, Role::Id, "it holds the nodes' ids"),
            None if file.row_order.is_none() && self.reader.trained.is_none() => {
                self.check_no_other_ids(file, first, &columns)?
            }
            None => {}
        }
        Ok(())
    }

    /// Refuses to go by the order of the rows where the `first` column, which is among the `spread`
    /// ones, looks like ids that are spelled otherwise than the nodes'.
    fn check_no_other_ids(&self, file: &Annotated, first: usize, spread: &[usize]) -> Result<()> {
        let table = &file.table;
        let own = self.nodes.column.as_deref().unwrap_or_default();
        if !spread.contains(&first) || own.is_empty() {
            return Ok(());
        }
        let name = &table.columns[first];
        let is_named = names::is_of_ids(name) || names::KEYS.contains(&&*names::key(name));
        let mut are_codes = true;
        let mut is_marked = false;
        let mut example = None;
        table.each(&[first], |row| {
            let cell = row.cell(0);
            if !cell.is_blank() {
                let key = cell.key();
                are_codes &= key.contains(|c: char| c.is_ascii_digit()) && dates(&key) == [None; 2];
                is_marked |= is_padded(&key) || !is_number(&key) && !is_missing(&key);
                example.get_or_insert_with(|| quoted(&key));
            }
            Ok(())
        })?;
        example.filter(|_| is_named || are_codes && is_marked).map_or(Ok(()), |example| {
            Err(table.error(format!(
                "its column {} looks like ids, but {example} is not in {}; spell them alike, or set \
                 row_order=nodes if its rows are the nodes in order",
                file.quoted(first),
                self.nodes.origin
            )))
        })
    }
}

pub(super) fn readable(file: &Annotated) -> Vec<usize> {
    file.undecided().into_iter().filter(|&at| file.table.declared[at].refusal.is_none()).collect()
}

fn named(file: &Annotated, edges: &Annotated, column: usize) -> Named {
    let name = &file.table.columns[column];
    let table = &file.table;
    let key = names::key(name);
    let ends = [Role::Source, Role::Target].into_iter().filter_map(|role| edges.only(role));
    let stem = table.path.file_stem().unwrap_or_default().to_string_lossy();
    let mut clues = ends.map(|at| edges.table.columns[at].as_str()).chain([&*stem]);
    // `account` in accounts.csv, or beside `from_account`.
    let is_subject = matches!(&names::nouns(name)[..], [only] if only.len() + 3 > key.len())
        && (names::ENTITIES.contains(&&*key) || clues.any(|clue| names::are_related(name, clue)));
    match () {
        () if names::IDS.contains(&&*key) => Named::Usual,
        () if Some(column) == table.index => Named::RowLabels,
        () if names::is_of_ids(name) || is_subject || names::KEYS.contains(&&*key) => Named::AsIds,
        () if !table.has_header() && column == 0 => Named::AsIds,
        () => Named::Otherwise,
    }
}

/// Sorts the `columns`, and compares the likeliest. Also counts the rows, if there is any column.
fn compare(
    table: &Table,
    columns: &mut Vec<(Named, usize)>,
    ends: &Nodes,
) -> Result<(Vec<Candidate>, usize)> {
    columns.sort_by_cached_key(|&(named, at)| (named, name_order(&table.columns[at])));
    columns.truncate(CANDIDATES);
    let blank = |&(named, column): &(Named, usize)| {
        let candidate =
            Candidate { column, named, covered: 0, hits: 0, mapping: 0, is_numeric: true };
        (candidate, vec![0u64; ends.len().div_ceil(64)])
    };
    let mut all = Vec::from_iter(columns.iter().map(blank));
    let mut rows = 0;
    if all.is_empty() {
        return Ok((Vec::new(), 0));
    }
    table.each(&Vec::from_iter(columns.iter().map(|it| it.1)), |row| {
        for ((candidate, seen), cell) in all.iter_mut().zip(row.cells()) {
            candidate.is_numeric &= cell.is_blank() || cell.plain_number().is_some();
            let Some(name) = ends.ids.find(&cell.key()) else { continue };
            let word = &mut seen[name as usize / 64];
            let bit = 1 << (name % 64);
            candidate.hits += 1;
            if std::mem::replace(word, *word | bit) & bit == 0 {
                candidate.covered += 1;
                candidate.mapping = candidate.mapping.wrapping_add(pair_hash(name, rows));
            }
        }
        rows += usize::from(!row.is_blank);
        Ok(())
    })?;
    Ok((all.into_iter().map(|(candidate, _)| candidate).collect(), rows))
}

/// The [`Candidate::mapping`] of rows that count from `first`.
fn rows_mapping(ends: &Nodes, first: usize) -> u64 {
    let rows = (0..).zip(ends.ids.list().iter().filter_map(whole_number));
    rows.fold(0, |sum: u64, (name, row)| sum.wrapping_add(pair_hash(name, row - first)))
}

/// Another reading that is as plausible as the first of the `full` columns, and gives another graph:
/// a column, or none for the positions of the rows.
fn rival<'a>(
    table: &Table,
    full: &[&'a Candidate],
    usual: Option<&'a Candidate>,
    by_rows: [Option<u64>; 2],
) -> Option<Option<&'a Candidate>> {
    let best = full[0];
    let is_telling = best.named <= Named::AsIds;
    let mut others = full.iter().filter(|it| !is_telling || it.named <= Named::AsIds);
    let other = others.find(|it| it.mapping != best.mapping).copied();
    // A few edges may have lost their nodes.
    let usual = usual.filter(|it| it.covered < best.covered && 2 * it.covered > best.covered);
    let is_by_chance = best.named == Named::Otherwise
        && table.has_header()
        && by_rows != [None; 2]
        && !by_rows.contains(&Some(best.mapping));
    other.or(usual).map(Some).or(is_by_chance.then_some(None))
}

fn two_ids(
    file: &Annotated,
    best: &Candidate,
    rival: Option<&Candidate>,
    first_row: usize,
) -> Error {
    let reading = |it: &Candidate| {
        let name = &file.table.columns[it.column];
        format!("its column {}, for which set id={name}", file.quoted(it.column))
    };
    let by_rows = format!("the positions of its rows, for which set id=none first_row={first_row}");
    let first = reading(best);
    let second = rival.map_or(by_rows, reading);
    file.table.error(format!("the edges may name {first}, or {second}"))
}

/// The id where no column has all names of the edges, which `may_be_rows`.
fn partial<'a>(
    candidates: &'a [Candidate],
    may_be_rows: bool,
    table: &Table,
) -> Option<&'a Candidate> {
    let is_by_chance =
        |it: &Candidate| may_be_rows && it.is_numeric && it.named == Named::Otherwise;
    let plausible = || candidates.iter().filter(|it| !is_by_chance(it));
    let most = plausible().map(|it| it.covered).max().unwrap_or(0);
    if most > 0 {
        return plausible().find(|it| 2 * it.covered > most);
    }
    let is_label =
        |it: &Candidate| names::LABELS.contains(&&*names::key(&table.columns[it.column]));
    let plausible = || plausible().filter(|it| !is_label(it));
    let words = Vec::from_iter(plausible().filter(|it| !it.is_numeric));
    let first = plausible().find(|it| it.column == usize::from(table.index == Some(0)));
    let named = plausible()
        .find(|it| it.named == Named::Usual || names::is_of_ids(&table.columns[it.column]));
    let labels = plausible().find(|it| it.named == Named::RowLabels);
    named
        .or((words.len() == 1).then(|| words[0]))
        .or(first.filter(|it| !it.is_numeric || !may_be_rows))
        .or(labels)
}
