"""Links from Python, against calculations in NumPy, PyTorch and PyG."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch_geometric.nn import LightGCN

import halograph

USERS, PLACES = 60, 40
SMALL = {"task": "link", "hidden_channels": 8, "epochs": 30}


@pytest.fixture
def visits():
    """Four towns, whose people mostly stay there."""
    random = np.random.default_rng(0)
    users = random.integers(USERS, size=500)
    places = (users + 4 * random.integers(10, size=500) + (random.random(500) < 0.05)) % PLACES
    table = pd.DataFrame({"user_id": users, "place_id": [f"p{place}" for place in places]})
    return table.drop_duplicates()


def scores_of(run):
    """Users by places, from the embeddings and the priors."""
    vectors = run.vectors()
    users, places = (vectors[vectors.type == name] for name in vectors.type.unique())
    cosines = np.stack(users.embedding) @ np.stack(places.embedding).T
    scores = cosines / 0.1 + users.prior.to_numpy()[:, None] + places.prior.to_numpy()
    return pd.DataFrame(scores, users.id.astype(int), places.id)


def test_top_is_a_sort_of_all_scores_without_the_known_edges(visits):
    run = halograph.train(visits, **SMALL)
    scores, top = scores_of(run), run.top(5)
    assert top.source.nunique() == USERS
    for user, rows in top.groupby("source"):
        best = scores.loc[user].drop(visits.place_id[visits.user_id == user]).nlargest(5)
        assert list(rows.target) == list(best.index)
        assert list(rows["rank"]) == [1, 2, 3, 4, 5]
        assert_allclose(rows.score, best, atol=1e-4)
    assert run.test > run.baselines["popularity"]["test"]
    assert run.ranking["test"]["model"]["recall"] == run.test


def test_pairs_and_sources_may_be_lists_or_tables(visits):
    run = halograph.train(visits, **SMALL)
    pairs = [(7, "p3"), (0, "p1"), (7, "p3")]
    expected = [scores_of(run).loc[pair] for pair in pairs]
    table = pd.DataFrame(pairs, [5, 9, 2], visits.columns)
    for given in (pairs, table, table[["place_id", "user_id"]]):
        assert_allclose(run.predict(pairs=given), expected, atol=1e-4)
    with pytest.warns(UserWarning, match="1 of the ids"):
        top = run.top(1, sources=[7, 999])
    assert list(top.basis) == ["trained", "popularity"]
    counts = visits.place_id.value_counts()
    assert counts[top.target[1]] == counts.max()
    with pytest.raises(TypeError, match="pairs"):
        run.predict()
    with pytest.raises(ValueError, match="a source and a target"):
        run.predict(pairs=[(1, 2, 3)])
    with pytest.raises(ValueError, match="from 1"):
        run.top(-1)


def test_the_scores_of_test_edges_in_memory_are_those_of_a_ranking_by_hand(visits):
    test = visits.groupby("user_id").tail(1)
    known = visits.drop(test.index)
    run = halograph.train(edges=known, test_edges=test, hold_out=False, cutoff=3, **SMALL)
    scores = scores_of(run)
    ranks = np.array(
        [
            scores.loc[user]
            .drop(known.place_id[known.user_id == user])
            .rank(ascending=False)[place]
            for user, place in test.to_numpy()
        ]
    )
    found = run.ranking["test"]["model"]
    assert found["recall"] == pytest.approx(np.mean(ranks <= 3))
    assert found["ndcg"] == pytest.approx(np.mean((ranks <= 3) / np.log2(ranks + 1)))
    assert found["mrr"] == pytest.approx(np.mean(1 / ranks))


def test_lightgcn_has_the_embeddings_the_loss_and_the_step_of_pyg(graph):
    """With fewer nodes than negatives, the softmax is over all others."""
    pairs = np.unique(np.hstack([graph["edge_index"], graph["edge_index"][::-1]]), axis=1)
    edges = torch.tensor(pairs[:, pairs[0] != pairs[1]])
    data = {"edge_index": edges.numpy()}
    settings = {"task": "link", "hold_out": False, "num_layers": 3, "hidden_channels": 8}
    start = halograph.train(data, epochs=2, num_parts=3, **settings)
    stepped = halograph.train(data, epochs=1, num_parts=3, weights=start, **settings)

    model = LightGCN(240, 8, 3)
    model.load_state_dict(
        {"embedding.weight": torch.tensor(start.state_dict()["embedding.weight"])}, strict=False
    )
    z = torch.nn.functional.normalize(model.get_embedding(edges))
    assert_allclose(start.embeddings(), z.detach(), atol=1e-5)

    scores = z @ z.T / 0.1 + 0.6 * torch.bincount(edges[1]).log1p()
    scores = scores.masked_fill(torch.eye(240, dtype=torch.bool), -torch.inf)
    loss = torch.nn.functional.cross_entropy(scores[edges[0]], edges[1])
    assert stepped.metrics[-1]["loss"] == pytest.approx(loss.item(), rel=1e-4)
    (240 * loss).backward()
    torch.optim.Adam(model.parameters(), lr=0.1, betas=(0.7, 0.95)).step()
    assert_allclose(
        stepped.state_dict()["embedding.weight"], model.embedding.weight.detach(), atol=2e-3
    )


def test_similar_nodes_are_the_nearest_embeddings(graph):
    run = halograph.train({"edge_index": graph["edge_index"]}, task="embed", epochs=30)
    z, similar = run.embeddings(), run.similar(3)
    assert_array_equal(np.stack(run.table().embedding), z)
    cosines = z @ z.T - 2 * np.eye(len(z))
    assert_array_equal(similar.target.to_numpy().reshape(-1, 3), np.argsort(-cosines)[:, :3])
    assert np.mean(graph["y"][similar.source] == graph["y"][similar.target]) > 0.8


def test_a_model_of_labels_has_no_links(graph):
    run = halograph.train(graph, epochs=1)
    for call in (run.top, run.similar, run.vectors, lambda: run.predict(pairs=[(0, 1)])):
        with pytest.raises(ValueError, match="task=link"):
            call()
