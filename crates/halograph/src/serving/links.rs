//! The answers of a model of links, with the columns that `predict` writes for it.

use halograph_graph::{Asked, Body, Csr, LiveGraph, PlainGraph, Work};
use halograph_tensor::Device;
use serde_json::Value;

use super::answers::Question;
use super::job::Job;
use super::reply::Reply;
use crate::base::{Error, Result};
use crate::checkpoint::{LearnedIds, NodeKeys};
use crate::formats::FileTensor;
use crate::objectives::{Cells, PairScore};
use crate::ranking::{Basis, Embedded, Ranker};
use crate::setup::LoadedModel;

pub(super) struct LinkModel {
    score: PairScore,
    /// How many targets a source gets, unless it says.
    pub cutoff: usize,
    /// For each node that the graph began with, its place among the model's ids or `u32::MAX`.
    pub places: Vec<u32>,
    place_of: Box<dyn Fn(u64) -> u32 + Send + Sync>,
    rows: Option<FileTensor>,
    /// What the data calls sources and targets.
    end_names: [String; 2],
    /// Scores are computed there, as a GPU may only be used under the lock of the tables.
    host: Device,
}

pub(super) enum LinkQuery {
    Top(usize),
    Similar(usize),
    Pairs(Vec<[Asked; 2]>),
    Embeddings,
}

impl LinkQuery {
    /// Those whose embeddings it reads, unless that is all.
    pub fn nodes(&self, asked: &[u32]) -> Option<Vec<u32>> {
        match self {
            LinkQuery::Top(_) | LinkQuery::Similar(_) => None,
            LinkQuery::Pairs(pairs) => Some(pairs.iter().flatten().map(|it| it.node).collect()),
            LinkQuery::Embeddings => Some(asked.into()),
        }
    }

    /// That of ranking for so many `sources`, with embeddings of this `width`.
    pub fn work(&self, graph: &LiveGraph, sources: usize, width: usize) -> usize {
        match self {
            LinkQuery::Pairs(pairs) => pairs.len(),
            LinkQuery::Embeddings => sources,
            _ => graph.count().saturating_mul(width * (16 + sources)) / 2048,
        }
    }
}

impl LinkModel {
    pub fn new(
        ids: &LearnedIds,
        keys: &NodeKeys,
        nodes: usize,
        loaded: &LoadedModel,
    ) -> Result<Self> {
        Ok(Self {
            score: loaded.config.links.score(),
            cutoff: loaded.config.links.cutoff,
            places: ids.places(keys, nodes)?,
            place_of: Box::new(ids.finder()),
            rows: ids.rows.clone(),
            end_names: loaded.model.schema.ends.clone().unwrap_or_default().names,
            host: Device::cpu(),
        })
    }

    /// Those of the nodes that were `added`, if the model learns any. An id that it has not met has zeros.
    pub fn learned_rows(&self, added: &[(u32, String)]) -> Result<Option<Vec<f32>>> {
        let places =
            Vec::from_iter(added.iter().map(|(_, id)| (self.place_of)(NodeKeys::of_id(id))));
        self.rows.as_ref().map(|rows| rows.rows(&places)).transpose()
    }

    pub fn query(&self, question: Question, body: &Body, graph: &LiveGraph) -> Result<LinkQuery> {
        let count = |name: &str| {
            let count = body
                .field(name)
                .map(|value| value.as_u64().filter(|&count| count > 0).map(|count| count as usize));
            count
                .map(|count| {
                    count.ok_or_else(|| {
                        Error::bad_input(format!("{name}: must be a whole number from 1"))
                    })
                })
                .transpose()
        };
        let graph = graph.plain().expect("links are of a plain graph");
        let pair = |(at, pair): (usize, &Value)| {
            let end = |end: usize| {
                let name = ["source", "target"][end];
                let id = [&pair[name], &pair[&self.end_names[end]], &pair[end]]
                    .into_iter()
                    .find(|id| !id.is_null());
                graph.require(id.unwrap_or(&Value::Null), end, || format!("pairs[{at}].{name}"))
            };
            Ok::<_, Error>([end(0)?, end(1)?])
        };
        Ok(match (question, count("top")?, count("similar")?, body.list("pairs")?) {
            (_, Some(_), Some(_), _) => return Err(Error::bad_input("give either top or similar")),
            (.., Some(_)) if body.field("ids").is_some() => {
                return Err(Error::bad_input("give either ids or pairs"));
            }
            (_, _, Some(count), _) => LinkQuery::Similar(count),
            (Question::Recommend, top, ..) => LinkQuery::Top(top.unwrap_or(self.cutoff)),
            (.., Some(pairs)) => {
                LinkQuery::Pairs(pairs.iter().enumerate().map(pair).collect::<Result<_>>()?)
            }
            _ => LinkQuery::Embeddings,
        })
    }

    pub fn reply(&self, query: &LinkQuery, asked: &[Asked], job: &Job) -> Result<Reply> {
        let view = View {
            model: self,
            graph: job.graph.plain().expect("links are of a plain graph"),
            job,
        };
        let bases = |all: &mut dyn Iterator<Item = Basis>| {
            ("basis".into(), Cells::Text(all.map(Basis::name).collect()))
        };
        let ids =
            |all: &mut dyn Iterator<Item = &Asked>| Vec::from_iter(all.map(|it| it.id.clone()));
        let nodes = |all: &mut dyn Iterator<Item = &Asked>| Vec::from_iter(all.map(|it| it.node));
        let scorer = || Ranker::new(view, self.score, Vec::new());
        match *query {
            LinkQuery::Pairs(ref pairs) => {
                let end = |end: usize| pairs.iter().map(move |pair| &pair[end]);
                let scores = scorer().scores(&nodes(&mut end(0)), &nodes(&mut end(1)))?;
                let weaker = &mut pairs
                    .iter()
                    .map(|[from, to]| view.basis(from.node).min(view.basis(to.node)));
                let values = vec![("source", ids(&mut end(0))), ("target", ids(&mut end(1)))];
                Ok(Reply {
                    name: "predictions",
                    values,
                    sheet: vec![("score".into(), Cells::Real(scores)), bases(weaker)],
                })
            }
            LinkQuery::Embeddings => {
                let (ranker, nodes) = (scorer(), nodes(&mut asked.iter()));
                let prior =
                    |&node: &u32| ranker.prior(node, usize::from(view.graph.is_end(node, 1)));
                let sheet = vec![
                    ("prior".into(), Cells::Real(nodes.iter().map(prior).collect())),
                    bases(&mut nodes.iter().map(|&node| view.basis(node))),
                    ("embedding".into(), Cells::Vectors(ranker.width(), ranker.rows(&nodes)?)),
                ];
                Ok(Reply {
                    name: "predictions",
                    values: vec![("id", ids(&mut asked.iter()))],
                    sheet,
                })
            }
            LinkQuery::Top(count) | LinkQuery::Similar(count) => {
                let is_similar = matches!(query, LinkQuery::Similar(_));
                let is_usable = |node: u32, end| {
                    view.graph.is_end(node, end) && !(is_similar && view.is_blank(node))
                };
                let targets = (0..job.graph.count() as u32)
                    .filter(|&node| is_usable(node, usize::from(!is_similar)));
                let ranker = Ranker::new(
                    view,
                    if is_similar { PairScore::COSINE } else { self.score },
                    targets.collect(),
                );
                let asked = Vec::from_iter(asked.iter().filter(|it| is_usable(it.node, 0)));
                let sources = nodes(&mut asked.iter().copied());
                let best =
                    ranker.top(&sources, count, is_similar).collect::<Result<Vec<_>>>()?.concat();
                let each = || {
                    asked
                        .iter()
                        .zip(&best)
                        .flat_map(|(&source, best)| std::iter::repeat_n(source, best.len()))
                };
                let values = vec![
                    ("source", ids(&mut each())),
                    ("target", best.iter().flatten().map(|it| view.graph.id(it.0)).collect()),
                ];
                let sheet = vec![
                    (
                        "rank".into(),
                        Cells::Whole(best.iter().flat_map(|best| 1..=best.len() as i64).collect()),
                    ),
                    ("score".into(), Cells::Real(best.iter().flatten().map(|it| it.1).collect())),
                    bases(&mut each().map(|source| view.basis(source.node))),
                ];
                Ok(Reply { name: "recommendations", values, sheet })
            }
        }
    }
}

/// The graph of a `job`, with the embeddings that it has computed.
#[derive(Clone, Copy)]
struct View<'a> {
    model: &'a LinkModel,
    graph: &'a PlainGraph,
    job: &'a Job<'a>,
}

impl View<'_> {
    fn is_trained(&self, node: u32) -> bool {
        let later =
            || self.graph.added_id(node).map(|id| (self.model.place_of)(NodeKeys::of_id(id)));
        self.model
            .places
            .get(node as usize)
            .copied()
            .or_else(later)
            .is_some_and(|place| place != u32::MAX)
    }

    fn has_edges(&self, node: u32) -> bool {
        self.job.graph.degree(node) > 0
    }

    fn basis(&self, node: u32) -> Basis {
        Basis::of(self.is_blank(node), self.is_trained(node), self.has_edges(node))
    }
}

impl Embedded for View<'_> {
    fn shape(&self) -> (usize, usize) {
        (self.job.graph.count(), self.job.served.metadata.outputs())
    }

    fn device(&self) -> &Device {
        &self.model.host
    }

    fn sort(&self, nodes: &mut [u32]) {
        self.job.served.shape.sort(nodes);
    }

    fn rows(&self, nodes: &[u32]) -> Result<Vec<f32>> {
        self.job.outputs(nodes)
    }

    fn is_blank(&self, node: u32) -> bool {
        let has_row = || self.model.rows.is_some() && self.is_trained(node);
        !self.has_edges(node) && !has_row() && self.graph.has_features(node).is_ok_and(|has| !has)
    }

    fn degree(&self, node: u32, end: usize) -> u32 {
        self.graph.degree_as(node, end) as u32
    }

    fn targets_of(&self, sources: &[u32]) -> Result<Csr> {
        Ok(self.job.graph.outgoing(sources, &Work::unlimited())?)
    }
}
