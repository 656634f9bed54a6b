from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import torch_geometric.transforms as T
from numpy.testing import assert_array_equal
from torch_geometric.data import Data, HeteroData

import halograph


@pytest.fixture
def tables(graph):
    ids = np.array([f"é,{node:03}" for node in range(240)])
    edges = pd.DataFrame(ids[graph["edge_index"].T], columns=["payer", "payee"])
    risk = np.array(["=low", "mid", "NA"])[graph["y"]]
    return edges, pd.DataFrame(
        {"account": ids, "size": graph["x"][:, 0], "age": graph["x"][:, 1], "risk": risk}
    )


def test_pygs_data_in_both_forms_trains_as_its_arrays_do(graph):
    expected = halograph.train(graph, directed=True, epochs=3).logits()
    data = Data(**{name: torch.from_numpy(array) for name, array in graph.items()}).coalesce()
    data.x.requires_grad_()
    for form in (data, T.ToSparseTensor()(data)):
        assert_array_equal(halograph.train(form, directed=True, epochs=3).logits(), expected)
    nullable = graph | {"x": pd.DataFrame(graph["x"]).convert_dtypes()}
    assert_array_equal(halograph.train(nullable, directed=True, epochs=3).logits(), expected)
    with pytest.raises(ValueError, match="has no nodes"):
        halograph.train(HeteroData())


def test_tables_in_every_form_give_the_users_own_ids_and_classes(tables):
    edges, nodes = tables
    options = {"label": "risk", "epochs": 30}
    run = halograph.train(edges=edges, nodes=nodes, **options)
    table = run.table()
    assert list(table)[:3] == ["id", "prediction", "probability"] and list(table.id) == list(
        nodes.account
    )
    assert (run.predict() == nodes.risk).mean() > 0.9
    indexed = nodes.set_index("account")
    edges.to_csv("edges.csv", index=False)
    for other in [
        halograph.train((edges, indexed), **options),
        halograph.train(
            {"edges": edges.sample(frac=1, random_state=0), "nodes": indexed.rename_axis(None)},
            **options,
        ),
        halograph.train(edges, nodes=nodes.set_index("account", drop=False), **options),
        halograph.train(
            edges="edges.csv", nodes=nodes.set_axis(range(240, 0, -1)), out="run", **options
        ),
    ]:
        pd.testing.assert_frame_equal(other.table(), table)
    later = run.table((edges, nodes.drop(columns="risk")[::-1]))
    assert list(later.prediction) == list(table.prediction[::-1])


@pytest.mark.parametrize("labels", [[30, -4, 7], [True, False, True], ["007", "7", "1"]], ids=str)
def test_ids_and_labels_come_back_in_their_own_types(graph, labels):
    order = np.random.default_rng(0).permutation(240)
    wide = list(np.tile(graph["x"], 300))
    nodes = pd.DataFrame({"vector": wide, "label": np.array(labels)[graph["y"]]}).iloc[order]
    table = halograph.train(
        (pd.DataFrame(graph["edge_index"].T), nodes), epochs=10, lr=0.001
    ).table()
    assert_array_equal(table.id, order, strict=True)
    assert (table.prediction == nodes.label.to_numpy()).mean() > 0.9


def test_the_cache_lets_go_of_tables_that_are_gone(tables):
    for _ in range(3):
        halograph.train(tables, epochs=0, label="risk")
    assert len([entry for entry in Path("cache").glob("import-*") if entry.is_dir()]) == 1


def test_a_fault_in_a_table_names_it(tables):
    edges, nodes = tables
    with pytest.raises(ValueError, match="^edges row .* is not in nodes, whose"):
        halograph.train((edges, nodes[1:]), label="risk")
    with pytest.raises(TypeError, match="Series"):
        halograph.train(tables, label=nodes.risk)


def test_what_pandas_knows_of_a_table_is_not_guessed_again(graph, capsys):
    x, y = graph["x"], graph["y"]
    nodes = pd.DataFrame(x).assign(
        zip=pd.Categorical(np.array([10001, 94110, 60601])[y]),
        code=np.array(["01001", "94110", "2"])[y],
        note=np.array(["a\rb", "c\n", "d"])[y],
        pair=[tuple(row[:2]) for row in x],
        tensor=pd.Series(list(torch.from_numpy(x))),
        wait=pd.to_timedelta(x[:, 0], "D"),
    )
    nodes[5] = y + 0.5
    nodes.index = pd.Index(np.arange(240, dtype=np.float32) + 10**6, name="id")
    edges = pd.DataFrame(graph["edge_index"].T + 10**6).astype(np.float32)
    ids = {"train_ids": range(10**6, 10**6 + 90), "test_ids": nodes.index[200:].to_series()}
    run = halograph.train((edges, nodes), label=5, task="classes", epochs=20, verbose=True, **ids)
    # Five numbers, three kinds of three, two and five numbers, and a time.
    assert "240 nodes" in (printed := capsys.readouterr().out) and "22 features" in printed
    assert (run.predict() == y + 0.5).mean() > 0.9


def test_a_column_that_may_be_mistaken_for_the_ids_is_refused(graph):
    nodes = pd.DataFrame({"rank": np.arange(240)[::-1], "label": graph["y"]})
    tables = pd.DataFrame(graph["edge_index"].T), nodes
    with pytest.raises(ValueError, match="id=rank.*id=none"):
        halograph.train(tables, epochs=0)
    assert list(halograph.train(tables, id=None, epochs=0).table().id) == list(range(240))


def test_a_saved_run_keeps_no_value_that_it_ignores(tables):
    edges, nodes = tables
    personal = nodes.assign(
        name="secret" + nodes.risk,
        email=[f"secret{row}@example.org" for row in range(240)],
        home=[{"street": "secret road", "number": row} for row in range(240)],
    )
    options = {"label": "risk", "epochs": 2}
    run = halograph.train(
        (edges.assign(memo="secret"), personal), ignore=["name", "home"], **options
    )
    run.save("saved")
    files = [file for file in Path("saved").rglob("*") if file.is_file()]
    assert Path("saved/data.own/nodes.arrows") in files
    assert not [file for file in files if b"secret" in file.read_bytes()]
    assert_array_equal(
        halograph.load("saved").logits(), halograph.train(tables, **options).logits()
    )
    assert len(halograph.train(out="saved", resume=True, epochs=3).metrics) == 3


def test_a_search_keeps_the_columns_of_edges_that_it_reads_and_no_others(graph, with_defaults):
    edges = pd.DataFrame(graph["edge_index"].T, columns=["source", "target"])
    edges = edges.assign(amount=np.arange(900) % 7, memo="private" + edges.source.astype(str))
    nodes = pd.DataFrame({"id": range(240), "size": graph["x"][:, 0], "label": graph["y"]})
    settings = {"ignore": "memo", "effort": "quick", "epochs": 3}
    halograph.train((edges, nodes), out="run", callback=lambda e: e["candidate"] == 1, **settings)
    assert not any(b"private" in file.read_bytes() for file in Path("run/data.own").iterdir())
    resumed = halograph.train(out="run", resume=True)
    assert_array_equal(resumed.logits(), halograph.train((edges, nodes), **settings).logits())
