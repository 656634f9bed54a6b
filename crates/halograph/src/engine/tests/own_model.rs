//! A mistake in a user's model is an error that names it.

use halograph_graph::{Dataset, Labels};
use halograph_tensor::Device;

use super::{config, engine, features};
use crate::base::Result;
use crate::engine::Tier;
use crate::layers::{Aggregator, Group, Linear, Model, Rows, Step};
use crate::nn;

/// `hidden_channels` chooses its mistake.
struct Mistaken(usize);

impl Model for Mistaken {
    fn widths(&self) -> Vec<usize> {
        match self.0 {
            1 => vec![],
            2 => vec![9],
            _ => vec![2],
        }
    }

    fn layer(&self, step: &mut Step, _: usize, x: Rows) -> Result<Rows> {
        let sum = step.aggregate(x.clone(), Aggregator::Sum)?;
        match self.0 {
            3 => step.add(1.0, sum, 1.0, x),
            4 => step.aggregate(sum, Aggregator::Max),
            5 => step.kept(0),
            8 => step.dropout(sum, 1.5),
            _ => Ok(sum),
        }
    }
}

#[test]
fn each_mistake_has_its_own_message() -> Result<()> {
    nn::register("mistaken", &[], |spec, layout| {
        if spec.hidden_channels() == 7 {
            (0..2).for_each(|_| _ = Linear::new(layout, "twice", 1, 1, Group::Reg));
        }
        Ok(Box::new(Mistaken(spec.hidden_channels())))
    })?;
    let (x, labels) = (features(vec![1.0; 4], 2, false), Labels::new(vec![0, 1], None));
    let data = Dataset::new(2, &[(0, 1)], None, false, x, labels)?;
    let causes = [
        "the model needs a layer",
        "layer 0 gives 2 columns, not 9",
        "add: its inputs need rows for the same nodes, but have 1 and 2",
        "a row for each of the 2 own and halo nodes, but got 1",
        "entry 0 of a carry of 0",
        "readout gives 2 columns, not 3",
        "two tensors named twice.weight",
        "dropout of 1.5; it must be from 0 to 1",
    ];
    for (mistake, cause) in (1..).zip(causes) {
        let config = config(&format!("model=mistaken hidden_channels={mistake}"));
        let engine = engine(&data, [2, 1], &[Tier::Device], &config, &Device::cpu());
        let message = engine.and_then(|mut engine| engine.predict()).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    for name in ["mistaken", "gcn", "Capital", ""] {
        assert!(nn::register(name, &[], |_, _| Ok(Box::new(Mistaken(0)))).is_err());
    }
    Ok(())
}
