//! What a model of links is asked.

mod view;

use halograph_graph::{Asked, Body, LiveGraph};
use halograph_tensor::Device;
use serde_json::Value;

use super::answers::Question;
use crate::base::{Error, Result};
use crate::checkpoint::{LearnedIds, NodeKeys};
use crate::formats::FileTensor;
use crate::objectives::PairScore;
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

    /// The nodes that the `ids` of a `body` name, if it has any. They are sources, unless its `type` says otherwise,
    /// or no source has the id and the `query` takes targets too.
    pub fn asked(
        &self,
        query: &LinkQuery,
        body: &Body,
        graph: &LiveGraph,
    ) -> Result<Option<Vec<Asked>>> {
        let graph = graph.plain().expect("links are of a plain graph");
        let ends = match (query, body.field("type")) {
            (LinkQuery::Top(_), Some(_)) => {
                return Err(Error::bad_input(
                    "type: goes with similar; the ids of top are sources",
                ));
            }
            (LinkQuery::Top(_), None) => [0, 0],
            (_, None) => [0, 1],
            (_, Some(given)) => {
                let [sources, targets] = &self.end_names;
                let end = (0..2).find(|&end| {
                    *given == self.end_names[end] || *given == ["source", "target"][end]
                });
                [end.ok_or_else(|| {
                    Error::bad_input(format!("type: must be {sources} or {targets}"))
                })?; 2]
            }
        };
        let find = |(at, id)| {
            let [first, second] = ends.map(|end| graph.require(id, end, || format!("ids[{at}]")));
            first.or_else(|error| second.map_err(|_| error))
        };
        Ok(body.list("ids")?.map(|ids| ids.iter().enumerate().map(find).collect()).transpose()?)
    }
}
