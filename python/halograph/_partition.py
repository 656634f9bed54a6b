"""Cutting a graph into parts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import size
from ._data import staged
from ._listener import Listener
from ._tables import is_table


def partition(
    data: Any, num_parts: int, *, num_nodes: int | None = None, **settings: Any
) -> NDArray[np.int64]:
    """Each node's part, so that few edges join two parts. No part is empty, so there may be fewer.

    Args:
        data: An `edge_index` of 2 × E, or data in any form that `train` takes.
        num_nodes: For an `edge_index` whose last nodes have no edge.
        **settings: Such as `partitioner`, `memory` and `threads`.
    """
    order, bounds = cut(data, num_parts, num_nodes, settings)
    parts = np.empty(len(order), np.int64)
    parts[order] = np.arange(len(bounds) - 1).repeat(np.diff(bounds))
    return parts


def cut(
    data: Any, num_parts: int, num_nodes: int | None, settings: Mapping[str, Any]
) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """The nodes part by part, with neighbours near each other, and where each part starts and ends."""
    is_list = isinstance(data, list | tuple) and not any(map(is_table, data))
    if is_list or hasattr(data, "ndim") and not is_table(data):
        # Labels tell the number of nodes.
        labels = None if num_nodes is None else np.zeros(size(num_nodes, "num_nodes"), np.int8)
        data = {"edge_index": data, "y": labels}
    elif num_nodes is not None:
        raise TypeError("num_nodes is only for an edge_index")
    with staged(data, {**settings, "num_parts": num_parts, "device": "cpu"}) as given:
        return _native.partition(given.data or "", given.words, Listener(depth=4))
