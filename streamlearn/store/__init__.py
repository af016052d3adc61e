"""Model files: one versioned, checksummed format for the command line and for Python."""

from streamlearn.store.atomic import BusyError, check_writable, locked, replacing
from streamlearn.store.opening import ModelFile
from streamlearn.store.saving import model_of_fit, save_model

__all__ = [
    "BusyError",
    "ModelFile",
    "check_writable",
    "locked",
    "model_of_fit",
    "replacing",
    "save_model",
]
