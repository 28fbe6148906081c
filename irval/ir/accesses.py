"""What a memory access or a barrier promises and asks for. Both engines hold a shader to these rules."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from irval.ir import ops
from irval.ir.indices import flags_index, int_index, name_index
from irval.ir.layout import bytes_of
from irval.ir.nodes import Def, Deref, Intrinsic, Shader, Src
from irval.ir.ops.records import Memory

DEFAULT_BYTES: dict[Memory, int] = {"shared": 1 << 16, "scratch": 1 << 12}
"""The size of these memories where the header gives none, as in text written by hand."""

_RANGE_STARTS = {"load_ubo": "range_base", "load_constant": "base"}
_UNKNOWN_RANGE = 0xFFFFFFFF
# Old Mesa prints the first three scopes as numbers.
_WITHIN_A_SUBGROUP = ("NONE", "INVOCATION", "SUBGROUP", "0", "1", "2")


class Alignment(NamedTuple):
    """An address leaves `remainder` when it is divided by `multiple`, which is a power of two."""

    multiple: int = 1
    remainder: int = 0

    @property
    def divisor(self) -> int:
        """The largest power of two that divides every such address."""
        either = self.multiple | self.remainder
        return either & -either

    def __str__(self) -> str:
        past = f"{self.remainder} past " if self.remainder else ""
        return f"{past}a multiple of {self.multiple}"


def intrinsics_of(shader: Shader) -> Iterator[Intrinsic]:
    return (instr for function in shader.impls for instr in function.instructions() if isinstance(instr, Intrinsic))


def data_of(access: Intrinsic) -> Def:
    """What an access loads or stores."""
    return access.dest or access.srcs[ops.intrinsic(access.op).roles.index("value")].value


def alignment_of(access: Intrinsic) -> Alignment:
    """What a load, a store or an atomic promises. With no `align_mul`, that is the size of one component."""
    record, natural = ops.intrinsic(access.op), bytes_of(data_of(access).bit_size)
    if record.memory == "deref":
        return _alignment_of_pointer(access.srcs[0].value, natural)
    if record.kind == "atomic" or any("align_mul" in signature.indices for signature in record.signatures):
        multiple = int_index(access, "align_mul") or natural
        return Alignment(multiple, int_index(access, "align_offset") % multiple)
    return Alignment()


def _alignment_of_pointer(pointer: Def, natural: int) -> Alignment:
    """Only a cast can misalign a pointer. It may promise more than the type does, or less, as for packed data."""
    chain = deref_chain(pointer)
    cast = next((link for link in chain if link.kind == "cast"), None)
    if cast is None:
        return Alignment()
    promised = Alignment(cast.layout.get("align_mul") or natural, cast.layout.get("align_offset", 0))
    return promised if cast is chain[0] else Alignment(min(natural, promised.divisor))


def promised_offsets(load: Intrinsic) -> range | None:
    """Where a load's `range` says that it starts, which is in the variable that it was lowered from.

    Mesa widens loads to whole words and leaves the range as it was, so the bytes that follow may lie past it.
    """
    start_index, length = _RANGE_STARTS.get(load.op), int_index(load, "range")
    if start_index is None or not 0 < length < _UNKNOWN_RANGE:
        return None
    start = int_index(load, start_index)
    return range(start & -4, start + length) if 0 <= start < _UNKNOWN_RANGE - length else None


def deref_chain(pointer: Def) -> list[Deref]:
    """From the deref itself up to its root."""
    chain, link = [], pointer.instr if isinstance(pointer.instr, Deref) else None
    while link is not None:
        chain.append(link)
        link = link.parent
    return chain


def escapes(deref: Deref) -> bool:
    """Whether a pointer becomes a plain number, as in a phi or a call. What uses that no longer sees its variable."""
    return not all(map(_follows_pointer, deref.dest.uses))


def _follows_pointer(use: Src) -> bool:
    user = use.user
    if isinstance(user, Intrinsic):
        roles = ops.intrinsic(user.op).roles
        return user.op in ("copy_deref", "memcpy_deref") or (roles[:1] == ("deref",) and use is user.srcs[0])
    return isinstance(user, Deref) and use is user.srcs[0]


def pointer_stride(step: Deref) -> int:
    """The stride that the cast before a `ptr_as_array` gives it, or 0 if there is none."""
    origin = next((link for link in deref_chain(step.dest) if link.kind != "ptr_as_array"), step)
    return origin.layout.get("ptr_stride", 0)


def waits_for_work_group(barrier: Intrinsic) -> bool:
    """A barrier that leaves out its indices is a full one."""
    return not name_index(barrier, "execution_scope", "WORKGROUP").upper().endswith(_WITHIN_A_SUBGROUP)


def orders_memory(barrier: Intrinsic) -> bool:
    if "memory_modes" not in barrier.indices:
        return True
    return bool(flags_index(barrier, "memory_modes") or int_index(barrier, "memory_modes"))
