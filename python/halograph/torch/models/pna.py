"""PNA (Corso et al. 2020), in PyGAS's form: root(x) + Σₖ scaleₖ · postₖ(aggregateₖ(ReLU(preₖ(x))))."""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import Any

from torch import Tensor
from torch.nn import Linear, Module, ModuleList

from .._adjacency import adjacency
from ._layered import Layered, State, reset


class PNAConv(Module):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        aggregators: Sequence[str],
        scalers: Sequence[str],
        deg: Tensor,
    ) -> None:
        super().__init__()
        if unknown := set(scalers) - {"identity", "amplification", "attenuation"}:
            raise ValueError(
                f"scalers are identity, amplification and attenuation, not {min(unknown)}"
            )
        self.in_channels, self.out_channels = in_channels, out_channels
        self.towers, self.delta = (
            list(product(aggregators, scalers)),
            float(deg.float().log1p().mean()),
        )
        self.pre_lins = ModuleList(Linear(in_channels, out_channels) for _ in self.towers)
        self.post_lins = ModuleList(Linear(out_channels, out_channels) for _ in self.towers)
        self.lin = Linear(in_channels, out_channels)

    def reset_parameters(self) -> None:
        for child in self.children():
            reset(child)

    def forward(self, x: Tensor, adj_t: Any) -> Tensor:
        matrix = adjacency(adj_t)
        log, out = matrix.storage.rowcount().log1p()[:, None], self.lin(x[: matrix.size(0)])
        scales = (
            {"amplification": log / self.delta, "attenuation": self.delta / (log + 1e-5)}
            if self.delta
            else {}
        )
        for (aggregator, scaler), pre, post in zip(
            self.towers, self.pre_lins, self.post_lins, strict=True
        ):
            out = out + scales.get(scaler, 1) * post(matrix.matmul(pre(x).relu(), aggregator))
        return out


class PNA(Layered):
    def __init__(
        self,
        num_nodes: int,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        num_layers: int,
        aggregators: Sequence[str],
        scalers: Sequence[str],
        deg: Tensor,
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
        self._build(aggregators, scalers, deg)

    def _build(self, *options: Any) -> None:
        widths = [
            self.in_channels,
            *[self.hidden_channels] * (self.num_layers - 1),
            self.out_channels,
        ]
        self.convs = ModuleList(PNAConv(*pair, *options) for pair in pairwise(widths))
        self.bns = self._norms(self.num_layers - 1)

    @property
    def nonreg_modules(self) -> ModuleList:
        return self.convs[-1:]

    def forward_layer(self, layer: int, x: Tensor, adj_t: Any, state: State) -> Tensor:
        x = self._drop(x, layer > 0 or self.drop_input)
        h = self.convs[layer](x, adj_t)
        return self._hidden(layer, h, x) if layer < self.num_layers - 1 else h
