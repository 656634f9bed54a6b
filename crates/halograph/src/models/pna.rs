//! Principal neighbourhood aggregation (Corso et al. 2020), in the form that PyGAS gives it.
//!
//! ```text
//! root(x) + Σₖ scaleₖ · postₖ(aggregateₖ(ReLU(preₖ(x))))
//! ```
//!
//! k runs over the aggregators and, fastest, the scalers.

use super::stack::{self, Conv};
use super::{Kind, Spec};
use crate::base::Result;
use crate::config::Scaler;
use crate::layers::{Aggregator, DegreeScaler, Group, Layout, Linear, Rows, Step};

pub(super) const KIND: Kind = Kind {
    name: "pna",
    keys: &[
        "num_layers",
        "hidden_channels",
        "dropout",
        "drop_input",
        "batch_norm",
        "residual",
        "linear",
        "aggregators",
        "scalers",
    ],
    defaults: &[("loop", "false"), ("norm", "false")],
    weighted: true,
    build: stack::build::<PnaConv>,
};

pub(super) struct PnaConv {
    towers: Vec<Tower>,
    root: Linear,
}

struct Tower {
    pre: Linear,
    aggregator: Aggregator,
    post: Linear,
    scale: Option<DegreeScaler>,
}

impl Conv for PnaConv {
    fn new(
        spec: &Spec,
        layout: &mut Layout,
        name: &str,
        [inputs, outputs]: [usize; 2],
        group: Group,
    ) -> Self {
        let mut linear = |part: &str, inputs| {
            Linear::new(layout, &format!("{name}.{part}"), inputs, outputs, group)
        };
        let mut towers = Vec::new();
        let delta = spec.mean_log_degree();
        for &aggregator in &spec.settings.aggregators {
            for scaler in &spec.settings.scalers {
                let scale = match scaler {
                    Scaler::Identity => None,
                    Scaler::Amplification => Some(DegreeScaler::Amplification(delta)),
                    Scaler::Attenuation => Some(DegreeScaler::Attenuation(delta)),
                };
                let pre = linear(&format!("pre_lins.{}", towers.len()), inputs);
                let post = linear(&format!("post_lins.{}", towers.len()), outputs);
                towers.push(Tower { pre, aggregator, post, scale: scale.filter(|_| delta > 0.0) });
            }
        }
        Self { towers, root: linear("lin", inputs) }
    }

    fn forward(&self, step: &mut Step, x: Rows) -> Result<Rows> {
        let x = step.gathered(x)?;
        let own = step.own(x.clone())?;
        self.towers.iter().try_fold(self.root.forward(step, own)?, |sum, tower| {
            let h = tower.pre.forward(step, x.clone())?;
            let h = step.relu(h)?;
            let h = step.aggregate(h, tower.aggregator)?;
            let Some(scaler) = tower.scale else { return step.add_linear(sum, h, &tower.post) };
            let h = tower.post.forward(step, h)?;
            step.add_scaled_by_degree(sum, h, scaler)
        })
    }
}
