"""Numbering the work items of a launch, and the keys that describe them."""

from itertools import product

import pytest

from irval.errors import InputError
from irval.launch.files import make_launch
from irval.launch.invocations import NDRange


def test_every_work_item_of_an_uneven_launch_has_one_index():
    grid = NDRange((5, 4, 3), (2, 3, 2), offset=(10, 0, 1))
    found = list(filter(None, map(grid.invocation, range(13 * 12))))
    assert sorted(each.global_id for each in found) == list(product(range(10, 15), range(4), range(1, 4)))
    assert [grid.find(each.global_id) for each in found] == found
    assert grid.find((9, 0, 1)) is None


@pytest.mark.parametrize(
    ("keys", "dimensions"),
    [({"global_size": [8], "local": [4, 1, 1]}, 1), ({"groups": [2], "local": [2, 2]}, 2), ({}, 3)],
)
def test_the_number_of_dimensions(keys, dimensions):
    assert make_launch(**keys).dimensions == dimensions


def test_without_a_group_size_one_is_chosen_that_divides_the_launch():
    assert NDRange.of(make_launch(global_size=[34, 1000]), None).local_size == (34, 5, 1)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"global_size": [8], "groups": [2]}, "only one of them"),
        ({"global_size": [8], "local": [2, 2]}, "local: has 2 dimensions"),
        ({"global_size": [8], "global_offset": [-1]}, "global_offset"),
        ({"global_size": [8], "global_offset": [2**32 - 4]}, "past 32 bits"),
        ({"global_size": [1 << 20, 1 << 20]}, "global_size: .* past the limit"),
    ],
)
def test_a_grid_that_makes_no_sense(keys, words):
    with pytest.raises(InputError, match=words):
        NDRange.of(make_launch(**keys), None)
