"""One instruction in the syntax of current Mesa. Registers and source modifiers, which it lacks, keep their old one."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from irval.ir import nodes, ops
from irval.ir.index_values import BARE
from irval.ir.indices import MOST_COMPONENTS, PRINTED_NAMES, channels_text, mask_channels
from irval.ir.nodes import Def, Deref, Instr, Intrinsic, RegisterAccess, RegisterRead, RegisterWrite, Src
from irval.print import constants

_ALU_FLAG_ORDER = {"exact": 0, "sat": 1, "nsw": 2, "nuw": 3}
_LONGEST_CHAIN = 32


def operation(instr: Instr) -> str:
    """What follows the `=`, or the whole instruction if it has no result."""
    kind: type = type(instr)
    return _operation_printer(kind)(instr)


@cache
def _operation_printer(kind: type) -> Callable[[Any], str]:
    return next(_OPERATIONS[base] for base in kind.__mro__ if base in _OPERATIONS)


def divergence(divergent: bool | None) -> str:
    if divergent is None:
        return ""
    return "div " if divergent else "con "


def size(bit_size: int, components: int) -> str:
    """`32`, `32x4`, or `32x??` for no components."""
    return str(bit_size) if components == 1 else f"{bit_size}x{components or '??'}"


def result(value: Def) -> tuple[str, str]:
    """The size and the name of a result."""
    if isinstance(value, RegisterWrite):
        mask = f".{channels_text(value.channels, value.num_components)}" if value.channels else ""
        return "", _register(value.access) + mask
    return divergence(value.divergent) + size(value.bit_size, value.num_components), repr(value)


def operand(src: Src) -> str:
    value = src.value
    return _register(value.access) if isinstance(value, RegisterRead) else f"{value!r}{constants.hint(src)}"


def _operands(srcs: list[Src]) -> str:
    return ", ".join(map(operand, srcs))


def _register(access: RegisterAccess) -> str:
    if access.offset is None:
        return repr(access.register)
    indirect = f" + {operand(access.indirect)}" if access.indirect else ""
    return f"{access.register!r}[{access.offset}{indirect}]"


def _alu_src(src: Src) -> str:
    text = operand(src) + (f".{channels_text(src.swizzle, src.value.num_components)}" if src.swizzle else "")
    if isinstance(src, nodes.ModifiedSrc):
        if src.absolute:
            text = f"abs({text})"
        if src.negate:
            text = f"-{text}"
    return text


def _alu(instr: nodes.Alu) -> str:
    flags = sorted(instr.flags, key=lambda flag: (_ALU_FLAG_ORDER.get(flag, len(_ALU_FLAG_ORDER)), flag))
    marks = "".join("!" if flag == "exact" else f".{flag}" for flag in flags)
    comment = f" // {instr.fp_math}" if instr.fp_math else ""
    return f"{instr.op}{marks} {', '.join(map(_alu_src, instr.srcs))}".rstrip() + comment


def _deref_step(instr: Deref) -> str:
    """`[2]`, `[%5]`, `[*]` or a member's name."""
    if instr.kind == "struct":
        return instr.member
    if len(instr.srcs) > 1:
        return f"[{operand(instr.srcs[1])}]"
    return "[*]" if instr.const_index is None else f"[{instr.const_index}]"


def _deref_root(instr: Deref) -> str:
    if instr.kind == "cast":
        return f"({instr.type} *){_operands(instr.srcs)}"
    return instr.var.name if instr.var else ""


def _deref_chain(instr: Deref) -> str:
    """The whole path as C would write it; empty if it leads to no variable or cast."""
    links: list[Deref] = []
    link: Deref | None = instr
    while link is not None and link.kind not in ("var", "cast") and len(links) < _LONGEST_CHAIN:
        links.append(link)
        link = link.parent
    if link is None or link.kind not in ("var", "cast"):
        return ""
    text, pointer = _deref_root(link), link.kind == "cast"
    for link in reversed(links):
        if link.kind == "struct":
            text = f"({text})->" if pointer else f"{text}."
        elif pointer:
            text = f"(*{text})"
        text, pointer = text + _deref_step(link), False
    return f"  // &{text}"


def _deref(instr: Deref) -> str:
    pointee = " ".join(["|".join(instr.modes), *filter(None, [instr.precision]), instr.type.name])
    layout = [", ".join(f"{name}={value}" for name, value in instr.layout.items())] if instr.layout else []
    tail = f" ({pointee})" + "".join(f"  ({remark})" for remark in [*layout, *instr.remarks])
    if instr.kind == "var":
        return f"deref_var &{_deref_root(instr)}{tail}"
    if instr.kind == "cast":
        return f"deref_cast {_deref_root(instr)}{tail}"
    parent = _operands(instr.srcs[:1])
    base = f"{parent}->" if instr.kind == "struct" else f"(*{parent})"
    return f"deref_{instr.kind.removesuffix('_wildcard')} &{base}{_deref_step(instr)}{tail}{_deref_chain(instr)}"


def _own_width(instr: Intrinsic) -> int:
    """The components of the value that a write mask applies to."""
    for signature in ops.intrinsic(instr.op).signatures:
        for src, width in zip(instr.srcs, signature.srcs, strict=False):
            if width == 0:
                return src.value.num_components
    return 0


def _index(instr: Intrinsic, name: str) -> str:
    value = instr.indices[name]
    if value is BARE:
        return name
    if isinstance(value, bool):
        value = "true" if value else "false"
    elif isinstance(value, int):
        if name == "write_mask" and 0 <= value < 1 << MOST_COMPONENTS:
            value = channels_text(mask_channels(value), _own_width(instr))
    elif name == "io_semantics":
        return f"io {value}"
    elif name in ("io_xfb", "io_xfb2"):
        return f"{name.removeprefix('io_')}({value})"
    return f"{PRINTED_NAMES.get(name, name)}={value}"


def _intrinsic(instr: Intrinsic) -> str:
    groups = _operands(instr.srcs), ", ".join(_index(instr, name) for name in instr.indices)
    return f"@{instr.op}" + "".join(f" ({group})" for group in groups if group)


def _tex(instr: nodes.Tex) -> str:
    indices = [f"{number} ({name})" for name, number in instr.indices.items()]
    if instr.gather_offsets:
        offsets = ", ".join(f"({x}, {y})" for x, y in instr.gather_offsets)
        position = 1 if "gather_component" in instr.indices else 0
        indices.insert(position, f"{{ {offsets} }} (offsets)")
    leading = [flag for flag in instr.flags if flag == "implicit lod"]
    sources = ", ".join(f"{operand(src)} ({src.kind})" for src in instr.srcs)
    op = "tex (pre-dispatchable)" if instr.op == "tex_prefetch" else instr.op
    items = ", ".join([sources, *leading, *indices, *(flag for flag in instr.flags if flag not in leading)])
    result_type = f"({instr.result_type})" if instr.result_type else ""
    return f"{result_type}{op} {items}".rstrip()


def _phi(instr: nodes.Phi) -> str:
    incoming = ", ".join(f"{src.pred!r}: {operand(src)}" for src in instr.srcs)
    return f"phi {incoming}".rstrip()


def _call(instr: nodes.Call) -> str:
    params = instr.callee.params or []
    args = [operand(arg) for arg in instr.args]
    for position, param in enumerate(params[: len(args)]):
        if param.name not in ("", "return") and " " not in param.name:  # A name with a space would not parse again.
            args[position] = f"{param.name} {args[position]}"
    pointer = f"(indirect {_operands(instr.srcs[:1])}) " if instr.indirect else ""
    return f"call {instr.callee.name} {pointer}{', '.join(args)}".rstrip()


def _jump(instr: nodes.Jump) -> str:
    if not instr.targets:
        return instr.kind
    first, *others = instr.targets
    return f"goto {first!r}" + "".join(f" if {_operands(instr.srcs)} else {other!r}" for other in others)


def _parallel_copy(instr: nodes.ParallelCopy) -> str:
    targets = (f"*{operand(each)}" if isinstance(each, Src) else " ".join(result(each)) for each in instr.targets)
    sources = (
        f"*{operand(src)}" if is_handle else operand(src)
        for src, is_handle in zip(instr.srcs, instr.from_register, strict=False)
    )
    return "; ".join(f"{target} = {source}".lstrip() for target, source in zip(targets, sources, strict=False))


_OPERATIONS: dict[type, Callable[[Any], str]] = {
    nodes.Alu: _alu,
    nodes.Call: _call,
    nodes.Const: lambda instr: f"load_const {constants.definition(instr)}",
    nodes.Deref: _deref,
    nodes.Instr: repr,
    nodes.Intrinsic: _intrinsic,
    nodes.Jump: _jump,
    nodes.ParallelCopy: _parallel_copy,
    nodes.Phi: _phi,
    nodes.Tex: _tex,
    nodes.Undef: lambda _: "undefined",
    nodes.Unparsed: lambda instr: instr.text,
}
