//! Sheets as CSV and as Parquet.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{ByteArray, ByteArrayType, FloatType, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;
use rayon::prelude::*;

use crate::base::file::as_text;
use crate::objectives::{Cells, Sheet};

/// The rows that one thread turns into text at a time.
const PIECE: usize = 256;

/// All `sheets` have the same columns.
pub(super) fn write_csv(
    mut file: impl Write,
    sheets: impl Iterator<Item = io::Result<Sheet>>,
) -> io::Result<()> {
    for (number, sheet) in sheets.enumerate() {
        let sheet = sheet?;
        if number == 0 {
            let mut heading = csv::Writer::from_writer(&mut file);
            heading.write_record(sheet.iter().map(|(name, _)| name))?;
            heading.flush()?;
        }
        let rows = sheet[0].1.len();
        let pieces = (0..rows).into_par_iter().step_by(PIECE);
        let pieces = pieces.map(|first| csv_rows(&sheet, first..rows.min(first + PIECE)));
        pieces.collect::<io::Result<Vec<_>>>()?.iter().try_for_each(|text| file.write_all(text))?;
    }
    file.flush()
}

fn csv_rows(sheet: &Sheet, rows: Range<usize>) -> io::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let mut field = Vec::new();
    for row in rows {
        for (_, cells) in sheet {
            field.clear();
            match cells {
                Cells::Text(all) => write!(field, "{}", as_text(&all[row])),
                Cells::Whole(all) => write!(field, "{}", all[row]),
                Cells::Real(all) => write!(field, "{}", all[row]),
                Cells::Vectors(width, all) => {
                    let values = all[row * width..][..*width].iter().map(f32::to_string);
                    write!(field, "[{}]", Vec::from_iter(values).join(","))
                }
            }?;
            writer.write_field(&field)?;
        }
        writer.write_record(None::<&[u8]>)?;
    }
    writer.into_inner().map_err(|error| error.into_error())
}

/// Each sheet is a row group. There must be one.
pub(super) fn write_parquet(
    file: impl Write + Send,
    mut sheets: impl Iterator<Item = io::Result<Sheet>>,
) -> io::Result<()> {
    let first = sheets.next().expect("a graph has a node")?;
    let field = |(name, cells): &(String, Cells)| {
        let (physical, logical) = match cells {
            Cells::Text(_) => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
            Cells::Whole(_) => (Physical::INT64, None),
            Cells::Real(_) => (Physical::FLOAT, None),
            Cells::Vectors(..) => return list_of_floats(name),
        };
        let field = Type::primitive_type_builder(name, physical).with_logical_type(logical);
        field.with_repetition(Repetition::REQUIRED).build().map(Arc::new)
    };
    let fields = first.iter().map(field).collect::<Result<_, _>>()?;
    let schema = Type::group_type_builder("predictions").with_fields(fields).build()?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = SerializedFileWriter::new(file, schema.into(), properties.into())?;
    for sheet in [Ok(first)].into_iter().chain(sheets) {
        let mut group = writer.next_row_group()?;
        for (_, cells) in sheet? {
            let mut column = group.next_column()?.expect("every sheet has the first one's columns");
            match cells {
                Cells::Text(all) => {
                    let all = Vec::from_iter(
                        all.into_iter().map(|text| ByteArray::from(text.into_bytes())),
                    );
                    column.typed::<ByteArrayType>().write_batch(&all, None, None)
                }
                Cells::Whole(all) => column.typed::<Int64Type>().write_batch(&all, None, None),
                Cells::Real(all) => column.typed::<FloatType>().write_batch(&all, None, None),
                Cells::Vectors(width, all) => {
                    let continues =
                        Vec::from_iter((0..all.len()).map(|at| i16::from(at % width > 0)));
                    column.typed::<FloatType>().write_batch(
                        &all,
                        Some(&vec![1; all.len()]),
                        Some(&continues),
                    )
                }
            }?;
            column.close()?;
        }
        group.close()?;
    }
    writer.close()?;
    Ok(())
}

/// In the three levels that the format asks of a list.
fn list_of_floats(name: &str) -> parquet::errors::Result<Arc<Type>> {
    let element = Type::primitive_type_builder("element", Physical::FLOAT)
        .with_repetition(Repetition::REQUIRED)
        .build()?;
    let list = Type::group_type_builder("list")
        .with_repetition(Repetition::REPEATED)
        .with_fields(vec![element.into()])
        .build()?;
    let field = Type::group_type_builder(name)
        .with_logical_type(Some(LogicalType::List))
        .with_repetition(Repetition::REQUIRED);
    field.with_fields(vec![list.into()]).build().map(Arc::new)
}
