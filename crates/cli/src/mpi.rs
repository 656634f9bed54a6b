//! The library's collectives on MPI, whose own errors end the job.

use std::thread;
use std::time::Duration;

use halograph::cluster::{Cluster, Parcels, Ranks, Transport};
use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::environment::Universe;
use mpi::point_to_point::Message;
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
        let world = SimpleCommunicator::world();
        let ranks = || (0..world.size()).map(|rank| world.process_at_rank(rank));
        scope(|sending| {
            let parcels = ranks().zip(sent.each());
            let sends =
                Vec::from_iter(parcels.map(|(to, words)| to.immediate_send(sending, words)));
            let arrivals =
                Vec::from_iter(ranks().map(|from| poll(|| from.immediate_matched_probe())));
            received.counts.clear();
            for (_, status) in &arrivals {
                received.push(status.count(u32::equivalent_datatype()) as usize);
            }
            scope(|receiving| {
                let parcels = arrivals.into_iter().zip(received.each_mut());
                let receive = |((message, _), words): ((Message, _), _)| {
                    message.immediate_matched_receive_into(receiving, words)
                };
                Vec::from_iter(parcels.map(receive)).into_iter().for_each(finish);
            });
            sends.into_iter().for_each(finish);
        });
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

/// Asks until there is an answer. MPI's own waiting would keep a core from the computing.
fn poll<T>(mut ask: impl FnMut() -> Option<T>) -> T {
    loop {
        if let Some(answer) = (0..POLLS).find_map(|_| ask()) {
            return answer;
        }
        thread::sleep(PAUSE);
    }
}

fn finish<'a, D: ?Sized, S: Scope<'a>>(request: Request<'a, D, S>) {
    let mut pending = Some(request);
    poll(|| pending.take()?.test().map_err(|request| pending = Some(request)).ok());
}
