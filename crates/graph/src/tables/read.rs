//! The steps from tables to a graph, in their order.

use std::collections::HashSet;
use std::path::Path;

use super::assemble::{JoinedEdges, renumbered};
use super::edges::Edges;
use super::files::Files;
use super::listing::Unjoined;
use super::reading::Reading;
use crate::base::{Destination, Error, MemoryBudget, Result};
use crate::columns::{
    Annotated, NodeTable, Part, Profiles, Request, Targets, Use, forbidden_names,
    mark_split_columns, usable,
};
use crate::dataset::{GivenLabels, Imported, NONE, Split, check_nodes};
use crate::matrix::{Repeats, check_width};
use crate::schema::{FeatureFile, LabelKind, NodesBy, Profile, Role, SHARED, Schema, Which};

/// A table whose rows have their nodes, and whose columns have their roles.
pub(super) struct Surveyed {
    pub table: NodeTable,
    profiles: Profiles,
}

/// The file of features.
pub(super) enum Extra {
    Table(Box<Surveyed>),
    Other(Part, FeatureFile),
}

/// All files but those of the split.
pub(super) struct Inputs {
    pub nodes: Option<Surveyed>,
    pub extra: Option<Extra>,
    /// The file of labels.
    pub labels: Option<NodeTable>,
    targets: Option<Targets>,
}

pub(crate) fn read(
    files: &Files,
    request: &Request,
    destination: Destination,
    budget: &MemoryBudget,
) -> Result<Imported> {
    let mut reading = Reading::new(files, request, budget)?;
    let (mut unjoined, mut inputs) = reading.open_all(destination)?;
    let labels = reading.label_names(&inputs);
    let mut links =
        request.for_links.then(|| reading.link_tables(&mut unjoined.edges)).transpose()?;
    let (edge_columns, columns) = reading.edge_features(&mut unjoined.edges, &labels)?;
    let nodes_by = unjoined.edges.file.nodes_by;
    let (Edges { list, .. }, ends) = reading.join_edges(unjoined)?;
    if let Some(links) = &mut links {
        links.nodes_by = nodes_by.unwrap_or(NodesBy::Id);
        reading.read_held_edges(links)?;
    }
    if request.for_links && list.weights.is_none() {
        reading.reader.description.repeats.get_or_insert(Repeats::Max);
    }
    reading.check_matched()?;
    let (split, split_file) = reading.split(&inputs)?;
    let (mut schema, parts) = reading.encode_all(&mut inputs, split.as_ref())?;
    if request.schema.is_none() {
        schema.edge_columns = edge_columns;
    }

    let labels_file = files.labels.as_ref().or(files.nodes.as_ref()).unwrap_or(&files.edges);
    let labels_file = labels_file.display().to_string();
    let split_file = split_file.unwrap_or(labels_file.clone());
    let (order, ranks) = reading.order();
    let values = inputs.targets.as_ref().map_or(Vec::new(), |targets| targets.gather(&order));
    let width = inputs.targets.as_ref().map_or(0, Targets::width);
    let splits = Vec::from_iter(split.map(|split| renumbered(split, &ranks)));
    drop(inputs);
    let content = reading.content(
        JoinedEdges { list, ends, columns, links },
        (schema, parts),
        [order, ranks],
        destination,
    )?;
    Ok((content, GivenLabels { values, width, splits, labels_file, split_file }))
}

impl Reading<'_> {
    /// Reads the edges, and then finds the node of each row of the other files.
    pub(super) fn open_all(&mut self, destination: Destination) -> Result<(Unjoined, Inputs)> {
        let files = self.files;
        self.check_files()?;
        let nodes = files.nodes.as_deref().map(|path| self.node_table(path)).transpose()?;
        let edges = self.edge_table(&files.edges, nodes.as_ref())?;
        self.meet(&edges);
        let own_end = self.own_end(&edges, nodes.as_ref())?;
        let (edges, names) = self.read_edges(edges, own_end, destination)?;
        let mut unjoined = Unjoined { edges, names };

        let inputs = self.inputs(nodes, &mut unjoined)?;
        Ok((unjoined, inputs))
    }

    /// Opens the table of nodes, with the roles that the settings give.
    fn node_table(&mut self, path: &Path) -> Result<Annotated> {
        let mut file = self.open(path, Which::Nodes, None)?;
        let settings = self.reader.settings;
        if file.table.columns.is_empty() {
            return Err(file.table.error("has no rows"));
        }
        self.meet(&file);
        self.check_not_swapped(&file.table)?;
        file.assign(Role::Id, "id", settings.id.as_slice())?;
        self.nodes.is_id_given = file.only(Role::Id).is_some();
        if self.reader.request.reads_labels {
            let is_here = settings.label.iter().all(|name| file.table.find(name).is_some());
            if self.files.labels.is_none() || is_here {
                file.assign(Role::Label, "label", &settings.label)?;
            }
            file.assign(Role::Split, "split_column", settings.split_column.as_slice())?;
            mark_split_columns(&mut file, Role::Split)?;
        }
        self.ignore_labels(&mut file)?;
        self.reader.check_trained(&file).map(|()| file)
    }

    /// Lists the nodes, gives each column its role and kind, and reads the labels.
    fn inputs(&mut self, nodes: Option<Annotated>, edges: &mut Unjoined) -> Result<Inputs> {
        let files = self.files;
        let mut nodes = nodes.map(|file| self.rows_of(file, edges)).transpose()?;
        let path = files
            .features
            .as_deref()
            .filter(|_| self.reader.trained.is_none_or(|it| it.file.is_some()));
        let mut lister = None;
        if let Some(path) = path.filter(|_| nodes.is_none()) {
            lister = Some(self.extra(path, edges)?);
        }

        // The names of the labels' columns are those of no features.
        let has_own_labels = nodes.as_ref().is_some_and(|it| it.file.is_settled(Role::Label));
        let labels =
            files.labels.as_deref().filter(|_| self.reader.request.reads_labels && !has_own_labels);
        let labels = labels.map(|path| self.label_file(path, edges)).transpose()?;
        let mut forbidden =
            HashSet::from_iter(labels.iter().flat_map(|(file, _)| forbidden_names(file)));
        let mut profiles = Vec::new();
        if let Some(table) = &mut nodes {
            let has_labels = self.reader.request.reads_labels && labels.is_none();
            profiles = self.survey(table, has_labels, &mut forbidden)?;
        }

        let mut extra = match lister {
            None => path.map(|path| self.extra(path, edges)).transpose()?,
            lister => lister,
        };
        if let Some(Extra::Table(extra)) = &mut extra {
            extra.profiles = self.survey(&mut extra.table, false, &mut forbidden)?;
        }

        self.reader.held_bytes = self.nodes.bytes();
        let mut label_table = None;
        let targets = match (labels, &mut nodes) {
            (Some((file, profiles)), _) => {
                let mut table = self.matched(file, edges)?;
                self.reader.held_bytes = self.nodes.bytes();
                self.check_label_rows(&table)?;
                self.reader.settle_conventions(&mut table.file, &profiles)?;
                let targets = self.reader.read_labels(&mut table, &profiles)?;
                self.record(&table.file);
                label_table = Some(table);
                targets
            }
            (None, Some(table)) if self.reader.request.reads_labels => {
                self.reader.read_labels(table, &profiles)?
            }
            (None, _) => None,
        };
        let nodes = nodes.map(|table| Surveyed { table, profiles });
        Ok(Inputs { nodes, extra, labels: label_table, targets })
    }

    fn label_names(&self, inputs: &Inputs) -> Vec<String> {
        let own = inputs.nodes.iter().map(|nodes| &nodes.table.file);
        let own =
            own.flat_map(|file| file.with_role(Role::Label).into_iter().map(|at| &file.names[at]));
        own.chain(self.reader.description.labels.with_role(Role::Label)).cloned().collect()
    }

    /// Opens a table of features or labels.
    fn open_beside(&mut self, path: &Path, which: Which) -> Result<Annotated> {
        let is_id = |cell: &str| self.nodes.is_id(cell);
        let file = self.open(path, which, Some(&is_id))?;
        self.meet(&file);
        if file.table.columns.is_empty() { Err(file.table.error("has no rows")) } else { Ok(file) }
    }

    fn extra(&mut self, path: &Path, edges: &mut Unjoined) -> Result<Extra> {
        let lists_nodes = self.nodes.len() == 0;
        let Some(file) = self.open_untabled(path)? else {
            let mut file = self.open_beside(path, Which::Features)?;
            let split =
                self.reader.settings.split_column.iter().filter(|_| file.table.has_header());
            let split =
                split.filter_map(|name| file.table.find(name)).find(|&at| file.is_undecided(at));
            split.into_iter().for_each(|at| file.decide(at, Role::Ignore, "a split, by its name"));
            mark_split_columns(&mut file, Role::Ignore)?;
            self.ignore_labels(&mut file)?;
            self.reader.check_trained(&file)?;
            let table = self.rows_of(file, edges)?;
            return Ok(Extra::Table(Surveyed { table, profiles: Vec::new() }.into()));
        };
        match file.rows() {
            Some(rows) if lists_nodes => self.number_nodes(rows, path, edges)?,
            None if lists_nodes => self.settle_ends(edges)?,
            _ => {}
        }
        self.nodes.is_open = false;
        self.read_untabled(path, file).map(|(part, found)| Extra::Other(part, found))
    }

    /// Opens the file of labels, and gives each of its columns a role.
    fn label_file(&mut self, path: &Path, edges: &mut Unjoined) -> Result<(Annotated, Profiles)> {
        let mut file = self.open_beside(path, Which::Labels)?;
        file.assign(Role::Label, "label", &self.reader.settings.label)?;
        self.find_id(&mut file, edges)?;
        let columns = usable(&file, true);
        let profiles = Vec::from_iter(
            columns.iter().copied().zip(Profile::of(&file.filled_rows(), &columns)?),
        );
        self.reader.choose_labels(&mut file, &profiles)?;
        file.ignore_rest("it is not the label");
        Ok((file, profiles))
    }

    /// Gives each column of a table of nodes or of features its role, its kind and its conventions.
    fn survey(
        &mut self,
        table: &mut NodeTable,
        has_labels: bool,
        forbidden: &mut HashSet<String>,
    ) -> Result<Profiles> {
        if table.file.which == Which::Nodes {
            self.reader.assign_features(&mut table.file)?;
        }
        let may_choose = has_labels && !table.file.is_settled(Role::Label);
        let has_all_features = self.reader.trained.is_some()
            || self.files.lists_features && table.file.which == Which::Nodes;
        let mut columns = usable(&table.file, has_labels);
        columns.retain(|&at| may_choose || !has_all_features || !table.file.is_undecided(at));
        let is_long = self.reader.description.task == Some(LabelKind::Multilabel);
        if !is_long {
            self.check_repeats(
                table,
                &[&columns[..], &table.file.with_role(Role::Split)].concat(),
            )?;
        }

        let profiles = self.reader.profiles(table, &columns)?;
        if has_labels {
            self.reader.choose_labels(&mut table.file, &profiles)?;
            forbidden.extend(forbidden_names(&table.file));
        }
        self.reader.choose_features(table, &profiles, forbidden, true)?;
        if is_long {
            self.check_repeats(
                table,
                &[Role::Feature, Role::Split].map(|it| table.file.with_role(it)).concat(),
            )?;
        }
        self.reader.settle_conventions(&mut table.file, &profiles)?;
        // Where nothing but the edges is known of any node, an edge may bring new ones.
        self.nodes.is_open &= table.file.only(Role::Feature).is_none();
        Ok(profiles)
    }

    /// Only with several labels may a node have a row for each.
    fn check_label_rows(&mut self, table: &NodeTable) -> Result<()> {
        let is_long = self.reader.description.task == Some(LabelKind::Multilabel);
        self.check_repeats(
            table,
            &if is_long { Vec::new() } else { table.file.with_role(Role::Label) },
        )
    }

    /// The edges, and the node of each of their ends, unless that is the end itself.
    pub(super) fn join_edges(
        &mut self,
        Unjoined { mut edges, names }: Unjoined,
    ) -> Result<(Edges, Option<Vec<u32>>)> {
        self.check_no_blank_end(&edges, &names)?;
        let ends = match self.nodes.len() {
            0 => {
                check_nodes(names.len()).map_err(|cause| edges.file.table.error(cause))?;
                self.nodes.ids = names.ids;
                edges.file.nodes_by = Some(NodesBy::Id);
                None
            }
            _ => Some(self.find_ends(&edges, &names.ids.into_list())?),
        };
        self.record(&edges.file);
        Ok((edges, ends))
    }

    /// The split, and any file that gives it.
    fn split(&mut self, inputs: &Inputs) -> Result<(Option<Split>, Option<String>)> {
        if !self.reader.request.reads_labels {
            return Ok((None, None));
        }
        let (given, file) = self.given_split(inputs.nodes.as_ref().map(|it| &it.table))?.unzip();
        Ok(match inputs.targets.as_ref().filter(|_| !self.reader.is_first_release()) {
            Some(labels) => (
                Some(self.reader.complete_split(given, labels, self.nodes.len(), |node| {
                    self.nodes.ids.id(node)
                })),
                file,
            ),
            None => (given, file),
        })
    }

    /// Fits what is not fitted on the training rows, and encodes the features.
    fn encode_all(
        &mut self,
        inputs: &mut Inputs,
        split: Option<&Split>,
    ) -> Result<(Schema, Vec<Part>)> {
        let trained = self.reader.trained;
        let uses = Use::of_nodes(self.nodes.len(), split);
        if let Some(targets) = &mut inputs.targets {
            targets.scale(&uses, trained.and_then(|it| it.labels.as_ref()));
        }

        let mut schema = trained.cloned().unwrap_or_default();
        let mut parts = Vec::new();
        if let Some(Surveyed { table, profiles }) = &inputs.nodes {
            schema.columns = self.reader.fitted(table, profiles, &uses, SHARED)?;
            parts.extend(self.reader.encode(table, &schema.columns)?);
            self.record(&table.file);
        }
        let extra = match inputs.extra.take() {
            Some(Extra::Table(extra)) => {
                let Surveyed { table, profiles } = *extra;
                let columns = self.reader.fitted(&table, &profiles, &uses, SHARED)?;
                self.record(&table.file);
                self.reader
                    .encode(&table, &columns)?
                    .map(|part| (part, FeatureFile::Table { columns }))
            }
            Some(Extra::Other(part, found)) => Some((part, found)),
            None => None,
        };
        if let Some(((part, found), path)) = extra.zip(self.files.features.as_ref()) {
            let known = part.row_of_node.iter().filter(|&&row| row != NONE).count();
            if let missing @ 1.. = self.nodes.len() - known {
                let name = path.file_name().unwrap_or_default().display();
                self.reader
                    .report
                    .warn(name, format!("has nothing for {missing} nodes, which get zeros"));
            }
            schema.file = Some(found);
            parts.push(part);
        }
        check_width(schema.width().max(1))
            .map_err(|cause| Error::invalid("the features", cause))?;

        self.reader.description.repeats.get_or_insert(Repeats::Sum);
        if self.reader.request.reads_labels || trained.is_none() {
            schema.labels = inputs.targets.as_ref().map(|targets| targets.encoding.clone());
            schema.tables = self.reader.description.clone();
        }
        Ok((schema, parts))
    }
}
