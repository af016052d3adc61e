"""The progress bar."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import Any

from streamlearn.phrases import number, printable


class Bar:
    """The `progress` callback of a session. With no `update`, it shows nothing."""

    def __init__(self, update: Any = None):
        self._update, self._started = update, time.perf_counter()

    def __bool__(self) -> bool:
        return self._update is not None

    def __call__(self, share: float | None, rows: int, loss: float | None = None) -> None:
        text = f"{rows:,} rows  {rows / (time.perf_counter() - self._started):,.0f} rows/s"
        self.say(text + ("" if loss is None else f"  loss {number(loss)}"), share)

    def say(self, text: str, share: float | None = None) -> None:
        if self._update:
            self._update(description=printable(text), completed=share, total=share and 1)


@contextlib.contextmanager
def progress_bar(writes_to_stdout: bool = False) -> Iterator[Bar]:
    """Show a bar on a terminal's stderr, unless it would scribble over the output."""
    if not sys.stderr.isatty() or (writes_to_stdout and sys.stdout.isatty()):
        yield Bar()
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    text = TextColumn("{task.description}", markup=False)
    columns = BarColumn(bar_width=20), TaskProgressColumn(), TimeElapsedColumn(), text
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("reading", total=None)
        yield Bar(lambda **fields: bar.update(task, **fields))
