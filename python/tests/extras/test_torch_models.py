"""Models with histories, on the CPU and on any GPU."""

import copy
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Data

import halograph
import halograph.torch as ht

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]
NORMED = {"batch_norm": True, "residual": True}
TOWERS = {"aggregators": ["mean", "max"], "scalers": ["amplification", "attenuation"]}
MODELS = [
    ("GCN", {"num_layers": 1}),
    ("GCN", {"num_layers": 3, **NORMED}),
    ("GCN", {"num_layers": 2, "linear": True, **NORMED}),
    ("GCN2", {"num_layers": 3, "alpha": 0.2, "theta": 0.5, "shared_weights": False, **NORMED}),
    ("GAT", {"num_layers": 2, "hidden_heads": 2, "out_heads": 2}),
    ("APPNP", {"num_layers": 3, "alpha": 0.2}),
    ("PNA", {"num_layers": 2, **TOWERS, **NORMED}),
    ("PNA_JK", {"num_layers": 2, **TOWERS, **NORMED}),
]


def prepared(graph, name="GCN"):
    data = Data(**{key: torch.from_numpy(array) for key, array in graph.items()})
    perm, ptr = ht.metis(data, 6, log=False)
    data = ht.permute(data, perm, log=False)
    if name != "GAT" and not name.startswith("PNA"):
        data.adj_t = ht.gcn_norm(data.adj_t)
    elif name == "GAT":
        data.adj_t = data.adj_t.set_diag()
    return data, perm, ptr


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("name", "options"), MODELS, ids=[name for name, _ in MODELS])
def test_every_way_to_run_a_model_gives_the_engines_logits(graph, name, options, device):
    """Those are tested against PyG's."""
    options = {"hidden_channels": 8, "dropout": 0.25, **options}
    run = halograph.train(
        graph, model=name.lower(), directed=True, epochs=4, device="cpu", **options
    )
    data, perm, ptr = prepared(graph, name)
    options |= {"deg": data.adj_t.storage.rowcount()} if "PNA" in name else {}
    model = getattr(ht.models, name)(num_nodes=240, in_channels=5, out_channels=3, **options).to(
        device
    )
    state = {key: torch.from_numpy(array) for key, array in run.state_dict().items()}
    missing, unexpected = model.load_state_dict(state, strict=False)
    assert not unexpected and all(key.startswith("bns.") for key in missing)

    expected, close = (
        torch.from_numpy(run.logits())[perm],
        {"atol": 1e-4, "rtol": 1e-4, "check_device": False},
    )
    assert_close(model.eval()(loader=ht.EvalSubgraphLoader(data, ptr, 2)), expected, **close)
    # With fresh histories, a batch has the rows of a full pass.
    for batch, size, n_id, *runs in ht.SubgraphLoader(data, ptr, 2, shuffle=True):
        batch = batch.to(model.device)
        assert_close(model(batch.x, batch.adj_t, size, n_id, *runs), expected[n_id[:size]], **close)
    assert_close(model(data.x.to(device), data.adj_t.to(device)), expected, **close)

    groups = [*model.reg_modules.parameters(), *model.nonreg_modules.parameters()]
    assert sorted(map(id, groups)) == sorted(map(id, model.parameters()))
    model.train()(batch.x, batch.adj_t, size, n_id).square().sum().backward()
    assert all(
        weight.grad.any()
        for key, weight in model.named_parameters()
        if key.endswith("weight") and "bns" not in key
    )
    model.reset_parameters()
    assert not any(history.emb.any() for history in model.histories)
    assert not any(
        torch.equal(weight.cpu(), state[key])
        for key, weight in model.named_parameters()
        if key in state and "weight" in key
    )


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({}, 0),
        ({"device": DEVICES[-1]}, 0),
        ({"history_folder": "."}, 0),
        ({"history_dtype": "int8", "history_folder": "."}, 0.02),
    ],
    ids=str,
)
def test_push_and_pull_gives_own_rows_their_gradient_and_the_halo_its_past(device, options, error):
    torch.manual_seed(0)
    model, past = (
        ht.ScalableGNN(9, 4, 2, pool_size=1, buffer_size=2, **options).to(device),
        torch.randn(9, 4),
    )
    [history], n_id = model.histories, torch.tensor([6, 7, 2, 8, 0])
    close = {"atol": error, "rtol": 0, "check_device": False}
    for runs in [(), (torch.tensor([6, 2]), torch.tensor([2, 1]))]:
        model.push_and_pull(history, past.to(device))
        # Another graph leaves the history alone.
        model.push_and_pull(history, torch.ones(5, 4, device=device))
        x = torch.randn(5, 4, device=device, requires_grad=True)
        out = model.push_and_pull(history, x, 3, n_id, *runs)
        assert_close(out.cpu(), torch.cat([x[:3].cpu(), past[[8, 0]]]), **close)
        assert_close(
            copy.deepcopy(history).pull(),
            past.index_copy(0, n_id[:3], x[:3].detach().cpu()),
            **close,
        )
        assert torch.autograd.grad(out.sum(), x)[0][:, 0].tolist() == [1, 1, 1, 0, 0]
    with pytest.raises(ValueError, match=r"\(9, 4\)"):
        history.push(x)
    with pytest.raises(IndexError):
        history.push(x, None, torch.tensor([6]), torch.tensor([5]))


@pytest.mark.skipif(len(DEVICES) == 1, reason="there is no GPU")
def test_pytorch_reads_a_collectors_batch_in_the_gpus_memory():
    collector = halograph.BatchCollector([2, 3], device="cuda")
    collector.collect_id(torch.arange(3.0, device="cuda"), 1)
    assert torch.as_tensor(collector.get(), device="cuda").tolist() == [[0, 0, 0], [0, 1, 2]]


def test_the_example_reaches_80_percent_on_cora(real_data):
    example = Path(__file__).parents[2] / "examples/own_layer.py"
    printed = subprocess.check_output([sys.executable, example, "--root", real_data], text=True)
    assert float(printed.split()[-1]) >= 0.8, printed
