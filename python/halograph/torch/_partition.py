"""Cutting a graph into parts, and renumbering it so that each is a range."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from .._partition import cut
from ._adjacency import Graph, from_coo, of_edges, of_graph


@contextmanager
def timed(what: str, log: bool) -> Iterator[None]:
    start = time.perf_counter()
    yield
    if log:
        print(f"{what} in {time.perf_counter() - start:.2f} s")


def metis(
    adj_t: Any, num_parts: int, recursive: bool = False, log: bool = True, **settings: Any
) -> tuple[Tensor, Tensor]:
    """Gives `perm`, the nodes part by part, and `ptr`, where each part starts and the last one ends.

    The result is cached. A graph that is too large for METIS gets the streaming partitioner.
    `settings` are those of `halograph.partition`, and `recursive` has no effect.
    """
    with timed(f"cut the graph into {num_parts} parts", log):
        row, col, _ = (matrix := of_graph(adj_t).cpu()).coo()
        order, bounds = cut(torch.stack([col, row]), num_parts, matrix.size(0), settings)
    return torch.from_numpy(order.astype("int64")), torch.from_numpy(bounds.astype("int64"))


def permute(data: Any, perm: Tensor, log: bool = True) -> Any:
    """A `Data` or an `adj_t` whose node i is the node `perm[i]` of the given one."""
    with timed("renumbered the nodes", log):
        matrix = of_graph(data)
        nodes = torch.arange(matrix.size(0), device=matrix.device)
        order, place = perm.to(matrix.device).sort()
        if not torch.equal(order.long(), nodes):
            raise ValueError(f"perm must hold each of the {len(nodes)} nodes once")
        row, col, value = matrix.coo()
        matrix = from_coo(place[row], place[col], value, matrix.shape)
        return selected(data, perm, len(nodes), matrix) if isinstance(data, Data) else matrix


def selected(data: Data, n_id: Tensor, nodes: int, adj_t: Tensor) -> Graph:
    """The rows `n_id` of what `data` has for each of its `nodes`, with other edges."""
    graph = Graph(adj_t=adj_t)
    for key, value in data:
        if key in ("adj_t", "edge_index", "edge_weight", "num_nodes"):
            continue
        has_rows = isinstance(value, Tensor) and value.dim() > 0
        if has_rows and len(value) != nodes and data.is_edge_attr(key):
            raise ValueError(
                f"{key} has a row for each edge, which batches cannot follow; set it to None"
            )
        if has_rows and len(value) == nodes:
            value = value.index_select(0, n_id.to(value.device))
        elif isinstance(value, np.ndarray) and value.shape[:1] == (nodes,):
            value = value[n_id.cpu().numpy()]
        elif isinstance(value, list) and len(value) == nodes:
            value = [value[node] for node in n_id.tolist()]
        graph[key] = value
    return graph


class ToSparseTensor(BaseTransform):
    """As PyG's, but its `adj_t` has the methods of torch-sparse's.

    Args:
        attr: The attribute that holds the edges' weights. Without it, each edge counts 1.
        remove_edge_index: If false, `edge_index` and `attr` stay.
        fill_cache, layout: These have no effect, as `adj_t` is always in CSR form.
    """

    def __init__(
        self,
        attr: str | None = "edge_weight",
        remove_edge_index: bool = True,
        fill_cache: bool = True,
        layout: torch.layout | None = None,
    ) -> None:
        self.attr, self.remove_edge_index = attr, remove_edge_index

    def forward(self, data: Data) -> Graph:
        if "edge_index" not in data:
            return Graph(**{**data.to_dict(), "adj_t": of_graph(data)})
        graph = Graph(**{**data.to_dict(), "adj_t": of_edges(data, self.attr)})
        # As in PyG, what has a row for each edge follows the order of `adj_t`.
        nodes = graph.adj_t.size(0)
        order = (data.edge_index[1].long() * nodes + data.edge_index[0]).argsort(stable=True)
        for key in set(data.edge_attrs()) - {"edge_label", "edge_label_index", "adj_t"}:
            if isinstance(value := data[key], Tensor):
                graph[key] = value.index_select(data.__cat_dim__(key, value), order)
        if self.remove_edge_index:
            for key in {"edge_index", self.attr} & set(graph.keys()):
                del graph[key]
        return graph
