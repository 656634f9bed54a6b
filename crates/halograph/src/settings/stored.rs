//! Settings as model files and runs store them.
//!
//! A stored setting never takes today's default, which may have changed. So a new setting needs a
//! migration here that says what earlier releases did, in the chain of each format that stores it.

use serde_json::{Map, Value};

use super::{Config, Settings, text};
use crate::base::{Error, Result};
use crate::config::Group;

type Stored = Map<String, Value>;

impl Settings {
    /// The settings that [`Config::stored`] or [`Config::recorded`] gave.
    pub(super) fn from_stored(stored: &Stored) -> Result<Settings> {
        let mut settings = Settings::default();
        for (key, value) in stored {
            settings.set(key, &text(value))?;
        }
        Ok(settings)
    }
}

impl Config {
    /// The settings that a model file keeps: all but this machine's, and the paths on it.
    pub(crate) fn stored(&self) -> Stored {
        let is_path = |name: &str| matches!(name, "root" | "weights" | "schema");
        let kept = self.rows().filter(|row| row.group != Group::Machine && !is_path(row.name()));
        kept.map(|setting| (setting.name().into(), (setting.value)(self))).collect()
    }

    /// The settings that resuming starts from: all but `root`, as a run knows its data's path.
    pub(crate) fn recorded(&self) -> Stored {
        let kept = self.rows().filter(|row| row.name() != "root");
        kept.map(|row| (row.name().into(), (row.value)(self))).collect()
    }

    /// From what a file has, once that is migrated. It must have all that shapes the result.
    pub(crate) fn from_file(stored: &Stored) -> Result<Config> {
        let config = Settings::from_stored(stored)?.resolve()?;
        // A preset only gives values to other settings.
        match config.stored().keys().find(|key| !stored.contains_key(*key) && *key != "dataset") {
            Some(key) => {
                Err(Error::bad_input(format!("its settings lack `{key}`; copy the file again")))
            }
            None => Ok(config),
        }
    }
}

/// What 0.1.0 did without these settings. Text that is no JSON object stays.
pub(crate) fn add_settings_of_version_2(json: &mut String) {
    if let Ok(mut settings) = serde_json::from_str::<Stored>(json) {
        settings.insert("repeats".into(), "max".into());
        settings.insert("edge_features".into(), false.into());
        settings.insert("trees".into(), false.into());
        settings.insert("threshold".into(), Value::Null);
        *json = Value::from(settings).to_string();
    }
}
