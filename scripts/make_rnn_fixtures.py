"""Write what the tests of the recurrent layers expect, computed in float64 by PyTorch.

For each case there is one flat tensor: the output, the last states, and the gradients of the input,
of the first states and of each weight. The loss is the output and the last states times random numbers.
"""

import itertools
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence

from make_fixtures import CRATES, Key, dropout, random

KINDS = [("RNN_TANH", 0), ("RNN_RELU", 0), ("GRU", 0), ("LSTM", 0), ("LSTM", 2)]
FORMS = ["batch", "batch_first", "unbatched", "sorted", "unsorted"]
BOTH = [False, True]


@dataclass
class Case:
    mode: str
    proj_size: int
    form: str
    has_state: bool
    bias: bool = True
    bidirectional: bool = False
    num_layers: int = 1
    input_size: int = 2
    hidden_size: int = 3
    dropout: float = 0.0
    lengths: list[int] = field(default_factory=lambda: [2, 4, 1])

    def __post_init__(self) -> None:
        if self.form == "sorted":
            self.lengths.sort(reverse=True)

    def module(self) -> Any:
        name, _, nonlinearity = self.mode.lower().partition("_")
        options: dict[str, Any] = {"nonlinearity": nonlinearity} if nonlinearity else {}
        if self.proj_size:
            options["proj_size"] = self.proj_size
        if "cell" not in self.form:
            options |= {
                key: getattr(self, key) for key in ("num_layers", "bidirectional", "dropout")
            }
            options["batch_first"] = self.form == "batch_first"
        kind = getattr(nn, name.upper() + "Cell" * ("cell" in self.form))
        return kind(self.input_size, self.hidden_size, bias=self.bias, **options)

    def axes(self) -> tuple[list[int], list[int]]:
        """Of the input and of a state, before the width."""
        steps, batch = max(self.lengths), len(self.lengths)
        sweeps = self.num_layers * (1 + self.bidirectional)
        return {
            "batch_first": ([batch, steps], [sweeps, batch]),
            "unbatched": ([steps], [sweeps]),
            "cell": ([batch], [batch]),
            "unbatched_cell": ([], []),
        }.get(self.form, ([steps, batch], [sweeps, batch]))


def cases() -> Iterator[Case]:
    for kind in KINDS:
        for form, state, bias, ways, layers in itertools.product(FORMS, BOTH, BOTH, BOTH, [1, 2]):
            yield Case(*kind, form, state, bias, ways, layers)
    for kind in KINDS[:4]:
        for form, state, bias in itertools.product(["cell", "unbatched_cell"], BOTH, BOTH):
            yield Case(*kind, form, state, bias)
    for kind, form in zip(KINDS, FORMS, strict=True):
        yield Case(*kind, form, True, bidirectional=True, num_layers=3, dropout=0.25)
    # Several tiles of sequences, and a width that vectors do not divide.
    lengths = [1 + 5 * sequence % 7 // 2 for sequence in range(70)]
    for kind in KINDS:
        yield Case(*kind, "unsorted", True, bidirectional=True, num_layers=2, lengths=lengths)
        yield Case(*kind, "batch", False, hidden_size=33, lengths=[3, 3])


def values(x: Any) -> Any:
    return x.data if isinstance(x, PackedSequence) else x


def as_state(states: list[Tensor]) -> Any:
    return tuple(states) if len(states) == 2 else states[0]


def as_list(state: Any) -> list[Tensor]:
    return list(state) if isinstance(state, tuple) else [state]


def with_our_dropout(case: Case, module: Any, x: Any, first: list[Tensor]) -> tuple[Any, Any]:
    """PyTorch's masks are its own, so it runs each layer alone."""
    lasts, sweeps = [], 1 + case.bidirectional
    for layer in range(case.num_layers):
        if layer > 0:
            rows = values(x).flatten(0, -2)
            rows = dropout(rows, case.dropout, Key().child(0, 1, layer), torch.arange(len(rows)))
            x = x._replace(data=rows) if isinstance(x, PackedSequence) else rows.view(x.shape)
        one = replace(case, num_layers=1, dropout=0, input_size=values(x).shape[-1]).module()
        weights = {k: getattr(module, k.replace("_l0", f"_l{layer}")) for k in one.state_dict()}
        state = as_state([state[layer * sweeps :][:sweeps] for state in first])
        x, last = torch.func.functional_call(one, weights, (x, state))
        lasts.append(as_list(last))
    return x, as_state([torch.cat(states) for states in zip(*lasts, strict=True)])


def results(case: Case, module: Any) -> list[Tensor]:
    for seed, weight in enumerate(module.parameters()):
        weight.data = random(seed, *weight.shape) / 2
    axes, state_axes = case.axes()
    x: Any = random(100, *axes, case.input_size)
    if "sorted" in case.form:
        # PyTorch's own sort leaves the order of equal lengths open.
        lengths, order = torch.tensor(case.lengths).sort(descending=True, stable=True)
        x = PackedSequence(*pack_padded_sequence(x[:, order], lengths)[:2], order)
    widths = [case.proj_size or case.hidden_size] + [case.hidden_size] * (case.mode == "LSTM")
    first = [random(101 + i, *state_axes, w) * case.has_state for i, w in enumerate(widths)]
    inputs = [tensor.requires_grad_() for tensor in [values(x), *first]]

    if case.dropout:
        output, last = with_our_dropout(case, module, x, first)
    elif "cell" in case.form:
        output, last = None, module(x, as_state(first))
    else:
        output, last = module(x, as_state(first))
    outputs = {110: values(output), **dict(enumerate(as_list(last), 111))}
    outputs = {seed: tensor for seed, tensor in outputs.items() if tensor is not None}
    loss = sum((tensor * random(seed, *tensor.shape)).sum() for seed, tensor in outputs.items())
    return [*outputs.values(), *torch.autograd.grad(loss, [*inputs, *module.parameters()])]


def adam() -> Tensor:
    """The weights of a GRU after five steps, each on two batches' summed outputs."""
    module = nn.GRU(2, 3)
    for seed, weight in enumerate(module.parameters()):
        weight.data = random(seed, *weight.shape) / 2
    optimizer = torch.optim.Adam(module.parameters())
    for step in range(5):
        optimizer.zero_grad()
        for batch in range(2):
            module(random(2 * step + batch, 4, 3, 2))[0].sum().backward()
        optimizer.param_groups[0]["lr"] = 0.1 / (1 + step)
        optimizer.step()
    return torch.cat([weight.detach().flatten() for weight in module.parameters()])


if __name__ == "__main__":
    torch.set_default_dtype(torch.float64)
    tensors, described = {"adam": adam().float()}, []
    for number, case in enumerate(cases()):
        module = case.module()
        flat = [tensor.detach().flatten() for tensor in results(case, module)]
        tensors[str(number)] = torch.cat(flat).float()
        names = " ".join(module.state_dict())
        described.append([*asdict(case).values(), repr(module), names])
    path = CRATES / "halograph/src/layers/rnn/tests/pytorch.safetensors"
    save_file(tensors, path, {"cases": json.dumps(described, separators=(",", ":"))})
