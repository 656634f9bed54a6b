//! Moving single nodes between parts, to lower the cut and to even out the sizes.
//!
//! A full part would keep out the nodes that gain most by joining it. So a pass may overfill a
//! part, which then sheds the nodes that lose least by leaving (Maas, Gottesbüren and Sanders 2024).

use super::Rows;
use super::tally::Tally;
use crate::base::{Random, Result};

const PASSES: usize = 6;

/// Leaves no part more than 5% above the mean, rounded up, and empties none.
///
/// A node that moves joins the cluster of a neighbour in its new part.
pub(super) fn refine(
    graph: &impl Rows,
    parts: usize,
    part_of: &mut [u32],
    cluster_of: &mut [u32],
    random: &mut Random,
) -> Result<()> {
    let nodes = graph.nodes();
    let mean = nodes.div_ceil(parts);
    let least = mean.div_ceil(2);
    let most = mean + mean / 20;
    let mut sizes = vec![0; parts];
    part_of.iter().for_each(|&part| sizes[part as usize] += 1);
    let mut tally = Tally::new(parts);
    let mut exits = vec![Exit::default(); nodes];
    let (mut last, mut cut) = (false, 0);
    for pass in 1..=PASSES {
        last |= pass == PASSES;
        let brim = if last { most } else { most + mean / 10 };
        let mut gain = 0;
        graph.scan(|node, neighbours, weights| {
            // A node so deep in its part is not worth the cache misses of another look.
            if exits[node].loss as usize > neighbours.len().div_ceil(2) {
                return;
            }
            tally.count(node, neighbours, weights, part_of);
            let destination = part_of[node];
            let salt = random.word();
            let best = tally.best(salt, |to| to != destination && sizes[to as usize] < brim);
            // Moves that gain nothing let a boundary drift to where others do.
            let worthwhile = |&to: &u32| {
                (tally.of(to), sizes[destination as usize])
                    > (tally.of(destination), sizes[to as usize] + 1)
            };
            if let Some(to) =
                best.filter(|to| worthwhile(to) && sizes[destination as usize] > least)
            {
                gain += u64::from(tally.of(to) - tally.of(destination));
                sizes[destination as usize] -= 1;
                sizes[to as usize] += 1;
                if let Some(&friend) = neighbours.iter().find(|&&n| part_of[n as usize] == to) {
                    cluster_of[node] = cluster_of[friend as usize];
                }
                part_of[node] = to;
            }
            let destination = part_of[node];
            if pass == 1 {
                cut += neighbours.len() as u64 - u64::from(tally.of(destination));
            }
            let to = tally.best(salt, |to| to != destination && sizes[to as usize] < most);
            let loss = tally.of(destination).saturating_sub(to.map_or(0, |to| tally.of(to)));
            exits[node] = Exit { loss, to: to.unwrap_or(destination) };
        })?;
        let shed = shed(&mut exits, part_of, &mut sizes, most);
        if last {
            break;
        }
        // `cut` counts each edge from both ends, so this is a gain of under 0.5%.
        last = gain.saturating_sub(shed) * 400 <= cut;
    }
    Ok(())
}

/// Where a node would go if it had to leave its part, and how many more edges that would cut.
#[derive(Clone, Copy, Default)]
struct Exit {
    loss: u32,
    to: u32,
}

/// Brings every part down to `most` nodes, and returns the expected loss.
fn shed(exits: &mut [Exit], part_of: &mut [u32], sizes: &mut [usize], most: usize) -> u64 {
    let crowded = (0..exits.len()).filter(|&node| sizes[part_of[node] as usize] > most);
    let mut crowded: Vec<_> = crowded.map(|node| (exits[node].loss, node as u32)).collect();
    crowded.sort_unstable();
    let mut by_size: Vec<usize> = (0..sizes.len()).collect();
    by_size.sort_by_key(|&part| sizes[part]);
    let (mut spare, mut total) = (0, 0);
    for (_, node) in crowded {
        let destination = part_of[node as usize] as usize;
        if sizes[destination] > most {
            let Exit { loss, to } = std::mem::take(&mut exits[node as usize]);
            // While one part is above the mean, another is below it.
            while sizes[by_size[spare]] >= most {
                spare += 1;
            }
            let to = if sizes[to as usize] < most { to as usize } else { by_size[spare] };
            sizes[destination] -= 1;
            sizes[to] += 1;
            part_of[node as usize] = to as u32;
            total += u64::from(loss);
        }
    }
    total
}
