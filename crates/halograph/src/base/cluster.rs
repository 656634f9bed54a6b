//! This process as one rank of a job. It is internal to the command, with no stable interface.

use std::sync::OnceLock;
use std::thread::available_parallelism;

pub use halograph_tensor::{Parcels, Ranks, Transport};

use crate::base::{Result, machine};

static CLUSTER: OnceLock<Cluster> = OnceLock::new();

/// Where this process stands.
#[derive(Clone, Default)]
pub struct Cluster {
    /// All of the job's.
    pub ranks: Ranks,
    /// Its number among those on this machine.
    pub place: usize,
    /// The other ranks on this machine.
    pub neighbours: usize,
}

impl Cluster {
    /// From now on, training and prediction are this rank's share.
    pub fn join(self) {
        CLUSTER.get_or_init(|| self);
    }

    /// What was joined, or else a process alone.
    pub fn current() -> Cluster {
        CLUSTER.get().cloned().unwrap_or_default()
    }

    /// The cores that it is bound to, but no more than its share of the machine's. Alone, `None`.
    pub(crate) fn threads(&self) -> Option<usize> {
        let share = machine::cores().filter(|_| self.neighbours > 0)? / (1 + self.neighbours);
        Some(available_parallelism().map_or(1, usize::from).min(share).max(1))
    }

    /// How many ranks have the GPU of this `uuid`. All ranks ask at once. Ordinals would not tell,
    /// as a scheduler may show each rank its own GPU as the first.
    pub(crate) fn users_of(&self, uuid: Option<[u8; 16]>) -> Result<usize> {
        let own = uuid.unwrap_or_default().map(f32::from);
        let mut all = vec![[0.0; 16]; self.ranks.count()];
        all[self.ranks.rank()] = own;
        self.ranks.sum(all.as_flattened_mut())?;
        Ok(if uuid.is_some() { all.iter().filter(|&&other| other == own).count() } else { 1 })
    }

    /// The ranks of a machine take its GPUs in turn, unless `name` says which.
    pub(crate) fn device(&self, name: &str) -> String {
        let is_open =
            self.place > 0 && ["auto", "cuda"].iter().any(|any| any.eq_ignore_ascii_case(name));
        let ordinal =
            is_open.then(|| self.place.checked_rem(halograph_tensor::Device::gpus())).flatten();
        ordinal.map_or(name.into(), |ordinal| format!("cuda:{ordinal}"))
    }
}

#[cfg(test)]
mod tests {
    use halograph_tensor::testing::on_ranks;

    use super::*;

    #[test]
    fn ranks_share_a_gpu_only_if_it_is_the_same_card() {
        let cards = [Some([7; 16]), None, Some([9; 16]), Some([7; 16]), None];
        let users = on_ranks(cards.len(), |ranks| {
            let card = cards[ranks.rank()];
            Cluster { ranks, ..Cluster::default() }.users_of(card).unwrap()
        });
        assert_eq!(users, [2, 1, 1, 2, 1]);
    }
}
