"""Precautions that Mesa's compiler takes against faults of the hardware, and that Intel's compiler leaves out.

Code that omits one is not illegal, so they are checked apart from the rules. irval's compiler takes them all.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

from irval.backend_gen.isa.instruction import Flag, Instruction
from irval.backend_gen.isa.legality.rule import ALU
from irval.backend_gen.isa.message_kinds import BTI_STATELESS, BTI_STATELESS_NON_COHERENT, SURFACE
from irval.backend_gen.isa.messages import decode_message
from irval.backend_gen.isa.opcodes import Form, Op
from irval.backend_gen.isa.operands import File, Operand, Reg, Type
from irval.backend_gen.isa.targets import Target

Omissions = Iterator[tuple[int, str]]
"""Each is the number of an instruction, and what is wrong there."""

_JUMPS = frozenset(op for op in Op if op.form in (Form.JIP, Form.JIP_UIP, Form.JMPI, Form.CALL, Form.RETURN))
_FLAG_BITS = 16


def _else_join(program: Sequence[Instruction], target: Target) -> Omissions:
    """Wa_220160235: an `else` that jumps straight to its `endif` can skip it, and leave all channels off."""
    if not target.else_can_skip_endif:
        return
    elses: list[int | None] = []  # For each open `if`, where its `else` is.
    for index, inst in enumerate(program):
        if inst.op is Op.IF:
            elses.append(None)
        elif inst.op is Op.ELSE and elses:
            elses[-1] = index
        elif inst.op is Op.ENDIF and elses and (start := elses.pop()) is not None:
            branch = program[start]
            if not branch.branch_control or branch.jip == branch.uip or program[index - 1].op is not Op.NOP:
                yield start, "else needs branch control, and a `nop` before the endif to jump to"


def _flags_of_channels(inst: Instruction) -> set[Flag]:
    first, last = inst.channel_offset, inst.channel_offset + inst.exec_size - 1
    return {Flag(inst.flag.nr, inst.flag.subreg + channel // _FLAG_BITS) for channel in (first, last)}


def _flags_in(operand: Operand | None) -> set[Flag]:
    if not (isinstance(operand, Reg) and operand.file is File.F):
        return set()
    bits = range(8 * operand.offset, 8 * (operand.offset + operand.type.size))
    return {Flag(operand.nr, bit // _FLAG_BITS) for bit in bits}


def unread_flags(program: Iterable[Instruction]) -> set[Flag]:
    """The flags that may have been written since they were last read, once the last instruction has run.

    A read counts if the write is in its basic block. A read in the last block, which every path reaches, always counts.
    """
    in_earlier_blocks: set[Flag] = set()
    in_block: set[Flag] = set()
    read_in_block: set[Flag] = set()
    for inst in program:
        read = _flags_of_channels(inst) if inst.pred else set()
        read.update(*map(_flags_in, inst.srcs))
        read_in_block |= read
        in_block -= read
        in_block |= _flags_in(inst.dst)
        if inst.cond and inst.op not in (Op.SEL, Op.CSEL):
            in_block |= _flags_of_channels(inst)
        if inst.op in _JUMPS:
            in_earlier_blocks |= in_block
            in_block, read_in_block = set(), set()
    return in_block | (in_earlier_blocks - read_in_block)


def _unread_flag(program: Sequence[Instruction], target: Target) -> Omissions:
    """WaClearArfDependenciesBeforeEot: the end of a thread does not clear the dependency on a flag that it wrote."""
    if not target.flag_writes_outlast_thread:
        return
    for index, inst in enumerate(program):
        if inst.eot:
            for flag in sorted(unread_flags(program[:index])):
                yield index, f"the thread ends, and {flag} may not have been read since it was written"


def _stateless_header(program: Sequence[Instruction], target: Target) -> Omissions:
    """A stateless message with 32-bit addresses has a header, which holds their base."""
    for index, inst in enumerate(program):
        if inst.op.is_send and isinstance(inst.desc, int):
            message = decode_message(inst.sfid, inst.desc, target)
            kind, is_stateless = message.kind, message.bti in (BTI_STATELESS, BTI_STATELESS_NON_COHERENT)
            names_surface = kind is not None and SURFACE.keys() <= kind.fields(target).keys()
            if kind and names_surface and is_stateless and not (kind.is_a64 or message.header):
                yield index, f"a stateless {kind.title} needs a header"


def _wide_half_source(program: Sequence[Instruction], _: Target) -> Omissions:
    """An instruction that makes :f of :hf has at most 8 channels."""
    for index, inst in enumerate(program):
        makes_singles = inst.op in ALU and inst.dst is not None and inst.dst.type is Type.F
        if makes_singles and inst.exec_size > 8 and any(src.type is Type.HF for src in inst.srcs):
            yield index, f"{inst.exec_size} channels make :f of :hf"


WORKAROUNDS: dict[str, Callable[[Sequence[Instruction], Target], Omissions]] = {
    "else-join": _else_join,
    "unread-flag": _unread_flag,
    "stateless-header": _stateless_header,
    "wide-half-source": _wide_half_source,
}
