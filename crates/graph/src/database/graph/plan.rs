//! Which types and relations a database's graph has.

use super::columns::Fit;
use super::links::Linker;
use crate::base::{Cancellation, Error, Result, quoted};
use crate::columns::Use;
use crate::database::questions::QUESTIONS;
use crate::database::structure::instants;
use crate::database::table::{DAY, Reading, UNDATED};
use crate::matrix::Scaling;
use crate::schema::{
    DatabaseSchema, GraphTypes, Hop, LATEST, Link, MOST_RELATIONS, Past, Relation, Role,
    TypeFeatures,
};

/// The most pasts of the first type, and the most references on the way of one.
const MOST_PASTS: usize = 12;
const LONGEST_PATH: usize = 3;

impl Reading<'_> {
    /// For the rows of a `target` table, with these `uses`. Their scaling is still to be measured.
    pub fn plan(
        &mut self,
        target: Option<usize>,
        entity: Option<usize>,
        uses: &[Use],
    ) -> Result<DatabaseSchema> {
        let is_timed = target.is_some_and(|at| self.tables[at].is_timed());
        let mut fits =
            self.fit_columns(&Vec::from_iter(target.into_iter().chain(entity)), uses, is_timed)?;
        for (at, fit) in fits.iter_mut().enumerate() {
            self.drop_later_dates(at, &mut fit.dates)?;
        }
        let mut links = self.structural_links(&fits);
        links.extend(
            target.filter(|_| is_timed).map_or(Vec::new(), |target| self.pasts(target, &fits)),
        );
        let links = self.trained_links(links)?;

        // From the target outwards, so that the types which a layer needs come first.
        let is_nodes = |&at: &usize| !fits[at].is_of_edges && self.tables[at].len() > 0;
        let mut tables = target.map_or_else(
            || self.tables.used().into_iter().filter(is_nodes).collect(),
            |it| vec![it],
        );
        let mut relations = Vec::new();
        let mut kept = Vec::new();
        let mut next = 0;
        while let Some(&table) = tables.get(next) {
            for link in links.iter().filter(|link| Linker::ends(&self.tables, link)[1] == table) {
                let [from, _] = Linker::ends(&self.tables, link);
                tables.extend((!tables.contains(&from)).then_some(from));
                let source = tables.iter().position(|&it| it == from).unwrap_or_default();
                relations.push(Relation { name: self.link_name(link), source, target: next });
                kept.push(link.clone());
            }
            next += 1;
        }
        let names = tables.iter().map(|&at| self.tables[at].name.clone()).collect();
        let features = tables.iter().map(|&at| TypeFeatures {
            columns: fits[at].columns.clone(),
            derived: self.derived(at, [target, entity], &fits, &kept),
            scaling: Scaling::None,
        });
        let entity = entity.map(|at| self.tables[at].name.clone());
        let schema = DatabaseSchema {
            types: GraphTypes { names, relations },
            features: features.collect(),
            links: kept,
            entity,
            is_timed,
        };
        if !schema.is_sound() {
            return Err(self.error(format!("two of its tables are joined in more than {MOST_RELATIONS} ways, the limit; leave some references out with ignore=")));
        }
        Ok(schema)
    }

    /// Leaves out the `dates` that are often later than their row: those are filled in afterwards.
    fn drop_later_dates(&mut self, at: usize, dates: &mut Vec<usize>) -> Result<()> {
        let mut later = Vec::new();
        for &column in dates.iter() {
            let (values, _) = instants(&mut self.reader, &mut self.tables[at], &[column])?;
            let table = &self.tables[at];
            let first = table.time.is_empty().then(|| self.tables.first_referred(at));
            let limit = |row: usize| {
                first
                    .as_ref()
                    .map_or(table.time_of(row), |first| first[row].saturating_add(7 * DAY))
            };
            let filled =
                || values[..table.fitted_nodes].iter().enumerate().filter(|it| *it.1 != UNDATED);
            let is_later =
                50 * filled().filter(|&(row, &date)| date > limit(row)).count() > filled().count();
            later.extend((is_later && !table.rows.file.specs[column].known).then_some(column));
        }
        dates.retain(|column| !later.contains(column));
        for column in later {
            self.tables[at].rows.file.decide(column, Role::Ignore, "it is later than its row");
            let name = quoted(self.tables[at].column(column));
            self.warn(at, format!("ignored {name}, as its dates lie in the future of their rows; if they are known beforehand, give it known = true in the schema"));
        }
        Ok(())
    }

    /// A link each way for each reference. Nothing leads into a lookup table, which would be a hub, or out of a question.
    fn structural_links(&self, fits: &[Fit]) -> Vec<Link> {
        let mut links = Vec::new();
        for at in self.tables.used() {
            let table = &self.tables[at];
            for (reference, foreign) in table.references.iter().enumerate() {
                let hop = Hop { table: table.name.clone(), reference };
                let parent = &fits[foreign.table];
                if fits[at].is_of_edges {
                    links.extend(
                        (!fits[table.references[1 - reference].table].is_lookup)
                            .then_some(Link::Across(hop)),
                    );
                    continue;
                }
                let is_bare = parent.columns.is_empty()
                    && self.tables[foreign.table].references.is_empty()
                    && foreign.columns.len() == 1;
                links.extend((!parent.is_lookup || !is_bare).then(|| Link::Parent(hop.clone())));
                links.extend(
                    (!parent.is_lookup && table.name != QUESTIONS).then_some(Link::Children(hop)),
                );
            }
        }
        links
    }

    /// For each row that a row of the `target` refers to, the timed rows that belong to that.
    fn pasts(&self, target: usize, fits: &[Fit]) -> Vec<Link> {
        let mut pasts = Vec::new();
        for (reference, foreign) in self.tables[target].references.iter().enumerate() {
            let entity = Hop { table: self.tables[target].name.clone(), reference };
            let is_category =
                fits[foreign.table].is_lookup && fits[foreign.table].columns.is_empty();
            let is_timed = |path: &Vec<Hop>| {
                !is_category
                    && path[0].table != QUESTIONS
                    && self.tables.follow(&path[0]).0.is_timed()
            };
            let paths =
                self.tables.paths_to(foreign.table, LONGEST_PATH).into_iter().filter(is_timed);
            pasts.extend(paths.map(|path| Past { entity: entity.clone(), path }));
        }
        pasts.sort_by_key(|past| past.path.len());
        let mut kept = Vec::<Past>::new();
        for past in pasts {
            // Some relations are left for the references between the two tables.
            let alike = kept.iter().filter(|it| it.path[0].table == past.path[0].table).count();
            kept.extend(
                (kept.len() < MOST_PASTS && (alike + 2) * LATEST.len() <= MOST_RELATIONS)
                    .then_some(past),
            );
        }
        kept.iter().flat_map(|past| LATEST.map(|count| Link::Latest(past.clone(), count))).collect()
    }

    /// Those that have an edge in the training period. No others could learn their weights.
    fn trained_links(&self, links: Vec<Link>) -> Result<Vec<Link>> {
        let linker = Linker::new(&self.tables, &links);
        let mut trained = Vec::new();
        for link in &links {
            let fitted = self.tables[Linker::ends(&self.tables, link)[1]].fitted_nodes;
            // An error is the way out of a pass.
            let has_edge = linker
                .each(link, |_, target| if target < fitted { Err(Error::Stopped) } else { Ok(()) })
                .is_err();
            Cancellation::check()?;
            trained.extend(has_edge.then(|| link.clone()));
        }
        Ok(trained)
    }

    fn hop_name(&self, hop: &Hop) -> String {
        let (table, reference) = self.tables.follow(hop);
        table.qualified(&reference.columns)
    }

    pub(super) fn past_name(&self, Past { entity, path }: &Past) -> String {
        let (table, reference) = self.tables.follow(entity);
        let owner = if table.name == QUESTIONS {
            String::new()
        } else {
            format!(" with the same {}", table.joined(&reference.columns))
        };
        format!("{}{owner}", Vec::from_iter(path.iter().map(|hop| self.hop_name(hop))).join(" of "))
    }

    fn link_name(&self, link: &Link) -> String {
        match link {
            Link::Parent(hop) if hop.table == QUESTIONS => "entity".into(),
            Link::Parent(hop) => self.hop_name(hop),
            Link::Children(hop) => format!("reverse of {}", self.hop_name(hop)),
            Link::Across(hop) => format!(
                "{} through {}",
                self.tables.follow(hop).0.joined(&self.tables.follow(hop).1.columns),
                hop.table
            ),
            Link::Latest(past, count) => format!("last {count} of {}", self.past_name(past)),
        }
    }
}
