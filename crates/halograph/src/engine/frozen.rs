//! A model whose histories are fresh and final. It needs no edges to answer for a node of the graph,
//! and one batch for new nodes.

use std::sync::Arc;

use halograph_graph::{Block, Csr, FeatureRows, InputKind};
use halograph_tensor::{Device, Dtype, Table, Tape};

use super::edges::{self, Batch, Read};
use super::inference::infer;
use super::inputs::InputTables;
use super::relations::SortedEdges;
use super::{Engine, Item, TracedModel};
use crate::base::Result;
use crate::layers::{Phase, Step, Weights};

pub(crate) struct Frozen {
    model: Arc<TracedModel>,
    weights: Weights,
    device: Device,
    renumbered: Vec<u32>,
    inputs: InputTables,
    /// With the user's ids.
    sparse_input: Option<FeatureRows>,
    histories: Vec<Table>,
    logits: Table,
    /// Unless a history has them.
    embeddings: Option<Table>,
}

/// Some nodes' rows, one after the other.
#[derive(Default)]
pub struct Answers {
    /// The model's outputs.
    pub logits: Vec<f32>,
    /// Empty unless they were asked for.
    pub embeddings: Vec<f32>,
}

/// The rows of new nodes, one after the other.
pub(crate) struct NewRows {
    pub features: Vec<f32>,
    pub steps: Vec<f32>,
    pub lengths: Vec<u32>,
}

impl NewRows {
    pub(super) fn values(&self, kind: InputKind) -> &[f32] {
        if kind == InputKind::Sequence { &self.steps } else { &self.features }
    }
}

impl Frozen {
    /// Runs inference, and lets go of the edges. A sparse input goes with those, so it must be given.
    pub fn new(mut engine: Engine, sparse_input: Option<FeatureRows>) -> Result<Frozen> {
        let last = engine.model.last();
        let tables = &engine.graph.tables;
        let table = |item, stage: usize| tables.table(item, Dtype::F32, engine.model.widths[stage]);
        let mut logits = table(Item::Output, last + 1)?;
        let embeddings =
            tables.storage.has(Item::Embeddings).then(|| table(Item::Embeddings, last));
        let mut embeddings = embeddings.transpose()?;
        infer(&mut engine, |stage, rows| match &mut embeddings {
            Some(table) if stage == last => table.push(rows),
            _ if stage > last => logits.push(rows),
            _ => Ok(()),
        })?;

        let Engine { model, mut graph, histories, learner, .. } = engine;
        let histories = { histories }.stages;
        let device = graph.device().clone();
        graph.inputs.keep_for_halos();
        device.release();
        Ok(Frozen {
            model,
            weights: learner.weights,
            device,
            renumbered: graph.renumbered,
            inputs: graph.inputs,
            sparse_input,
            histories,
            logits,
            embeddings,
        })
    }

    /// The width of the embeddings, if the model has any.
    pub fn embedding_width(&self) -> Option<usize> {
        self.model.stages.last_hidden().map(|stage| self.model.widths[stage])
    }

    /// For the user's `nodes`.
    pub fn known(&self, nodes: &[u32], embeddings: bool) -> Result<Answers> {
        let ids = Vec::from_iter(nodes.iter().map(|&node| self.renumbered[node as usize]));
        let hidden = self.model.stages.last_hidden().filter(|_| embeddings);
        let table = hidden.and_then(|stage| self.histories.get(stage).or(self.embeddings.as_ref()));
        let embeddings = table.map(|table| table.read(&ids)).transpose()?.unwrap_or_default();
        Ok(Answers { logits: self.logits.read(&ids)?, embeddings })
    }

    /// For the own nodes of `block`, whose halo has the user's ids.
    pub fn new_nodes(&self, block: Block, rows: NewRows, embeddings: bool) -> Result<Answers> {
        let batch = self.batch(block, &rows)?;
        let mut inputs = self.inputs.around(&batch, &rows)?;
        let mut step =
            Step::new(&batch.subgraph, &self.weights, Phase::Evaluation, Tape::new(false));
        let mut answers = Answers::default();
        let mut before = None;
        for stage in 0..=self.model.last() {
            let own = self.model.run(&mut step, stage, &mut inputs, before.take(), None)?;
            if embeddings && self.model.stages.last_hidden() == Some(stage) {
                answers.embeddings = own.to_vec()?;
            }
            match self.histories.get(stage) {
                Some(history) => {
                    let halo = history.pull_halo(&batch.subgraph.nodes)?;
                    before = Some(history.deliver(halo, Some(own))?);
                }
                None => answers.logits = self.model.read_out(&mut step, own)?.to_vec()?,
            }
        }
        Ok(answers)
    }

    fn batch(&self, mut block: Block, rows: &NewRows) -> Result<Batch> {
        let own = block.batch.own;
        let original = block.batch.nodes.clone();
        let mut features = None;
        if let Some(all) = &self.sparse_input {
            let halo = all.gather_sparse(&original[own..])?;
            let rows = Csr::from_dense(&rows.features, all.width()).above(&halo);
            features = Some((rows.transposed(), rows));
        }
        let relations = self
            .model
            .typing(&[])
            .map(|typing| SortedEdges::new(&typing, &block, &original, false));
        block.batch.nodes[own..].iter_mut().for_each(|id| *id = self.renumbered[*id as usize]);
        let mean_degree = block.matrix.columns.len() as f64 / own as f64;
        edges::standalone(
            Read { features, block, original, relations },
            self.renumbered.len(),
            mean_degree,
            &self.device,
        )
    }
}
