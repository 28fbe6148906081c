"""Lowering the system values of a compute shader, from what the thread's payload holds."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from irval.backend_gen.codegen.lower.context import Context, Lowering, Sources, result_of
from irval.backend_gen.codegen.lower.conversions import u2u
from irval.backend_gen.codegen.lower.number import Number, Vector
from irval.backend_gen.codegen.scalar.form import PushedDword
from irval.ir import Intrinsic

Component = Callable[[Context, int], Number]
"""Gives a system value along one axis."""


def _group_id(ctx: Context, axis: int) -> Number:
    return ctx.alu.number(ctx.builder.group_id(axis))


def _group_count(ctx: Context, axis: int) -> Number:
    return ctx.pushed(PushedDword("group_count", dword=axis))


def _global_id(ctx: Context, axis: int) -> Number:
    return _group_id(ctx, axis) * ctx.group_size[axis] + ctx.local_id(axis)


def _global_size(ctx: Context, axis: int) -> Number:
    return _group_count(ctx, axis) * ctx.group_size[axis]


def _linear_index(position: Component, size: Component) -> Component:
    return lambda ctx, _: (position(ctx, 2) * size(ctx, 1) + position(ctx, 1)) * size(ctx, 0) + position(ctx, 0)


def _load(component: Component, ctx: Context, instr: Intrinsic, _: Sources) -> Vector:
    dest = result_of(instr)
    return [u2u(component(ctx, axis), dest.bit_size) for axis in range(dest.num_components)]


_COMPONENTS: dict[str, Component] = {
    "local_invocation_id": Context.local_id,
    "local_invocation_index": lambda ctx, _: ctx.local_index(),
    "workgroup_id": _group_id,
    "workgroup_id_zero_base": _group_id,
    "workgroup_index": _linear_index(_group_id, _group_count),
    "workgroup_size": lambda ctx, axis: ctx.alu.constant(ctx.group_size[axis]),
    "num_workgroups": _group_count,
    "global_invocation_id": _global_id,
    "global_invocation_id_zero_base": _global_id,
    "global_invocation_index": _linear_index(_global_id, _global_size),
    "global_size": _global_size,
    "global_group_size": _global_size,
    "base_workgroup_id": lambda ctx, _: ctx.alu.constant(0),
    "base_global_invocation_id": lambda ctx, _: ctx.alu.constant(0),
    "work_dim": lambda ctx, _: ctx.alu.constant(3),
}

LOWERINGS: dict[str, Lowering] = {f"load_{name}": partial(_load, each) for name, each in _COMPONENTS.items()}
