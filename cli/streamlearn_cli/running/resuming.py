"""Which rows of a run's inputs are new to its model."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from streamlearn import Block, DataError, Stream
from streamlearn.features import Kinds
from streamlearn.inputs import open_inputs
from streamlearn.registry import Registry
from streamlearn.registry.specs import arguments_in, name_in, parameters_of
from streamlearn.scoring import Run
from streamlearn.store.bookmarks import Bookmark, Bookmarks
from streamlearn_cli.display.text import counted
from streamlearn_cli.messages import note, warn
from streamlearn_cli.reading import DataOptions, peeked


@dataclass(frozen=True)
class Unread:
    """The `blocks` of `stream` that follow the rows which were `passed` over."""

    stream: Stream
    blocks: Iterator[Block]
    passed: int = 0
    last_row_again: bool = False


class Inputs:
    """Opens a run's inputs and, if it `keeps_track`, knows how far each has been read."""

    def __init__(
        self,
        registry: Registry,
        options: DataOptions,
        task: str,
        saved: Mapping[str, Any] | None,
        keeps_track: bool,
    ):
        self._registry, self._options, self._keeps_track = registry, options, keeps_track
        self._bookmarks = Bookmarks(saved["bookmarks"] if saved else ())
        self._bookmark: Bookmark | None = None
        # For each source that keeps its own place: that place, and the rows before it.
        self._queues: dict[str, Any] = dict(saved["positions"] if saved else ())
        self._source = "" if options.paths else _queue_name(registry, options.spec or "")
        self._start = self._queues.get(self._source, {"position": None, "rows": 0})
        self._taken = 0
        self._request = options.request(task=task, position=self._start["position"])
        self._runs: tuple[Run, ...] = ()
        self._streams = self._open(options.paths)
        self.first = next(self._streams)

    def __iter__(self) -> Iterator[Unread]:
        yield self._unread(self.first)
        yield from map(self._unread, self._streams)

    def learn_kinds_from(self, *runs: Run) -> None:
        """In later files, columns keep the kinds that the longest of these runs has met."""
        self._runs = runs

    def advance(self, block: Block) -> None:
        self._taken += len(block)
        if self._bookmark:
            self._bookmark.advance(block)

    def export(self) -> dict[str, Any]:
        if self._source and self.first.position:
            position, rows = self.first.position(self._taken), self._start["rows"] + self._taken
            self._queues[self._source] = {"position": position, "rows": rows}
        positions = [list(item) for item in self._queues.items()]
        return {"bookmarks": self._bookmarks.export(), "positions": positions}

    def _unread(self, stream: Stream) -> Unread:
        if self._source and stream.position:
            return Unread(stream, iter(stream.blocks), self._start["rows"])
        if not self._keeps_track or stream.blocks == ():
            return Unread(stream, iter(stream.blocks))
        first, blocks = peeked(stream.blocks)
        is_file = bool(self._options.paths)
        name = first.origin if is_file and first else self._options.input_name
        if not is_file:
            name += f" (seed {self._options.seed})"
        place = self._bookmarks.find(name, blocks, may_be_shorter=not is_file)
        self._bookmark, passed = place.bookmark, place.bookmark.rows
        if passed:
            note(f"{name}: carrying on after the {counted(passed, 'row')} already read.")
        if place.last_row_has_changed:
            warn(f"{name}: the last row read has changed since, so it is read again.")
        if place.has_changed and os.path.isfile(name):
            warn(
                f"{name} no longer starts with the rows read before, or other options make them "
                "differ, so it is read from its top."
            )
        if place.blocks is None:
            stream = self._reopened(name)
        rest = iter(stream.blocks) if place.blocks is None else place.blocks
        return Unread(stream, rest, passed, place.last_row_has_changed)

    def _reopened(self, name: str) -> Stream:
        paths = [name] if self._options.paths else []
        if paths and not os.path.isfile(name):
            raise DataError(
                f"{name} starts like an input that the model has read, but then differs, and a "
                "pipe cannot be rewound. Write it to a file, and resume on that."
            )
        return next(self._open(paths))

    def _open(self, paths: list[str]) -> Iterator[Stream]:
        def known() -> Kinds:
            runs = sorted(self._runs, key=lambda run: run.learner.rows)
            return runs[-1].learner.space.kinds() if runs else Kinds()

        return open_inputs(self._registry, paths, self._options.spec, self._request, known)


def _queue_name(registry: Registry, spec: str) -> str:
    """A source's name and its first argument, however the spec is written."""
    registry.create("source", spec)
    offer = next(offer for offer in registry.offers["source"] if offer.name == name_in(spec))
    first = next(iter(parameters_of(offer.factory)), "")
    return f"{offer.name}:{arguments_in(spec, offer.factory).get(first, '')}"
