"""Opens a model file as an estimator."""

from __future__ import annotations

from typing import Any

from streamlearn.contracts import Loss, Mirror
from streamlearn.estimators.classifier import SMDClassifier
from streamlearn.estimators.regressor import SMDRegressor
from streamlearn.model.settings import derive_specs
from streamlearn.registry import installed_registry
from streamlearn.store import ModelFile
from streamlearn.store.atomic import StrPath


def load(
    path: StrPath,
    *,
    loss: str | Loss | None = None,
    mirror: str | Mirror | None = None,
    derive: Any = None,
) -> Any:
    """Open a model that `save` or `--save` wrote, to predict or to go on learning.

    It gives an `SMDRegressor`, an `SMDClassifier` or an `SMDBandit`. It runs no code from the file.

    Parameters
    ----------
    path
        The model's file.
    loss, mirror, derive
        A file holds no code, so if the model was built from a `Loss`, a `Mirror` or a `Deriver`
        object, give that object again. A model that was built from specs needs none of these.

    Raises
    ------
    DataError
        If the file is damaged, is not a model, or comes from a newer streamlearn.
    PluginError
        If the model needs a plugin that is not installed.
    """
    file = ModelFile(path)
    settings = file.settings(
        installed_registry(),
        loss=loss,
        mirror=mirror,
        **({"derive": derive_specs(derive)} if derive else {}),
    )
    if settings.is_bandit:
        from streamlearn.estimators.bandit import SMDBandit

        return SMDBandit._holding(file.model(settings))
    model = (SMDClassifier if file.task == "binary" else SMDRegressor)(**settings.options)
    model._model = file.model(settings)
    return model
