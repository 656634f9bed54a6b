//! An error says what was expected, and what came.

use super::{all_values, devices, drawn};
use crate::base::{Device, Result};
use crate::formats::StateDict;
use crate::layers::rnn::{Gru, GruCell, Lstm, Mode, Options, Packed, Recurrent, State};

#[track_caller]
fn refused<T>(result: Result<T>, expected: &str, got: &str) {
    let message = result.err().expect("an error").to_string();
    let (first, second) = message.split_once(", but got ").expect(&message);
    assert!(first.contains(expected) && second.starts_with(got), "{message}");
}

#[test]
fn options_that_pytorch_refuses_are_refused() {
    let new = |mode, change: fn(&mut Options)| {
        let mut options = Options::new(2, 3);
        change(&mut options);
        Recurrent::new(mode, &options, &Device::cpu(), 0)
    };
    refused(new(Mode::Gru, |o| o.dropout = 1.5), "dropout from 0 to 1", "1.5");
    refused(new(Mode::Gru, |o| o.dropout = -0.1), "dropout from 0 to 1", "-0.1");
    refused(new(Mode::Gru, |o| o.dropout = f32::NAN), "dropout from 0 to 1", "NaN");
    refused(new(Mode::Lstm, |o| o.proj_size = 3), "below hidden_size 3", "3");
    refused(new(Mode::Gru, |o| o.proj_size = 2), "only an LSTM", "2");
    refused(new(Mode::Gru, |o| o.hidden_size = 0), "hidden_size from 1", "0");
    refused(new(Mode::Gru, |o| o.num_layers = 0), "num_layers from 1", "0");
    refused(new(Mode::Gru, |o| o.input_size = usize::MAX), "input_size from 1", "1844");
    refused(new(Mode::Lstm, |o| o.hidden_size = 1 << 20), "at most 2³⁰ weights", "4398");
    refused("elman".parse::<Mode>(), "RNN_TANH, RNN_RELU, LSTM, GRU", "`elman`");

    let warning = |change| new(Mode::Gru, change).unwrap().warning();
    assert!(warning(|o| o.dropout = 0.5).unwrap().contains("no effect with num_layers=1"));
    assert_eq!([warning(|_| ()), warning(|o| (o.dropout, o.num_layers) = (0.5, 2))], [None, None]);
}

#[test]
fn an_input_or_a_state_of_the_wrong_shape_or_device_is_refused() -> Result<()> {
    let ([cpu, gpu], options) = (devices(), Options::new(2, 3));
    let of = |shape: &[usize]| drawn(&cpu, 0, shape);
    let state = |h: &[usize], c: Option<&[usize]>| State { h: of(h), c: c.map(of) };
    let (gru, x) = (Gru::new(&options, &cpu, 0)?, of(&[5, 4, 2]));
    refused(gru.forward(&of(&[2]), None), "3 axes", "[2]");
    refused(gru.forward(&of(&[1, 5, 4, 2]), None), "3 axes", "[1, 5, 4, 2]");
    refused(gru.forward(&of(&[5, 4, 7]), None), "input of [5, 4, 2]", "[5, 4, 7]");
    refused(gru.forward(&of(&[5, 0]), None), "with a width", "[5, 0]");
    refused(gru.forward(&drawn(&gpu, 0, &[5, 2]), None), "device cpu", "one on cuda");
    refused(gru.forward(&x, Some(&state(&[4, 3], None))), "h of [1, 4, 3]", "[4, 3]");
    refused(gru.forward(&of(&[5, 2]), Some(&state(&[1, 1, 3], None))), "[1, 3]", "[1, 1, 3]");
    refused(gru.forward(&x, Some(&state(&[1, 4, 3], Some(&[1, 4, 3])))), "only h", "c too");

    let lstm = Lstm::new(&Options { proj_size: 1, ..options }, &cpu, 0)?;
    refused(lstm.forward(&x, Some(&state(&[1, 4, 1], None))), "h and c", "only h");
    let projected = state(&[1, 4, 1], Some(&[1, 4, 1]));
    refused(lstm.forward(&x, Some(&projected)), "c of [1, 4, 3]", "[1, 4, 1]");

    let cell = GruCell::new(2, 3, true, &cpu, 0)?;
    refused(cell.forward(&x, None), "[batch, width] or [width]", "[5, 4, 2]");
    refused(cell.forward(&of(&[4, 2]), Some(&state(&[3], None))), "h of [4, 3]", "[3]");
    Ok(())
}

#[test]
fn a_gradient_must_belong_to_its_trace_and_a_trace_to_its_layer() -> Result<()> {
    let (cpu, options) = (Device::cpu(), Options::new(2, 3));
    let (mut gru, mut other) = (Gru::new(&options, &cpu, 0)?, Gru::new(&options, &cpu, 0)?);
    let pack =
        |width, lengths| Packed::from_padded(&drawn(&cpu, 0, &[2, 2, width]), lengths, false);
    let x = pack(2, &[2, 1])?;
    let [a, b, c] = [(); 3].map(|_| gru.forward_train(&x, None).unwrap().2);
    refused(other.backward(a, None, None), "a trace of this layer", "one of another");
    refused(gru.backward(b, Some(&x), None), "gradient of [3, 3]", "[3, 2]");
    refused(gru.backward(c, Some(&pack(3, &[1, 2])?), None), "packed as the output", "other");
    assert!(gru.weights().gradient("bias_ih_l0")?.is_none());
    Ok(())
}

#[test]
fn parts_that_are_no_packed_batch_are_refused() -> Result<()> {
    let of = |shape: &[usize]| drawn(&Device::cpu(), 0, shape);
    refused(Packed::new(of(&[3, 2]), &[1, 2], None), "never grow", "[1, 2]");
    refused(Packed::new(of(&[4, 2]), &[2, 1], None), "[3, width]", "[4, 2]");
    refused(Packed::new(of(&[3, 2]), &[2, 1], Some(&[1, 1])), "once", "[1, 1]");
    refused(Packed::new(of(&[3, 2]), &[2, 1], Some(&[0])), "once", "[0]");
    refused(Packed::from_padded(&of(&[3, 2, 1]), &[4, 1], false), "at most 3", "[4, 1]");
    refused(Packed::from_padded(&of(&[3, 2, 1]), &[1, 1], true), "3 lengths", "[1, 1]");
    refused(Packed::from_sequences(&[of(&[3, 2]), of(&[3, 1])]), "[steps, 2]", "[3, 1]");
    refused(Packed::from_sequences(&[of(&[5])]), "[steps, width]", "[5]");
    refused(Packed::from_sequences(&[]), "at least one", "[]");
    refused(Packed::from_sequences(&[of(&[3, 2])])?.pad(true, 0.0, Some(2)), "from 3", "2");
    Ok(())
}

#[test]
fn weights_that_do_not_fit_are_refused_by_name_and_change_nothing() -> Result<()> {
    let (cpu, mut state) = (Device::cpu(), StateDict::default());
    let mut gru = Gru::new(&Options::new(2, 3), &cpu, 0)?;
    let (weights, tensor) = (gru.weights_mut(), drawn(&cpu, 0, &[2, 9]));
    let before = all_values(weights);
    refused(weights.set("weight_ih_l0", &tensor), "weight_ih_l0 of [9, 2]", "[2, 9]");
    refused(weights.set("weight_ih_l1", &tensor), "weight_ih_l0, weight_hh_l0", "`weight_ih_l1`");
    refused(
        weights.set("bias_ih_l0", &crate::base::Tensor::new(&cpu, &[9], &[f32::NAN; 9])?),
        "finite",
        "NaN",
    );
    refused(weights.step(f32::NAN), "a finite lr", "NaN");

    let deeper = Gru::new(&Options { num_layers: 2, ..Options::new(2, 3) }, &cpu, 1)?;
    deeper.weights().save_into(&mut state, "rnn.")?;
    let message = weights.load(&state, "rnn.").unwrap_err().to_string();
    assert!(message.contains("_l1 is no part of"), "{message}");
    refused(Recurrent::load_from(&state, "rnn.", &cpu, 0), "settings under `rnn.`", "none");
    assert_eq!(all_values(weights), before);
    Ok(())
}
