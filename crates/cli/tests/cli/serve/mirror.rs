//! Tables that a test changes by hand beside a server, and writes to files for `predict`.

use std::collections::HashMap;
use std::fs;

use serde_json::{Value, json};

use crate::support::{Sandbox, chance, number, predicted};

/// Seeded random choices.
pub struct Dice(pub usize, pub usize);

impl Dice {
    pub fn below(&mut self, count: usize) -> usize {
        self.1 += 1;
        (chance(self.0, self.1) * count as f64) as usize
    }

    pub fn pick<T: Clone>(&mut self, all: &[T]) -> T {
        all[self.below(all.len())].clone()
    }
}

#[derive(Clone)]
pub struct Table {
    pub name: &'static str,
    pub columns: Vec<&'static str>,
    /// How many of the first columns tell its rows apart.
    pub identifying: usize,
    pub rows: Vec<Value>,
}

pub fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

impl Table {
    fn is_same(&self, first: &Value, second: &Value) -> bool {
        self.columns[..self.identifying]
            .iter()
            .all(|name| text(&first[name]) == text(&second[name]))
    }

    /// The cells that `row` gives replace those of the row that it stands for, if there is one.
    pub fn put(&mut self, row: &Value) {
        match self.rows.iter().position(|own| self.is_same(own, row)) {
            Some(at) => {
                self.rows[at].as_object_mut().unwrap().extend(row.as_object().cloned().unwrap())
            }
            None => self.rows.push(row.clone()),
        }
    }

    pub fn remove(&mut self, row: &Value) {
        self.rows = Vec::from_iter(self.rows.iter().filter(|own| !self.is_same(own, row)).cloned());
    }

    pub fn cells(&self, column: &str) -> Vec<Value> {
        self.rows.iter().map(|row| row[column].clone()).collect()
    }

    pub fn save(&self, sandbox: &Sandbox, folder: &str) {
        let line = |row: &Value| {
            Vec::from_iter(self.columns.iter().map(|name| text(&row[name]))).join(",")
        };
        let lines = [self.columns.join(",")].into_iter().chain(self.rows.iter().map(line));
        fs::create_dir_all(sandbox.path(folder)).unwrap();
        let path = sandbox.path(&format!("{folder}/{}.csv", self.name));
        fs::write(path, String::from_iter(lines.map(|line| line + "\n"))).unwrap();
    }
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Accounts in three groups, which mostly pay their own group.
#[derive(Clone)]
pub struct Payments {
    pub nodes: Table,
    pub edges: Table,
    /// The accounts that there have ever been.
    named: usize,
}

impl Payments {
    /// The nodes have an `id` and these other columns, and the edges their two ends and those.
    pub fn new(of_nodes: &[&'static str], of_edges: &[&'static str], dice: &mut Dice) -> Self {
        let table =
            |name, columns, identifying| Table { name, columns, identifying, rows: Vec::new() };
        let identifying = 2 + of_edges.iter().filter(|name| **name != "weight").count();
        let mut this = Self {
            nodes: table("nodes", [&["id"], of_nodes].concat(), 1),
            edges: table("edges", [&["payer", "payee"], of_edges].concat(), identifying),
            named: 0,
        };
        for _ in 0..150 {
            let node = this.new_node(dice);
            this.nodes.put(&node);
        }
        for payer in (0..150).chain(0..150) {
            let payee =
                if dice.below(5) == 0 { dice.below(150) } else { 3 * dice.below(50) + payer % 3 };
            let edge = this.edge([payer, payee].map(|end| json!(format!("a{end}"))), dice);
            this.edges.put(&edge);
        }
        this
    }

    /// A sandbox with the usual ones in the folder `data`, and a model of them in `run`.
    pub fn trained(settings: &str) -> (Sandbox, Payments) {
        let payments = Payments::new(&["age", "plan", "group"], &[], &mut Dice(0, 0));
        let sandbox = Sandbox::new();
        let files = payments.save(&sandbox, "data");
        sandbox.ok(&format!(
            "train {files} label=group epochs=5 hidden_channels=16 {settings} --out run"
        ));
        (sandbox, payments)
    }

    fn filled(table: &Table, mut row: Value, group: usize, dice: &mut Dice) -> Value {
        for &name in &table.columns[row.as_object().unwrap().len()..] {
            row[name] = match name {
                "age" if dice.below(10) == 0 => Value::Null,
                "age" => json!(20 + 5 * group + dice.below(30)),
                "plan" | "kind" => json!(dice.pick(&["free", "plus", "pro"])),
                "group" => json!(["red", "green", "blue"][group]),
                "spend" | "weight" | "size" => json!((1 + 9 * group + dice.below(40)) as f64 / 8.0),
                "day" => json!(format!("2024-{:02}-{:02}", 1 + dice.below(12), 1 + dice.below(28))),
                _ => unreachable!("{name}"),
            };
        }
        row
    }

    fn new_node(&mut self, dice: &mut Dice) -> Value {
        self.named += 1;
        Self::filled(
            &self.nodes,
            json!({ "id": format!("a{}", self.named - 1) }),
            (self.named - 1) % 3,
            dice,
        )
    }

    fn edge(&self, [payer, payee]: [Value; 2], dice: &mut Dice) -> Value {
        Self::filled(&self.edges, json!({ "payer": payer, "payee": payee }), 0, dice)
    }

    /// Rows of any kind: new nodes with or without edges, new cells, and edges that are new, repeated, reversed or loops.
    pub fn additions(&mut self, dice: &mut Dice) -> Value {
        let mut ids = self.nodes.cells("id");
        let (mut nodes, mut ends) = (Vec::new(), Vec::new());
        for _ in 0..1 + dice.below(3) {
            let stored = dice.pick(&self.edges.rows);
            match dice.below(8) {
                kind @ 0..3 => {
                    let mut node = self.new_node(dice);
                    // It may be one that was removed.
                    let earlier = (0..self.named)
                        .map(|at| json!(format!("a{at}")))
                        .find(|id| !ids.contains(id));
                    node["id"] = earlier.filter(|_| kind == 0).unwrap_or(node["id"].clone());
                    for _ in 0..dice.below(4) {
                        let mut pair = [node["id"].clone(), dice.pick(&ids)];
                        pair.rotate_left(dice.below(2));
                        ends.push(pair);
                    }
                    ids.push(node["id"].clone());
                    nodes.push(node);
                }
                3 => {
                    let mut node = Self::filled(
                        &self.nodes,
                        json!({ "id": dice.pick(&ids) }),
                        dice.below(3),
                        dice,
                    );
                    node.as_object_mut()
                        .unwrap()
                        .retain(|name, _| name == "id" || dice.below(3) > 0);
                    nodes.push(node);
                }
                4 => ends.push([dice.pick(&ids), dice.pick(&ids)]),
                5 => ends.push([stored["payer"].clone(), stored["payee"].clone()]),
                6 => ends.push([stored["payee"].clone(), stored["payer"].clone()]),
                _ => ends.push([stored["payer"].clone(), stored["payer"].clone()]),
            }
        }
        json!({ "nodes": nodes, "edges": Value::from_iter(ends.into_iter().map(|ends| self.edge(ends, dice))) })
    }

    pub fn removals(&self, dice: &mut Dice) -> Value {
        let nodes = Vec::from_iter(
            (dice.below(3) == 0).then(|| json!({ "id": dice.pick(&self.nodes.rows)["id"] })),
        );
        json!({ "nodes": nodes, "edges": [dice.pick(&self.edges.rows), dice.pick(&self.edges.rows)] })
    }

    /// With the rows of a `body` at the ends of the files.
    pub fn with(&self, body: &Value) -> Payments {
        let mut this = self.clone();
        items(&body["nodes"]).iter().for_each(|row| this.nodes.put(row));
        this.edges.rows.extend_from_slice(items(&body["edges"]));
        this
    }

    pub fn put(&mut self, body: &Value) {
        items(&body["nodes"]).iter().for_each(|row| self.nodes.put(row));
        items(&body["edges"]).iter().for_each(|row| self.edges.put(row));
    }

    pub fn remove(&mut self, body: &Value) {
        items(&body["edges"]).iter().for_each(|row| self.edges.remove(row));
        for node in items(&body["nodes"]) {
            self.nodes.remove(node);
            self.edges
                .rows
                .retain(|edge| edge["payer"] != node["id"] && edge["payee"] != node["id"]);
        }
    }

    /// Gives the words that name the files.
    pub fn save(&self, sandbox: &Sandbox, folder: &str) -> String {
        [&self.nodes, &self.edges].iter().for_each(|table| table.save(sandbox, folder));
        format!("edges={folder}/edges.csv nodes={folder}/nodes.csv")
    }
}

/// The rows that `predict` writes, by the cells in their `key` columns.
pub struct Expected {
    key: &'static [&'static str],
    pub rows: HashMap<Vec<String>, HashMap<String, String>>,
}

impl Expected {
    pub fn new(sandbox: &Sandbox, words: &str, key: &'static [&'static str]) -> Self {
        let keyed = |row: HashMap<String, String>| {
            (key.iter().map(|name| row[*name].clone()).collect(), row)
        };
        Self { key, rows: predicted(sandbox, words).into_iter().map(keyed).collect() }
    }

    /// There are as many `answers`, with the same columns and with numbers within the `tolerance`.
    #[track_caller]
    pub fn check(&self, answers: &Value, tolerance: f64, case: &str) {
        assert_eq!(items(answers).len(), self.rows.len(), "{case}");
        self.check_some(answers, tolerance, case);
    }

    #[track_caller]
    pub fn check_some(&self, answers: &Value, tolerance: f64, case: &str) {
        assert!(!items(answers).is_empty(), "{case}");
        for answer in items(answers) {
            let key = Vec::from_iter(self.key.iter().map(|name| text(&answer[name])));
            let row =
                self.rows.get(&key).unwrap_or_else(|| panic!("{case}: {answer} is not predicted"));
            // A near tie may go either way.
            let sure = row
                .get("probability")
                .is_none_or(|it| it.parse::<f64>().unwrap() > 0.5 + tolerance);
            for (name, cell) in row.iter().filter(|it| it.0 != "split") {
                let is_right = match &answer[name] {
                    Value::Number(_) if name == "rank" => true,
                    value @ Value::Number(_) => {
                        (number(value) - cell.parse::<f64>().unwrap()).abs() <= tolerance
                    }
                    Value::String(_) if name == "prediction" && !sure => true,
                    value => text(value) == *cell,
                };
                assert!(is_right, "{case}: {name} is {cell}, but served as {answer}");
            }
        }
    }

    /// The same for what `predict` has written another time.
    #[track_caller]
    pub fn check_same(&self, other: &Expected, case: &str) {
        let value = |cell: &String| {
            cell.parse::<f64>()
                .ok()
                .filter(|_| cell.contains(['.', 'e']))
                .map_or(json!(cell), |it| json!(it))
        };
        let row = |row: &HashMap<String, String>| {
            let cells = row.iter().map(|(name, cell)| {
                (name.clone(), if name == "rank" { json!(0) } else { value(cell) })
            });
            Value::Object(cells.collect())
        };
        self.check(&other.rows.values().map(row).collect(), 1e-4, case);
    }
}
