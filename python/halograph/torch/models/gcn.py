"""GCN (Kipf and Welling 2017): A x Wᵀ + b."""

from itertools import pairwise
from typing import Any

from torch import Tensor
from torch.nn import Linear, ModuleList
from torch_geometric.nn import GCNConv

from ._layered import Layered, State


class GCN(Layered):
    def __init__(
        self,
        num_nodes: int,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        num_layers: int,
        dropout: float = 0.0,
        drop_input: bool = True,
        batch_norm: bool = False,
        residual: bool = False,
        linear: bool = False,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_nodes, hidden_channels, num_layers, *args, **kwargs)
        self.in_channels, self.out_channels, self.linear = in_channels, out_channels, linear
        self.dropout, self.drop_input, self.batch_norm, self.residual = (
            dropout,
            drop_input,
            batch_norm,
            residual,
        )
        widths = [
            in_channels,
            *[hidden_channels] * (num_layers + (1 if linear else -1)),
            out_channels,
        ]
        pairs = list(pairwise(widths))
        self.lins = ModuleList(
            Linear(*pair) for pair in ([pairs.pop(0), pairs.pop()] if linear else [])
        )
        self.convs = ModuleList(GCNConv(*pair, normalize=False) for pair in pairs)
        self.bns = self._norms(num_layers)

    @property
    def nonreg_modules(self) -> ModuleList:
        return self.lins if self.linear else self.convs[-1:]

    def forward_layer(self, layer: int, x: Tensor, adj_t: Any, state: State) -> Tensor:
        x = self._drop(x, layer > 0 or self.drop_input)
        if layer == 0 and self.linear:
            x = self._drop(self.lins[0](x).relu())
        h = self.convs[layer](x, adj_t)
        if layer < self.num_layers - 1:
            return self._hidden(layer, h, x)
        return self.lins[1](self._drop(self._hidden(layer, h, x))) if self.linear else h
