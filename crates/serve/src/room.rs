//! How many requests may be in flight, and how much memory they may take together.

use std::sync::Arc;

use axum::http::StatusCode;
use halograph::serving::Limits;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::refusal::{Refusal, Result};

/// The room is so many times `max_body`, and no less than `LEAST`.
const BODIES: usize = 16;
const LEAST: usize = 16 << 20;

pub struct Room {
    pub bytes: usize,
    max_queue: usize,
    places: Arc<Semaphore>,
    free_bytes: Arc<Semaphore>,
}

/// A request's place and memory, until its answer has been sent.
pub struct Ticket {
    _place: OwnedSemaphorePermit,
    bytes: Option<OwnedSemaphorePermit>,
}

impl Room {
    pub fn new(&Limits { max_body, max_queue, .. }: &Limits) -> Self {
        let bytes = LEAST.max(BODIES * max_body);
        let [places, free_bytes] = [max_queue, bytes].map(|count| Arc::new(Semaphore::new(count)));
        Self { bytes, max_queue, places, free_bytes }
    }

    pub fn in_flight(&self) -> usize {
        self.max_queue - self.places.available_permits()
    }

    pub fn admit(&self) -> Result<Ticket> {
        let full =
            |_| Refusal::busy(format_args!("the queue is full, at max_queue={}", self.max_queue));
        Ok(Ticket { _place: self.places.clone().try_acquire_owned().map_err(full)?, bytes: None })
    }

    /// Adds `bytes` to what `ticket` holds.
    pub fn grant(&self, ticket: &mut Ticket, bytes: usize) -> Result<()> {
        if bytes > self.bytes - ticket.bytes.as_ref().map_or(0, OwnedSemaphorePermit::num_permits) {
            return Err(Refusal::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format_args!(
                    "this request and its answer need more than the {} bytes that max_body allows; ask for fewer nodes at a time",
                    self.bytes
                ),
            ));
        }
        let more = self.free_bytes.clone().try_acquire_many_owned(bytes as u32);
        let more = more.map_err(|_| Refusal::busy("the queue's memory is full"))?;
        match &mut ticket.bytes {
            Some(held) => held.merge(more),
            none => *none = Some(more),
        }
        Ok(())
    }
}
