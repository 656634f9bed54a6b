//! The kernels' sources, in the sets that are compiled and checked together.

/// What every set starts with. NVRTC has no headers of its own, so nothing is included.
pub(super) const PRELUDE: &str = concat!(include_str!("common.cuh"), include_str!("product.cuh"));

/// Kernels that a job needs all or none of. A set is compiled when one of them is first launched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum KernelSet {
    /// Those that are in no other.
    Common,
    /// Attention over neighbours, and their largest or smallest values, which that needs too.
    Attention,
    /// The cells of recurrent layers.
    Cells,
    /// Tables of a smaller type than f32.
    Packing,
}

impl KernelSet {
    #[allow(missing_docs)]
    pub const ALL: [Self; 4] = [Self::Common, Self::Attention, Self::Cells, Self::Packing];

    pub(super) fn source(self) -> &'static str {
        match self {
            Self::Common => concat!(
                include_str!("rows.cu"),
                include_str!("point.cu"),
                include_str!("dense.cu"),
                include_str!("sparse.cu"),
                include_str!("norm.cu"),
                include_str!("loss.cu"),
                include_str!("rank.cu"),
                include_str!("adam.cu"),
            ),
            Self::Attention => concat!(include_str!("extremes.cu"), include_str!("attention.cu")),
            Self::Cells => include_str!("cell.cu"),
            Self::Packing => include_str!("dtype.cu"),
        }
    }

    /// The names of its kernels.
    pub fn kernels(self) -> impl Iterator<Item = &'static str> {
        let name = |line: &'static str| Some(line.strip_prefix("KERNEL ")?.split_once('(')?.0);
        self.source().lines().filter_map(name)
    }

    /// The one that has this `kernel`.
    pub fn of(kernel: &str) -> Self {
        let has_it = |set: &Self| set.kernels().any(|name| name == kernel);
        Self::ALL.into_iter().find(has_it).expect("every kernel is in a set")
    }
}
