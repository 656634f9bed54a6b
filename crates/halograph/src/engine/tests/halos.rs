//! What is read of a halo, where that is less than its history.

use halograph_tensor::testing::assert_close;
use halograph_tensor::{Device, Key};

use super::cases::path;
use super::{config, model};
use crate::base::Result;
use crate::engine::Tier;
use crate::layers::Phase;

#[test]
fn a_layer_gets_messages_if_narrow_linear_maps_are_all_that_it_reads_of_the_halo() -> Result<()> {
    // Each message is its stage, its width, and whether the own rows of the history are read too.
    for (words, expected) in [
        ("model=gcn", &[(2, 3, false)][..]),
        ("model=gat", &[(2, 3, false)]),
        ("model=sage", &[(2, 3, true)]),
        ("model=pna aggregators=mean scalers=identity,amplification", &[(2, 3, true); 2]),
        ("model=gcn hidden_channels=5", &[]),
        ("model=gcn linear=true", &[]),
        ("model=gcn2", &[]),
        ("model=appnp", &[]),
    ] {
        let case = path("num_layers=3 hidden_channels=16").with(words);
        let messages = model(&case.data, &config(&case.words))?.messages.clone();
        let found = Vec::from_iter(messages.iter().map(|it| (it.stage, it.width, it.reads_own)));
        assert_eq!(found, expected, "{words}");
        let (mut full, mut cut) = case.full_and_cut(1)?;
        assert_eq!([&full, &cut].map(|it| it.histories.messages.len()), [0, expected.len()]);
        assert_close(&cut.logits()?, &full.logits()?, 1e-5, words);
    }
    Ok(())
}

#[test]
fn the_last_layer_trains_on_the_training_nodes_neighbours_alone() -> Result<()> {
    for tier in [Tier::Device, Tier::File] {
        let mut case = path("num_layers=2");
        case.tiers = vec![tier];
        let mut engine = case.engine(2, 1, &Device::cpu())?;
        engine.set_labels(&case.data.labels, &[0, 1])?;
        // The own nodes are 0, 2 and 4, and of the halo only node 1 is a neighbour of node 0.
        let batch = engine.graph.edges.batches(vec![vec![0]], true)?.next().unwrap()?;
        let targets = engine.learner.training()?.in_batch(&batch, engine.graph.device())?;
        let sources = batch.last_sources(&engine.model, targets.as_ref())?;
        assert_eq!([batch.subgraph.nodes.count(), sources.count()], [6, 4]);
    }
    Ok(())
}

#[test]
fn messages_are_made_of_a_history_as_it_is_stored() -> Result<()> {
    let case = path("num_layers=2 hidden_channels=16 history_dtype=int8");
    let mut engine = case.engine(2, 1, &Device::cpu())?;
    let of_messages = engine.logits()?;
    assert!(engine.histories.messages.pop().is_some());
    assert_close(&of_messages, &engine.logits()?, 1e-6, "logits");
    Ok(())
}

#[test]
fn features_are_not_fetched_where_only_their_aggregate_is_read() -> Result<()> {
    let training = Phase::Training { key: Key::new(0), edge_dropout: 0.0 };
    for (words, expected) in [
        ("model=gcn drop_input=false", [true, true]),
        ("model=gcn drop_input=true dropout=0.5", [true, false]),
        ("model=gcn drop_input=false hidden_channels=4 residual=true", [false, false]),
        ("model=sage drop_input=false", [false, false]),
    ] {
        let model = model(&path(words).data, &config(words))?;
        let found = [Phase::Evaluation, training].map(|it| model.only_aggregates_features(it));
        assert_eq!(found, expected, "{words}");
    }
    Ok(())
}
