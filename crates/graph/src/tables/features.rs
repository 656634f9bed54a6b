//! A graph's features: those of the table of nodes, and then those of a file.

use std::path::Path;

use super::encode::Encoder;
use super::nodes::NodeTable;
use super::{Files, Reading, files, profile};
use crate::base::{Error, Home, Progress, Result, Room};
use crate::dataset::NONE;
use crate::matrix::{
    Entry, FeatureRows, FeatureWriter, Features, MAX_WIDTH, SparseRows, check_rows, check_width,
};
use crate::schema::{Column, Encoding, FeatureFile};
use crate::source::{json, quoted, read_matrix};

const INDICES: &str = "a list of feature numbers for each node, as in {\"u17\": [3, 40]}";

/// Some of the features, in scratch files and in the order of their own file.
pub(super) struct Part {
    rows: FeatureRows,
    /// A node that is past its end, or has [`NONE`], has only zeros.
    row_of_node: Vec<u32>,
}

/// Makes a [`Part`] a row at a time.
struct PartWriter {
    writer: FeatureWriter,
    row_of_node: Vec<u32>,
    rows: u32,
    entries: Vec<Entry>,
}

impl PartWriter {
    fn new(nodes: usize, width: usize, room: &Room) -> Result<Self> {
        let writer = FeatureWriter::new([nodes, width], 0, Home::Scratch, room)?;
        Ok(Self { writer, row_of_node: vec![NONE; nodes], rows: 0, entries: Vec::new() })
    }

    /// Makes the `entries` so far the row of `node`.
    fn push(&mut self, node: u32) -> Result<()> {
        self.row_of_node[node as usize] = self.rows;
        self.rows += 1;
        self.writer.push(&mut self.entries)
    }

    fn finish(self) -> Result<Part> {
        Ok(Part { rows: self.writer.finish()?, row_of_node: self.row_of_node })
    }
}

impl Reading<'_> {
    /// Encodes as was `trained`, or else as suits these `columns` and the file of features.
    pub(super) fn features(
        &mut self,
        nodes: Option<&NodeTable>,
        columns: &[usize],
        files: &Files,
        trained: Option<&Encoding>,
    ) -> Result<(Encoding, Vec<Part>)> {
        let (mut encoding, mut parts) = (trained.cloned().unwrap_or_default(), Vec::new());
        let lacks = |setting: &str, what: &str| {
            Err(Error::invalid(
                files.edges.display(),
                format!("has no {what} beside it, and the features need one; set {setting}=FILE"),
            ))
        };
        match nodes {
            Some(nodes) => {
                if trained.is_none() {
                    encoding.columns = profile::fit(nodes, columns, &mut self.notes)?;
                }
                parts.extend(self.encoded(nodes, &encoding.columns, trained.is_some())?);
            }
            None if !encoding.columns.is_empty()
                || trained.is_none() && !self.settings.features.is_empty() =>
            {
                return lacks("nodes", "table of nodes");
            }
            None => {}
        }
        match (&files.features, &encoding.file) {
            (Some(path), known) if trained.is_none() || known.is_some() => {
                self.nodes.is_open &= parts.is_empty();
                let (part, found) = self.of_file(path, known.as_ref())?;
                encoding.file = part.as_ref().map(|_| found);
                parts.extend(part);
            }
            (None, Some(_)) => return lacks("features", "file of features"),
            _ => {}
        }
        let width = check_width(encoding.width().max(1));
        width.map(|()| (encoding, parts)).map_err(|cause| Error::invalid("the features", cause))
    }

    fn encoded(
        &mut self,
        from: &NodeTable,
        columns: &[Column],
        is_trained: bool,
    ) -> Result<Option<Part>> {
        if columns.is_empty() {
            return Ok(None);
        }
        let mut encoder = Encoder::new(&from.table, columns)?;
        check_width(encoder.width)
            .map_err(|cause| from.table.error(format!("once encoded, {cause}")))?;
        let mut part = PartWriter::new(self.nodes.len(), encoder.width, self.room)?;
        from.each(|node, row| {
            encoder.encode(row, &mut part.entries);
            part.push(node)
        })?;
        encoder.finish(is_trained, &mut self.notes)?;
        part.finish().map(Some)
    }

    fn of_file(
        &mut self,
        path: &Path,
        known: Option<&FeatureFile>,
    ) -> Result<(Option<Part>, FeatureFile)> {
        let (part, found) = match (files::ending(path).as_str(), known) {
            ("npy", None | Some(FeatureFile::Array { .. })) => {
                let part = self.of_array(path)?;
                let width = part.rows.width();
                (Some(part), FeatureFile::Array { width })
            }
            ("json", None) => self.of_indices(path, None)?,
            ("json", Some(FeatureFile::Indices { width })) => {
                self.of_indices(path, Some(*width))?
            }
            ("npy" | "json", _)
            | (_, Some(FeatureFile::Array { .. } | FeatureFile::Indices { .. })) => {
                return Err(Error::invalid(
                    path.display(),
                    "is another kind of file than the model's features came from",
                ));
            }
            (_, known) => {
                let file = NodeTable::beside(path, self)?;
                let columns = match known {
                    Some(FeatureFile::Table { columns }) => columns.clone(),
                    _ => {
                        let usable = self.usable(&file)?;
                        profile::fit(&file, &usable, &mut self.notes)?
                    }
                };
                (self.encoded(&file, &columns, known.is_some())?, FeatureFile::Table { columns })
            }
        };
        if let (Some(FeatureFile::Array { width: needed }), FeatureFile::Array { width }) =
            (known, &found)
            && needed != width
        {
            return Err(Error::invalid(
                path.display(),
                format!("has {width} columns, but the model was trained on {needed}"),
            ));
        }
        let missing = part
            .as_ref()
            .map_or(0, |part| part.row_of_node.iter().filter(|&&row| row == NONE).count());
        if missing > 0 {
            let name = path.file_name().unwrap_or_default().display();
            self.notes.push(format!("{name}: has nothing for {missing} nodes, which get zeros"));
        }
        Ok((part, found))
    }

    fn of_array(&mut self, path: &Path) -> Result<Part> {
        let rows = read_matrix(path, Home::Scratch, self.room)?;
        if self.nodes.len() == 0 {
            self.nodes.number(rows.rows(), path)?;
        }
        check_rows(rows.rows(), self.nodes.len())
            .map_err(|cause| Error::invalid(path.display(), cause))?;
        let name = path.file_name().unwrap_or_default().display();
        self.notes.push(format!("{name}: {} features, for the nodes in order", rows.width()));
        Ok(Part { row_of_node: (0..rows.rows() as u32).collect(), rows })
    }

    fn of_indices(
        &mut self,
        path: &Path,
        known: Option<usize>,
    ) -> Result<(Option<Part>, FeatureFile)> {
        let (name, refuse) = (path.file_name().unwrap_or_default().display(), |cause| {
            Error::invalid(path.display(), cause)
        });
        let (lists_nodes, mut needed, mut unnamed) = (self.nodes.len() == 0, 1, 0);
        json::each(path, INDICES, |id, indices: Vec<u32>| {
            needed = indices.iter().fold(needed, |most, &index| most.max(index as usize + 1));
            unnamed += usize::from(id.is_none());
            match id.map(str::trim) {
                _ if needed > MAX_WIDTH => Err(refuse(format!(
                    "has the feature {}, and the limit is {MAX_WIDTH}",
                    needed - 1
                ))),
                Some(id) if id.contains('\0') => {
                    Err(refuse(format!("{} cannot be an id", quoted(id))))
                }
                Some(id) => self.nodes.of(id, lists_nodes, path).map(drop),
                None => Ok(()),
            }
        })?;
        match (lists_nodes, unnamed) {
            (true, 0) => self.nodes.origin = path.display().to_string(),
            (true, _) => self.nodes.number(unnamed, path)?,
            (false, 0) => {}
            (false, _) => check_rows(unnamed, self.nodes.len()).map_err(refuse)?,
        }

        let width = known.unwrap_or(needed);
        let (mut part, mut unknown) = (PartWriter::new(self.nodes.len(), width, self.room)?, 0);
        json::each(path, INDICES, |id, indices: Vec<u32>| {
            let node =
                id.map_or(Ok(Some(part.rows)), |id| self.nodes.of(id.trim(), false, path))?;
            match node.and_then(|node| Some((node, *part.row_of_node.get(node as usize)?))) {
                Some((node, NONE)) => {
                    part.entries.extend(
                        indices
                            .into_iter()
                            .filter(|&index| (index as usize) < width)
                            .map(|index| (index, 1.0)),
                    );
                    part.push(node)
                }
                Some((node, _)) => {
                    Err(refuse(format!("lists the node {} twice", quoted(self.nodes.ids.id(node)))))
                }
                None => {
                    unknown += 1;
                    Ok(())
                }
            }
        })?;
        if part.rows == 0 {
            return Err(refuse(format!("names no node of {}", self.nodes.origin)));
        }
        self.notes.push(format!("{name}: lists of {width} features"));
        self.notes.extend(
            (unknown > 0)
                .then(|| format!("{name}: left out {unknown} lists whose id is no node's")),
        );
        self.notes.extend((needed > width).then(|| {
            format!("{name}: left out the features that the model does not know, from {width} on")
        }));
        Ok((Some(part.finish()?), FeatureFile::Indices { width }))
    }
}

/// The parts side by side, in the order of the nodes.
pub(super) fn join(parts: &[Part], nodes: usize, home: Home, room: &Room) -> Result<FeatureRows> {
    let filled_in =
        |Part { rows, .. }: &Part| rows.sparse().map_or(rows.bytes() / 4, SparseRows::entries);
    let (width, filled) = (
        parts.iter().map(|part| part.rows.width()).sum(),
        parts.iter().map(filled_in).sum::<u64>(),
    );
    let mut writer = FeatureWriter::new([nodes, width], filled, home, room)?;
    let step = (room.buffer() as u64 / 16 / (filled / nodes as u64 + 4)).max(1) as usize;
    let mut band = vec![Vec::<Entry>::new(); step.min(nodes)];
    let _step = Progress::step("joining the features", 1);
    for first in Progress::pass((0..nodes).step_by(step)) {
        let mut start = 0;
        for Part { rows, row_of_node } in parts {
            let wanted = row_of_node
                .iter()
                .skip(first)
                .take(step)
                .zip(&mut band)
                .filter(|(row, _)| **row != NONE);
            let (ids, entries): (Vec<u32>, Vec<_>) =
                wanted.map(|(&row, entries)| (row, entries)).unzip();
            let found = rows.gather(&ids)?;
            for (at, entries) in entries.into_iter().enumerate() {
                match &found {
                    Features::Dense { width, values } => entries
                        .extend((start..).zip(values[at * width..][..*width].iter().copied())),
                    Features::Sparse(matrix) => {
                        let all = matrix.band();
                        entries.extend(
                            all.span(at).map(|at| (start + all.columns[at], all.value(at))),
                        );
                    }
                }
            }
            start += rows.width() as u32;
        }
        band.iter_mut().take(nodes - first).try_for_each(|entries| writer.push(entries))?;
    }
    writer.finish()
}
