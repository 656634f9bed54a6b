"""From data to a run."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

from . import _native
from ._data import staged
from ._listener import Callback, Listener
from ._run import MODEL, Run, TemporaryFolder
from ._tables import SUFFIX


def train(
    data: Any = None,
    *,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    callback: Callback | None = None,
    verbose: bool = False,
    **settings: Any,
) -> Run:
    """Trains a model, and keeps the weights of its best validation epoch.

    Args:
        data: A path or "demo"; a dict of arrays named as in PyG; a PyG `Data`; a NetworkX
            graph; or tables of pandas, polars or Arrow, as `(edges, nodes)` or as the settings
            `edges` and `nodes`. A database is a path, a `postgresql://` address, a dict of
            tables or a PyG `HeteroData`.
        out: The run's folder. Without it, the run lasts as long as the result, unless it is saved.
        resume: Continue the run in `out`, or start it if there is none.
        callback: Gets a dict for each epoch. If it returns `True`, training ends there.
        verbose: Print what the command prints.
        **settings: Those of `halograph train --help`, and `config` for a file of them.
            `for` is written `for_`.
    """
    if resume and out is None:
        raise TypeError("resume needs out, the run's folder")
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be callable, not a {type(callback).__name__}")
    temporary = TemporaryFolder() if out is None else None
    folder = temporary.path if temporary else Path(out or "").expanduser().absolute()
    listener = Listener(verbose, callback)
    with staged(data, settings, folder if temporary else None, trains=True) as given:
        try:
            summary = _native.train(given.data, folder, resume, given.words, listener)
        finally:
            if given.own and listener.has_started and (folder / MODEL).exists():
                # A run is passed on, and a column that it ignores may be personal.
                for table in given.own.glob(f"*{SUFFIX}"):
                    _native.forget_ignored(folder / MODEL, table.stem, table)
            if given.own and listener.has_started and not temporary:
                shutil.rmtree(folder / given.own.name, ignore_errors=True)
                shutil.move(given.own, folder)
    machine = {
        key: word for key, word in given.words.items() if key in ("device", "threads", "memory")
    }
    return Run(folder, json.loads(summary), machine, temporary)
