//! Which layout a path holds, and reading it into memory or into files.

use std::fs;
use std::path::{Path, PathBuf};

use super::stored::Head;
use super::{cache, stored};
use crate::base::{Destination, Error, MemoryBudget, Result};
use crate::dataset::{Cleaning, Dataset, GraphSize, Imported};
use crate::layouts::{arrays, demo, planetoid};
use crate::schema::LabelKind;
use crate::source::Store;

impl Dataset {
    /// Reads a folder of `.npy` arrays, one `.npz`, a Planetoid folder, imported data or the word
    /// `demo` into memory.
    ///
    /// Unless `directed`, the reverse of each edge is added.
    pub fn open(path: &Path, directed: bool) -> Result<Dataset> {
        Dataset::open_as(path, Cleaning::new(directed), None)
    }

    /// As [`Dataset::open`], with this `cleaning`, and the labels read for `task` if there is one.
    pub fn open_as(path: &Path, cleaning: Cleaning, task: Option<LabelKind>) -> Result<Dataset> {
        Source::find(path, cleaning)?.open(cleaning, task, &MemoryBudget::unlimited())
    }
}

pub(crate) enum Source<'a> {
    Demo,
    Arrays(Store<'a>),
    /// With its graph file.
    Planetoid(PathBuf),
    Imported(&'a Path, Head),
}

impl<'a> Source<'a> {
    pub fn find(path: &'a Path, cleaning: Cleaning) -> Result<Self> {
        if path.as_os_str() == "demo" {
            return Ok(Self::Demo);
        }
        let metadata = fs::metadata(path).map_err(|error| Error::io(path.display(), error))?;
        let is_npz = metadata.is_file()
            && path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npz"));
        if is_npz {
            return Store::archive(path).map(Self::Arrays);
        }
        if path.join("edge_index.npy").exists() {
            return Ok(Self::Arrays(Store::folder(path)));
        }
        if stored::is_in(path) {
            let head = Head::read(path)?;
            if let Some((then, now)) = head.conflict(cleaning) {
                let cause = format!(
                    "was imported with {then}, and its edges differ with {now}; set {then}, or import it again"
                );
                return Err(Error::invalid(path.display(), cause));
            }
            return Ok(Self::Imported(path, head));
        }
        let cause = "is not a data set; give a folder of tables with a file called edges, or set edges=FILE; a folder with edge_index.npy; an .npz file; a benchmark as it is downloaded; a folder with train/, val/ and test/; or the word demo";
        planetoid::find(path)?
            .map(Self::Planetoid)
            .ok_or_else(|| Error::invalid(path.display(), cause))
    }

    pub fn graph_size(&mut self, cleaning: Cleaning) -> Result<GraphSize> {
        match self {
            Self::Demo => Ok(demo::graph_size()),
            Self::Arrays(store) => arrays::graph_size(store, cleaning),
            Self::Planetoid(graph_file) => planetoid::graph_size(graph_file),
            Self::Imported(_, head) => Ok(head.graph_size()),
        }
    }

    /// Reads the data into memory if it fits in `budget`, and else into files.
    pub fn open(
        mut self,
        cleaning: Cleaning,
        task: Option<LabelKind>,
        budget: &MemoryBudget,
    ) -> Result<Dataset> {
        let fits = self.graph_size(cleaning)?.fits(budget);
        let mut notes = Vec::new();
        let mut data = match &mut self {
            Self::Arrays(store) if !fits => {
                cache::read(store, (cleaning, task), budget, &mut notes)?
            }
            Self::Imported(folder, _) if !fits => stored::read(folder, budget)?,
            source => source.read(cleaning, task, Destination::Memory, budget)?,
        };
        // Cleaning may have left less than the estimate allowed for.
        if !fits && Head::of(&data, 0).graph_size().fits(budget) {
            data.0 = data.0.moved(Destination::Memory, budget)?;
        }
        let (content, labels) = data;
        // Names and scales belong to the task that the labels were read for.
        let own = content.schema.labels.as_ref().map(|labels| labels.task);
        if let Some((own, task)) = own.zip(task).filter(|(own, task)| own != task) {
            let cause = format!(
                "was read for task={own}; for task={task}, import its tables again with that"
            );
            return Err(Error::invalid(labels.labels_file, cause));
        }
        let labels = labels.read_for(own.or(task), content.cleaned.edges.rows())?;
        let mut data = content.with_labels(labels);
        data.notes.extend(self.ignored().into_iter().chain(notes));
        Ok(data)
    }

    /// Reads the data into `destination`. Labels that do not suit `task` may be refused early.
    pub(super) fn read(
        &mut self,
        cleaning: Cleaning,
        task: Option<LabelKind>,
        destination: Destination,
        budget: &MemoryBudget,
    ) -> Result<Imported> {
        let (content, labels) = match self {
            Self::Arrays(store) => return arrays::read(store, cleaning, task, destination, budget),
            Self::Demo => demo::generate(cleaning)?,
            Self::Planetoid(graph_file) => planetoid::read(graph_file, cleaning)?,
            Self::Imported(folder, _) => stored::read(folder, budget)?,
        };
        Ok((content.moved(destination, budget)?, labels))
    }

    /// A note on what is there but is not read.
    pub(super) fn ignored(&self) -> Option<String> {
        if let Self::Arrays(store) = self { arrays::ignored(store) } else { None }
    }
}
