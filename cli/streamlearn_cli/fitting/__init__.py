"""The work of `streamlearn fit`."""
