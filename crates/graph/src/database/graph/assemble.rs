//! Making the graph that a schema describes. The types follow each other, and each has its own features.

use super::derived::{Dates, TypeRows, finish_row};
use super::links::Linker;
use crate::base::{Destination, MemoryBudget, Progress, Result};
use crate::columns::{Part, Use};
use crate::database::questions::QUESTIONS;
use crate::database::structure::instants;
use crate::database::table::Reading;
use crate::dataset::{Census, Cleaned, EDGES, TableFacts};
use crate::matrix::{
    Entries, FeatureRows, FeatureWriter, Normalization, Repeats, Scaling, SparseRows, check_width,
    sort,
};
use crate::schema::{DatabaseSchema, Derived, LATEST, Link, Schema};

/// The most rows that a type's scaling is measured on, and the values that are made at a time.
const SAMPLE: usize = 1 << 14;
const BAND: usize = 1 << 18;
/// A node's key and time, its offsets in the features and twice in the edges, and its share of a band and of the ids.
const NODE_BYTES: usize = 68;

/// All relations' edges, with the tag of each.
struct Edges<'a> {
    linker: &'a Linker<'a>,
    schema: &'a DatabaseSchema,
    bounds: &'a [u32],
}

impl Entries for Edges<'_> {
    fn each(&self, mut visit: impl FnMut(u32, u32, f32) -> Result<()>) -> Result<()> {
        let types = &self.schema.types;
        for (at, (link, relation)) in
            Progress::pass(self.schema.links.iter().zip(&types.relations).enumerate())
        {
            let [sources, targets] = [relation.source, relation.target].map(|it| self.bounds[it]);
            let mut push = |source: usize, target: usize, tag: u32| {
                visit(targets + target as u32, sources + source as u32, tag as f32)
            };
            let tag = types.tag(at);
            match link {
                // The relations of a past follow each other, and each holds those before it.
                Link::Latest(past, 1) => {
                    self.linker.each_latest(past, |source, target, rank| {
                        push(
                            source,
                            target,
                            (tag << LATEST.len())
                                - (tag << LATEST.partition_point(|&count| count <= rank)),
                        )
                    })?
                }
                Link::Latest(..) => {}
                other => self.linker.each(other, |source, target| push(source, target, tag))?,
            }
        }
        Ok(())
    }
}

impl<'a> Reading<'a> {
    /// Encodes the columns of each type. With a model, `trained` has a schema for each table.
    pub fn encode(
        &mut self,
        schema: &DatabaseSchema,
        trained: &dyn Fn(&str) -> Option<&'a Schema>,
    ) -> Result<Vec<Option<Part>>> {
        let mut parts: Vec<Option<Part>> = self.tables.0.iter().map(|_| None).collect();
        let mut room = self.reader.budget.bytes as u64 / 8;
        for (name, features) in schema.types.names.iter().zip(&schema.features) {
            // Questions have no columns, and a server has none of them yet.
            if name == QUESTIONS {
                continue;
            }
            let at = self.tables.require(name, "the model")?;
            let table = &mut self.tables[at];
            self.reader.trained = trained(name);
            if self.reader.trained.is_some() {
                self.reader.settle_conventions(&mut table.rows.file, &table.profiles)?;
            }
            parts[at] =
                self.reader.encode(&table.rows, &features.columns)?.filter(|_| table.len() > 0);
            // Pasts and joins read a part all over, which is slow in a file.
            if let Some(part) = parts[at].as_mut().filter(|part| part.rows.bytes() <= room) {
                room -= part.rows.bytes();
                part.rows = part.rows.copied((Destination::Memory, ""), self.reader.budget)?;
            }
        }
        self.reader.trained = self.reader.request.schema;
        Ok(parts)
    }

    fn dates(&mut self, schema: &DatabaseSchema, tables: &[usize]) -> Result<Dates> {
        let mut all = Vec::new();
        for (&at, features) in tables.iter().zip(&schema.features) {
            for (_, derived) in &features.derived {
                let Derived::Age { of, column: Some(name) } = derived else { continue };
                let owner = of.as_ref().map_or(at, |hop| self.tables.follow(hop).1.table);
                let column = self.tables[owner].require(std::slice::from_ref(name), "the model")?;
                all.push((
                    owner,
                    name.clone(),
                    instants(&mut self.reader, &mut self.tables[owner], &column)?.0,
                ));
            }
        }
        Ok(all)
    }

    /// The [features](Self::features) and the edges.
    pub fn assemble(
        &mut self,
        schema: &mut DatabaseSchema,
        parts: Vec<Option<Part>>,
        uses: Option<&[Use]>,
        destination: Destination,
    ) -> Result<(FeatureRows, Cleaned, Census)> {
        let budget = self.reader.budget;
        let tables = self.type_tables(schema)?;
        let dates = self.dates(schema, &tables)?;
        let mut census = self.census(schema, &tables);
        for at in (0..census.tables.len()).filter(|&at| census.tables[at].is_of_edges) {
            let at = self.tables.require(&census.tables[at].name, "the model")?;
            self.tables[at].drop_repeated_pairs();
        }
        self.tables.0.iter_mut().for_each(|table| table.rows.node_of_row = Vec::new());
        let nodes = census.bounds[tables.len()] as usize;

        let links = schema.links.clone();
        let linker = Linker::new(&self.tables, &links);
        let features = self.features(&linker, schema, (parts, &dates), uses, destination)?;

        census.edges = count_edges(&linker, &links)?;
        // The relations of one edge have different bits, so their sum has them all.
        let edges = Edges { linker: &linker, schema, bounds: &census.bounds };
        let (edges, _) = sort(edges, (nodes, true), Repeats::Sum, (destination, EDGES), budget)?;
        drop(linker);
        census.largest_degree = largest_degree(&edges)?;
        Ok((features, Cleaned { edges, directed: None, repeats: None, notes: Vec::new() }, census))
    }

    /// Those of all types. With the `uses` of the first type's nodes, the scaling is measured first.
    pub(super) fn features(
        &self,
        linker: &Linker,
        schema: &mut DatabaseSchema,
        (parts, dates): (Vec<Option<Part>>, &Dates),
        uses: Option<&[Use]>,
        destination: Destination,
    ) -> Result<FeatureRows> {
        let budget = self.reader.budget;
        let tables = self.type_tables(schema)?;
        let nodes = tables.iter().map(|&at| self.tables[at].len()).sum();
        check_width(schema.width())
            .map_err(|cause| self.error(format!("once encoded, {cause}")))?;
        budget.check_nodes(nodes, self.peak_bytes(schema, nodes), self.source)?;
        let mut writer = FeatureWriter::sparse([nodes, schema.width()], 0, destination, budget)?;
        let mut first = 0;
        let step = Progress::step("making the features", nodes as u64);
        for (&at, features) in tables.iter().zip(&mut schema.features) {
            let unscaled = features.clone();
            let rows = TypeRows::new(linker, at, &unscaled, &parts, dates)?;
            if let Some(uses) = uses {
                let is_fitted =
                    |node: &u32| at != tables[0] || uses.get(*node as usize) != Some(&Use::HeldOut);
                let fitted = self.tables[at].fitted_nodes;
                let sample =
                    (0..fitted as u32).step_by(fitted.div_ceil(SAMPLE).max(1)).filter(is_fitted);
                features.scaling =
                    measure(&rows, &Vec::from_iter(sample), features.width(), budget)?;
            }
            let filled =
                parts[at].as_ref().map_or(0, |part| part.rows.filled() as usize / part.rows.rows());
            let (count, band) = (self.tables[at].len(), (BAND / (filled + 32)).max(1));
            for start in (0..count).step_by(band) {
                let some = Vec::from_iter(start as u32..count.min(start + band) as u32);
                for mut row in rows.rows(&some)? {
                    finish_row(features, first, &mut row);
                    writer.push(&mut row)?;
                }
                step.advance(some.len() as u64);
            }
            first += features.width() as u32;
        }

        writer.finish()
    }

    fn type_tables(&self, schema: &DatabaseSchema) -> Result<Vec<usize>> {
        schema.types.names.iter().map(|name| self.tables.require(name, "the model")).collect()
    }

    /// What is held while the edges are sorted.
    fn peak_bytes(&self, schema: &DatabaseSchema, nodes: usize) -> usize {
        let references = self.tables.0.iter().map(|table| table.len() * table.references.len());
        let in_pasts = schema.links.iter().map(|link| match link {
            Link::Latest(past, 1) => self.tables.follow(&past.path[0]).0.len(),
            _ => 0,
        });
        NODE_BYTES * nodes + 4 * references.sum::<usize>() + 12 * in_pasts.sum::<usize>()
    }

    /// Without the numbers of edges.
    fn census(&self, schema: &DatabaseSchema, types: &[usize]) -> Census {
        let mut bounds = vec![0];
        types
            .iter()
            .for_each(|&at| bounds.push(bounds[bounds.len() - 1] + self.tables[at].len() as u32));
        let facts = self.tables.0.iter().map(|table| TableFacts {
            name: table.name.clone(),
            rows: table.rows.node_of_row.len(),
            is_of_edges: schema
                .links
                .iter()
                .any(|link| matches!(link, Link::Across(hop) if hop.table == table.name)),
            time: match table.time_from {
                Some(source) => Some(format!("from {}", self.tables[source].name)),
                None => Some(table.joined(&table.time)).filter(|columns| !columns.is_empty()),
            },
            references: table
                .references
                .iter()
                .map(|it| (table.joined(&it.columns), it.table))
                .collect(),
        });
        Census { bounds, edges: Vec::new(), largest_degree: 0, tables: facts.collect() }
    }
}

fn count_edges(linker: &Linker, links: &[Link]) -> Result<Vec<u64>> {
    let mut counts = vec![0; links.len()];
    for (at, link) in links.iter().enumerate() {
        match link {
            Link::Latest(past, 1) => linker.each_latest(past, |_, _, rank| {
                (at..).zip(LATEST).for_each(|(at, most)| counts[at] += u64::from(rank < most));
                Ok(())
            })?,
            Link::Latest(..) => {}
            other => linker.each(other, |_, _| {
                counts[at] += 1;
                Ok(())
            })?,
        }
    }
    Ok(counts)
}

fn largest_degree(edges: &SparseRows) -> Result<u64> {
    let mut degrees =
        Vec::from_iter(edges.offsets().windows(2).map(|ends| (ends[1] - ends[0]) as u32));
    edges.scan(|band| {
        band.rows()
            .flat_map(|node| band.row(node))
            .for_each(|&source| degrees[source as usize] += 1);
        Ok(())
    })?;
    Ok(degrees.into_iter().max().unwrap_or(0).into())
}

/// By the ranks of the values of some `nodes`.
fn measure(rows: &TypeRows, nodes: &[u32], width: usize, budget: &MemoryBudget) -> Result<Scaling> {
    if nodes.is_empty() {
        return Ok(Scaling::None);
    }
    let mut sample = FeatureWriter::sparse([nodes.len(), width], 0, Destination::Scratch, budget)?;
    for some in nodes.chunks(256) {
        rows.rows(some)?.iter_mut().try_for_each(|row| sample.push(row))?;
    }
    sample.finish()?.normalize(Normalization::Rank)
}
