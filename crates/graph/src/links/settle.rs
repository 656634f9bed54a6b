//! From the rows of edges, their times and the files of held-out ones to the graph of all that is known.

use std::path::Path;

use super::latest::Latest;
use crate::base::{Destination, MemoryBudget, Result, Values, pieces};
use crate::columns::Report;
use crate::dataset::{EdgeList, EdgeWriter, GivenLinks, Pair, unordered};

/// The time of a row that has none. It is before all others.
pub(crate) const NO_TIME: i64 = i64::MIN;
/// The rows that are read at a time.
const PIECE: usize = 1 << 14;

pub(crate) struct RawLinks<'a> {
    /// Of the edges, for messages.
    pub path: &'a Path,
    /// Paired.
    pub list: EdgeList,
    /// Of each row of that.
    pub times: Option<Values<i64>>,
    /// The edges of `val_edges` and `test_edges`.
    pub files: [Option<Vec<Pair>>; 2],
    pub is_directed: bool,
}

impl RawLinks<'_> {
    /// Visits each row with its weight and its time.
    pub(super) fn each(
        &self,
        mut visit: impl FnMut(Pair, Option<f32>, i64) -> Result<()>,
    ) -> Result<()> {
        let (mut ids, mut weights, mut times) = (Vec::new(), Vec::new(), Vec::new());
        for piece in pieces(0..self.list.ids.len() / 2, PIECE) {
            let pairs = self.list.ids.get(2 * piece.start..2 * piece.end, &mut ids)?.as_chunks().0;
            let weights = self
                .list
                .weights
                .as_ref()
                .map(|all| all.get(piece.clone(), &mut weights))
                .transpose()?;
            let times = self.times.as_ref().map(|all| all.get(piece, &mut times)).transpose()?;
            for (at, &pair) in pairs.iter().enumerate() {
                visit(pair, weights.map(|all| all[at]), times.map_or(NO_TIME, |all| all[at]))?;
            }
        }
        Ok(())
    }

    /// For each of so many `nodes`, a bit for each end that it is of any edge.
    pub fn sides(&self, nodes: usize) -> Result<Vec<u8>> {
        let mut sides = vec![0; nodes];
        let mut mark = |pair: Pair| (0..2).for_each(|end| sides[pair[end] as usize] |= 1 << end);
        self.files.iter().flatten().flatten().copied().for_each(&mut mark);
        self.each(|pair, _, _| {
            mark(pair);
            Ok(())
        })?;
        Ok(sides)
    }

    /// The known edges: with those of `val_edges`, and without those of `test_edges`. A late repeat of an
    /// early edge is left out too, as its weight would tell of the future.
    pub fn settle(
        mut self,
        sides: Vec<u8>,
        report: &mut Report,
        destination: Destination,
        budget: &MemoryBudget,
    ) -> Result<(EdgeList, GivenLinks)> {
        let name = self.path.file_name().unwrap_or_default().display();
        self.files.iter_mut().flatten().for_each(|pairs| pairs.retain(|pair| pair[0] != pair[1]));
        let open = self.files.iter().filter(|file| file.is_none()).count();
        let is_timed = self.times.is_some() && open > 0;
        let latest = is_timed.then(|| self.latest(open, budget)).transpose()?.flatten();
        match (is_timed, &latest) {
            (true, Some(_)) => {
                report.note(&name, "the latest edges are held out; time=none draws them at random")
            }
            (true, None) => report.warn(
                &name,
                "too few edges are later than the others, so the held-out ones are drawn at random",
            ),
            (false, _) => {}
        }

        let sorted = |file: &Option<Vec<Pair>>| {
            let mut pairs = Vec::from_iter(file.iter().flatten().copied().map(unordered));
            pairs.sort_unstable();
            pairs
        };
        let [val, test] = self.files.each_ref().map(sorted);
        let holds = |pairs: &[Pair], pair: Pair| pairs.binary_search(&pair).is_ok();
        let is_weighted = self.list.weights.is_some();
        let mut writer = EdgeWriter::new(is_weighted, destination, budget)?;
        let mut overlaps = [0; 2];
        self.each(|pair, weight, time| {
            let is_late_repeat =
                |it: &Latest| time >= it.from && holds(&it.repeated, self.key(pair));
            let [validates, tests] = [&val, &test].map(|pairs| holds(pairs, unordered(pair)));
            overlaps[0] += u64::from(validates);
            overlaps[1] += u64::from(tests);
            if tests || latest.as_ref().is_some_and(is_late_repeat) {
                Ok(())
            } else {
                writer.push(pair, weight)
            }
        })?;
        for &pair in self.files[0].iter().flatten().filter(|&&pair| !holds(&test, unordered(pair)))
        {
            writer.push(pair, is_weighted.then_some(1.0))?;
        }
        for (count, setting) in
            overlaps.into_iter().zip(["val_edges", "test_edges"]).filter(|it| it.0 > 0)
        {
            report.warn(&name, format!("held out {count} rows that are in {setting} too"));
        }

        let has_test_file = self.files[1].is_some();
        let mut held = self.files;
        if let Some(Latest { edges, .. }) = latest {
            let mut shares = edges.chunks(edges.len().div_ceil(open));
            held.iter_mut()
                .filter(|set| set.is_none())
                .for_each(|set| *set = shares.next().map(Vec::from));
        }
        Ok((writer.finish()?, GivenLinks { sides, held, has_test_file }))
    }
}
