//! `weights` and `save_every`. scripts/make_checkpoint_fixtures.py writes the fixtures.

use std::fs;
use std::path::Path;

use halograph::{Device, Network, Settings, StateDict, Tensor, checkpoint_name};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors, serialize};

use crate::support::{CLASSES, FEATURES, Graph, Sandbox, floats};

const TRAIN: &str = "train graph.npz hidden_channels=4 batch_norm=true";

fn with_fixtures() -> Sandbox {
    let sandbox = Sandbox::new();
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    for entry in fixtures.read_dir().unwrap().flatten() {
        fs::copy(entry.path(), sandbox.path("").join(entry.file_name())).unwrap();
    }
    sandbox
}

fn values(network: &Network) -> Vec<Vec<f32>> {
    network.tensors().unwrap().values().map(|tensor| tensor.to_vec().unwrap()).collect()
}

#[test]
fn a_state_dict_of_each_float_type_gives_the_logits_of_pyg() {
    let sandbox = with_fixtures();
    let expected = sandbox.read("logits.safetensors");
    let expected = SafeTensors::deserialize(&expected).unwrap();
    for dtype in ["f16", "bf16", "f32", "f64"] {
        let words = format!("{TRAIN} weights=gcn_{dtype}.safetensors epochs=0 --out {dtype}");
        assert!(!sandbox.ok(&words).1.contains("ignored"));
        sandbox.ok(&format!("predict {dtype} --logits --out out.npy"));
        let found = floats(&sandbox.read("out.npy")[128..]);
        let expected = floats(expected.tensor(dtype).unwrap().data());
        assert_eq!(found.len(), expected.len());
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5), "{dtype}");
    }
}

#[test]
fn ignoring_a_batch_norm_that_was_trained_gives_a_warning() {
    let words = format!("{TRAIN} batch_norm=false weights=gcn_f32.safetensors epochs=0");
    let (_, remarks) = with_fixtures().ok(&words);
    assert!(remarks.contains("bns.0.running_mean has been trained, but is ignored"), "{remarks}");
}

#[test]
fn each_fault_of_the_weights_has_its_own_error_and_leaves_no_run() {
    let sandbox = with_fixtures();
    let edited = |source: &str, edit: &dyn Fn(&mut StateDict)| {
        let mut state = StateDict::load(sandbox.path(source)).unwrap();
        edit(&mut state);
        state.save(sandbox.path("edited")).unwrap();
        sandbox.read("edited")
    };
    let with_tensor = |name: &str, values: &[f32]| {
        let tensor = Tensor::new(&Device::cpu(), &[values.len()], values).unwrap();
        edited("gcn_f32.safetensors", &|state| {
            _ = state.tensors.insert(name.into(), tensor.clone())
        })
    };
    sandbox.ok(&format!("{TRAIN} epochs=0 --out ours"));
    let with_metadata = |key: &str, text: &str| {
        edited("ours/model.safetensors", &|state| {
            _ = state.metadata.insert(key.into(), text.into())
        })
    };
    let lacking =
        edited("gcn_f32.safetensors", &|state| _ = state.tensors.remove("bns.0.running_var"));
    let whole_numbers = [("steps", TensorView::new(Dtype::I32, vec![1], &[0; 4]).unwrap())];
    for (bytes, cause) in [
        (lacking, "bns.0.running_var is missing"),
        (with_tensor("lins.0.bias", &[0.0]), "lins.0.bias is no part"),
        (with_tensor("convs.1.bias", &[0.0; 2]), "convs.1.bias has the shape [2], not [3]"),
        (
            with_tensor("convs.1.bias", &[0.0, f32::NAN, 0.0]),
            "convs.1.bias has a value that is NaN",
        ),
        (serialize(whole_numbers, None).unwrap(), "steps is I32"),
        (with_metadata("model", "forest"), "no model \"forest\""),
        (with_metadata("format_version", "99"), "newer format 99"),
        (with_metadata("features", "16000000"), "not [4, 16000000]"),
        (sandbox.read("gcn_f16.safetensors")[..1000].into(), "cut short"),
        (sandbox.read("graph.npz"), "save_file"),
    ] {
        fs::write(sandbox.path("bad.safetensors"), bytes).unwrap();
        let words = format!("{TRAIN} weights=bad.safetensors --out run");
        sandbox.refuses(&words, &["bad.safetensors", cause]);
        assert!(!sandbox.path("run").exists());
    }
    sandbox.refuses(
        "train graph.npz hidden_channels=4 batch_norm=false weights=ours",
        &["bns.0.bias is no part"],
    );
}

#[test]
fn every_run_starts_from_the_weights() {
    let sandbox = Sandbox::with(&Graph::chains(60));
    sandbox.ok("train data epochs=3 --out first");
    sandbox.ok("train data weights=first lr=0 runs=2 epochs=1 save_every=1 --out second");
    let load = |path| values(&Network::load(sandbox.path(path), &Device::cpu()).unwrap());
    assert_eq!(load("second/model_epoch_1.safetensors"), load("first"));
    assert_eq!(load("second/model_run_1_epoch_1.safetensors"), load("first"));
}

#[test]
fn save_every_keeps_the_weights_of_those_epochs() {
    let sandbox = Sandbox::with(&Graph::noisy(60, 4.0));
    sandbox.ok("train data epochs=5 save_every=2 runs=2 --out run");
    let files = sandbox.path("run").read_dir().unwrap();
    let mut names: Vec<_> =
        files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    names.retain(|name| name.starts_with("model_"));
    names.sort();
    let expected = ["epoch_2", "epoch_4", "run_1_epoch_2", "run_1_epoch_4"];
    assert_eq!(names, expected.map(|name| format!("model_{name}.safetensors")));
    let info = sandbox.last("info run/model_run_1_epoch_4.safetensors");
    assert_eq!([&info["run"], &info["epoch"]], [1, 4]);
}

#[test]
fn of_the_saved_epochs_only_the_best_has_the_weights_of_the_model_file() {
    let (sandbox, cpu) = (Sandbox::with(&Graph::noisy(60, 4.0)), Device::cpu());
    sandbox.ok("train data epochs=9 save_every=1 --out run");
    let (run, best) = (sandbox.path("run"), sandbox.last("info run")["epoch"].clone());
    let kept = values(&Network::load(&run, &cpu).unwrap());
    for epoch in 1..=9 {
        let saved = Network::load_named(&run, &checkpoint_name("epoch", epoch, 0), None, &cpu);
        assert_eq!(values(&saved.unwrap()) == kept, best == epoch, "{epoch}");
    }
}

#[test]
fn a_new_network_is_the_start_of_a_run_and_can_predict() {
    let sandbox = Sandbox::with(&Graph::chains(60));
    let mut settings = Settings::default();
    let network =
        Network::new(settings.set("seed", "7").unwrap(), FEATURES, CLASSES, &Device::cpu());
    network.unwrap().save(sandbox.path("new.safetensors")).unwrap();
    sandbox.ok("train data seed=7 epochs=0 --out run");
    sandbox.ok("predict run --logits --out run.npy");
    sandbox.ok("predict new.safetensors data --logits --out new.npy");
    assert!(sandbox.read("new.npy") == sandbox.read("run.npy"));
    sandbox.refuses("predict new.safetensors --out out.csv", &["new.safetensors", "give DATA"]);
}
