"""Rows as files and batches, and answers as lists of numbers. Every release can import this."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import scipy.sparse

from recorded.cases import features
from streamlearn import SMDClassifier


def write(rows, name):
    """Write rows in the format that the name's suffix gives."""
    path = Path(name)
    if path.suffix == ".csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
    elif path.suffix == ".parquet":
        polars_frame(rows).write_parquet(path)
    else:
        line = {".jsonl": json_text, ".vw": vw_line, ".libsvm": libsvm_line}[path.suffix]
        path.write_text("".join(line(row) + "\n" for row in rows), encoding="utf-8")
    return name


def json_text(rows):
    return json.dumps(rows, default=str)


def vw_line(row):
    cells = [(*name.rpartition("^"), value) for name, value in features(row).items()]
    words = [f"|{space} {name}:{value}" for space, _, name, value in cells]
    return " ".join([str(row.get("y", "")), *words])


def libsvm_line(row):
    return " ".join([str(row.get("y", "NA")), *(f"{k}:{v}" for k, v in features(row).items())])


def polars_frame(rows):
    return pl.DataFrame(rows, infer_schema_length=None)


def array(rows):
    return np.array([list(x.values()) for x in rows], float)


def sparse_matrix(rows):
    return scipy.sparse.csr_array([[x.get(at, 0.0) for at in range(200)] for x in rows])


def answer_in(columns):
    """Take the answer from a line of predictions, or from the server's reply."""
    names = sorted(name for name in columns if name.startswith("probability"))
    names = names or [name for name in ("prediction", "lower", "upper") if name in columns]
    return [float(columns[name]) for name in names]


def answers_in(text):
    return [answer_in(line) for line in csv.DictReader(io.StringIO(text))]


def answer_of(model, x):
    if isinstance(model, SMDClassifier):
        return by_label(model.predict_proba_one(x))
    if getattr(model, "interval", None):
        bounds = model.predict_one(x, with_interval=True)
        return [model.predict_one(x), bounds.lower, bounds.upper]
    return [model.predict_one(x)]


def by_label(chances):
    """Order the chances as `answer_in` does. Of two labels, only the greater's is given."""
    ordered = [float(chances[label]) for label in sorted(chances)]
    return ordered[1:] if len(ordered) == 2 else ordered
