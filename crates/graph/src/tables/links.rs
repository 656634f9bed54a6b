//! What reading tables adds where the edges are to be predicted.

use super::edge_features::{each_edge, profiles};
use super::edges::Edges;
use super::reading::Reading;
use crate::base::{Destination, Result, Values, quoted};
use crate::columns::{Annotated, Cases, mark_split_columns};
use crate::dataset::{Pair, SOURCE, TARGET};
use crate::links::{NO_TIME, PairFile, check_no_negatives};
use crate::schema::{ColumnKind, Ends, NodesBy, Profile, Role};
use crate::text::names;

/// The times that are gathered for one write.
const PIECE: usize = 1 << 14;

/// What the tables say of links, beside the edges. Nodes have the numbers of their rows.
pub(super) struct LinkTables {
    pub ends: Ends,
    pub nodes_by: NodesBy,
    pub times: Option<Values<i64>>,
    pub files: [Option<Vec<Pair>>; 2],
}

impl Reading<'_> {
    /// Labels and their split are no features, or embeddings would give them away.
    pub fn ignore_labels(&self, file: &mut Annotated) -> Result<()> {
        if !self.reader.request.for_links || self.reader.trained.is_some() {
            return Ok(());
        }
        let settings = self.reader.settings;
        let mut columns = file.with_role(Role::Label);
        columns.extend(file.with_role(Role::Split));
        columns.extend(
            settings
                .label
                .iter()
                .chain(&settings.split_column)
                .filter_map(|name| file.table.find(name)),
        );
        if settings.label.is_empty() {
            let is_listed = |at: &usize| {
                settings.features.iter().any(|name| file.table.find(name) == Some(*at))
            };
            columns.extend(
                file.named(names::LABELS)
                    .into_iter()
                    .filter(|at| !is_listed(at) && file.table.columns[*at].len() > 1),
            );
        }
        columns.into_iter().for_each(|at| file.decide(at, Role::Ignore, "links need no labels"));
        mark_split_columns(file, Role::Ignore)
    }

    /// Finds the column of times, and reads it.
    pub fn link_tables(&mut self, edges: &mut Edges) -> Result<LinkTables> {
        let file = &mut edges.file;
        check_no_negatives(&file.table, file.undecided().into_iter())?;
        if !file.is_settled(Role::Time) && self.reader.trained.is_none() {
            choose_time(file)?;
        }
        let names = [Role::Source, Role::Target]
            .map(|role| file.names[file.only(role).unwrap_or(0)].clone());
        let two_types = edges.prefixes.iter().any(|prefix| !prefix.is_empty());
        let ends = Ends { names, prefixes: edges.prefixes.clone(), two_types };
        let ends = self.reader.trained.and_then(|it| it.ends.clone()).unwrap_or(ends);
        let time = file.only(Role::Time).filter(|_| !self.reader.request.predicts);
        let times = time.map(|column| self.read_times(edges, column)).transpose()?;
        Ok(LinkTables { ends, nodes_by: NodesBy::Id, times, files: [None, None] })
    }

    fn read_times(
        &mut self,
        Edges { file, skipped, .. }: &mut Edges,
        column: usize,
    ) -> Result<Values<i64>> {
        let profiles = profiles(file, &[column])?;
        let orders = &profiles[0].1.orders;
        if !orders.is_empty() {
            self.reader.settle_orders(file, &[(column, orders)])?;
        }
        let parser = self.reader.parser(&file.specs[column]);
        let mut times = Values::new(Destination::Scratch, "", 0, self.reader.budget)?;
        let mut piece = Vec::new();
        let mut undated = Cases::default();
        each_edge(file, skipped, &[column], |row| {
            let time = parser.instant(&row.cell(0));
            if time.is_none() {
                undated.add(&row.cell(0).shown(), row.line);
            }
            piece.push(time.unwrap_or(NO_TIME));
            if piece.len() == PIECE { times.push(&std::mem::take(&mut piece)) } else { Ok(()) }
        })?;
        times.push(&piece)?;
        let name = file.quoted(column);
        self.reader.report.note(file.table.name(), format!("{name} is the time"));
        self.reader.report.warn_of(
            &file.table,
            "never holds out",
            &undated,
            "edges without a time",
        );
        Ok(times)
    }

    /// Once the nodes are known. Where they have no features, a held-out edge may bring new ones.
    pub fn read_held_edges(&mut self, links: &mut LinkTables) -> Result<()> {
        let LinkTables { ends, nodes_by, files, .. } = links;
        for (pairs, path) in files.iter_mut().zip(&self.files.settings.held_edges) {
            let Some(path) = path else { continue };
            let file =
                PairFile::open(path, 2, ends, &|id| self.nodes.is_id(id), &self.reader.options)?;
            self.meet_table(file.table());
            let nodes = &mut self.nodes;
            let known = nodes.len();
            *pairs = Some(file.edges(
                &self.reader.settings.ignore,
                self.reader.budget,
                |end, id| match (&*ends.prefixes[end], *nodes_by) {
                    ("", NodesBy::Id) => nodes.of(id, nodes.is_open, path),
                    ("", by_row) => Ok(by_row.node(id, nodes)),
                    (prefix, _) => nodes.of(&[prefix, id].concat(), true, path),
                },
            )?);
            if let Some(first) = self.nodes.ids.list().iter().nth(known) {
                let (count, first) = (self.nodes.len() - known, quoted(first));
                let cause = format!("{count} of its ids, such as {first}, are in no other edge");
                self.reader.report.warn(file.table().name(), cause);
            }
        }
        Ok(())
    }
}

fn choose_time(file: &mut Annotated) -> Result<()> {
    let open = Vec::from_iter(
        file.undecided().into_iter().filter(|&at| file.table.declared[at].refusal.is_none()),
    );
    let is_named = |at: usize| {
        let name = &file.table.columns[at];
        names::is_named_as_time(name) || ["year", "step", "t"].contains(&&*names::key(name))
    };
    let is_of_times = |(at, profile): &(usize, Profile)| {
        let is_dated =
            file.specs[*at].kind == Some(ColumnKind::Date) || profile.is_mostly(profile.dates);
        // `watch_time` is an amount, unless its numbers are as large as Unix times.
        let nouns = names::nouns(&file.table.columns[*at]);
        let says_when =
            nouns.last().is_some_and(|last| ["at", "date", "timestamp", "ts"].contains(&&**last));
        let is_plain = nouns.len() <= 1 || says_when || profile.is_mostly(profile.large);
        is_dated || is_named(*at) && is_plain && profile.is_mostly(profile.numbers)
    };
    let mut found =
        Vec::from_iter(profiles(file, &open)?.into_iter().filter(is_of_times).map(|it| it.0));
    let plain = file.named(names::TIMES);
    if found.iter().any(|at| plain.contains(at)) {
        found.retain(|at| plain.contains(at));
    }
    match found[..] {
        [] => {}
        [only] => file.decide(only, Role::Time, "its only column of times"),
        _ => {
            let list = file.table.list(found);
            return Err(file.table.error(format!(
                "any of {list} may say when an edge came to be; set time= to one, or time=none"
            )));
        }
    }
    Ok(())
}

/// Of each node, or none if there is one type. `seen` has the ends that each node is of any edge, and
/// `has_prefix` tells the nodes of a second type. Where it is `open`, ends that share no node are two types.
pub(super) fn sides(
    ends: &mut Ends,
    open: bool,
    seen: Vec<u8>,
    has_prefix: impl Fn(u32, &str) -> bool,
) -> Vec<u8> {
    ends.two_types |= open && !seen.contains(&(SOURCE | TARGET));
    let second = ends.prefixes.iter().position(|prefix| !prefix.is_empty());
    let of_node = |(node, seen): (u32, u8)| match second {
        Some(end) => 1 << if has_prefix(node, &ends.prefixes[end]) { end } else { 1 - end },
        None if seen == 0 => SOURCE,
        None => seen,
    };
    if ends.two_types { (0..).zip(seen).map(of_node).collect() } else { Vec::new() }
}
