"""The benchmarks of GNNAutoScale, as its code prepares them."""

import os
from pathlib import Path

import torch
from torch_geometric.data import Batch, Data
from torch_geometric.datasets import GNNBenchmarkDataset

from .. import _native
from .._listener import Listener
from ._adjacency import Graph, from_csr, of_graph
from .utils import gen_masks

__all__ = ["get_data", "get_ppi"]

_Root = str | os.PathLike[str]
_SCALING = {
    "cora": "row",
    "citeseer": "row",
    "pubmed": "row",
    "reddit": "standard",
    "yelp": "standard",
}


def get_data(root: _Root, name: str) -> tuple[Data, int, int]:
    """The graph with its `adj_t`, `x`, `y` and masks, and the numbers of features and of classes.

    It is looked for where PyG and OGB keep it below `root`, and else downloaded there.
    """
    name = name.lower().removeprefix("ogbn-")
    if name == "ppi":
        return get_ppi(root)
    if name in ("cluster", "pattern"):
        graphs = GNNBenchmarkDataset(f"{root}/SBM", name.upper())
        whole = Batch.from_data_list(graphs)
        return (
            Graph(x=whole.x, y=whole.y, adj_t=of_graph(whole)),
            graphs.num_features,
            graphs.num_classes,
        )
    data, features, classes = _read(root, name, 0)
    if name.startswith(("coauthor", "amazon")):
        masks = gen_masks(data.y, generator=torch.Generator().manual_seed(12345))
        data.train_mask, data.val_mask, data.test_mask = masks
    return data, features, classes


def get_ppi(root: _Root, split: str = "train") -> tuple[Data, int, int]:
    """The same for PPI's graphs of one `split`, side by side. That split's mask has all nodes."""
    if split not in _native.ROLES:
        raise ValueError(f"split must be one of {', '.join(_native.ROLES)}, not {split!r}")
    data, features, classes = _read(root, "ppi", _native.ROLES.index(split))
    data[f"{split}_mask"] = torch.ones(data.num_nodes, dtype=torch.bool)
    return data, features, classes


def _read(root: _Root, name: str, graph: int) -> tuple[Data, int, int]:
    words: dict[str, str | None] = {"normalize_features": _SCALING.get(name), "device": "cpu"}
    arrays = _native.benchmark(Path(root).expanduser(), name, graph, words, Listener(depth=4))
    x, y, rowptr, col = (torch.from_numpy(arrays[key]) for key in ("x", "y", "rowptr", "col"))
    data = Graph(x=x, y=y, adj_t=from_csr(rowptr, col, None, (len(x), len(x))))
    for role, lists in zip(_native.ROLES, zip(*arrays["splits"], strict=True), strict=False):
        mask = torch.zeros(len(x), len(lists), dtype=torch.bool)
        for split, nodes in enumerate(lists):
            mask[nodes.astype("int64"), split] = True
        data[f"{role}_mask"] = mask.squeeze(1)
    return data, x.size(1), arrays["classes"]
