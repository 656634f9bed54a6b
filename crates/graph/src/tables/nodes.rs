//! Who the nodes are. They are numbered as their files list them.

use std::path::Path;

use crate::base::{Error, MemoryBudget, Result, quoted};
use crate::dataset::IdIndex;
use crate::text::canonical;

/// What reading keeps for a node beside its id: its rows in other files, its label, and the sort's counts.
const NODE_BYTES: usize = 64;

pub(super) struct Nodes {
    pub ids: IdIndex,
    /// Whether an unknown id is a new node.
    pub is_open: bool,
    /// The file that listed them, and how, for errors.
    pub origin: String,
    /// The name of its column of ids, if it has a header.
    pub column: Option<String>,
    /// Whether the user has said which column that is.
    pub is_id_given: bool,
    /// How many that file has.
    pub listed: usize,
    budget: MemoryBudget,
}

impl Nodes {
    pub fn new(budget: &MemoryBudget) -> Self {
        Self {
            ids: IdIndex::new(budget),
            is_open: true,
            origin: String::new(),
            column: None,
            is_id_given: false,
            listed: 0,
            budget: budget.clone(),
        }
    }

    pub fn len(&self) -> usize {
        self.ids.len()
    }

    /// The node of an id in its [canonical] spelling, which is added if it is new and `adds`.
    #[inline]
    pub fn of(&mut self, id: &str, adds: bool, file: &Path) -> Result<Option<u32>> {
        match self.ids.find(id) {
            None if adds => self.add(id, file).map(Some),
            found => Ok(found),
        }
    }

    pub fn is_id(&self, text: &str) -> bool {
        self.ids.find(&canonical(text)).is_some()
    }

    /// Makes so many nodes whose ids count from `first`, for a file that has a row for each but no ids.
    pub fn number(&mut self, first: usize, count: usize, file: &Path) -> Result<()> {
        self.origin = format!("{}, whose rows count from {first}", file.display());
        (self.is_open, self.listed) = (false, count);
        (first..first + count).try_for_each(|id| self.add(&id.to_string(), file).map(drop))
    }

    /// What reading keeps for all of them.
    pub fn bytes(&self) -> usize {
        self.ids.bytes() + self.len() * NODE_BYTES
    }

    pub fn add(&mut self, id: &str, file: &Path) -> Result<u32> {
        if id.contains('\0') {
            return Err(Error::invalid(file.display(), format!("{} cannot be an id", quoted(id))));
        }
        self.budget.check_nodes(self.len(), self.bytes(), file).map(|()| self.ids.add(id))
    }
}
