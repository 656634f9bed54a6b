//! The unit in which numbers from arrays are learned. For tables, the schema has it.

use halograph_graph::{Dataset, LabelEncoding, LabelKind, Labels};

/// A target's mean and deviation. It is read as (y − mean) / deviation.
pub(crate) type Scale = [f64; 2];

/// Targets whose mean is within this of 0, and whose deviation is within this factor of 1, stay as they are.
const NEAR: f64 = 4.0;

/// The `preferred` scales, or those that change nothing, if they bring the targets of the `train` nodes
/// near to mean 0 and deviation 1. Otherwise their own: Adam would take thousands of epochs to reach a price.
pub(crate) fn fit_scales(
    labels: &Labels,
    train: &[u32],
    preferred: Option<&LabelEncoding>,
) -> LabelEncoding {
    let width = labels.classes;
    let scales = Vec::from_iter((0..width).map(|column| {
        let values = train.iter().map(|&node| labels.values[node as usize * width + column]);
        let known = values.filter(|value| !value.is_nan()).map(f64::from);
        let count = known.clone().count().max(1) as f64;
        let mean = known.clone().sum::<f64>() / count;
        let deviation = (known.map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt();
        [mean, if deviation > 0.0 { deviation } else { 1.0 }]
    }));
    let preferred = preferred.map_or(vec![[0.0, 1.0]; width], |it| it.scales.clone());
    let is_near = scales.iter().zip(&preferred).all(|([mean, deviation], [centre, unit])| {
        (mean - centre).abs() <= NEAR * deviation
            && (1.0 / NEAR..=NEAR).contains(&(deviation / unit))
    });
    let names = (0..width).map(|column| column.to_string()).collect();
    LabelEncoding {
        task: LabelKind::Regression,
        names,
        scales: if is_near { preferred } else { scales },
    }
}

pub(crate) fn standardise(data: &mut Dataset, encoding: &LabelEncoding) {
    for (value, [mean, deviation]) in
        data.labels.values.iter_mut().zip(encoding.scales.iter().cycle())
    {
        *value = ((f64::from(*value) - mean) / deviation) as f32;
    }
    data.schema.labels = Some(encoding.clone());
}
