//! Settings where no model is named, and so `auto` tries several.

use std::collections::BTreeMap;

use super::Settings;
use crate::base::{Error, Result};
use crate::config::{Config, Group, TABLE};

pub(crate) const AUTO: &str = "auto";

impl Settings {
    /// Whether they leave the model open.
    pub(crate) fn ask_for_auto(&self) -> Result<bool> {
        let model = self.value("model", None);
        let plain = Config::parse(&|name| self.value(name, None))?;
        let of_model =
            TABLE.iter().filter(|row| row.group == Group::Model && row.name() != "model");
        // Beside `model=auto` and `root`, a data set's name only says where the data is.
        let is_preset =
            plain.preset.dataset.is_some() && (model.is_none() || plain.preset.root.is_none());
        let mut decided = of_model.map(|row| row.name()).filter(|name| self.gives(name));
        let decided = decided.next().or(is_preset.then_some("dataset"));
        let decided = decided.or(plain.training.weights.is_some().then_some("weights"));
        match (model.map(|model| model.eq_ignore_ascii_case(AUTO)), decided) {
            (Some(true), Some(name)) => Err(Error::bad_input(format!(
                "model=auto chooses the model, so it does not take {name}; name a model"
            ))),
            (None | Some(true), None) => Ok(true),
            _ if self.gives("effort") => Err(Error::bad_input(
                "effort is for model=auto, but a model, a preset, weights or a setting under Model is given",
            )),
            _ => Ok(false),
        }
    }

    /// For a job that only reads data, so that it reads all that training with them would.
    pub(crate) fn resolve_to_read(&self) -> Result<Config> {
        let mut config = self.resolve()?;
        config.data.edge_features |=
            self.ask_for_auto()? && !self.gives("edge_features") && !config.is_of_links();
        Ok(config)
    }

    /// The value that wins, of each setting that is given.
    pub(crate) fn pairs(&self) -> BTreeMap<String, String> {
        let names = TABLE.iter().map(|row| row.name());
        names.filter_map(|name| Some((name.into(), self.value(name, None)?.into()))).collect()
    }

    /// Of two values for a setting, the later wins.
    pub(crate) fn from_pairs(
        pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Settings> {
        let mut settings = Settings::default();
        pairs
            .into_iter()
            .try_for_each(|(key, value)| settings.set(key.as_ref(), value.as_ref()).map(drop))?;
        Ok(settings)
    }
}

impl Config {
    /// The same job, with a blend of these `members` as its model, and with its batches left open.
    pub(crate) fn blend_of(&self, members: Vec<String>) -> Config {
        let defaults = Config::parse(&|_| None).expect("the defaults are valid");
        let mut config = Config { architecture: defaults.architecture, ..self.clone() };
        config.architecture.model = "blend".into();
        config.architecture.members = members;
        config.batches.num_parts = None;
        config.batches.batch_size = None;
        config
    }
}
