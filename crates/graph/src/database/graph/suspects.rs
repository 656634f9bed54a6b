//! What may hold the future although its row is of the past. No rule can tell, so it is only named.

use std::collections::{BTreeMap, HashSet};

use crate::base::{Result, listed};
use crate::columns::Part;
use crate::database::split::Labelled;
use crate::database::table::{DbTable, Reading};
use crate::schema::{DatabaseSchema, Fitted, Link};
use crate::text::names;

/// How the words start that name a state, which a later event overwrites.
const STATES: &[&str] = &[
    "active",
    "archived",
    "banned",
    "blocked",
    "cancel",
    "churn",
    "closed",
    "complete",
    "current",
    "deleted",
    "delivered",
    "inactive",
    "last",
    "latest",
    "lifetime",
    "ltv",
    "paid",
    "refund",
    "resolved",
    "returned",
    "shipped",
    "stage",
    "status",
    "subscribed",
    "suspended",
];
/// The same for what sums up the rows that refer to a row.
const TALLIES: &[&str] = &["average", "avg", "balance", "spent", "tier", "total"];
/// The least and the most entities that are looked at, and the groups that a column of amounts cuts them into.
const LEAST: usize = 50;
const MOST: usize = 1 << 14;
const GROUPS: usize = 10;
/// The share of the labels' variance that a column of the entity seldom explains without knowing the future.
const EXPLAINED: f64 = 0.25;

fn is_named(column: &str, starts: &[&str]) -> bool {
    let nouns = names::nouns(column);
    !nouns.iter().any(|noun| noun == "name")
        && nouns.iter().any(|noun| starts.iter().any(|start| noun.starts_with(start)))
}

fn is_tally(column: &str) -> bool {
    is_named(column, TALLIES)
        || names::nouns(column).iter().any(|noun| noun == "count" || noun == "num")
}

impl Reading<'_> {
    pub fn name_suspects(
        &mut self,
        schema: &DatabaseSchema,
        parts: &[Option<Part>],
        labelled: &Labelled,
    ) -> Result<()> {
        let mut suspects = Vec::new();
        for (name, features) in schema.types.names.iter().zip(&schema.features) {
            let at = self.tables.require(name, "the model")?;
            let table = &self.tables[at];
            let is_lasting = self
                .tables
                .referring_to(at)
                .any(|(_, child, _)| !child.time.is_empty() && child.name != *name)
                && (!table.is_timed() || schema.entity.as_ref() == Some(name));
            let telling = match &parts[at] {
                Some(part) if schema.entity.as_ref() == Some(name) => self.telling_columns(
                    part,
                    features.columns.iter().map(|it| &it.fitted),
                    labelled,
                )?,
                _ => Vec::new(),
            };
            for (place, column) in features.columns.iter().enumerate() {
                let is_suspect = is_named(&column.name, STATES)
                    || is_lasting && is_tally(&column.name)
                    || telling.contains(&place);
                let is_known =
                    table.description.columns.get(&column.name).is_some_and(|spec| spec.known);
                suspects
                    .extend((is_suspect && !is_known).then(|| format!("{name}.{}", column.name)));
            }
        }
        if let Some(first) = suspects.first() {
            let warning = format!(
                "{} may be overwritten later, and would then tell the future; leave such columns out, as with ignore={first}, or give them known = true in the schema",
                listed(&suspects)
            );
            self.reader.report.warn("suspects", warning);
        }

        let is_event = |table: &DbTable| {
            !table.is_timed()
                || table
                    .time_from
                    .is_some_and(|source| Some(&self.tables[source].name) == schema.entity.as_ref())
        };
        let mut undated = Vec::from_iter(schema.links.iter().filter_map(|link| {
            match link {
                Link::Children(hop) | Link::Across(hop) => Some(self.tables.follow(hop).0)
                    .filter(|table| is_event(table) && Some(&table.name) != schema.entity.as_ref())
                    .map(|table| table.name.clone()),
                _ => None,
            }
        }));
        undated.sort_unstable();
        undated.dedup();
        if let Some(first) = undated.first() {
            let warning = format!(
                "the rows of {} have no time of their own, so all count as known from the start; if some come later, set times={first}.COLUMN or ignore={first}",
                listed(&undated)
            );
            self.reader.report.warn("suspects", warning);
        }
        Ok(())
    }

    /// The places of the entity's `columns` that alone explain much of each entity's last training label.
    fn telling_columns<'c>(
        &self,
        part: &Part,
        columns: impl Iterator<Item = &'c Fitted>,
        labelled: &Labelled,
    ) -> Result<Vec<usize>> {
        let entity = &self.tables[self.tables.0.len() - 1].references[0];
        let mut seen = HashSet::new();
        let asked = labelled.split.train.iter().rev().filter_map(|&node| {
            Some((entity.get(node as usize)?, labelled.targets.first_value(node)))
        });
        let last = asked.filter(|(entity, label)| !label.is_nan() && seen.insert(*entity));
        let (rows, labels): (Vec<u32>, Vec<f32>) =
            last.take(MOST).map(|(entity, label)| (part.row_of_node[entity], label)).unzip();
        let mut telling = Vec::new();
        let mut first = 0;
        let is_narrow = part.rows.filled() <= 256 * part.rows.rows() as u64;
        let rows = if rows.len() >= LEAST && is_narrow {
            part.rows.entries(&rows)?
        } else {
            return Ok(telling);
        };
        for (place, fitted) in columns.enumerate() {
            let features = first..first + fitted.width() as u32;
            first = features.end;
            let entries = Vec::from_iter(rows.iter().map(|row| {
                row.iter()
                    .find(|entry| features.contains(&entry.0))
                    .copied()
                    .unwrap_or((u32::MAX, 0.0))
            }));
            let mut values = Vec::from_iter(entries.iter().map(|entry| entry.1));
            values.sort_unstable_by(f32::total_cmp);
            let group = |&(feature, value): &(u32, f32)| {
                (feature, values.partition_point(|&it| it < value) * GROUPS / values.len())
            };

            telling.extend(
                (fitted.is_single() && explained(entries.iter().map(group), &labels) > EXPLAINED)
                    .then_some(place),
            );
        }
        Ok(telling)
    }
}

/// The share of the `labels`' variance that lies between their `groups`, beyond chance (ε², Kelley 1935).
fn explained(groups: impl Iterator<Item = (u32, usize)>, labels: &[f32]) -> f64 {
    let mut sums = BTreeMap::<_, (f64, f64)>::new();
    let count = labels.len() as f64;
    let mean = labels.iter().map(|&label| f64::from(label)).sum::<f64>() / count;
    let mut total = 0.0;
    for (group, &label) in groups.zip(labels) {
        let (sum, members) = sums.entry(group).or_default();
        (*sum, *members) = (*sum + f64::from(label) - mean, *members + 1.0);
        total += (f64::from(label) - mean).powi(2);
    }
    let between: f64 = sums.values().map(|(sum, members)| sum * sum / members).sum();
    let free = count - sums.len() as f64;
    if free < count / 2.0 { 0.0 } else { 1.0 - (total - between) / free / (total / (count - 1.0)) }
}
