"""Errors, warnings and notes: one line each on stderr, and never a traceback for bad input."""

from __future__ import annotations

import contextlib
import functools
import io
import itertools
import json
import logging
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TextIO

import click

_WRONG_CALL = 2
_PAIRS_AT_ONCE = 10_000


def warn(message: object) -> None:
    note(f"Warning: {message}")


def note(message: object) -> None:
    from streamlearn.phrases import printable

    # A terminal that has closed must not keep the model from being saved.
    with contextlib.suppress(OSError):
        print(printable(message), file=sys.stderr)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def print_json(
    result: Mapping[str, Any], file: TextIO | None = None, cautions: Iterable[str] = ()
) -> None:
    """Print a result as JSON. An iterator of pairs in it becomes an object, a batch at a time."""
    from streamlearn.phrases import finite

    out = file or sys.stdout
    for number, (key, value) in enumerate(result.items()):
        out.write(f"{',' if number else '{'}\n  {json.dumps(key)}: ")
        if not isinstance(value, Iterator):
            out.write(json.dumps(finite(value), indent=2).replace("\n", "\n  "))
            continue
        opening = "{"
        while batch := dict(itertools.islice(value, _PAIRS_AT_ONCE)):
            members = json.dumps(finite(batch), separators=(",\n    ", ": "))[1:-1]
            out.write(f"{opening}\n    {members}")
            opening = ","
        out.write("{}" if opening == "{" else "\n  }")
    out.write("\n}\n")
    for caution in cautions:
        warn(caution)


@contextlib.contextmanager
def reporting() -> Iterator[None]:
    """Run a command, and turn what goes wrong into a message and an exit status."""
    from streamlearn import DataWarning, StreamlearnError, UsageError
    from streamlearn.phrases import printable

    _set_encodings()
    log, notes = logging.getLogger("streamlearn"), _Notes()
    log.setLevel(logging.INFO)
    log.addHandler(notes)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", DataWarning)
            # Python forgets what it has shown whenever a library touches the filters.
            warn_once = functools.lru_cache(warn)
            warnings.showwarning = lambda message, *_, **__: warn_once(str(message))
            yield
            sys.stdout.flush()
    except StreamlearnError as error:
        failure = click.ClickException(printable(error))
        if isinstance(error, UsageError):
            failure.exit_code = _WRONG_CALL  # type: ignore[misc]
        raise failure from None
    except BrokenPipeError:
        # The reader has all it wants. Python would complain when it flushes the pipe at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        raise click.ClickException(printable(f"{where}{error.strerror or error}.")) from None
    finally:
        log.removeHandler(notes)


def _set_encodings() -> None:
    """Let any name be printed. Windows would write to files and pipes in an old code page."""
    is_unchosen = sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING")
    for stream, errors in (sys.stdout, "replace"), (sys.stderr, "backslashreplace"):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8" if is_unchosen else None, errors=errors)
