//! The setting `encoder`: recurrent layers that turn each node's sequence into features, for any model.
//!
//! ```text
//! x ‖ final h of the last layer, forwards ‖ the same, backwards
//! ```

use halograph_graph::{InputKind, InputShapes};
use halograph_tensor::{Cell, Shape};

use crate::base::{Error, Result};
use crate::config::Architecture;
use crate::layers::{Layout, RecurrentLayer};

/// The encoder that the `settings` ask for, if any.
pub(super) fn shape(settings: &Architecture, inputs: InputShapes) -> Result<Option<Shape>> {
    let Some(cell) = settings.encoder else { return Ok(None) };
    let hidden = settings.encoder_hidden;
    let projection = settings.encoder_proj;
    let step_width = inputs.get(InputKind::Sequence).map_or(0, |sequence| sequence.width);
    let cause = if step_width == 0 {
        "encoder needs a sequence for each node; train on data that has the array x_seq".into()
    } else if projection > 0 && cell != Cell::Lstm {
        format!("encoder_proj={projection} is only for encoder=lstm")
    } else if projection >= hidden {
        format!("encoder_proj must be below encoder_hidden={hidden}, but is {projection}")
    } else {
        let layers = settings.encoder_layers;
        let bidirectional = settings.encoder_bidirectional;
        let plain = Shape::new(cell, step_width, hidden);
        return Ok(Some(Shape { projection, layers, bidirectional, ..plain }));
    };
    Err(Error::bad_input(cause))
}

pub(super) fn build(shape: Shape, layout: &mut Layout) -> RecurrentLayer {
    RecurrentLayer::new(layout, shape, |name| format!("encoder.{name}"))
}
