"""halograph's partitioner, batches and histories for layers in PyTorch, under PyGAS's names."""

try:
    import torch_geometric  # noqa: F401
except ModuleNotFoundError as error:
    error.add_note("halograph.torch needs: pip install torch torch_geometric")
    raise

from . import data, models
from ._adjacency import dropout, gcn_norm
from ._partition import ToSparseTensor, metis, permute
from .data import get_data
from .history import History
from .loader import EvalSubgraphLoader, SubgraphLoader
from .models.base import ScalableGNN
from .utils import compute_micro_f1, gen_masks

__all__ = [
    "EvalSubgraphLoader",
    "History",
    "ScalableGNN",
    "SubgraphLoader",
    "ToSparseTensor",
    "compute_micro_f1",
    "data",
    "dropout",
    "gcn_norm",
    "gen_masks",
    "get_data",
    "metis",
    "models",
    "permute",
]
