//! What can be told without PyTorch.

use super::{all_values, devices, drawn, fill};
use crate::base::{Device, Result, Tensor};
use crate::formats::StateDict;
use crate::layers::rnn::{Gru, Lstm, Options, Packed, Recurrent, Rnn, State};

/// A bidirectional ReLU RNN of width 1, which sums its input.
fn summing(device: &Device) -> Result<Rnn> {
    let options = Options { bias: false, bidirectional: true, ..Options::new(1, 1) };
    let mut rnn = Rnn::relu(&options, device, 0)?;
    fill(rnn.weights_mut(), |_, _| vec![1.0])?;
    Ok(rnn)
}

#[test]
fn the_backward_direction_starts_from_the_last_step() -> Result<()> {
    for device in devices() {
        let x = Tensor::new(&device, &[4, 1], &[0.0, 0.0, 1.0, 1.0])?;
        let (output, last) = summing(&device)?.forward(&x, None)?;
        assert_eq!(output.to_vec()?, [[0.0, 2.0], [0.0, 2.0], [1.0, 2.0], [2.0, 1.0]].concat());
        assert_eq!((last.h.shape(), last.h.to_vec()?), (&[2, 1][..], vec![2.0, 2.0]));
    }
    Ok(())
}

#[test]
fn an_empty_sequence_keeps_its_first_state_and_passes_its_gradient_on() -> Result<()> {
    for (device, lengths) in devices().iter().flat_map(|d| [(d, [0, 2]), (d, [0, 0])]) {
        let (mut rnn, sum) = (summing(device)?, lengths[1] as f32);
        let padded = Tensor::new(device, &[2, 2, 1], &[1.0; 4])?;
        let x = Packed::from_padded(&padded, &lengths, true)?;
        let first = State { h: Tensor::new(device, &[2, 2, 1], &[1.0, 2.0, 3.0, 4.0])?, c: None };
        let (_, last, trace) = rnn.forward_train(&x, Some(&first))?;
        assert_eq!(last.h.to_vec()?, [1.0, 2.0 + sum, 3.0, 4.0 + sum]);
        let (of_x, of_first) = rnn.backward(trace, None, Some(&first))?;
        assert_eq!(of_first.h.to_vec()?, first.h.to_vec()?);
        assert_eq!(of_x.pad(true, 0.0, Some(2))?.to_vec()?, [0.0, 0.0, 3.0 * sum, 3.0 * sum]);
    }
    Ok(())
}

#[test]
fn a_batch_of_no_sequences_gives_empty_results() -> Result<()> {
    for device in devices() {
        let mut lstm = Lstm::new(&Options::new(2, 3), &device, 0)?;
        let (output, last, trace) = lstm.forward_train(&drawn(&device, 0, &[5, 0, 2]), None)?;
        assert_eq!((output.shape(), last.h.shape()), (&[5, 0, 3][..], &[1, 0, 3][..]));
        lstm.backward(trace, Some(&output), None)?;
        assert_eq!(lstm.weights().gradient("weight_hh_l0")?.unwrap().to_vec()?, [0.0; 36]);
    }
    Ok(())
}

#[test]
fn starting_weights_fill_their_range_and_are_the_same_on_every_device() -> Result<()> {
    let [cpu, gpu] = devices();
    let values = |device, seed| {
        Gru::new(&Options::new(9, 25), device, seed).map(|gru| all_values(gru.weights()))
    };
    let all = values(&cpu, 1)?;
    let fifths = [-0.2, -0.12, -0.04, 0.04, 0.12]
        .map(|from| all.iter().filter(|value| (from..from + 0.08).contains(*value)).count());
    assert!(all.iter().all(|value| value.abs() <= 0.2), "1/√25");
    assert!(fifths.iter().all(|count| count.abs_diff(all.len() / 5) < 80), "{fifths:?}");
    assert!(all == values(&gpu, 1)? && all != values(&cpu, 2)?);
    Ok(())
}

#[test]
fn each_call_drops_anew_and_a_dropout_of_one_drops_everything() -> Result<()> {
    let (cpu, two) = (Device::cpu(), Options { num_layers: 2, bias: false, ..Options::new(2, 8) });
    let x = drawn(&cpu, 0, &[3, 2]);
    let mut gru = Gru::new(&Options { dropout: 0.5, ..two.clone() }, &cpu, 0)?;
    assert_ne!(gru.forward_train(&x, None)?.0.to_vec()?, gru.forward_train(&x, None)?.0.to_vec()?);
    let mut gru = Gru::new(&Options { dropout: 1.0, ..two }, &cpu, 0)?;
    assert_eq!(gru.forward_train(&x, None)?.0.to_vec()?, [0.0; 24]);
    Ok(())
}

#[test]
fn a_trace_keeps_the_weights_that_it_ran_with() -> Result<()> {
    let cpu = Device::cpu();
    let (mut rnn, x) = (summing(&cpu)?, Tensor::new(&cpu, &[1, 1], &[1.0])?);
    let (output, _, trace) = rnn.forward_train(&x, None)?;
    fill(rnn.weights_mut(), |_, _| vec![5.0])?;
    assert_eq!(rnn.backward(trace, Some(&output), None)?.0.to_vec()?, [2.0]);
    assert_eq!(rnn.forward(&x, None)?.0.to_vec()?, [5.0, 5.0]);
    Ok(())
}

#[test]
fn a_stored_layer_comes_back_whole_and_without_proj_size_has_no_projection() -> Result<()> {
    let (cpu, folder) = (Device::cpu(), tempfile::tempdir().unwrap());
    let plain = Options { num_layers: 2, dropout: 0.1, batch_first: true, ..Options::new(2, 3) };
    let projected = Options { proj_size: 2, bias: false, bidirectional: true, ..plain.clone() };
    let layers = [("a.", Lstm::new(&plain, &cpu, 1)?), ("b.", Lstm::new(&projected, &cpu, 2)?)];
    let (mut state, path) = (StateDict::default(), folder.path().join("layers.safetensors"));
    layers.iter().try_for_each(|(prefix, layer)| layer.save_into(&mut state, prefix))?;
    assert_eq!(state.metadata.remove("a.proj_size").as_deref(), Some("0"));
    state.save(&path)?;

    let mut state = StateDict::load(&path)?;
    for (prefix, layer) in &layers {
        let loaded = Recurrent::load_from(&state, prefix, &cpu, 0)?;
        assert_eq!((loaded.mode(), loaded.options()), (layer.mode(), layer.options()));
        assert_eq!(all_values(loaded.weights()), all_values(layer.weights()));
    }
    state.metadata.insert("a.format_version".into(), "2".into());
    let message = Recurrent::load_from(&state, "a.", &cpu, 0).unwrap_err().to_string();
    assert!(message.contains("newer format 2"), "{message}");
    Ok(())
}
