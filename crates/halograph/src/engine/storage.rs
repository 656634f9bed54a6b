//! What a job stores for the whole graph, and where.

use halograph_graph::InputKind;

use crate::base::Bytes;

/// The adjacency with any sparse features, or a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Item {
    Graph,
    History(usize),
    /// By its place among the model's.
    Message(usize),
    /// Of a history's rows.
    Gradient(usize),
    Carry(usize),
    CarryGradient(usize),
    /// The adjacency times the features.
    Aggregated,
    /// One that is not sparse.
    Input(InputKind),
    /// The learned rows of the ids, their gradient, and one of Adam's two moments for them.
    Ids,
    IdGradient,
    IdMoment(usize),
    Output,
    /// For links.
    OutputGradient,
    /// The last stage's output, for a server.
    Embeddings,
    /// The histories that inference keeps on a GPU for the next stage, in memory that training has left.
    InFlight,
    /// The rows that the next batches will read of tables in files, batch after batch.
    /// Unless it is `of_all`, those are only the cheap ones: of messages, and of the last history in training.
    Halos {
        of_all: bool,
    },
}

/// From the fastest. On the CPU, the device's memory is the host's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tier {
    Device,
    Host,
    File,
}

/// Each item with its bytes and its tier.
#[derive(Clone, Debug)]
pub(crate) struct StoragePlan(pub Vec<(Item, u64, Tier)>);

impl StoragePlan {
    pub fn resident(items: impl Iterator<Item = Item>) -> Self {
        Self(items.map(|item| (item, 0, Tier::Device)).collect())
    }

    pub fn has(&self, item: Item) -> bool {
        self.0.iter().any(|placed| placed.0 == item)
    }

    pub fn of(&self, item: Item) -> Tier {
        self.0.iter().find(|placed| placed.0 == item).map_or(Tier::Host, |placed| placed.2)
    }

    /// 0 if the plan has no such item.
    pub fn bytes_of(&self, item: Item) -> u64 {
        self.0.iter().find(|placed| placed.0 == item).map_or(0, |placed| placed.1)
    }

    /// The bytes for [`Item::Halos`], and whether they are for those of all tables.
    pub fn for_halos(&self) -> Option<(u64, bool)> {
        self.0.iter().find_map(|&(item, bytes, _)| match item {
            Item::Halos { of_all } => Some((bytes, of_all)),
            _ => None,
        })
    }

    pub fn uses_files(&self) -> bool {
        self.0.iter().any(|placed| placed.2 == Tier::File)
    }

    pub fn bytes_at(&self, tier: Tier) -> u64 {
        self.0.iter().filter(|placed| placed.2 == tier).map(|placed| placed.1).sum()
    }

    /// A line for each run of items of one kind in one tier.
    pub fn lines(&self, on_gpu: bool) -> impl Iterator<Item = String> {
        let runs = self.0.chunk_by(|a, b| a.0.names() == b.0.names() && a.2 == b.2);
        runs.map(move |run| {
            let [one, several] = run[0].0.names();
            let bytes = Bytes(run.iter().map(|placed| placed.1).sum());
            let name = if run.len() == 1 { one.into() } else { format!("{} {several}", run.len()) };
            let tier = match run[0].2 {
                Tier::File => "in files",
                _ if !on_gpu => "in memory",
                Tier::Device => "on the device",
                Tier::Host => "on the host",
            };
            format!("{name}: {bytes} {tier}")
        })
    }
}

impl Item {
    fn names(self) -> [&'static str; 2] {
        match self {
            Item::Graph => ["graph"; 2],
            Item::History(_) => ["1 history", "histories"],
            Item::Gradient(_)
            | Item::CarryGradient(_)
            | Item::IdGradient
            | Item::OutputGradient => ["1 table of gradients", "tables of gradients"],
            Item::Message(_) => ["1 table of messages", "tables of messages"],
            Item::Carry(_) => ["1 carry", "carries"],
            Item::Aggregated => ["aggregated features"; 2],
            Item::Input(InputKind::Sequence) => ["sequences"; 2],
            Item::Input(_) => ["features"; 2],
            Item::Ids => ["learned rows"; 2],
            Item::IdMoment(_) => ["1 moment of the learned rows", "moments of the learned rows"],
            Item::Halos { .. } => ["halos of the next batches"; 2],
            Item::InFlight => ["layers in flight during inference"; 2],
            Item::Output => ["output"; 2],
            Item::Embeddings => ["embeddings"; 2],
        }
    }
}
