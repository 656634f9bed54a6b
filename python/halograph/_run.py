"""A trained model, and what its training left."""

import html
import json
import operator
import os
import re
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _native, _rows
from ._data import existing, staged_with_asked
from ._listener import Listener

if TYPE_CHECKING:
    import pandas

MODEL = "model.safetensors"


class TemporaryFolder:
    """It goes when this does, unless that is in a forked child."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="halograph-")).resolve()
        weakref.finalize(self, self.remove, self.path, os.getpid())

    @staticmethod
    def remove(path: Path, owner: int) -> None:
        if os.getpid() == owner:
            shutil.rmtree(path, ignore_errors=True)


class Run:
    """What `train` and `load` give. Its constructor is no public interface.

    The methods that apply the model take other `data` in any form that `train` takes, and the
    settings under Batches, Tables and Machine. Their rows are in the order of the data's nodes.

    With lists of dicts as `nodes` and `edges`, or as a database's `rows` and `questions`, they answer
    as the server does: for those rows or for `ids`, as if the rows were added to the data.

    Attributes:
        path: The run's folder, or the model file that was loaded.
        val, test: The scores at the best validation epoch, as means over any `runs`.
        test_std: The standard deviation of the runs' test scores.
        baselines: The `val` and `test` of a `constant` answer, and of a model `without_edges`.
            For links, of `popularity` and `common_neighbours`.
        ranking: For links, every metric of the model and of those, under `val` and `test`.
        metrics: For each epoch, a dict with its `run`, `epoch`, `loss`, `train`, `val` and `test`,
            and under `model="auto"` its `candidate`.
        settings: Those that the model was trained with.
    """

    def __init__(
        self,
        path: Path,
        summary: Mapping[str, Any] | None = None,
        machine: Mapping[str, Any] | None = None,
        temporary: TemporaryFolder | None = None,
    ) -> None:
        self.path, self._machine, self._temporary = path, dict(machine or {}), temporary
        self._model = path / MODEL if path.is_dir() else path
        self._info: dict[str, Any] = json.loads(_native.info(self._model))
        log = path / "metrics.jsonl"
        # A run that was killed may have half a line at its end.
        lines = [
            json.loads(line)
            for line in (log.read_bytes() if log.exists() else b"").split(b"\n")[:-1]
        ]
        self.metrics: list[dict[str, Any]] = [line for line in lines if line["event"] == "epoch"]
        self.settings: dict[str, Any] = self._info["settings"]
        done = (line for line in lines if line["event"] == "done")
        summary = summary or next(done, None) or self._best_epoch()
        self.val: float | None = summary.get("val")
        self.test: float | None = summary.get("test")
        self.test_std: float | None = summary.get("test_std")
        self.baselines: dict[str, dict[str, float | None]] = summary.get("baselines", {})
        self.ranking: dict[str, Any] = summary.get("ranking", {})

    def predict(self, data: Any = None, **settings: Any) -> NDArray[Any]:
        """Each node's class, by the user's own names; its labels as 0 and 1; or its values.

        A model of links gives the score of each of `pairs`.
        """
        is_of_links = self.settings["task"] in ("link", "embed")
        if is_of_links and settings.get("pairs") is None:
            raise TypeError("a model of links needs pairs=…; or call top, similar or vectors")
        columns = self._columns("predictions", data, settings)
        if is_of_links:
            return columns["score"]
        predictions = [cells for name, cells in columns.items() if name.startswith("prediction")]
        return predictions[0] if len(predictions) == 1 else np.stack(predictions, axis=1)

    def table(self, data: Any = None, **settings: Any) -> "pandas.DataFrame":
        """The predictions as a pandas table, with each node's id and any probabilities."""
        return frame(self._columns("predictions", data, settings))

    def explain(self, data: Any = None, **settings: Any) -> "pandas.DataFrame":
        """That table, with the columns and the neighbours that tell most for each node."""
        return frame(self._columns("explanations", data, settings))

    def top(self, count: int = 20, data: Any = None, **settings: Any) -> "pandas.DataFrame":
        """Of a model of links: the best new targets of every source, or of those in `sources`."""
        return frame(self._columns(f"top {operator.index(count)}", data, settings))

    def similar(self, count: int = 10, data: Any = None, **settings: Any) -> "pandas.DataFrame":
        """Of a model of links: the nodes that are most like each, or like those in `sources`."""
        return frame(self._columns(f"similar {operator.index(count)}", data, settings))

    def vectors(self, data: Any = None, **settings: Any) -> "pandas.DataFrame":
        """Of a model of links: each node's `id` and `embedding`, in the order of `embeddings`."""
        return frame(self._columns("embeddings", data, settings))

    def logits(self, data: Any = None, **settings: Any) -> NDArray[np.float32]:
        """The model's outputs, N × C."""
        return self._rows("logits", data, settings)

    def embeddings(self, data: Any = None, **settings: Any) -> NDArray[np.float32]:
        """The output of the last hidden layer, N × H. Of a model of links, its output."""
        return self._rows("embeddings", data, settings)

    def state_dict(self) -> dict[str, NDArray[np.float32]]:
        """The weights, under the names that PyGAS gives them."""
        return _native.tensors(self._model)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Copies the run to a new or empty folder, with any data that was given in memory.

        A name that ends in `.safetensors` gets the model alone, in place of any such file.
        """
        target = Path(path).expanduser().resolve()
        is_model = target.suffix == ".safetensors"
        if target == self.path.resolve():
            return
        if not is_model and target.exists() and (target.is_file() or any(target.iterdir())):
            raise FileExistsError(f"{path} is not empty; remove it, or choose a new folder")
        if not is_model and target.is_relative_to(self.path.resolve()):
            raise ValueError(f"{path} is inside the run's own folder")
        target.parent.mkdir(parents=True, exist_ok=True)
        # It is whole or absent.
        with tempfile.TemporaryDirectory(prefix=".halograph-", dir=target.parent) as scratch:
            copy = Path(scratch, "run")
            if self.path.is_dir() and not is_model:
                shutil.copytree(self.path, copy)
                shutil.copymode(target if target.exists() else target.parent, copy)
            else:
                copy.mkdir()
                shutil.copy(self._model, copy / MODEL)
            (copy / MODEL if is_model else copy).replace(target)

    def __fspath__(self) -> str:
        """So a run serves as `weights`."""
        return str(self.path)

    def __getstate__(self) -> dict[str, Any]:
        """A copy cannot count on a temporary folder, so it takes the files along."""
        files = (file for file in self.path.rglob("*") if file.is_file())
        kept = self._temporary and {
            file.relative_to(self.path): file.read_bytes() for file in files
        }
        return {**vars(self), "_temporary": kept}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if files := state["_temporary"]:
            self._temporary = TemporaryFolder()
            self.path, self._model = self._temporary.path, self._temporary.path / MODEL
            for name, content in files.items():
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                (self.path / name).write_bytes(content)

    def __repr__(self) -> str:
        val, test = ("None" if score is None else f"{score:.4f}" for score in (self.val, self.test))
        return f"Run(model={self._info['model']!r}, epochs={len(self.metrics)}, val={val}, test={test})"

    def _repr_html_(self) -> str | None:
        """A frame keeps the report's styles and the notebook's apart."""
        if not (report := self.path / "report.html").exists():
            return None
        page = html.escape(report.read_text("utf-8"))
        return f'<iframe sandbox title="Report" style="width:100%;height:40em;border:0" srcdoc="{page}"></iframe>'

    def _best_epoch(self) -> Mapping[str, Any]:
        """Of a run that has not finished. Several candidates may have reached the model's epoch."""
        best = self._info["run"], self._info["epoch"]
        lines = (line for line in reversed(self.metrics) if (line["run"], line["epoch"]) == best)
        sign = -1 if self.settings["metric"] in ("mae", "rmse", "log_loss") else 1
        return max(lines, key=lambda line: sign * (line["val"] or 0), default={})

    def _rows(self, kind: str, data: Any, settings: dict[str, Any]) -> NDArray[np.float32]:
        with staged_with_asked(data, self._machine | settings) as given:
            return _native.rows(self._model, given.data, given.words, Listener(depth=4), kind)

    def _columns(self, kind: str, data: Any, settings: dict[str, Any]) -> dict[str, NDArray[Any]]:
        if _rows.has_rows(settings):
            columns = self._answer(kind, data, settings, only_new=False)
        else:
            try:
                with staged_with_asked(data, self._machine | settings) as given:
                    listener = Listener(depth=4)
                    columns = _native.columns(self._model, given.data, given.words, listener, kind)
            except (TypeError, ValueError) as error:
                # Tables that are no graph by themselves may be nodes that the graph lacks.
                if not _rows.may_be_new(settings):
                    raise
                try:
                    columns = self._answer(kind, data, settings, only_new=True)
                except (TypeError, ValueError) as cause:
                    error.add_note(f"Nor are they rows to add: {cause}")
                    raise error from None
        known = {"prediction": self._info["class_names"] or [], "split": list(_native.ROLES)}
        return {
            name: typed(cells, known[name] if name in known else set(cells), name == "time")
            if isinstance(cells, list)
            else cells
            for name, cells in columns
        }

    def _answer(
        self, kind: str, data: Any, settings: dict[str, Any], only_new: bool
    ) -> list[tuple[str, list[str] | NDArray[Any]]]:
        body, settings = _rows.request(kind, settings)
        with staged_with_asked(data, self._machine | settings) as given:
            job = self._model, given.data, given.words, Listener(depth=5), kind
            answer = json.loads(_native.answer(*job, body, only_new))
        for warning in answer.pop("warnings", []):
            warnings.warn(warning, stacklevel=4)
        [rows] = answer.values()
        if not rows and kind == "predictions":
            raise ValueError("no row is asked about")
        return _rows.columns_of(rows)


def frame(columns: dict[str, NDArray[Any]]) -> "pandas.DataFrame":
    import pandas

    flat = {name: list(cells) if cells.ndim > 1 else cells for name, cells in columns.items()}
    return pandas.DataFrame(flat, copy=False)


def typed(cells: list[str], known: Collection[str], are_times: bool) -> NDArray[Any]:
    """Text becomes numbers, times or flags again if all that is `known` of its kind is such."""
    if all(
        len(text) < 20
        and text.removeprefix("-").isdecimal()
        and str(int(text)) == text
        and abs(int(text)) < 2**63
        for text in known
    ):
        return np.array(cells, np.int64)
    if all(re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d*[1-9])?", text) for text in known):
        return np.array(cells, np.float64)
    if all(re.fullmatch(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?", text) for text in known) and are_times:
        return np.array(cells, "datetime64[us]")
    if {text.lower() for text in known} <= {"true", "false"}:
        return np.array([text.lower() == "true" for text in cells])
    return np.array(cells, object)


def load(path: str | os.PathLike[str]) -> Run:
    """Opens a run's folder, or a model file, which has no scores."""
    return Run(existing(path).absolute())
