"""Turns the stages and the plugins, both plain Python, into cached machine code."""
