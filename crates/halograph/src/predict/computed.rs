//! A model's outputs for every node, in the user's order, units and ids.

use halograph_graph::{Ids, Progress, ROLES};

use super::{Output, PredictJob};
use crate::base::{Error, Event, Result};
use crate::checkpoint::{NodeKeys, StoredSplit};
use crate::objectives::{Cells, Decoder, Sheet};
use crate::plan::Purpose;
use crate::setup::LoadedModel;
use crate::setup::Setup;
use crate::{engine, setup};

pub(super) struct Computed<'a> {
    pub decoder: Decoder<'a>,
    pub output: engine::Output<'a>,
    ids: Option<Ids>,
    split: Option<StoredSplit>,
    are_embeddings: bool,
}

impl Computed<'_> {
    /// Runs inference, and on rank 0 shows `visit` the result.
    pub fn with<T: Default + Send>(
        loaded: &LoadedModel,
        job: &PredictJob,
        emit: &mut (dyn FnMut(Event) + Send),
        visit: impl FnOnce(&Computed) -> Result<T> + Send,
    ) -> Result<T> {
        setup::on_threads(&loaded.config.machine, || {
            let are_embeddings = job.output == Output::Embeddings;
            let purpose = if are_embeddings { Purpose::Embeddings } else { Purpose::Logits };
            let setup = Setup::new(&loaded.config, Some(&job.settings), purpose, emit)?;
            let mut data = setup.ranks.in_turn(|| loaded.read(&setup, emit))?;
            let keys = NodeKeys::take(&mut data);
            let decoder = loaded.model.decoder();
            let mut engine = loaded.engine(data, &setup, emit)?;
            let split = if job.output == Output::Predictions { loaded.split(&keys)? } else { None };
            let ids = if let NodeKeys::Ids(ids) = keys { Some(ids) } else { None };
            let output = engine.output(are_embeddings)?;
            let computed = Computed { decoder, output, ids, split, are_embeddings };
            let result = if setup.ranks.leads() { visit(&computed)? } else { T::default() };
            setup.ranks.wait()?;
            Ok(result)
        })
    }

    /// The table of predictions for one of the [`Computed::bands`].
    pub fn sheet(&self, (ids, rows): (Cells, Vec<f32>)) -> Sheet {
        let name = |set: Option<usize>| set.map_or("", |set| ROLES[set]).to_owned();
        let sets = self.split.as_ref().map(|split| match &ids {
            Cells::Text(ids) => Vec::from_iter(ids.iter().map(|id| name(split.set_of_id(id)))),
            Cells::Whole(nodes) => nodes.iter().map(|&it| name(split.set_of(it as u64))).collect(),
            Cells::Real(_) => unreachable!("an id is text or a whole number"),
        });
        let mut sheet = self.decoder.sheet(ids, &rows);
        sheet.extend(sets.map(|sets| ("split".into(), Cells::Text(sets))));
        sheet
    }

    /// The ids and the rows of a few nodes at a time.
    pub fn bands(&self) -> impl Iterator<Item = Result<(Cells, Vec<f32>)>> {
        let width = self.output.shape().1;
        let mut first = 0;
        let mut ids = self.ids.as_ref().map(Ids::iter);
        let step = Progress::step("writing the rows", self.output.shape().0 as u64);
        let node = |row: usize| self.ids.as_ref().map_or(row as u32, |ids| ids.node(row));
        self.output.bands_in(node).map(move |rows| {
            let mut rows = rows?;
            let numbers = first..first + rows.len() / width;
            if !self.are_embeddings {
                self.decoder.unscale(&mut rows);
            }
            let ids = match &mut ids {
                Some(ids) => Cells::Text(ids.take(numbers.len()).collect::<Result<_, _>>()?),
                None => Cells::Whole(numbers.clone().map(|node| node as i64).collect()),
            };
            check(&rows, &ids, first, width)?;
            step.advance(numbers.len() as u64);
            first = numbers.end;
            Ok((ids, rows))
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
