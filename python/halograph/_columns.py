"""Columns of pandas and of plain objects, as the native writer takes them."""

import datetime
import decimal
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import as_array

# The values that are converted at a time.
CHUNK = 1 << 18
NUMBERS = {"b": "bool", "i": "int64", "u": "uint64", "f": "float64"}
EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


@dataclass
class Column:
    name: str
    # A NumPy type's name, `microseconds` since 1970, or `objects`.
    kind: str
    values: Any
    present: NDArray[np.bool_] | None = None

    def chunk(self, rows: slice) -> tuple[str, Any, NDArray[np.bool_] | None]:
        values = self.values[rows]
        if self.kind == "objects":
            return self.kind, list(values), None
        dtype = np.int64 if self.kind == "microseconds" else self.kind
        present = None if self.present is None else self.present[rows]
        return self.kind, values.astype(dtype, copy=False), present

    def width(self) -> int:
        """About the values in one of its cells."""
        first: Any = self.values[0] if self.kind == "objects" and len(self.values) else None
        is_list = isinstance(first, list | tuple) or getattr(first, "ndim", 0) > 0
        return len(first) if is_list else 1


@dataclass
class Columns:
    all: list[Column]

    def write(self, path: Path) -> None:
        if not self.all:
            raise ValueError(f"{path.stem} has no columns")
        _native.write_columns([column.name for column in self.all], self.chunks(), plain, path)

    def chunks(self) -> Iterator[list[tuple[str, Any, NDArray[np.bool_] | None]]]:
        step = max(CHUNK // (1 + sum(column.width() for column in self.all)), 256)
        for first in range(0, max(len(self.all[0].values), 1), step):
            yield [column.chunk(slice(first, first + step)) for column in self.all]


def of_pandas(name: str, cells: Any) -> list[Column]:
    import pandas as pd

    dtype = cells.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        if dtype.categories.dtype.kind in "iu":
            # Digits in a string are codes, and no amounts.
            cells = cells.cat.rename_categories(str)
        return of_objects(name, cells.to_numpy(object))
    if isinstance(dtype, pd.PeriodDtype):
        return of_pandas(name, cells.dt.to_timestamp())
    if dtype.kind == "m":
        return of_pandas(name, cells.dt.total_seconds())

    present = cells.notna().to_numpy() if cells.hasnans else None
    if dtype.kind == "M" and not isinstance(dtype, pd.ArrowDtype):
        utc = cells if cells.dt.tz is None else cells.dt.tz_convert(None)
        return [Column(name, "microseconds", utc.to_numpy("datetime64[us]"), present)]
    if dtype.kind not in NUMBERS:
        return of_objects(name, cells.to_numpy(object))
    kind = (
        "float32" if str(dtype).lower().startswith(("float32", "float[")) else NUMBERS[dtype.kind]
    )
    values = cells.to_numpy() if isinstance(dtype, np.dtype) else cells.to_numpy(kind, na_value=0)
    return [Column(name, kind, values, present)]


def of_objects(name: str, cells: Sequence[Any]) -> list[Column]:
    """The keys of dicts are columns, as the fields of a struct are."""
    if not any(issubclass(kind, Mapping) for kind in set(map(type, cells))):
        return [Column(name, "objects", cells)]
    records = [cell if isinstance(cell, Mapping) else {} for cell in cells]
    keys = dict.fromkeys(key for record in records for key in record)
    fields = ((f"{name}.{key}", [record.get(key) for record in records]) for key in keys)
    return [column for field in fields for column in of_objects(*field)]


def plain(value: Any) -> object:
    """An object as None, a flag, a number, a string, a list or a `Time`."""
    pandas = sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value.astype(f"{value.dtype.kind}8[us]").item()
    if isinstance(value, np.float32):
        return float(str(value))
    if hasattr(value, "ndim"):
        return as_array(value).tolist()
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, decimal.Decimal):
        return int(value) if value.is_finite() and value == value.to_integral() else float(value)
    if isinstance(value, datetime.date):
        return instant(value)
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, datetime.time):
        return 3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)


def instant(time: datetime.date) -> _native.Time:
    """Without a zone, it counts as UTC."""
    if not isinstance(time, datetime.datetime):
        time = datetime.datetime.combine(time, datetime.time())
    since = time.replace(tzinfo=time.tzinfo or datetime.UTC) - EPOCH
    return _native.Time(since // datetime.timedelta(microseconds=1) * 1000)
