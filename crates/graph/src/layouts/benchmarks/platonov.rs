//! The `.npz` files of the heterophilous graphs of Platonov et al. (2023).

use std::path::Path;

use super::{Target, labels, required, split};
use crate::base::Result;
use crate::dataset::{Imported, check_nodes};
use crate::layouts::read_edges;
use crate::source::{Store, read_features};

pub(super) fn read(file: &Path, target: Target) -> Result<Imported> {
    let store = &mut Store::archive(file)?;
    let x = required(store, "node_features")?;
    let nodes = x.matrix()?.0;
    check_nodes(nodes).map_err(|cause| x.error(cause))?;
    let features = read_features(x, target.destination, target.budget)?;
    let edges = read_edges(required(store, "edges")?, nodes, target.destination, target.budget)?;

    // A mask has a row for each split.
    let mut splits = Vec::new();
    for (set, name) in ["train_masks", "val_masks", "test_masks"].into_iter().enumerate() {
        let masks = required(store, name)?;
        let (count, columns) = masks.matrix()?;
        if columns != nodes || set > 0 && count != splits.len() {
            return Err(masks.misshapen(&format!("splits × {nodes}, as in the other masks")));
        }
        splits.resize(count, [const { Vec::new() }; 3]);
        masks.visit(|number, node, value| {
            splits[number][set].extend((value != 0.0).then_some(node as u32));
            Ok(())
        })?;
    }
    let classes = required(store, "node_labels")?.floats()?;
    let labels = labels(nodes, classes, splits.into_iter().map(split).collect(), [file; 2])?;
    Ok((target.content(nodes, edges, Some((features, file)))?, labels))
}
