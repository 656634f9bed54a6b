"""Databases in memory give what the same tables give in files."""

import datetime as dt
import pickle
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from numpy.testing import assert_array_equal
from torch_geometric.data import HeteroData
from torch_geometric.transforms import ToUndirected

import halograph

SMALL = {"num_layers": 1, "hidden_channels": 16, "epochs": 10}
SPEND = {"ask": "sum(orders.total)", "for_": "customers", "within": dt.timedelta(days=30)}


@pytest.fixture
def shop():
    random = np.random.default_rng(0)
    customers = pd.DataFrame({"id": range(80), "age": random.integers(18, 80, 80)})
    customers["phone"] = [f"secret {number}" for number in range(80)]
    orders = pd.DataFrame({"id": range(900), "customer_id": random.integers(80, size=900)})
    orders["placed_at"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(
        random.integers(400, size=900), "D"
    )
    orders["total"] = random.gamma(2, 20, 900).round(2)
    return {"customers": customers, "orders": orders}


@pytest.fixture
def questions():
    times = pd.date_range("2024-03-01", periods=8, freq="MS")
    table = pd.DataFrame({"customer_id": np.tile(range(80), 8), "time": times.repeat(80)})
    return table.assign(label=table.customer_id % 2 == 0)


def saved(tables):
    with sqlite3.connect("shop.sqlite") as file:
        for name, table in tables.items():
            table.to_sql(name, file, index=False)
    return "shop.sqlite"


def test_a_dict_of_tables_gives_the_answers_of_its_file(shop):
    theirs = halograph.train(saved(shop), **SPEND, **SMALL).table()
    mixed = {**shop, "orders": pl.from_pandas(shop["orders"])}
    for tables in [shop, mixed]:
        pd.testing.assert_frame_equal(halograph.train(tables, **SPEND, **SMALL).table(), theirs)
    assert (
        list(theirs.id) == list(range(80)) and (theirs.time == shop["orders"].placed_at.max()).all()
    )


@pytest.mark.parametrize("in_file", [False, True])
def test_questions_in_memory_stay_with_a_run_that_moves(shop, questions, in_file):
    data = saved(shop) if in_file else shop
    whole = halograph.train(data, questions=questions, **SMALL)
    halograph.train(data, questions=questions, out="run", **{**SMALL, "epochs": 4})
    shutil.move("run", "moved")
    run = halograph.train(out="moved", resume=True, epochs=10)
    for other in [run.logits(), run.logits(shop), pickle.loads(pickle.dumps(whole)).logits()]:
        assert_array_equal(other, whole.logits())
    assert_array_equal(run.table().time, questions.time)
    assert_array_equal(run.logits(questions=questions[:100:-1]), whole.logits()[:100:-1])
    assert_array_equal(run.logits(at=dt.date(2024, 3, 1)), whole.logits()[:80])


def test_what_a_run_ignores_is_not_kept_in_it(shop):
    notes = pd.DataFrame({"customer_id": range(80), "text": "secret"})
    ignore = ["customers.phone", "notes"]
    run = halograph.train({**shop, "notes": notes}, ignore=ignore, out="run", **SPEND, **SMALL)
    files = list(Path("run/data.own").iterdir())
    assert len(files) == 3 and not any(b"secret" in file.read_bytes() for file in files)
    assert_array_equal(run.logits(), run.logits(shop))


def test_mistakes_are_named_without_a_password(shop):
    with pytest.raises(ValueError, match="cannot name a table"):
        halograph.train({**shop, "../x": shop["orders"]}, **SPEND)
    with pytest.raises(TypeError, match="x must be a table"):
        halograph.train({**shop, "x": [1]}, **SPEND)
    with pytest.raises(ValueError, match="postgresql://me@/shop") as raised:
        halograph.train(f"postgresql://me:hunter2@/shop?host={Path.cwd()}", **SPEND)
    assert "hunter2" not in str(raised.value)


def papers():
    """A paper's class is its writer's, and not its reviewer's. Its own features are noise."""
    random, data = torch.Generator().manual_seed(0), HeteroData()
    field = torch.arange(300) % 3
    writer, reviewer = torch.randint(300, (2, 900), generator=random)
    data["paper"].x, data["paper"].y = torch.randn(900, 2, generator=random), field[writer]
    for at, role in enumerate(["train", "val", "test"]):
        data["paper"][f"{role}_mask"] = torch.arange(900) % 3 == at
    data["person"].x = torch.eye(3)[field]
    data["person", "writes", "paper"].edge_index = torch.stack([writer, torch.arange(900)])
    data["person", "reviews", "paper"].edge_index = torch.stack([reviewer, torch.arange(900)])
    return data


def test_hetero_data_keeps_its_relations_its_masks_and_its_order():
    data = papers()
    run = halograph.train(data, num_layers=1, epochs=60)
    assert run.test > 0.95 and run.settings["model"] == "relational"
    right = run.predict() == data["paper"].y.numpy()
    assert right[data["paper"].test_mask].mean() == pytest.approx(run.test)
    assert_array_equal(run.logits(data), run.logits())
    undirected = halograph.train(ToUndirected()(data), num_layers=1, epochs=60)
    assert_array_equal(undirected.logits(), run.logits())


def test_the_time_of_hetero_data_keeps_later_nodes_out():
    data = papers()
    data["paper"].time = 1990 + torch.arange(900) % 3 * 10 + torch.arange(900) % 7
    data["paper", "cites", "paper"].edge_index = torch.stack(
        [torch.arange(900), torch.arange(900).roll(1)]
    )
    run = halograph.train(data, num_layers=3, epochs=3)
    data["paper"].x[data["paper"].test_mask] += 5
    differs = (run.logits(data) != run.logits()).any(axis=1)
    assert_array_equal(differs, data["paper"].test_mask)
