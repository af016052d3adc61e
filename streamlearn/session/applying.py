"""Opens a saved model for the commands that apply it and learn nothing."""

from __future__ import annotations

from streamlearn.errors import UsageError
from streamlearn.model import Model
from streamlearn.registry import installed_registry
from streamlearn.session.session import Session
from streamlearn.store import ModelFile


def open_frozen(path: str) -> Model:
    """Open a model to answer rows. It forgets any outputs or pass that a run left unfinished."""
    file = ModelFile(path)
    model = file.model(file.settings(installed_registry()))
    model.history.outputs.clear()
    model.history.unfinished = None
    model.freeze()
    return model


def require_read_only(session: Session) -> None:
    """Refuse a source that writes answers back, where they would mix with a learner's."""
    if session.first.answer:
        raise UsageError(
            "Only `run` writes predictions back to a source. Leave that option out of --source."
        )
