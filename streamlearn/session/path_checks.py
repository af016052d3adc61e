"""Checks on the files that a command names, before it does any work."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from streamlearn.errors import DataError, UsageError
from streamlearn.inputs.paths import identity
from streamlearn.registry import installed_registry
from streamlearn.store import check_writable
from streamlearn.store.container import require_model_or_nothing
from streamlearn.store.row_log import refuse_model_or_log

# These are written whole, at the end. The others go out as the rows come, and may be pipes.
_WHOLE_FILES = ("--save", "--report")
_STANDARD_OUTPUT = 1
_PAGE_START = b"<!doctype html>"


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
    taken = {identity(path): f"the input {path}" for path in read}
    for option, output in outputs.items():
        if output is None:
            continue
        if output == "-" and option in _WHOLE_FILES:
            raise UsageError(f"{option} takes the name of a file, not standard output.")
        key = identity(output, _STANDARD_OUTPUT) or ("-" if output == "-" else None)
        if resumed and option != "--save" and key == identity(resumed):
            raise UsageError(f"{option} {output} would overwrite the model {resumed}.")
        if key in taken and key is not None:
            raise UsageError(f"{option} {output} would overwrite {taken[key]}.")
        if option != "--save" and output != "-":
            refuse_model_or_log(option, output)
        taken[key] = f"the output of {option}"
    for option in _WHOLE_FILES:
        if (output := outputs.get(option)) is not None:
            check_writable(output)
            (require_model_or_nothing if option == "--save" else _require_page_or_nothing)(output)


def _require_page_or_nothing(path: str) -> None:
    if os.path.isfile(path) and not path.lower().endswith((".html", ".htm")):
        with open(path, "rb") as file:
            if not _PAGE_START.startswith(file.read(len(_PAGE_START)).lower()):
                raise UsageError(f"--report {path} would overwrite a file that is not a page.")


def files_in(spec: object) -> list[str]:
    """List the files that a source's arguments name."""
    pieces = (spec if isinstance(spec, str) else "").partition(":")[2].split(",")
    return list(filter(os.path.isfile, (piece.rpartition("=")[2].strip() for piece in pieces)))
