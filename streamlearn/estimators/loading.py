"""Opens a model file as an estimator."""

from __future__ import annotations

from streamlearn.contracts import Loss, Mirror
from streamlearn.estimators.classifier import SMDClassifier
from streamlearn.estimators.regressor import SMDRegressor
from streamlearn.registry import installed_registry
from streamlearn.store import ModelFile
from streamlearn.store.atomic import StrPath


def load(
    path: StrPath, *, loss: str | Loss | None = None, mirror: str | Mirror | None = None
) -> SMDRegressor | SMDClassifier:
    """Open a model that `save` or `--save` wrote, to predict or to go on learning.

    Opening a file runs no code from it.

    Parameters
    ----------
    loss, mirror
        Needed only if the model was built from such an object, and not from a spec.
    """
    file = ModelFile(path)
    settings = file.settings(installed_registry(), loss=loss, mirror=mirror)
    model = (SMDClassifier if file.task == "binary" else SMDRegressor)(**settings.options)
    model._model = file.model(settings)
    return model
