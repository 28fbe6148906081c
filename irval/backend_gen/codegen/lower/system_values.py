"""Lowering the system values of a compute shader, from what the thread's payload holds."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from irval.backend_gen.codegen.lower.context import Context, Lowering, Vector, result_of
from irval.backend_gen.codegen.scalar.form import Number, Value
from irval.ir import Intrinsic

Component = Callable[[Context, int], Value]


def _group_id(c: Context, axis: int) -> Value:
    return c.b.leaf("group_id", axis)


def _group_count(c: Context, axis: int) -> Value:
    return c.b.leaf("pushed", ("group_count", 0, axis))


def _global_id(c: Context, axis: int) -> Value:
    return c.b.op("iadd", c.b.op("imul", _group_id(c, axis), c.group_size[axis]), c.local_id(axis))


def _global_size(c: Context, axis: int) -> Value:
    return c.b.op("imul", _group_count(c, axis), c.group_size[axis])


def _linear(position: Component, size: Component) -> Component:
    def index(c: Context, _: int) -> Value:
        row = c.b.op("iadd", c.b.op("imul", position(c, 2), size(c, 1)), position(c, 1))
        return c.b.op("iadd", c.b.op("imul", row, size(c, 0)), position(c, 0))

    return index


def _vector(component: Component) -> Lowering:
    def lower(c: Context, instr: Intrinsic, _: Sequence[Vector]) -> Vector:
        dest = result_of(instr)
        return [c.alu(f"u2u{dest.bit_size}", Number(component(c, axis))) for axis in range(dest.num_components)]

    return lower


_COMPONENTS: dict[str, Component] = {
    "local_invocation_id": Context.local_id,
    "local_invocation_index": lambda c, _: c.local_index(),
    **dict.fromkeys(("workgroup_id", "workgroup_id_zero_base", "work_group_id"), _group_id),
    "workgroup_index": _linear(_group_id, _group_count),
    **dict.fromkeys(("workgroup_size", "local_group_size"), lambda c, axis: c.b.const(c.group_size[axis])),
    **dict.fromkeys(("num_workgroups", "num_work_groups"), _group_count),
    **dict.fromkeys(("global_invocation_id", "global_invocation_id_zero_base"), _global_id),
    "global_invocation_index": _linear(_global_id, _global_size),
    **dict.fromkeys(("global_size", "global_group_size"), _global_size),
    **dict.fromkeys(("base_workgroup_id", "base_global_invocation_id"), lambda c, _: c.b.const(0)),
    "work_dim": lambda c, _: c.b.const(3),
}

LOWERINGS = {f"load_{name}": _vector(component) for name, component in _COMPONENTS.items()}
