"""The passes that reshape control flow or move code across it."""

import pytest

from irval.passes import IfToSelect
from tests.passes.support import ops


def diamond(then, condition="1 %2 = ult %0, %1", control=""):
    return f"""
32 %1 = load_const (0x00000003)
{condition}
if %2{control} {{
    block b1:
    {then}
}} else {{
    block b2:
    32 %4 = inot %0
}}
32 %5 = phi b2: %4, b1: %3
out %5
"""


def counted_loop(body, after="out %0"):
    """%3 counts from the invocation's index to 8. Block b4 holds `body`, and b9 repeats."""
    return f"""
32 %1 = load_const (0x00000001)
32 %2 = load_const (0x00000008)
loop {{
    block b1:
    32 %3 = phi b0: %0, {"b9" if "b9" in body else "b4"}: %5
    1 %4 = uge %3, %2
    if %4 {{
        break
    }}
    block b4:
    32 %5 = iadd %3, %1
    {body}
}}
{after}
"""


@pytest.mark.parametrize(("value", "kept"), [("true", "ineg"), ("false", "inot")])
def test_a_constant_if_leaves_one_branch(check, value, kept):
    text = diamond("32 %3 = ineg %0", f"1 %2 = load_const ({value})")
    check("dead_cf,dce", text, f"32 %1 = {kept} %0\nout %1")


def test_a_jump_that_is_always_taken_ends_the_loop_body(run):
    after = run("dead_cf", "1 %1 = load_const (true)\nloop {\nout %0\nif %1 {\nbreak\n}\n32 %2 = ineg %0\nout %2\n}")
    assert "ineg" not in ops(after)
    assert ops(run("dead_cf,dead_cf", "loop {\nout %0\nbreak\n}")) == ["store_ssbo"]


def test_code_after_two_jumps_goes(run):
    after = run(
        "dead_cf", counted_loop("out %3\nif %4 {\nbreak\n} else {\nbreak\n}\nblock b9:\n32 %6 = ineg %3\nout %6")
    )
    assert "ineg" not in ops(after)


def test_a_loop_without_effect_goes_with_the_ifs_around_it(run):
    text = "1 %20 = ieq %0, %0\nif %20 {\nblock b20:\n" + counted_loop("", "}\nout %0").replace("b0:", "b20:")
    assert ops(run("dead_cf", text)) == ["ieq", "store_ssbo"]


@pytest.mark.parametrize(
    "text",
    [
        counted_loop("", "out %3"),
        counted_loop("out %3"),
        counted_loop("32 %6 = @load_shared (%3) (base=0)"),
        "loop {\n}",
        "1 %1 = ieq %0, %0\nif %1 {\nloop {\n}\n}",
        "1 %1 = ieq %0, %0\nif %1 {\nreturn\n}\nout %0",
    ],
    ids=["result", "store", "polling", "endless", "endless in an if", "return"],
)
def test_control_flow_that_matters_stays(check_unchanged, text):
    check_unchanged("dead_cf", text)


@pytest.mark.parametrize(("size", "less", "select"), [(1, "ult", "bcsel"), (32, "ult32", "b32csel")])
def test_a_small_if_becomes_a_select(check, size, less, select):
    check(
        "if_to_select",
        diamond("32 %3 = ineg %0", f"{size} %2 = {less} %0, %1"),
        f"""
        32 %1 = load_const (0x00000003)
        {size} %2 = {less} %0, %1
        32 %3 = ineg %0
        32 %4 = inot %0
        32 %5 = {select} %2, %3, %4
        out %5
        """,
    )


@pytest.mark.parametrize(
    "then", ["32 %3 = @load_ubo (%1, %0)", "32 %3 = @read_first_invocation (%0)", "32 %3 = ineg %0\nout %3"]
)
def test_an_if_that_guards_something_stays(check_unchanged, then):
    check_unchanged("if_to_select", diamond(then))


def test_the_limit_on_selects(run, check_unchanged):
    check_unchanged(IfToSelect(limit=1), diamond("32 %3 = ineg %0"))
    assert "if" not in ops(run(IfToSelect(limit=2), diamond("32 %3 = ineg %0")))


def test_invariant_arithmetic_leaves_the_loop(run):
    found = ops(run("licm", counted_loop("32 %6 = ineg %0\n32 %7 = inot %6\n32 %8 = ixor %7, %3\nout %8")))
    assert found.index("ineg") < found.index("inot") < found.index("loop") < found.index("ixor")


def test_code_leaves_only_the_loops_that_do_not_change_it(run):
    inner = "loop {\n32 %6 = ineg %3\n32 %7 = inot %0\n32 %8 = ixor %6, %7\nout %8\nbreak\n}\nblock b9:"
    found = [op for op in ops(run("licm", counted_loop(inner))) if op in ("loop", "ineg", "inot", "ixor")]
    assert found == ["inot", "loop", "ineg", "ixor", "loop"]


@pytest.mark.parametrize("load", ["@load_ssbo (%1, %2)", "@load_ubo (%1, %2)", "@read_first_invocation (%0)"])
def test_loads_and_subgroup_operations_stay_in_the_loop(check_unchanged, load):
    check_unchanged("licm", counted_loop(f"32 %6 = {load}\nout %6"))


def test_a_return_inside_loops_becomes_breaks(run):
    leave = "32 %6 = load_const (0x00000004)\n1 %7 = ieq %3, %6\nloop {\nif %7 {\nreturn\n}\n32 %8 = ineg %3\nbreak\n}"
    assert "return" not in ops(run("lower_returns", counted_loop(f"{leave}\nblock b9:\nout %8", "out %3")))


def test_an_unreachable_continue_construct_may_read_the_body(run):
    run("lower_continue", "loop {\n32 %1 = ineg %0\nout %1\nbreak\n} continue {\nout %1\n}", coverage=False)


def test_a_final_return_just_goes(check):
    check("lower_returns", "out %0\nreturn", "out %0")


@pytest.mark.parametrize("skip", ["", "1 %6 = ult %3, %2\nif %6 {\ncontinue\n}\nout %3"])
def test_a_continue_construct_moves_into_the_body(run, skip):
    after = run(
        "lower_continue",
        f"""
        32 %1 = load_const (0x00000001)
        32 %2 = load_const (0x00000005)
        32 %10 = load_const (0x00000009)
        loop {{
            block b1:
            32 %3 = phi b0: %0, b9: %5
            1 %4 = uge %3, %10
            if %4 {{
                break
            }}
            32 %7 = iadd %3, %1
            {skip}
        }} continue {{
            block b9:
            32 %5 = iadd %7, %1
        }}
        out %3
        """,
    )
    assert not any(getattr(node, "continue_body", None) for node in after.entrypoint.nodes())
    assert "load_reg" not in ops(after)
