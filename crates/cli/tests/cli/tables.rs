//! From a user's tables to predictions.

use std::fs;

use parquet::file::reader::SerializedFileReader;

use crate::resume::assert_same;
use crate::support::{Sandbox, floats, number};

const RISKS: [&str; 3] = ["=low", "mid, \"or so\"", "<b>high</b>"];
pub const FILES: &str = "edges=may/links.csv nodes=may/accounts.csv";

/// So many accounts, whose region tells their risk and whose age their spending. Ids start with `prefix`.
pub fn export(sandbox: &Sandbox, folder: &str, prefix: &str, count: usize) {
    let row = |id: usize| {
        let (region, age, risk) = (
            ["north", "south", "west"][id % 3],
            20 + id * 7 % 50,
            RISKS[id % 3].replace('"', "\"\""),
        );
        format!("{prefix}{id:03},{region},{age},{}.5,\"{risk}\"\n", 100_000 + 1000 * age)
    };
    let links =
        String::from_iter((3..count).map(|id| format!("{prefix}{:03},{prefix}{id:03}\n", id - 3)));
    fs::create_dir(sandbox.path(folder)).unwrap();
    fs::write(
        sandbox.path(&format!("{folder}/accounts.csv")),
        format!("account_id,region,age,spend,risk\n{}", String::from_iter((0..count).map(row))),
    )
    .unwrap();
    fs::write(sandbox.path(&format!("{folder}/links.csv")), format!("payer,payee\n{links}"))
        .unwrap();
}

pub fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    export(&sandbox, "may", "", 150);
    sandbox
}

#[test]
fn a_model_predicts_on_next_months_export_with_its_ids_and_the_names_of_the_classes() {
    let sandbox = sandbox();
    assert!(
        number(&sandbox.last(&format!("train {FILES} label=risk epochs=30 --out run"))["test"])
            > 0.95
    );
    export(&sandbox, "june", "@", 40);
    let accounts = sandbox
        .text("june/accounts.csv")
        .replace("risk", "notes")
        .replace("@039,north", "@039,east");
    fs::write(sandbox.path("june/accounts.csv"), accounts).unwrap();

    let (_, remarks) = sandbox.ok("predict run june --out june.csv");
    assert!(remarks.contains("such as \"east\""), "{remarks}");
    let lines = Vec::from_iter(
        sandbox
            .text("june.csv")
            .lines()
            .skip(1)
            .map(|line| line.rsplitn(5, ',').last().unwrap().to_owned()),
    );
    assert_eq!(lines[..3], ["'@000,'=low", "'@001,\"mid, \"\"or so\"\"\"", "'@002,<b>high</b>"]);
    assert_eq!(lines.len(), 40);
    let header =
        "id,prediction,probability,probability_<b>high</b>,probability_=low,\"probability_mid";
    assert!(sandbox.text("june.csv").starts_with(header));

    sandbox.ok("predict run edges=june/links.csv nodes=june/accounts.csv --out june.parquet");
    let reader = SerializedFileReader::try_from(sandbox.path("june.parquet").as_path()).unwrap();
    let rows = Vec::from_iter(reader.into_iter().map(|row| row.unwrap().to_string()));
    assert!(
        rows.len() == 40
            && rows[0].starts_with(r#"{id: "@000", prediction: "=low", probability: 0."#),
        "{rows:?}"
    );

    // The run knows its own tables from any working folder.
    assert!(
        sandbox
            .command("predict ../run --out own.csv")
            .current_dir(sandbox.path("june"))
            .output()
            .unwrap()
            .status
            .success()
    );
    assert!(sandbox.text("june/own.csv").contains("\n007,\"mid"));
    assert_eq!(
        sandbox.last("info run")["class_names"],
        serde_json::json!([RISKS[2], RISKS[0], RISKS[1]])
    );
    sandbox.refuses("predict run --out may/links.csv", &["links.csv", "the data's own files"]);
    sandbox.refuses("predict run demo --out no.csv", &["trained on tables"]);
}

#[test]
fn a_regression_learns_large_amounts_and_predicts_them_in_their_own_units() {
    let sandbox = sandbox();
    let done = sandbox.last("train may label=spend model=sage dropout=0 --out run");
    assert!(number(&done["test"]) > 0.95, "{done}");
    sandbox.ok("predict run --out spend.csv");
    sandbox.ok("predict run --out spend.npy");
    let spend = floats(&sandbox.read("spend.npy")[128..]);
    assert!((spend[1] - 127_000.5).abs() < 5000.0, "{}", spend[1]);
    assert_eq!(
        sandbox.without_split("spend.csv").lines().nth(2).unwrap(),
        format!("001,{}", spend[1])
    );
}

#[test]
fn tables_resume_and_import_as_other_data_does() {
    let sandbox = sandbox();
    sandbox.ok(&format!("train {FILES} label=risk epochs=4 --out whole"));
    sandbox.ok(&format!("train {FILES} label=risk epochs=2 --out run"));
    sandbox.refuses("train --resume --out run label=region", &["other data"]);
    sandbox.ok("train --resume --out run epochs=4");
    assert_same(&sandbox, "run", "whole", &[]);

    sandbox.ok(&format!("import {FILES} label=risk --out imported"));
    assert_eq!(sandbox.last("info imported"), sandbox.last(&format!("info {FILES} label=risk")));
    sandbox.ok("train imported epochs=4 --out again");
    assert_eq!(sandbox.tensors("again"), sandbox.tensors("whole"));
    sandbox.ok("predict again --out again.csv");
    sandbox.ok("predict again may --out whole.csv");
    assert_eq!(sandbox.without_split("again.csv"), sandbox.text("whole.csv"));
    sandbox.refuses("train imported task=regression", &["task=classes", "import its tables again"]);
    sandbox.refuses("train imported label=region", &["settings for tables"]);
    sandbox.ok("import may label=region --out other");
    sandbox.refuses("predict again other --out no.csv", &["another encoding"]);
}
