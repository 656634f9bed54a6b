//! What is said in a round.
//!
//! A parcel is empty if its rank only serves. Otherwise it starts with one of the words below. That
//! of a request goes on with its table, whether more of it is to come, and its ids, and an addition
//! then has its rows. If any rank has asked for rows, a second exchange brings them.

use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use bytemuck::{cast_slice, cast_slice_mut};

use super::{Failure, Parcels, Transport};
use crate::base::{Error, Result};
use crate::storage::{Device, Matrix, View, ViewMut};
use crate::table::Table;

const READ: u32 = 1;
const ADD: u32 = 2;
const ROWS: u32 = 3;
/// With the exit status, and the characters of the cause.
const FAILED: u32 = 4;

/// A long request takes several rounds, so that no buffer grows with a batch.
pub(super) fn parcel_words(ranks: usize) -> usize {
    ((1 << 22) / ranks).min(1 << 19)
}

/// Rows that other ranks have.
pub(crate) struct Request<'a> {
    pub table: u32,
    pub device: &'a Device,
    /// For each rank, the rows by its own count, and the place of each in the matrix.
    pub rows: Vec<(Vec<u32>, Vec<usize>)>,
}

/// The matrix of a request.
enum Matter<'a> {
    Read(ViewMut<'a>),
    Add(View<'a>),
}

pub(crate) struct Rounds {
    rank: usize,
    count: usize,
    pub(super) transport: Box<dyn Transport>,
    pub(super) sent_bytes: u64,
    /// This rank's rows of each table. Every rank makes its tables in the same order.
    shards: Vec<Weak<Mutex<Table>>>,
    failure: Option<Failure>,
    sent: Parcels,
    received: Parcels,
    /// The same two as they travel.
    short: [Parcels; 2],
}

impl Rounds {
    pub(super) fn new(rank: usize, count: usize, transport: Box<dyn Transport>) -> Self {
        let (sent_bytes, shards, failure, sent, received, short) = Default::default();
        Self { rank, count, transport, sent_bytes, shards, failure, sent, received, short }
    }

    /// Gives the table's number.
    pub fn register(&mut self, shard: &Arc<Mutex<Table>>) -> u32 {
        self.shards.push(Arc::downgrade(shard));
        self.shards.len() as u32 - 1
    }

    /// Writes the rows to their places in `out`.
    pub fn read(&mut self, request: &Request, out: ViewMut) -> Result<()> {
        self.ask(request, Matter::Read(out))
    }

    /// Adds what is at their places in `values` to the rows.
    pub fn add(&mut self, request: &Request, values: View) -> Result<()> {
        self.ask(request, Matter::Add(values))
    }

    pub(super) fn wait(&mut self) -> Result<()> {
        loop {
            self.sent.counts = vec![0; self.count];
            if !self.round()?.any {
                return Ok(());
            }
        }
    }

    pub(super) fn fail(&mut self, status: u8, cause: &str) -> Failure {
        if self.failure.is_none() {
            let words = Vec::from_iter(
                [FAILED, status.into()].into_iter().chain(cause.chars().map(u32::from)),
            );
            self.sent =
                Parcels { words: words.repeat(self.count), counts: vec![words.len(); self.count] };
            let _ = self.exchange();
        }
        self.failure.clone().expect("a rank gets its own parcel too")
    }

    /// It stays until every rank's request is done. Were it to leave, a longer one would have to wait
    /// for this rank's next.
    fn ask(&mut self, request: &Request, mut matter: Matter) -> Result<()> {
        let (kind, cols) = match &matter {
            Matter::Read(out) => (READ, out.cols()),
            Matter::Add(values) => (ADD, values.cols),
        };
        let most = (parcel_words(self.count) / (1 + cols)).max(1);
        let backend = &request.device.backend;
        for first in (0..).step_by(most) {
            let piece = |length: usize| first.min(length)..length.min(first + most);
            let has_more = request.rows.iter().any(|rows| rows.0.len() > first + most);
            self.sent.counts.clear();
            for (ids, places) in &request.rows {
                let (ids, places) = (&ids[piece(ids.len())], &places[piece(ids.len())]);
                let width = if kind == ADD { 1 + cols } else { 1 };
                let (head, rest) = self.sent.push(3 + ids.len() * width).split_at_mut(3);
                head.copy_from_slice(&[kind, request.table, has_more.into()]);
                rest[..ids.len()].copy_from_slice(ids);
                if let Matter::Add(values) = matter {
                    for (run, words) in runs(places, cols) {
                        let to = cast_slice_mut(&mut rest[ids.len()..][words]);
                        backend.download(values.slice(run).cast(), to)?;
                    }
                }
            }
            let heard = self.round()?;
            if let Matter::Read(out) = &mut matter {
                for ((_, places), parcel) in request.rows.iter().zip(self.received.each()) {
                    for (run, words) in runs(&places[piece(places.len())], cols) {
                        backend.upload(
                            cast_slice(&parcel[1..][words]),
                            out.reborrow().slice(run).cast(),
                        )?;
                    }
                }
            }
            if !heard.more {
                break;
            }
        }
        Ok(())
    }

    /// Sends this rank's requests, and serves the others'.
    fn round(&mut self) -> Result<Heard> {
        self.exchange()?;
        let mut heard = Heard::default();
        let mut reads = false;
        self.sent.counts.clear();
        for parcel in self.received.each() {
            let &[kind, table, more, ref rest @ ..] = parcel else {
                self.sent.push(0);
                continue;
            };
            heard.any = true;
            heard.more = heard.more || more == 1;
            reads = reads || kind == READ;
            if rest.is_empty() {
                self.sent.push(0);
                continue;
            }
            let shard =
                self.shards[table as usize].upgrade().expect("ranks wait before a table goes");
            let mut shard = shard.lock().unwrap();
            let device = &shard.device().clone();
            let cols = shard.shape().1;
            if kind == ADD {
                let (ids, rows) = rest.split_at(rest.len() / (1 + cols));
                shard.add_at(ids, Matrix::new(device, cast_slice(rows), cols)?)?;
                self.sent.push(0);
            } else {
                let (head, rows) = self.sent.push(1 + rest.len() * cols).split_at_mut(1);
                head[0] = ROWS;
                shard.read_into(rest, cast_slice_mut(rows))?;
            }
        }
        // After an addition alone, the next exchange is another round's, where a failure fits too.
        if reads { self.exchange().map(|()| heard) } else { Ok(heard) }
    }

    fn exchange(&mut self) -> Result<()> {
        if self.failure.is_none() {
            let [sent, received] = &mut self.short;
            sent.shorten(&self.sent);
            self.transport.exchange(sent, received);
            self.received.restore(received);
            self.sent_bytes +=
                4 * (sent.counts.iter().sum::<usize>() - sent.counts[self.rank]) as u64;
            self.failure = self.received.each().enumerate().find_map(|(rank, parcel)| {
                let &[FAILED, status, ref cause @ ..] = parcel else { return None };
                let cause = cause.iter().copied().filter_map(char::from_u32).collect();
                Some(Failure { rank, status: status as u8, cause })
            });
        }
        self.failure
            .clone()
            .map_or(Ok(()), |Failure { rank, cause, .. }| Err(Error::Rank { rank, cause }))
    }
}

/// Whether any rank had a request in a round, and whether any has more of it.
#[derive(Default)]
struct Heard {
    any: bool,
    more: bool,
}

impl Parcels {
    /// Room for the next one.
    pub fn push(&mut self, count: usize) -> &mut [u32] {
        let start = self.counts.iter().sum();
        self.counts.push(count);
        self.words.resize(self.words.len().max(start + count), 0);
        &mut self.words[start..start + count]
    }

    /// In the order of the ranks.
    pub fn each(&self) -> impl Iterator<Item = &[u32]> {
        self.counts.iter().scan(&self.words[..], |rest, &count| rest.split_off(..count))
    }

    /// The same, to fill.
    pub fn each_mut(&mut self) -> impl Iterator<Item = &mut [u32]> {
        self.counts.iter().scan(&mut self.words[..], |rest, &count| rest.split_off_mut(..count))
    }
}

/// Consecutive `places`, each run with the span of its words among those of all.
pub(crate) fn runs(
    places: &[usize],
    cols: usize,
) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    places.chunk_by(|a, b| a + 1 == *b).scan(0, move |end, run| {
        *end += run.len() * cols;
        Some((run[0]..run[0] + run.len(), *end - run.len() * cols..*end))
    })
}
