//! The features of one type: those of its columns, and those that come from its edges and its time.

use std::f64::consts::TAU;

use rayon::prelude::*;

use super::links::Linker;
use super::past::{Means, summarise};
use crate::base::Result;
use crate::columns::Part;
use crate::database::table::{DbTable, UNDATED, days};
use crate::matrix::Entry;
use crate::schema::{Derived, TypeFeatures};

/// Calls `put(place, value)` for the features that one [`Derived`] gives a node.
type Maker<'a> = Box<dyn Fn(usize, &mut dyn FnMut(usize, f64)) + Sync + 'a>;

/// The node whose columns a node reads.
type Source<'a> = Box<dyn Fn(usize) -> Option<usize> + 'a>;

/// The dates in some columns, each with its table and its name.
pub(super) type Dates = Vec<(usize, String, Vec<i64>)>;

/// Each of these comes with its first feature.
pub(super) struct TypeRows<'a> {
    /// Its own columns, and those that are joined to it.
    parts: Vec<(u32, &'a Part, Source<'a>)>,
    means: Vec<Means<'a>>,
    makers: Vec<(u32, Maker<'a>)>,
}

impl<'a> TypeRows<'a> {
    /// For the table `at`. `parts` has the encoded columns of each table.
    pub fn new(
        linker: &'a Linker,
        at: usize,
        features: &'a TypeFeatures,
        parts: &'a [Option<Part>],
        dates: &'a Dates,
    ) -> Result<Self> {
        let mut this = Self { parts: Vec::new(), means: Vec::new(), makers: Vec::new() };
        this.parts.extend(parts[at].as_ref().map(|part| (0, part, Box::new(Some) as _)));
        let mut first = features.columns.iter().map(|column| column.fitted.width() as u32).sum();
        for (_, derived) in &features.derived {
            match derived {
                Derived::Joined(hop, _) => {
                    let part = parts[linker.tables.follow(hop).1.table].as_ref();
                    this.parts
                        .extend(part.map(|part| (first, part, Box::new(linker.parent(hop)) as _)));
                }
                Derived::Means(past, features) => {
                    let part = parts[linker.tables.place(&past.path[0])].as_ref();
                    this.means.extend(part.map(|part| Means {
                        first,
                        part,
                        features,
                        timeline: Box::new(linker.timeline(past)),
                    }));
                }
                _ => this.makers.push((first, maker(linker, at, derived, dates)?)),
            }
            first += derived.width() as u32;
        }
        Ok(this)
    }

    /// Before scaling, and without the feature that is always 1.
    pub fn rows(&self, nodes: &[u32]) -> Result<Vec<Vec<Entry>>> {
        let mut rows = vec![Vec::new(); nodes.len()];
        for (first, part, read) in &self.parts {
            let wanted = nodes
                .iter()
                .zip(&mut rows)
                .filter_map(|(&node, row)| Some((part.row_of_node[read(node as usize)?], row)));
            let (ids, rows): (Vec<_>, Vec<_>) = wanted.unzip();
            for (row, entries) in rows.into_iter().zip(part.rows.entries(&ids)?) {
                row.extend(entries.into_iter().map(|(column, value)| (first + column, value)));
            }
        }
        self.means.iter().try_for_each(|means| means.add(nodes, &mut rows))?;
        let makers = &self.makers;
        rows.par_iter_mut().zip(nodes).with_min_len(256).for_each(|(row, &node)| {
            for (first, make) in makers {
                make(node as usize, &mut |place, value| {
                    row.extend((value != 0.0).then_some((first + place as u32, value as f32)))
                });
            }
        });
        Ok(rows)
    }
}

fn maker<'a>(
    linker: &'a Linker,
    at: usize,
    derived: &'a Derived,
    dates: &'a Dates,
) -> Result<Maker<'a>> {
    let DbTable { times, rows, .. } = &linker.tables[at];
    let time = |node: usize| times.get(node).copied().unwrap_or(UNDATED);
    Ok(match derived {
        Derived::Count(link) => {
            let mut counts = vec![0u32; rows.nodes];
            linker.each(link, |_, target| {
                counts[target] += 1;
                Ok(())
            })?;
            Box::new(move |node, put| put(0, f64::from(counts[node]).ln_1p()))
        }
        Derived::Keys { of, keys } => {
            let codes = &linker.tables
                [of.as_ref().map_or(at, |hop| linker.tables.follow(hop).1.table)]
            .codes;
            let parent = of.as_ref().map(|hop| linker.parent(hop));
            Box::new(move |node, put| {
                let row = parent.as_ref().map_or(Some(node), |parent| parent(node));
                let place = row.and_then(|row| keys.binary_search(codes.get(row)?).ok());
                place.into_iter().for_each(|at| put(at, 1.0));
            })
        }
        &Derived::Cycle(length) => Box::new(move |node, put| put_cycle(time(node), length, put)),
        Derived::Age { of, column } => {
            let owner = of.as_ref().map_or(at, |hop| linker.tables.follow(hop).1.table);
            let found = dates.iter().find(|it| it.0 == owner && Some(&it.1) == column.as_ref());
            let dates = found.map_or(&linker.tables[owner].times, |it| &it.2);
            let described =
                column.as_ref().and_then(|name| linker.tables[owner].description.columns.get(name));
            let is_known = described.is_some_and(|spec| spec.known);
            let parent = of.as_ref().map(|hop| linker.parent(hop));
            Box::new(move |node, put| {
                let row = parent.as_ref().map_or(Some(node), |parent| parent(node));
                let date = row.and_then(|row| dates.get(row).copied());
                put_age(time(node), date.unwrap_or(UNDATED), is_known, put);
            })
        }
        Derived::Past(past) => {
            let timeline = linker.timeline(past);
            Box::new(move |node, put| summarise(timeline(node), times[node], put))
        }
        Derived::Joined(..) | Derived::Means(..) => unreachable!("it reads a part"),
    })
}

/// The sine and the cosine of a `time`, in a cycle of this `length`.
pub(crate) fn put_cycle(time: i64, length: f64, put: &mut dyn FnMut(usize, f64)) {
    if time != UNDATED {
        let angle = TAU * (days(time) / length).rem_euclid(1.0);
        put(0, angle.sin());
        put(1, angle.cos());
    }
}

/// The age of a `date` at a `time`. A later date counts only if it `is_known` beforehand.
pub(crate) fn put_age(time: i64, date: i64, is_known: bool, put: &mut dyn FnMut(usize, f64)) {
    if time != UNDATED && date != UNDATED && (date <= time || is_known) {
        let age = days(time - date);
        put(0, (age + age.signum()).asinh());
    }
}

/// Scales the `row` of a type with these `features`, which are those from number `first` on among all.
pub(crate) fn finish_row(features: &TypeFeatures, first: u32, row: &mut Vec<Entry>) {
    for (column, value) in &mut *row {
        features.scaling.apply_to_entries(&[*column], std::slice::from_mut(value));
        *column += first + 1;
    }
    row.push((first, 1.0));
}
