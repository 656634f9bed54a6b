//! Reading one of the things in a state dict.

use std::str::FromStr;

use super::StateDict;
use crate::nn::NamedTensor;
use crate::{Error, Result};

/// The entries of a state dict whose keys start with a prefix.
pub(crate) struct Part<'a> {
    pub state: &'a StateDict,
    pub prefix: &'a str,
}

impl Part<'_> {
    pub fn is_of(&self, format: &str) -> bool {
        self.field::<String>("format").is_ok_and(|found| found == format)
    }

    pub fn check_version(&self, newest: u32) -> Result<()> {
        match self.field::<u32>("format_version")? {
            version if version > newest => Err(Error::bad_input(format!(
                "has the newer format {version}, and this halograph reads up to {newest}; update it"
            ))),
            _ => Ok(()),
        }
    }

    pub fn field<T: FromStr>(&self, key: &str) -> Result<T> {
        self.field_if(key, |_| true)
    }

    pub fn field_if<T: FromStr>(&self, key: &str, is_sound: impl Fn(&T) -> bool) -> Result<T> {
        let key = format!("{}{key}", self.prefix);
        let value = self.state.metadata.get(&key).and_then(|text| text.parse().ok());
        value.filter(is_sound).ok_or_else(|| {
            let advice = "copy the file again";
            Error::bad_input(format!("`{key}` in its metadata is missing or damaged; {advice}"))
        })
    }

    pub fn tensors(&self) -> Result<Vec<NamedTensor>> {
        let all = self.state.tensors.iter();
        let ours = all.filter_map(|(key, tensor)| Some((key.strip_prefix(self.prefix)?, tensor)));
        ours.map(|(name, tensor)| {
            let (name, shape) = (name.into(), tensor.shape().into());
            Ok(NamedTensor { name, shape, values: tensor.to_vec()? })
        })
        .collect()
    }
}
