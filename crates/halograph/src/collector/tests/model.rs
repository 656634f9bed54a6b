//! Random operations, beside a queue of free slots and a list of rows.

use std::collections::VecDeque;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::places;
use crate::ElementType;

const SLOTS: usize = 5;
const WIDTH: usize = 3;

#[derive(Clone, Debug)]
enum Operation {
    Collect(Vec<i16>),
    CollectBytes(Vec<i16>),
    CollectAt(usize, Vec<i16>),
    Overwrite(usize, Vec<i16>),
    Free(Vec<usize>),
}

/// Some have a slot out of range, or a sample of the wrong length.
fn operations() -> impl Strategy<Value = Vec<Operation>> {
    let sample = || prop_oneof![6 => vec(any::<i16>(), WIDTH), 1 => vec(any::<i16>(), 0..6)];
    let operation = prop_oneof![
        sample().prop_map(Operation::Collect),
        sample().prop_map(Operation::CollectBytes),
        (0..=SLOTS, sample()).prop_map(|(slot, sample)| Operation::CollectAt(slot, sample)),
        (0..=SLOTS, sample()).prop_map(|(slot, sample)| Operation::Overwrite(slot, sample)),
        vec(0..=SLOTS, 0..4).prop_map(Operation::Free),
        vec(0..SLOTS, 1..3).prop_map(Operation::Free),
    ];
    vec(operation, 0..60)
}

struct Model {
    free: VecDeque<usize>,
    rows: [[i16; WIDTH]; SLOTS],
}

impl Model {
    /// `None` for an error, and otherwise the slot that was chosen.
    fn apply(&mut self, operation: &Operation) -> Option<Option<usize>> {
        match operation {
            Operation::Collect(sample) | Operation::CollectBytes(sample) => {
                let (row, slot) = (sample[..].try_into().ok()?, self.free.pop_front());
                slot.into_iter().for_each(|slot| self.rows[slot] = row);
                return Some(slot);
            }
            Operation::CollectAt(slot, _) if !self.free.contains(slot) => return None,
            Operation::CollectAt(slot, sample) | Operation::Overwrite(slot, sample) => {
                *self.rows.get_mut(*slot)? = sample[..].try_into().ok()?;
                self.free.retain(|free| free != slot);
            }
            Operation::Free(slots) => {
                let mut free = self.free.clone();
                for &slot in slots {
                    (slot < SLOTS && !free.contains(&slot)).then(|| free.push_back(slot))?;
                }
                self.free = free;
            }
        }
        Some(None)
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_collector_does_what_a_queue_and_a_list_do(operations in operations(), seed in 0..27u64) {
        for collector in places(seed, &[SLOTS, WIDTH], ElementType::I16)? {
            let mut model = Model { free: (0..SLOTS).collect(), rows: Default::default() };
            for operation in &operations {
                let outcome = match operation {
                    Operation::Collect(sample) => collector.collect(sample),
                    Operation::CollectBytes(sample) => collector.collect_bytes(bytemuck::cast_slice(sample)),
                    Operation::CollectAt(slot, sample) => collector.collect_at(*slot, sample).map(|()| None),
                    Operation::Overwrite(slot, sample) => collector.overwrite(*slot, sample).map(|()| None),
                    Operation::Free(slots) => collector.free(slots).map(|()| None),
                };
                prop_assert_eq!(outcome.ok(), model.apply(operation));
                let taken = Vec::from_iter((0..SLOTS).filter(|slot| !model.free.contains(slot)));
                prop_assert_eq!(collector.taken(), taken);
            }
            prop_assert_eq!(collector.view()?.to_vec::<i16>()?, model.rows.as_flattened());
        }
    }
}
