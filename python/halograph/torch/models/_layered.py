"""What the models share. Each writes only `forward_layer`, which serves training too."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import BatchNorm1d, Module, ModuleList

from .base import ScalableGNN

State = dict[str, Any]


class Layered(ScalableGNN):
    dropout: float
    drop_input = True
    batch_norm = residual = False

    @property
    def nonreg_modules(self) -> ModuleList:
        return self.lins

    @property
    def reg_modules(self) -> ModuleList:
        groups = (getattr(self, name, []) for name in ("lins", "convs", "bns"))
        return ModuleList(
            module
            for group in groups
            for module in group
            if module not in list(self.nonreg_modules)
        )

    def reset_parameters(self) -> None:
        for child in self.children():
            reset(child)

    def forward(self, x: Tensor, adj_t: Any, *args: Any) -> Tensor:
        state: State = {}
        for layer, history in enumerate(self.histories):
            x = self.push_and_pull(history, self.forward_layer(layer, x, adj_t, state), *args)
        return self.forward_layer(self.num_layers - 1, x, adj_t, state)

    def _norms(self, count: int) -> ModuleList:
        """PyGAS has them even without `batch_norm`, and so have its files."""
        return ModuleList(BatchNorm1d(self.hidden_channels) for _ in range(count))

    def _drop(self, x: Tensor, applies: bool = True) -> Tensor:
        return torch.nn.functional.dropout(x, self.dropout, self.training and applies)

    def _hidden(self, layer: int, h: Tensor, x: Tensor) -> Tensor:
        """What follows a hidden layer that made `h` from `x`."""
        h = self.bns[layer](h) if self.batch_norm else h
        return (h + x[: len(h)] if self.residual and h.size(1) == x.size(1) else h).relu()


def reset(module: Module) -> None:
    if hasattr(module, "reset_parameters"):
        module.reset_parameters()
    else:
        for child in module.children():
            reset(child)
