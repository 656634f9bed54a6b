//! What a recurrent layer is built from.

use std::fmt::{self, Display};
use std::str::FromStr;

use halograph_tensor::{Cell, Shape};

use crate::base::{Error, Result};
use crate::layers::MAX_VALUES;

/// No product of sizes overflows below this.
const MAX_SIZE: usize = 1 << 24;
const MAX_LAYERS: usize = 1024;

/// The kind of a recurrent layer. As text it has PyTorch's names, in any letter case.
///
/// ```
/// use halograph::nn::rnn::Mode;
///
/// assert_eq!("rnn_tanh".parse::<Mode>()?.to_string(), "RNN_TANH");
/// # Ok::<(), halograph::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// h = tanh(W_ih x + b_ih + W_hh h + b_hh).
    RnnTanh,
    /// The same with ReLU.
    RnnRelu,
    /// With the gates i, f, g and o, in that order.
    Lstm,
    /// With the gates r, z and n, in that order.
    Gru,
}

const MODES: [(Mode, &str, Cell); 4] = [
    (Mode::RnnTanh, "RNN_TANH", Cell::Tanh),
    (Mode::RnnRelu, "RNN_RELU", Cell::Relu),
    (Mode::Lstm, "LSTM", Cell::Lstm),
    (Mode::Gru, "GRU", Cell::Gru),
];

impl Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(MODES[*self as usize].1)
    }
}

impl FromStr for Mode {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = MODES.iter().find(|mode| mode.1.eq_ignore_ascii_case(name));
        found.map(|mode| mode.0).ok_or_else(|| {
            let known = MODES.map(|mode| mode.1).join(", ");
            Error::bad_input(format!("expected one of the modes {known}, but got `{name}`"))
        })
    }
}

/// The arguments of PyTorch's recurrent layers.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Options {
    /// The values in a step of the input.
    pub input_size: usize,
    /// The units in a layer, in each direction.
    pub hidden_size: usize,
    /// Layers, each on the output of the one before. By default 1.
    pub num_layers: usize,
    /// Whether there are biases. By default there are.
    pub bias: bool,
    /// Whether batched input and output are [batch, steps, width], and not [steps, batch, width].
    pub batch_first: bool,
    /// The share of each layer's output, but the last's, that training drops. By default 0.
    pub dropout: f32,
    /// Whether each layer also runs backwards. Its output is then forwards ‖ backwards.
    pub bidirectional: bool,
    /// The width that an LSTM projects h to. The default, 0, is no projection.
    pub proj_size: usize,
}

impl Options {
    /// These sizes, and PyTorch's defaults.
    pub fn new(input_size: usize, hidden_size: usize) -> Self {
        Self {
            input_size,
            hidden_size,
            num_layers: 1,
            bias: true,
            batch_first: false,
            dropout: 0.0,
            bidirectional: false,
            proj_size: 0,
        }
    }

    /// Checks them.
    pub(super) fn shape(&self, mode: Mode) -> Result<Shape> {
        let &Self { input_size, hidden_size, num_layers, dropout, proj_size, .. } = self;
        let refuse = |expected: String, got: &dyn Display| {
            Err(Error::bad_input(format!("expected {expected}, but got {got}")))
        };
        for (name, size, most) in [
            ("input_size", input_size, MAX_SIZE),
            ("hidden_size", hidden_size, MAX_SIZE),
            ("num_layers", num_layers, MAX_LAYERS),
        ] {
            if !(1..=most).contains(&size) {
                return refuse(format!("{name} from 1 to {most}"), &size);
            }
        }
        if !(0.0..=1.0).contains(&dropout) {
            return refuse("dropout from 0 to 1".into(), &dropout);
        } else if proj_size > 0 && mode != Mode::Lstm {
            return refuse(
                format!("proj_size 0 in a {mode}, as only an LSTM projects"),
                &proj_size,
            );
        } else if proj_size >= hidden_size {
            return refuse(format!("proj_size below hidden_size {hidden_size}"), &proj_size);
        }
        let shape = Shape {
            projection: proj_size,
            layers: num_layers,
            bidirectional: self.bidirectional,
            bias: self.bias,
            ..Shape::new(MODES[mode as usize].2, input_size, hidden_size)
        };
        match shape.tensors().iter().map(|tensor| tensor.1.iter().product::<usize>()).sum::<usize>()
        {
            size if size > MAX_VALUES => refuse("at most 2³⁰ weights".into(), &size),
            _ => Ok(shape),
        }
    }

    /// As PyTorch prints a layer, whose class name ends in `suffix`.
    pub(super) fn describe(&self, mode: Mode, suffix: &str, f: &mut fmt::Formatter) -> fmt::Result {
        let name = MODES[mode as usize].1.split('_').next().unwrap_or_default();
        write!(f, "{name}{suffix}({}, {}", self.input_size, self.hidden_size)?;
        let options: [(bool, &str, &dyn Display); 7] = [
            (self.proj_size > 0, "proj_size", &self.proj_size),
            (self.num_layers > 1, "num_layers", &self.num_layers),
            (!self.bias, "bias", &"False"),
            (self.batch_first, "batch_first", &"True"),
            (self.dropout > 0.0, "dropout", &self.dropout),
            (self.bidirectional, "bidirectional", &"True"),
            (mode == Mode::RnnRelu, "nonlinearity", &"relu"),
        ];
        let mut changed = options.iter().filter(|option| option.0);
        changed.try_for_each(|(_, name, value)| write!(f, ", {name}={value}"))?;
        f.write_str(")")
    }
}
