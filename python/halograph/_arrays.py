"""From what users hand over to the arrays and numbers that the native side takes."""

import operator
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray


def as_array(values: Any) -> NDArray[Any]:
    """Arrays, and PyTorch's dense tensors on the CPU, are not copied."""
    if hasattr(values, "detach"):
        dense = values.detach().cpu().to_dense()
        # NumPy has no bfloat16.
        values = dense.float() if str(dense.dtype) == "torch.bfloat16" else dense
    elif hasattr(values, "toarray"):
        values = values.toarray()
    elif hasattr(values, "iloc") and (array := values.to_numpy()).dtype == object:
        # pandas's nullable numbers come as objects.
        kinds = {dtype.kind for dtype in np.ravel(values.dtypes)}
        values = values.to_numpy(float, na_value=np.nan) if kinds <= set("biuf") else array
    return np.asarray(values)


def reals(values: Any) -> NDArray[np.float32]:
    array = as_array(values).astype(np.float32, casting="same_kind", copy=False)
    return np.require(array, requirements=["C", "ALIGNED"])


def indices(values: Any, count: int, name: str) -> NDArray[np.uint32]:
    """A list of whole numbers below `count`."""
    array = as_array(values)
    if array.ndim != 1 or array.size and array.dtype.kind not in "iu":
        raise ValueError(
            f"{name} must be a list of whole numbers, not {array.dtype} of the shape {array.shape}"
        )
    if array.size and not 0 <= array.min() <= array.max() < count:
        wrong = array.min() if array.min() < 0 else array.max()
        raise IndexError(f"{name} must be from 0 to {count - 1}, but one is {wrong}")
    return np.require(array, np.uint32, ["C", "ALIGNED"])


def size(value: SupportsIndex, name: str) -> int:
    if not 0 <= (number := operator.index(value)) < 2**63:
        raise ValueError(f"{name} cannot be {number}")
    return number
