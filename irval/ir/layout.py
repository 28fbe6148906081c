"""Where the parts of a variable lie in memory: sizes, alignments, strides and the offsets of members.

NIR leaves this to the driver, which chooses when it calls `nir_lower_vars_to_explicit_types`. irval chooses as Intel's
drivers do:

- A temporary has `glsl_get_natural_size_align_bytes`. A vector is aligned as its components are, so the elements of
  a `vec3[2]` lie 12 bytes apart.
- All other memory follows std430. A vector is aligned to its size, rounded up to a power of two, so those elements
  lie 16 bytes apart. That is the drivers' `shared_type_info`.
- An OpenCL kernel aligns vectors in the second way everywhere, and pads each to that size, so a `vec3` has
  16 bytes. That is `glsl_get_cl_type_size_align`.

Mesa prints no struct definitions. A struct therefore has just the members that the shader's derefs name, in the order
of the text. That serves wherever only the shader sees the bytes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from typing import Literal, NamedTuple, TypeAlias

from irval.ir.nodes import Deref, Shader
from irval.ir.types import Type

HANDLE_BYTES = 8
"""The size of a sampler or an image, which may be bindless, and of any other type whose inside is not known."""

_BOOLEAN_BYTES = 4
_MAX_NESTING = 64
_TEMPORARY_MODES = frozenset(("function_temp", "shader_temp"))

_NamedMembers: TypeAlias = dict[Type, list[tuple[str, Type]]]
_VectorRule: TypeAlias = Literal["natural", "std430", "opencl"]


class LayoutError(Exception):
    """A type has no layout, because it holds itself or nests too deeply."""


class Member(NamedTuple):
    name: str
    type: Type
    offset: int


class _Measure(NamedTuple):
    size: int
    alignment: int
    members: tuple[Member, ...] = ()


def bytes_of(bit_size: int) -> int:
    """How many bytes of memory one component takes."""
    return _BOOLEAN_BYTES if bit_size == 1 else bit_size // 8


def round_up(size: int, alignment: int) -> int:
    return (size + alignment - 1) // alignment * alignment


class Layout:
    """The layout of types in one kind of memory. Get one from `Layouts.of`. Each method may raise `LayoutError`."""

    def __init__(self, named_members: Callable[[], _NamedMembers], vectors: _VectorRule) -> None:
        self._named_members = named_members
        self._vector_rule = vectors
        self._measures: dict[Type, _Measure] = {}

    def size(self, type: Type) -> int:
        """In bytes. An unsized array has size 0."""
        return self._measure(type).size

    def alignment(self, type: Type) -> int:
        return self._measure(type).alignment

    def stride(self, type: Type) -> int:
        """How far apart the elements of an array of this type lie."""
        measure = self._measure(type)
        return round_up(measure.size, measure.alignment)

    def members(self, type: Type) -> tuple[Member, ...]:
        """The members of a struct, in the order of their offsets. Other types have none."""
        return self._measure(type).members

    def offset(self, struct: Type, name: str, type: Type) -> int:
        """Where a member starts. Its type is needed too, since two different structs can print with one name."""
        wanted = name, type.bare
        return next(member.offset for member in self.members(struct) if (member.name, member.type) == wanted)

    def vectors(self, type: Type) -> Iterator[tuple[Type, int]]:
        """Each scalar or vector inside a type, with its offset. Every layout of a shader gives them in one order."""
        pending = [(type, 0)]
        while pending:
            part, start = pending.pop()
            if part.is_vector_or_scalar:
                yield part, start
            elif part.element is not None:
                element, stride = part.element, self.stride(part.element)
                pending += [(element, start + index * stride) for index in reversed(range(part.length))]
            else:
                pending += [(member.type, start + member.offset) for member in reversed(self.members(part))]

    def _measure(self, type: Type, depth: int = 0) -> _Measure:
        if type not in self._measures:
            if depth > _MAX_NESTING:
                raise LayoutError(f"`{type}` holds itself, or types nest more than {_MAX_NESTING} deep")
            if type.is_vector_or_scalar:
                self._measures[type] = self._measure_vector(type)
            elif type.element is not None:
                alignment = self._measure(type.element, depth + 1).alignment
                self._measures[type] = _Measure(self.stride(type.element) * type.length, alignment)
            else:
                self._measures[type] = self._measure_struct(type, depth)
        return self._measures[type]

    def _measure_vector(self, vector: Type) -> _Measure:
        component = bytes_of(vector.bit_size)
        padded = component << (vector.components - 1).bit_length()
        size = padded if self._vector_rule == "opencl" else component * vector.components
        return _Measure(size, component if self._vector_rule == "natural" else padded)

    def _measure_struct(self, struct: Type, depth: int) -> _Measure:
        members, end, alignment = [], 0, 1
        for name, type in self._named_members().get(struct.bare, ()):
            measure = self._measure(type, depth + 1)
            start = round_up(end, measure.alignment)
            members.append(Member(name, type, start))
            end = start + measure.size
            alignment = max(alignment, measure.alignment)
        if not end:
            return _Measure(HANDLE_BYTES, HANDLE_BYTES, tuple(members))
        return _Measure(round_up(end, alignment), alignment, tuple(members))


class Layouts:
    """The layout of each kind of memory in one shader.

    With a `peer`, the structs that are not in temporaries have the members that either shader names, sorted by name.
    The two shaders then agree on where each lies.
    """

    def __init__(self, shader: Shader, peer: Shader | None = None) -> None:
        members = cache(lambda: _named_members(shader))  # Most shaders have no struct, and are spared the search.
        agreed = members if peer is None else cache(lambda: _members_of_both(shader, peer))
        is_opencl = shader.stage == "kernel"
        self._other = Layout(agreed, "opencl" if is_opencl else "std430")
        self._temporary = self._other if is_opencl else Layout(members, "natural")

    def of(self, *modes: str) -> Layout:
        """The layout of a variable's memory, `of(variable.mode)`, or of a deref's, `of(*deref.modes)`."""
        return self._temporary if _TEMPORARY_MODES.issuperset(modes) else self._other


def _named_members(shader: Shader) -> _NamedMembers:
    """For each struct, the name and type of each member that a deref reaches."""
    found: dict[Type, dict[tuple[str, Type], None]] = {}
    for function in shader.impls:
        for instr in function.instructions():
            if isinstance(instr, Deref) and instr.kind == "struct" and instr.parent is not None:
                found.setdefault(instr.parent.type.bare, {})[instr.member, instr.type.bare] = None
    return {struct: sorted(members, key=_is_unsized) for struct, members in found.items()}


def _members_of_both(first: Shader, second: Shader) -> _NamedMembers:
    ours, theirs = _named_members(first), _named_members(second)
    return {
        struct: sorted({*ours.get(struct, ()), *theirs.get(struct, ())}, key=lambda it: (_is_unsized(it), str(it)))
        for struct in {**ours, **theirs}
    }


def _is_unsized(member: tuple[str, Type]) -> bool:
    """Such a member can only come last."""
    _, type = member
    return type.kind == "array" and not type.length
