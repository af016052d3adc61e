"""Targets that come late: after a `--delay`, or in a later row with the same `--id`."""
