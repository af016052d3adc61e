"""The progress bar."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator

from streamlearn_cli.display.text import number

# advance(share done if known, rows[, mean loss])
Advance = Callable[..., None]


@contextlib.contextmanager
def progress_bar(is_shown: bool) -> Iterator[Advance]:
    """Show a bar on stderr, and remove it at the end."""
    if not is_shown:
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = BarColumn(bar_width=20), TaskProgressColumn(), TextColumn("{task.description}")
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task, started = bar.add_task("reading", total=None), time.perf_counter()

        def advance(share: float | None, rows: int, loss: float | None = None) -> None:
            speed = rows / (time.perf_counter() - started)
            text = f"{rows:,} rows  {speed:,.0f} rows/s"
            text += "" if loss is None else f"  loss {number(loss)}"
            bar.update(task, description=text, completed=share, total=None if share is None else 1)

        yield advance
