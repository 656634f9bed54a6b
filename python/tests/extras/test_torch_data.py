"""The adjacency, parts and batches, against dense matrices."""

import copy
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import torch_geometric.transforms as T
from torch.testing import assert_close
from torch_geometric.data import Data
from torch_geometric.datasets import Planetoid
from torch_geometric.nn.conv.gcn_conv import gcn_norm as pygs_gcn_norm

import halograph.torch as ht

FIXTURES = Path(__file__).parents[3] / "crates/graph/tests/fixtures/benchmarks"


@pytest.fixture
def dense():
    """Directed and weighted, with self-loops and nodes without edges."""
    torch.manual_seed(0)
    matrix = torch.rand(150, 150) * (torch.rand(150, 150) < 0.03)
    matrix[3, 3], matrix[-1], matrix[:, -1] = 0.5, 0, 0
    return matrix


def graph_of(dense):
    data = Data(
        x=torch.randn(len(dense), 4),
        y=torch.arange(len(dense)),
        adj_t=dense.to_sparse_csr(),
        name="g",
    )
    data.numbers, data.array = data.y.tolist(), data.y.numpy()
    return ht.ToSparseTensor()(data)


def test_the_stand_ins_do_what_torch_sparses_methods_do(dense):
    data = graph_of(dense)
    assert_close(data.adj_t.set_diag().to_dense(), dense.clone().fill_diagonal_(1))
    assert_close(data.adj_t.to_symmetric().to_dense(), dense + dense.T)
    assert_close(data.adj_t.to_symmetric("max").to_dense(), torch.maximum(dense, dense.T))
    for same in (data.clone().to("cpu"), copy.deepcopy(data), pickle.loads(pickle.dumps(data))):
        assert_close(same.adj_t.storage.rowcount(), (dense > 0).sum(1))
    assert_close(data.adj_t.remove_diag().t().to_dense(), dense.T.clone().fill_diagonal_(0))
    assert_close(
        [data.adj_t.sum(0), data.adj_t.fill_value(2).sum(dim=-1)],
        [dense.sum(0), 2 * dense.ceil().sum(1)],
    )
    assert_close(data.adj_t.matmul(data.x), dense @ data.x)

    looped = dense.clone().fill_diagonal_(1)
    expected = looped / (looped.sum(1)[:, None] * looped.sum(1)).sqrt()
    assert_close(ht.gcn_norm(data.adj_t).to_dense(), expected)
    data.adj_t = pygs_gcn_norm(data.adj_t.set_diag(), add_self_loops=False)
    assert_close(data.adj_t.to_dense(), expected)
    assert data.adj_t.storage.rowcount()[-1] == 1


@pytest.mark.parametrize(
    "arguments", [{}, {"attr": None}, {"attr": "amount"}, {"remove_edge_index": False}]
)
def test_repeated_edges_and_the_arguments_of_to_sparse_tensor_are_as_in_pyg(arguments):
    torch.manual_seed(0)
    data = Data(
        x=torch.randn(9, 2),
        edge_index=torch.randint(9, (2, 60)),
        edge_weight=torch.rand(60),
        amount=torch.rand(60),
    )
    ours, theirs = (kind(**arguments)(data) for kind in (ht.ToSparseTensor, T.ToSparseTensor))
    assert set(ours.keys()) == set(theirs.keys()) and "edge_index" in data
    assert_close(ours.adj_t.to_dense(), theirs.adj_t.to_dense())
    if "edge_index" in theirs:
        assert_close(ours.edge_index, theirs.edge_index)
        summed = torch.zeros(9, 9).index_put_(tuple(ours.edge_index), ours.edge_weight, True)
        assert_close(summed.T, theirs.adj_t.to_dense())


def test_reverses_give_a_graph_without_weights_none():
    data = Data(num_nodes=3, edge_index=torch.tensor([[0, 0, 1, 1], [1, 1, 0, 2]]))
    adj_t = ht.ToSparseTensor()(data).adj_t.to_symmetric()
    assert adj_t.to_dense().tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]


def test_a_dense_vector_scales_rows_or_columns(dense):
    adj_t, scale = graph_of(dense).adj_t, torch.rand(150, requires_grad=True)
    ours, theirs = (scale.view(-1, 1) * it * scale.view(1, -1) * 2 for it in (adj_t, dense))
    assert_close(ours.set_diag().to_dense(), theirs.clone().fill_diagonal_(1))
    x = torch.randn(150, 3)
    assert_close(*(torch.autograd.grad(it.matmul(x).sum(), scale) for it in (ours, theirs)))
    adj_t.mul_(scale.detach()[:, None])
    assert_close(adj_t.to_dense(), dense * scale[:, None])
    with pytest.raises(ValueError, match="cannot scale"):
        adj_t * torch.ones(7, 1)


def test_pygas_has_these_modules():
    from halograph.torch.history import History
    from halograph.torch.loader import SubgraphLoader
    from halograph.torch.models.base import ScalableGNN
    from halograph.torch.models.pna import PNAConv
    from halograph.torch.utils import index2mask

    assert (History, SubgraphLoader, ScalableGNN) == (ht.History, ht.SubgraphLoader, ht.ScalableGNN)
    assert index2mask(torch.tensor([2, 0]), 4).tolist() == [True, False, True, False]
    conv = PNAConv(
        in_channels=3, out_channels=2, aggregators=["sum"], scalers=["identity"], deg=torch.ones(4)
    )
    before = conv.pre_lins[0].weight.clone()
    conv.reset_parameters()
    assert not torch.equal(before, conv.pre_lins[0].weight)


@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_a_history_takes_the_rows_that_are_assigned_to_emb(dtype):
    history, rows = ht.History(4, 2, dtype=dtype), torch.arange(8.0).view(4, 2)
    history.emb = rows
    assert_close(history.pull(torch.tensor([3, 1])), rows[[3, 1]])
    if dtype == "f32":
        history.emb = torch.zeros(6, 3)
        history.push(torch.ones(1, 3), torch.tensor([5]))
        assert history.pull().sum(1).tolist() == [0, 0, 0, 0, 0, 3]
    else:
        with pytest.raises(RuntimeError, match="[Ii]nplace"):
            history.emb.fill_(0)


@pytest.mark.parametrize("weighted", [True, False])
def test_dropout_takes_edges_out_and_scales_only_weights(dense, weighted):
    dense = dense if weighted else dense.ceil()
    dropped = ht.dropout(dense.to_sparse_csr(), 0.25)
    kept = dropped.to_dense() > 0
    assert 0.7 < dropped.nnz() / (dense > 0).sum() < 0.8 and dropped.nnz() == kept.sum()
    assert_close(dropped.to_dense()[kept], dense[kept] / (0.75 if weighted else 1))
    assert_close(ht.dropout(dense.to_sparse_csr(), 0.25, training=False).to_dense(), dense)


@pytest.mark.parametrize(
    "options", [{"shuffle": True}, {"shuffle": True, "num_workers": 2, "bipartite": False}, None]
)
def test_each_batch_is_its_own_rows_of_the_permuted_matrix(dense, options):
    perm, ptr = ht.metis(dense.to_sparse_csr(), 7, log=False)
    data, dense = ht.permute(graph_of(dense), perm, log=False), dense[perm][:, perm]
    assert torch.equal(data.y, perm) and len(ptr) == 8
    loader = (
        ht.SubgraphLoader(data, ptr, 3, **options)
        if options
        else ht.EvalSubgraphLoader(data, ptr, 3)
    )
    epochs = []
    for _ in range(3):
        epochs.append([])
        for batch, size, n_id, offset, count in loader:
            own, halo = n_id[:size].tolist(), n_id[size:].tolist()
            assert own == [
                node
                for first, length in zip(offset, count, strict=True)
                for node in range(first, first + length)
            ]
            assert halo == sorted(set(dense[own].nonzero()[:, 1].tolist()) - set(own))
            expected = torch.nn.functional.pad(
                dense[own][:, n_id], (0, 0, 0, 0 if loader.bipartite else len(halo))
            )
            assert_close(batch.adj_t.csr()[1], expected.to_sparse_csr().col_indices())
            assert_close(batch.adj_t.to_dense(), expected)
            assert torch.equal(batch.y, perm[n_id]) and batch.name == "g"
            assert batch.numbers == batch.array.tolist() == batch.y.tolist()
            epochs[-1] += own
    assert len(loader) == 3 and all(sorted(epoch) == list(range(150)) for epoch in epochs)
    assert (epochs[0] == epochs[1] == epochs[2]) == (options is None)


def test_what_cannot_be_batched_is_refused(dense):
    data = graph_of(dense)
    edges = Data(x=data.x, edge_index=dense.nonzero().T, edge_attr=dense[dense > 0])
    damaged = torch.sparse_csr_tensor(
        torch.tensor([0, 1, 1]), torch.tensor([5]), torch.ones(1), (2, 2), check_invariants=False
    )
    for call, error, cause in [
        (lambda: ht.SubgraphLoader(data, torch.tensor([0, 70])), ValueError, "150 nodes"),
        (lambda: ht.permute(data, torch.zeros(150).long()), ValueError, "once"),
        (lambda: ht.permute(edges, torch.arange(150)), ValueError, "edge_attr"),
        (lambda: ht.metis(edges.edge_index, 2), TypeError, "ToSparseTensor"),
        (lambda: ht.metis(dense[:9].to_sparse(), 2), ValueError, "square"),
        (lambda: list(ht.SubgraphLoader(damaged, torch.tensor([0, 2]))), ValueError, "range"),
        (lambda: ht.get_data(".", "corra"), ValueError, "corra"),
    ]:
        with pytest.raises(error, match=cause):
            call()


def test_scores_and_masks():
    logits = torch.tensor([[1.0, -1], [1, 2], [-1, -2]])
    assert (
        ht.compute_micro_f1(logits, torch.tensor([0, 0, 0]), torch.tensor([True, True, False]))
        == 0.5
    )
    # Two are right, one is false, and two are missed.
    assert ht.compute_micro_f1(logits, torch.tensor([[1, 1], [1, 0], [1, 0]])) == pytest.approx(
        4 / 7
    )
    y = torch.arange(40) % 4 - 1
    masks = torch.stack(ht.gen_masks(y, 2, 3, 6))
    assert all(
        (masks[:, y == label].sum(1) == torch.tensor([[2], [3], [5]])).all() for label in range(3)
    )
    assert (masks.sum(0) == (y >= 0)[:, None]).all() and (masks[..., 0] != masks[..., 1]).any()


@pytest.mark.parametrize("name", ["Cora", "CiteSeer"])
def test_planetoid_is_what_pyg_loads(real_data, name):
    shutil.copytree(real_data / name.lower(), f"Planetoid/{name}/raw")
    ours, features, classes = ht.get_data(".", name)
    dataset = Planetoid(
        "Planetoid", name, transform=T.Compose([T.NormalizeFeatures(), T.ToSparseTensor()])
    )
    assert (features, classes) == (dataset.num_features, dataset.num_classes)
    theirs = dataset[0]
    # CiteSeer has nodes without a label, which PyG puts in class 0.
    ours.y.clamp_(min=0)
    for key, expected in theirs:
        assert_close(ours[key].to_dense(), expected.to_dense(), msg=key)


@pytest.mark.parametrize(
    ("name", "folder", "split"),
    [
        ("ogbn-arxiv", "ogbn_arxiv", 0),
        ("CoauthorCS", "CS", 0),
        ("wikics", "wikics", 0),
        ("ppi", "ppi", 1),
    ],
)
def test_other_benchmarks_are_what_their_own_loaders_gave(name, folder, split):
    ours, *sizes = ht.data.get_ppi(FIXTURES, "val") if split else ht.get_data(FIXTURES, name)
    theirs = {
        key: torch.from_numpy(array)
        for key, array in np.load(FIXTURES / f"{folder}-{split}.npz").items()
    }
    assert_close(ours.x, theirs["x"].float())
    assert_close(
        ours.y, theirs["y"].squeeze(1) if theirs["y"].dim() > 1 else theirs["y"], check_dtype=False
    )
    assert sizes[0] == ours.x.size(1) and (ours.adj_t.to_dense()[*theirs["edge_index"]] == 1).all()
    if name == "CoauthorCS":
        assert ours.train_mask.shape == (ours.num_nodes, 20)
    elif split:
        assert ours.val_mask.all()
    else:
        assert_close(ours.train_mask, theirs["train_mask"])


def test_cluster_is_its_graphs_side_by_side():
    one = {"x": torch.eye(3), "y": torch.arange(3), "edge_index": torch.tensor([[0], [2]])}
    Path("SBM/CLUSTER/raw").mkdir(parents=True)
    torch.save([[one, one]] * 3, "SBM/CLUSTER/raw/CLUSTER_v2.pt")
    data, *sizes = ht.get_data(".", "CLUSTER")
    assert sizes == [3, 3] and data.adj_t.to_dense().nonzero().tolist() == [[2, 0], [5, 3]]
