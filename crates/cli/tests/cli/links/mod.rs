//! `task=link` and `task=embed`.

mod databases;
mod held_out;
mod predict;
mod train;

use std::collections::{BTreeSet, HashMap};
use std::fs;

use crate::support::{Sandbox, chance};

pub const SMALL: &str = "task=link hidden_channels=16 epochs=20";
const USERS: usize = 120;
const PLACES: usize = 60;

type Rows = Vec<HashMap<String, String>>;

/// Six towns, whose people stay there. Users and places share their numbers.
fn visits() -> BTreeSet<[usize; 2]> {
    let visit =
        |at| [at % USERS, at % 6 + 6 * (chance(0, at).powi(2) * (PLACES / 6) as f64) as usize];
    (0..6 * USERS).map(visit).collect()
}

fn write<const N: usize>(
    sandbox: &Sandbox,
    name: &str,
    header: &str,
    rows: impl IntoIterator<Item = [impl ToString; N]>,
) {
    let lines = rows.into_iter().map(|row| row.map(|cell| cell.to_string()).join(",") + "\n");
    fs::write(sandbox.path(name), format!("{header}\n{}", String::from_iter(lines))).unwrap();
}

/// Adds `visits.csv`.
pub fn with_visits(sandbox: Sandbox) -> Sandbox {
    write(&sandbox, "visits.csv", "user_id,place_id", visits());
    sandbox
}

/// A model of the visits, in `run`.
fn trained() -> Sandbox {
    let sandbox = with_visits(Sandbox::new());
    sandbox.ok(&format!("train edges=visits.csv {SMALL} --out run"));
    sandbox
}

fn cells<'a>(rows: &'a Rows, name: &str) -> Vec<&'a str> {
    rows.iter().map(|row| &*row[name]).collect()
}

/// Each row's source and target.
fn pairs(rows: &Rows) -> Vec<[usize; 2]> {
    rows.iter().map(|row| ["source", "target"].map(|end| row[end].parse().unwrap())).collect()
}
