//! Tells the tables which batches come next, if the plan has a place for their halos.

use std::sync::Arc;

use super::Engine;
use super::learner::Training;

/// For one pass over the `groups`, in which so many histories or messages are `read_at_once`. A table that is not
/// read does nothing about it. In a pass that `trains`, the last stage may read less.
pub(super) fn announce(
    engine: &mut Engine,
    groups: &[Vec<u32>],
    read_at_once: usize,
    trains: bool,
) {
    let Engine { model, graph, histories, learner, .. } = engine;
    let Some((bytes, of_all)) = graph.tables.storage.for_halos() else { return };
    let features = graph.inputs.tables().count() * usize::from(model.aggregates != [true; 2]);
    let bytes = bytes / (read_at_once + features + learner.ids.iter().len()).max(1) as u64;
    let groups = &Arc::from(groups);
    let narrows = trains && model.narrows_last_halo() && graph.device().gpu().is_none();
    let targets = learner.training.as_ref().filter(|_| narrows).and_then(Training::nodes);

    let mut earlier = histories.stages.iter_mut();
    if let Some(last) = earlier.next_back().filter(|_| of_all || targets.is_some()) {
        last.announce(graph.edges.halos(groups, targets), bytes);
    }
    let ids = learner.ids.iter_mut().map(|ids| &mut ids.values);
    let costly = earlier.chain(ids).chain(graph.inputs.tables()).filter(|_| of_all);
    for table in histories.messages.iter_mut().map(|(_, table)| table).chain(costly) {
        table.announce(graph.edges.halos(groups, None), bytes);
    }
}
