"""Loads that Mesa may have moved ahead of their bounds test, and what becomes of their results.

Mesa turns `j >= 0 && a[j] > v` into a load, two comparisons and an `iand`, so a correct shader may read out of bounds
and throw the result away. Where such a load would fault, both engines give zeros with poison. Each component of a value
has its own poison, which spreads as `flows` says. The load's fault is raised once poison is `consumed`, or branched on.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from irval.ir import ops
from irval.ir.effects import READ_ONLY_MODES
from irval.ir.indices import flags_index, written_channels
from irval.ir.nodes import Alu, Def, Deref, Instr, Intrinsic, Phi, Shader

# Mesa moves loads from these out of an `if` when it turns the `if` into a select.
_FLATTENED_MODES = READ_ONLY_MODES | {"function_temp", "shader_temp"}
# A local array may have been lowered since, to constant data, scratch or a register.
_FLATTENED_MEMORY = frozenset({"input", "ubo", "uniform", "push_constant", "constant", "scratch", "register"})
_PLAIN_MEMORY = _FLATTENED_MEMORY | {"deref", "ssbo", "shared", "global"}

_MASKS = ("iand", "ior")
_ABSORBING = {"iand": 0, "ior": -1, "umin": 0}
"""For each opcode, the operand that makes the other count for nothing."""
_COMPARISON = re.compile(r"(?P<type>[iuf])(?P<relation>lt|ge|eq|neu?)(8|16|32)?")
_EXTREMES = {f"{type}{end}": (type, end) for type in "iuf" for end in ("min", "max")} | {"ior": ("u", "max")}
"""As this type, a `min` is no more than any of its operands, and a `max` no less."""
_MOST_TERMS = 32


class Channel(NamedTuple):
    """One component of a value."""

    value: Def
    component: int


class Test(NamedTuple):
    """A comparison, such as `ilt`. It does not hold if either side has poison."""

    op: str
    left: Channel
    right: Channel | int

    @property
    def channels(self) -> list[Channel]:
        return [side for side in (self.left, self.right) if isinstance(side, Channel)]


class Flow(NamedTuple):
    """The poison of `source` reaches a result, `unless` one of these tests holds."""

    source: Channel
    unless: tuple[Test, ...] = ()


def guarded_loads(shader: Shader) -> set[Instr]:
    """The loads that give poison in place of a fault.

    Mesa flattens `i < n ? a[i] : 0` where `a` is a uniform or a local array. Its GLSL front end computes both sides of
    `i < n && a[i] > 0`, for any memory. It may move a load that it marks `speculatable` anywhere.
    """
    flattened = filter(_is_flattenable_load, _feeding(shader, _may_drop_a_source))
    eager = filter(is_plain_load, _feeding(shader, _joins_tests))
    instrs = (instr for function in shader.impls for instr in function.instructions())
    return {*flattened, *eager, *filter(_is_speculatable_load, instrs)}


def is_plain_load(instr: Instr) -> bool:
    """Whether this loads from a variable or a buffer, whose bounds are known."""
    if not isinstance(instr, Intrinsic):
        return False
    record = ops.intrinsic(instr.op)
    return record.kind == "load" and record.memory in _PLAIN_MEMORY


def passes_poison(instr: Instr) -> bool:
    """Whether an instruction hands the poison of its sources to its result. Any other faults on it."""
    return isinstance(instr, Alu | Deref | Phi) or is_plain_load(instr)


def channels_of(value: Def) -> list[Channel]:
    return [Channel(value, component) for component in range(value.num_components)]


def consumed(instr: Instr) -> list[Channel]:
    """What an instruction other than an ALU one reads. A store reads only the components that it writes."""
    read = [channels_of(src.value) for src in instr.srcs]
    if isinstance(instr, Intrinsic) and (record := ops.intrinsic(instr.op)).kind == "store" and "value" in record.roles:
        data = read[record.roles.index("value")]
        data[:] = [data[component] for component in written_channels(instr, len(data))]
    return [channel for channels in read for channel in channels]


def flows(instr: Instr, component: int) -> list[Flow]:
    """Where one component of a result may get poison from."""
    if not isinstance(instr, Alu):
        return [Flow(channel) for channel in consumed(instr)]
    record, operands = ops.alu(instr.op), _operands(instr, component)
    if record.kind == "move" and len(operands) > 1:
        return [Flow(operands[component])]
    if record.selects_by_boolean:
        condition, if_true, if_false = operands
        is_false, is_true = Test("ieq", condition, 0), Test("ine", condition, 0)
        return [Flow(condition), Flow(if_true, (is_false,)), Flow(if_false, (is_true,))]
    if (absorbing := _ABSORBING.get(instr.op)) is not None:
        left, right = operands
        return [Flow(left, (Test("ieq", right, absorbing),)), Flow(right, (Test("ieq", left, absorbing),))]
    deciding = tuple(_merged_tests(instr, component))
    return [Flow(operand, deciding) for operand in operands]


def _operands(alu: Alu, component: int) -> list[Channel]:
    """All that one component of the result is computed from."""
    found = []
    for src, wanted in zip(alu.srcs, ops.alu(alu.op).signature.inputs, strict=True):
        read = src.channels(wanted.components or alu.dest.num_components)
        found += [Channel(src.value, each) for each in (read if wanted.components else [read[component]])]
    return found


def _merged_tests(alu: Alu, component: int) -> Iterator[Test]:
    """The tests that decide a comparison alone. Mesa merges `j < 0 || a[j] < 0` into `min(j, a[j]) < 0`."""
    comparison = _COMPARISON.fullmatch(alu.op)
    if comparison is None:
        return
    left, right = _operands(alu, component)
    is_equality = comparison["relation"] not in ("lt", "ge")
    for merged, other, is_left in (left, right, True), (right, left, False):
        extreme = merged.value.instr
        if not isinstance(extreme, Alu) or extreme.op not in _EXTREMES or extreme.block is not alu.block:
            continue
        type, end = _EXTREMES[extreme.op]
        # `ieq` and `ine` serve integers of both signs.
        if type != comparison["type"] and not (is_equality and (type, comparison["type"]) == ("u", "i")):
            continue
        for term in _terms(extreme, merged.component):
            lower, upper = (term, other) if end == "min" else (other, term)
            is_strict = is_equality or is_left == (end == "min")
            yield Test(f"{type}lt", lower, upper) if is_strict else Test(f"{type}ge", upper, lower)


def _terms(extreme: Alu, component: int) -> list[Channel]:
    """What a minimum or a maximum is taken of, with the terms of those that are nested in it."""
    terms = _operands(extreme, component)
    for term in terms:
        nested = term.value.instr
        if isinstance(nested, Alu) and (nested.op, nested.block) == (extreme.op, extreme.block):
            terms += _operands(nested, term.component)
        if len(terms) > _MOST_TERMS:
            break
    return terms


def _is_speculatable_load(instr: Instr) -> bool:
    return isinstance(instr, Intrinsic) and "speculatable" in flags_index(instr, "access") and is_plain_load(instr)


def _is_flattenable_load(instr: Instr) -> bool:
    if not isinstance(instr, Intrinsic) or not is_plain_load(instr):
        return False
    memory = ops.intrinsic(instr.op).memory
    if memory != "deref":
        return memory in _FLATTENED_MEMORY
    deref = instr.srcs[0].value.instr
    return isinstance(deref, Deref) and _FLATTENED_MODES.issuperset(deref.modes)


def _may_drop_a_source(alu: Alu) -> bool:
    return alu.op in _MASKS or ops.alu(alu.op).selects_by_boolean


def _joins_tests(alu: Alu) -> bool:
    if alu.op not in _MASKS:
        return any(_merged_tests(alu, 0))
    return alu.dest.bit_size == 1 or any(_is_test(src.value.instr) for src in alu.srcs)


def _is_test(instr: Instr | None) -> bool:
    signatures = ops.alu(instr.op).signatures if isinstance(instr, Alu) else ()
    return bool(signatures) and signatures[0].out.base == "bool"


def _feeding(shader: Shader, wanted: Callable[[Alu], bool]) -> set[Instr]:
    """The wanted instructions, and the arithmetic and loads that lead to them."""
    instrs = (instr for function in shader.impls for instr in function.instructions())
    pending: list[Instr] = [instr for instr in instrs if isinstance(instr, Alu) and wanted(instr)]
    seen = set(pending)
    while pending:
        for src in pending.pop().srcs:
            feeder = src.value.instr
            if feeder and feeder not in seen and (isinstance(feeder, Alu | Deref) or is_plain_load(feeder)):
                seen.add(feeder)
                pending.append(feeder)
    return seen
