//! Our half of scripts/rnn_speed.py: for each line `MODE LENGTH...` of the standard input, the
//! median seconds of a pass forwards and back. Sequences that differ in length are packed.
//!
//! ```text
//! echo LSTM 50 50 50 | cargo run --release --example rnn_speed -- cpu
//! ```

use std::error::Error;
use std::time::Instant;

use halograph::nn::rnn::{Options, Packed, Recurrent, Sequences};
use halograph::{Device, Tensor};

const WARM_UPS: usize = 2;
const PASSES: usize = 7;

fn median_seconds<S: Sequences>(layer: &mut Recurrent, input: &S) -> halograph::Result<f64> {
    let mut seconds = Vec::new();
    for _ in 0..WARM_UPS + PASSES {
        let clock = Instant::now();
        // The loss is half the sum of the squared outputs.
        let (output, _, trace) = layer.forward_train(input, None)?;
        layer.backward(trace, Some(&output), None)?;
        // Reading a result waits for a GPU.
        layer.weights().gradient("bias_ih_l0")?.map(|grad| grad.to_vec()).transpose()?;
        layer.weights_mut().clear_gradients();
        seconds.push(clock.elapsed().as_secs_f64());
    }
    seconds[WARM_UPS..].sort_by(f64::total_cmp);
    Ok(seconds[WARM_UPS + PASSES / 2])
}

fn main() -> Result<(), Box<dyn Error>> {
    let (device, warning) = Device::open(&std::env::args().nth(1).unwrap_or("cpu".into()))?;
    warning.map_or(Ok(()), Err)?;
    let mut options = Options::new(64, 128);
    options.num_layers = 2;
    for line in std::io::stdin().lines() {
        let line = line?;
        let (mode, lengths) = line.split_once(' ').ok_or("expected MODE LENGTH...")?;
        let lengths = lengths.split(' ').map(str::parse).collect::<Result<Vec<usize>, _>>()?;
        let mut layer = Recurrent::new(mode.parse()?, &options, &device, 0)?;
        let shape = [lengths.iter().copied().max().unwrap_or(0), lengths.len(), options.input_size];
        let values = Vec::from_iter((0..shape.iter().product()).map(|at: usize| (at as f32).sin()));
        let padded = Tensor::new(&device, &shape, &values)?;
        let seconds = match lengths.iter().all(|&length| length == shape[0]) {
            true => median_seconds(&mut layer, &padded)?,
            false => median_seconds(&mut layer, &Packed::from_padded(&padded, &lengths, false)?)?,
        };
        println!("{seconds}");
    }
    Ok(())
}
