//! Features from a file that is no table: an `.npy` matrix, or JSON lists.

use std::path::Path;

use super::reading::Reading;
use crate::base::{Destination, Error, Result, quoted};
use crate::columns::{Part, PartWriter};
use crate::dataset::NONE;
use crate::matrix::{FeatureRows, MAX_WIDTH, check_rows};
use crate::schema::{FeatureFile, RowOrder};
use crate::source::{json, location, read_matrix};
use crate::text::canonical;

const INDICES: &str = "a list of feature numbers for each node, as in {\"u17\": [3, 40]}";

/// Such a file, as far as it is read before the nodes are known.
pub(super) enum Untabled {
    Matrix(FeatureRows),
    Indices {
        /// One more than the largest.
        width: usize,
        /// The lists, if they have no ids.
        rows: Option<usize>,
    },
}

impl Untabled {
    /// Its number of rows, unless they have ids.
    pub fn rows(&self) -> Option<usize> {
        match self {
            Untabled::Matrix(rows) => Some(rows.rows()),
            Untabled::Indices { rows, .. } => *rows,
        }
    }
}

impl Reading<'_> {
    /// `None` for a table. JSON with ids lists the nodes, if nothing else has.
    pub fn open_untabled(&mut self, path: &Path) -> Result<Option<Untabled>> {
        let known = self.reader.trained.and_then(|trained| trained.file.as_ref());
        match (location::ending(path).as_str(), known) {
            ("npy", None | Some(FeatureFile::Array { .. })) => Ok(Some(Untabled::Matrix(
                read_matrix(path, Destination::Scratch, self.reader.budget)?,
            ))),
            ("json", None | Some(FeatureFile::Indices { .. })) => {
                self.survey_indices(path).map(Some)
            }
            ("npy" | "json", _)
            | (_, Some(FeatureFile::Array { .. } | FeatureFile::Indices { .. })) => {
                Err(Error::invalid(
                    path.display(),
                    "is another kind of file than the model's features came from",
                ))
            }
            _ => Ok(None),
        }
    }

    fn survey_indices(&mut self, path: &Path) -> Result<Untabled> {
        let lists_nodes = self.nodes.len() == 0;
        let mut width = 1;
        let mut unnamed = 0;
        json::each(path, INDICES, |id, indices: Vec<u32>| {
            width = indices.iter().fold(width, |most, &index| most.max(index as usize + 1));
            unnamed += usize::from(id.is_none());
            if width > MAX_WIDTH {
                let cause = format!("has the feature {}, and the limit is {MAX_WIDTH}", width - 1);
                return Err(Error::invalid(path.display(), cause));
            }
            id.map_or(Ok(None), |id| self.nodes.of(&canonical(id.trim()), lists_nodes, path))
                .map(drop)
        })?;
        if lists_nodes && unnamed == 0 {
            self.nodes.origin = path.display().to_string();
            self.nodes.listed = self.nodes.len();
            self.nodes.is_id_given = true;
        }
        Ok(Untabled::Indices { width, rows: (unnamed > 0).then_some(unnamed) })
    }

    /// Once the nodes are listed.
    pub fn read_untabled(&mut self, path: &Path, file: Untabled) -> Result<(Part, FeatureFile)> {
        let name = path.file_name().unwrap_or_default().display();
        let mut order = self.reader.description.features.row_order;
        let node_of_row = match file.rows() {
            Some(rows) => {
                check_rows(rows, self.nodes.len())
                    .map_err(|cause| Error::invalid(path.display(), cause))?;
                self.rows_in_order(path, &mut order)?
            }
            None => Vec::new(),
        };
        self.reader.description.features.row_order = order;
        self.reader.description.features.nodes_by = None;
        let known = self.reader.trained.and_then(|trained| trained.file.as_ref());
        match (file, known) {
            (Untabled::Matrix(rows), Some(&FeatureFile::Array { width }))
                if rows.width() != width =>
            {
                let cause =
                    format!("has {} columns, but the model was trained on {width}", rows.width());
                Err(Error::invalid(path.display(), cause))
            }
            (Untabled::Matrix(rows), _) => {
                let width = rows.width();
                let mut row_of_node = vec![0; rows.rows()];
                node_of_row
                    .iter()
                    .zip(0..)
                    .for_each(|(&node, row)| row_of_node[node as usize] = row);
                let order = if order == Some(RowOrder::Ids) { " of their ids" } else { "" };
                self.reader
                    .report
                    .note(name, format!("{width} features, for the nodes in order{order}"));
                Ok((Part { rows, row_of_node }, FeatureFile::Array { width }))
            }
            (Untabled::Indices { width: needed, .. }, known) => {
                let width =
                    if let Some(&FeatureFile::Indices { width }) = known { width } else { needed };
                self.reader.report.note(&name, format!("lists of {width} features"));
                if needed > width {
                    self.reader.report.warn(
                        name,
                        format!(
                            "left out the features that the model does not know, from {width} on"
                        ),
                    );
                }
                Ok((self.read_indices(path, width, &node_of_row)?, FeatureFile::Indices { width }))
            }
        }
    }

    fn read_indices(&mut self, path: &Path, width: usize, node_of_row: &[u32]) -> Result<Part> {
        let refuse = |cause: String| Error::invalid(path.display(), cause);
        let mut part = PartWriter::new(self.nodes.len(), width, self.reader.budget)?;
        let mut unknown = 0;
        json::each(path, INDICES, |id, indices: Vec<u32>| {
            let by_order = node_of_row.get(part.rows as usize).copied();
            let Some(node) = id.map_or(by_order, |id| self.nodes.ids.find(&canonical(id.trim())))
            else {
                unknown += 1;
                return Ok(());
            };
            if part.row_of_node[node as usize] != NONE {
                return Err(refuse(format!(
                    "lists the node {} twice",
                    quoted(self.nodes.ids.id(node))
                )));
            }
            let known = indices.into_iter().filter(|&index| (index as usize) < width);
            part.entries.extend(known.map(|index| (index, 1.0)));
            part.push(node)
        })?;
        if part.rows == 0 {
            return Err(refuse(format!("names no node of {}", self.nodes.origin)));
        } else if unknown > 0 {
            let name = path.file_name().unwrap_or_default().display();
            self.reader
                .report
                .warn(name, format!("left out {unknown} lists whose id is no node's"));
        }
        part.finish()
    }
}
