//! The format of imported data: a folder of cleaned arrays that are read where they lie.
//!
//! All is little-endian. `edges.columns`, `edges.values`, `features.columns`, `features.values`,
//! `edge_summary.values` and `sequences.values` are bare arrays of `u32` and `f32`, and `ids.text` is [`Ids`].
//! `graph.halograph` is written last and renamed into place:
//! [`MAGIC`], the version as `u64`, and then sections. A section is its length in bytes, its
//! bytes, and a checksum. The first is the [`Head`], which has the hashes of the bare arrays.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use twox_hash::XxHash3_64;

use crate::base::{Disk, Error, FileArray, MemoryBudget, Result, Values, open_file};
use crate::dataset::{
    Cleaned, Cleaning, Content, EDGE_SUMMARY, EDGES, GivenLabels, GivenLinks, GraphSize, IDS, Ids,
    Imported, Split, check_nodes,
};
use crate::matrix::{
    DEGREE_BUCKETS, FEATURES, FeatureRows, Files, Form, MAX_WIDTH, Repeats, SEQUENCES, Sequences,
    SparseRows, check_width,
};
use crate::schema::{MAX_CLASSES, Schema};

const MAGIC: &[u8; 16] = b"halograph graph\n";
/// From version 1 on, each takes the index of one version to the next. Add one when the format or
/// the cleaning changes.
const MIGRATIONS: [Migration; 1] = [
    // Repeats kept their largest weight, the nodes were in the order of their ids' file, and warnings were notes.
    // The edges had no summary, and there was one type of node.
    Migration {
        head: |words| words.extend([Repeats::Max as u64, 0, 0, 0, 0]),
        tail: |sections| sections.extend([br#"{"warnings":[],"reasons":{}}"#.to_vec(), Vec::new()]),
    },
];
const VERSION: u64 = MIGRATIONS.len() as u64 + 1;
const INDEX: &str = "graph.halograph";
const NEW_INDEX: &str = "graph.partial";
const ARRAYS: [&str; 7] = [
    "edge_summary.values",
    "edges.columns",
    "edges.values",
    "features.columns",
    "features.values",
    "sequences.values",
    IDS,
];

/// How the features are stored.
const MADE: u64 = 0;
const DENSE: u64 = 1;
const SPARSE: u64 = 2;
const SPARSE_ONES: u64 = 3;

struct Migration {
    /// Changes the words of the [`Head`].
    head: fn(&mut Vec<u64>),
    /// Changes the sections after the splits.
    tail: fn(&mut Vec<Vec<u8>>),
}

/// The first section: all that is needed to plan for the data, or to tell that it is stale.
#[derive(Clone, Copy)]
pub(crate) struct Head {
    /// Of the source's files, in a cache.
    pub stamp: u64,
    /// [`Cleaned::directed`].
    directed: Option<bool>,
    /// [`Cleaned::repeats`].
    repeats: Option<Repeats>,
    weighted: bool,
    nodes: u64,
    entries: u64,
    form: u64,
    width: u64,
    feature_values: u64,
    label_values: u64,
    splits: u64,
    /// [`Sequences::shape`], or zeros.
    sequence_shape: [u64; 2],
    /// The size of the file of ids, or 0.
    id_bytes: u64,
    /// The width of the edges' summary and its hash, or zeros.
    summary: [u64; 2],
    /// The nodes of the first type of a database, or 0.
    predicted_nodes: u64,
    /// Of a database, or 0.
    largest_degree: u64,
    hashes: [u64; 3],
}

impl Head {
    pub fn of((content, labels): &Imported, stamp: u64) -> Head {
        let Content { cleaned: Cleaned { edges, directed, repeats, .. }, features, hashes, .. } =
            content;
        let (form, feature_values) = match features.as_ref().map(|features| &features.form) {
            None => (MADE, 0),
            Some(Form::Dense { values, .. }) => (DENSE, values.len()),
            Some(Form::Sparse(rows)) if rows.has_values() => (SPARSE, rows.entries()),
            Some(Form::Sparse(rows)) => (SPARSE_ONES, rows.entries()),
        };
        Head {
            stamp,
            directed: *directed,
            repeats: *repeats,
            weighted: edges.has_values(),
            nodes: edges.rows() as u64,
            entries: edges.entries(),
            form,
            width: features.as_ref().map_or(DEGREE_BUCKETS, FeatureRows::width) as u64,
            feature_values,
            label_values: labels.width as u64,
            splits: labels.splits.len() as u64,
            sequence_shape: content
                .sequences
                .as_ref()
                .map_or([0; 2], |all| all.shape().map(|axis| axis as u64)),
            id_bytes: content.ids.as_ref().map_or(0, |ids| ids.text.len()),
            summary: [
                content.edge_summary.as_ref().map_or(0, FeatureRows::width) as u64,
                content.summary_hash,
            ],
            predicted_nodes: content.remarks.census.as_ref().map_or(0, |it| it.bounds[1].into()),
            largest_degree: content.remarks.census.as_ref().map_or(0, |it| it.largest_degree),
            hashes: *hashes,
        }
    }

    pub fn read(folder: &Path) -> Result<Head> {
        Ok(Reader::open(folder)?.1)
    }

    /// Whether the data is what this `cleaning` gives.
    pub fn serves(&self, cleaning: Cleaning) -> bool {
        self.conflict(cleaning).is_none()
    }

    /// The setting that gave the data, and the one of `cleaning` that would give other edges.
    pub fn conflict(&self, cleaning: Cleaning) -> Option<(String, String)> {
        match (self.directed, self.repeats.zip(cleaning.repeats)) {
            (Some(own), _) if own != cleaning.directed => {
                Some((format!("directed={own}"), format!("directed={}", !own)))
            }
            (_, Some((own, other))) if own != other => {
                Some((format!("repeats={}", own.name()), format!("repeats={}", other.name())))
            }
            _ => None,
        }
    }

    pub fn graph_size(&self) -> GraphSize {
        GraphSize {
            nodes: self.nodes as usize,
            entries: self.entries,
            weighted: self.weighted,
            features: self.width as usize,
            summary_bytes: 4 * self.nodes * self.summary[0],
            feature_bytes: match self.form {
                DENSE => 4 * self.feature_values,
                MADE => 16 * (self.nodes + 1),
                _ => 8 * (self.feature_values + self.nodes + 1),
            },
            made_features: self.form == MADE,
            sequence_shape: self.sequence_shape.map(|axis| axis as usize),
            label_values: self.label_values as usize,
            splits: self.splits as usize,
            predicted_nodes: Some(self.predicted_nodes as usize).filter(|&nodes| nodes > 0),
            largest_degree: Some(self.largest_degree).filter(|&edges| edges > 0),
            ..GraphSize::default()
        }
    }

    fn words(&self) -> Vec<u64> {
        let directed = self.directed.map_or(2, u64::from);
        let edges = [self.stamp, directed, self.weighted.into(), self.nodes, self.entries];
        let rest = [self.form, self.width, self.feature_values, self.label_values, self.splits];
        let repeats = self.repeats.map_or(u64::MAX, |repeats| repeats as u64);
        [
            &edges[..],
            &rest,
            &self.sequence_shape,
            &[self.id_bytes],
            &self.hashes,
            &[repeats],
            &self.summary,
            &[self.predicted_nodes, self.largest_degree],
        ]
        .concat()
    }

    fn from_words(words: &[u64]) -> Option<Head> {
        let (&[stamp, directed, weighted, nodes, entries], words) = words.split_first_chunk()?;
        let (&[form, width, feature_values, label_values, splits], words) =
            words.split_first_chunk()?;
        let (&[steps, step_width, id_bytes], words) = words.split_first_chunk()?;
        let (hashes, &[repeats, summary_width, summary_hash, predicted_nodes, largest_degree]) =
            words.split_last_chunk()?;
        check_nodes(nodes as usize).and(check_width(width as usize)).ok()?;
        let sane = form <= SPARSE_ONES
            && (form != DENSE || feature_values == nodes * width)
            && label_values <= MAX_CLASSES as u64
            && entries.max(feature_values) < 1 << 56
            && steps.saturating_mul(step_width) <= MAX_WIDTH as u64
            && (steps == 0) == (step_width == 0)
            && summary_width <= MAX_WIDTH as u64
            && predicted_nodes <= nodes
            && splits < 1 << 24;
        sane.then_some(Head {
            stamp,
            directed: (directed < 2).then_some(directed == 1),
            repeats: Repeats::NAMED.get(repeats as usize).map(|named| named.1),
            weighted: weighted == 1,
            nodes,
            entries,
            form,
            width,
            feature_values,
            label_values,
            splits,
            sequence_shape: [steps, step_width],
            id_bytes,
            summary: [summary_width, summary_hash],
            predicted_nodes,
            largest_degree,
            hashes: hashes.try_into().ok()?,
        })
    }
}

/// Whether `folder` holds finished imported data.
pub(crate) fn is_in(folder: &Path) -> bool {
    folder.join(INDEX).exists()
}

/// Removes the files of the format and no others, the index first.
pub(super) fn clear(folder: &Path) {
    [INDEX, NEW_INDEX]
        .iter()
        .chain(&ARRAYS)
        .for_each(|name| _ = fs::remove_file(folder.join(name)));
}

/// Waits until the data in `folder` would survive a loss of power.
pub(super) fn sync(folder: &Path) -> Result<()> {
    let files = ARRAYS.iter().chain([&INDEX]).map(|name| folder.join(name));
    (files.filter(|file| file.exists()))
        .try_for_each(|file| File::options().write(true).open(file)?.sync_all())
        .map_err(|error| Error::unwritable(folder, error))
}

/// Writes the index of data whose arrays are already in `folder`.
pub(super) fn finish(folder: &Path, data: &Imported, stamp: u64) -> Result<()> {
    let (content, labels) = data;
    let head = Head::of(data, stamp).words();
    let mut sections: Vec<&[u8]> =
        vec![cast_slice(&head), cast_slice(content.cleaned.edges.offsets())];
    if let Some(Form::Sparse(rows)) = content.features.as_ref().map(|features| &features.form) {
        sections.push(cast_slice(rows.offsets()));
    }
    sections.extend(content.sequences.iter().map(|all| cast_slice(&all.lengths)));
    sections.push(cast_slice(&labels.values));
    for Split { train, val, test, .. } in &labels.splits {
        sections.extend([train, val, test].map(|nodes| cast_slice::<_, u8>(nodes)));
    }
    let notes = content.cleaned.notes.join("\n");
    let schema = content.schema.to_json();
    let remarks = serde_json::to_string(&content.remarks).expect("its keys are text");
    let texts = [&labels.labels_file, &labels.split_file, &notes, &schema, &remarks];
    sections.extend(texts.map(String::as_bytes));
    sections.push(content.ids.as_ref().map_or(&[], |ids| cast_slice(&ids.nodes)));
    // Only data for links has this one.
    let links = content.links.as_ref().map(GivenLinks::words);
    sections.extend(links.as_deref().map(cast_slice));

    let write = || {
        let mut file = io::BufWriter::new(File::create(folder.join(NEW_INDEX))?);
        file.write_all(MAGIC)?;
        file.write_all(&VERSION.to_le_bytes())?;
        let mut checksum = VERSION;
        for bytes in sections {
            checksum = XxHash3_64::oneshot_with_seed(checksum, bytes);
            file.write_all(&(bytes.len() as u64).to_le_bytes())?;
            file.write_all(bytes)?;
            file.write_all(&checksum.to_le_bytes())?;
        }
        drop(file.into_inner()?);
        fs::rename(folder.join(NEW_INDEX), folder.join(INDEX))
    };
    write().map_err(|error| Error::unwritable(folder, error))
}

/// Opens the data in `folder`, and reads it through once to compare its hashes.
pub(super) fn read(folder: &Path, budget: &MemoryBudget) -> Result<Imported> {
    let (mut index, head) = Reader::open(folder)?;
    let nodes = head.nodes as usize;
    let width = head.width as usize;
    let mut rows = |name: &str, entries: u64, width: usize, valued: bool| -> Result<SparseRows> {
        let offsets: Vec<u64> = index.section()?;
        let spans_all = offsets.len() == nodes + 1 && offsets[0] == 0 && offsets[nodes] == entries;
        let fits = |ends: &[u64]| ends[0] <= ends[1] && ends[1] - ends[0] <= width as u64;
        index.require(spans_all && offsets.windows(2).all(fits))?;
        let columns = array(folder.join(format!("{name}.columns")), entries)?;
        let values = valued.then(|| array(folder.join(format!("{name}.values")), entries));
        let values = values.transpose()?;
        let buffer = budget.buffer();
        Ok(Files { offsets, columns, values, width, buffer }.into())
    };
    let edges = rows(EDGES, head.entries, nodes, head.weighted)?;
    let count = head.feature_values;
    let form = match head.form {
        MADE => None,
        DENSE => {
            let file = array(folder.join(format!("{FEATURES}.values")), count)?;
            Some(Form::Dense { width, values: Values::File(file, count) })
        }
        form => Some(Form::Sparse(rows(FEATURES, count, width, form == SPARSE)?)),
    };

    let sequences = read_sequences(folder, &head, &mut index)?;
    let values: Vec<f32> = index.section()?;
    index.require(values.len() as u64 == head.nodes * head.label_values)?;
    let mut list = || -> Result<Vec<u32>> {
        let list: Vec<u32> = index.section()?;
        index.require(list.iter().all(|&node| (node as usize) < nodes)).map(|()| list)
    };
    let split = |_| Ok(Split { train: list()?, val: list()?, test: list()?, notes: Vec::new() });
    let splits = (0..head.splits).map(split).collect::<Result<_>>()?;
    let damaged = || Error::damaged(folder);
    let words =
        |bytes: &[u8]| Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes));
    let mut tail = index.tail()?;
    let links = (tail.len() > 6).then(|| tail.remove(6));
    let links =
        links.map(|bytes| GivenLinks::from_words(&words(&bytes), nodes).ok_or_else(damaged));
    let [texts @ .., order]: [Vec<u8>; 6] = tail.try_into().map_err(|_| damaged())?;
    let [labels_file, split_file, notes, schema, remarks] =
        texts.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let notes = notes.lines().map(String::from).collect();
    let schema = Schema::from_json(&schema).ok_or_else(damaged)?;
    let remarks = serde_json::from_str(&remarks).map_err(|_| damaged())?;
    let order = words(&order);
    let is_whole =
        order.is_empty() || order.len() == head.graph_size().predicted_nodes.unwrap_or(nodes);
    index.require(is_whole && order.iter().all(|&node| (node as usize) < nodes))?;
    let ids = (head.id_bytes > 0).then(|| array(folder.join(IDS), head.id_bytes)).transpose()?;
    let ids = ids.map(|file| Ids { text: Values::File(file, head.id_bytes), nodes: order });

    let cleaned = Cleaned { edges, directed: head.directed, repeats: head.repeats, notes };
    let content = Content::new(cleaned, form.map(FeatureRows::new))?
        .with_edge_summary(read_edge_summary(folder, &head)?)?
        .with_sequences(sequences)?
        .with_names(ids, schema)?
        .with_links(links.transpose()?)
        .with_remarks(remarks);
    if content.hashes != head.hashes || content.summary_hash != head.summary[1] {
        return Err(Error::damaged(folder));
    }
    let width = head.label_values as usize;
    Ok((content, GivenLabels { values, width, splits, labels_file, split_file }))
}

fn read_edge_summary(folder: &Path, head: &Head) -> Result<Option<FeatureRows>> {
    let [width @ (1..), _] = head.summary else { return Ok(None) };
    let count = head.nodes * width;
    let values = Values::File(array(folder.join(format!("{EDGE_SUMMARY}.values")), count)?, count);
    Ok(Some(FeatureRows::new(Form::Dense { width: width as usize, values })))
}

fn read_sequences(folder: &Path, head: &Head, index: &mut Reader) -> Result<Option<Sequences>> {
    let [steps @ (1..), width] = head.sequence_shape else { return Ok(None) };
    let count = head.nodes * steps * width;
    let values = Values::File(array(folder.join(format!("{SEQUENCES}.values")), count)?, count);
    let steps = FeatureRows::new(Form::Dense { width: (steps * width) as usize, values });
    let sequences = Sequences { steps, width: width as usize, lengths: index.section()? };
    index.require(sequences.check(head.nodes as usize).is_ok()).map(|()| Some(sequences))
}

fn open(path: &Path) -> Result<(File, u64)> {
    open_file(path).map_err(|error| Error::io(path.display(), error))
}

fn array<T>(path: PathBuf, count: u64) -> Result<FileArray<T>> {
    let (file, size) = open(&path)?;
    if size != count * size_of::<T>() as u64 {
        return Err(Error::damaged(&path));
    }
    // The cache keeps what is being read. Some file systems have no locks.
    _ = file.try_lock_shared();
    Ok(Disk::new(file, &path).array(0))
}

struct Reader {
    file: File,
    path: PathBuf,
    /// Bytes that are still to be read, so that no length can ask for more.
    left: u64,
    /// Each checksum is seeded with the one before.
    checksum: u64,
    /// Those that it needs.
    migrations: &'static [Migration],
}

impl Reader {
    fn open(folder: &Path) -> Result<(Reader, Head)> {
        let path = folder.join(INDEX);
        let (file, left) = open(&path)?;
        let mut reader = Reader { file, path, left, checksum: 0, migrations: &[] };
        let magic = reader.take::<u8>(MAGIC.len() as u64)?;
        reader.require(magic == MAGIC)?;
        let version = reader.word()?;
        let migrations = version.checked_sub(1).and_then(|done| MIGRATIONS.get(done as usize..));
        reader.migrations = migrations.ok_or_else(|| {
            let cause = format!(
                "has format version {version}, and this halograph reads up to {VERSION}; update halograph, or import the data again"
            );
            Error::invalid(reader.path.display(), cause)
        })?;
        reader.checksum = version;
        let mut words = reader.section()?;
        reader.migrations.iter().for_each(|migration| (migration.head)(&mut words));
        let head = Head::from_words(&words);
        let head = head.ok_or_else(|| Error::damaged(&reader.path))?;
        Ok((reader, head))
    }

    /// All sections that are left, as today's version has them.
    fn tail(&mut self) -> Result<Vec<Vec<u8>>> {
        let mut sections = Vec::new();
        while self.left > 0 {
            sections.push(self.section()?);
        }
        self.migrations.iter().for_each(|migration| (migration.tail)(&mut sections));
        Ok(sections)
    }

    fn section<T: Pod>(&mut self) -> Result<Vec<T>> {
        let bytes = self.word()?;
        let items = self.take(bytes)?;
        self.checksum = XxHash3_64::oneshot_with_seed(self.checksum, cast_slice(&items));
        let stored = self.word()?;
        self.require(stored == self.checksum).map(|()| items)
    }

    fn word(&mut self) -> Result<u64> {
        Ok(self.take(8)?[0])
    }

    fn take<T: Pod>(&mut self, bytes: u64) -> Result<Vec<T>> {
        self.require(bytes <= self.left && bytes.is_multiple_of(size_of::<T>() as u64))?;
        self.left -= bytes;
        let mut items = vec![T::zeroed(); bytes as usize / size_of::<T>()];
        let read = self.file.read_exact(cast_slice_mut(&mut items));
        read.map(|()| items).map_err(|error| Error::io(self.path.display(), error))
    }

    fn require(&self, holds: bool) -> Result<()> {
        if holds { Ok(()) } else { Err(Error::damaged(&self.path)) }
    }
}
