import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from halograph import History


@pytest.mark.parametrize("folder", [None, "."])
@pytest.mark.parametrize(("dtype", "error"), [("f32", 0), ("bf16", 2**-8), ("int8", 1 / 127)])
def test_a_history_does_what_an_array_does(dtype, error, folder):
    random, expected = np.random.default_rng(0), np.zeros((50, 7), np.float32)
    history = History(50, 7, dtype=dtype, folder=folder)
    for count in [0, 1, 20, 80]:
        ids, rows = random.integers(50, size=count), random.uniform(-1, 1, (7, count)).T
        history.push(rows, ids)
        expected[ids] = rows
        assert_allclose(history.pull(ids[::-1]), expected[ids[::-1]], atol=error, rtol=0)
    assert_allclose(copy.deepcopy(history).pull(), expected, atol=error, rtol=0)
    assert (history.pull() != expected).any() == (dtype != "f32")
    history.reset()
    assert not history.pull().any()


def test_a_wrong_call_changes_nothing():
    history = History(3, 2)
    history.push(np.ones((3, 2)))
    for rows, ids, error in [
        (np.zeros((2, 2)), [0, 3], IndexError),
        (np.zeros((1, 2)), [-(2**32)], IndexError),
        (np.zeros((1, 3)), [0], ValueError),
        (np.zeros((1, 2)), [0.5], ValueError),
        (np.zeros((3, 2)), [True, False, True], ValueError),
        ([["a", "b"]], [0], TypeError),
    ]:
        with pytest.raises(error):
            history.push(rows, ids)
    assert_array_equal(history.pull(), np.ones((3, 2)))
    for shape in [(-1, 2), (2**32, 2), (2, 0), (2, 2**62)]:
        with pytest.raises(ValueError):
            History(*shape)
    with pytest.raises(RuntimeError, match="memory"):
        History(2**31, 2**14)
