//! The state of a running server.

use std::sync::{Arc, OnceLock};

use halograph::serving::{Limits, ModelMetadata};

use crate::admission::Admission;
use crate::batcher::Batcher;
use crate::metrics::Metrics;

/// What all requests share.
pub struct Server {
    pub name: String,
    pub token: Option<String>,
    pub limits: Limits,
    pub admission: Admission,
    pub metrics: Metrics,
    /// Once the histories are filled.
    pub model: OnceLock<Model>,
}

pub struct Model {
    pub metadata: Arc<ModelMetadata>,
    pub batcher: Batcher,
}
