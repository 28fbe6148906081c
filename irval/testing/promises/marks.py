"""Requests that a pass must hand on: those in the header, and `exact`."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from irval.ir import Alu, Instr, Shader, Src, ops
from irval.ir.effects import is_move
from irval.print.instructions import operation
from irval.testing.touched import Origins

_APPLICATIONS_FIELDS = (
    *("early_fragment_tests", "post_depth_coverage", "origin_upper_left", "pixel_center_integer", "depth_layout"),
    *("vertices_out", "tcs_vertices_out", "input_primitive", "output_primitive", "invocations", "derivative_group"),
    *("primitive_mode", "spacing", "ccw", "point_mode"),
)
"""The application chose these. The other fields describe the code, so a pass may update them."""


def lost_mark(before: Shader, after: Shader, origins: Callable[[], Origins]) -> str | None:
    """What the pass did, if it dropped a request."""
    if change := next(_header_changes(before, after), None):
        return change
    has_requests = any(_requests(instr) for function in before.impls for instr in function.instructions())
    return next(_lost_exactness(after, origins()), None) if has_requests else None


def _header_changes(before: Shader, after: Shader) -> Iterator[str]:
    old, new = before.info, after.info
    changed = [key for key in _APPLICATIONS_FIELDS if key in old and old[key] != new.get(key)]
    if old.float_controls & ~new.float_controls:
        changed.append("float_controls_execution_mode")
    if old.fixed_workgroup_size not in (None, new.fixed_workgroup_size):
        changed.append("workgroup_size")
    for key in changed:
        yield f"changed the header's {key} from {old[key]} to {new.get(key, 'nothing')}"
    if old.required_subgroup_size not in (None, new.required_subgroup_size):
        yield f"no longer requires the subgroup size {old.required_subgroup_size} in the header"
    if before.stage not in (None, after.stage):
        yield f"changed the stage from {before.stage} to {after.stage}"


def _lost_exactness(after: Shader, origins: Origins) -> Iterator[str]:
    """An operation may lose its mark where it stands, or be replaced by a like one that lacks it."""
    for function in after.impls:
        for user in function.instructions():
            original = origins.get(user)
            if not isinstance(original, Instr):
                continue
            pairs = [(original, user)]
            for was, now in zip(original.srcs, user.srcs, strict=False):
                if was.value.instr is not None and _requests(was.value.instr):
                    pairs += [(was.value.instr, maker) for maker in _makers(now)]
            for old, new in pairs:
                if (lost := _lost(old, new)) and origins.get(new) not in _operands_of(old):
                    yield f"dropped `{min(lost)}`\n\n  before: {operation(old)}\n  after:  {operation(new)}"


def _lost(old: Instr, new: Instr) -> set[str]:
    if not (isinstance(old, Alu) and isinstance(new, Alu) and old.op == new.op):
        return set()
    lost, allowed = _requests(old) - _requests(new), ops.alu(new.op).fp_math
    # Mesa 26.1 has no `exact` for an operation that never rounds. There, `preserve:` says all that `exact` did.
    if allowed is not None and "exact" not in allowed and set(allowed) - {"sz"} <= set(new.fp_math.preserved):
        lost.discard("exact")
    return lost


def _requests(instr: Instr) -> set[str]:
    """They mean nothing to an operation that has no float."""
    if not isinstance(instr, Alu) or not (instr.exact or instr.fp_math) or not ops.alu(instr.op).signatures:
        return set()
    signature = ops.alu(instr.op).signature
    if all(kind.base != "float" for kind in (signature.out, *signature.inputs)):
        return set()
    return {*instr.fp_math.restrictions, *instr.fp_math.preserved, *["exact"] * instr.exact}


def _makers(src: Src) -> Iterator[Instr]:
    """The instruction that makes a value, or those whose results it gathers."""
    maker = src.value.instr
    values = [each.value for each in maker.srcs] if is_move(maker) else [src.value]
    return (value.instr for value in values if value.instr is not None)


def _operands_of(instr: Instr) -> set[object]:
    """All that an instruction is computed from. `x * 1.0` may become `x`, which never was exact."""
    found: set[object] = set()
    pending = [instr]
    while pending:
        makers = {src.value.instr for src in pending.pop().srcs if src.value.instr is not None} - found
        found |= makers
        pending += makers
    return found
