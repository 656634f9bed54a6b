"""Rows that count for one answer, as in a request to the server."""

import datetime
import decimal
import json
import uuid
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._tables import is_instance, is_table

# The settings that may hold rows, and those that then say what is asked.
OF_ROWS = ["nodes", "edges", "questions"]
FIELDS = [*OF_ROWS, "rows", "ids", "pairs", "sources"]
OWN_VALUES = ["id", "time", "source", "target"]
MOST_NEW = 100_000


def has_rows(settings: Mapping[str, Any]) -> bool:
    """Whether some can only be rows to add, and not the whole data."""
    is_named = any(settings.get(key) is not None for key in ["rows", "ids"])
    return is_named or any(isinstance(settings.get(key), list | tuple) for key in OF_ROWS)


def may_be_new(settings: Mapping[str, Any]) -> bool:
    """Whether there is a table of nodes, and all tables are small enough to be rows to add."""
    sizes = (getattr(settings.get(key), "shape", [0])[0] for key in OF_ROWS)
    return is_table(settings.get("nodes")) and sum(sizes) <= MOST_NEW


def request(kind: str, settings: Mapping[str, Any]) -> tuple[bytes, dict[str, Any]]:
    """The body for this `kind` of answer, and the settings that are left."""
    name, _, count = kind.partition(" ")
    if name == "explanations":
        raise TypeError("explain takes whole tables, and no single rows")
    given = {key: settings[key] for key in FIELDS if settings.get(key) is not None}
    body = {"ids" if key == "sources" else key: plain(value) for key, value in given.items()}
    rest = {key: value for key, value in settings.items() if key not in FIELDS}
    return json.dumps(body | ({name: int(count)} if count else {})).encode(), rest


def records(table: Any) -> Any:
    if is_instance(table, "pandas", "DataFrame"):
        named = [name for name in table.index.names if name not in [None, *table.columns]]
        return (table.reset_index(named) if named else table).to_dict("records")
    if is_instance(table, "polars", "LazyFrame"):
        table = table.collect()
    if hasattr(table, "to_dicts"):
        return table.to_dicts()
    if hasattr(table, "to_pylist"):
        return table.to_pylist()
    raise TypeError(f"rows cannot be a {type(table).__name__}; give a list of dicts")


def plain(value: Any) -> Any:
    """As JSON has it. What pandas or NumPy call missing is null."""
    if is_table(value):
        return plain(records(value))
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | range):
        return [plain(item) for item in value]
    if isinstance(value, np.datetime64 | np.timedelta64):
        return plain(value.astype(f"{value.dtype.kind}8[us]").item())
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, float | decimal.Decimal):
        return float(value) if np.isfinite(float(value)) else None
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, datetime.date | datetime.time | uuid.UUID):
        return str(value)
    return value


def columns_of(rows: list[dict[str, Any]]) -> list[tuple[str, list[str] | NDArray[Any]]]:
    """Of an answer, as the engine gives those of a whole table."""

    def column(name: str) -> list[str] | NDArray[Any]:
        cells = [row[name] for row in rows]
        if name in OWN_VALUES or isinstance(cells[0], str):
            return [str(cell) for cell in cells]
        return np.array(cells, np.int64 if isinstance(cells[0], int) else np.float32)

    return [(name, column(name)) for name in (rows[0] if rows else [])]
