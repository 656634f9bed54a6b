//! Who may touch which slot. No value passes through here, so no copy runs under the lock.
//!
//! A [`RunLock`] is the only one on its slot, and there is none while there is a [`Stillness`].

use std::collections::BTreeSet;

// The tests compile this file a second time, over the primitives of `loom`.
use super::{Condvar, Mutex, MutexGuard};

pub(super) struct Slots {
    state: Mutex<State>,
    /// A claim or a stillness has ended.
    ended: Condvar,
}

struct State {
    slots: Vec<Slot>,
    /// The free slots, each after the time since which it is.
    free: BTreeSet<(u64, usize)>,
    clock: u64,
    claims: usize,
    /// Those that are waited for count too, so that writers cannot keep a reader out.
    stillnesses: usize,
    /// Threads that wait. Waking none would still cost a system call.
    waiting: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Slot {
    Free { since: u64 },
    Claimed,
    Taken,
}

/// Which slot to write.
#[derive(Clone, Copy)]
pub(super) enum Wanted {
    LongestFree,
    IfFree(usize),
    EvenIfTaken(usize),
}

/// The right to write one slot. Unless it is committed, the slot becomes what it was.
pub(super) struct RunLock<'a> {
    slots: &'a Slots,
    pub slot: usize,
    then: Slot,
}

/// The right to read all slots.
pub(super) struct Stillness<'a>(&'a Slots);

impl Slots {
    pub fn new(count: usize) -> Self {
        let state = State {
            slots: vec![Slot::Free { since: 0 }; count],
            free: (0..count).map(|slot| (0, slot)).collect(),
            clock: 0,
            claims: 0,
            stillnesses: 0,
            waiting: 0,
        };
        Self { state: Mutex::new(state), ended: Condvar::new() }
    }

    /// `None` if no slot is as wanted.
    pub fn lock(&self, wanted: Wanted) -> Option<RunLock<'_>> {
        let mut state = self.once(|state| match wanted {
            Wanted::LongestFree => state.stillnesses == 0 || state.free.is_empty(),
            Wanted::IfFree(slot) | Wanted::EvenIfTaken(slot) => {
                state.stillnesses == 0 && state.slots[slot] != Slot::Claimed
            }
        });
        let slot = match wanted {
            Wanted::LongestFree => state.free.first()?.1,
            Wanted::IfFree(slot) if state.slots[slot] == Slot::Taken => return None,
            Wanted::IfFree(slot) | Wanted::EvenIfTaken(slot) => slot,
        };
        state.claims += 1;
        Some(RunLock { slots: self, slot, then: state.set(slot, Slot::Claimed) })
    }

    /// Frees all `slots` in turn, or gives one that is free already and frees none.
    pub fn free(&self, slots: &[usize]) -> Result<(), usize> {
        let mut state =
            self.once(|state| slots.iter().all(|&slot| state.slots[slot] != Slot::Claimed));
        for (done, &slot) in slots.iter().enumerate() {
            if state.slots[slot] != Slot::Taken {
                slots[..done].iter().for_each(|&slot| _ = state.set(slot, Slot::Taken));
                return Err(slot);
            }
            state.clock += 1;
            let since = state.clock;
            state.set(slot, Slot::Free { since });
        }
        Ok(())
    }

    /// The slots that hold a whole sample, ascending.
    pub fn taken(&self) -> Vec<usize> {
        let state = self.state.lock().unwrap();
        (0..state.slots.len()).filter(|&slot| state.slots[slot] == Slot::Taken).collect()
    }

    pub fn still(&self) -> Stillness<'_> {
        self.state.lock().unwrap().stillnesses += 1;
        drop(self.once(|state| state.claims == 0));
        Stillness(self)
    }

    /// The state, once it is `ready`.
    fn once(&self, ready: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let mut state = self.state.lock().unwrap();
        while !ready(&state) {
            state.waiting += 1;
            state = self.ended.wait(state).unwrap();
            state.waiting -= 1;
        }
        state
    }

    fn end(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock().unwrap();
        change(&mut state);
        if state.waiting > 0 {
            self.ended.notify_all();
        }
    }
}

impl State {
    /// Gives what the slot was.
    fn set(&mut self, slot: usize, to: Slot) -> Slot {
        let was = std::mem::replace(&mut self.slots[slot], to);
        if let Slot::Free { since } = was {
            self.free.remove(&(since, slot));
        }
        if let Slot::Free { since } = to {
            self.free.insert((since, slot));
        }
        was
    }
}

impl RunLock<'_> {
    /// The slot is written, and is now taken.
    pub fn commit(mut self) -> usize {
        self.then = Slot::Taken;
        self.slot
    }
}

impl Drop for RunLock<'_> {
    fn drop(&mut self) {
        self.slots.end(|state| {
            state.set(self.slot, self.then);
            state.claims -= 1;
        });
    }
}

impl Drop for Stillness<'_> {
    fn drop(&mut self) {
        self.0.end(|state| state.stillnesses -= 1);
    }
}
