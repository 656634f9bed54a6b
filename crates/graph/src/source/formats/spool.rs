//! Batches in a scratch file, for what is decoded once and then read again.

use std::fs::File;
use std::io::{BufReader, BufWriter, Seek};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{ArrayRef, RecordBatch, UInt64Array};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, Field, Schema};

use super::{Batch, Format, Options, Visit};
use crate::base::{Error, MemoryBudget, Result, Stretch};
use crate::source::cell::Cell;
use crate::source::mixed::MixedColumn;
use crate::source::writer::io_error;

/// Batches in a stretch of a scratch file.
pub(super) struct Spool {
    file: Arc<File>,
    span: std::ops::Range<u64>,
    budget: MemoryBudget,
}

/// Adds a [`Spool`] to the end of a file.
pub(super) struct Spooler<'a> {
    file: Arc<File>,
    start: u64,
    writer: Option<StreamWriter<BufWriter<Arc<File>>>>,
    budget: &'a MemoryBudget,
}

fn unspoolable(budget: &MemoryBudget, error: ArrowError) -> Error {
    budget.unwritable(io_error(error))
}

impl<'a> Spooler<'a> {
    pub fn new(file: &Arc<File>, budget: &'a MemoryBudget) -> Result<Self> {
        let start = (&**file).stream_position().map_err(|error| budget.unwritable(error))?;
        Ok(Self { file: file.clone(), start, writer: None, budget })
    }

    /// All batches must have the same types.
    pub fn push(&mut self, arrays: Vec<ArrayRef>) -> Result<()> {
        let fields = arrays.iter().map(|array| Field::new("", array.data_type().clone(), true));
        let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
        let write = || {
            let writer = match &mut self.writer {
                Some(writer) => writer,
                none => none.insert(StreamWriter::try_new_buffered(self.file.clone(), &schema)?),
            };
            writer.write(&RecordBatch::try_new(schema, arrays)?)
        };
        write().map_err(|error| unspoolable(self.budget, error))
    }

    /// There must have been a batch.
    pub fn finish(self) -> Result<Spool> {
        let Self { file, start, writer, budget } = self;
        let finished = writer.map_or(Ok(()), |mut writer| writer.finish().and(writer.flush()));
        finished.map_err(|error| unspoolable(budget, error))?;
        let end = (&*file).stream_position().map_err(|error| budget.unwritable(error))?;
        Ok(Spool { file, span: start..end, budget: budget.clone() })
    }
}

impl Spool {
    /// Each batch's arrays.
    pub fn batches(&self) -> Result<impl Iterator<Item = Result<Vec<ArrayRef>>> + use<>> {
        let stretch = Stretch { file: self.file.clone(), left: self.span.clone() };
        let budget = self.budget.clone();
        let bytes = BufReader::with_capacity(1 << 10, stretch);
        let reader = StreamReader::try_new(bytes, None).map_err(|it| unspoolable(&budget, it))?;
        Ok(reader.map(move |batch| match batch {
            Ok(batch) => Ok(batch.columns().to_vec()),
            Err(error) => Err(unspoolable(&budget, error)),
        }))
    }
}

/// Gathers rows whose values each have their own type. The last column of its spool has their lines.
pub(in crate::source) struct MixedRows<'a> {
    spooler: Spooler<'a>,
    columns: Vec<MixedColumn>,
    lines: Vec<u64>,
    bytes: usize,
    limit: usize,
}

impl<'a> MixedRows<'a> {
    pub fn new(width: usize, options: &'a Options) -> Result<Self> {
        let spooler = Spooler::new(&options.budget.scratch_file()?.into(), &options.budget)?;
        let columns = (0..width).map(|_| MixedColumn::default()).collect();
        Ok(Self {
            spooler,
            columns,
            lines: Vec::new(),
            bytes: 0,
            limit: options.batch_bytes(8 * width),
        })
    }

    /// Takes a cell for each column, and leaves blanks.
    pub fn push(&mut self, row: &mut [Cell], line: u64) -> Result<()> {
        for (column, cell) in self.columns.iter_mut().zip(row) {
            self.bytes += column.push(&std::mem::replace(cell, Cell::Blank));
        }
        self.lines.push(line);
        if self.bytes >= self.limit { self.flush() } else { Ok(()) }
    }

    pub(in crate::source) fn finish(mut self) -> Result<Box<dyn Format>> {
        self.flush()?;
        Ok(Box::new(Spooled { spool: self.spooler.finish()?, width: self.columns.len() }))
    }

    fn flush(&mut self) -> Result<()> {
        let lines: ArrayRef = Arc::new(UInt64Array::from(std::mem::take(&mut self.lines)));
        self.bytes = 0;
        self.spooler.push(self.columns.iter_mut().map(MixedColumn::finish).chain([lines]).collect())
    }
}

struct Spooled {
    spool: Spool,
    width: usize,
}

impl Format for Spooled {
    fn scan(&self, columns: &[usize], visit: Visit) -> Result<()> {
        self.spool.batches()?.try_for_each(|all| {
            let all = all?;
            let lines = all[self.width].as_primitive::<UInt64Type>().values().to_vec();
            let arrays = columns.iter().map(|&at| all[at].clone()).collect();
            visit(Batch { arrays, lines, blanks: Vec::new() })
        })
    }
}
