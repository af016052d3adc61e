"""Runs the `streamlearn` command in this process, and scores the predictions that it prints."""

from __future__ import annotations

import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner

from streamlearn_cli import main


def invoke(*arguments: object) -> str:
    """Return what the command writes to standard output. Raise if it fails."""
    words = [str(argument) for argument in arguments]
    result = CliRunner(catch_exceptions=False).invoke(main, words)
    if result.exit_code:
        raise RuntimeError(f"`streamlearn {' '.join(words)}` failed:\n{result.stderr}")
    return result.stdout


def predictions(*arguments: object) -> pd.DataFrame:
    """Run a command that prints predictions, and return them as a frame."""
    return pd.read_csv(io.StringIO(invoke(*arguments)))


def one_pass(*arguments: object) -> pd.DataFrame:
    """Learn a file in its own order, and return each row's prediction from before it was learnt."""
    with tempfile.TemporaryDirectory() as scratch:
        # On standard output, a label that comes after the header would get no column.
        path = Path(scratch, "predictions.csv")
        invoke("run", *arguments, "--no-shuffle", "--predictions", path)
        return pd.read_csv(path)


def absolute_errors(y: pd.Series, answers: pd.DataFrame) -> np.ndarray:
    """Return each row's absolute error."""
    return np.abs(y.to_numpy() - answers["prediction"].to_numpy())


def true_label_chances(y: pd.Series, answers: pd.DataFrame) -> np.ndarray:
    """Return the probability that each answer gives to the row's label."""
    if "probability" in answers:
        # With two labels, only the greater one's probability is printed.
        greater = answers["probability"].to_numpy()
        return np.where(y == y.max(), greater, 1 - greater)
    chances = np.zeros(len(y))
    for label in y.unique():
        chances = np.where(y == label, answers[f"probability={label}"], chances)
    return chances


def log_loss(chances: np.ndarray, floor: float = 1e-15) -> float:
    """Return the mean log loss, given the probabilities of the true labels."""
    return float(-np.log(np.maximum(chances, floor)).mean())
