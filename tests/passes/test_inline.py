import pytest

from irval import InputError
from irval.ir.inlined import call_stack
from irval.passes import InlineFunctions
from tests.passes.support import ops, shader

# `find` stores the first multiple of 4 from its argument on, returning from inside its loop.
PROGRAM = """
decl_function main () (entrypoint)
decl_function twice (32 result, 32 x)
decl_function find (32 result, 32 x)
impl main {
    decl_var INTERP_MODE_NONE none uint found
    32 %0 = @load_local_invocation_index
    32 %1 = deref_var &found (function_temp uint)
    call twice %1, %0
    32 %2 = @load_deref (%1)
    out %2
}
impl twice {
    32 %0 = @load_param (param_idx=0)
    32 %1 = @load_param (param_idx=1)
    call find %0, %1
    32 %2 = deref_cast (uint *)%0 (function_temp uint)
    32 %3 = @load_deref (%2)
    32 %4 = iadd %3, %1
    call find %0, %4
}
impl find {
    decl_var INTERP_MODE_NONE none uint found = { 0x00000001 }
    block b0:
    32 %0 = @load_param (param_idx=0)
    32 %1 = @load_param (param_idx=1)
    32 %2 = deref_cast (uint *)%0 (function_temp uint)
    32 %3 = deref_var &found (function_temp uint)
    32 %4 = @load_deref (%3)
    @store_deref (%3, %1) (wrmask=x)
    loop {
        block b1:
        32 %5 = phi b0: %1, b4: %10
        32 %6 = load_const (0x00000003)
        32 %7 = iand %5, %6
        1 %9 = ult %7, %4
        if %9 {
            @store_deref (%2, %5) (wrmask=x)
            return
        }
        block b4:
        32 %10 = iadd %5, %4
    }
}
"""


def test_nested_calls_with_returns_in_loops(run):
    after = run("inline", PROGRAM, coverage=False)
    assert [function.name for function in after.functions] == ["main"]
    assert not {"call", "return", "load_param"} & set(ops(after))
    names = [variable.name for variable in after.entrypoint.variables]
    assert len(set(names)) == len(names)


def test_optimize_takes_results_out_of_memory(run):
    assert run("optimize", PROGRAM).entrypoint.variables == []


def test_inlined_code_knows_its_calls_even_after_other_passes(run):
    masks = [i for i in run("optimize", PROGRAM).entrypoint.instructions() if getattr(i, "op", "") == "iand"]
    stacks = [call_stack(mask.line) for mask in masks]
    assert [[site.callee.name for site in stack] for stack in stacks] == [["find", "twice"]] * 2
    assert stacks[0][0].line < stacks[1][0].line
    assert stacks[0][1] is stacks[1][1]
    assert [mask.line.original.dest.index for mask in masks] == [7, 7]


def test_an_initializer_takes_effect_on_each_call(run):
    after = run(
        "optimize",
        """
        decl_function main () (entrypoint)
        decl_function count (32 x)
        impl main {
            block b0:
            32 %0 = @load_local_invocation_index
            loop {
                block b1:
                32 %1 = phi b0: %0, b4: %3
                call count %1
                1 %2 = ine %1, %0
                if %2 {
                    break
                }
                block b4:
                32 %3 = inot %1
            }
        }
        impl count {
            decl_var INTERP_MODE_NONE none uint n = { 0x00000001 }
            32 %0 = @load_local_invocation_index
            32 %1 = deref_var &n (function_temp uint)
            32 %2 = @load_deref (%1)
            32 %3 = iadd %2, %2
            @store_deref (%1, %3) (wrmask=x)
            out %3
        }
        """,
    )
    assert ops(after).count("phi") == 1


def chain(length, last=""):
    """Each function calls the next twice."""
    declarations = "".join(f"decl_function f{i} ()\n" for i in range(length + 1))
    impls = "".join(f"impl f{i} {{\ncall f{i + 1}\ncall f{i + 1}\n}}\n" for i in range(length))
    main = "decl_function main () (entrypoint)\n"
    return f"{main}{declarations}impl main {{\ncall f0\n}}\n{impls}impl f{length} {{\n{last}\n}}"


def test_recursion_stays(check_unchanged):
    check_unchanged("inline", chain(2, "call f0"))


def test_a_final_halt_still_ends_the_invocation(run):
    assert ops(run("inline,dead_cf,dce", chain(1, "halt"), compare=False)) == ["halt"]


def test_exponential_growth_is_refused():
    with pytest.raises(InputError, match="more than 1,000,000 instructions"):
        InlineFunctions()(shader(chain(40)))
