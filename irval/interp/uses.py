"""Finding the types that a shader gives to its buffers and images, for a launch to be held to."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Literal, TypeAlias

from irval.interp.operands import has_source, source
from irval.interp.program import constant_index, glsl_format
from irval.ir import Alu, Const, Def, Deref, Intrinsic, Shader, Variable, ops
from irval.ir.accesses import intrinsics_of
from irval.ir.indices import int_index, name_index, type_index
from irval.launch.uses import BufferUse, ImageUse

_Kind: TypeAlias = Literal["ssbo", "ubo"]
_Place: TypeAlias = tuple[_Kind, int | None]

# Other integer opcodes are also used to take floats apart, or to pack narrower numbers.
_ON_INTEGERS = re.compile(r"i(add|sub|mul|neg|abs)|[iu](div|mod|rem|min|max)|amul|[iu]2f\d+|f2[iu]\d+")
_IDS = re.compile(r"load_\w*(invocation_id|invocation_index|workgroup_id)")
_LOADS: dict[str, _Kind] = {"load_ssbo": "ssbo", "load_ubo": "ubo"}
_WRITES = ("store_ssbo", "ssbo_atomic", "ssbo_atomic_swap")
_CARRIES = ("uadd_carry", "usub_borrow", "umul_high", "imul_high")
_MOST_MOVES = 4
_WIDEST_BYTES = 8


def buffer_uses(shader: Shader) -> tuple[BufferUse, ...]:
    """Of a shader in current NIR."""
    accesses: dict[_Place, list[Intrinsic]] = defaultdict(list)
    for instr in intrinsics_of(shader):
        if instr.op in _LOADS or instr.op in _WRITES:
            accesses[_LOADS.get(instr.op, "ssbo"), constant_index(source(instr, "buffer").value)].append(instr)
    declared, is_wide = _declared_types(shader, accesses.keys()), _may_have_64_bits(shader)
    uses = []
    for place in dict.fromkeys([*accesses, *declared]):
        own_types = declared.get(place, ())
        shown = {instr: _shown_types(instr, pairs=is_wide and not own_types) for instr in accesses[place]}
        loads = {name for instr in shown if instr.dest for name in shown[instr]}
        stores = {name for instr in shown if not instr.dest for name in shown[instr]}
        narrow = not is_wide and not all(map(_only_copies, shown))
        uses.append(
            BufferUse(*place, tuple(sorted(loads)), tuple(sorted(stores)), own_types, all(shown.values()), narrow)
        )
    return tuple(uses)


def _declared_types(shader: Shader, accessed: Collection[_Place]) -> dict[_Place, tuple[str, ...]]:
    """The types of the variables in each buffer that is used."""
    lowered: dict[_Place, list[Variable]] = defaultdict(list)
    for variable in shader.variables:
        if variable.mode in ("ssbo", "ubo"):
            lowered["ssbo" if variable.mode == "ssbo" else "ubo", variable.driver_location].append(variable)
    # A driver may have renumbered the buffers, and then some index has no variable.
    renumbered = {kind for kind, index in accessed if index is not None and (kind, index) not in lowered}
    variables = {place: lowered[place] for place in accessed if place[0] not in renumbered and place[1] is not None}
    variables.pop(("ubo", 0), None)  # The default block is declared as an array of `vec4`, whatever it holds.
    if not any(kind == "ssbo" for kind, _ in accessed):  # They are still reached by deref.
        for function in shader.impls:
            for instr in function.instructions():
                if isinstance(instr, Deref) and instr.var and instr.var.mode == "ssbo" and instr.dest.uses:
                    variables.setdefault(("ssbo", instr.var.binding or 0), []).append(instr.var)
    names = {place: set(map(_number_type, found)) for place, found in variables.items()}
    return {place: tuple(sorted(found)) for place, found in names.items() if "" not in found}


def _number_type(variable: Variable) -> str:
    """Empty for a struct."""
    element = variable.type.without_array
    if element.kind not in ("scalar", "vector", "matrix"):
        return ""
    return "uint32" if element.base == "bool" else f"{element.base}{element.bit_size}"


def _may_have_64_bits(shader: Shader) -> bool:
    """Drivers split such numbers into pairs of words, and then a carry shows them."""
    for function in shader.impls:
        for instr in function.instructions():
            if instr.dest is not None and instr.dest.bit_size == 8 * _WIDEST_BYTES:
                return True
            if isinstance(instr, Alu) and (instr.op in _CARRIES or _counts_a_comparison(instr)):
                return True
    return any(variable.type.without_array.bit_size == 8 * _WIDEST_BYTES for variable in shader.variables)


def _counts_a_comparison(instr: Alu) -> bool:
    maker = instr.srcs[0].value.instr if instr.op == "b2i32" else None
    return isinstance(maker, Alu) and maker.op.startswith("ult")


def _shown_types(instr: Intrinsic, pairs: bool) -> set[str]:
    """Only arithmetic shows a type. With `pairs`, two words may be one integer."""
    value = instr.dest or source(instr, "value").value
    found = set(_used_as(value) if instr.dest else _made_as(value))
    if instr.op.startswith("ssbo_atomic"):
        operation = name_index(instr, "atomic_op", "iadd")
        if operation in ("iadd", "fadd"):  # Floats are also swapped and compared as integers.
            found.add(f"{'float' if operation == 'fadd' else 'int'}{value.bit_size}")
    elif pairs and "int32" in found and (value.num_components > 1 or int_index(instr, "align_mul") >= _WIDEST_BYTES):
        found.add("int64")
    return found


def _only_copies(instr: Intrinsic) -> bool:
    """Copying and clearing words does the same to numbers of any size."""
    if instr.op in _LOADS and instr.dest:
        return all(isinstance(use.user, Intrinsic) and use.user.op == "store_ssbo" for use in instr.dest.uses)
    maker = source(instr, "value").value.instr if instr.op == "store_ssbo" else None
    return not any(maker.values) if isinstance(maker, Const) else isinstance(maker, Intrinsic) and maker.op in _LOADS


def image_uses(shader: Shader) -> tuple[ImageUse, ...]:
    """Of a shader in current NIR."""
    uses = [use for instr in intrinsics_of(shader) if instr.op.startswith("image_") for use in _image_uses(instr)]
    return tuple(dict.fromkeys(uses))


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
