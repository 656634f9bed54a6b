//! The hyperparameters published with GNNAutoScale (Fey et al. 2021), for a model and a data set.

use super::Config;
use crate::base::{Error, Result};

/// A header, then rows of a model, a data set and settings.
pub(super) const PRESETS: &str = include_str!("presets.tsv");

/// The data sets that `model` has a preset for, each with its settings.
pub(super) fn of_model(model: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    PRESETS
        .lines()
        .filter_map(move |row| row.strip_prefix(model)?.strip_prefix('\t')?.split_once('\t'))
}

/// The preset's own spelling of `dataset`, and the names and values that it sets.
pub(super) fn find(
    model: &str,
    dataset: &str,
) -> Result<(&'static str, impl Iterator<Item = (&'static str, &'static str)> + use<>)> {
    let Some((name, settings)) = of_model(model).find(|(name, _)| same_name(name, dataset)) else {
        let advice = match of_model(model).map(|(name, _)| name).collect::<Vec<_>>().join(", ") {
            known if known.is_empty() => "it has none, so leave that out".into(),
            known => format!("choose one of {known}, or leave it out"),
        };
        return Err(Error::bad_input(format!(
            "{model} has no preset for dataset={dataset}; {advice}"
        )));
    };
    Ok((name, settings.split(' ').filter_map(|word| word.split_once('='))))
}

/// Whether two names of data sets differ only in letter case, punctuation and OGB's `ogbn-`.
pub(crate) fn same_name(a: &str, b: &str) -> bool {
    let plain = |name: &str| name.replace(['-', '_'], "").to_lowercase();
    plain(a).trim_start_matches("ogbn") == plain(b).trim_start_matches("ogbn")
}

impl Config {
    pub(crate) fn has_preset(&self) -> bool {
        self.preset
            .dataset
            .as_ref()
            .is_some_and(|dataset| find(&self.architecture.model, dataset).is_ok())
    }
}
