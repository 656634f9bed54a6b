//! Which candidates suit some data, and how many epochs each may take. Work is counted, never timed.

use halograph_graph::{Census, Dataset, GraphTypes, NamedColumn};

use super::recipes::{DENSE, Family, GCN, MIXED, Recipe, SPARSE, TIMED, TIMELESS};
use crate::checkpoint::Checkpoint;
use crate::config::Effort;
use crate::trees::MOST_WORK;

/// The work of [`Effort::Normal`] on a small graph, in the multiply-adds of [`Survey::epoch_cost`].
/// On a larger one, it is so many times that of a default GCN's run.
const SMALL_BUDGET: f64 = 4e12;
const GCN_RUNS: f64 = 3.0;
/// A candidate that could not have so many epochs is not tried.
const LEAST_EPOCHS: usize = 40;
/// From so many nodes on, a model for tables learns sooner from several steps an epoch.
const MANY_NODES: usize = 8_000;
/// From so many on, the planner chooses the batches.
const TOO_MANY_NODES: usize = 50_000;
/// The same for a database, which is one batch below that: the halo of its questions is nearly all of it.
const WHOLE_DATABASE: usize = 200_000;
/// What a multiply-add of an aggregation costs, and what the passes over one value of a layer do.
const SPARSE_COST: f64 = 6.0;
const VALUE_COST: f64 = 200.0;
/// Trees for more outputs than this are slow, and each output has few rows.
const MOST_TREE_OUTPUTS: usize = 12;
/// What fitting trees costs for a value and an output, and what a row's way through one split does.
const FITTING_COST: f64 = 2e5;
const SPLIT_COST: f64 = 100.0;

/// What the choice of candidates depends on.
pub(super) struct Survey {
    nodes: usize,
    /// Those that get outputs.
    pub predicted: usize,
    edges: u64,
    /// The features that are stored for all nodes.
    values: f64,
    /// The features that are stored for a node.
    filled: f64,
    /// Whether they are mostly zeros, as words and neighbours' ids are.
    is_sparse: bool,
    /// Whether the nodes or the edges have columns that are not wide.
    has_narrow_columns: bool,
    /// Whether mirroring the edges loses anything.
    pub is_one_way: bool,
    /// Whether it has any but those that are made from the edges.
    has_own_features: bool,
    pub outputs: usize,
    /// The memory that the data holds.
    pub bytes: u64,
    /// Of a database: its types, with the nodes of each and the edges of each relation.
    database: Option<(GraphTypes, Census)>,
    is_timed: bool,
}

impl Survey {
    pub fn of(graphs: &[Dataset]) -> Survey {
        let features = &graphs[0].features;
        let mut own = graphs[0].named_columns();
        own.retain(|column| column.features[0].start < features.width() - graphs[0].edge_features);
        let stored = features.sparse().map(|rows| rows.entries() as f64 / rows.rows() as f64);
        Survey {
            nodes: graphs.iter().map(Dataset::nodes).sum(),
            predicted: graphs.iter().map(Dataset::predicted_nodes).sum(),
            edges: graphs.iter().map(Dataset::edge_count).sum(),
            filled: stored.map_or(features.width() as f64, |stored| SPARSE_COST * stored),
            values: features.filled() as f64,
            is_sparse: features.is_sparse(),
            has_narrow_columns: graphs[0].has_edge_columns()
                || own.iter().any(NamedColumn::is_narrow),
            has_own_features: graphs[0].has_own_features(),
            is_one_way: graphs[0].is_one_way,
            outputs: graphs[0].labels.classes,
            database: graphs[0].schema.types().cloned().zip(graphs[0].remarks.census.clone()),
            is_timed: graphs[0].schema.is_timed(),
            bytes: graphs.iter().map(|graph| graph.resident_bytes() as u64).sum(),
        }
    }

    /// In the order in which they are tried. The first always is.
    pub fn recipes(&self, effort: Effort) -> Vec<Recipe> {
        let mut recipes = Vec::from(match (self.is_sparse, self.has_narrow_columns) {
            _ if self.is_timed => TIMED,
            _ if self.database.is_some() => TIMELESS,
            (false, _) => DENSE,
            (true, true) => MIXED,
            (true, false) => SPARSE,
        });
        recipes.retain(|recipe| recipe.effort as u8 <= effort as u8);
        recipes.retain(|recipe| self.has_own_features || recipe.reads_edges());
        recipes.retain(|recipe| self.is_one_way || !recipe.directed);
        recipes
    }

    pub fn suits_trees(&self) -> bool {
        self.has_own_features && self.outputs <= MOST_TREE_OUTPUTS
    }

    pub fn fitting_cost(&self) -> f64 {
        FITTING_COST * (self.values * self.outputs as f64).min(MOST_WORK as f64)
    }

    /// Of applying a `model` of these `members` once. Inference is a quarter of an epoch's work, and
    /// setting it up about as much.
    pub fn inference_cost<'a>(
        &self,
        model: &Checkpoint,
        members: impl Iterator<Item = &'a Recipe>,
    ) -> f64 {
        let splits = model.forest.as_ref().map_or(0, |forest| forest.steps());
        members.map(|it| self.epoch_cost(it) / 2.0).sum::<f64>()
            + SPLIT_COST * (splits * self.predicted) as f64
    }

    pub fn budget(&self, effort: Effort) -> f64 {
        let normal = SMALL_BUDGET.max(GCN_RUNS * GCN.epochs as f64 * self.epoch_cost(&GCN));
        normal * [0.3, 1.0, 6.0][effort as usize]
    }

    /// Of training and inference, which are about four passes forwards.
    pub fn epoch_cost(&self, recipe: &Recipe) -> f64 {
        let [nodes, edges, width, outputs] =
            [self.nodes as f64, self.edges as f64, recipe.width as f64, self.outputs as f64];
        let layers = recipe.layers as f64;
        // A minimum or a maximum costs as much as several means.
        let extremes = recipe.more.matches(",m").count() as f64;
        let ends = nodes * (width * (self.filled + outputs) + VALUE_COST * (width + outputs));
        let between = match recipe.model {
            "appnp" => layers * outputs * (SPARSE_COST * edges + VALUE_COST * nodes),
            "gcn" => {
                (layers - 2.0) * nodes * width * (width + VALUE_COST)
                    + SPARSE_COST * edges * ((layers - 1.0) * width + outputs)
            }
            "relational" => {
                (0..recipe.layers).map(|hops| self.relational_cost(hops, width)).sum::<f64>()
                    + nodes * width * width
            }
            "mlp" => layers * nodes * width * (width + VALUE_COST),
            _ => {
                layers
                    * width
                    * (nodes * ((2.0 + extremes) * width + VALUE_COST)
                        + SPARSE_COST * edges * (1.0 + 4.0 * extremes))
            }
        };
        let with_halos = if self.takes_several_steps(recipe) { 1.2 } else { 1.0 };
        4.0 * with_halos * (ends + between)
    }

    /// Of a layer that computes the types within so many `hops` of the predicted one.
    fn relational_cost(&self, hops: usize, width: f64) -> f64 {
        let Some((types, census)) = &self.database else { return 0.0 };
        let count = types.within(hops);
        let terms = (0..count).map(|at| {
            f64::from(census.bounds[at + 1] - census.bounds[at])
                * (1 + types.incoming(at).count()) as f64
        });
        let edges = types
            .relations
            .iter()
            .zip(&census.edges)
            .filter(|it| it.0.target < count)
            .map(|it| *it.1 as f64);
        width
            * (terms.sum::<f64>() * width
                + SPARSE_COST * edges.sum::<f64>()
                + VALUE_COST * self.nodes as f64)
    }

    /// The epochs of a candidate when so much work is `left`, or `None` if it is not worth starting.
    /// One may take half of that, so that it leaves some to the next.
    pub fn epochs(&self, recipe: &Recipe, left: f64, is_first: bool) -> Option<usize> {
        let affordable = (left / self.epoch_cost(recipe)) as usize;
        let epochs = self
            .shortened(recipe, recipe.epochs)
            .min((affordable / 2).max(affordable.min(3 * LEAST_EPOCHS)));
        (is_first || epochs >= LEAST_EPOCHS).then_some(epochs.max(LEAST_EPOCHS))
    }

    /// Fewer `epochs` do where each has several steps.
    fn shortened(&self, recipe: &Recipe, epochs: usize) -> usize {
        if self.takes_several_steps(recipe) { epochs / 2 } else { epochs }
    }

    fn takes_several_steps(&self, recipe: &Recipe) -> bool {
        match self.database {
            Some(_) => self.nodes >= WHOLE_DATABASE,
            None => self.nodes >= MANY_NODES && recipe.family() != Family::Convolutional,
        }
    }

    pub fn patience(&self, recipe: &Recipe) -> Option<usize> {
        recipe.patience.map(|epochs| self.shortened(recipe, epochs))
    }

    /// `num_parts` and `batch_size`, unless the planner should choose them within so many `usable` bytes.
    /// A batch has many parts, so that its batch norm sees all kinds of nodes.
    pub fn batches(&self, recipe: &Recipe, usable: u64) -> Option<[usize; 2]> {
        let most = if self.database.is_some() { WHOLE_DATABASE } else { TOO_MANY_NODES };
        let fits = self.nodes < most && self.whole_graph_bytes(recipe) <= usable / 2;
        fits.then_some(if self.takes_several_steps(recipe) { [64, 16] } else { [1, 1] })
    }

    /// The memory of one batch that is the whole graph, generously.
    fn whole_graph_bytes(&self, recipe: &Recipe) -> u64 {
        let row = 32.0 * (recipe.layers + 2) as f64 * recipe.width.max(self.outputs) as f64
            + 16.0 * self.filled;
        (self.nodes as f64 * row) as u64
            + self.edges * if self.database.is_some() { 96 } else { 32 }
    }
}
