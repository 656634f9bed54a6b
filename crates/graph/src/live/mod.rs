//! A graph that is served: its nodes' rows and neighbours on demand, as they are after any changes.
//!
//! A [`LiveGraph`] is a value. A change makes another, which shares all that it leaves alone. So rows
//! that count for one answer and rows that are stored take the same way, and a refused change leaves no trace.

mod database;
mod effect;
mod layers;
mod plain;
mod properties;

use serde_json::Value;

use self::database::DatabaseGraph;
pub use self::effect::{Asked, Effect, Reach, Work};
pub use self::plain::PlainGraph;
use crate::base::{Error, MemoryBudget, Result};
use crate::batch::Adjacency;
use crate::changes::{Body, Layout, Verb};
use crate::columns::Request;
use crate::database::ServedDatabase;
use crate::dataset::{Dataset, Ids};
use crate::import::{Given, with_given};
use crate::matrix::{Csr, Entry};

/// What a model reads of a graph. Columns are nodes, and stand once in a row.
trait Neighbourhoods {
    /// The numbers that nodes have, or once had.
    fn count(&self) -> usize;
    fn degree(&self, node: u32) -> usize;
    fn incoming(&self, nodes: &[u32], work: &Work) -> Result<Csr>;
    fn outgoing(&self, nodes: &[u32], work: &Work) -> Result<Csr>;
    fn scales(&self, nodes: &[u32], work: &Work) -> Result<Vec<f32>>;
    fn features(&self, nodes: &[u32], work: &Work) -> Result<Vec<Vec<Entry>>>;
    fn type_of(&self, node: u32) -> u32;
}

/// A graph of one type, a database, or the links of a database with the rows that those are made of.
#[derive(Clone)]
pub struct LiveGraph {
    plain: Option<PlainGraph>,
    database: Option<DatabaseGraph>,
    adjacency: Adjacency,
}

impl LiveGraph {
    /// Of `data` as a model reads it. The `request` is the one that gave it, and may be read once more.
    pub fn of_dataset(
        data: &Dataset,
        request: &Request,
        adjacency: Adjacency,
        budget: &MemoryBudget,
    ) -> Result<Self> {
        with_given(request, budget, |given, request, snapshot| {
            let database = match (&given, snapshot) {
                (Given::Database(database), Some(snapshot)) => {
                    let rows =
                        ServedDatabase::read(database, request, Some(&snapshot.layout), budget)?;
                    Some(DatabaseGraph::new(rows, adjacency, false, false)?)
                }
                _ => None,
            };
            let plain = PlainGraph::new(data, (given, request, snapshot), adjacency, budget)?;
            Ok(Self { plain: Some(plain), database, adjacency })
        })
    }

    /// Of the database of a `request`, for a model that may tell relations apart and spread known labels.
    /// Also gives the ids of any table that it predicts, and the reader's warnings.
    pub fn of_database(
        request: &Request,
        adjacency: Adjacency,
        [is_typed, spreads]: [bool; 2],
        budget: &MemoryBudget,
    ) -> Result<(Self, Option<Ids>, Vec<String>)> {
        with_given(request, budget, |given, request, snapshot| {
            let Given::Database(database) = given else {
                let cause = "is imported, and a server needs the rows as they were; give the database itself as DATA";
                return Err(Error::invalid(request.path.display(), cause));
            };
            let mut rows =
                ServedDatabase::read(database, request, snapshot.map(|it| &it.layout), budget)?;
            let (ids, warnings) = (rows.ids.clone(), std::mem::take(&mut rows.warnings));
            let database = Some(DatabaseGraph::new(rows, adjacency, is_typed, spreads)?);
            Ok((Self { plain: None, database, adjacency }, ids, warnings))
        })
    }

    fn inner(&self) -> &dyn Neighbourhoods {
        match (&self.plain, &self.database) {
            (Some(plain), _) => plain,
            (_, database) => database.as_ref().expect("it is one of the two"),
        }
    }

    /// The graph, unless it has several types of node with relations between them.
    pub fn plain(&self) -> Option<&PlainGraph> {
        self.plain.as_ref()
    }

    /// What its rows look like.
    pub fn layout(&self) -> &Layout {
        self.database.as_ref().map_or_else(
            || self.plain.as_ref().expect("it is one of the two").layout(),
            DatabaseGraph::layout,
        )
    }

    /// The JSON Schema of each kind of row, by the name of its form. One of them may be `questions`.
    pub fn row_schemas(&self) -> Vec<(String, Value)> {
        self.database.as_ref().map_or_else(
            || self.plain.iter().flat_map(PlainGraph::row_schemas).collect(),
            DatabaseGraph::row_schemas,
        )
    }

    /// The graph with the rows of a `body`, and what those change.
    pub fn changed(&self, body: &Body, work: &Work) -> Result<(LiveGraph, Effect)> {
        let mut next = self.clone();
        let mut effect = Effect::default();
        match (&mut next.plain, &mut next.database) {
            (Some(plain), _) if !self.layout().is_database || body.count() == 0 => {
                plain.change(body, &mut effect, work)?
            }
            (Some(_), _) if body.verb == Verb::Try => {
                return Err(Error::invalid(
                    "rows",
                    "a model of a database's links takes rows only to store them, at /v1/rows",
                ));
            }
            (Some(_), Some(database)) => {
                let mut checked = Effect::default();
                database.change(body, &mut checked, work)?;
                effect = Effect {
                    reach: Reach::Unknown,
                    changed: checked.changed,
                    warnings: checked.warnings,
                    ..effect
                };
            }
            (_, database) => {
                database.iter_mut().try_for_each(|it| it.change(body, &mut effect, work))?
            }
        }
        effect.finish();
        Ok((next, effect))
    }

    /// Makes its latest change a part of what later ones share.
    pub fn settle(&mut self) {
        self.plain.iter_mut().for_each(PlainGraph::settle);
        self.database.iter_mut().for_each(DatabaseGraph::settle);
    }

    /// The numbers that nodes have, or once had.
    pub fn count(&self) -> usize {
        self.inner().count()
    }

    /// Its nodes and its edges. Of a database: its rows, and their references.
    pub fn size(&self) -> [u64; 2] {
        self.plain
            .as_ref()
            .map(PlainGraph::size)
            .or(self.database.as_ref().map(DatabaseGraph::size))
            .unwrap_or_default()
    }

    /// The memory of the graph that it began as, and about that of the changes since.
    pub fn bytes(&self) -> [usize; 2] {
        let all = self
            .plain
            .iter()
            .map(PlainGraph::bytes)
            .chain(self.database.iter().map(DatabaseGraph::bytes));
        all.fold([0; 2], |sum, bytes| [sum[0] + bytes[0], sum[1] + bytes[1]])
    }

    /// About the number of a node's edges, which takes no reading.
    pub fn degree(&self, node: u32) -> usize {
        self.inner().degree(node)
    }

    /// The sources of each of the `nodes`, with any weights or relations.
    pub fn incoming(&self, nodes: &[u32], work: &Work) -> Result<Csr> {
        self.inner().incoming(nodes, work)
    }

    /// Their targets. A database may give more than they have.
    pub fn outgoing(&self, nodes: &[u32], work: &Work) -> Result<Csr> {
        self.inner().outgoing(nodes, work)
    }

    /// Their rows of the matrix that the model multiplies by.
    pub fn adjacency_rows(&self, nodes: &[u32], work: &Work) -> Result<Csr> {
        let given = self.incoming(nodes, work)?;
        let scales = if self.is_scaled() { self.scales(&given.columns, work)? } else { Vec::new() };
        Ok(self.adjacency.finish(nodes, given, &scales))
    }

    /// Whether those rows depend on the degrees of the sources.
    pub fn is_scaled(&self) -> bool {
        self.adjacency.is_scaled()
    }

    /// Their D^-1/2, or 1 where the rows are not normalised.
    pub fn scales(&self, nodes: &[u32], work: &Work) -> Result<Vec<f32>> {
        if self.is_scaled() { self.inner().scales(nodes, work) } else { Ok(vec![1.0; nodes.len()]) }
    }

    /// Their scaled features that are not zero, ascending.
    pub fn features(&self, nodes: &[u32], work: &Work) -> Result<Vec<Vec<(u32, f32)>>> {
        self.inner().features(nodes, work)
    }

    /// The first type is the one that is predicted.
    pub fn type_of(&self, node: u32) -> u32 {
        self.inner().type_of(node)
    }
}
