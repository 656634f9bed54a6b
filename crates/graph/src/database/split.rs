//! The labels, and which rows train, validate and test. Rows that have times are split by those.

use super::structure::shown;
use super::table::{Reading, UNDATED};
use crate::base::Result;
use crate::columns::{Targets, Use, marked};
use crate::dataset::{IdList, Split};
use crate::schema::Role;

/// The shares of the rows that are before the validation rows, and before the test rows.
const BEFORE: [f64; 2] = [0.7, 0.85];

/// A table's labels, with what each of its nodes is to a fit.
pub(super) struct Labelled {
    pub targets: Targets,
    pub split: Split,
    pub uses: Vec<Use>,
}

impl Reading<'_> {
    /// Also settles the training period, for which all tables then fit.
    pub fn labels(&mut self, at: usize, (ids, nodes): &(IdList, Vec<u32>)) -> Result<Labelled> {
        let table = &mut self.tables[at];
        let labels = table.rows.file.with_role(Role::Label);
        table.table().check_readable(&labels)?;
        let profiles =
            Vec::from_iter(table.profiles.iter().filter(|it| labels.contains(&it.0)).cloned());
        self.reader.settle_conventions(&mut table.rows.file, &profiles)?;
        let targets = self.reader.read_labels(&mut table.rows, &profiles)?;
        let mut targets =
            targets.ok_or_else(|| table.table().error("has no labels to train on"))?;

        let columns = table.rows.file.with_role(Role::Split);
        let mut given = None;
        if !columns.is_empty() {
            let mut sets = marked(&table.rows, &columns)?;
            sets.iter_mut().for_each(|set| set.sort_unstable());
            let [train, val, test] = sets;
            let note = format!(
                "the split is {}: {} training, {} validation and {} test rows",
                table.table().list(columns),
                train.len(),
                val.len(),
                test.len()
            );
            self.note(at, note);
            given = Some(Split { train, val, test, notes: Vec::new() });
        }
        let given = if self.tables[at].is_timed() {
            self.split_by_time(at, given, &targets)
        } else {
            given
        };
        let mut place_of_node = vec![0; nodes.len()];
        nodes.iter().zip(0..).for_each(|(&node, place)| place_of_node[node as usize] = place);
        let split = self.reader.complete_split(given, &targets, nodes.len(), |node| {
            ids.id(place_of_node[node as usize])
        });

        let uses = Use::of_nodes(nodes.len(), Some(&split));
        targets.scale(&uses, self.reader.trained.and_then(|it| it.labels.as_ref()));
        if let Some(&last) = split.train.last().filter(|_| self.tables[at].is_timed()) {
            let end = self.tables[at].times[last as usize];
            for table in self.tables.0.iter_mut().filter(|table| table.is_timed()) {
                table.fitted_nodes = table.times.partition_point(|&time| time <= end);
            }
        }
        Ok(Labelled { targets, split, uses })
    }

    /// Completes what is `given` with the latest rows, as far as there are different times.
    fn split_by_time(
        &mut self,
        at: usize,
        given: Option<Split>,
        targets: &Targets,
    ) -> Option<Split> {
        let times = &self.tables[at].times;
        let time = |node: &u32| times[*node as usize];
        // Moves the rows from that share on, if that leaves some and keeps those of one time together.
        let take_latest = |nodes: &mut Vec<u32>, share: f64, earlier_times: usize| {
            let starts = Vec::from_iter(
                (1..nodes.len()).filter(|&at| time(&nodes[at - 1]) != time(&nodes[at])),
            );
            let wanted = (share * nodes.len() as f64) as usize;
            let allowed =
                starts.get(earlier_times.min(starts.len()).saturating_sub(1)..).unwrap_or_default();
            let start = allowed.iter().copied().min_by_key(|start| start.abs_diff(wanted));
            nodes.split_off(start.unwrap_or(nodes.len()))
        };
        let is_given = given.is_some();
        let mut split = given.unwrap_or_else(|| {
            let mut train =
                Vec::from_iter((0..times.len() as u32).filter(|&node| targets.has_label(node)));
            let test = take_latest(&mut train, BEFORE[1], 2);
            Split { train, test, ..Split::default() }
        });
        let has_val = split.val.iter().any(|&node| targets.has_label(node));
        if !has_val {
            split.val = take_latest(&mut split.train, BEFORE[0] / BEFORE[1], 1);
        }
        let [val, test] =
            [&split.val, &split.test].map(|set| set.first().map(time).filter(|&it| it != UNDATED));
        let trained_until = split.train.last().map(time);
        if !is_given && test.is_none() {
            self.warn(at, "all its labels are of one time, so the test rows cannot be later than the training rows");
            return None;
        } else if val.into_iter().chain(test).any(|first| Some(first) < trained_until) {
            self.warn(at, "its split is not by time, so the scores may be higher than those on later rows; without the column, it would be");
        } else if !has_val {
            let starts = [(val, "validation", &split.val), (test, "test", &split.test)];
            let starts = starts.into_iter().filter_map(|(first, set, nodes)| {
                Some(format!(", {} {set} rows from {}", nodes.len(), shown(first?)))
            });
            self.note(
                at,
                format!(
                    "split by time: {} training rows{}",
                    split.train.len(),
                    String::from_iter(starts)
                ),
            );
        }
        Some(split)
    }
}
