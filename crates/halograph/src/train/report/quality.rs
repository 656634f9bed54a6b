//! Whether the answers can be trusted: curves of the probabilities, or predicted against true amounts.

use halograph_graph::LabelEncoding;

use super::chart::{Line, Style, chart};
use super::html::{figures, section, table};
use crate::base::figure;
use crate::objectives::Sampled;

/// The most points of a curve, the most dots, and the groups of a calibration curve.
const POINTS: usize = 200;
const DOTS: usize = 1500;
const GROUPS: usize = 10;
const THRESHOLDS: [f64; 9] = [0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9, 0.95];

/// For a `sample` of the nodes of one `set`.
pub(super) fn sections(sample: &Sampled, set: &str, encoding: Option<&LabelEncoding>) -> String {
    let name =
        |at: usize| encoding.and_then(|it| it.names.get(at)).map_or(at.to_string(), String::clone);
    match sample {
        Sampled::Amounts(pairs) => {
            let finite = pairs
                .iter()
                .filter(|pair| pair.0.is_finite())
                .step_by(pairs.len().div_ceil(DOTS).max(1));
            let dots = line(finite.map(|&(predicted, actual)| [actual, predicted]));
            let lead = format!(
                "Each dot is one of the {set} nodes. A perfect model has all on the dashed line."
            );
            section(
                "Predicted against true values",
                &lead,
                &figures(chart(&format!("Predicted {}", name(0)), "true", &dots, Style::Dots)),
            )
        }
        Sampled::Confidences(pairs) => {
            let lead = format!(
                "On the {set} nodes. On the dashed line, answers that are given with 80% are right 80% of the time."
            );
            section(
                "Calibration",
                &lead,
                &figures(calibration("Share that is right", &descending(pairs))),
            )
        }
        Sampled::Probabilities(class, pairs) => {
            let what = class.map_or("all labels together".into(), |class| {
                format!("the class {:?}", name(class))
            });
            probabilities(
                &descending(pairs),
                &format!("Of {what}, on the {set} nodes."),
                *class == Some(0),
            )
        }
    }
}

fn line(points: impl Iterator<Item = [f64; 2]>) -> [Line; 1] {
    [Line { name: String::new(), points: points.collect() }]
}

fn descending(pairs: &[(f64, f64)]) -> Vec<(f64, f64)> {
    let mut pairs = pairs.to_vec();
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    pairs
}

fn calibration(title: &str, sorted: &[(f64, f64)]) -> String {
    let means = |group: &[(f64, f64)]| {
        let sums = group.iter().fold([0.0; 2], |[a, b], pair| [a + pair.0, b + pair.1]);
        sums.map(|sum| sum / group.len() as f64)
    };
    let groups = sorted.chunks(sorted.len().div_ceil(GROUPS).max(1));
    chart(
        title,
        "predicted probability",
        &line(groups.map(means)),
        Style::Shares { diagonal: true },
    )
}

/// `threshold` is for the second class, so for the first it is the complement.
fn probabilities(sorted: &[(f64, f64)], lead: &str, is_of_first_class: bool) -> String {
    // From the highest probability down: that, the nodes that reach it, and the members among them.
    let mut steps = Vec::<[f64; 3]>::new();
    for tied in sorted.chunk_by(|a, b| a.0 == b.0) {
        let [_, nodes, members] = steps.last().copied().unwrap_or_default();
        steps.push([
            tied[0].0,
            nodes + tied.len() as f64,
            members + tied.iter().map(|it| it.1).sum::<f64>(),
        ]);
    }
    let Some(&[_, all, ones]) = steps.last().filter(|[_, all, ones]| 0.0 < *ones && ones < all)
    else {
        return String::new();
    };
    let shown = || steps.iter().step_by(steps.len().div_ceil(POINTS)).chain(steps.last());
    let roc = shown().map(|[_, nodes, members]| [(nodes - members) / (all - ones), members / ones]);
    let precision = shown().map(|[_, nodes, members]| [members / ones, members / nodes]);
    let charts = [
        chart(
            "ROC: recall",
            "false positive rate",
            &line([[0.0; 2]].into_iter().chain(roc)),
            Style::Shares { diagonal: true },
        ),
        chart("Precision", "recall", &line(precision), Style::Shares { diagonal: false }),
        calibration("Calibration: true share", sorted),
    ];
    let row = |least: f64| {
        let [_, nodes, members] =
            steps.iter().rfind(|step| step[0] >= least).copied().unwrap_or_default();
        let setting = format!("{:.2}", if is_of_first_class { 1.0 - least } else { least });
        let shares =
            [(nodes > 0.0).then(|| members / nodes), Some(members / ones), Some(nodes / all)];
        [format!("{least:.2}"), setting].into_iter().chain(shares.map(figure)).collect()
    };
    let header = ["Probability from", "threshold=", "Precision", "Recall", "Share flagged"];
    section("Ranking and calibration", lead, &figures(charts.concat()))
        + &section("Precision and recall by threshold", lead, &table(&header, THRESHOLDS.map(row)))
}
