"""The scalar form, which stands between NIR and machine code.

A program is a flat list of operations on one lane's 32-bit values and doubles. Control flow is structured, and
marked by `if`, `else`, `endif`, `loop`, `break`, `continue` and `endloop`. Each operation is its own result. What a
phi merges goes through a cell, with a `set` on each way in and a `get` at the join.

A `check` reports its other arguments to the check port, in the lanes where its first is true.

A boolean is 0 or all ones. An 8- or 16-bit value is zero-extended. A 64-bit integer is a `pair` of halves.
"""

from __future__ import annotations

from typing import Literal, NamedTuple, TypeVar

from attrs import define, frozen

from irval.backend_gen.binary.model import PushKind, SurfaceKind
from irval.backend_gen.isa import Label
from irval.backend_gen.isa.message_kinds import AtomicOp
from irval.errors import InternalError

ALL_ONES = 0xFFFFFFFF
SIGN_BIT = 0x80000000
DWORD_BYTES = 4
MAX_DWORDS = 4
"""The most that one load or store moves for each lane."""

Space = SurfaceKind | Literal["shared", "private"]


def op_set(names: str) -> frozenset[str]:
    return frozenset(names.split())


OPENS_BLOCK = op_set("if else loop")
CLOSES_BLOCK = op_set("else endif endloop")
CONTROL = OPENS_BLOCK | CLOSES_BLOCK | {"break", "continue"}
WRITES = op_set("store atomic image_store image_atomic")
BARRIERS = op_set("fence barrier order")
"""No access moves past one of these. An `order` does nothing else, and needs no instruction."""
EFFECTS = CONTROL | WRITES | BARRIERS | {"check", "statement", "label"}
LEAVES = op_set("const group_id pushed")
"""These need no instruction, and so stand in no program: constants, and scalars of the thread's payload."""
COMPARISONS = op_set("ieq ine ilt ige ult uge feq fneu flt fge")
BITWISE = op_set("iand ior ixor inot")


@frozen
class Constant:
    """The bits of a `const`, as an unsigned number."""

    pattern: int


@frozen
class Axis:
    """The component that a `local_id` or a `group_id` gives: 0 for x, 1 for y and 2 for z."""

    index: int


@frozen
class Part:
    """The dword that a `part` takes from its load. `offset` counts bytes from the load's first argument."""

    offset: int


@frozen
class FloatMode:
    """How a float operation departs from the rule, which is to keep denormals and to round to nearest."""

    flushes: bool = False
    toward_zero: bool = False


class PushedDword(NamedTuple):
    """What the runtime puts in the thread's payload for a `pushed`."""

    kind: PushKind | Literal["group_count"]
    binding: int = 0
    dword: int = 0


@define(eq=False, repr=False, weakref_slot=False)
class Cell:
    """A variable of each lane, which a `set` writes and a `get` reads."""

    bits: int = 32
    boolean: bool = False
    join: Value | None = None
    """The marker of control flow at which its values meet. The cell can be uniform only if this marker is."""
    uniform: bool = True


class Surface(NamedTuple):
    """What a message reaches. With no `binding`, the operation's last argument gives it, for the whole thread."""

    space: Space
    binding: int | None = 0
    view: str | None = None
    """The format to see an image in, if that is not its own."""


@define(eq=False)
class Access:
    """A buffer is accessed at the first argument plus `offset`; an image, at the first two arguments."""

    surface: Surface
    offset: int = 0
    dwords: int = 1
    scattered_bytes: int = 0
    """If not 0, the access is to this many bytes, at any alignment."""
    atomic: AtomicOp | None = None
    volatile: bool = False
    reorderable: bool = False

    @property
    def end(self) -> int:
        return self.offset + DWORD_BYTES * self.dwords


Payload = Constant | Axis | FloatMode | Part | PushedDword | Cell | Access | Label
_Kind = TypeVar("_Kind", bound=Payload)


@define(eq=False, repr=False, weakref_slot=False)
class Value:
    """An operation and its result. `bits` is 32 or 64, or 0 if there is no result."""

    op: str
    args: tuple[Value, ...] = ()
    bits: int = 32
    payload: Payload | None = None
    """The part of the operation that is fixed at compile time."""
    line: int = 0
    bound: int = ALL_ONES
    """The most that a 32-bit result can be, unsigned."""
    boolean: bool = False
    uses: int = 0
    uniform: bool = True
    """Whether it is the same in all lanes that read it, and is kept as one scalar. Of an `if` or a `loop`: whether
    all lanes go the same way. Of an `endloop`: whether all lanes that go round again do so together."""
    escapes: bool = False
    """Whether it is read after a loop that computes it."""

    @property
    def constant(self) -> int | None:
        """The bits of a `const`, or None for any other operation."""
        return self.payload.pattern if isinstance(self.payload, Constant) else None

    @property
    def cell(self) -> Cell:
        return self.payload_as(Cell)

    @property
    def access(self) -> Access:
        return self.payload_as(Access)

    def payload_as(self, kind: type[_Kind]) -> _Kind:
        """The payload of an operation that always has one of this kind."""
        if not isinstance(self.payload, kind):
            raise InternalError(f"`{self.op}` has no {kind.__name__} in the scalar form")
        return self.payload


def signed(pattern: int) -> int:
    """32 bits, read as two's complement."""
    return (pattern ^ SIGN_BIT) - SIGN_BIT


def low_bits(count: int) -> int:
    """A mask of the lowest `count` bits."""
    return (1 << count) - 1
