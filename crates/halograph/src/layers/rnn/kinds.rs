//! The layers and cells under PyTorch's names. Each only fixes the mode of its base.

use std::fmt;
use std::ops::{Deref, DerefMut};

use super::{Cell, Mode, Options, Recurrent};
use crate::base::{Device, Result};

macro_rules! kind {
    ($(#[$doc:meta])* $name:ident: $base:ident $arguments:tt { $($constructor:ident: $mode:ident),+ }) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name($base);

        impl $name {
            $(kind!(@constructor $base $constructor $mode $arguments);)+
        }

        impl Deref for $name {
            type Target = $base;

            fn deref(&self) -> &$base {
                &self.0
            }
        }

        impl DerefMut for $name {
            fn deref_mut(&mut self) -> &mut $base {
                &mut self.0
            }
        }

        impl From<$name> for $base {
            fn from(kind: $name) -> Self {
                kind.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
    (@constructor $base:ident $constructor:ident $mode:ident ($($argument:ident: $type:ty),+)) => {
        #[doc = concat!("[`", stringify!($base), "::new`] with [`Mode::", stringify!($mode), "`].")]
        pub fn $constructor($($argument: $type,)+ device: &Device, seed: u64) -> Result<Self> {
            $base::new(Mode::$mode, $($argument,)+ device, seed).map(Self)
        }
    };
}

kind! {
    /// `torch.nn.RNN` (Elman 1990): h = f(W_ih x + b_ih + W_hh h + b_hh), where f is tanh or ReLU.
    Rnn: Recurrent(options: &Options) { tanh: RnnTanh, relu: RnnRelu }
}

kind! {
    /// `torch.nn.LSTM` (Hochreiter and Schmidhuber 1997), with the projection of Sak et al. (2014).
    ///
    /// ```text
    /// i ‖ f ‖ g ‖ o = W_ih x + b_ih + W_hh h + b_hh
    /// c = σ(f) c + σ(i) tanh(g)        h = σ(o) tanh(c), and then W_hr h with `proj_size`
    /// ```
    Lstm: Recurrent(options: &Options) { new: Lstm }
}

kind! {
    /// `torch.nn.GRU` (Cho et al. 2014).
    ///
    /// ```text
    /// r ‖ z ‖ n = W_ih x + b_ih        r′ ‖ z′ ‖ n′ = W_hh h + b_hh
    /// h = (1 − σ(z + z′)) tanh(n + σ(r + r′) n′) + σ(z + z′) h
    /// ```
    Gru: Recurrent(options: &Options) { new: Gru }
}

kind! {
    /// `torch.nn.RNNCell`: one step of an [`Rnn`].
    RnnCell: Cell(input_size: usize, hidden_size: usize, bias: bool) { tanh: RnnTanh, relu: RnnRelu }
}

kind! {
    /// `torch.nn.LSTMCell`: one step of an [`Lstm`].
    LstmCell: Cell(input_size: usize, hidden_size: usize, bias: bool) { new: Lstm }
}

kind! {
    /// `torch.nn.GRUCell`: one step of a [`Gru`].
    GruCell: Cell(input_size: usize, hidden_size: usize, bias: bool) { new: Gru }
}
