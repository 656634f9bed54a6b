//! Which nodes trained, validated and tested a run's model. Nodes are known by their ids, so the
//! answer stays true when the data is sorted or grows.

use std::path::Path;

use halograph_graph::{Dataset, Ids, ROLES, Split};
use twox_hash::XxHash3_64;

use crate::base::Result;
use crate::formats::checksummed;
use crate::formats::checksummed::{ChecksummedFile, Field, ensure, fields};

/// Its name in a run's folder.
pub(crate) const FILE_NAME: &str = "split.halograph";

/// How the nodes of one graph are known.
pub(crate) enum NodeKeys {
    Ids(Ids),
    /// By their numbers, which hold only in the graph of this hash.
    Numbers {
        graph: u64,
        count: u32,
    },
}

impl NodeKeys {
    pub fn take(data: &mut Dataset) -> NodeKeys {
        let numbers = NodeKeys::Numbers { graph: data.numbering(), count: data.nodes() as u32 };
        data.ids.take().map_or(numbers, NodeKeys::Ids)
    }

    /// The key of the node with this `id`.
    pub fn of_id(id: &str) -> u64 {
        XxHash3_64::oneshot(id.as_bytes())
    }

    pub fn ids(&self) -> Option<&Ids> {
        if let NodeKeys::Ids(ids) = self { Some(ids) } else { None }
    }

    pub(super) fn graph(&self) -> Option<u64> {
        match self {
            NodeKeys::Ids(_) => None,
            NodeKeys::Numbers { graph, .. } => Some(*graph),
        }
    }

    /// Shows `visit` each node with its key.
    pub fn each(&self, mut visit: impl FnMut(u32, u64)) -> Result<()> {
        match self {
            NodeKeys::Numbers { count, .. } => {
                (0..*count).for_each(|node| visit(node, node.into()))
            }
            NodeKeys::Ids(ids) => {
                for (place, id) in ids.iter().enumerate() {
                    visit(ids.node(place), NodeKeys::of_id(&id?));
                }
            }
        }
        Ok(())
    }
}

pub(crate) struct StoredSplit {
    run: usize,
    graph: Option<u64>,
    /// For each of the `ROLES`, ascending: the hashes of its nodes' ids, or their numbers.
    sets: Vec<Vec<u64>>,
}

fields!(StoredSplit: run, graph, sets);

impl StoredSplit {
    /// Nodes that the `earlier` split of the starting weights had for training count as such too.
    pub fn new(
        run: usize,
        split: &Split,
        keys: &NodeKeys,
        earlier: Option<&StoredSplit>,
    ) -> Result<StoredSplit> {
        let lists = [&split.train, &split.val, &split.test];
        let mut sets = Vec::from(lists.map(|nodes| Vec::with_capacity(nodes.len())));
        keys.each(|node, key| {
            for (set, nodes) in sets.iter_mut().zip(lists) {
                set.extend(nodes.binary_search(&node).ok().map(|_| key));
            }
        })?;
        sets[0].extend(earlier.iter().flat_map(|earlier| &earlier.sets[0]));
        for set in &mut sets {
            set.sort_unstable();
            set.dedup();
        }
        Ok(StoredSplit { run, graph: keys.graph(), sets })
    }

    /// The nodes with these `keys` that it has for training, ascending.
    pub fn trained(&self, keys: &NodeKeys) -> Result<Vec<u32>> {
        let mut nodes = Vec::new();
        keys.each(|node, key| nodes.extend((self.set_of(key) == Some(0)).then_some(node)))?;
        nodes.sort_unstable();
        Ok(nodes)
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        checksummed::write(&folder.join(FILE_NAME), |out| self.put(out))
    }

    /// The one beside a model `file`, if that is a run's own and of this `run`.
    pub fn load(file: &Path, run: usize) -> Result<Option<StoredSplit>> {
        let name = file.file_stem().unwrap_or_default().to_string_lossy();
        if name != "model" && !name.starts_with("model_epoch_") && !name.starts_with("model_run_") {
            return Ok(None);
        }
        let advice = "delete it, and predictions have no column `split`";
        let Some(file) = ChecksummedFile::open(&file.with_file_name(FILE_NAME), advice)? else {
            return Ok(None);
        };
        let stored = file.finish(|input| {
            let stored = StoredSplit::get(input)?;
            ensure(stored.sets.len() == ROLES.len()).map(|()| stored)
        })?;
        Ok(Some(stored).filter(|stored| stored.run == run))
    }

    /// Whether it knows nodes by such `keys`.
    pub fn suits(&self, keys: &NodeKeys) -> bool {
        self.graph == keys.graph()
    }

    pub fn is_by_number(&self) -> bool {
        self.graph.is_some()
    }

    /// The place among the `ROLES` of the node of this id.
    pub fn set_of_id(&self, id: &str) -> Option<usize> {
        self.set_of(NodeKeys::of_id(id))
    }

    /// The same for a node's number.
    pub fn set_of(&self, key: u64) -> Option<usize> {
        self.sets.iter().position(|set| set.binary_search(&key).is_ok())
    }
}
