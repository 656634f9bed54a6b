//! Finding, adding, changing and removing nodes.

use std::sync::Arc;

use serde_json::Value;

use super::PlainGraph;
use super::base::Own;
use crate::base::{Error, Result, quoted};
use crate::changes::{Body, GivenRow, Verb};
use crate::live::effect::{Asked, Effect, Work};
use crate::matrix::Entry;
use crate::source::Cell;
use crate::text::{canonical, whole_number};

impl PlainGraph {
    /// The number that this `id` has, or once had. It has any prefix.
    pub(super) fn number(&self, id: &str) -> Option<u32> {
        let id = &*canonical(id);
        self.base.lookup.find(id).or_else(|| self.changes.find(|it| it.nodes.get(id)).copied())
    }

    /// The node whose id is written so in a table.
    pub fn find(&self, id: &str) -> Option<u32> {
        self.number(id).filter(|&node| self.exists(node))
    }

    /// The node whose id is this number.
    pub fn find_number(&self, id: i64) -> Option<u32> {
        self.base
            .lookup
            .find_number(id)
            .filter(|&node| self.exists(node))
            .or_else(|| self.find(&id.to_string()))
    }

    /// The number of nodes, if they are known by their numbers.
    pub fn numbered(&self) -> Option<usize> {
        self.base.lookup.numbered().map(|_| self.count)
    }

    fn has_row(&self, node: u32) -> bool {
        let at_first = || {
            (node as usize) < self.base.nodes
                && self.base.listed.get(node as usize).is_none_or(|&is| is)
        };
        self.changes.find(|it| it.rows.get(&node)).map_or_else(at_first, Option::is_some)
    }

    /// Whether a row of nodes or of edges names it.
    pub fn exists(&self, node: u32) -> bool {
        self.has_row(node) || self.records_of(node) != [0; 2]
    }

    /// Gives a number to an `id` that has none.
    pub(super) fn add(&mut self, id: &str, effect: &mut Effect) -> Result<u32> {
        // The numbers above are those of nodes that live for one batch.
        if self.count >= (u32::MAX - (1 << 17)) as usize {
            return Err(Error::invalid("the graph", "has no number left for another node"));
        }
        let node = self.count as u32;
        self.count += 1;
        let shared = Arc::<str>::from(id);
        self.changes.top.nodes.insert(shared.clone(), node);
        self.changes.top.ids.insert(node, shared);
        effect.added.push((node, id.into()));
        effect.inputs.push(node);
        effect.rewired.push(node);
        Ok(node)
    }

    /// Calls `change`, and counts those of the `nodes` that come or go with it.
    pub(super) fn counting(&mut self, nodes: &[u32], change: impl FnOnce(&mut Self)) {
        let existing = |this: &Self| nodes.iter().filter(|&&node| this.exists(node)).count() as u64;
        self.totals[0] -= existing(self);
        change(self);
        self.totals[0] += existing(self);
    }

    /// The features of the own columns of each of the `nodes`, before they are scaled.
    pub(super) fn own_features(&self, nodes: &[u32]) -> Result<Vec<Vec<Entry>>> {
        let Own::Columns(first) = &self.base.features.own else {
            return Ok(vec![Vec::new(); nodes.len()]);
        };
        let changed = |node: &u32| self.changes.find(|it| it.rows.get(node));
        let is_first = |node: &u32| (*node as usize) < self.base.nodes && changed(node).is_none();
        let mut found =
            first.entries(&Vec::from_iter(nodes.iter().copied().filter(is_first)))?.into_iter();
        let of_node = |node: &u32| {
            let later = || changed(node).and_then(Option::as_deref).unwrap_or_default().to_vec();
            let mut row = is_first(node).then(|| found.next()).flatten().unwrap_or_else(later);
            row.retain(|entry| (entry.0 as usize) < self.base.features.widths[0]);
            row
        };
        Ok(nodes.iter().map(of_node).collect())
    }

    pub(super) fn put_node(
        &mut self,
        row: &GivenRow,
        verb: Verb,
        effect: &mut Effect,
    ) -> Result<()> {
        let base = self.base.clone();
        effect.changed += 1;
        if verb == Verb::Put {
            base.labels.check(row)?;
        }
        let Some(lister) = base.lister else {
            if verb == Verb::Put && self.find(&row.cell(0).key()).is_none() {
                effect.warnings.push(format!("{}: this graph has no table of nodes, so a node is there once an edge names it", row.place));
            }
            return if verb == Verb::Put { Ok(()) } else { self.put_row(row, 0, effect) };
        };
        let is_numbered = verb == Verb::Put && base.lookup.numbered().is_some();
        if is_numbered && whole_number(&row.cell(0).key()).is_none_or(|node| node > self.count) {
            let next = self.count;
            return Err(row.refuse(0, format!("is no node's number; the next new node has {next}")));
        }
        self.put_row(row, lister, effect)
    }

    /// A new node gets a row in the table `lister`.
    fn put_row(&mut self, row: &GivenRow, lister: usize, effect: &mut Effect) -> Result<()> {
        let base = self.base.clone();
        let name = row.cell(0).key().into_owned();
        let node = self.number(&name).map_or_else(|| self.add(&name, effect), Ok)?;
        let is_new = !self.has_row(node);
        let mut entries = self.own_features(&[node])?.remove(0);
        for (table, encoder) in base.node_columns.iter().enumerate() {
            let is_first =
                is_new || !entries.iter().any(|entry| encoder.features.contains(&entry.0));
            // The other table need not have a row for each node, and gives no feature to one that it lacks.
            let gets_row =
                if table == lister { is_new } else { is_first && encoder.is_given_in(row) };
            if gets_row {
                entries.extend(encoder.blank());
            }
            encoder.apply(row, &mut entries, &mut effect.warnings)?;
        }
        // An array has no blanks.
        let columns =
            base.layout.forms[0].find("x").filter(|&at| base.node_columns[0].of(at).is_some());
        let arrays = columns
            .into_iter()
            .chain(base.sequences.map(|it| it.0))
            .filter(|_| base.lookup.numbered().is_some());
        if let Some(column) =
            { arrays }.find(|&at| row.cell(at).is_blank() && (is_new || row.value(at).is_some()))
        {
            return Err(row.error(column, "is missing, and a node of arrays needs it"));
        }
        if let Some((column, [steps, width])) =
            base.sequences.filter(|it| row.value(it.0).is_some())
        {
            let number =
                |item: &Cell| item.plain_number().map(|it| it as f32).filter(|it| it.is_finite());
            let values: Option<Vec<_>> = row.cell(column).items().iter().map(number).collect();
            let values = values.filter(|all| all.len() % width == 0 && all.len() <= steps * width);
            let misshapen = || {
                row.refuse(
                    column,
                    format!("is not a list of up to {steps} steps of {width} numbers"),
                )
            };
            effect.sequences.push((node, values.ok_or_else(misshapen)?));
        }

        self.counting(&[node], |this| _ = this.changes.top.rows.insert(node, Some(entries.into())));
        effect.inputs.push(node);
        effect.asked.push(Asked {
            node,
            id: row.value(0).cloned().unwrap_or_default(),
            time: None,
            name,
        });
        Ok(())
    }

    /// Its edges go with it.
    pub(super) fn remove_node(
        &mut self,
        row: &GivenRow,
        effect: &mut Effect,
        work: &Work,
    ) -> Result<()> {
        if self.base.lookup.numbered().is_some() {
            return Err(row.refuse(0, "cannot be removed, as the nodes of arrays are known by their places; remove its edges"));
        }
        let Some(node) = self.find(&row.cell(0).key()) else {
            effect.warnings.push(row.refuse(0, "is no node of the graph").to_string());
            return Ok(());
        };
        for (other, records) in self.records_by_neighbour(node, work)? {
            self.set_pair([node, other], &records, Vec::new(), effect, work)?;
        }
        self.counting(&[node], |this| _ = this.changes.top.rows.insert(node, None));
        effect.inputs.push(node);
        effect.changed += 1;
        Ok(())
    }

    /// The node that a request names with `id` at a `place`. For links, it must be able to be that `end`.
    pub fn require(&self, id: &Value, end: usize, place: impl Fn() -> String) -> Result<Asked> {
        let cell = Cell::of_json(id);
        let of_links = self.base.links.as_ref();
        let prefix = of_links.map_or("", |links| &links.prefixes[end]);
        let name = [prefix, &cell.key()].concat();
        let cause = match self.find(&name) {
            _ if !id.is_string() && !id.is_number() => {
                format!("{} is no id; give a string or a number", quoted(&id.to_string()))
            }
            Some(node) if of_links.is_none() || self.is_end(node, end) => {
                return Ok(Asked { node, id: id.clone(), time: None, name });
            }
            Some(_) => format!(
                "{} is no {} of the graph",
                quoted(&cell.shown()),
                ["source", "target"][end]
            ),
            None => format!("{} is no node of the graph", quoted(&cell.shown())),
        };
        Err(Error::invalid(place(), cause))
    }

    /// Those that are answered are the request's `ids`, or else its `nodes`, or else the new ones that its edges name.
    /// With links, only the question tells which end the `ids` are.
    pub(super) fn ask(&self, body: &Body, effect: &mut Effect) -> Result<()> {
        if let Some(ids) = body.list("ids")?.filter(|_| self.base.links.is_none()) {
            let asked =
                ids.iter().enumerate().map(|(at, id)| self.require(id, 0, || format!("ids[{at}]")));
            effect.asked = asked.collect::<Result<_>>()?;
        } else if effect.asked.is_empty() {
            let asked = |(node, name): &(u32, String)| Asked {
                node: *node,
                id: self.id(*node),
                time: None,
                name: name.clone(),
            };
            effect.asked = effect.added.iter().map(asked).collect();
        }
        Ok(())
    }
}
