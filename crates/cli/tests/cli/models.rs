//! Every model from the command line, and jobs that are most likely not what was meant.

use crate::support::{Graph, Sandbox, number};

const MODELS: [&str; 9] = ["gcn", "sage", "gat", "appnp", "gcn2", "pna", "pna_jk", "gin", "ggnn"];

#[test]
fn every_model_learns_and_gives_the_same_bytes_on_one_thread_and_on_two() {
    let sandbox = Sandbox::new();
    for model in MODELS {
        let words = format!(
            "train demo model={model} num_layers=3 hidden_channels=16 epochs=25 dropout=0.2 edge_dropout=0.1"
        );
        let done = sandbox.last(&format!("{words} threads=1 --json --out {model}-1"));
        sandbox.ok(&format!("{words} threads=2 --out {model}-2"));
        // The features alone reach less than 0.6.
        assert!(number(&done["test"]) > 0.7, "{model}: {done}");
        let [one, two] = [1, 2].map(|n| sandbox.read(&format!("{model}-{n}/model.safetensors")));
        assert!(one == two, "{model}");
    }
}

#[test]
fn a_model_too_large_for_any_memory_is_refused_at_once() {
    let sandbox = Sandbox::with(&Graph::chains(34));
    for words in [
        "model=gat hidden_heads=256 hidden_channels=2048 num_layers=3",
        "num_layers=1024 hidden_channels=16384",
    ] {
        sandbox.refuses(&format!("train data {words}"), &["the limit is 2³⁰", "hidden_channels"]);
    }
}

#[test]
fn pna_keeps_the_mean_log_degree_of_its_weights_on_another_graph() {
    let (sandbox, mut dense) = (Sandbox::with(&Graph::chains(34)), Graph::chains(34));
    dense.edges.extend((7..34).map(|node| [node - 7, node]));
    sandbox.save("dense", &dense);
    sandbox.ok("train data model=pna epochs=3 --out first");
    sandbox.ok("train dense model=pna weights=first epochs=0 --out second");
    sandbox.ok("predict first dense --logits --out first.npy");
    sandbox.ok("predict second --logits --out second.npy");
    assert!(sandbox.read("first.npy") == sandbox.read("second.npy"));
}

#[test]
fn a_job_that_cannot_do_what_it_asks_for_gets_a_warning() {
    let sandbox = Sandbox::with(&Graph::chains(34));
    assert!(
        !sandbox.ok("train data epochs=1 normalize_features=row --out first").1.contains("warning")
    );
    for (words, warning) in [
        (
            "data weights=first normalize_features=none",
            "trained with normalize_features=row, and this run has none",
        ),
        ("data batch_norm=true num_parts=34 batch_size=1", "leave batch norm nothing to measure"),
        ("data mode=deferred model=gin num_parts=34 batch_size=1", "batch norm nothing to measure"),
        ("data mode=exact max_steps=1", "max_steps has no effect"),
        ("data model=gin lipschitz=1", "lipschitz has no effect"),
        ("data model=gat jk=cat out_heads=2", "out_heads has no effect"),
        ("data model=sage norm=true", "sage ignores edge weights"),
    ] {
        let (_, remarks) = sandbox.ok(&format!("train {words} epochs=1"));
        assert!(remarks.contains(warning), "{words}: {remarks}");
    }
}

#[test]
fn predictions_never_replace_the_data() {
    let sandbox = Sandbox::with(&Graph::chains(34));
    sandbox.ok("train data epochs=1 --out run");
    let labels = sandbox.read("data/y.npy");
    sandbox.refuses("predict run --out run/../data/y.npy", &["y.npy", "the data's own arrays"]);
    assert!(sandbox.read("data/y.npy") == labels);
    sandbox.ok("predict run --out data/predicted.npy");
    sandbox.ok("predict run --out y.npy");
}
