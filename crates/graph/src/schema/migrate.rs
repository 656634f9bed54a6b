//! From a schema as an earlier release stored it to today's.

use serde_json::{Map, Value, json};

/// Each step takes the JSON of one version to the next, from version 1 on.
const MIGRATIONS: [fn(&mut Value) -> Option<()>; 1] = [describe_the_tables];
pub(super) const VERSION: usize = MIGRATIONS.len() + 1;

pub(super) fn current(json: &str) -> Option<Value> {
    let mut schema = Value::Object(serde_json::from_str(json).ok()?);
    let version = schema.get("version").map_or(Some(1), Value::as_u64)? as usize;
    MIGRATIONS.get(version.checked_sub(1)?..)?.iter().try_for_each(|step| step(&mut schema))?;
    Some(schema)
}

/// Version 1 named the features and the key columns, and had one way to do all else.
fn describe_the_tables(schema: &mut Value) -> Option<()> {
    let features = |columns: &Value| {
        let all = columns.as_array().into_iter().flatten();
        all.map(|column| {
            let spec = json!({ "role": "feature", "kind": column["kind"] });
            Some((column["name"].as_str()?.to_owned(), spec))
        })
        .collect::<Option<Map<_, _>>>()
    };
    let named =
        |(name, role): (&Value, &str)| Some((name.as_str()?.into(), json!({ "role": role })));
    let mut nodes = features(&schema["columns"])?;
    let file = features(&schema["file"]["columns"])?;
    nodes.extend(named((&schema["id"], "id")));
    let ends = schema["edges"].as_array()?.iter().zip(["source", "target", "weight"]);
    let edges = Map::from_iter(ends.filter_map(named));

    // Arrays and most benchmarks have no tables.
    let is_of_tables = !nodes.is_empty() || !schema["file"].is_null() || schema["neighbours"] != 0;
    schema["first_release"] = is_of_tables.into();
    schema["tables"] = match is_of_tables {
        false => json!({}),
        true => json!({
            "task": schema["labels"]["task"],
            "repeats": "max",
            "own_end": "both",
            "blank_source": "skip",
            "edges": { "columns": edges },
            "nodes": { "columns": nodes },
            "features": { "columns": file },
        }),
    };
    Some(())
}
