//! Arrow's own files and streams.

use arrow_array::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader};

use super::{Batch, Format, Opened, Options, Visit, guarded};
use crate::base::{MemoryBudget, Result};
use crate::source::arrow::{Leaf, leaves};
use crate::source::input::Input;

const ARROW: (&str, &str) = ("Arrow", "save it again");

struct Ipc {
    input: Input,
    is_stream: bool,
    budget: MemoryBudget,
    leaves: Vec<Leaf>,
}

pub(super) fn open(input: Input, is_stream: bool, options: &Options) -> Result<Opened> {
    let mut ipc = Ipc { input, is_stream, budget: options.budget.clone(), leaves: Vec::new() };
    ipc.leaves = leaves(ipc.reader()?.schema().fields());
    Ok(Opened {
        names: ipc.leaves.iter().map(|leaf| leaf.name.clone()).collect(),
        declared: ipc.leaves.iter().map(Leaf::declared).collect(),
        layout: None,
        unit: "row",
        omits_blanks: false,
        format: Box::new(ipc),
    })
}

impl Ipc {
    fn reader(&self) -> Result<Box<dyn RecordBatchReader>> {
        let input = &self.input;
        Ok(if self.is_stream {
            let bytes = input.bytes()?;
            Box::new(guarded(input, ARROW, || StreamReader::try_new_buffered(bytes, None))?)
        } else {
            let file = input.seekable(&self.budget)?;
            Box::new(guarded(input, ARROW, || FileReader::try_new_buffered(file, None))?)
        })
    }
}

impl Format for Ipc {
    fn scan(&self, columns: &[usize], visit: Visit) -> Result<()> {
        let (mut reader, mut line) = (self.reader()?, 1);
        while let Some(batch) = guarded(&self.input, ARROW, || reader.next().transpose())? {
            let leaves = columns.iter().map(|&at| &self.leaves[at]);
            let arrays = leaves.map(|leaf| leaf.of(batch.column(leaf.path[0])));
            let arrays = guarded(&self.input, ARROW, || arrays.collect::<Result<_, _>>())?;
            let lines = Vec::from_iter((line..).take(batch.num_rows()));
            line += lines.len() as u64;
            visit(Batch { arrays, lines, blanks: Vec::new() })?;
        }
        Ok(())
    }
}
