"""A read-only model that follows its file."""

from __future__ import annotations

import logging
import os
from typing import Any

from streamlearn.errors import StreamlearnError
from streamlearn.phrases import counted
from streamlearn.serving.answering import Answering
from streamlearn.store import ModelFile

_log = logging.getLogger("streamlearn")


class Watched:
    """A model that is reloaded when its file changes. `current` answers meanwhile."""

    def __init__(self, path: str):
        self.reloads = self.failures = 0
        self.path, self._stamp = path, _stamp(path)
        self.current = Answering(ModelFile(path))

    def tend(self) -> None:
        """Reload the file if it has changed. This may run in another thread than the requests."""
        if (stamp := _stamp(self.path)) == self._stamp:
            return
        self._stamp = stamp
        try:
            self.current = Answering(ModelFile(self.path, minds_log=False), self.current.traffic)
        except (StreamlearnError, OSError) as error:
            self.failures += 1
            _log.warning(f"The earlier model still answers, as the new file does not open: {error}")
        else:
            self.reloads += 1
            _log.info(f"Took up the new {self.path}, of {counted(self.current.model.rows, 'row')}.")


def _stamp(path: str) -> Any:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
