"""Write the values and gradients that the tests of the ops expect, computed in float64 by PyTorch.

    pip install -r scripts/requirements.txt
    python scripts/make_fixtures.py

Inputs and dropout masks come from the same counter-based functions as in the Rust code, so the
files hold results alone.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor

CRATES = Path(__file__).resolve().parent.parent / "crates"


@dataclass(frozen=True)
class Key:
    """`Key` of crates/tensor/src/base/random.rs."""

    state: int = 0x68616C6F

    def child(self, *path: int) -> "Key":
        z = self.state
        for index in path:
            z = (z + (index + 1) * 0x9E3779B97F4A7C15) % 2**64
            z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
            z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
            z ^= z >> 31
        return Key(z)

    def bits(self, index: int) -> int:
        x = (self.state + index * 0x9E3779B9) % 2**32
        x = (x ^ x >> 16) * 0x21F0AAAD % 2**32 ^ self.state >> 32
        return (x ^ x >> 15) * 0x735A2D97 % 2**32


def random(seed: int, *shape: int) -> Tensor:
    key, count = Key().child(seed), torch.Size(shape).numel()
    return torch.tensor([(key.child(i).state >> 40) / 2**23 - 1 for i in range(count)]).view(shape)


def dropout(x: Tensor, p: float, key: Key, nodes: Tensor) -> Tensor:
    rows = [key.child(node) for node in nodes.tolist()]
    kept = [[row.bits(column) >= p * 2**32 for column in range(x.shape[1])] for row in rows]
    return x * torch.tensor(kept) / (1 - p)


def sparse(seed: int, rows: int, cols: int) -> Tensor:
    """About an eighth of the entries, except that row 0 is full and the last row is empty."""
    values = random(seed, rows, cols)
    kept = random(seed + 1, rows, cols) > 0.75
    kept[0], kept[-1] = True, False
    return values * kept


# The batch of crates/tensor/tests/suite/ops.rs.
NODES, OWN = 110, 20
IDS = torch.tensor([(NODES - 1 + 37 * i) % NODES for i in range(NODES)])
ORIGINAL = 1000 - IDS
TARGETS = [2, 3, 11, 19]
# The widths, and the heads that each is cut into.
HEADS = {1: 1, 7: 7, 31: 1, 32: 4, 33: 3, 70: 7}


class Case:
    """Hands out an op's inputs in order, as the Rust `Case` does."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.inputs: list[Tensor] = []

    def input(self, rows: int, cols: int | None = None) -> Tensor:
        self.inputs.append(random(len(self.inputs), rows, cols or self.width).requires_grad_())
        return self.inputs[-1]

    def norm(self, z: Tensor, training: bool) -> Tensor:
        mean, variance = random(60, self.width), random(61, self.width).abs()
        weight, bias = self.input(1)[0], self.input(1)[0]
        return F.batch_norm(z, mean, variance, weight, bias, training)

    def joined(self) -> Tensor:
        return torch.cat([self.input(OWN), random(62, NODES, self.width)[IDS[OWN:]]])

    def drop(self, x: Tensor) -> Tensor:
        return dropout(x, 0.25, Key().child(7), ORIGINAL)

    def features(self) -> Tensor:
        return sparse(52, NODES, self.width)[IDS]


def ops() -> Iterator[tuple[str, Tensor]]:
    block = sparse(50, NODES, NODES)[IDS[:OWN]][:, IDS]

    def reused(c: Case) -> Tensor:
        x = c.input(NODES)
        return (block @ x + x[:OWN]).relu()

    def thinned(heads: int = 1) -> Tensor:
        """For each own node, source and head, what dropout multiplies the edge by."""
        rows = [Key().child(7, node) for node in ORIGINAL[:OWN].tolist()]
        columns = [node * heads + head for node in ORIGINAL.tolist() for head in range(heads)]
        kept = torch.tensor([[row.bits(column) >= 2**30 for column in columns] for row in rows])
        return kept.view(OWN, NODES, heads) / 0.75

    def extremes(c: Case, sign: int) -> Tensor:
        terms = torch.where(block[..., None] != 0, sign * block[..., None] * c.joined(), -torch.inf)
        return sign * terms.amax(1).nan_to_num(neginf=0)

    def attention(c: Case) -> Tensor:
        heads = HEADS[c.width]
        x = c.input(NODES).view(NODES, heads, -1)
        sources, targets = ((x * c.input(1).view(heads, -1)).sum(2) for _ in range(2))
        scores = F.leaky_relu(sources + targets[:OWN, None], 0.2)
        alpha = scores.masked_fill(block[..., None] == 0, -1e9).softmax(1) * (block[..., None] != 0)
        return torch.einsum("tsh,shc->thc", alpha * thinned(heads), x).flatten(1)

    def near_identity(c: Case) -> Tensor:
        x = c.input(OWN)
        return 0.75 * x + 0.25 * x @ c.input(c.width)

    def mean(c: Case) -> Tensor:
        thin = block * thinned()[..., 0]
        return thin @ c.joined() / (thin != 0).sum(1, keepdim=True).clamp(min=1)

    cases: dict[str, Callable[[Case], Tensor]] = {
        "linear": lambda c: F.linear(c.input(OWN), c.input(5), c.input(1, 5)),
        "linear_wide": lambda c: F.linear(c.input(OWN, 5), c.input(c.width, 5)),
        "linear_sparse": lambda c: F.linear(c.drop(c.features()), c.input(3), c.input(1, 3)),
        "linear_halo": lambda c: F.linear(c.joined(), c.input(3)),
        "aggregate": lambda c: block @ c.input(NODES) + c.input(1),
        "aggregate_table": lambda c: block @ random(62, NODES, c.width)[IDS] + c.input(1),
        "aggregate_sparse": lambda c: block @ c.features(),
        "aggregate_targets": lambda c: block[TARGETS] @ c.joined(),
        "largest": lambda c: extremes(c, 1),
        "smallest": lambda c: extremes(c, -1),
        "attention": attention,
        "mean": mean,
        "near_identity": near_identity,
        "head_mean": lambda c: c.input(OWN).view(OWN, HEADS[c.width], -1).mean(1),
        "add": lambda c: F.elu(0.5 * c.input(OWN) - 2 * c.input(OWN) + c.input(1)),
        "concat": lambda c: torch.cat([c.input(OWN, 3), c.input(OWN) * (1 + c.input(1, 1))], 1),
        "columns": lambda c: c.input(OWN, c.width + 3)[:, 2:-1],
        "select": lambda c: c.input(OWN)[TARGETS],
        "dropout": lambda c: c.drop(c.joined()),
        "relu": lambda c: c.input(OWN).relu(),
        "relu_skip": reused,
        "norm": lambda c: c.norm(c.input(OWN), training=True).relu(),
        "norm_skip": lambda c: (c.norm(c.input(OWN), training=True) + c.input(OWN)).relu(),
        "norm_running": lambda c: c.norm(c.input(OWN), training=False).relu(),
    }
    for width in HEADS:
        for name, op in cases.items():
            case = Case(width)
            out = op(case)
            yield f"{name}/{width}/out", out
            if case.inputs:
                out.backward(random(99, *out.shape))
            for index, given in enumerate(case.inputs):
                assert given.grad is not None
                yield f"{name}/{width}/grad{index}", given.grad

        logits = (50 * random(0, OWN, width)).requires_grad_()
        labels = torch.where(IDS[:OWN] % 3 == 0, -100, IDS[:OWN] % width)
        loss = F.cross_entropy(logits, labels, reduction="sum")
        yield f"loss/{width}/out", loss
        yield f"loss/{width}/grad0", torch.autograd.grad(loss / 4, logits)[0]
        yield f"loss/{width}/argmax", logits.argmax(1)


def save(path: Path, tensors: Iterator[tuple[str, Tensor]]) -> None:
    save_file({name: value.detach().float().contiguous() for name, value in tensors}, path)


if __name__ == "__main__":
    torch.set_default_dtype(torch.float64)
    save(CRATES / "tensor/tests/suite/ops.safetensors", ops())
