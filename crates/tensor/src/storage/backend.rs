//! The primitives that a device provides. `cpu/` and `cuda/` implement each trait in a file of the
//! same name.
//!
//! Callers check shapes and ids; a backend may trust them. Every output is written in full and
//! never read first, unless its method says otherwise. Work runs on [`Lane::Compute`] unless it
//! takes a lane, and a call may return before its work is done.

use std::sync::Arc;

use crate::base::{Cell, Dropout, Dtype, Error, Precision, Result};
use crate::storage::{Csr, GpuInfo, NodeList, View, ViewMut};

/// What batch norm adds to the variance, as in PyTorch.
pub(crate) const NORM_EPSILON: f32 = 1e-5;

/// Where a matrix is stored. On the CPU, both are the same memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    /// The memory of the device that computes.
    Device,
    /// Pinned host memory, which the device reaches over its bus.
    Host,
}

impl MemoryKind {
    /// The error for a GPU's allocation that did not fit.
    pub(crate) fn full(self, bytes: usize) -> Error {
        let (memory, advice) = match self {
            Self::Device => ("the GPU's memory", ", or history_place=host, or device=cpu"),
            Self::Host => ("the host's pinned memory", ", or device=cpu"),
        };
        Error::OutOfMemory { memory, bytes, advice }
    }
}

/// A queue of work. Work in one lane runs in order; lanes run side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// Kernels.
    Compute,
    /// Rows on their way from the host.
    Pull,
    /// Rows on their way to the host.
    Push,
}

/// A point in a lane.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Event {
    pub lane: Lane,
    pub serial: usize,
}

/// Initialised memory, aligned to at least 16 bytes and released on drop.
pub(crate) trait Allocation: Send + Sync {
    fn address(&self) -> *mut u8;
}

pub(crate) trait Backend:
    Memory
    + RowKernels
    + DtypeKernels
    + PointKernels
    + DenseKernels
    + SparseKernels
    + AttentionKernels
    + NormKernels
    + CellKernels
    + LossKernels
    + RankKernels
    + AdamKernels
{
    fn gpu(&self) -> Option<&GpuInfo>;
    fn precision(&self) -> Precision;
    /// The same processor with other products, if it has instructions for them.
    fn in_precision(&self, precision: Precision) -> Option<Arc<dyn Backend>>;
}

pub(crate) trait Memory: Send + Sync {
    fn allocate(&self, bytes: usize, place: MemoryKind) -> Result<Box<dyn Allocation>>;
    /// The bytes left in a GPU's own memory.
    fn free_bytes(&self) -> Result<Option<usize>>;
    fn upload(&self, from: &[u8], to: ViewMut<u8>) -> Result<()>;
    /// Returns once `to` is filled.
    fn download(&self, from: View<u8>, to: &mut [u8]) -> Result<()>;
    /// The point after the work that `lane` has been given so far.
    fn record(&self, lane: Lane) -> Result<Event>;
    /// Holds back the later work of `lane` until `event` is reached.
    fn wait(&self, lane: Lane, event: Event) -> Result<()>;
    /// Returns once every lane is empty.
    fn synchronize(&self) -> Result<()>;
}

/// Dropout on rows, where row `i` belongs to the node whose original id is `original[nodes[i]]`.
#[derive(Clone, Copy)]
pub(crate) struct Mask<'a> {
    pub dropout: Dropout,
    pub nodes: View<'a, u32>,
    pub original: View<'a, u32>,
}

pub(crate) trait RowKernels {
    fn fill(&self, word: u32, out: ViewMut<u32>) -> Result<()>;
    fn copy(&self, lane: Lane, from: View, out: ViewMut) -> Result<()>;
    /// `out[i] = mask(from[ids[i]])`, or zeros where that row is past the end. No `ids` is 0, 1, ….
    fn gather(
        &self,
        lane: Lane,
        from: View,
        ids: Option<View<u32>>,
        mask: Option<Mask>,
        out: ViewMut,
    ) -> Result<()>;
    /// `table[nodes[i]] = from[i]` for the own nodes. Other rows stay as they are.
    fn scatter(&self, lane: Lane, from: View, nodes: &NodeList, table: ViewMut) -> Result<()>;
    /// `table[ids[i]] += from[i]`, for ascending `ids`.
    fn scatter_add(&self, lane: Lane, from: View, ids: View<u32>, table: ViewMut) -> Result<()>;
    /// `positions[ids[i]] = i`. Other entries stay as they are.
    fn number(&self, ids: View<u32>, positions: ViewMut<u32>) -> Result<()>;
    /// `x = mask(x)`.
    fn drop_out(&self, mask: Mask, x: ViewMut) -> Result<()>;
    /// Copies `count` columns from column `start[0]` of `from` to column `start[1]` of `to`.
    fn copy_columns(&self, from: View, start: [usize; 2], count: usize, to: ViewMut) -> Result<()>;
}

/// For the types other than f32. Packed words travel as floats, which keeps their bits.
pub(crate) trait DtypeKernels {
    fn pack(&self, dtype: Dtype, from: View, out: ViewMut) -> Result<()>;
    /// `out[i]` is the values of `from[ids[i]]`. No `ids` is 0, 1, ….
    fn unpack(&self, dtype: Dtype, from: View, ids: Option<View<u32>>, out: ViewMut) -> Result<()>;
}

/// A function that gives a new `y` from `x`, `y` and a constant `c`. `point.cu` has the same numbers.
#[derive(Clone, Copy)]
pub(crate) enum Map {
    /// ELU(y).
    Elu = 0,
    /// The gradient `y`, taken back through an ELU whose output was `x`.
    EluBackward = 1,
    /// c / x, or 0 where x is 0.
    Reciprocal = 2,
    /// ln(x + 1) / c.
    Amplify = 3,
    /// c / (ln(x + 1) + 1e-5).
    Attenuate = 4,
    /// √x.
    Root = 5,
    /// c on the diagonal, and 0 elsewhere.
    Diagonal = 6,
    /// c x.
    Scale = 7,
    /// eˣ.
    Exp = 8,
    /// 1, or 0 where x is NaN.
    IsNumber = 9,
    /// x, or 0 where it is NaN.
    NanToZero = 10,
}

pub(crate) trait PointKernels {
    /// `y = a · factors · x + b · y`, where `y` is not read if `b` is 0. Each column of `factors`
    /// covers an equal part of a row. An `x` or `factors` of one row serves for every row.
    fn mix(&self, a: f32, factors: Option<View>, x: View, b: f32, y: ViewMut) -> Result<()>;
    /// Without `x`, it is `y`.
    fn map(&self, map: Map, c: f32, x: Option<View>, y: ViewMut) -> Result<()>;
    /// Adds Gaussian noise, drawn from the key of `mask`.
    fn add_noise(&self, mask: Mask, deviation: f32, x: ViewMut) -> Result<()>;
    /// Replaces each row, which is short, with its softmax.
    fn softmax(&self, x: ViewMut) -> Result<()>;
}

pub(crate) trait DenseKernels {
    /// `out = x w + bias`, or `x wᵀ + bias`. If it `adds`, that is added to what `out` holds.
    fn multiply(
        &self,
        x: View,
        w: View,
        transposed: bool,
        bias: Option<View>,
        adds: bool,
        out: ViewMut,
    ) -> Result<()>;
    /// `out = x w`, or `out += x w`, for a few rows and a weight that is used again and again.
    fn multiply_step(&self, x: View, w: View, adds: bool, out: ViewMut) -> Result<()>;
    /// `out = aᵀ b`, for tall `a` and `b`. `sums` are those of the columns of `a`.
    fn contract(&self, a: View, b: View, out: ViewMut, sums: Option<ViewMut>) -> Result<()>;
    fn transpose(&self, x: View, out: ViewMut) -> Result<()>;
    /// `out[i, h]` is the dot product of part `h` of `a[i]` and of `b[i]`, for as many equal parts
    /// as `out` has columns. A `b` of one row serves for every row.
    fn head_dots(&self, a: View, b: View, out: ViewMut) -> Result<()>;
    /// The sum of each column's values, or of their squares.
    fn column_sums(&self, x: View, squared: bool, out: ViewMut) -> Result<()>;
}

/// Dropout on the entries of a sparse matrix whose rows (or, if transposed, columns) are nodes.
#[derive(Clone, Copy)]
pub(crate) struct EntryMask<'a> {
    pub dropout: Dropout,
    pub original: View<'a, u32>,
    pub transposed: bool,
    /// Whether the other index is a node too, so that an entry is an edge.
    pub edges: bool,
}

/// `out[i] = Σ mask(matrix[rows[i], c]) · x[positions[c]]`, over the entries `c` whose
/// position is a row of `x`. No `rows` or `positions` is 0, 1, ….
#[derive(Clone, Copy)]
pub(crate) struct SparseProduct<'a> {
    pub matrix: &'a Csr,
    /// If not, every entry of `matrix` counts as 1.
    pub weighted: bool,
    pub rows: Option<View<'a, u32>>,
    pub positions: Option<View<'a, u32>>,
    pub mask: Option<EntryMask<'a>>,
    pub x: View<'a>,
}

/// What turns the sum of a [`SparseProduct`] into `start[i] + gain · of_rows[i] · sum`, with each
/// term times the factor `of_terms` of its row of `x`.
#[derive(Clone, Copy)]
pub(crate) struct Scaling<'a> {
    /// With a factor. One row serves for every row.
    pub start: Option<(f32, View<'a>)>,
    pub gain: f32,
    pub of_rows: Option<View<'a>>,
    pub of_terms: Option<View<'a>>,
}

impl Scaling<'_> {
    pub const NONE: Self = Self { start: None, gain: 1.0, of_rows: None, of_terms: None };
}

pub(crate) trait SparseKernels {
    fn sparse_multiply(&self, product: SparseProduct, scaling: Scaling, out: ViewMut)
    -> Result<()>;
    /// In place of the sum, the term that is largest after multiplying by `sign`, and the row of `x`
    /// that it came from. Without terms, they are 0 and `u32::MAX`.
    fn extremes(
        &self,
        product: SparseProduct,
        sign: f32,
        out: ViewMut,
        winners: ViewMut<u32>,
    ) -> Result<()>;
    /// The sum of only those values of `x` whose winner is `i`.
    fn extremes_backward(
        &self,
        product: SparseProduct,
        winners: View<u32>,
        out: ViewMut,
    ) -> Result<()>;
}

/// The slope of the leaky ReLU in attention.
pub(crate) const SLOPE: f32 = 0.2;

/// What gives the attention α of target `t` to source `s` in each head, where it is used:
/// `exp(leaky(sources[s] + targets[t]) − leaky(peaks[t] + targets[t])) / sums[t]`. α′ is α times the
/// slope of the leaky ReLU, and k is the factor of dropout.
#[derive(Clone, Copy)]
pub(crate) struct Attention<'a> {
    pub sources: View<'a>,
    pub targets: View<'a>,
    /// Dropout by the target's row, and the sources' nodes. Its column is the source's original id
    /// times the number of heads, plus the head.
    pub dropout: Option<(Mask<'a>, View<'a, u32>)>,
}

/// Sums over each target's sources.
pub(crate) struct Attended<'a> {
    /// Σ α k x.
    pub plain: ViewMut<'a>,
    /// Σ α′ k x.
    pub sloped: Option<ViewMut<'a>>,
    /// For each head: `peaks`, the largest of the sources' scores, which keeps `exp` from
    /// overflowing; `sums`; and Σ α′, which may be left out without `sloped`.
    pub totals: [ViewMut<'a>; 3],
}

/// Part `h` of a row belongs to head `h`. The weights of `product` only tell which edges are dropped.
pub(crate) trait AttentionKernels {
    fn attend(&self, product: SparseProduct, attention: Attention, out: Attended) -> Result<()>;
    /// `product` goes from the targets' gradient g to the sources, whose rows are `x`. `totals` are
    /// `peaks`, `sums` and a number D for each target and head. It gives Σ α k g, and for each head
    /// x · Σ α′ k g and Σ α′ D.
    fn attend_backward(
        &self,
        product: SparseProduct,
        attention: Attention,
        totals: [View; 3],
        x: View,
        out: [ViewMut; 3],
    ) -> Result<()>;
}

/// `weight · ẑ + bias` for each column, with `ẑ = (z − mean) / √(variance + ε)`.
#[derive(Clone, Copy)]
pub(crate) struct Affine<'a> {
    pub mean: View<'a>,
    pub variance: View<'a>,
    pub weight: View<'a>,
    pub bias: View<'a>,
}

pub(crate) trait NormKernels {
    /// The mean and the biased variance of each column of at least one row.
    fn moments(&self, z: View, mean: ViewMut, variance: ViewMut) -> Result<()>;
    /// `out = max(0, norm(z) + skip)`. Without `z`, it is read from `out`.
    fn relu(
        &self,
        z: Option<View>,
        norm: Option<Affine>,
        skip: Option<View>,
        out: ViewMut,
    ) -> Result<()>;
    /// Bit `c % 32` of word `c / 32` of a row tells whether column `c` of `x` is positive.
    fn signs(&self, x: View, out: ViewMut<u32>) -> Result<()>;
    /// Zeroes `grad` where its bit in `signs` is 0.
    fn gate(&self, signs: View<u32>, grad: ViewMut) -> Result<()>;
    /// Applies `mask` to `grad`, and zeroes it where `norm(z) + skip ≤ 0`. It gives the column sums of
    /// the new `grad` and of `grad · ẑ`, which are the gradients of the norm's bias and weight.
    fn relu_backward(
        &self,
        z: View,
        norm: Affine,
        skip: Option<View>,
        mask: Option<Mask>,
        grad: ViewMut,
        sums: [ViewMut; 2],
    ) -> Result<()>;
    /// `grad = weight / σ · (grad − share · (sums[0] + ẑ · sums[1]))`. `share` is one over the
    /// number of rows that the moments came from, or 0 if they are constants.
    fn norm_backward(
        &self,
        z: View,
        norm: Affine,
        sums: [View; 2],
        share: f32,
        grad: ViewMut,
    ) -> Result<()>;
}

/// One step of a recurrent cell on a few sequences, whose products are done. The caller has a thread
/// for each tile of sequences, so these and `multiply_step` start none.
pub(crate) trait CellKernels {
    /// `gates` has the sums but for `bias_hh`, and `state` is the LSTM's c, which moves on, or the
    /// GRU's h. The GRU's h W_hhᵀ is not in `gates` but in `more`.
    ///
    /// For the way back, `gates` gets their values. `more` gets the LSTM's c from before the step,
    /// or in its last two parts the GRU's h − n, and the terms of n that r scales.
    fn cell(
        &self,
        cell: Cell,
        bias_hh: View,
        gates_and_more: [ViewMut; 2],
        state: ViewMut,
        out: ViewMut,
    ) -> Result<()>;
    /// From the gradient of `out` to those of what `gates` and the GRU's `more` held at first. The
    /// gradient of the state before the step replaces the LSTM's `of_c`, and the GRU's `grad`.
    fn cell_backward(
        &self,
        cell: Cell,
        gates_and_more: [ViewMut; 2],
        of_c: ViewMut,
        grad: ViewMut,
    ) -> Result<()>;
}

/// As a label: the node takes no part in the loss. As a prediction: its logits are not finite.
pub const NO_CLASS: u32 = u32::MAX;

/// A loss of one output x and its target y.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryLoss {
    /// −y ln σ(x) − (1 − y) ln σ(−x), computed as max(x, 0) − x y + ln(1 + exp(−|x|)).
    BinaryCrossEntropy,
    /// (x − y)².
    SquaredError,
}

pub(crate) trait LossKernels {
    /// The cross-entropy of row `i` with class `labels[nodes[i]]`, and `scale` times its gradient.
    /// Both are zero where the label is no column.
    fn cross_entropy(
        &self,
        logits: View,
        nodes: View<u32>,
        labels: View<u32>,
        scale: f32,
        losses: ViewMut,
        grad: ViewMut,
    ) -> Result<()>;
    /// The sum of `loss` over row `i` and row `nodes[i]` of `targets`, and `scale` times its
    /// gradient. An entry whose target is NaN adds to neither.
    fn entry_loss(
        &self,
        loss: EntryLoss,
        outputs: View,
        nodes: View<u32>,
        targets: View,
        scale: f32,
        losses_and_grad: [ViewMut; 2],
    ) -> Result<()>;
    /// Replaces row `i` with `weights[i]` times its softmax, and gives that weight times ln Σ eˣ as its
    /// loss. Its column `skipped[i]`, if there is one, takes no part.
    fn log_sum_exp(
        &self,
        skipped: View<u32>,
        weights: View,
        logits: ViewMut,
        losses: ViewMut,
    ) -> Result<()>;

    /// The first largest column of each row, or `NO_CLASS` if the row is not finite.
    fn argmax(&self, logits: View, out: ViewMut<u32>) -> Result<()>;
}

pub(crate) trait RankKernels {
    /// The largest value of each row, which is short.
    fn peaks(&self, x: View, out: ViewMut) -> Result<()>;
    /// Adds to `counts[i]` the number of values in row `rows[i]` that are greater than `bars[i]`. The
    /// `rows` do not descend. It may reorder the values of a row.
    fn count_above(
        &self,
        x: ViewMut,
        rows: View<u32>,
        bars: View,
        counts: ViewMut<u32>,
    ) -> Result<()>;
}

/// The numbers of one Adam step that are the same for all of a tensor.
#[derive(Clone, Copy)]
pub(crate) struct AdamStep<'a> {
    /// β₁ and β₂, each with 1 − β.
    pub betas: [[f32; 2]; 2],
    /// The learning rate over 1 − β₁ᵗ.
    pub rate: f32,
    /// 1 / √(1 − β₂ᵗ).
    pub correction: f32,
    pub decay: f32,
    /// What the gradient is multiplied by.
    pub scale: f32,
    /// The squared norm of all gradients together, 1 × 1, if they are clipped to `max_norm`.
    pub squared_norm: Option<View<'a>>,
    pub max_norm: f32,
}

pub(crate) trait AdamKernels {
    /// Updates the weights and their two moments in place, with PyTorch's default ε.
    fn adam(&self, step: AdamStep, grad: View, moments: [ViewMut; 2], w: ViewMut) -> Result<()>;
}
