"""The runner, the `optimize` pipeline and `irval opt`."""

import sys

import pytest
from attrs import frozen
from click.testing import CliRunner

import irval
from irval.cli import main
from irval.errors import InternalError
from irval.ir import Alu
from irval.ir.builder import Builder
from irval.ir.rewrite import replace
from irval.passes import (
    Algebraic,
    Dce,
    InstrPass,
    Optimize,
    PassError,
    Rule,
    ShaderPass,
    run_passes,
)
from irval.passes.pipeline import optimize
from irval.passes.runner import pass_name
from tests.passes.support import HEADER, ops, shader

TEXT = """\
impl main {
    32 %0 = @load_local_invocation_index
    32 %1 = ineg %0
    32 %2 = ineg %1
    @store_shared (%2, %0) (base=0, wrmask=x, align_mul=1, align_offset=0)
}
"""

MY_PASSES = """\
from irval.ir import Alu

def chatty(shader):
    print("thinking")
    return False

def breaks(shader):
    next(i for i in shader.entrypoint.instructions() if isinstance(i, Alu)).remove()
    return True

def raises(shader):
    for instr in shader.entrypoint.instructions():
        instr.srcs[0]

class Nothing:
    def __call__(self, shader):
        return False

number = 3
"""


@pytest.fixture
def opt(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "mine.py").write_text(MY_PASSES)

    def invoke(passes, text=HEADER + TEXT):
        (tmp_path / "a.nir").write_text(text)
        return CliRunner().invoke(main, ["opt", "a.nir", "-p", passes], catch_exceptions=False)

    yield invoke
    sys.modules.pop("mine", None)


def test_opt_prints_only_the_result(opt):
    result = opt("mine:chatty, algebraic,mine:Nothing,dce")
    assert (result.exit_code, result.stderr) == (0, "thinking\n")
    assert ops(irval.parse(result.stdout)) == ["store_shared"]


def test_opt_takes_every_shader_of_a_log(opt):
    assert opt("optimize", (HEADER + TEXT) * 2).stdout.count("impl main") == 2


def test_the_pass_that_breaks_the_shader_is_named(opt):
    result = opt("cse,mine:breaks,dce")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "after mine:breaks" in result.stderr
    assert "ineg %1" in result.stderr


def drop_an_operand(self, function):
    next(instr for instr in function.instructions() if isinstance(instr, Alu)).remove()
    return False


@pytest.mark.parametrize(
    ("bug", "parts"),
    [
        (drop_an_operand, ["the built-in pass dce made a valid shader invalid", "ineg %1"]),
        (lambda self, function: {}["key"], ["KeyError", "while running the built-in pass dce"]),
    ],
)
def test_a_bug_in_a_built_in_pass_is_an_internal_error(opt, monkeypatch, bug, parts):
    monkeypatch.setattr(Dce, "run", bug)
    result = opt("mine:chatty,dce")
    assert (result.exit_code, result.stdout) == (70, "")
    for part in ("internal error", "bug in irval", *parts):
        assert part in result.stderr


def test_a_pipeline_is_the_users_once_it_holds_a_pass_of_theirs(monkeypatch):
    monkeypatch.setattr(Dce, "run", drop_an_operand)
    with pytest.raises(InternalError):
        run_passes(shader(TEXT), [Optimize((Dce(),), ())])
    with pytest.raises(irval.ValidationError):
        run_passes(shader(TEXT), [Optimize((Dce(), lambda _: False), ())])


def test_a_built_in_pass_that_refuses_has_no_bug(opt, monkeypatch):
    def refuse(self, function):
        raise irval.InputError("too large")

    monkeypatch.setattr(Dce, "run", refuse)
    result = opt("dce")
    assert (result.exit_code, result.stderr) == (2, "irval: pass dce failed: too large\n")


def test_invalid_input_is_not_blamed_on_a_pass(opt):
    result = opt("dce", HEADER + TEXT.replace("ineg %1", "ineg %7"))
    assert result.exit_code == 1
    assert "%7" in result.stderr
    assert "after" not in result.stderr


def test_a_pass_that_raises_is_named_with_its_place(opt):
    result = opt("mine:raises")
    assert result.exit_code == 1
    for part in ("pass mine:raises failed: IndexError", "mine.py:13, in raises", "instr.srcs[0]", "(a.nir:5)"):
        assert part in result.stderr


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("dec", "did you mean dce?"),
        ("", "no pass is named ''"),
        ("absent:f", "No module named 'absent'"),
        ("mine:absent", "no attribute 'absent'"),
        ("mine:number", "cannot be called"),
    ],
)
def test_a_bad_name_is_bad_usage(opt, name, message):
    result = opt(name)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_the_exception_of_a_pass_is_the_cause():
    def divide(_):
        return 1 / 0

    with pytest.raises(PassError, match="pass divide failed") as caught:
        run_passes(shader(TEXT), [divide])
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_built_in_passes_go_by_their_names():
    assert (pass_name(Dce()), pass_name(optimize)) == ("dce", "optimize")


def test_optimize_reaches_a_fixed_point(run, check_unchanged):
    text = irval.to_text(run("optimize", TEXT, compare=False))
    check_unchanged("optimize", text[text.index("impl") :])


def test_optimize_takes_a_function_with_gotos():
    subject = shader("""
        impl main {
            decl_var INTERP_MODE_NONE none uint v
            block b0:
            32 %0 = @load_local_invocation_index
            32 %1 = deref_var &v (function_temp uint)
            @store_deref (%1, %0) (wrmask=x)
            goto b1
            block b1:
            32 %2 = @load_deref (%1)
            32 %3 = iadd %2, %2
            @store_deref (%1, %3) (wrmask=x)
            1 %4 = ult %0, %3
            goto b1 if %4 else b2
            block b2:
            out %3
            goto b3
            block b3:
        }
    """)
    assert run_passes(subject, ["lower_returns", "optimize"])
    assert ops(subject) == ["goto", "phi", "iadd", "ult", "goto_if", "store_ssbo", "goto"]


def rounds_for_chain(links):
    """Each link needs the rules, CSE, folding and a constant if, in turn, before the next can start."""
    subject, b = Builder.compute_shader()
    index = b.intrinsic("load_local_invocation_index")
    zero = b.const(0)
    for _ in range(links):
        zero = b.ixor(b.inot(b.iadd(index, zero)), b.inot(index))
        with b.if_(b.ieq(zero, 0)) as node:
            b.effect("store_shared", zero, index)
        zero = b.if_phi(node, zero, index)
    rounds = []

    @frozen
    class Count(ShaderPass):
        def apply(self, shader):
            rounds.append(None)
            return False

    Optimize(repeated=(Count(), *optimize.repeated))(subject)
    assert not any(isinstance(instr, Alu) for instr in subject.entrypoint.instructions())
    return len(rounds)


def test_a_longer_chain_takes_no_more_rounds():
    assert rounds_for_chain(40) == rounds_for_chain(2)


class SelectToIf(InstrPass):
    def rewrite(self, instr):
        if getattr(instr, "op", "") != "bcsel":
            return False
        b, (condition, yes, no) = Builder.before(instr), instr.srcs
        with b.if_(condition) as node:
            pass
        replace(instr, b.if_phi(node, yes.value, no.value))
        return True


def test_an_instruction_pass_goes_on_after_control_flow_that_it_built(run):
    selects = "1 %1 = ult %0, %901 \n 32 %2 = bcsel %1, %0, %901 \n 32 %3 = bcsel %1, %901, %2 \n out %3"
    assert ops(run(SelectToIf, selects)) == ["ult", "if", "phi", "if", "phi", "store_ssbo"]


@pytest.mark.parametrize(
    "rule", [Rule(("iadd", "a", "b"), ("iadd", "b", "a")), Rule(("iadd", "a", "b"), ("iadd", ("inot", "a"), "b"))]
)
def test_a_pass_that_matches_its_own_output_is_stopped(rule, monkeypatch):
    monkeypatch.setattr("irval.passes.base.MAX_CHANGES", 50)
    with pytest.raises(PassError, match=r"50 changes, at <Alu .*iadd.*its own output"):
        run_passes(shader("32 %1 = iadd %0, %0 \n out %1"), [Algebraic((rule,))])


def test_a_pass_that_exits_has_failed():
    with pytest.raises(PassError, match="SystemExit"):
        run_passes(shader(""), [lambda _: sys.exit(0)])


def test_an_instruction_may_be_replaced_with_its_source(run):
    def forward(subject):
        for instr in subject.entrypoint.instructions():
            if getattr(instr, "op", "") == "umax":
                replace(instr, instr.srcs[0])
        return True

    text = "32x2 %1 = vec2 %901, %0 \n 32 %2 = umax %1.y, %900 \n 32 %3 = umax %2, %900 \n out %3"
    assert ops(run(forward, text)) == ["vec2", "mov", "store_ssbo"]


def test_a_pipeline_takes_plain_functions(run):
    assert ops(run(Optimize((), (lambda subject: Dce()(subject),)), "32 %1 = ineg %0 \n out %0")) == ["store_ssbo"]
