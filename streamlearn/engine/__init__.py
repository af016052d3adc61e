"""The compiled loops. They know features by number, and name no loss or mirror map."""

from streamlearn.engine.auto_memory import Takeover
from streamlearn.engine.compiled_loss import CompiledLoss
from streamlearn.engine.engine import Engine, check_step
from streamlearn.engine.loop import Loop
from streamlearn.engine.rows import Asking, Rows, StoppedError
from streamlearn.engine.slow_path import why_slow

__all__ = [
    "Asking",
    "CompiledLoss",
    "Engine",
    "Loop",
    "Rows",
    "StoppedError",
    "Takeover",
    "check_step",
    "why_slow",
]
