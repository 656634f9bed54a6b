//! From a list of edges to a matrix without repeats, whose rows are the targets.

use crate::base::{Destination, MemoryBudget, Progress, Result, Values, mix, pieces};
use crate::matrix::{Csr, Entries, Repeats, SparseRows, sort, sort_and_then};

/// What the files of the edges are called.
pub(crate) const EDGES: &str = "edges";
/// Edges that are read at a time.
const PIECE: usize = 1 << 14;

/// Checked edges, as they were given.
pub(crate) struct EdgeList {
    pub ids: Values<u32>,
    /// Whether each source is followed by its target. Otherwise all sources come first.
    pub paired: bool,
    pub weights: Option<Values<f32>>,
}

/// The settings that shape the edges.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cleaning {
    /// Whether edges stay one-way.
    pub directed: bool,
    /// Without it, the layout decides: tables and weighted arrays sum, and the others keep one.
    pub repeats: Option<Repeats>,
}

impl Cleaning {
    /// With the layout's own rule for repeats.
    pub fn new(directed: bool) -> Self {
        Self { directed, repeats: None }
    }

    /// With the rule of arrays, unless another is set.
    pub(crate) fn of_arrays(self, is_weighted: bool) -> Self {
        let repeats = if is_weighted { Repeats::Sum } else { Repeats::Max };
        Self { repeats: self.repeats.or(Some(repeats)), ..self }
    }
}

pub(crate) struct Cleaned {
    pub edges: SparseRows,
    /// The `directed` that gave these edges; `None` where the given ones were symmetric.
    pub directed: Option<bool>,
    /// The `repeats` that did; `None` where there were none.
    pub repeats: Option<Repeats>,
    pub notes: Vec<String>,
}

/// Cleans checked (source, target) pairs in memory.
pub(crate) fn clean_pairs(
    nodes: usize,
    pairs: &[(u32, u32)],
    weights: Option<&[f32]>,
    cleaning: Cleaning,
) -> Result<Cleaned> {
    let ids = Values::Memory(pairs.iter().flat_map(|&(source, target)| [source, target]).collect());
    let weights = weights.map(|weights| Values::Memory(weights.into()));
    clean(
        nodes,
        EdgeList { ids, paired: true, weights },
        cleaning,
        Destination::Memory,
        &MemoryBudget::unlimited(),
    )
}

/// Merges the repeats of each direction, and then adds any reverses. Of an edge and a given
/// reverse, both get the larger weight, so that a list of both directions is not counted twice.
pub(crate) fn clean(
    nodes: usize,
    list: EdgeList,
    Cleaning { directed, repeats }: Cleaning,
    destination: Destination,
    budget: &MemoryBudget,
) -> Result<Cleaned> {
    let given = list.ids.len() / 2;
    let weighted = list.weights.is_some();
    let repeats = repeats.unwrap_or(Repeats::Max);
    let is_one_way = !directed && !weighted && nodes <= 1 << 31 && !symmetry_and_loops(&list)?.0;
    let (edges, Found { distinct, symmetric, raised, loops }) = match is_one_way {
        true => sort_both_ways(nodes, list, repeats, destination, budget)?,
        false => sort_and_mirror(nodes, list, (directed, repeats), destination, budget)?,
    };
    let how = match (repeats, weighted) {
        (Repeats::Sum, true) => ", adding up their weights",
        (Repeats::Sum, false) => ", whose number is now their weight; repeats=max counts them once",
        (Repeats::Mean, true) => ", keeping their mean weight",
        (Repeats::Max, true) => ", keeping the largest weight",
        (_, false) => "",
    };
    let merged = given - distinct;
    let added = edges.entries() - distinct;
    let notes = [
        (merged, format!("merged {merged} repeated edges{how}")),
        (added, format!("added the reverse of {added} edges; directed=true keeps them one-way")),
        (raised, format!("gave {raised} edges the larger weight of their reverse")),
        (loops, format!("kept {loops} self-loops")),
    ];
    let notes = notes.into_iter().filter(|note| note.0 > 0).map(|note| note.1).collect();
    let directed = (!symmetric).then_some(directed);
    let repeats = (merged > 0).then_some(repeats);
    Ok(Cleaned { edges, directed, repeats, notes })
}

/// What sorting tells of the given edges.
struct Found {
    distinct: u64,
    symmetric: bool,
    /// Those that got the larger weight of their reverse.
    raised: u64,
    loops: u64,
}

/// Sorts the edges, and then sorts them again with their reverses if they need those.
fn sort_and_mirror(
    nodes: usize,
    list: EdgeList,
    (directed, repeats): (bool, Repeats),
    destination: Destination,
    budget: &MemoryBudget,
) -> Result<(SparseRows, Found)> {
    let shape = (nodes, list.weights.is_some());
    let (mut edges, _) = sort(list, shape, repeats, (destination, EDGES), budget)?;
    let distinct = edges.entries();
    let (symmetric, loops) = symmetry_and_loops(&edges)?;
    let mut unequal = 0;
    if !symmetric && !directed {
        let (shape, both) = ((nodes, edges.has_values()), WithReverses::<_, false>(edges));
        (edges, unequal) = sort(both, shape, Repeats::Max, (destination, EDGES), budget)?;
    }
    // An edge and a reverse of another weight meet twice, and one of the two is raised.
    Ok((edges, Found { distinct, symmetric, raised: unequal / 2, loops }))
}

/// The same in one sort, for edges without weights. Until its row is sorted, a column's lowest bit
/// tells a reverse from a given edge.
fn sort_both_ways(
    nodes: usize,
    list: EdgeList,
    repeats: Repeats,
    destination: Destination,
    budget: &MemoryBudget,
) -> Result<(SparseRows, Found)> {
    let mut distinct = 0;
    let mut loops = 0;
    let mut unequal = 0;
    let unmark = |first: usize, Csr { offsets, columns, values, .. }: &mut Csr| {
        let (mut start, mut kept) = (0, 0);
        for (row, end) in (first..).zip(&mut offsets[1..]) {
            let mut last = u32::MAX;
            for at in start..*end as usize {
                let column = columns[at] >> 1;
                let is_given = columns[at] & 1 == 0;
                distinct += u64::from(is_given);
                loops += u64::from(is_given && column as usize == row);
                let is_new = std::mem::replace(&mut last, column) != column;
                columns[kept] = column;
                match values {
                    Some(counts) if is_new => counts[kept] = counts[at],
                    Some(counts) => {
                        unequal += u64::from(counts[kept - 1] != counts[at]);
                        counts[kept - 1] = counts[kept - 1].max(counts[at]);
                    }
                    None => {}
                }
                kept += usize::from(is_new);
            }
            start = std::mem::replace(end, kept as u64) as usize;
        }
        columns.truncate(kept);
        values.iter_mut().for_each(|counts| counts.truncate(kept));
    };
    let both = WithReverses::<_, true>(list);
    let (edges, _) =
        sort_and_then(both, (nodes, false), repeats, unmark, (destination, EDGES), budget)?;
    let symmetric = edges.entries() == distinct && unequal == 0;
    Ok((edges, Found { distinct, symmetric, raised: unequal / 2, loops }))
}

impl Entries for EdgeList {
    fn each(&self, mut visit: impl FnMut(u32, u32, f32) -> Result<()>) -> Result<()> {
        for piece in Progress::pass(pieces(0..self.ids.len() / 2, PIECE)) {
            for ([source, target], weight) in self.piece(piece)? {
                visit(target, source, weight)?;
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

struct WithReverses<E, const MARKS: bool>(E);

impl<E: Entries, const MARKS: bool> Entries for WithReverses<E, MARKS> {
    fn each(&self, mut visit: impl FnMut(u32, u32, f32) -> Result<()>) -> Result<()> {
        let mark = u32::from(MARKS);
        self.0.each(|row, column, value| {
            visit(row, column << mark, value)
                .and_then(|()| visit(column, row << mark | mark, value))
        })
    }
}

/// Whether the entries equal their reverses, and the number of self-loops.
///
/// Looking up each reverse would be a read from anywhere in a file. Instead, the entries on each
/// side of the diagonal add up their hashes. Unequal sides have equal sums once in 2⁶⁴.
fn symmetry_and_loops(edges: &impl Entries) -> Result<(bool, u64)> {
    let _step = Progress::step("checking the edges", 1);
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
    both.coalesce(Repeats::Max);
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
