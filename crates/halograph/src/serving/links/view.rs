//! The answers of a model of links, with the columns that `predict` writes for it.

use halograph_graph::{Asked, Csr, PlainGraph, Work};
use halograph_tensor::Device;
use serde_json::Value;

use super::{LinkModel, LinkQuery};
use crate::base::Result;
use crate::checkpoint::NodeKeys;
use crate::objectives::{Cells, PairScore};
use crate::ranking::{Basis, Embedded, Ranker};
use crate::serving::job::Job;
use crate::serving::reply::Reply;

impl LinkModel {
    pub fn reply(&self, query: &LinkQuery, asked: &[Asked], job: &Job) -> Result<Reply> {
        let view = View {
            model: self,
            graph: job.graph.plain().expect("links are of a plain graph"),
            job,
        };
        match *query {
            LinkQuery::Pairs(ref pairs) => view.scores(pairs),
            LinkQuery::Embeddings => view.embeddings(asked),
            LinkQuery::Top(count) => view.best(asked, count, false),
            LinkQuery::Similar(count) => view.best(asked, count, true),
        }
    }
}

fn ids<'a>(all: impl Iterator<Item = &'a Asked>) -> Vec<Value> {
    all.map(|it| it.id.clone()).collect()
}

/// Tables keep an `id` as text. It is a number again for a client that writes its `own` so.
fn alike(id: Value, own: &Value) -> Value {
    let whole = |text: &str| text.parse::<i64>().ok().filter(|it| it.to_string() == text);
    id.as_str().filter(|_| own.is_number()).and_then(whole).map_or(id.clone(), Value::from)
}

fn bases(all: impl Iterator<Item = Basis>) -> (String, Cells) {
    ("basis".into(), Cells::Text(all.map(Basis::name).collect()))
}

/// The graph of a `job`, with the embeddings that it has computed.
#[derive(Clone, Copy)]
struct View<'a> {
    model: &'a LinkModel,
    graph: &'a PlainGraph,
    job: &'a Job<'a>,
}

impl View<'_> {
    fn scores(self, pairs: &[[Asked; 2]]) -> Result<Reply> {
        let end = |end: usize| pairs.iter().map(move |pair| &pair[end]);
        let [sources, targets] = [0, 1].map(|at| Vec::from_iter(end(at).map(|it| it.node)));
        let scores = Ranker::new(self, self.model.score, Vec::new()).scores(&sources, &targets)?;
        let weaker = pairs.iter().map(|[from, to]| self.basis(from.node).min(self.basis(to.node)));
        let values = vec![("source", ids(end(0))), ("target", ids(end(1)))];
        Ok(Reply {
            name: "predictions",
            values,
            sheet: vec![("score".into(), Cells::Real(scores)), bases(weaker)],
        })
    }

    fn embeddings(self, asked: &[Asked]) -> Result<Reply> {
        let ranker = Ranker::new(self, self.model.score, Vec::new());
        let nodes = Vec::from_iter(asked.iter().map(|it| it.node));
        let prior = |&node: &u32| ranker.prior(node, usize::from(self.graph.is_end(node, 1)));
        let mut sheet = Vec::from_iter(self.types(nodes.iter().copied()));
        sheet.push(("prior".into(), Cells::Real(nodes.iter().map(prior).collect())));
        sheet.push(bases(nodes.iter().map(|&node| self.basis(node))));
        sheet.push(("embedding".into(), Cells::Vectors(ranker.width(), ranker.rows(&nodes)?)));
        Ok(Reply { name: "predictions", values: vec![("id", ids(asked.iter()))], sheet })
    }

    /// The best targets of each source that is `asked`, or for any node the most similar of its own type.
    fn best(self, asked: &[Asked], count: usize, is_similar: bool) -> Result<Reply> {
        let mut best = vec![Vec::new(); asked.len()];
        let is_usable =
            |node: u32, end| self.graph.is_end(node, end) && !(is_similar && self.is_blank(node));
        for end in 0..1 + usize::from(is_similar) {
            let is_own =
                |&at: &usize| self.type_of(asked[at].node) == end && is_usable(asked[at].node, end);
            let places = Vec::from_iter((0..asked.len()).filter(is_own));
            if places.is_empty() {
                continue;
            }
            let (score, other_end) =
                if is_similar { (PairScore::COSINE, end) } else { (self.model.score, 1) };
            let targets =
                (0..self.job.graph.count() as u32).filter(|&node| is_usable(node, other_end));
            let ranker = Ranker::new(self, score, targets.collect());
            let sources = Vec::from_iter(places.iter().map(|&at| asked[at].node));
            let found = ranker.top(&sources, count, is_similar).collect::<Result<Vec<_>>>()?;
            places
                .into_iter()
                .zip(found.into_iter().flatten())
                .for_each(|(at, found)| best[at] = found);
        }
        let each = || {
            asked
                .iter()
                .zip(&best)
                .flat_map(|(source, best)| std::iter::repeat_n(source, best.len()))
        };
        let target = |(source, &(node, _)): (&Asked, _)| alike(self.graph.id(node), &source.id);
        let targets = each().zip(best.iter().flatten()).map(target).collect();
        let mut sheet = vec![
            (
                "rank".into(),
                Cells::Whole(best.iter().flat_map(|best| 1..=best.len() as i64).collect()),
            ),
            ("score".into(), Cells::Real(best.iter().flatten().map(|it| it.1).collect())),
            bases(each().map(|source| self.basis(source.node))),
        ];
        sheet.extend(self.types(each().map(|source| source.node)).filter(|_| is_similar));
        Ok(Reply {
            name: "recommendations",
            values: vec![("source", ids(each())), ("target", targets)],
            sheet,
        })
    }

    /// 1 for a node that can only be a target.
    fn type_of(&self, node: u32) -> usize {
        usize::from(!self.graph.is_end(node, 0))
    }

    /// The column that tells two types apart, if there are two.
    fn types(&self, nodes: impl Iterator<Item = u32>) -> Option<(String, Cells)> {
        let name = |node| self.model.end_names[self.type_of(node)].clone();
        self.graph.has_two_types().then(|| ("type".into(), Cells::Text(nodes.map(name).collect())))
    }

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
