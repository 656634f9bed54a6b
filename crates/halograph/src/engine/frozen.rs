//! A model whose histories are fresh and final. It needs no edges to answer for a node of the graph,
//! and one batch for new nodes.

use std::sync::Arc;

use halograph_graph::{Block, Csr, FeatureRows};
use halograph_tensor::{Device, Dtype, Matrix, Sequences, Table, Tape, Var};

use super::edges::{self, Read};
use super::tables::Tables;
use super::{Engine, Sketch};
use crate::Result;
use crate::nn::{Inputs, Phase, Step, Weights};
use crate::plan::Item;

pub(crate) struct Frozen {
    sketch: Arc<Sketch>,
    weights: Weights,
    device: Device,
    renumbered: Vec<u32>,
    tables: Tables,
    /// With the user's ids.
    sparse_features: Option<FeatureRows>,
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

impl Engine {
    /// Runs inference, and lets go of the edges. The data's features must be given if they are sparse.
    pub fn freeze(mut self, sparse_features: Option<FeatureRows>) -> Result<Frozen> {
        let (sketch, last) = (self.sketch.clone(), self.sketch.last());
        let table = |item, stage: usize| self.homes.table(item, Dtype::F32, sketch.widths[stage]);
        let mut logits = table(Item::Output, last + 1)?;
        let embeddings = self.homes.placement.has(Item::Embeddings);
        let mut embeddings = embeddings.then(|| table(Item::Embeddings, last)).transpose()?;
        self.infer(|stage, rows| match &mut embeddings {
            Some(table) if stage == last => table.push(rows),
            _ if stage > last => logits.push(rows),
            _ => Ok(()),
        })?;
        let Engine { weights, device, renumbered, mut tables, .. } = self;
        tables.keep_for_halos();
        device.release();
        Ok(Frozen {
            sketch,
            weights,
            device,
            renumbered,
            tables,
            sparse_features,
            logits,
            embeddings,
        })
    }
}

impl Frozen {
    /// The width of the embeddings, if the model has any.
    pub fn embedding_width(&self) -> Option<usize> {
        self.sketch.model.last_hidden().map(|stage| self.sketch.widths[stage])
    }

    /// For the user's `nodes`.
    pub fn known(&self, nodes: &[u32], embeddings: bool) -> Result<Answers> {
        let ids = Vec::from_iter(nodes.iter().map(|&node| self.renumbered[node as usize]));
        let hidden = self.sketch.model.last_hidden().filter(|_| embeddings);
        let table =
            hidden.and_then(|at| self.tables.histories.get(at).or(self.embeddings.as_ref()));
        let embeddings = table.map(|table| table.read(&ids)).transpose()?.unwrap_or_default();
        Ok(Answers { logits: self.logits.read(&ids)?, embeddings })
    }

    /// For the own nodes of `block`, whose halo has the user's ids.
    pub fn new_nodes(&self, mut block: Block, rows: NewRows, embeddings: bool) -> Result<Answers> {
        let (Sketch { model, widths, ends, .. }, own) = (&*self.sketch, block.batch.own);
        let original = block.batch.nodes.clone();
        let features = self.sparse_features.as_ref().map(|all| {
            let halo = all.gather_sparse(&original[own..])?;
            let rows = Csr::from_dense(&rows.features, ends.features).above(&halo);
            Ok::<_, crate::Error>((rows.transposed(), rows))
        });
        block.batch.nodes[own..].iter_mut().for_each(|id| *id = self.renumbered[*id as usize]);
        let mean_degree = block.matrix.columns.len() as f64 / own as f64;
        let read = Read { features: features.transpose()?, block, original };
        let batch = edges::standalone(read, self.renumbered.len(), mean_degree, &self.device)?;

        let nodes = &batch.subgraph.nodes;
        let given = |values: &[f32]| {
            Var::new(Matrix::new(&self.device, values, values.len() / own)?.into(), nodes)
        };
        let around = |table: &Table, own| table.deliver(table.pull_halo(nodes)?, Some(own));
        let features = match (&batch.sparse_features, self.tables.features()) {
            (Some(sparse), _) => Some(Var::in_sparse(sparse, nodes)?),
            (None, Some(table)) => Some(around(table, given(&rows.features)?)?),
            (None, None) => None,
        };
        let steps = model.encoder.as_ref().map(|_| given(&rows.steps)).transpose()?;
        let sequences =
            steps.map(|steps| Sequences { steps, lengths: Some(rows.lengths), first: None });
        let inputs = &mut Inputs { sequences, features, aggregated: None };

        let step =
            &mut Step::new(&batch.subgraph, &self.weights, Phase::Evaluation, Tape::new(false));
        let (mut answers, mut before) = (Answers::default(), None);
        for (stage, &width) in widths[..=self.sketch.last()].iter().enumerate() {
            let out = model.run(step, (stage, width), inputs, before.take(), None)?;
            if embeddings && model.last_hidden() == Some(stage) {
                answers.embeddings = out.to_vec()?;
            }
            match self.tables.histories.get(stage) {
                Some(history) => before = Some(around(history, out)?),
                None => {
                    answers.logits = step.run_readout(&*model.model, ends.classes, out)?.to_vec()?
                }
            }
        }
        Ok(answers)
    }
}
