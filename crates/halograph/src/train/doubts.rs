//! Jobs that can run, but will not do what their user most likely meant.

use halograph_graph::{Dataset, UNLABELLED, choose_batches};

use crate::models;
use crate::settings::{Config, Mode};
use crate::task::Task;

/// The own nodes of a batch below which batch norm's moments are mostly noise.
const SMALLEST_NORMED_BATCH: usize = 4;

/// A warning for each.
pub(super) fn about(config: &Config, data: &Dataset) -> impl Iterator<Item = String> {
    let model = &config.model;
    let mut classes = data.labels.of_node.iter().filter(|&&class| class != UNLABELLED);
    let one_class = data.labels.task == Task::Classes
        && classes.next().is_some_and(|first| classes.all(|class| class == first));
    let (parts, batch_size) = choose_batches(data.nodes(), config.num_parts, config.batch_size);
    let tiny_batches =
        config.mode == Mode::Gas && data.nodes() * batch_size < SMALLEST_NORMED_BATCH * parts;
    [
        (one_class, "all labelled nodes have one class, so the scores mean nothing; -1 is read as no label".into()),
        (
            tiny_batches && (config.batch_norm || model == "gin"),
            "batches this small leave batch norm nothing to measure; lower num_parts or raise batch_size".into(),
        ),
        (
            config.lipschitz > 0.0 && config.num_layers < 3,
            "lipschitz has no effect, as it skips the first and the last layer; raise num_layers".into(),
        ),
        (config.jk.is_some() && config.out_heads > 1, "out_heads has no effect beside jk".into()),
        (
            config.norm && models::kind(model).is_ok_and(|kind| !kind.weighted),
            format!("norm has no effect, as {model} ignores edge weights"),
        ),
    ]
    .into_iter()
    .filter_map(|(holds, warning)| holds.then_some(warning))
}
