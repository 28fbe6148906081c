"""The record of an ALU opcode and of an intrinsic, and the types of their fields."""

from __future__ import annotations

from enum import IntEnum
from typing import Literal, NamedTuple

Version = tuple[int, ...]
ANY_WIDTH = -1

AluKind = Literal["move", "select", "derivative", "replicated", "bfloat"]
"""A `move` is `mov` or `vecN`. A `select` gives its second or third source. `replicated` fills every component.

`bfloat` is float arithmetic on bfloat16 values, which signatures call `uint16`.
"""

IntrinsicKind = Literal["load", "store", "atomic", "size", "barrier", "derivative", "predicate"]
"""A `size` asks how large a buffer or image is. A `predicate` gives a boolean."""

Memory = Literal[
    "ssbo", "ubo", "shared", "scratch", "global", "uniform", "push_constant", "constant", "kernel_input",
    "task_payload", "input", "output", "image", "register", "deref",
]  # fmt: skip
"""What an intrinsic reaches. For `deref`, the modes of the deref say which memory that is."""

Role = Literal[
    "buffer", "offset", "address", "deref", "register", "vertex", "barycentric",
    "image", "handle", "coord", "sample", "lod", "value", "compare",
]  # fmt: skip
"""What a source of a memory access is for.

`value` is what a store or an atomic writes, and `compare` is what a compare-and-swap expects to find. All other roles
say where. An image is named by its index (`image`), by a `deref` or by a bindless `handle`. `vertex` is the number of
a vertex or primitive.
"""


class Freedom(IntEnum):
    """What a pass may do with an instruction. Each level includes those before it."""

    NONE = 0
    """It has an effect: a store, an atomic, a barrier, a call, a jump."""
    REMOVE = 1
    """It can go if its result is unused, but the result depends on where it runs: a load, a vote, a phi."""
    REORDER = 2
    """Its result depends on its sources alone, but it may fault on those it was guarded against: a UBO load."""
    SPECULATE = 3
    """It can also run where it would not have: arithmetic, a system value."""


class Operand(NamedTuple):
    base: str
    """`float`, `int`, `uint` or `bool`."""
    bit_size: int
    """0 if it takes the size that all unsized operands share."""
    components: int
    """0 if it has as many as the result."""

    @staticmethod
    def of(type_name: str, components: int = 0) -> Operand:
        """From a name such as `float` or `uint32`."""
        base = type_name.rstrip("0123456789")
        return Operand(base, int(type_name[len(base) :] or 0), components)


class AluSignature(NamedTuple):
    out: Operand
    inputs: tuple[Operand, ...]
    since: Version = ()
    until: Version = ()


class IntrinsicSignature(NamedTuple):
    srcs: tuple[int, ...]
    """Components of each source: 0 is the instruction's own width, and `ANY_WIDTH` is any."""
    dest: int | None
    """Likewise; None if there is no result."""
    bit_sizes: tuple[int, ...]
    """Of the result; empty if any."""
    bit_size_src: int | None
    """The source whose bit size the result has."""
    indices: tuple[str, ...]
    since: Version = ()
    until: Version = ()


class AluOp(NamedTuple):
    """All that irval knows of an ALU opcode, apart from what it computes."""

    name: str
    signatures: tuple[AluSignature, ...] = ()
    """Newest first. There are none if the opcode is unknown."""
    commutative: bool = False
    """Whether the first two sources can change places. With two NaNs, a float result may then be the other NaN."""
    kind: AluKind | None = None
    fp_math: tuple[str, ...] | None = None
    """The float controls that Mesa 26.1 lets it carry, of `sz`, `inf`, `nan` and `exact`. None if that is unknown."""

    @property
    def signature(self) -> AluSignature:
        """The newest signature of a known opcode."""
        return self.signatures[0]

    @property
    def commutes_exactly(self) -> bool:
        """Whether swapping the first two sources keeps every bit of the result."""
        return self.commutative and self.kind != "bfloat" and self.signature.out.base != "float"

    @property
    def selects_by_boolean(self) -> bool:
        """True for `bcsel` and its sized forms, but not for selects that compare a number, such as `fcsel_gt`."""
        return self.kind == "select" and self.signature.inputs[0].base == "bool"

    @property
    def freedom(self) -> Freedom:
        if not self.signatures:
            return Freedom.NONE
        return Freedom.REMOVE if self.kind == "derivative" else Freedom.SPECULATE


class Respelling(NamedTuple):
    """How current Mesa writes an intrinsic that it has dropped: another name, and the indices that the old implied."""

    name: str
    indices: dict[str, str]
    """Each value is spelled as Mesa prints it."""


class IntrinsicOp(NamedTuple):
    """All that irval knows of an intrinsic, apart from what it does. An old spelling has the facts of the new one."""

    name: str
    signatures: tuple[IntrinsicSignature, ...] = ()
    """Newest first. There are none if the intrinsic is unknown."""
    freedom: Freedom = Freedom.NONE
    """Before an instruction's `access` is considered; `irval.ir.effects` does that."""
    kind: IntrinsicKind | None = None
    memory: Memory | None = None
    roles: tuple[Role, ...] = ()
    """One for each source of a memory access. Old Mesa's image intrinsics lack the last source, `lod`."""
    respelling: Respelling | None = None

    @property
    def current_name(self) -> str:
        return self.respelling.name if self.respelling else self.name

    def position(self, role: Role) -> int | None:
        """Which source has this role, if any has."""
        return self.roles.index(role) if role in self.roles else None

    @property
    def address_sources(self) -> tuple[int, ...]:
        """The positions of the sources that say where the access goes."""
        return tuple(position for position, role in enumerate(self.roles) if role not in _DATA_ROLES)

    @property
    def data_sources(self) -> tuple[int, ...]:
        """The positions of what a store writes, or of an atomic's operands."""
        return tuple(position for position, role in enumerate(self.roles) if role in _DATA_ROLES)


_DATA_ROLES = ("compare", "value")
