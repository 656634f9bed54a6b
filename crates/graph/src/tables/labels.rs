//! From columns to classes, several labels, or numbers.

use std::collections::HashMap;

use super::nodes::{Count, NodeTable};
use super::{Files, Reading, columns};
use crate::base::{Error, Result};
use crate::schema::{LabelEncoding, MAX_CLASSES, Task};
use crate::source::cell::is_missing;
use crate::source::{cell, names, quoted};

/// Whole numbers of up to so many values are classes, whatever they are.
const FEW: usize = 32;

/// A row for each node so far, as `y` would have it, and what they mean.
type Labelled = (Vec<f32>, LabelEncoding);

/// Sees a node with one of its classes or labels, or with none where its list starts.
type Visit<'a> = &'a mut dyn FnMut(u32, Option<&str>) -> Result<(), String>;

/// The values in a row of `y`.
pub(super) fn width(encoding: &LabelEncoding) -> usize {
    if encoding.task == Task::Classes { 1 } else { encoding.names.len() }
}

impl Reading<'_> {
    /// From `columns` of the table of nodes, or else from the file of labels.
    pub(super) fn labels(
        &mut self,
        nodes: Option<&NodeTable>,
        columns: &[usize],
        files: &Files,
        task: Option<Task>,
    ) -> Result<Option<Labelled>> {
        match (nodes.filter(|_| !columns.is_empty()), &files.labels) {
            (Some(nodes), _) => self.labels_in(nodes, columns, task),
            (None, Some(path)) => {
                let file = NodeTable::beside(path, self)?;
                let columns = columns::labels(&file.table, &file.others(), self.settings, true)?;
                self.labels_in(&file, &columns, task)
            }
            (None, None)
                if nodes.is_none() && self.settings.label.iter().any(|name| name != "none") =>
            {
                Err(Error::invalid(
                    "label",
                    "names a column, but there is no table of nodes; set nodes=FILE",
                ))
            }
            (None, None) => Ok(None),
        }
    }

    fn labels_in(
        &mut self,
        from: &NodeTable,
        columns: &[usize],
        task: Option<Task>,
    ) -> Result<Option<Labelled>> {
        let survey = Survey::of(from, columns)?;
        let (name, list) = (from.table.name(), from.table.list(columns.iter().copied()));
        if survey.filled == 0 {
            return Ok(None);
        }
        let (values, encoding) = match (task.unwrap_or(survey.task(columns.len())), columns) {
            (Task::Classes, &[column]) => self.named(from, column, Task::Classes)?,
            (Task::Multilabel, &[column]) if survey.lists > 0 || !survey.is_binary => {
                self.named(from, column, Task::Multilabel)?
            }
            (Task::Classes, _) => one_hot(self.numbers(from, columns, Task::Multilabel)?, from)?,
            (task, _) => self.numbers(from, columns, task)?,
        };
        let what = match (encoding.task, encoding.names.len()) {
            (Task::Classes, count @ 3..) if task.is_none() && survey.texts == 0 => {
                format!("one of {count} classes; task=regression takes them as amounts")
            }
            (Task::Classes, count) => format!("one of {count} classes"),
            (Task::Multilabel, count) => format!("any of {count} labels"),
            (Task::Regression, _) => "a number to predict".into(),
        };
        self.notes.push(format!("{name}: the label is {list}: {what}"));
        if let Some(word) = encoding.names.iter().find(|name| is_missing(name)) {
            self.notes.push(format!(
                "{name}: {} is a value like any other; only a blank is no label",
                quoted(word)
            ));
        }
        // They stay apart, as `A+` and `A-` must.
        let mut spellings = HashMap::new();
        let mut alike = encoding
            .names
            .iter()
            .filter_map(|name| Some((spellings.insert(names::key(name), name)?, name)));
        if let Some((first, second)) = alike.find(|(first, _)| first.contains(char::is_alphabetic))
        {
            let (first, second) = (quoted(first), quoted(second));
            self.notes.push(format!(
                "{name}: {first} and {second} count as two; if they are one, spell them alike"
            ));
        }
        Ok(Some((values, encoding)))
    }

    /// One column that holds a class, or a list of labels.
    fn named(&mut self, from: &NodeTable, column: usize, task: Task) -> Result<Labelled> {
        let each = |visit: Visit| {
            from.each(|node, row| {
                let visited = match row.cell(column) {
                    "" => Ok(()),
                    cell if task == Task::Classes => visit(node, Some(cell::value(cell))),
                    cell => visit(node, None).and_then(|()| {
                        let items =
                            cell::items(cell).flat_map(|item| item.split(',')).map(str::trim);
                        items
                            .filter(|item| !item.is_empty())
                            .try_for_each(|item| visit(node, Some(item)))
                    }),
                };
                visited.map_err(|cause| from.table.error_in(row, cause))
            })
        };
        let mut numbers = HashMap::<String, usize>::new();
        each(&mut |_, name| match name.filter(|name| !numbers.contains_key(*name)) {
            Some(name) if numbers.len() == MAX_CLASSES => Err(format!(
                "{} is one more than the limit of {MAX_CLASSES} classes; set label= to another column, or task=regression",
                quoted(name)
            )),
            Some(name) => Ok(_ = numbers.insert(name.into(), 0)),
            None => Ok(()),
        })?;
        // In an order that does not depend on that of the rows: numbers by size, and then text.
        let mut names = Vec::from_iter(numbers.keys().cloned());
        names.sort_by_cached_key(|name| (name.parse::<i64>().map_err(drop), name.clone()));
        numbers.extend(names.iter().cloned().zip(0..));
        if names.is_empty() {
            return Err(from.table.error("its lists of labels are all empty"));
        }

        let encoding = LabelEncoding { task, names, scales: Vec::new() };
        let (width, mut values) = (width(&encoding), self.blank_rows(from, width(&encoding))?);
        each(&mut |node, name| {
            let row = &mut values[node as usize * width..][..width];
            match name
                .map(|name| numbers.get(name).ok_or("has changed while it was read"))
                .transpose()?
            {
                None => row.fill(0.0),
                Some(&class) if task == Task::Classes => row[0] = class as f32,
                Some(&label) => row[label] = 1.0,
            }
            Ok(())
        })?;
        Ok((values, encoding))
    }

    /// A column for each label or target.
    fn numbers(&mut self, from: &NodeTable, columns: &[usize], task: Task) -> Result<Labelled> {
        let (table, width) = (&from.table, columns.len());
        let each = |visit: &mut dyn FnMut(usize, f64)| {
            let mut missing = Count::new();
            from.each(|node, row| {
                for (at, cell) in columns.iter().map(|&column| row.cell(column)).enumerate() {
                    match table.quantity(cell) {
                        Some(value)
                            if task == Task::Regression && value.abs() <= f32::MAX.into()
                                || value == 0.0
                                || value == 1.0 =>
                        {
                            visit(node as usize * width + at, value);
                        }
                        _ if cell.is_empty() => {}
                        _ if is_missing(cell) => missing.add(cell, row.line),
                        _ => {
                            let rule = if task == Task::Regression { "a number" } else { "0 or 1" };
                            let (cell, column) =
                                (quoted(cell), quoted(&table.columns[columns[at]]));
                            return Err(table.error_in(
                                row,
                                format!(
                                    "the label {cell} in {column} must be {rule} for task={task}"
                                ),
                            ));
                        }
                    }
                }
                Ok(())
            })
            .map(|()| missing)
        };
        let mut moments = vec![super::profile::Moments::default(); width];
        let missing = each(&mut |at, value| moments[at % width].add(value))?;
        self.notes.extend(missing.note(table.name(), "left out", "labels that are no number"));
        let scale = |moments: &super::profile::Moments| {
            [moments.mean, Some(moments.deviation()).filter(|&it| it > 0.0).unwrap_or(1.0)]
        };
        let scales = Vec::from_iter(moments.iter().map(scale).filter(|_| task == Task::Regression));

        let mut values = self.blank_rows(from, width)?;
        each(&mut |at, value| {
            values[at] = scales
                .get(at % width)
                .map_or(value, |[mean, deviation]| (value - mean) / deviation)
                as f32;
        })?;
        let names = columns.iter().map(|&column| table.columns[column].clone()).collect();
        Ok((values, LabelEncoding { task, names, scales }))
    }

    fn blank_rows(&self, from: &NodeTable, width: usize) -> Result<Vec<f32>> {
        self.nodes.check_room(4 * width, &from.table.path)?;
        Ok(vec![f32::NAN; self.nodes.len() * width])
    }
}

/// Classes from a column of zeros and ones for each.
fn one_hot((values, encoding): Labelled, from: &NodeTable) -> Result<Labelled> {
    let labels =
        crate::dataset::Labels::from_values(values, encoding.names.len(), Some(Task::Classes));
    let classes = labels.map_err(|cause| from.table.error(cause))?.of_node;
    let value = |class| if class == crate::dataset::UNLABELLED { f32::NAN } else { class as f32 };
    Ok((
        classes.into_iter().map(value).collect(),
        LabelEncoding { task: Task::Classes, ..encoding },
    ))
}

/// What the cells of the labels look like.
struct Survey {
    filled: usize,
    lists: usize,
    /// Neither a number, nor a word for a missing one.
    texts: usize,
    has_bars: bool,
    has_fractions: bool,
    is_binary: bool,
    /// The different whole numbers, as far as they could be classes.
    wholes: std::collections::BTreeSet<i64>,
}

impl Survey {
    fn of(from: &NodeTable, columns: &[usize]) -> Result<Survey> {
        let mut all = Survey {
            filled: 0,
            lists: 0,
            texts: 0,
            has_bars: false,
            has_fractions: false,
            is_binary: true,
            wholes: [].into(),
        };
        from.each(|_, row| {
            for cell in
                columns.iter().map(|&column| row.cell(column)).filter(|cell| !cell.is_empty())
            {
                all.filled += 1;
                all.has_bars |= cell.contains('|');
                match from.table.mark.number(cell).or(cell::flag(cell).map(f64::from)) {
                    Some(number) => {
                        all.has_fractions |= number.fract() != 0.0;
                        all.is_binary &= number == 0.0 || number == 1.0;
                        all.wholes
                            .extend((all.wholes.len() <= MAX_CLASSES).then_some(number as i64));
                    }
                    None if is_missing(cell) => {}
                    None => {
                        (all.texts, all.lists, all.is_binary) =
                            (all.texts + 1, all.lists + usize::from(cell::is_list(cell)), false)
                    }
                }
            }
            Ok(())
        })?;
        Ok(all)
    }

    fn task(&self, columns: usize) -> Task {
        let (distinct, ends) = (self.wholes.len(), self.wholes.first().zip(self.wholes.last()));
        let range = ends.map_or(0, |(least, most)| most.abs_diff(*least));
        // Classes recur, and are numbered without many gaps.
        let are_amounts = distinct > FEW
            && (range > 4 * distinct as u64 || distinct > (self.filled / 2).min(MAX_CLASSES));
        // A stray word among amounts is an error, and does not make a class of every amount.
        let is_numeric = 10 * self.texts < self.filled;
        match columns {
            2.. if self.is_binary || self.texts > 0 => Task::Multilabel,
            2.. => Task::Regression,
            _ if self.has_bars || 20 * self.lists >= self.filled => Task::Multilabel,
            _ if is_numeric && (self.has_fractions || are_amounts) => Task::Regression,
            _ => Task::Classes,
        }
    }
}
