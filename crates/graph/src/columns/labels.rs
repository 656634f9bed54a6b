//! From columns to classes, several labels, or numbers.

use std::collections::{BTreeSet, HashMap};

use super::label_survey::{Survey, Unlabelled, task_of_kind};
use super::node_table::NodeTable;
use super::reader::ColumnReader;
use super::report::Cases;
use super::splits::Use;
use crate::base::{Result, quoted};
use crate::dataset::{Labels, UNLABELLED};
use crate::schema::{
    ColumnKind, LabelEncoding, LabelKind, MAX_CLASSES, Moments, Parser, Profile, Role, name_order,
    word,
};
use crate::source::Cell;
use crate::text::{is_missing, names};

/// A row of values for each node so far, with NaN for no label.
pub(crate) struct Targets {
    pub encoding: LabelEncoding,
    values: Vec<f32>,
    /// In a regression, the values until they are scaled.
    amounts: Vec<f64>,
}

/// The label's columns, and how to read them.
struct Source<'a> {
    from: &'a NodeTable,
    columns: Vec<usize>,
    parsers: Vec<Parser>,
    unlabelled: Unlabelled<'a>,
}

/// Sees a node with each of its classes or labels, after none where its list starts.
type Visitor<'a> = &'a mut dyn FnMut(u32, Option<&str>) -> Result<(), String>;

impl Targets {
    /// The values in a row.
    pub fn width(&self) -> usize {
        if self.encoding.task == LabelKind::Classes { 1 } else { self.encoding.names.len() }
    }

    pub fn has_label(&self, node: u32) -> bool {
        let span = node as usize * self.width()..(node as usize + 1) * self.width();
        self.values.get(span.clone()).is_some_and(|row| row.iter().any(|it| !it.is_nan()))
            || self.amounts.get(span).is_some_and(|row| row.iter().any(|it| !it.is_nan()))
    }

    /// A node's class, or its first label or amount once that is scaled.
    pub fn first_value(&self, node: u32) -> f32 {
        self.values[node as usize * self.width()]
    }

    /// Standardises amounts: as a `trained` model of them did, or else by the nodes that train.
    pub fn scale(&mut self, uses: &[Use], trained: Option<&LabelEncoding>) {
        if self.encoding.task != LabelKind::Regression {
            return;
        }
        let width = self.width();
        let amounts = std::mem::take(&mut self.amounts);
        let mut moments = vec![Moments::default(); width];
        for (row, _) in amounts.chunks(width).zip(uses).filter(|(_, used)| **used == Use::Training)
        {
            moments
                .iter_mut()
                .zip(row)
                .filter(|it| !it.1.is_nan())
                .for_each(|(all, &it)| all.add(it));
        }
        let scale =
            |it: &Moments| [it.mean(), Some(it.deviation()).filter(|&it| it > 0.0).unwrap_or(1.0)];
        let trained = trained
            .filter(|it| it.task == LabelKind::Regression && it.names == self.encoding.names);
        let scales =
            trained.map_or_else(|| moments.iter().map(scale).collect(), |it| it.scales.clone());
        let scaled = amounts.iter().zip(scales.iter().cycle());
        self.values = scaled
            .map(|(amount, [mean, scale])| {
                (((amount - mean) / scale) as f32).clamp(f32::MIN, f32::MAX)
            })
            .collect();
        self.encoding.scales = scales;
    }

    /// The rows of these `nodes`, once they are scaled.
    pub fn gather(&self, nodes: &[u32]) -> Vec<f32> {
        let width = self.width();
        let mut all = Vec::with_capacity(nodes.len() * self.width());
        for &node in nodes {
            match self.values.get(node as usize * width..(node as usize + 1) * width) {
                Some(row) => all.extend_from_slice(row),
                None => all.resize(all.len() + width, f32::NAN),
            }
        }
        all
    }
}

impl ColumnReader<'_> {
    /// From the columns that have the role, and whose conventions are settled. `None` if all are blank.
    pub fn read_labels(
        &mut self,
        from: &mut NodeTable,
        profiles: &[(usize, Profile)],
    ) -> Result<Option<Targets>> {
        let columns = self.label_order(from);
        let Some((_, profile)) = profiles.iter().find(|(at, _)| columns.first() == Some(at)) else {
            return Ok(None);
        };
        let stated = self.stated_task(from, &columns)?;
        let kind = from.file.specs[columns[0]].kind;
        let lists = &profile.lists;
        let are_positions = lists.has_fractions || !lists.has_amounts && lists.width() > Some(1);
        let is_vector = columns.len() == 1
            && kind.map_or(
                are_positions && profile.is_mostly(lists.count) && !self.is_first_release(),
                |it| it == ColumnKind::Vector,
            );
        let width = lists.width().filter(|_| is_vector);
        if width.is_some() {
            from.file.specs[columns[0]].kind = Some(ColumnKind::Vector);
        }

        let given = self.description.unlabelled.clone();
        let from = &*from;
        let is_verbatim = self.is_first_release() || kind == Some(ColumnKind::Category);
        let parsers = Vec::from_iter(columns.iter().map(|&at| self.parser(&from.file.specs[at])));
        let mut unlabelled = Unlabelled { given: &given, nulls: !is_verbatim, missing: false };
        let survey = Survey::of(
            from,
            &Vec::from_iter(columns.iter().copied().zip(parsers.clone())),
            &unlabelled,
        )?;
        if survey.filled == 0 {
            return Ok(None);
        }
        unlabelled.missing = !is_verbatim && survey.is_numeric();
        let source = &Source { from, columns, parsers, unlabelled };

        let targets = match width {
            Some(width) => self.positions(source, width, stated, lists.has_amounts)?,
            None => {
                let task =
                    stated.map_or_else(|| survey.task(from, &source.columns, profile), Ok)?;
                match (task, source.columns.len()) {
                    (LabelKind::Classes, 1) => self.named(source, task)?,
                    (LabelKind::Multilabel, 1) if !survey.is_binary() => {
                        self.named(source, task)?
                    }
                    (LabelKind::Classes, _) => {
                        one_hot(self.numbers(source, None, LabelKind::Multilabel)?, from)?
                    }
                    _ => self.numbers(source, None, task)?,
                }
            }
        };
        let may_be_amounts = stated.is_none() && width.is_none() && !survey.has_words();
        self.describe_labels(source, &targets.encoding, may_be_amounts);
        if stated.is_none() {
            self.report.remarks.reasons.add("task", "by the cells of the label");
        }
        self.description.task = Some(targets.encoding.task);
        Ok(Some(targets))
    }

    /// The label's columns, in the order of the outputs: as the setting or a model has them, or else by name.
    fn label_order(&self, NodeTable { file, .. }: &NodeTable) -> Vec<usize> {
        let trained =
            self.trained.and_then(|it| it.labels.as_ref()).map_or(&[][..], |it| &it.names);
        let order = [&self.settings.label[..], &self.description.outputs, trained];
        let order = order.into_iter().flatten().filter_map(|name| file.table.find(name));
        let mut places = HashMap::new();
        order.enumerate().for_each(|(place, at)| _ = places.entry(at).or_insert(place));
        let mut columns = file.with_role(Role::Label);
        columns.sort_by_cached_key(|at| {
            (places.get(at).copied().unwrap_or(usize::MAX), name_order(&file.names[*at]))
        });
        columns
    }

    /// The task that the user has given, by itself or by the kind of the label.
    fn stated_task(&self, from: &NodeTable, columns: &[usize]) -> Result<Option<LabelKind>> {
        let kind = from.file.specs[columns[0]].kind.filter(|_| columns.len() == 1);
        let is_set = |it: &(String, ColumnKind)| from.file.table.find(&it.0) == Some(columns[0]);
        let task = self
            .description
            .task
            .filter(|_| self.request.task.is_some() || !self.settings.kinds.iter().any(is_set));
        match (task, kind.and_then(task_of_kind)) {
            (Some(task), Some(other)) if task != other => Err(from.file.table.error(format!(
                "a label of the kind {} is for task={other}, but the task is {task}; change one",
                word(kind)
            ))),
            (task, of_kind) => Ok(task.or(of_kind)),
        }
    }

    fn describe_labels(&mut self, source: &Source, encoding: &LabelEncoding, may_be_amounts: bool) {
        let table = &source.from.file.table;
        let names = &encoding.names;
        let what = match (encoding.task, names.len()) {
            (LabelKind::Classes, count @ 3..) if may_be_amounts => {
                format!("one of {count} classes; task=regression takes them as amounts")
            }
            (LabelKind::Classes, count) => format!("one of {count} classes"),
            (LabelKind::Multilabel, count) => format!("any of {count} labels"),
            (LabelKind::Regression, 1) => "a number to predict".into(),
            (LabelKind::Regression, count) => format!("{count} numbers to predict"),
        };
        let list = table.list(source.columns.iter().copied());
        self.report.note(table.name(), format!("the label is {list}: {what}"));
        self.description.outputs = match &source.columns[..] {
            [_] => Vec::new(),
            several => several.iter().map(|&at| source.from.file.names[at].clone()).collect(),
        };

        let is_doubtful = |name: &&String| {
            is_missing(name)
                || name.eq_ignore_ascii_case("unknown")
                || *name == "-1" && names.len() > 2
        };
        if let Some(name) = names.iter().find(is_doubtful) {
            let warning = format!(
                "{} is a value like any other; unlabelled={name} makes it no label",
                quoted(name)
            );
            self.report.warn(table.name(), warning);
        }
        // They stay apart, as `A+` and `A-` must.
        let mut spellings = HashMap::new();
        let mut alike =
            names.iter().filter_map(|name| Some((spellings.insert(names::key(name), name)?, name)));
        if let Some((first, second)) = alike.find(|(first, _)| first.contains(char::is_alphabetic))
        {
            let first = quoted(first);
            let second = quoted(second);
            let warning =
                format!("{first} and {second} count as two; if they are one, spell them alike");
            self.report.warn(table.name(), warning);
        }
    }

    /// One column that holds a class, or some labels. A node's labels may be in several rows.
    fn named(&mut self, source: &Source, task: LabelKind) -> Result<Targets> {
        let table = &source.from.file.table;
        let each = |visit: Visitor| {
            let mut skipped = Cases::default();
            source.from.each_with_repeats(&source.columns, |node, row| {
                let visited = match row.cell(0) {
                    Cell::Blank => Ok(()),
                    cell if source.unlabelled.holds(&cell) => {
                        skipped.add(&cell.shown(), row.line);
                        Ok(())
                    }
                    cell if task == LabelKind::Classes => visit(node, Some(&cell.value())),
                    cell => visit(node, None).and_then(|()| {
                        each_label(&cell, &source.unlabelled, |label| visit(node, Some(label)))
                    }),
                };
                visited.map_err(|cause| table.error_in(row.line, cause))
            })?;
            Result::<_>::Ok(skipped)
        };
        let mut found = BTreeSet::<String>::new();
        let skipped = each(&mut |_, name| match name.filter(|name| !found.contains(*name)) {
            Some(name) if found.len() == MAX_CLASSES => Err(format!(
                "{} is one more than the limit of {MAX_CLASSES} classes; set label= to another column, or task=regression",
                quoted(name)
            )),
            name => {
                found.extend(name.map(String::from));
                Ok(())
            }
        })?;
        self.report.warn_of(table, "took", &skipped, "cells for no label");
        // Numbers by size, and then text.
        let mut names = Vec::from_iter(found);
        names.sort_by_cached_key(|name| name.parse::<i64>().map_err(drop));
        if names.is_empty() {
            return Err(table.error("its lists of labels are all empty"));
        }

        let numbers: HashMap<&str, usize> = names.iter().map(String::as_str).zip(0..).collect();
        let width = if task == LabelKind::Classes { 1 } else { names.len() };
        self.check_budget(source.from, 8 * width)?;
        let mut values = vec![f32::NAN; source.from.nodes * width];
        each(&mut |node, name| {
            let row = &mut values[node as usize * width..][..width];
            match name
                .map(|name| numbers.get(name).ok_or("has changed while it was read"))
                .transpose()?
            {
                None if row[0].is_nan() => row.fill(0.0),
                None => {}
                Some(&class) if task == LabelKind::Classes => row[0] = class as f32,
                Some(&label) => row[label] = 1.0,
            }
            Ok(())
        })?;
        let encoding = LabelEncoding { task, names, scales: Vec::new() };
        Ok(Targets { encoding, values, amounts: Vec::new() })
    }

    /// One column of vectors, with an output for each position.
    fn positions(
        &mut self,
        source: &Source,
        width: usize,
        task: Option<LabelKind>,
        has_amounts: bool,
    ) -> Result<Targets> {
        if task.map_or(has_amounts, |task| task == LabelKind::Regression) {
            return self.numbers(source, Some(width), LabelKind::Regression);
        }
        let targets = self.numbers(source, Some(width), LabelKind::Multilabel)?;
        let has_several = |row: &[f32]| row.iter().filter(|&&value| value == 1.0).count() > 1;
        match task.map_or(targets.values.chunks(width).any(has_several), |task| {
            task == LabelKind::Multilabel
        }) {
            true => Ok(targets),
            false => one_hot(targets, source.from),
        }
    }

    /// An output for each column, or for each position of a vector of some `width`.
    fn numbers(
        &mut self,
        source: &Source,
        width: Option<usize>,
        task: LabelKind,
    ) -> Result<Targets> {
        let file = &source.from.file;
        let mut skipped = Cases::default();
        let names = match width {
            Some(width) => Vec::from_iter((0..width).map(|position| position.to_string())),
            None => source.columns.iter().map(|&at| file.names[at].clone()).collect(),
        };
        if names.len() > MAX_CLASSES {
            return Err(file
                .table
                .error(format!("has {} labels, and the limit is {MAX_CLASSES}", names.len())));
        }
        self.check_budget(source.from, 12 * names.len())?;
        let mut amounts = vec![f64::NAN; source.from.nodes * names.len()];
        source.from.each_with_repeats(&source.columns, |node, row| {
            let outputs = &mut amounts[node as usize * names.len()..][..names.len()];
let cells = Vec::from_iter(row.cells());
let vector = row.cell(0);
            let cells = if width.is_some() { vector.items() } else { cells.into() };
            for (position, (output, cell)) in outputs.iter_mut().zip(cells.iter()).enumerate() {
                let at = if width.is_some() { 0 } else { position };
                let number = if width.is_some() { cell.plain_number() } else { source.parsers[at].quantity(cell) };
                let fits = |it: f64| it == 0.0 || it == 1.0 || task == LabelKind::Regression && it.abs() <= f32::MAX.into();
                match number {
                    _ if cell.is_blank() => {}
                    _ if cell.is_missing() || source.unlabelled.holds(cell) => skipped.add(&cell.shown(), row.line),
                    Some(number) if fits(number) => *output = output.max(number),
                    _ => {
                        let rule = if task == LabelKind::Regression { "a number" } else { "0 or 1" };
let shown = cell.shown();
let column = file.quoted(source.columns[at]);
                        return Err(file.table.error_in(row.line, format!(
                            "the label {} in {column} must be {rule} for task={task}; if it means no label, set unlabelled={shown}",
                            quoted(&shown)
                        )));
                    }
                }
            }
            Ok(())
        })?;
        self.report.warn_of(&file.table, "took", &skipped, "cells for no label");
        let encoding = LabelEncoding { task, names, scales: Vec::new() };
        Ok(match task {
            LabelKind::Regression => Targets { encoding, values: Vec::new(), amounts },
            _ => Targets {
                encoding,
                values: amounts.iter().map(|&it| it as f32).collect(),
                amounts: Vec::new(),
            },
        })
    }
}

/// Commas also part the labels in text.
fn each_label(
    cell: &Cell,
    unlabelled: &Unlabelled,
    mut visit: impl FnMut(&str) -> Result<(), String>,
) -> Result<(), String> {
    for item in cell.items().iter().filter(|item| !unlabelled.holds(item)) {
        let value = item.value();
        let labels = value.split(|c| c == ',' && matches!(cell, Cell::Text(_))).map(str::trim);
        labels.filter(|label| !label.is_empty()).try_for_each(&mut visit)?;
    }
    Ok(())
}

/// Classes from a zero or a one for each.
fn one_hot(Targets { encoding, values, amounts }: Targets, from: &NodeTable) -> Result<Targets> {
    let labels = Labels::from_values(values, encoding.names.len(), Some(LabelKind::Classes));
    let classes = labels.map_err(|cause| from.file.table.error(cause))?.of_node;
    let value = |class| if class == UNLABELLED { f32::NAN } else { class as f32 };
    let encoding = LabelEncoding { task: LabelKind::Classes, ..encoding };
    Ok(Targets { encoding, values: classes.into_iter().map(value).collect(), amounts })
}
