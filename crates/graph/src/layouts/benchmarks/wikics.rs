//! WikiCS (Mernyei and Cangea 2020). As in PyGAS, its stopping masks validate.

use std::path::Path;

use serde::Deserialize;

use super::{Target, labels, split};
use crate::base::{Error, Result};
use crate::dataset::{EdgeWriter, Imported, check_nodes, node_id};
use crate::matrix::{FeatureWriter, check_finite, check_width};
use crate::source::json;

#[derive(Deserialize)]
struct Data {
    features: Vec<Vec<f32>>,
    labels: Vec<f32>,
    /// Each node's targets.
    links: Vec<Vec<u32>>,
    train_masks: Vec<Vec<Flag>>,
    stopping_masks: Vec<Vec<Flag>>,
    test_mask: Vec<Flag>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "true or false")]
enum Flag {
    Bool(bool),
    Number(u8),
}

fn marked(mask: &[Flag]) -> Vec<u32> {
    let is_set = |flag: &Flag| matches!(flag, Flag::Bool(true) | Flag::Number(1..));
    (0..).zip(mask).filter(|(_, flag)| is_set(flag)).map(|(node, _)| node).collect()
}

pub(super) fn read(file: &Path, target: Target) -> Result<Imported> {
    let invalid = |cause: String| Error::invalid(file.display(), cause);
    target.check_budget(file.metadata().map_or(0, |metadata| metadata.len()), file)?;
    let data: Data = json::read(file, "the data set WikiCS")?;
    let nodes = data.features.len();
    let width = data.features.first().map_or(0, Vec::len);
    check_nodes(nodes).and(check_width(width)).map_err(invalid)?;
    if data.features.iter().any(|row| row.len() != width)
        || data.train_masks.len() != data.stopping_masks.len()
    {
        return Err(invalid("its rows of features, or its numbers of splits, differ".into()));
    }
    let mut features = FeatureWriter::new(
        [nodes, width],
        (nodes * width) as u64,
        target.destination,
        target.budget,
    )?;
    let mut entries = Vec::new();
    for (node, row) in data.features.into_iter().enumerate() {
        check_finite(&row, node * width, width).map_err(invalid)?;
        entries.extend((0..).zip(row));
        features.push(&mut entries)?;
    }
    let mut edges = EdgeWriter::new(false, target.destination, target.budget)?;
    let pairs =
        (0..).zip(&data.links).flat_map(|(from, all)| all.iter().map(move |&to| [from, to]));
    for (edge, ends @ [from, to]) in pairs.enumerate() {
        node_id(edge, from.max(to).into(), nodes).map_err(invalid)?;
        edges.push(ends, None)?;
    }
    let masks = data.train_masks.iter().zip(&data.stopping_masks);
    let splits =
        masks.map(|(train, val)| split([train, val, &data.test_mask].map(|mask| marked(mask))));
    let labels = labels(nodes, data.labels, splits.collect(), [file; 2])?;
    Ok((target.content(nodes, edges.finish()?, Some((features.finish()?, file)))?, labels))
}
