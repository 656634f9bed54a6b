use halograph_graph::{InputKind, InputShape};
use halograph_tensor::testing::Emulator;

use super::*;
use crate::Loss;
use crate::settings::Settings;

fn new(words: &str) -> Network {
    let mut settings = Settings::default();
    for (key, value) in words.split(' ').filter_map(|word| word.split_once('=')) {
        settings.set(key, value).unwrap();
    }
    Network::new(&settings, 5, 3, &Device::cpu()).unwrap()
}

fn values(network: &Network) -> Vec<(String, Vec<f32>)> {
    let tensors = network.tensors().unwrap().into_iter();
    tensors.map(|(name, tensor)| (name, tensor.to_vec().unwrap())).collect()
}

#[test]
fn networks_under_two_prefixes_share_a_file_with_other_entries() {
    let (cpu, folder) = (Device::cpu(), tempfile::tempdir().unwrap());
    let parts = [("a.", new("batch_norm=true")), ("b/", new("num_layers=1 seed=1"))];
    let mut state = StateDict::default();
    state.tensors.insert("step".into(), Tensor::new(&cpu, &[], &[9.0]).unwrap());
    state.tensors.insert("none".into(), Tensor::new(&cpu, &[0, 2], &[]).unwrap());
    parts.iter().for_each(|(prefix, network)| network.save_into(&mut state, prefix).unwrap());
    state.save(folder.path().join("all")).unwrap();

    let state = StateDict::load(folder.path().join("all")).unwrap();
    assert_eq!(state.tensors["step"].to_vec().unwrap(), [9.0]);
    for (prefix, network) in &parts {
        assert_eq!(values(&Network::load_from(&state, prefix, &cpu).unwrap()), values(network));
    }
    assert!(Network::load_from(&state, "c.", &cpu).unwrap_err().to_string().contains("`c.`"));
}

#[test]
fn parameters_leave_out_the_running_moments() {
    assert_eq!(new("hidden_channels=4 batch_norm=true").parameters(), 6 * 4 + 2 * 4 + 5 * 3);
}

#[test]
fn a_reset_draws_what_its_seed_draws_and_a_bad_one_changes_nothing() {
    let (mut network, other) = (new("seed=1"), values(&new("seed=2")));
    assert_ne!(values(&network), other);
    network.reset(2).unwrap();
    assert_eq!(values(&network), other);
    let error = network.reset_with(3, |_, _, values| values.fill(f32::INFINITY)).unwrap_err();
    assert!(error.to_string().contains("convs.0.lin.weight"), "{error}");
    assert_eq!(values(&network), other);
}

#[test]
fn a_network_moves_to_a_gpu_and_back() {
    let (network, gpu) = (new("batch_norm=true"), Device(Emulator::default().device().unwrap()));
    let there = network.to(&gpu).unwrap();
    assert_eq!(there.tensors().unwrap()["convs.0.bias"].device().to_string(), "cuda:0");
    let back = there.to(&Device::cpu()).unwrap();
    assert_eq!([there.device(), back.device()].map(Device::to_string), ["cuda:0", "cpu"]);
    assert_eq!(values(&back), values(&network));
}

#[test]
fn a_name_keeps_its_dots_and_takes_any_extension() {
    for (extension, expected) in
        [(None, "run/v1.2.safetensors"), (Some(".st"), "run/v1.2.st"), (Some(""), "run/v1.2")]
    {
        assert_eq!(named("run".as_ref(), "v1.2", extension), Path::new(expected));
    }
}

#[test]
fn settings_that_ask_for_gigabytes_are_refused_before_any_is_taken() {
    let mut state = StateDict::default();
    new("").save_into(&mut state, "").unwrap();
    for (layers, cause) in
        [(4, "has the shape [64, 5], not [16384, 5]"), (1024, "the limit is 2³⁰")]
    {
        let mut huge: serde_json::Value = state.metadata["settings"].parse().unwrap();
        (huge["num_layers"], huge["hidden_channels"]) = (layers.into(), 16384.into());
        state.metadata.insert("settings".into(), huge.to_string());
        let error = Network::load_from(&state, "", &Device::cpu()).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn the_second_names_that_pygas_gives_its_tensors_are_ignored() {
    let (network, folder) = (new("seed=1"), tempfile::tempdir().unwrap());
    let mut state = StateDict { tensors: network.tensors().unwrap(), ..StateDict::default() };
    state.tensors.insert("reg_modules.0.bias".into(), state.tensors["convs.0.bias"].clone());
    let path = folder.path().join("weights");
    state.save(&path).unwrap();
    let mut settings = Settings::default();
    settings.set("weights", path.to_str().unwrap()).unwrap();
    assert_eq!(values(&Network::new(&settings, 5, 3, &Device::cpu()).unwrap()), values(&network));
}

#[test]
fn only_gin_may_lack_running_moments() {
    let fit = |key, value| {
        let inputs = [InputShape::new(InputKind::Dense, 5)].into_iter().collect();
        let shape = ModelShape {
            pairs: None,
            inputs,
            outputs: 3,
            mean_log_degree: 0.0,
            types: halograph_graph::GraphTypes::plain().into(),
        };
        let config = Settings::default().set(key, value).unwrap().resolve().unwrap();
        let (_, layout) = models::build(&config.architecture, &shape).unwrap();
        let mut tensors =
            crate::layers::Weights::new(&layout, &Device::cpu().0, 0).unwrap().to_host().unwrap();
        tensors.retain(|tensor| !is_statistic(&tensor.name));
        start::fit(tensors.clone(), &layout).map(|fitted| fitted == tensors)
    };
    assert!(fit("model", "gin").unwrap());
    let error = fit("batch_norm", "true").unwrap_err();
    assert_eq!(error.to_string(), "the tensor bns.0.running_mean is missing");
}

#[test]
fn the_loss_of_each_task_survives_a_checkpoint() {
    for (words, loss) in [
        ("", Loss::CrossEntropy),
        ("task=multilabel", Loss::BinaryCrossEntropy),
        ("task=regression", Loss::MeanSquaredError),
    ] {
        let mut state = StateDict::default();
        new(words).save_into(&mut state, "").unwrap();
        assert_eq!(Network::load_from(&state, "", &Device::cpu()).unwrap().loss(), loss);
    }
}
