//! The rows of edges before they were cleaned, as numbers, and each node's rows among them.
//!
//! Cleaning merges repeats and directions, so only these tell what a change makes of an edge.

use std::collections::BTreeMap;

use super::encoder::EdgeEncoder;
use crate::base::{Destination, Error, MemoryBudget, Result, Values, pieces};
use crate::dataset::Pair;
use crate::matrix::{Entries, Entry, Repeats, SparseRows, sort};

/// The words before a record's features: its source, target and weight, and two of its identity.
const HEAD: usize = 5;
/// The words that are written or read at a time.
const PIECE: usize = 1 << 15;

/// What a record has after its head: a word for each feature, and two for each date.
#[derive(Clone, Copy, Default)]
pub(crate) struct RecordShape {
    pub features: usize,
    pub dates: usize,
}

/// One row of edges.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a>(pub &'a [u32]);

impl RecordShape {
    pub fn of(encoder: &EdgeEncoder) -> Self {
        Self { features: encoder.are_amounts.len(), dates: encoder.dates().count() }
    }

    pub fn words(self) -> usize {
        HEAD + self.features + 2 * self.dates
    }

    /// Adds a record to `words`.
    pub fn push(
        self,
        (ends, weight, identity): (Pair, f32, u64),
        features: &[Entry],
        days: impl Iterator<Item = f64>,
        words: &mut Vec<u32>,
    ) {
        let halves = |word: u64| [word as u32, (word >> 32) as u32];
        words.extend(ends.into_iter().chain([weight.to_bits()]).chain(halves(identity)));
        let first = words.len();
        words.resize(first + self.features, 0);
        features.iter().for_each(|&(at, value)| words[first + at as usize] = value.to_bits());
        words.extend(days.flat_map(|day| halves(day.to_bits())));
    }

    pub fn split(self, words: &[u32]) -> impl Iterator<Item = Record<'_>> + Clone {
        words.chunks(self.words()).map(Record)
    }

    pub fn features(self, record: Record) -> impl Iterator<Item = f32> {
        record.0[HEAD..][..self.features].iter().map(|&word| f32::from_bits(word))
    }

    /// Each column of dates that is not blank, with its day.
    pub fn days(self, record: Record) -> impl Iterator<Item = (usize, f64)> {
        let all =
            record.0[HEAD + self.features..].chunks(2).map(|words| f64::from_bits(joined(words)));
        all.enumerate().filter(|(_, day)| !day.is_nan())
    }
}

fn joined(halves: &[u32]) -> u64 {
    u64::from(halves[0]) | u64::from(halves[1]) << 32
}

impl Record<'_> {
    pub fn ends(self) -> Pair {
        [self.0[0], self.0[1]]
    }

    pub fn weight(self) -> f32 {
        f32::from_bits(self.0[2])
    }

    pub fn identity(self) -> u64 {
        joined(&self.0[3..])
    }
}

/// Takes the records of a graph one at a time.
pub(crate) struct RecordWriter<'a> {
    shape: RecordShape,
    words: Values<u32>,
    piece: Vec<u32>,
    days: Vec<BTreeMap<i64, i64>>,
    destination: Destination<'static>,
    budget: &'a MemoryBudget,
}

impl<'a> RecordWriter<'a> {
    /// For about so many `records`.
    pub fn new(shape: RecordShape, records: u64, budget: &'a MemoryBudget) -> Result<Self> {
        if records > u32::MAX.into() {
            return Err(Error::invalid(
                "the edges",
                format!("are more than {} rows, which is the limit for serving", u32::MAX),
            ));
        }
        let count = records * shape.words() as u64;
        let destination = budget.keeping(4 * count + 8 * records);
        let words = Values::new(destination, "", count, budget)?;
        Ok(Self {
            shape,
            words,
            piece: Vec::new(),
            days: vec![BTreeMap::new(); shape.dates],
            destination,
            budget,
        })
    }

    pub fn push(
        &mut self,
        head: (Pair, f32, u64),
        features: &[Entry],
        days: impl Iterator<Item = f64>,
    ) -> Result<()> {
        let first = self.piece.len();
        self.shape.push(head, features, days, &mut self.piece);
        for (column, day) in self.shape.days(Record(&self.piece[first..])) {
            *self.days[column].entry(day as i64).or_default() += 1;
        }
        if self.piece.len() >= PIECE {
            self.words.push(&std::mem::take(&mut self.piece))
        } else {
            Ok(())
        }
    }

    /// For a graph of so many `nodes`.
    pub fn finish(mut self, nodes: usize) -> Result<Records> {
        self.words.push(&self.piece)?;
        let Self { shape, words, days, destination, budget, .. } = self;
        let index = |end| {
            let entries = ByEnd { words: &words, shape, end };
            let (mut rows, _) =
                sort(entries, (nodes, false), Repeats::Max, (destination, ""), budget)?;
            rows.set_width(words.len() as usize / shape.words());
            Ok::<_, Error>(rows)
        };
        Ok(Records { of_node: [index(0)?, index(1)?], shape, words, days })
    }
}

/// From the node at one `end` of each record to the record's number.
struct ByEnd<'a> {
    words: &'a Values<u32>,
    shape: RecordShape,
    end: usize,
}

impl Entries for ByEnd<'_> {
    fn each(&self, mut visit: impl FnMut(u32, u32, f32) -> Result<()>) -> Result<()> {
        let width = self.shape.words();
        let mut buffer = Vec::new();
        pieces(0..self.words.len(), PIECE.next_multiple_of(width)).try_for_each(|span| {
            let numbers = (span.start / width as u64) as u32..;
            let mut records = self.shape.split(self.words.get(span, &mut buffer)?).zip(numbers);
            records.try_for_each(|(record, number)| visit(record.ends()[self.end], number, 1.0))
        })
    }
}

pub(crate) struct Records {
    pub shape: RecordShape,
    words: Values<u32>,
    /// The numbers of those that a node is the source of, and the target.
    of_node: [SparseRows; 2],
    /// For each column of dates, the records of each day.
    pub days: Vec<BTreeMap<i64, i64>>,
}

impl Records {
    /// How many have `node` as their source, and as their target.
    pub fn counts(&self, node: u32) -> [usize; 2] {
        self.of_node.each_ref().map(|rows| rows.length(node))
    }

    /// All that have `node` at either end, each once.
    pub fn of(&self, node: u32) -> Result<Vec<u32>> {
        let mut numbers = self.of_node[0].gather(&[node])?.columns;
        numbers.extend(self.of_node[1].gather(&[node])?.columns);
        numbers.sort();
        numbers.dedup();
        let width = self.shape.words();
        let mut found = Vec::with_capacity(numbers.len() * width);
        let spans = numbers
            .iter()
            .map(|&at| ((), u64::from(at) * width as u64..(u64::from(at) + 1) * width as u64));
        match &self.words {
            Values::Memory(all) => spans
                .for_each(|(_, span)| found.extend(&all[span.start as usize..span.end as usize])),
            Values::File(file, _) => {
                file.read_spans(spans, 4 * PIECE, |(), words| found.extend(words))?
            }
        }
        Ok(found)
    }

    pub fn resident_bytes(&self) -> usize {
        self.words.resident_bytes()
            + self.of_node.iter().map(SparseRows::resident_bytes).sum::<usize>()
    }
}

/// What a graph's files say of its edges, beyond the cleaned graph.
pub(crate) struct GivenEdges {
    pub records: Records,
    pub encoder: EdgeEncoder,
    /// Whether each node has a row of its own, and so stays when its edges go. Without any, all have.
    pub listed: Vec<bool>,
}
