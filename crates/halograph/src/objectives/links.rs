//! The objective of `task=link` and `task=embed`: the score of a pair, and the metrics of a ranking.
//!
//! ```text
//! score(u, v) = zᵤ·zᵥ / temperature + popularity · (ln(1 + dᵤ) + ln(1 + dᵥ))
//! ```
//!
//! z is a model's output, of length 1, and d is a degree. Training takes the softmax of that score over
//! the targets, so z has to learn only what popularity does not explain.

use halograph_tensor::count_above;

use super::Metric;

/// Scores this near are equal, so that rounding alone never puts an edge ahead.
const TIE: f32 = 1e-4;

#[derive(Clone, Copy)]
pub(crate) struct PairScore {
    /// One over the temperature.
    pub scale: f32,
    pub popularity: f32,
}

impl PairScore {
    pub const COSINE: Self = Self { scale: 1.0, popularity: 0.0 };

    /// What an end of this `degree` adds.
    pub fn prior(self, degree: u32) -> f32 {
        self.popularity * (degree as f32).ln_1p()
    }
}

/// Where the held-out edges of one source stand among the targets that it is not linked to.
pub(crate) struct Standing {
    /// Of the edges, from the highest.
    scores: Vec<f32>,
    /// For each, twice the other targets that score higher, plus those that score the same.
    ahead: Vec<i64>,
    others: usize,
}

impl Standing {
    pub fn new(mut scores: Vec<f32>, others: usize) -> Self {
        scores.sort_unstable_by(|a, b| b.total_cmp(a));
        Self { ahead: vec![0; scores.len()], scores, others }
    }

    /// What to compare the other targets' scores with: two for each edge.
    pub fn bars(&self) -> Vec<f32> {
        self.scores.iter().flat_map(|own| [own + TIE, own - TIE]).collect()
    }

    /// Counts some other targets, of which so many are `above` each bar.
    pub fn see_counts(&mut self, above: &[u32]) {
        for (ahead, above) in self.ahead.iter_mut().zip(above.chunks(2)) {
            *ahead += i64::from(above[0]) + i64::from(above[1]);
        }
    }

    /// Counts the `scores` of some other targets, where −∞ is none. It may reorder them.
    pub fn see(&mut self, scores: &mut [f32]) {
        let mut above = vec![0; 2 * self.scores.len()];
        count_above(scores, &self.bars(), &mut above);
        self.see_counts(&above);
    }

    /// Counts so many other targets of one `score`, or takes them back.
    pub fn see_many(&mut self, score: f32, count: i64) {
        for (&own, ahead) in self.scores.iter().zip(&mut self.ahead) {
            *ahead += count * (i64::from(score > own + TIE) + i64::from(score >= own - TIE));
        }
    }
}

/// The sums of recall, NDCG and reciprocal rank, and their sources; those of ROC AUC, and its edges.
#[derive(Clone, Copy, Default)]
pub(crate) struct RankSums(pub [f64; 6]);

impl RankSums {
    /// An edge stands in the middle of the targets that it ties with.
    pub fn add(&mut self, Standing { ahead, others, .. }: &Standing, cutoff: usize) {
        let [recall, ndcg, reciprocal, sources, area, edges] = &mut self.0;
        let ranks = Vec::from_iter(
            ahead.iter().zip(1..).map(|(&ahead, own)| own + (ahead as usize).div_ceil(2)),
        );
        let gain = |rank: usize| (rank as f64 + 1.0).log2().recip();
        let hits = || ranks.iter().copied().filter(|&rank| rank <= cutoff);
        *recall += hits().count() as f64 / ranks.len() as f64;
        *ndcg +=
            hits().map(gain).sum::<f64>() / (1..=ranks.len().min(cutoff)).map(gain).sum::<f64>();
        *reciprocal += (ranks[0] as f64).recip();
        *sources += 1.0;
        for &ahead in ahead.iter().filter(|_| *others > 0) {
            *area += 1.0 - ahead as f64 / (2 * others) as f64;
            *edges += 1.0;
        }
    }

    pub fn sources(&self) -> usize {
        self.0[3] as usize
    }

    /// One of [`Metric::OF_LINKS`].
    pub fn score(&self, metric: Metric) -> Option<f64> {
        let [recall, ndcg, reciprocal, sources, area, edges] = self.0;
        let (sum, count) = match metric {
            Metric::Recall => (recall, sources),
            Metric::Ndcg => (ndcg, sources),
            Metric::Mrr => (reciprocal, sources),
            _ => (area, edges),
        };
        (count > 0.0).then(|| sum / count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scores(standings: &[Standing], cutoff: usize) -> [f64; 4] {
        let mut sums = RankSums::default();
        standings.iter().for_each(|standing| sums.add(standing, cutoff));
        Metric::OF_LINKS.map(|metric| sums.score(metric).unwrap())
    }

    #[test]
    fn the_metrics_are_those_of_a_calculation_by_hand() {
        // The first source's edges are second and fifth of six, and the other's is first of three.
        let mut first = Standing::new(vec![0.2, 0.8], 4);
        first.see(&mut [0.9, 0.5, f32::NEG_INFINITY]);
        first.see(&mut [0.1, 0.3]);
        let mut second = Standing::new(vec![3.0], 2);
        second.see_many(1.0, 2);
        let gain = 1.0 / 3f64.log2();
        let expected =
            [(0.5 + 1.0) / 2.0, (gain / (1.0 + gain) + 1.0) / 2.0, 0.75, (0.75 + 0.25 + 1.0) / 3.0];
        for (found, expected) in scores(&[first, second], 3).into_iter().zip(expected) {
            assert!((found - expected).abs() < 1e-12, "{found} is not {expected}");
        }
    }

    #[test]
    fn equal_scores_are_at_chance_however_many_edges_there_are() {
        for edges in [1, 100] {
            let mut standing = Standing::new(vec![10.000_001; edges], 100);
            standing.see(&mut [10.0; 100]);
            assert_eq!(scores(&[standing], 20), [0.0, 0.0, 1.0 / 51.0, 0.5]);
        }
    }
}
