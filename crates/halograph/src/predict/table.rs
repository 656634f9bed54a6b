//! Sheets as CSV and as Parquet.

use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{ByteArray, ByteArrayType, FloatType, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

use crate::base::file::as_text;
use crate::objectives::{Cells, Sheet};

/// All `sheets` have the same columns.
pub(super) fn write_csv(
    file: impl Write,
    sheets: impl Iterator<Item = io::Result<Sheet>>,
) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(file);
    for (number, sheet) in sheets.enumerate() {
        let sheet = sheet?;
        if number == 0 {
            writer.write_record(sheet.iter().map(|(name, _)| name))?;
        }
        for row in 0..sheet[0].1.len() {
            writer.write_record(sheet.iter().map(|(_, cells)| match cells {
                Cells::Text(all) => as_text(&all[row]),
                Cells::Whole(all) => all[row].to_string(),
                Cells::Real(all) => all[row].to_string(),
                Cells::Vectors(width, all) => format!(
                        "[{}]",
                        Vec::from_iter(all[row * width..][..*width].iter().map(f32::to_string))
                            .join(",")
                    ),
            }))?;
        }
    }
    writer.flush()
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
