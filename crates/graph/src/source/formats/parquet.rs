//! Parquet, a group of rows at a time.
//!
//! A reader holds a page and a dictionary of each column that it reads. Where those would not fit
//! the budget, a few columns at a time are decoded into a scratch file, and put side by side from there.

use std::fs::File;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};
use arrow_schema::{ArrowError, DataType, IntervalUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetStatisticsPolicy};

use super::spool::Spooler;
use super::{Batch, Format, Opened, Options, Visit, guarded};
use crate::base::{Progress, Result};
use crate::source::arrow::{Declared, Leaf, leaves};
use crate::source::input::Input;

const PARQUET: (&str, &str) = ("Parquet", "save it again, with snappy, zstd, gzip or lz4");
/// What the reader of a column takes beside its data, mostly for its codec.
const READER_BYTES: u64 = 192 << 10;
/// More columns at a time than fit in this gain nothing.
const MOST_BYTES: usize = 512 << 20;
const MOST_ROWS: u64 = 8192;

type Batches<'a> = Box<dyn Iterator<Item = Result<Vec<ArrayRef>>> + 'a>;

struct Parquet {
    input: Input,
    file: File,
    options: Options,
    metadata: ArrowReaderMetadata,
    leaves: Vec<Leaf>,
    /// For each outermost field, its columns in the file.
    chunks: Vec<Vec<usize>>,
    /// The start and the step of pandas' `RangeIndex`, which is the last column but is not stored.
    range: [i64; 2],
}

pub(super) fn open(input: Input, options: &Options) -> Result<Opened> {
    let file = input.seekable(&options.budget)?;
    let wanted = ArrowReaderOptions::new()
        .with_skip_arrow_metadata(options.plain_parquet)
        .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
        .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
    let metadata = guarded(&input, PARQUET, || ArrowReaderMetadata::load(&file, wanted))?;
    let fields = metadata.schema().fields();
    let stored = metadata.parquet_schema();
    let mut chunks = vec![Vec::new(); stored.root_schema().get_fields().len()];
    (0..stored.num_columns()).for_each(|at| chunks[stored.get_column_root_idx(at)].push(at));
    if chunks.len() != fields.len() {
        return Err(input.error("has a group without any field; save it again without that"));
    }

    let leaves = leaves(fields);
    let index = range_index(&metadata);
    let mut names = Vec::from_iter(leaves.iter().map(|leaf| leaf.name.clone()));
    let mut declared = Vec::from_iter(leaves.iter().map(|leaf| match leaf.data_type {
        // The library would drop their months.
        DataType::Interval(IntervalUnit::DayTime) => {
            Declared { refusal: Some("Parquet's intervals"), ..leaf.declared() }
        }
        _ => leaf.declared(),
    }));
    names.extend(index.as_ref().map(|(name, _)| name.clone()));
    declared.resize(names.len(), Declared::default());
    let range = index.map_or([0, 1], |(_, range)| range);
    let options = options.clone();
    let format = Box::new(Parquet { input, file, options, metadata, leaves, chunks, range });
    Ok(Opened { names, declared, layout: None, unit: "row", omits_blanks: false, format })
}

/// The name, the start and the step of pandas' `RangeIndex`. The plain one has nothing to tell.
fn range_index(metadata: &ArrowReaderMetadata) -> Option<(String, [i64; 2])> {
    let all = metadata.metadata().file_metadata().key_value_metadata()?;
    let pandas = all.iter().find(|entry| entry.key == "pandas")?.value.as_ref()?;
    let index = &serde_json::from_str::<serde_json::Value>(pandas).ok()?["index_columns"][0];
    let name = index["name"].as_str();
    let range = [index["start"].as_i64()?, index["step"].as_i64()?];
    (name.is_some() || range != [0, 1]).then(|| (name.unwrap_or("__index_level_0__").into(), range))
}

impl Format for Parquet {
    fn scan(&self, columns: &[usize], visit: Visit) -> Result<()> {
        let wanted = Vec::from_iter(columns.iter().map(|&at| self.leaves.get(at)));
        let mut roots = Vec::from_iter(wanted.iter().flatten().map(|leaf| leaf.path[0]));
        // Rows are counted by their values.
        roots.extend((roots.is_empty() && !self.chunks.is_empty()).then_some(0));
        roots.sort_unstable();
        roots.dedup();
        let groups = self.metadata.metadata().row_groups().iter().enumerate();
        let groups = groups.filter(|(_, group)| group.num_rows() > 0 && !roots.is_empty());
        let total = self.metadata.metadata().file_metadata().num_rows();
        let step = Progress::reading(&self.input.path, total as u64);
        let mut done = 0;
        for (group, _) in groups {
            for read in self.read(group, &roots)? {
                let read = read?;
                let rows = done..done + read[0].len() as u64;
                let array = |leaf: &Option<&Leaf>| match leaf {
                    Some(leaf) => leaf.of(&read[roots.partition_point(|&at| at < leaf.path[0])]),
                    None => Ok(self.index(rows.clone())),
                };
                let arrays = || wanted.iter().map(array).collect::<Result<_, ArrowError>>();
                let arrays = guarded(&self.input, PARQUET, arrays)?;
                let lines = Vec::from_iter(rows.start + 1..=rows.end);
                step.advance(lines.len() as u64);
                done = rows.end;
                visit(Batch { arrays, lines, blanks: Vec::new() })?;
            }
        }
        Ok(())
    }
}

impl Parquet {
    fn index(&self, rows: std::ops::Range<u64>) -> ArrayRef {
        let [start, step] = self.range;
        let label = |row: u64| start.wrapping_add(step.wrapping_mul(row as i64));
        Arc::new(Int64Array::from_iter_values(rows.map(label)))
    }

    /// The batches of these outermost fields in one `group` of rows.
    fn read(&self, group: usize, roots: &[usize]) -> Result<Batches<'_>> {
        let metadata = self.metadata.metadata().row_group(group);
        let budget = &self.options.budget;
        let sum = |root: usize, of: fn(&ColumnChunkMetaData) -> u64| {
            let chunks = self.chunks[root].iter().filter_map(|&at| metadata.columns().get(at));
            chunks.map(of).fold(0, u64::saturating_add)
        };
        let decoded =
            roots.iter().map(|&root| sum(root, decoded_bytes)).fold(0, u64::saturating_add);
        let row_bytes = decoded / (metadata.num_rows() as u64).max(1) + 1;
        let rows = (self.options.batch_bytes(roots.len()) as u64 / row_bytes).clamp(1, MOST_ROWS);

        let limit = (budget.bytes / 4).min(MOST_BYTES) as u64;
        let mut held = 0u64;
        let mut sets = vec![Vec::new()];
        for &root in roots {
            let bytes = sum(root, held_bytes);
            if held > 0 && held.saturating_add(bytes) > limit {
                sets.push(Vec::new());
                held = 0;
            }
            held = held.saturating_add(bytes);
            sets.last_mut().expect("there is a first").push(root);
        }
        if sets.len() == 1 {
            return self.decode(group, roots, rows);
        }

        let file = Arc::new(budget.scratch_file()?);
        let mut spools = Vec::new();
        for roots in sets {
            let mut spooler = Spooler::new(&file, budget)?;
            self.decode(group, &roots, rows)?.try_for_each(|arrays| spooler.push(arrays?))?;
            spools.push(spooler.finish()?);
        }
        let mut readers = spools.iter().map(|spool| spool.batches()).collect::<Result<Vec<_>>>()?;
        Ok(Box::new(std::iter::from_fn(move || {
            let sides =
                readers.iter_mut().map(Iterator::next).collect::<Option<Result<Vec<_>>>>()?;
            Some(sides.and_then(|sides| self.side_by_side(sides)))
        })))
    }

    fn side_by_side(&self, sides: Vec<Vec<ArrayRef>>) -> Result<Vec<ArrayRef>> {
        let all = sides.concat();
        let is_even = all.iter().all(|array| array.len() == all[0].len());
        guarded(&self.input, PARQUET, || {
            is_even.then_some(all).ok_or("its columns differ in length")
        })
    }

    fn decode(&self, group: usize, roots: &[usize], rows: u64) -> Result<Batches<'_>> {
        let file = self.file.try_clone().map_err(|error| self.input.unreadable(error))?;
        let chunks = roots.iter().flat_map(|&root| self.chunks[root].iter().copied());
        let mask = ProjectionMask::leaves(self.metadata.parquet_schema(), chunks);
        let mut reader = guarded(&self.input, PARQUET, || {
            ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.metadata.clone())
                .with_row_groups(vec![group])
                .with_projection(mask)
                .with_batch_size(rows as usize)
                .build()
        })?;
        Ok(Box::new(std::iter::from_fn(move || {
            let batch = guarded(&self.input, PARQUET, || reader.next().transpose()).transpose()?;
            Some(batch.map(|batch| batch.columns().to_vec()))
        })))
    }
}

/// About the size of a column's values as Arrow has them.
fn decoded_bytes(chunk: &ColumnChunkMetaData) -> u64 {
    (chunk.num_values() as u64).saturating_mul(8).max(chunk.uncompressed_size() as u64)
}

/// The most that reading a column holds at once. Some writers put all its values in one page.
fn held_bytes(chunk: &ColumnChunkMetaData) -> u64 {
    let pages = (chunk.uncompressed_size() as u64).saturating_mul(2);
    pages.saturating_add(READER_BYTES)
}
