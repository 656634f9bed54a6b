//! A request's inputs, checked against the model. What passes here cannot fail a batch.

use halograph::serving::Served;
use serde_json::json;

use crate::protocol::{Input, Request, Value};
use crate::refusal::{Refusal, Result};

const REALS: &[&str] = &["FP32", "FP64"];
const WHOLES: &[&str] = &["INT64", "INT32"];
const IDS: &[&str] = &["INT64", "INT32", "BYTES"];

/// The memory for a node, and for a neighbour, in the lists of a query and of its batch.
const NODE_BYTES: usize = 64;
const NEIGHBOUR_BYTES: usize = 32;

pub enum Query {
    Known(Vec<u32>),
    New(NewNodes),
}

pub struct NewNodes {
    /// Of each node: ascending, each once.
    pub neighbours: Vec<Vec<u32>>,
    /// Unless the model takes none, or makes them.
    features: Option<Vec<f32>>,
    /// Each node has as many as the others, with its padding.
    steps: Vec<f32>,
    /// Empty without an encoder.
    pub lengths: Vec<u32>,
}

/// Each input that the model takes, with its datatype and shape.
fn inputs(served: &Served) -> impl Iterator<Item = (&'static str, &'static str, Vec<i64>)> {
    let metadata = &served.metadata;
    let ids = if served.with_graph(|graph| graph.numbered().is_some()) { "INT64" } else { "BYTES" };
    let width = metadata.features as i64;
    let sequences = metadata.sequence_shape;
    [
        Some(("node_ids", ids, vec![-1])),
        (width > 0).then(|| ("features", "FP32", vec![-1, width])),
        Some(("neighbors", ids, vec![-1])),
        Some(("neighbor_counts", "INT64", vec![-1])),
        sequences.map(|[_, width]| ("x_seq", "FP32", vec![-1, -1, width as i64])),
        sequences.map(|_| ("seq_len", "INT64", vec![-1])),
    ]
    .into_iter()
    .flatten()
}

pub fn describe(served: &Served) -> serde_json::Value {
    inputs(served)
        .map(
            |(name, datatype, shape)| json!({ "name": name, "datatype": datatype, "shape": shape }),
        )
        .collect()
}

impl Query {
    pub fn new(request: &Request, served: &Served) -> Result<Self> {
        let given = &request.inputs;
        let names = Vec::from_iter(inputs(served).map(|input| input.0));
        for (at, Input { name, .. }) in given.iter().enumerate() {
            if !names.contains(&name.as_str()) {
                return Err(Refusal::bad(format_args!(
                    "this model has no input `{name}`; it takes {}",
                    names.join(", ")
                )));
            } else if given[..at].iter().any(|earlier| earlier.name == *name) {
                return Err(Refusal::bad(format_args!("the input {name} is given twice")));
            }
        }
        let find = |name: &str| given.iter().find(|input| input.name == name);
        match (find("node_ids"), given.len()) {
            (Some(ids), 1) => nodes(ids, served).map(Query::Known),
            (None, 1..) => NewNodes::new(find, served).map(Query::New),
            _ => Err(Refusal::bad(format_args!(
                "give either node_ids alone, or for new nodes {}",
                names[1..].join(", ")
            ))),
        }
    }

    pub fn nodes(&self) -> usize {
        match self {
            Query::Known(nodes) => nodes.len(),
            Query::New(nodes) => nodes.neighbours.len(),
        }
    }

    /// The memory that its lists take until it is answered.
    pub fn bytes(&self) -> usize {
        let Query::New(nodes) = self else { return NODE_BYTES * self.nodes() };
        nodes.neighbours.iter().map(|list| NODE_BYTES + NEIGHBOUR_BYTES * list.len()).sum()
    }
}

impl NewNodes {
    fn new<'a>(find: impl Fn(&str) -> Option<&'a Input<'a>>, served: &Served) -> Result<Self> {
        let metadata = &served.metadata;
        let missing = |name| Refusal::bad(format_args!("new nodes need the input {name}"));
        let features = match (find("features"), metadata.features) {
            (Some(input), width) if matches!(input.shape[..], [_, given] if given == width) => {
                Some(reals(input)?)
            }
            (Some(input), width) => {
                let of_tables = metadata.facts().contains_key("encoding");
                let advice =
                    if of_tables { " after the `encoding` in the model's metadata" } else { "" };
                return Err(misshapen(input, format_args!("[n, {width}]{advice}")));
            }
            (None, width) if width == 0 || metadata.makes_features => None,
            (None, _) => return Err(missing("features")),
        };
        let mut steps = Vec::new();
        let mut longest = None;
        if let Some([most, width]) = metadata.sequence_shape {
            let input = find("x_seq").ok_or_else(|| missing("x_seq"))?;
            longest = match input.shape[..] {
                [_, given, of_step] if (1..=most).contains(&given) && of_step == width => {
                    Some(given)
                }
                _ => return Err(misshapen(input, format_args!("[n, 1 to {most}, {width}]"))),
            };
            steps = reals(input)?;
        }
        let sources =
            find("neighbors").map(|input| nodes(input, served)).transpose()?.unwrap_or_default();
        let counts = find("neighbor_counts")
            .map(|input| counts(input, sources.len(), "the length of neighbors"));
        let lengths = find("seq_len")
            .map(|input| self::counts(input, longest.unwrap_or(0), "the steps of x_seq"));
        let counts = counts.transpose()?;
        let lengths = lengths.transpose()?;

        // Each shape is now known to fit its values, so the number of nodes is bounded by the body.
        let mut sizes = ["features", "x_seq", "neighbor_counts", "seq_len"]
            .into_iter()
            .filter_map(|name| Some((name, find(name)?.shape[0])));
        let (first, count) = sizes.next().unwrap_or(("neighbors", 1));
        if let Some((other, size)) = sizes.find(|size| size.1 != count) {
            return Err(Refusal::bad(format_args!(
                "{first} is for {count} nodes, but {other} for {size}"
            )));
        }
        let counts = match counts {
            Some(counts) => counts,
            None if count == 1 || sources.is_empty() => vec![sources.len() as u32; count],
            None => return Err(missing("neighbor_counts")),
        };
        let lengths =
            lengths.or(longest.map(|steps| vec![steps as u32; count])).unwrap_or_default();
        Ok(Self { neighbours: shared_out(&sources, &counts)?, features, steps, lengths })
    }

    /// Writes what goes into the slot of node number `node`.
    pub fn fill(&self, node: usize, served: &Served, slot: &mut [f32]) {
        let row = |all: &[f32]| {
            let width = all.len() / self.neighbours.len();
            node * width..(node + 1) * width
        };
        let features = self.features.as_ref().map(|all| &all[row(all)]);
        served.fill_slot(features, &self.steps[row(&self.steps)], &self.neighbours[node], slot);
    }
}

/// Each node's share of `sources`. As in a graph's files, a repeated edge is one edge.
fn shared_out(mut sources: &[u32], counts: &[u32]) -> Result<Vec<Vec<u32>>> {
    let sum = counts.iter().map(|&count| u64::from(count)).sum::<u64>();
    let given = sources.len();
    if sum != given as u64 {
        return Err(Refusal::bad(format_args!(
            "neighbor_counts add up to {sum}, but there are {given} neighbors"
        )));
    }
    let share = |&count: &u32| {
        let mut list = sources.split_off(..count as usize).unwrap_or_default().to_vec();
        list.sort_unstable();
        list.dedup();
        list
    };
    Ok(counts.iter().map(share).collect())
}

fn misshapen(input: &Input, needed: impl std::fmt::Display) -> Refusal {
    Refusal::bad(format_args!("{} must have the shape {needed}, not {:?}", input.name, input.shape))
}

/// A column counts as a list too.
fn list<'a, 'b>(input: &'a Input<'b>) -> Result<&'a Input<'b>> {
    if matches!(input.shape[..], [_] | [_, 1]) {
        return Ok(input);
    }
    let of_all = input.name == "neighbors";
    Err(misshapen(
        input,
        if of_all { "[m], with neighbor_counts for several nodes" } else { "[n]" },
    ))
}

fn nodes(input: &Input, served: &Served) -> Result<Vec<u32>> {
    served.with_graph(|graph| {
        list(input)?.values(IDS, |value| {
            let node = match value {
                Value::Text(id) => graph.find(id),
                number => graph
                    .find_number(number.whole().ok_or("is no INT64; send such ids as strings")?),
            };
            node.ok_or_else(|| match graph.numbered() {
                Some(nodes) => format!("is no node of the graph, whose ids are 0 to {}", nodes - 1),
                None => "is no node of the graph".into(),
            })
        })
    })
}

fn reals(input: &Input) -> Result<Vec<f32>> {
    input.values(REALS, |value| match value {
        Value::Real(value) if (value as f32).is_finite() => Ok(value as f32),
        Value::Whole(value) => Ok(value as f32),
        _ => Err("is no finite 32-bit float".into()),
    })
}

fn counts(input: &Input, most: usize, bound: &str) -> Result<Vec<u32>> {
    list(input)?.values(WHOLES, |value| {
        let count = value.whole().filter(|count| (0..=most as i64).contains(count));
        count
            .map(|count| count as u32)
            .ok_or_else(|| format!("is no whole number from 0 to {most}, {bound}"))
    })
}
