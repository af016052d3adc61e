import numpy as np

from streamlearn import Block, Categories, SparseRows
from streamlearn.inputs.digest import row_hashes


def test_rows_with_tags_have_the_hashes_that_format_2_stored():
    block = Block(
        target=np.array([1.0, 2.0]),
        numbers=np.array([[0.5], [2.0]]),
        names=["x"],
        categories={"c": Categories(np.array([0, 1]), ["NA", "red"])},
        sparse=SparseRows(np.array([0, 1, 1]), np.array([0]), np.ones(1), 1, ["tags=a"]),
    )
    assert row_hashes(block, 0).tolist() == [18199534931527848410, 12882703365089278113]
