"""Write what the test of `model=relational` expects, computed in float64 by PyG's `HeteroConv`.

The database is that of crates/halograph/src/engine/tests/types.rs. PyG computes every type in every
layer, so this also shows that the weights which halograph leaves out have no effect.
"""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor, nn
from torch_geometric.nn import HeteroConv, SAGEConv

from make_fixtures import CRATES, random

ROWS = {"posts": 20, "users": 12, "teams": 7}
FEATURES, WIDTH, CLASSES, LAYERS = 5, 6, 3, 3
Kind = tuple[str, str, str]


def reference(child: str, parent: str, salt: int, blank_every: int = 0) -> Tensor:
    """From each row that is referred to, to the row that refers."""
    rows = torch.tensor([row for row in range(ROWS[child]) if not blank_every or row % blank_every])
    return torch.stack([(rows * rows * (salt + 1) + 3 * salt) % ROWS[parent], rows])


def edges() -> dict[Kind, Tensor]:
    author, editor = reference("posts", "users", 0), reference("posts", "users", 1, 3)
    parent, team = reference("posts", "posts", 2, 4), reference("users", "teams", 3)
    return {
        ("users", "author", "posts"): author,
        ("users", "editor", "posts"): editor,
        ("posts", "parent", "posts"): parent,
        ("posts", "reply", "posts"): parent.flip(0),
        ("posts", "written", "users"): author.flip(0),
        ("posts", "edited", "users"): editor.flip(0),
        ("teams", "team", "users"): team,
        ("users", "member", "teams"): team.flip(0),
    }


class Layer(nn.Module):
    def __init__(self, kinds: list[Kind]) -> None:
        super().__init__()
        self.kinds = kinds
        convs = {kind: SAGEConv(WIDTH, WIDTH, root_weight=False, bias=False) for kind in kinds}
        self.conv = HeteroConv(convs, aggr="sum")
        self.roots = nn.ModuleDict({name: nn.Linear(WIDTH, WIDTH) for name in ROWS})

    def forward(self, x: dict[str, Tensor], index: dict[Kind, Tensor]) -> dict[str, Tensor]:
        heard = self.conv(x, index)
        return {name: x[name] + (self.roots[name](x[name]) + heard[name]).relu() for name in x}

    def of_type(self, name: str) -> tuple[list[Tensor], Tensor]:
        """The weights that halograph keeps side by side, and the bias."""
        incoming = [self.conv.convs[kind].lin_l.weight for kind in self.kinds if kind[2] == name]
        root = self.roots[name]
        assert isinstance(root, nn.Linear)
        return [root.weight, *incoming], root.bias


def tensors() -> Iterator[tuple[str, Tensor]]:
    index = edges()
    layers = [Layer(list(index)) for _ in range(LAYERS)]
    sizes = {"lins.0": (FEATURES, WIDTH), "head": (WIDTH, WIDTH), "lins.1": (WIDTH, CLASSES)}
    linears = {name: nn.Linear(*size) for name, size in sizes.items()}
    for seed, weight in enumerate(nn.ModuleList([*layers, *linears.values()]).parameters()):
        weight.data = random(seed, *weight.shape) / 2

    encoded = linears["lins.0"](random(60, sum(ROWS.values()), FEATURES)).relu()
    x = dict(zip(ROWS, encoded.split(list(ROWS.values())), strict=True))
    for layer in layers:
        x = layer(x, index)
    logits = linears["lins.1"](linears["head"](x["posts"]).relu())
    train = torch.arange(ROWS["posts"] * 2 // 3)
    loss = F.cross_entropy(logits[train], train % CLASSES)
    torch.autograd.backward(loss)
    yield from [("logits", logits), ("loss", loss[None])]

    groups: dict[str, tuple[list[Tensor], Tensor]] = {
        name: ([it.weight], it.bias) for name, it in linears.items()
    }
    for at, layer in enumerate(layers):
        for number, name in enumerate(list(ROWS)[: LAYERS - at]):
            groups[f"convs.{at}.{number}"] = layer.of_type(name)
    for name, (weights, bias) in groups.items():
        for field, parts in [("weight", weights), ("bias", [bias])]:
            yield f"start/{name}.{field}", torch.cat(parts, -1)
            yield (
                f"gradient/{name}.{field}",
                torch.cat([it.grad for it in parts if it.grad is not None], -1),
            )


if __name__ == "__main__":
    torch.set_default_dtype(torch.float64)
    path = CRATES / "halograph/src/engine/tests/relational.safetensors"
    save_file({name: value.detach().float().contiguous() for name, value in tensors()}, path)
