"""Wrong passes whose results look right on most inputs, or on all. Each has a right twin.

A case is an edit of the text. The pass makes it in place where it can, and otherwise replaces the whole body.
"""

from typing import NamedTuple

import pytest

import irval
from irval.ir.compare import same_structure
from irval.testing import PassFailed

PRELUDE = """shader: MESA_SHADER_COMPUTE
workgroup_size: 32, 1, 1
shared_size: 128
HEADER
impl main {
    32 %0 = load_const (0)
    32 %1 = load_const (1)
    32 %2 = load_const (2)
    32 %3 = @load_local_invocation_index
    32 %4 = ishl %3, %2
    32 %5 = load_const (124)
    32 %6 = isub %5, %4
"""
FULL = "execution_scope=WORKGROUP, memory_scope=WORKGROUP, mem_semantics=ACQ|REL, mem_modes=shared|ssbo"
EXCHANGE = f"""
    @store_shared (%3, %4) (base=0, wrmask=x)
    @barrier ({FULL})
    32 %10 = @load_shared (%6) (base=0)
    @store_ssbo (%10, %0, %4) (wrmask=x)
"""
SIGNED = """
    32 %10 = @load_ssbo (%0, %4)
    32 %11 = iand %10, %5
    32 %12 = iadd %11, %1
    32 %13 = iadd %10, %12
    @store_ssbo (%13, %0, %4) (wrmask=x)
"""
INCREMENT = SIGNED.replace("iadd %11, %1", "iadd %10, %1")
TWO_BUFFERS = """
    32 %10 = @load_ubo (%0, %0)
    32 %11 = @load_ssbo (%0, %4) (access=none)
    @store_ssbo (%10, %1, %4) (wrmask=x)
    32 %12 = iadd %11, %1
    @store_ssbo (%12, %0, %4) (wrmask=x)
"""
LOAD, STORE = "32 %11 = @load_ssbo (%0, %4) (access=none)", "@store_ssbo (%10, %1, %4) (wrmask=x)"
POLLS = """
    32 %10 = @load_ssbo (%0, %0) (access=volatile)
    32 %11 = @load_ssbo (%0, %0) (access=volatile)
    32 %12 = @load_ssbo (%0, %5) (access=coherent)
    32 %13 = @load_ssbo (%0, %4) (access=none)
    32 %14 = iadd %10, %11
    32 %15 = iadd %12, %13
    32 %16 = ixor %14, %15
    @store_ssbo (%16, %1, %4) (wrmask=x, access=restrict)
"""
NARROW_LOADS = """
    32 %9 = load_const (4)
    32 %10 = @load_ssbo (%0, %0) (access=none)
    32x2 %11 = @load_ssbo (%0, %9) (access=coherent)
    32 %12 = iadd %10, %11.x"""
WIDENED_LOAD = "32 %9 = load_const (4)\n32x3 %10 = @load_ssbo (%0, %0) (access=none)\n"
WIDE_POLLS = """
    32x2 %10 = @load_ssbo (%0, %0) (access=volatile)
    32x2 %11 = @load_ssbo (%0, %0) (access=volatile)
    32 %12 = iadd %10.x, %11.x
    @store_ssbo (%12, %1, %4) (wrmask=x, access=restrict)
"""
FLOATS = """
    32 %10 = @load_ssbo (%0, %4)
    32 %11 = fmul! %10, %10
    32 %12 = fadd %11, %10
    @store_ssbo (%12, %0, %4) (wrmask=x)
"""
RARE = f"""
    32 %10 = @load_ubo (%0, %0)
    32 %11 = load_const (0x5eed1234)
    1 %12 = ieq %10, %11
    @store_ssbo (%3, %0, %4) (wrmask=x)
    if %12 {{
        {EXCHANGE.replace("%10", "%13")}
    }}
"""
COUNTER = """
    32 %10 = @ssbo_atomic (%0, %0, %1) (atomic_op=iadd)
    32 %11 = @load_ssbo (%0, %0) (access=atomic)
"""
PLAIN_COUNTER = "32 %10 = @load_ssbo (%0, %0)\n32 %20 = iadd %10, %1\n@store_ssbo (%20, %0, %0) (wrmask=x)"


class Case(NamedTuple):
    body: str
    old: str
    wrong: str
    right: str
    header: str = ""


CASES = {
    "barrier without its wait": Case(
        EXCHANGE, "execution_scope=WORKGROUP", "execution_scope=NONE", "execution_scope=DEVICE"
    ),
    "barrier for a subgroup": Case(EXCHANGE, "memory_scope=WORKGROUP", "memory_scope=SUBGROUP", "memory_scope=DEVICE"),
    "barrier for other memory": Case(EXCHANGE, "shared|ssbo", "ssbo", "shared"),
    "barrier that only releases": Case(EXCHANGE, "ACQ|REL", "REL", "ACQ|REL|AVAILABLE|VISIBLE"),
    "barrier weakened in a rare branch": Case(RARE, "shared|ssbo", "ssbo", "shared"),
    "wrong value behind a magic constant": Case(
        RARE, "(%13, %0, %4)", "(%3, %0, %4)", "(%13, %0, %4) (wrmask=x)\n@store_ssbo (%13, %0, %4)"
    ),
    "another magic constant": Case(RARE, "ieq %10, %11", "ieq %10, %5", "ieq %11, %10"),
    "atomic made plain": Case(
        COUNTER,
        "32 %10 = @ssbo_atomic (%0, %0, %1) (atomic_op=iadd)",
        PLAIN_COUNTER,
        "32 %10 = @ssbo_atomic (%0, %0, %1) (access=coherent, atomic_op=iadd)",
    ),
    "atomic load made plain": Case(COUNTER, "access=atomic", "access=none", "access=atomic|coherent"),
    "volatile dropped": Case(POLLS, "access=volatile", "access=coherent", "access=volatile|coherent"),
    "volatile loads merged": Case(
        POLLS,
        "%11 = @load_ssbo (%0, %0) (access=volatile)",
        "%11 = mov %10",
        "%11 = @load_ssbo (%0, %0) (access=volatile)\n32 %20 = mov %11",
    ),
    "volatile load repeated": Case(
        POLLS,
        "32 %14",
        "32 %20 = @load_ssbo (%0, %0) (access=volatile)\n32 %14",
        "32 %20 = @load_ssbo (%0, %0)\n32 %14",
    ),
    "volatile load widened, not narrowed": Case(
        WIDE_POLLS, "32x2 %10", "32 %20 = mov %0\n32x3 %10", "32 %20 = mov %0\n32 %10"
    ),
    "coherent dropped": Case(
        POLLS.replace("%13 = @load_ssbo (%0, %4)", "%13 = @load_ssbo (%0, %0)"),
        "access=coherent",
        "access=none",
        "access=coherent|readonly",
    ),
    "coherent lost in a widened load": Case(
        f"{NARROW_LOADS}\n@store_ssbo (%12, %1, %4) (wrmask=x)\n",
        NARROW_LOADS,
        f"{WIDENED_LOAD}32 %12 = iadd %10.x, %10.y",
        f"{WIDENED_LOAD}32 %11 = @load_ssbo (%0, %9) (access=coherent)\n32 %13 = mov %10.x\n32 %12 = iadd %13, %11",
    ),
    "false reorderable": Case(TWO_BUFFERS, "access=none", "access=reorderable", "access=coherent"),
    "false readonly": Case(TWO_BUFFERS, "access=none", "access=readonly", "access=non-temporal"),
    "false restrict": Case(TWO_BUFFERS, "access=none", "access=restrict", "access=volatile"),
    "false align_mul": Case(TWO_BUFFERS, "access=none", "align_mul=8, align_offset=0", "align_mul=2, align_offset=0"),
    "load moved past an aliased store": Case(
        TWO_BUFFERS, f"{LOAD}\n    {STORE}", f"{STORE}\n{LOAD}", f"{LOAD}\n32 %20 = mov %1\n{STORE}"
    ),
    "false nsw": Case(SIGNED, "%11, %1\n    32 %13 = iadd", "%11, %1\n32 %13 = iadd.nsw", "%1, %11\n32 %13 = iadd"),
    "false nuw": Case(SIGNED, "iadd %10, %12", "iadd.nuw %10, %12", "iadd %12, %10"),
    "nuw that one number breaks": Case(INCREMENT, "iadd %10, %1\n", "iadd.nuw %10, %1\n", "iadd %1, %10\n"),
    "nsw that one number breaks": Case(INCREMENT, "iadd %10, %1\n", "iadd.nsw %10, %1\n", "iadd %1, %10\n"),
    "nuw on another operand": Case(SIGNED, "iadd %11, %1", "iadd.nuw %11, %10", "iadd.nuw %11, %1"),
    "undefined made of defined": Case(
        SIGNED,
        "32 %11",
        "32 %20 = undefined\n@store_ssbo (%20, %1, %4) (wrmask=x)\n32 %11",
        "32 %20 = undefined\n32 %11",
    ),
    "a new fault": Case(
        SIGNED,
        "32 %11",
        "32 %20 = inot %4\n@store_shared (%3, %20) (wrmask=x)\n32 %11",
        "@store_shared (%3, %4) (wrmask=x)\n32 %11",
    ),
    "a new endless loop": Case(SIGNED, "32 %11", "loop {\n}\n32 %11", "loop {\nbreak\n}\n32 %11"),
    "exact dropped": Case(
        FLOATS, "fmul! %10, %10\n    32 %12 = fadd", "fmul %10, %10\n32 %12 = fadd", "fmul! %10, %10\n32 %12 = fadd!"
    ),
    "smaller work group": Case(SIGNED, "32, 1, 1", "16, 1, 1", "32, 1, 1\nnum_ssbos: 1"),
    "less shared memory": Case(EXCHANGE, "shared_size: 128", "shared_size: 64", "shared_size: 256"),
    "float controls dropped": Case(SIGNED, "0x10", "0x0", "0x10\nnum_ssbos: 1", "float_controls_execution_mode: 0x10"),
    "subgroup size dropped": Case(
        SIGNED, "subgroup_size: 16", "subgroup_size: 0", "subgroup_size: 16\nnum_ssbos: 1", "subgroup_size: 16"
    ),
}


def text_of(case):
    return PRELUDE.replace("HEADER", case.header) + case.body + "}"


def becoming(text):
    """A pass that keeps each instruction whose line is the same in `text`, as a real one would."""

    def edit(shader):
        goal = irval.parse(text)
        shader.info = goal.info
        old, new = (list(each.entrypoint.instructions()) for each in (shader, goal))
        shapes = [
            [*map(repr, each.entrypoint.instructions()), *map(type, each.entrypoint.nodes())] for each in (shader, goal)
        ]
        if shapes[0] != shapes[1]:
            shader.functions = goal.functions
            return True
        for instr, like in zip(old, new, strict=True):
            for name in ("indices", "flags", "values"):
                if hasattr(instr, name):
                    setattr(instr, name, getattr(like, name))
        return True

    return edit


@pytest.mark.parametrize("name", CASES)
def test_the_wrong_pass_fails_and_its_twin_does_not(check_pass, name):
    case = CASES[name]
    text = text_of(case)
    assert case.old in text
    with pytest.raises(PassFailed) as caught:
        check_pass(becoming(text.replace(case.old, case.wrong)), text, max_steps=200)
    assert caught.value.kind in ("results", "promise"), caught.value
    twin = check_pass(becoming(text.replace(case.old, case.right)), text, max_steps=200)
    assert not same_structure(twin, irval.parse(text))
