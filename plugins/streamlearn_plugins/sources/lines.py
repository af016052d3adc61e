"""From bytes in any encoding to whole lines of UTF-8, each ending in a line feed."""

from __future__ import annotations

import codecs
import itertools
import re
from collections.abc import Iterable, Iterator

from streamlearn import DataError, Request, UsageError
from streamlearn_plugins.sources import bits
from streamlearn_plugins.sources.common import chunks_of, warn

MOST_BYTES_IN_A_LINE = 16 << 20

_LONGEST_MARK = 8
_HEAD_BYTES = 1 << 16
_NOT_ASCII = bytes(range(0x80, 0x100))
# Other code pages cannot be told from Windows-1252 by a table's few words.
_GUESSED = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_OTHER_FORMATS = {
    rb"PK\x03\x04": ("a zip archive or an Excel workbook", "Unpack it, or use --format excel"),
    rb"\xd0\xcf\x11\xe0": ("an Excel workbook", "Use --format excel"),
    rb"PAR1\x15": ("a Parquet file", "Use --format parquet"),
    rb"(?s).{257}ustar[\0 ]": ("a tar archive", "Unpack it first"),
    rb"%PDF-": ("a PDF document", "Convert it first"),
    rb"(?i)\s*<(!doctype|html|\?xml)": ("HTML or XML", "Convert it first"),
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
    request: Request, encoding: str | None, notes: list[str], spec: str
) -> Iterator[bytes]:
    """Give the `clean_text` of the input, in chunks that each hold whole lines."""
    return regrouped(clean_text(request, encoding, notes, spec), request.origin)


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
    request: Request, encoding: str | None, notes: list[str], spec: str
) -> Iterator[bytes]:
    """Give the input as valid UTF-8 whose lines end in line feeds.

    Parameters
    ----------
    encoding
        If None it is guessed, and added to `notes` unless it is UTF-8.
    spec
        The format's name, for messages. The format takes `encoding=`.
    """
    after_return = False
    for text in _as_utf8(chunks_of(request, spec), encoding, request.origin, notes, spec):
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
    for magic, (name, advice) in _OTHER_FORMATS.items():
        if re.match(magic, first[:_HEAD_BYTES]):
            raise DataError(f"{origin} is {name}, not {spec} text. {advice}.")
    chunks, errors = itertools.chain([first], chunks), "strict" if encoding else "replace"
    if encoding is None:
        # Plain ASCII needs no encoding, so the choice waits for the first chunk that is not.
        text = b""
        for chunk in chunks:
            text += chunk
            # The last bytes may be only part of a character.
            whole = text.rstrip(_NOT_ASCII)
            if 0 in first[:4] or not whole.isascii() or len(text) - len(whole) > _LONGEST_MARK:
                break
            yield whole
            text = text[len(whole) :]
        else:
            if not text:
                return
            text += b"\n"
        encoding = _encoding_of(text, origin, notes, spec)
        chunks = itertools.chain([text], chunks)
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


def _encoding_of(text: bytes, origin: str, notes: list[str], spec: str) -> str:
    import chardet

    found = chardet.detect(text, max_bytes=len(text), include_encodings=_GUESSED)["encoding"]
    advice = (
        f"name its encoding, as in --format {spec}:encoding=cp1251 (Cyrillic), cp932 (Japanese) "
        "or gbk (Chinese)."
    )
    if found is None:
        raise DataError(f"{origin} seems to hold binary data. If it is text, {advice}")
    encoding = codecs.lookup(found).name.removesuffix("-sig")
    if encoding == "cp1252":
        warn(
            f"{origin} is not UTF-8, so it is read as Western European text (cp1252). For other "
            f"letters, {advice}"
        )
    if encoding != "utf-8":
        notes.append(f"encoding {encoding}")
    return encoding
