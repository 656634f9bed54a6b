//! The features of one row. `database/graph/derived.rs` makes the same for whole tables.

use super::links::Finder;
use crate::base::Result;
use crate::database::graph::{finish_row, pick, push_means, put_age, put_cycle, summarise};
use crate::matrix::Entry;
use crate::schema::{Derived, Hop};

/// What making a row's features costs beside its edges.
const ROW_WORK: usize = 8;

impl Finder<'_> {
    pub fn features(&mut self, node: u32) -> Result<Vec<Entry>> {
        let graph = self.graph;
        self.work.spend(ROW_WORK)?;
        let (types, table) = (&graph.base.database.schema.features, graph.table_of(node));
        let mut row = graph.own_features(node)?;
        let mut first = graph.tables()[table].encoder.features.end;
        for (_, derived) in &types[table].derived {
            self.derive(node, derived, first, &mut row)?;
            first += derived.width() as u32;
        }
        finish_row(&types[table], graph.base.first_features[table], &mut row);
        row.retain(|entry| entry.1 != 0.0);
        row.sort_by_key(|entry| entry.0);
        Ok(row)
    }

    /// The row that `node` refers to along a hop, or else itself.
    fn owner(&self, node: u32, of: Option<&Hop>) -> Result<Option<u32>> {
        of.map_or(Ok(Some(node)), |hop| self.parent(node, hop))
    }

    /// Adds what is `derived` for `node` to its `row`, as the features from number `first` on.
    fn derive(
        &mut self,
        node: u32,
        derived: &Derived,
        first: u32,
        row: &mut Vec<Entry>,
    ) -> Result<()> {
        let Self { graph, work, .. } = *self;
        let time = graph.time(node, work)?;
        let put = &mut |place: usize, value: f64| {
            row.extend((value != 0.0).then_some((first + place as u32, value as f32)))
        };
        match derived {
            Derived::Count(link) => put(0, (self.sources(node, link)?.len() as f64).ln_1p()),
            Derived::Keys { of, keys } => {
                let key =
                    |owner: u32| graph.words(owner)[graph.tables()[graph.table_of(owner)].rank];
                let place = self
                    .owner(node, of.as_ref())?
                    .and_then(|owner| keys.binary_search(&key(owner)).ok());
                place.into_iter().for_each(|at| put(at, 1.0));
            }
            Derived::Age { of, column } => {
                let Some(owner) = self.owner(node, of.as_ref())? else { return Ok(()) };
                let dates = &graph.tables()[graph.table_of(owner)].dates;
                match dates.iter().find(|it| Some(&it.0) == column.as_ref()) {
                    Some(&(_, word, is_known)) => {
                        put_age(time, graph.words(owner)[word].cast_signed(), is_known, put)
                    }
                    None => put_age(time, graph.time(owner, work)?, false, put),
                }
            }
            Derived::Cycle(length) => put_cycle(time, *length, put),
            Derived::Past(past) => {
                self.with_timeline(node, past, |timeline| summarise(timeline, time, put))?
            }
            Derived::Means(past, features) => {
                let latest =
                    self.with_timeline(node, past, |it| Vec::from_iter(it.latest_rows()))?;
                work.spend(latest.len())?;
                let mut values = vec![0.0; latest.len() * features.len()];
                for (row, values) in latest.into_iter().zip(values.chunks_mut(features.len())) {
                    pick(graph.own_features(row as u32)?, features, values);
                }
                push_means(values.chunks(features.len()), features.len(), first, row);
            }
            Derived::Joined(hop, _) => {
                let joined =
                    self.parent(node, hop)?.map(|parent| graph.own_features(parent)).transpose()?;
                row.extend(
                    joined.into_iter().flatten().map(|(column, value)| (first + column, value)),
                );
            }
        }
        Ok(())
    }
}
