//! One row of numbers for each node.

use std::hash::Hasher;

use bytemuck::cast_slice;
use twox_hash::XxHash3_64;

use super::band::Band;
use super::csr::Csr;
use super::rows::{SparseRows, ascending};
use super::scaling::Scaling;
use crate::base::{Destination, MemoryBudget, Progress, Result, Values, pieces};

/// What the files of the features are called.
pub(crate) const FEATURES: &str = "features";
pub(crate) const MAX_WIDTH: usize = 1 << 24;
pub(crate) const DEGREE_BUCKETS: usize = 32;
/// The bytes of dense rows that are handled at a time: few enough to stay in cache.
pub(crate) const DENSE_BAND: usize = 1 << 18;

/// Features in memory.
#[derive(Clone, Debug, PartialEq)]
pub enum Features {
    /// Every value is stored.
    Dense {
        /// Values in a row.
        width: usize,
        /// Row-major.
        values: Vec<f32>,
    },
    /// Zeros are left out.
    Sparse(Csr),
}

/// A data set's features, in memory or in files. They are kept as read, and scaled as they are gathered.
#[derive(Clone, Debug)]
pub struct FeatureRows {
    pub(crate) form: Form,
    scaling: Scaling,
    /// Whether sparse rows are gathered as dense ones.
    spreads: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Form {
    Dense { width: usize, values: Values<f32> },
    Sparse(SparseRows),
}

impl Features {
    /// Values in a row.
    pub fn width(&self) -> usize {
        match self {
            Self::Dense { width, .. } => *width,
            Self::Sparse(matrix) => matrix.width,
        }
    }

    /// Checks that there is a row of finite values for each node.
    pub(crate) fn check(&self, nodes: usize) -> Result<(), String> {
        let width = self.width();
        check_width(width)?;
        match self {
            Self::Dense { values, .. } if values.len() % width != 0 => {
                Err(format!("{} values do not make whole rows of {width}", values.len()))
            }
            Self::Dense { values, .. } => {
                check_rows(values.len() / width, nodes)?;
                check_finite(values, 0, width)
            }
            Self::Sparse(matrix) if !matrix.is_well_formed() => {
                Err("is not a valid CSR matrix with ascending columns in each row".into())
            }
            Self::Sparse(matrix) => {
                check_rows(matrix.rows(), nodes)?;
                let entry = matrix.entries().find(|(.., value)| !value.is_finite());
                entry.map_or(Ok(()), |(row, column, value)| {
                    Err(not_finite(row as usize, column as usize, value))
                })
            }
        }
    }
}

impl From<Features> for FeatureRows {
    fn from(features: Features) -> Self {
        Self::new(match features {
            Features::Dense { width, values } => {
                Form::Dense { width, values: Values::Memory(values) }
            }
            Features::Sparse(matrix) => Form::Sparse(matrix.into()),
        })
    }
}

impl FeatureRows {
    pub(crate) fn new(form: Form) -> Self {
        Self { form, scaling: Scaling::None, spreads: false }
    }

    /// One-hot in-degree.
    pub(crate) fn from_degrees(edges: &SparseRows) -> Self {
        Self::from(Features::Sparse(Csr {
            offsets: (0..=edges.rows() as u64).collect(),
            columns: edges
                .offsets()
                .windows(2)
                .map(|ends| degree_bucket(ends[1] - ends[0]))
                .collect(),
            values: None,
            width: DEGREE_BUCKETS,
        }))
    }

    /// The number of nodes.
    pub fn rows(&self) -> usize {
        match &self.form {
            Form::Dense { width, values } => (values.len() / *width as u64) as usize,
            Form::Sparse(matrix) => matrix.rows(),
        }
    }

    /// Values in a row.
    pub fn width(&self) -> usize {
        match &self.form {
            Form::Dense { width, .. } => *width,
            Form::Sparse(matrix) => matrix.width(),
        }
    }

    /// Whether every value is stored, and in a file.
    pub fn is_dense_file(&self) -> bool {
        matches!(self.form, Form::Dense { values: Values::File(..), .. })
    }

    /// Whether zeros are left out, and scaling leaves them zero.
    pub fn is_sparse(&self) -> bool {
        self.sparse().is_some()
    }

    /// The rows before scaling, if this [`is_sparse`](Self::is_sparse).
    pub fn sparse(&self) -> Option<&SparseRows> {
        match &self.form {
            Form::Sparse(matrix) if self.scaling.keeps_zeros() && !self.spreads => Some(matrix),
            _ => None,
        }
    }

    /// The size of all rows once they are gathered.
    pub fn bytes(&self) -> u64 {
        match (self.sparse(), &self.scaling) {
            (Some(matrix), Scaling::None) => matrix.bytes(),
            (Some(matrix), _) => 8 * (matrix.offsets().len() as u64 + matrix.entries()),
            (None, _) => 4 * self.rows() as u64 * self.width() as u64,
        }
    }

    /// The memory that this holds now.
    pub fn resident_bytes(&self) -> usize {
        match &self.form {
            Form::Dense { values, .. } => values.resident_bytes(),
            Form::Sparse(matrix) => matrix.resident_bytes(),
        }
    }

    /// From now on, scales by `scaling`, in place of any earlier one.
    pub fn scale(&mut self, scaling: &Scaling) {
        self.scaling = scaling.clone();
    }

    /// How rows are scaled as they are gathered.
    pub fn scaling(&self) -> &Scaling {
        &self.scaling
    }

    /// From now on, gives dense rows however they are stored.
    pub fn make_dense(&mut self) {
        self.spreads = true;
    }

    /// The scaled rows of the user's `ids`, sparse where they can be.
    pub fn gather(&self, ids: &[u32]) -> Result<Features> {
        if self.is_sparse() {
            return self.gather_sparse(ids).map(Features::Sparse);
        }
        let mut values = vec![0.0; ids.len() * self.width()];
        self.gather_dense(ids, &mut values)?;
        Ok(Features::Dense { width: self.width(), values })
    }

    /// Writes the scaled rows of the user's `ids` to `out`. Rows that are near in a file share a read.
    pub fn gather_dense(&self, ids: &[u32], out: &mut [f32]) -> Result<()> {
        let width = self.width();
        assert_eq!(out.len(), ids.len() * width, "there must be one row for each id");
        let put = |from: &[f32], to: &mut [f32]| {
            to.copy_from_slice(from);
            self.scaling.apply(to);
        };
        match &self.form {
            Form::Dense { values: Values::Memory(values), .. } => {
                for (&id, to) in ids.iter().zip(out.chunks_mut(width)) {
                    put(&values[id as usize * width..][..width], to);
                }
            }
            Form::Dense { values: Values::File(file, _), .. } => {
                let order = ascending(ids);
                let spans = order.iter().map(|&at| {
                    let start = u64::from(ids[at as usize]) * width as u64;
                    (at as usize, start..start + width as u64)
                });
                file.read_spans(spans, DENSE_BAND, |at, row| {
                    put(row, &mut out[at * width..][..width])
                })?;
            }
            Form::Sparse(matrix) => {
                let rows = DENSE_BAND.div_ceil(width);
                for (ids, out) in ids.chunks(rows).zip(out.chunks_mut(rows * width)) {
                    let found = matrix.gather(ids)?;
                    for (row, to) in out.chunks_mut(width).enumerate() {
                        spread(found.band(), row, to);
                        self.scaling.apply(to);
                    }
                }
            }
        }
        Ok(())
    }

    /// The scaled rows of the user's `ids`. Panics unless this [`is_sparse`](Self::is_sparse).
    pub fn gather_sparse(&self, ids: &[u32]) -> Result<Csr> {
        let mut found = self.sparse().expect("the features must be sparse").gather(ids)?;
        if !matches!(self.scaling, Scaling::None) {
            let values = found.values.get_or_insert_with(|| vec![1.0; found.columns.len()]);
            for ends in found.offsets.windows(2) {
                let row = ends[0] as usize..ends[1] as usize;
                self.scaling.apply_to_entries(&found.columns[row.clone()], &mut values[row]);
            }
        }
        Ok(found)
    }

    /// Sparse features in another `order`, in files.
    pub fn reordered(&self, order: &[u32], budget: &MemoryBudget) -> Result<Self> {
        let rows = self.sparse().expect("the features must be sparse").reordered(order, budget)?;
        Ok(Self { form: Form::Sparse(rows), scaling: self.scaling.clone(), spreads: self.spreads })
    }

    /// The same features in `destination`. In a folder, they are called `name`.
    pub(crate) fn copied(
        &self,
        (destination, name): (Destination, &str),
        budget: &MemoryBudget,
    ) -> Result<Self> {
        Ok(Self::new(match &self.form {
            Form::Sparse(matrix) => Form::Sparse(matrix.copied((destination, name), budget)?),
            Form::Dense { width, values } => {
                let mut copy =
                    Values::new(destination, &format!("{name}.values"), values.len(), budget)?;
                self.scan(|band| copy.push(band))?;
                Form::Dense { width: *width, values: copy }
            }
        }))
    }

    /// Visits all rows as they were read, in dense bands.
    pub(crate) fn scan(&self, mut visit: impl FnMut(&[f32]) -> Result<()>) -> Result<()> {
        let width = self.width();
        let mut buffer = Vec::new();
        match &self.form {
            Form::Dense { values, .. } => {
                Progress::pass(pieces(0..values.len(), (DENSE_BAND / 4).div_ceil(width) * width))
                    .try_for_each(|span| visit(values.get(span, &mut buffer)?))
            }
            Form::Sparse(matrix) => matrix.scan(|band| {
                buffer.resize(width, 0.0);
                band.rows().try_for_each(|row| {
                    spread(band, row, &mut buffer);
                    visit(&buffer)
                })
            }),
        }
    }

    pub(crate) fn minimum(&self) -> Result<f32> {
        let mut least = f32::INFINITY;
        let mut see = |values: &[f32]| {
            least = values.iter().copied().fold(least, f32::min);
            Ok(())
        };
        match &self.form {
            Form::Dense { .. } => self.scan(see)?,
            Form::Sparse(matrix) => {
                if matrix.entries() < matrix.rows() as u64 * matrix.width() as u64 {
                    see(&[0.0])?;
                }
                matrix.scan(|band| see(band.values.unwrap_or(&[1.0])))?;
            }
        }
        // The smaller of 0 and −0 may be either.
        Ok(least + 0.0)
    }

    pub(crate) fn hash(&self) -> Result<u64> {
        if let Form::Sparse(matrix) = &self.form {
            return Ok(matrix.hashes(|_| ())?[1]);
        }
        let mut hasher = XxHash3_64::with_seed(self.width() as u64);
        self.scan(|band| {
            hasher.write(cast_slice(band));
            Ok(())
        })?;
        Ok(hasher.finish())
    }
}

/// The buckets are 0, 1, 2–3, 4–7 and so on.
pub(crate) fn degree_bucket(degree: u64) -> u32 {
    degree.checked_ilog2().map_or(0, |log| log + 1).min(DEGREE_BUCKETS as u32 - 1)
}

fn spread(band: Band, row: usize, to: &mut [f32]) {
    to.fill(0.0);
    band.span(row).for_each(|at| to[band.columns[at] as usize] = band.value(at));
}

pub(crate) fn check_width(width: usize) -> Result<(), String> {
    match width {
        1..=MAX_WIDTH => Ok(()),
        _ => Err(format!("has {width} columns, but must have from 1 to {MAX_WIDTH}")),
    }
}

/// Checks dense values, of which the first is value number `first` of all.
pub(crate) fn check_finite(values: &[f32], first: usize, width: usize) -> Result<(), String> {
    // A loop without an exit is vectorised.
    if values.iter().fold(true, |all, value| all & value.is_finite()) {
        return Ok(());
    }
    let at = values.iter().take_while(|value| value.is_finite()).count();
    Err(not_finite((first + at) / width, (first + at) % width, values[at]))
}

fn not_finite(row: usize, column: usize, value: f32) -> String {
    format!(
        "row {row}, column {column} is {value} as a 32-bit float; replace such features with finite numbers"
    )
}

/// Checks that an array has one row for each node.
pub(crate) fn check_rows(rows: usize, nodes: usize) -> Result<(), String> {
    if rows == nodes {
        return Ok(());
    }
    Err(format!("has {rows} rows, but there are {nodes} nodes; the lengths must agree"))
}
