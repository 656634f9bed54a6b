//! From a list of edges to a matrix without repeats, whose rows are the targets.

use crate::import::stored::EDGES;
use crate::random::mix;
use crate::sort::{Entries, sort};
use crate::values::{Home, Values, pieces};
use crate::{Csr, Result, Room, SparseRows};

/// Edges that are read at a time.
const PIECE: usize = 1 << 14;

/// Checked edges, as they were given.
pub(crate) struct EdgeList {
    pub ids: Values<u32>,
    /// Whether each source is followed by its target. Otherwise all sources come first.
    pub paired: bool,
    pub weights: Option<Values<f32>>,
}

pub(crate) struct Cleaned {
    pub edges: SparseRows,
    /// The `directed` that gave these edges; `None` where the given ones were symmetric.
    pub directed: Option<bool>,
    pub notes: Vec<String>,
}

/// Cleans checked (source, target) pairs in memory.
pub(crate) fn clean_pairs(
    nodes: usize,
    pairs: &[(u32, u32)],
    weights: Option<&[f32]>,
    directed: bool,
) -> Result<Cleaned> {
    let ids = Values::Memory(pairs.iter().flat_map(|&(source, target)| [source, target]).collect());
    let weights = weights.map(|weights| Values::Memory(weights.into()));
    clean(
        nodes,
        EdgeList { ids, paired: true, weights },
        directed,
        Home::Memory,
        &Room::unlimited(),
    )
}

pub(crate) fn clean(
    nodes: usize,
    list: EdgeList,
    directed: bool,
    home: Home,
    room: &Room,
) -> Result<Cleaned> {
    let (given, weighted) = (list.ids.len() / 2, list.weights.is_some());
    let mut edges = sort(list, (nodes, weighted), f32::max, (home, EDGES), room)?;

    let mut notes = Vec::new();
    let distinct = edges.entries();
    if distinct < given {
        let kept = if weighted { ", keeping the largest weight" } else { "" };
        notes.push(format!("merged {} repeated edges{kept}", given - distinct));
    }
    let (symmetric, loops) = symmetry_and_loops(&edges)?;
    if !symmetric && !directed {
        // An edge and a reverse of another weight meet twice, and one of the two is raised.
        let mut unequal = 0u64;
        let merge = |a: f32, b: f32| {
            unequal += u64::from(a != b);
            a.max(b)
        };
        edges = sort(WithReverses(edges), (nodes, weighted), merge, (home, EDGES), room)?;
        let (added, raised) = (edges.entries() - distinct, unequal / 2);
        if added > 0 {
            notes.push(format!(
                "added the reverse of {added} edges; directed=true keeps them one-way"
            ));
        }
        if raised > 0 {
            notes.push(format!("gave {raised} edges the larger weight of their reverse"));
        }
    }
    if loops > 0 {
        notes.push(format!("kept {loops} self-loops"));
    }
    Ok(Cleaned { edges, directed: (!symmetric).then_some(directed), notes })
}

impl Entries for EdgeList {
    fn each(&self, mut visit: impl FnMut(u32, u32, f32) -> Result<()>) -> Result<()> {
        let count = self.ids.len() / 2;
        let (mut first, mut second, mut third) = (Vec::new(), Vec::new(), Vec::new());
        for piece in pieces(0..count, PIECE) {
            let (sources, targets, step) = if self.paired {
                let pairs = self.ids.get(2 * piece.start..2 * piece.end, &mut first)?;
                (pairs, &pairs[1..], 2)
            } else {
                let targets = self.ids.get(count + piece.start..count + piece.end, &mut second)?;
                (self.ids.get(piece.clone(), &mut first)?, targets, 1)
            };
            let weights = self.weights.as_ref().map(|all| all.get(piece.clone(), &mut third));
            let weights = weights.transpose()?;
            for at in 0..(piece.end - piece.start) as usize {
                // Adding 0 turns −0 into 0, so that equal weights have equal bits.
                let weight = weights.map_or(1.0, |weights| weights[at] + 0.0);
                visit(targets[at * step], sources[at * step], weight)?;
            }
        }
        Ok(())
    }
}

impl Entries for SparseRows {
    fn each(&self, mut visit: impl FnMut(u32, u32, f32) -> Result<()>) -> Result<()> {
        self.scan(|band| {
            band.rows().try_for_each(|row| {
                band.span(row)
                    .try_for_each(|at| visit(row as u32, band.columns[at], band.value(at)))
            })
        })
    }
}

struct WithReverses(SparseRows);

impl Entries for WithReverses {
    fn each(&self, mut visit: impl FnMut(u32, u32, f32) -> Result<()>) -> Result<()> {
        self.0.each(|row, column, value| {
            visit(row, column, value).and_then(|()| visit(column, row, value))
        })
    }
}

/// Whether the matrix equals its transpose, and its number of self-loops.
///
/// Looking up each reverse would be a read from anywhere in a file. Instead, the entries on each
/// side of the diagonal add up their hashes. Unequal sides have equal sums once in 2⁶⁴.
fn symmetry_and_loops(edges: &SparseRows) -> Result<(bool, u64)> {
    let (mut balance, mut loops) = (0u64, 0);
    edges.each(|row, column, weight| {
        let pair = u64::from(row.min(column)) << 32 | u64::from(row.max(column));
        let hash = mix(mix(pair) ^ u64::from(weight.to_bits()));
        balance = balance.wrapping_add(hash.wrapping_mul(row.cmp(&column) as i64 as u64));
        loops += u64::from(row == column);
        Ok(())
    })?;
    Ok((balance == 0, loops))
}

/// The symmetric matrix of these entries and their reverses, each pair with its largest weight.
pub(crate) fn with_reverses(
    entries: impl Iterator<Item = (u32, u32, f32)> + Clone,
    nodes: usize,
    weighted: bool,
) -> Csr {
    let reverses = entries.clone().map(|(row, column, value)| (column, row, value));
    let mut both = Csr::from_entries(nodes, nodes, weighted, entries.chain(reverses));
    both.coalesce(f32::max);
    both
}

/// Checks one end of edge number `edge`.
#[inline]
pub(crate) fn node_id(edge: usize, id: f64, nodes: usize) -> Result<u32, String> {
    #[cold]
    fn missing(edge: usize, id: f64, nodes: usize) -> String {
        format!(
            "edge {edge} names node {id}, which does not exist: ids are whole numbers from 0 to {}",
            nodes - 1
        )
    }
    let node = id as u32;
    if f64::from(node) == id && (node as usize) < nodes {
        Ok(node)
    } else {
        Err(missing(edge, id, nodes))
    }
}

/// Checks that there is a weight for each edge.
pub(crate) fn check_weight_count(weights: usize, edges: usize) -> Result<(), String> {
    if weights == edges {
        return Ok(());
    }
    Err(format!("has {weights} weights, but there are {edges} edges; the lengths must agree"))
}

/// Checks the weights of the edges from number `first` on.
pub(crate) fn check_weights(weights: &[f32], first: usize) -> Result<(), String> {
    match weights.iter().position(|weight| !(0.0..f32::INFINITY).contains(weight)) {
        Some(at) => Err(format!(
            "edge {} has the weight {}; weights must be finite and not negative",
            first + at,
            weights[at]
        )),
        None => Ok(()),
    }
}
