//! A graph as the user gave it, checked and cleaned.

mod census;
mod clean;
mod columns;
mod content;
mod edge_list;
mod edge_summary;
mod given_links;
mod graph_size;
mod id_index;
mod ids;
mod input;
mod labels;
mod links;
mod lookup;
mod names;
mod neighbours;
mod targets;

pub use self::census::{Census, TableFacts};
pub use self::clean::Cleaning;
pub(crate) use self::clean::{
    Cleaned, EDGES, EdgeList, check_weight_count, check_weights, clean, clean_pairs, node_id,
    with_reverses,
};
pub use self::columns::NamedColumn;
pub(crate) use self::content::{Content, Imported, MAX_NODES, check_nodes};
pub use self::content::{Dataset, MADE_FEATURES, Remarks};
pub(crate) use self::edge_list::EdgeWriter;
pub use self::edge_summary::degree_feature;
pub(crate) use self::edge_summary::{
    EDGE_SUMMARY, EdgeColumns, Statistics, newest_day, push_edge_features, push_half, summarise,
};
pub use self::given_links::Pair;
pub(crate) use self::given_links::{GivenLinks, SOURCE, TARGET, held_count, unordered};
pub use self::graph_size::GraphSize;
pub(crate) use self::graph_size::Origin;
pub(crate) use self::id_index::{IdIndex, IdList, Key, NONE};
pub(crate) use self::ids::IDS;
pub use self::ids::Ids;
pub use self::labels::{Labels, Split, UNLABELLED};
pub use self::links::Links;
pub(crate) use self::links::transposed;
pub use self::lookup::Lookup;
pub use self::names::NodeNames;
pub(crate) use self::neighbours::{from_neighbours, neighbour_value};
pub(crate) use self::targets::GivenLabels;
pub use input::{Input, InputKind, InputShape, InputShapes};
