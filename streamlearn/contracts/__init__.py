"""What a plugin hands over."""

from streamlearn.contracts.block import Block, Categories, Fault, SparseRows, is_missing
from streamlearn.contracts.loss import Loss, Task
from streamlearn.contracts.mirror import Mirror
from streamlearn.contracts.source import Request, Source, Stream

__all__ = [
    "Block",
    "Categories",
    "Fault",
    "Loss",
    "Mirror",
    "Request",
    "Source",
    "SparseRows",
    "Stream",
    "Task",
    "is_missing",
]
