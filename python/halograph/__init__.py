"""Trains graph neural networks on graphs larger than memory.

    run = halograph.train("demo", model="gcn", epochs=100)
    run.test, run.predict(), run.embeddings()

For layers of your own in PyTorch, see `halograph.torch`.
"""

from . import _native
from ._collector import BatchCollector
from ._history import History
from ._partition import partition
from ._rnn import GRU, LSTM, RNN, GRUCell, LSTMCell, RNNCell
from ._run import Run, load
from ._train import train

__version__ = _native.VERSION
__all__ = [
    "GRU",
    "LSTM",
    "RNN",
    "BatchCollector",
    "GRUCell",
    "History",
    "LSTMCell",
    "RNNCell",
    "Run",
    "load",
    "partition",
    "train",
]
