"""Rows that count for one answer give what the whole tables give with them added."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import halograph

SMALL = {"hidden_channels": 16, "epochs": 5}
NEW = [{"id": "new", "age": np.int64(31), "opened": pd.Timestamp("2024-03-05"), "plan": None}]
EDGES = [{"payer": "new", "payee": "a7"}, {"payer": "a9", "payee": "new"}]


@pytest.fixture(scope="module")
def trained():
    random = np.random.default_rng(0)
    ids = np.array([f"a{at}" for at in range(90)])
    nodes = pd.DataFrame({"id": ids, "age": random.integers(18, 80, 90)})
    nodes["opened"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(
        random.integers(300, size=90), "D"
    )
    nodes["plan"] = random.choice(["free", "plus"], 90)
    nodes["risk"] = np.where(nodes["age"] > 50, "high", "low")
    edges = pd.DataFrame(ids[random.integers(90, size=(270, 2))], columns=["payer", "payee"])
    edges["payer"] = ids.repeat(3)
    return halograph.train((edges, nodes), label="risk", model="gcn", **SMALL), edges, nodes


@pytest.mark.parametrize("form", [list, pd.DataFrame, pl.DataFrame])
def test_new_rows_get_the_answer_of_the_whole_tables(trained, form):
    run, edges, nodes = trained
    added = [
        pd.concat([old, pd.DataFrame(new)], ignore_index=True)
        for old, new in [(edges, EDGES), (nodes, NEW)]
    ]
    whole = run.table(tuple(added)).set_index("id")
    rows = {"nodes": form(NEW), "edges": form(EDGES)}
    assert run.predict(**rows).tolist() == [whole.loc["new", "prediction"]]
    asked = run.table(ids=["a7", "new"], **rows).set_index("id").drop(columns="split")
    pd.testing.assert_frame_equal(asked, whole.loc[["a7", "new"], asked.columns], atol=1e-4)
    assert asked.loc["a7", "probability"] != run.table(ids=["a7"])["probability"][0]


def test_whole_tables_that_lack_a_node_are_not_taken_for_new_rows(trained):
    run, edges, nodes = trained
    with pytest.raises(ValueError, match="is not in"):
        run.predict(nodes=nodes[nodes["id"] != edges["payer"][0]], edges=edges)


def test_a_wrong_row_is_named(trained):
    run = trained[0]
    with pytest.raises(ValueError, match=r"nodes\[0\].age"):
        run.predict(nodes=[{"id": "new", "age": "old"}])
    with pytest.warns(UserWarning, match=r"nodes\[0\].plan") as told:
        run.predict(nodes=[{"id": "new", "plan": "gold"}])
    assert told[0].filename == __file__


def test_a_new_user_gets_recommendations():
    random = np.random.default_rng(0)
    visits = pd.DataFrame(random.integers(40, size=(300, 2)), columns=["user_id", "place_id"])
    run = halograph.train(visits, task="link", model="lightgcn", **SMALL)
    new = [{"user_id": 99, "place_id": 3}, {"user_id": 99, "place_id": 5}]
    whole = run.top(4, pd.concat([visits, pd.DataFrame(new)], ignore_index=True), sources=[99])
    pd.testing.assert_frame_equal(run.top(4, edges=new), whole, atol=1e-4)
