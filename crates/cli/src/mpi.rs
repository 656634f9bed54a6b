//! The library's collectives on MPI, whose own errors end the job.

use std::thread;
use std::time::Duration;

use halograph::cluster::{Cluster, Parcels, Ranks, Transport};
use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::environment::Universe;
use mpi::request::{Request, Scope, scope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Equivalence, Source};

/// MPI moves data only while it is called, so it is asked this often between two pauses.
const POLLS: usize = 16;
const PAUSE: Duration = Duration::from_micros(50);

/// Joins the job. Dropping the result leaves it, once all ranks do.
pub fn join() -> Result<Universe, String> {
    // A job runs on threads of its own, of which one at a time calls MPI.
    let joined = mpi::initialize_with_threading(Threading::Serialized);
    let Some((universe, Threading::Serialized | Threading::Multiple)) = joined else {
        return Err(
            "this MPI cannot be called from threads; use one with MPI_THREAD_SERIALIZED".into()
        );
    };
    let world = universe.world();
    let machine = world.split_shared(world.rank());
    let ranks = Ranks::new(world.rank() as usize, world.size() as usize, World);
    Cluster { ranks, place: machine.rank() as usize, neighbours: machine.size() as usize - 1 }
        .join();
    Ok(universe)
}

struct World;

impl Transport for World {
    fn exchange(&mut self, sent: &Parcels, received: &mut Parcels) {
        let lengths = Vec::from_iter(sent.counts.iter().map(|&count| count as u32));
        let mut theirs = vec![0; lengths.len()];
        swap(lengths.chunks(1), theirs.chunks_mut(1));
        received.counts.clear();
        theirs.iter().for_each(|&count| _ = received.push(count as usize));
        swap(sent.each(), received.each_mut());
    }

    fn sum(&mut self, values: &mut [f32]) {
        sum(values);
    }

    fn sum_wide(&mut self, values: &mut [f64]) {
        sum(values);
    }
}

fn sum<T: Equivalence + Clone>(values: &mut [T]) {
    let own = values.to_vec();
    SimpleCommunicator::world().all_reduce_into(&own, values, SystemOperation::sum());
}

/// Sends one piece to each rank, and receives one from each.
///
/// A long message waits for its receiver's consent. With the sends posted first and the receives
/// straight after, no consent is stuck behind data, and both directions flow at once.
fn swap<'a>(sent: impl Iterator<Item = &'a [u32]>, received: impl Iterator<Item = &'a mut [u32]>) {
    let world = SimpleCommunicator::world();
    let ranks = || (0..world.size()).map(|rank| world.process_at_rank(rank));
    scope(|scope| {
        let sent = ranks().zip(sent).filter(|(_, words)| !words.is_empty());
        let mut requests = Vec::from_iter(sent.map(|(to, words)| to.immediate_send(scope, words)));
        let received = ranks().zip(received).filter(|(_, words)| !words.is_empty());
        requests.extend(received.map(|(from, words)| from.immediate_receive_into(scope, words)));
        requests.into_iter().for_each(finish);
    });
}

/// MPI's own waiting would keep a core from the computing.
fn finish<'a, D: ?Sized, S: Scope<'a>>(mut request: Request<'a, D, S>) {
    loop {
        for _ in 0..POLLS {
            let Err(pending) = request.test() else { return };
            request = pending;
        }
        thread::sleep(PAUSE);
    }
}
