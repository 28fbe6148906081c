"""Showing why two shaders differ: each of them, with the values that one invocation saw."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from irval.interp.compare import Difference
from irval.interp.runner import run
from irval.ir import Alu, Const, Def, Deref, Instr, Intrinsic, Shader, Tex, ops
from irval.ir.respell import in_current_nir
from irval.launch.events import Step
from irval.launch.faults import Fault
from irval.launch.model import Array, Launch, LaunchError
from irval.print.printer import to_lines

MAX_SHOWN_LINES = 70
"""A failure does not print a longer shader."""
_MAX_INPUTS = 16
_MAX_TRIPS = 4
_LAST_COLUMN = 60
_FIRST_IN_HEX = 100


def explain(difference: Difference, before: Shader, after: Shader, launch: Launch, max_steps: int) -> str:
    """Both shaders, each with the values that it computed in the invocation where they differ."""
    invocation = difference.invocation
    index = invocation.index if invocation else 0
    who = str(invocation or "the first invocation")
    return "\n\n".join(
        _listing(f"{title} the pass", who, shader, _trace(shader, launch, index, max_steps))
        for title, shader in (("Before", in_current_nir(before)), ("After", in_current_nir(after)))
    )


def _trace(shader: Shader, launch: Launch, invocation: int, max_steps: int) -> dict[object, list[str]]:
    """The values that each instruction gave, up to any fault."""
    seen: dict[object, list[str]] = {}

    def listen(step: Step) -> None:
        instr = step.instr
        if step.value is None or not isinstance(instr, Instr) or instr.dest is None or isinstance(instr, Const | Deref):
            return
        lanes = np.flatnonzero(step.invocations == invocation)
        if not lanes.size:
            return
        values = seen.setdefault(instr, [])
        if len(values) < _MAX_TRIPS:
            values.append(_format(step.value[:, lanes[0]], instr.dest))
        elif len(values) == _MAX_TRIPS:
            values.append("...")

    with suppress(Fault, LaunchError):
        run(shader, launch, max_steps=max_steps, listener=listen)
    return seen


def _format(components: Array, value: Def) -> str:
    if components.dtype == np.bool_:
        words = [str(bit).lower() for bit in components.tolist()]
    elif value.bit_size >= 16 and _is_float(value):
        words = [str(number) for number in np.ascontiguousarray(components).view(f"f{components.itemsize}")]
    else:
        words = [str(bits) if bits < _FIRST_IN_HEX else hex(bits) for bits in components.tolist()]
    return words[0] if len(words) == 1 else f"({', '.join(words)})"


def _is_float(value: Def) -> bool:
    """Whether to show a value as a float. NIR's values have no type, so this goes by what makes or reads it."""
    maker = value.instr
    if isinstance(maker, Alu) and ops.alu(maker.op).kind == "move":
        maker = maker.srcs[0].value.instr
    if isinstance(maker, Tex):
        return maker.result_type is not None and maker.result_type.base == "float"
    if isinstance(maker, Intrinsic) and maker.op == "load_deref" and isinstance(maker.srcs[0].value.instr, Deref):
        return maker.srcs[0].value.instr.type.base == "float"
    if isinstance(maker, Alu) and ops.alu(maker.op).signatures and ops.alu(maker.op).signature.out.base == "float":
        return True
    users = [use.user for use in value.uses if isinstance(use.user, Alu) and ops.alu(use.user.op).signatures]
    return any(ops.alu(user.op).signature.inputs[0].base == "float" for user in users)


def _listing(title: str, who: str, shader: Shader, seen: dict[object, list[str]]) -> str:
    rows: Sequence[tuple[object, str]] = to_lines(shader)
    heading = f"{title}, with the values in {who}:"
    if len(rows) > MAX_SHOWN_LINES:
        inputs = [(node, text.strip()) for node, text in rows if node in seen and isinstance(node, Intrinsic | Tex)]
        remark = f" (the first {_MAX_INPUTS})" if len(inputs) > _MAX_INPUTS else ""
        heading = f"{title}, {who} read{remark}:"
        rows = inputs[:_MAX_INPUTS] or [(None, "nothing")]
    column = min(max((len(text) for node, text in rows if node in seen), default=0), _LAST_COLUMN)
    lines = [f"{text:{column}}  // = {', then '.join(seen[node])}" if node in seen else text for node, text in rows]
    return "\n".join([heading, *(f"    {line}".rstrip() for line in lines)])
