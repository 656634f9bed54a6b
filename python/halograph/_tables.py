"""Tables in memory keep their types on the way to the engine, which reads them as Arrow."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from . import _native
from ._arrays import as_array
from ._columns import Column, Columns, of_objects, of_pandas

SUFFIX = ".arrows"
# The tables whose rows are edges, so that their row labels are no ids.
OF_EDGES = ["edges", "val_edges", "test_edges"]
# What a model of links is asked about. They are no part of the data.
ASKED = ["pairs", "sources"]


def is_instance(value: Any, module: str, name: str) -> bool:
    """Without importing a package that the user has not."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_table(value: Any) -> bool:
    if isinstance(value, Columns) or is_instance(value, "polars", "LazyFrame"):
        return True
    # A single column has the stream too, and a type in place of a schema.
    is_column = hasattr(type(value), "dtype") or is_instance(value, "pyarrow", "ChunkedArray")
    has_stream = hasattr(value, "__arrow_c_stream__") and not is_column
    return has_stream or is_instance(value, "pandas", "DataFrame")


def is_graph(value: Any) -> bool:
    return is_instance(value, "networkx", "Graph")


def is_in_memory(key: str, value: Any) -> bool:
    """Whether a setting holds what a file would."""
    may_be_list = key.endswith("_ids") or key in ASKED
    if may_be_list and hasattr(value, "__len__") and not isinstance(value, str):
        return True
    return is_table(value) or key == "features" and getattr(value, "ndim", 0) == 2


def column_name(name: object) -> str:
    """In a setting, a bare number would count columns from 1."""
    return f"column {name}" if isinstance(name, int | np.integer) else str(name)


def write_table(value: Any, key: str, folder: Path) -> str:
    """Gives the file's name."""
    if key == "features" and not is_table(value):
        np.save(folder / f"{key}.npy", as_array(value))
        return f"{key}.npy"
    path = folder / f"{key}{SUFFIX}"
    if isinstance(value, Columns):
        value.write(path)
    elif is_instance(value, "pandas", "DataFrame"):
        # pandas' own stream needs pyarrow, and refuses a column of mixed objects.
        Columns(of_frame(value, has_ids=key not in OF_EDGES + ASKED)).write(path)
    elif is_table(value):
        table = value.collect() if is_instance(value, "polars", "LazyFrame") else value
        _native.write_stream(table.__arrow_c_stream__(), path)
    elif key == "pairs":
        of_pairs(value).write(path)
    else:
        ids = value.to_pylist() if hasattr(value, "to_pylist") else list(value)
        Columns(of_objects("id", ids)).write(path)
    return path.name


def of_pairs(value: Any) -> Columns:
    pairs = value.tolist() if hasattr(value, "tolist") else list(value)
    if any(not isinstance(pair, list | tuple) or len(pair) != 2 for pair in pairs):
        raise ValueError("pairs must be a table, or have a source and a target in each row")
    sources, targets = ([pair[end] for pair in pairs] for end in (0, 1))
    return with_attributes({"source": sources, "target": targets}, [])


def of_frame(table: Any, has_ids: bool) -> list[Column]:
    """Row labels without a name are no feature, but may be the ids."""
    import pandas as pd

    index, named = table.index, [(column_name(name), cells) for name, cells in table.items()]
    counts = index.equals(pd.RangeIndex(len(table)))
    for level, name in reversed(list(enumerate(index.names))):
        labels = pd.Series(index.get_level_values(level))
        if name is not None and name not in table.columns:
            named.insert(0, (column_name(name), labels))
        elif name is None and index.nlevels == 1 and has_ids and not counts:
            named.insert(0, ("__index_level_0__", labels))
    return [column for name, cells in named for column in of_pandas(name, cells)]


def tables_of(graph: Any) -> dict[str, Columns]:
    """The attributes of a NetworkX graph's nodes and edges are their columns."""
    edges = list(graph.edges(data=True))
    if not graph.is_directed():
        edges += [(target, source, data) for source, target, data in edges if source != target]
    ends = {"source": [edge[0] for edge in edges], "target": [edge[1] for edge in edges]}
    return {
        "edges": with_attributes(ends, [edge[2] for edge in edges]),
        "nodes": with_attributes({"id": list(graph)}, list(graph.nodes.values())),
    }


def with_attributes(ids: Mapping[str, list[Any]], rows: list[Mapping[Any, Any]]) -> Columns:
    columns = [column for name, nodes in ids.items() for column in of_objects(name, as_ids(nodes))]
    for key in dict.fromkeys(key for row in rows for key in row):
        name = f"{key} attribute" if key in ids else column_name(key)
        columns += of_objects(name, [row.get(key) for row in rows])
    return Columns(columns)


def as_ids(nodes: Iterable[Any]) -> list[Any]:
    """A node may be any object, such as a grid's `(0, 1)`."""
    return [node if isinstance(node, str | int | np.integer) else str(node) for node in nodes]
