"""The adjacency: PyTorch's own CSR tensor, with the methods that scripts call on torch-sparse's."""

import warnings
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import scatter, spmm


class Adjacency(Tensor):
    """A row is a target, and its columns are the sources. Without weights, every value is 1."""

    # What is computed from it is a plain tensor.
    __torch_function__ = torch._C._disabled_torch_function_impl

    @property
    def storage(self) -> "Storage":
        return Storage(self)

    def csr(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.crow_indices(), self.col_indices(), self.values()

    def coo(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.storage.row(), self.col_indices(), self.values()

    def nnz(self) -> int:
        return len(self.col_indices())

    def sparse_sizes(self) -> tuple[int, ...]:
        return tuple(self.shape)

    def sum(self, dim: int | None = None) -> Tensor:
        """Dense. Along 1, it is the weighted in-degree."""
        if dim is None:
            return self.values().sum()
        return scatter(self.values(), self.coo()[1 - dim % 2], 0, self.size(1 - dim % 2))

    def t(self) -> "Adjacency":
        row, col, value = self.coo()
        return from_coo(col, row, value, self.shape[::-1])

    def has_value(self) -> bool:
        return bool((self.values() != 1).any())

    def set_value(self, value: Tensor | None, layout: str | None = None) -> "Adjacency":
        return from_csr(self.crow_indices(), self.col_indices(), value, self.shape)

    def fill_value(self, value: float) -> "Adjacency":
        return self.set_value(torch.full_like(self.values(), value))

    def mul(self, other: Tensor | float) -> "Adjacency":
        """Scales the rows by an N × 1 tensor, the columns by a 1 × M one, or all by a number."""
        row, col, value = self.coo()
        factors = torch.atleast_2d(torch.as_tensor(other, device=self.device))
        if factors.layout != torch.strided:
            return adjacency(super().mul(other))
        if factors.dim() > 2 or any(
            size not in (1, own) for size, own in zip(factors.shape, self.shape, strict=True)
        ):
            raise ValueError(f"{tuple(factors.shape)} cannot scale an adj_t of {tuple(self.shape)}")
        rows, cols = factors.shape
        return self.set_value(value * factors[row % rows, col % cols].to(value.dtype))

    def mul_(self, other: Tensor | float) -> "Adjacency":
        self.values().copy_(self.mul(other).values())
        return self

    __mul__ = __rmul__ = __imul__ = mul

    def remove_diag(self) -> "Adjacency":
        row, col, value = self.coo()
        return from_coo(row[row != col], col[row != col], value[row != col], self.shape)

    def set_diag(self) -> "Adjacency":
        """With a self-loop of weight 1 at each node, in place of any that it has."""
        row, col, value = self.coo()
        others, nodes = row != col, torch.arange(min(self.shape), device=self.device)
        loops = nodes, nodes, value.new_ones(len(nodes))
        row, col, value = (
            torch.cat([old[others], new]) for old, new in zip((row, col, value), loops, strict=True)
        )
        return from_coo(row, col, value, self.shape)

    def to_symmetric(self, reduce: str = "sum") -> "Adjacency":
        """With the reverse of each edge. Two weights become their `reduce`; without any, all are 1."""
        row, col, value = self.coo()
        row, col = torch.cat([row, col]), torch.cat([col, row])
        matrix = from_coo(row, col, value.repeat(2), self.shape, reduce)
        return matrix if self.has_value() else matrix.set_value(None)

    def matmul(self, other: Tensor, reduce: str = "sum") -> Tensor:
        if self.is_cuda and reduce in ("min", "max"):
            # PyTorch has no such sparse product on a GPU.
            row, col, value = self.coo()
            return scatter(other[col] * value[:, None], row, 0, self.size(0), reduce)
        return spmm(self, other, reduce)

    def to(self, *args: Any, **kwargs: Any) -> "Adjacency":
        return adjacency(super().to(*args, **kwargs))

    def cpu(self) -> "Adjacency":
        return self.to("cpu")

    def cuda(self, *args: Any, **kwargs: Any) -> "Adjacency":
        return adjacency(super().cuda(*args, **kwargs))

    def detach(self) -> "Adjacency":
        return adjacency(super().detach())

    def clone(self) -> "Adjacency":
        return adjacency(super().clone())

    def __deepcopy__(self, memo: object) -> "Adjacency":
        return self.clone()

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        return from_csr, (*self.csr(), tuple(self.shape))


@dataclass
class Storage:
    matrix: Adjacency

    def rowptr(self) -> Tensor:
        return self.matrix.crow_indices()

    def rowcount(self) -> Tensor:
        return self.rowptr().diff()

    def row(self) -> Tensor:
        return torch.repeat_interleave(self.rowcount(), output_size=self.matrix.nnz())

    def col(self) -> Tensor:
        return self.matrix.col_indices()

    def value(self) -> Tensor:
        return self.matrix.values()


class Graph(Data):
    """Its `adj_t` stays an `Adjacency`, whatever form is assigned to it."""

    def __setattr__(self, key: str, value: Any) -> None:
        super().__setattr__(
            key, adjacency(value) if key == "adj_t" and value is not None else value
        )


def wrap(matrix: Tensor) -> Adjacency:
    # `as_subclass` takes no sparse tensor, and `detach` would cut learned weights off.
    wrapped: Adjacency = Tensor.clone(matrix) if matrix.requires_grad else Tensor.detach(matrix)
    wrapped.__class__ = Adjacency
    return wrapped


def from_csr(
    rowptr: Tensor, col: Tensor, value: Tensor | None, shape: tuple[int, ...]
) -> Adjacency:
    value = torch.ones(len(col), device=col.device) if value is None else value
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")
        return wrap(torch.sparse_csr_tensor(rowptr, col, value, shape, check_invariants=False))


def from_coo(
    row: Tensor,
    col: Tensor,
    value: Tensor,
    shape: tuple[int, ...],
    reduce: str = "sum",
) -> Adjacency:
    places, which = (row * shape[1] + col).unique(return_inverse=True)
    rowptr = torch.searchsorted(places, torch.arange(shape[0] + 1, device=row.device) * shape[1])
    value = scatter(value, which, 0, len(places), reduce)
    return from_csr(rowptr, places % shape[1], value, shape)


def adjacency(matrix: Any) -> Adjacency:
    """From any sparse tensor, from torch-sparse's, or from what PyG's `gcn_norm` gives."""
    if isinstance(matrix, tuple) and len(matrix) == 2 and matrix[1] is None:
        matrix = matrix[0]
    if isinstance(matrix, Adjacency):
        return matrix
    if not isinstance(matrix, Tensor) and hasattr(matrix, "csr"):
        rowptr, col, value = matrix.csr()
        return from_csr(rowptr, col, value, tuple(matrix.sparse_sizes()))
    if not isinstance(matrix, Tensor) or matrix.layout == torch.strided:
        raise TypeError(
            "adj_t must be a sparse matrix; from an edge_index, make it with T.ToSparseTensor()"
        )
    return wrap(matrix.to_sparse_csr())


def of_edges(data: Data, attr: str | None = "edge_weight") -> Adjacency:
    """The `adj_t` of the `edge_index` of `data`, with any weights that it has as `attr`."""
    (col, row), nodes = data.edge_index, data.num_nodes
    if len(col) and not 0 <= data.edge_index.min() <= data.edge_index.max() < nodes:
        raise ValueError(f"edge_index names a node that is not from 0 to {nodes - 1}")
    weights = data.get(attr) if attr else None
    value = torch.ones(len(col), device=col.device) if weights is None else weights
    if value.numel() != len(col):
        raise ValueError(f"{attr} must have one weight for each edge, not {tuple(value.shape)}")
    value = value.flatten() if value.is_floating_point() else value.flatten().float()
    # As in PyG's transform, the repeats of an edge add their weights, and without any are one edge.
    return from_coo(
        row.long(), col.long(), value, (nodes, nodes), "max" if weights is None else "sum"
    )


def of_graph(data: Any) -> Adjacency:
    """The square `adj_t` of `data`, or one that is made from its `edge_index`."""
    if isinstance(data, Data) and "adj_t" not in data and "edge_index" in data:
        return of_edges(data)
    matrix = adjacency(data.get("adj_t") if isinstance(data, Data) else data)
    if matrix.dim() != 2 or matrix.size(0) != matrix.size(1):
        raise ValueError(f"adj_t must be square, not of the shape {tuple(matrix.shape)}")
    return matrix


def gcn_norm(adj_t: Any, *, add_self_loops: bool = True) -> Adjacency:
    """D^-1/2 A D^-1/2, where D is the weighted in-degree. A node gets at most one self-loop."""
    matrix = of_graph(adj_t).set_diag() if add_self_loops else of_graph(adj_t)
    row, col, value = matrix.coo()
    scale = scatter(value, row, 0, matrix.size(0)).rsqrt().nan_to_num(posinf=0)
    return matrix.set_value(scale[row] * value * scale[col])


def dropout(adj_t: Any, p: float, training: bool = True) -> Adjacency:
    """Drops each edge with the probability `p`. If there are weights, the rest grow by 1 / (1 - p)."""
    if not 0 <= p <= 1:
        raise ValueError(f"p must be from 0 to 1, not {p}")
    matrix = adjacency(adj_t)
    if not training or p == 0:
        return matrix
    rowptr, col, value = matrix.csr()
    kept = torch.rand(len(col), device=col.device) >= p
    rowptr = torch.nn.functional.pad(kept.cumsum(0), (1, 0))[rowptr].to(col.dtype)
    value = value[kept] / (1 - p if matrix.has_value() else 1)
    return from_csr(rowptr, col[kept], value, matrix.shape)
