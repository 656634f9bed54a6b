//! Taking the held-out edges out of a graph, before anything is computed from it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Dataset;
use super::given_links::{GivenLinks, Pair, SOURCE, TARGET, held_count, unordered};
use crate::base::{Destination, Error, MemoryBudget, Progress, Random, RandomStream, Result, mix};
use crate::matrix::{Csr, Entries, Repeats, RowsWriter, SparseRows, sort};

/// A further bit of the sides of a node without edges: it has features, or a learned row.
const INFORMED: u8 = 4;
/// The nodes whose features are looked at at one time.
const BAND: usize = 1024;

/// The edges of a graph as things to predict. All but `held` is of the graph that is left.
#[derive(Debug)]
pub struct Links {
    /// Each node's targets.
    pub outgoing: SparseRows,
    /// Each node's sources, unless those are its targets.
    incoming: Option<SparseRows>,
    sides: Vec<u8>,
    /// The validation and the test edges, ascending. An undirected edge within one type stands both ways.
    pub held: [Vec<Pair>; 2],
    /// Whether sources and targets are different nodes.
    pub two_types: bool,
}

impl Links {
    /// The number of nodes.
    pub fn nodes(&self) -> usize {
        self.sides.len()
    }

    /// Whether each edge has its reverse.
    pub fn is_symmetric(&self) -> bool {
        self.incoming.is_none()
    }

    /// Each node's sources.
    pub fn incoming(&self) -> &SparseRows {
        self.incoming.as_ref().unwrap_or(&self.outgoing)
    }

    /// Whether `node` can be a source, for `end` 0, or a target, for 1.
    #[inline]
    pub fn is_end(&self, node: u32, end: usize) -> bool {
        self.sides[node as usize] & [SOURCE, TARGET][end] != 0
    }

    /// All that can be that `end`, ascending.
    pub fn ends(&self, end: usize) -> impl Iterator<Item = u32> {
        (0..self.nodes() as u32).filter(move |&node| self.is_end(node, end))
    }

    /// The edges that have `node` as that `end`, or in an undirected graph all of its edges.
    #[inline]
    pub fn degree(&self, node: u32, end: usize) -> u32 {
        let offsets = [&self.outgoing, self.incoming()][end].offsets();
        (offsets[node as usize + 1] - offsets[node as usize]) as u32
    }

    /// Whether any edge has `node`.
    pub fn has_edges(&self, node: u32) -> bool {
        self.degree(node, 0) > 0 || self.degree(node, 1) > 0
    }

    /// Notes that something is known of `node` beside its edges.
    pub fn mark_informed(&mut self, node: u32) {
        self.sides[node as usize] |= INFORMED;
    }

    /// Whether it has no edges, and nothing else is known of it.
    pub fn is_blank(&self, node: u32) -> bool {
        !self.has_edges(node) && self.sides[node as usize] & INFORMED == 0
    }

    /// The memory that this holds.
    pub fn resident_bytes(&self) -> usize {
        let edges = self.incoming.iter().chain([&self.outgoing]).map(SparseRows::resident_bytes);
        edges.sum::<usize>() + self.nodes() + 8 * self.held.iter().map(Vec::len).sum::<usize>()
    }
}

/// An entry that leaves the graph, as its row and its column, with the set that it goes to.
type Leaving = (Pair, usize);

impl Dataset {
    /// Drops the self-loops, and gives this its [`Dataset::links`]. With a `seed`, the validation and
    /// test edges leave too, each with its reverse. Those that the data leaves open are drawn from it.
    pub fn split_links(&mut self, seed: Option<u64>, budget: &MemoryBudget) -> Result<()> {
        if self.schema.is_of_tables() && self.schema.ends.is_none() {
            let cause = "was imported for labels, so its features may tell the held-out edges; \
                         import its tables again with this task";
            return Err(Error::invalid("the data", cause));
        }
        let _step = Progress::step("holding out edges", 2);
        let GivenLinks { mut sides, held: mut given, has_test_file } =
            self.given_links.take().unwrap_or_default();
        let two_types = !sides.is_empty();
        sides.resize(self.nodes(), SOURCE | TARGET);
        let test_file = given[1].as_mut().filter(|_| has_test_file).map(std::mem::take);

        let leaving = seed.map_or(Ok(Vec::new()), |seed| self.leaving(given, seed))?;
        let (edges, mut held) = without(&self.edges, &leaving, budget)?;
        if edges.entries() == 0 {
            return Err(Error::invalid(
                "the data",
                "has no edge between two nodes that is left to learn from",
            ));
        }
        for [source, target] in test_file.into_iter().flatten() {
            held[1].push([source, target]);
            held[1].extend(self.symmetric.then_some([target, source]));
        }
        for pairs in &mut held {
            pairs.retain(|&[source, target]| {
                sides[source as usize] & SOURCE != 0 && sides[target as usize] & TARGET != 0
            });
            pairs.sort_unstable();
            pairs.dedup();
        }
        self.describe_held(&held, two_types, seed.is_some());
        self.replace_edges(edges, &held)?;

        let mut incoming = match self.edges.resident_bytes() <= budget.bytes / 8
            || self.edges.in_memory().is_none()
        {
            true => self.edges.clone(),
            false => self.edges.to_files(budget)?,
        };
        incoming.drop_values();
        let (outgoing, incoming) = match self.symmetric {
            true => (incoming, None),
            false => (transposed(&incoming, budget)?, Some(incoming)),
        };
        let mut links = Links { outgoing, incoming, sides, held, two_types };
        self.mark_features(&mut links)?;
        self.links = Some(Arc::new(links));
        Ok(())
    }

    /// Ascending.
    fn leaving(&self, given: [Option<Vec<Pair>>; 2], seed: u64) -> Result<Vec<Leaving>> {
        let mut sets =
            given.map(|pairs| pairs.map(|it| BTreeSet::from_iter(it.into_iter().map(unordered))));
        let count = held_count(self.edge_count() / if self.symmetric { 2 } else { 1 });
        let wanted = count * sets.iter().filter(|set| set.is_none()).count();

        // Those with the smallest hashes, which no order of the edges changes.
        let salt = u64::from(Random::new(seed, RandomStream::HeldOut, 0).word()) << 16;
        let mut drawn = BTreeSet::new();
        let mut bar = if wanted == 0 { 0 } else { u64::MAX };
        self.edges.each(|row, column, _| {
            let pair @ [low, high] = unordered([row, column]);
            let hash = mix(mix(u64::from(low) << 32 | u64::from(high)) ^ salt);
            if hash < bar && low != high && !sets.iter().flatten().any(|set| set.contains(&pair)) {
                drawn.insert((hash, pair));
                if drawn.len() > wanted {
                    bar = drawn.pop_last().map_or(0, |last| last.0);
                }
            }
            Ok(())
        })?;

        let mut drawn = drawn.into_iter().map(|(_, pair)| pair);
        let mut leaving = Vec::new();
        for (set, pairs) in sets.iter_mut().enumerate().rev() {
            let pairs = pairs.take().unwrap_or_else(|| drawn.by_ref().take(count).collect());
            leaving.extend(pairs.into_iter().flat_map(|[a, b]| [([a, b], set), ([b, a], set)]));
        }
        // An edge that is in both sets tests.
        leaving.sort_by_key(|it| it.0);
        leaving.dedup_by_key(|it| it.0);
        Ok(leaving)
    }

    fn describe_held(&mut self, held: &[Vec<Pair>; 2], two_types: bool, holds_out: bool) {
        let loops = self.edges.entries() - self.edge_count();
        self.notes.retain(|note| !note.ends_with("self-loops"));
        self.notes.extend(
            (loops > 0).then(|| format!("left out {loops} self-loops, which are no links")),
        );
        let [val, test] = held
            .each_ref()
            .map(|pairs| pairs.len() / if self.symmetric && !two_types { 2 } else { 1 });
        if holds_out {
            self.notes.push(format!(
                "held out {val} validation and {test} test edges, with their reverses and repeats"
            ));
        }
    }

    fn mark_features(&self, links: &mut Links) -> Result<()> {
        let alone =
            (0..self.nodes() as u32).filter(|&node| !self.made_features && !links.has_edges(node));
        for nodes in Vec::from_iter(alone).chunks(BAND) {
            for (&node, entries) in nodes.iter().zip(self.features.entries(nodes)?) {
                if !entries.is_empty() {
                    links.mark_informed(node);
                }
            }
        }
        Ok(())
    }
}

/// The `edges` that stay, and those of each set that were `leaving`.
fn without(
    edges: &SparseRows,
    leaving: &[Leaving],
    budget: &MemoryBudget,
) -> Result<(SparseRows, [Vec<Pair>; 2])> {
    let destination =
        if edges.in_memory().is_some() { Destination::Memory } else { Destination::Scratch };
    let shape = (edges.rows(), edges.rows());
    let mut writer =
        RowsWriter::new(shape, edges.has_values(), edges.entries(), (destination, ""), budget)?;
    let mut held = [Vec::new(), Vec::new()];
    let mut leaving = leaving.iter().peekable();
    let mut kept = Csr::reserved(0, edges.has_values());
    edges.scan(|band| {
        kept.reshape(&[0]);
        for row in band.rows() {
            for at in band.span(row) {
                let entry @ [target, source] = [row as u32, band.columns[at]];
                while leaving.next_if(|it| it.0 < entry).is_some() {}
                if let Some(&(_, set)) = leaving.next_if(|it| it.0 == entry) {
                    held[set].extend((source != target).then_some([source, target]));
                } else if source != target {
                    kept.columns.push(source);
                    kept.values.iter_mut().for_each(|values| values.push(band.value(at)));
                }
            }
            kept.offsets.push(kept.columns.len() as u64);
        }
        writer.push(kept.band())
    })?;
    Ok((writer.finish(), held))
}

pub(crate) fn transposed(edges: &SparseRows, budget: &MemoryBudget) -> Result<SparseRows> {
    struct Flipped<'a>(&'a SparseRows);

    impl Entries for Flipped<'_> {
        fn each(&self, mut visit: impl FnMut(u32, u32, f32) -> Result<()>) -> Result<()> {
            self.0.each(|row, column, value| visit(column, row, value))
        }
    }

    let destination =
        if edges.in_memory().is_some() { Destination::Memory } else { Destination::Scratch };
    let shape = (edges.rows(), edges.has_values());
    Ok(sort(Flipped(edges), shape, Repeats::Max, (destination, ""), budget)?.0)
}
