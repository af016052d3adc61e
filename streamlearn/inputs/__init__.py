"""From the paths and specs that a user gives to open streams."""

from streamlearn.inputs.formats import expand_paths, open_inputs

__all__ = ["expand_paths", "open_inputs"]
