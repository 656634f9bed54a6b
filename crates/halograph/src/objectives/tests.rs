//! Scores against scikit-learn, and losses by hand.

use super::Metric::{LogLoss, MacroF1, Mae, MicroF1, PrAuc, R2, Rmse, RocAuc};
use super::*;

const NAN: f32 = f32::NAN;

fn labels(values: impl IntoIterator<Item = f32>, width: usize, task: LabelKind) -> Labels {
    Labels::from_values(Vec::from_iter(values), width, Some(task)).unwrap()
}

/// Rows for 30 nodes, with many ties and zeros.
fn logits(width: usize) -> Vec<f32> {
    (0..30 * width as i32).map(|i| ((i * i * 7 + i / 3) % 11 - 5) as f32 / 2.0).collect()
}

/// `expected` is what scikit-learn gives for the same nodes.
#[track_caller]
fn assert_scores(outputs: &Outputs, metric: Metric, labels: &Labels, expected: f64) {
    let nodes = Vec::from_iter((0..30).filter(|node| node % 5 != 1));
    let score = Task::default_for(labels.task).score(metric, outputs, labels, &nodes).unwrap();
    assert!((score - expected).abs() < 1e-12, "{metric} is {score}, not {expected}");
}

fn score(metric: Metric, task: LabelKind, rows: &[[f32; 2]], labels: &[[f32; 2]]) -> Option<f64> {
    let (nodes, labels) = (Vec::from_iter(0..rows.len() as u32), labels.concat());
    let outputs = Outputs::Rows(rows.concat());
    Task::default_for(task).score(metric, &outputs, &self::labels(labels, 2, task), &nodes)
}

#[test]
fn the_f1_of_classes_counts_those_that_are_only_predicted_or_never() {
    let classes =
        labels((0..30).map(|i| [0.0, 1.0, 0.0, 3.0][i * i / 3 % 4]), 1, LabelKind::Classes);
    let said = (0..30).map(|i| i * 7 / 4 % 3).collect();
    let predicted = Outputs::Classes(Predicted { classes: said, val_loss: 0.0 });
    assert_scores(&predicted, MicroF1, &classes, 0.2916666666666667);
    assert_scores(&predicted, MacroF1, &classes, 0.19642857142857142);
}

#[test]
fn the_roc_auc_of_classes_ranks_probabilities_one_against_the_rest() {
    for (width, expected) in [(2, 0.506993006993007), (4, 0.5922210038986354)] {
        let classes = labels((0..30).map(|i| (i * i / 7 % width) as f32), 1, LabelKind::Classes);
        assert_scores(&Outputs::Rows(logits(width)), RocAuc, &classes, expected);
    }
    let certain = [[0.0, 60.0], [0.0, 70.0]];
    assert_eq!(score(RocAuc, LabelKind::Classes, &certain, &[[1.0, 0.0], [0.0, 1.0]]), Some(1.0));
}

#[test]
fn several_labels_and_regression_score_as_in_scikit_learn() {
    let outputs = Outputs::Rows(logits(4));
    let several = labels((0..120).map(|i| f32::from(i * i / 5 % 3 == 0)), 4, LabelKind::Multilabel);
    assert_scores(&outputs, MicroF1, &several, 0.5142857142857142);
    assert_scores(&outputs, MacroF1, &several, 0.5106074481074481);
    assert_scores(&outputs, RocAuc, &several, 0.521875);
    let targets = (0..).zip(logits(4)).map(|(i, x)| x + (i % 7 - 3) as f32 / 4.0);
    assert_scores(&outputs, R2, &labels(targets, 4, LabelKind::Regression), 0.9110088618904569);
}

#[test]
fn nan_entries_and_columns_that_cannot_be_scored_are_left_out() {
    let rows = [[1.0, -1.0], [2.0, -2.0], [3.0, -3.0], [-1.0, -4.0]];
    let labels = [[1.0, 0.0], [0.0, 0.0], [NAN, 0.0], [0.0, NAN]];
    for (metric, expected) in [(MicroF1, 2.0 / 3.0), (MacroF1, 2.0 / 3.0), (RocAuc, 0.5)] {
        assert_eq!(score(metric, LabelKind::Multilabel, &rows, &labels), Some(expected));
    }
    let targets = [[1.0, 0.1], [3.0, 0.1], [NAN, 0.1], [-1.0, NAN]];
    assert_eq!(score(R2, LabelKind::Regression, &rows, &targets), Some(1.0 - 1.0 / 8.0));
}

#[test]
fn each_task_has_its_own_loss() {
    // The logit ln 3 stands for a probability of 3/4, beside 0 and by itself.
    let outputs = Outputs::Rows(vec![0.0, 3f32.ln(), 0.0, 3f32.ln()]);
    for (labels, sum) in [
        (labels([0.0, 1.0], 1, LabelKind::Classes), -(0.25f64 * 0.75).ln()),
        (labels([1.0, 0.0, NAN, 1.0], 2, LabelKind::Multilabel), -(0.5f64 * 0.25 * 0.75).ln()),
        (labels([2.0, NAN, -1.0, NAN], 2, LabelKind::Regression), 5.0),
    ] {
        let loss = Task::default_for(labels.task).validation_loss(&outputs, &labels, &[0, 1]);
        assert!((loss - sum / 2.0).abs() < 1e-6, "{}", labels.task);
    }
}

#[test]
fn a_score_that_cannot_be_computed_is_missing() {
    let rows = [[1.0, -1.0], [2.0, 3.0]];
    for metric in [MicroF1, MacroF1, RocAuc] {
        assert_eq!(score(metric, LabelKind::Multilabel, &rows, &[[0.0; 2]; 2]), None);
        assert_eq!(score(metric, LabelKind::Multilabel, &[], &[[1.0; 2]]), None);
    }
    assert_eq!(score(RocAuc, LabelKind::Classes, &rows, &[[0.0, 1.0]; 2]), None);
    assert_eq!(score(R2, LabelKind::Regression, &rows, &[[0.1, 7.0]; 2]), None);
    assert_eq!(score(R2, LabelKind::Regression, &[], &[[0.1, 7.0]]), None);
}

#[test]
fn precision_losses_errors_and_thresholds_are_scikit_learns() {
    let classes =
        |width| labels((0..30).map(|i| (i * i / 7 % width) as f32), 1, LabelKind::Classes);
    let several = labels((0..120).map(|i| f32::from(i * i / 5 % 3 == 0)), 4, LabelKind::Multilabel);
    let targets = (0..).zip(logits(4)).map(|(i, x)| x + (i % 7 - 3) as f32 / 4.0);
    let amounts = labels(targets, 4, LabelKind::Regression);
    let nodes = Vec::from_iter((0..30).filter(|node| node % 5 != 1));
    for (labels, metric, expected) in [
        (&classes(2), PrAuc, 0.5171539385654218),
        (&classes(2), LogLoss, 1.1672217179318498),
        (&classes(4), PrAuc, 0.4024693149199728),
        (&classes(4), LogLoss, 1.8875592941182555),
        (&several, PrAuc, 0.6764733007974383),
        (&several, LogLoss, 0.9364482051711266),
        (&several, MicroF1, 0.6386554621848739),
        (&amounts, Mae, 1.3203125),
        (&amounts, Rmse, 1.5289071954545057),
    ] {
        let task = Task::default_for(labels.task);
        let scoring = Scoring { task, metric, scales: vec![[1.0, 3.0]; 4], threshold: Some(0.3) };
        let score = scoring.score(&Outputs::Rows(logits(labels.classes)), labels, &nodes).unwrap();
        assert!((score - expected).abs() < 1e-6, "{metric} is {score}, not {expected}");
    }
}

#[test]
fn calibration_brings_overconfident_outputs_to_the_true_shares() {
    // Of the nodes with each of two rows, 9 in 10 and 3 in 10 have the second class.
    let nodes = Vec::from_iter(0..20_000);
    let classes = nodes.iter().map(|node| f32::from(node / 2 % 10 < [9, 3][*node as usize % 2]));
    let labels = labels(classes, 1, LabelKind::Classes);
    let task = Task::default_for(labels.task);
    let rows = [-4.0, 4.0, 4.0, -4.0];
    let calibrated =
        Calibration::fit(task, &rows.repeat(10_000), None, &labels, &nodes).apply(&rows, None);
    for (row, share) in calibrated.chunks(2).zip([0.9, 0.3]) {
        assert!((task.expected(row)[1] - share).abs() < 0.005, "{row:?}");
    }
}
