//! What `/metrics` shows.

use prometheus::core::Collector;
use prometheus::{
    Histogram, IntCounter, IntCounterVec, IntGauge, Registry, TextEncoder, exponential_buckets,
    histogram_opts, opts,
};

pub struct Metrics {
    registry: Registry,
    pub requests: IntCounterVec,
    pub seconds: Histogram,
    pub batch_nodes: Histogram,
    pub slow_requests: IntCounter,
    pub in_flight: IntGauge,
    pub slots_taken: IntGauge,
}

impl Metrics {
    pub fn new() -> Self {
        Self::registered().expect("the names are valid, and differ")
    }

    fn registered() -> prometheus::Result<Self> {
        fn add<M: Collector + Clone + 'static>(
            registry: &Registry,
            metric: M,
        ) -> prometheus::Result<M> {
            registry.register(Box::new(metric.clone())).map(|()| metric)
        }
        let registry = Registry::new_custom(Some("halograph".into()), None)?;
        let histogram = |name, help, least| {
            let buckets = exponential_buckets(least, 2.0, 17)?;
            add(&registry, Histogram::with_opts(histogram_opts!(name, help, buckets))?)
        };
        let gauge = |name, help| add(&registry, IntGauge::new(name, help)?);
        let requests =
            opts!("requests_total", "Requests for answers and changes, by their status.");
        Ok(Self {
            requests: add(&registry, IntCounterVec::new(requests, &["code"])?)?,
            seconds: histogram("request_seconds", "From a request's headers to its answer.", 1e-4)?,
            batch_nodes: histogram("batch_nodes", "New nodes in a batch.", 1.0)?,
            slow_requests: add(
                &registry,
                IntCounter::new("slow_requests_total", "Requests that passed max_work.")?,
            )?,
            in_flight: gauge("requests_in_flight", "Requests that have a place in the queue.")?,
            slots_taken: gauge("slots_taken", "New nodes that wait for their batch.")?,
            registry,
        })
    }

    pub fn text(&self) -> prometheus::Result<String> {
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }
}
