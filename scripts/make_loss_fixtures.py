"""Write the values that crates/tensor/tests/suite/losses.rs expects, from PyTorch in float64.

pip install -r scripts/requirements.txt
python scripts/make_loss_fixtures.py
"""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from make_fixtures import CRATES, random, save

NODES, ROWS = 11, 6
LOSSES = {"binary": F.binary_cross_entropy_with_logits, "squared": F.mse_loss}


def losses() -> Iterator[tuple[str, Tensor]]:
    ids = (4 * torch.arange(ROWS) + 3) % NODES
    for width in (1, 7, 31, 32, 33):
        draws = random(1, NODES, width)
        known = (random(2, NODES, width) > -0.6)[ids]
        for name, loss in LOSSES.items():
            outputs = (200 * random(0, ROWS, width) ** 5).requires_grad_()
            targets = (draws > 0).double() if name == "binary" else draws
            total = loss(outputs[known], targets[ids][known], reduction="sum")
            yield f"{name}/{width}/out", total
            yield f"{name}/{width}/grad", torch.autograd.grad(0.25 * total, outputs)[0]


if __name__ == "__main__":
    torch.set_default_dtype(torch.float64)
    save(CRATES / "tensor/tests/suite/losses.safetensors", losses())
