//! A model's outputs for every node, in the user's order, units and ids.

use halograph_graph::{Ids, Progress, ROLES};

use super::explain::Explainer;
use super::{Output, PredictJob};
use crate::base::{Error, Event, Result};
use crate::checkpoint::{Correction, NodeKeys, StoredSplit};
use crate::objectives::{Cells, Decoder, Sheet};
use crate::plan::Purpose;
use crate::setup::{LoadedModel, Setup};
use crate::{engine, setup};

pub(super) struct Computed<'a> {
    pub decoder: Decoder<'a>,
    source: Source<'a>,
    ids: Option<Ids>,
    split: Option<StoredSplit>,
    correction: Option<Correction>,
    are_embeddings: bool,
    /// The nodes that have a row, and whether they are questions.
    nodes: usize,
    are_questions: bool,
}

enum Source<'a> {
    Inferred(Box<engine::Output<'a>>),
    Explained(Box<Explainer>),
}

/// A few nodes, with their rows one after the other.
struct Band {
    nodes: Vec<u32>,
    ids: Cells,
    rows: Vec<f32>,
}

impl Computed<'_> {
    /// Runs inference, and on rank 0 shows `visit` the result.
    pub fn with<T: Default + Send>(
        loaded: &LoadedModel,
        job: &PredictJob,
        emit: &mut (dyn FnMut(Event) + Send),
        visit: impl FnOnce(&Computed) -> Result<T> + Send,
    ) -> Result<T> {
        if job.output == Output::Explanations && loaded.model.schema.types().is_some() {
            let cause = "is a model of a database, and --explain needs one of a single type of node; `halograph predict` applies it";
            return Err(Error::bad_input(cause).in_file(&loaded.model_file));
        }
        setup::on_threads(&loaded.config.machine, || {
            let are_embeddings = job.output == Output::Embeddings;
            let purpose = match job.output {
                Output::Embeddings => Purpose::Embeddings,
                _ => Purpose::Logits,
            };
            let mut setup = Setup::new(&loaded.config, Some(&job.settings), purpose, emit)?;
            let mut data = setup.ranks.clone().in_turn(|| loaded.read(&mut setup, emit))?;
            let nodes = data.predicted_nodes();
            let are_questions = data.schema.entity().is_some();
            let keys = NodeKeys::take(&mut data);
            let correction =
                if are_embeddings { None } else { loaded.correction(&data, &keys, &mut setup)? };
            let is_table = matches!(job.output, Output::Predictions | Output::Explanations);
            let mut engine;
            let source = if job.output == Output::Explanations {
                Source::Explained(
                    Explainer::new(loaded, data, keys.ids(), &mut setup, emit)?.into(),
                )
            } else {
                engine = loaded.engine(data, &setup, emit)?;
                Source::Inferred(engine.output(are_embeddings)?.into())
            };
            let split = if is_table { loaded.split(&keys)? } else { None };
            let ids = if let NodeKeys::Ids(ids) = keys { Some(ids) } else { None };
            let decoder = loaded.model.decoder();
            let computed = Computed {
                decoder,
                source,
                ids,
                split,
                correction,
                are_embeddings,
                nodes,
                are_questions,
            };
            let result = if setup.ranks.leads() { visit(&computed)? } else { T::default() };
            setup.ranks.wait()?;
            Ok(result)
        })
    }

    /// The nodes, and the values of each.
    pub fn shape(&self) -> (usize, usize) {
        match &self.source {
            Source::Inferred(output) => output.shape(),
            Source::Explained(_) => (self.nodes, self.decoder.width),
        }
    }

    /// The table of predictions, for one of the [`Computed::bands`] at a time.
    pub fn sheets(&self) -> impl Iterator<Item = Result<Sheet>> {
        self.bands().map(|band| self.sheet(band?))
    }

    /// The outputs alone, in the same bands.
    pub fn rows(&self) -> impl Iterator<Item = Result<Vec<f32>>> {
        self.bands().map(|band| band.map(|band| band.rows))
    }

    fn sheet(&self, Band { nodes, ids, rows }: Band) -> Result<Sheet> {
        let name = |set: Option<usize>| set.map_or("", |set| ROLES[set]).to_owned();
        let sets = self.split.as_ref().map(|split| match &ids {
            Cells::Text(ids) => Vec::from_iter(ids.iter().map(|id| name(split.set_of_id(id)))),
            _ => nodes.iter().map(|&node| name(split.set_of(node.into()))).collect(),
        });
        let (ids, times) = match ids {
            Cells::Text(ids) if self.are_questions => {
                let (ids, times) = ids
                    .iter()
                    .map(|id| Ids::of_question(id))
                    .map(|(id, time)| (id.into(), time.into()))
                    .unzip();
                (Cells::Text(ids), Some(("time".into(), Cells::Text(times))))
            }
            ids => (ids, None),
        };
        let mut sheet = self.decoder.sheet(ids, &rows);
        sheet.splice(1..1, times);
        sheet.extend(sets.map(|sets| ("split".into(), Cells::Text(sets))));
        if let Source::Explained(explainer) = &self.source {
            sheet.extend(explainer.sheet(
                &nodes,
                &rows,
                &self.decoder,
                self.correction.as_ref(),
            )?);
        }
        Ok(sheet)
    }

    fn bands(&self) -> impl Iterator<Item = Result<Band>> {
        let (count, width) = self.shape();
        let mut ids = self.ids.as_ref().map(Ids::iter);
        let step = Progress::step("writing the rows", count as u64);
        let node = |row: usize| self.ids.as_ref().map_or(row as u32, |ids| ids.node(row));
        // Explaining a row takes long, and each band moves the bar.
        let least_width = if matches!(self.source, Source::Explained(_)) { 64 } else { 1 };
        let mut reader = None;
        engine::bands(count, width.max(least_width)).map(move |places| {
            let nodes = Vec::from_iter(places.clone().map(node));
            let mut rows = match &self.source {
                Source::Inferred(output) => {
                    reader.get_or_insert_with(|| output.reader(node)).rows(places.clone())?
                }
                Source::Explained(explainer) => explainer.frozen.known(&nodes, false)?.logits,
            };
            self.correction.iter().for_each(|it| it.add(nodes.iter().copied(), &mut rows));
            if !self.are_embeddings {
                self.decoder.unscale(&mut rows);
            }
            let ids = match &mut ids {
                Some(ids) => Cells::Text(ids.take(nodes.len()).collect::<Result<_, _>>()?),
                None => Cells::Whole(nodes.iter().map(|&node| node.into()).collect()),
            };
            check(&rows, &ids, places.start, width)?;
            step.advance(nodes.len() as u64);
            Ok(Band { nodes, ids, rows })
        })
    }
}

/// Checks the `rows` of the nodes from `first` on.
fn check(rows: &[f32], ids: &Cells, first: usize, width: usize) -> Result<()> {
    if ids.len() * width != rows.len() {
        return Err(Error::bad_input("the data has fewer ids than nodes; import it again"));
    }
    let Some(row) = rows.iter().position(|value| !value.is_finite()).map(|at| at / width) else {
        return Ok(());
    };
    let node = if let Cells::Text(ids) = ids {
        format!("{:?}", ids[row])
    } else {
        format!("{}", first + row)
    };
    Err(Error::failure(format!(
        "the model's output for node {node} is NaN or infinite; check that the features have the scale \
         of those it was trained on"
    )))
}
