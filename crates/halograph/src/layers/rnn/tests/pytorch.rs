//! Outputs, last states and all gradients against PyTorch, from scripts/make_rnn_fixtures.py.

use halograph_tensor::testing::{assert_close, random};
use safetensors::SafeTensors;
use serde::Deserialize;

use super::{all_values, devices, drawn, fill};
use crate::base::{Device, Result, Tensor};
use crate::layers::rnn::{Cell, Gru, Options, Packed, Recurrent, Sequences, State, Weights};

const FILE: &[u8] = include_bytes!("pytorch.safetensors");

#[derive(Debug, Deserialize)]
struct Case {
    mode: String,
    proj_size: usize,
    form: String,
    has_state: bool,
    bias: bool,
    bidirectional: bool,
    num_layers: usize,
    input_size: usize,
    hidden_size: usize,
    dropout: f32,
    lengths: Vec<usize>,
    repr: String,
    names: String,
}

fn expected(file: &SafeTensors, name: &str) -> Vec<f32> {
    let bytes = file.tensor(name).unwrap().data().as_chunks().0;
    bytes.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
}

fn halved(seed: u64, count: usize) -> Vec<f32> {
    random(seed, count).iter().map(|value| value / 2.0).collect()
}

fn listed(State { h, c }: State) -> Vec<Tensor> {
    [h].into_iter().chain(c).collect()
}

impl Case {
    /// With random values from `seed` on.
    fn state(&self, device: &Device, seed: u64, axes: &[usize]) -> State {
        let wide = |seed, width| drawn(device, seed, &[axes, &[width]].concat());
        let h = wide(seed, if self.proj_size > 0 { self.proj_size } else { self.hidden_size });
        State { h, c: (self.mode == "LSTM").then(|| wide(seed + 1, self.hidden_size)) }
    }

    fn prepare(&self, description: String, weights: &mut Weights) -> Result<()> {
        // PyTorch prints a cell's nonlinearity, but not a layer's.
        let plain = |text: &str| text.replace(", nonlinearity=relu", "");
        assert_eq!(plain(&description), plain(&self.repr));
        assert_eq!(description.contains("relu"), self.mode == "RNN_RELU");
        assert_eq!(Vec::from_iter(weights.names()).join(" "), self.names);
        fill(weights, halved)
    }

    fn run(&self, device: &Device) -> Result<Vec<Tensor>> {
        let (steps, batch) = (*self.lengths.iter().max().unwrap(), self.lengths.len());
        let x = |axes: &[usize]| drawn(device, 100, &[axes, &[self.input_size]].concat());
        match self.form.as_str() {
            "cell" => self.run_cell(x(&[batch]), &[batch]),
            "unbatched_cell" => self.run_cell(x(&[]), &[]),
            "unbatched" => self.run_layer(x(&[steps]), &[]),
            "batch" => self.run_layer(x(&[steps, batch]), &[batch]),
            "batch_first" => self.run_layer(x(&[batch, steps]), &[batch]),
            _ => {
                let packed = Packed::from_padded(&x(&[steps, batch]), &self.lengths, false)?;
                self.run_layer(packed, &[batch])
            }
        }
    }

    fn run_layer<S: Sequences>(&self, x: S, batch: &[usize]) -> Result<Vec<Tensor>> {
        let &Self { num_layers, bias, dropout, bidirectional, proj_size, .. } = self;
        let (device, batch_first) = (&x.steps().device(), self.form == "batch_first");
        let sizes = Options::new(self.input_size, self.hidden_size);
        let options =
            Options { num_layers, bias, batch_first, dropout, bidirectional, proj_size, ..sizes };
        let mut layer = Recurrent::new(self.mode.parse()?, &options, device, 0)?;
        self.prepare(layer.to_string(), layer.weights_mut())?;

        let axes = [&[num_layers * (1 + usize::from(bidirectional))], batch].concat();
        let first = self.has_state.then(|| self.state(device, 101, &axes));
        let (output, last, trace) = layer.forward_train(&x, first.as_ref())?;
        let evaluated = layer.forward(&x, first.as_ref())?.0.steps().to_vec()?;
        assert_eq!(evaluated == output.steps().to_vec()?, dropout == 0.0, "{self:?}");

        let of_output = output.with_steps(drawn(device, 110, output.steps().shape()));
        let of_last = self.state(device, 111, &axes);
        let (of_x, of_first) = layer.backward(trace, Some(&of_output), Some(&of_last))?;
        assert_eq!(of_x.steps().shape(), x.steps().shape());
        let [output, of_x] = [output, of_x].map(|all| vec![all.steps().clone()]);
        Ok([output, listed(last), of_x, listed(of_first), gradients(layer.weights())].concat())
    }

    fn run_cell(&self, x: Tensor, axes: &[usize]) -> Result<Vec<Tensor>> {
        let (device, mode) = (&x.device(), self.mode.parse()?);
        let mut cell = Cell::new(mode, self.input_size, self.hidden_size, self.bias, device, 0)?;
        self.prepare(cell.to_string(), cell.weights_mut())?;
        let first = self.has_state.then(|| self.state(device, 101, axes));
        let (next, trace) = cell.forward_train(&x, first.as_ref())?;
        assert_eq!(cell.forward(&x, first.as_ref())?.h.to_vec()?, next.h.to_vec()?);
        let (of_x, of_first) = cell.backward(trace, &self.state(device, 111, axes))?;
        Ok([listed(next), vec![of_x], listed(of_first), gradients(cell.weights())].concat())
    }
}

fn gradients(weights: &Weights) -> Vec<Tensor> {
    weights.names().map(|name| weights.gradient(name).unwrap().unwrap()).collect()
}

#[test]
fn every_option_and_form_gives_pytorchs_outputs_states_and_gradients() -> Result<()> {
    let (_, header) = SafeTensors::read_metadata(FILE).unwrap();
    let cases: Vec<Case> =
        serde_json::from_str(&header.metadata().as_ref().unwrap()["cases"]).unwrap();
    let file = SafeTensors::deserialize(FILE).unwrap();
    assert!(cases.len() > 400);
    for device in devices() {
        for (number, case) in cases.iter().enumerate() {
            let all = expected(&file, &number.to_string());
            let mut rest = &all[..];
            for (at, tensor) in case.run(&device)?.iter().enumerate() {
                let (ours, what) =
                    (tensor.to_vec()?, format!("result {at} of {case:?} on {device}"));
                assert_close(&ours, rest.split_off(..ours.len()).expect(&what), 2e-5, &what);
            }
            assert!(rest.is_empty(), "{case:?}");
        }
    }
    Ok(())
}

#[test]
fn steps_on_summed_gradients_follow_pytorchs_adam() -> Result<()> {
    for device in devices() {
        let mut gru = Gru::new(&Options::new(2, 3), &device, 0)?;
        fill(gru.weights_mut(), halved)?;
        let ones = Tensor::new(&device, &[4, 3, 3], &[1.0; 36])?;
        for step in 0..5 {
            for batch in 0..2 {
                let x = drawn(&device, 2 * step + batch, &[4, 3, 2]);
                let (_, _, trace) = gru.forward_train(&x, None)?;
                gru.backward(trace, Some(&ones), None)?;
            }
            gru.weights_mut().step(0.1 / (1 + step) as f32)?;
        }
        let theirs = expected(&SafeTensors::deserialize(FILE).unwrap(), "adam");
        assert_close(&all_values(gru.weights()), &theirs, 1e-5, "the weights");
    }
    Ok(())
}
