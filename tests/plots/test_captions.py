"""A caption claims only what was done."""

import pytest

import lminfer as lm

ROWS = {"y": [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8], "two": list("ab") * 6, "three": list("xyz") * 4}


@pytest.mark.parametrize(("term", "by", "is_adjusted"), [("three", "two", True), ("two", "three", False)])
def test_only_a_family_of_several_is_called_adjusted(picture, term, by, is_adjusted):
    lm.fit("y ~ two * three", ROWS).plot.contrasts(term, by=by, ax=picture.ax)
    assert ("number of comparisons" in picture.words()) == is_adjusted
