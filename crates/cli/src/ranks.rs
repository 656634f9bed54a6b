//! Running as one of several ranks, which rank 0 speaks for.

use std::env;

use halograph::cluster::Cluster;

use crate::failure::Failure;

const SLURM_TASKS: &str = "SLURM_STEP_NUM_TASKS";

fn count(name: &str) -> Option<usize> {
    env::var(name).ok()?.parse().ok()
}

/// How many ranks a launcher of MPI has started: Open MPI's, MPICH's, or Slurm's with PMIx.
fn launched() -> Option<usize> {
    let of_slurm = env::var_os("PMIX_RANK").map(|_| SLURM_TASKS);
    ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"].into_iter().chain(of_slurm).find_map(count)
}

/// Refuses to be one of several tasks that `srun` has started without MPI. An interactive shell
/// is one process, whatever its number of tasks.
pub fn refuse_copies() -> Result<(), Failure> {
    match count(SLURM_TASKS) {
        Some(tasks @ 2..) if launched().is_none() && env::var_os("SLURM_PTY_PORT").is_none() => {
            Err(Failure::BadInput(format!(
                "srun has started {tasks} tasks without MPI, so each would do the whole job; give it \
                 --mpi=pmix or --ntasks=1. If each has a job of its own, unset {SLURM_TASKS}"
            )))
        }
        _ => Ok(()),
    }
}

#[cfg(feature = "mpi")]
use crate::mpi::join;

#[cfg(not(feature = "mpi"))]
fn join() -> Result<std::convert::Infallible, String> {
    Err(format!(
        "this is one of {} ranks, but was built without MPI, so each would do the whole job; \
         build it with `--features mpi`, or start one",
        launched().unwrap_or(1)
    ))
}

/// Runs `job`, and gives `report`'s exit status. A failure on any rank is reported by rank 0 alone.
pub fn run(job: impl FnOnce() -> Result<(), Failure>, report: impl FnOnce(Failure) -> u8) -> u8 {
    let joined = match (launched() > Some(1)).then(join).transpose() {
        // A panic must not leave the job in good order, as that would wait for the others.
        Ok(joined) => std::mem::ManuallyDrop::new(joined),
        Err(cause) => return report(Failure::BadInput(cause)),
    };
    let ranks = Cluster::current().ranks;
    let status = match job().and_then(|()| Ok(ranks.wait().map_err(halograph::Error::from)?)) {
        Ok(()) => 0,
        Err(failure) => {
            let first = ranks.fail(failure.status(), failure.cause());
            let own = ranks.leads().then(|| report(failure));
            own.map_or(0, |own| first.map_or(own, |first| first.status))
        }
    };
    let _left = std::mem::ManuallyDrop::into_inner(joined);
    status
}
