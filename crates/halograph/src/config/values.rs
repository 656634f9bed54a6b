//! The values of the settings that choose among words.

/// Where a batch's halo rows come from, and where their gradients go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// From the histories. Their gradients are dropped.
    Gas,
    /// From the histories. Their gradients wait for their owner's next batch.
    Deferred,
    /// They are fresh, since all batches finish a layer before the next starts, and so backwards.
    Exact,
    /// The one batch is the whole graph, so there is no halo.
    Full,
}

/// Where a run on a GPU stores its histories.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HistoryPlace {
    Auto,
    Device,
    Host,
}

/// A value of the setting `jk`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Jump {
    Cat,
    Max,
    Lstm,
}

/// A factor from a node's in-degree d, and from δ, the mean of ln(d + 1) in the training graph.
/// Where δ is 0, all are 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scaler {
    Identity,
    /// ln(d + 1) / δ.
    Amplification,
    /// δ / (ln(d + 1) + 1e-5).
    Attenuation,
}

/// How much work `model=auto` may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effort {
    Quick,
    Normal,
    High,
}
