"""Databases in memory: a dict of tables, and PyG's `HeteroData`, which becomes such a dict."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import as_array
from ._columns import Column, Columns
from ._native import ROLES
from ._tables import OF_EDGES, is_table, write_table

# The stem of the file for questions in memory. A table may well be called questions.
QUESTIONS = "(questions)"
# With no other keys, a dict has the tables of a plain graph.
OF_A_GRAPH = {*OF_EDGES, "nodes", "features", "label", *(f"{role}_ids" for role in ROLES)}


def is_hetero(data: Any) -> bool:
    return hasattr(data, "edge_stores") and hasattr(data, "edge_types")


def is_database(data: Any) -> bool:
    if not isinstance(data, Mapping) or "edge_index" in data:
        return False
    return any(is_table(table) for name, table in data.items() if name not in OF_A_GRAPH)


def write_database(tables: Mapping[Any, Any], folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for name, table in tables.items():
        if not is_table(table):
            raise TypeError(
                f"{name} must be a table, as the others are, not a {type(table).__name__}"
            )
        if not isinstance(name, str) or name[:1] in "._" or {"/", "\\", "\0"} & set(name):
            raise ValueError(f"{name!r} cannot name a table; start with a letter, and use no slash")
        write_table(table, name, folder)


def of_hetero(data: Any) -> tuple[dict[str, Columns], dict[str, list[str]]]:
    """A table for each type of node and of edge, and the settings that training needs for them."""
    if not data.node_types:
        raise ValueError("the HeteroData has no nodes")
    tables: dict[str, Columns] = {}
    settings: dict[str, list[str]] = {"keys": [], "references": [], "times": []}
    labelled = [name for name in data.node_types if "y" in data[name]]
    labelled = [name for name in labelled if "train_mask" in data[name]] or labelled
    for name in data.node_types:
        store = data[name]
        columns = [Column("id", "int64", np.arange(store.num_nodes)), *attributes(store, "x")]
        if name in labelled:
            labels = label_columns(as_array(store.y))
            columns += labels + split_column(store)
            if len(labelled) == 1:
                settings["label"] = [f"{name}.{column.name}" for column in labels]
        tables[name] = Columns(columns)
        settings["keys"].append(f"{name}.id")
    for source, relation, target in without_reverses(data):
        name, store = f"{source} {relation} {target}", data[source, relation, target]
        ends = zip(["source", "target"], as_array(store.edge_index), strict=True)
        tables[name] = Columns(
            [Column(end, "int64", ids) for end, ids in ends] + attributes(store, "edge_attr")
        )
        settings["keys"].append(f"{name}.none")
        settings["references"] += [f"{name}.source:{source}", f"{name}.target:{target}"]
    for name, table in tables.items():
        has_time = any(column.name == "time" for column in table.all)
        settings["times"].append(f"{name}.time" if has_time else f"{name}.none")
    return tables, settings


def attributes(store: Any, features: str) -> list[Column]:
    columns = []
    if features in store:
        values = as_array(store[features]).astype(np.float32, copy=False)
        is_vector = values.ndim > 1
        values = values.reshape(len(values), -1) if is_vector else values
        columns.append(Column(features, "objects" if is_vector else "float32", values))
    if "time" in store:
        columns.append(Column("time", "int64", as_array(store.time)))
    return columns


def label_columns(y: NDArray[Any]) -> list[Column]:
    """As in arrays, whole numbers in one column are classes, and a negative one is no label."""
    y = y.reshape(len(y), -1)
    if y.shape[1] > 1:
        return [Column(f"y{at}", "float64", cells) for at, cells in enumerate(y.T)]
    if y.dtype.kind == "f":
        return [Column("y", "float64", y[:, 0])]
    return [Column("y", "objects", [str(int(it)) if it >= 0 else None for it in y[:, 0]])]


def split_column(store: Any) -> list[Column]:
    sets = np.full(store.num_nodes, None, object)
    for role in (role for role in ROLES if f"{role}_mask" in store):
        if (mask := as_array(store[f"{role}_mask"])).ndim > 1:
            raise ValueError(f"{role}_mask has several splits, and a HeteroData may have one")
        if sets[mask.astype(bool)].any():
            raise ValueError(f"{role}_mask has nodes that another mask has too")
        sets[mask.astype(bool)] = role
    return [Column("split", "objects", sets)] if sets.any() else []


def without_reverses(data: Any) -> list[tuple[str, str, str]]:
    """The engine adds the reverse of each type of edge, so those of `ToUndirected` are left out."""

    def pairs(kind: tuple[str, str, str], step: int) -> NDArray[Any]:
        index = as_array(data[kind].edge_index)[::step]
        return index[:, np.lexsort(index)]

    kept: list[tuple[str, str, str]] = []
    for kind in sorted(data.edge_types, key=lambda kind: kind[1].startswith("rev_")):
        opposite = (other for other in kept if other[::2] == kind[::-2])
        if not any(np.array_equal(pairs(other, 1), pairs(kind, -1)) for other in opposite):
            kept.append(kind)
    return kept
