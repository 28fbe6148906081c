"""The signature of an opcode, a texture operation or an intrinsic, in words."""

from __future__ import annotations

from irval.ir import ops
from irval.ir.indices import PRINTED_NAMES
from irval.ir.ops.records import ANY_WIDTH, AluSignature, IntrinsicSignature, Operand
from irval.ir.ops.textures import TEX_OPS
from irval.ir.signatures import Signatures

_WIDTHS = {0: "N", ANY_WIDTH: "any"}


def alu_text(name: str, signature: AluSignature) -> str:
    """Such as `fdot3(float x3, float x3) -> float x1`."""
    return f"{name}({', '.join(map(_operand, signature.inputs))}) -> {_operand(signature.out)}"


def intrinsic_text(name: str, signature: IntrinsicSignature) -> str:
    """Such as `@load_shared (offset: 1) (base, align_mul, align_offset) -> N`."""
    labels = [f"{role}: " for role in ops.intrinsic(name).roles] + [""] * len(signature.srcs)
    sources = (f"{label}{_width(width)}" for label, width in zip(labels, signature.srcs, strict=False))
    text = f"@{name} ({', '.join(sources)})"
    if signature.indices:
        text += f" ({', '.join(PRINTED_NAMES.get(index, index) for index in signature.indices)})"
    if signature.dest is not None:
        text += f" -> {_width(signature.dest)}"
    return text + (f" of {' or '.join(map(str, signature.bit_sizes))} bits" if signature.bit_sizes else "")


def texture_text(name: str) -> str:
    """Such as `txl (coord), (lod), ... -> texel x1 or x4`."""
    op = TEX_OPS[name]
    sources = ", ".join([*(f"({kind})" for kind in op.needs), "..."])
    base = "texel" if op.bases is None else "|".join(op.bases) or "any"
    return f"{name} {sources} -> {base} {' or '.join(f'x{width}' for width in op.widths)}"


def all_texts(kind: str, name: str, signatures: Signatures) -> list[str]:
    """Each signature that a name has had, newest first. The older ones say until when."""
    found: list[tuple[str, tuple[int, ...]]]
    if kind == "opcode":
        found = [(alu_text(name, each), each.until) for each in signatures.alu[name]]
    else:
        found = [(intrinsic_text(name, each), each.until) for each in signatures.intrinsics[name]]
    older = [f"{text}  // until Mesa {'.'.join(map(str, until))}" for text, until in found[1:]]
    return [text for text, _ in found[:1]] + older


def _operand(operand: Operand) -> str:
    return f"{operand.base}{operand.bit_size or ''}" + (f" x{operand.components}" if operand.components else "")


def _width(components: int) -> str:
    return _WIDTHS.get(components, str(components))
