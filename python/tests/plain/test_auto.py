import numpy as np
import pytest

import halograph

pytestmark = pytest.mark.usefixtures("with_defaults")


def test_edge_attr_is_a_feature_in_either_memory_order():
    random = np.random.default_rng(0)
    edge_index = np.stack([np.arange(1800) // 3, random.integers(600, size=1800)])
    edge_attr = random.normal(size=(1800, 2))
    y = (edge_attr[:, 1].reshape(600, 3).max(1) > 1).astype(int)
    data = {"edge_index": edge_index, "x": random.normal(size=(600, 3)), "y": y}
    run = halograph.train(data | {"edge_attr": edge_attr}, effort="quick", epochs=30)
    assert run.test > 0.97 and run.baselines["without_edges"]["test"] < 0.7
    assert run.baselines["constant"] == {"val": 0.5, "test": 0.5}
    assert {epoch["candidate"] for epoch in run.metrics} == {0, 1, 2}
    assert (run.logits(data | {"edge_attr": np.asfortranarray(edge_attr)}) == run.logits()).all()
    with pytest.raises(ValueError, match="from its edges"):
        run.logits(data)


def test_a_search_that_is_stopped_keeps_its_best_candidate_and_resumes(graph):
    settings = {"effort": "quick", "epochs": 10}
    whole = halograph.train(graph, **settings)
    stopped = halograph.train(graph, out="run", callback=lambda e: e["candidate"] == 1, **settings)
    assert len(stopped.metrics) == 11 and halograph.load("run").val == stopped.val
    assert stopped.predict().shape == (240,)
    assert (halograph.train(out="run", resume=True).logits() == whole.logits()).all()
