//! How many requests may be in flight, and how much memory they may take together.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use halograph::serving::Limits;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit, watch};
use tokio::time::timeout;

use crate::connections::{Activity, Busy};
use crate::refusal::{Refusal, Result};

/// The memory for requests is so many times `max_body`, and no less than `LEAST`.
const BODIES: usize = 16;
const LEAST: usize = 16 << 20;
/// One in so many places may be taken by requests in the slow lane.
const SLOW_SHARE: usize = 8;
/// The longest wait for the place of a slow upload.
const HANDOVER: Duration = Duration::from_secs(1);

pub struct Admission {
    pub bytes: usize,
    max_queue: usize,
    places: Arc<Semaphore>,
    /// For those among them that are in the slow lane.
    slow_places: Semaphore,
    free_bytes: Arc<Semaphore>,
    /// Only slow uploads listen to it.
    shortage: watch::Sender<()>,
}

/// A request's place and memory, until its answer has been sent.
pub struct Ticket {
    _place: OwnedSemaphorePermit,
    bytes: Option<OwnedSemaphorePermit>,
    _connection: Busy,
}

impl Admission {
    pub fn new(&Limits { max_body, max_queue, .. }: &Limits) -> Self {
        let bytes = LEAST.max(BODIES * max_body);
        let [places, free_bytes] = [max_queue, bytes].map(|count| Arc::new(Semaphore::new(count)));
        let slow_places = Semaphore::new(max_queue.div_ceil(SLOW_SHARE));
        Self { bytes, max_queue, places, slow_places, free_bytes, shortage: watch::Sender::new(()) }
    }

    pub fn in_flight(&self) -> usize {
        self.max_queue - self.places.available_permits()
    }

    /// Gives a request of this `connection` a place. If there is none, slow uploads give up theirs.
    pub async fn admit(&self, connection: &Activity) -> Result<Ticket> {
        let mut place = self.places.clone().try_acquire_owned().ok();
        if place.is_none() && self.shortage.send(()).is_ok() {
            let freed = timeout(HANDOVER, self.places.clone().acquire_owned()).await;
            place = freed.ok().and_then(Result::ok);
        }
        let full =
            || Refusal::busy(format_args!("the queue is full, at max_queue={}", self.max_queue));
        Ok(Ticket { _place: place.ok_or_else(full)?, bytes: None, _connection: connection.busy() })
    }

    pub fn slow_place(&self) -> Result<SemaphorePermit<'_>> {
        self.slow_places
            .try_acquire()
            .map_err(|_| Refusal::busy("this request passes max_work, and the slow lane is full"))
    }

    /// Waits until another request lacks a place or memory.
    pub async fn shortage(&self) {
        let _ = self.shortage.subscribe().changed().await;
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
        let more = more.map_err(|_| {
            let _ = self.shortage.send(());
            Refusal::busy("the queue's memory is full")
        })?;
        match &mut ticket.bytes {
            Some(held) => held.merge(more),
            none => *none = Some(more),
        }
        Ok(())
    }
}
