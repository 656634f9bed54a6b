//! A model of your own, trained with histories: `cargo run --release --example own_model`.
//!
//! Each layer is ReLU(linear(x ‖ mean(x) ‖ max(x))), over a node and its neighbours.

use std::ops::ControlFlow;
use std::path::Path;

use halograph::nn::{self, Aggregator, Group, Layout, Linear, Model, Rows, Spec, Step};
use halograph::{PredictJob, Result, Summary, TrainJob};

struct MeanMax {
    layers: Vec<Linear>,
    last: Linear,
    width: usize,
    dropout: f32,
}

fn build(spec: &Spec, layout: &mut Layout) -> Result<Box<dyn Model>> {
    let width = spec.hidden_channels();
    let last = Linear::new(layout, "last", width, spec.outputs(), Group::Nonreg);
    let layers = (0..spec.num_layers()).map(|i| {
        let inputs = if i == 0 { spec.features() } else { width };
        Linear::new(layout, &format!("layers.{i}"), 3 * inputs, width, Group::Reg)
    });
    Ok(Box::new(MeanMax { layers: layers.collect(), last, width, dropout: spec.dropout() }))
}

impl Model for MeanMax {
    fn widths(&self) -> Vec<usize> {
        vec![self.width; self.layers.len()]
    }

    // `x` has rows for the batch and for its halo. From the second layer on, the halo's come from a
    // history, and nothing here needs to know.
    fn layer(&self, step: &mut Step, index: usize, x: Rows) -> Result<Rows> {
        let x = step.dropout(x, self.dropout)?;
        let mean = step.aggregate(x.clone(), Aggregator::Mean)?;
        let parts = [step.own(x.clone())?, mean, step.aggregate(x, Aggregator::Max)?];
        let joined = step.concat(&parts)?;
        let z = self.layers[index].forward(step, joined)?;
        step.relu(z)
    }

    fn readout(&self, step: &mut Step, x: Rows) -> Result<Rows> {
        self.last.forward(step, x)
    }
}

fn run(folder: &Path) -> Result<Summary> {
    nn::register("mean_max", &[("loop", "false"), ("norm", "false")], build)?;
    let mut job = TrainJob::default();
    (job.data, job.out) = (Some("demo".into()), Some(folder.into()));
    job.settings.set("model", "mean_max")?.set("epochs", "30")?;
    let summary = halograph::train(&job, |_| ControlFlow::Continue(()))?;
    halograph::predict(&PredictJob::new(folder, folder.join("predictions.csv")), |_| {})?;
    Ok(summary)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("{}", run(tempfile::tempdir()?.path())?);
    Ok(())
}

#[test]
fn it_learns_more_than_the_features_tell_and_its_model_file_loads() {
    assert!(run(tempfile::tempdir().unwrap().path()).unwrap().test > Some(0.8));
}
