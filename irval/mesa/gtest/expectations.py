"""Running passes in a test, and what the test expects of them. What the build does with the shader decides that."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence

from irval.interp.equivalence.comparison import compare
from irval.interp.equivalence.verdicts import CannotCompare, NoDifference
from irval.interp.equivalence.witness import Different
from irval.ir import Alu, Instr, Intrinsic, Shader
from irval.mesa.bridge import Mesa, Result
from irval.mesa.errors import MesaFailure
from irval.mesa.gtest.cpp import Code, call, long_string, number, string
from irval.mesa.gtest.invocation import Evidence, Place, evidence_of
from irval.mesa.gtest.passes import PassCall
from irval.validate import validate

_EFFORT = 6
_PLACES = re.compile(r", from invocation .*")  # They are lines of texts that the test does not hold.
_FIRST_DECLARATION, _FIRST_BODY = "\ndecl_", "\nimpl "
_ROUNDING = 2**-9
_FAILURES = {
    "invalid": "leaves a shader that the validator rejects",
    "assertion": "fails an assertion",
    "crash": "crashes",
    "hang": "hangs",
    "progress": "hides its progress",
}


def write_passes(code: Code, shader: Shader, mesa: Mesa, passes: Sequence[str]) -> tuple[list[PassCall], str]:
    """Returns the calls, and a sentence on what the test shows."""
    try:
        outcome: Result | MesaFailure = mesa.run(shader, passes)
    except MesaFailure as failure:
        if failure.pass_name is None:
            raise
        outcome = failure
    calls = [PassCall(text, mesa) for text in passes]
    version = "Mesa " + ".".join(map(str, mesa.version))
    if isinstance(outcome, MesaFailure):
        if outcome.kind == "hang":
            code.add(f"deadline limit({math.ceil(mesa.timeout)});")
        _write_calls(code, calls, honest=outcome.pass_name if outcome.kind == "progress" else None)
        return calls, f"In {version}, {outcome.pass_name} {_FAILURES[outcome.kind]}: {outcome.message}."
    names = ", ".join(each.name for each in calls)
    _write_calls(code, calls)
    errors = validate(outcome.shader).errors
    verdict = None if errors else _compared(shader, outcome.shader, mesa)
    if errors or isinstance(verdict, Different):
        fault = errors[0].message if errors else verdict
        if isinstance(verdict, Different) and (evidence := evidence_of(verdict)):
            _expect_right_value(code, evidence)
        else:
            _expect_other_result(code, outcome)
        return calls, f"In {version}, the result of {names} is wrong: {_PLACES.sub('', str(fault))}."
    _expect_same_result(code, shader, outcome)
    judged = "could not compare it with the input" if isinstance(verdict, CannotCompare) else "found no fault in it"
    return calls, f"This expects what {names} did in {version}. irval {judged}."


def _compared(before: Shader, after: Shader, mesa: Mesa) -> Different | NoDifference | CannotCompare:
    if mesa.has_own_constant_data(before, after):
        return CannotCompare("the comparison would make up constant data, which the passes read or wrote")
    return compare(before, after, effort=_EFFORT)


def _write_calls(code: Code, calls: Sequence[PassCall], honest: str | None = None) -> None:
    """The pass named `honest` must not change the shader unless it says so."""
    if any(each.returns_progress for each in calls):
        code.add("UNUSED bool progress = false;")
    for each in calls:
        if each.name == honest:
            current = call("current_code", string(_FIRST_DECLARATION))
            before = code.declare("std::string", code.name("code", "before"), current)
            code.add("progress = false;")
            each.write(code)
            code.add(f"EXPECT_TRUE(progress || {current} == {before});")
        else:
            each.write(code)
        for validator in ("nir_validate_shader", "nir_validate_ssa_dominance"):
            code.add(call(validator, "b->shader", string(f"after {each.name}")) + ";")
    code.paragraph()


def _expect_same_result(code: Code, before: Shader, result: Result) -> None:
    if any(progress is not None for progress in result.progress):
        code.add(f"EXPECT_{'TRUE' if any(result.progress) else 'FALSE'}(progress);")
    old, new = _counts(before), _counts(result.shader)
    for counter in sorted(old | new):
        if counter and old[counter] != new[counter]:
            code.add(f"EXPECT_EQ({counter}, {new[counter]}u);")


def _counts(shader: Shader) -> Counter[str]:
    return Counter(_counter(instr) for function in shader.impls for instr in function.instructions())


def _counter(instr: Instr) -> str:
    if isinstance(instr, Intrinsic):
        return f"count_intrinsics(nir_intrinsic_{instr.op})"
    return f"count_alu(nir_op_{instr.op})" if isinstance(instr, Alu) else ""


def _expect_right_value(code: Code, evidence: Evidence) -> None:
    code.add("evaluator invocation;")
    for place, bits in evidence.inputs.items():
        code.add(call("invocation.write", *_arguments(place), hex(bits)) + ";")
    code.add("invocation.run(b->impl);", _expectation(evidence) + ";")


def _expectation(evidence: Evidence) -> str:
    """A float may be rounded otherwise, but never so far that the wrong value passes."""
    place = _arguments(evidence.place)
    if evidence.floats:
        right, wrong = evidence.floats
        found = call("invocation.read_float", *place)
        if math.isnan(right) and not math.isnan(wrong):
            return f"EXPECT_TRUE(std::isnan({found}))"
        if math.isfinite(right) and right != wrong:
            tolerance = min(abs(right) * _ROUNDING, abs(right - wrong) / 2)
            return call("EXPECT_NEAR", found, repr(right), f"{tolerance:.2g}")
    return call("EXPECT_EQ", call("invocation.read", *place), f"{int.from_bytes(evidence.right, 'little'):#x}u")


def _arguments(place: Place) -> tuple[str, str, int]:
    return string(place.region), number(place.offset), place.size


def _expect_other_result(code: Code, result: Result) -> None:
    code.comment("This is the wrong result, and any other passes. Once the pass is fixed, expect the right one here.")
    start, wrong = string(_FIRST_BODY), long_string(result.text[result.text.index(_FIRST_BODY) :])
    code.add(f"EXPECT_NE(current_code({start}), code_of({wrong}, {start}));")
