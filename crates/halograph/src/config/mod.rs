//! Every setting, and its typed value. `settings/` decides which text each one gets.

mod rule;
mod table;
mod values;

pub(crate) use self::table::{
    Architecture, Config, DataSettings, Group, LinkSettings, MachineSettings, ServerSettings,
    Setting, TABLE, TableSettings, TrainingSettings,
};
pub(crate) use self::values::{Effort, HistoryPlace, Jump, Mode, Scaler};
use crate::base::{Error, Result};

/// Describes the settings of some groups, for people. `models` are the values of `model`.
pub(crate) fn help(is_shown: fn(Group) -> bool, models: &[&str]) -> String {
    let describe = |setting: &Setting| {
        let head = format!("{}={}", setting.name(), setting.default);
        let values =
            if setting.name() == "model" { models.join(", ") } else { (setting.expects)() };
        format!("  {head:24} {}\n  {:25}[{values}]\n", setting.help, "")
    };
    let groups = TABLE.chunk_by(|a, b| a.group == b.group).filter(|group| is_shown(group[0].group));
    let groups = groups.map(|group| {
        format!("{:?}:\n{}", group[0].group, String::from_iter(group.iter().map(describe)))
    });
    groups.collect::<Vec<_>>().join("\n")
}

pub(crate) fn find(key: &str) -> Result<&'static Setting> {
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

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn an_unknown_setting_suggests_the_nearest() {
        assert_eq!(nearest("hiden_chanels"), Some("hidden_channels"));
        assert_eq!(nearest("layers"), Some("num_layers"));
        assert_eq!(nearest("weight_decay"), Some("reg_weight_decay"));
        assert_eq!(nearest("xyz"), None);
    }
}
