"""Mending unoptimised Broadwell code, in which a call saves registers with Skylake's `sends`.

A `sends` takes its message from two places, here a header and the saved registers. A `send` takes it from one.
"""

from attrs import evolve

from irval.backend_gen.binary import Binary, Section
from irval.backend_gen.isa import (
    DecodeError,
    Instruction,
    Op,
    Target,
    Type,
    Undecodable,
    decode,
    decode_all,
    encode,
    grf,
)
from irval.backend_gen.isa.operands import Reg
from irval.backend_gen.isa.targets import GRF_BYTES

_LENGTH_SHIFT, _SECOND_LENGTH_SHIFT, _LENGTH_MASK = 25, 6, 0xF
"""Where the descriptor and the extended descriptor say how many registers the two parts of a message have."""


def without_split_sends(binary: Binary) -> Binary:
    if binary.target.has_split_sends or "-cl-opt-disable" not in binary.build_options:
        return binary
    kernels = tuple(evolve(kernel, text=_mended(kernel.text, binary.target)) for kernel in binary.kernels)
    return evolve(binary, kernels=kernels, library=tuple(_mended(each, binary.target) for each in binary.library))


def _mended(section: Section, target: Target) -> Section:
    """No instruction may move, so a replacement that is longer goes after the code, with a jump there and back."""
    code = bytearray(section.data)
    for item in decode_all(section.data, target):
        if isinstance(item, Undecodable) and (replacement := _replacement(section.data, item.offset)):
            place, after = item.offset, item.offset + item.size
            patch = b"".join(encode(each, target) for each in replacement)
            if len(patch) > item.size:
                start = len(code)
                code += patch + _jump(start + len(patch), after, target)
                patch = _jump(place, start, target)
            code[place:after] = patch
    return evolve(section, data=bytes(code))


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
