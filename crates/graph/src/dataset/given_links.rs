//! What data that was read for links says beside its edges.

/// A source and a target.
pub type Pair = [u32; 2];

/// The bits of a node's sides.
pub(crate) const SOURCE: u8 = 1;
pub(crate) const TARGET: u8 = 2;

/// At most a tenth of the edges validate and a tenth test. More than so many would tell no more.
pub(crate) fn held_count(edges: u64) -> usize {
    (edges / 10).min(50_000) as usize
}

/// The same pair, whichever end comes first.
pub(crate) fn unordered([a, b]: Pair) -> Pair {
    [a.min(b), a.max(b)]
}

#[derive(Clone, Debug, Default)]
pub(crate) struct GivenLinks {
    /// Of each node. Empty where every node is both a source and a target.
    pub sides: Vec<u8>,
    /// The validation and the test edges, where a file or their times have settled them.
    pub held: [Option<Vec<Pair>>; 2],
    /// Whether the test edges came from a file, and so are no edges of the graph.
    pub has_test_file: bool,
}

impl GivenLinks {
    /// Three flags, two counts, the pairs and then the sides.
    pub fn words(&self) -> Vec<u32> {
        let [val, test] = self.held.each_ref().map(Option::as_deref);
        let flags = [val.is_some(), test.is_some(), self.has_test_file].map(u32::from);
        let pairs = [val, test].map(Option::unwrap_or_default);
        let mut words = Vec::from(flags);
        words.extend(pairs.map(|pairs| pairs.len() as u32));
        pairs.iter().for_each(|pairs| words.extend(pairs.as_flattened()));
        words.extend(self.sides.iter().map(|&sides| u32::from(sides)));
        words
    }

    /// If they suit a graph of so many `nodes`.
    pub fn from_words(words: &[u32], nodes: usize) -> Option<GivenLinks> {
        let (&[has_val, has_test, has_test_file, vals, tests], mut rest) =
            words.split_first_chunk()?;
        let mut pairs = |is_settled: u32, count: u32| {
            let ends = rest.split_off(..2 * count as usize)?;
            let fit = ends.iter().all(|&end| (end as usize) < nodes);
            fit.then(|| (is_settled == 1).then(|| ends.as_chunks().0.to_vec()))
        };
        let held = [pairs(has_val, vals)?, pairs(has_test, tests)?];
        let sides = Vec::from_iter(rest.iter().map(|&sides| sides as u8));
        let has_test_file = has_test_file == 1;
        [0, nodes].contains(&sides.len()).then_some(GivenLinks { sides, held, has_test_file })
    }
}
