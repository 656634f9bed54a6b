"""Every model of halograph on PyG's layers, with PyGAS's tensor names.

They are the reference of the tests, and a model file loads into them as it is:

    model = Net(Settings.parse("model=gat hidden_channels=8"), features, classes).eval()
    model.load_state_dict(safetensors.torch.load_file("run/model.safetensors"))
    logits = model(x, Batch.whole(model.settings.adjacency(edge_index, weights, nodes), nodes))

With an encoder, `Net` also takes the width of a step, and the model `x_seq` and `seq_len`.
"""

import itertools
import math
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence
from torch_geometric.nn import (
    APPNP,
    GATConv,
    GatedGraphConv,
    GCN2Conv,
    GCNConv,
    GINConv,
    JumpingKnowledge,
    SAGEConv,
    SimpleConv,
)
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import add_remaining_self_loops, degree, scatter

from make_fixtures import Key, dropout

Edges = tuple[Tensor, Tensor | None]


@dataclass
class Settings:
    model: str = "gcn"
    num_layers: int = 2
    hidden_channels: int = 8
    dropout: float = 0.0
    drop_input: bool = True
    batch_norm: bool = False
    residual: bool = False
    linear: bool = False
    jk: str = ""
    hidden_heads: int = 4
    out_heads: int = 1
    alpha: float = 0.1
    theta: float = 0.5
    shared_weights: bool = True
    aggregators: str = "mean"
    scalers: str = "identity,amplification"
    lipschitz: float = 0.0
    encoder: str = ""
    encoder_hidden: int = 64
    encoder_layers: int = 1
    encoder_bidirectional: bool = False
    encoder_proj: int = 0
    edge_dropout: float = 0.0
    grad_norm: float = 0.0
    mean_log_degree: float = 1.25

    @classmethod
    def parse(cls, words: str) -> "Settings":
        settings = cls()
        for key, text in (word.split("=") for word in words.split()):
            kind = type(getattr(settings, key))
            setattr(settings, key, text == "true" if kind is bool else kind(text))
        return settings

    def adjacency(self, index: Tensor, weights: Tensor, nodes: int) -> Edges:
        if self.model in ("gcn", "gcn2", "appnp"):
            index, weights = gcn_norm(index, weights, nodes)
        if self.model == "gat":
            index, _ = add_remaining_self_loops(index, num_nodes=nodes)
        return index, None if self.model in ("sage", "gat", "gin", "tabular") else weights


@dataclass
class Batch:
    """Layers run on every node. Rows that are neither own nor halo affect nothing."""

    edges: Edges
    own: Tensor
    histories: list[Tensor] = field(default_factory=list)
    # In training, the root of the random numbers.
    key: Key | None = None
    penalty: Any = 0.0

    @classmethod
    def whole(cls, edges: Edges, nodes: int) -> "Batch":
        return cls(edges, torch.arange(nodes))

    def exchange(self, stage: int, rows: Tensor) -> Tensor:
        """Pushes the own rows to a history, if there is one, and pulls the others."""
        if stage >= len(self.histories):
            return rows
        self.histories[stage][self.own] = rows.detach()
        return self.histories[stage].index_copy(0, self.own, rows)

    def drop(self, x: Tensor, p: float, step: int, nodes: Tensor | None = None) -> Tensor:
        nodes = torch.arange(len(x)) if nodes is None else nodes
        return dropout(x, p, self.key.child(step, 1), nodes) if self.key else x

    def kept(self, p: float, site: tuple[int, int], heads: int = 1) -> Tensor:
        """For each edge and head, whether dropout keeps it."""
        assert self.key
        key, pairs = self.key.child(*site), self.edges[0].T.tolist()
        bits = [[key.child(t).bits(s * heads + h) for h in range(heads)] for s, t in pairs]
        return torch.tensor(bits) >= p * 2**32

    def noise(self, step: int, width: int) -> Tensor:
        assert self.key
        rows = [self.key.child(step, 2, node) for node in self.own.tolist()]
        bits = torch.tensor([[row.bits(i) for i in range(2 * width)] for row in rows])
        uniform = ((bits >> 8) + 1) / 2**24
        return (-2 * uniform[:, ::2].log()).sqrt() * (math.tau * uniform[:, 1::2]).cos()


class PNAConv(nn.Module):
    def __init__(self, settings: Settings, inputs: int, outputs: int) -> None:
        super().__init__()
        lists = settings.aggregators.split(","), settings.scalers.split(",")
        self.towers, self.delta = list(itertools.product(*lists)), settings.mean_log_degree
        self.pre_lins = nn.ModuleList(nn.Linear(inputs, outputs) for _ in self.towers)
        self.post_lins = nn.ModuleList(nn.Linear(outputs, outputs) for _ in self.towers)
        self.lin = nn.Linear(inputs, outputs)

    def forward(self, x: Tensor, index: Tensor, weights: Tensor) -> Tensor:
        log = degree(index[1], len(x)).log1p()[:, None]
        scales = {"amplification": log / self.delta, "attenuation": self.delta / (log + 1e-5)}
        out = self.lin(x)
        for k, (aggregator, scaler) in enumerate(self.towers):
            messages = self.pre_lins[k](x).relu()[index[0]] * weights[:, None]
            combined = scatter(messages, index[1], dim_size=len(x), reduce=aggregator)
            out = out + self.post_lins[k](combined) * scales.get(scaler, 1)
        return out


class TabularConv(nn.Module):
    def __init__(self, settings: Settings, width: int) -> None:
        super().__init__()
        self.aggregates = [SimpleConv(name) for name in settings.aggregators.split(",")]
        self.root = nn.Linear(width, width)
        self.neighbours = nn.ModuleList(nn.Linear(width, width, False) for _ in self.aggregates)

    def forward(self, x: Tensor, index: Tensor) -> Tensor:
        out: Tensor = self.root(x)
        for aggregate, linear in zip(self.aggregates, self.neighbours, strict=True):
            out = out + linear(aggregate(x, index))
        return out


def encoder(s: Settings, inputs: int) -> nn.RNNBase:
    name, _, nonlinearity = s.encoder.partition("_")
    options: dict[str, Any] = {"nonlinearity": nonlinearity} if nonlinearity else {}
    options |= {"proj_size": s.encoder_proj} if s.encoder_proj else {}
    options |= {"num_layers": s.encoder_layers, "bidirectional": s.encoder_bidirectional}
    layers: nn.RNNBase = getattr(nn, name.upper())(inputs, s.encoder_hidden, **options)
    return layers


class Net(nn.Module):
    def __init__(self, settings: Settings, features: int, classes: int, step: int = 0) -> None:
        super().__init__()
        s = self.settings = settings
        # The encoder comes before the layers, with a history of its own.
        encoded = (s.encoder_proj or s.encoder_hidden) * (1 + s.encoder_bidirectional)
        self.encoded = [encoded] if s.encoder else []
        features += sum(self.encoded)
        width = s.hidden_channels * (s.hidden_heads if s.model == "gat" else 1)
        self.has_lins = s.linear or s.model in ("appnp", "gcn2", "pna_jk", "gin", "ggnn", "tabular")
        self.hidden = s.num_layers - (not self.has_lins and not s.jk)
        self.widths = [classes if s.model == "appnp" else width] * self.hidden
        self.widths += [classes] * (s.num_layers - self.hidden)
        inputs = [width if self.has_lins else features, *self.widths]
        layers = range(0 if s.model == "ggnn" else s.num_layers)
        self.convs = nn.ModuleList(self.new_conv(i, *inputs[i : i + 2]) for i in layers)
        if s.model == "ggnn":
            self.conv = GatedGraphConv(width, s.num_layers)
        self.bns = nn.ModuleList(nn.BatchNorm1d(width) for _ in range(self.hidden * s.batch_norm))
        if s.model == "pna_jk":
            norm = nn.BatchNorm1d(width) if s.batch_norm else nn.Identity()
            first = nn.Sequential(nn.Linear(features, width), norm)
            self.lins = nn.ModuleList([first, nn.Linear(len(inputs) * width, classes)])
        elif self.has_lins:
            self.lins = nn.ModuleList([nn.Linear(features, width), nn.Linear(width, classes)])
        if s.model == "gin":
            self.mlps = nn.ModuleList(self.mlp(width) for _ in self.convs)
        if s.jk:
            self.jk = JumpingKnowledge(s.jk, width, s.num_layers)
            self.lin = nn.Linear(width * (s.num_layers if s.jk == "cat" else 1), classes)
        if s.encoder:
            self.encoder = encoder(s, step)

    def new_conv(self, i: int, inputs: int, outputs: int) -> nn.Module:
        s = self.settings
        match s.model:
            case "gcn":
                return GCNConv(inputs, outputs, normalize=False)
            case "sage":
                return SAGEConv(inputs, outputs)
            case "gat" if i < self.hidden:
                return GATConv(inputs, s.hidden_channels, s.hidden_heads, add_self_loops=False)
            case "gat":
                return GATConv(inputs, outputs, s.out_heads, concat=False, add_self_loops=False)
            case "appnp":
                return APPNP(K=1, alpha=0, normalize=False)
            case "gcn2":
                return GCN2Conv(outputs, s.alpha, s.theta, i + 1, s.shared_weights, normalize=False)
            case "gin":
                return GINConv(nn.Identity(), train_eps=True)
            case "tabular":
                return TabularConv(s, outputs)
        return PNAConv(s, inputs, outputs)

    @staticmethod
    def mlp(width: int) -> nn.Module:
        first, second = nn.Linear(width, width), nn.Linear(width, width)
        return nn.Sequential(first, nn.BatchNorm1d(width), nn.ReLU(), second, nn.ReLU())

    def nonreg(self) -> list[Tensor]:
        if self.settings.model == "gat":
            return []
        if self.settings.model == "appnp":
            return list(self.lins[1].parameters())
        if self.has_lins:
            return list(self.lins.parameters())
        return list((self.lin if self.settings.jk else self.convs[-1]).parameters())

    def final_h(self, x_seq: Tensor, seq_len: Tensor) -> Tensor:
        packed = pack_padded_sequence(x_seq, seq_len.clamp(min=1), True, enforce_sorted=False)
        state = self.encoder(packed)[1]
        h = state[0] if isinstance(state, tuple) else state
        return torch.cat(list(h[-1 - self.encoder.bidirectional :]), 1) * (seq_len > 0)[:, None]

    def gated(self, i: int, x: Tensor, edges: Edges) -> Tensor:
        """PyG runs all layers at once, and there is a history between each two."""
        one = GatedGraphConv(x.shape[1], 1)
        weights = dict(self.conv.named_parameters()) | {"weight": self.conv.weight[i : i + 1]}
        out: Tensor = torch.func.functional_call(one, weights, (x, *edges))
        return out

    def encode(self, x: Tensor, batch: Batch) -> Tensor:
        s = self.settings
        x = batch.drop(x, s.dropout * s.drop_input, 0)
        if s.model == "pna_jk":
            index = batch.edges[0]
            listed = torch.cat([batch.own, index[0][torch.isin(index[1], batch.own)]]).unique()
            start = self.lins[0](x[listed]).relu()
            return start.new_zeros(len(x), start.shape[1]).index_copy(0, listed, start)
        if s.model == "ggnn":
            start = self.lins[0](x)
            return start
        x = self.lins[0](x).relu() if self.has_lins else x
        if s.model == "appnp" and batch.key:
            x = dropout(x, s.dropout, batch.key.child(0, 2), torch.arange(len(x)))
        return self.lins[1](x) if s.model == "appnp" else x

    def layer(self, i: int, x: Tensor, start: Tensor, batch: Batch) -> Tensor:
        s, own, (index, weights) = self.settings, batch.own, batch.edges
        if s.model == "ggnn":
            return self.gated(i, x, batch.edges)[own]
        conv = self.convs[i]
        if s.model == "appnp":
            return (1 - s.alpha) * conv(x, index, weights)[own] + s.alpha * start[own]
        if s.model == "tabular":
            update = conv(x, index)[own]
            update = (self.bns[i](update) if s.batch_norm else update).relu()
            return x[own] + batch.drop(update, s.dropout, 1 + i, own)
        if i > 0 or self.has_lins and s.model != "pna_jk":
            x = batch.drop(x, s.dropout, 1 + i)
        if s.model == "gat":
            mask = (
                batch.kept(s.dropout, (1 + i, 2), conv.heads) / (1 - s.dropout) if batch.key else 1
            )
            with conv.register_edge_update_forward_hook(lambda _, __, alpha: alpha * mask):
                h = conv(x, index)[own]
            return nn.functional.elu(h) if i < self.hidden else h
        if s.model == "gin":
            summed = conv(x, index)[own]
            h = self.mlps[i](summed)
            if batch.key and 0 < i < s.num_layers - 1:
                noisy = summed + 0.1 * batch.noise(1 + i, h.shape[1])
                moments = {name: value.clone() for name, value in self.mlps[i].named_buffers()}
                moved = torch.func.functional_call(self.mlps[i], moments, noisy)
                batch.penalty += s.lipschitz * (moved - h).norm(dim=1).mean() / (s.num_layers - 1)
            return x[own] + h
        inputs = {"gcn2": (start, index, weights), "sage": (index,)}.get(s.model, (index, weights))
        h = conv(x, *inputs)[own]
        if i == self.hidden:
            return h
        h = self.bns[i](h) if s.batch_norm else h
        return (h + x[own] if s.residual and h.shape[1] == x.shape[1] else h).relu()

    def forward(self, x: Tensor, batch: Batch, *sequences: Tensor) -> Tensor:
        s, own = self.settings, batch.own
        if s.encoder:
            x = torch.cat([x, batch.exchange(0, self.final_h(*sequences)[own])], 1)
        if s.model == "gat":
            # Its input dropout is the first layer's.
            x = start = batch.drop(x, s.dropout * s.drop_input, 1)
        else:
            x = start = self.encode(x, batch)
        if batch.key:
            (index, weights), p = batch.edges, s.edge_dropout
            kept = batch.kept(p, (2**64 - 1, 1))[:, 0]
            batch.edges = index[:, kept], None if weights is None else weights[kept] / (1 - p)
        outputs = []
        for i in range(s.num_layers):
            outputs.append(self.layer(i, x, start, batch))
            x = batch.exchange(len(self.encoded) + i, outputs[-1])
        if s.model == "appnp" or self.hidden < s.num_layers:
            return x
        if s.model == "pna_jk":
            x = torch.cat([start[own], *outputs], 1)
        if s.model == "tabular":
            return self.lins[1](outputs[-1])
        x = batch.drop(self.jk(outputs) if s.jk else x, s.dropout, 1 + s.num_layers, own)
        return self.lin(x) if s.jk else self.lins[1](x)
