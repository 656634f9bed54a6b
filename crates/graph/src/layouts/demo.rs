//! A small graph of communities, whose features are too noisy to tell the classes without the edges.

use crate::base::{Random, RandomStream, Result};
use crate::dataset::{Cleaning, Content, GraphSize, Imported, Labels, Origin, Split, clean_pairs};
use crate::matrix::Features;

const NODES: usize = 3000;
const COMMUNITIES: usize = 30;
const CLASSES: usize = 6;
const WIDTH: usize = 32;
const EDGES_FROM_NODE: usize = 4;
/// Of every 100 edges, this many stay in their community, and the rest go anywhere.
const INSIDE_PERCENT: usize = 70;
/// The spread of the classes' centres, where the noise has a spread of 1.
const SIGNAL: f32 = 0.2;

pub(crate) fn graph_size() -> GraphSize {
    GraphSize {
        nodes: NODES,
        entries: (2 * NODES * EDGES_FROM_NODE) as u64,
        features: WIDTH,
        feature_bytes: (4 * NODES * WIDTH) as u64,
        splits: 1,
        origin: Origin::Parsed(0),
        ..GraphSize::default()
    }
}

pub(crate) fn generate(cleaning: Cleaning) -> Result<Imported> {
    let mut random = Random::new(0, RandomStream::Demo, 0);
    let community = |node: usize| node % COMMUNITIES;
    let class = |node: usize| community(node) % CLASSES;
    let centres: Vec<f32> = (0..CLASSES * WIDTH).map(|_| SIGNAL * random.noise()).collect();

    let mut edges = Vec::new();
    let mut values = Vec::new();
    for node in 0..NODES {
        values.extend(
            centres[class(node) * WIDTH..][..WIDTH].iter().map(|centre| centre + random.noise()),
        );
        for _ in 0..EDGES_FROM_NODE {
            let other = if random.below(100) < INSIDE_PERCENT {
                random.below(NODES / COMMUNITIES) * COMMUNITIES + community(node)
            } else {
                random.below(NODES)
            };
            if other != node {
                edges.push((other as u32, node as u32));
            }
        }
    }

    let tenths =
        |from: usize, to: usize| ((NODES * from / 10) as u32..(NODES * to / 10) as u32).collect();
    let split =
        Split { train: tenths(0, 2), val: tenths(2, 4), test: tenths(4, 10), notes: Vec::new() };
    let labels = Labels::new((0..NODES).map(|node| class(node) as u32).collect(), Some(split));
    let mut cleaned = clean_pairs(NODES, &edges, None, cleaning)?;
    // How the generator's own edges were cleaned is no news to anyone.
    cleaned.notes.clear();
    let features = Features::Dense { width: WIDTH, values };
    Ok((Content::new(cleaned, Some(features.into()))?, labels.into()))
}
