//! Each row's telling columns and neighbours, by occlusion (Zeiler and Fergus 2014).
//!
//! The effect of a column is the node's answer minus its answer with the column's usual value. That of
//! a neighbour is its answer minus its answer without that neighbour.

mod variants;

use std::collections::HashMap;
use std::iter;

use halograph_graph::{Dataset, Ids, NamedColumn, NewNodeBuilder, SparseRows};

use self::variants::{Variant, Variants};
use crate::base::{Error, Event, Result};
use crate::checkpoint::Correction;
use crate::engine::{EngineSettings, Frozen};
use crate::objectives::{Cells, Decoder, Sheet};
use crate::setup::{LoadedModel, Setup};

/// How many columns a row gets, and how many neighbours.
const SHOWN: usize = 3;
/// Of more neighbours than this, only those that stand out most by themselves are left out in turn.
const TRIED: usize = 8;
/// The nodes that are explained at a time.
const AT_A_TIME: usize = 256;
/// What an id takes beside its text, and a node's scale and bucket.
const NODE_BYTES: usize = 48;

pub(super) struct Explainer {
    pub frozen: Frozen,
    variants: Variants,
    edges: SparseRows,
    columns: Vec<NamedColumn>,
    /// By node. Without any, a node is known by its number.
    ids: Vec<String>,
}

/// A node, and the output that is explained.
struct Subject {
    node: u32,
    output: usize,
    neighbours: Vec<u32>,
}

/// Names with their effects, the largest first.
type Effects = Vec<(String, f32)>;

impl Explainer {
    pub fn new(
        loaded: &LoadedModel,
        data: Dataset,
        ids: Option<&Ids>,
        setup: &mut Setup,
        emit: &mut dyn FnMut(Event),
    ) -> Result<Self> {
        if setup.ranks.count() > 1 {
            return Err(Error::bad_input("--explain is for one process; start it without mpirun"));
        }
        let mut by_node = vec![String::new(); ids.map_or(0, |_| data.nodes())];
        for (ids, (place, id)) in ids
            .iter()
            .flat_map(|ids| iter::repeat(ids).zip(ids.iter().enumerate().take(data.nodes())))
        {
            by_node[ids.node(place) as usize] = id?;
        }
        let of_ids = NODE_BYTES * data.nodes() + by_node.iter().map(String::len).sum::<usize>();
        let of_batches = 16 * variants::VALUES;
        setup.budget.reserve((data.resident_bytes() + of_ids + of_batches) as u64);

        let shapes = data.input_shapes();
        let builder = NewNodeBuilder::new(&data, EngineSettings::of(&loaded.config)?.adjacency)?;
        let variants = Variants::new(&data, builder, loaded.model.forest.clone())?;
        let columns = if shapes.columns() > 0 { data.named_columns() } else { Vec::new() };
        let edges = data.edges.clone();
        let frozen = loaded.frozen(data, &[], setup, emit)?;
        Ok(Self { frozen, variants, edges, columns, ids: by_node })
    }

    /// The further columns for some `nodes`, whose `outputs` are in the user's unit.
    pub fn sheet(
        &self,
        nodes: &[u32],
        outputs: &[f32],
        decoder: &Decoder,
        correction: Option<&Correction>,
    ) -> Result<Sheet> {
        let scorer = Scorer { explainer: self, decoder, correction };
        let mut of_columns = Vec::new();
        let mut of_neighbours = Vec::new();
        for (nodes, outputs) in
            nodes.chunks(AT_A_TIME).zip(outputs.chunks(AT_A_TIME * decoder.width))
        {
            let edges = self.edges.gather(nodes)?;
            let subject = |(row, (&node, outputs)): (usize, (&u32, &[f32]))| {
                let mut neighbours = edges.band().row(row).to_vec();
                neighbours.retain(|&other| other != node);
                Subject { node, output: decoder.main_output(outputs), neighbours }
            };
            let subjects = Vec::from_iter(
                nodes.iter().zip(outputs.chunks(decoder.width)).enumerate().map(subject),
            );
            let whole = scorer
                .answers(&subjects, |subject| iter::once((None, subject.neighbours.clone())))?
                .concat();
            of_columns.extend(scorer.effects_of_columns(&subjects, &whole)?);
            of_neighbours.extend(scorer.effects_of_neighbours(&subjects, &whole)?);
        }
        Ok(cells("column", &of_columns).chain(cells("neighbour", &of_neighbours)).collect())
    }

    fn id(&self, node: u32) -> String {
        self.ids.get(node as usize).cloned().unwrap_or_else(|| node.to_string())
    }
}

struct Scorer<'a> {
    explainer: &'a Explainer,
    decoder: &'a Decoder<'a>,
    correction: Option<&'a Correction>,
}

impl<'a> Scorer<'a> {
    /// For each subject, its answer in each of its `variants`: a column to hide, and its neighbours.
    fn answers<'s, I>(
        &self,
        subjects: &'s [Subject],
        variants: impl Fn(&'s Subject) -> I,
    ) -> Result<Vec<Vec<f32>>>
    where
        I: Iterator<Item = (Option<&'a NamedColumn>, Vec<u32>)>,
    {
        let mut owners = Vec::new();
        let all = subjects
            .iter()
            .enumerate()
            .flat_map(|(at, subject)| iter::repeat(at).zip(variants(subject)));
        let all = all.map(|(at, (hidden, neighbours))| {
            owners.push(at);
            Variant { node: subjects[at].node, hidden, neighbours }
        });
        let mut outputs =
            self.explainer.variants.outputs(&self.explainer.frozen, self.correction, all)?;
        self.decoder.unscale(&mut outputs);
        let mut answers = vec![Vec::new(); subjects.len()];
        for (at, outputs) in owners.into_iter().zip(outputs.chunks(self.decoder.width)) {
            answers[at].push(self.decoder.answer(outputs, subjects[at].output));
        }
        Ok(answers)
    }

    fn effects_of_columns(&self, subjects: &[Subject], whole: &[f32]) -> Result<Vec<Effects>> {
        let columns = &self.explainer.columns;
        let hidden = self.answers(subjects, |subject| {
            columns.iter().map(|it| (Some(it), subject.neighbours.clone()))
        })?;
        let names = |places: Vec<(usize, f32)>| {
            places.into_iter().map(|(at, effect)| (columns[at].name.clone(), effect)).collect()
        };
        Ok(whole
            .iter()
            .zip(hidden)
            .map(|(&whole, hidden)| names(furthest(whole, &hidden, SHOWN)))
            .collect())
    }

    fn effects_of_neighbours(&self, subjects: &[Subject], whole: &[f32]) -> Result<Vec<Effects>> {
        let alone = self.answers(subjects, |subject| {
            subject
                .neighbours
                .iter()
                .filter(|_| subject.neighbours.len() > TRIED)
                .map(|&one| (None, vec![one]))
        })?;
        let tried = |(subject, alone): (&Subject, Vec<f32>)| {
            if alone.is_empty() {
                return (subject.node, subject.neighbours.clone());
            }
            let mean = alone.iter().sum::<f32>() / alone.len() as f32;
            (
                subject.node,
                furthest(mean, &alone, TRIED)
                    .into_iter()
                    .map(|(at, _)| subject.neighbours[at])
                    .collect(),
            )
        };
        let tried = HashMap::<_, _>::from_iter(subjects.iter().zip(alone).map(tried));
        let without = self.answers(subjects, |subject| {
            let others = |one: &u32| {
                subject.neighbours.iter().copied().filter(|other| other != one).collect()
            };
            tried[&subject.node].iter().map(move |one| (None, others(one)))
        })?;
        let effects = |((subject, &whole), without): ((&Subject, &f32), Vec<f32>)| {
            let named =
                |(at, effect): (usize, f32)| (self.explainer.id(tried[&subject.node][at]), effect);
            furthest(whole, &without, SHOWN).into_iter().map(named).collect()
        };
        Ok(subjects.iter().zip(whole).zip(without).map(effects).collect())
    }
}

/// The places of so `many` of the `others` that differ most from `value`, each with `value` minus it.
fn furthest(value: f32, others: &[f32], many: usize) -> Vec<(usize, f32)> {
    let differences = others.iter().map(|other| value - other).enumerate();
    let mut all =
        Vec::from_iter(differences.filter(|it| it.1.abs() > 8.0 * f32::EPSILON * value.abs()));
    all.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    all.truncate(many);
    all
}

/// `KIND_1`, `KIND_1_effect` and so on. Where a row has fewer, the name is blank.
fn cells(kind: &str, rows: &[Effects]) -> impl Iterator<Item = (String, Cells)> {
    (0..SHOWN).flat_map(move |rank| {
        let (names, effects) =
            rows.iter().map(|row| row.get(rank).cloned().unwrap_or_default()).unzip();
        let name = format!("{kind}_{}", rank + 1);
        [(name.clone(), Cells::Text(names)), (name + "_effect", Cells::Real(effects))]
    })
}
