//! From a database to the graph of one table of links. Its nodes are the rows that those join.

use super::open::Declared;
use super::table::{DbTable, Reading};
use crate::base::{Destination, Error, Result, Values, listed, quoted};
use crate::columns::{ColumnReader, DatabaseSettings};
use crate::dataset::{
    Cleaning, Content, EdgeWriter, GivenLabels, IdIndex, Imported, NONE, Pair, SOURCE, TARGET,
    clean,
};
use crate::links::{PairFile, RawLinks};
use crate::matrix::Repeats;
use crate::schema::{Ends, Hop, Schema};
use crate::text::names;

/// The most references from a link to one of its ends.
const LONGEST_PATH: usize = 3;

/// A row of the table of links: the rows that it joins, and its time.
type Row = (Pair, i64);

impl<'a> Reading<'a> {
    /// With a model, `of_table` has a schema for each table.
    pub(super) fn read_links(
        mut self,
        declared: &[Declared],
        of_table: &dyn Fn(&str) -> Option<&'a Schema>,
        destination: Destination,
    ) -> Result<Imported> {
        let ColumnReader { request, budget, .. } = self.reader;
        let (link, paths) = self.join_links(declared)?;
        let is_timed = self.read_link_times(&paths)?;
        let rows = self.link_rows(link, &paths);
        self.tables.0.iter_mut().for_each(|table| table.times = Vec::new());
        self.mark_structure(true);
        self.order_rows(None)?;

        let tables = paths.each_ref().map(|path| self.tables.follow(&path[path.len() - 1]).1.table);
        let ends = self.ends(&paths, tables);
        let types = &tables[..1 + usize::from(ends.two_types)];
        let firsts = [0, if ends.two_types { self.tables[tables[0]].len() as u32 } else { 0 }];
        let (ids, nodes) = self.end_ids(types, &ends, firsts)?;

        let mut list = EdgeWriter::new(false, destination, budget)?;
        for (pair, _) in &rows {
            let node = |end: usize| {
                firsts[end] + self.tables[tables[end]].rows.node_of_row[pair[end] as usize]
            };
            list.push([node(0), node(1)], None)?;
        }
        let times = is_timed.then(|| Values::Memory(rows.iter().map(|row| row.1).collect()));
        drop(rows);
        let files = self.held_files(&ends, &ids, &nodes)?;
        let path = &self.tables[link].table().path.clone();
        let raw = RawLinks {
            path,
            list: list.finish()?,
            times,
            files,
            is_directed: request.cleaning.directed,
        };
        let side = |node: u32| if node < firsts[1] { SOURCE } else { TARGET };
        let sides = (0..nodes.len() as u32).filter(|_| ends.two_types).map(side).collect();
        let (list, given) = raw.settle(sides, &mut self.reader.report, destination, budget)?;
        let cleaning = Cleaning {
            repeats: request.cleaning.repeats.or(Some(Repeats::Max)),
            ..request.cleaning
        };
        let mut cleaned = clean(nodes.len(), list, cleaning, destination, budget)?;

        let mut schema = request.schema.cloned().unwrap_or_default();
        let mut graph = schema.database.take().map_or_else(|| self.plan_ends(types), Ok)?;
        let features = self.end_features(&mut graph, of_table, destination)?;
        if request.schema.is_none() {
            self.describe();
            schema.tables = self.reader.description.clone();
        }
        schema.database = Some(graph);
        schema.ends = Some(ends);

        let mut report = self.reader.report;
        cleaned.notes.splice(..0, report.notes.drain(..));
        let ids = ids.into_list().stored(nodes, destination, budget)?;
        let content = Content::new(cleaned, Some(features))?.with_names(Some(ids), schema)?;
        let file = self.source.display().to_string();
        let labels = GivenLabels {
            values: Vec::new(),
            width: 0,
            splits: Vec::new(),
            labels_file: file.clone(),
            split_file: file,
        };
        Ok((content.with_links(Some(given)).with_remarks(report.remarks), labels))
    }

    /// Finds the keys and follows the references. Gives the table of links, and the way from it to each end.
    pub(super) fn join_links(&mut self, declared: &[Declared]) -> Result<(usize, [Vec<Hop>; 2])> {
        let DatabaseSettings { link, questions, ask, .. } = &self.reader.settings.database;
        let Some(name) = link else {
            let all = listed(self.tables.0.iter().map(|table| &table.name));
            return Err(self.error(format!(
                "is a database with the tables {all}; set link= to the one whose rows are the links. For a plain graph, set edges=FILE"
            )));
        };
        if questions.is_some() || ask.is_some() || !self.reader.settings.label.is_empty() {
            return Err(Error::invalid(
                "link",
                "says what to predict, so it does not go with label=, questions= or ask=",
            ));
        }
        let link = self.tables.require(name, "link")?;
        let indexes = self.choose_keys(declared)?;
        self.choose_references(declared, &indexes)?;
        self.keep_connected(link);
        for at in self.tables.used() {
            let matters = self.tables.referring_to(at).next().is_some();
            self.merge_repeats(at, &indexes[at], matters)?;
        }
        self.tables.used().into_iter().try_for_each(|at| self.link(at, &indexes))?;
        Ok((link, self.paths(link)?))
    }

    /// `source` and `target` each name a column of the `link` table, or a table that it leads to.
    fn paths(&self, link: usize) -> Result<[Vec<Hop>; 2]> {
        let table = &self.tables[link];
        let hop = |reference| vec![Hop { table: table.name.clone(), reference }];
        let columns = listed(table.references.iter().map(|it| table.joined(&it.columns)));
        let named = |setting: &str, name: &String| {
            let column = table.table().find_named(name).pop();
            let by_column = table
                .references
                .iter()
                .position(|it| column.is_some_and(|at| it.columns.contains(&at)));
            let by_table = || {
                self.tables
                    .paths_to(self.tables.find(name)?, LONGEST_PATH)
                    .into_iter()
                    .find(|path| path[0].table == table.name)
            };
            by_column.map(hop).or_else(by_table).ok_or_else(|| {
                let cause = format!("{} is no table that {} leads to, and none of its references, which are {columns}", quoted(name), table.name);
                Error::invalid(setting, cause)
            })
        };
        let settings = self.reader.settings;
        let source = settings.source.as_ref().map(|name| named("source", name)).transpose()?;
        let target = settings.target.as_ref().map(|name| named("target", name)).transpose()?;

        let mut left = Vec::from_iter(0..table.references.len());
        left.retain(|&at| source.iter().chain(&target).all(|path| path[0].reference != at));
        left.sort_by_key(|&at| table.references[at].columns[0]);
        if let [first, second] =
            &Vec::from_iter(left.iter().map(|&at| table.joined(&table.references[at].columns)))[..]
            && names::second_chooses(first, second)
        {
            left.reverse();
        }
        match (source, target, &left[..]) {
            (Some(source), Some(target), _) if source != target => Ok([source, target]),
            (Some(source), None, &[only]) => Ok([source, hop(only)]),
            (None, Some(target), &[only]) => Ok([hop(only), target]),
            (None, None, &[source, target]) => Ok([hop(source), hop(target)]),
            _ if table.references.len() < 2 => Err(table.table().error(format!(
                "has {} references, and a link needs two; set references={}.COLUMN:TABLE",
                table.references.len(),
                table.name
            ))),
            _ => Err(table.table().error(format!(
                "has the references {columns}; set source= and target= to two of them"
            ))),
        }
    }

    /// Reads the times of the tables on the `paths`, and says whether there are any.
    fn read_link_times(&mut self, paths: &[Vec<Hop>; 2]) -> Result<bool> {
        let mut tables = Vec::from_iter(paths.iter().flatten().map(|hop| self.tables.place(hop)));
        tables.sort_unstable();
        tables.dedup();
        for (at, error) in self.choose_times()? {
            if tables.contains(&at) {
                return Err(error);
            }
            self.tables[at].is_time_unclear = true;
        }
        tables.iter().try_for_each(|&at| self.read_own_times(at))?;
        self.tables.used().into_iter().for_each(|at| self.announce(at));
        Ok(self.tables.0.iter().any(DbTable::is_timed))
    }

    fn link_rows(&mut self, link: usize, paths: &[Vec<Hop>; 2]) -> Vec<Row> {
        let table = &self.tables[link];
        let kept = (0..table.len()).filter(|&row| table.rows.node_of_row[row] != NONE);
        let count = kept.clone().count();
        let [source, target] = paths.each_ref().map(|path| self.tables.walker(path));
        let joined = kept.filter_map(|row| source(row).zip(target(row)));
        let rows = Vec::from_iter(
            joined.map(|(from, to)| ([from.0 as u32, to.0 as u32], from.1.max(to.1))),
        );
        drop((source, target));
        if rows.len() < count {
            self.warn(
                link,
                format!("left out {} rows that lack an end, or their time", count - rows.len()),
            );
        }
        rows
    }

    fn ends(&mut self, paths: &[Vec<Hop>; 2], tables: [usize; 2]) -> Ends {
        let names = paths.each_ref().map(|path| {
            let (table, reference) = self.tables.follow(&path[path.len() - 1]);
            table.joined(&reference.columns)
        });
        let [sources, targets] = tables.map(|at| self.tables[at].name.clone());
        self.note(
            self.tables.place(&paths[0][0]),
            format!("its rows are links from {sources} to {targets}"),
        );
        let two_types = tables[0] != tables[1];
        // Keys of both tables may be any text, so each gets a prefix.
        let prefixes = [sources, targets]
            .map(|name| if two_types { format!("{name}:") } else { String::new() });
        Ends { names, prefixes, two_types }
    }

    /// The ids of the rows of these `tables`, and the node of each. `firsts` are each table's first node.
    fn end_ids(
        &self,
        tables: &[usize],
        ends: &Ends,
        firsts: [u32; 2],
    ) -> Result<(IdIndex, Vec<u32>)> {
        let mut all = IdIndex::new(self.reader.budget);
        let mut nodes = Vec::new();
        for (end, &at) in tables.iter().enumerate() {
            let (ids, own) = self.ids(at, false)?;
            ids.iter().for_each(|id| _ = all.add(&[&ends.prefixes[end], id].concat()));
            nodes.extend(own.into_iter().map(|node| firsts[end] + node));
        }
        Ok((all, nodes))
    }

    fn held_files(
        &self,
        ends: &Ends,
        ids: &IdIndex,
        nodes: &[u32],
    ) -> Result<[Option<Vec<Pair>>; 2]> {
        let ColumnReader { settings, options, budget, .. } = &self.reader;
        let find = |end: usize, id: &str| {
            Ok(ids.find(&[&ends.prefixes[end], id].concat()).map(|at| nodes[at as usize]))
        };
        let [val, test] = settings.held_edges.each_ref().map(|path| {
            let read = |path| {
                PairFile::open(path, 2, ends, &|id| ids.find(id).is_some(), options)?.edges(
                    &settings.ignore,
                    budget,
                    find,
                )
            };
            path.as_deref().map(read).transpose()
        });
        Ok([val?, test?])
    }
}
