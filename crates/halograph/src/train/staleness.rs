//! The histories' staleness, in one line for people.

/// The most histories that are listed one by one.
const LISTED: usize = 8;

/// `None` if there are no histories.
pub(super) fn note(epoch: usize, staleness: &[f64]) -> Option<String> {
    let percent = |share: &f64| format!("{:.1}%", 100.0 * share);
    let (worst, most) = (1..).zip(staleness).max_by(|a, b| a.1.total_cmp(b.1))?;
    let figures = match staleness.len() {
        ..=LISTED => {
            format!("by history: {}", Vec::from_iter(staleness.iter().map(percent)).join(", "))
        }
        count => {
            let mean = percent(&(staleness.iter().sum::<f64>() / count as f64));
            format!(
                "of {count} histories: {mean} on average, {} in history {worst}, the most",
                percent(most)
            )
        }
    };
    Some(format!("staleness in epoch {epoch}, {figures}"))
}

#[cfg(test)]
mod tests {
    use super::note;

    #[test]
    fn few_histories_are_listed_and_many_are_summed_up() {
        assert_eq!(note(7, &[]), None);
        assert_eq!(
            note(7, &[0.012, 0.25]).unwrap(),
            "staleness in epoch 7, by history: 1.2%, 25.0%"
        );
        let mut deep = [0.01; 63];
        deep[4] = 0.64;
        let line =
            "staleness in epoch 7, of 63 histories: 2.0% on average, 64.0% in history 5, the most";
        assert_eq!(note(7, &deep).unwrap(), line);
    }
}
