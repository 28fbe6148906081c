"""Where an access goes, and whether two may meet. The three passes that move or remove accesses share this."""

from collections.abc import Iterator, Sequence

from attrs import frozen

from irval.ir import Alu, Block, CFNode, Def, Instr, Intrinsic, Src, ops
from irval.ir.accesses import data_of
from irval.ir.effects import can_remove
from irval.ir.indices import flags_index, int_index
from irval.ir.nodes import walk
from irval.ir.rewrite import constant

Scalar = tuple[Def, int]
"""One component of a value."""

MEMORIES = ("ssbo", "ubo", "shared", "scratch")
_UNRELATED = ("register", "input", "output", "uniform", "push_constant", "constant")
_LOCAL_MODES = {"function_temp", "shader_temp"}


@frozen
class Access:
    """A load, a store or an atomic at `base + offset`."""

    instr: Intrinsic
    kind: str
    memory: str
    buffer: Def | int | None
    base: Scalar | None
    offset: int
    data: Def
    flags: frozenset[str]

    @property
    def stride(self) -> int:
        return self.data.bit_size // 8

    @property
    def end(self) -> int:
        return self.offset + self.stride * self.data.num_components

    @property
    def origin(self) -> tuple[object, ...]:
        """The offsets of two accesses can be compared if this is the same."""
        return self.memory, self.buffer, self.base


def access_of(instr: Instr) -> Access | None:
    if not isinstance(instr, Intrinsic):
        return None
    record = ops.intrinsic(instr.op)
    if record.memory not in MEMORIES or record.kind not in ("load", "store", "atomic"):
        return None
    srcs, data = dict(zip(record.roles, instr.srcs, strict=False)), data_of(instr)
    if "offset" not in srcs or data.bit_size < 8 or int_index(instr, "offset_shift"):
        return None
    buffer = None
    if "buffer" in srcs:
        number = constant(srcs["buffer"])
        buffer = number[0] if number else srcs["buffer"].value
    base, offset = _split_offset((srcs["offset"].value, 0))
    offset = signed(offset + int_index(instr, "base"), 32)
    return Access(instr, record.kind, record.memory, buffer, base, offset, data, flags_index(instr, "access"))


def _split_offset(scalar: Scalar) -> tuple[Scalar | None, int]:
    """Peel the constant terms off a sum."""
    value, channel = scalar
    if numbers := constant(value):
        return None, numbers[channel]
    if isinstance(value.instr, Alu) and value.instr.op == "iadd":
        (x, x_offset), (y, y_offset) = (_split_offset(_component(src, channel)) for src in value.instr.srcs)
        if x is None or y is None:
            return x or y, x_offset + y_offset
    return scalar, 0


def _component(src: Src, channel: int) -> Scalar:
    return src.value, channel if src.swizzle is None else src.swizzle[channel]


def signed(number: int, bit_size: int) -> int:
    half = 1 << bit_size - 1
    return (number + half) % (2 * half) - half


def may_alias(a: Access, b: Access) -> bool:
    if a.memory != b.memory:
        return False
    if a.origin == b.origin:
        return a.offset < b.end and b.offset < a.end
    two_bindings = isinstance(a.buffer, int) and isinstance(b.buffer, int) and a.buffer != b.buffer
    return not (two_bindings and "restrict" in a.flags & b.flags)


def is_barrier(instr: Instr) -> bool:
    return isinstance(instr, Intrinsic) and ops.intrinsic(instr.op).kind == "barrier"


def is_opaque(instr: Instr) -> bool:
    """Whether an instruction that is no `Access` may touch what one does, or order it: a call, a barrier, an image."""
    if not isinstance(instr, Intrinsic):
        return instr.dest is None
    memory = ops.intrinsic(instr.op).memory
    if memory == "deref":
        return not _LOCAL_MODES.issuperset(getattr(instr.srcs[0].value.instr, "modes", ["unknown"]))
    return memory not in _UNRELATED and (memory is not None or not can_remove(instr))


def instructions_in(nodes: Sequence[CFNode]) -> Iterator[Instr]:
    return (instr for node in walk(nodes) if isinstance(node, Block) for instr in node)
