"""A model file of ordered rows gives away no identifier's target."""

import numpy as np

import streamlearn
from streamlearn import SMDRegressor
from support.ordered_rows import busy_series, taught


def test_the_target_of_an_identifier_is_not_saved(tmp_path):
    X, y = busy_series()
    X["customer"] = [f"c{row}" for row in range(len(X))]
    taught(SMDRegressor(), X[["shop", "customer"]], y).save(tmp_path / "m.sl")
    level = streamlearn.load(tmp_path / "m.sl")._learner.loop.parts["level"]
    keys = level.parts["keys"]["key"]
    is_kept = np.isclose(y[:, None], keys["structure"] + keys["error"], rtol=1e-9).any(axis=1)
    assert 0 < is_kept.sum() <= X["shop"].nunique()
