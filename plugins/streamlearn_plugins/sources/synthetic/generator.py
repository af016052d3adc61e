"""Draws rows from a linear truth."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from streamlearn import Block, Categories, Law, Request, Source, Stream, UsageError
from streamlearn_plugins.sources.synthetic import risk
from streamlearn_plugins.sources.synthetic.chains import Chain, Sticky
from streamlearn_plugins.sources.synthetic.distributions import Floats
from streamlearn_plugins.sources.synthetic.problem import LinearProblem

# draw(count): the features and the targets of the next rows.
Draw = Callable[[int], tuple[Floats, Floats]]

_DEFAULT_ROWS = 10_000
_CELLS_PER_BLOCK = 2**18


def open_stream(problem: LinearProblem, chain: Sticky | Chain, request: Request) -> Stream:
    named = {request.target, request.weight, *request.drop, *request.categorical}
    if named - {None, *request.optional}:
        raise UsageError(
            "A synthetic source has no columns to choose: leave out --target, --weight, --drop "
            "and --categorical, or name a file to read."
        )
    task, patterns = request.task, 2 ** (problem.features + bool(problem.noise.scale))
    law = Law(
        names=problem.names,
        feature_size=problem.feature_size,
        target_size=(lambda r: 1.0) if task == "binary" else problem.target_size,
        witness=chain.witness(patterns),
        stationary=chain.stationary_law,
        best=functools.partial(risk.best, problem, task),
        best_loss=functools.partial(risk.best_loss, problem, task),
    )
    return Stream(
        blocks=blocks_of(_drawer(problem, chain, request.seed), problem.names, request),
        target="y",
        notes=[problem.describe(), *chain.notes],
        rows=rows_wanted(request),
        excess_risk=functools.partial(risk.excess_risk, problem, task),
        law=law,
    )


def in_streams(open_one: Callable[[Request], Stream]) -> Source:
    """Make a source whose parts are independent streams, which share out the rows."""

    def open_part(request: Request) -> Stream:
        return open_one(replace(request, **request.part) if request.part else request)

    def split(request: Request, count: int) -> list[dict[str, int]]:
        rows = rows_wanted(request)
        seeds = np.random.SeedSequence(request.seed).generate_state(count, np.uint64).tolist()
        sizes = [(rows + at) // count for at in range(count)]
        return [{"seed": s, "rows": size} for s, size in zip(seeds, sizes, strict=True) if size]

    return Source(open=open_part, split=split)


def rows_wanted(request: Request) -> int:
    return _DEFAULT_ROWS if request.rows is None else request.rows


def blocks_of(draw: Draw, names: Sequence[str], request: Request) -> Iterator[Block]:
    """Draw the rows in blocks. Under a binary task, the label is the target's sign."""
    rows, block_rows = rows_wanted(request), _CELLS_PER_BLOCK // len(names)
    for start in range(0, rows, block_rows):
        inputs, y = draw(min(block_rows, rows - start))
        target = Categories((y >= 0).astype(int), ["-1", "1"]) if request.task == "binary" else y
        yield Block(numbers=inputs, names=names, target=target)


def _drawer(problem: LinearProblem, chain: Sticky | Chain, seed: int) -> Draw:
    # With a generator for each purpose, a longer run begins with the rows of a shorter one.
    for_inputs, for_noise, for_chain = np.random.default_rng(seed).spawn(3)
    truth, walk, signs = problem.truth[: problem.nonzero], chain.walk(for_chain), None

    def draw(count: int) -> tuple[Floats, Floats]:
        nonlocal signs
        inputs = problem.inputs.sample(for_inputs, (count, problem.features))
        noise = problem.noise.sample(for_noise, count)
        if isinstance(chain, Chain) and problem.noise.scale:
            noise = problem.noise.quantile(walk(count))
        elif isinstance(chain, Chain):
            inputs[:, 0] = problem.inputs.quantile(walk(count))
        elif chain.stay:
            drawn = np.column_stack([inputs, noise])
            drawn = np.copysign(drawn, chain.hold(drawn, for_chain.random(count), signs))
            inputs, noise, signs = drawn[:, :-1], drawn[:, -1], drawn[-1:]
        return inputs, (inputs[:, : problem.nonzero] * truth).sum(axis=1) + noise

    return draw
