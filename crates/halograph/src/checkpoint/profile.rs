//! How each column was distributed in training, to notice when later data has drifted.

use halograph_graph::{Dataset, NamedColumn};
use serde::{Deserialize, Serialize};

use crate::base::Result;
use crate::formats::Metadata;

const ENTRY: &str = "profile";
/// Text and large vocabularies are not profiled, and nor are more features than this in all.
const MOST_FEATURES: usize = 1024;
/// A column has drifted if this share of the nodes has moved past some value, beyond chance.
const DRIFT: f64 = 0.15;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Profile {
    rows: usize,
    /// Some scaled features, each with its deciles and the share of the nodes up to each.
    features: Vec<(u32, Vec<(f32, f32)>)>,
}

fn share_up_to(sorted: &[f32], value: f32) -> f32 {
    sorted.partition_point(|&it| it <= value) as f32 / sorted.len() as f32
}

impl Profile {
    pub fn of(data: &Dataset) -> Result<Profile> {
        if data.links.is_some() {
            return Ok(Profile::default());
        }
        let columns = data.named_columns().into_iter().filter(NamedColumn::is_narrow);
        let features = Vec::from_iter(
            columns.flat_map(|column| column.features).flatten().take(MOST_FEATURES),
        );
        // In a database, the share of each type among the nodes would hide all else.
        if features.is_empty() || data.schema.types().is_some() {
            return Ok(Profile::default());
        }
        let sample = data.features.sample()?;
        let deciles = |feature: usize| {
            let sorted = sample.sorted(feature as u32);
            let mut values = Vec::from_iter((0..10).map(|tenth| sorted[tenth * sorted.len() / 10]));
            values.dedup();
            // A shift to smaller values shows just below the least of them.
            values.insert(0, sorted[0].next_down());
            (
                feature as u32,
                values.into_iter().map(|value| (value, share_up_to(&sorted, value))).collect(),
            )
        };
        Ok(Profile { rows: sample.rows, features: features.into_iter().map(deciles).collect() })
    }

    /// A warning that names the columns of `data` that have drifted, by Kolmogorov and Smirnov's distance.
    pub fn drift(&self, data: &Dataset) -> Result<Option<String>> {
        if self.features.is_empty() {
            return Ok(None);
        }
        let sample = data.features.sample()?;
        let chance = 1.63 * (1.0 / self.rows as f64 + 1.0 / sample.rows as f64).sqrt();
        let mut drifted = Vec::new();
        for column in data.named_columns() {
            let mut distance = 0f32;
            for (feature, deciles) in self.features.iter().filter(|it| column.has(it.0)) {
                let sorted = sample.sorted(*feature);
                let moved = deciles
                    .iter()
                    .map(|&(value, share)| (share_up_to(&sorted, value) - share).abs());
                distance = moved.fold(distance, f32::max);
            }
            drifted
                .extend((f64::from(distance) > DRIFT + chance).then_some((distance, column.name)));
        }
        drifted.sort_by(|a, b| b.0.total_cmp(&a.0));
        let shown = drifted
            .iter()
            .take(8)
            .map(|(distance, name)| format!("{name:?} ({:.0}%)", 100.0 * distance));
        let more = if drifted.len() > 8 {
            format!(" and {} more", drifted.len() - 8)
        } else {
            String::new()
        };
        let list = Vec::from_iter(shown).join(", ");
        Ok((!drifted.is_empty()).then(|| {
            format!("these columns have drifted from training, by this share of the nodes: {list}{more}; check their export, or train again")
        }))
    }

    pub(super) fn entry(&self) -> Option<(&'static str, String)> {
        serde_json::to_string(self)
            .ok()
            .filter(|_| !self.features.is_empty())
            .map(|json| (ENTRY, json))
    }

    pub(super) fn read(metadata: &Metadata) -> Result<Profile> {
        let parse = || metadata.parsed(ENTRY, |json| serde_json::from_str(json).ok());
        Ok(metadata.has(ENTRY).then(parse).transpose()?.unwrap_or_default())
    }
}
