"""Keeps the values of cells out of a saved state."""

from __future__ import annotations

import hashlib


def digest(text: str) -> str:
    """Hash a text, so that it can be recognised again but not read back."""
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()
