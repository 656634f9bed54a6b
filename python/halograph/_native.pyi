from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

_Words: TypeAlias = dict[str, str | None]
_Listener: TypeAlias = Callable[[str, str, str | None], object]
_Reals: TypeAlias = NDArray[np.float32]
_Ids: TypeAlias = NDArray[np.uint32]
_Wholes: TypeAlias = NDArray[np.int64]
_Bytes: TypeAlias = NDArray[np.uint8]
_Column: TypeAlias = tuple[str, Any, NDArray[np.bool_] | None]

__all__ = [
    "ARRAYS",
    "OWN_DATA",
    "ROLES",
    "VERSION",
    "Collector",
    "History",
    "Layer",
    "Time",
    "answer",
    "benchmark",
    "block",
    "columns",
    "command",
    "forget_ignored",
    "info",
    "partition",
    "rows",
    "tensors",
    "train",
    "write_columns",
    "write_stream",
]

ARRAYS: list[str]
OWN_DATA: str
ROLES: list[str]
VERSION: str

def command(words: list[str]) -> int: ...
def train(
    data: Path | str | None, out: Path, resume: bool, words: _Words, listener: _Listener
) -> str: ...
def rows(
    run: Path, data: Path | str | None, words: _Words, listener: _Listener, kind: str
) -> _Reals: ...
def columns(
    run: Path, data: Path | str | None, words: _Words, listener: _Listener, kind: str
) -> list[tuple[str, list[str] | NDArray[Any]]]: ...
def answer(
    run: Path,
    data: Path | str | None,
    words: _Words,
    listener: _Listener,
    kind: str,
    body: bytes,
    only_new: bool,
) -> bytes: ...
def partition(data: Path | str, words: _Words, listener: _Listener) -> tuple[_Ids, _Ids]: ...
def benchmark(
    root: Path, name: str, graph: int, words: _Words, listener: _Listener
) -> dict[str, Any]: ...
def block(rowptr: _Wholes, col: _Wholes, runs: list[tuple[int, int]]) -> list[_Wholes]: ...
def forget_ignored(model: Path, setting: str, table: Path) -> None: ...
def info(model: Path) -> str: ...
def tensors(model: Path) -> dict[str, _Reals]: ...
def write_stream(capsule: object, path: Path) -> None: ...
def write_columns(
    names: list[str], chunks: Iterator[list[_Column]], plain: Callable[[Any], object], path: Path
) -> None: ...

@final
class Time:
    def __new__(cls, nanoseconds: int) -> Time: ...

@final
class History:
    def __new__(cls, shape: Sequence[int], words: _Words, folder: Path | None) -> History: ...
    def pull(self, ids: _Ids) -> _Reals: ...
    def push(self, rows: _Reals, ids: _Ids) -> None: ...
    def reset(self) -> None: ...

@final
class Collector:
    def __new__(cls, shape: Sequence[int], device: str, pinned: bool) -> Collector: ...
    @staticmethod
    def wrap(shape: Sequence[int], array: _Bytes) -> Collector: ...
    @property
    def warning(self) -> str | None: ...
    @property
    def is_on_gpu(self) -> bool: ...
    def collect(self, sample: _Bytes) -> int | None: ...
    def collect_at(self, sample: _Bytes, slot: int, overwrite: bool) -> None: ...
    def free(self, slots: list[int]) -> list[int]: ...
    def taken(self) -> list[int]: ...
    def address(self) -> int: ...
    def copy(self) -> _Bytes: ...

@final
class Layer:
    def __new__(cls, of: object, is_cell: bool, device: str, seed: int) -> Layer: ...
    @property
    def warnings(self) -> list[str]: ...
    @property
    def text(self) -> str: ...
    def forward(
        self, input: _Reals, state: list[_Reals], lengths: list[int] | None
    ) -> list[_Reals]: ...
    def tensors(self) -> list[tuple[str, _Reals]]: ...
    def load(self, tensors: dict[str, _Reals]) -> None: ...
