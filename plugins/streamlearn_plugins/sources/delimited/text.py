"""From bytes in any encoding to whole lines of UTF-8, each ending in a line feed."""

from __future__ import annotations

import codecs
import io
import itertools
import re
from collections.abc import Iterator

from streamlearn import DataError

from .options import MOST_BYTES_IN_A_ROW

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
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    rb"(?s).{257}ustar[\0 ]": "a tar archive",
    rb"%PDF-": "a PDF document",
    rb"(?i)\s*<(!doctype|html|\?xml)": "HTML or XML",
    rb'\s*(\[\s*)?\{\s*"': "JSON",
}
_CONTROL_CHARACTER = re.compile(rb"[\0-\x08\x0e-\x19]")
# Byte-order marks of joined files, the padding of fixed-width exports, and DOS's end of file.
_INVISIBLE = "\ufeff\0\x1a"
_OR_WINDOWS = "streamlearn-windows-1252"


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# Byte by byte, because the first accent may come long after the encoding had to be chosen.
codecs.register_error(_OR_WINDOWS, _as_windows_1252)


def whole_lines(
    chunks: Iterator[bytes], encoding: str | None, origin: str, notes: list[str]
) -> Iterator[bytes]:
    """Regroup `chunks` so that each holds whole lines. A guessed encoding is added to `notes`."""
    unfinished = b""
    for text in _decoded(chunks, encoding, origin, notes):
        for character in _INVISIBLE:
            if character in text:
                text = text.replace(character, "")
        data = unfinished + text.encode(errors="replace")
        if len(data) > MOST_BYTES_IN_A_ROW and b"\n" not in data[: MOST_BYTES_IN_A_ROW + 1]:
            raise DataError(
                f"{origin} has a line of more than {MOST_BYTES_IN_A_ROW >> 20} MB, "
                "which is the limit for CSV."
            )
        cut = data.rfind(b"\n") + 1
        unfinished = data[cut:]
        if cut:
            yield data[:cut]
    if unfinished:
        yield unfinished + b"\n"


def _decoded(
    chunks: Iterator[bytes], encoding: str | None, origin: str, notes: list[str]
) -> Iterator[str]:
    first = next(chunks, b"")
    head = first[:_HEAD_BYTES]
    for magic, name in _OTHER_FORMATS.items():
        if re.match(magic, head):
            raise DataError(f"{origin} is {name}, not CSV. Convert it to CSV first.")
    errors = "strict" if encoding else _OR_WINDOWS
    encoding = encoding or _guess_encoding(head, origin, notes)
    decoder = io.IncrementalNewlineDecoder(
        codecs.getincrementaldecoder(encoding)(errors), translate=True
    )
    try:
        for chunk in itertools.chain([first], chunks):
            yield decoder.decode(chunk)
        yield decoder.decode(b"", final=True)
    except UnicodeError as error:
        raise DataError(
            f"{origin} is not {encoding} text ({getattr(error, 'reason', error)}). "
            "Check the encoding given in --format."
        ) from None


def _guess_encoding(head: bytes, origin: str, notes: list[str]) -> str:
    for start, encoding in _WIDE_ENCODINGS.items():
        if re.match(start, head):
            notes.append(f"encoding {encoding}")
            return encoding
    controls = _CONTROL_CHARACTER.findall(head)
    nuls = controls.count(b"\0")
    if len(controls) - nuls > max(len(head) // 50, 1) or nuls > len(head) * 0.9:
        raise DataError(f"{origin} holds binary data, not CSV text.")
    escaped = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(head)
    runs = [len(run) for run in re.findall("[\udc80-\udcff]+", escaped)]
    # Western words have an accent here and there; other scripts fill whole words with such bytes.
    if sum(run for run in runs if run > 2) * 4 > sum(runs):
        raise DataError(
            f"{origin} is neither UTF-8 nor Western European text. Name its encoding, as in "
            "--format csv:encoding=cp1251 (Cyrillic), cp932 (Japanese) or gbk (Chinese)."
        )
    if runs:
        notes.append("not UTF-8, so read as encoding cp1252")
    return "utf-8"
