"""Data in memory is written to files, straight from where it lies, for the engine to stream."""

import datetime
import errno
import os
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ._arrays import as_array
from ._database import QUESTIONS, is_database, is_hetero, of_hetero, write_database
from ._native import ARRAYS, OWN_DATA, ROLES
from ._tables import (
    ASKED,
    SUFFIX,
    column_name,
    is_graph,
    is_in_memory,
    is_table,
    tables_of,
    write_table,
)

NAMING = ["source", "target", "weight", "time", "id", "label", "features", "ignore", "split_column"]

Words = dict[str, str | None]


@dataclass
class Staged:
    data: Path | str | None
    words: Words
    # The folder of what came from memory.
    own: Path | None = None


@contextmanager
def staged(
    data: Any, settings: Mapping[str, Any], parent: Path | None = None, trains: bool = False
) -> Iterator[Staged]:
    """Gives the data's path, and the settings as words. Without a `parent`, files are removed after."""
    given = {"for" if key == "for_" else key: value for key, value in settings.items()}
    if is_hetero(data):
        data, implied = of_hetero(data)
        given = with_implied(given, implied) if trains else given
    data, given = with_tables_as_settings(data, given)
    tables = [key for key, value in given.items() if is_in_memory(key, value)]
    if data is not None and (misplaced := [key for key in tables if key != "questions"]):
        raise TypeError(
            f"{misplaced[0]} in memory needs edges=… in place of the data; arrays go in the data"
        )
    is_path = isinstance(data, str | os.PathLike | None)
    if is_path and not tables:
        yield Staged(located(data), as_words(given, has_tables=False))
        return
    with ExitStack() as stack:
        folder = (parent or stack.enter_context(scratch_folder())) / OWN_DATA
        with hiding(folder):
            if is_path and tables == ["questions"]:
                folder.mkdir()
                given["questions"] = folder / write_table(given["questions"], QUESTIONS, folder)
                yield Staged(located(data), as_words(given, has_tables=False), folder)
            else:
                yield Staged(folder, write(data, given, tables, folder), folder)


@contextmanager
def staged_with_asked(data: Any, settings: Mapping[str, Any]) -> Iterator[Staged]:
    """For applying a model, which may be asked about pairs or sources in memory."""
    with ExitStack() as stack:
        files = {}
        if keys := [key for key in ASKED if is_in_memory(key, settings.get(key))]:
            folder = stack.enter_context(scratch_folder())
            stack.enter_context(hiding(folder))
            files = {key: folder / write_table(settings[key], key, folder) for key in keys}
        yield stack.enter_context(staged(data, {**settings, **files}))


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="halograph-", ignore_cleanup_errors=True) as name:
        yield Path(name)


@contextmanager
def hiding(folder: Path) -> Iterator[None]:
    """The user knows `x.npy` and `edges`, but not where they are."""
    try:
        yield
    except ValueError as error:
        cause = str(error).replace(f"{folder}{os.sep}", "").replace(str(folder), "the data")
        error.args = (cause.replace(SUFFIX, ""),)
        raise


def located(data: str | os.PathLike[str] | None) -> Path | str | None:
    """A server's address stays text, as a `Path` would drop one of its slashes."""
    if data is None or isinstance(data, str) and (data == "demo" or "://" in data):
        return data
    return existing(data)


def with_implied(given: dict[str, Any], implied: dict[str, list[str]]) -> dict[str, Any]:
    """Of two words for one table, the later counts, and that is the user's."""
    shared = (given.keys() & implied.keys()) - {"label"}
    joined = {key: [*implied[key], word(key, given[key], True)] for key in shared}
    return {key: words for key, words in implied.items() if words} | given | joined


def with_tables_as_settings(data: Any, settings: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    if is_graph(data):
        data = tables_of(data)
    elif is_table(data):
        data = {"edges": data}
    elif isinstance(data, tuple | list) and len(data) == 2 and is_table(data[0]):
        data = {"edges": data[0], "nodes": data[1]}
    if is_database(data) or not (isinstance(data, Mapping) and "edges" in data):
        return data, settings
    if twice := data.keys() & settings.keys():
        raise TypeError(f"{min(twice)} is given twice")
    return None, settings | dict(data)


def write(data: Any, settings: dict[str, Any], tables: list[str], folder: Path) -> Words:
    """Writes the settings that are `tables`, and any tables or arrays in `data`."""
    for key in tables:
        folder.mkdir(exist_ok=True)
        settings[key] = write_table(settings[key], QUESTIONS if key == "questions" else key, folder)
    words = as_words(settings, has_tables=bool(tables))
    if is_database(data):
        write_database(data, folder)
    elif not tables:
        write_graph(data, folder)
    elif "questions" in tables:
        raise TypeError("questions go with a database: a path, a dict of tables or a HeteroData")
    elif "edges" not in words:
        raise TypeError("tables need edges=…, also where those have not changed")
    return words


def existing(path: str | os.PathLike[str]) -> Path:
    if not (found := Path(path).expanduser()).exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    return found


def as_words(settings: Mapping[str, Any], has_tables: bool) -> Words:
    return {key: word(key, value, has_tables) for key, value in settings.items()}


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
    if isinstance(value, datetime.timedelta) and key == "within":
        return f"{value.total_seconds()}s"
    if key == "references" and isinstance(value, Mapping):
        return ",".join(f"{column}:{table or 'none'}" for column, table in value.items())
    if key == "kinds" and isinstance(value, Mapping):
        return ",".join(
            f"{word('ignore', [name], has_tables)}:{kind}" for name, kind in value.items()
        )
    if getattr(value, "ndim", 0) or isinstance(value, Mapping | set):
        raise TypeError(f"{key} cannot be a {type(value).__name__}; arrays go in the data")
    if value is None:
        return None
    if isinstance(value, os.PathLike):
        return str(os.fspath(value))
    return column_name(value) if key in NAMING and has_tables else str(value)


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
    elif hasattr(data, "edge_stores"):
        arrays = of_pyg(data)
    else:
        raise TypeError(
            "data must be a path, a dict of arrays or of tables, a PyG Data or HeteroData, a NetworkX "
            f"graph, or tables of edges and nodes, not a {type(data).__name__}"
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
