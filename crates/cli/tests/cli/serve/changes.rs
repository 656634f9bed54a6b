//! After random changes, the answers are those of a fresh `predict` on the changed tables.

use serde_json::{Value, json};

use super::mirror::{Dice, Expected, Payments, items};
use super::{PREDICT, PUT, RECOMMEND, REMOVE, Server};
use crate::support::{FEATURES, Graph, Sandbox};

const SMALL: &str = "epochs=8 hidden_channels=16 num_parts=3";
const USUAL: &[&str] = &["age", "plan", "group"];

struct Case<'a> {
    of_nodes: &'a [&'static str],
    of_edges: &'a [&'static str],
    train: &'a str,
    serve: &'a str,
    tolerance: f64,
}

const PLAIN: Case = Case { of_nodes: USUAL, of_edges: &[], train: "", serve: "", tolerance: 1e-4 };

impl Case<'_> {
    fn is_of_links(&self) -> bool {
        self.train.contains("task=link")
    }

    fn expected(&self, sandbox: &Sandbox, data: &str) -> Expected {
        match self.is_of_links() {
            true => {
                Expected::new(sandbox, &format!("run {data} --top 1000"), &["source", "target"])
            }
            false => Expected::new(sandbox, &format!("run {data}"), &["id"]),
        }
    }

    /// The answers for `ids`, with any rows of the `body`.
    fn answers(&self, server: &Server, mut body: Value, ids: Vec<Value>) -> Value {
        body["ids"] = ids.into();
        if self.is_of_links() {
            body["top"] = 1000.into();
            return server.ok(RECOMMEND, &body)["recommendations"].take();
        }
        server.ok(PREDICT, &body)["predictions"].take()
    }

    fn check(&self, seed: usize) {
        let Self { train, serve, tolerance, .. } = *self;
        let dice = &mut Dice(seed, 0);
        let mut tables = Payments::new(self.of_nodes, self.of_edges, dice);
        let sandbox = Sandbox::with_defaults();
        sandbox.ok(&format!("train {} {train} --out run", tables.save(&sandbox, "data")));
        let fresh = |tables: &Payments| self.expected(&sandbox, &tables.save(&sandbox, "now"));
        let try_rows = |server: &Server, tables: &Payments, dice: &mut Dice| {
            let mut tables = tables.clone();
            let body = tables.additions(dice);
            let (tables, case) = (tables.with(&body), format!("{train}, trying {body}"));
            let expected = fresh(&tables);
            expected.check(
                &self.answers(server, body.clone(), tables.nodes.cells("id")),
                tolerance,
                &case,
            );
            // Alone, a node needs fewer rows than the change reaches.
            for id in items(&body["nodes"])
                .iter()
                .map(|it| &it["id"])
                .chain(items(&body["edges"]).iter().map(|it| &it["payee"]))
            {
                let answers = self.answers(server, body.clone(), vec![id.clone()]);
                if !self.is_of_links() || !items(&answers).is_empty() {
                    expected.check_some(&answers, tolerance, &case);
                }
            }
        };
        let server = Server::new(&sandbox, &format!("run {serve}"));
        (0..3).for_each(|_| try_rows(&server, &tables, dice));

        let live = format!("run --live live {serve}");
        let mut server = Server::new(&sandbox, &live);
        for round in 0..3 {
            let mut sent = Vec::new();
            for _ in 0..8 {
                let (route, body) = if dice.below(3) == 0 {
                    (REMOVE, tables.removals(dice))
                } else {
                    (PUT, tables.additions(dice))
                };
                (0..1 + dice.below(2)).for_each(|_| _ = server.ok(route, &body));
                if route == PUT {
                    tables.put(&body)
                } else {
                    tables.remove(&body)
                }
                sent.push(format!("{route} {body}"));
            }
            if round == 1 {
                drop(server);
                server = Server::new(&sandbox, &live);
            }
            let (ids, case) =
                (tables.nodes.cells("id"), format!("{train}, round {round} of {sent:#?}"));
            server.catch_up();
            let expected = fresh(&tables);
            expected.check(&self.answers(&server, json!({}), ids), tolerance, &case);
            assert_eq!(server.status()["nodes"], tables.nodes.rows.len(), "{case}");
            expected.check_same(&self.expected(&sandbox, "live"), &case);
            try_rows(&server, &tables, dice);
        }
    }
}

fn check_each<'a>(seed: usize, case: Case, each: impl IntoIterator<Item = &'a str>) {
    for (at, settings) in each.into_iter().enumerate() {
        Case { train: &format!("{SMALL} {} {settings}", case.train), ..case }.check(seed + at);
    }
}

#[test]
fn of_each_convolution() {
    let models = [
        "model=gcn num_layers=3",
        "model=gcn num_layers=1",
        "model=sage",
        "model=gat",
        "model=gin",
    ];
    check_each(10, Case { train: "label=group", ..PLAIN }, models);
}

#[test]
fn of_each_other_model() {
    let models = [
        "model=appnp num_layers=3",
        "model=gcn2 num_layers=3",
        "model=pna",
        "model=ggnn",
        "model=mlp",
        "model=tabular",
    ];
    check_each(20, Case { train: "label=group", ..PLAIN }, models);
}

#[test]
fn with_directions_and_weights() {
    let models = [
        "model=gcn",
        "model=gcn directed=true",
        "model=sage directed=true",
        "model=gcn repeats=mean",
    ];
    check_each(30, Case { of_edges: &["weight"], train: "label=group", ..PLAIN }, models);
}

#[test]
fn with_columns_and_dates_of_edges() {
    let case = Case {
        of_edges: &["size", "kind", "day", "weight"],
        train: "label=group edge_features=true",
        ..PLAIN
    };
    check_each(40, case, ["model=gcn", "model=tabular trees=true normalize_features=rank"]);
}

#[test]
fn without_features_and_for_numbers() {
    check_each(
        50,
        Case { of_nodes: &["group"], train: "label=group", ..PLAIN },
        ["model=gcn", "model=sage"],
    );
    check_each(
        55,
        Case { of_nodes: &["age", "day", "spend"], train: "label=spend", ..PLAIN },
        ["model=sage"],
    );
}

#[test]
fn in_the_slow_lane() {
    for (seed, serve) in [(60, "max_work=1"), (61, "max_work=600")] {
        Case { train: &format!("{SMALL} label=group model=gcn num_layers=3"), serve, ..PLAIN }
            .check(seed);
    }
}

#[test]
fn on_a_gpu() {
    let case = Case { train: "label=group", serve: "device=cuda", ..PLAIN };
    check_each(65, case, ["model=gcn"]);
}

#[test]
fn of_the_default_model() {
    Case { of_edges: &["size"], train: "label=group effort=quick", tolerance: 0.01, ..PLAIN }
        .check(70);
    Case { of_nodes: &["group"], train: "label=group effort=quick", tolerance: 0.01, ..PLAIN }
        .check(71);
}

#[test]
fn of_links() {
    let case = Case { of_nodes: &["age", "plan"], train: "task=link", ..PLAIN };
    check_each(80, case, ["model=lightgcn", "model=sage"]);
}

#[test]
fn of_arrays() {
    let mut graph = Graph::chains(60);
    let sandbox = Sandbox::with(&graph);
    sandbox.ok(&format!("train data {SMALL} normalize_features=standard --out run"));
    let server = Server::new(&sandbox, "run --live live");
    let dice = &mut Dice(90, 0);
    let edge = |[source, target]: [usize; 2]| json!({ "source": source, "target": target });
    for round in 0..3 {
        for _ in 0..6 {
            let nodes = graph.x.len() / FEATURES;
            let node = if dice.below(2) == 0 { nodes } else { dice.below(nodes) };
            let x = [(); FEATURES].map(|()| dice.below(16) as f32 / 8.0);
            graph.x.splice(node * FEATURES..(nodes.min(node + 1) * FEATURES), x);
            let (new, gone) = ([node, dice.below(nodes)], dice.pick(&graph.edges));
            server.ok(PUT, &json!({ "nodes": [{ "id": node, "x": x }], "edges": [edge(new)] }));
            server.ok(REMOVE, &json!({ "edges": [edge(gone)] }));
            graph.edges.push(new);
            graph.edges.retain(|&ends| ends != gone);
        }
        let unlabelled =
            Graph { y: vec![], train: vec![], val: vec![], test: vec![], ..graph.clone() };
        sandbox.save("now", &unlabelled);
        let expected = Expected::new(&sandbox, "run now", &["id"]);
        server.catch_up();
        let ids = Vec::from_iter(0..graph.x.len() / FEATURES);
        expected.check(
            &server.ok(PREDICT, &json!({ "ids": ids }))["predictions"],
            1e-4,
            &format!("round {round}"),
        );
        expected.check_same(&Expected::new(&sandbox, "run live", &["id"]), "the live graph");
    }
}
