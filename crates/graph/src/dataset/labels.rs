//! Each node's labels, and which nodes train, validate and test.

use bytemuck::cast_slice;
use twox_hash::XxHash3_64;

use crate::base::{Error, Random, RandomStream, Result};
use crate::matrix::check_rows;
use crate::schema::{LabelKind, MAX_CLASSES};

/// The class of a node that has none.
pub const UNLABELLED: u32 = u32::MAX;

/// Labels and splits, in the user's node order.
#[derive(Clone, Debug)]
pub struct Labels {
    /// What the labels ask of a model.
    pub task: LabelKind,
    /// Each node's class, or [`UNLABELLED`]. In the other tasks, every node with a value has 0.
    pub of_node: Vec<u32>,
    /// In the other tasks, a row of `classes` values for each node, with NaN for no label.
    pub values: Vec<f32>,
    /// The outputs that a model needs: the largest class plus one, or the values in a row.
    pub classes: usize,
    pub(crate) given: Vec<Split>,
    /// Ascending nodes that no score may count, as the starting weights were trained on them.
    pub seen: Vec<u32>,
    /// Whether a training node may validate or test too, as in a run that 0.1.0 started.
    pub allows_overlap: bool,
    /// The files to name in errors.
    pub(crate) labels_file: String,
    pub(crate) split_file: String,
}

/// Three lists of the user's node ids, each ascending.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Split {
    /// The nodes in the loss.
    pub train: Vec<u32>,
    /// The nodes that choose the best epoch.
    pub val: Vec<u32>,
    /// The nodes of the final score.
    pub test: Vec<u32>,
    /// Each decision with its count, for printing.
    pub notes: Vec<String>,
}

impl Labels {
    /// Classes with a split of their own, or with one to be drawn.
    pub fn new(of_node: Vec<u32>, given: Option<Split>) -> Labels {
        let largest = of_node.iter().filter(|&&class| class != UNLABELLED).max();
        Labels {
            classes: largest.map_or(0, |&class| class as usize + 1),
            task: LabelKind::Classes,
            of_node,
            values: Vec::new(),
            given: given.into_iter().collect(),
            seen: Vec::new(),
            allows_overlap: false,
            labels_file: "labels".into(),
            split_file: "split".into(),
        }
    }

    /// Whether any node has a label.
    pub fn any(&self) -> bool {
        self.of_node.iter().any(|&class| class != UNLABELLED)
    }

    /// Whether the data has a split, so that none is drawn.
    pub fn has_split(&self) -> bool {
        !self.given.is_empty()
    }

    /// Makes this the one split.
    pub fn fix_split(&mut self, split: Split) {
        self.given = vec![split];
    }

    /// How many splits there are to choose from: at least 1.
    pub fn splits(&self) -> usize {
        self.given.len().max(1)
    }

    /// Split number `index`, of labelled nodes only. What the data leaves open is drawn from `seed`.
    ///
    /// There is always a training node. `val` is empty only where none can be spared, and `test`
    /// where the data names none or every class has fewer than three nodes.
    pub fn split(&self, index: usize, seed: u64) -> Result<Split> {
        self.check_split(index)?;
        let mut random = Random::new(seed, RandomStream::Split, index as u64);
        let mut split = match self.given.get(index) {
            Some(given) => self.usable(given.clone()),
            None => self.drawn(&mut random),
        };
        self.check_training(&split, index)?;
        let is_seen = |node: &mut u32| holds(&self.seen, node);
        match split.val.extract_if(.., is_seen).count() + split.test.extract_if(.., is_seen).count()
        {
            0 => {}
            count => split.notes.push(format!(
                "left out {count} validation and test nodes that the weights were trained on"
            )),
        }
        if split.val.is_empty() {
            self.draw_validation(&mut split, &mut random);
        }
        if split.test.is_empty() {
            split.notes.push("there are no test nodes".into());
        }
        Ok(split)
    }

    /// The memory that this holds.
    pub fn bytes(&self) -> usize {
        self.arrays().map(<[u8]>::len).sum()
    }

    pub(crate) fn hash(&self) -> u64 {
        self.arrays().fold(self.task as u64, XxHash3_64::oneshot_with_seed)
    }

    fn arrays(&self) -> impl Iterator<Item = &[u8]> {
        let lists = self.given.iter().flat_map(|split| [&split.train, &split.val, &split.test]);
        lists.chain([&self.of_node]).map(|list| cast_slice(list)).chain([cast_slice(&self.values)])
    }

    pub(crate) fn check_split(&self, index: usize) -> Result<()> {
        if !self.any() {
            let cause = "no labels were found, so there are no training nodes; label some nodes, or set task=link or task=embed";
            return Err(Error::invalid(&self.labels_file, cause));
        }
        if index >= self.splits() {
            let cause =
                format!("there is no split {index}; choose one from 0 to {}", self.splits() - 1);
            return Err(Error::invalid(&self.split_file, cause));
        }
        Ok(())
    }

    pub(crate) fn check_training(&self, split: &Split, index: usize) -> Result<()> {
        if split.train.is_empty() {
            let cause = format!(
                "there are no training nodes with a label in split {index}; mark at least one"
            );
            return Err(Error::invalid(&self.split_file, cause));
        }
        Ok(())
    }

    pub(crate) fn is_labelled(&self, node: u32) -> bool {
        self.of_node.get(node as usize).is_some_and(|&class| class != UNLABELLED)
    }

    fn usable(&self, mut split: Split) -> Split {
        let Split { train, val, test, notes } = &mut split;
        for (nodes, role) in
            [(&mut *train, "training"), (&mut *val, "validation"), (&mut *test, "test")]
        {
            nodes.sort_unstable();
            nodes.dedup();
            match nodes.extract_if(.., |node| !self.is_labelled(*node)).count() {
                0 => {}
                count => notes.push(format!("left out {count} {role} nodes that have no label")),
            }
        }
        // The best epoch is never chosen on test nodes.
        match val.extract_if(.., |node| holds(test, node)).count() {
            0 => {}
            count => {
                notes.push(format!("left out {count} validation nodes that are test nodes too"))
            }
        }
        // No score counts a node that trained. If all training nodes are held out too, they train.
        let is_held_out = |node: &u32| holds(val, node) || holds(test, node);
        match train.iter().filter(|node| is_held_out(node)).count() {
            0 => {}
            _ if self.allows_overlap => {}
            count if count < train.len() => {
                train.retain(|node| !is_held_out(node));
                notes.push(format!("left out {count} training nodes that validate or test"));
            }
            count => {
                val.retain(|node| !holds(train, node));
                test.retain(|node| !holds(train, node));
                notes.push(format!("left out {count} validation and test nodes that train"));
            }
        }
        split
    }

    fn drawn(&self, random: &mut Random) -> Split {
        let nodes = self.of_node.len();
        let mut train: Vec<u32> =
            (0..nodes as u32).filter(|&node| self.is_labelled(node)).collect();
        let mut notes = Vec::new();
        if train.len() < nodes {
            notes.push(format!("left out {} nodes that have no label", nodes - train.len()));
        }
        let [val, test] = self.hold_out(&mut train, random);
        let [a, b, c] = [&train, &val, &test].map(Vec::len);
        notes.push(format!(
            "found no split, so drew {a} training, {b} validation and {c} test nodes from the seed"
        ));
        Split { train, val, test, notes }
    }

    fn draw_validation(&self, split: &mut Split, random: &mut Random) {
        let Split { train, val, test, notes } = split;
        let mut pool: Vec<u32> = train.iter().copied().filter(|node| !holds(test, node)).collect();
        [*val] = self.hold_out(&mut pool, random);
        if val.is_empty() && pool.len() > 1 {
            val.push(pool[random.below(pool.len())]);
        }
        train.retain(|node| !holds(val, node));
        notes.push(format!(
            "found no validation nodes, so drew {} from the training nodes",
            val.len()
        ));
    }

    /// Moves a fifth of each class, to the nearest node, from `pool` to each of `SETS` new lists.
    fn hold_out<const SETS: usize>(
        &self,
        pool: &mut Vec<u32>,
        random: &mut Random,
    ) -> [Vec<u32>; SETS] {
        let class = |node: &u32| self.of_node[*node as usize];
        let mut order = std::mem::take(pool);
        random.shuffle(&mut order);
        order.sort_by_key(class);
        let mut sets = [const { Vec::new() }; SETS];
        for mut members in order.chunk_by(|a, b| class(a) == class(b)) {
            let fifth = (members.len() + 2) / 5;
            for set in &mut sets {
                set.extend_from_slice(&members[..fifth]);
                members = &members[fifth..];
            }
            pool.extend_from_slice(members);
        }
        sets.iter_mut().chain([pool]).for_each(|nodes| nodes.sort_unstable());
        sets
    }

    /// Checks that the labels fit a graph of `nodes` nodes.
    pub(crate) fn check(&self, nodes: usize) -> Result<()> {
        check_rows(self.of_node.len(), nodes)
            .map_err(|cause| Error::invalid(&self.labels_file, cause))?;
        if self.classes > MAX_CLASSES {
            let cause = format!(
                "has {} classes, and the limit is {MAX_CLASSES}; number the classes from 0",
                self.classes
            );
            return Err(Error::invalid(&self.labels_file, cause));
        }
        let mut named =
            self.given.iter().flat_map(|split| [&split.train, &split.val, &split.test]).flatten();
        named.find(|&&node| node as usize >= nodes).map_or(Ok(()), |node| {
            Err(Error::invalid(
                &self.split_file,
                format!("names node {node}, but there are only {nodes} nodes"),
            ))
        })
    }
}

fn holds(sorted: &[u32], node: &u32) -> bool {
    sorted.binary_search(node).is_ok()
}
