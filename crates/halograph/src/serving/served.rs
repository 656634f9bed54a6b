//! One model on one graph, and the locks that let requests, changes and the refresh share them.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, RwLock, RwLockReadGuard, RwLockWriteGuard};

use halograph_graph::{InputKind, LiveGraph, Reach};
use serde_json::{Value, json};

use super::Limits;
use super::links::LinkModel;
use super::metadata::ModelMetadata;
use super::stale::Stale;
use crate::base::Bytes;
use crate::checkpoint::{Correction, KnownLabels, StoredSplit};
use crate::engine::{Frozen, Item, RowOrder};

/// Changes may take one part in so many of the memory that it began with, and no less than this.
const GROWTH: (usize, usize) = (16, 4 << 20);

/// About the memory of a node in the lists of a job, and of its sparse features.
const PLACE_BYTES: usize = 64;
const SPARSE_BYTES: usize = 256;

/// Who needs both locks takes that of the `graph` first. That of the `tables` is held for one batch at most.
pub struct Served {
    /// What the Open Inference Protocol says of the model.
    pub metadata: ModelMetadata,
    pub(super) graph: RwLock<LiveGraph>,
    pub(super) tables: RwLock<Tables>,
    pub(super) shape: Shape,
    pub(super) split: Option<StoredSplit>,
    pub(super) known: Option<Arc<KnownLabels>>,
    pub(super) links: Option<LinkModel>,
    pub(super) limits: Limits,
    /// The most memory for the rows that one request computes.
    pub(super) scratch_bytes: usize,
    /// The position of the last change that every answer shows.
    pub(super) shown: AtomicU64,
}

pub(super) struct Tables {
    pub frozen: Frozen,
    pub correction: Option<Correction>,
    pub stale: Stale,
}

/// What planning needs to know of the tables, without their lock.
pub(super) struct Shape {
    /// The stages of the first layer and of the last.
    pub first: usize,
    pub last: usize,
    /// A database has none, as its answers have small neighbourhoods and its questions are never stored.
    pub has_histories: bool,
    /// Whether the sums of the features are stored.
    pub has_sums: bool,
    /// The memory of what each stage gives for a node, and of a node's features.
    pub row_bytes: Vec<usize>,
    pub input_bytes: usize,
    order: RowOrder,
}

impl Shape {
    pub fn of(frozen: &Frozen) -> Self {
        let model = &frozen.model;
        let of_stage = |stage: usize| {
            let keeps = &model.traces[stage].keeps;
            let kept = model.carry.iter().take(keeps.end).skip(keeps.start);
            PLACE_BYTES + 4 * (model.widths[stage] + kept.sum::<usize>())
        };
        let is_dense = frozen.has(Item::Input(InputKind::Dense));
        Self {
            first: *frozen.layers().start(),
            last: model.last(),
            has_histories: frozen.has(Item::Output),
            has_sums: frozen.has(Item::Aggregated),
            row_bytes: (0..=model.last()).map(of_stage).collect(),
            input_bytes: PLACE_BYTES
                + if is_dense { 4 * model.shape.inputs.columns() } else { SPARSE_BYTES },
            order: frozen.order.clone(),
        }
    }

    /// Puts `nodes` in the order of their rows in the tables.
    pub fn sort(&self, nodes: &mut [u32]) {
        self.order.sort(nodes);
    }
}

impl Tables {
    pub fn new(frozen: Frozen, correction: Option<Correction>) -> Self {
        Self { stale: Stale::new(frozen.model.last() + 1), frozen, correction }
    }
}

impl Served {
    pub(super) fn graph(&self) -> RwLockReadGuard<'_, LiveGraph> {
        self.graph.read().unwrap()
    }

    pub(super) fn tables(&self) -> RwLockReadGuard<'_, Tables> {
        self.tables.read().unwrap()
    }

    pub(super) fn tables_mut(&self) -> RwLockWriteGuard<'_, Tables> {
        self.tables.write().unwrap()
    }

    /// Calls `compute` with the tables. A GPU takes the work of one thread at a time.
    pub(super) fn on_device<T>(&self, compute: impl FnOnce(&Tables) -> T) -> T {
        let tables = self.tables();
        if tables.frozen.device().gpu().is_none() {
            return compute(&tables);
        }
        drop(tables);
        compute(&self.tables_mut())
    }

    /// The changes that answers may not show yet.
    pub(super) fn pending(&self) -> u64 {
        let shown = self.shown.load(Ordering::SeqCst);
        self.tables().stale.position - shown
    }

    /// Why a request whose rows take so many `bytes` is refused, if it is.
    pub(super) fn too_large(&self, bytes: usize) -> Option<String> {
        let [needed, most] = [bytes, self.scratch_bytes].map(|bytes| Bytes(bytes as u64));
        (bytes > self.scratch_bytes).then(|| format!(
            "the rows that this request reaches take {needed}, and the server's memory leaves {most} for one; send fewer at a time, or raise memory"
        ))
    }

    /// The memory that changes may take before it is replaced.
    pub(super) fn room(&self) -> usize {
        let graph = self.graph().bytes()[0];
        ((graph + self.tables().frozen.bytes()[0]) / GROWTH.0).min(self.scratch_bytes).max(GROWTH.1)
    }

    /// The memory that they take.
    pub(super) fn growth(&self) -> usize {
        let graph = self.graph().bytes()[1];
        graph + self.tables().frozen.bytes()[1]
    }

    /// Whether no refresh can make it show all changes.
    pub(super) fn is_outdated(&self) -> bool {
        self.tables().stale.reach != Reach::Listed
    }

    /// Its part of `/v1/status`.
    pub(super) fn status(&self) -> Value {
        let graph = self.graph();
        let [nodes, edges] = graph.size();
        json!({ "nodes": nodes, "edges": edges, "pending": self.pending(), "model": self.metadata.model.config.architecture.model })
    }
}
