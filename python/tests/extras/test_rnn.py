import pickle

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from torch.utils._pytree import tree_leaves, tree_map

import halograph

CASES = [
    ("RNN", (3, 5, 2, "relu"), {"batch_first": True, "dropout": 0.5}),
    ("GRU", (3, 5), {"bidirectional": True, "bias": False}),
    ("LSTM", (3, 5), {"num_layers": 2, "proj_size": 2, "bidirectional": True}),
    ("RNNCell", (3, 5, False, "relu"), {}),
    ("GRUCell", (), {"input_size": 3, "hidden_size": 5}),
    ("LSTMCell", (3, 5), {}),
]


def pair(name, args, kwargs):
    torch.manual_seed(0)
    ours, theirs = (getattr(side, name)(*args, **kwargs) for side in (halograph, torch.nn))
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs.eval().requires_grad_(False)


def assert_same(ours, theirs):
    torch.testing.assert_close(tree_map(torch.from_numpy, ours), theirs)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_numbers_states_and_tensors_are_pytorchs(case):
    ours, theirs = pair(*case)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    assert_same(ours.state_dict(), dict(theirs.state_dict()))
    is_cell = "Cell" in case[0]
    for shape in [(6, 4, 3)[is_cell:], (6, 3)[is_cell:]]:
        x = torch.randn(shape)
        assert_same(ours(x.double().numpy()), first := theirs(x))
        state = first if is_cell else first[1]
        again = pickle.loads(pickle.dumps(ours))(input=x.numpy(), hx=tree_map(np.asarray, state))
        assert_same(again, theirs(x, state))


@pytest.mark.parametrize("case", CASES[:3], ids=lambda case: case[0])
def test_lengths_end_each_sequence_as_packing_does(case):
    (ours, theirs), x, lengths = pair(*case), torch.randn(4, 4, 3), [2, 3, 1, 3]
    packed, state = theirs(pack_padded_sequence(x, lengths, theirs.batch_first, False))
    assert_same(
        ours(x, lengths=lengths),
        (pad_packed_sequence(packed, theirs.batch_first, total_length=4)[0], state),
    )


def test_a_long_call_gives_the_same_from_its_own_thread():
    (ours, theirs), x = pair("GRU", (64, 64), {}), torch.randn(64, 64, 64)
    assert_same(ours(x), theirs(x))


def test_wrong_arguments_are_refused_and_change_nothing():
    layer, x = halograph.LSTM(3, 5, seed=1), np.zeros((2, 1, 3))
    before = layer.state_dict()
    for call, error, cause in [
        (lambda: layer(np.zeros((2, 1, 4))), ValueError, "4"),
        (lambda: layer(np.float32(1)), ValueError, "axes"),
        (lambda: layer(x, np.zeros((1, 1, 5))), TypeError, "pair"),
        (lambda: layer(x, lengths=[3]), ValueError, "at most 2"),
        (lambda: layer.load_state_dict({"bias_ih_l0": np.zeros(20)}), ValueError, "weight_ih_l0"),
        (lambda: halograph.GRU(3, 5, proj_size=2), ValueError, "only an LSTM"),
        (lambda: halograph.RNN(3, -5), ValueError, "hidden_size"),
        (lambda: halograph.RNNCell(3, 5, nonlinearity="elu"), ValueError, "elu"),
    ]:
        with pytest.raises(error, match=cause):
            call()
    np.testing.assert_equal(layer.state_dict(), before)
    layer.load_state_dict({"bias_ih_l0": np.zeros(20), "other": 1}, strict=False)
    assert [tensor.any() for tensor in tree_leaves(layer.state_dict())] == [True, True, False, True]
