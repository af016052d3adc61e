"""What every command does about a block's bad rows."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from streamlearn import Block
from streamlearn.scoring import Ledger
from streamlearn_cli.messages import warn
from streamlearn_cli.outputs import Rejects


@contextlib.contextmanager
def screened(block: Block, ledger: Ledger, rejects: Rejects) -> Iterator[Block]:
    """Give the rows to use. Once they are used, count and report them, and stop if `--strict`."""
    usable, refusal = ledger.screen(block)
    yield usable
    ledger.record(usable)
    rejects.write(usable)
    tell_news(ledger)
    if refusal:
        raise refusal


def tell_news(ledger: Ledger) -> None:
    for example in ledger.news():
        warn(example)
