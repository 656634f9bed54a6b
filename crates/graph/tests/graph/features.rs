use halograph_graph::Normalization;

use super::*;

/// Normalises rows of three in both forms, and returns the one that started sparse.
#[track_caller]
fn assert_normalizes(values: &[f32], normalization: Normalization, expected: &[f32]) -> Features {
    let filled = || (0..values.len()).filter(|&at| values[at] != 0.0);
    let sparse = Csr {
        offsets: (0..=values.len() / 3)
            .map(|row| filled().filter(|at| at / 3 < row).count() as u64)
            .collect(),
        columns: filled().map(|at| at as u32 % 3).collect(),
        values: Some(filled().map(|at| values[at]).collect()),
        width: 3,
    };
    let forms = [Features::Dense { width: 3, values: values.into() }, Features::Sparse(sparse)];
    let [_, sparse] = forms.map(|features| {
        let mut rows = FeatureRows::from(features);
        rows.normalize(normalization).unwrap();
        let features = gathered(&rows);
        assert_close(&dense(&features), expected);
        features
    });
    sparse
}

#[test]
fn rows_are_divided_by_their_sum_or_by_one_and_stay_sparse() {
    let (x, expected) =
        ([1., 0., 3., 0., 0.5, 0., 0., 0., 0.], [0.25, 0., 0.75, 0., 0.5, 0., 0., 0., 0.]);
    assert!(matches!(assert_normalizes(&x, Normalization::Row, &expected), Features::Sparse(_)));
}

#[test]
fn the_smallest_value_of_all_is_subtracted_first() {
    assert_normalizes(
        &[-1., 0., 2., 0., 0., 1.],
        Normalization::Row,
        &[0., 0.25, 0.75, 0.25, 0.25, 0.5],
    );
    assert_normalizes(&[2., 3., 5.], Normalization::Row, &[0., 0.25, 0.75]);
}

#[test]
fn columns_get_unit_unbiased_spread_and_constant_ones_become_zero() {
    let (x, expected) =
        ([0., 0.1, 7., 2., 0.1, 1., 4., 0.1, 4.], [-1., 0., 1., 0., 0., -1., 1., 0., 0.]);
    assert_normalizes(&x, Normalization::Standard, &expected);
    assert_normalizes(&[1., 2., 3.], Normalization::Standard, &[0.; 3]);
}
