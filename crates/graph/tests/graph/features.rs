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

#[test]
fn ranks_become_normal_quantiles_whatever_the_tail_and_flags_and_zeros_stay() {
    let row =
        |at: usize| [10f32.powi(at as i32), (at % 2) as f32, [-7.0, -1.0, 0.0, 2.0, 900.0][at]];
    let values = (0..200).flat_map(|node| row(node % 5)).collect();
    let mut rows = FeatureRows::from(Features::Dense { width: 3, values });
    rows.normalize(Normalization::Rank).unwrap();
    // SciPy's `norm.ppf` of 0.1, 0.3, 0.5, 0.7 and 0.9.
    let quantiles = [-1.2816, -0.5244, 0.0, 0.5244, 1.2816];
    for (at, (row, quantile)) in dense(&gathered(&rows)).chunks(3).zip(quantiles).enumerate() {
        let expected = [quantile, (at % 2) as f32, quantile];
        assert!(row.iter().zip(expected).all(|(a, b)| (a - b).abs() < 0.01), "{row:?}");
    }
}
