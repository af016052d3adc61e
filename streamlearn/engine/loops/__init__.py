"""The entry points of compiled code."""
