"""Scores and splits."""

import torch
from torch import Tensor

from ._adjacency import dropout

__all__ = ["compute_micro_f1", "dropout", "gen_masks", "index2mask"]


def index2mask(idx: Tensor, size: int) -> Tensor:
    """For each of `size` nodes, whether `idx` names it."""
    return torch.zeros(size, dtype=torch.bool, device=idx.device).index_put_(
        (idx,), torch.tensor(True, device=idx.device)
    )


def compute_micro_f1(logits: Tensor, y: Tensor, mask: Tensor | None = None) -> float:
    """Over the nodes of `mask`. With one class for each node, it is the accuracy."""
    if mask is not None:
        logits, y = logits[mask], y[mask]
    if y.dim() == 1:
        return int((logits.argmax(-1) == y).sum()) / max(len(y), 1)
    predicted, true = logits > 0, y > 0.5
    return 2 * int((predicted & true).sum()) / max(int(predicted.sum() + true.sum()), 1)


def gen_masks(
    y: Tensor,
    train_per_class: int = 20,
    val_per_class: int = 30,
    num_splits: int = 20,
    *,
    generator: torch.Generator | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Training, validation and test masks of N × `num_splits`. A node of class -1 is in none."""
    ranks = torch.full((len(y), num_splits), -1)
    for label in range(int(y.max()) + 1):
        members = torch.where(y.cpu() == label)[0]
        for split in range(num_splits):
            ranks[members[torch.randperm(len(members), generator=generator)], split] = torch.arange(
                len(members)
            )
    is_test = ranks >= train_per_class + val_per_class
    return (ranks >= 0) & (ranks < train_per_class), (ranks >= train_per_class) & ~is_test, is_test
