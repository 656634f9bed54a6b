//! The schema of a database: what users read and correct of each table, and the graph that was fitted to it.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};

use super::description::ColumnSpec;
use super::fitted::Column;
use crate::matrix::Scaling;

/// How many of the latest rows each relation of a [`Past`] has.
pub(crate) const LATEST: [usize; 4] = [1, 4, 16, 64];
/// The days within which the rows of a [`Past`] are counted.
pub(crate) const RECENT_DAYS: [i64; 5] = [1, 7, 30, 90, 365];
/// The most relations from one type to another. An edge has a bit for each, in a 32-bit float.
pub(crate) const MOST_RELATIONS: usize = 24;

/// What is `None` is inferred.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TableDescription {
    pub ignore: bool,
    pub key: Option<Names>,
    /// A column of dates, and perhaps one of clock times.
    pub time: Option<Names>,
    pub references: Option<Vec<Reference>>,
    pub columns: BTreeMap<String, ColumnSpec>,
}

/// Some columns. In TOML, one needs no brackets, and `"none"` is an empty list.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Names(pub Vec<String>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Reference {
    pub columns: Names,
    pub table: String,
    /// Of that table, unless they are its key.
    #[serde(default)]
    pub to: Names,
}

impl Names {
    /// As a setting has them: `shop+number`, or `none`.
    pub fn parse(text: &str) -> Names {
        Names(text.split('+').filter(|_| text != "none").map(String::from).collect())
    }
}

impl<'de> Deserialize<'de> for Names {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a column's name, or a list of names")]
        enum Given {
            One(String),
            Several(Vec<String>),
        }
        Ok(Names(match Given::deserialize(input)? {
            Given::One(name) if name == "none" => Vec::new(),
            Given::One(name) => vec![name],
            Given::Several(names) => names,
        }))
    }
}

/// The types of node and the relations between them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GraphTypes {
    /// From the type that is predicted to those that are farthest from it.
    pub names: Vec<String>,
    /// Their order is that of a layer's weights.
    pub relations: Vec<Relation>,
}

/// The edges of one meaning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Relation {
    /// For people.
    pub name: String,
    /// The type that sends messages.
    pub source: usize,
    /// The type that receives them.
    pub target: usize,
}

impl GraphTypes {
    /// Those of a graph of one type.
    pub fn plain() -> Self {
        Self {
            names: vec!["node".into()],
            relations: vec![Relation { name: "edge".into(), source: 0, target: 0 }],
        }
    }

    /// The relations into a type.
    pub fn incoming(&self, target: usize) -> impl Iterator<Item = &Relation> {
        self.relations.iter().filter(move |relation| relation.target == target)
    }

    /// How many of the first types cover all that are at most so many `hops` from the very first.
    pub fn within(&self, hops: usize) -> usize {
        (0..hops.min(self.names.len())).fold(1, |count, _| {
            let inward = self.relations.iter().filter(|relation| relation.target < count);
            inward.map(|relation| relation.source + 1).fold(count, usize::max)
        })
    }

    /// What an edge of this `relation` adds to its value. The relations between two types share an edge.
    pub(crate) fn tag(&self, relation: usize) -> u32 {
        let ends = |it: &Relation| (it.source, it.target);
        1 << self.relations[..relation]
            .iter()
            .filter(|it| ends(it) == ends(&self.relations[relation]))
            .count()
    }
}

/// How a model turns a database into its graph.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct DatabaseSchema {
    pub types: GraphTypes,
    /// The features of each type. Each has a range of its own among all features.
    pub features: Vec<TypeFeatures>,
    /// Where the edges of each relation come from.
    pub links: Vec<Link>,
    /// The table that questions are about, if the first type is questions.
    pub entity: Option<String>,
    /// Whether no edge may lead from a later row to an earlier one.
    pub is_timed: bool,
}

/// A feature that is always 1, then those of `columns`, and then the `derived` ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TypeFeatures {
    pub columns: Vec<Column>,
    pub derived: Vec<(String, Derived)>,
    /// Of all but the first, by their ranks in the training period.
    pub scaling: Scaling,
}

/// One reference of a table, by its place in the list of those.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hop {
    pub table: String,
    pub reference: usize,
}

/// For a row of the first type, the earlier rows of some table that belong to the same entity.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Past {
    /// From the first type to the entity.
    pub entity: Hop,
    /// From that table to the entity.
    pub path: Vec<Hop>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Link {
    /// From a row to those that refer to it.
    Parent(Hop),
    /// From a row to the one that it refers to.
    Children(Hop),
    /// Through a table of two references: from the row that this one names to the other.
    Across(Hop),
    /// From so many of the latest rows.
    Latest(Past, usize),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Derived {
    /// ln(1 + the edges of this link).
    Count(Link),
    /// One for each of these keys, which ascend. The key is the row's, or that of the one it refers to.
    Keys { of: Option<Hop>, keys: Vec<u64> },
    /// The days from a date to the row's time. It is in the row, or in the one that it refers to.
    /// Without a column, it is that row's time.
    Age { of: Option<Hop>, column: Option<String> },
    /// The sine and the cosine of the row's time, in a cycle of so many days.
    Cycle(f64),
    /// The number of its rows, the ages of the [`LATEST`] and of the first, and the counts in [`RECENT_DAYS`].
    Past(Past),
    /// For some features of the rows of a past, which ascend, their means over each of the [`LATEST`].
    Means(Past, Vec<u32>),
    /// The features of all columns of the row that it refers to.
    Joined(Hop, Vec<(String, usize)>),
}

impl Derived {
    pub fn width(&self) -> usize {
        match self {
            Derived::Count(_) | Derived::Age { .. } => 1,
            Derived::Keys { keys, .. } => keys.len(),
            Derived::Means(_, features) => LATEST.len() * features.len(),
            Derived::Cycle(_) => 2,
            Derived::Past(_) => 2 + LATEST.len() + RECENT_DAYS.len(),
            Derived::Joined(_, columns) => {
                columns.iter().map(|it| it.1).fold(0, usize::saturating_add)
            }
        }
    }
}

impl TypeFeatures {
    /// The name and the width of each group but the first, in a type of this `name`.
    pub fn groups(&self, name: &str) -> Vec<(String, usize)> {
        let mut all = Vec::from_iter(
            self.columns.iter().map(|it| (format!("{name}.{}", it.name), it.fitted.width())),
        );
        for (name, derived) in &self.derived {
            match derived {
                Derived::Joined(_, columns) => all.extend_from_slice(columns),
                other => all.push((name.clone(), other.width())),
            }
        }
        all
    }

    pub fn width(&self) -> usize {
        self.groups("").iter().map(|it| it.1).fold(1, usize::saturating_add)
    }
}

impl DatabaseSchema {
    pub fn width(&self) -> usize {
        self.features.iter().map(TypeFeatures::width).fold(0, usize::saturating_add)
    }

    /// Whether its lists agree, as those of a damaged file may not.
    pub fn is_sound(&self) -> bool {
        let GraphTypes { names, relations } = &self.types;
        let is_sound = |it: &Relation| {
            let alike = self.types.incoming(it.target).filter(|other| other.source == it.source);
            it.source.max(it.target) < names.len() && alike.count() <= MOST_RELATIONS
        };
        !names.is_empty()
            && (self.features.len(), self.links.len()) == (names.len(), relations.len())
            && relations.iter().all(is_sound)
    }
}
