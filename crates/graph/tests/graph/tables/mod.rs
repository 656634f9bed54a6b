//! A user's tables.

mod ambiguous;
mod edge_columns;
mod exports;
mod invariance;
mod labels;
mod plain;
mod schema;
mod sources;
mod types;

use halograph_graph::{
    BlankSource, ColumnKind, DateOrder, LabelKind, Mark, Repeats, RowOrder, Schema, Tables,
    UNLABELLED,
};

use super::*;

/// `fixtures/make_tables.py` has the same.
pub const NODES: &str = "id,age,country,tags,risk
u17,20,NA,a|b,low
007,40,DE,b,None
7,,NA,[],low
9007199254740993,30,DE,a,
é x,50,FR,,high
3702,10,,c,high
";
pub const EDGES: &str = "source,target,weight
u17,007,0.5
007,7,1.25
7,9007199254740993,2
é x,3702,1
u17,007,1500.5
";

type File<'a> = (&'a str, &'a str);

pub fn folder(files: &[(&str, impl AsRef<[u8]>)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, bytes)).unwrap();
    }
    folder
}

fn named<T: Copy>(all: &[(&str, T)], name: &str) -> Option<T> {
    Some(all.iter().find(|known| known.0 == name).unwrap().1)
}

/// Calls `read` with the request that these `words` make. Edges are directed unless they say otherwise.
fn with_request<T>(
    path: &Path,
    words: &str,
    schema: Option<&Schema>,
    read: impl FnOnce(&Request) -> T,
) -> T {
    let (mut tables, mut request) = (Tables::default(), Request::new(path, true));
    for (key, value) in words.split_whitespace().map(|word| word.split_once('=').unwrap()) {
        let (one, list) = (Some(value.to_string()), value.split(',').map(String::from).collect());
        match key {
            "edges" => tables.edges = Some(value.into()),
            "nodes" => tables.nodes = Some(value.into()),
            "schema" => tables.schema = Some(value.into()),
            "source" => tables.source = one,
            "target" => tables.target = one,
            "weight" => tables.weight = one,
            "id" => tables.id = one,
            "split_column" => tables.split_column = one,
            "label" => tables.label = list,
            "features" => tables.features = list,
            "ignore" => tables.ignore = list,
            "unlabelled" => tables.unlabelled = list,
            "kinds" => {
                let (name, kind) = value.split_once(':').unwrap();
                tables.kinds.push((name.into(), named(ColumnKind::NAMED, kind).unwrap()));
            }
            "decimal" => tables.decimal = named(Mark::NAMED, value),
            "dates" => tables.dates = named(DateOrder::NAMED, value),
            "charset" => tables.charset = value.parse().ok(),
            "first_row" => tables.first_row = value.parse().ok(),
            "bipartite" => tables.bipartite = value.parse().ok(),
            "row_order" => {
                tables.row_order =
                    named(&[("nodes", RowOrder::Nodes), ("ids", RowOrder::Ids)], value)
            }
            "blank_source" => {
                tables.blank_source =
                    named(&[("skip", BlankSource::Skip), ("above", BlankSource::Above)], value);
            }
            "repeats" => request.cleaning.repeats = named(Repeats::NAMED, value),
            "directed" => request.cleaning.directed = value.parse().unwrap(),
            "edge_features" => request.summarises_edges = value.parse().unwrap(),
            "seed" => request.seed = value.parse().unwrap(),
            "task" => request.task = value.parse().ok(),
            _ => panic!("{key}"),
        }
    }
    read(&Request { tables: &tables, schema, reads_labels: schema.is_none(), ..request })
}

/// With a `schema`, as for a prediction.
pub fn open_folder(path: &Path, words: &str, schema: Option<&Schema>) -> Result<Dataset> {
    Ok(with_request(path, words, schema, |request| {
        open_request(request, &MemoryBudget::unlimited())
    })?
    .remove(0))
}

fn open(files: &[File], words: &str) -> Result<Dataset> {
    open_folder(folder(files).path(), words, None)
}

/// A table of nodes with the ids 0, 1, 2 and so on, and one edge.
fn open_nodes(
    header: &str,
    rows: &[&str],
    words: &str,
    schema: Option<&Schema>,
) -> Result<Dataset> {
    let separator = if header.contains(';') { ';' } else { ',' };
    let rows =
        String::from_iter(rows.iter().zip(0..).map(|(row, id)| format!("{id}{separator}{row}\n")));
    let nodes = format!("id{separator}{}\n{rows}", header.trim_end_matches(';'));
    open_folder(folder(&[("nodes.csv", &*nodes), ("edges.csv", "0,1")]).path(), words, schema)
}

/// In the order of the rows, as are all of the following.
fn ids(data: &Dataset) -> Vec<String> {
    data.ids.as_ref().unwrap().iter().map(Result::unwrap).collect()
}

fn nodes_of_rows(data: &Dataset) -> Vec<u32> {
    (0..data.nodes()).map(|row| data.ids.as_ref().unwrap().node(row)).collect()
}

fn features(data: &Dataset) -> Vec<f32> {
    dense(&data.features.gather(&nodes_of_rows(data)).unwrap())
}

fn classes(data: &Dataset) -> Vec<u32> {
    nodes_of_rows(data).into_iter().map(|node| data.labels.of_node[node as usize]).collect()
}

/// The numbers that were read, where every feature is a number without blanks.
fn numbers(data: &Dataset) -> Vec<f64> {
    let schema: serde_json::Value = serde_json::from_str(&data.schema.to_json()).unwrap();
    let columns = schema["columns"].as_array().unwrap().iter().cycle();
    let number = |(value, column): (f32, &serde_json::Value)| {
        f64::from(value) * column["scale"].as_f64().unwrap() + column["mean"].as_f64().unwrap()
    };
    features(data).into_iter().zip(columns).map(number).collect()
}

#[track_caller]
fn assert_numbers(data: Result<Dataset>, expected: &[f64]) {
    let found = numbers(&data.unwrap());
    let size = expected.iter().fold(1e-3, |most: f64, it| most.max(it.abs()));
    let is_close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6 * size);
    assert!(is_close && found.len() == expected.len(), "{found:?} is not {expected:?}");
}

fn names(data: &Dataset) -> &[String] {
    &data.schema.labels.as_ref().unwrap().names
}

/// Each edge as `source>target`, with `*weight` where that is not 1, sorted.
fn pairs(data: &Dataset) -> String {
    let mut id_of = vec![String::new(); data.nodes()];
    nodes_of_rows(data).into_iter().zip(ids(data)).for_each(|(node, id)| id_of[node as usize] = id);
    let mut all =
        Vec::from_iter(entries(&whole(&data.edges)).into_iter().map(|(to, from, weight)| {
            let weight = if weight == 1.0 { String::new() } else { format!("*{weight}") };
            format!("{}>{}{weight}", id_of[from as usize], id_of[to as usize])
        }));
    all.sort();
    all.join(" ")
}

fn printed(data: &Dataset) -> String {
    data.schema.to_toml(&data.remarks.reasons).unwrap()
}

#[track_caller]
fn assert_says(data: &Dataset, words: &str) {
    let all = [&data.notes[..], &data.remarks.warnings].concat();
    assert!(all.iter().any(|note| note.contains(words)), "{all:#?} lacks {words}");
}
