//! `model=auto`, on tables whose labels follow a known rule.

mod learning;
mod runs;
mod trust;

use std::fs;

use crate::support::{Sandbox, chance, column, predicted};

const NODES: usize = 1200;
/// A short search.
pub const QUICK: &str = "effort=quick epochs=40";

/// A node's value in the column `a`, `b`, … of this number.
fn value(column: usize, node: usize) -> f64 {
    chance(column, node)
}

fn set_of(node: usize) -> &'static str {
    ["train", "train", "train", "val", "test"][node % 5]
}

/// Each node pays three others at random.
fn payees(node: usize) -> impl Iterator<Item = usize> {
    (0..3).map(move |at| (chance(20 + at, node) * NODES as f64) as usize)
}

/// Nodes with the columns `a` to `f`, and edges with an `amount`.
struct Tables {
    label: Box<dyn Fn(usize) -> String>,
    value: fn(usize, usize) -> f64,
    edges: Vec<(usize, usize, f64)>,
}

impl Tables {
    fn new<T: ToString>(label: impl Fn(usize) -> T + 'static) -> Tables {
        let edges = (0..NODES).flat_map(|node| payees(node).map(move |payee| (node, payee)));
        let edges =
            edges.enumerate().map(|(at, (node, payee))| (node, payee, 100.0 * chance(30, at)));
        Tables {
            label: Box::new(move |node| label(node).to_string()),
            value,
            edges: edges.collect(),
        }
    }

    fn save(&self, sandbox: &Sandbox, folder: &str) {
        let node = |node: usize| {
            let values = String::from_iter(
                (0..6).map(|column| format!(",{:.4}", (self.value)(column, node))),
            );
            format!("n{node}{values},{},{}\n", (self.label)(node), set_of(node))
        };
        let nodes = String::from_iter((0..NODES).map(node));
        let edges = String::from_iter(
            self.edges.iter().map(|(from, to, amount)| format!("n{from},n{to},{amount:.2}\n")),
        );
        fs::create_dir_all(sandbox.path(folder)).unwrap();
        fs::write(
            sandbox.path(folder).join("nodes.csv"),
            format!("id,a,b,c,d,e,f,label,split\n{nodes}"),
        )
        .unwrap();
        fs::write(sandbox.path(folder).join("edges.csv"), format!("source,target,amount\n{edges}"))
            .unwrap();
    }

    /// A sandbox that has them in the folder `data`.
    fn sandbox(&self) -> Sandbox {
        let sandbox = Sandbox::with_defaults();
        self.save(&sandbox, "data");
        sandbox
    }
}

/// Nodes of two classes in communities of 20, which share a risk that no column shows. `a` tells some more.
fn communities() -> Tables {
    let label = |node| {
        u8::from(2.0 * chance(40, node / 20) + value(0, node) + 0.3 * chance(41, node) > 1.65)
    };
    let mut tables = Tables::new(label);
    tables.edges.iter_mut().for_each(|(from, to, _)| *to = *from / 20 * 20 + *to % 20);
    tables
}

pub fn with_communities() -> Sandbox {
    communities().sandbox()
}
