//! A layer with its settings, in a state dict.

use super::weights::Index;
use super::{Options, Recurrent, Weights};
use crate::base::{Device, Error, Result};
use crate::formats::{Migration, Part, StateDict};

const FORMAT: &str = "halograph.rnn";
/// Add one when an older reader would misread the entries.
const MIGRATIONS: [Migration; 0] = [];
const VERSION: usize = MIGRATIONS.len() + 1;

impl Recurrent {
    /// Adds its tensors to `state`, and its mode and options as metadata, with `prefix` before each key.
    ///
    /// ```
    /// use halograph::nn::rnn::{Gru, Options, Recurrent};
    /// use halograph::{Device, StateDict};
    ///
    /// let mut state = StateDict::default();
    /// Gru::new(&Options::new(3, 5), &Device::cpu(), 0)?.save_into(&mut state, "gru.")?;
    /// assert_eq!(Recurrent::load_from(&state, "gru.", &Device::cpu(), 0)?.to_string(), "GRU(3, 5)");
    /// # Ok::<(), halograph::Error>(())
    /// ```
    pub fn save_into(&self, state: &mut StateDict, prefix: &str) -> Result<()> {
        self.weights.save_into(state, prefix)?;
        let options = &self.options;
        let metadata: [(&str, &dyn ToString); 11] = [
            ("format", &FORMAT),
            ("format_version", &VERSION),
            ("mode", &self.mode),
            ("input_size", &options.input_size),
            ("hidden_size", &options.hidden_size),
            ("num_layers", &options.num_layers),
            ("bias", &options.bias),
            ("batch_first", &options.batch_first),
            ("dropout", &options.dropout),
            ("bidirectional", &options.bidirectional),
            ("proj_size", &options.proj_size),
        ];
        state
            .metadata
            .extend(metadata.map(|(key, value)| (format!("{prefix}{key}"), value.to_string())));
        Ok(())
    }

    /// Reads what [`Self::save_into`] wrote. Settings without `proj_size` mean 0. `seed` draws the
    /// dropout. PyTorch stores no settings, so its tensors are for [`Weights::load`].
    pub fn load_from(state: &StateDict, prefix: &str, device: &Device, seed: u64) -> Result<Self> {
        let part = Part { state, prefix };
        if !part.is_of(FORMAT) {
            return Err(Error::bad_input(format!(
                "expected a recurrent layer's settings under `{prefix}`, but got none; for PyTorch's \
                 tensors, make a layer with its options and load its weights"
            )));
        }
        let metadata = part.metadata(&MIGRATIONS)?;
        let projects = metadata.has("proj_size");
        let options = Options {
            input_size: metadata.field("input_size")?,
            hidden_size: metadata.field("hidden_size")?,
            num_layers: metadata.field("num_layers")?,
            bias: metadata.field("bias")?,
            batch_first: metadata.field("batch_first")?,
            dropout: metadata.field("dropout")?,
            bidirectional: metadata.field("bidirectional")?,
            proj_size: if projects { metadata.field("proj_size")? } else { 0 },
        };
        let mode = metadata.field::<String>("mode")?.parse()?;
        let weights =
            Weights::holding(Index::new(options.shape(mode)?, false), &part.tensors()?, device)?;
        Ok(Self::with(mode, options, weights, seed))
    }
}
