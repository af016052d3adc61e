"""The checks that put a plugin to work in a real model."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from streamlearn.array_types import Floats
from streamlearn.checks.results import CheckOptions, Inapplicable, Refuted, shown
from streamlearn.contracts import Block, Categories, Loss, Mirror, Task
from streamlearn.engine import why_slow
from streamlearn.model import Model, Settings, feeding
from streamlearn.registry import installed_registry
from streamlearn.scoring import Ledger
from streamlearn.store import ModelFile, save_model

# A map and losses to pair with the plugin being checked, since the host may name no plugin.
PLAIN_MIRROR = Mirror(norm="each")
PLAIN_LOSSES: dict[Task, Loss] = {
    "regression": Loss(value=lambda y, p: abs(y - p), gradient=lambda y, p: 1.0 if p > y else -1.0),
    "binary": Loss(
        value=lambda y, p: max(1.0 - y * p, 0.0),
        gradient=lambda y, p: -y if y * p < 1.0 else 0.0,
        task="binary",
    ),
}
_ROWS = 300


def require_compiled(plugin: Loss | Mirror, options: CheckOptions) -> None:
    if (reason := why_slow(plugin)) is not None:
        verdict = Inapplicable if options.allow_slow else Refuted
        raise verdict(f"{reason} It runs in Python instead, many times slower.")


def nothing_to_compile(probe: object) -> str:
    raise Inapplicable("Only losses and maps are compiled.")


def resumes(task: Task, targets: Floats | None = None, **plugins: Any) -> str:
    """Check that saving halfway through some made-up rows changes no prediction."""
    rows, half = _rows(task, targets), _ROWS // 2
    return require_same_after_saving([rows], [rows[:half]], [rows[half:]], **plugins)


def require_same_after_saving(
    whole: Iterable[Block], before: Iterable[Block], after: Iterable[Block], **plugins: Any
) -> str:
    """Check that a model saved between `before` and `after` predicts as one that learns `whole`.

    `plugins` are the model's `loss`, `mirror` and perhaps `step`, as specs or objects.
    """
    registry = installed_registry()
    expected = predictions(Model(Settings.resolve(registry, **plugins)), whole)
    model = Model(Settings.resolve(registry, **plugins))
    early = predictions(model, before)
    with scratch_file() as path:
        save_model(path, model)
        file = ModelFile(path)
        objects = {k: v for k, v in plugins.items() if isinstance(v, Loss | Mirror | list)}
        model = file.model(file.settings(registry, **objects))
    found = np.concatenate([early, predictions(model, after)])
    saved = f"saved after row {len(early):,}"
    if len(found) != len(expected):
        raise Refuted(f"A run that was {saved} had {len(found):,} rows, not {len(expected):,}.")
    if not np.isfinite([model.learner.intercept, *model.learner.coefficients().weights]).all():
        raise Refuted(f"After {len(found):,} ordinary rows the weights are not finite.")
    for row in np.flatnonzero(~np.isclose(found, expected, 1e-9, 0.0, equal_nan=True))[:1]:
        raise Refuted(
            f"Row {row + 1:,} was predicted as {shown(expected[row], 12)} in one run, and as "
            f"{shown(found[row], 12)} in a run that was {saved}. Does the plugin keep state, or "
            "draw random numbers without a seed?"
        )
    return f"A model {saved} of {len(found):,} ends as one that never stopped."


def predictions(model: Model, blocks: Iterable[Block]) -> Floats:
    parts = [np.empty(0)]
    for block in blocks:
        feeding.take(
            model, Ledger().screen(block)[0], lambda answers: parts.append(answers.predictions)
        )
    return np.concatenate(parts)


@contextlib.contextmanager
def scratch_file() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder) / "model.sl"


def _rows(task: Task, targets: Floats | None) -> Block:
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (_ROWS, 3))
    y = X @ [0.5, -0.3, 0.2] + random.uniform(-0.1, 0.1, _ROWS)
    if targets is not None:
        y = np.sort(targets)[y.argsort().argsort() * len(targets) // _ROWS]
    return Block(
        numbers=X,
        names=["a", "b", "c"],
        categories={"group": Categories(random.integers(3, size=_ROWS), ["u", "v", "w"])},
        target=Categories((y > 0).astype(int), ["-1", "1"]) if task == "binary" else y,
    )
