//! The processes of one job, which share tables and sums.
//!
//! All that ranks say to each other goes in *rounds*, each an exchange among all of them. In a round
//! a rank may ask for rows or send some to be added, and it serves what the others ask. One that has
//! nothing to ask goes on serving until none has. So ranks need not run the same ops, or any batch
//! at all. They must only wait, and sum, the same number of times.

mod rounds;
#[cfg(feature = "emulator")]
pub(crate) mod threads;
mod zeros;

use std::sync::{Arc, Mutex, OnceLock};

pub(crate) use self::rounds::{Request, Rounds, runs};
use super::queue::{Queue, Task};
use crate::base::{Error, Result};
use crate::storage::{Device, Matrix};

/// The most values in one call of a sum.
const PIECE: usize = 1 << 20;

/// MPI's collectives. Every rank makes the same calls in the same order, one at a time.
pub trait Transport: Send {
    /// Gives each rank its parcel from `sent`, and fills `received` with one from each.
    fn exchange(&mut self, sent: &Parcels, received: &mut Parcels);
    /// Replaces `values` with their sums over all ranks.
    fn sum(&mut self, values: &mut [f32]);
    /// The same, for counts.
    fn sum_wide(&mut self, values: &mut [f64]);
}

/// Some words for each rank, or from each, in the order of the ranks.
#[derive(Default)]
pub struct Parcels {
    /// It may be longer than all parcels together.
    pub words: Vec<u32>,
    /// The length of each.
    pub counts: Vec<usize>,
}

/// What ended the job on one rank, and so on all.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Failure {
    pub rank: usize,
    /// The exit status that it calls for.
    pub status: u8,
    pub cause: String,
}

/// This process among those of its job. The default is one alone, for which nothing costs anything.
#[derive(Clone, Default)]
pub struct Ranks {
    rank: usize,
    others: usize,
    rounds: Option<Arc<Mutex<Rounds>>>,
    /// For the work that is not waited for. It starts with the first, and gets the job's number of threads.
    queue: Arc<OnceLock<Queue>>,
}

impl Ranks {
    /// Number `rank` of `count`.
    pub fn new(rank: usize, count: usize, transport: impl Transport + 'static) -> Self {
        let rounds = Rounds::new(rank, count, Box::new(transport));
        let rounds = Some(Arc::new(Mutex::new(rounds)));
        Self { rank, others: count - 1, rounds, queue: Arc::default() }
    }

    /// This one's number.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.others + 1
    }

    /// Whether this is rank 0.
    pub fn leads(&self) -> bool {
        self.rank == 0
    }

    /// The memory that exchanges take.
    pub fn buffer_bytes(&self) -> usize {
        if self.others == 0 { 0 } else { 5 * 4 * self.count() * rounds::parcel_words(self.count()) }
    }

    /// The bytes that this rank has sent to others, and given to sums.
    pub fn sent_bytes(&self) -> u64 {
        self.rounds.as_ref().map_or(0, |rounds| rounds.lock().unwrap().sent_bytes)
    }

    /// Runs `work` after all that was started. A process alone has nothing to do.
    pub(crate) fn with<T: Default>(
        &self,
        work: impl FnOnce(&mut Rounds) -> Result<T>,
    ) -> Result<T> {
        let Some(rounds) = &self.rounds else { return Ok(T::default()) };
        self.finish_queue()?;
        work(&mut rounds.lock().unwrap())
    }

    /// The same without waiting for it. A GPU's work is queued already, and by one thread alone.
    pub(super) fn start<T: Send + 'static>(
        &self,
        device: &Device,
        work: impl FnOnce(&mut Rounds) -> Result<T> + Send + 'static,
    ) -> Result<Task<T>> {
        let rounds = self.rounds.clone().expect("only several ranks spread a table");
        let work = move || work(&mut rounds.lock().unwrap());
        if device.gpu().is_some() {
            return self.finish_queue().and_then(|()| work()).map(Task::done);
        }
        if let Some(queue) = self.queue.get() {
            return Ok(queue.start(work));
        }
        let queue = Queue::new(rayon::current_num_threads())
            .map_err(|cause| Error::Threads(cause.to_string()))?;
        Ok(self.queue.get_or_init(|| queue).start(work))
    }

    fn finish_queue(&self) -> Result<()> {
        self.queue.get().map_or(Ok(()), |queue| queue.start(|| Ok(())).wait())
    }

    /// Serves the others until all are here.
    pub fn wait(&self) -> Result<()> {
        self.with(Rounds::wait)
    }

    /// Runs `work` on rank 0, and then on the others.
    pub fn in_turn<T, E: From<Error>>(&self, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        if self.leads() {
            return work().and_then(|done| Ok(self.wait().map(|()| done)?));
        }
        self.wait()?;
        work()
    }

    /// Waits, and replaces `values` with their sums over all ranks.
    pub fn sum(&self, values: &mut [f32]) -> Result<()> {
        self.sum_by(values, |transport, piece| transport.sum(piece))
    }

    /// The same for counts, and whatever else needs more digits.
    pub fn sum_wide(&self, values: &mut [f64]) -> Result<()> {
        self.sum_by(values, |transport, piece| transport.sum_wide(piece))
    }

    /// The same for a few, by value.
    pub fn totals<const N: usize>(&self, mut values: [f64; N]) -> Result<[f64; N]> {
        self.sum_wide(&mut values).map(|()| values)
    }

    fn sum_by<T>(&self, values: &mut [T], sum: fn(&mut dyn Transport, &mut [T])) -> Result<()> {
        self.with(|rounds| {
            rounds.wait()?;
            rounds.sent_bytes += size_of_val(values) as u64;
            values.chunks_mut(PIECE).for_each(|piece| sum(&mut *rounds.transport, piece));
            Ok(())
        })
    }

    /// The same for each of as many `matrices` on every rank. One that no rank has stays absent.
    pub fn sum_matrices(&self, device: &Device, matrices: &mut [Option<Matrix>]) -> Result<()> {
        if self.others == 0 {
            return Ok(());
        }
        let shape = |matrix: &Matrix| [1, matrix.rows(), matrix.cols()].map(|size| size as f64);
        let mut shapes =
            Vec::from_iter(matrices.iter().map(|it| it.as_ref().map_or([0.0; 3], shape)));
        self.sum_wide(shapes.as_flattened_mut())?;
        let shapes = shapes
            .iter()
            .map(|&[ranks, rows, cols]| [rows, cols].map(|sum| (sum / ranks.max(1.0)) as usize));
        let mut values = Vec::new();
        for (matrix, [rows, cols]) in matrices.iter().zip(shapes.clone()) {
            values.extend(matrix.as_ref().map_or(Ok(vec![0.0; rows * cols]), Matrix::to_vec)?);
        }
        self.sum(&mut values)?;
        let mut rest = &values[..];
        for (matrix, [rows, cols]) in matrices.iter_mut().zip(shapes) {
            let sums = rest.split_off(..rows * cols).filter(|_| cols > 0);
            *matrix = sums.map(|sums| Matrix::new(device, sums, cols)).transpose()?;
        }
        Ok(())
    }

    /// Rank 0's `words`.
    pub fn leaders(&self, mut words: Vec<u32>) -> Result<Vec<u32>> {
        if self.others == 0 {
            return Ok(words);
        }
        words.retain(|_| self.leads());
        let [length] = self.totals([words.len() as f64])?;
        words.resize(length as usize, 0);
        for piece in words.chunks_mut(PIECE) {
            let mut wide = Vec::from_iter(piece.iter().copied().map(f64::from));
            self.sum_wide(&mut wide)?;
            piece.iter_mut().zip(wide).for_each(|(word, sum)| *word = sum as u32);
        }
        Ok(words)
    }

    /// Tells the others that this rank cannot go on, unless one of them has said so first. Their
    /// next round fails with it.
    pub fn fail(&self, status: u8, cause: &str) -> Option<Failure> {
        // What has failed in the queue is this failure's cause, or came of it.
        let _ = self.finish_queue();
        self.rounds.as_ref().map(|rounds| rounds.lock().unwrap().fail(status, cause))
    }
}
