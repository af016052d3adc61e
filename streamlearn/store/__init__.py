"""Model files: one versioned, checksummed format for the command line and for Python."""

from streamlearn.store.atomic import check_writable, replacing
from streamlearn.store.opening import ModelFile
from streamlearn.store.reading import Reading
from streamlearn.store.saving import save_fit, save_model, save_run

__all__ = [
    "ModelFile",
    "Reading",
    "check_writable",
    "replacing",
    "save_fit",
    "save_model",
    "save_run",
]
