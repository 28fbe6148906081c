"""What a kernel asks of the runtime: the layout of its payload and of its binding table."""

from __future__ import annotations

from typing import cast

from attrs import evolve

from irval.backend_gen.binary.model import NirInterface, NirPush, NirSurface, PayloadArgument, SurfaceKind
from irval.backend_gen.codegen.machine import View, VReg
from irval.backend_gen.codegen.scalar.form import Access, Surface, UnsupportedError, Value
from irval.backend_gen.isa import BTI_SLM, BTI_STATELESS, GRF_BYTES, Type

MAX_SURFACES = 240
_GROUP_ID_DWORDS = (1, 6, 7)
_FIXED_INDICES = {"shared": BTI_SLM, "private": BTI_STATELESS}


class Interface:
    """The payload is r0, a register for each axis of the local id that is used, then the values that are pushed."""

    def __init__(self, program: list[Value], binding_counts: dict[str, int]) -> None:
        self.binding_counts = binding_counts
        self.registers: dict[int, VReg] = {}
        self._axes = max((value.attr + 1 for value in program if value.op == "local_id"), default=0)
        self._offsets: dict[tuple[str, int, int], int] = {}
        self._pushes: list[NirPush] = []
        self._surfaces: dict[Surface, NirSurface] = {}
        self._lay_out_pushes({arg.attr for value in program for arg in value.args if arg.op == "pushed"})
        self._lay_out_surfaces({value.attr.surface for value in program if isinstance(value.attr, Access)})
        self.header = self._register(0)

    def _lay_out_pushes(self, keys: set[tuple[str, int, int]]) -> None:
        if any(kind == "group_count" for kind, _, _ in keys):
            keys |= {("group_count", 0, axis) for axis in range(3)}
        for kind, binding, dword in sorted(keys):
            offset = self._offsets[kind, binding, dword] = 4 * len(self._offsets)
            if kind == "ubo_range" and (kind, binding, dword - 1) in keys:
                self._pushes[-1] = evolve(self._pushes[-1], size=self._pushes[-1].size + 4)
            elif kind != "group_count":
                self._pushes.append(NirPush(kind, binding, offset, start=4 * dword))  # type: ignore[arg-type]

    def _lay_out_surfaces(self, used: set[Surface]) -> None:
        """Where a binding is computed, all those of its kind get consecutive entries."""
        used = {surface for surface in used if surface.space not in _FIXED_INDICES}
        wanted = {
            surface._replace(binding=binding)
            for surface in used
            for binding in (range(self.binding_counts[surface.space]) if surface.binding is None else [surface.binding])
        }
        if len(wanted) > MAX_SURFACES:
            raise UnsupportedError(f"the shader reaches {len(wanted)} buffers and images; {MAX_SURFACES} can be bound")
        for index, surface in enumerate(sorted(wanted, key=lambda each: (each.space, each.view or "", each.binding))):
            kind, binding = cast(SurfaceKind, surface.space), surface.binding or 0
            self._surfaces[surface] = NirSurface(kind, binding, index, surface not in used, surface.view)

    def _register(self, number: int) -> VReg:
        if number not in self.registers:
            self.registers[number] = VReg(GRF_BYTES, address=number * GRF_BYTES, fixed=True, spillable=False)
        return self.registers[number]

    def header_dword(self, index: int) -> View:
        return View(self.header, Type.UD, 4 * index, 0)

    def local_id(self, axis: int) -> View:
        return View(self._register(1 + axis), Type.UW)

    def scalar(self, leaf: Value) -> View:
        if leaf.op == "group_id":
            return self.header_dword(_GROUP_ID_DWORDS[leaf.attr])
        number, offset = divmod(self._offsets[leaf.attr], GRF_BYTES)
        return View(self._register(1 + self._axes + number), Type.UD, offset, 0)

    def table_index(self, surface: Surface) -> int:
        """For a computed binding, the entry of binding 0."""
        if surface.space in _FIXED_INDICES:
            return _FIXED_INDICES[surface.space]
        return self._surfaces[surface._replace(binding=surface.binding or 0)].bti

    @property
    def nir(self) -> NirInterface:
        return NirInterface(tuple(self._surfaces.values()), tuple(self._pushes))

    @property
    def per_thread_arguments(self) -> tuple[PayloadArgument, ...]:
        return (PayloadArgument("local_id", 0, self._axes * GRF_BYTES),) if self._axes else ()

    @property
    def cross_thread_arguments(self) -> tuple[PayloadArgument, ...]:
        offset = self._offsets.get(("group_count", 0, 0))
        return () if offset is None else (PayloadArgument("group_count", offset, 12),)
