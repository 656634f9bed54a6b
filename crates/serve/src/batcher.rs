//! Requests fill one batch, while one thread computes the batch before.
//!
//! A batch runs as soon as that thread is free. It waits only for requests that have just begun
//! to arrive, and then for at most `max_delay`. So a lone request never waits.

use std::mem::take;
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use halograph::serving::{self, Answers, Limits, Served};
use halograph::{BatchCollector, Device, ElementType};
use tokio::sync::{Semaphore, oneshot};

use crate::metrics::Metrics;
use crate::query::NewNodes;
use crate::refusal::{Refusal, Result};

type Reply = oneshot::Sender<Result<Answers>>;

pub struct Batcher {
    collector: BatchCollector<'static>,
    /// A permit for each free slot, which requests wait for in turn.
    free: Semaphore,
    queue: Mutex<Queue>,
    changed: Condvar,
    max_delay: Duration,
}

#[derive(Default)]
struct Queue {
    shares: Vec<Share>,
    /// The slots of `shares`, and when the first came.
    nodes: usize,
    since: Option<Instant>,
    /// Nodes of the graph, and whether their embeddings are wanted. They need no batch.
    known: Vec<(Vec<u32>, bool, Reply)>,
    arriving: usize,
    is_watched: bool,
    /// No request can reach it any more.
    is_closed: bool,
}

/// Some new nodes of one request. The slots belong to the queue, so a client that hangs up has none.
struct Share {
    slots: Vec<usize>,
    neighbours: Vec<Vec<u32>>,
    lengths: Vec<u32>,
    embeddings: bool,
    reply: Reply,
}

/// A request that may yet join the batch.
pub struct Arrival<'a>(&'a Batcher);

impl Drop for Arrival<'_> {
    fn drop(&mut self) {
        self.0.change(|queue| queue.arriving -= 1);
    }
}

impl Batcher {
    pub fn new(limits: &Limits, slot_width: usize) -> halograph::Result<Self> {
        let shape = [limits.max_batch, slot_width];
        Ok(Self {
            collector: BatchCollector::new(&Device::cpu(), &shape, ElementType::F32)?,
            free: Semaphore::new(limits.max_batch),
            queue: Mutex::default(),
            changed: Condvar::new(),
            max_delay: limits.max_delay,
        })
    }

    pub fn slots_taken(&self) -> usize {
        self.collector.taken().len()
    }

    pub fn expect(&self) -> Arrival<'_> {
        self.queue.lock().unwrap().arriving += 1;
        Arrival(self)
    }

    pub async fn known(
        &self,
        nodes: Vec<u32>,
        embeddings: bool,
        arrival: Arrival<'_>,
    ) -> Result<Answers> {
        let (reply, answer) = oneshot::channel();
        self.change(|queue| queue.known.push((nodes, embeddings, reply)));
        drop(arrival);
        answer.await.map_err(Refusal::failed)?
    }

    /// Nodes for which there is no room in this batch go into the next.
    pub async fn new_nodes(
        &self,
        mut nodes: NewNodes,
        served: &Served,
        embeddings: bool,
        arrival: Arrival<'_>,
    ) -> Result<Answers> {
        let mut rest = 0..nodes.neighbours.len();
        let mut pending = Vec::new();
        while !rest.is_empty() {
            let mut permits = self.free.acquire().await.map_err(Refusal::failed)?;
            let more = self.free.available_permits().min(rest.len() - 1);
            self.free
                .try_acquire_many(more as u32)
                .into_iter()
                .for_each(|more| permits.merge(more));
            let share = rest.start..rest.start + permits.num_permits();
            rest.start = share.end;

            // Nothing is awaited from here until the slots are in the queue.
            let mut row = vec![0.0; served.metadata.slot_width()];
            let slots = Vec::from_iter(share.clone().map(|node| {
                nodes.fill(node, served, &mut row);
                self.collector
                    .collect(&row)
                    .ok()
                    .flatten()
                    .expect("a permit stands for a free slot")
            }));
            permits.forget();
            let neighbours = nodes.neighbours[share.clone()].iter_mut().map(take).collect();
            let lengths = nodes.lengths.get(share).unwrap_or_default().to_vec();
            let (reply, answer) = oneshot::channel();
            self.change(|queue| {
                queue.nodes += slots.len();
                queue.since.get_or_insert_with(Instant::now);
                queue.shares.push(Share { slots, neighbours, lengths, embeddings, reply });
            });
            pending.push(answer);
        }
        drop((arrival, nodes));
        let mut all = Answers::default();
        for answer in pending {
            let Answers { logits, embeddings } = answer.await.map_err(Refusal::failed)??;
            all.logits.extend(logits);
            all.embeddings.extend(embeddings);
        }
        Ok(all)
    }

    pub fn close(&self) {
        self.change(|queue| queue.is_closed = true);
    }

    /// Answers requests until it is closed. A reply fails only if its client has gone.
    pub fn work(&self, served: &Served, metrics: &Metrics) -> halograph::Result<()> {
        loop {
            let mut queue = self.queue.lock().unwrap();
            while let Some(wait) = self.wait(&queue).filter(|_| queue.known.is_empty()) {
                if queue.is_closed {
                    return Ok(());
                }
                queue.is_watched = true;
                queue = self.changed.wait_timeout(queue, wait).unwrap().0;
            }
            let known = take(&mut queue.known);
            let mut shares = Vec::new();
            if self.wait(&queue).is_none() {
                shares = take(&mut queue.shares);
                queue.nodes = 0;
                queue.since = None;
            }
            queue.is_watched = false;
            drop(queue);

            for (nodes, embeddings, reply) in known.into_iter().filter(|known| !known.2.is_closed())
            {
                let _ = reply.send(served.known(&nodes, embeddings).map_err(Refusal::failed));
            }
            let nodes = self.take_out(&mut shares)?;
            if !shares.is_empty() {
                metrics.batch_nodes.observe(nodes.neighbours.len() as f64);
                let embeddings = shares.iter().any(|share| share.embeddings);
                hand_out(served.new_nodes(nodes, embeddings).map_err(Refusal::failed), shares);
            }
        }
    }

    /// How long the batch may yet wait, or `None` if it is due.
    fn wait(&self, queue: &Queue) -> Option<Duration> {
        let Some(since) = queue.since else { return Some(Duration::MAX) };
        let may_grow = queue.arriving > 0 && queue.nodes < self.collector.shape()[0];
        self.max_delay.checked_sub(since.elapsed()).filter(|_| may_grow)
    }

    fn change(&self, change: impl FnOnce(&mut Queue)) {
        let mut queue = self.queue.lock().unwrap();
        change(&mut queue);
        if take(&mut queue.is_watched) {
            drop(queue);
            self.changed.notify_one();
        }
    }

    /// Frees the slots for the next batch, and keeps the `shares` whose clients still wait.
    fn take_out(&self, shares: &mut Vec<Share>) -> halograph::Result<serving::NewNodes> {
        let slots = Vec::from_iter(shares.iter().flat_map(|share| share.slots.iter().copied()));
        shares.retain(|share| !share.reply.is_closed());
        let mut nodes = serving::NewNodes::default();
        let width = self.collector.shape()[1];
        nodes.slots.reserve(slots.len() * width);
        let view = self.collector.view()?;
        let rows = view.as_slice::<f32>()?;
        for share in shares {
            share.slots.iter().for_each(|slot| nodes.slots.extend(&rows[slot * width..][..width]));
            nodes.neighbours.append(&mut share.neighbours);
            nodes.lengths.append(&mut share.lengths);
        }
        drop(view);
        self.collector.free(&slots)?;
        self.free.add_permits(slots.len());
        Ok(nodes)
    }
}

/// Sends each share its rows of a batch's `answers`.
fn hand_out(answers: Result<Answers>, shares: Vec<Share>) {
    let nodes = shares.iter().map(|share| share.slots.len()).sum::<usize>();
    let mut first = 0;
    for Share { slots, embeddings, reply, .. } in shares {
        let rows = |all: &[f32]| {
            all[first * (all.len() / nodes)..][..slots.len() * (all.len() / nodes)].to_vec()
        };
        let own = answers.as_ref().map(|all| Answers {
            logits: rows(&all.logits),
            embeddings: if embeddings { rows(&all.embeddings) } else { Vec::new() },
        });
        let _ = reply.send(own.map_err(Refusal::clone));
        first += slots.len();
    }
}
