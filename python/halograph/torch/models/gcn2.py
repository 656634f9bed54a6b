"""GCNII (Chen et al. 2020): ((1 - α) A x + α x₀) ((1 - β) I + β W), with β = ln(θ / l + 1)."""

from typing import Any

from torch import Tensor
from torch.nn import Linear, ModuleList
from torch_geometric.nn import GCN2Conv

from ._layered import Layered, State


class GCN2(Layered):
    def __init__(
        self,
        num_nodes: int,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        num_layers: int,
        alpha: float,
        theta: float,
        shared_weights: bool = True,
        dropout: float = 0.0,
        drop_input: bool = True,
        batch_norm: bool = False,
        residual: bool = False,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(num_nodes, hidden_channels, num_layers, *args, **kwargs)
        self.in_channels, self.out_channels = in_channels, out_channels
        self.dropout, self.drop_input, self.batch_norm, self.residual = (
            dropout,
            drop_input,
            batch_norm,
            residual,
        )
        self.lins = ModuleList(
            [Linear(in_channels, hidden_channels), Linear(hidden_channels, out_channels)]
        )
        self.convs = ModuleList(
            GCN2Conv(hidden_channels, alpha, theta, 1 + layer, shared_weights, normalize=False)
            for layer in range(num_layers)
        )
        self.bns = self._norms(num_layers)

    def forward_layer(self, layer: int, x: Tensor, adj_t: Any, state: State) -> Tensor:
        if layer == 0:
            x = self.lins[0](self._drop(x, self.drop_input)).relu()
            state["first"] = x[: adj_t.size(0)].clone()
        x = self._drop(x)
        h = self._hidden(layer, self.convs[layer](x, state["first"], adj_t), x)
        return h if layer < self.num_layers - 1 else self.lins[1](self._drop(h))
