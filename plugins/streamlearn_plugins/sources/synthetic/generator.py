"""Draws the rows."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import numpy as np

from streamlearn import Block, Categories, Request, Stream, UsageError
from streamlearn_plugins.sources.synthetic.laws import Floats
from streamlearn_plugins.sources.synthetic.problem import Problem
from streamlearn_plugins.sources.synthetic.risk import excess_risk

DEFAULT_ROWS = 10_000
_CELLS_PER_BLOCK = 2**18


def open_stream(problem: Problem, stay: float, request: Request) -> Stream:
    if request.target or request.weight or request.drop or request.categorical:
        raise UsageError(
            "A synthetic source has no columns to choose: leave out --target, --weight, --drop "
            "and --categorical, or name a file to read."
        )
    rows = DEFAULT_ROWS if request.rows is None else request.rows
    return Stream(
        blocks=_blocks(problem, stay, request, rows),
        target="y",
        notes=[problem.describe()],
        rows=rows,
        excess_risk=functools.partial(excess_risk, problem, request.task),
    )


def _blocks(problem: Problem, stay: float, request: Request, rows: int) -> Iterator[Block]:
    # With a generator for each purpose, a longer run begins with the rows of a shorter one.
    for_inputs, for_noise, for_jumps = np.random.default_rng(request.seed).spawn(3)
    names, truth = problem.names, problem.truth[: problem.nonzero]
    block_rows = _CELLS_PER_BLOCK // problem.features
    state = None
    for start in range(0, rows, block_rows):
        count = min(block_rows, rows - start)
        inputs = problem.inputs.sample(for_inputs, (count, problem.features))
        noise = problem.noise.sample(for_noise, count)
        if stay:
            drawn = np.column_stack([inputs, noise])
            drawn = _hold_signs(drawn, for_jumps.random(count) >= stay, state)
            inputs, noise, state = drawn[:, :-1], drawn[:, -1], drawn[-1]
        y = (inputs[:, : problem.nonzero] * truth).sum(axis=1) + noise
        target = Categories((y >= 0).astype(int), ["-1", "1"]) if request.task == "binary" else y
        yield Block(numbers=inputs, names=names, target=target)


def _hold_signs(drawn: Floats, jumps: np.ndarray, previous: Floats | None) -> Floats:
    """Give each row the signs of the latest row that jumped."""
    candidates = np.vstack([drawn[0] if previous is None else previous, drawn])
    latest = np.maximum.accumulate(np.where(jumps, np.arange(1, len(drawn) + 1), 0))
    return np.copysign(drawn, candidates[latest])
