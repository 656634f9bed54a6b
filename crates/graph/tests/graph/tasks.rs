use halograph_graph::{LabelKind, UNLABELLED};

use super::*;

const NAN: f32 = f32::NAN;

fn read(values: &[f32], width: usize, task: Option<LabelKind>) -> Result<Labels, String> {
    Labels::from_values(values.into(), width, task)
}

#[test]
fn the_task_is_recognised_from_the_shape_and_the_values() {
    let cases: [(&[f32], _, _, _, _); 4] = [
        (&[4., -1.], 1, LabelKind::Classes, 5, [4, UNLABELLED]),
        (&[NAN, -0.5], 1, LabelKind::Regression, 1, [UNLABELLED, 0]),
        (&[1., NAN, NAN, NAN], 2, LabelKind::Multilabel, 2, [0, UNLABELLED]),
        (&[1., 0., 0., 0.5], 2, LabelKind::Regression, 2, [0, 0]),
    ];
    for (values, width, task, classes, of_node) in cases {
        let labels = read(values, width, None).unwrap();
        assert_eq!((labels.task, labels.classes, labels.of_node), (task, classes, of_node.into()));
        assert_eq!(task.to_string().parse(), Ok(task));
    }
}

#[test]
fn a_given_task_reads_whole_numbers_as_amounts_and_one_hot_rows_as_classes() {
    let amounts = read(&[-1., 1e6], 1, Some(LabelKind::Regression)).unwrap();
    assert_eq!((amounts.values, amounts.of_node), (vec![-1., 1e6], vec![0, 0]));
    let classes = read(&[0., 1., 0., 0., 1., 0.], 2, Some(LabelKind::Classes)).unwrap();
    assert_eq!(classes.of_node, [1, UNLABELLED, 0]);
}

#[test]
fn labels_that_do_not_fit_the_task_are_refused_with_the_one_that_would() {
    let cases: [(&[f32], usize, LabelKind, &str); 4] = [
        (&[0., 0.5], 1, LabelKind::Classes, "task=regression"),
        (&[1., 1.], 2, LabelKind::Classes, "task=multilabel"),
        (&[0., 2.], 1, LabelKind::Multilabel, "node 1 has the label 2"),
        (&[], 0, LabelKind::Regression, "0 columns"),
    ];
    for (values, width, task, cause) in cases {
        assert!(read(values, width, Some(task)).unwrap_err().contains(cause), "{cause}");
    }
}
