"""From bytes in any encoding to whole lines of UTF-8, each ending in a line feed."""

from __future__ import annotations

import codecs
import contextlib
import itertools
import math
import re
from collections.abc import Iterable, Iterator

from streamlearn import DataError, UsageError
from streamlearn_plugins.sources import bits

MOST_BYTES_IN_A_LINE = 16 << 20

_LONGEST_MARK = 8
_HEAD_BYTES = 1 << 16
_NOT_ASCII = bytes(range(0x80, 0x100))
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
# A lone £ or é shows no script, and many of them would be taken for noise.
_WORD = re.compile(rb"[A-Za-z\x80-\xff]{4,}")
_OTHER_FORMATS = {
    rb"PK\x03\x04": "a zip archive or an Excel workbook",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook",
    rb"PAR1\x15": "a Parquet file",
    rb"(?s).{257}ustar[\0 ]": "a tar archive",
    rb"%PDF-": "a PDF document",
    rb"(?i)\s*<(!doctype|html|\?xml)": "HTML or XML",
}
# Byte-order marks of joined files, the padding of fixed-width exports, and DOS's end of file.
_INVISIBLE = (codecs.BOM_UTF8, b"\0", b"\x1a")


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
            if lone_returns(text).any():
                text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            text = text.replace(b"\r", b"")
        yield text


def lone_returns(text: bytes) -> bits.Bits:
    """Find the carriage returns that end a line with no line feed after them."""
    return bits.bits_of(text, b"\r") & ~bits.before(bits.bits_of(text, b"\n"))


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
    chunks, errors = itertools.chain([first], chunks), "strict" if encoding else "replace"
    if encoding is None:
        is_wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or 0 in head[:4]
        # All the other encodings read ASCII alike, so the choice waits for the first accent.
        first = b""
        for chunk in chunks:
            first += chunk
            plain = first.rstrip(_NOT_ASCII)
            if is_wide or not plain.isascii() or len(first) - len(plain) > _LONGEST_MARK:
                break
            yield plain
            first = first[len(plain) :]
        else:
            if first:
                first += b"\n"
        encoding = _encoding_of(first, is_wide, origin, spec)
        if encoding != "utf-8":
            notes.append(f"encoding {encoding}")
        chunks = itertools.chain([first], chunks)
    decoder = codecs.getincrementaldecoder(encoding)(errors)
    is_utf8 = codecs.lookup(encoding).name == "utf-8"
    try:
        for chunk in chunks:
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


def _encoding_of(text: bytes, is_wide: bool, origin: str, spec: str) -> str:
    if not is_wide:
        # The library would take some valid UTF-8, such as a short file with °C, for cp1252.
        with contextlib.suppress(UnicodeDecodeError):
            codecs.getincrementaldecoder("utf-8")().decode(text)
            return "utf-8"
    from charset_normalizer import from_bytes

    words = (word for word in _WORD.findall(text) if not word.isascii())
    sample = (
        text[: min(len(text), _HEAD_BYTES) // 4 * 4] if is_wide else b" ".join(dict.fromkeys(words))
    )
    found = from_bytes(
        sample or b"a",
        cp_isolation=_WIDE if is_wide else ["cp1252"],
        threshold=math.inf if is_wide else 0.2,
        preemptive_behaviour=False,
    ).best()
    if found is None:
        raise DataError(
            f"{origin} holds binary data, or text that is neither UTF-8 nor Western European. Name "
            f"its encoding, as in --format {spec}:encoding=cp1251 (Cyrillic), cp932 (Japanese) or "
            "gbk (Chinese)."
        )
    return found.encoding.replace("_", "-")
