//! Jobs that can run, but will not do what their user most likely meant.

use halograph_graph::{Dataset, Normalization};
use halograph_tensor::Dtype;

use crate::config::{Config, Mode};
use crate::engine::Batches;
use crate::models;

/// The own nodes of a batch below which batch norm's moments are mostly noise.
const SMALLEST_NORMED_BATCH: usize = 4;

/// A warning for each.
pub(super) fn about(config: &Config, data: &Dataset) -> impl Iterator<Item = String> + use<> {
    let model = &config.architecture.model;
    let ignores_weights =
        models::is_weighted(&config.architecture).is_ok_and(|is_weighted| !is_weighted);
    let weights = match data.schema.weight() {
        Some(column) => format!("the column {column:?}"),
        None if data.schema.is_of_tables() => "the number of an edge's repeats".into(),
        None => "edge_weight".into(),
    };
    [
        (
            config.training.max_steps.is_some() && config.training.mode == Mode::Exact,
            "max_steps has no effect, as mode=exact takes one step an epoch, over all batches"
                .into(),
        ),
        (
            config.machine.history_dtype != Dtype::F32
                && matches!(config.training.mode, Mode::Exact | Mode::Full),
            "history_dtype rounds each layer's output, so the results are no longer exact".into(),
        ),
        (
            config.architecture.lipschitz > 0.0 && config.architecture.num_layers < 3,
            "lipschitz has no effect, as it skips the first and the last layer; raise num_layers"
                .into(),
        ),
        (
            config.architecture.jk.is_some() && config.architecture.out_heads > 1,
            "out_heads has no effect beside jk".into(),
        ),
        (
            data.schema.is_of_database()
                && matches!(
                    config.data.normalize_features,
                    Normalization::Row | Normalization::Standard
                ),
            "normalize_features has no effect, as a database's columns are always scaled by rank"
                .into(),
        ),
        (
            config.data.norm && ignores_weights,
            format!("norm has no effect, as {model} ignores edge weights"),
        ),
        (
            data.edges.has_values()
                && data.schema.types().is_none()
                && ignores_weights
                && !config.data.edge_features,
            format!(
                "{weights} has no effect, as {model} ignores edge weights; gcn and pna read them"
            ),
        ),
    ]
    .into_iter()
    .filter_map(|(holds, warning)| holds.then_some(warning))
}

/// A warning if batch norm measures each batch alone, and they are too small for that.
pub(super) fn about_batches(config: &Config, batches: &Batches) -> Option<&'static str> {
    let Batches { partition, batch_size } = batches;
    let is_normed = matches!(config.training.mode, Mode::Gas | Mode::Deferred)
        && (config.architecture.batch_norm || config.architecture.model == "gin");
    let are_tiny =
        partition.original.len() * batch_size < SMALLEST_NORMED_BATCH * partition.parts();
    (is_normed && are_tiny).then_some(
        "batches this small leave batch norm nothing to measure; lower num_parts or raise batch_size",
    )
}
