"""Running passes in a test, and what the test expects of them. What the build does with the shader decides that."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from irval.interp.alu import OPCODES, fold
from irval.interp.equivalence.comparison import compare
from irval.interp.equivalence.verdicts import CannotCompare
from irval.interp.equivalence.witness import Different
from irval.ir import Alu, Const, Def, Instr, Intrinsic, Shader, ops
from irval.ir.indices import written_channels
from irval.ir.rewrite import constant
from irval.mesa.bridge import Mesa, Result
from irval.mesa.errors import MesaFailure
from irval.mesa.gtest.cpp import Code, call, long_string, string
from irval.mesa.gtest.passes import PassCall
from irval.validate import validate

_EFFORT = 6
_PLACES = re.compile(r", from invocation .*")  # They are lines of texts that the test does not hold.
_FAILURES = {
    "invalid": "leaves a shader that the validator rejects",
    "assertion": "fails an assertion",
    "crash": "crashes",
    "hang": "hangs",
    "progress": "hides its progress",
}


def write_validation(code: Code, when: str) -> None:
    code.add(call("nir_validate_shader", "b->shader", string(when)) + ";")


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
        _write_calls(code, calls, honest=outcome.pass_name if outcome.kind == "progress" else None)
        return calls, f"In {version}, {outcome.pass_name} {_FAILURES[outcome.kind]}: {outcome.message}."
    names = ", ".join(each.name for each in calls)
    _write_calls(code, calls)
    errors = validate(outcome.shader).errors
    verdict = None if errors else compare(shader, outcome.shader, effort=_EFFORT)
    if errors or isinstance(verdict, Different):
        fault = errors[0].message if errors else verdict
        _expect_other_result(code, shader, outcome)
        return calls, f"In {version}, the result of {names} is wrong: {_PLACES.sub('', str(fault))}."
    _expect_same_result(code, shader, outcome)
    judged = "could not compare it with the input" if isinstance(verdict, CannotCompare) else "found no fault in it"
    return calls, f"This expects what {names} did in {version}. irval {judged}."


def _write_calls(code: Code, calls: Sequence[PassCall], honest: str | None = None) -> None:
    """The pass named `honest` must not change the shader unless it says so."""
    if any(each.returns_progress for each in calls):
        code.add("UNUSED bool progress = false;")
    for each in calls:
        if each.name == honest:
            before = code.declare("std::string", code.name("code", "before"), "current_code()")
            code.add("progress = false;")
            each.write(code)
            code.add(f"EXPECT_TRUE(progress || current_code() == {before});")
        else:
            each.write(code)
        write_validation(code, f"after {each.name}")
        code.add(call("nir_validate_ssa_dominance", "b->shader", string(f"after {each.name}")) + ";")
    code.paragraph()


def _expect_same_result(code: Code, before: Shader, result: Result) -> None:
    if any(progress is not None for progress in result.progress):
        code.add(f"EXPECT_{'TRUE' if any(result.progress) else 'FALSE'}(progress);")
    old, new = Counter(map(_counter, _instrs(before))), Counter(map(_counter, _instrs(result.shader)))
    for counter in sorted(old | new):
        if counter and old[counter] != new[counter]:
            code.add(f"EXPECT_EQ({counter}, {new[counter]}u);")


def _counter(instr: Instr) -> str:
    if isinstance(instr, Intrinsic):
        return f"find_intrinsics(nir_intrinsic_{instr.op}).size()"
    return f"count_alu(nir_op_{instr.op})" if isinstance(instr, Alu) else ""


def _expect_other_result(code: Code, before: Shader, result: Result) -> None:
    """Expect the right value where one was folded wrongly. Otherwise, only the wrong result itself is known."""
    for store, number, count, channel, right in _wrongly_folded(before, result.shader):
        code.add(f"auto stores = find_intrinsics(nir_intrinsic_{store.op});", f"ASSERT_EQ(stores.size(), {count}u);")
        source = f"stores[{number}]->src[{ops.intrinsic(store.op).position('value')}]"
        code.add(call("expect_if_constant", source, channel, hex(right)) + ";")
        return
    code.comment("This is the wrong result, and any other passes. Once the pass is fixed, expect the right one here.")
    wrong = result.text[result.text.index("\nimpl ") :]
    code.add(f"EXPECT_NE(current_code(), code_of({long_string(wrong)}));")


def _wrongly_folded(before: Shader, after: Shader) -> Iterator[tuple[Intrinsic, int, int, int, int]]:
    """A store, its number among those of its kind, how many those are, a channel, and the value it must have."""
    old, new = _stores(before), _stores(after)
    if [store.op for store in old] != [store.op for store in new]:
        return
    known = _integer_constants(before)
    for store, folded in zip(old, new, strict=True):
        position = ops.intrinsic(store.op).position("value") or 0
        right, got = known.get(store.srcs[position].value), constant(folded.srcs[position])
        if right and got and len(right) == len(got):
            alike = [other for other in old if other.op == store.op]
            for channel in written_channels(store, len(right)):
                if right[channel] != got[channel]:
                    yield store, alike.index(store), len(alike), channel, right[channel]


def _integer_constants(shader: Shader) -> dict[Def, tuple[int, ...]]:
    """The values that follow from constants by integer arithmetic. A pass has some freedom with floats."""
    known: dict[Def, tuple[int, ...]] = {}
    for instr in _instrs(shader):
        if isinstance(instr, Const):
            known[instr.dest] = instr.values
        elif isinstance(instr, Alu) and all(src.value in known for src in instr.srcs):
            op = ops.alu(instr.op)
            operands = [
                (src.value.bit_size, [known[src.value][channel] for channel in src.channels(src.value.num_components)])
                for src in instr.srcs
            ]
            if op.kind == "move":
                known[instr.dest] = tuple(bits for _, components in operands for bits in components)
            elif instr.op in OPCODES and all(each.base != "float" for each in (op.signature.out, *op.signature.inputs)):
                known[instr.dest] = fold(instr.op, operands, instr.dest.bit_size)
    return known


def _stores(shader: Shader) -> list[Intrinsic]:
    intrinsics = (instr for instr in _instrs(shader) if isinstance(instr, Intrinsic))
    return [it for it in intrinsics if ops.intrinsic(it.op).kind == "store" and "value" in ops.intrinsic(it.op).roles]


def _instrs(shader: Shader) -> Iterator[Instr]:
    return (instr for function in shader.impls for instr in function.instructions())
