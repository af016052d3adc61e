"""Runs an export on the real engines."""

import sqlite3

import duckdb
import numpy as np
import onnxruntime
import pandas as pd

ENGINES = ("sqlite", "duckdb", "onnx")


def in_sqlite(query, X):
    with sqlite3.connect(":memory:") as database:
        X.to_sql("data", database, index=False)
        found = pd.read_sql(query, database)
    database.close()
    return found


def in_duckdb(query, X):
    with duckdb.connect(config={"threads": 1}) as database:
        database.register("data", X)
        return database.sql(query).df()


def in_onnx(file, X):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, given = onnxruntime.InferenceSession(file, options), {}
    for wanted in session.get_inputs():
        column = X[wanted.name]
        if wanted.type == "tensor(string)":
            given[wanted.name] = np.array(["" if pd.isna(x) else str(x) for x in column], object)
        elif column.dtype.kind == "M":
            since = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
            given[wanted.name] = since.dt.total_seconds().to_numpy()
        else:
            given[wanted.name] = column.to_numpy(float)
    names = [output.name for output in session.get_outputs()]
    return pd.DataFrame(dict(zip(names, session.run(None, given), strict=True)))


def answers_in(engine, estimator, X, **options):
    if engine == "onnx":
        return in_onnx(estimator.export("onnx", **options), X)
    run = in_sqlite if engine == "sqlite" else in_duckdb
    return run(estimator.export("sql", dialect=engine, **options), X)


def predicted(estimator, X):
    """The columns that `predict` writes."""
    return pd.DataFrame(estimator._model.head.answers(estimator._outputs(X)))


def assert_alike(found, expected):
    assert list(found) == list(expected)
    for name in expected:
        if found[name].dtype.kind == "f":
            np.testing.assert_allclose(found[name], expected[name], rtol=1e-8, atol=1e-7)
        else:
            assert found[name].tolist() == list(map(str, expected[name]))


def assert_exports(estimator, X, engines=ENGINES, **options):
    expected = predicted(estimator, X)
    for engine in engines:
        assert_alike(answers_in(engine, estimator, X, **options), expected)
