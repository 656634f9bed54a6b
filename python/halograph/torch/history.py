"""The latest embedding of each node at one layer, as a module."""

import os
from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor

from .. import _history

Folder = str | os.PathLike[str] | None


class History(torch.nn.Module):
    """A row for each node, zero at first. `to` changes where rows are delivered, not where they lie.

    Args:
        device: Where they lie. Without it, on the host.
        dtype: "f32", or on the host "bf16" or "int8" for a half or a quarter of the room.
        folder: Keep them in a file there, which has no name and goes with the history.
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        device: Any = None,
        *,
        dtype: str = "f32",
        folder: Folder = None,
    ) -> None:
        super().__init__()
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.emb_device = torch.device("cpu" if device is None else device)
        self._device = torch.device("cpu")
        self._rows: TensorRows | PackedRows
        if dtype == "f32" and folder is None:
            self._rows = TensorRows(
                torch.zeros(num_embeddings, embedding_dim, device=self.emb_device)
            )
        elif self.emb_device.type == "cpu":
            self._rows = PackedRows(
                _history.History(num_embeddings, embedding_dim, dtype=dtype, folder=folder)
            )
        else:
            raise ValueError(
                "a history in a file, or in bf16 or int8, is on the host; leave device out"
            )

    @property
    def emb(self) -> Tensor:
        """All rows: in place if they are f32 in memory, and else as a copy that refuses writes."""
        return self._rows.all()

    @emb.setter
    def emb(self, rows: Tensor) -> None:
        if rows.dim() != 2:
            raise ValueError(f"emb needs a row for each node, not the shape {tuple(rows.shape)}")
        if isinstance(self._rows, PackedRows):
            self.push(rows)
            return
        self.num_embeddings, self.embedding_dim = rows.shape
        self.emb_device, self._rows = rows.device, TensorRows(rows.detach().float())
        self.to(self._device)

    def reset_parameters(self) -> None:
        self._rows.reset()

    def pull(self, n_id: Tensor | None = None) -> Tensor:
        """A copy of the rows `n_id`, or of all."""
        n_id = torch.arange(self.num_embeddings) if n_id is None else n_id
        return self._rows.pull(n_id.to(self.emb_device), self._device)

    def push(
        self,
        x: Tensor,
        n_id: Tensor | None = None,
        offset: Tensor | None = None,
        count: Tensor | None = None,
    ) -> None:
        """Replaces the rows `n_id`, or all. It is faster where they are given as runs too."""
        runs, rows = [(0, self.num_embeddings)], self.num_embeddings
        where: Tensor | list[tuple[int, int]] = runs
        if offset is not None and count is not None:
            where = runs = list(zip(offset.tolist(), count.tolist(), strict=True))
            rows = sum(length for _, length in runs)
        elif n_id is not None:
            where, rows = n_id, len(n_id)
        if x.shape != (shape := (rows, self.embedding_dim)):
            raise ValueError(f"this push needs rows of the shape {shape}, but got {tuple(x.shape)}")
        if any(not 0 <= first <= first + length <= self.num_embeddings for first, length in runs):
            raise IndexError(f"offset and count reach beyond the {self.num_embeddings} rows")
        self._rows.push(x.detach().float(), where)

    def extra_repr(self) -> str:
        return f"{self.num_embeddings}, {self.embedding_dim}, {self._rows}, device={self._device}"

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        self._device = fn(torch.zeros(0, device=self._device)).device
        if self._device.type == "cuda" and isinstance(self._rows, TensorRows):
            self._rows.pin()
        return self


class TensorRows:
    """Between the host and a GPU, rows move while the host goes on."""

    def __init__(self, rows: Tensor) -> None:
        self.rows = rows
        self.last_push: torch.cuda.Event | None = None

    def pin(self) -> None:
        self.rows = self.all() if self.rows.is_cuda else self.all().pin_memory()

    def all(self) -> Tensor:
        if self.last_push is not None:
            self.last_push.synchronize()
            self.last_push = None
        return self.rows

    def reset(self) -> None:
        self.all().zero_()

    def pull(self, n_id: Tensor, device: torch.device) -> Tensor:
        crosses = device.type == "cuda" and not self.rows.is_cuda
        out = self.rows.new_empty(len(n_id), self.rows.size(1), pin_memory=crosses)
        return torch.index_select(self.all(), 0, n_id, out=out).to(device, non_blocking=crosses)

    def push(self, x: Tensor, where: Any) -> None:
        if isinstance(where, Tensor):
            self.all().index_copy_(0, where.to(self.rows.device).long(), x.to(self.rows.device))
            return
        crosses = x.is_cuda and not self.rows.is_cuda
        rows = self.rows if crosses else self.all()
        for (first, length), run in zip(where, x.split([run[1] for run in where]), strict=True):
            rows[first : first + length].copy_(run, non_blocking=crosses)
        if crosses:
            self.last_push = torch.cuda.current_stream(x.device).record_event()

    def __reduce__(self) -> tuple[object, ...]:
        return TensorRows, (self.all(),)

    def __repr__(self) -> str:
        return f"emb_device={self.rows.device}"


class PackedRows:
    def __init__(self, rows: _history.History) -> None:
        self.rows = rows

    def all(self) -> Tensor:
        with torch.inference_mode():
            return torch.from_numpy(self.rows.pull()).clone()

    def reset(self) -> None:
        self.rows.reset()

    def pull(self, n_id: Tensor, device: torch.device) -> Tensor:
        return torch.from_numpy(self.rows.pull(n_id)).to(device)

    def push(self, x: Tensor, where: Any) -> None:
        if not isinstance(where, Tensor):
            where = torch.cat(
                [torch.arange(0), *(torch.arange(first, first + length) for first, length in where)]
            )
        self.rows.push(x, where)

    def __repr__(self) -> str:
        return f"dtype={self.rows.dtype}" + (
            f", folder={self.rows.folder}" if self.rows.folder else ""
        )
