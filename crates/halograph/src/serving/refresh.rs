//! Taking in a change that is stored, and bringing the histories up to it.

use std::mem::{replace, take};
use std::sync::atomic::Ordering;
use std::thread;
use std::time::Instant;

use foldhash::HashSet;
use halograph_graph::{Body, Effect, LiveGraph, Reach, Verb, Work};
use serde_json::Value;

use super::job::{Job, batches};
use super::served::{Served, Shape, Tables};
use super::spread::Spread;
use crate::base::{Error, Result};
use crate::engine::{HostRows, Piece};

/// A change that has been checked. Once it is prepared, it has all that can be computed before it counts.
pub(super) struct Change {
    graph: LiveGraph,
    pub effect: Effect,
    /// The rows of its request.
    pub count: usize,
    /// The features that it changes, and a first row in every table for each new node.
    rows: HostRows,
    dirty: HashSet<u32>,
}

impl Served {
    /// Only one change at a time may be between this and [`Served::commit`].
    pub(super) fn check(&self, verb: Verb, json: &Value) -> Result<Change> {
        let work = &Work::unlimited();
        let before = self.graph().clone();
        let body = Body::new(json, verb, before.layout(), &[])?;
        let (graph, effect) = before.changed(&body, work)?;
        if body.count() == 0 {
            return Err(Error::bad_input("the request has no rows"));
        }
        Ok(Change {
            graph,
            effect,
            count: body.count(),
            rows: HostRows::default(),
            dirty: HashSet::default(),
        })
    }

    /// About the memory that preparing a change takes.
    pub(super) fn change_bytes(&self, effect: &Effect) -> usize {
        let Shape { row_bytes, input_bytes, has_histories, .. } = &self.shape;
        let rows = effect.added.len() * row_bytes.iter().sum::<usize>();
        usize::from(*has_histories) * (rows + effect.inputs.len() * input_bytes)
    }

    pub(super) fn prepare(&self, change: Change) -> Result<Change> {
        if !self.shape.has_histories {
            return Ok(change);
        }
        let work = &Work::unlimited();
        let mut job = Job::new(self, &change.graph, work);
        job.take_inputs(&change.effect)?;
        let pieces = job.pieces(&mut change.effect.added.iter().map(|it| it.0).collect())?;
        (self.shape.first..=self.shape.last).try_for_each(|stage| job.run_layer(stage, &pieces))?;
        let dirty = job.first_dirty(&change.effect)?;
        Ok(Change { rows: job.rows, dirty, ..change })
    }

    /// Makes a `change` count, which has this `position` in the log.
    pub(super) fn commit(
        &self,
        Change { graph: changed, effect, rows, dirty, .. }: Change,
        position: u64,
    ) {
        let spread = Spread::of_new(self, &effect.added);
        let mut graph = self.graph.write().unwrap();
        *graph = changed;
        graph.settle();
        let Tables { frozen, correction, stale } = &mut *self.tables_mut();
        // The change is on the disk, so a table that cannot take it is made anew from there.
        let reach = frozen.store(rows).map_or(Reach::Unknown, |()| effect.reach);
        (stale.reach, stale.position) = (stale.reach.max(reach), position);
        stale.waiting.extend(dirty);
        if let Some(correction) = correction {
            spread.store(correction);
            stale.unspread[0].extend(effect.rewired);
        }
        if stale.waiting.len() == 0
            && stale.round.iter().chain(&stale.unspread).all(|bits| bits.len() == 0)
            && stale.reach == Reach::Listed
        {
            self.show(position);
        }
    }

    /// For one that has just been loaded from the snapshot at a `position`.
    pub(super) fn start_at(&self, position: u64) {
        self.tables_mut().stale.position = position;
        self.show(position);
    }

    fn show(&self, position: u64) {
        self.shown.fetch_max(position, Ordering::SeqCst);
    }

    /// Whether a [`Served::refresh`] would show more.
    pub(super) fn is_behind(&self) -> bool {
        self.pending() > 0 && !self.is_outdated()
    }

    /// Computes every row that the changes so far reach, layer by layer. Others may answer and change meanwhile.
    pub(super) fn refresh(&self) -> Result<()> {
        let position = {
            let stale = &mut self.tables_mut().stale;
            stale.round[self.shape.first] = take(&mut stale.waiting);
            stale.unspread[1] = take(&mut stale.unspread[0]);
            stale.position
        };
        let refreshed =
            (self.shape.first..=self.shape.last).try_for_each(|stage| self.refresh_layer(stage));
        let refreshed = refreshed.and_then(|()| self.spread_again());
        match refreshed {
            Ok(()) if self.is_outdated() => {}
            Ok(()) => self.show(position),
            Err(_) => self.tables_mut().stale.reach = Reach::Unknown,
        }
        refreshed
    }

    fn refresh_layer(&self, stage: usize) -> Result<()> {
        let work = &Work::unlimited();
        let mut all = Vec::from_iter(self.tables().stale.round[stage].iter());
        self.shape.sort(&mut all);
        let mut rest = &all[..];
        let mut position = self.tables().stale.position;
        while !rest.is_empty() {
            let clock = Instant::now();
            let graph = self.graph();
            let nodes = batches(&graph, rest).next().unwrap_or_default().to_vec();
            rest = &rest[nodes.len()..];
            let targets =
                (stage < self.shape.last).then(|| graph.outgoing(&nodes, work)).transpose()?;
            let piece = Piece { edges: graph.adjacency_rows(&nodes, work)?, nodes };
            drop(graph);
            let rows = self.on_device(|tables| {
                tables.frozen.run(stage, &piece, &HostRows::default(), &|_| 0)
            })?;

            let mut tables = self.tables_mut();
            let Tables { frozen, stale, .. } = &mut *tables;
            frozen.store(rows)?;
            piece.nodes.iter().for_each(|&node| stale.round[stage].remove(node));
            if let Some(targets) = targets {
                stale.round[stage + 1].extend(piece.nodes.into_iter().chain(targets.columns));
            }
            let has_moved = replace(&mut position, stale.position) != stale.position;
            drop(tables);
            // Changes that keep coming get half of the time. Each would otherwise wait for a batch.
            if has_moved {
                thread::sleep(clock.elapsed());
            }
        }
        Ok(())
    }

    fn spread_again(&self) -> Result<()> {
        let nodes = Vec::from_iter(self.tables().stale.unspread[1].iter());
        if nodes.is_empty() {
            return Ok(());
        }
        let graph = self.graph().clone();
        let mut spread = Spread::default();
        spread.settle(self, &graph, nodes, &Work::unlimited())?;
        let tables = &mut *self.tables_mut();
        spread.store(tables.correction.as_mut().expect("only a correction is marked"));
        take(&mut tables.stale.unspread[1]);
        Ok(())
    }
}
