//! Trees against hand calculations.

use halograph_graph::{Features, LabelKind, Labels};
use halograph_tensor::testing::random;

use super::bins::Binned;
use super::grow::grow;
use super::*;
use crate::objectives::Task;

fn data(values: Vec<f32>, targets: Vec<f32>) -> Dataset {
    let nodes = targets.len();
    let features = Features::Dense { width: values.len() / nodes, values };
    let labels = Labels::from_values(targets, 1, Some(LabelKind::Regression)).unwrap();
    Dataset::new(nodes, &[], None, false, features, labels).unwrap()
}

/// The forest of the first `train` nodes, and its output for every node.
fn fitted(mut data: Dataset, train: u32) -> (Forest, Vec<f32>) {
    let task = Task::default_for(LabelKind::Regression);
    let forest = Forest::fit(&data, task, &Vec::from_iter(0..train), 0).unwrap();
    forest.extend(&mut data, &MemoryBudget::unlimited()).unwrap();
    let width = data.features.width();
    let mut rows = vec![0.0; data.nodes() * width];
    data.features.gather_dense(&Vec::from_iter(0..data.nodes() as u32), &mut rows).unwrap();
    (forest, rows.chunks(width).map(|row| row[width - 1] / EMPHASIS).collect())
}

#[test]
fn a_stump_splits_where_the_gradient_changes_and_takes_a_tenth_of_a_newton_step() {
    // The first column is noise. In the second, 15 rows are negative, 15 zero and 30 positive.
    let values = (0..60).flat_map(|row| [(row % 2) as f32, [-1.0, 0.0, 2.0, 3.0][row / 15]]);
    let binned =
        Binned::new(&data(values.collect(), vec![0.5; 60]).features, &Vec::from_iter(0..60))
            .unwrap();
    let statistics =
        Vec::from_iter((0..60).flat_map(|row| [1.0, if row < 30 { 7.0 } else { -14.0 }, 1.0]));
    let (tree, leaves) = grow(&binned, &statistics, 1, &[0, 1]);
    assert_eq!(tree.splits, [(1, 0.0)]);
    assert_eq!(leaves, [[0; 30], [1; 30]].concat());
    // −0.1 × 30 × 7 / (30 + 5), and so on.
    assert!((tree.leaves[0] + 0.6).abs() < 1e-6 && (tree.leaves[1] - 1.2).abs() < 1e-6, "{tree:?}");
}

#[test]
fn a_step_in_one_of_five_columns_is_learned_and_survives_its_tensors() {
    let values = random(1, 5 * 1000);
    let targets = Vec::from_iter(values.chunks(5).map(|row| f32::from(row[3] > 0.2) - 0.5));
    let (forest, outputs) = fitted(data(values.clone(), targets.clone()), 800);
    let mean = targets[..800].iter().sum::<f32>() / 800.0;
    let error: f32 =
        outputs.iter().zip(&targets).map(|(output, target)| (mean + output - target).abs()).sum();
    assert!(error / 1000.0 < 0.03, "{error}");

    let mut tensors = forest.tensors();
    let extended = Forest::take(&mut tensors.clone()).unwrap().extend_rows(&values[5 * 800..], 5);
    assert_eq!(Vec::from_iter(extended.chunks(6).map(|row| row[5] / EMPHASIS)), outputs[800..]);
    tensors[1].values[0] = 5.0;
    assert!(Forest::take(&mut tensors).is_err());
}

#[test]
fn a_training_rows_output_does_not_follow_its_own_label() {
    let values = random(1, 3 * 600);
    let noise = random(2, 600);
    let targets = Vec::from_iter(values.chunks(3).zip(&noise).map(|(row, noise)| row[0] + noise));
    let (forest, outputs) = fitted(data(values.clone(), targets), 600);
    let as_new =
        Vec::from_iter(forest.extend_rows(&values, 3).chunks(4).map(|row| row[3] / EMPHASIS));
    // The share of each row's own noise that is in its output.
    let share = |outputs: &[f32]| {
        let errors = outputs.iter().zip(values.chunks(3)).map(|(output, row)| output - row[0]);
        errors.zip(&noise).map(|(error, noise)| error * noise).sum::<f32>()
            / noise.iter().map(|it| it * it).sum::<f32>()
    };
    assert!(
        share(&outputs) < 0.03 && share(&as_new) > 0.05,
        "{} {}",
        share(&outputs),
        share(&as_new)
    );
}
