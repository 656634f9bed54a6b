//! Which features a type gets beside those of its own columns.

use super::columns::Fit;
use super::links::Linker;
use crate::database::table::{DAY, Reading, UNDATED};
use crate::schema::{Column, Derived, Fitted, Hop, Link};

/// The most rows of a table that get a feature of their own.
const MOST_KEYS: usize = 1 << 14;
/// How often a row must be referred to for that, in a table without columns and in one with.
const LEAST_USES: [u32; 2] = [2, 32];
/// In days, with their names. One counts if the training rows have [`LEAST_TIMES`] times in it, and span a few.
const CYCLES: [(f64, &str); 3] = [(1.0, "day"), (7.0, "week"), (365.2425, "year")];
const LEAST_TIMES: usize = 100;
/// The most features of a past's rows that have means, and the widest category among those.
const MOST_MEANS: usize = 24;
const WIDEST_MEAN: usize = 8;
/// The most columns of a table that are joined to the rows of a past.
const MOST_JOINED: usize = 16;

/// With its name for people.
type Named = (String, Derived);

impl Reading<'_> {
    pub(super) fn derived(
        &self,
        at: usize,
        [target, entity]: [Option<usize>; 2],
        fits: &[Fit],
        links: &[Link],
    ) -> Vec<Named> {
        let table = &self.tables[at];
        let mut all = Vec::new();
        for link in links.iter().filter(|link| Linker::ends(&self.tables, link)[1] == at) {
            all.extend(match link {
                Link::Children(hop) | Link::Across(hop) => Some((
                    format!("(number of {} for {})", hop.table, table.name),
                    Derived::Count(link.clone()),
                )),
                Link::Latest(past, 1) => Some((
                    format!("(counts and ages of {})", self.past_name(past)),
                    Derived::Past(past.clone()),
                )),
                _ => None,
            });
        }
        let age = |of: Option<&Hop>, owner: usize, column: Option<usize>| {
            let owner = &self.tables[owner];
            let name =
                column.map_or(format!("(age of {})", owner.name), |it| owner.qualified(&[it]));
            (
                name,
                Derived::Age { of: of.cloned(), column: column.map(|it| owner.column(it).into()) },
            )
        };
        all.extend(
            fits[at]
                .dates
                .iter()
                .filter(|_| table.is_timed())
                .map(|&column| age(None, at, Some(column))),
        );
        if Some(at) == target && table.is_timed() {
            for (reference, foreign) in table.references.iter().enumerate() {
                let hop = &Hop { table: table.name.clone(), reference };
                let own = (!self.tables[foreign.table].time.is_empty()
                    && table.time_from != Some(foreign.table))
                .then_some(None);
                let columns =
                    own.into_iter().chain(fits[foreign.table].dates.iter().copied().map(Some));
                all.extend(columns.map(|column| age(Some(hop), foreign.table, column)));
            }
            all.extend(cycles(&table.times[..table.fitted_nodes]));
        }
        if Some(at) == target {
            let hop = Hop { table: table.name.clone(), reference: 0 };
            all.extend(entity.and_then(|_| self.joined(&hop, fits)));
            all.extend(links.iter().filter_map(|link| self.means(link, fits)));
        } else if Some(at) != entity {
            all.extend(self.keys(at, None, fits));
            // So one layer tells a question what its entity has bought, and not only how much.
            for hop in self.sideways(at, links) {
                let parent = self.tables.follow(&hop).1.table;
                let is_small = fits[parent].columns.len() <= MOST_JOINED
                    && fits[parent].columns.iter().all(|it| it.fitted.is_single());
                all.extend(self.joined(&hop, fits).filter(|_| is_small));
                all.extend(self.keys(parent, Some(hop), fits).filter(|_| {
                    ![target, entity].contains(&Some(parent)) && !fits[parent].is_lookup
                }));
            }
        }
        all
    }

    /// The references of a table with a past's rows, which lead to no entity of that past.
    fn sideways(&self, at: usize, links: &[Link]) -> Vec<Hop> {
        let starts = Vec::from_iter(links.iter().filter_map(|link| match link {
            Link::Latest(past, _) if self.tables.place(&past.path[0]) == at => Some(&past.path[0]),
            _ => None,
        }));
        let is_sideways = |hop: &Hop| {
            starts.iter().any(|start| start.table == hop.table) && !starts.contains(&hop)
        };
        links
            .iter()
            .filter_map(|link| match link {
                Link::Parent(hop) if is_sideways(hop) => Some(hop.clone()),
                _ => None,
            })
            .collect()
    }

    fn joined(&self, hop: &Hop, fits: &[Fit]) -> Option<Named> {
        let parent = self.tables.follow(hop).1.table;
        let name = &self.tables[parent].name;
        let columns = Vec::from_iter(
            fits[parent]
                .columns
                .iter()
                .map(|it| (format!("{name}.{}", it.name), it.fitted.width())),
        );
        (!columns.is_empty()).then(|| (name.clone(), Derived::Joined(hop.clone(), columns)))
    }

    /// Of the first relation of a past: its numbers come first, and then its small categories.
    fn means(&self, link: &Link, fits: &[Fit]) -> Option<Named> {
        let Link::Latest(past, 1) = link else { return None };
        let mut first = 0;
        let mut columns =
            Vec::from_iter(fits[self.tables.place(&past.path[0])].columns.iter().map(
                |Column { fitted, .. }| {
                    first += fitted.width() as u32;
                    (fitted, first - fitted.width() as u32..first)
                },
            ));
        columns.retain(|(fitted, features)| fitted.is_single() && features.len() <= WIDEST_MEAN);
        columns.sort_by_key(|it| matches!(it.0, Fitted::Category { .. }));
        let mut features = Vec::from_iter(columns.into_iter().flat_map(|it| it.1).take(MOST_MEANS));
        features.sort_unstable();
        let name = format!("(means of {})", self.past_name(past));
        (!features.is_empty()).then(|| (name, Derived::Means(past.clone(), features)))
    }

    fn keys(&self, at: usize, of: Option<Hop>, fits: &[Fit]) -> Option<Named> {
        let keys = self.frequent_keys(at, LEAST_USES[usize::from(!fits[at].columns.is_empty())]);
        (!keys.is_empty())
            .then(|| (format!("(which of {})", self.tables[at].name), Derived::Keys { of, keys }))
    }

    /// Those of the rows that are referred to at `least` so often. An event is never referred to again, so has none.
    pub(super) fn frequent_keys(&self, at: usize, least: u32) -> Vec<u64> {
        let table = &self.tables[at];
        let mut uses = vec![0u32; table.codes.len()];
        let mut is_lasting = !table.is_timed();
        for (_, child, reference) in
            self.tables.referring_to(at).filter(|_| !table.codes.is_empty())
        {
            for (row, parent) in
                (0..child.fitted_nodes).filter_map(|row| Some((row, reference.get(row)?)))
            {
                uses[parent] += 1;
                is_lasting = is_lasting
                    || child.time_of(row) > table.time_of(parent).saturating_add(90 * DAY);
            }
        }
        let mut frequent = Vec::from_iter(
            uses.into_iter().zip(&table.codes).filter(|it| is_lasting && it.0 >= least),
        );
        frequent.sort_unstable_by(|a, b| b.cmp(a));
        let mut keys = Vec::from_iter(frequent.into_iter().take(MOST_KEYS).map(|it| *it.1));
        keys.sort_unstable();
        keys
    }
}

/// Those that ascending `times` can teach.
fn cycles(times: &[i64]) -> impl Iterator<Item = Named> {
    let mut times = Vec::from_iter(times.iter().copied().filter(|&time| time != UNDATED));
    times.dedup();
    CYCLES.into_iter().filter_map(move |(days, name)| {
        let length = (days * DAY as f64) as i64;
        let varies = times.iter().any(|time| (time - times[0]) % length != 0);
        let is_taught =
            times.len() >= LEAST_TIMES && varies && times[times.len() - 1] - times[0] >= 3 * length;
        is_taught.then(|| (format!("(time of {name})"), Derived::Cycle(days)))
    })
}
