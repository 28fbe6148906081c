"""What a shader's header asks of the hardware, and the report for all that the back end cannot do."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from math import prod
from typing import NoReturn

from attrs import frozen

from irval.backend_gen.codegen.errors import UnsupportedError
from irval.backend_gen.codegen.lower import subgroups
from irval.backend_gen.isa import Target
from irval.ir import Function, Instr, Shader, Variable, ops
from irval.ir.accesses import DEFAULT_BYTES, intrinsics_of
from irval.ir.float_controls import float_controls
from irval.ir.ops.records import Memory
from irval.ir.rewrite import constant
from irval.ir.understood import descriptor_uses, not_understood
from irval.validate import Finding, report_findings

SIMD_WIDTHS = (8, 16)
_MIN_BINDINGS = 16
_CONTEXT_LINES = 3

Problems = dict[Instr | Function | Variable, str]


@frozen
class Requirements:
    entry: Function
    group_size: tuple[int, int, int]
    widths: tuple[int, ...]
    """The SIMD widths to try, best first."""
    binding_counts: dict[str, int]
    problem: str | None
    """Why it cannot be compiled, whatever its instructions."""


def requirements_of(shader: Shader, target: Target, simd: int | None, bindings: Mapping[str, int]) -> Requirements:
    entry = shader.entrypoint
    if entry is None:
        raise UnsupportedError("the shader has no `impl` to compile")
    if unknown := [*not_understood(shader), *descriptor_uses(shader)]:
        refuse(shader, target, dict(unknown))
    # The width is the subgroup size. A shader that can see it gets the same one however it is built.
    sees_width = _uses_subgroups(shader)
    subgroup_size = shader.info.required_subgroup_size if sees_width else None
    if simd is None and subgroup_size == 8:
        simd = 8
    problem = _header_problem(shader, target, simd, subgroup_size)
    # After a problem in the header, translation still runs, to find those in the instructions.
    group_size = (None if problem else shader.info.fixed_workgroup_size) or (1, 1, 1)
    widths = (simd,) if simd else _widths(prod(group_size), target, sees_width)
    counts = {kind: _binding_count(shader, target, kind, bindings.get(kind, 0)) for kind in ("ssbo", "ubo", "image")}
    return Requirements(entry, group_size, widths, counts, problem)


def _header_problem(shader: Shader, target: Target, simd: int | None, subgroup_size: int | None) -> str | None:
    size, widest = shader.info.fixed_workgroup_size, simd or max(SIMD_WIDTHS)
    most_invocations = target.max_threads_per_group * widest
    if shader.stage not in (None, "compute", "kernel"):
        return f"only compute shaders can be compiled, and this is a {shader.stage} shader"
    if size is None:
        return "the header must give a fixed size, such as `workgroup_size: 64, 1, 1`"
    if prod(size) > most_invocations:
        return f"a work group has at most {most_invocations} invocations at SIMD{widest}"
    if subgroup_size not in (None, widest):
        return f"the header requires subgroups of {subgroup_size}, and a thread has {simd or '8 or 16'} lanes"
    if 32 in float_controls(shader).keep and not target.has_denormal_control:
        return f"the header's float controls keep 32-bit denormals, and {target} always flushes them"
    return None


def _widths(invocations: int, target: Target, sees_width: bool) -> tuple[int, ...]:
    if sees_width or invocations > target.portable_threads_per_group * 8:
        return (16,)
    return (8,) if invocations <= 8 else (16, 8)


def _binding_count(shader: Shader, target: Target, kind: str, wanted: int) -> int:
    """It takes in one that no constant names. That `optional` surface tells the runtime of the computed index."""
    stated = shader.info.number(f"num_{kind}s") or 0
    named = [binding + 2 for binding in _constant_bindings(shader, kind) if binding < target.max_surfaces]
    return min(max(stated, wanted, _MIN_BINDINGS, *named), target.max_surfaces)


def _constant_bindings(shader: Shader, kind: str) -> Iterator[int]:
    for instr in intrinsics_of(shader):
        record = ops.intrinsic(instr.op)
        position = record.position("image" if kind == "image" else "buffer")
        if record.memory == kind and position is not None:
            yield from (constant(instr.srcs[position]) or ())[:1]


def explicit_size(shader: Shader, memory: Memory, stated: int | None) -> int:
    """The bytes of shared memory or scratch that the shader may reach by offset."""
    if stated is not None:
        return stated
    is_used = any(ops.intrinsic(instr.op).memory == memory for instr in intrinsics_of(shader))
    return DEFAULT_BYTES[memory] if is_used else 0


def _uses_subgroups(shader: Shader) -> bool:
    return any(instr.op in subgroups.LOWERINGS for instr in intrinsics_of(shader))


def refuse(shader: Shader, target: Target, problems: Problems) -> NoReturn:
    """Show each problem under its instruction: in the user's own lines, if the shader has them."""
    edited = shader.source is None or not all(node.line for node in problems if isinstance(node, Instr))
    # Inlining copies instructions, and the copies of one have the same line.
    distinct = {
        (node.line or node, message): Finding(node, "unsupported", message) for node, message in problems.items()
    }
    report = report_findings(shader, distinct.values(), edited=edited)
    raise UnsupportedError(report.annotated(title=f"cannot compile for {target}", context=_CONTEXT_LINES).rstrip())
