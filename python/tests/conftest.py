"""The tests in plain/ need only NumPy, and those in extras/ also pandas, PyTorch and PyG."""

import functools
import os
from pathlib import Path

import numpy as np
import pytest

import halograph


@pytest.fixture(autouse=True)
def sandbox(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HALOGRAPH_CACHE", str(tmp_path / "cache"))
    # No test downloads anything.
    monkeypatch.setenv("HALOGRAPH_MIRROR", "no address")


@pytest.fixture(autouse=True)
def one_model(request, monkeypatch):
    """Where a test names no model, it trains one GCN, unless it asks for `with_defaults`."""
    if "with_defaults" not in request.fixturenames:
        # Any setting under Model turns `auto` off, and this one changes nothing else.
        monkeypatch.setattr(halograph, "train", functools.partial(halograph.train, members=None))


@pytest.fixture
def with_defaults():
    """`model="auto"` stays the default, as for a user."""


@pytest.fixture
def graph():
    """Three communities of 80 nodes, whose features tell them only with noise."""
    random, y = np.random.default_rng(0), np.arange(240) % 3
    sources = random.integers(240, size=900)
    targets = (sources + 3 * random.integers(1, 80, size=900) + (random.random(900) < 0.05)) % 240
    x = (np.eye(5)[y] + random.normal(size=(240, 5)) / 2).astype(np.float32)
    return {"edge_index": np.stack([sources, targets]), "x": x, "y": y}


@pytest.fixture
def real_data():
    root = Path(os.environ.get("HALOGRAPH_TEST_DATA", "none"))
    if not (root / "cora").exists():
        pytest.skip("HALOGRAPH_TEST_DATA has no cora")
    return root
