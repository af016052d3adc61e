"""`export`: writes a saved model as SQL or as ONNX."""

from __future__ import annotations

import os
from typing import Any

from streamlearn.session.applying import open_frozen
from streamlearn.session.path_checks import check_paths
from streamlearn.session.reading import Reading
from streamlearn.session.session import Session


def export_file(path: str, reading: Reading, **given: Any) -> str | bytes:
    """Export a model's file with some `ExportOptions`. Any rows that are read name rare levels."""
    from streamlearn.exporting.export import ExportOptions, export_model

    options = ExportOptions(**given)
    output = None if options.output is None else os.fspath(options.output)
    check_paths([path, *reading.paths], {"--output": output})
    model = open_frozen(path)
    if not reading.data:
        return export_model(model, options, None)
    with Session(reading, model=model, is_labelled=False) as session:
        return export_model(model, options, iter(session))
