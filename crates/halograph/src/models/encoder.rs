//! The setting `encoder`: recurrent layers that turn each node's sequence into features, for any model.
//!
//! ```text
//! x ‖ final h of the last layer, forwards ‖ the same, backwards
//! ```

use halograph_tensor::{Cell, Shape};

use super::Ends;
use crate::nn::{Layout, Recurrence};
use crate::settings::Config;
use crate::{Error, Result};

/// The encoder that `config` asks for, if any.
pub(super) fn shape(config: &Config, ends: Ends) -> Result<Option<Shape>> {
    let Some(cell) = config.encoder else { return Ok(None) };
    let (hidden, projection) = (config.encoder_hidden, config.encoder_proj);
    let cause = if ends.step_features == 0 {
        "encoder needs a sequence for each node; train on data that has the array x_seq".into()
    } else if projection > 0 && cell != Cell::Lstm {
        format!("encoder_proj={projection} is only for encoder=lstm")
    } else if projection >= hidden {
        format!("encoder_proj must be below encoder_hidden={hidden}, but is {projection}")
    } else {
        let (layers, bidirectional) = (config.encoder_layers, config.encoder_bidirectional);
        let plain = Shape::new(cell, ends.step_features, hidden);
        return Ok(Some(Shape { projection, layers, bidirectional, ..plain }));
    };
    Err(Error::bad_input(cause))
}

pub(super) fn build(shape: Shape, layout: &mut Layout) -> Recurrence {
    Recurrence::new(layout, shape, |name| format!("encoder.{name}"))
}
