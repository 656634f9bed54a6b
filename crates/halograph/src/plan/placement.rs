//! What a job stores for the whole graph, and where.

use std::fmt::{self, Display};

/// The adjacency with any sparse features, or a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Item {
    Graph,
    History(usize),
    /// Of that history's rows.
    Gradient(usize),
    Carry(usize),
    CarryGradient(usize),
    /// The adjacency times the features.
    Aggregated,
    Features,
    Sequences,
    Output,
    /// The last stage's output, for a server.
    Embeddings,
}

/// From the fastest. On the CPU, the device's memory is the host's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Spot {
    Device,
    Host,
    File,
}

/// Each item with its bytes and its spot.
#[derive(Clone, Debug)]
pub(crate) struct Placement(pub Vec<(Item, u64, Spot)>);

impl Placement {
    pub fn resident(items: impl Iterator<Item = Item>) -> Self {
        Self(items.map(|item| (item, 0, Spot::Device)).collect())
    }

    pub fn has(&self, item: Item) -> bool {
        self.0.iter().any(|placed| placed.0 == item)
    }

    pub fn of(&self, item: Item) -> Spot {
        self.0.iter().find(|placed| placed.0 == item).map_or(Spot::Host, |placed| placed.2)
    }

    pub fn uses_files(&self) -> bool {
        self.0.iter().any(|placed| placed.2 == Spot::File)
    }

    pub fn bytes_at(&self, spot: Spot) -> u64 {
        self.0.iter().filter(|placed| placed.2 == spot).map(|placed| placed.1).sum()
    }

    /// A line for each run of items of one kind in one spot.
    pub fn lines(&self, on_gpu: bool) -> impl Iterator<Item = String> {
        let runs = self.0.chunk_by(|a, b| a.0.names() == b.0.names() && a.2 == b.2);
        runs.map(move |run| {
            let ([one, several], bytes) =
                (run[0].0.names(), Bytes(run.iter().map(|placed| placed.1).sum()));
            let name = if run.len() == 1 { one.into() } else { format!("{} {several}", run.len()) };
            let spot = match run[0].2 {
                Spot::File => "in files",
                _ if !on_gpu => "in memory",
                Spot::Device => "on the device",
                Spot::Host => "on the host",
            };
            format!("{name}: {bytes} {spot}")
        })
    }
}

impl Item {
    fn names(self) -> [&'static str; 2] {
        match self {
            Item::Graph => ["graph"; 2],
            Item::History(_) => ["1 history", "histories"],
            Item::Gradient(_) | Item::CarryGradient(_) => {
                ["1 table of gradients", "tables of gradients"]
            }
            Item::Carry(_) => ["1 carry", "carries"],
            Item::Aggregated => ["aggregated features"; 2],
            Item::Features => ["features"; 2],
            Item::Sequences => ["sequences"; 2],
            Item::Output => ["output"; 2],
            Item::Embeddings => ["embeddings"; 2],
        }
    }
}

/// A size for people, rounded up, in a form that `memory` accepts.
#[derive(Clone, Copy)]
pub(crate) struct Bytes(pub u64);

impl Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0.div_ceil(1 << 20) {
            mib @ ..10_240 => write!(f, "{mib}MiB"),
            mib => write!(f, "{}GiB", (mib * 10).div_ceil(1 << 10) as f64 / 10.0),
        }
    }
}
