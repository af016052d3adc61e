"""The Python half of the time stage and the level: their checkpoints, and what they show."""

from streamlearn.model.timing.checkpoints import start, start_afresh, tend

__all__ = ["start", "start_afresh", "tend"]
