mod own_model;
mod placement;
mod properties;
mod pytorch;

use halograph_graph::{Csr, Dataset, Features, Partition};

use super::Graph;
use crate::Settings;
use crate::models::Ends;
use crate::settings::Config;

fn ends(features: usize) -> Ends {
    Ends { features, classes: 3, mean_log_degree: 1.25 }
}

fn config(words: &str) -> Config {
    let mut settings = Settings::default();
    for (key, value) in words.split_whitespace().filter_map(|word| word.split_once('=')) {
        settings.set(key, value).unwrap();
    }
    settings.resolve().unwrap()
}

/// Node v is in part v % `parts`, which cuts most edges.
fn striped(data: &Dataset, parts: usize, config: &Config) -> Graph {
    let (mut original, mut bounds) = (Vec::new(), vec![0]);
    for part in 0..parts {
        original.extend((part as u32..data.nodes() as u32).step_by(parts));
        bounds.push(original.len() as u32);
    }
    let partition = Partition { original, bounds, notes: Vec::new() };
    Graph::new(data.clone(), partition, config).unwrap().0
}

fn features(values: Vec<f32>, width: usize, sparse: bool) -> Features {
    if !sparse {
        return Features::Dense { width, values };
    }
    let (mut offsets, mut columns) = (vec![0], Vec::new());
    for row in values.chunks(width) {
        columns.extend((0..width as u32).filter(|&column| row[column as usize] != 0.0));
        offsets.push(columns.len() as u64);
    }
    let values = Some(values.into_iter().filter(|&value| value != 0.0).collect());
    Features::Sparse(Csr { offsets, columns, values, width })
}
