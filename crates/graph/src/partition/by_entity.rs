//! Parts for a database with times: each entity stays with its rows and its questions.
//!
//! All edges of a past then lie within one part, and finding that takes one pass and one sort.

use rayon::prelude::*;

use super::Partition;
use crate::base::{Result, mix};
use crate::dataset::Dataset;
use crate::schema::{DatabaseSchema, Link, Past};

/// With fewer, the ends of the parts would cut many pasts.
const ENTITIES_IN_PART: usize = 16;

/// For a type of node: the type that is one step nearer to the entity, and the tag of the edges from there.
type Step = Option<(usize, u32)>;

/// `None` unless most nodes belong to one of many entities.
pub(super) fn partition(data: &Dataset, parts: usize) -> Result<Option<Partition>> {
    let bounds = data.type_bounds();
    let count = |of: usize| (bounds[of + 1] - bounds[of]) as usize;
    let Some((entity, steps)) = data.schema.database.as_ref().and_then(|it| steps(it, count))
    else {
        return Ok(None);
    };
    let owned: usize = (0..steps.len()).filter(|&at| steps[at].is_some()).map(count).sum();
    if 2 * owned < data.nodes() || count(entity) < ENTITIES_IN_PART * parts {
        return Ok(None);
    }

    let mut nearer = Vec::from_iter(0..data.nodes() as u32);
    data.edges.scan(|band| {
        for node in band.rows() {
            let Some((source, tag)) = steps[bounds.partition_point(|&it| it as usize <= node) - 1]
            else {
                continue;
            };
            let leads_on = |&at: &usize| {
                (bounds[source]..bounds[source + 1]).contains(&band.columns[at])
                    && band.value(at) as u32 & tag != 0
            };
            band.span(node)
                .find(leads_on)
                .into_iter()
                .for_each(|at| nearer[node] = band.columns[at]);
        }
        Ok(())
    })?;
    // Entities are in the order of their times, and a batch needs some of every age.
    let key = |node: u32| {
        let owner = steps.iter().flatten().fold(node, |at, _| nearer[at as usize]);
        mix(owner.into()) << 32 | u64::from(node)
    };
    let mut keys: Vec<u64> = (0..data.nodes() as u32).into_par_iter().map(key).collect();
    keys.par_sort_unstable();
    Ok(Some(Partition::even(keys.into_iter().map(|key| key as u32).collect(), parts)))
}

/// The type with the largest `count` among those that have a past, and each type's step toward it.
fn steps(schema: &DatabaseSchema, count: impl Fn(usize) -> usize) -> Option<(usize, Vec<Step>)> {
    let relations = &schema.types.relations;
    let relation =
        |hop| schema.links.iter().position(|link| matches!(link, Link::Parent(own) if own == hop));
    let pasts = Vec::from_iter(schema.links.iter().filter_map(|link| match link {
        Link::Latest(past, 1) => Some((relations[relation(&past.entity)?].source, past)),
        _ => None,
    }));
    let entity = pasts.iter().map(|it| it.0).max_by_key(|&at| count(at))?;
    let mut steps = vec![None; schema.types.names.len()];
    for (_, Past { entity: last, path }) in pasts.into_iter().filter(|it| it.0 == entity) {
        for at in path
            .iter()
            .chain([last])
            .filter_map(relation)
            .filter(|&at| relations[at].target != entity)
        {
            steps[relations[at].target].get_or_insert((relations[at].source, schema.types.tag(at)));
        }
    }
    Some((entity, steps))
}
