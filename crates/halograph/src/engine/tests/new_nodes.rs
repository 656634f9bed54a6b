//! A frozen model against PyG's full pass over the graph with the new nodes added.

use std::ops::Range;

use halograph_graph::NewNodeBuilder;
use halograph_tensor::Device;
use halograph_tensor::testing::{assert_close, gpu, mostly_zeros, random};

use super::pytorch::{COMMON, NODES, data, fixture, recipes};
use super::{config, engine_at, fitted, storage, striped};
use crate::base::Result;
use crate::engine::{EngineSettings, Frozen, NewRows, Tier};
use crate::plan::Purpose;

/// `NEWCOMERS` of scripts/make_model_fixtures.py.
fn neighbours() -> [Vec<u32>; 5] {
    [vec![3], vec![], vec![0, 1, 7, 22, 39], (0..NODES as u32).collect(), vec![1, 7]]
}

/// Some rows of its `newcomers`.
fn rows(width: usize, some: Range<usize>) -> NewRows {
    let of = |all: Vec<f32>, width| all[some.start * width..some.end * width].to_vec();
    NewRows {
        features: of(mostly_zeros(56, 5, width), width),
        steps: of(random(58, 5 * 4 * 2), 4 * 2),
        lengths: some.map(|node| node as u32).collect(),
    }
}

fn check(device: &Device, sparse: bool, tier: Tier) -> Result<()> {
    for (number, (width, _, words)) in recipes().into_iter().enumerate() {
        let data = fitted(data(width, sparse && width > 0)?, &words);
        let config = config(&format!("{COMMON} {words}"));
        let storage = storage(&data, Purpose::Serving, &config, &[tier])?;
        let mut engine = engine_at(&data, striped(&data, 4), 2, storage, &config, device)?;
        engine.set_weights(&fixture(&format!("{number}/start/")))?;
        let frozen = Frozen::new(engine, data.features.is_sparse().then(|| data.features.clone()))?;
        let expected = |name| fixture(&format!("{number}/{name}")).remove(0).values;

        let known = frozen.known(&Vec::from_iter(0..NODES as u32), false)?;
        assert_close(&known.logits, &expected("first_logits"), 1e-4, &words);
        let (new_nodes, expected) = (
            NewNodeBuilder::new(&data, EngineSettings::of(&config)?.adjacency)?,
            expected("new_logits"),
        );
        for some in [0..5, 0..1, 1..2, 2..3, 3..5] {
            let edges = |new: &[u32]| new_nodes.rows(new, &neighbours()[some.clone()]);
            let new = frozen.new_nodes(some.len(), edges, rows(width, some.clone()), false)?;
            let what = format!("the new nodes {some:?} of {words}");
            assert_close(&new.logits, &expected[3 * some.start..3 * some.end], 1e-4, &what);
        }
    }
    Ok(())
}

#[test]
fn new_nodes_get_pygs_logits_alone_and_in_one_batch() -> Result<()> {
    let cases =
        [(false, Tier::Device), (true, Tier::Device), (false, Tier::File), (true, Tier::File)];
    cases.into_iter().try_for_each(|(sparse, tier)| check(&Device::cpu(), sparse, tier))
}

#[test]
fn new_nodes_get_pygs_logits_on_a_gpu() -> Result<()> {
    check(&gpu(1), true, Tier::Device)?;
    check(&gpu(24), false, Tier::Host)
}
