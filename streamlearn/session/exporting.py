"""`export`: writes a saved model as SQL or as ONNX."""

from __future__ import annotations

import os
from typing import Any

from streamlearn.registry import installed_registry
from streamlearn.session.paths import check_paths
from streamlearn.session.reading import Reading
from streamlearn.session.session import Session
from streamlearn.store import ModelFile


def export_file(path: str, reading: Reading, **given: Any) -> str | bytes:
    """Export a model's file with some `ExportOptions`. Any rows that are read name rare levels."""
    from streamlearn.exporting.export import ExportOptions, export_model

    options = ExportOptions(**given)
    output = None if options.output is None else os.fspath(options.output)
    check_paths([path, *reading.paths], {"--output": output})
    file = ModelFile(path)
    model = file.model(file.settings(installed_registry()))
    if not reading.data:
        return export_model(model, options, None)
    model.history.outputs.clear()
    model.history.unfinished = None
    model.freeze()
    with Session(reading, model=model, is_labelled=False) as session:
        return export_model(model, options, iter(session))
