import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from halograph import BatchCollector


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "i4", "i8", "f2", "f4"])
def test_samples_land_in_the_slot_that_was_free_longest(dtype):
    collector, samples = (
        BatchCollector([3, 2, 3], dtype),
        np.arange(30).reshape(5, 2, 3).astype(dtype),
    )
    view = collector.get()
    assert collector.collect_id(samples[:1], 1) == 1
    assert collector.collect(np.asfortranarray(samples[1])) == 0
    assert (
        collector.collect_by_ctypes(samples[2].ctypes.data_as(ctypes.c_void_p), samples[2].nbytes)
        == 2
    )
    with pytest.warns(UserWarning, match="full"):
        assert collector.collect(samples[3]) == -1
    copy = collector.to_numpy()
    collector.free([2, 0])
    assert [collector.collect(samples[3].tolist()), collector.collect(samples[4])] == [2, 0]
    del collector
    assert_array_equal(copy, samples[[1, 0, 2]], strict=True)
    assert_array_equal(view, samples[[4, 0, 3]], strict=True)
    assert view.flags.aligned and not view.flags.writeable


def test_a_refusal_costs_no_slot():
    collector, sample = BatchCollector([2, 4]), np.ones(4, np.float32)
    collector.collect(sample)
    for call, error, cause in [
        (lambda: collector.collect(np.ones(4)), TypeError, "float32, but got float64"),
        (lambda: collector.collect(sample.reshape(2, 2)), ValueError, r"shape \(4,\)"),
        (lambda: collector.collect_id(sample, 0), ValueError, "taken"),
        (lambda: collector.collect_id(sample, 2), IndexError, "from 0 to 1"),
        (lambda: collector.free([0, -1]), IndexError, "-1"),
        (lambda: collector.collect_by_ctypes(None, 16), ValueError, "null"),
        (lambda: collector.collect_by_ctypes(sample.ctypes.data, 12), ValueError, "16 bytes"),
        (lambda: collector.collect_by_ctypes((ctypes.c_float * 3)(), 16), ValueError, "only 12"),
        (lambda: BatchCollector([2, 4], np.float64), TypeError, "float64"),
        (lambda: BatchCollector([2**40, 2**20]), ValueError, "slots"),
    ]:
        with pytest.raises(error, match=cause):
            call()
    assert collector.taken() == [0]
    with pytest.warns(UserWarning, match=r"\[1, 0\] are free already"):
        collector.free([1, 0, 0])
    assert [collector.collect(sample), collector.collect(sample)] == [1, 0]


def test_threads_fill_the_callers_buffer():
    buffer = np.zeros((64, 5000), np.int32)
    collector = BatchCollector(buffer.shape, buffer=buffer)
    with ThreadPoolExecutor(8) as threads:
        slots = list(
            threads.map(lambda n: collector.collect(np.full(5000, n, np.int32)), range(64))
        )
    assert_array_equal(buffer[slots], np.arange(64)[:, None].repeat(5000, 1))
    collector.collect_id(buffer[slots[9]], 0, overwrite=True)
    assert (buffer[0] == 9).all() and np.shares_memory(collector.get(), buffer)
    for wrong in (buffer[:, ::2], buffer[:8], collector.get()):
        with pytest.raises(ValueError, match="buffer must"):
            BatchCollector(buffer.shape, buffer=wrong)
