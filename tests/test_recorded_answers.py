"""Every door gives the same answers, and they are the ones that were recorded.

Taking a sum in another order moves these answers by under 1e-12. A larger change has another cause,
such as a tie between two terms, which goes by the order of the columns' names.
"""

import contextlib
import functools
import json

import pytest
from numpy.testing import assert_allclose

from recorded.cases import CASES
from recorded.doors import BATCHES, DOORS, MAPPINGS
from recorded.record import ANSWERS


@pytest.fixture(scope="module")
def answers_by(tmp_path_factory):
    @functools.cache
    def answers(name, door):
        with contextlib.chdir(tmp_path_factory.mktemp("door")):
            return DOORS[door](CASES[name])

    return answers


@pytest.mark.parametrize("name", CASES)
def test_the_answers_are_those_recorded(name, answers_by):
    recorded = json.loads(ANSWERS.read_text())[name]
    assert_allclose(answers_by(name, CASES[name].doors[0]), recorded, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "door"), [(name, door) for name, case in CASES.items() for door in case.doors[1:]]
)
def test_the_doors_agree(name, door, answers_by):
    learning, saved = answers_by(name, door)
    expected_learning, expected_saved = answers_by(name, CASES[name].doors[0])
    if door in BATCHES and name == "interval":
        # `predict_many` gives no bounds.
        expected_saved = [answer[:1] for answer in expected_saved]
    if door in MAPPINGS and name == "lags by group":
        # In a file, a lag looks back on the earlier rows. A row that is asked alone has none.
        saved, expected_saved = saved[:1], expected_saved[:1]
    if door != "learn_from":
        assert_allclose(learning, expected_learning, rtol=1e-10, atol=1e-10)
    assert_allclose(saved, expected_saved, rtol=1e-10, atol=1e-10)
