//! The questions that `ask` has made, in the run's folder, for people to check.

use std::io;
use std::path::Path;

use halograph_graph::{Ids, LabelKind, Labels, ROLES, Split};

use crate::base::Result;
use crate::base::file::{as_text, write_atomically};
use crate::checkpoint::{Checkpoint, NodeKeys};

pub(super) const FILE_NAME: &str = "questions.csv";

pub(super) fn write(
    folder: &Path,
    keys: &NodeKeys,
    labels: &Labels,
    split: &Split,
    model: &Checkpoint,
) -> Result<()> {
    let (NodeKeys::Ids(ids), Some(encoding)) = (keys, &model.schema.labels) else { return Ok(()) };
    let label = |node: usize| match labels.task {
        LabelKind::Classes => encoding.names[labels.of_node[node] as usize].clone(),
        _ => {
            let scale = encoding.scales.first().copied().unwrap_or([0.0, 1.0]);
            let amount = model
                .task()
                .amount(labels.values[node].into(), scale)
                .unwrap_or(labels.values[node].into());
            // A label is kept in 32 bits, in units of the scale.
            let power = 10f64
                .powi(5 - amount.abs().max(scale[1]).max(scale[0].abs()).log10().floor() as i32);
            ((amount * power).round() / power + 0.0).to_string()
        }
    };
    write_atomically(&folder.join(FILE_NAME), |file| {
        let mut writer = csv::Writer::from_writer(file);
        writer.write_record(["id", "time", "label", "split"])?;
        for (place, id) in ids.iter().enumerate() {
            let id = id.map_err(io::Error::other)?;
            let (entity, time) = Ids::of_question(&id);
            let node = ids.node(place);
            let set = [&split.train, &split.val, &split.test]
                .iter()
                .position(|set| set.binary_search(&node).is_ok());
            writer.write_record([
                &*as_text(entity),
                time,
                &label(node as usize),
                set.map_or("", |set| ROLES[set]),
            ])?;
        }
        writer.flush()
    })
}
