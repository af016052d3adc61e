"""The compiled loops. They know features by number, and name no loss or mirror map."""

from streamlearn.engine.compiled_loss import CompiledLoss
from streamlearn.engine.handle import Engine, Readout, Rows, StoppedError

__all__ = ["CompiledLoss", "Engine", "Readout", "Rows", "StoppedError"]
