"""Write the values that the Rust tests expect, computed in float64 by PyTorch and PyG.

    pip install -r scripts/requirements.txt
    python scripts/make_fixtures.py

Inputs and dropout masks come from the same counter-based functions as in the Rust code, so the
files hold results alone.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor, nn
from torch_geometric.nn import GCNConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm

CRATES = Path(__file__).resolve().parent.parent / "crates"


@dataclass(frozen=True)
class Key:
    """`Key` of crates/tensor/src/random.rs."""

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

    cases: dict[str, Callable[[Case], Tensor]] = {
        "linear": lambda c: F.linear(c.input(OWN), c.input(5), c.input(1, 5)),
        "linear_wide": lambda c: F.linear(c.input(OWN, 5), c.input(c.width, 5)),
        "linear_sparse": lambda c: F.linear(c.drop(c.features()), c.input(3), c.input(1, 3)),
        "linear_halo": lambda c: F.linear(c.joined(), c.input(3)),
        "aggregate": lambda c: block @ c.input(NODES) + c.input(1),
        "aggregate_table": lambda c: block @ random(62, NODES, c.width)[IDS] + c.input(1),
        "aggregate_sparse": lambda c: block @ c.features(),
        "aggregate_targets": lambda c: block[TARGETS] @ c.joined(),
        "select": lambda c: c.input(OWN)[TARGETS],
        "dropout": lambda c: c.drop(c.joined()),
        "relu": lambda c: c.input(OWN).relu(),
        "relu_skip": reused,
        "norm": lambda c: c.norm(c.input(OWN), training=True).relu(),
        "norm_skip": lambda c: (c.norm(c.input(OWN), training=True) + c.input(OWN)).relu(),
        "norm_running": lambda c: c.norm(c.input(OWN), training=False).relu(),
    }
    for width in [1, 7, 31, 32, 33, 70]:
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


@dataclass
class Recipe:
    """A row of `RECIPES` in crates/halograph/src/engine/tests/pytorch.rs."""

    name: str
    layers: int
    features: int = 6
    dropout: float = 0.0
    drop_input: bool = True
    batch_norm: bool = False
    residual: bool = False
    linear: bool = False
    grad_norm: float | None = None
    parts: int = 4


class Gcn(nn.Module):
    """PyGAS's GCN, on PyG's layer."""

    def __init__(self, recipe: Recipe, hidden: int, classes: int) -> None:
        super().__init__()
        self.recipe = recipe
        widths = [recipe.features] + [hidden] * (recipe.layers - 1) + [classes]
        self.lins = nn.ModuleList()
        if recipe.linear:
            self.lins.extend([nn.Linear(recipe.features, hidden), nn.Linear(hidden, classes)])
            widths = [hidden] * len(widths)
        pairs = itertools.pairwise(widths)
        self.convs = nn.ModuleList(GCNConv(a, b, normalize=False) for a, b in pairs)
        norms = (recipe.layers - (not recipe.linear)) * recipe.batch_norm
        self.bns = nn.ModuleList(nn.BatchNorm1d(hidden) for _ in range(norms))

    def forward(
        self, x: Tensor, edges: list[Tensor], own: Tensor, histories: list[Tensor], key: Key
    ) -> Tensor:
        """`x` has a row for every node. Those that are neither own nor halo affect nothing."""
        recipe, everyone = self.recipe, torch.arange(len(x))

        def drop(x: Tensor, step: int, nodes: Tensor = everyone) -> Tensor:
            return dropout(x, recipe.dropout, key.child(step, 1), nodes) if self.training else x

        x = drop(x, 0) if recipe.drop_input else x
        x = self.lins[0](x).relu() if recipe.linear else x
        for i, conv in enumerate(self.convs):
            x = drop(x, 1 + i) if i > 0 or recipe.linear else x
            h: Tensor = conv(x, *edges)[own]
            if i + 1 == recipe.layers and not recipe.linear:
                return h
            h = self.bns[i](h) if recipe.batch_norm else h
            h = (h + x[own] if recipe.residual and h.shape[1] == x.shape[1] else h).relu()
            if i + 1 < recipe.layers:
                histories[i][own] = h.detach()
                x = histories[i].index_copy(0, own, h)
        return F.linear(drop(h, 1 + recipe.layers, own), *self.lins[1].parameters())


def training(recipe: Recipe) -> Iterator[tuple[str, Tensor]]:
    """Ten steps on a directed, weighted graph whose node v is in part v % parts."""
    nodes, hidden, classes = 40, 8, 3
    adjacency = sparse(50, nodes, nodes).abs()
    adjacency[:, -1] = 0
    edges = list(gcn_norm(adjacency.T.nonzero().T, adjacency.T[adjacency.T > 0], nodes))
    x, everyone = sparse(52, nodes, recipe.features), torch.arange(nodes)
    # With four parts, the last has no training node.
    labels, train = everyone % classes, (everyone % 4 != 3) & (everyone < 30)

    model = Gcn(recipe, hidden, classes)
    for seed, (name, weight) in enumerate(model.named_parameters()):
        weight.data = random(seed, *weight.shape) / 2 + name.startswith("bns") * 0.6
    state = {k: v for k, v in model.state_dict().items() if "num_batches" not in k}
    yield from ((f"start/{name}", value.clone()) for name, value in state.items())
    nonreg = list((model.lins if recipe.linear else model.convs[-1]).parameters())
    reg = [weight for weight in model.parameters() if all(weight is not w for w in nonreg)]
    groups = [{"params": reg, "weight_decay": 0.05}, {"params": nonreg, "weight_decay": 0.002}]
    optimizer = torch.optim.Adam(groups, lr=0.02)
    histories = [torch.zeros(nodes, hidden) for _ in range(recipe.layers - 1)]

    def infer() -> Tensor:
        with torch.no_grad():
            return model.eval().forward(x, edges, everyone, histories, Key())

    infer()
    losses = []
    schedule = [[[1], [3], [0, 2]]] * 5 if recipe.parts == 4 else [[[0]]] * 10
    for epoch, batches in enumerate(schedule):
        total = 0.0
        for number, parts in enumerate(batches):
            own = everyone[torch.isin(everyone % recipe.parts, torch.tensor(parts))]
            out = model.train()(x, edges, own, histories, Key().child(epoch, number))
            if train[own].any():
                loss = F.cross_entropy(out[train[own]], labels[own][train[own]])
                optimizer.zero_grad()
                torch.autograd.backward(loss)
                if recipe.grad_norm:
                    nn.utils.clip_grad_norm_(model.parameters(), recipe.grad_norm)
                optimizer.step()
                total += loss.item() * int(train[own].sum())
        losses.append(total / int(train.sum()))
        logits = infer()
    yield from ((f"end/{name}", value) for name, value in state.items())
    yield from [("losses", torch.tensor(losses)), ("logits", logits)]


RECIPES = [
    Recipe("plain", 2, features=40, dropout=0.5, grad_norm=0.1),
    Recipe("normed", 4, dropout=0.25, drop_input=False, batch_norm=True, residual=True),
    Recipe("linear", 2, dropout=0.25, batch_norm=True, residual=True, linear=True),
    Recipe("skips", 3, residual=True, linear=True),
    Recipe("single", 1, drop_input=False),
    Recipe("full", 3, features=8, dropout=0.25, batch_norm=True, residual=True, parts=1),
]


def save(path: Path, tensors: Iterator[tuple[str, Tensor]]) -> None:
    save_file({name: value.detach().float().contiguous() for name, value in tensors}, path)


if __name__ == "__main__":
    torch.set_default_dtype(torch.float64)
    save(CRATES / "tensor/tests/suite/ops.safetensors", ops())
    runs = ((f"{r.name}/{name}", value) for r in RECIPES for name, value in training(r))
    save(CRATES / "halograph/src/engine/tests/pytorch.safetensors", runs)
