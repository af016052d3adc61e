"""A model of each kind that a release saved answers as it did, and goes on learning."""

import json
import pickle

import pandas as pd
import pytest

from recorded.heads import FOLDER, HEADS, PICKLED, answers, go_on, write_rows

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.mark.parametrize("name", HEADS)
def test_a_model_of_format_3(name):
    path = FOLDER / f"v3-{name}.sl"
    expected = json.loads(path.with_suffix(".json").read_text())
    write_rows()
    paths = [path]
    if name in PICKLED:
        pickle.loads(path.with_suffix(".pickle").read_bytes()).save("pickled.sl")
        paths.append("pickled.sl")
    for saved in paths:
        pd.testing.assert_frame_equal(answers(saved), pd.DataFrame(expected["answers"]), rtol=1e-9)
    found = go_on(path)
    assert found["rows"] == expected["resumed"]["rows"]
    assert found["metrics"] == pytest.approx(expected["resumed"]["metrics"], rel=0.1)
