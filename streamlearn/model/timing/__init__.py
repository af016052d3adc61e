"""The Python half of the time stage and the level: their checkpoints, and what they show."""

from streamlearn.model.timing.checkpoints import start, tend

__all__ = ["start", "tend"]
