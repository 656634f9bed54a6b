//! From the words that a user gives to the typed [`Config`] of a job.

mod presets;
mod rule;
mod table;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde_json::{Map, Value};

pub(crate) use self::presets::same_name;
pub(crate) use self::rule::text;
pub(crate) use self::table::{Config, HistoryPlace, Mode};
use self::table::{Group, Setting, TABLE};
use crate::{Device, Error, Result, models};

/// The settings that were given. The others come from the preset, if `dataset` names one, or else
/// have their defaults. [`Settings::help`] lists them all.
///
/// ```
/// let mut settings = halograph::Settings::default();
/// settings.set("hidden_channels", "256")?.set("dataset", "cora")?;
/// assert!(settings.set("dropout", "1.5").is_err());
/// # Ok::<(), halograph::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Settings {
    given: BTreeMap<&'static str, String>,
}

impl Settings {
    /// Gives a setting, in place of any earlier value. In `key`, `-` and `_` are alike.
    ///
    /// An unknown key or a value out of range is an error. The names of models, presets and
    /// devices are checked when a job starts.
    pub fn set(&mut self, key: &str, value: &str) -> Result<&mut Settings> {
        let setting = find(key)?;
        (setting.check)(value)?;
        self.given.insert(setting.name(), value.into());
        Ok(self)
    }

    /// Describes every setting, for people.
    pub fn help() -> String {
        let describe = |setting: &Setting| {
            let head = format!("{}={}", setting.name(), setting.default);
            format!("  {head:25}{}\n  {:25}[{}]\n", setting.help, "", (setting.expects)())
        };
        let groups = TABLE.chunk_by(|a, b| a.group == b.group).map(|group| {
            format!("{:?}:\n{}", group[0].group, String::from_iter(group.iter().map(describe)))
        });
        groups.collect::<Vec<_>>().join("\n")
    }

    /// Later wins: the table's defaults, the model's, the preset, and what was given.
    pub(crate) fn resolve(&self) -> Result<Config> {
        let given = |name: &str| self.given.get(name).map(String::as_str);
        let Config { model, dataset, device, .. } = Config::parse(given)?;
        Device::check_name(&device)?;
        let kind = models::kind(&model)?;
        let word = |flag| if flag { "true" } else { "false" };
        let mut below =
            BTreeMap::from([("loop", word(kind.self_loops)), ("norm", word(kind.norm))]);
        if let Some(dataset) = dataset {
            below.extend(presets::find(&model, &dataset)?);
        }
        Config::parse(|name| given(name).or(below.get(name).copied()))
    }

    /// The settings that [`Config::stored`] gave.
    pub(crate) fn from_stored(stored: &Map<String, Value>) -> Result<Settings> {
        let mut settings = Settings::default();
        for (key, value) in stored {
            settings.set(key, &text(value))?;
        }
        Ok(settings)
    }

    /// Resolves these settings on top of a trained model's. They may only say how to compute.
    pub(crate) fn resolve_over(&self, trained: &Config) -> Result<Config> {
        let is_free = |setting: &&Setting| matches!(setting.group, Group::Batches | Group::Machine);
        let mut all = Settings::from_stored(&trained.stored())?;
        for (name, value) in &self.given {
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
            all.set(name, value)?;
        }
        all.resolve()
    }
}

impl Config {
    /// The settings that a model file keeps: all but those that describe this machine.
    pub(crate) fn stored(&self) -> Map<String, Value> {
        let kept = TABLE.iter().filter(|row| row.group != Group::Machine && row.name() != "root");
        kept.map(|setting| (setting.name().into(), (setting.value)(self))).collect()
    }

    /// A line for each group, in words that can be given again.
    pub(crate) fn lines(&self) -> impl Iterator<Item = String> {
        let word = |row: &Setting| format!("{}={}", row.name(), text(&(row.value)(self)));
        let groups = TABLE.chunk_by(|a, b| a.group == b.group);
        groups.map(move |group| group.iter().map(word).collect::<Vec<_>>().join(" "))
    }
}

fn find(key: &str) -> Result<&'static Setting> {
    let name = key.replace('-', "_");
    TABLE.iter().find(|setting| setting.name() == name).ok_or_else(|| {
        let advice = match nearest(&name.to_lowercase()) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => "`halograph train --help` lists them".into(),
        };
        Error::bad_input(format!("there is no setting `{key}`; {advice}"))
    })
}

/// The setting that `name` is most likely a slip for, or a piece of.
fn nearest(name: &str) -> Option<&'static str> {
    let likeness = |known: &str| {
        let piece = name.len() > 3 && known.contains(name);
        strsim::jaro_winkler(name, known) + f64::from(piece)
    };
    let names = TABLE.iter().map(Setting::name).filter(|known| likeness(known) > 0.7);
    names.min_by(|a, b| likeness(b).total_cmp(&likeness(a)))
}
