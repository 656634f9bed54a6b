"""APPNP (Klicpera et al. 2019): (1 - α) A x + α x₀, where x₀ comes from two linear layers."""

from typing import Any

from torch import Tensor
from torch.nn import Linear, ModuleList

from .._adjacency import adjacency
from ._layered import Layered, State


class APPNP(Layered):
    def __init__(
        self,
        num_nodes: int,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        num_layers: int,
        alpha: float,
        dropout: float = 0.0,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_nodes, out_channels, num_layers, *args, **kwargs)
        self.in_channels, self.out_channels, self.alpha, self.dropout = (
            in_channels,
            out_channels,
            alpha,
            dropout,
        )
        self.lins = ModuleList(
            [Linear(in_channels, hidden_channels), Linear(hidden_channels, out_channels)]
        )

    @property
    def nonreg_modules(self) -> ModuleList:
        return self.lins[1:]

    def forward_layer(self, layer: int, x: Tensor, adj_t: Any, state: State) -> Tensor:
        if layer == 0:
            x = self.lins[1](self._drop(self.lins[0](self._drop(x)).relu()))
            state["first"] = x[: adj_t.size(0)].clone()
        return (1 - self.alpha) * adjacency(adj_t).matmul(x) + self.alpha * state["first"]
