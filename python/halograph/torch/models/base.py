"""The base of a model whose halo comes from histories."""

from collections.abc import Callable, Iterable
from typing import Any, Self

import torch
from torch import Tensor

from ..history import Folder, History
from ..loader import SubData


class ScalableGNN(torch.nn.Module):
    """Has a history for each layer but the last.

    Write `forward(x, adj_t, *args)`, and pass each of those layers' outputs through
    `push_and_pull(history, x, *args)`. For `model(loader=...)`, also write `forward_layer`.

    Args:
        pool_size, buffer_size: These have no effect, as no buffer needs to be sized.
        device, history_dtype, history_folder: Where and how the histories lie, as in `History`.
    """

    def __init__(
        self,
        num_nodes: int,
        hidden_channels: int,
        num_layers: int,
        pool_size: int | None = None,
        buffer_size: int | None = None,
        device: Any = None,
        *,
        history_dtype: str = "f32",
        history_folder: Folder = None,
    ) -> None:
        super().__init__()
        self.num_nodes, self.hidden_channels, self.num_layers = (
            num_nodes,
            hidden_channels,
            num_layers,
        )
        self.pool_size, self.buffer_size = pool_size, buffer_size
        self.emb_device = torch.device("cpu" if device is None else device)
        self._device = torch.device("cpu")
        self.histories = torch.nn.ModuleList(
            History(num_nodes, hidden_channels, device, dtype=history_dtype, folder=history_folder)
            for _ in range(num_layers - 1)
        )

    @property
    def device(self) -> torch.device:
        """Where the model computes."""
        return self._device

    def reset_parameters(self) -> None:
        for history in self.histories:
            history.reset_parameters()

    def __call__(
        self,
        x: Tensor | None = None,
        adj_t: Any = None,
        batch_size: int | None = None,
        n_id: Tensor | None = None,
        offset: Tensor | None = None,
        count: Tensor | None = None,
        loader: Iterable[SubData] | None = None,
        **kwargs: Any,
    ) -> Any:
        """Runs a batch, a whole graph, or with a `loader` inference on all its batches."""
        if loader is not None:
            return self.mini_inference(loader)
        return super().__call__(x, adj_t, batch_size, n_id, offset, count, **kwargs)

    def push_and_pull(
        self,
        history: History,
        x: Tensor,
        batch_size: int | None = None,
        n_id: Tensor | None = None,
        offset: Tensor | None = None,
        count: Tensor | None = None,
    ) -> Tensor:
        """Stores the own rows of `x`, and gives them with the halo's from `history` below.

        Without `n_id`, `x` is a whole graph, which is stored if it has this model's number of nodes.
        """
        if n_id is None or batch_size is None:
            if n_id is not None or len(x) == self.num_nodes:
                history.push(x, n_id)
            return x
        # In this order, the pull need not wait for the push.
        halo = history.pull(n_id[batch_size:])
        history.push(x[:batch_size], n_id[:batch_size], offset, count)
        return torch.cat([x[:batch_size], halo.to(x.dtype)])

    def forward_layer(self, layer: int, x: Tensor, adj_t: Any, state: dict[str, Any]) -> Tensor:
        """One layer on one batch. Layer 0 gets the features, and the last one gives the output.

        `state` belongs to the batch, and lasts from its first layer to its last.
        """
        raise NotImplementedError(f"model(loader=...) needs {type(self).__name__}.forward_layer")

    def mini_inference(self, loader: Iterable[SubData]) -> Tensor:
        """The output for all nodes, on the host. Each layer runs on all batches before the next,
        so it is that of a full pass, and every history is fresh after it.
        """
        blocks: list[tuple[SubData, dict[str, Any]]] = []
        outputs: list[Tensor] = []

        def run(layer: int, x: Tensor, block: SubData, state: dict[str, Any]) -> None:
            adj_t, own, n_id, offset, count = block.to(self.device)
            out = self.forward_layer(layer, x, adj_t, state)[:own]
            if layer < self.num_layers - 1:
                self.histories[layer].push(out, n_id[:own], offset, count)
            else:
                if not outputs:
                    outputs.append(torch.empty(self.num_nodes, *out.shape[1:], dtype=out.dtype))
                outputs[0][n_id[:own]] = out.cpu()

        with torch.no_grad():
            for batch in loader:
                blocks.append((batch._replace(data=batch.data.adj_t), {}))
                run(0, batch.data.x.to(self.device), *blocks[-1])
            if (nodes := sum(block.batch_size for block, _ in blocks)) != self.num_nodes:
                raise ValueError(
                    f"the loader gives {nodes} nodes, but the model has {self.num_nodes}"
                )
            for layer in range(1, self.num_layers):
                for block, state in blocks:
                    run(layer, self.histories[layer - 1].pull(block.n_id), block, state)
        return outputs[0]

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        self._device = fn(torch.zeros(0, device=self._device)).device
        super()._apply(fn, recurse)
        return self
