//! Writes batches that are in memory as a table that can be streamed.

use std::io::{Read, Write};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, BooleanArray, RecordBatch, RecordBatchReader, UInt64Array, make_array,
};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, DataType, Field, Schema};
use arrow_select::take::take;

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
