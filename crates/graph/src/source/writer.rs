//! Writes batches or rows as a table that can be streamed.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, BooleanArray, RecordBatch, RecordBatchReader, UInt64Array, make_array,
};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, DataType, Field, Schema};
use arrow_select::take::take;

use super::cell::Cell;
use super::mixed::MixedColumn;
use crate::base::{self, Error};

/// About the size of a batch in the file, which a reader holds whole.
const BATCH_BYTES: usize = 1 << 20;

/// Writes `batches` in Arrow's streaming format, cut into small ones.
pub fn write_table(batches: impl RecordBatchReader, out: impl Write) -> Result<(), ArrowError> {
    let mut writer = StreamWriter::try_new_buffered(out, &batches.schema())?;
    for batch in batches {
        let batch = batch?;
        let rows = batch.num_rows();
        let bytes = batch.get_array_memory_size();
        let size = BATCH_BYTES.max(256 * batch.num_columns());
        let step = rows.div_ceil(bytes.div_ceil(size).max(1)).max(256);
        for first in (0..rows).step_by(step) {
            let wanted = UInt64Array::from_iter_values(first as u64..rows.min(first + step) as u64);
            let copy = |column: &ArrayRef| compact(take(column, &wanted, None)?);
            let columns = batch.columns().iter().map(copy).collect::<Result<_, _>>()?;
            writer.write(&RecordBatch::try_new(batch.schema(), columns)?)?;
        }
    }
    writer.finish()
}

/// Copies what [`write_table`] wrote, with `true` in every cell of the columns that are `hidden`. So
/// each column keeps its place, and no row turns blank.
pub fn hide_columns(
    table: impl Read,
    hidden: impl Fn(&str) -> bool,
    out: impl Write,
) -> Result<(), ArrowError> {
    let batches = StreamReader::try_new_buffered(table, None)?;
    let before = batches.schema();
    let hides = Vec::from_iter(before.fields().iter().map(|field| hidden(field.name())));
    let fields = before.fields().iter().zip(&hides).map(|(field, &hides)| match hides {
        true => Arc::new(Field::new(field.name(), DataType::Boolean, false)),
        false => field.clone(),
    });
    let schema =
        Arc::new(Schema::new_with_metadata(Vec::from_iter(fields), before.metadata().clone()));
    let mut writer = StreamWriter::try_new_buffered(out, &schema)?;
    for batch in batches {
        let batch = batch?;
        let filler: ArrayRef = Arc::new(BooleanArray::from(vec![true; batch.num_rows()]));
        let columns = batch
            .columns()
            .iter()
            .zip(&hides)
            .map(|(own, &hides)| if hides { &filler } else { own });
        writer.write(&RecordBatch::try_new(schema.clone(), columns.cloned().collect())?)?;
    }
    writer.finish()
}

/// Some rows of a view of strings still hold the text of all, which would be written each time.
fn compact(array: ArrayRef) -> Result<ArrayRef, ArrowError> {
    Ok(match array.data_type() {
        DataType::Utf8View => Arc::new(array.as_string_view().gc()),
        DataType::BinaryView => Arc::new(array.as_binary_view().gc()),
        // The writer sends the same values only once.
        DataType::Dictionary(..) => array,
        nested if nested.is_nested() => {
            let data = array.to_data();
            let children = data.child_data().iter().map(|child| make_array(child.clone()));
            let children = children.map(|child| Ok(compact(child)?.to_data()));
            let children = children.collect::<Result<_, ArrowError>>()?;
            make_array(data.into_builder().child_data(children).build()?)
        }
        _ => array,
    })
}

/// Writes rows whose cells each keep their own type.
pub(crate) struct RowWriter {
    path: PathBuf,
    schema: Arc<Schema>,
    writer: StreamWriter<BufWriter<File>>,
    columns: Vec<MixedColumn>,
    /// Of the rows that wait in those.
    bytes: usize,
    rows: u64,
}

impl RowWriter {
    pub fn new(path: &Path, names: &[String]) -> base::Result<Self> {
        let mixed = MixedColumn::default().finish().data_type().clone();
        let fields = names.iter().map(|name| Field::new(name, mixed.clone(), true));
        let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
        let start = || StreamWriter::try_new_buffered(File::create(path)?, &schema);
        let writer = start().map_err(|error| unwritable(path, error))?;
        let columns = names.iter().map(|_| MixedColumn::default()).collect();
        Ok(Self { path: path.into(), schema, writer, columns, bytes: 0, rows: 0 })
    }

    /// Takes a cell for each column.
    pub fn push(&mut self, cells: &[Cell]) -> base::Result<()> {
        self.rows += 1;
        self.bytes +=
            self.columns.iter_mut().zip(cells).map(|(to, cell)| to.push(cell)).sum::<usize>();
        if self.bytes >= BATCH_BYTES.max(4096 * cells.len()) { self.flush() } else { Ok(()) }
    }

    /// Gives the number of rows, once they are on the disk.
    pub fn finish(mut self) -> base::Result<u64> {
        self.flush()?;
        let close =
            || Ok(self.writer.into_inner()?.into_inner().map_err(io::Error::from)?.sync_all()?);
        close().map(|()| self.rows).map_err(|error| unwritable(&self.path, error))
    }

    fn flush(&mut self) -> base::Result<()> {
        self.bytes = 0;
        let arrays = self.columns.iter_mut().map(MixedColumn::finish).collect();
        let written =
            RecordBatch::try_new(self.schema.clone(), arrays).and_then(|it| self.writer.write(&it));
        written.map_err(|error| unwritable(&self.path, error))
    }
}

fn unwritable(path: &Path, error: ArrowError) -> Error {
    Error::unwritable(path, io_error(error))
}

pub(super) fn io_error(error: ArrowError) -> io::Error {
    match error {
        ArrowError::IoError(_, cause) => cause,
        other => io::Error::other(other),
    }
}
