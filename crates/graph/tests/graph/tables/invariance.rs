//! The graph, its schema and its split depend on the data alone: not on the order of rows or columns,
//! an ignored column, the format, or the budget.

use std::sync::Arc;

use arrow_array::builder::{Float32Builder, ListBuilder, StringBuilder};
use arrow_array::{
    ArrayRef, BooleanArray, Float32Array, Float64Array, Int64Array, RecordBatch,
    RecordBatchIterator, StringArray, TimestampSecondArray,
};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use proptest::test_runner::TestRng;
use serde_json::{Map, Value, json};

use super::*;

/// A column's name, and its values as JSON has them. `seen` holds seconds since 1970.
type Column = (&'static str, Vec<Value>);

#[derive(Clone, Copy, Debug)]
enum Format {
    Csv,
    /// With semicolons, decimal commas, the day first, and another time zone.
    GermanCsv,
    JsonLines,
    Parquet,
    /// What a DataFrame comes as.
    Arrow,
}

const FORMATS: [Format; 5] =
    [Format::Csv, Format::GermanCsv, Format::JsonLines, Format::Parquet, Format::Arrow];

/// Tables of nodes and of edges, longer than any sample of their first rows.
fn tables(random: &mut TestRng) -> [Vec<Column>; 2] {
    let (nodes, are_ids_text, task) =
        (random.random_range(220..320), random.random::<bool>(), random.random_range(0..3));
    let id =
        |node: usize| if are_ids_text { json!(format!("u{node}")) } else { json!(1000 + 7 * node) };
    let mut column = |name, rows: usize, blanks: f64, value: &dyn Fn(usize, usize) -> Value| {
        let mut cell = |row| {
            if random.random_bool(blanks) {
                Value::Null
            } else {
                value(row, random.random_range(0..1 << 30))
            }
        };
        (name, Vec::from_iter((0..rows).map(&mut cell)))
    };
    let tags = ["red", "green", "blue", "dark red"];
    let node_table = vec![
        column("id", nodes, 0.0, &|row, _| id(row)),
        // Only its last row shows its decimal mark.
        column("amount", nodes, 0.0, &|row, it| {
            if row + 1 == nodes {
                json!(0.5)
            } else {
                json!((1001 + it % 800 * 10) as f64 / 1000.0)
            }
        }),
        column("count", nodes, 0.1, &|_, it| json!(it % 5000)),
        column("single", nodes, 0.1, &|_, it| json!((it % 9999) as f64 / 100.0)),
        column("member", nodes, 0.0, &|_, it| json!(it % 2 == 0)),
        column("city", nodes, 0.1, &|_, it| json!(format!("city{}", it % 60))),
        column("zip_code", nodes, 0.0, &|_, it| json!(format!("0{}", 1000 + it % 9))),
        column("seen", nodes, 0.1, &|_, it| json!(1_700_000_000 + it % 9_000_000)),
        column("tags", nodes, 0.1, &|_, it| json!(tags[it % 3..][..1 + it % 2])),
        column("place", nodes, 0.05, &|_, it| json!([(it % 97) as f64 / 8.0, 0.25])),
        column("notes", nodes, 0.1, &|_, it| {
            json!(format!("word{} and word{}", it % 1000, it % 77))
        }),
        column("label", nodes, 0.2, &|_, it| {
            [json!(tags[it % 4]), json!(tags[it % 3..][..2]), json!((it % 1000) as f64 / 16.0)]
                [task]
                .clone()
        }),
    ];
    let edge_table = vec![
        column("source", 600, 0.0, &|_, it| id(it % 30)),
        column("target", 600, 0.0, &|_, it| id(it % nodes)),
        column("weight", 600, 0.0, &|_, it| json!((it % 1000) as f64 / 100.0)),
    ];
    [node_table, edge_table]
}

fn shuffled(mut table: Vec<Column>, random: &mut TestRng) -> Vec<Column> {
    for last in (1..table[0].1.len()).rev() {
        let other = random.random_range(0..=last);
        table.iter_mut().for_each(|(_, cells)| cells.swap(last, other));
    }
    table.sort_by_cached_key(|_| random.random::<u32>());
    table
}

fn time(cell: &Value, hours: i64, form: &str) -> String {
    let time = chrono::DateTime::from_timestamp(cell.as_i64().unwrap() + 3600 * hours, 0)
        .unwrap()
        .naive_utc();
    let [year, month, day] = time
        .date()
        .to_string()
        .split('-')
        .map(String::from)
        .collect::<Vec<_>>()
        .try_into()
        .unwrap();
    let date = form.replace('y', &year).replace('m', &month).replace('d', &day);
    format!("{date} {}+0{hours}:00", time.time())
}

fn csv(table: &[Column], is_german: bool) -> String {
    let text = |name: &str, cell: &Value| match cell {
        Value::Null => String::new(),
        _ if name == "seen" => {
            if is_german {
                time(cell, 2, "d/m/y")
            } else {
                time(cell, 0, "y-m-d")
            }
        }
        Value::String(text) => format!("\"{text}\""),
        Value::Array(_) => format!("\"{}\"", cell.to_string().replace('"', "'")),
        _ => cell.to_string().replace('.', if is_german { "," } else { "." }),
    };
    let separator = if is_german { ";" } else { "," };
    let row = |row: usize| {
        Vec::from_iter(table.iter().map(|(name, cells)| text(name, &cells[row]))).join(separator)
            + "\n"
    };
    let header = Vec::from_iter(table.iter().map(|it| it.0)).join(separator);
    format!("{header}\n{}", String::from_iter((0..table[0].1.len()).map(row)))
}

fn array((name, cells): &Column) -> ArrayRef {
    let (all, first) = (cells.iter(), cells.iter().find(|cell| !cell.is_null()).unwrap());
    match (*name, first) {
        ("seen", _) => Arc::new(
            TimestampSecondArray::from_iter(all.map(Value::as_i64)).with_timezone("+05:00"),
        ),
        ("single", _) => Arc::new(Float32Array::from_iter(all.map(|it| Some(it.as_f64()? as f32)))),
        (_, Value::Bool(_)) => Arc::new(BooleanArray::from_iter(all.map(Value::as_bool))),
        (_, Value::String(_)) => Arc::new(StringArray::from_iter(all.map(Value::as_str))),
        (_, Value::Array(items)) if items[0].is_string() => {
            let mut lists = ListBuilder::new(StringBuilder::new());
            all.for_each(|it| {
                lists.append_option(it.as_array().map(|it| it.iter().map(Value::as_str)))
            });
            Arc::new(lists.finish())
        }
        (_, Value::Array(_)) => {
            let mut lists = ListBuilder::new(Float32Builder::new());
            all.for_each(|it| {
                lists.append_option(
                    it.as_array().map(|it| it.iter().map(|it| Some(it.as_f64()? as f32))),
                )
            });
            Arc::new(lists.finish())
        }
        _ if first.is_i64() => Arc::new(Int64Array::from_iter(all.map(Value::as_i64))),
        _ => Arc::new(Float64Array::from_iter(all.map(Value::as_f64))),
    }
}

fn save(folder: &Path, name: &str, table: &[Column], format: Format) {
    let batch = || RecordBatch::try_from_iter(table.iter().map(|it| (it.0, array(it)))).unwrap();
    let file = |ending: &str| folder.join(format!("{name}.{ending}"));
    match format {
        Format::Csv | Format::GermanCsv => {
            fs::write(file("csv"), csv(table, matches!(format, Format::GermanCsv))).unwrap()
        }
        Format::JsonLines => {
            let field = |(name, cells): &Column, row: usize| match &cells[row] {
                Value::Null => None,
                cell if *name == "seen" => Some((name.to_string(), json!(time(cell, 1, "y-m-d")))),
                cell => Some((name.to_string(), cell.clone())),
            };
            let line = |row| {
                format!(
                    "{}\n",
                    Value::from(Map::from_iter(table.iter().filter_map(|it| field(it, row))))
                )
            };
            fs::write(file("jsonl"), String::from_iter((0..table[0].1.len()).map(line))).unwrap();
        }
        Format::Parquet => {
            let (batch, file) = (batch(), fs::File::create(file("parquet")).unwrap());
            let groups = WriterProperties::builder().set_max_row_group_row_count(Some(128)).build();
            let mut writer = ArrowWriter::try_new(file, batch.schema(), Some(groups)).unwrap();
            writer.write(&batch).and_then(|()| writer.close()).unwrap();
        }
        Format::Arrow => {
            let batches = RecordBatchIterator::new([Ok(batch())], batch().schema());
            halograph_graph::write_table(batches, fs::File::create(file("arrows")).unwrap())
                .unwrap();
        }
    }
}

fn saved([nodes, edges]: &[Vec<Column>; 2], format: Format) -> TempDir {
    let folder = TempDir::new().unwrap();
    save(folder.path(), "nodes", nodes, format);
    save(folder.path(), "edges", edges, format);
    folder
}

/// All that a run takes from the data, to the bit.
fn outcome(folder: &TempDir, words: &str, bytes: usize) -> impl Debug + PartialEq + use<> {
    let open = |request: &Request| open_request(request, &budget(folder.path(), bytes));
    let data = with_request(folder.path(), &format!("directed=false {words}"), None, open)
        .unwrap()
        .remove(0);
    let mut schema: Value = serde_json::from_str(&data.schema.to_json()).unwrap();
    assert_eq!(schema["columns"].as_array().unwrap().len(), 10, "{}", printed(&data));
    schema["tables"].take();
    let labels = Vec::from_iter(data.labels.values.iter().map(|value| value.to_bits()));
    let split = data.labels.split(0, 0).unwrap();
    (
        schema,
        pairs(&data),
        gathered(&data.features),
        data.labels.of_node,
        labels,
        [split.train, split.val, split.test],
    )
}

fn random() -> impl Strategy<Value = TestRng> {
    Just(()).prop_perturb(|(), random| random)
}

const AMPLE: usize = 1 << 30;

proptest! {
    #![proptest_config(Config { cases: 15, ..seeded() })]

    #[test]
    fn the_order_of_rows_and_columns_changes_nothing(mut random in random(), format in prop::sample::select(&FORMATS[..])) {
        let first = tables(&mut random);
        let other = first.clone().map(|table| shuffled(table, &mut random));
        assert_eq!(outcome(&saved(&other, format), "", AMPLE), outcome(&saved(&first, format), "", AMPLE));
    }

    #[test]
    fn the_format_and_the_budget_change_nothing(mut random in random()) {
        let tables = tables(&mut random);
        let expected = outcome(&saved(&tables, Format::Csv), "", AMPLE);
        for format in FORMATS {
            assert_eq!(outcome(&saved(&tables, format), "", 1 << 16), expected, "{format:?}");
        }
    }

    #[test]
    fn an_ignored_column_changes_nothing(mut random in random(), format in prop::sample::select(&FORMATS[..])) {
        let first = tables(&mut random);
        let misleading = ["1,5", "2.5", "13/01/2024", "01/13/2024", "train", "a|b", "u1"][random.random_range(0..7)];
        let other = first.clone().map(|mut table| {
            table.insert(0, ("node_id", vec![json!(misleading); table[0].1.len()]));
            table
        });
        assert_eq!(outcome(&saved(&other, format), "ignore=node_id", AMPLE), outcome(&saved(&first, format), "", AMPLE));
    }

    #[test]
    fn the_printed_schema_given_back_changes_nothing(mut random in random(), format in prop::sample::select(&FORMATS[..])) {
        let folder = saved(&tables(&mut random), format);
        let first = open_folder(folder.path(), "kinds=count:category ignore=notes repeats=mean", None).unwrap();
        fs::write(folder.path().join("schema.toml"), printed(&first)).unwrap();
        let again = open_folder(folder.path(), "schema=schema.toml", None).unwrap();
        assert_eq!((again.fingerprint(), &again.schema), (first.fingerprint(), &first.schema));
        // And a prediction gets the features of the training.
        let later = open_folder(folder.path(), "", Some(&first.schema)).unwrap();
        assert_eq!((pairs(&later), features(&later)), (pairs(&first), features(&first)));
    }
}
