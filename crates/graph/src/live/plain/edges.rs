//! Adding, replacing and removing rows of edges. `store/merge.rs` does the same to the tables.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::PlainGraph;
use crate::base::Result;
use crate::changes::{EDGES, GivenRow, Identity, Record, Verb};
use crate::dataset::{Pair, unordered};
use crate::live::effect::{Effect, Work};

/// A row whose ends are nodes.
type Joined<'a> = (Pair, &'a GivenRow<'a>);

impl PlainGraph {
    pub(super) fn change_edges(
        &mut self,
        rows: &[GivenRow],
        verb: Verb,
        effect: &mut Effect,
        work: &Work,
    ) -> Result<()> {
        let mut pairs = BTreeMap::<Pair, Vec<Joined>>::new();
        for row in rows {
            match [self.end(row, 0, verb, effect)?, self.end(row, 1, verb, effect)?] {
                [Some(source), Some(target)] => pairs
                    .entry(unordered([source, target]))
                    .or_default()
                    .push(([source, target], row)),
                _ => effect.warnings.push(format!("{}: is no edge of the graph", row.place)),
            }
        }
        for (pair, rows) in pairs {
            let before = self.pair(pair, work)?;
            let after = match verb {
                Verb::Remove => self.without(&before, &rows, effect),
                _ => self.with(&before, &rows, verb, effect)?,
            };
            if after != before {
                self.set_pair(pair, &before, after, effect, work)?;
            }
        }
        Ok(())
    }

    /// The node at one `end` of a row. Only a row that is removed may name none.
    fn end(
        &mut self,
        row: &GivenRow,
        end: usize,
        verb: Verb,
        effect: &mut Effect,
    ) -> Result<Option<u32>> {
        let prefix = &self.base.layout.prefixes[end];
        let may_be_new = self.base.is_open() || !prefix.is_empty();
        let id = [prefix, &*row.cell(end).key()].concat();
        match self.number(&id) {
            Some(node) if may_be_new || self.exists(node) => Ok(Some(node)),
            _ if verb == Verb::Remove => Ok(None),
            None if may_be_new => self.add(&id, effect).map(Some),
            _ => {
                Err(row
                    .refuse(end, "is no node of the graph, and is not among the request's nodes"))
            }
        }
    }

    fn identity(&self, row: &GivenRow) -> u64 {
        self.base.layout.identity(EDGES, |column| row.cell(column))
    }

    /// The `records` of one pair with these `rows`.
    fn with(
        &self,
        records: &[u32],
        rows: &[Joined],
        verb: Verb,
        effect: &mut Effect,
    ) -> Result<Vec<u32>> {
        let (shape, encoder) = (self.base.shape(), &self.base.edge_encoder);
        let replaces = verb == Verb::Put
            && matches!(self.base.layout.forms[EDGES].identity, Identity::Columns(_));
        let id = self.base.layout.forms[EDGES].edge_id().filter(|_| replaces);
        let mut all = records.to_vec();
        // The records of each identity that no row has yet been taken for.
        let mut unclaimed = HashMap::<u64, Vec<usize>>::default();
        for (at, record) in shape.split(records).enumerate().filter(|_| verb == Verb::Put) {
            unclaimed.entry(record.identity()).or_default().push(at * shape.words());
        }
        for &(ends, row) in rows {
            if let Some(id) = id.filter(|&id| row.cell(id).is_null()) {
                return Err(row.error(id, "is missing, and it tells the stored edges apart"));
            }
            let mut features = encoder.columns.blank().to_vec();
            encoder.columns.apply(row, &mut features, &mut effect.warnings)?;
            let identity = self.identity(row);
            let mut record = Vec::new();
            shape.push(
                (ends, encoder.weight_of(row)?, identity),
                &features,
                encoder.days(|column| row.cell(column)),
                &mut record,
            );
            let alike = unclaimed.entry(identity).or_default();
            match if replaces { alike.last().copied() } else { alike.pop() } {
                Some(at) if replaces && all[at..][..record.len()] != record => {
                    all[at..][..record.len()].copy_from_slice(&record)
                }
                Some(_) => continue,
                None => {
                    alike.extend(replaces.then_some(all.len()));
                    all.extend(record);
                }
            }
            effect.changed += 1;
        }
        Ok(all)
    }

    /// The same without them. A row of nothing but its ends stands for all from that source to that target.
    fn without(&self, records: &[u32], rows: &[Joined], effect: &mut Effect) -> Vec<u32> {
        let all = self.base.shape().split(records);
        let keys_of =
            |record: Record| [(record.ends(), None), (record.ends(), Some(record.identity()))];
        let present = HashSet::from_iter(all.clone().flat_map(keys_of));
        let keys = Vec::from_iter(
            rows.iter().map(|(ends, row)| (*ends, (!row.is_bare()).then(|| self.identity(row)))),
        );
        let gone = HashSet::from_iter(&keys);
        let kept = Vec::from_iter(
            all.clone().filter(|&record| !keys_of(record).iter().any(|key| gone.contains(key))),
        );
        effect.changed += all.count() - kept.len();
        let left = HashSet::from_iter(kept.iter().map(|record| record.ends()));
        for (key, &([source, target], row)) in keys.iter().zip(rows) {
            let has_reverse =
                !self.base.is_directed && source != target && left.contains(&[target, source]);
            let warning = match (present.contains(key), has_reverse && row.is_bare()) {
                (true, false) => continue,
                (false, false) => "is no edge of the graph",
                (_, true) => {
                    "the table has this edge from its target to its source, and that row stays"
                }
            };
            effect.warnings.push(format!("{}: {warning}", row.place));
        }
        kept.into_iter().flat_map(|record| record.0).copied().collect()
    }
}
