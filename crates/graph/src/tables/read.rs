//! The steps from tables to a graph, in their order.

use std::collections::HashSet;
use std::path::Path;

use super::annotated::Annotated;
use super::edges::Edges;
use super::feature_columns::{Profiles, usable};
use super::files::Files;
use super::join::{Part, join};
use super::label_columns::forbidden_names;
use super::labels::Targets;
use super::node_table::{NodeTable, RowCounts};
use super::nodes::Nodes;
use super::reading::Reading;
use super::references::References;
use super::settings::Request;
use super::splits::{Use, mark_split_columns};
use crate::base::{Error, Home, Result, Room, quoted};
use crate::dataset::{
    Cleaning, Content, EdgeList, GivenLabels, Imported, NONE, Split, check_nodes, clean,
    from_neighbours,
};
use crate::matrix::{Repeats, check_width};
use crate::schema::{FeatureFile, NodesBy, Profile, Role, Schema, Task, Which};
use crate::source::{Hints, Row, Table};

/// A table whose rows have their nodes, and whose columns have their roles.
struct Surveyed {
    table: NodeTable,
    profiles: Profiles,
}

/// The file of features.
enum Extra {
    Table(Surveyed),
    Other(Part, FeatureFile),
}

/// The edges, and the names of their ends until those have nodes.
struct Unjoined {
    edges: Edges,
    names: Nodes,
}

/// All files but those of the split.
struct Inputs {
    nodes: Option<Surveyed>,
    extra: Option<Extra>,
    targets: Option<Targets>,
}

pub(crate) fn read(files: &Files, request: &Request, home: Home, room: &Room) -> Result<Imported> {
    let mut reading = Reading::new(files, request, room)?;
    reading.check_files()?;
    let nodes = files.nodes.as_deref().map(|path| reading.node_table(path)).transpose()?;
    let edges = reading.edge_table(&files.edges, nodes.as_ref())?;
    reading.meet(&edges);
    let own_end = reading.own_end(&edges, nodes.as_ref())?;
    let (edges, names) = reading.read_edges(edges, own_end, home)?;
    let mut unjoined = Unjoined { edges, names };

    let mut inputs = reading.inputs(nodes, &mut unjoined)?;
    let (list, ends) = reading.join_edges(unjoined)?;
    reading.check_matched()?;
    let (split, split_file) = reading.split(&inputs)?;
    let (schema, parts) = reading.encode_all(&mut inputs, split.as_ref())?;

    let labels_file = files.labels.as_ref().or(files.nodes.as_ref()).unwrap_or(&files.edges);
    let labels_file = labels_file.display().to_string();
    let split_file = split_file.unwrap_or(labels_file.clone());
    let (order, ranks) = reading.order();
    let values = inputs.targets.as_ref().map_or(Vec::new(), |targets| targets.gather(&order));
    let width = inputs.targets.as_ref().map_or(0, Targets::width);
    let splits = Vec::from_iter(split.map(|split| renumbered(split, &ranks)));
    drop(inputs);
    let content = reading.content((list, ends), (schema, parts), [order, ranks], home)?;
    Ok((content, GivenLabels { values, width, splits, labels_file, split_file }))
}

fn renumbered(mut split: Split, ranks: &[u32]) -> Split {
    for set in [&mut split.train, &mut split.val, &mut split.test] {
        set.iter_mut().for_each(|node| *node = ranks[*node as usize]);
        set.sort_unstable();
    }
    split
}

impl Reading<'_> {
    /// Refuses a job that needs a file which it lacks.
    fn check_files(&self) -> Result<()> {
        let (files, settings) = (self.files, self.settings);
        let lacks = |setting: &str, what: &str| {
            let cause =
                format!("has no {what} beside it, and the features need one; set {setting}=FILE");
            Err(Error::invalid(files.edges.display(), cause))
        };
        let names_column = |setting: &str| {
            Err(Error::invalid(
                setting,
                "names a column, but there is no table of nodes; set nodes=FILE",
            ))
        };
        let needs_nodes =
            self.trained.map_or(!settings.features.is_empty(), |it| !it.columns.is_empty());
        let has_label = settings.label.iter().any(|name| name != "none");
        match (&files.nodes, self.request.reads_labels) {
            (None, _) if needs_nodes => return lacks("nodes", "table of nodes"),
            (None, true) if has_label && files.labels.is_none() => return names_column("label"),
            (None, true) if settings.split_column.is_some() => return names_column("split_column"),
            _ => {}
        }
        if files.features.is_none() && self.trained.is_some_and(|it| it.file.is_some()) {
            return lacks("features", "file of features");
        }
        let given = [
            (Which::Nodes, &files.nodes),
            (Which::Features, &files.features),
            (Which::Labels, &files.labels),
        ];
        let is_lacking = |(which, file): &(Which, &Option<_>)| {
            self.trained.is_none()
                && file.is_none()
                && !self.description.table(*which).columns.is_empty()
        };
        given.into_iter().find(is_lacking).map_or(Ok(()), |(which, _)| {
            let cause = format!("describes a table of {}, but there is none", which.name());
            Err(Error::invalid("the schema", cause))
        })
    }

    /// Opens the table of nodes, with the roles that the settings give.
    fn node_table(&mut self, path: &Path) -> Result<Annotated> {
        let (mut file, settings) = (self.open(path, Which::Nodes, None)?, self.settings);
        if file.table.columns.is_empty() {
            return Err(file.table.error("has no rows"));
        }
        self.meet(&file);
        self.check_not_swapped(&file.table)?;
        file.assign(Role::Id, "id", settings.id.as_slice())?;
        self.nodes.is_id_given = file.only(Role::Id).is_some();
        if self.request.reads_labels {
            let is_here = settings.label.iter().all(|name| file.table.find(name).is_some());
            if self.files.labels.is_none() || is_here {
                file.assign(Role::Label, "label", &settings.label)?;
            }
            file.assign(Role::Split, "split_column", settings.split_column.as_slice())?;
            mark_split_columns(&mut file, Role::Split)?;
        }
        self.check_trained(&file).map(|()| file)
    }

    /// Refuses a table of `nodes` that lacks a column, where the table of edges has all that it needs.
    fn check_not_swapped(&self, nodes: &Table) -> Result<()> {
        let needed = match self.trained {
            Some(trained) => Vec::from_iter(trained.columns.iter().map(|column| &column.name)),
            None => {
                Vec::from_iter(self.settings.label.iter().filter(|_| self.files.labels.is_none()))
            }
        };
        let Some(lacking) =
            needed.iter().find(|name| **name != "none" && nodes.find(name).is_none())
        else {
            return Ok(());
        };
        let hints = Hints { names: self.known_names(Which::Nodes), ..Default::default() };
        match Table::open(&self.files.edges, &hints, &self.options) {
            Ok(edges) if edges.has_header() && needed.iter().all(|name| edges.find(name).is_some()) => {
                Err(nodes.error(format!(
                    "has no column {}, but {} has; swap edges= and nodes= if that is the table of nodes",
                    quoted(lacking),
                    edges.name()
                )))
            }
            _ => Ok(()),
        }
    }

    /// Lists the nodes, gives each column its role and kind, and reads the labels.
    fn inputs(&mut self, nodes: Option<Annotated>, edges: &mut Unjoined) -> Result<Inputs> {
        let files = self.files;
        let mut nodes = nodes.map(|file| self.rows_of(file, edges)).transpose()?;
        let path =
            files.features.as_deref().filter(|_| self.trained.is_none_or(|it| it.file.is_some()));
        let mut lister = None;
        if let Some(path) = path.filter(|_| nodes.is_none()) {
            lister = Some(self.extra(path, edges)?);
        }

        // The names of the labels' columns are those of no features.
        let has_own_labels = nodes.as_ref().is_some_and(|it| it.file.is_settled(Role::Label));
        let labels =
            files.labels.as_deref().filter(|_| self.request.reads_labels && !has_own_labels);
        let labels = labels.map(|path| self.label_file(path, edges)).transpose()?;
        let mut forbidden =
            HashSet::from_iter(labels.iter().flat_map(|(file, _)| forbidden_names(file)));
        let mut profiles = Vec::new();
        if let Some(table) = &mut nodes {
            let has_labels = self.request.reads_labels && labels.is_none();
            profiles = self.survey(table, has_labels, &mut forbidden)?;
        }

        let mut extra = match lister {
            None => path.map(|path| self.extra(path, edges)).transpose()?,
            lister => lister,
        };
        if let Some(Extra::Table(Surveyed { table, profiles })) = &mut extra {
            *profiles = self.survey(table, false, &mut forbidden)?;
        }

        let targets = match (labels, &mut nodes) {
            (Some((file, profiles)), _) => {
                let mut table = self.matched(file, edges)?;
                self.check_label_rows(&table)?;
                self.settle_conventions(&mut table.file, &profiles)?;
                let targets = self.read_labels(&mut table, &profiles)?;
                self.record(&table.file);
                targets
            }
            (None, Some(table)) if self.request.reads_labels => {
                self.read_labels(table, &profiles)?
            }
            (None, _) => None,
        };
        Ok(Inputs { nodes: nodes.map(|table| Surveyed { table, profiles }), extra, targets })
    }

    /// Finds the column of ids, and then each row's node.
    fn rows_of(&mut self, mut file: Annotated, edges: &mut Unjoined) -> Result<NodeTable> {
        self.find_id(&mut file, edges)?;
        self.matched(file, edges)
    }

    fn find_id(
        &mut self,
        file: &mut Annotated,
        Unjoined { edges, names }: &mut Unjoined,
    ) -> Result<()> {
        if self.nodes.len() > 0 {
            self.choose_id_beside(file)?;
        } else {
            if file.which != Which::Nodes {
                file.assign(Role::Id, "id", self.settings.id.as_slice())?;
                self.nodes.is_id_given = file.only(Role::Id).is_some();
            }
            let was_settled = file.is_settled(Role::Id);
            self.choose_id(file, &edges.file, names)?;
            // A model that knew nodes by their rows says nothing of a table that has ids.
            if self.trained.is_some()
                && !was_settled
                && file.only(Role::Id).is_some()
                && self.settings.first_row.is_none()
            {
                edges.file.nodes_by = edges.file.nodes_by.filter(|&it| it == NodesBy::Id);
            }
        }
        let index = file.table.index.filter(|&at| file.is_undecided(at));
        index.into_iter().for_each(|at| file.decide(at, Role::Ignore, "the labels of the rows"));
        Ok(())
    }

    fn matched(&mut self, file: Annotated, edges: &mut Unjoined) -> Result<NodeTable> {
        let lists_nodes = self.nodes.len() == 0;
        let Some(id) = file.only(Role::Id) else {
            let counts = RowCounts::of(&file)?;
            if lists_nodes {
                self.number_nodes(counts.nodes(&file), &file.table.path, edges)?;
            }
            return self.match_by_order(file, counts);
        };
        let table = self.match_by_id(file, id)?;
        if lists_nodes {
            self.settle_ends(edges)?;
        }
        Ok(table)
    }

    /// Lists so many nodes for a `file` without ids, numbered as the edges count them.
    fn number_nodes(
        &mut self,
        count: usize,
        file: &Path,
        Unjoined { edges, names }: &mut Unjoined,
    ) -> Result<()> {
        let ends = References::of(names.ids.list().iter(), &self.nodes);
        let was_by_id = self.trained.is_some() && edges.file.nodes_by == Some(NodesBy::Id);
        if was_by_id
            && self.settings.id.is_none()
            && self.description.nodes.with_role(Role::Id).next().is_some()
        {
            let cause = "has no column of ids, as the model's table had; set id=, or id=none if the edges name its rows";
            return Err(Error::invalid(file.display(), cause));
        }
        let first = self.first_row(&edges.file.table, ends, count, edges.file.nodes_by)?;
        edges.file.nodes_by = Some(NodesBy::ROWS[first]);
        self.description.edges.nodes_by = edges.file.nodes_by;
        self.nodes.number(first, count, file)
    }

    /// Tells whether the edges have the ids of the nodes that were just listed, or their rows.
    fn settle_ends(&mut self, Unjoined { edges, names }: &mut Unjoined) -> Result<()> {
        let ends = References::of(names.ids.list().iter(), &self.nodes);
        let nodes_by = self.nodes_by(&edges.file.table, ends, edges.file.nodes_by)?;
        if let Some(how) = nodes_by.phrase() {
            let reason = format!("{how}, and not by the ids in {}", self.nodes.origin);
            self.report.note(edges.file.table.name(), reason);
        }
        edges.file.nodes_by = Some(nodes_by);
        self.description.edges.nodes_by = Some(nodes_by);
        Ok(())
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
            let split = self.settings.split_column.iter().filter(|_| file.table.has_header());
            let split =
                split.filter_map(|name| file.table.find(name)).find(|&at| file.is_undecided(at));
            split.into_iter().for_each(|at| file.decide(at, Role::Ignore, "a split, by its name"));
            mark_split_columns(&mut file, Role::Ignore)?;
            self.check_trained(&file)?;
            return Ok(Extra::Table(Surveyed {
                table: self.rows_of(file, edges)?,
                profiles: Vec::new(),
            }));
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
        file.assign(Role::Label, "label", &self.settings.label)?;
        self.find_id(&mut file, edges)?;
        let columns = usable(&file, true);
        let rows = |columns: &[usize], visit: &mut dyn FnMut(&Row) -> Result<()>| {
            file.table.each(columns, |row| if row.is_blank { Ok(()) } else { visit(row) })
        };
        let profiles = Vec::from_iter(columns.iter().copied().zip(Profile::of(&rows, &columns)?));
        self.choose_labels(&mut file, &profiles)?;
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
            self.assign_features(&mut table.file)?;
        }
        let may_choose = has_labels && !table.file.is_settled(Role::Label);
        let has_all_features =
            self.trained.is_some() || self.files.lists_features && table.file.which == Which::Nodes;
        let mut columns = usable(&table.file, has_labels);
        columns.retain(|&at| may_choose || !has_all_features || !table.file.is_undecided(at));
        let is_long = self.description.task == Some(Task::Multilabel);
        if !is_long {
            self.check_repeats(
                table,
                &[&columns[..], &table.file.with_role(Role::Split)].concat(),
            )?;
        }

        let profiles = self.profiles(table, &columns)?;
        if has_labels {
            self.choose_labels(&mut table.file, &profiles)?;
            forbidden.extend(forbidden_names(&table.file));
        }
        self.choose_features(table, &profiles, forbidden)?;
        if is_long {
            self.check_repeats(
                table,
                &[Role::Feature, Role::Split].map(|it| table.file.with_role(it)).concat(),
            )?;
        }
        self.settle_conventions(&mut table.file, &profiles)?;
        // Where nothing but the edges is known of any node, an edge may bring new ones.
        self.nodes.is_open &= table.file.only(Role::Feature).is_none();
        Ok(profiles)
    }

    /// Only with several labels may a node have a row for each.
    fn check_label_rows(&mut self, table: &NodeTable) -> Result<()> {
        let is_long = self.description.task == Some(Task::Multilabel);
        self.check_repeats(
            table,
            &if is_long { Vec::new() } else { table.file.with_role(Role::Label) },
        )
    }

    /// The edges, and the node of each of their ends, unless that is the end itself.
    fn join_edges(
        &mut self,
        Unjoined { mut edges, names }: Unjoined,
    ) -> Result<(EdgeList, Option<Vec<u32>>)> {
        let ends = match self.nodes.len() {
            0 => {
                check_nodes(names.len()).map_err(|cause| edges.file.table.error(cause))?;
                (self.nodes.ids, edges.file.nodes_by) = (names.ids, Some(NodesBy::Id));
                None
            }
            _ => Some(self.find_ends(&edges, &names.ids.into_list())?),
        };
        self.record(&edges.file);
        Ok((edges.list, ends))
    }

    /// The split, and any file that gives it.
    fn split(&mut self, inputs: &Inputs) -> Result<(Option<Split>, Option<String>)> {
        if !self.request.reads_labels {
            return Ok((None, None));
        }
        let (given, file) = self.given_split(inputs.nodes.as_ref().map(|it| &it.table))?.unzip();
        Ok(match inputs.targets.as_ref().filter(|_| !self.is_first_release()) {
            Some(labels) => (Some(self.complete_split(given, labels)), file),
            None => (given, file),
        })
    }

    /// Fits what is not fitted on the training rows, and encodes the features.
    fn encode_all(
        &mut self,
        inputs: &mut Inputs,
        split: Option<&Split>,
    ) -> Result<(Schema, Vec<Part>)> {
        let (trained, uses) = (self.trained, Use::of_nodes(self.nodes.len(), split));
        if let Some(targets) = &mut inputs.targets {
            targets.scale(&uses, trained.and_then(|it| it.labels.as_ref()));
        }

        let (mut schema, mut parts) = (trained.cloned().unwrap_or_default(), Vec::new());
        if let Some(Surveyed { table, profiles }) = &inputs.nodes {
            schema.columns = self.fitted(table, profiles, &uses)?;
            parts.extend(self.encode(table, &schema.columns)?);
            self.record(&table.file);
        }
        let extra = match inputs.extra.take() {
            Some(Extra::Table(Surveyed { table, profiles })) => {
                let columns = self.fitted(&table, &profiles, &uses)?;
                self.record(&table.file);
                self.encode(&table, &columns)?.map(|part| (part, FeatureFile::Table { columns }))
            }
            Some(Extra::Other(part, found)) => Some((part, found)),
            None => None,
        };
        if let Some(((part, found), path)) = extra.zip(self.files.features.as_ref()) {
            let known = part.row_of_node.iter().filter(|&&row| row != NONE).count();
            if let missing @ 1.. = self.nodes.len() - known {
                let name = path.file_name().unwrap_or_default().display();
                self.report.warn(name, format!("has nothing for {missing} nodes, which get zeros"));
            }
            schema.file = Some(found);
            parts.push(part);
        }
        check_width(schema.width().max(1))
            .map_err(|cause| Error::invalid("the features", cause))?;

        self.description.repeats.get_or_insert(Repeats::Sum);
        if self.request.reads_labels {
            schema.labels = inputs.targets.as_ref().map(|targets| targets.encoding.clone());
            schema.tables = self.description.clone();
        }
        Ok((schema, parts))
    }

    /// The nodes in the order of their ids, and each node's place in that.
    fn order(&self) -> (Vec<u32>, Vec<u32>) {
        let order = match self.is_first_release() {
            true => (0..self.nodes.len() as u32).collect(),
            false => self.nodes.ids.list().sorted(),
        };
        let mut ranks = vec![0; order.len()];
        order.iter().zip(0..).for_each(|(&node, rank)| ranks[node as usize] = rank);
        (order, ranks)
    }

    /// Renumbers the nodes in their `order`, cleans the edges, and joins the features.
    fn content(
        self,
        (mut list, ends): (EdgeList, Option<Vec<u32>>),
        (mut schema, parts): (Schema, Vec<Part>),
        [order, mut ranks]: [Vec<u32>; 2],
        home: Home,
    ) -> Result<Content> {
        let Self { nodes, mut report, description, request, room, .. } = self;
        let ids = nodes.ids.into_list();
        let of_ends =
            ends.map(|ends| Vec::from_iter(ends.into_iter().map(|node| ranks[node as usize])));
        let of_end = of_ends.as_ref().unwrap_or(&ranks);
        list.ids.update(|end| of_end[end as usize])?;
        drop(of_ends);

        let cleaning = Cleaning { repeats: description.repeats, ..request.cleaning };
        let mut cleaned = clean(ids.len(), list, cleaning, home, room)?;
        let features = match parts.is_empty() {
            true => from_neighbours(
                &mut cleaned,
                ranks.iter().copied().zip(ids.iter()),
                &mut schema,
                home,
                room,
            )?,
            false => join(&parts, &order, home, room)?,
        };
        cleaned.notes.splice(..0, report.notes.drain(..));
        if ranks.is_sorted() {
            ranks = Vec::new();
        }
        let ids = ids.stored(ranks, home, room)?;
        let content = Content::new(cleaned, Some(features))?.with_names(Some(ids), schema)?;
        Ok(content.with_remarks(report.remarks))
    }
}
