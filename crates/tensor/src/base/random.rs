//! Counter-based random numbers. `cuda/common.cuh` has the same functions.

/// Names a stream of random numbers. Equal keys give equal numbers on every backend.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(pub(crate) u64);

impl Key {
    /// The root of everything that is drawn from `seed`.
    pub fn new(seed: u64) -> Self {
        Self(0x6861_6c6f).child(seed)
    }

    /// An independent stream: output number `index` of SplitMix64 started at this key.
    #[inline(always)]
    pub fn child(self, index: u64) -> Self {
        let step = index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut z = self.0.wrapping_add(step);
        z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        Self(z ^ (z >> 31))
    }

    /// A seed for another generator.
    pub fn seed(self) -> u64 {
        self.0
    }

    /// 32 random bits. Only 32-bit arithmetic depends on `index`, so a loop over it vectorises.
    #[inline(always)]
    pub(crate) fn bits(self, index: u32) -> u32 {
        let mut x = (self.0 as u32).wrapping_add(index.wrapping_mul(0x9e37_79b9));
        x = (x ^ (x >> 16)).wrapping_mul(0x21f0_aaad) ^ (self.0 >> 32) as u32;
        (x ^ (x >> 15)).wrapping_mul(0x735a_2d97)
    }

    /// A standard normal number, by Box and Muller's method.
    #[inline(always)]
    pub(crate) fn normal(self, index: u32) -> f32 {
        let [u, v] =
            [0, 1].map(|i| ((self.bits(2 * index + i) >> 8) + 1) as f32 / (1 << 24) as f32);
        (-2.0 * u.ln()).sqrt() * (std::f32::consts::TAU * v).cos()
    }

    /// A number that is uniform in [-1, 1).
    pub fn symmetric(self, index: u64) -> f32 {
        (self.child(index).0 >> 40) as f32 / (1 << 23) as f32 - 1.0
    }
}

/// One application of dropout. Whether a value is kept depends on the key, the node's original id
/// and the column, so no mask is stored and the partition does not matter.
#[derive(Clone, Copy, Debug)]
pub struct Dropout {
    pub(crate) key: Key,
    pub(crate) threshold: u32,
    pub(crate) scale: f32,
}

impl Dropout {
    /// Zeroes values with probability `p`, and scales the others by 1 / (1 − `p`).
    pub fn new(p: f32, key: Key) -> Self {
        Self {
            key,
            threshold: (f64::from(p) * 2f64.powi(32)) as u32,
            scale: if p < 1.0 { 1.0 / (1.0 - p) } else { 0.0 },
        }
    }

    /// The key of the row whose node has this original id.
    #[inline(always)]
    pub(crate) fn row(&self, node: u32) -> Key {
        self.key.child(node.into())
    }

    /// What the value in `column` of that row is multiplied by.
    #[inline(always)]
    pub(crate) fn factor(&self, row: Key, column: u32) -> f32 {
        // Written as a choice, this becomes a branch in scalar code, and one that is never foreseen.
        let kept = u32::from(row.bits(column) >= self.threshold);
        f32::from_bits(self.scale.to_bits() & kept.wrapping_neg())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn children_are_the_reference_outputs_of_splitmix64() {
        assert_eq!(Key(0).child(0).0, 0xe220_a839_7b1d_cdaf);
        assert_eq!(Key(0).child(1).0, 0x6e78_9e6a_a1b9_65f4);
    }

    #[test]
    fn values_are_dropped_at_the_rate_and_independently_of_their_neighbours() {
        let kept = |site, node, column| {
            let dropout = Dropout::new(0.3, Key::new(1).child(site));
            dropout.factor(dropout.row(node), column) != 0.0
        };
        let rate = |holds: &dyn Fn(u32, u32) -> bool| {
            (0..1 << 18).filter(|i| holds(i / 256, i % 256)).count() as f64 / f64::from(1 << 18)
        };
        // One standard deviation of each rate is below 0.001.
        assert!((rate(&|n, c| kept(0, n, c)) - 0.7).abs() < 0.004);
        for (site, node, column) in [(1, 0, 0), (0, 1, 0), (0, 0, 1), (0, 0, 2), (0, 0, 64)] {
            let both = rate(&|n, c| kept(0, n, c) && kept(site, n + node, c + column));
            assert!((both - 0.49).abs() < 0.004, "{both} at offset {site}, {node}, {column}");
        }
    }
}
