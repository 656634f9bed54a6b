//! Each source's best targets.

use super::{Ranker, blocks};
use crate::base::Result;

/// The scores that are compared with the bar at one time.
const LANES: usize = 32;

/// Targets with their scores, from the best. Of equal scores, the lower node comes first.
pub(crate) type Best = Vec<(u32, f32)>;

struct Top {
    count: usize,
    best: Best,
    /// No lower score can be among them.
    bar: f32,
}

impl Top {
    fn see(&mut self, targets: &[u32], scores: &[f32]) {
        for (targets, scores) in targets.chunks(LANES).zip(scores.chunks(LANES)) {
            let bar = self.bar;
            // A loop without an exit is vectorised.
            if scores.iter().fold(false, |any, &score| any | (score >= bar)) {
                self.best.extend(
                    targets.iter().copied().zip(scores.iter().copied()).filter(|it| it.1 >= bar),
                );
                if self.best.len() >= 2 * self.count {
                    self.bar = self.best.select_nth_unstable_by(self.count - 1, order).1.1;
                    self.best.truncate(self.count);
                }
            }
        }
    }

    fn finish(mut self, prior: f32) -> Best {
        self.best.sort_unstable_by(order);
        self.best.truncate(self.count);
        self.best.iter().map(|&(target, score)| (target, score + prior)).collect()
    }
}

fn order(a: &(u32, f32), b: &(u32, f32)) -> std::cmp::Ordering {
    b.1.total_cmp(&a.1).then(a.0.cmp(&b.0))
}

impl Ranker<'_> {
    /// The best `count` targets of each of the `sources`, a block of those at a time. None is the source
    /// itself, and none is one that it is linked to, unless those `may_be_known`.
    pub fn top(
        &self,
        sources: &[u32],
        count: usize,
        may_be_known: bool,
    ) -> impl Iterator<Item = Result<Vec<Best>>> {
        let count = count.min(self.targets.len()).max(1);
        blocks(|node| self.degree(node, 0), sources, self.block_size(2 * count + LANES)).map(
            move |block| {
                let has_known = |node: u32| !may_be_known && (node as usize) < self.graph.shape().0;
                let known = self.graph.targets_of(&Vec::from_iter(
                    block.iter().copied().filter(|&it| has_known(it)),
                ))?;
                let mut rows = (0..known.rows()).map(|row| known.band().row(row));
                let sweeps = block.iter().map(|&source| {
                    let known =
                        has_known(source).then(|| rows.next()).flatten().unwrap_or_default();
                    self.sweep_of(known.iter().copied().chain([source]), |_| Top {
                        count,
                        best: Vec::new(),
                        bar: f32::MIN,
                    })
                });
                let tops = self.sweep(block, sweeps.collect(), |top, targets, scores| {
                    top.see(targets, scores)
                })?;
                Ok(tops
                    .into_iter()
                    .zip(block)
                    .map(|(top, &source)| top.finish(self.prior(source, 0)))
                    .collect())
            },
        )
    }
}
