"""Write state dicts as PyTorch saves them, a graph, and the logits that PyG computes from both.

pip install -r scripts/requirements.txt
python scripts/make_checkpoint_fixtures.py
"""

import copy
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch_geometric.nn import GCNConv
from torch_geometric.utils import to_undirected

FOLDER = Path(__file__).resolve().parent.parent / "crates/cli/tests/fixtures"
DTYPES = {"f16": torch.half, "bf16": torch.bfloat16, "f32": torch.float, "f64": torch.double}
NODES, FEATURES, HIDDEN, CLASSES = 30, 5, 4, 3


class Gcn(nn.Module):
    """Two layers, and as in PyGAS a batch norm for each, of which the last is never used."""

    def __init__(self) -> None:
        super().__init__()
        self.convs = nn.ModuleList([GCNConv(FEATURES, HIDDEN), GCNConv(HIDDEN, CLASSES)])
        self.bns = nn.ModuleList([nn.BatchNorm1d(HIDDEN) for _ in self.convs])

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        return self.convs[1](self.bns[0](self.convs[0](x, edges)).relu(), edges)


def main() -> None:
    torch.manual_seed(0)
    x, y = torch.randn(NODES, FEATURES), torch.arange(NODES) % CLASSES
    edges = to_undirected(torch.randint(NODES, (2, 40)))
    FOLDER.mkdir(exist_ok=True)
    np.savez_compressed(FOLDER / "graph.npz", edge_index=edges, x=x, y=y)

    # Training moves every tensor that is used away from its starting value.
    model = Gcn().double()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
    for _ in range(10):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x.double(), edges), y).backward()
        optimizer.step()

    logits = {}
    for name, dtype in DTYPES.items():
        rounded = copy.deepcopy(model).to(dtype).eval()
        save_file(rounded.state_dict(), FOLDER / f"gcn_{name}.safetensors", {"format": "pt"})
        logits[name] = rounded.double()(x.double(), edges).detach().float()
    save_file(logits, FOLDER / "logits.safetensors")


if __name__ == "__main__":
    main()
