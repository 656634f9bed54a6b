//! From the words that a user gives to the typed [`Config`] of a job.

mod auto;
mod file;
mod links;
mod live;
mod presets;
mod resolve;
mod stored;
mod tables;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use serde_json::Value;

pub(crate) use self::auto::AUTO;
pub(crate) use self::presets::same_name;
pub(crate) use self::stored::add_settings_of_version_2;
pub(crate) use self::tables::Reading;
use crate::base::{Result, text};
use crate::config::{Config, Group, Setting, TABLE, find, help};
use crate::models;

/// The settings that were given, one by one or in a file. The others come from the preset, if
/// `dataset` names one, or else have their defaults. [`Settings::help`] lists them all.
///
/// ```
/// let mut settings = halograph::Settings::default();
/// settings.set("hidden_channels", "256")?.set("dataset", "cora")?;
/// assert!(settings.set("dropout", "1.5").is_err());
/// # Ok::<(), halograph::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Settings {
    given: Vec<Given>,
}

/// One value for one setting.
#[derive(Clone, Debug)]
struct Given {
    name: &'static str,
    value: String,
    when: When,
    /// The config file that it stands in.
    file: Option<PathBuf>,
}

/// Where a value counts.
#[derive(Clone, Debug)]
enum When {
    Always,
    /// With this `dataset`.
    Dataset(String),
    /// With `norm=true`.
    Normalized,
}

impl Settings {
    /// Gives a setting, in place of any earlier value. In `key`, `-` and `_` are alike. PyGAS's
    /// keys are understood too, such as `model.name` and `model.params.arxiv.lr`.
    ///
    /// An unknown key or a value out of range is an error. The names of models, presets and
    /// devices are checked when a job starts.
    pub fn set(&mut self, key: &str, value: &str) -> Result<&mut Settings> {
        self.given.extend(Given::parse(key, value)?);
        Ok(self)
    }

    /// Gives the settings in a flat TOML file, or in a model's `.yaml` file from PyGAS. They win
    /// over earlier files, and lose to [`Settings::set`] whenever that is called.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("wide.toml");
    /// std::fs::write(&path, "hidden_channels = 256\nlr = 5e-3")?;
    /// halograph::Settings::default().read(&path)?.set("epochs", "50")?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn read(&mut self, path: impl AsRef<Path>) -> Result<&mut Settings> {
        let path = path.as_ref();
        let all = file::read(path).map_err(|error| error.in_file(path))?;
        self.given.extend(all.into_iter().map(|given| Given { file: Some(path.into()), ..given }));
        Ok(self)
    }

    /// Describes every setting but the server's, for people.
    pub fn help() -> String {
        let names =
            Vec::from_iter([AUTO].into_iter().chain(models::kinds().iter().map(|kind| kind.name)));
        help(|group| group != Group::Server, &names)
    }

    /// The name of every setting, and whether it is the server's own.
    #[doc(hidden)]
    pub fn names() -> impl Iterator<Item = (&'static str, bool)> {
        TABLE.iter().map(|setting| (setting.name(), setting.group == Group::Server))
    }

    pub(crate) fn server_help() -> String {
        help(|group| group == Group::Server, &[])
    }
}

impl Given {
    /// `None` for the keys that tune PyGAS's loaders, which have no counterpart here.
    fn parse(key: &str, value: &str) -> Result<Option<Given>> {
        // Hydra wants a `+` before a key that its files lack.
        let (name, when) = match key.trim_start_matches('+').split('.').collect::<Vec<_>>()[..] {
            [name] | [name @ ("model" | "dataset"), "name"] => (name, When::Always),
            ["model", name @ ("norm" | "loop")] => (name, When::Always),
            ["model", "params", dataset, name]
            | ["model", "params", dataset, "architecture", name] => {
                (name, When::Dataset(dataset.into()))
            }
            _ => (key, When::Always),
        };
        if ["pool_size", "num_workers"].contains(&name.replace('-', "_").as_str()) {
            return Ok(None);
        }
        let setting = find(name)?;
        (setting.check)(value)?;
        Ok(Some(Given { name: setting.name(), value: value.into(), when, file: None }))
    }
}

/// As a shell takes it.
pub(crate) fn quoted(word: &str) -> String {
    shlex::try_quote(word).map_or(word.into(), String::from)
}

impl Config {
    /// A line for each group, in words that can be given again.
    pub(crate) fn lines(&self) -> Vec<String> {
        let word = |row: &&Setting| match text(&(row.value)(self)) {
            value if value.contains(' ') => format!("{}={}", row.name(), quoted(&value)),
            value => format!("{}={value}", row.name()),
        };
        let rows: Vec<_> = self.rows().collect();
        let groups = rows.chunk_by(|a, b| a.group == b.group);
        groups.map(|group| group.iter().map(word).collect::<Vec<_>>().join(" ")).collect()
    }

    /// The command that trains on `data` with these settings. It leaves out what would be so anyway.
    pub(crate) fn command(&self, data: &Path) -> String {
        let own = self.recorded();
        let chosen = own.iter().filter(|(name, _)| {
            ["model", "dataset"].contains(&name.as_str()) || *name == "task" && self.is_of_links()
        });
        let chosen = Settings::from_stored(
            &chosen.map(|(name, value)| (name.clone(), value.clone())).collect(),
        );
        let anyway = chosen
            .and_then(|chosen| chosen.resolve())
            .map(|config| config.recorded())
            .unwrap_or_default();
        let is_needed = |&(name, value): &(&String, &Value)| {
            name == "model"
                || name == "task" && self.is_of_links()
                || name == "dataset" && !value.is_null()
                || anyway.get(name) != Some(value)
        };
        let settings = own
            .iter()
            .filter(is_needed)
            .map(|(name, value)| format!(" {name}={}", quoted(&text(value))));
        let data = Some(data.to_string_lossy())
            .filter(|data| !data.is_empty())
            .map(|data| format!(" {}", quoted(&data)));
        String::from_iter(["halograph train".into()].into_iter().chain(data).chain(settings))
    }

    /// The settings that mean something for this model. A `dataset` that only a config file knows
    /// is not one, as it could not be given again without that file, nor is one of tables that is not set.
    fn rows(&self) -> impl Iterator<Item = &'static Setting> {
        TABLE.iter().filter(|row| match (row.name(), &self.preset.dataset) {
            ("dataset", Some(_)) => self.has_preset(),
            ("effort", _) => false,
            _ if row.group == Group::Server => false,
            _ if row.group == Group::Tables => text(&(row.value)(self)) != row.default,
            _ => self.reads(row),
        })
    }

    /// Whether `setting` has any effect on this model and its encoder.
    fn reads(&self, setting: &Setting) -> bool {
        match setting.name().strip_prefix("encoder") {
            _ if setting.group == Group::Links => self.is_of_links(),
            Some(part) => part.is_empty() || self.architecture.encoder.is_some(),
            None => takes(&self.architecture.model, setting),
        }
    }
}

/// Whether `setting` has any effect on `model`.
fn takes(model: &str, setting: &Setting) -> bool {
    let is_read =
        |name| name == "model" || models::kind(model).is_ok_and(|kind| kind.keys.contains(&name));
    setting.group != Group::Model || is_read(setting.name())
}
