//! Ranks that are threads, for tests.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use bytemuck::{Pod, cast_slice, pod_read_unaligned};

use super::{Parcels, Ranks, Transport};

/// To each rank, and from each. One that panics hangs up, and so ends the others.
struct Channels(Vec<Sender<Vec<u32>>>, Vec<Receiver<Vec<u32>>>);

impl Channels {
    fn sum_of<T: Pod + std::iter::Sum>(&mut self, values: &mut [T]) {
        self.0.iter().for_each(|to| to.send(cast_slice(values).to_vec()).unwrap());
        let all = Vec::from_iter(self.1.iter().map(|from| from.recv().unwrap()));
        for (at, value) in values.iter_mut().enumerate() {
            let bytes = at * size_of::<T>()..(at + 1) * size_of::<T>();
            *value = all
                .iter()
                .map(|words| pod_read_unaligned::<T>(&cast_slice(words)[bytes.clone()]))
                .sum();
        }
    }
}

impl Transport for Channels {
    fn exchange(&mut self, sent: &Parcels, received: &mut Parcels) {
        self.0.iter().zip(sent.each()).for_each(|(to, parcel)| to.send(parcel.into()).unwrap());
        received.counts.clear();
        for parcel in self.1.iter().map(|from| from.recv().unwrap()) {
            received.push(parcel.len()).copy_from_slice(&parcel);
        }
    }

    fn sum(&mut self, values: &mut [f32]) {
        self.sum_of(values);
    }

    fn sum_wide(&mut self, values: &mut [f64]) {
        self.sum_of(values);
    }
}

/// What `work` gives on each of so many ranks.
pub fn on_ranks<T: Send>(count: usize, work: impl Fn(Ranks) -> T + Sync) -> Vec<T> {
    let mut all = Vec::from_iter((0..count).map(|_| Channels(Vec::new(), Vec::new())));
    for (from, to) in (0..count * count).map(|pair| (pair / count, pair % count)) {
        let (sender, receiver) = channel();
        all[from].0.push(sender);
        all[to].1.push(receiver);
    }
    thread::scope(|scope| {
        let work = &work;
        let ranks = all.into_iter().enumerate();
        let threads =
            ranks.map(|(rank, ends)| scope.spawn(move || work(Ranks::new(rank, count, ends))));
        Vec::from_iter(threads).into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}
