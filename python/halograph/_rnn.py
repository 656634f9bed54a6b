"""PyTorch's recurrent layers and cells on NumPy arrays: the same arguments, tensors and numbers.

They compute forwards, as PyTorch's do after `eval()`, so `dropout` has no effect.
"""

import random
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import indices, reals, size

Array = NDArray[np.float32]


class Module:
    """What layers and cells share. Without a `seed`, the weights are drawn from Python's `random`."""

    mode: str
    _is_cell = False

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        *,
        device: str | None = None,
        seed: int | None = None,
    ) -> None:
        self.input_size, self.hidden_size = (
            size(input_size, "input_size"),
            size(hidden_size, "hidden_size"),
        )
        self.num_layers, self.proj_size = (
            size(num_layers, "num_layers"),
            size(proj_size, "proj_size"),
        )
        self.bias, self.batch_first, self.bidirectional = (
            bool(bias),
            bool(batch_first),
            bool(bidirectional),
        )
        self.dropout, self.device = float(dropout), "cpu" if device is None else str(device)
        seed = random.getrandbits(63) if seed is None else size(seed, "seed")
        self._layer = _native.Layer(self, self._is_cell, self.device, seed)
        for warning in self._layer.warnings:
            warnings.warn(warning, stacklevel=2)

    def state_dict(self) -> dict[str, Array]:
        """A copy of each tensor."""
        return dict(self._layer.tensors())

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True) -> None:
        """Takes arrays or PyTorch's tensors. If one does not fit, nothing changes.

        Unless `strict`, tensors may be missing, and unknown ones are ignored.
        """
        if not strict:
            state_dict = {
                name: state_dict.get(name, own) for name, own in self.state_dict().items()
            }
        self._layer.load({name: reals(tensor) for name, tensor in state_dict.items()})

    def __repr__(self) -> str:
        return self._layer.text

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_layer": self.state_dict()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._layer = _native.Layer(self, self._is_cell, self.device, 0)
        self.load_state_dict(state["_layer"])

    def _forward(self, input: Any, hx: Any, lengths: Any = None) -> list[Array]:
        if (
            self.mode == "LSTM"
            and hx is not None
            and not (isinstance(hx, tuple | list) and len(hx) == 2)
        ):
            raise TypeError("an LSTM's hx is the pair (h, c)")
        state = [] if hx is None else hx if self.mode == "LSTM" else [hx]
        steps = None if lengths is None else indices(lengths, 2**32, "lengths").tolist()
        return self._layer.forward(reals(input), [reals(part) for part in state], steps)


class Layers(Module):
    def __call__(self, input: Any, hx: Any = None, *, lengths: Any = None) -> tuple[Array, Array]:
        """The output at each step, and the last state.

        With `lengths`, each sequence of the batch ends after so many steps, and then gives zeros.
        """
        output, h = self._forward(input, hx, lengths)
        return output, h


class RNN(Layers):
    """`torch.nn.RNN`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        *,
        device: str | None = None,
        seed: int | None = None,
    ) -> None:
        self.mode, self.nonlinearity = elman(nonlinearity), nonlinearity
        options = num_layers, bias, batch_first, dropout, bidirectional
        super().__init__(input_size, hidden_size, *options, device=device, seed=seed)


class GRU(Layers):
    """`torch.nn.GRU`."""

    mode = "GRU"


class LSTM(Module):
    """`torch.nn.LSTM`."""

    mode = "LSTM"

    def __call__(
        self, input: Any, hx: Any = None, *, lengths: Any = None
    ) -> tuple[Array, tuple[Array, Array]]:
        """The output at each step, and the last (h, c). `lengths` are as for the other layers."""
        output, h, c = self._forward(input, hx, lengths)
        return output, (h, c)


class Cell(Module):
    _is_cell = True

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        *,
        device: str | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias=bias, device=device, seed=seed)


class RNNCell(Cell):
    """`torch.nn.RNNCell`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        *,
        device: str | None = None,
        seed: int | None = None,
    ) -> None:
        self.mode, self.nonlinearity = elman(nonlinearity), nonlinearity
        super().__init__(input_size, hidden_size, bias, device=device, seed=seed)

    def __call__(self, input: Any, hx: Any = None) -> Array:
        return self._forward(input, hx)[0]


class GRUCell(Cell):
    """`torch.nn.GRUCell`."""

    mode = "GRU"

    def __call__(self, input: Any, hx: Any = None) -> Array:
        return self._forward(input, hx)[0]


class LSTMCell(Cell):
    """`torch.nn.LSTMCell`."""

    mode = "LSTM"

    def __call__(self, input: Any, hx: Any = None) -> tuple[Array, Array]:
        h, c = self._forward(input, hx)
        return h, c


def elman(nonlinearity: str) -> str:
    if nonlinearity not in ("tanh", "relu"):
        raise ValueError(f"nonlinearity must be 'tanh' or 'relu', not {nonlinearity!r}")
    return f"RNN_{nonlinearity.upper()}"
