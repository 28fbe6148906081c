"""One invocation that shows a miscompile, in the terms of `evaluator.cpp`: what it loads, and a value it must store.

The places here are named as the evaluator names them. Replaying both shaders on them shows, without a compiler, that
the evaluator will find the wrong value. Where it might not, there is no `Evidence`.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

from irval.interp.equivalence.traces import Trace
from irval.interp.equivalence.verdicts import Difference
from irval.interp.equivalence.witness import Different, traces_of
from irval.ir import Alu, Call, Def, Deref, Instr, Intrinsic, Phi, Shader, Tex, Undef, ops
from irval.ir.accesses import escapes
from irval.ir.indices import int_index, written_channels
from irval.launch.faults import Fault, FaultKind
from irval.mesa.spellings import own_name

_UNWRITTEN = 0xCD
_MOST_EVENTS = 1000  # A longer trace may have been cut short.
_FLOAT_FORMATS = {2: "<e", 4: "<f", 8: "<d"}
_WIDELY = 0.01
_SLOT_BYTES, _COMPONENT_BYTES = 16, 4
_ACCESSES = frozenset(
    {f"{verb}_{memory}" for verb in ("load", "store") for memory in ("deref", "ssbo", "shared", "scratch", "global")}
    | {"load_ubo", "load_ubo_vec4", "load_uniform", "load_push_constant", "load_global_constant", "load_kernel_input"}
    | {"load_input", "load_per_vertex_input", "load_interpolated_input", "store_output", "store_per_vertex_output"}
)
_PRIVATE = frozenset({"function_temp", "shader_temp", "shared", "scratch"})


class Place(NamedTuple):
    region: str
    offset: int
    size: int

    def cells(self) -> list[tuple[str, int]]:
        return [(self.region, self.offset + at) for at in range(self.size)]


class Evidence(NamedTuple):
    inputs: dict[Place, int]
    place: Place
    right: bytes
    wrong: bytes
    is_float: bool
    """Whether float arithmetic gave the value, so that a sound pass may round it otherwise."""

    @property
    def floats(self) -> tuple[float, float] | None:
        """The right value and the wrong one, if they are floats."""
        if self.is_float and (layout := _FLOAT_FORMATS.get(self.place.size)):
            return struct.unpack(layout, self.right)[0], struct.unpack(layout, self.wrong)[0]
        return None


class _CannotEvaluate(Exception):
    pass


class _UnboundedTrace(Trace):
    """The evaluator's regions have no end."""

    survives = frozenset({FaultKind.OUT_OF_BOUNDS})


def evidence_of(witness: Different) -> Evidence | None:
    difference = witness.difference
    strays = isinstance(difference.fault, Fault) and difference.fault.kind in _UnboundedTrace.survives
    if not (strays or difference.before):
        return None
    inputs: dict[Place, int] = {}
    try:
        before, after = (_Run(trace, inputs) for trace in traces_of(witness, _UnboundedTrace))
    except _CannotEvaluate:
        return None
    if before.regions - after.regions and after.regions - before.regions:
        return None  # The pass has lowered the stores, so even a sound one would leave the old places unwritten.
    for place in before.results | after.results:
        is_float = place in before.results and _is_float_result(before.results[place])
        found = Evidence(inputs, place, before.read(place), after.read(place), is_float)
        if found.right == found.wrong:
            continue
        if _is_beyond_doubt(found, before) if strays else _is_named(found, difference):
            return found
    return None


def _is_named(found: Evidence, difference: Difference) -> bool:
    """Whether it is the difference that the comparison found. Another may be one that a pass is free to make."""
    for value, outcome in ((found.right, difference.before), (found.wrong, difference.after)):
        if outcome and outcome.invocation and not outcome.is_undefined:
            element = outcome.value.tobytes()
            if value not in element and element not in value:
                return False
    return True


def _is_beyond_doubt(found: Evidence, before: _Run) -> bool:
    """A comparison that ends in a stray access names no result, so this takes one that no rounding explains."""
    if before.used_undefined:
        return False
    return not found.is_float or found.wrong == bytes([_UNWRITTEN] * found.place.size) or _differ_widely(found)


def _differ_widely(found: Evidence) -> bool:
    right, wrong = found.floats or (0.0, 0.0)
    return abs(right - wrong) > _WIDELY * max(abs(right), 1.0)


class _Run:
    """Replays a trace, and adds to `inputs` what it loads without having stored it."""

    def __init__(self, trace: Trace, inputs: dict[Place, int]) -> None:
        if len(trace.events) > _MOST_EVENTS or not _is_supported(trace.shader):
            raise _CannotEvaluate
        self._inputs = inputs
        self._stored: dict[tuple[str, int], int] = {}
        self._values: dict[Def, list[int]] = {}
        self.results: dict[Place, Def] = {}
        """The last value that was stored in each place that is seen outside the shader."""
        self.used_undefined = any(event.is_undefined.any() for event in trace.events)
        for node, value, bits, _ in trace.events:
            self._values[value] = bits.tolist()
            if isinstance(node, Intrinsic):
                self._access(node, value)

    @property
    def regions(self) -> set[str]:
        """Those of the results, without their indices."""
        return {place.region.partition("[")[0] for place in self.results}

    def read(self, place: Place) -> bytes:
        memory = self._memory()
        return bytes(memory.get(cell, _UNWRITTEN) for cell in place.cells())

    def _memory(self) -> dict[tuple[str, int], int]:
        given = (pair for place, bits in self._inputs.items() for pair in _bytes_at(place, bits))
        return dict(given) | self._stored

    def _access(self, instr: Intrinsic, data: Def) -> None:
        region, offset = self._place_of(instr)
        size = (data.bit_size + 7) // 8
        channels = range(data.num_components) if instr.dest else written_channels(instr, data.num_components)
        for channel in channels:
            place, bits = Place(region, offset + size * channel, size), int(self._values[data][channel])
            if instr.dest is not None:
                self._load(place, bits)
                continue
            self._stored.update(_bytes_at(place, bits))
            if not _is_private(instr):
                self.results[place] = data

    def _load(self, place: Place, bits: int) -> None:
        memory = self._memory()
        if any(memory.get(cell, byte) != byte for cell, byte in _bytes_at(place, bits)):
            raise _CannotEvaluate  # Another invocation wrote it, or it has two names.
        known = [cell in memory for cell in place.cells()]
        if any(known) != all(known):
            raise _CannotEvaluate
        if not any(known):
            self._inputs[place] = bits

    def _place_of(self, instr: Intrinsic) -> tuple[str, int]:
        if instr.op.endswith("_deref"):
            return self._path_of(instr.srcs[0].value), 0
        *selectors, offset = [self._scalar(src.value) for src in instr.srcs[0 if instr.dest else 1 :]] or [0]
        offset += int_index(instr, "base", 0)
        if "component" in ops.intrinsic(instr.op).signatures[0].indices:
            offset = _SLOT_BYTES * offset + _COMPONENT_BYTES * int_index(instr, "component", 0)
        return instr.op.partition("_")[2] + "".join(f"[{each}]" for each in selectors), offset

    def _path_of(self, pointer: Def) -> str:
        deref = pointer.instr
        assert isinstance(deref, Deref)
        if deref.var is not None:
            return own_name(deref.var.name) or ""
        parent = self._path_of(deref.srcs[0].value)
        if deref.kind == "struct":
            return f"{parent}.{deref.member}"
        return f"{parent}[{self._scalar(deref.srcs[1].value) if deref.const_index is None else deref.const_index}]"

    def _scalar(self, value: Def) -> int:
        if value not in self._values:
            raise _CannotEvaluate
        return int(self._values[value][0])


def _bytes_at(place: Place, bits: int) -> Iterator[tuple[tuple[str, int], int]]:
    return zip(place.cells(), bits.to_bytes(place.size, "little"), strict=True)


def _is_private(store: Intrinsic) -> bool:
    pointer = store.srcs[0].value.instr
    if store.op == "store_deref" and isinstance(pointer, Deref):
        return _PRIVATE.issuperset(pointer.modes)
    return ops.intrinsic(store.op).memory in _PRIVATE


def _is_supported(shader: Shader) -> bool:
    return len(shader.impls) == 1 and all(map(_can_evaluate, shader.impls[0].instructions()))


def _can_evaluate(instr: Instr) -> bool:
    match instr:
        case Intrinsic(op=op):
            is_system_value = op.startswith("load_") and not instr.srcs
            return (op in _ACCESSES or op == "barrier" or is_system_value) and not int_index(instr, "offset_shift", 0)
        case Deref() if escapes(instr):
            return False  # The evaluator's places have names, and no addresses.
        case Deref(kind="array"):
            parent = instr.srcs[0].value.instr
            return isinstance(parent, Deref) and parent.type.kind in ("array", "matrix")
        case Deref():
            return instr.kind in ("var", "struct")
        case Alu():
            return ops.alu(instr.op).kind != "derivative"
        case Undef():
            return instr.dest.bit_size > 1  # The evaluator might take the other branch.
    return not isinstance(instr, Tex | Call)


def _is_float_result(value: Def) -> bool:
    pending, seen = [value], {value}
    while pending:
        maker = pending.pop().instr
        if isinstance(maker, Phi) or (isinstance(maker, Alu) and ops.alu(maker.op).kind in ("move", "select")):
            pending += {src.value for src in maker.srcs} - seen
            seen.update(pending)
        elif isinstance(maker, Alu) and ops.alu(maker.op).signature.out.base == "float":
            return True
    return False
