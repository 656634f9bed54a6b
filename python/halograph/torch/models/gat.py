"""GAT (Veličković et al. 2018): hidden heads are joined, and those of the last layer averaged."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import ModuleList
from torch_geometric.nn import GATConv

from .._adjacency import adjacency
from ._layered import Layered, State


class GAT(Layered):
    def __init__(
        self,
        num_nodes: int,
        in_channels: int,
        hidden_channels: int,
        hidden_heads: int,
        out_channels: int,
        out_heads: int,
        num_layers: int,
        dropout: float = 0.0,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_nodes, hidden_channels * hidden_heads, num_layers, *args, **kwargs)
        self.in_channels, self.out_channels, self.dropout = in_channels, out_channels, dropout
        *inputs, last = [in_channels] + [self.hidden_channels] * (num_layers - 1)
        options = {"dropout": dropout, "add_self_loops": False}
        self.convs = ModuleList(
            GATConv(width, hidden_channels, hidden_heads, **options) for width in inputs
        )
        self.convs.append(GATConv(last, out_channels, out_heads, concat=False, **options))

    @property
    def nonreg_modules(self) -> ModuleList:
        return ModuleList()

    def forward_layer(self, layer: int, x: Tensor, adj_t: Any, state: State) -> Tensor:
        x, (row, col, _) = self._drop(x), adjacency(adj_t).coo()
        h = self.convs[layer]((x, x[: adj_t.size(0)]), torch.stack([col, row]))
        return torch.nn.functional.elu(h) if layer < self.num_layers - 1 else h
