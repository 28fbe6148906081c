"""GLSL types, as far as their printed names reveal them. A struct is only a name: Mesa prints no members."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Literal

from attrs import field, frozen

TypeKind = Literal["scalar", "vector", "matrix", "array", "struct", "sampler", "texture", "image", "opaque"]

FLOAT_FORMATS = {16: "<e", 32: "<f", 64: "<d"}
"""How `struct` packs a float of each bit size."""
PRECISIONS = ("highp", "mediump", "lowp")

# Base type and bit size -> the scalar's name, and the prefix of `vec` and `mat`.
_NUMERIC = {
    ("bool", 1): ("bool", "b"),
    ("float", 16): ("float16_t", "f16"),
    ("float", 32): ("float", ""),
    ("float", 64): ("double", "d"),
    ("int", 8): ("int8_t", "i8"),
    ("int", 16): ("int16_t", "i16"),
    ("int", 32): ("int", "i"),
    ("int", 64): ("int64_t", "i64"),
    ("uint", 8): ("uint8_t", "u8"),
    ("uint", 16): ("uint16_t", "u16"),
    ("uint", 32): ("uint", "u"),
    ("uint", 64): ("uint64_t", "u64"),
}
_SCALARS = {scalar: key for key, (scalar, _) in _NUMERIC.items()}
_PREFIXES = {prefix: key for key, (_, prefix) in _NUMERIC.items()}
_SAMPLED = {"": ("float", 32), "i": ("int", 32), "u": ("uint", 32), "i64": ("int", 64), "u64": ("uint", 64)}
_RESOURCE_KINDS: dict[str, TypeKind] = {
    "sampler": "sampler",
    "texture": "texture",
    "image": "image",
    "buffer": "image",
    "subpassInput": "image",
}

_TWIN_MARK = re.compile(r"#\d+$")  # Mesa 26 tells apart types of one name as `vec4[4]#0`.
_LAYOUT = re.compile(r"x\d+a\d+B(?:RM)?(?=$|\[)")  # Stride, alignment and row-major: `mat2x16a0BRM`.
_ARRAY = re.compile(r"([^\[]*)\[(\d{0,10})\](.*)")
_SHAPED = re.compile(r"(\w*?)(?:vec(2|3|4|5|8|16)|mat([234])(?:x([234]))?)")
_RESOURCE = re.compile(
    r"(i64|u64|[iuv]?)(sampler|texture|image|subpassInput|(?<=v)buffer)"
    r"(1D|2DRect|2D|3D|Cube|Buffer|ExternalOES|SubpassInput|)(MS)?(Array)?(Shadow)?"
)


@frozen(repr=False)
class Type:
    """A GLSL type. Get one from `Type.named("vec4[3]")` or `Type.vector("float", 32, 4)`.

    Two types are equal if their names are. A struct is only a name, because Mesa prints no members.
    """

    name: str
    kind: TypeKind = field(eq=False)
    base: str = field(default="", eq=False)
    """`float`, `int`, `uint` or `bool`: of the components, or of the texels. Empty if there is none."""
    bit_size: int = field(default=0, eq=False)
    components: int = field(default=0, eq=False)
    """Of a scalar, a vector or one column of a matrix."""
    length: int = field(default=0, eq=False)
    """How many elements indexing can reach; 0 for an unsized array."""
    dim: str = field(default="", eq=False)
    """Of a sampler, texture or image: `1D`, `2D`, `2DRect`, `3D`, `Cube`, `Buffer`, ...; empty for a bare sampler."""
    multisample: bool = field(default=False, eq=False)
    arrayed: bool = field(default=False, eq=False)
    shadow: bool = field(default=False, eq=False)

    @staticmethod
    def named(name: str) -> Type:
        """The type that Mesa prints under this name. An unknown name is a struct."""
        return _named(name)

    @staticmethod
    def vector(base: str, bit_size: int, components: int = 1) -> Type:
        """A vector of `float`, `int`, `uint` or `bool`; with one component, a scalar."""
        scalar, prefix = _NUMERIC[base, bit_size]
        return _named(scalar if components == 1 else f"{prefix}vec{components}")

    def array(self, length: int) -> Type:
        """An array of this type; `length` 0 leaves it unsized."""
        stem, bracket, inner = _TWIN_MARK.sub("", self.name).partition("[")
        return _named(f"{stem}[{length or ''}]{bracket}{inner}")

    @property
    def element(self) -> Type | None:
        """What indexing yields: an array's element, a matrix's column or a vector's component."""
        if self.kind == "array":
            return _named(_ARRAY.sub(r"\1\3", _TWIN_MARK.sub("", self.name)))
        if self.kind in ("matrix", "vector"):
            return Type.vector(self.base, self.bit_size, self.components if self.kind == "matrix" else 1)
        return None

    @property
    def without_array(self) -> Type:
        """The innermost element of an array. Any other type is its own."""
        return _named(self.name.partition("[")[0]) if self.kind == "array" else self

    @property
    def bare(self) -> Type:
        """The same type without explicit layout."""
        return _named(_bare_name(self.name))

    @property
    def is_vector_or_scalar(self) -> bool:
        return self.kind in ("scalar", "vector")

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"Type.named({self.name!r})"


@lru_cache(maxsize=4096)
def _bare_name(name: str) -> str:
    return _LAYOUT.sub("", _TWIN_MARK.sub("", name))


@lru_cache(maxsize=4096)
def _named(name: str) -> Type:
    bare = _bare_name(name)
    if array := _ARRAY.fullmatch(bare):
        return Type(name, "array", length=int(array[2] or 0))
    if bare in _SCALARS:
        return Type(name, "scalar", *_SCALARS[bare], components=1)
    if (shaped := _SHAPED.fullmatch(bare)) and shaped[1] in _PREFIXES:
        prefix, width, columns, rows = shaped.groups()
        if width:
            return Type(name, "vector", *_PREFIXES[prefix], components=int(width), length=int(width))
        return Type(name, "matrix", *_PREFIXES[prefix], components=int(rows or columns), length=int(columns))
    if resource := _resource(name, bare):
        return resource
    if bare in ("void", "atomic_uint") or bare.startswith("coopmat<"):
        return Type(name, "opaque")
    return Type(name, "struct")


def _resource(name: str, bare: str) -> Type | None:
    """The sampler, texture or image of this name, if it is one."""
    found = _RESOURCE.fullmatch(bare)
    if found is None:
        return None
    prefix, noun, dim, multisample, arrayed, shadow = found.groups()
    dim = dim or {"buffer": "Buffer", "subpassInput": "SubpassInput"}.get(noun, "")
    is_bare_sampler = not dim and noun == "sampler" and not prefix
    if not dim and not is_bare_sampler:
        return None
    base, bit_size = ("", 0) if is_bare_sampler else _SAMPLED.get(prefix, ("", 0))
    kind = _RESOURCE_KINDS[noun]
    return Type(
        name, kind, base, bit_size, dim=dim, multisample=bool(multisample), arrayed=bool(arrayed), shadow=bool(shadow)
    )


@frozen
class Struct:
    """A struct's declaration, which recent Mesa prints on request. No rule reads it: each deref states its type."""

    name: str
    members: tuple[str, ...]
    """As printed, such as `vec4[2] colours`."""
