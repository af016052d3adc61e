"""Lists the files that hold a Delta table's rows. Its folder also keeps rows that were replaced."""

from __future__ import annotations

import os
from urllib.parse import unquote

from streamlearn.errors import DataError

DELTA_LOG = "_delta_log"


def current_files(folder: str) -> list[str]:
    """List the files of the latest version, in the order in which they were written."""
    try:
        import deltalake
    except ImportError:
        raise DataError(
            f"{folder} is a Delta table, which needs: pip install 'streamlearn[delta]'"
        ) from None
    import polars as pl

    try:
        table = deltalake.DeltaTable(os.path.abspath(folder))
        added = pl.DataFrame(table.get_add_actions())
        is_renamed = (
            table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none"
        )
        may_delete = "deletionVectors" in (table.protocol().reader_features or ())
        has_deletions = may_delete and table.deletion_vectors().read_all().num_rows > 0
    except (deltalake.exceptions.DeltaError, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise DataError(f"{folder} is a Delta table that cannot be read ({cause}).") from None
    if is_renamed or has_deletions:
        raise DataError(
            f"{folder} is a Delta table with deletion vectors or column mapping, so its files do "
            "not hold its rows. Copy it first: polars.scan_delta(FOLDER).sink_parquet(FILE)."
        )
    paths = added.sort("modification_time", "path")["path"] if len(added) else ()
    return [os.path.join(folder, unquote(path)) for path in paths]
