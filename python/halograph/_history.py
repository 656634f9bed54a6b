"""The latest embedding of each node at one layer."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import indices, reals, size
from ._data import existing


class History:
    """A row for each node, zero at first. A call that fails changes nothing.

    Args:
        dtype: "f32", or "bf16" or "int8" for a half or a quarter of the room.
        folder: Keep the rows in a file there, which has no name and goes with the history.
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        *,
        dtype: str = "f32",
        folder: str | os.PathLike[str] | None = None,
    ) -> None:
        self.num_embeddings = size(num_embeddings, "num_embeddings")
        self.embedding_dim = size(embedding_dim, "embedding_dim")
        self.dtype, self.folder = dtype, None if folder is None else existing(folder)
        shape = self.num_embeddings, self.embedding_dim
        self._rows = _native.History(shape, {"history_dtype": str(dtype)}, self.folder)

    def pull(self, n_id: Any = None) -> NDArray[np.float32]:
        """A copy of the rows `n_id` in that order, or of all."""
        return self._rows.pull(self._ids(n_id))

    def push(self, x: Any, n_id: Any = None) -> None:
        """Replaces the rows `n_id`, or all. Where an id stands twice, its last row wins."""
        self._rows.push(reals(x), self._ids(n_id))

    def reset(self) -> None:
        """Sets every row to zero."""
        self._rows.reset()

    def __repr__(self) -> str:
        where = f", folder={str(self.folder)!r}" if self.folder else ""
        return f"History({self.num_embeddings}, {self.embedding_dim}, dtype={self.dtype!r}{where})"

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_rows": self.pull()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        History.__init__(self, *state["_rows"].shape, dtype=state["dtype"], folder=state["folder"])
        self.push(state["_rows"])

    def _ids(self, n_id: Any) -> NDArray[np.uint32]:
        if n_id is None:
            return np.arange(self.num_embeddings, dtype=np.uint32)
        return indices(n_id, self.num_embeddings, "n_id")
