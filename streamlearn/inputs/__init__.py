"""Opens the paths and specs that a user gives as streams, and resumes them."""

from streamlearn.inputs.formats import NoRowsError, open_inputs
from streamlearn.inputs.history import History
from streamlearn.inputs.paths import expand_paths

__all__ = ["History", "NoRowsError", "expand_paths", "open_inputs"]
