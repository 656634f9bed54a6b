//! The steps from a path to an engine, which training and prediction share.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Instant;

use halograph_graph::{
    Dataset, Labels, Partition, Partitioner, ROLES, Room, choose_batches, open_graphs,
};
use rayon::ThreadPoolBuilder;

use crate::engine::{Engine, Graph};
use crate::models::Ends;
use crate::settings::{Config, Mode};
use crate::task::Task;
use crate::{Device, Error, Event, Result};

/// Runs `job` on a pool of its own, so that `threads` leaves the rest of the process alone.
pub(crate) fn on_threads<T: Send>(
    config: &Config,
    job: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    let pool = ThreadPoolBuilder::new().num_threads(config.threads.unwrap_or(0)).build();
    let failed = |cause| Error::failure(format!("cannot start threads: {cause}; lower `threads`"));
    pool.map_err(failed)?.install(job)
}

/// Reads one graph or three, and scales the features of all by the statistics of the first.
pub(crate) fn read(
    path: &Path,
    config: &Config,
    tell: &mut dyn FnMut(Event),
) -> Result<Vec<Dataset>> {
    let clock = Instant::now();
    let mut graphs = open_graphs(path, config.directed, config.task, &Room::unlimited())?;
    let scaling = graphs[0].features.normalize(config.normalize_features)?;
    graphs[1..].iter_mut().for_each(|graph| graph.features.scale(&scaling));
    let Labels { task, classes, .. } = graphs[0].labels;
    tell(Event::Note(&format!(
        "read {} in {:.2} s: {} nodes, {} edges, {} features, {classes} {}",
        path.display(),
        clock.elapsed().as_secs_f64(),
        graphs.iter().map(Dataset::nodes).sum::<usize>(),
        graphs.iter().map(Dataset::edge_count).sum::<u64>(),
        graphs[0].features.width(),
        match task {
            Task::Classes => "classes",
            Task::Multilabel => "labels",
            Task::Regression => "targets",
        },
    )));
    graphs.iter().flat_map(|graph| &graph.notes).for_each(|note| tell(Event::Note(note)));
    Ok(graphs)
}

/// How a graph is cut. With the data and the settings, it decides every bit of a run.
#[derive(Clone)]
pub(crate) struct Batches {
    pub partition: Partition,
    pub batch_size: usize,
}

/// What `train --plan` prints.
#[allow(dead_code)]
pub(crate) fn plan(
    path: &Path,
    config: &Config,
    tell: &mut dyn FnMut(Event),
) -> Result<Vec<String>> {
    let nodes = read(path, config, tell)?[0].nodes();
    let (parts, batch_size) = choose_batches(nodes, config.num_parts, config.batch_size);
    Ok(vec![format!("num_parts={parts} batch_size={batch_size}")])
}

/// Cuts each of the `graphs`, unless its batches are `stored`, and puts it on the device. The
/// labels are what is left of them.
pub(crate) fn engines(
    graphs: Vec<Dataset>,
    ends: Ends,
    config: &Config,
    mut stored: Option<Vec<Batches>>,
    tell: &mut dyn FnMut(Event),
) -> Result<(Vec<Engine>, Vec<Labels>)> {
    let (device, warning) = Device::open(&config.device)?;
    if let Some(warning) = warning {
        tell(Event::Warning(&warning));
    }
    tell(Event::Note(&format!("computing on {device}, threads={}", rayon::current_num_threads())));

    let (several, mut built) = (graphs.len() > 1, Vec::new());
    // The training graph comes last, so that no other takes the room it leaves for its batches.
    for (graph, role) in graphs.into_iter().zip(ROLES).rev() {
        let prefix = if several { format!("{role}/: ") } else { String::new() };
        let note = &mut |note: &str| tell(Event::Note(&format!("{prefix}{note}")));
        built.push(engine(graph, ends, config, stored.as_mut().and_then(Vec::pop), &device, note)?);
    }
    Ok(built.into_iter().rev().unzip())
}

fn engine(
    data: Dataset,
    ends: Ends,
    config: &Config,
    stored: Option<Batches>,
    device: &Device,
    note: &mut dyn FnMut(&str),
) -> Result<(Engine, Labels)> {
    let clock = Instant::now();
    let (parts, batch_size) = match config.mode {
        Mode::Full => (1, 1),
        _ => choose_batches(data.nodes(), config.num_parts, config.batch_size),
    };
    // Asked for more parts than there are nodes, the partition says what it did instead.
    let asked = config.num_parts.filter(|_| config.mode != Mode::Full).unwrap_or(parts);
    let Batches { partition, batch_size } = match stored {
        Some(stored) => stored,
        None => Batches {
            partition: Partition::new(
                &data,
                asked,
                Partitioner::Auto,
                &Room { cache: cache_folder(), ..Room::unlimited() },
            )?,
            batch_size,
        },
    };
    partition.notes.iter().for_each(|line| note(line));
    let (parts, batch_size) = (partition.parts(), batch_size.min(partition.parts()));
    let (graph, labels) = Graph::new(data, partition, config)?;
    note(&format!(
        "partitioned in {:.2} s: num_parts={parts} batch_size={batch_size}",
        clock.elapsed().as_secs_f64()
    ));
    let engine = Engine::new(graph, batch_size, ends, config, device)?;
    if let Some(placement) = engine.placement() {
        note(&placement);
    }
    Ok((engine, labels))
}

fn cache_folder() -> Option<PathBuf> {
    let moved = env::var_os("HALOGRAPH_CACHE").filter(|folder| !folder.is_empty());
    moved.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("halograph")))
}
