"""Tables in memory keep their types, and give what the same data gives in a file."""

import datetime as dt
import subprocess
import sys
import uuid
import warnings
from decimal import Decimal

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import halograph

ROWS = 150


def draw(seed):
    random = np.random.default_rng(seed)
    ids = np.array([f"u{number}" for number in random.permutation(ROWS)])
    start = pd.Timestamp("2024-03-01", tz="America/Los_Angeles")
    nodes = pd.DataFrame(
        {
            "id": ids,
            "double": random.normal(size=ROWS).round(3),
            "single": random.normal(size=ROWS).astype(np.float32),
            "count": pd.Series(random.integers(99, size=ROWS), dtype="Int64").mask(ids < "u2"),
            "member": random.random(ROWS) < 0.5,
            "city": pd.Categorical(random.choice(["Lyon", "Oslo", "a city of a long name"], ROWS)),
            "code": random.choice(["01001", "09411"], ROWS),
            "seen": start + pd.to_timedelta(random.integers(10**7, size=ROWS), "s"),
            "day": [dt.date(2024, 1, day) for day in random.integers(1, 30, ROWS)],
            "price": [Decimal(int(cents)) / 100 for cents in random.integers(999, size=ROWS)],
            "tags": [random.choice(list("abcd"), 2, replace=False).tolist() for _ in ids],
            "vector": random.normal(size=(ROWS, 3)).round(2).tolist(),
            "label": random.choice(["low", "high", None], ROWS),
        }
    )
    sources = np.r_[ids, random.choice(ids[:9], 200)]
    edges = pd.DataFrame({"source": sources, "target": random.choice(ids[:9], len(sources))})
    return edges.assign(weight=random.integers(1, 9, len(edges)) / 4), nodes


def assert_same(first, second):
    assert first.keys() == second.keys()
    for name, tensor in first.items():
        assert_array_equal(tensor, second[name], strict=True)


def weights(*data, **settings):
    return halograph.train(*data, epochs=3, **settings).state_dict()


@pytest.mark.parametrize("seed", range(3))
def test_every_form_and_order_of_the_same_data_trains_the_same_model(seed):
    edges, nodes = draw(seed)
    for name, table in {"edges": edges, "nodes": nodes}.items():
        table.to_csv(f"{name}.csv", index=False)
        table.to_parquet(f"{name}.parquet")
    expected = weights(edges="edges.csv", nodes="nodes.csv")
    assert expected["convs.0.lin.weight"].shape[1] == 8 + 3 + 2 + 4 + 3
    assert_same(weights(edges="edges.parquet", nodes="nodes.parquet"), expected)
    for form in [
        lambda table: table,
        lambda table: table.sample(frac=1, random_state=seed).sample(frac=1, axis=1),
        lambda table: pa.Table.from_pandas(table).to_pandas(types_mapper=pd.ArrowDtype),
        pa.Table.from_pandas,
        lambda table: pa.Table.from_pandas(table).to_reader(7),
        pl.from_pandas,
        lambda table: pl.from_pandas(table).lazy(),
    ]:
        assert_same(weights((form(edges), form(nodes))), expected)
    assert_same(weights((edges, nodes.assign(codes="1,5")), ignore="codes"), expected)


@pytest.mark.parametrize("kind", [nx.MultiGraph, nx.MultiDiGraph])
def test_a_networkx_graph_is_its_two_tables(kind):
    edges, nodes = draw(0)
    # An undirected graph has no reverse of an edge to tell from a repeat.
    edges = edges[edges.source <= edges.target]
    graph = nx.from_pandas_edgelist(edges, edge_attr="weight", create_using=kind)
    graph.add_nodes_from(nodes.set_index("id").to_dict("index").items())
    nodes = nodes.astype({"single": float})
    run = halograph.train(graph, epochs=3)
    assert_same(run.state_dict(), weights((edges, nodes)))
    assert list(run.table().id) == list(graph) == list(run.table(graph).id)


def test_any_object_is_a_node_of_networkx():
    graph = nx.grid_2d_graph(6, 6)
    nx.set_node_attributes(graph, {node: node[0] < 3 for node in graph}, "label")
    table = halograph.train(graph, epochs=30).table()
    assert list(table.id[:2]) == ["(0, 0)", "(0, 1)"] and table.prediction.dtype == bool


def test_objects_and_dicts_keep_their_meaning():
    ids = [uuid.UUID(int=number) for number in range(20)]
    places = [{"lat": float(at), "kind": "ab"[at % 2]} for at in range(20)]
    nodes = pd.DataFrame({"id": ids, "place": places, "label": [0, 1] * 10})
    edges = pd.DataFrame({"source": ids[1:], "target": map(str, ids[:-1])})
    run = halograph.train((edges, nodes), epochs=0, kinds={"place.lat": "number"})
    assert run.state_dict()["convs.0.lin.weight"].shape[1] == 3
    assert list(run.table().id) == list(map(str, ids))


def test_tables_are_stored_as_arrow_and_a_view_of_strings_only_once():
    ids = [f"a customer whose id is long, {number}" for number in range(200_000)]
    edges = pl.DataFrame({"source": ids, "target": ids[:1] * len(ids)})
    nodes = pd.DataFrame({"id": ids[:20], "label": [0, 1] * 10})
    run = halograph.train((edges, nodes), epochs=0, train_ids=pl.Series(ids[:10]))
    folder = run.path / "data.own"
    assert {file.suffix for file in folder.iterdir()} == {".arrows"}
    assert pl.read_ipc_stream(folder / "edges.arrows").equals(edges)
    assert (folder / "edges.arrows").stat().st_size < 2 * len(ids) * (16 + len(ids[-1]))


def test_what_was_left_out_is_a_warning_and_a_clean_table_has_none():
    edges, nodes = draw(0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        run = halograph.train((edges, nodes), epochs=0)
    with pytest.warns(UserWarning, match='^nodes: ignored as the same in every row: "same"'):
        halograph.train((edges, nodes.assign(same=1)), epochs=0)
    with pytest.warns(
        UserWarning, match=r'does not know, such as "Bern\\u\{1b\}" in row 1'
    ) as seen:
        run.predict((edges, nodes.assign(city="Bern\x1b")))
    assert seen[0].filename == __file__


def test_pandas_needs_no_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
import halograph, pandas as pd
nodes = pd.DataFrame({"id": list("abcd"), "x": [1.5, 2, None, 4], "label": list("pqpq")})
print(*halograph.train((pd.DataFrame([["a", "b"]]), nodes), epochs=0).table().id)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "a b c d\n"


def test_explain_adds_its_columns_to_the_table(graph, with_defaults):
    run = halograph.train(graph, effort="quick", epochs=10)
    table, explained = run.table(), run.explain()
    pd.testing.assert_frame_equal(explained[table.columns], table, atol=1e-5)
    edges = {frozenset(edge) for edge in graph["edge_index"].T.tolist()}
    named = explained[explained.neighbour_1 != ""]
    assert all(frozenset([row.id, int(row.neighbour_1)]) in edges for row in named.itertuples())
    assert len(named) > 200 and explained.column_1.mode()[0] in ["x[0]", "x[1]", "x[2]"]
