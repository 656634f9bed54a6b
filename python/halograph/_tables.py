"""From pandas tables to CSV files that say what pandas knew."""

import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from . import _native
from ._arrays import as_array


def is_table(value: Any) -> bool:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def is_in_memory(key: str, value: Any) -> bool:
    """Whether a setting holds what a file would."""
    if key.endswith("_ids"):
        return hasattr(value, "__len__") and not isinstance(value, str)
    return is_table(value) or key == "features" and getattr(value, "ndim", 0) == 2


def column_name(name: object) -> str:
    """In a setting, a bare number would count columns from 1."""
    return f"column {name}" if isinstance(name, int | np.integer) else str(name)


def write_table(value: Any, key: str, folder: Path, names_id: bool) -> str:
    """Gives the file's name."""
    if key == "features" and not is_table(value):
        np.save(folder / f"{key}.npy", as_array(value))
        return f"{key}.npy"
    import pandas as pd

    table = (
        value
        if is_table(value)
        else pd.DataFrame({"id": list(value) if isinstance(value, set) else as_array(value)})
    )
    names = [name for name in table.index.names if name is not None]
    counts = not names and table.index.equals(pd.RangeIndex(len(table)))
    if counts and key == "nodes" and not names_id:
        warn_of_false_ids(table)
    # Row labels without a name are no feature, but may be the ids.
    has_index = any(name not in table.columns for name in names) or not (
        names or counts or key == "edges"
    )
    columns = [plain(cells) for _, cells in table.items()]
    header = [
        column_name(name) + ":string" * is_code
        for name, (_, is_code) in zip(table.columns, columns, strict=True)
    ]
    table = pd.DataFrame(
        {at: cells.array for at, (cells, _) in enumerate(columns)}, table.index, copy=False
    )
    if table.index.dtype.kind == "f":
        table.index = table.index.astype(np.float64)
    with (folder / f"{key}.csv").open("w", encoding="utf-8", newline="") as file:
        print(_native.STATED_HEADER, file=file)
        # With this ending, a lone carriage return is quoted too.
        table.to_csv(file, header=header, index=has_index, lineterminator="\r\n")
    return f"{key}.csv"


def plain(cells: Any) -> tuple[Any, bool]:
    """Cells that print in full, and whether any digits in them are codes and not amounts."""
    import pandas as pd

    if isinstance(cells.dtype, pd.PeriodDtype):
        return cells.dt.to_timestamp(), False
    if cells.dtype.kind == "m":
        return cells.dt.total_seconds(), False
    if cells.dtype.kind == "f":
        # Whole numbers may be ids, and a narrow float prints a million as 1e+06.
        return cells.astype("Float64") if (cells.dropna() % 1 == 0).all() else cells, False
    if pd.api.types.infer_dtype(cells) == "string":
        return cells, bool(cells.dropna().str.isdecimal().all())
    if cells.dtype == np.dtype(object):
        return cells.map(listed), False
    return cells, isinstance(
        cells.dtype, pd.CategoricalDtype
    ) and cells.cat.categories.dtype.kind in "iuO"


def listed(cell: Any) -> Any:
    if isinstance(cell, set):
        return sorted(cell, key=str)
    return as_array(cell).tolist() if isinstance(cell, list | tuple) or np.ndim(cell) else cell


def warn_of_false_ids(nodes: Any) -> None:
    """Edges that name the rows fit any column that shuffles their numbers just as well."""
    if any(str(name).lower().endswith(("id", "node", "vertex")) for name in nodes.columns):
        return
    rows = np.arange(len(nodes))
    for name, cells in nodes.items():
        if (
            cells.dtype.kind in "iu"
            and not cells.hasnans
            and np.array_equal(np.sort(cells), rows)
            and (cells != rows).any()
        ):
            warnings.warn(
                f"{name!r} may be taken for the ids; set id={name!r}, or id=None if the edges name the rows",
                stacklevel=7,
            )
