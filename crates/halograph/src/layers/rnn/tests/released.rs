//! Layers that version 0.1.0 stored, beside an input and the outputs that it computed.

use crate::base::{Device, Result};
use crate::formats::StateDict;
use crate::layers::rnn::Recurrent;

#[test]
fn the_layers_of_the_first_release_open_and_answer_the_same() -> Result<()> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/src/layers/rnn/tests");
    let state = StateDict::load(format!("{folder}/released-0.1.0.safetensors"))?;
    for (name, text) in [
        ("lstm", "LSTM(3, 4, proj_size=2, num_layers=2, dropout=0.25, bidirectional=True)"),
        ("gru", "GRU(3, 4, bias=False, batch_first=True)"),
        ("rnn", "RNN(3, 4, nonlinearity=relu)"),
    ] {
        let layer = Recurrent::load_from(&state, &format!("{name}."), &Device::cpu(), 0)?;
        assert_eq!(layer.to_string(), text);
        let now = layer.forward(&state.tensors["input"], None)?.0;
        let then = &state.tensors[&format!("output.{name}")];
        assert_eq!(now.shape(), then.shape());
        let mut pairs = now.to_vec()?.into_iter().zip(then.to_vec()?);
        assert!(pairs.all(|(now, then)| (now - then).abs() < 1e-6), "{name}");
    }
    Ok(())
}
