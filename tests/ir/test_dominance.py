from hypothesis import given
from hypothesis import strategies as st

from irval.ir import Block, Dominance, Function


def function_with(edges):
    function = Function("main", body=[Block(index) for index in range(len(edges))])
    for block, successors in zip(function.body, edges, strict=True):
        block.succs = [function.body[index] for index in successors]
    return function


def reached(start, without):
    seen, pending = set(), [start]
    while pending:
        block = pending.pop()
        if block not in seen and block is not without:
            seen.add(block)
            pending += block.succs
    return seen


@given(
    st.integers(2, 9).flatmap(lambda n: st.lists(st.lists(st.integers(1, n - 1), max_size=2), min_size=n, max_size=n))
)
def test_dominance_and_frontiers_agree_with_their_definitions(edges):
    function = function_with(edges)
    blocks, dominance = function.body, Dominance(function)
    live = reached(blocks[0], None)
    for above in blocks:
        dominated = set(blocks) - reached(blocks[0], above)
        assert {block for block in blocks if dominance.dominates(above, block)} == dominated
        if above in live:
            frontier = {join for block in dominated & live for join in block.succs} - (dominated - {above})
            assert set(dominance.frontiers()[above]) == frontier


def test_a_deep_tree_needs_no_recursion():
    function = function_with([[index + 1] for index in range(20_000)] + [[]])
    assert Dominance(function).dominates(function.body[1], function.body[-1])
