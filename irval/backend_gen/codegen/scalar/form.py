"""The scalar form, which stands between NIR and machine code.

A program is a flat list of operations on one lane's 32-bit values and doubles. Control flow is structured, and
marked by `if`, `else`, `endif`, `loop`, `break`, `continue` and `endloop`. Each operation is its own result. What a
phi merges goes through a cell, with a `set` on each way in and a `get` at the join.

A boolean is 0 or all ones. An 8- or 16-bit value is zero-extended. A 64-bit integer is a `pair` of halves.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from attrs import define

from irval.backend_gen.isa import AtomicOp
from irval.errors import IrvalError

MASK = 0xFFFFFFFF
SIGN = 0x80000000

Space = Literal["ssbo", "ubo", "image", "shared", "private"]


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


CONTROL = frozenset({"if", "else", "endif", "loop", "break", "continue", "endloop"})
WRITES = frozenset({"store", "atomic", "image_store", "image_atomic"})
EFFECTS = CONTROL | WRITES | {"fence", "barrier", "order", "statement", "label"}
# These need no instruction, and so stand in no program: constants, and scalars of the thread's payload.
LEAVES = frozenset({"const", "group_id", "pushed"})
COMPARISONS = frozenset({"ieq", "ine", "ilt", "ige", "ult", "uge", "feq", "fneu", "flt", "fge"})


class UnsupportedError(IrvalError):
    """The shader is valid, but holds something that the back end cannot compile."""


@define(eq=False, repr=False, weakref_slot=False)
class Value:
    """An operation and its result. `bits` is 32 or 64, or 0 if there is no result."""

    op: str
    args: tuple[Value, ...] = ()
    bits: int = 32
    attr: Any = None
    """A constant's bits, a cell, an `Access`, a component's number, or whatever else is fixed."""
    line: int = 0
    bound: int = MASK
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
        return self.attr if self.op == "const" else None


@define(eq=False, repr=False, weakref_slot=False)
class Cell:
    """A variable of each lane. It can be uniform only if it has a `join`, and that is uniform."""

    bits: int = 32
    boolean: bool = False
    join: Value | None = None
    uniform: bool = True


class Number(NamedTuple):
    """One component of a NIR value: its bit size in NIR, and the value that holds it."""

    value: Value
    bits: int = 32


class Surface(NamedTuple):
    """What a message reaches. With no `binding`, the operation's last argument gives it, for the whole thread."""

    space: Space
    binding: int | None = 0
    view: str | None = None


@define(eq=False)
class Access:
    """A buffer is accessed at the first argument plus `offset`; an image, at the first two arguments."""

    surface: Surface
    offset: int = 0
    dwords: int = 1
    scattered: int = 0
    """If not 0, the access is to this many bytes, at any alignment."""
    atomic: AtomicOp | None = None
    volatile: bool = False
    reorderable: bool = False


def signed(bits: int) -> int:
    return (bits ^ SIGN) - SIGN


def listing(program: Iterable[Value], show_uniformity: bool = False) -> str:
    """The program as text."""
    given: dict[Value | Cell, str] = {}

    def name(item: Value | Cell) -> str:
        if isinstance(item, Value) and item.op in LEAVES:
            return hex(item.attr) if item.op == "const" else f"{item.op}({item.attr})"
        return given.setdefault(item, f"{'%' if isinstance(item, Value) else '$'}{len(given)}")

    lines, depth = [], 0
    for value in program:
        if value.op == "label":
            continue
        depth -= value.op in ("else", "endif", "endloop")
        words = [name(value.attr)] if isinstance(value.attr, Cell) else []
        words += map(name, value.args)
        if isinstance(access := value.attr, Access):
            binding = "*" if access.surface.binding is None else access.surface.binding
            atomic = "" if access.atomic is None else f" {access.atomic.name.lower()}"
            size = access.scattered or 4 * access.dwords
            words.append(f"{access.surface.space}[{binding}]+{access.offset} {size} bytes{atomic}")
        elif isinstance(value.attr, int):
            words.append(str(value.attr))
        result = f"{name(value)} = " if value.bits or value.op.endswith("load") else ""
        text = f"{'    ' * depth}{result}{value.op}{'.64' * (value.bits == 64)} {', '.join(words)}"
        uniform = show_uniformity and value.uniform and (result or value.op in ("if", "loop"))
        lines.append(f"{text:<72} // line {value.line}{', uniform' if uniform else ''}\n")
        depth += value.op in ("if", "else", "loop")
    return "".join(lines)
