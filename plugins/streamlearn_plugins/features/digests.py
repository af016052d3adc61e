"""Keeps the values of cells out of a saved state."""

from __future__ import annotations

import hashlib


def digest(text: str) -> str:
    """Give a name by which a text is known again, and from which it cannot be read."""
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()
