//! Each source's best targets.

use halograph_tensor::Sieve;

use super::{Ranker, blocks};
use crate::base::Result;

/// Targets with their scores, from the best. Of equal scores, the lower node comes first.
pub(crate) type Best = Vec<(u32, f32)>;

struct Top<'a> {
    count: usize,
    best: Best,
    /// No lower score can be among them.
    bar: f32,
    /// The targets whose scores it sees.
    band: &'a [u32],
}

impl Sieve for Top<'_> {
    fn bar(&self) -> f32 {
        self.bar
    }

    fn see(&mut self, first: usize, scores: &[f32]) {
        for (&target, &score) in self.band[first..].iter().zip(scores) {
            if score >= self.bar {
                self.best.push((target, score));
                if self.best.len() == 2 * self.count {
                    self.bar = self.best.select_nth_unstable_by(self.count - 1, order).1.1;
                    self.best.truncate(self.count);
                }
            }
        }
    }
}

impl Top<'_> {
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
        blocks(|node| self.degree(node, 0), sources, self.block_size(2 * count)).map(move |block| {
            let has_known = |node: u32| !may_be_known && (node as usize) < self.graph.shape().0;
            let known = self
                .graph
                .targets_of(&Vec::from_iter(block.iter().copied().filter(|&it| has_known(it))))?;
            let mut rows = (0..known.rows()).map(|row| known.band().row(row));
            let excluded = Vec::from_iter(block.iter().map(|&source| {
                let known = has_known(source).then(|| rows.next()).flatten().unwrap_or_default();
                self.places_of(known.iter().copied().chain([source]))
            }));
            let blank = |_| Top { count, best: Vec::new(), bar: f32::MIN, band: &[] };
            let mut tops = Vec::from_iter(block.iter().map(blank));
            self.sweep(block, &excluded, |band, products| {
                tops.iter_mut().for_each(|top| top.band = band);
                Ok(products.sift(count, &mut tops)?)
            })?;
            Ok(tops
                .into_iter()
                .zip(block)
                .map(|(top, &source)| top.finish(self.prior(source, 0)))
                .collect())
        })
    }
}
