//! Reading one of the things in a state dict.

use std::collections::BTreeMap;
use std::str::FromStr;

use super::StateDict;
use crate::base::{Error, NamedTensor, Result};

/// The entries of a state dict whose keys start with a prefix.
pub(crate) struct Part<'a> {
    pub state: &'a StateDict,
    pub prefix: &'a str,
}

pub(crate) type Migration = fn(&mut BTreeMap<String, String>);

pub(crate) struct Metadata {
    entries: BTreeMap<String, String>,
    prefix: String,
}

impl Part<'_> {
    pub fn is_of(&self, format: &str) -> bool {
        self.state
            .metadata
            .get(&format!("{}format", self.prefix))
            .is_some_and(|found| found == format)
    }

    /// Its metadata, without the prefix, as the newest version of its format has it. Each of the
    /// `migrations` takes one version to the next, from version 1 on.
    pub fn metadata(&self, migrations: &[Migration]) -> Result<Metadata> {
        let all = self.state.metadata.iter();
        let own = all
            .filter_map(|(key, text)| Some((key.strip_prefix(self.prefix)?.into(), text.clone())));
        let mut metadata = Metadata { entries: own.collect(), prefix: self.prefix.into() };
        let version: usize = metadata.field_if("format_version", |&version| version > 0)?;
        let steps = migrations.get(version - 1..).ok_or_else(|| {
            let newest = migrations.len() + 1;
            Error::bad_input(format!(
                "has the newer format {version}, and this halograph reads up to {newest}; update it"
            ))
        })?;
        steps.iter().for_each(|step| step(&mut metadata.entries));
        Ok(metadata)
    }

    pub fn tensors(&self) -> Result<Vec<NamedTensor>> {
        let all = self.state.tensors.iter();
        let ours = all.filter_map(|(key, tensor)| Some((key.strip_prefix(self.prefix)?, tensor)));
        ours.map(|(name, tensor)| {
            let name = name.into();
            let shape = tensor.shape().into();
            Ok(NamedTensor { name, shape, values: tensor.to_vec()? })
        })
        .collect()
    }
}

impl Metadata {
    pub fn has(&self, key: &str) -> bool {
        self.entries.contains_key(key)
    }

    pub fn field<T: FromStr>(&self, key: &str) -> Result<T> {
        self.field_if(key, |_| true)
    }

    pub fn field_if<T: FromStr>(&self, key: &str, is_sound: impl Fn(&T) -> bool) -> Result<T> {
        self.parsed(key, |text| text.parse().ok().filter(is_sound))
    }

    pub fn parsed<T>(&self, key: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<T> {
        self.entries.get(key).and_then(|text| parse(text)).ok_or_else(|| {
            let prefix = &self.prefix;
            let advice = "copy the file again";
            Error::bad_input(format!(
                "`{prefix}{key}` in its metadata is missing or damaged; {advice}"
            ))
        })
    }
}
