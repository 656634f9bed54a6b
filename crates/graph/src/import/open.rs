//! Which layout a path holds, and reading it into memory or into files.

use std::fs;
use std::path::{Path, PathBuf};

use super::stored::Head;
use super::{cache, stored};
use crate::base::{Error, Home, Result, Room};
use crate::dataset::{Cleaning, Dataset, Imported, Outline};
use crate::layouts::{arrays, demo, planetoid};
use crate::schema::Task;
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
    pub fn open_as(path: &Path, cleaning: Cleaning, task: Option<Task>) -> Result<Dataset> {
        Source::find(path, cleaning)?.open(cleaning, task, &Room::unlimited())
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

    pub fn outline(&mut self, cleaning: Cleaning) -> Result<Outline> {
        match self {
            Self::Demo => Ok(demo::outline()),
            Self::Arrays(store) => arrays::outline(store, cleaning),
            Self::Planetoid(graph_file) => planetoid::outline(graph_file),
            Self::Imported(_, head) => Ok(head.outline()),
        }
    }

    /// Reads the data into memory if it fits in `room`, and else into files.
    pub fn open(mut self, cleaning: Cleaning, task: Option<Task>, room: &Room) -> Result<Dataset> {
        let (fits, mut notes) = (self.outline(cleaning)?.fits(room), Vec::new());
        let mut data = match &mut self {
            Self::Arrays(store) if !fits => cache::read(store, (cleaning, task), room, &mut notes)?,
            Self::Imported(folder, _) if !fits => stored::read(folder, room)?,
            source => source.read(cleaning, task, Home::Memory, room)?,
        };
        // Cleaning may have left less than the outline allowed for.
        if !fits && Head::of(&data, 0).outline().fits(room) {
            data.0 = data.0.moved(Home::Memory, room)?;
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

    /// Reads the data into `home`. Labels that do not suit `task` may be refused early.
    pub(super) fn read(
        &mut self,
        cleaning: Cleaning,
        task: Option<Task>,
        home: Home,
        room: &Room,
    ) -> Result<Imported> {
        let (content, labels) = match self {
            Self::Arrays(store) => return arrays::read(store, cleaning, task, home, room),
            Self::Demo => demo::generate(cleaning)?,
            Self::Planetoid(graph_file) => planetoid::read(graph_file, cleaning)?,
            Self::Imported(folder, _) => stored::read(folder, room)?,
        };
        Ok((content.moved(home, room)?, labels))
    }

    /// A note on what is there but is not read.
    pub(super) fn ignored(&self) -> Option<String> {
        if let Self::Arrays(store) = self { arrays::ignored(store) } else { None }
    }
}
