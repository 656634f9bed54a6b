//! From a request in JSON to its answer, within a limit of work.

use std::sync::atomic::Ordering;

use halograph_graph::{Asked, Body, Effect, LiveGraph, ROLES, Reach, Verb, Work};
use serde_json::Value;

use super::job::{Job, Wanted};
use super::links::LinkQuery;
use super::reply::{Outcome, Reply};
use super::served::Served;
use super::spread::Spread;
use super::stale::NodeBits;
use super::sums::Correcting;
use crate::base::{Error, Result};
use crate::objectives::Cells;

/// One part in so many of the work that a request may take can go into changes that are still pending.
const FOR_PENDING: u64 = 4;
/// The memory of one value of an answer: its copies, its name and its text.
const VALUE_BYTES: usize = 48;

/// The fields that list what is asked about.
const ASKING: [&str; 3] = ["ids", "questions", "pairs"];

/// The route that a request came by.
#[derive(Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub enum Question {
    Predict,
    Recommend,
}

/// Where a request is computed.
#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    /// Within `max_work`. No change is taken in meanwhile.
    Quick,
    /// However long it takes, on the graph as it is at the start. Changes go on meanwhile.
    Slow,
}

/// A request that has been checked.
struct Request<'a> {
    before: &'a LiveGraph,
    graph: LiveGraph,
    effect: Effect,
    links: Option<LinkQuery>,
    lane: Lane,
}

impl Served {
    /// The fields that a request may have beside rows.
    pub(super) fn fields(&self, question: Question) -> &'static [&'static str] {
        match question {
            Question::Recommend => &["ids", "top", "similar", "type"],
            _ if self.links.is_some() => &["ids", "pairs", "type"],
            _ if self.metadata.model.schema.entity().is_some() => &["questions", "ids"],
            _ => &["ids"],
        }
    }

    /// About the memory that the answer to a request takes.
    pub fn answer_bytes(&self, question: Question, json: &Value) -> usize {
        let count = |value: &Value| value.as_array().map_or(0, Vec::len);
        let tables = json["rows"].as_object().into_iter().flat_map(|tables| tables.values());
        let given: usize = ASKING.map(|name| count(&json[name])).into_iter().sum();
        let rows = if given > 0 {
            given
        } else {
            ["nodes", "edges"].iter().map(|name| &json[name]).chain(tables).map(count).sum()
        };
        let outputs = self.metadata.outputs();
        let each = match &self.links {
            Some(links) if question == Question::Recommend => {
                let count = json["top"]
                    .as_u64()
                    .or(json["similar"].as_u64())
                    .map_or(links.cutoff, |it| it as usize);
                8 * VALUE_BYTES * count.min(self.graph().count())
            }
            Some(_) if !json["pairs"].is_null() => 8 * VALUE_BYTES,
            _ => (VALUE_BYTES + self.metadata.longest_name) * (6 + 2 * outputs),
        };
        rows.saturating_mul(each)
    }

    /// Nothing is stored.
    pub fn answer(&self, question: Question, json: &Value, lane: Lane) -> Result<Outcome> {
        if question == Question::Recommend && self.links.is_none() {
            return Err(Error::bad_input(
                "this model predicts labels, at /v1/predict; recommending needs one of task=link",
            ));
        } else if lane == Lane::Slow {
            let shown = self.shown.load(Ordering::SeqCst);
            let graph = self.graph().clone();
            return self.answer_on((&graph, shown), question, json, lane, &Work::unlimited());
        }
        let work = &Work::new(self.limits.max_work);
        let graph = self.graph();
        match self.answer_on(
            (&graph, self.shown.load(Ordering::SeqCst)),
            question,
            json,
            lane,
            work,
        ) {
            Err(_) if work.is_spent() => Ok(Outcome::TooMuchWork),
            outcome => outcome,
        }
    }

    /// The histories have `shown` the changes of the graph `before` up to that position.
    fn answer_on(
        &self,
        (before, shown): (&LiveGraph, u64),
        question: Question,
        json: &Value,
        lane: Lane,
        work: &Work,
    ) -> Result<Outcome> {
        let body = Body::new(json, Verb::Try, before.layout(), self.fields(question))?;
        work.spend(body.count() + json["ids"].as_array().map_or(0, Vec::len))?;
        let (graph, mut effect) = before.changed(&body, work)?;
        let links =
            self.links.as_ref().map(|links| links.query(question, &body, &graph)).transpose()?;
        if let Some((model, query)) = self.links.as_ref().zip(links.as_ref()) {
            effect.asked = model.asked(query, &body, &graph)?.unwrap_or(effect.asked);
        }
        let lists = self.fields(question).iter().filter(|name| ASKING.contains(name));
        if effect.asked.is_empty() && lists.clone().all(|name| body.field(name).is_none()) {
            let lists = Vec::from_iter(lists.copied()).join(" or ");
            return Err(Error::bad_input(format!(
                "the request asks about nothing; give {lists}, or the rows that are to be answered"
            )));
        }
        let request = Request { before, graph, effect, links, lane };

        if self.pending() > 0 && lane == Lane::Quick && self.tables().stale.reach != Reach::Unknown
        {
            let work = &Work::new(self.limits.max_work / FOR_PENDING);
            match self.attempt(&request, work, None) {
                Err(_) if work.is_spent() => {}
                Ok(Outcome::TooLarge(_)) => {}
                outcome => return outcome,
            }
        }
        self.attempt(&request, work, Some(shown))
    }

    /// It takes the histories as they are if it need only show the changes up to a position, and else heeds their marks.
    fn attempt(&self, request: &Request, work: &Work, shows: Option<u64>) -> Result<Outcome> {
        let Request { before, graph, effect, links, lane } = request;
        let asked = Vec::from_iter(effect.asked.iter().map(|it| it.node));
        let nodes = links.as_ref().map_or(Some(asked.clone()), |query| query.nodes(&asked));
        let wanted = nodes.as_deref().map_or(Wanted::All, Wanted::Nodes);
        // In the slow lane the sums move on with the graph.
        let correcting =
            (self.shape.has_sums && *lane == Lane::Quick).then(|| Correcting::new(before, effect));

        let mut job = Job { heeds_marks: shows.is_none(), ..Job::new(self, graph, work) };
        links.iter().try_for_each(|query| {
            work.spend(query.work(graph, asked.len(), self.metadata.outputs()))
        })?;
        let plan = job.plan(effect, wanted, correcting.as_ref())?;
        if let Some(cause) = self.too_large(plan.bytes + self.change_bytes(effect)) {
            return Ok(Outcome::TooLarge(cause));
        }
        let mut spread = Spread::of_new(self, &effect.added);
        if self.known.is_some() {
            let mut nodes = effect.rewired.clone();
            if job.heeds_marks {
                let tables = self.tables();
                work.spend(tables.stale.unspread.iter().map(NodeBits::len).sum())?;
                nodes.extend(tables.stale.unspread.iter().flat_map(NodeBits::iter));
            }
            spread.settle(self, graph, nodes, work)?;
        }
        job.take_inputs(effect)?;
        job.run(plan, correcting.as_ref())?;

        let reply = match self.links.as_ref().zip(links.as_ref()) {
            Some((model, query)) => model.reply(query, &effect.asked, &job)?,
            None => self.predictions(&effect.asked, job.outputs(&asked)?, &spread)?,
        };
        // The slow lane may have read a part of the changes that came meanwhile.
        let is_touched = self.shape.has_histories || self.known.is_some();
        let pending =
            shows.filter(|_| is_touched).map_or(0, |shown| self.tables().stale.position - shown);
        Ok(Outcome::Done(reply.json(&effect.warnings, pending)))
    }

    /// With the columns that `predict` writes.
    pub(super) fn predictions(
        &self,
        asked: &[Asked],
        mut outputs: Vec<f32>,
        spread: &Spread,
    ) -> Result<Reply> {
        let nodes = Vec::from_iter(asked.iter().map(|it| it.node));
        self.tables()
            .correction
            .iter()
            .for_each(|correction| spread.add(correction, &nodes, &mut outputs));
        let decoder = self.metadata.model.decoder();
        decoder.unscale(&mut outputs);
        if let Some(at) = outputs.iter().position(|value| !value.is_finite()) {
            return Err(Error::bad_input(format!(
                "the model's output for {} is NaN or infinite; check that the features have the scale of those it was trained on",
                asked[at / decoder.width].id
            )));
        }
        let mut values = vec![("id", Vec::from_iter(asked.iter().map(|it| it.id.clone())))];
        if self.metadata.model.schema.entity().is_some() {
            values.push(("time", asked.iter().filter_map(|it| it.time.clone()).collect()));
        }
        let mut sheet = decoder.sheet(Cells::Whole(Vec::new()), &outputs).split_off(1);
        if let Some(split) = &self.split {
            let set = |it: &Asked| {
                if split.is_by_number() {
                    split.set_of(it.node.into())
                } else {
                    split.set_of_id(&it.name)
                }
            };
            let sets = asked.iter().map(|it| set(it).map_or("", |set| ROLES[set]).to_owned());
            sheet.push(("split".into(), Cells::Text(sets.collect())));
        }
        Ok(Reply { name: "predictions", values, sheet })
    }
}
