//! The number of different values in a column, in little memory and whatever their order.

/// Up to so many are counted exactly. More are estimated, within about an eighth.
const KEPT: usize = 64;

/// The smallest hashes that were seen, ascending (Bar-Yossef et al. 2002).
#[derive(Clone, Default)]
pub(crate) struct Distinct(Vec<u32>);

impl Distinct {
    #[inline]
    pub fn add(&mut self, hash: u64) {
        let hash = (hash >> 32) as u32;
        if self.0.get(KEPT - 1).is_none_or(|&largest| hash < largest)
            && let Err(at) = self.0.binary_search(&hash)
        {
            self.0.truncate(KEPT - 1);
            self.0.insert(at, hash);
        }
    }

    pub fn exact(&self) -> Option<u64> {
        (self.0.len() < KEPT).then_some(self.0.len() as u64)
    }

    pub fn estimate(&self) -> u64 {
        let from_spacing = || ((KEPT as u64 - 1) << 32) / u64::from(self.0[KEPT - 1]);
        self.exact().unwrap_or_else(|| from_spacing().max(KEPT as u64))
    }
}
