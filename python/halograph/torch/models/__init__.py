"""PyGAS's models, with its arguments and tensor names. docs/models.md has their formulas.

Each has `reg_modules` and `nonreg_modules`, the two groups of weight decay. Further arguments are
those of `ScalableGNN`.
"""

from .._scalable import ScalableGNN
from ._appnp import APPNP
from ._gat import GAT
from ._gcn import GCN
from ._gcn2 import GCN2
from ._pna import PNA, PNA_JK

__all__ = ["APPNP", "GAT", "GCN", "GCN2", "PNA", "PNA_JK", "ScalableGNN"]
