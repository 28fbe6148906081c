"""Arithmetic instructions: sources to a working type, the operation, then saturation, conversion and flags."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from attrs import evolve

from irval.backend_gen.isa import Cond, Instruction, Op, Type
from irval.backend_gen.isa.opcodes import LOGIC_OPS, MathFn
from irval.backend_gen.isa.operands import File, Imm, Operand, Reg
from irval.backend_gen.isa.targets import GRF_BYTES, Target
from irval.device.eu import operations
from irval.device.eu.denormals import Flushing
from irval.device.eu.floats import DType, to_float, to_integer
from irval.device.eu.operations import COMPARISONS, Function, Needs
from irval.device.eu.predication import ALL_CHANNELS, enable, flag_writer, predicate
from irval.device.eu.regions import Reader, Writer, constant, reader, writer
from irval.device.eu.threads import Cohort, Lanes, Step
from irval.device.faults import illegal, unsupported
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import Array
from irval.ocloc.doubts import Doubt

Compute: TypeAlias = Callable[[Cohort, Sequence[Array]], Array]
Effect: TypeAlias = tuple[Writer, Callable[[Sequence[Array], Array, Array], Array]]
"""Somewhere else to write, and what: a function of the sources, the exact result and the converted result."""

_SHIFTS = (Op.SHL, Op.SHR, Op.ASR)
_COMPARES = (Op.CMP, Op.CMPN)
_SELECTS = (Op.SEL, Op.CSEL)
_MOVES = (Op.MOVI, Op.SMOV, Op.DIM, Op.F32TO16, Op.F16TO32)
_UNSIGNED = {Type.B: Type.UB, Type.W: Type.UW, Type.D: Type.UD, Type.Q: Type.UQ}
_DOUBTFUL_MODIFIER = (
    "this negation or abs of a narrow or unsigned integer has two readings, which differ for this value. "
    "Intel's compiler means now one and now the other; run the kernel from its source, which avoids them"
)
_ZERO = np.zeros((1, 1), np.uint8)


def compile_arithmetic(inst: Instruction, target: Target, doubts: Doubt) -> Step:
    """The step that executes `inst`. All that does not depend on the registers' values is decided here, once."""
    only = _scatter_mask(inst)
    inst, dst = canonical(inst, target)
    work = _working_type(inst, dst)
    readers = [_source(inst, index, work, target) for index in range(len(inst.srcs))]
    enabled = enable(inst, predicated=inst.op is not Op.SEL, only=only)
    compute = _operation(inst, work)
    convert = _conversion(inst, np.dtype(dst.type.code))
    write = writer(dst, inst.exec_size, inst.channel_offset)
    effects = _effects(inst, dst)
    stores = dst.file is not File.NULL or inst.op not in _COMPARES
    flushing = Flushing(inst, dst, target)
    in_doubt = inst.op not in LOGIC_OPS and any(_has_doubtful_modifier(each, doubts) for each in inst.srcs)
    wrapping = [_source(inst, index, work, target, wrap=True) for index in range(len(inst.srcs)) if in_doubt]

    def step(cohort: Cohort) -> None:
        lanes = enabled(cohort)
        if lanes.none:
            return
        sources = [read(cohort, lanes) for read in readers]
        flushes = flushing.sizes(cohort.float_mode)
        exact = compute(cohort, flushing.sources(sources, flushes) if flushes else sources)
        result = convert(exact, cohort.rounding) if stores else exact
        if wrapping:
            other = compute(cohort, [read(cohort, lanes) for read in wrapping])
            if np.any((result != (convert(other, cohort.rounding) if stores else other)) & lanes.on):
                raise Trap(FaultKind.UNSUPPORTED, _DOUBTFUL_MODIFIER)
        if flushes:
            result = flushing.result(result, flushes)
        if not effects:
            write(cohort, lanes, result)
            return
        # Sources are views of the registers, so all that depends on them is worked out before any is written.
        others = [np.array(value(sources, exact, result)) for _, value in effects]
        write(cohort, lanes, result)
        for (write_other, _), other in zip(effects, others, strict=True):
            write_other(cohort, lanes, other)

    return step


def _scatter_mask(inst: Instruction) -> int:
    """`smov` moves only the channels that its second source has a bit for."""
    if inst.op is not Op.SMOV:
        return ALL_CHANNELS
    if not isinstance(inst.srcs[1], Imm):
        raise unsupported("smov with its mask in a register")
    return inst.srcs[1].bits


def _retyped(source: Operand, type: Type) -> Operand:
    """The same elements in another type, or their low parts in a narrower one."""
    if isinstance(source, Imm):
        return Imm(source.bits & ((1 << type.immediate_bits) - 1), type)
    scale = source.type.size // type.size
    vstride, width, hstride = source.region
    return source.retype(type).with_region(None if vstride is None else vstride * scale, width, hstride * scale)


def _for_dwords(source: Operand) -> Operand:
    """The nibbles of a vector immediate go with the destination's words, so dwords get every second one."""
    if isinstance(source, Imm) and source.type in (Type.V, Type.UV):
        even_nibbles = [(source.bits >> (8 * n)) & 0xF for n in range(4)]
        return Imm(sum(nibble << (4 * n) for n, nibble in enumerate(even_nibbles)), source.type)
    return source


def accumulator(dst: Reg) -> Reg:
    """The implicit accumulator is laid out as the destination is."""
    return Reg(File.ACC, 0, 0 if dst.indirect else dst.offset, dst.type, dst.region)


def canonical(inst: Instruction, target: Target) -> tuple[Instruction, Reg]:
    """The instruction with its implicit sources and types spelled out, and its destination."""
    if inst.dst is None:
        raise unsupported(f"the {inst.op.mnemonic} instruction")
    op, dst, sources = inst.op, inst.dst, inst.srcs
    if op is Op.SEL and inst.pred is not None and inst.cond is not None:
        raise unsupported("sel with both a predicate and a conditional modifier")
    if op is Op.F32TO16 and dst.type.size in (2, 4):
        dst = dst.retype(Type.HF).with_region(0, 1, dst.region.dst_stride * dst.type.size // 2)
    elif op is Op.F16TO32 and sources[0].type.size > 1:
        sources = (_retyped(sources[0], Type.HF),)
    elif op is Op.MAC:
        sources = (*sources, accumulator(dst).with_region(dst.region.dst_stride, 1, 0))
    elif op is Op.SHR and sources[0].type in _UNSIGNED:
        sources = (_retyped(sources[0], _UNSIGNED[sources[0].type]), sources[1])
    elif op is Op.MUL and not target.has_dword_multiply and all(each.type in (Type.D, Type.UD) for each in sources):
        sources = (sources[0], _retyped(sources[1], Type.UW))
    if inst.exec_size < 8 and dst.region.dst_stride * dst.type.size == 4:
        sources = tuple(map(_for_dwords, sources))
    if op in _MOVES:
        op, sources = Op.MOV, sources[:1]
    return (inst if op is inst.op and sources == inst.srcs else evolve(inst, op=op, srcs=sources)), dst


def _is_modified(source: Operand) -> bool:
    return isinstance(source, Reg) and (source.negate or source.absolute)


def _has_doubtful_modifier(source: Operand, doubts: Doubt) -> bool:
    """Intel's compiler writes these both where it needs the source to wrap and where it needs it widened."""
    if not isinstance(source, Reg) or source.type.is_float:
        return False
    if source.type in (Type.B, Type.W):
        return _is_modified(source) and Doubt.NARROW_NEGATION in doubts
    return source.absolute and not source.type.is_signed


def _working_type(inst: Instruction, dst: Reg) -> DType:
    """The NumPy type to compute in: the cheapest that gives the exact result. `object` holds Python's integers."""
    types = [source.type for source in inst.srcs]
    if any(type.is_float for type in types):
        if inst.op in (*_SHIFTS, *LOGIC_OPS):
            raise illegal(f"{inst.op.mnemonic} cannot take floats")
        return np.dtype(f"f{max(type.size for type in (*types, dst.type) if type.is_float)}")
    needs = Needs.VALUES if inst.op in (*_COMPARES, Op.SEL) else Needs.HEADROOM
    if inst.op in operations.INTEGER:
        needs = operations.INTEGER[inst.op].needs
    if needs is Needs.DWORDS:
        return np.dtype(np.uint32)
    needs_exact = inst.saturate or inst.cond is Cond.OV or dst.type.is_float
    if needs is Needs.LOW_BITS and not needs_exact:
        return np.dtype(np.uint64 if dst.type.size == 8 else np.uint32)
    operands = inst.srcs[:1] if inst.op in _SHIFTS else inst.srcs
    if needs is Needs.VALUES and not any(map(_is_modified, operands)):
        return _common_type(operands)
    if needs_exact and any(type.size == 8 for type in types) and not dst.type.is_float:
        return np.dtype(object)
    unsigned = Type.UQ in types or (inst.op is Op.MUL and types == [Type.UD, Type.UD])
    may_be_negative = needs_exact and any(map(_is_modified, operands))
    return np.dtype(np.uint64 if unsigned and not may_be_negative else np.int64)


def _common_type(sources: Sequence[Operand]) -> DType:
    """The narrowest type that holds all of these integers, but unsigned for a mixture of 64-bit signs."""
    common = np.dtype(sources[0].type.code)
    for source in sources[1:]:
        limits = np.iinfo(common)
        if not (isinstance(source, Imm) and all(limits.min <= value <= limits.max for value in source.elements)):
            common = np.promote_types(common, source.type.code)
            common = np.dtype(np.uint64) if common.kind == "f" else common
    return common


def _source(inst: Instruction, index: int, work: DType, target: Target, wrap: bool = False) -> Reader:
    """Reads a source in the working type, with its modifiers applied.

    A signed dword is negated in its own width, so that the most negative one stays negative. Other types widen first.
    `wrap` is the other way to read a modifier: in the source's own width, with `abs` taking it as signed.
    """
    source = inst.srcs[index]
    unsigned = _UNSIGNED.get(source.type, source.type)
    if isinstance(source, Reg) and not _is_modified(source) and work == unsigned.code:
        source = source.retype(unsigned)  # That spares a step its cast.
    read = reader(source, inst.exec_size, inst.align16, inst.channel_offset)
    stages: list[Function] = []
    dtype = np.dtype(source.type.code)
    if isinstance(source, Reg) and source.absolute:
        magnitude = np.dtype(f"u{dtype.itemsize}") if source.type in (Type.B, Type.W) and not wrap else dtype
        operand = np.dtype(f"i{dtype.itemsize}") if wrap and dtype.kind == "u" else dtype
        stages.append(lambda value: np.abs(value.view(operand)).view(magnitude))
        dtype = magnitude
    negation: list[Function] = []
    if isinstance(source, Reg) and source.negate:
        negation.append(np.invert if inst.op in LOGIC_OPS and target.negate_inverts_logic_sources else np.negative)
    cast: list[Function] = []
    if dtype != work:
        same_bits = dtype.itemsize == work.itemsize and {dtype.kind, work.kind} <= {"i", "u"}
        cast.append((lambda value: value.view(work)) if same_bits else (lambda value: value.astype(work)))
    stages += (negation + cast) if source.type is Type.D or (wrap and source.type.is_signed) else (cast + negation)
    if index == 1 and inst.op in _SHIFTS:
        assert inst.dst is not None
        count_mask = 63 if 8 in (inst.srcs[0].type.size, inst.dst.type.size) else 31
        stages.append(lambda count: count & count_mask)
    if isinstance(source, Imm):
        value = read(None, None)  # type: ignore[arg-type]
        for stage in stages:
            value = stage(value)
        return constant(value)
    for stage in stages:
        read = _then(read, stage)
    return read


def _then(read: Reader, stage: Function) -> Reader:
    return lambda cohort, lanes: stage(read(cohort, lanes))


def _operation(inst: Instruction, work: DType) -> Compute:
    if inst.op is Op.SEL and inst.cond is None:
        passed = predicate(inst)
        return lambda cohort, sources: _select(Lanes(passed(cohort), inst.exec_size), *sources)
    function = _function(inst, work.kind == "f")
    if work.kind == "f" and inst.op in operations.DIRECTED:
        directed = operations.DIRECTED[inst.op]
        return lambda cohort, sources: directed(cohort.rounding, *sources) if cohort.rounding else function(*sources)
    if inst.op not in operations.NEAREST_ONLY:
        return lambda _, sources: function(*sources)

    def to_nearest(cohort: Cohort, sources: Sequence[Array]) -> Array:
        if cohort.rounding:
            raise unsupported(f"{inst.op.mnemonic} that rounds other than to nearest")
        return function(*sources)

    return to_nearest


def _select(passed: Lanes, first: Array, second: Array) -> Array:
    if passed.all or passed.none:
        return first if passed.all else second
    if first.dtype.itemsize != 4:
        return np.where(passed.on, first, second)
    other = second.view(np.uint32)
    chosen: Array = ((first.view(np.uint32) ^ other) & passed.blend) ^ other  # A quicker `where`.
    return chosen.view(first.dtype)


def _function(inst: Instruction, is_float: bool) -> Function:
    op = inst.op
    kind = "floats" if is_float else "integers"
    if op in (*_COMPARES, *_SELECTS):
        if inst.cond not in COMPARISONS:
            raise illegal(f"{op.mnemonic} needs a comparison")
        compare = COMPARISONS[inst.cond]
        if op is Op.SEL:
            return operations.extremum(inst.cond, is_float)
        if op is Op.CSEL:
            return lambda first, second, test: np.asarray(np.where(compare(test, 0), first, second))
        if op is Op.CMPN:
            return lambda a, b: np.where(operations.is_nan(b), inst.cond is not Cond.NE, compare(a, b))
        return compare
    if op is Op.MATH and inst.math is not None:
        if is_float and inst.math in operations.MATH:
            return operations.MATH[inst.math]
        if not is_float and inst.math in operations.DIVISIONS:
            return operations.divide(operations.DIVISIONS[inst.math], inst.srcs[0].type.is_signed)
        raise illegal(f"math.{inst.math.name.lower()} cannot take {kind}")
    if is_float and op in operations.FLOAT:
        return operations.FLOAT[op]
    if op is Op.BFE and not is_float and inst.srcs[2].type.is_signed:
        return operations.extract_signed
    if not is_float and op in operations.INTEGER:
        return operations.INTEGER[op].function
    raise unsupported(f"{op.mnemonic} on {kind}")


def _conversion(inst: Instruction, dtype: DType) -> Callable[[Array, int], Array]:
    """From an exact result and the rounding mode, to the destination's type."""
    if inst.op in _COMPARES:
        bits = np.dtype(f"u{dtype.itemsize}")
        return lambda truth, _: np.negative(truth, dtype=bits).view(dtype)
    if dtype.kind == "f":
        if inst.saturate:
            # Adding 0 turns -0 into +0.
            return lambda value, mode: np.fmin(np.fmax(to_float(value, dtype, mode), 0), 1) + 0
        return lambda value, mode: to_float(value, dtype, mode)
    limits = np.iinfo(dtype)

    def convert(value: Array, _: int) -> Array:
        found = value.dtype
        if found == dtype:
            return value
        if found.kind == "f":
            return to_integer(value, dtype)
        if inst.saturate:
            held = limits if found.kind == "O" else np.iinfo(found)
            return value.clip(max(limits.min, held.min), min(limits.max, held.max)).astype(dtype)
        if found.kind == "O":
            return (value % (1 << 64)).astype(np.uint64).astype(dtype)
        return value.view(dtype) if found.itemsize == dtype.itemsize else value.astype(dtype)

    return convert


def _effects(inst: Instruction, dst: Reg) -> list[Effect]:
    """What the instruction writes besides its destination."""
    effects: list[Effect] = []
    dtype, count = np.dtype(dst.type.code), inst.exec_size
    if inst.op in operations.ACCUMULATED:
        accumulated = operations.ACCUMULATED[inst.op]
        effects.append((writer(accumulator(dst), count), lambda sources, _, __: accumulated(*sources).astype(dtype)))
    elif inst.acc_write and inst.op not in _COMPARES:
        effects.append((writer(accumulator(dst), count), lambda _, __, result: result))
    if inst.math is MathFn.IDIV:
        remainder = operations.divide(np.fmod, inst.srcs[0].type.is_signed)
        next_register = writer(dst.advance(max(4 * count, GRF_BYTES)), count)
        effects.append((next_register, lambda sources, _, __: remainder(*sources).astype(dtype)))
    if inst.op in _COMPARES:
        effects.append((flag_writer(inst), lambda _, truth, __: truth))
    elif inst.math is not None and inst.math.is_macro:
        effects.append((flag_writer(inst), lambda sources, _, __: operations.early_out(*sources)))
    elif inst.cond is Cond.OV:
        overflowed = (lambda _, result: np.isinf(result)) if dst.type.is_float else np.not_equal
        effects.append((flag_writer(inst), lambda _, exact, result: overflowed(exact, result)))
    elif inst.cond is not None and inst.op not in _SELECTS:
        compare = COMPARISONS[inst.cond]
        effects.append((flag_writer(inst), lambda _, __, result: compare(result, _ZERO)))
    return effects
