"""From messages to blocks. A message cannot be mended, so no single one may stop the stream."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from streamlearn import Block, DataError, Fault, Request
from streamlearn_plugins.sources.jsonl.messages import Messages
from streamlearn_plugins.sources.jsonl.reader import JsonReader

from .place import Message

# With so few messages, a target that is text says nothing about the column.
_TOO_FEW_TO_JUDGE = 20
# A schema registry's serialisers write a zero and the schema's id before Avro, Protobuf or JSON.
_FRAMED = re.compile(rb"\0(\0...)", re.DOTALL)

Decoded = tuple[Block, Sequence[Message]]


class Decoder:
    def __init__(self, request: Request, topic: str):
        self.reader = JsonReader(replace(request, origin=topic))
        self._topic = topic

    def blocks(self, messages: Sequence[Message]) -> Iterator[Decoded]:
        """Yield each block, with a message for each of its rows."""
        done = 0
        try:
            for block in self._read([message.value for message in messages]):
                part = messages[done : done + len(block)]
                yield self._placed(block, part), part
                done += len(block)
        except DataError as error:
            rest = messages[done:]
            if len(rest) > _TOO_FEW_TO_JUDGE:
                raise
            if len(rest) == 1:
                yield self._refused(rest[0], error), rest
            else:
                for message in rest:
                    yield from self.blocks([message])

    def _read(self, values: Sequence[bytes]) -> Iterator[Block]:
        return self.reader.blocks([Messages.of(values, range(len(values)))])

    def _refused(self, message: Message, error: DataError) -> Block:
        reason = str(error).removeprefix(f"{self._topic}: ").rstrip(".")
        text = " ".join(message.value.decode(errors="replace").splitlines())
        fault = Fault(row=0, reason=reason, skipped=True, column=self.reader.target, text=text)
        return self._placed(replace(next(self._read([b""])), faults=[fault]), [message])

    def _placed(self, block: Block, messages: Sequence[Message]) -> Block:
        """Put the partition and the offset in each fault, as a message has no line number."""
        faults = []
        for fault in block.faults:
            message = messages[fault.row]
            place = f"{self._topic}, partition {message.partition}, offset {message.offset}"
            reason = fault.reason
            if framed := _FRAMED.match(message.value):
                reason = (
                    f"the message is in a schema registry's format, with the schema id "
                    f"{int.from_bytes(framed[1])}, and only plain JSON is read"
                )
            faults.append(replace(fault, reason=f"{place}: {reason}"))
        return replace(block, faults=faults, lines=None)
