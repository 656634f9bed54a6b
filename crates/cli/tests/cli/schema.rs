//! The one schema of a run: printed, given back, stored, and applied.

use std::fs;

use serde_json::json;

use crate::support::{Graph, Sandbox, number};
use crate::tables::{FILES, sandbox};

fn write(sandbox: &Sandbox, name: &str, text: &str) {
    fs::write(sandbox.path(name), text).unwrap();
}

/// With its rows, and the first two of its columns, the other way round.
fn reversed(table: &str) -> String {
    let swapped = |line: &str| match line.splitn(3, ',').collect::<Vec<_>>()[..] {
        [first, second, rest] => format!("{second},{first},{rest}\n"),
        _ => format!("{line}\n"),
    };
    let (header, rows) = table.split_once('\n').unwrap();
    [header].into_iter().chain(rows.lines().rev()).map(swapped).collect()
}

#[test]
fn the_printed_schema_given_back_changes_no_bit_of_a_run() {
    let (sandbox, words) = (sandbox(), format!("{FILES} label=risk"));
    let printed = sandbox.ok(&format!("info {words} --schema")).0;
    write(&sandbox, "schema.toml", &printed);
    sandbox.ok(&format!("train {words} epochs=5 --out plain"));
    sandbox.ok(&format!("train {words} schema=schema.toml epochs=5 --out again"));
    for file in ["model.safetensors", "metrics.jsonl"] {
        assert!(sandbox.read(&format!("plain/{file}")) == sandbox.read(&format!("again/{file}")));
    }

    // A run prints the same without the reasons, and that stands for its settings too.
    let stored = sandbox.ok("info plain --schema").0;
    let lines = |text: &str| {
        Vec::from_iter(text.lines().map(|it| it.split("  #").next().unwrap().to_owned()))
    };
    assert_eq!(lines(&stored), lines(&printed));
    write(&sandbox, "schema.toml", &stored);
    sandbox.ok(&format!("train {FILES} schema=schema.toml epochs=3 --out stored"));
    fs::remove_file(sandbox.path("schema.toml")).unwrap();
    sandbox.ok("train --resume --out stored epochs=5");
    sandbox.ok("predict stored --out stored.csv");
    assert_eq!(sandbox.tensors("stored"), sandbox.tensors("plain"));
    sandbox.refuses("info demo --schema", &["no schema"]);
}

#[test]
fn rows_in_another_order_train_the_same_model_and_are_answered_in_theirs() {
    let sandbox = sandbox();
    for name in ["links.csv", "accounts.csv"] {
        write(&sandbox, name, &reversed(&sandbox.text(&format!("may/{name}"))));
    }
    for (run, files) in [("first", FILES), ("other", "edges=links.csv nodes=accounts.csv")] {
        sandbox.ok(&format!("train {files} label=risk epochs=5 --out {run}"));
        sandbox.ok(&format!("predict {run} --out {run}.csv"));
    }
    assert_eq!(sandbox.tensors("first"), sandbox.tensors("other"));
    let (first, other) = (sandbox.text("first.csv"), sandbox.text("other.csv"));
    assert!(first.lines().skip(1).eq(other.lines().rev().take(150)));
}

#[test]
fn starting_weights_bring_their_own_features() {
    let sandbox = sandbox();
    sandbox.ok(&format!("train {FILES} label=risk epochs=20 --out first"));
    // One far value would change a new fit's scale, whichever set its row is in.
    let accounts = sandbox.text("may/accounts.csv") + "x1,east,9000,1,=low\nx2,east,9000,1,=low\n";
    write(&sandbox, "later.csv", &accounts);
    sandbox.ok(
        "train edges=may/links.csv nodes=later.csv label=risk weights=first epochs=0 --out warm",
    );
    for run in ["first", "warm"] {
        sandbox.ok(&format!("predict {run} nodes=later.csv --logits --out {run}.npy"));
    }
    assert!(sandbox.read("first.npy") == sandbox.read("warm.npy"));
}

#[test]
fn a_run_finds_its_tables_in_an_archive_from_any_folder() {
    let sandbox = sandbox();
    let mut archive = zip::ZipWriter::new(fs::File::create(sandbox.path("may.zip")).unwrap());
    for name in ["links.csv", "accounts.csv"] {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        std::io::Write::write_all(&mut archive, &sandbox.read(&format!("may/{name}"))).unwrap();
    }
    archive.finish().unwrap();
    sandbox.ok("train may label=risk epochs=2 --out plain");
    sandbox.ok("predict plain --out plain.csv");
    for (run, data) in
        [("whole", "may.zip"), ("named", "edges=may.zip/links.csv nodes=may.zip/accounts.csv")]
    {
        sandbox.ok(&format!("train {data} label=risk epochs=2 --out {run}"));
        for later in ["", "../may.zip", "."] {
            let mut command =
                sandbox.command(&format!("predict ../{run} {later} --out ../now.csv"));
            assert!(
                command.current_dir(sandbox.path("may")).output().unwrap().status.success(),
                "{run} {later}"
            );
            assert_eq!(sandbox.without_split("now.csv"), sandbox.without_split("plain.csv"));
        }
    }
}

#[test]
fn what_a_model_or_a_job_cannot_use_is_reported() {
    let sandbox = sandbox();
    write(&sandbox, "paid.csv", "payer,payee,weight,channel\n000,001,2.5,web\n");
    let train = |words: &str| {
        sandbox
            .ok(&format!("train edges=paid.csv nodes=may/accounts.csv label=risk epochs=0 {words}"))
            .1
    };
    assert!(train("model=sage").contains("warning: the column \"weight\" has no effect, as sage"));
    let remarks = train("model=gcn --out run");
    assert!(
        !remarks.contains("no effect")
            && remarks.contains("warning: paid.csv: ignored \"channel\"")
    );
    assert!(
        sandbox
            .ok("predict run kinds=age:text --out all.csv")
            .1
            .contains("warning: kinds has no effect")
    );
}

#[test]
fn repeats_of_weighted_arrays_add_up_and_an_import_keeps_its_rule() {
    let logits = |weights: [f32; 2], words: &str| {
        let sandbox =
            Sandbox::with(&Graph { edges: vec![[0, 1], [0, 1], [1, 2]], ..Graph::chains(8) });
        sandbox.save_array(
            "data/edge_weight",
            "<f4",
            &[3, 1],
            [weights[0], weights[1], 1.0].map(f32::to_le_bytes).as_flattened(),
        );
        sandbox.ok(&format!("train data epochs=0 {words} --out run"));
        sandbox.ok("predict run --logits --out logits.npy");
        sandbox.ok(&format!("import data {words} --out imported"));
        sandbox.refuses("info imported repeats=mean", &["was imported with repeats="]);
        sandbox.read("logits.npy")
    };
    assert!(logits([2.0, 3.0], "") == logits([5.0, 1.0], "repeats=max"));
    assert!(logits([2.0, 3.0], "") != logits([2.0, 3.0], "repeats=max"));
}

#[test]
fn no_control_character_of_a_table_reaches_the_terminal() {
    let sandbox = Sandbox::new();
    let evil = "\u{1b}]0\u{7}\u{9b}2J\u{202e}\u{7f}";
    let rows = String::from_iter(
        (0..20).map(|id| format!("{id},{evil}{},\"{evil}\r\n{}\"\n", id % 2, id % 2)),
    );
    fs::create_dir(sandbox.path("data")).unwrap();
    write(&sandbox, &format!("data/nodes{evil}.csv"), &format!("id,x{evil},label\n{rows}"));
    write(&sandbox, "data/edges.csv", &format!("from,to,{evil}\n0,1,1\n"));
    write(&sandbox, "bad.csv", &format!("from,to\n{evil},{evil},{evil}\n0,1\n1,2\n"));
    for (status, words) in [
        (0, "train data epochs=1 --out run"),
        (0, "info data"),
        (0, "info data --json"),
        (0, "info data --schema"),
        (0, "info run"),
        (0, "info run --schema"),
        (2, "info data label=missing"),
        (2, "info edges=bad.csv"),
    ] {
        let all = <[String; 2]>::from(sandbox.exits(status, words)).concat();
        assert!(
            !all.contains(|c: char| c == '\r' || evil.contains(c) && !c.is_ascii_graphic()),
            "{words}: {all:?}"
        );
    }
    assert_eq!(sandbox.last("info run")["class_names"][0], json!(format!("{evil}\r\n0")));
}

#[test]
fn twenty_payments_count_for_more_than_one() {
    let sandbox = Sandbox::new();
    let shop = |user: usize, side: usize| format!("s{}", 2 * (user / 2 % 10) + (user + side) % 2);
    let payments = (0..300).map(|user| {
        format!("u{user},{}\n", shop(user, 0)).repeat(20) + &format!("u{user},{}\n", shop(user, 1))
    });
    let users = (0..300).map(|user| format!("u{user},user,{}\n", ["a", "b"][user % 2]));
    let shops = (0..20).map(|shop| format!("s{shop},{},\n", ["food", "games"][shop % 2]));
    write(&sandbox, "edges.csv", &String::from_iter(payments));
    write(
        &sandbox,
        "nodes.csv",
        &format!("id,kind,label\n{}", String::from_iter(users.chain(shops))),
    );
    let score = |words: &str| number(&sandbox.last(&format!("train . epochs=60 {words}"))["test"]);
    assert!(score("") > 0.95 && score("repeats=max") < 0.7);
}

#[test]
fn the_table_that_predict_is_given_is_the_one_that_it_reads() {
    let sandbox = Sandbox::new();
    let nodes = |scale: usize| {
        let rows = (0..20).map(|id| format!("u{id},{}.5,{}\n", id * scale, id % 2));
        format!("id,x,label\n{}", String::from_iter(rows))
    };
    for folder in ["may", "june"] {
        fs::create_dir(sandbox.path(folder)).unwrap();
    }
    write(&sandbox, "may/people.csv", &nodes(1));
    write(&sandbox, "may/calls.csv", "from,to\nu0,u1\n");
    write(&sandbox, "people.csv", &nodes(3));
    write(&sandbox, "june/people.tsv", &nodes(3).replace(',', "\t"));
    write(&sandbox, "june/calls.tsv", "from\tto\nu0\tu1\n");
    let predicted = |words: &str| {
        sandbox.ok(&format!("predict {words} --out out.csv"));
        sandbox.read("out.csv")
    };
    sandbox.ok("train may edges=calls.csv nodes=people.csv epochs=1 --out run");
    assert!(predicted("run nodes=people.csv") != predicted("run"));
    assert!(predicted("run nodes=people.csv") == predicted("run june"));

    sandbox.ok("import may edges=calls.csv nodes=people.csv --out imported");
    sandbox.ok("train imported epochs=1 --out other");
    sandbox.refuses("predict other nodes=people.csv --out out.csv", &["give edges= too"]);

    write(&sandbox, "rows.csv", "from,to\n0,1\n");
    sandbox.ok("train edges=rows.csv nodes=may/people.csv epochs=1 --out rows");
    sandbox
        .refuses("predict rows nodes=people.csv --out out.csv", &["order of the rows", "edges="]);
    predicted("rows nodes=people.csv edges=rows.csv");
}
