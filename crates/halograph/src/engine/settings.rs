//! The settings that an engine reads.

use halograph_graph::{Adjacency, choose_batches};
use halograph_tensor::{Dtype, Key};

use crate::base::Result;
use crate::config::{Config, Mode};
use crate::layers::Phase;
use crate::models;

#[derive(Clone, Copy)]
pub(crate) struct EngineSettings {
    pub mode: Mode,
    pub adjacency: Adjacency,
    pub history_dtype: Dtype,
    pub edge_dropout: f32,
    pub(super) seed: u64,
    pub(super) optimizer: OptimizerSettings,
    max_steps: Option<usize>,
    /// The batches that `max_steps` counts, which the budget may have split.
    num_parts: Option<usize>,
    batch_size: Option<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct OptimizerSettings {
    pub lr: f32,
    pub id_lr: f32,
    pub grad_norm: Option<f32>,
    pub reg_weight_decay: f32,
    pub nonreg_weight_decay: f32,
}

impl EngineSettings {
    pub fn of(config: &Config) -> Result<Self> {
        let Config { architecture, training, batches, data, machine, .. } = config;
        let weighted = models::is_weighted(architecture)?;
        Ok(Self {
            mode: training.mode,
            adjacency: Adjacency { self_loops: data.r#loop, norm: data.norm, weighted },
            history_dtype: machine.history_dtype,
            edge_dropout: training.edge_dropout,
            seed: training.seed,
            optimizer: OptimizerSettings {
                lr: training.lr,
                id_lr: config.links.id_lr,
                grad_norm: training.grad_norm,
                reg_weight_decay: training.reg_weight_decay,
                nonreg_weight_decay: training.nonreg_weight_decay,
            },
            max_steps: training.max_steps,
            num_parts: batches.num_parts,
            batch_size: batches.batch_size,
        })
    }

    /// Training, with random numbers from `key`.
    pub(super) fn training(&self, key: Key) -> Phase {
        Phase::Training { key, edge_dropout: self.edge_dropout }
    }

    /// How many of `all` its steps an epoch takes. Where the budget has split the batches, as many
    /// as cover the share of the graph that `max_steps` asks for.
    pub(super) fn steps(&self, nodes: usize, all: usize) -> usize {
        let Some(max_steps) = self.max_steps else { return all };
        let (parts, batch_size) = choose_batches(nodes, self.num_parts, self.batch_size);
        let requested = parts.div_ceil(batch_size).min(all);
        (max_steps * all).div_ceil(requested)
    }
}
