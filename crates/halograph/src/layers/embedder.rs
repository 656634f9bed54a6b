//! What a model of links starts from.
//!
//! ```text
//! the id's learned row + dropout(x) Wᵀ
//! ```

use super::{Rows, Step, WeightId};
use crate::base::Result;

/// A node has one of the two terms, or both.
pub(crate) struct Embedder {
    /// W, if there are features.
    pub projection: Option<WeightId>,
    pub dropout: f32,
}

impl Embedder {
    pub(super) fn forward(
        &self,
        step: &mut Step,
        ids: Option<Rows>,
        x: Option<Rows>,
    ) -> Result<Rows> {
        let Some((x, weight)) = x.zip(self.projection) else {
            return Ok(ids.expect("a model without features learns its ids"));
        };
        let x = step.dropout(x, self.dropout)?;
        let x = step.linear(x, weight, None)?;
        match ids {
            Some(ids) => step.add(1.0, x, 1.0, ids),
            None => Ok(x),
        }
    }
}
