"""Mending unoptimised Broadwell code, in which a call saves registers with Skylake's `sends`.

A `sends` takes its message from two places, here a header and the saved registers. A `send` takes it from one.
A spill in such code is a `send`, but its header is still made apart from its data, as if for a `sends`.
"""

from attrs import evolve

from irval.backend_gen.binary import Binary, Section
from irval.backend_gen.isa import (
    Decoded,
    DecodeError,
    Instruction,
    Msg,
    Op,
    Target,
    Type,
    Undecodable,
    decode,
    decode_all,
    decode_message,
    encode,
    grf,
)
from irval.backend_gen.isa.operands import File, Reg
from irval.backend_gen.isa.targets import GRF_BYTES

_LENGTH_SHIFT, _SECOND_LENGTH_SHIFT, _LENGTH_MASK = 25, 6, 0xF
"""Where the descriptor and the extended descriptor say how many registers the two parts of a message have."""
_SPILL_HEADER, _HEADER_DWORDS = 126, 8
_SPILL_OFFSET = _SPILL_HEADER * GRF_BYTES + 8
"""With stack calls, this register is the header of each spill, and this byte of the registers has its offset."""


def without_split_sends(binary: Binary) -> Binary:
    if binary.target.has_split_sends or "-cl-opt-disable" not in binary.build_options:
        return binary
    kernels = tuple(evolve(kernel, text=_mended(kernel.text, binary.target)) for kernel in binary.kernels)
    return evolve(binary, kernels=kernels, library=tuple(_mended(each, binary.target) for each in binary.library))


def _mended(section: Section, target: Target) -> Section:
    """No instruction may move, so a replacement that is longer goes after the code, with a jump there and back."""
    code = bytearray(section.data)
    items = decode_all(section.data, target)
    spills = headerless_spills([each for each in items if isinstance(each, Decoded)], target)
    for item in items:
        is_split = isinstance(item, Undecodable)
        if replacement := _replacement(section.data, item.offset) if is_split else spills.get(item.offset):
            place, after = item.offset, item.offset + item.size
            patch = b"".join(encode(each, target) for each in replacement)
            if len(patch) > item.size:
                start = len(code)
                code += patch + _jump(start + len(patch), after, target)
                patch = _jump(place, start, target)
            code[place:after] = patch
    return evolve(section, data=bytes(code))


def headerless_spills(code: list[Decoded], target: Target) -> dict[int, list[Instruction]]:
    """By offset, each write to scratch memory that leaves its header behind, and what does its work."""
    spills = {}
    written: set[int] | None = None  # The registers that were written since a header was made, if one awaits its use.
    for each in code:
        inst = each.instruction
        if inst.op is Op.ADD and inst.dst and inst.dst.file is File.GRF and inst.dst.address == _SPILL_OFFSET:
            written = {_SPILL_HEADER}
        elif written and _is_block_write(inst, target):
            if isinstance(first := inst.srcs[0], Reg) and first.nr not in written:
                spills[each.offset] = [*_swap(_SPILL_HEADER, first.nr), inst, *_swap(_SPILL_HEADER, first.nr)]
            written = None
        elif written and inst.dst and inst.dst.type is Type.UD and inst.no_mask and inst.exec_size <= _HEADER_DWORDS:
            written.add(inst.dst.nr)
    return spills


def _is_block_write(inst: Instruction, target: Target) -> bool:
    if inst.op is not Op.SEND or isinstance(inst.desc, Reg):
        return False
    return decode_message(inst.sfid, inst.desc, target).kind is Msg.OWORD_BLOCK_WRITE


def _replacement(code: bytes, offset: int) -> list[Instruction]:
    """What does the work of the `sends` at `offset`. It is empty if the bytes are anything else."""
    try:
        split = decode(code, offset, Target.SKL).instruction
    except DecodeError:
        return []
    if split.op is not Op.SENDS or isinstance(split.desc, Reg) or isinstance(split.ex_desc, Reg):
        return []
    header, data = split.srcs
    assert isinstance(header, Reg) and isinstance(data, Reg)
    length = split.ex_desc >> _SECOND_LENGTH_SHIFT & _LENGTH_MASK
    if split.desc >> _LENGTH_SHIFT & _LENGTH_MASK != 1 or (data.nr == 0 and length > 1):
        return []
    # The two parts are made neighbours for the time of the message.
    first = data.nr - 1 if data.nr else header.nr
    swap = _swap(header.nr, first) if data.nr else _swap(data.nr, header.nr + 1)
    desc = split.desc + (length << _LENGTH_SHIFT)
    return [*swap, evolve(split, op=Op.SEND, srcs=(evolve(header, nr=first),), desc=desc, ex_desc=0), *swap]


def _swap(one: int, other: int) -> list[Instruction]:
    a, b = grf(one, Type.UD), grf(other, Type.UD)
    steps = () if one == other else (a, b, a)
    return [Instruction(Op.XOR, GRF_BYTES // Type.UD.size, dst, (a, b), no_mask=True) for dst in steps]


def _jump(start: int, end: int, target: Target) -> bytes:
    return encode(Instruction(Op.JMPI, jip=end - start, no_mask=True), target)
