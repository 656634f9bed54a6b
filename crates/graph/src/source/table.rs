//! A table of any format: its columns by name, and its rows as often as they are needed.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::path::{Path, PathBuf};

use super::arrow::{Cells, Declared};
use super::cell::Cell;
use super::formats::{self, Batch, Format, Hints, Layout, MixedRows, Opened, Options};
use super::location;
use super::parts::{self, LINE_BITS};
use crate::base::{Cancellation, Error, Progress, Result, listed, quoted};
use crate::text::names;

pub(crate) struct Table {
    pub path: PathBuf,
    /// Its name in a database.
    pub title: Option<String>,
    /// Each is unique. One without a name has its number, from 1.
    pub columns: Vec<String>,
    pub declared: Vec<Declared>,
    /// The row labels that pandas or R wrote beside the data.
    pub index: Option<usize>,
    /// Each column by its name, and by its [key](names::key).
    by_name: HashMap<String, usize>,
    by_key: HashMap<String, Vec<usize>>,
    /// The columns of each struct.
    by_struct: HashMap<String, Vec<usize>>,
    layout: Option<Layout>,
    unit: &'static str,
    /// Of a folder.
    parts: Vec<PathBuf>,
    format: Box<dyn Format>,
}

/// One row of the columns that were asked for.
pub(crate) struct Row<'r, 'a> {
    columns: &'r [Cells<'a>],
    at: usize,
    /// For [`Table::place`].
    pub line: u64,
    /// Whether it has nothing in any column, also of those that were not asked for.
    pub is_blank: bool,
}

impl<'a> Row<'_, 'a> {
    #[inline]
    pub fn cell(&self, column: usize) -> Cell<'a> {
        self.columns[column].get(self.at)
    }

    pub fn cells(&self) -> impl Iterator<Item = Cell<'a>> {
        self.columns.iter().map(|cells| cells.get(self.at))
    }
}

impl Table {
    pub fn open(path: &Path, hints: &Hints, options: &Options) -> Result<Table> {
        let (opened, parts) = match location::is_folder(path) {
            true => parts::open(path, hints, options)?,
            false => (formats::open(path, hints, options)?, Vec::new()),
        };
        Ok(Table::of(path, opened, parts))
    }

    /// The table `title` of a database, whose rows `fill` pushes into a scratch file.
    pub fn spooled(
        database: &Path,
        title: &str,
        names: Vec<String>,
        options: &Options,
        fill: impl FnOnce(&mut dyn FnMut(&mut [Cell]) -> Result<()>) -> Result<()>,
    ) -> Result<Table> {
        let _step = Progress::step(format_args!("reading {title}"), 0);
        let mut rows = MixedRows::new(names.len(), options)?;
        let mut line = 0;
        fill(&mut |cells| {
            line += 1;
            Cancellation::check().and_then(|()| rows.push(cells, line))
        })?;
        let declared = vec![Declared::default(); names.len()];
        let opened = Opened {
            names,
            declared,
            layout: None,
            unit: "row",
            omits_blanks: false,
            format: rows.finish()?,
        };
        let path = database.join(title.replace(['/', '\\'], "_"));
        Ok(Table::of(&path, opened, Vec::new()).titled(title))
    }

    /// The same, as a table of a database.
    pub fn titled(self, title: &str) -> Table {
        Table { title: Some(title.into()), ..self }
    }

    fn of(path: &Path, opened: Opened, parts: Vec<PathBuf>) -> Table {
        let Opened { names, declared, layout, unit, format, .. } = opened;
        let has_header = layout.is_none_or(|layout| layout.has_header);
        let index = names.iter().enumerate().position(|(at, name)| names::is_index(at, name));
        let columns = unique(names);
        let (mut by_key, mut by_struct) = <(HashMap<_, Vec<_>>, HashMap<_, Vec<_>>)>::default();
        for (at, name) in columns.iter().enumerate() {
            by_key.entry(names::key(name)).or_default().push(at);
            for (dot, _) in name.match_indices('.').take(8) {
                by_struct.entry(names::key(&name[..dot])).or_default().push(at);
            }
        }
        Table {
            path: path.into(),
            title: None,
            by_name: columns.iter().cloned().zip(0..).collect(),
            columns,
            declared,
            index: index.filter(|_| has_header),
            by_key,
            by_struct,
            layout,
            unit,
            parts,
            format,
        }
    }

    /// Visits all rows in order, with an array for each of these `columns`.
    pub fn scan(
        &self,
        columns: &[usize],
        mut visit: impl FnMut(Batch) -> Result<()>,
    ) -> Result<()> {
        self.check_readable(columns)?;
        self.format.scan(columns, &mut |batch| Cancellation::check().and_then(|()| visit(batch)))
    }

    /// Refuses a column whose type has no meaning.
    pub fn check_readable(&self, columns: &[usize]) -> Result<()> {
        for &at in columns {
            if let Some(what) = self.declared[at].refusal {
                let name = &self.columns[at];
                return Err(self.error(format!(
                    "its column {} holds {what}, which cannot be read; turn them into numbers, \
                     text or lists, or set ignore={name}",
                    quoted(name)
                )));
            }
        }
        Ok(())
    }

    /// Visits the rows below the header, blank ones too.
    pub fn each(&self, columns: &[usize], mut visit: impl FnMut(&Row) -> Result<()>) -> Result<()> {
        self.scan(columns, |Batch { arrays, lines, blanks }| {
            let columns = &Vec::from_iter(arrays.iter().map(|array| Cells::of(array)));
            let mut blanks = blanks.into_iter().peekable();
            lines.into_iter().enumerate().try_for_each(|(at, line)| {
                visit(&Row { columns, at, line, is_blank: blanks.next_if_eq(&at).is_some() })
            })
        })
    }

    pub fn has_header(&self) -> bool {
        self.guessed_header().unwrap_or(true)
    }

    /// Whether its header says more than `0`, `1`, `2`, as that of a bare array does.
    pub fn has_names(&self) -> bool {
        let own = (0..self.columns.len()).filter(|&at| Some(at) != self.index);
        let mut keys = own.map(|at| names::key(&self.columns[at])).zip(0..);
        self.has_header()
            && keys.any(|(key, at)| key.trim_start_matches("column").parse() != Ok(at))
    }

    /// Whether it has a header, if its format leaves that open.
    pub fn guessed_header(&self) -> Option<bool> {
        self.layout.map(|layout| layout.has_header)
    }

    /// What stands between the fields of a text file.
    pub fn delimiter(&self) -> Option<u8> {
        self.layout.map(|layout| layout.delimiter)
    }

    /// The file's own name, for notes.
    pub fn name(&self) -> impl Display + use<'_> {
        self.path.file_name().unwrap_or_default().display()
    }

    /// How it was read, where that is not plain.
    pub fn note(&self) -> Option<String> {
        let lines = self.layout.map(|layout| layout.title_lines).filter(|&lines| lines > 0);
        let all = [
            lines.map(|lines| format!("skipped {lines} lines above the table")),
            (!self.has_header()).then(|| "no header, so columns go by number".into()),
            (self.parts.len() > 1).then(|| format!("{} parts", self.parts.len())),
        ];
        let all = Vec::from_iter(all.into_iter().flatten());
        (!all.is_empty()).then(|| format!("{}: {}", self.name(), all.join("; ")))
    }

    /// A column by its name, whatever the letter case and punctuation, or by its number.
    pub fn find(&self, name: &str) -> Option<usize> {
        let alike = || {
            let key = Some(names::key(name)).filter(|key| !key.is_empty())?;
            self.by_key.get(&key).filter(|all| all.len() == 1).map(|all| all[0])
        };
        let numbered =
            || name.parse::<usize>().ok()?.checked_sub(1).filter(|&at| at < self.columns.len());
        self.by_name.get(name).copied().or_else(alike).or_else(numbered)
    }

    /// The column of that name, and the fields of a struct of that name.
    pub fn find_all(&self, name: &str) -> Vec<usize> {
        match self.find(name) {
            Some(column) => vec![column],
            None => self.by_struct.get(&names::key(name)).cloned().unwrap_or_default(),
        }
    }

    /// [`Table::find_all`] for a name in a setting, which in a database may start with the table's.
    pub fn find_named(&self, name: &str) -> Vec<usize> {
        let Some(title) = &self.title else { return self.find_all(name) };
        let mut dots = name.match_indices('.').map(|(dot, _)| (&name[..dot], &name[dot + 1..]));
        let own = dots.find(|(table, _)| names::key(table) == names::key(title));
        // Without its table, `orders.id` must not be taken for `orders_id`.
        let mut all = self.find_all(own.map_or(name, |(_, column)| column));
        all.retain(|&at| own.is_some() || !name.contains('.') || self.columns[at].contains('.'));
        all
    }

    /// The column that the `setting` names.
    pub fn require(&self, setting: &str, name: &str) -> Result<usize> {
        self.find(name)
            .ok_or_else(|| self.choose(format!("has no column {}", quoted(name)), setting))
    }

    /// The columns that have one of these usual names.
    pub fn named(&self, keys: &[&str]) -> Vec<usize> {
        let mut all =
            Vec::from_iter(keys.iter().filter_map(|&key| self.by_key.get(key)).flatten().copied());
        all.sort_unstable();
        all
    }

    /// The names of these columns. A long list is cut short.
    pub fn list(&self, columns: impl IntoIterator<Item = usize>) -> String {
        listed(columns.into_iter().map(|at| &self.columns[at]))
    }

    /// The error that asks the user to choose a column with `setting`.
    pub fn choose(&self, cause: impl Display, setting: &str) -> Error {
        let columns = listed(&self.columns);
        self.error(format!("{cause}; set {setting}= to one of its columns: {columns}"))
    }

    pub fn error(&self, cause: impl Display) -> Error {
        Error::invalid(self.path.display(), cause)
    }

    pub fn error_in(&self, line: u64, cause: impl Display) -> Error {
        Error::invalid(self.place(line), cause)
    }

    /// As in `data/edges.csv line 41`.
    pub fn place(&self, line: u64) -> String {
        let file = self.parts.get((line >> LINE_BITS) as usize).unwrap_or(&self.path);
        format!("{} {} {}", file.display(), self.unit, line % (1 << LINE_BITS))
    }

    /// As in `line 41`, or in a folder the whole [`Table::place`].
    pub fn line(&self, line: u64) -> String {
        if self.parts.is_empty() { format!("{} {line}", self.unit) } else { self.place(line) }
    }
}

/// A blank name becomes the column's number, and a repeated one gets it.
pub(super) fn unique(mut names: Vec<String>) -> Vec<String> {
    let mut taken = HashSet::new();
    for (number, name) in (1..).zip(&mut names) {
        if name.is_empty() {
            *name = format!("{number}");
        }
        while !taken.insert(name.clone()) {
            *name = format!("{name} ({number})");
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::base::{MemoryBudget, Progress};

    #[test]
    fn a_table_is_as_far_as_its_bytes_are_read() -> Result<()> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("edges.csv");
        let mut seen = None;
        std::fs::write(&path, "1234,5678\n".repeat(200_000)).unwrap();
        let table =
            Table::open(&path, &Hints::default(), &Options::new(&MemoryBudget::unlimited()))?;
        table.each(&[0], |row| {
            if row.line == 100_000 {
                seen = Progress::current().status(Duration::ZERO);
            }
            Ok(())
        })?;
        let seen = seen.unwrap();
        assert!(seen.name == "reading edges.csv" && (0.5..0.6).contains(&seen.share.unwrap()));
        Ok(())
    }
}
