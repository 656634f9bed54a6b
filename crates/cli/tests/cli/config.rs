//! `--config`, and PyGAS's way to write a command.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Graph, Sandbox};

const PYGAS: &str = "\
# @package _group_
name: GCN
norm: true
loop: false
params:

  CoauthorCS: &first
    architecture:
      num_layers: 3
      hidden_channels: 6
    num_parts: 4
    pool_size: 2
    num_workers: 0
    lr: 5e-4
    grad_norm: none

  arxiv:
    architecture:
      hidden_channels: 7
    max_steps: null
    lr: 0.25

  mine:
    lr: 0.125
    <<: *first
";

fn with_file(name: &str, text: &str) -> Sandbox {
    let sandbox = Sandbox::with(&Graph::chains(60));
    fs::write(sandbox.path(name), text).unwrap();
    sandbox
}

/// The values of `keys` in the model file that training with `words` writes.
fn stored(sandbox: &Sandbox, words: &str, keys: &str) -> Value {
    sandbox.ok(&format!("train data {words} epochs=0 --out run"));
    let settings = &sandbox.last("info run")["settings"];
    fs::remove_dir_all(sandbox.path("run")).unwrap();
    keys.split(' ').map(|key| settings[key].clone()).collect()
}

#[test]
fn a_file_beats_the_preset_and_loses_to_the_command_line_wherever_it_stands() {
    let text = "\u{feff}dataset = 'Cora' # 16 wide\r\nlr = 5e-3\r\nhidden-channels = 1_0\r\n\
                grad_norm = \"none\"\r\naggregators = ['mean']\r\nresidual = true";
    let sandbox = with_file("a.toml", text);
    let keys = "lr hidden_channels grad_norm residual num_parts num_layers";
    for words in ["lr=0.5 --config a.toml", "--config=a.toml --lr 0.5"] {
        assert_eq!(stored(&sandbox, words, keys), json!([0.5, 10, null, true, 40, 2]));
    }
    fs::write(sandbox.path("b.yml"), "lr: 0.25\nloop: false").unwrap();
    let words = "--config a.toml --config b.yml";
    assert_eq!(stored(&sandbox, words, "lr residual loop"), json!([0.25, true, false]));
}

#[test]
fn a_pygas_file_gives_the_params_of_the_chosen_data_set() {
    let sandbox = with_file("gcn.yaml", PYGAS);
    let keys = "dataset num_layers hidden_channels lr grad_norm max_steps";
    for (words, expected) in [
        ("dataset=coauthor-cs", json!(["coauthor-cs", 3, 6, 0.0005, null, null])),
        ("dataset.name=CoauthorCS", json!(["coauthor-cs", 3, 6, 0.0005, null, null])),
        ("dataset=arxiv", json!(["arxiv", 3, 7, 0.25, null, null])),
        ("dataset=mine", json!([null, 3, 6, 0.125, null, null])),
    ] {
        assert_eq!(stored(&sandbox, &format!("--config gcn.yaml {words}"), keys), expected);
    }
    for words in ["", "dataset=cora"] {
        let causes = ["gcn.yaml", "CoauthorCS, arxiv, mine", "dataset="];
        sandbox.refuses(&format!("train data --config gcn.yaml {words}"), &causes);
    }
}

#[test]
fn norm_in_a_pygas_file_brings_self_loops() {
    let sandbox = with_file("gcn.yaml", PYGAS);
    for (words, expected) in
        [("", [true, true]), ("model.norm=false", [false, false]), ("loop=false", [true, false])]
    {
        let words = format!("--config gcn.yaml dataset=mine {words}");
        assert_eq!(stored(&sandbox, &words, "norm loop"), json!(expected), "{words}");
    }
}

#[test]
fn a_dotted_override_counts_for_its_own_data_set() {
    let sandbox = with_file("gcn.yaml", PYGAS);
    let words = "model.params.arxiv.lr=0.1 model.params.reddit.lr=0.9 model.name=GCN \
                 +model.params.arxiv.architecture.num_layers=1 model.params.arxiv.num_workers=4";
    for file in ["", "--config gcn.yaml"] {
        let words = format!("{words} dataset=arxiv {file}");
        assert_eq!(stored(&sandbox, &words, "lr num_layers"), json!([0.1, 1]));
    }
    let (_, remarks) = sandbox.ok(&format!("train data {words} dataset=arxiv epochs=0"));
    assert_eq!(remarks.matches("has no effect").count(), 1);
    assert!(remarks.contains("model.params.reddit.lr has no effect"), "{remarks}");
    sandbox.refuses(&format!("train data {words}"), &["needs dataset=arxiv"]);
}

#[test]
fn a_fault_names_the_file_and_its_line_or_key() {
    let sandbox = Sandbox::new();
    for (name, text, causes) in [
        ("a.toml", "lr = 0.1\n\nepocs = 3", ["line 3", "did you mean `epochs`"]),
        ("a.toml", "lr = 0.1\ndropout = 1.5", ["line 2", "below 1"]),
        ("a.toml", "lr = 0.1\nmodel = gcn", ["line 2", "model = \"gcn\""]),
        ("a.toml", "lr = 0.1\nlr = 0.2", ["line 2", "duplicate"]),
        ("a.toml", "\n[training]\nlr = 0.1", ["line 2", "`training` is a table"]),
        ("a.toml", "model = 'forest'", ["no model", "forest"]),
        ("a.toml", "theta = 2", ["gcn does not take", "theta=2"]),
        ("a.yaml", "name: GCN\nnorm: true\n  loop: false", ["line 3", "mapping"]),
        ("a.yaml", "params:\n  Cora:\n    lr: fast", ["params.Cora.lr", "`fast`"]),
        ("a.yaml", "params:\n  Cora:\n    epocs: 1", ["params.Cora.epocs", "`epochs`"]),
        ("a.yaml", "lr = 0.1", ["has no keys", "name: GCN"]),
    ] {
        fs::write(sandbox.path(name), text).unwrap();
        sandbox.refuses(&format!("train demo --config {name}"), &[name, causes[0], causes[1]]);
    }
    sandbox.refuses("train demo --config absent.toml", &["absent.toml: cannot be read"]);
    sandbox.refuses("train demo --config --json", &["a value is required for '--config"]);
    assert!(!sandbox.path("runs").exists());
}
