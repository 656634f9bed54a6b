//! Recurrent layers and cells, forwards.

use std::collections::BTreeMap;
use std::sync::{Arc, RwLock};

use halograph::nn::rnn::{Cell, Options, Packed, Recurrent, State, Weights};
use halograph::{Device, StateDict, Tensor};
use pyo3::prelude::*;

use crate::arrays::{Array, Given, array, tensor};
use crate::errors::raise;
use crate::worker;

/// From so many input values times hidden units, a call is worth a thread that Ctrl-C can leave.
const LONG: usize = 1 << 24;

enum Kind {
    Layers(Recurrent),
    Cell(Cell),
}

#[pyclass(frozen)]
pub struct Layer {
    kind: Arc<RwLock<Kind>>,
    device: Device,
    hidden_size: usize,
    #[pyo3(get)]
    warnings: Vec<String>,
    #[pyo3(get)]
    text: String,
}

/// Attributes of the Python side's layer.
#[derive(FromPyObject)]
struct Attributes {
    mode: String,
    input_size: usize,
    hidden_size: usize,
    num_layers: usize,
    bias: bool,
    batch_first: bool,
    dropout: f32,
    bidirectional: bool,
    proj_size: usize,
}

#[pymethods]
impl Layer {
    #[new]
    fn new(py: Python, of: Attributes, is_cell: bool, device: &str, seed: u64) -> PyResult<Self> {
        let mut options = Options::new(of.input_size, of.hidden_size);
        options.num_layers = of.num_layers;
        options.bias = of.bias;
        options.batch_first = of.batch_first;
        options.dropout = of.dropout;
        options.bidirectional = of.bidirectional;
        options.proj_size = of.proj_size;
        let made = py.detach(|| {
            let mode = of.mode.parse()?;
            let (device, warning) = Device::open(device)?;
            let (text, kind) = if is_cell {
                let cell = Cell::new(mode, of.input_size, of.hidden_size, of.bias, &device, seed)?;
                (cell.to_string(), Kind::Cell(cell))
            } else {
                let layers = Recurrent::new(mode, &options, &device, seed)?;
                (layers.to_string(), Kind::Layers(layers))
            };
            let kind = Arc::new(RwLock::new(kind));
            let warnings = Vec::from_iter(warning);
            halograph::Result::<_>::Ok(Self {
                kind,
                device,
                hidden_size: of.hidden_size,
                warnings,
                text,
            })
        });
        made.map_err(raise)
    }

    /// The output unless this is a cell, then h, and then any c.
    fn forward<'py>(
        &self,
        input: Given<'py>,
        state: Vec<Given>,
        lengths: Option<Vec<usize>>,
    ) -> PyResult<Vec<Array<'py>>> {
        let py = input.py();
        let is_long = input.as_slice()?.len() * self.hidden_size >= LONG;
        let mut state = state.iter().map(|part| tensor(part, &self.device));
        let h = state.next().transpose()?;
        let c = state.next().transpose()?;
        let input = tensor(&input, &self.device)?;
        let kind = self.kind.clone();
        let forward =
            move || kind.read().unwrap().forward(&input, h.map(|h| State { h, c }), lengths);
        let results = match is_long {
            true => worker::run(py, None, |_| forward()),
            false => py.detach(forward).map_err(raise),
        };
        results?.iter().map(|result| array(py, result)).collect()
    }

    fn tensors<'py>(&self, py: Python<'py>) -> PyResult<Vec<(String, Array<'py>)>> {
        let all = py.detach(|| {
            let mut kind = self.kind.write().unwrap();
            let weights = &*kind.weights();
            weights.names().map(|name| Ok((name.into(), weights.get(name)?))).collect()
        });
        let all: halograph::Result<Vec<(String, Tensor)>> = all;
        all.map_err(raise)?
            .into_iter()
            .map(|(name, tensor)| Ok((name, array(py, &tensor)?)))
            .collect()
    }

    fn load(&self, py: Python, tensors: BTreeMap<String, Given>) -> PyResult<()> {
        let mut state = StateDict::default();
        for (name, values) in tensors {
            state.tensors.insert(name, tensor(&values, &Device::cpu())?);
        }
        py.detach(|| self.kind.write().unwrap().weights().load(&state, "")).map_err(raise)
    }
}

impl Kind {
    fn weights(&mut self) -> &mut Weights {
        match self {
            Kind::Layers(layers) => layers.weights_mut(),
            Kind::Cell(cell) => cell.weights_mut(),
        }
    }

    fn forward(
        &self,
        input: &Tensor,
        first: Option<State>,
        lengths: Option<Vec<usize>>,
    ) -> halograph::Result<Vec<Tensor>> {
        let (output, State { h, c }) = match (self, lengths) {
            (Kind::Cell(cell), _) => (None, cell.forward(input, first.as_ref())?),
            (Kind::Layers(layers), None) => {
                layers.forward(input, first.as_ref()).map(|(output, last)| (Some(output), last))?
            }
            (Kind::Layers(layers), Some(lengths)) => {
                let batch_first = layers.options().batch_first;
                let packed = Packed::from_padded(input, &lengths, batch_first)?;
                let (output, last) = layers.forward(&packed, first.as_ref())?;
                let steps = input.shape()[usize::from(batch_first)];
                (Some(output.pad(batch_first, 0.0, Some(steps))?), last)
            }
        };
        Ok([output, Some(h), c].into_iter().flatten().collect())
    }
}
