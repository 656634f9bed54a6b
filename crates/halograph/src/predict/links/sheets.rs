//! The tables that a model of links writes, a few thousand rows at a time.

use std::sync::atomic::{AtomicUsize, Ordering};

use halograph_graph::{PairFile, Progress};

use super::Query;
use super::nodes::{Nodes, UNKNOWN};
use crate::base::Result;
use crate::engine::{self, Output};
use crate::objectives::{Cells, PairScore, Sheet};
use crate::ranking::{Basis, Best, Ranker};

/// About the most rows of a sheet.
const ROWS: usize = 1 << 16;

type Sheets<'a> = Box<dyn Iterator<Item = Result<Sheet>> + 'a>;

pub(in crate::predict) struct Answers<'a> {
    nodes: &'a Nodes,
    /// One, or for the similar nodes one for each type.
    rankers: Vec<Ranker<'a>>,
    query: Query,
    /// Of `pairs` or `sources`, until it is read.
    file: Option<PairFile>,
    /// The ids in that which the graph lacks.
    unknown: AtomicUsize,
}

/// Some sources. Those from a file have the ids that it has.
struct Asked {
    nodes: Vec<u32>,
    ids: Option<Vec<String>>,
}

impl<'a> Answers<'a> {
    pub(super) fn new(
        output: &'a Output<'a>,
        nodes: &'a Nodes,
        score: PairScore,
        query: Query,
        file: Option<PairFile>,
    ) -> Self {
        let links = &*nodes.links;
        let alike = |end| {
            Ranker::new(
                (output, links),
                PairScore::COSINE,
                links.ends(end).filter(|&it| !links.is_blank(it)).collect(),
            )
        };
        let rankers = match query {
            Query::Similar(_) => (0..=usize::from(links.two_types)).map(alike).collect(),
            _ => vec![Ranker::of_targets(output, links, score)],
        };
        Self { nodes, rankers, query, file, unknown: AtomicUsize::new(0) }
    }

    /// The nodes, and the width of an embedding.
    pub fn shape(&self) -> (usize, usize) {
        (self.nodes.links.nodes(), self.rankers[0].width())
    }

    /// There is at least one.
    pub fn sheets(&mut self) -> Sheets<'_> {
        let file = self.file.take();
        let this = &*self;
        match (this.query, file) {
            (Query::Pairs, Some(file)) => Box::new(file.batches().map(|rows| this.scored(rows?))),
            (Query::Top(count) | Query::Similar(count), file) => this.ranked(count, file),
            _ => Box::new(this.bands().map(|nodes| {
                let mut sheet = this.id_sheet(&nodes);
                let ranker = &this.rankers[0];
                sheet.push((
                    "embedding".into(),
                    Cells::Vectors(ranker.width(), ranker.rows(&nodes)?),
                ));
                Ok(sheet)
            })),
        }
    }

    /// The embeddings alone.
    pub fn rows(&self) -> impl Iterator<Item = Result<Vec<f32>>> {
        self.bands().map(|nodes| self.rankers[0].rows(&nodes))
    }

    /// Whose each of those is.
    pub fn id_sheets(&self) -> impl Iterator<Item = Result<Sheet>> {
        self.bands().map(|nodes| Ok(self.id_sheet(&nodes)))
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        let what = match self.query {
            Query::Similar(_) => "so they have no rows",
            _ => "so they are answered by popularity, as the column basis says",
        };
        let count = self.unknown.load(Ordering::Relaxed);
        Vec::from_iter((count > 0).then(|| {
            format!("{count} of the ids that are asked about are not in the graph, {what}")
        }))
    }

    fn bands(&self) -> impl Iterator<Item = Vec<u32>> {
        let (count, width) = self.shape();
        let all = self.nodes.listed(0..count as u32);
        Progress::pass(engine::bands(count, width)).map(move |band| all[band].to_vec())
    }

    fn id_sheet(&self, nodes: &[u32]) -> Sheet {
        let all = || nodes.iter().copied();
        let prior =
            |node| self.rankers[0].prior(node, usize::from(self.nodes.links.is_end(node, 1)));
        let mut sheet = vec![("id".into(), self.nodes.ids(all()))];
        sheet.extend(self.nodes.types(all()));
        sheet.push(("prior".into(), Cells::Real(all().map(prior).collect())));
        sheet.push(bases(all().map(|node| self.nodes.basis(node))));
        sheet
    }

    fn scored(&self, rows: Vec<Vec<String>>) -> Result<Sheet> {
        let [sources, targets] = [0, 1]
            .map(|end| Vec::from_iter(rows.iter().map(|ids| self.nodes.find(&ids[end], end))));
        self.count_unknown(sources.iter().chain(&targets));
        let ids = |end: usize| Cells::Text(rows.iter().map(|ids| ids[end].clone()).collect());
        let weaker = sources
            .iter()
            .zip(&targets)
            .map(|(&from, &to)| self.nodes.basis(from).min(self.nodes.basis(to)));
        let scores = Cells::Real(self.rankers[0].scores(&sources, &targets)?);
        Ok(vec![
            ("source".into(), ids(0)),
            ("target".into(), ids(1)),
            ("score".into(), scores),
            bases(weaker),
        ])
    }

    fn count_unknown<'n>(&self, nodes: impl Iterator<Item = &'n u32>) {
        self.unknown.fetch_add(nodes.filter(|&&node| node == UNKNOWN).count(), Ordering::Relaxed);
    }

    /// The best `count` for each source of any `file`, or else of the graph.
    fn ranked(&self, count: usize, file: Option<PairFile>) -> Sheets<'_> {
        let is_similar = matches!(self.query, Query::Similar(_));
        let has_answer =
            move |node: u32| !is_similar || self.nodes.basis(node) != Basis::Popularity;
        let asked: Box<dyn Iterator<Item = Result<(usize, Asked)>>> = match file {
            Some(file) => {
                let end = if is_similar && self.nodes.links.two_types { file.end() } else { 0 };
                Box::new(file.batches().map(move |rows| {
                    let mut found = Vec::from_iter(
                        rows?.into_iter().flatten().map(|id| (self.nodes.find(&id, end), id)),
                    );
                    self.count_unknown(found.iter().map(|it| &it.0));
                    found.retain(|it| has_answer(it.0));
                    let (nodes, ids) = found.into_iter().unzip();
                    Ok((end, Asked { nodes, ids: Some(ids) }))
                }))
            }
            None => Box::new((0..self.rankers.len()).map(move |end| {
                let nodes =
                    self.nodes.listed(self.nodes.links.ends(end).filter(|&node| has_answer(node)));
                Ok((end, Asked { nodes, ids: None }))
            })),
        };
        Box::new(asked.flat_map(move |asked| match asked {
            Ok((end, asked)) => self.ranked_by(&self.rankers[end], asked, count),
            Err(error) => Box::new([Err(error)].into_iter()),
        }))
    }

    fn ranked_by<'s>(&'s self, ranker: &'s Ranker, asked: Asked, count: usize) -> Sheets<'s> {
        let step = Progress::step("ranking", asked.nodes.len() as u64);
        let may_be_known = matches!(self.query, Query::Similar(_));
        let mut waiting = Vec::<Best>::new().into_iter();
        let mut next = Some(0);
        Box::new(std::iter::from_fn(move || {
            let first = next.take()?;
            if waiting.len() == 0 {
                match ranker.top(&asked.nodes[first..], count, may_be_known).next().transpose() {
                    Ok(block) => waiting = block.unwrap_or_default().into_iter(),
                    Err(error) => return Some(Err(error)),
                }
            }
            let best = Vec::from_iter(waiting.by_ref().take(ROWS.div_ceil(count)));
            step.advance(best.len() as u64);
            next = Some(first + best.len()).filter(|&end| end < asked.nodes.len());
            Some(Ok(self.rank_sheet(&asked, first, &best)))
        }))
    }

    /// For those that are `asked` from the `first` on.
    fn rank_sheet(&self, asked: &Asked, first: usize, best: &[Best]) -> Sheet {
        let places =
            || (first..).zip(best).flat_map(|(at, best)| std::iter::repeat_n(at, best.len()));
        let sources = || places().map(|at| asked.nodes[at]);
        let ids = match &asked.ids {
            Some(ids) => Cells::Text(places().map(|at| ids[at].clone()).collect()),
            None => self.nodes.ids(sources()),
        };
        let mut sheet = vec![
            ("source".into(), ids),
            ("target".into(), self.nodes.ids(best.iter().flatten().map(|it| it.0))),
            (
                "rank".into(),
                Cells::Whole(best.iter().flat_map(|best| 1..=best.len() as i64).collect()),
            ),
            ("score".into(), Cells::Real(best.iter().flatten().map(|it| it.1).collect())),
            bases(sources().map(|node| self.nodes.basis(node))),
        ];
        if let Query::Similar(_) = self.query {
            sheet.extend(self.nodes.types(sources()));
        }
        sheet
    }
}

fn bases(all: impl Iterator<Item = Basis>) -> (String, Cells) {
    ("basis".into(), Cells::Text(all.map(Basis::name).collect()))
}
