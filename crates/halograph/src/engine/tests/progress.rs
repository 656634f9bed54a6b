//! A step's share reaches its end when the step does.

use std::time::Duration;

use halograph_graph::{Dataset, Progress, Status};
use halograph_tensor::{Device, Key};

use super::{config, engine};
use crate::base::Result;
use crate::engine::inference::infer;
use crate::engine::modes::exact;
use crate::engine::{Engine, Tier};

/// On three batches.
fn on_demo(words: &str, tier: Tier) -> Result<Engine> {
    let mut data = Dataset::open("demo".as_ref(), false)?;
    data.labels.of_node.iter_mut().for_each(|class| *class %= 3);
    data.labels.classes = 3;
    let mut engine = engine(&data, [3, 1], &[tier], &config(words), &Device::cpu())?;
    engine.set_labels(&data.labels, &[0, 1, 2])?;
    Ok(engine)
}

fn status() -> Status {
    Progress::current().status(Duration::ZERO).unwrap()
}

#[test]
fn inference_advances_with_its_layers_and_batches() -> Result<()> {
    for tier in [Tier::Device, Tier::File] {
        let mut sixths = Vec::new();
        infer(&mut on_demo("model=gcn num_layers=2", tier)?, |stage, _| {
            sixths.extend((stage < 2).then(|| (6.0 * status().share.unwrap()).round()));
            Ok(())
        })?;
        // One batch is loaded ahead.
        assert_eq!(sixths, [1.0, 2.0, 2.0, 4.0, 5.0, 5.0]);
    }
    Ok(())
}

#[test]
fn exact_takes_the_passes_that_it_announces() -> Result<()> {
    for words in ["model=gcn num_layers=3 batch_norm=true", "model=gin", "model=appnp"] {
        let mut engine = on_demo(&format!("mode=exact {words}"), Tier::Device)?;
        let mut next = Vec::new();
        engine.train_on(&[], Key::new(0), &mut |_, _| {
            next.extend(Progress::pass([()]).map(|()| status().name));
            Ok(())
        })?;
        assert_eq!(
            next,
            [format!("training, pass {}", exact::passes(&engine.model) + 1)],
            "{words}"
        );
    }
    Ok(())
}
