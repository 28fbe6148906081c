"""The scalar form as text, for `--dump-stages`."""

from __future__ import annotations

from collections.abc import Iterable

from irval.backend_gen.codegen.scalar.form import (
    CLOSES_BLOCK,
    DWORD_BYTES,
    OPENS_BLOCK,
    Access,
    Axis,
    Cell,
    Constant,
    FloatMode,
    Part,
    PushedDword,
    Value,
)


def scalar_listing(program: Iterable[Value], show_uniformity: bool = False) -> str:
    """A line for each operation. `%` names a value, and `$` a cell."""
    names = _Names()
    lines = []
    depth = 0
    for value in program:
        if value.op == "label":
            continue
        if value.op in CLOSES_BLOCK:
            depth -= 1
        has_result = value.bits > 0 or value.op.endswith("load")
        operands = ", ".join(_operands(value, names))
        result = f"{names.of(value)} = " if has_result else ""
        op = f"{value.op}.64" if value.bits == 64 else value.op
        text = f"{'    ' * depth}{result}{op} {operands}"
        comment = f"line {value.line}"
        if show_uniformity and value.uniform and (has_result or value.op in ("if", "loop")):
            comment += ", uniform"
        lines.append(f"{text:<72} // {comment}\n")
        if value.op in OPENS_BLOCK:
            depth += 1
    return "".join(lines)


class _Names:
    """Numbers values and cells as they are first met. Constants and the payload's scalars are spelled out."""

    def __init__(self) -> None:
        self._numbers: dict[Value | Cell, int] = {}

    def of(self, item: Value | Cell) -> str:
        match item:
            case Value(payload=Constant(pattern)):
                return hex(pattern)
            case Value(op="group_id", payload=Axis(index)):
                return f"group_id({index})"
            case Value(payload=PushedDword(kind, binding, dword)):
                return f"pushed({kind}, {binding}, {dword})"
        number = self._numbers.setdefault(item, len(self._numbers))
        return f"%{number}" if isinstance(item, Value) else f"${number}"


def _operands(value: Value, names: _Names) -> list[str]:
    words = [names.of(value.payload)] if isinstance(value.payload, Cell) else []
    words += map(names.of, value.args)
    match value.payload:
        case Access() as access:
            words.append(_access(access))
        case Axis(number) | Part(number):
            words.append(str(number))
        case FloatMode(flushes, toward_zero):
            words += [word for word, applies in (("flushes", flushes), ("toward zero", toward_zero)) if applies]
    return words


def _access(access: Access) -> str:
    binding = "*" if access.surface.binding is None else access.surface.binding
    size = access.scattered_bytes or DWORD_BYTES * access.dwords
    atomic = "" if access.atomic is None else f" {access.atomic.name.lower()}"
    return f"{access.surface.space}[{binding}]+{access.offset} {size} bytes{atomic}"
