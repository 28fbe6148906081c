"""One instruction, in the same terms on every target and whether or not it is compacted."""

from typing import NamedTuple

from attrs import field, frozen

from irval.backend_gen.isa.opcodes import Cond, MathFn, Op, Pred, ThreadControl
from irval.backend_gen.isa.operands import Operand, Reg


class Flag(NamedTuple):
    """`f<nr>.<subreg>`: sixteen flag bits, or thirty-two from subregister 0 for channels 16 to 31."""

    nr: int = 0
    subreg: int = 0

    def __str__(self) -> str:
        return f"f{self.nr}.{self.subreg}"


@frozen(eq=False)
class Label:
    """A place in a program that is given to `assemble`. Labels compare by identity; the name is for messages."""

    name: str = ""


@frozen
class Instruction:
    """One machine instruction, such as `Instruction(Op.ADD, 16, dst, (a, b), saturate=True)`.

    `jip` and `uip` count bytes from the start of this instruction, for `jmpi` too; only `calla`'s is absolute.
    A jump through a register has that register as its source instead.
    `desc` and `ex_desc` are numbers, or the `a0` subregister that holds them. `ex_desc` omits the SFID and EOT.
    """

    op: Op
    exec_size: int = 1
    dst: Reg | None = None
    srcs: tuple[Operand, ...] = ()

    channel_offset: int = field(default=0, kw_only=True)
    no_mask: bool = field(default=False, kw_only=True)
    pred: Pred | None = field(default=None, kw_only=True)
    pred_inverse: bool = field(default=False, kw_only=True)
    cond: Cond | None = field(default=None, kw_only=True)
    flag: Flag = field(default=Flag(), kw_only=True)  # Shared by the predicate and the conditional modifier.
    saturate: bool = field(default=False, kw_only=True)
    math: MathFn | None = field(default=None, kw_only=True)
    align16: bool = field(default=False, kw_only=True)
    acc_write: bool = field(default=False, kw_only=True)
    breakpoint: bool = field(default=False, kw_only=True)
    thread_control: ThreadControl = field(default=ThreadControl.NORMAL, kw_only=True)
    no_dd_clear: bool = field(default=False, kw_only=True)
    no_dd_check: bool = field(default=False, kw_only=True)

    jip: int | Label | None = field(default=None, kw_only=True)
    uip: int | Label | None = field(default=None, kw_only=True)
    branch_control: bool = field(default=False, kw_only=True)

    sfid: int = field(default=0, kw_only=True)
    desc: int | Reg = field(default=0, kw_only=True)
    ex_desc: int | Reg = field(default=0, kw_only=True)
    eot: bool = field(default=False, kw_only=True)
    no_src_dep_set: bool = field(default=False, kw_only=True)

    @property
    def is_macro(self) -> bool:
        """Whether it is a step of an IEEE division or square root, whose operands each name an `mme`."""
        return self.op is Op.MADM or (self.math is not None and self.math.is_macro)


@frozen
class Decoded:
    """An instruction with its place in the code. `size` is 16, or 8 if it is compacted."""

    offset: int
    size: int
    instruction: Instruction


@frozen
class Undecodable:
    """Bytes of code that are no instruction, with their place and the reason."""

    offset: int
    size: int
    reason: str


def element_offsets(source: Reg, exec_size: int, align16: bool = False) -> list[int]:
    """For each channel, how many bytes past the operand's start its element lies.

    Where each row has its own address register, the offsets count from the start of the row.
    """
    vstride, width, hstride = source.region
    size = source.type.size
    if not align16 or source.region.is_scalar:
        row_step, columns = vstride or 0, [column * hstride for column in range(width)]
    elif size == 8:
        # A row is two doubles, and the swizzle picks 32-bit halves: xy is the first double, and zw the second.
        row_step, columns = 2 if vstride else 0, [source.swizzle[0] // 2, source.swizzle[2] // 2]
    else:
        row_step, columns = vstride or 0, list(source.swizzle)
    places = (divmod(channel, len(columns)) for channel in range(exec_size))
    return [(row * row_step + columns[column]) * size for row, column in places]


def written_channels(instruction: Instruction) -> int:
    """The channels that the destination's write mask lets through, as bits. All of them in Align1."""
    dst, channels = instruction.dst, range(instruction.exec_size)
    if dst is None or not instruction.align16:
        return (1 << instruction.exec_size) - 1
    # The bits of the write mask that stand for each element of a row. A double has two.
    row = (0b0011, 0b1100) if dst.type.size == 8 else (0b0001, 0b0010, 0b0100, 0b1000)
    return sum(1 << channel for channel in channels if dst.writemask & row[channel % len(row)])
