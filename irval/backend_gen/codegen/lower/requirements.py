"""What a shader's header asks of the hardware, and the report for all that the back end cannot do."""

from __future__ import annotations

from math import prod
from typing import NoReturn

from attrs import frozen

from irval.backend_gen.codegen.lower import subgroups
from irval.backend_gen.codegen.scalar.form import UnsupportedError
from irval.ir import Function, Instr, Intrinsic, Shader, Variable
from irval.validate import Finding, report_findings

MAX_THREADS = 64
_PORTABLE_THREADS = 42  # What every part can give a work group. Broadwell GT1 has no more.
_MIN_BINDINGS = 16
_MAX_BINDINGS = 240
_CONTEXT_LINES = 3

Problems = dict[Instr | Function | Variable, str]


@frozen
class Requirements:
    entry: Function
    group_size: tuple[int, int, int]
    widths: tuple[int, ...]
    """The SIMD widths to try, best first."""
    shared_size: int
    scratch_size: int
    binding_counts: dict[str, int]
    problem: str = ""
    """Why it cannot be compiled, whatever its instructions."""


def requirements_of(shader: Shader, simd: int | None) -> Requirements:
    entry, size = shader.entrypoint, shader.workgroup_size
    if entry is None:
        raise UnsupportedError("the shader has no `impl` to compile")
    problem, invocations = "", prod(size or ())
    # The width is the subgroup size. A shader that can see it gets the same one however it is built.
    sees_width = _uses_subgroups(shader)
    subgroup_size = _subgroup_size(shader) if sees_width else None
    simd = simd or (subgroup_size if subgroup_size == 8 else None)
    if shader.stage not in (None, "compute", "kernel"):
        problem = f"only compute shaders can be compiled, and this is a {shader.stage} shader"
    elif not size or not invocations or "variable" in shader.info["workgroup_size"]:
        problem = "the header must give a fixed size, such as `workgroup_size: 64, 1, 1`"
    elif invocations > MAX_THREADS * (simd or 16):
        problem = f"a work group has at most {MAX_THREADS * (simd or 16)} invocations at SIMD{simd or 16}"
    elif subgroup_size not in (None, 8, 16) or (simd and subgroup_size not in (None, simd)):
        problem = f"the header requires subgroups of {subgroup_size}, and a thread has {simd or '8 or 16'} lanes"
    if simd or (invocations <= 8 and not sees_width):
        widths: tuple[int, ...] = (simd or 8,)
    else:
        widths = (16,) if invocations > _PORTABLE_THREADS * 8 or sees_width else (16, 8)
    counts = {kind: max(_number(shader, f"num_{kind}s"), _MIN_BINDINGS) for kind in ("ssbo", "ubo", "image")}
    counts = {kind: min(count, _MAX_BINDINGS) for kind, count in counts.items()}
    shared, scratch = _number(shader, "shared_size"), _number(shader, "scratch")
    return Requirements(entry, size if size and not problem else (1, 1, 1), widths, shared, scratch, counts, problem)


def _number(shader: Shader, key: str) -> int:
    text = shader.info.get(key, "")
    return int(text) if text.isdecimal() and len(text) < 20 else 0


def _subgroup_size(shader: Shader) -> int | None:
    """What the header requires. Below 8, old Mesa's numbers name policies rather than sizes."""
    least, most = _number(shader, "min_subgroup_size"), _number(shader, "max_subgroup_size")
    sizes = _number(shader, "subgroup_size"), least * (least == most), _number(shader, "api_subgroup_size")
    return next((size for size in sizes if size >= 8), None)


def _uses_subgroups(shader: Shader) -> bool:
    instrs = (instr for function in shader.impls for instr in function.instructions())
    return any(isinstance(instr, Intrinsic) and instr.op in subgroups.LOWERINGS for instr in instrs)


def refuse(shader: Shader, target: str, problems: Problems) -> NoReturn:
    """Show each problem under its instruction: in the user's own lines, if the shader has them."""
    edited = shader.source is None or not all(node.line for node in problems if isinstance(node, Instr))
    distinct = {
        (node.line or node, message): Finding(node, "unsupported", message) for node, message in problems.items()
    }
    report = report_findings(shader, distinct.values(), edited=edited)
    raise UnsupportedError(report.annotated(title=f"cannot compile for {target}", context=_CONTEXT_LINES).rstrip())
