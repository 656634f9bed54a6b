//! Every order in which a few threads can use the slots. A cell of `loom` stands for a slot's
//! values, and fails the test if it is read or written while it is written.

use loom::cell::UnsafeCell;
use loom::sync::{Arc, Condvar, Mutex, MutexGuard};
use loom::thread::{JoinHandle, spawn};

#[expect(clippy::duplicate_mod, reason = "here it is built on the primitives of loom")]
#[path = "../slots.rs"]
mod slots;

use self::slots::{Slots, Wanted};

struct Batch {
    slots: Slots,
    values: Vec<UnsafeCell<u8>>,
}

impl Batch {
    fn new(slots: usize) -> Arc<Self> {
        let values = (0..slots).map(|_| UnsafeCell::new(0)).collect();
        Arc::new(Self { slots: Slots::new(slots), values })
    }

    fn put(&self, wanted: Wanted, value: u8) -> Option<usize> {
        let lock = self.slots.lock(wanted)?;
        // SAFETY: loom checks that the claim makes this safe.
        self.values[lock.slot].with_mut(|slot| unsafe { *slot = value });
        Some(lock.commit())
    }

    /// The values of the taken slots.
    fn read(&self) -> Vec<u8> {
        let _still = self.slots.still();
        // SAFETY: loom checks that the stillness makes this safe.
        let all = Vec::from_iter(self.values.iter().map(|slot| slot.with(|slot| unsafe { *slot })));
        self.slots.taken().into_iter().map(|slot| all[slot]).collect()
    }
}

fn put(batch: &Arc<Batch>, wanted: Wanted, value: u8) -> JoinHandle<Option<usize>> {
    let batch = batch.clone();
    spawn(move || batch.put(wanted, value))
}

fn explore(test: fn()) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(test);
}

#[test]
fn two_writers_get_a_slot_each_and_a_reader_sees_only_whole_samples() {
    explore(|| {
        let batch = Batch::new(2);
        let writers = [1, 2].map(|value| put(&batch, Wanted::LongestFree, value));
        assert!(!batch.read().contains(&0));
        let slots = writers.map(|writer| writer.join().unwrap().unwrap());
        assert_eq!(slots.map(|slot| batch.read()[slot]), [1, 2]);
    });
}

#[test]
fn of_two_writers_only_one_gets_the_last_slot() {
    explore(|| {
        let batch = Batch::new(1);
        let other = put(&batch, Wanted::LongestFree, 1);
        let (ours, theirs) = (batch.put(Wanted::IfFree(0), 2), other.join().unwrap());
        assert_ne!(ours, theirs);
        assert_eq!(batch.read(), [if ours.is_some() { 2 } else { 1 }]);
    });
}

#[test]
fn a_slot_that_is_freed_while_it_is_overwritten_goes_to_no_second_writer() {
    explore(|| {
        let batch = Batch::new(1);
        batch.put(Wanted::LongestFree, 1);
        let writers = [put(&batch, Wanted::EvenIfTaken(0), 2), put(&batch, Wanted::LongestFree, 3)];
        assert_eq!(batch.slots.free(&[0]), Ok(()));
        assert_eq!(writers.map(|writer| writer.join().unwrap())[0], Some(0));
        assert!(!batch.read().contains(&1));
    });
}

#[test]
fn of_two_threads_that_free_one_slot_one_is_told() {
    explore(|| {
        let batch = Batch::new(1);
        batch.put(Wanted::LongestFree, 1);
        let theirs = batch.clone();
        let other = spawn(move || theirs.slots.free(&[0]));
        assert_ne!(batch.slots.free(&[0]), other.join().unwrap());
        assert_eq!([2, 3].map(|value| batch.put(Wanted::LongestFree, value)), [Some(0), None]);
    });
}

#[test]
fn a_copy_that_fails_gives_its_slot_back() {
    explore(|| {
        let batch = Batch::new(1);
        let other = put(&batch, Wanted::IfFree(0), 1);
        drop(batch.slots.lock(Wanted::LongestFree));
        assert_eq!(other.join().unwrap(), Some(0));
    });
}
