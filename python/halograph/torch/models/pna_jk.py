"""PNA with a readout from every layer."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import BatchNorm1d, Identity, Linear, ModuleList, ReLU, Sequential

from ._layered import State
from .pna import PNA, PNAConv


class PNA_JK(PNA):
    """With a linear layer first, and a readout from that and from every layer."""

    def _build(self, *options: Any) -> None:
        width = self.hidden_channels
        first = Sequential(
            Linear(self.in_channels, width),
            BatchNorm1d(width) if self.batch_norm else Identity(),
            ReLU(),
        )
        self.lins = ModuleList([first, Linear((1 + self.num_layers) * width, self.out_channels)])
        self.convs = ModuleList(PNAConv(width, width, *options) for _ in range(self.num_layers))
        self.bns = self._norms(self.num_layers)

    @property
    def nonreg_modules(self) -> ModuleList:
        return self.lins

    def forward_layer(self, layer: int, x: Tensor, adj_t: Any, state: State) -> Tensor:
        x = self._drop(x, layer > 0 or self.drop_input)
        if layer == 0:
            x = self.lins[0](x)
            state["outputs"] = [x[: adj_t.size(0)].clone()]
        h = self._hidden(layer, self.convs[layer](x, adj_t), x)
        state["outputs"].append(h)
        return (
            h
            if layer < self.num_layers - 1
            else self.lins[1](self._drop(torch.cat(state["outputs"], 1)))
        )
