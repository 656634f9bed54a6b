//! Tables in memory, written as Arrow streams for the engine to read.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::types::{
    Float32Type, Float64Type, Int64Type, TimestampMicrosecondType, UInt64Type,
};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, PrimitiveArray, RecordBatch, RecordBatchIterator,
};
use arrow_buffer::NullBuffer;
use arrow_schema::ArrowError;
use halograph::bindings::{Cell, MixedColumn, write_table};
use numpy::{Element, PyReadonlyArray1};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyCapsule, PyFloat, PyInt, PyIterator, PyList, PyString};

/// Lists in lists go no deeper, which also ends a list that holds itself.
const DEEPEST: usize = 16;

/// Its type, its values, and which of those are there. The type `objects` is a list of any values.
type Column<'py> = (String, Bound<'py, PyAny>, Option<PyReadonlyArray1<'py, bool>>);

/// An instant, in nanoseconds since 1970.
#[pyclass(frozen, module = "halograph._native")]
pub struct Time(i128);

#[pymethods]
impl Time {
    #[new]
    fn new(nanoseconds: i128) -> Self {
        Self(nanoseconds)
    }
}

fn raise(error: ArrowError) -> PyErr {
    match error {
        ArrowError::ExternalError(cause) if cause.is::<PyErr>() => {
            *cause.downcast().expect("it is one")
        }
        ArrowError::IoError(cause, _) => PyRuntimeError::new_err(format!(
            "a table cannot be written: {cause}; make room in TMPDIR"
        )),
        other => PyValueError::new_err(format!("a table cannot be read: {other}")),
    }
}

/// Takes the stream out of what `__arrow_c_stream__` gave.
#[pyfunction]
pub fn write_stream(capsule: &Bound<PyCapsule>, path: PathBuf) -> PyResult<()> {
    let pointer = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: by Arrow's PyCapsule interface, a capsule of this name holds a valid stream. Taking
    // it marks it as released, so that the capsule's destructor leaves it alone.
    let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.cast().as_ptr()) };
    let file = File::create(path)?;
    let write = || write_table(RecordBatchStreamReader::try_new(stream)?, file);
    capsule.py().detach(write).map_err(raise)
}

/// There must be a chunk. `plain` turns any object into one that [`cell`] knows.
#[pyfunction]
pub fn write_columns<'py>(
    names: Vec<String>,
    chunks: Bound<'py, PyIterator>,
    plain: &Bound<'py, PyAny>,
    path: PathBuf,
) -> PyResult<()> {
    let batch = |chunk: PyResult<Bound<'py, PyAny>>| {
        let columns: Vec<Column> = chunk?.extract()?;
        let arrays = columns.into_iter().map(|column| array(column, plain));
        let arrays = arrays.collect::<PyResult<Vec<_>>>()?;
        let nullable = names.iter().zip(arrays).map(|(name, array)| (name, array, true));
        RecordBatch::try_from_iter_with_nullable(nullable).map_err(raise)
    };
    let mut batches = chunks.map(batch);
    let first = batches.next().ok_or_else(|| PyValueError::new_err("a table has no rows"))??;
    let schema = first.schema();
    let others =
        batches.map(|batch| batch.map_err(|error| ArrowError::ExternalError(error.into())));
    let all = RecordBatchIterator::new([Ok(first)].into_iter().chain(others), schema);
    write_table(all, File::create(path)?).map_err(raise)
}

fn array((kind, values, present): Column, plain: &Bound<PyAny>) -> PyResult<ArrayRef> {
    let nulls = present.map(|present| NullBuffer::from(present.as_array().to_vec()));
    match kind.as_str() {
        "float32" => numbers::<Float32Type>(&values, nulls),
        "float64" => numbers::<Float64Type>(&values, nulls),
        "int64" => numbers::<Int64Type>(&values, nulls),
        "uint64" => numbers::<UInt64Type>(&values, nulls),
        "microseconds" => numbers::<TimestampMicrosecondType>(&values, nulls),
        "bool" => {
            let flags = values.extract::<PyReadonlyArray1<bool>>()?.as_array().to_vec();
            Ok(Arc::new(BooleanArray::new(flags.into(), nulls)))
        }
        _ => {
            let mut column = MixedColumn::default();
            for value in values.cast::<PyList>()? {
                column.push(&cell(&value, plain, 0)?);
            }
            Ok(column.finish())
        }
    }
}

fn numbers<T: ArrowPrimitiveType<Native: Element>>(
    values: &Bound<PyAny>,
    nulls: Option<NullBuffer>,
) -> PyResult<ArrayRef> {
    let values = values.extract::<PyReadonlyArray1<T::Native>>()?.as_array().to_vec();
    Ok(Arc::new(PrimitiveArray::<T>::new(values.into(), nulls)))
}

fn cell(value: &Bound<PyAny>, plain: &Bound<PyAny>, depth: usize) -> PyResult<Cell<'static>> {
    Ok(if let Ok(text) = value.cast::<PyString>() {
        Cell::Text(text.to_string_lossy().into_owned().into())
    } else if let Ok(number) = value.cast::<PyFloat>() {
        Cell::real(number.value())
    } else if let Ok(flag) = value.cast::<PyBool>() {
        Cell::Flag(flag.is_true())
    } else if value.is_instance_of::<PyInt>() {
        // What is too long for a number may still be an id.
        value.extract().map_or_else(|_| Cell::Text(value.to_string().into()), Cell::Whole)
    } else if value.is_none() {
        Cell::Blank
    } else if let Ok(time) = value.cast::<Time>() {
        Cell::Time(time.get().0)
    } else if depth > DEEPEST {
        return Err(PyValueError::new_err("a cell has lists that are nested too deep"));
    } else if let Ok(items) = value.cast::<PyList>() {
        let items = items.iter().map(|item| cell(&item, plain, depth + 1));
        Cell::list(items.collect::<PyResult<Vec<_>>>()?.into_iter())
    } else {
        cell(&plain.call1((value,))?, plain, depth + 1)?
    })
}
