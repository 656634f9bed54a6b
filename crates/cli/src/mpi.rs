//! The library's collectives on MPI, whose own errors end the job.

use halograph::cluster::{Cluster, Parcels, Ranks, Transport};
use mpi::collective::SystemOperation;
use mpi::datatype::{Partition, PartitionMut};
use mpi::environment::Universe;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Equivalence};
use mpi::{Count, Threading};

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
        let count = |&count: &usize| Count::try_from(count).expect("a parcel is a few MiB");
        let ours = Vec::from_iter(sent.counts.iter().map(count));
        let mut theirs = vec![0; ours.len()];
        world.all_to_all_into(&ours, &mut theirs);
        received.counts.clear();
        theirs.iter().for_each(|&count| _ = received.push(count as usize));
        let from = Partition::new(&sent.words, &ours[..], starts(&ours));
        let mut to = PartitionMut::new(&mut received.words, &theirs[..], starts(&theirs));
        world.all_to_all_varcount_into(&from, &mut to);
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

fn starts(counts: &[Count]) -> Vec<Count> {
    counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count))).collect()
}
