"""Finding the types that a shader gives to its buffers and images, for a launch to be held to."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from irval.interp.operands import has_source, source
from irval.interp.program import constant_index, glsl_format
from irval.ir import Alu, Def, Deref, Intrinsic, Shader, ops
from irval.ir.indices import int_index, name_index, type_index
from irval.launch.uses import BufferUse, ImageUse

# Other integer opcodes are also used to take floats apart, or to pack narrower numbers.
_ON_INTEGERS = re.compile(r"i(add|sub|mul|neg|abs)|[iu](div|mod|rem|min|max)|amul|[iu]2f\d+|f2[iu]\d+")
_IDS = re.compile(r"load_\w*(invocation_id|invocation_index|workgroup_id)")
_MOST_MOVES = 4
_WIDEST_BYTES = 8


def buffer_uses(shader: Shader) -> tuple[BufferUse, ...]:
    """Of a shader in current NIR. Only arithmetic shows a type, so a buffer that is just copied has none."""
    types: dict[tuple[Literal["ssbo", "ubo"], int], tuple[set[str], set[str]]] = defaultdict(lambda: (set(), set()))
    for instr in _intrinsics(shader):
        if instr.op not in ("load_ssbo", "load_ubo", "store_ssbo"):
            continue
        binding = constant_index(source(instr, "buffer").value)
        if binding is None:
            continue
        loads, stores = types["ubo" if instr.op == "load_ubo" else "ssbo", binding]
        value = instr.dest or source(instr, "value").value
        found = set(_used_as(value) if instr.dest else _made_as(value))
        if "int32" in found and (value.num_components > 1 or int_index(instr, "align_mul") >= _WIDEST_BYTES):
            found.add("int64")  # Drivers split 64-bit integers into pairs of words.
        (loads if instr.dest else stores).update(found)
    return tuple(
        BufferUse(kind, binding, tuple(sorted(loads)), tuple(sorted(stores)))
        for (kind, binding), (loads, stores) in types.items()
        if loads or stores
    )


def image_uses(shader: Shader) -> tuple[ImageUse, ...]:
    """Of a shader in current NIR."""
    uses = [use for instr in _intrinsics(shader) if instr.op.startswith("image_") for use in _image_uses(instr)]
    return tuple(dict.fromkeys(uses))


def _intrinsics(shader: Shader) -> Iterator[Intrinsic]:
    return (instr for function in shader.impls for instr in function.instructions() if isinstance(instr, Intrinsic))


def _type(instr: Alu, base: str, value: Def) -> Iterator[str]:
    if base == "float":
        yield f"float{value.bit_size}"
    elif _ON_INTEGERS.fullmatch(instr.op) and value.bit_size > 1:
        yield f"int{value.bit_size}"


def _used_as(value: Def, moves: int = _MOST_MOVES) -> Iterator[str]:
    for use in value.uses:
        user = use.user
        if not isinstance(user, Alu) or not ops.alu(user.op).signatures:
            continue
        if ops.alu(user.op).kind != "move":
            yield from _type(user, ops.alu(user.op).signature.inputs[user.srcs.index(use)].base, value)
        elif moves and len(user.srcs) == 1:
            yield from _used_as(user.dest, moves - 1)


def _made_as(value: Def, moves: int = _MOST_MOVES) -> Iterator[str]:
    maker = value.instr
    if isinstance(maker, Intrinsic) and _IDS.fullmatch(maker.op):
        yield f"int{value.bit_size}"
    if not isinstance(maker, Alu) or not ops.alu(maker.op).signatures:
        return
    if ops.alu(maker.op).kind != "move":
        yield from _type(maker, ops.alu(maker.op).signature.out.base, value)
    elif moves:
        for src in maker.srcs:
            yield from _made_as(src.value, moves - 1)


def _image_uses(instr: Intrinsic) -> Iterator[ImageUse]:
    format = name_index(instr, "format", "none")
    texel = type_index(instr, "dest_type") or type_index(instr, "src_type")
    base = texel.base if texel else ""
    bindings: list[int | None] = []
    if has_source(instr, "image"):
        bindings = [constant_index(source(instr, "image").value)]
    elif has_source(instr, "deref"):
        root = source(instr, "deref").value.instr
        while isinstance(root, Deref) and root.var is None:
            root = root.parent
        if isinstance(root, Deref) and (variable := root.var):
            bindings = [variable.driver_location or 0] if variable.type.kind == "image" else [None]
            format = variable.image_format if format == "none" else format
            base = base or variable.type.without_array.base
    if format not in ("none", ""):
        yield from (ImageUse(glsl_format(format) or format, binding) for binding in bindings)
    elif base in ("float", "int", "uint"):
        yield from (ImageUse("float" if base == "float" else "integer", binding) for binding in bindings)
