"""Restores a model that no server holds."""

from __future__ import annotations

import contextlib
import os

from streamlearn.errors import DataError
from streamlearn.serving.live import recover
from streamlearn.store import BusyError, check_writable, locked
from streamlearn.store.atomic import StrPath
from streamlearn.store.restoring import open_version, save_restored
from streamlearn.store.row_log import RowLog


def restore(path: StrPath, version: int, *, reread: bool = False) -> dict[str, int]:
    """Make an earlier version of a saved model the current one.

    The result is a new version, and the one that it replaces is kept. Rows that were read since
    are not learnt again, and rows that are held under an id go on waiting. It returns the new
    `version`, the one that was `restored`, and under an id how many rows are `held`.

    Parameters
    ----------
    path
        The model's file.
    version
        A number that `versions` lists.
    reread
        Also go back to that version's place in its files and topics, and to the rows that it held,
        so that later rows are read again.
    """
    check_writable(path)
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(locked(path))
        except BusyError:
            raise BusyError(
                f"A server or a run is teaching {path}. Wait for a run to end. To a server, send "
                f'POST /restore with the JSON body {{"version": {version}}}.'
            ) from None
        earlier = open_version(path, version)
        # The rows that a killed server left belong to the version that is replaced.
        with contextlib.suppress(DataError, FileNotFoundError):
            recover(os.fspath(path))
        if os.path.exists((log := RowLog(path)).path):
            raise DataError(
                f"{log.path} holds rows that cannot be added to {path}, and a restore would lose "
                "them. `serve --learn` says why. To restore without them, move that log away."
            )
        return save_restored(path, earlier, int(version), reread)
