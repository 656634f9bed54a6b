//! Which value wins: defaults, the model's defaults, the preset, config files, then the rest.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{AUTO, Config, Given, Settings, When, find, links, presets, same_name, takes, text};
use crate::base::{Device, Error, Result};
use crate::config::{Group, ServerSettings, Setting, TABLE};
use crate::models;

/// The settings whose outcome a schema holds. For later tables, they are what those leave open.
const IN_SCHEMA: [&str; 8] =
    ["kinds", "decimal", "dates", "charset", "first_row", "row_order", "bipartite", "blank_source"];

impl Settings {
    pub(crate) fn resolve(&self) -> Result<Config> {
        self.refuse_servers()?;
        // The values that always count decide which others do.
        let plain = Config::parse(&|name| self.value(name, None))?;
        let blame = |name, error: Error| match self
            .winner(name, Some(&plain))
            .and_then(|given| given.file.as_ref())
        {
            Some(file) => error.in_file(file),
            None => error,
        };
        // Where one model is needed, `auto` is the first release's default.
        let given = |name: &str| match self.value(name, Some(&plain)) {
            model if name == "model" && model.is_none_or(|it| it.eq_ignore_ascii_case(AUTO)) => {
                Some(if plain.is_of_links() { links::MODEL } else { "gcn" })
            }
            value => value,
        };
        let Config { architecture, preset, machine, .. } = Config::parse(&given)?;
        let model = architecture.model;
        let dataset = preset.dataset;
        Device::check_name(&machine.device).map_err(|error| blame("device", error))?;
        let kind = models::kind(&model).map_err(|error| blame("model", error))?;

        let mut below = BTreeMap::from_iter(kind.defaults.iter().copied());
        below.extend(links::DEFAULTS.into_iter().filter(|_| plain.is_of_links()));
        let is_in_file = self.check_dataset(dataset.as_deref())?;
        let mut spelling = None;
        match dataset.map(|dataset| presets::find(&model, &dataset)) {
            Some(Ok((name, preset))) => {
                spelling = Some(name.into());
                below.extend(preset);
            }
            // With `root`, it also names the data.
            Some(Err(error)) if !is_in_file && preset.root.is_none() => {
                return Err(blame("dataset", error));
            }
            _ => {}
        }
        let mut config = Config::parse(&|name| given(name).or(below.get(name).copied()))?;

        config.preset.dataset = spelling.or(config.preset.dataset);

        let defaults = Config::parse(&|_| None)?;
        let is_changed = |row: &Setting| (row.value)(&config) != (row.value)(&defaults);
        match TABLE.iter().find(|row| !config.reads(row) && is_changed(row)) {
            Some(row) => Err(blame(row.name(), not_taken(row, &config))),
            None => config.check_links().map(|()| config),
        }
    }

    /// The file or run that `weights` names.
    pub(crate) fn weights(&self) -> Result<Option<PathBuf>> {
        Ok(Config::parse(&|name| self.value(name, None))?.training.weights)
    }

    /// Resolves these settings for a run that starts from the weights of a `trained` model. What
    /// they leave open of its formula, its inputs and its split is as that model had it.
    pub(crate) fn resolve_beside(&self, trained: &Config) -> Result<Config> {
        if self
            .value("model", None)
            .is_some_and(|model| !model.eq_ignore_ascii_case(&trained.architecture.model))
        {
            return self.resolve();
        }
        let is_kept = |given: &Given| match given.name {
            "dropout" | "drop_input" | "lipschitz" => false,
            "directed" | "loop" | "norm" | "normalize_features" | "edge_features" | "trees"
            | "repeats" | "task" | "seed" => true,
            "learn_ids" | "temperature" | "popularity" => {
                self.value("task", None).is_none_or(|it| ["link", "embed"].contains(&it))
            }
            name => find(name).is_ok_and(|row| row.group == Group::Model),
        };
        let mut all = Settings::from_stored(&trained.stored())?;
        all.given.retain(|stored| is_kept(stored) && !self.gives(stored.name));
        all.given.extend_from_slice(&self.given);
        all.resolve()
    }

    fn refuse_servers(&self) -> Result<()> {
        let given = TABLE.iter().find(|row| row.group == Group::Server && self.gives(row.name()));
        let refuse = |name| Error::bad_input(format!("{name} is a setting of `halograph serve`"));
        given.map_or(Ok(()), |row| Err(refuse(row.name())))
    }

    /// The values of the server's own settings, and the other settings.
    pub(crate) fn split_servers(&self) -> Result<(ServerSettings, Settings)> {
        let is_other =
            |given: &&Given| find(given.name).is_ok_and(|row| row.group != Group::Server);
        let others = Settings { given: self.given.iter().filter(is_other).cloned().collect() };
        Ok((Config::parse(&|name| self.value(name, None))?.server, others))
    }

    /// Resolves these settings on top of a trained model's. They may only say which tables to read,
    /// and how to compute.
    pub(crate) fn resolve_over(&self, trained: &Config) -> Result<Config> {
        self.refuse_servers()?;
        let is_free = |setting: &&Setting| {
            matches!(setting.group, Group::Batches | Group::Tables | Group::Machine)
                || setting.name() == "threshold"
        };
        let mut all = Settings::from_stored(&trained.stored())?;
        all.given.retain(|stored| !IN_SCHEMA.contains(&stored.name));
        all.given.retain(|stored| stored.name != "questions" || !self.gives("at"));
        all.given.retain(|stored| {
            !["val_edges", "test_edges"].contains(&stored.name) || !self.gives("edges")
        });
        for Given { name, .. } in &self.given {
            let setting = find(name)?;
            if !is_free(&setting) {
                let free: Vec<_> = TABLE.iter().filter(is_free).map(Setting::name).collect();
                return Err(Error::bad_input(format!(
                    "{name} comes from the model file; only {} can be set here",
                    free.join(", ")
                )));
            }
            if setting.group == Group::Batches {
                all.set("mode", "gas")?;
            }
        }
        all.given.retain(|stored| self.winner(stored.name, Some(trained)).is_none());
        all.given.extend_from_slice(&self.given);
        all.resolve()
    }

    /// Resolves these settings on top of those that the `run` was trained with, `then`. They may
    /// change how it computes and prints, and lengthen it.
    pub(crate) fn resolve_to_resume(&self, then: &Config, run: &Path) -> Result<Config> {
        let refuse = |differences: &[String]| {
            Error::bad_input(format!(
                "was trained with {}; a resumed run keeps its settings, except for a larger \
                 epochs, log_every and the machine's. Give --out another folder to change them",
                differences.join(", and ")
            ))
            .in_file(run)
        };
        // Another model might refuse the run's other settings, which would hide the cause.
        if let Some(model) = self.value("model", None)
            && !model.eq_ignore_ascii_case(&then.architecture.model)
        {
            return Err(refuse(&[format!("model={}, not {model}", then.architecture.model)]));
        }
        // As the first of the files, the run's settings lose to all that are given.
        let mut all = Settings::from_stored(&then.recorded())?;
        all.given.iter_mut().for_each(|given| given.file = Some(run.into()));
        all.given.extend_from_slice(&self.given);
        let now = all.resolve()?;

        let may_differ = |row: &Setting| match row.name() {
            "log_every" | "root" => true,
            "epochs" => now.training.epochs > then.training.epochs,
            // Their content is what counts, and the caller compares that.
            "weights" => now.training.weights.is_some() && then.training.weights.is_some(),
            _ => matches!(row.group, Group::Tables | Group::Machine),
        };
        let records = [then.recorded(), now.recorded()];
        let differences = TABLE.iter().filter(|row| !may_differ(row)).filter_map(|row| {
            let name = row.name();
            let [was, is] =
                records.each_ref().map(|all| text(all.get(name).unwrap_or(&Value::Null)));
            (was != is).then(|| format!("{name}={was}, not {is}"))
        });
        let differences = Vec::from_iter(differences);
        if differences.is_empty() { Ok(now) } else { Err(refuse(&differences)) }
    }

    /// Whether any value is given for `name`.
    pub(crate) fn gives(&self, name: &str) -> bool {
        self.given.iter().any(|given| given.name == name)
    }

    /// Whether any setting under Tables is given.
    pub(crate) fn gives_tables(&self) -> bool {
        TABLE.iter().any(|row| row.group == Group::Tables && self.gives(row.name()))
    }

    /// A warning for each of these `names` that is given, though it has no effect for this `reason`.
    pub(crate) fn idle(&self, names: &[&str], reason: &str) -> Vec<String> {
        let given = names.iter().filter(|name| self.gives(name));
        given.map(|name| format!("{name} has no effect, as {reason}")).collect()
    }

    /// The settings that are given, but mean nothing to an import, of tables or not.
    pub(crate) fn for_later_jobs(&self, of_tables: bool) -> impl Iterator<Item = &'static str> {
        let shapes = move |row: &Setting| {
            matches!(row.group, Group::Tables | Group::Machine)
                || ["directed", "repeats", "task", "edge_features"].contains(&row.name())
                || of_tables && row.name() == "seed"
        };
        let idle = TABLE.iter().filter(move |row| !shapes(row));
        idle.map(Setting::name).filter(|name| self.gives(name))
    }

    /// A line for each override that has no effect, because it is for another data set, and for a
    /// data set that brings no settings.
    pub(crate) fn warnings(&self, config: &Config) -> impl Iterator<Item = String> {
        let idle = self.for_datasets().filter(|(given, _)| given.file.is_none());
        let idle = idle.filter(|(given, _)| !given.counts(Some(config))).map(
            |(Given { name, .. }, dataset)| {
                format!(
                    "model.params.{dataset}.{name} has no effect, as `dataset` is not {dataset}"
                )
            },
        );
        let is_bare = !config.has_preset() && self.for_datasets().next().is_none();
        idle.chain(config.preset.dataset.iter().filter(move |_| is_bare).map(|dataset| {
            format!(
                "{} has no preset for dataset={dataset}, so it keeps its defaults",
                config.architecture.model
            )
        }))
    }

    fn winner(&self, name: &str, job: Option<&Config>) -> Option<&Given> {
        let rivals = self.given.iter().filter(|given| given.name == name && given.counts(job));
        // Of equals, this takes the last.
        rivals.max_by_key(|given| given.file.is_none())
    }

    pub(super) fn value(&self, name: &str, job: Option<&Config>) -> Option<&str> {
        self.winner(name, job).map(|given| given.value.as_str())
    }

    /// The values that are each for one data set.
    fn for_datasets(&self) -> impl Iterator<Item = (&Given, &str)> {
        self.given.iter().filter_map(|given| match &given.when {
            When::Dataset(dataset) => Some((given, dataset.as_str())),
            _ => None,
        })
    }

    /// Whether a config file has `params` for `dataset`. If it has any, it must have those.
    fn check_dataset(&self, dataset: Option<&str>) -> Result<bool> {
        let in_files =
            self.for_datasets().filter_map(|(given, name)| Some((given.file.as_ref()?, name)));
        let (files, mut known): (Vec<_>, Vec<_>) = in_files.unzip();
        known.dedup();
        match (files.last(), dataset) {
            (_, Some(dataset)) if known.iter().any(|name| same_name(name, dataset)) => Ok(true),
            (Some(file), _) => {
                let cause =
                    format!("has params for {}; choose one with dataset=NAME", known.join(", "));
                Err(Error::bad_input(cause).in_file(file))
            }
            (None, None)
                if let Some((Given { name, .. }, dataset)) = self.for_datasets().next() =>
            {
                Err(Error::bad_input(format!(
                    "model.params.{dataset}.{name} needs dataset={dataset}; or write {name} alone"
                )))
            }
            (None, _) => Ok(false),
        }
    }
}

impl Given {
    /// Whether this counts in `job`, or else in every job.
    fn counts(&self, job: Option<&Config>) -> bool {
        match &self.when {
            When::Always => true,
            When::Dataset(name) => job
                .and_then(|job| job.preset.dataset.as_ref())
                .is_some_and(|ours| same_name(ours, name)),
            When::Normalized => job.is_some_and(|job| job.data.norm),
        }
    }
}

fn not_taken(setting: &Setting, config: &Config) -> Error {
    let others: Vec<_> = models::kinds()
        .iter()
        .map(|kind| kind.name)
        .filter(|model| takes(model, setting))
        .collect();
    let advice = match &others[..] {
        _ if setting.group == Group::Links => "it is for task=link and task=embed".into(),
        [] => "it is for a model with an encoder, such as encoder=gru".into(),
        _ => format!("it is for {}", others.join(", ")),
    };
    let name = setting.name();
    let value = text(&(setting.value)(config));
    Error::bad_input(format!(
        "{} does not take {name}={value}; {advice}",
        config.architecture.model
    ))
}
