"""Write what the tests of the models expect, computed in float64 by PyG.

For each recipe: one batch's logits and gradients, the logits of new nodes, and ten training steps
with histories. The graph is directed and weighted, with a hub and an isolated node, and node v is
in part v % parts.
"""

import copy
import json
from collections.abc import Iterator

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor, nn

from make_fixtures import CRATES, Key, random, sparse
from pyg_models import Batch, Net, Settings

NODES, CLASSES, STEPS, STEP_WIDTH = 40, 3, 4, 2
NORMED = "batch_norm=true residual=true"
DEEP = "encoder_hidden=3 encoder_layers=2 encoder_bidirectional=true"
# The neighbours of each new node.
NEWCOMERS = [[3], [], [0, 1, 7, 22, 39], list(range(NODES)), [1, 7]]

# The width of the features, the number of parts, and the settings.
TABULAR = "model=tabular dropout=0.25"
RECIPES = [
    (40, 4, "model=gcn num_layers=2 dropout=0.5 grad_norm=0.1"),
    (6, 4, f"model=gcn num_layers=4 dropout=0.25 drop_input=false {NORMED}"),
    (6, 4, f"model=gcn num_layers=2 dropout=0.25 {NORMED} linear=true"),
    (6, 4, "model=gcn num_layers=3 dropout=0 residual=true linear=true"),
    (6, 4, "model=gcn num_layers=1 dropout=0 drop_input=false"),
    (8, 1, f"model=gcn num_layers=3 dropout=0.25 {NORMED}"),
    (6, 4, "model=gcn num_layers=3 dropout=0.25 drop_input=false jk=cat edge_dropout=0.25"),
    (40, 4, "model=sage num_layers=2 dropout=0.25 edge_dropout=0.25"),
    (6, 4, f"model=sage num_layers=3 dropout=0.25 drop_input=false {NORMED} jk=max"),
    (6, 4, "model=gat num_layers=2 dropout=0.25 hidden_heads=2 out_heads=3"),
    (6, 4, "model=gat num_layers=2 dropout=0.5 hidden_heads=1 jk=cat edge_dropout=0.25"),
    (6, 4, "model=appnp num_layers=4 dropout=0.25 alpha=0.2"),
    (6, 4, "model=gcn2 num_layers=4 dropout=0.25 alpha=0.2 theta=0.7"),
    (6, 4, f"model=gcn2 num_layers=2 dropout=0.25 shared_weights=false {NORMED}"),
    (6, 4, "model=pna num_layers=2 dropout=0.25 aggregators=sum,min scalers=identity"),
    (6, 4, f"model=pna num_layers=2 dropout=0.25 {NORMED} aggregators=mean,max edge_dropout=0.25"),
    (6, 4, "model=pna num_layers=1 dropout=0 aggregators=mean scalers=attenuation"),
    (6, 4, f"model=pna_jk num_layers=2 dropout=0.25 {NORMED} aggregators=max"),
    (6, 4, "model=pna_jk num_layers=2 dropout=0.25 aggregators=mean"),
    (6, 4, "model=gin num_layers=4 dropout=0 lipschitz=1"),
    (6, 4, "model=gin num_layers=2 dropout=0.25 edge_dropout=0.25"),
    (6, 1, f"model=pna_jk num_layers=2 dropout=0.25 {NORMED} aggregators=mean"),
    (6, 1, "model=gin num_layers=3 dropout=0.25 lipschitz=1"),
    (6, 1, "model=gat num_layers=3 dropout=0.25 hidden_heads=2 jk=max edge_dropout=0.25"),
    (6, 4, "model=ggnn num_layers=3 dropout=0.25 edge_dropout=0.25"),
    (6, 1, "model=ggnn num_layers=2 dropout=0.25 encoder=rnn_tanh encoder_hidden=5"),
    (6, 4, "model=gcn num_layers=3 dropout=0.25 jk=lstm"),
    (6, 1, "model=gat num_layers=2 dropout=0.25 hidden_heads=1 jk=lstm"),
    (6, 4, "model=gcn num_layers=2 dropout=0.25 encoder=gru encoder_hidden=5"),
    (0, 4, f"model=sage num_layers=1 dropout=0 encoder=lstm encoder_proj=2 {DEEP}"),
    (6, 4, "model=gcn2 num_layers=2 dropout=0.25 encoder=rnn_relu encoder_hidden=5"),
    (6, 4, f"model=pna_jk num_layers=1 dropout=0.25 {NORMED} encoder=lstm encoder_hidden=5"),
    (0, 1, f"model=gat num_layers=2 dropout=0.25 hidden_heads=2 encoder=gru {DEEP}"),
    (6, 4, f"{TABULAR} num_layers=3 drop_input=false batch_norm=true edge_dropout=0.25"),
    (6, 1, f"{TABULAR} num_layers=2 drop_input=true batch_norm=false aggregators=sum,min,max"),
]


def sequences() -> tuple[Tensor, Tensor]:
    """Every fifth is empty, and the padding is not zero."""
    return random(54, NODES, STEPS, STEP_WIDTH), torch.arange(NODES) * 3 % (STEPS + 1)


def newcomers(features: int) -> tuple[Tensor, Tensor, Tensor]:
    """Their features, sequences and lengths."""
    count = len(NEWCOMERS)
    return sparse(56, count, features), random(58, count, STEPS, STEP_WIDTH), torch.arange(count)


def with_newcomers(model: Net, matrix: Tensor, x: Tensor) -> Tensor:
    """The logits of a full pass over the graph and all new nodes, which no node hears from."""
    nodes = NODES + len(NEWCOMERS)
    matrix = F.pad(matrix, [0, len(NEWCOMERS)] * 2)
    for node, neighbours in enumerate(NEWCOMERS, NODES):
        matrix[neighbours, node] = 1
    edges = model.settings.adjacency(matrix.nonzero().T, matrix[matrix > 0], nodes)
    x, *steps = map(torch.cat, zip([x, *sequences()], newcomers(x.shape[1]), strict=True))
    with torch.no_grad():
        return model.eval()(x, Batch.whole(edges, nodes), *steps)


def state(model: Net) -> dict[str, Tensor]:
    return {k: v.clone() for k, v in model.state_dict().items() if "num_batches" not in k}


def training(features: int, parts: int, words: str) -> Iterator[tuple[str, Tensor]]:
    settings, everyone = Settings.parse(words), torch.arange(NODES)
    matrix = sparse(50, NODES, NODES).abs().T
    matrix[-1] = 0
    edges = settings.adjacency(matrix.nonzero().T, matrix[matrix > 0], NODES)
    # With four parts, the last has no training node.
    x, train = sparse(52, NODES, features), (everyone % 4 != 3) & (everyone < 30)

    model = Net(settings, features, CLASSES, STEP_WIDTH)
    norms = [m.weight for m in model.modules() if isinstance(m, nn.BatchNorm1d)]
    for seed, weight in enumerate(model.parameters()):
        weight.data = random(seed, *weight.shape) / 2 + any(weight is w for w in norms) * 0.6
    yield from ((f"start/{name}", value) for name, value in state(model).items())
    histories = [torch.zeros(NODES, width) for width in model.encoded + model.widths[:-1]]

    def infer(model: Net) -> Tensor:
        with torch.no_grad():
            return model.eval()(x, Batch(edges, everyone, histories), *sequences())

    def run(model: Net, chosen: list[int], key: Key) -> tuple[Tensor, Tensor | None, int]:
        own = everyone[torch.isin(everyone % parts, torch.tensor(chosen))]
        batch = Batch(edges, own, histories, key)
        out, count = model.train()(x, batch, *sequences())[train[own]], int(train[own].sum())
        loss = F.cross_entropy(out, own[train[own]] % CLASSES) + batch.penalty if count else None
        return out, loss, count

    yield "first_logits", infer(model)
    yield "new_logits", with_newcomers(model, matrix, x)[NODES:]
    trial = copy.deepcopy(model)
    torch.autograd.backward(run(trial, [0], Key().child(99).child(0))[1])
    yield from ((f"gradient/{name}", weight.grad) for name, weight in trial.named_parameters())
    if settings.model == "gin":
        # As in PyGAS, whose norms keep no running moments.
        for mlp in trial.mlps:
            mlp[1].running_mean = mlp[1].running_var = None
        yield "untracked_logits", infer(trial)

    nonreg = model.nonreg()
    reg = [weight for weight in model.parameters() if all(weight is not w for w in nonreg)]
    groups = [{"params": reg, "weight_decay": 0.05}, {"params": nonreg, "weight_decay": 0.2}]
    optimizer, losses = torch.optim.Adam(groups, lr=0.02), []
    for epoch, batches in enumerate([[[1], [3], [0, 2]]] * 5 if parts == 4 else [[[0]]] * 10):
        infer(model)
        total = 0.0
        for number, chosen in enumerate(batches):
            _, loss, count = run(model, chosen, Key().child(epoch, number))
            if loss is not None:
                optimizer.zero_grad()
                torch.autograd.backward(loss)
                if settings.grad_norm:
                    nn.utils.clip_grad_norm_(model.parameters(), settings.grad_norm)
                optimizer.step()
                total += loss.item() * count
        losses.append(total / int(train.sum()))
    yield from ((f"end/{name}", value) for name, value in state(model).items())
    yield from [("losses", torch.tensor(losses)), ("logits", infer(model))]


if __name__ == "__main__":
    torch.set_default_dtype(torch.float64)
    tensors = {
        f"{number}/{name}": value.detach().float().contiguous()
        for number, recipe in enumerate(RECIPES)
        for name, value in training(*recipe)
    }
    path = CRATES / "halograph/src/engine/tests/pytorch.safetensors"
    save_file(tensors, path, {"recipes": json.dumps(RECIPES)})
