//! The ways to write a command, and to get it wrong.

use serde_json::json;

use crate::support::{Graph, Sandbox};

#[test]
fn every_spelling_of_a_setting_wins_over_the_preset_wherever_it_stands() {
    let sandbox = Sandbox::with(&Graph::chains(60));
    let words = "--hidden-channels 7 --num_layers=3 lr=0.5 dataset=Cora data epochs=1 --lr 5e-3";
    sandbox.ok(&format!("train {words} --device -1 --out=run"));
    let settings = &sandbox.last("info run")["settings"];
    let keys = ["hidden_channels", "num_layers", "lr", "epochs", "num_parts", "normalize_features"];
    assert_eq!(json!(keys.map(|key| &settings[key])), json!([7, 3, 0.005, 1, 40, "row"]));
}

#[test]
fn the_printed_settings_repeat_the_run() {
    let sandbox = Sandbox::with(&Graph::chains(60));
    let (_, remarks) = sandbox.ok("train data dataset=arxiv epochs=2 --out first");
    let printed = remarks.split_once("read data").unwrap().0;
    sandbox.ok(&format!("train data {printed} --out second"));
    assert!(sandbox.read("first/model.safetensors") == sandbox.read("second/model.safetensors"));
}

#[test]
fn root_and_dataset_find_the_data_in_any_letter_case() {
    let sandbox = Sandbox::new();
    sandbox.save("sets/CiteSeer", &Graph::chains(60));
    assert!(sandbox.ok("train dataset=citeseer root=sets epochs=1").1.contains("60 nodes"));
    assert!(
        sandbox
            .exits(1, "train dataset=cora root=sets")
            .1
            .contains("in sets/Planetoid/Cora yourself")
    );
}

#[test]
fn a_path_may_have_an_equals_sign() {
    let sandbox = Sandbox::new();
    sandbox.save("year=2020", &Graph::chains(60));
    sandbox.ok("train ./year=2020 epochs=1 --out lr=1");
    assert!(sandbox.path("lr=1/model.safetensors").exists());
}

#[test]
fn a_bad_command_line_exits_with_2_and_says_why() {
    let sandbox = Sandbox::new();
    for (words, cause) in [
        ("fit demo", "subcommand 'fit'"),
        ("train", "no data"),
        ("train demo demo", "unexpected argument"),
        ("train a.csv b.csv", "edges=FILE nodes=FILE"),
        ("train nodes=b.csv", "needs edges=FILE"),
        ("train demo -x", "unexpected argument '-x'"),
        ("train demo --hiden-channels 8", "did you mean `hidden_channels`"),
        ("train demo --epochs", "epochs needs a value"),
        ("train demo dropout=1", "below 1"),
        ("train demo model=forest", "gcn"),
        ("train demo dataset=karate", "cora, citeseer, pubmed"),
        ("train demo device=tpu", "cuda:N"),
        ("train demo --out --json", "a value is required for '--out"),
        ("train demo --logits", "unexpected argument '--logits'"),
        ("predict run", "--out <FILE>"),
        ("predict run --out a.npy --logits --embeddings", "cannot be used with"),
        ("predict run --out a.npy", "run: cannot be read"),
        ("info", "needs a data set"),
    ] {
        sandbox.refuses(words, &[cause]);
    }
    assert_eq!(sandbox.path("").read_dir().unwrap().count(), 0);
}

#[test]
fn help_has_examples_and_the_settings() {
    let sandbox = Sandbox::new();
    for words in ["--help", "train --help", "predict -h", "import -h", "info --help"] {
        assert!(sandbox.ok(words).0.contains("Examples:\n  halograph "), "{words}");
    }
    assert!(sandbox.ok("train --help").0.contains("\n  loop=true "));
}

#[cfg(not(feature = "mpi"))]
#[test]
fn without_mpi_it_refuses_to_be_one_of_several_ranks() {
    let sandbox = Sandbox::new();
    let run =
        |ranks| sandbox.command("info demo").env("OMPI_COMM_WORLD_SIZE", ranks).output().unwrap();
    assert!(run("1").status.success() && run("4").status.code() == Some(2));
    assert!(
        String::from_utf8_lossy(&run("4").stderr)
            .contains("one of 4 ranks, but was built without MPI")
    );
}

#[cfg(unix)]
#[test]
fn bash_completes_commands_flags_and_settings() {
    let script = r#"halograph() { "$0" "$@"; }; eval "$(halograph completions bash)"
        COMP_WORDS=(halograph "$@"); COMP_CWORD=$#; _halograph halograph "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}""#;
    for (words, expected) in [
        ("pre", "predict"),
        ("train --resu", "--resume"),
        ("train demo --hidden-", "--hidden-channels --hidden-heads"),
        ("serve --max-q", "--max-queue"),
        // Bash makes a word of the sign. After it, only files are offered.
        ("train nodes = sc", ""),
    ] {
        let mut bash = std::process::Command::new("bash");
        let done = bash
            .args(["-c", script, env!("CARGO_BIN_EXE_halograph")])
            .args(words.split(' '))
            .output();
        assert_eq!(String::from_utf8_lossy(&done.unwrap().stdout).trim(), expected);
    }
}
