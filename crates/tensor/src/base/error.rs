/// What can go wrong while computing.
#[derive(Clone, Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message is its variant's documentation")]
pub enum Error {
    #[error("{op}: {rule}")]
    Shape { op: &'static str, rule: String },

    #[error(
        "{memory} is full: {} MiB more were needed. Use smaller batches (raise num_parts or lower \
         batch_size) or a narrower model{advice}",
        bytes.div_ceil(1 << 20)
    )]
    OutOfMemory { memory: &'static str, bytes: usize, advice: &'static str },

    #[error(
        "the scratch files in {folder} failed: {cause}. If that disk is full, make room or set \
         HALOGRAPH_CACHE to a folder on another"
    )]
    Scratch { folder: String, cause: String },

    #[error("{0}")]
    NoGpu(String),

    #[error(
        "NVIDIA's library {library} was not found. Install it with `pip install {package}` in the \
         active Python environment, or add its folder to LD_LIBRARY_PATH, or use device=cpu"
    )]
    MissingLibrary { library: &'static str, package: &'static str },

    #[error(
        "the NVIDIA driver supports CUDA {driver}, and {needed} or later is needed. Update the \
         driver, or use device=cpu"
    )]
    OldDriver { driver: String, needed: &'static str },

    #[error(
        "the GPU failed its self-check: its {what} differs from the CPU's by {error:.1e}, so \
         nothing is computed on it. Use device=cpu, and report this with the output of \
         `halograph info cuda`"
    )]
    SelfCheck { what: &'static str, error: f32 },

    #[error("the GPU failed in {call}: {cause}")]
    Gpu { call: &'static str, cause: String },

    #[error("cannot start a thread: {0}")]
    Threads(String),

    #[error("rank {rank}: {cause}")]
    Rank { rank: usize, cause: String },
}

impl Error {
    pub(crate) fn scratch(folder: &std::path::Path, cause: impl ToString) -> Self {
        Self::Scratch { folder: folder.display().to_string(), cause: cause.to_string() }
    }
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns an [`Error::Shape`] unless the rule holds.
macro_rules! ensure {
    ($holds:expr, $op:literal, $($rule:tt)+) => {
        if !$holds {
            return Err($crate::base::Error::Shape { op: $op, rule: format!($($rule)+) });
        }
    };
}
pub(crate) use ensure;
