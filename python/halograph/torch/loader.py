"""Batches of parts, each with its halo."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils.data import BatchSampler, RandomSampler
from torch_geometric.data import Data

from .. import _native
from ._adjacency import from_csr, of_graph
from ._partition import selected


class SubData(NamedTuple):
    """A batch. `n_id` lists its `batch_size` own nodes, which are the runs of `count` nodes from
    each `offset`, and then its halo. `data` has their rows, and its `adj_t` is own × all of them.
    """

    data: Any
    batch_size: int
    n_id: Tensor
    offset: Tensor
    count: Tensor

    def to(self, *args: Any, **kwargs: Any) -> "SubData":
        return self._replace(data=self.data.to(*args, **kwargs))


class SubgraphLoader:
    """Gives the batches of `batch_size` of the parts that `ptr` bounds.

    Args:
        bipartite: If false, each `adj_t` is square, with empty rows for the halo.
        num_workers: So many threads make batches ahead.
        log, persistent_workers, pin_memory, prefetch_factor: These have no effect.
    """

    def __init__(
        self,
        data: Data,
        ptr: Tensor,
        batch_size: int = 1,
        bipartite: bool = True,
        log: bool = True,
        *,
        shuffle: bool = False,
        drop_last: bool = False,
        generator: torch.Generator | None = None,
        num_workers: int = 0,
        persistent_workers: bool = False,
        pin_memory: bool = False,
        prefetch_factor: int | None = None,
    ) -> None:
        self.data, self.ptr = data, torch.as_tensor(ptr).cpu().long()
        self.batch_size, self.bipartite, self.num_workers = batch_size, bipartite, num_workers
        rowptr, col, self._values = of_graph(data).cpu().csr()
        self._indices = rowptr.long().contiguous().numpy(), col.long().contiguous().numpy()
        self._nodes = len(rowptr) - 1
        if (
            self.ptr.dim() != 1
            or self.ptr[:1].tolist() + self.ptr[-1:].tolist() != [0, self._nodes]
            or (self.ptr.diff() < 0).any()
        ):
            raise ValueError(
                f"ptr must ascend from 0 to the {self._nodes} nodes, as metis gives it"
            )
        parts = range(len(self.ptr) - 1)
        order = RandomSampler(parts, generator=generator) if shuffle else parts
        self._groups = BatchSampler(order, batch_size, drop_last)

    def __len__(self) -> int:
        return len(self._groups)

    def __iter__(self) -> Iterator[SubData]:
        if not self.num_workers:
            yield from map(self._batch, self._groups)
            return
        ahead: deque[Future[SubData]] = deque()
        with ThreadPoolExecutor(self.num_workers) as threads:
            for parts in self._groups:
                ahead.append(threads.submit(self._batch, parts))
                if len(ahead) > self.num_workers:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.ptr) - 1} parts, batch_size={self.batch_size})"

    def _batch(self, parts: list[int]) -> SubData:
        adj_t, own, n_id, offset, count = self._block(tuple(sorted(parts)))
        data = (
            selected(self.data, n_id, self._nodes, adj_t) if isinstance(self.data, Data) else adj_t
        )
        return SubData(data, own, n_id, offset, count)

    def _block(self, parts: tuple[int, ...]) -> SubData:
        """A batch without its nodes' rows."""
        start, end = self.ptr[:-1][list(parts)], self.ptr[1:][list(parts)]
        runs = list(zip(start.tolist(), end.tolist(), strict=True))
        rowptr, col, entries, halo = map(torch.from_numpy, _native.block(*self._indices, runs))
        n_id, own = torch.cat([*(torch.arange(*run) for run in runs), halo]), len(rowptr) - 1
        if not self.bipartite:
            rowptr = torch.cat([rowptr, rowptr[-1].repeat(len(halo))])
        adj_t = from_csr(rowptr, col, self._values[entries], (len(rowptr) - 1, len(n_id)))
        return SubData(adj_t, own, n_id, start, end - start)


class EvalSubgraphLoader(SubgraphLoader):
    """The same for inference: its parts are in order, and it keeps each batch's `adj_t`."""

    def __init__(
        self,
        data: Data,
        ptr: Tensor,
        batch_size: int = 1,
        bipartite: bool = True,
        log: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(
            data, ptr, batch_size, bipartite, log, shuffle=False, drop_last=False, **options
        )
        self._blocks: dict[tuple[int, ...], SubData] = {}

    def _block(self, parts: tuple[int, ...]) -> SubData:
        if parts not in self._blocks:
            block = super()._block(parts)
            self._blocks[parts] = block._replace(
                offset=block.offset[:1], count=block.count.sum()[None]
            )
        return self._blocks[parts]
