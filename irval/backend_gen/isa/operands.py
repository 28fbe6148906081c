"""Operands: data types, register regions and immediates."""

from __future__ import annotations

import struct
from enum import Enum, IntEnum
from numbers import Integral, Real
from typing import NamedTuple

from attrs import evolve, frozen

from irval.backend_gen.isa.errors import EncodeError
from irval.backend_gen.isa.targets import GRF_BYTES
from irval.errors import require_type


class Type(Enum):
    """The data type of an operand. `size` is an element's bytes; `code` is its `struct` and NumPy type character."""

    UB = "ub", "B"
    B = "b", "b"
    UW = "uw", "H"
    W = "w", "h"
    UD = "ud", "I"
    D = "d", "i"
    UQ = "uq", "Q"
    Q = "q", "q"
    HF = "hf", "e"
    F = "f", "f"
    DF = "df", "d"
    # Immediates only: eight 4-bit integers that act as words, and four 8-bit floats that act as floats.
    UV = "uv", "H"
    V = "v", "h"
    VF = "vf", "f"

    __hash__ = object.__hash__

    def __init__(self, suffix: str, code: str) -> None:
        self.suffix = suffix
        self.code = code
        self.size = struct.calcsize(f"<{code}")
        self.is_float = code in "efd"
        self.is_signed = code.islower()
        self.is_vector = "v" in suffix
        self.immediate_bits = 32 if self.is_vector else 8 * self.size
        self.align16_row = 2 if self.size == 8 else 4  # The elements that one Align16 swizzle covers.

    def __repr__(self) -> str:
        return f"Type.{self.name}"


class File(IntEnum):
    """A register file. The value of an architecture register file is the high nibble of its register number."""

    NULL = 0
    A = 1
    ACC = 2
    F = 3
    CE = 4
    MSG = 5
    SP = 6
    SR = 7
    CR = 8
    N = 9
    IP = 10
    TDR = 11
    TM = 12
    FC = 13
    DBG = 15
    GRF = 16


class FileExtent(NamedTuple):
    registers: int
    reach: int  # The bytes that an operand can reach from the start of one register.


ARCHITECTURE_FILES = {
    File.NULL: FileExtent(1, 32),
    File.A: FileExtent(1, 32),
    File.ACC: FileExtent(10, 64),
    File.F: FileExtent(2, 4),
    File.CE: FileExtent(1, 4),
    File.MSG: FileExtent(8, 32),
    File.SP: FileExtent(1, 16),
    File.SR: FileExtent(2, 16),
    File.CR: FileExtent(1, 12),
    File.N: FileExtent(1, 12),
    File.IP: FileExtent(1, 4),
    File.TDR: FileExtent(1, 16),
    File.TM: FileExtent(1, 16),
    File.FC: FileExtent(5, 128),
    File.DBG: FileExtent(1, 8),
}


class Region(NamedTuple):
    """`<vstride;width,hstride>`, in elements. A `vstride` of None gives each row its own address register."""

    vstride: int | None
    width: int
    hstride: int

    @staticmethod
    def linear(stride: int, exec_size: int, element_size: int) -> Region:
        """The legal source region in which channel n reads element `n * stride`, from an aligned start."""
        if stride == 0 or exec_size == 1:
            return SCALAR
        width = min(exec_size, 8, GRF_BYTES // (stride * element_size))
        if stride > 4 or width <= 1:
            return Region(stride, 1, 0)
        return Region(width * stride, width, stride)

    @property
    def dst_stride(self) -> int:
        """The stride of a destination that is given this region."""
        if self.hstride:
            return self.hstride
        return self.vstride if self.width == 1 and self.vstride else 1

    @property
    def is_scalar(self) -> bool:
        return self.vstride == 0 and (self.hstride == 0 or self.width == 1)

    def __str__(self) -> str:
        if self.vstride is None:
            return f"<{self.width},{self.hstride}>"
        return f"<{self.vstride};{self.width},{self.hstride}>"


SCALAR = Region(0, 1, 0)
PACKED = Region(8, 8, 1)
XYZW = (0, 1, 2, 3)  # The swizzle that moves nothing.
FULL_WRITEMASK = 0b1111
NO_MME = 8
OWORD_BYTES = 16


def channel_letters(mask: int) -> str:
    """`xz` for 0b0101."""
    return "".join(letter for bit, letter in enumerate("xyzw") if mask >> bit & 1)


@frozen
class Indirect:
    """`r[a0.subreg, offset]`: the operand starts at the GRF byte that a word of `a0` holds, plus `offset`."""

    subreg: int
    offset: int = 0


@frozen
class Reg:
    """A register operand, source or destination. `offset` counts bytes from the start of register `nr`.

    A destination uses only `region.dst_stride`. `swizzle` and `writemask` matter in Align16 instructions alone.
    `mme` names a math macro's extra-precision accumulator: 0 to 7 for acc2 to acc9, or `NO_MME`.
    """

    file: File
    nr: int = 0
    offset: int = 0
    type: Type = Type.UD
    region: Region = PACKED
    negate: bool = False
    absolute: bool = False
    indirect: Indirect | None = None
    swizzle: tuple[int, ...] = XYZW
    writemask: int = FULL_WRITEMASK
    mme: int | None = None

    @property
    def subreg(self) -> int:
        """The offset in elements, as assembly writes it."""
        return self.offset // self.type.size

    @property
    def address(self) -> int:
        """The first byte's place in the register file."""
        return self.nr * GRF_BYTES + self.offset

    def retype(self, type: Type) -> Reg:
        return evolve(self, type=type)

    def with_region(self, vstride: int | None, width: int, hstride: int) -> Reg:
        return evolve(self, region=Region(vstride, width, hstride))

    def strided(self, stride: int, exec_size: int = 8) -> Reg:
        """Every `stride`-th element, as a source or a destination."""
        return evolve(self, region=Region.linear(stride, exec_size, self.type.size))

    def scalar(self, element: int = 0) -> Reg:
        """One element, read by every channel."""
        return evolve(self.advance(element * self.type.size), region=SCALAR)

    def advance(self, size: int) -> Reg:
        """The same operand, `size` bytes further on."""
        nr, offset = divmod(self.address + size, GRF_BYTES)
        return evolve(self, nr=nr, offset=offset)

    def __neg__(self) -> Reg:
        return evolve(self, negate=not self.negate)

    def __abs__(self) -> Reg:
        return evolve(self, negate=False, absolute=True)


@frozen
class Imm:
    """An immediate, as the unsigned bit pattern of its type. Build one from a number with `imm`."""

    bits: int
    type: Type = Type.UD

    @property
    def value(self) -> int | float:
        """The number that a scalar immediate stands for."""
        number: int | float = struct.unpack_from(f"<{self.type.code}", self.bits.to_bytes(8, "little"))[0]
        return number

    @property
    def elements(self) -> tuple[int | float, ...]:
        """The numbers of a vector immediate, which repeat across the channels; of a scalar, its one value."""
        if self.type is Type.VF:
            return tuple(_restricted_float(byte) for byte in self.bits.to_bytes(4, "little"))
        if self.type.is_vector:
            sign = 8 if self.type is Type.V else 0
            return tuple(((self.bits >> shift & 0xF) ^ sign) - sign for shift in range(0, 32, 4))
        return (self.value,)


def _restricted_float(byte: int) -> float:
    """A sign, three exponent bits with a bias of 3, and four mantissa bits."""
    magnitude = (1 + (byte & 0xF) / 16) * 2.0 ** ((byte >> 4 & 7) - 3) if byte & 0x7F else 0.0
    return -magnitude if byte & 0x80 else magnitude


Operand = Reg | Imm


def imm(value: int | float, type: Type = Type.UD) -> Imm:
    """An immediate holding `value`. Integers wrap; a vector type takes its 32 packed bits."""
    require_type("value", value, (int, Real), "a number")
    if type.is_float and not type.is_vector:
        try:
            return Imm(int.from_bytes(struct.pack(f"<{type.code}", value), "little"), type)
        except OverflowError:
            raise EncodeError(f"{value} does not fit :{type.suffix}") from None
    return Imm(int(value) & ((1 << type.immediate_bits) - 1), type)


def grf(nr: int, type: Type = Type.UD, subreg: int = 0, region: Region = PACKED) -> Reg:
    """The general register `r<nr>.<subreg>` as an operand. The subregister counts elements."""
    require_type("nr", nr, (int, Integral), "an int")
    return Reg(File.GRF, nr, subreg * type.size, type, region)


def arf(file: File, nr: int = 0, subreg: int = 0, type: Type = Type.UD, region: Region = SCALAR) -> Reg:
    """An architecture register, such as `arf(File.CR, 0, 1)` for `cr0.1`."""
    return Reg(file, nr, subreg * type.size, type, region)


def null(type: Type = Type.UD) -> Reg:
    """The null register, a destination that discards what is written to it."""
    return Reg(File.NULL, type=type)


def acc(type: Type = Type.D, nr: int = 0) -> Reg:
    return Reg(File.ACC, nr, type=type)


def indirect(subreg: int, offset: int = 0, type: Type = Type.UD, region: Region = SCALAR) -> Reg:
    """`r[a0.<subreg>, offset]`."""
    return Reg(File.GRF, type=type, region=region, indirect=Indirect(subreg, offset))
