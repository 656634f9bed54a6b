//! GraphSAINT's layout (Zeng et al. 2020), which Flickr, Yelp and Reddit have.

use std::path::Path;

use serde::Deserialize;

use super::scipy::Matrix;
use super::{Target, labels, split};
use crate::base::quoted;
use crate::base::{Error, Result};
use crate::dataset::Imported;
use crate::source::{Store, json, read_matrix};
use crate::text::whole_number;

/// The features may be missing.
pub(super) const FILES: [&str; 4] = ["adj_full.npz", "feats.npy", "class_map.json", "role.json"];

#[derive(Deserialize)]
#[serde(untagged, expecting = "a class, or a list of zeros and ones")]
enum Label {
    Class(f32),
    Several(Vec<f32>),
}

#[derive(Deserialize)]
struct Roles {
    tr: Vec<u32>,
    va: Vec<u32>,
    te: Vec<u32>,
}

pub(super) fn read(folder: &Path, target: Target) -> Result<Imported> {
    let [adjacency, feats, class_map, role] = &FILES.map(|name| folder.join(name));
    let (nodes, edges) =
        Matrix::open(&mut Store::archive(adjacency)?, "", target)?.edges(true, target)?;
    let mut values = Vec::new();
    json::each(class_map, "the label of each node", |id, label| {
        let row = match &label {
            Label::Class(class) => std::slice::from_ref(class),
            Label::Several(row) => row,
        };
        if values.is_empty() {
            target.check_budget(4 * (nodes * row.len()) as u64, class_map)?;
            values.resize(nodes * row.len(), f32::NAN);
        }
        match id
            .and_then(whole_number)
            .filter(|&node| node < nodes && values.len() == nodes * row.len())
        {
            Some(node) => {
                values[node * row.len()..][..row.len()].copy_from_slice(row);
                Ok(())
            }
            None => {
                let cause = format!(
                    "{} is not one of {nodes} nodes, or its label is not like the first",
                    quoted(id.unwrap_or_default())
                );
                Err(Error::invalid(class_map.display(), cause))
            }
        }
    })?;
    let Roles { tr, va, te } = json::read(role, "the lists of nodes tr, va and te")?;
    let labels = labels(nodes, values, vec![split([tr, va, te])], [class_map, role])?;
    let features = feats
        .exists()
        .then(|| read_matrix(feats, target.destination, target.budget))
        .transpose()?;
    Ok((target.content(nodes, edges, features.map(|rows| (rows, &**feats)))?, labels))
}
