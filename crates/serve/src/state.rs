//! The state of a running server.

use std::sync::{Arc, RwLock};
use std::thread;

use halograph::serving::{Host, Limits, Served, on_own_threads};

use crate::access::Access;
use crate::admission::Admission;
use crate::batcher::Batcher;
use crate::lanes::Lanes;
use crate::metrics::Metrics;
use crate::refusal::{Refusal, Result};

/// What all requests share.
pub struct Server {
    pub name: String,
    pub access: Access,
    pub limits: Limits,
    pub admission: Admission,
    pub metrics: Metrics,
    pub host: Arc<Host>,
    pub lanes: Lanes,
    /// Once the histories are filled.
    pub model: RwLock<Option<Arc<Model>>>,
}

/// One that has been replaced lives until its last request is answered.
pub struct Model {
    pub served: Arc<Served>,
    pub batcher: Arc<Batcher>,
}

impl Drop for Model {
    fn drop(&mut self) {
        self.batcher.close();
    }
}

impl Server {
    pub fn model(&self) -> Result<Arc<Model>> {
        self.model
            .read()
            .unwrap()
            .clone()
            .ok_or_else(|| Refusal::busy("the model is still loading"))
    }

    /// New requests go to `served` from now on.
    pub fn install(self: &Arc<Self>, served: &Arc<Served>) -> halograph::Result<()> {
        let width = if served.takes_tensors() { served.metadata.slot_width() } else { 1 };
        let batcher = Arc::new(Batcher::new(&self.limits, width)?);
        let model = Model { served: served.clone(), batcher: batcher.clone() };
        let (server, served) = (self.clone(), served.clone());
        thread::spawn(move || {
            on_own_threads(server.limits.threads, || batcher.work(&served, &server.metrics))
        });
        *self.model.write().unwrap() = Some(model.into());
        Ok(())
    }
}
