"""PyGAS's models, with its arguments and tensor names. docs/models.md has their formulas.

Each has `reg_modules` and `nonreg_modules`, the two groups of weight decay. Further arguments are
those of `ScalableGNN`.
"""

from .appnp import APPNP
from .base import ScalableGNN
from .gat import GAT
from .gcn import GCN
from .gcn2 import GCN2
from .pna import PNA
from .pna_jk import PNA_JK

__all__ = ["APPNP", "GAT", "GCN", "GCN2", "PNA", "PNA_JK", "ScalableGNN"]
