"""From bytes in any encoding to whole lines of UTF-8, each ending in a line feed."""

from __future__ import annotations

import codecs
import itertools
import re
from collections.abc import Iterable, Iterator

import numpy as np

from streamlearn import DataError, UsageError

MOST_BYTES_IN_A_LINE = 16 << 20

_LONGEST_MARK = 8
_HEAD_BYTES = 1 << 16
_WIDE_ENCODINGS = {
    rb"\xff\xfe\0\0|\0\0\xfe\xff": "utf-32",
    rb"\xff\xfe|\xfe\xff": "utf-16",
    rb"([\t-~]\0){4}": "utf-16-le",
    rb"(\0[\t-~]){4}": "utf-16-be",
}
_OTHER_FORMATS = {
    rb"PK\x03\x04": "a zip archive or an Excel workbook",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook",
    rb"PAR1\x15": "a Parquet file",
    rb"(?s).{257}ustar[\0 ]": "a tar archive",
    rb"%PDF-": "a PDF document",
    rb"(?i)\s*<(!doctype|html|\?xml)": "HTML or XML",
}
_CONTROL_CHARACTER = re.compile(rb"[\0-\x08\x0e-\x19]")
# Byte-order marks of joined files, the padding of fixed-width exports, and DOS's end of file.
_INVISIBLE = (codecs.BOM_UTF8, b"\0", b"\x1a")
_OR_WINDOWS = "streamlearn-windows-1252"


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# Byte by byte, because the first accent may come long after the encoding had to be chosen.
codecs.register_error(_OR_WINDOWS, _as_windows_1252)


def check_encoding(encoding: str | None) -> None:
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, ValueError):
        common = ["utf-8", "utf-16", "cp1250", "cp1251", "cp1252", "cp932", "gbk", "cp949"]
        raise UsageError.unknown("encoding", str(encoding), common) from None


def whole_lines(
    chunks: Iterator[bytes], encoding: str | None, origin: str, notes: list[str], spec: str
) -> Iterator[bytes]:
    """Regroup `chunks` so that each holds whole lines. The arguments are those of `clean_text`."""
    return regrouped(clean_text(chunks, encoding, origin, notes, spec), origin)


def regrouped(texts: Iterable[bytes], origin: str) -> Iterator[bytes]:
    """Cut clean `texts` at line ends."""
    unfinished = bytearray()
    for text in texts:
        cut = text.rfind(b"\n") + 1
        if len(unfinished) + (text.index(b"\n") if cut else len(text)) > MOST_BYTES_IN_A_LINE:
            raise DataError(
                f"{origin} has a line of more than {MOST_BYTES_IN_A_LINE >> 20} MB, "
                "which is the limit."
            )
        if cut:
            yield b"".join((unfinished, memoryview(text)[:cut])) if unfinished else text[:cut]
            unfinished.clear()
        unfinished += text[cut:]
    if unfinished:
        yield bytes(unfinished) + b"\n"


def clean_text(
    chunks: Iterator[bytes], encoding: str | None, origin: str, notes: list[str], spec: str
) -> Iterator[bytes]:
    """`chunks` as valid UTF-8 whose lines end in line feeds.

    Parameters
    ----------
    encoding
        If None it is guessed, and added to `notes` unless it is UTF-8.
    origin, spec
        The names of the file and of its format, for messages. The format takes `encoding=`.
    """
    after_return = False
    for text in _as_utf8(chunks, encoding, origin, notes, spec):
        for invisible in _INVISIBLE:
            # Looking for one byte is many times faster than looking for several.
            if invisible[0] in text:
                text = text.replace(invisible, b"")
        if not text:
            continue
        if after_return:
            text = text.removeprefix(b"\n")
        after_return = text.endswith(b"\r")
        if b"\r" in text:
            text = _with_line_feeds(text)
        yield text


def _with_line_feeds(text: bytes) -> bytes:
    data = np.frombuffer(text, np.uint8)
    if text.endswith(b"\r") or ((data[:-1] == ord("\r")) & (data[1:] != ord("\n"))).any():
        return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return text.replace(b"\r", b"")


def _as_utf8(
    chunks: Iterator[bytes], encoding: str | None, origin: str, notes: list[str], spec: str
) -> Iterator[bytes]:
    first = b""
    while len(first) < _LONGEST_MARK and b"\n" not in first and (more := next(chunks, b"")):
        first += more
    head = first[:_HEAD_BYTES]
    for magic, name in _OTHER_FORMATS.items():
        if re.match(magic, head):
            advice = "Use --format parquet." if "Parquet" in name else "Unpack or convert it first."
            raise DataError(f"{origin} is {name}, not {spec} text. {advice}")
    errors = "strict" if encoding else _OR_WINDOWS
    encoding = encoding or _guess_encoding(head, origin, notes, spec)
    decoder = codecs.getincrementaldecoder(encoding)(errors)
    is_utf8 = codecs.lookup(encoding).name == "utf-8"
    try:
        for chunk in itertools.chain([first], chunks):
            if is_utf8 and chunk.isascii() and not decoder.getstate()[0]:
                yield chunk
            else:
                yield decoder.decode(chunk).encode(errors="replace")
        yield decoder.decode(b"", final=True).encode(errors="replace")
    except UnicodeError as error:
        raise DataError(
            f"{origin} is not {encoding} text ({getattr(error, 'reason', error)}). "
            "Check the encoding given in --format."
        ) from None


def _guess_encoding(head: bytes, origin: str, notes: list[str], spec: str) -> str:
    for start, encoding in _WIDE_ENCODINGS.items():
        if re.match(start, head):
            notes.append(f"encoding {encoding}")
            return encoding
    controls = _CONTROL_CHARACTER.findall(head)
    nuls = controls.count(b"\0")
    if len(controls) - nuls > max(len(head) // 50, 1) or nuls > len(head) * 0.9:
        raise DataError(f"{origin} holds binary data, not {spec} text.")
    if head.isascii():
        return "utf-8"
    escaped = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(head)
    runs = [len(run) for run in re.findall("[\udc80-\udcff]+", escaped)]
    # Western words have an accent here and there; other scripts fill whole words with such bytes.
    if sum(run for run in runs if run > 2) * 4 > sum(runs):
        raise DataError(
            f"{origin} is neither UTF-8 nor Western European text. Name its encoding, as in "
            f"--format {spec}:encoding=cp1251 (Cyrillic), cp932 (Japanese) or gbk (Chinese)."
        )
    if runs:
        notes.append("not UTF-8, so read as encoding cp1252")
    return "utf-8"
