"""From the paths and specs that a user gives to open streams."""

from streamlearn.inputs.formats import format_of, open_inputs
from streamlearn.inputs.paths import expand_paths

__all__ = ["expand_paths", "format_of", "open_inputs"]
