//! Facts about a data set, a run or a GPU.

use std::path::Path;

use halograph_graph::{Dataset, Sequences, Split, split_graphs, without_password};
use serde_json::{Value, json};

use crate::base::{Error, Info, Result, cuda_report};
use crate::checkpoint::Checkpoint;
use crate::config::Config;
use crate::objectives::Goal;
use crate::settings::{Reading, Settings};
use crate::setup;
use crate::train::holds_run;

/// Describes a data set, a run's folder, a model file, or the GPU `cuda` or `cuda:N`.
///
/// A data set is described as training with these `settings` would first see it. Where they
/// name its tables, `path` may be empty.
///
/// ```
/// let info = halograph::info("demo", &halograph::Settings::default())?;
/// assert!(info.to_json().starts_with(r#"{"nodes":3000,"#));
/// # Ok::<(), halograph::Error>(())
/// ```
pub fn info(path: impl AsRef<Path>, settings: &Settings) -> Result<Info> {
    let path = &*without_password(path.as_ref());
    let config = &settings.resolve_to_read()?;
    let facts = match path.to_str() {
        Some(name) if name == "cuda" || name.starts_with("cuda:") => {
            cuda_report(name)?.into_iter().collect()
        }
        _ if is_model(path) => of_model(&Checkpoint::load(&Checkpoint::path(path))?),
        _ => setup::on_threads(&config.machine, || of_data(path, config))?,
    };
    Ok(Info(facts))
}

/// The schema of tables as TOML, with a comment on each guess, or the one that a model has stored.
/// The setting `schema` takes it back.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let folder = folder.path();
/// std::fs::write(folder.join("edges.csv"), "payer,payee\nu1,u2\n")?;
/// let schema = halograph::schema(folder, &halograph::Settings::default())?;
/// assert!(schema.contains(r#"payer = { role = "source" }"#));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn schema(path: impl AsRef<Path>, settings: &Settings) -> Result<String> {
    let path = &*without_password(path.as_ref());
    let config = &settings.resolve_to_read()?;
    let printed = if is_model(path) {
        Checkpoint::load(&Checkpoint::path(path))?.schema.to_toml(&Default::default())
    } else {
        let data = setup::on_threads(&config.machine, || read(path, config))?.swap_remove(0);
        data.schema.to_toml(&data.remarks.reasons)
    };
    printed.ok_or_else(|| Error::bad_input("has no schema, as only tables have one").in_file(path))
}

fn is_model(path: &Path) -> bool {
    holds_run(path) || path.extension().is_some_and(|end| end == "safetensors")
}

fn read(path: &Path, config: &Config) -> Result<Vec<Dataset>> {
    let data = setup::prepare(path, config, Reading::Training(None), None)?;
    let allowance = setup::budget_to_read(&data.path, config)?;
    setup::open(&data.path, config, &allowance)
}

fn of_data(path: &Path, config: &Config) -> Result<Value> {
    let graphs = read(path, config)?;
    let nodes: usize = graphs.iter().map(Dataset::nodes).sum();
    let edges: u64 = graphs.iter().map(Dataset::edge_count).sum();
    let features = graphs[0].features.width();
    let types = of_types(&graphs[0]);
    let sequences = graphs[0].sequences.as_ref().map(Sequences::shape);
    let class_names = graphs[0].schema.labels.clone().map(|labels| labels.names);
    let (labels, mut notes): (Vec<_>, Vec<_>) = graphs
        .into_iter()
        .map(|graph| (graph.labels, [graph.notes, graph.remarks.warnings].concat()))
        .unzip();
    // Data without labels cannot be split, but can be predicted on.
    let split = match labels[0].any() {
        true => split_graphs(
            &Vec::from_iter(&labels),
            config.data.split.unwrap_or(0),
            config.training.seed,
        )?,
        false => Split::default(),
    };
    notes.push(split.notes);
    let mut facts = json!({
        "nodes": nodes,
        "edges": edges,
        "features": features,
        "steps": sequences.map(|[steps, _]| steps),
        "step_features": sequences.map(|[_, width]| width),
        "classes": labels[0].classes,
        "class_names": class_names,
        "task": (labels[0].any() || config.is_of_links()).then(|| Goal::choose(config.data.task, labels[0].task).name()),
        "train": split.train.len(),
        "val": split.val.len(),
        "test": split.test.len(),
        "splits": labels[0].splits(),
        "graphs": labels.len(),
    });
    types.into_iter().flatten().for_each(|(name, value)| facts[name] = value);
    facts["notes"] = notes.concat().into();
    Ok(facts)
}

/// The rows of each table of a database that are nodes, and the edges of each relation.
fn of_types(data: &Dataset) -> Option<[(&'static str, Value); 2]> {
    let (types, census) = data.schema.types().zip(data.remarks.census.as_ref())?;
    let tables = census.tables.iter().filter(|table| !table.is_of_edges);
    let relations = types.relations.iter().zip(&census.edges).map(|(it, &edges)| {
        (format!("{} → {}: {}", types.names[it.source], types.names[it.target], it.name), edges)
    });
    Some([
        ("node_types", tables.map(|table| (&table.name, table.rows)).collect()),
        ("edge_types", relations.collect()),
    ])
}

fn of_model(model: &Checkpoint) -> Value {
    json!({
        "model": model.config.architecture.model,
        "parameters": model.parameters(),
        "features": model.inputs.own_features(),
        "step_features": model.inputs.step_features,
        "classes": model.classes,
        "class_names": model.schema.labels.as_ref().map(|labels| &labels.names),
        "task": model.goal.to_string(),
        "data": Some(model.data.to_string_lossy()).filter(|path| !path.is_empty()),
        "run": model.run,
        "epoch": model.epoch,
        "settings": model.config.stored(),
    })
}
