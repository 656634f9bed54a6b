//! Parcels travel without their zeros, of which a ReLU leaves about one in two values.
//!
//! A parcel starts with its true length. If that many words follow, they are as they were.
//! Otherwise each group of 32 is a word with a bit for each that is not zero, and then those.

use super::Parcels;

const GROUP: usize = 32;
/// So many of a parcel's last words tell whether it has enough zeros.
const SAMPLE: usize = 4096;

impl Parcels {
    /// Replaces these with the short form of `whole`. An empty parcel stays empty.
    pub(super) fn shorten(&mut self, whole: &Parcels) {
        self.counts.clear();
        for words in whole.each() {
            let out = self.push(2 + words.len() + words.len().div_ceil(GROUP));
            out[0] = words.len() as u32;
            let sample = &words[words.len().saturating_sub(SAMPLE)..];
            let has_zeros = 4 * sample.iter().filter(|&&word| word == 0).count() > sample.len();
            let short = has_zeros.then(|| drop_zeros(words, &mut out[1..]));
            let count = short.filter(|&count| count < words.len()).unwrap_or_else(|| {
                out[1..=words.len()].copy_from_slice(words);
                words.len()
            });
            self.counts.pop();
            self.counts.push(count + usize::from(count > 0));
        }
    }

    /// The other way.
    pub(super) fn restore(&mut self, short: &Parcels) {
        self.counts.clear();
        for parcel in short.each() {
            let (&length, words) = parcel.split_first().unwrap_or((&0, &[]));
            match self.push(length as usize) {
                out if out.len() == words.len() => out.copy_from_slice(words),
                out => insert_zeros(words, out),
            }
        }
    }
}

/// Gives the number of words that it has filled. Zeros come at random, so it does not branch on them.
fn drop_zeros(words: &[u32], out: &mut [u32]) -> usize {
    let mut end = 0;
    for group in words.chunks(GROUP) {
        let marked = group.iter().enumerate().map(|(bit, &word)| u32::from(word != 0) << bit);
        out[end] = marked.sum();
        end += 1;
        for &word in group {
            out[end] = word;
            end += usize::from(word != 0);
        }
    }
    end
}

fn insert_zeros(mut words: &[u32], out: &mut [u32]) {
    out.fill(0);
    for group in out.chunks_mut(GROUP) {
        let mut bits = words[0];
        let (kept, rest) = words[1..].split_at(bits.count_ones() as usize);
        for &word in kept {
            group[bits.trailing_zeros() as usize] = word;
            bits &= bits - 1;
        }
        words = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::Key;

    #[test]
    fn parcels_come_back_as_they_were_and_only_those_with_zeros_are_shorter() {
        let words = |count: u32, one_in: u32| {
            let word = move |at| Key::new(0).bits(at).is_multiple_of(one_in).then_some(at + 1);
            Vec::from_iter((0..count).map(|at| word(at).unwrap_or(0)))
        };
        let dense_but_for_its_end = [words(200_000, 1), vec![0; SAMPLE / 2]].concat();
        let all =
            [vec![], vec![0], vec![0; 65], words(1001, 1), words(1001, 2), dense_but_for_its_end];
        let whole = Parcels { words: all.concat(), counts: all.iter().map(Vec::len).collect() };
        let [mut short, mut back] = <[Parcels; 2]>::default();
        short.shorten(&whole);
        back.restore(&short);
        assert!(back.each().eq(whole.each()));
        let kept = all[4].iter().filter(|&&word| word != 0).count();
        assert_eq!(short.counts, [0, 2, 4, 1002, 1 + 32 + kept, 1 + all[5].len()]);
    }
}
