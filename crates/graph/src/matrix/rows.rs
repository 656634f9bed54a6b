//! Compressed sparse rows whose entries are in memory or in files.

use std::hash::Hasher;
use std::ops::Range;

use bytemuck::cast_slice;
use twox_hash::XxHash3_64;

use super::band::Band;
use super::csr::Csr;
use crate::base::{
    Cancellation, Destination, FileArray, MAX_BUFFER, MemoryBudget, Progress, Result, Values,
    pieces,
};

/// A sparse matrix that is read in bands of rows. Its offsets are always in memory.
#[derive(Clone, Debug)]
pub struct SparseRows(Backing);

/// It has no rows.
impl Default for SparseRows {
    fn default() -> Self {
        Csr { offsets: vec![0], columns: Vec::new(), values: None, width: 0 }.into()
    }
}

#[derive(Clone, Debug)]
enum Backing {
    Memory(Csr),
    Files(Files),
}

#[derive(Clone, Debug)]
pub(crate) struct Files {
    pub offsets: Vec<u64>,
    pub columns: FileArray<u32>,
    pub values: Option<FileArray<f32>>,
    pub width: usize,
    /// The bytes of one read.
    pub buffer: usize,
}

impl From<Csr> for SparseRows {
    fn from(matrix: Csr) -> Self {
        Self(Backing::Memory(matrix))
    }
}

impl From<Files> for SparseRows {
    fn from(files: Files) -> Self {
        Self(Backing::Files(files))
    }
}

impl SparseRows {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.offsets().len() - 1
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        match &self.0 {
            Backing::Memory(Csr { width, .. }) | Backing::Files(Files { width, .. }) => *width,
        }
    }

    /// Row `r` has the entries `offsets[r]..offsets[r + 1]`.
    pub fn offsets(&self) -> &[u64] {
        match &self.0 {
            Backing::Memory(Csr { offsets, .. }) | Backing::Files(Files { offsets, .. }) => offsets,
        }
    }

    /// The number of entries.
    pub fn entries(&self) -> u64 {
        self.offsets()[self.rows()]
    }

    /// Whether values are stored. Otherwise all are 1.
    pub fn has_values(&self) -> bool {
        match &self.0 {
            Backing::Memory(matrix) => matrix.values.is_some(),
            Backing::Files(files) => files.values.is_some(),
        }
    }

    /// The same entries, all of them 1.
    pub fn drop_values(&mut self) {
        match &mut self.0 {
            Backing::Memory(matrix) => matrix.values = None,
            Backing::Files(files) => files.values = None,
        }
    }

    pub(crate) fn set_width(&mut self, columns: usize) {
        let (Backing::Memory(Csr { width, .. }) | Backing::Files(Files { width, .. })) =
            &mut self.0;
        *width = columns;
    }

    /// Empties all rows from this one on.
    pub fn clear_from(&mut self, row: usize) {
        let end = self.offsets()[row];
        match &mut self.0 {
            Backing::Memory(matrix) => {
                matrix.offsets[row..].fill(end);
                matrix.columns.truncate(end as usize);
                matrix.values.iter_mut().for_each(|values| values.truncate(end as usize));
            }
            Backing::Files(files) => files.offsets[row..].fill(end),
        }
    }

    /// The matrix, unless it is in files.
    pub fn in_memory(&self) -> Option<&Csr> {
        match &self.0 {
            Backing::Memory(matrix) => Some(matrix),
            Backing::Files(_) => None,
        }
    }

    /// The size of the whole matrix as a [`Csr`].
    pub fn bytes(&self) -> u64 {
        size_of_val(self.offsets()) as u64 + self.entries() * if self.has_values() { 8 } else { 4 }
    }

    /// The memory that this holds now.
    pub fn resident_bytes(&self) -> usize {
        self.in_memory().map_or(size_of_val(self.offsets()), |_| self.bytes() as usize)
    }

    /// Visits all rows in order. A band holds at most 4 MiB, or else one row.
    pub fn scan(&self, mut visit: impl FnMut(Band) -> Result<()>) -> Result<()> {
        let buffer = if let Backing::Files(files) = &self.0 { files.buffer } else { MAX_BUFFER };
        let mut columns = Vec::new();
        let mut values = Vec::new();
        for rows in Progress::pass(Vec::from_iter(bands(self.offsets(), buffer as u64 / 4))) {
            Cancellation::check()?;
            let offsets = &self.offsets()[rows.start..=rows.end];
            let span = offsets[0]..offsets[rows.len()];
            let (columns, values) = match &self.0 {
                Backing::Memory(matrix) => {
                    let span = span.start as usize..span.end as usize;
                    (&matrix.columns[span.clone()], matrix.values.as_ref().map(|all| &all[span]))
                }
                Backing::Files(files) => {
                    let columns = files.columns.read_span(span.clone(), &mut columns)?;
                    files.check(columns)?;
                    let values = files.values.as_ref().map(|all| all.read_span(span, &mut values));
                    (&*columns, values.transpose()?.map(|values| &*values))
                }
            };
            visit(Band { first: rows.start, offsets, columns, values })?;
        }
        Ok(())
    }

    /// The matrix of these rows, in this order. Rows that are near in a file share a read.
    pub fn gather(&self, rows: &[u32]) -> Result<Csr> {
        let offsets = self.offsets();
        let span = |at: usize| offsets[rows[at] as usize]..offsets[rows[at] as usize + 1];
        let lengths = (0..rows.len()).map(span).map(|span| (span.end - span.start) as usize);
        let mut found = Csr::with_lengths(lengths, self.width(), self.has_values());
        match &self.0 {
            Backing::Memory(matrix) => {
                for (at, &row) in rows.iter().enumerate() {
                    let from = matrix.span(row as usize);
                    let to = found.span(at);
                    if let Some((values, all)) = found.values.as_mut().zip(matrix.values.as_ref()) {
                        values[to.clone()].copy_from_slice(&all[from.clone()]);
                    }
                    found.columns[to].copy_from_slice(&matrix.columns[from]);
                }
            }
            Backing::Files(files) => {
                let order = ascending(rows);
                let spans = order.iter().map(|&at| at as usize);
                let spans = spans.map(|at| (found.offsets[at] as usize, span(at)));
                files.columns.read_spans(spans.clone(), files.buffer, |to, row| {
                    found.columns[to..][..row.len()].copy_from_slice(row)
                })?;
                files.check(&found.columns)?;
                if let Some((values, file)) = found.values.as_mut().zip(files.values.as_ref()) {
                    file.read_spans(spans, files.buffer, |to, row| {
                        values[to..][..row.len()].copy_from_slice(row)
                    })?;
                }
            }
        }
        Ok(found)
    }

    /// The same matrix in scratch files.
    pub fn to_files(&self, budget: &MemoryBudget) -> Result<SparseRows> {
        self.copied((Destination::Scratch, ""), budget)
    }

    /// The same matrix, which is in memory only if it takes a small share of the `budget`.
    pub(crate) fn kept(&self, budget: &MemoryBudget) -> Result<SparseRows> {
        match self.in_memory().map(|_| budget.keeping(self.bytes())) {
            Some(Destination::Scratch) => self.to_files(budget),
            _ => Ok(self.clone()),
        }
    }

    /// The number of entries in one row.
    pub(crate) fn length(&self, row: u32) -> usize {
        (self.offsets()[row as usize + 1] - self.offsets()[row as usize]) as usize
    }

    /// The same matrix in `destination`. In a folder, it is called `name`.
    pub(crate) fn copied(
        &self,
        destination: (Destination, &str),
        budget: &MemoryBudget,
    ) -> Result<SparseRows> {
        let shape = (self.rows(), self.width());
        let mut copy =
            RowsWriter::new(shape, self.has_values(), self.entries(), destination, budget)?;
        self.scan(|band| copy.push(band))?;
        Ok(copy.finish())
    }

    /// A hash of where the entries are, and one of that and their values. `also` sees each band.
    pub(crate) fn hashes(&self, mut also: impl FnMut(Band)) -> Result<[u64; 2]> {
        let [mut structure, mut values] = [(); 2].map(|()| XxHash3_64::new());
        structure.write(&(self.width() as u64).to_le_bytes());
        structure.write(cast_slice(self.offsets()));
        self.scan(|band| {
            structure.write(cast_slice(band.columns));
            values.write(cast_slice(band.values.unwrap_or_default()));
            also(band);
            Ok(())
        })?;
        values.write(&structure.finish().to_le_bytes());
        Ok([structure.finish(), values.finish()])
    }
}

impl Files {
    fn check(&self, columns: &[u32]) -> Result<()> {
        check_columns(columns, self.width, &self.columns)
    }
}

/// Builds a matrix band by band.
pub(crate) struct RowsWriter {
    offsets: Vec<u64>,
    columns: Values<u32>,
    values: Option<Values<f32>>,
    width: usize,
    buffer: usize,
}

impl RowsWriter {
    /// In a folder, the files are `name.columns` and `name.values`.
    pub fn new(
        (rows, width): (usize, usize),
        valued: bool,
        capacity: u64,
        (destination, name): (Destination, &str),
        budget: &MemoryBudget,
    ) -> Result<Self> {
        let columns = Values::new(destination, &format!("{name}.columns"), capacity, budget)?;
        let values =
            valued.then(|| Values::new(destination, &format!("{name}.values"), capacity, budget));
        let mut offsets = Vec::with_capacity(rows + 1);
        offsets.push(0);
        Ok(Self { offsets, columns, values: values.transpose()?, width, buffer: budget.buffer() })
    }

    pub fn push(&mut self, Band { offsets, columns, values, .. }: Band) -> Result<()> {
        let start = self.columns.len();
        self.offsets.extend(offsets[1..].iter().map(|end| end - offsets[0] + start));
        self.columns.push(columns)?;
        match (&mut self.values, values) {
            (Some(all), Some(values)) => all.push(values),
            _ => self.fill_with_ones(),
        }
    }

    /// From now on it has values, where the entries so far have 1.
    pub fn keep_values(
        &mut self,
        (destination, name): (Destination, &str),
        budget: &MemoryBudget,
    ) -> Result<()> {
        if self.values.is_none() {
            self.values = Some(Values::new(destination, &format!("{name}.values"), 0, budget)?);
        }
        self.fill_with_ones()
    }

    fn fill_with_ones(&mut self) -> Result<()> {
        const ONES: &[f32] = &[1.0; 1 << 14];
        let Some(values) = &mut self.values else { return Ok(()) };
        pieces(values.len()..self.columns.len(), ONES.len())
            .try_for_each(|piece| values.push(&ONES[..(piece.end - piece.start) as usize]))
    }

    pub fn finish(self) -> SparseRows {
        let Self { offsets, columns, values, width, buffer } = self;
        let (in_memory, in_file) = match values {
            Some(Values::Memory(values)) => (Some(values), None),
            Some(Values::File(values, _)) => (None, Some(values)),
            None => (None, None),
        };
        match columns {
            Values::Memory(columns) => Csr { offsets, columns, values: in_memory, width }.into(),
            Values::File(columns, _) => {
                Files { offsets, columns, values: in_file, width, buffer }.into()
            }
        }
    }
}

/// Checks columns that were read from `file`, since callers index by them.
pub(crate) fn check_columns(columns: &[u32], width: usize, file: &FileArray<u32>) -> Result<()> {
    let last = width.saturating_sub(1) as u32;
    // A loop without an exit is vectorised.
    match columns.iter().fold(false, |any, &column| any | (column > last)) {
        true => Err(file.damaged()),
        false => Ok(()),
    }
}

/// Cuts rows into runs of at most `entries` entries, or else of one row.
pub(crate) fn bands(offsets: &[u64], entries: u64) -> impl Iterator<Item = Range<usize>> {
    let mut first = 0;
    std::iter::from_fn(move || {
        let (start, rest) = offsets[first..].split_first().filter(|(_, rest)| !rest.is_empty())?;
        let rows = first..first + rest.partition_point(|end| end - start <= entries).max(1);
        first = rows.end;
        Some(rows)
    })
}

/// The positions in `ids`, by ascending id.
pub(crate) fn ascending(ids: &[u32]) -> Vec<u32> {
    let mut order: Vec<u32> = (0..ids.len() as u32).collect();
    order.sort_unstable_by_key(|&at| ids[at as usize]);
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_past_entry_2_to_the_32_are_scanned_and_gathered() -> Result<()> {
        // The entries before these rows are a hole in the files.
        const FAR: u64 = (1 << 32) - 1;
        let folder = std::env::temp_dir();
        let columns = FileArray::scratch(&folder)?;
        let values = FileArray::scratch(&folder)?;
        columns.write(FAR, &[0, 2, 1, 0, 1])?;
        values.write(FAR, &[1., 2., 3., 4., 5.])?;
        let offsets = vec![FAR, FAR + 2, FAR + 3, FAR + 5];
        let rows = SparseRows::from(Files {
            offsets,
            columns,
            values: Some(values),
            width: 3,
            buffer: 12,
        });
        let found = rows.gather(&[2, 0])?;
        assert_eq!((found.columns, found.values), (vec![0, 1, 0, 2], Some(vec![4., 5., 1., 2.])));
        let mut seen = Vec::new();
        rows.scan(|band| {
            seen.push(Vec::from_iter(band.rows().map(|row| band.row(row).to_vec())));
            Ok(())
        })?;
        assert_eq!(seen, [vec![vec![0, 2], vec![1]], vec![vec![0, 1]]]);
        Ok(())
    }
}
