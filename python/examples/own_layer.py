"""Train PyG's GATv2, which halograph does not have built in, with histories.

python python/examples/own_layer.py --root data
"""

import argparse
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch_geometric.nn import GATv2Conv

from halograph.torch import (
    EvalSubgraphLoader,
    ScalableGNN,
    SubgraphLoader,
    compute_micro_f1,
    get_data,
    metis,
    permute,
)


class GATv2(ScalableGNN):
    def __init__(self, num_nodes: int, features: int, classes: int) -> None:
        super().__init__(num_nodes, hidden_channels=64, num_layers=2)
        options = {"dropout": 0.6, "add_self_loops": False, "share_weights": True}
        self.convs = torch.nn.ModuleList(
            [GATv2Conv(features, 8, heads=8, **options), GATv2Conv(64, classes, **options)]
        )

    def forward_layer(self, layer: int, x: Tensor, adj_t: Any, state: dict[str, Any]) -> Tensor:
        x = F.dropout(x, 0.6, self.training)
        # All rows send, and the batch's own rows, which come first, receive.
        x = self.convs[layer]((x, x[: adj_t.size(0)]), adj_t)
        return F.elu(x) if layer == 0 else x

    def forward(self, x: Tensor, adj_t: Any, *args: Any) -> Tensor:
        x = self.push_and_pull(self.histories[0], self.forward_layer(0, x, adj_t, {}), *args)
        return self.forward_layer(1, x, adj_t, {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", required=True, help="where Cora is, or is downloaded to")
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.manual_seed(args.seed)

    data, features, classes = get_data(args.root, "cora")
    data.adj_t = data.adj_t.set_diag()
    perm, ptr = metis(data.adj_t, num_parts=40)
    data = permute(data, perm)
    loader = SubgraphLoader(data, ptr, batch_size=10, shuffle=True)
    eval_loader = EvalSubgraphLoader(data, ptr, batch_size=10)

    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = GATv2(data.num_nodes, features, classes).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005, weight_decay=5e-4)
    # Inference also fills the histories.
    model.eval()(loader=eval_loader)
    scores = []
    for _ in range(args.epochs):
        model.train()
        for batch, own, *rest in loader:
            batch = batch.to(device)
            if (mask := batch.train_mask[:own]).any():
                optimizer.zero_grad()
                logits = model(batch.x, batch.adj_t, own, *rest)
                F.cross_entropy(logits[mask], batch.y[:own][mask]).backward()
                optimizer.step()
        logits = model.eval()(loader=eval_loader)
        scores.append(
            [compute_micro_f1(logits, data.y, mask) for mask in (data.val_mask, data.test_mask)]
        )
    val, test = max(scores, key=lambda score: score[0])
    print(f"Val: {val:.4f}, Test: {test:.4f}")


if __name__ == "__main__":
    main()
