"""Data in memory is written to files, straight from where it lies, for the engine to stream."""

import errno
import os
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from . import _native
from ._arrays import as_array
from ._tables import column_name, is_in_memory, is_table, write_table

ARRAYS = [
    "edge_index",
    "edge_weight",
    "x",
    "x_seq",
    "seq_len",
    "y",
    "train_mask",
    "val_mask",
    "test_mask",
]
NAMING = ["source", "target", "weight", "id", "label", "features", "ignore", "split_column"]
ROLES = ["train", "val", "test"]

Words = dict[str, str | None]


@contextmanager
def staged(
    data: Any, settings: Mapping[str, Any], parent: Path | None = None
) -> Iterator[tuple[Path | None, Words]]:
    """Gives the data's path, and the settings as words. Without a `parent`, files are removed after."""
    with tempfile.TemporaryDirectory(prefix="halograph-", ignore_cleanup_errors=True) as scratch:
        folder = (parent or Path(scratch)) / _native.OWN_DATA
        try:
            yield write(data, dict(settings), folder)
        except ValueError as error:
            # The user knows `x.npy` and `edges.csv`, but not where they are.
            error.args = (
                str(error).replace(f"{folder}{os.sep}", "").replace(str(folder), "the data"),
            )
            raise


def write(data: Any, settings: dict[str, Any], folder: Path) -> tuple[Path | None, Words]:
    if is_table(data):
        data = {"edges": data}
    elif isinstance(data, tuple | list) and len(data) == 2 and is_table(data[0]):
        data = {"edges": data[0], "nodes": data[1]}
    if isinstance(data, Mapping) and "edges" in data:
        if twice := data.keys() & settings.keys():
            raise TypeError(f"{min(twice)} is given twice")
        data, settings = None, settings | dict(data)

    for key, value in settings.items():
        if is_in_memory(key, value):
            if data is not None:
                raise TypeError(
                    f"{key} in memory needs edges=… in place of the data; arrays go in the data"
                )
            folder.mkdir(exist_ok=True)
            settings[key] = write_table(value, key, folder, "id" in settings)
    words = {key: word(key, value, folder.exists()) for key, value in settings.items()}
    if data is None:
        if folder.exists() and "edges" not in words:
            raise TypeError("tables need edges=…, also where those have not changed")
        return folder if folder.exists() else None, words
    if isinstance(data, str | os.PathLike):
        return Path(data) if data == "demo" else existing(data), words
    write_graph(data, folder)
    return folder, words


def existing(path: str | os.PathLike[str]) -> Path:
    if not (found := Path(path).expanduser()).exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    return found


def word(key: str, value: Any, has_tables: bool) -> str | None:
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if key in NAMING and hasattr(value, "iloc"):
        raise TypeError(f"{key} takes the names of columns, or a table, but not a Series")
    if isinstance(value, list | tuple) or key in NAMING and getattr(value, "ndim", 0) == 1:
        # Names match whatever their punctuation.
        return ",".join(
            str(word(key, item, has_tables)).replace(",", " " if key in NAMING else ",")
            for item in value
        )
    if getattr(value, "ndim", 0) or isinstance(value, Mapping | set):
        raise TypeError(f"{key} cannot be a {type(value).__name__}; arrays go in the data")
    return (
        None
        if value is None
        else column_name(value)
        if key in NAMING and has_tables
        else str(value)
    )


def write_graph(data: Any, folder: Path) -> None:
    folder.mkdir()
    if isinstance(data, Mapping) and set(data) == set(ROLES):
        for role in ROLES:
            write_graph(data[role], folder / role)
        return
    if isinstance(data, Mapping):
        if unknown := [str(name) for name in data if name not in ARRAYS]:
            warnings.warn(
                f"ignored {', '.join(unknown)}: the arrays that are read are {', '.join(ARRAYS)}",
                stacklevel=6,
            )
        arrays = dict(data)
    elif hasattr(data, "edge_stores") and not hasattr(data, "edge_types"):
        arrays = of_pyg(data)
    else:
        raise TypeError(
            "data must be a path, a dict of arrays, a PyG Data with one kind of node, or pandas "
            f"tables of edges and nodes, not a {type(data).__name__}"
        )
    if arrays.get("edge_index") is None:
        raise ValueError("the data has no edge_index; name the arrays as in PyG: edge_index, x, y")
    for name in ARRAYS:
        if arrays.get(name) is not None:
            if (array := as_array(arrays[name])).dtype.kind not in "biuf":
                raise ValueError(
                    f"{name} must hold numbers, not {array.dtype}; give text in tables"
                )
            np.save(folder / f"{name}.npy", array)


def of_pyg(data: Any) -> dict[str, Any]:
    arrays: dict[str, Any] = data.to_dict()
    if "edge_index" not in arrays and "adj_t" in arrays:
        entries = arrays["adj_t"].to_sparse_coo().coalesce()
        arrays["edge_index"] = entries.indices().flip(0)
        arrays["edge_weight"] = entries.values() if (entries.values() != 1).any() else None
    return arrays
