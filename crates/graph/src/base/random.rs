//! SplitMix64 (Steele et al. 2014), written out so that a seed means the same for ever.

const GAMMA: u64 = 0x9e37_79b9_7f4a_7c15;

/// Keeps apart the uses of one seed.
pub(crate) enum RandomStream {
    Batches = 1,
    Split = 2,
    Demo = 3,
    Partition = 4,
    Benchmark = 5,
    HeldOut = 6,
}

pub(crate) struct Random(u64);

impl Random {
    pub fn new(seed: u64, site: RandomStream, step: u64) -> Self {
        Self([seed, site as u64, step].iter().fold(0, |state, key| Self(state ^ key).next()))
    }

    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(GAMMA);
        mix(self.0)
    }

    pub fn word(&mut self) -> u32 {
        (self.next() >> 32) as u32
    }

    /// Uniform in `0..bound`, to within `bound` / 2⁶⁴.
    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.next()) * bound as u128) >> 64) as usize
    }

    /// Mean 0, variance 1, and nearly normal. Sums round alike everywhere; logarithms do not.
    pub fn noise(&mut self) -> f32 {
        let sum: usize = (0..12).map(|_| self.below(1 << 16)).sum();
        sum as f32 / 65536.0 - 6.0
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}

/// A bijection in which every bit of the input reaches every bit of the output.
pub(crate) fn mix(z: u64) -> u64 {
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stream_is_that_of_the_reference_splitmix64() {
        let mut random = Random(1_234_567);
        let expected =
            [6_457_827_717_110_365_317, 3_203_168_211_198_807_973, 9_817_491_932_198_370_423];
        assert_eq!(expected.map(|_| random.next()), expected);
    }
}
