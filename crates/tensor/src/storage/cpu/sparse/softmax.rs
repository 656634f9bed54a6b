//! The attention of each term of a tile, in all heads at once.
//!
//! The loops are short and many, so that the processor has several terms' reads under way.

use std::array::from_fn;
use std::hint::select_unpredictable;

use super::terms::Terms;
use crate::storage::View;
use crate::storage::backend::{Attention, SLOPE};
use crate::storage::cpu::paged;
use crate::storage::cpu::point::exp;

/// Heads that come in fours take one short vector for each term.
pub(super) const GROUP: usize = 4;

/// Term after term, each with its heads. Methods take `H` of those at a time.
#[derive(Default)]
pub(super) struct Softmax {
    /// α, and α′.
    pub weights: [Vec<f32>; 2],
    /// The original id of each term's node.
    names: Vec<u32>,
}

#[inline(always)]
fn in_groups<const H: usize>(view: View<'_>) -> &[[f32; H]] {
    view.host().as_chunks().0
}

/// The exponent of α before it is divided by the sum, and the slope.
#[inline(always)]
fn scored<const H: usize>(source: [f32; H], target: [f32; H], peak: [f32; H]) -> [[f32; H]; 2] {
    let leaky = |score: f32| select_unpredictable(score > 0.0, score, SLOPE * score);
    [
        from_fn(|h| leaky(source[h] + target[h]) - leaky(peak[h] + target[h])),
        from_fn(|h| select_unpredictable(source[h] + target[h] > 0.0, 1.0, SLOPE)),
    ]
}

impl Softmax {
    /// For the targets from row `first`. It fills their `peaks`, `sums` and `slopes`.
    #[inline(always)]
    pub fn of_targets<const H: usize>(
        &mut self,
        attention: &Attention,
        (first, terms): (usize, &Terms),
        totals: [&mut [f32]; 3],
    ) {
        let [sources, targets] = [attention.sources, attention.targets].map(in_groups::<H>);
        let [peaks, sums, slopes] = totals.map(|total| total.as_chunks_mut::<H>().0);
        let groups = attention.sources.cols / H;
        let [plain, sloped] = self.sized::<H>(terms, groups);
        for group in 0..groups {
            for (term, &source) in terms.sources[..terms.weights.len()].iter().enumerate() {
                plain[term * groups + group] = sources[source as usize * groups + group];
            }
        }
        for (at, peak) in peaks.iter_mut().enumerate() {
            let places = terms.row(at / groups).map(|term| term * groups + at % groups);
            *peak = places.clone().fold([f32::MIN; H], |peak, place| {
                from_fn(|h| if plain[place][h] > peak[h] { plain[place][h] } else { peak[h] })
            });
            let target = targets[first * groups + at];
            let peak = *peak;
            for place in places {
                [plain[place], sloped[place]] = scored(plain[place], target, peak);
            }
        }
        plain.as_flattened_mut().iter_mut().for_each(|value| *value = exp(*value));
        for (at, (sum, slopes)) in sums.iter_mut().zip(slopes).enumerate() {
            let places = terms.row(at / groups).map(|term| term * groups + at % groups);
            *sum =
                places.clone().fold([0.0; H], |sum, place| from_fn(|h| sum[h] + plain[place][h]));
            let (sum, mut total) = (*sum, [0.0; H]);
            for place in places {
                let weight: [f32; H] = from_fn(|h| plain[place][h] / sum[h]);
                let slope: [f32; H] = from_fn(|h| sloped[place][h] * weight[h]);
                plain[place] = weight;
                sloped[place] = slope;
                total = from_fn(|h| total[h] + slope[h]);
            }
            *slopes = total;
        }
        self.drop_out::<H>(attention, (first, terms), false);
    }

    /// For the sources from row `first`. It fills their `out` with Σ α′ `dots`.
    #[inline(always)]
    pub fn of_sources<const H: usize>(
        &mut self,
        attention: &Attention,
        (first, terms): (usize, &Terms),
        [peaks, sums, dots]: [View; 3],
        out: &mut [f32],
    ) {
        let [sources, targets, peaks, sums, dots] =
            [attention.sources, attention.targets, peaks, sums, dots].map(in_groups::<H>);
        let groups = attention.sources.cols / H;
        let out = out.as_chunks_mut::<H>().0;
        let [plain, sloped] = self.sized::<H>(terms, groups);
        let places = |at: usize| {
            let row = terms.row(at / groups);
            let group = at % groups;
            let targets = row.clone().zip(&terms.sources[row]);
            targets.map(move |(term, &target)| [term, target as usize].map(|i| i * groups + group))
        };
        for (at, &source) in sources[first * groups..][..out.len()].iter().enumerate() {
            for [place, target] in places(at) {
                [plain[place], sloped[place]] = scored(source, targets[target], peaks[target]);
            }
        }
        plain.as_flattened_mut().iter_mut().for_each(|value| *value = exp(*value));
        for (at, out) in out.iter_mut().enumerate() {
            let mut total = [0.0; H];
            for [place, target] in places(at) {
                let weight: [f32; H] = from_fn(|h| plain[place][h] / sums[target][h]);
                let slope: [f32; H] = from_fn(|h| sloped[place][h] * weight[h]);
                plain[place] = weight;
                sloped[place] = slope;
                total = from_fn(|h| total[h] + slope[h] * dots[target][h]);
            }
            *out = total;
        }
        self.drop_out::<H>(attention, (first, terms), true);
    }

    #[inline(always)]
    fn sized<const H: usize>(&mut self, terms: &Terms, groups: usize) -> [&mut [[f32; H]]; 2] {
        paged::touched_rows(terms.sources.iter().copied(), 4 * H * groups);
        self.weights.each_mut().map(|weights| {
            weights.resize(terms.weights.len() * groups * H, 0.0);
            weights.as_chunks_mut().0
        })
    }

    /// If `transposed`, the tile's rows are sources.
    #[inline(always)]
    fn drop_out<const H: usize>(
        &mut self,
        attention: &Attention,
        (first, terms): (usize, &Terms),
        transposed: bool,
    ) {
        let Some((mask, sources)) = attention.dropout else { return };
        let dropout = mask.dropout;
        let original = mask.original.host();
        let heads = attention.sources.cols;
        let [own, others] =
            if transposed { [sources, mask.nodes] } else { [mask.nodes, sources] }.map(View::host);
        let name = |nodes: &[u32], row: usize| original[nodes[row] as usize];
        let listed = &terms.sources[..terms.weights.len()];
        self.names.clear();
        self.names.extend(listed.iter().map(|&row| name(others, row as usize)));
        let [plain, sloped] = self.weights.each_mut().map(|all| all.as_chunks_mut::<H>().0);
        for i in 0..terms.ends.len() - 1 {
            let own = name(own, first + i);
            let own_key = dropout.row(own);
            for (term, &other) in terms.row(i).zip(&self.names[terms.row(i)]) {
                let (key, source) =
                    if transposed { (dropout.row(other), own) } else { (own_key, other) };
                for (group, place) in (term * (heads / H)..).take(heads / H).enumerate() {
                    let column = source.wrapping_mul(heads as u32).wrapping_add((group * H) as u32);
                    let factors: [f32; H] =
                        from_fn(|h| dropout.factor(key, column.wrapping_add(h as u32)));
                    plain[place] = from_fn(|h| plain[place][h] * factors[h]);
                    sloped[place] = from_fn(|h| sloped[place][h] * factors[h]);
                }
            }
        }
    }
}
