"""Rows that fan out."""

from collections.abc import Iterator

import numpy as np
from streamlearn import Block, Law, Request, Source, Stream, UsageError

USUAL_ROWS = 20_000
ROWS_PER_BLOCK = 512


def fan(features: int = 10) -> Source:
    """The target x1 + (1 + x0) noise, with the features and the noise uniform on [-1, 1]."""
    if not 2 <= features <= 1000:
        raise ValueError(f"features must be from 2 to 1000, not {features}.")
    names = [f"x{column}" for column in range(features)]
    law = Law(names=names, feature_size=lambda q, r: features ** (1 / q), target_size=lambda r: 3)

    def blocks(rows: int, seed: int) -> Iterator[Block]:
        random = np.random.default_rng(seed)
        for start in range(0, rows, ROWS_PER_BLOCK):
            draws = random.uniform(-1, 1, (min(ROWS_PER_BLOCK, rows - start), features + 1))
            x, noise = draws[:, :-1], draws[:, -1]
            yield Block(numbers=x, names=names, target=x[:, 1] + (1 + x[:, 0]) * noise)

    def open_stream(request: Request) -> Stream:
        if request.task != "regression":
            raise UsageError("fan's target is a number. Use a regression loss.")
        if request.target or request.weight or request.drop or request.categorical:
            raise UsageError("fan has no columns to choose.")
        rows = request.rows or USUAL_ROWS
        return Stream(blocks=blocks(rows, request.seed), target="y", rows=rows, law=law)

    return Source(open=open_stream)
