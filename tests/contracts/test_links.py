"""A mirror map's arithmetic in plain Python, against whole-vector formulas."""

import numpy as np
import pytest

from reference import formulas
from streamlearn.contracts.links import project
from streamlearn.registry import installed_registry
from support import MIRRORS


def built(spec):
    return installed_registry().create("mirror", spec)


@pytest.mark.parametrize("size", [0.0, 0.1, 3.0, 100.0])
@pytest.mark.parametrize("spec", MIRRORS)
def test_weights_and_projection_follow_the_formulas(spec, size):
    theta, formula = size * np.random.default_rng(0).normal(size=6), formulas.MIRRORS[spec]
    point, projected = project(built(spec), theta), formula.project(theta)
    assert point.theta == pytest.approx(projected, rel=1e-10)
    assert point.weights == pytest.approx(formula.weights(projected), rel=1e-10)
    assert project(built(spec), theta, size + 1).weights == pytest.approx(point.weights, rel=1e-10)


def test_no_features_and_overflow():
    assert project(built("simplex"), []).weights.shape == (0,)
    assert project(built("entropy"), [1e3, -1e3]).weights.tolist() == [np.inf, -np.inf]
