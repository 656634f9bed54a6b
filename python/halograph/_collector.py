"""Many threads put samples into the slots of one contiguous batch."""

import ctypes
import math
import warnings
from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._arrays import as_array, indices, size

TYPES = ["int8", "uint8", "int16", "int32", "int64", "float16", "float32"]


class BatchCollector:
    """A batch whose first axis is its slots. Copies run side by side, without the GIL.

    A sample of the wrong shape or type is an error, and costs no slot.

    Args:
        dtype: int8, uint8, int16, int32, int64, float16 or float32. Without it, that of `buffer`,
            or else float32.
        device: "cpu", "cuda" or "cuda:N".
        pinned: Keep the batch on the host, where that GPU can read it by itself.
        buffer: An array of this shape and type to fill, in place of new memory.
    """

    def __init__(
        self,
        shape: Sequence[int],
        dtype: DTypeLike | None = None,
        *,
        device: str = "cpu",
        pinned: bool = False,
        buffer: NDArray[Any] | None = None,
    ) -> None:
        self.shape = tuple(size(axis, "an axis") for axis in shape)
        self.dtype = np.dtype(getattr(buffer, "dtype", np.float32) if dtype is None else dtype)
        if self.dtype not in TYPES:
            raise TypeError(f"dtype must be one of {', '.join(TYPES)}, not {self.dtype}")
        if not self.shape or 0 in self.shape:
            raise ValueError(
                f"a batch needs slots, and values in each, but got the shape {self.shape}"
            )
        self._bytes = size(math.prod(self.shape[1:]) * self.dtype.itemsize, "the bytes of a slot")
        if buffer is None:
            self._slots = _native.Collector((self.shape[0], self._bytes), str(device), pinned)
        elif str(device) != "cpu" or pinned:
            raise ValueError("a buffer stays where it is, so it takes neither device nor pinned")
        elif not isinstance(buffer, np.ndarray) or not buffer.flags.carray:
            raise ValueError("buffer must be a NumPy array that is writable and in row-major order")
        elif (buffer.shape, buffer.dtype) != (self.shape, self.dtype):
            raise ValueError(
                f"buffer must be {self.dtype} of the shape {self.shape}, not {buffer.dtype} of {buffer.shape}"
            )
        else:
            self._slots = _native.Collector.wrap((self.shape[0], self._bytes), flat(buffer))
        if self._slots.warning:
            warnings.warn(self._slots.warning, stacklevel=2)
        self._start = self._slots.address()

    def collect(self, array: Any) -> int:
        """Puts a sample in the slot that has been free longest, and gives that.

        If the batch is full, it warns and gives -1.
        """
        return self._collect(self._sample(array))

    def collect_id(self, array: Any, batch_id: int, *, overwrite: bool = False) -> int:
        """Puts a sample in the slot `batch_id`, which must be free unless you `overwrite` it."""
        [slot] = indices([batch_id], self.shape[0], "slots").tolist()
        self._slots.collect_at(self._apart(self._sample(array)), slot, overwrite)
        return int(slot)

    def collect_by_ctypes(self, data: Any, length: int) -> int:
        """As `collect`, for the `length` bytes at a ctypes pointer, array or address."""
        if length != self._bytes:
            raise ValueError(f"a slot holds {self._bytes} bytes, not {length}")
        held = len(data) if isinstance(data, bytes) else length
        if isinstance(data, ctypes.Array):
            held = ctypes.sizeof(data)
        if held < length:
            raise ValueError(f"data has only {held} of the {length} bytes")
        if isinstance(data, str) or not (address := ctypes.cast(data, ctypes.c_void_p).value):
            raise ValueError("data must be a pointer that is not null")
        return self._collect(np.ctypeslib.as_array((ctypes.c_uint8 * length).from_address(address)))

    def free(self, indexes: Iterable[int]) -> None:
        """Gives slots back. It warns of those that are free already."""
        if free := self._slots.free(indices(list(indexes), self.shape[0], "slots").tolist()):
            warnings.warn(f"the slots {free} are free already", stacklevel=2)

    def taken(self) -> list[int]:
        """The slots that hold a sample, ascending."""
        return self._slots.taken()

    def get(self) -> Any:
        """The batch in place, once the copies that have begun are done. Later ones show in it.

        It is a read-only array. On a GPU it has `__cuda_array_interface__`, as for `torch.as_tensor`.
        """
        on_gpu = self._slots.is_on_gpu
        layout = {
            "shape": self.shape,
            "typestr": self.dtype.str,
            "data": (self._slots.address(), not on_gpu),
            "version": 3,
        }
        if on_gpu:
            return SimpleNamespace(owner=self._slots, __cuda_array_interface__=layout)
        return np.asarray(SimpleNamespace(owner=self._slots, __array_interface__=layout))

    def to_numpy(self) -> NDArray[Any]:
        """A copy of the batch on the host, in which no sample is half written."""
        return self._slots.copy().view(self.dtype).reshape(self.shape)

    def __repr__(self) -> str:
        return f"BatchCollector({self.shape}, {self.dtype}, {len(self.taken())} taken)"

    def _sample(self, values: Any) -> NDArray[np.uint8]:
        array = as_array(values) if hasattr(values, "dtype") else np.asarray(values)
        if not hasattr(values, "dtype") and (
            array.dtype.kind in "biu" or array.dtype.kind == self.dtype.kind
        ):
            # Python's own numbers have no width.
            array = np.array(values, self.dtype)
        if array.dtype != self.dtype:
            raise TypeError(f"this batch needs samples of {self.dtype}, but got {array.dtype}")
        if array.shape not in (self.shape[1:], (1, *self.shape[1:])):
            raise ValueError(
                f"this batch needs samples of the shape {self.shape[1:]}, but got {array.shape}"
            )
        return flat(np.ascontiguousarray(array))

    def _apart(self, sample: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """A sample may be a slot of this very batch."""
        overlaps = -self._bytes < sample.ctypes.data - self._start < self._bytes * self.shape[0]
        return sample.copy() if overlaps else sample

    def _collect(self, sample: NDArray[np.uint8]) -> int:
        if (slot := self._slots.collect(self._apart(sample))) is None:
            warnings.warn("the batch is full; free some slots first", stacklevel=3)
            return -1
        return slot


def flat(array: NDArray[Any]) -> NDArray[np.uint8]:
    return np.asarray(array).reshape(-1).view(np.uint8)
