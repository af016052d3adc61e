"""What a plugin hands over."""

from streamlearn.contracts.block import Block, Fault
from streamlearn.contracts.deriver import Deriver, Removed, Table
from streamlearn.contracts.geometry import Geometry
from streamlearn.contracts.law import Law
from streamlearn.contracts.loss import Loss, Task
from streamlearn.contracts.mirror import Mirror
from streamlearn.contracts.parts import Categories, SparseRows
from streamlearn.contracts.solver import Fit, Problem, Solver
from streamlearn.contracts.source import Request, Source, Stream
from streamlearn.contracts.texts import Texts
from streamlearn.schema.texts import is_missing

__all__ = [
    "Block",
    "Categories",
    "Deriver",
    "Fault",
    "Fit",
    "Geometry",
    "Law",
    "Loss",
    "Mirror",
    "Problem",
    "Removed",
    "Request",
    "Solver",
    "Source",
    "SparseRows",
    "Stream",
    "Table",
    "Task",
    "Texts",
    "is_missing",
]
