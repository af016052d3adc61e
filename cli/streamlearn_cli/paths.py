"""Checks on the files that a command names, before it does any work."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Mapping, Sequence

from streamlearn import DataError, UsageError
from streamlearn.registry import installed_registry
from streamlearn.store import check_writable

# These are written whole, at the end. The others go out as the rows come, and may be pipes.
_WHOLE_FILES = ("--save", "--report")


def check_paths(
    inputs: Sequence[str], outputs: Mapping[str, str | None], resumed: str | None = None
) -> None:
    """Refuse a missing input, and an output that is unwritable or would destroy another file.

    Only `--save` may replace the model that is `resumed`.
    """
    for path in inputs:
        if path != "-" and not os.path.exists(path):
            raise DataError(f"{path}: no such file.")
    read = [*inputs, *map(str, installed_registry().files)]
    taken = {_identity(path): f"the input {path}" for path in read}
    for option, output in outputs.items():
        if output is None:
            continue
        if output == "-" and option in _WHOLE_FILES:
            raise UsageError(f"{option} takes the name of a file, not standard output.")
        identity = "-" if output == "-" else _identity(output)
        if resumed and option != "--save" and identity == _identity(resumed):
            raise UsageError(f"{option} {output} would overwrite the model {resumed}.")
        if identity in taken and identity is not None:
            raise UsageError(f"{option} {output} would overwrite {taken[identity]}.")
        taken[identity] = f"the output of {option}"
    for option in _WHOLE_FILES:
        if (output := outputs.get(option)) is not None:
            check_writable(output)


def files_in(spec: str | None) -> list[str]:
    """The files that a source's arguments name."""
    pieces = (spec or "").partition(":")[2].split(",")
    return list(filter(os.path.isfile, (piece.rpartition("=")[2].strip() for piece in pieces)))


def _identity(path: str) -> object:
    """The same for two names of one regular file. None for a pipe or a device."""
    try:
        status = os.fstat(sys.stdin.fileno()) if path == "-" else os.stat(path)
    except (OSError, ValueError):
        return None if path == "-" else os.path.realpath(path)
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
