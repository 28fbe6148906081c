"""GLSL types in full, as Mesa's constructors take them. The text has only their names."""

from __future__ import annotations

import re
from functools import cached_property
from typing import NamedTuple, TypeAlias

from attrs import frozen

from irval.ir import Deref, Shader, Type
from irval.ir.layout import Layout, LayoutError, Layouts, round_up
from irval.mesa import spellings
from irval.mesa.errors import Refused
from irval.mesa.facts import Facts, StatedMember, read_members
from irval.mesa.unprinted.gaps import Chooser, Gap

NO_OFFSET = -1

_MAX_NESTING = 64
_LAYOUT = re.compile(r"x(\d+)a(\d+)B(RM)?(?:#\d+)?$")
_ALWAYS_LAID_OUT = frozenset({"ubo", "ssbo", "push_const", "global", "constant", "generic"})
_BASE_TYPES = {("bool", 1): "BOOL", ("float", 64): "DOUBLE", ("", 0): "VOID"}
_BUILTINS = {
    "void": "void",
    "atomic_uint": "atomic_uint",
    "sampler": "bare_sampler",
    "samplerShadow": "bare_shadow_sampler",
}
_UNSEEN_MEMBER = StatedMember("unprinted", Type.named("vec4"))
_ANOTHER_OFFSET = 16


@frozen
class Numeric:
    """A scalar, a vector or a matrix: the arguments of `glsl_simple_explicit_type`."""

    base: str
    rows: int
    columns: int = 1
    stride: int = 0
    row_major: bool = False
    alignment: int = 0


@frozen
class Resource:
    """The arguments of `glsl_sampler_type`, `glsl_texture_type` or `glsl_image_type`, as `kind` says."""

    kind: str
    dim: str
    shadow: bool
    arrayed: bool
    base: str


@frozen
class Builtin:
    """What `glsl_NAME_type()` returns."""

    name: str


@frozen(cache_hash=True)
class Array:
    element: FullType
    length: int
    stride: int


class Member(NamedTuple):
    name: str
    type: FullType
    offset: int


@frozen(cache_hash=True)
class Record:
    name: str
    members: tuple[Member, ...]


FullType: TypeAlias = Numeric | Resource | Builtin | Array | Record


def dim_of(resource: Type) -> str:
    """The `glsl_sampler_dim` of a sampler, a texture or an image."""
    if resource.multisample:
        return spellings.sampler_dim("Subpass-MSAA" if resource.dim == "SubpassInput" else "2D-MSAA")
    return spellings.sampler_dim(resource.dim)


def _base_of(type: Type) -> str:
    sized = type.base.upper() + ("" if type.bit_size == 32 else str(type.bit_size))
    return "GLSL_TYPE_" + _BASE_TYPES.get((type.base, type.bit_size), sized)


class Types:
    """The types of one shader. One name stands for one type throughout."""

    def __init__(self, shader: Shader, facts: Facts, chooser: Chooser) -> None:
        self._shader, self._facts, self._chooser = shader, facts, chooser
        self._full: dict[Type, FullType] = {}

    def full(self, type: Type, line: int = 0, depth: int = 0) -> FullType:
        if type not in self._full:
            if depth > _MAX_NESTING:
                raise Refused(f"`{type}` holds itself, or types nest more than {_MAX_NESTING} deep", line)
            try:
                self._full[type] = self._complete(type, line, depth)
            except LayoutError as error:
                raise Refused(str(error), line) from None
        return self._full[type]

    def member_index(self, deref: Deref) -> int:
        """The position of the member that a `struct` deref names."""
        struct = deref.parent.type if deref.parent else None
        record = struct and self.full(struct, deref.line)
        if not isinstance(record, Record):
            raise Refused(f"the member `{deref.member}` is taken of something that is no struct", deref.line)
        named = [index for index, member in enumerate(record.members) if member.name == deref.member]
        if not named:
            raise Refused(f"struct {struct} is stated to have no member `{deref.member}`", deref.line)
        type = self.full(deref.type, deref.line)  # Two structs that share a name are one here.
        return next((index for index in named if record.members[index].type == type), named[0])

    def has_known_members(self, struct: Type) -> bool:
        return struct.name in self._stated

    def _complete(self, type: Type, line: int, depth: int) -> FullType:
        if type.bare.name in _BUILTINS:
            return Builtin(_BUILTINS[type.bare.name])
        if type.kind == "struct":
            return self._record(type, line, depth)
        if type.kind == "array":
            element = self._element(type)
            return Array(self.full(element, line, depth + 1), type.length, self._stride(type, element, line))
        if type.dim:
            return Resource(type.kind, dim_of(type), type.shadow, type.arrayed, _base_of(type))
        if type.kind == "opaque":
            raise Refused(f"irval cannot build the type `{type}`", line)
        stride, alignment, row_major = found.groups() if (found := _LAYOUT.search(type.name)) else (0, 0, None)
        columns = type.length if type.kind == "matrix" else 1
        return Numeric(_base_of(type), type.components, columns, int(stride), bool(row_major), int(alignment))

    def _element(self, array: Type) -> Type:
        """An array's name drops the `#2` of its element's, which only a deref shows."""
        assert array.element is not None
        indexed = self._elements.get(array)
        is_twin = indexed is not None and spellings.own_name(indexed.name) == array.element.name
        return indexed if indexed and is_twin else array.element

    def _stride(self, array: Type, element: Type, line: int) -> int:
        if array.name in self._facts.strides:
            return self._facts.strides[array.name]
        # Only its stride can tell `uint[4]#0` from `uint[4]`.
        is_twin = spellings.own_name(array.name) != array.name and element.kind not in ("struct", "array")
        if array not in self._laid_out and not is_twin:
            return 0
        usual = self._layout.stride(element)
        gap = Gap(f"the stride of `{array}`", f"stride {array} = {usual}", line)
        if self._laid_out.get(array):
            return self._chooser.choose(gap, (usual, usual + _ANOTHER_OFFSET))
        return self._chooser.choose(gap, (usual, 0) if is_twin else (0, usual))

    def _record(self, struct: Type, line: int, depth: int) -> Record:
        members = self._members(struct)
        listed = " ".join(f"{member.type} {member.name};" for member in members)
        if struct.name not in self._stated:
            sized = [member for member in members if member.type.kind != "array" or member.type.length]
            shuffled = (_UNSEEN_MEMBER, *reversed(sized), *members[len(sized) :])
            gap = Gap(f"the members of `{struct}`", f"struct {struct} {{ {listed or 'vec4 a;'} }}", line)
            members = self._chooser.choose(gap, (members or (_UNSEEN_MEMBER,) * 2, shuffled))
        types = [self.full(member.type, line, depth + 1) for member in members]
        offsets = self._offsets(struct, members, line)
        names = [member.name for member in members]
        return Record(spellings.own_name(struct.name) or struct.name, tuple(map(Member, names, types, offsets)))

    def _offsets(self, struct: Type, members: tuple[StatedMember, ...], line: int) -> list[int]:
        stated = [NO_OFFSET if member.offset is None else member.offset for member in members]
        if struct not in self._laid_out or all(member.offset is not None for member in members):
            return stated
        usual, end = [], 0
        for member in members:
            usual.append(round_up(end, self._layout.alignment(member.type)) if member.offset is None else member.offset)
            end = usual[-1] + self._layout.size(member.type)
        listed = " ".join(f"{member.type} {member.name} at {at};" for member, at in zip(members, usual, strict=True))
        gap = Gap(f"the offsets in `{struct}`", f"struct {struct} {{ {listed} }}", line)
        moved = [offset + _ANOTHER_OFFSET * (index + 1) for index, offset in enumerate(usual)]
        return self._chooser.choose(gap, (usual, moved) if self._laid_out[struct] else (stated, usual))

    def _members(self, struct: Type) -> tuple[StatedMember, ...]:
        return self._stated.get(struct.name, self._named_members.get(struct, ()))

    @cached_property
    def _stated(self) -> dict[str, tuple[StatedMember, ...]]:
        declared = {struct.name: read_members(struct.name, struct.members) for struct in self._shader.structs}
        return declared | self._facts.structs

    @cached_property
    def _layout(self) -> Layout:
        return Layouts(self._shader).of("ssbo")

    @cached_property
    def _derefs(self) -> list[Deref]:
        return [instr for impl in self._shader.impls for instr in impl.instructions() if isinstance(instr, Deref)]

    @cached_property
    def _elements(self) -> dict[Type, Type]:
        return {deref.parent.type: deref.type for deref in self._derefs if deref.kind == "array" and deref.parent}

    @cached_property
    def _named_members(self) -> dict[Type, tuple[StatedMember, ...]]:
        """Those that derefs name, in the order of the text. An unsized array can only come last."""
        found: dict[Type, dict[StatedMember, None]] = {}
        for deref in self._derefs:
            if deref.kind == "struct" and deref.parent:
                found.setdefault(deref.parent.type, {})[StatedMember(deref.member, deref.type)] = None
        return {
            struct: tuple(sorted(members, key=lambda it: it.type.kind == "array" and not it.type.length))
            for struct, members in found.items()
        }

    @cached_property
    def _laid_out(self) -> dict[Type, bool]:
        """The types that have an explicit layout (True), or may have been given one by an earlier pass (False)."""
        shader = self._shader
        sizes = {"shared": "shared_size", "task_payload": "task_payload_size"}
        sizes |= dict.fromkeys(("function_temp", "shader_temp"), "scratch")
        maybe = {mode for mode, key in sizes.items() if shader.info.number(key) or shader.stage == "kernel"}
        uses = [(deref.type, mode) for deref in self._derefs for mode in deref.modes]
        pending = [(type, mode in _ALWAYS_LAID_OUT) for type, mode in uses if mode in _ALWAYS_LAID_OUT | maybe]
        found: dict[Type, bool] = {}
        while pending:
            type, certain = pending.pop()
            if type not in found or certain > found[type]:
                found[type] = certain
                parts = [self._element(type)] if type.kind == "array" else [it.type for it in self._members(type)]
                pending += [(part, certain) for part in parts]
        return found
