"""What a kernel asks of the runtime: the layout of its payload and of its binding table."""

from __future__ import annotations

from attrs import evolve

from irval.backend_gen.binary.model import BindingTableIndex, NirInterface, NirPush, NirSurface, PayloadArgument
from irval.backend_gen.codegen.errors import UnsupportedError
from irval.backend_gen.codegen.machine import View, VReg
from irval.backend_gen.codegen.scalar.form import DWORD_BYTES, Access, Axis, PushedDword, Space, Surface, Value
from irval.backend_gen.isa import Target, Type
from irval.backend_gen.isa.message_kinds import BTI_SLM, BTI_STATELESS
from irval.backend_gen.isa.targets import GRF_BYTES

_AXES = 3
_GROUP_ID_DWORDS = (1, 6, 7)  # Of r0, for each axis.
_FIXED_INDICES = {"shared": BTI_SLM, "private": BTI_STATELESS}
# Each kind of surface as the OpenCL argument that it is most like. No address is passed, so it takes no payload.
_STATEFUL = PayloadArgument("arg_bypointer", addrmode="stateful")
_SURFACE_ARGUMENTS = {
    "ssbo": evolve(_STATEFUL, addrspace="global", access_type="readwrite"),
    "ubo": evolve(_STATEFUL, addrspace="constant", access_type="readonly"),
    "image": evolve(_STATEFUL, addrspace="image", access_type="readwrite", image_type="image_2d"),
}


class Interface:
    """The payload is r0, a register for each axis of the local id that is used, then the values that are pushed."""

    def __init__(
        self, program: list[Value], binding_counts: dict[str, int], computed: set[Space], target: Target
    ) -> None:
        self._binding_counts = binding_counts
        self._registers: dict[int, VReg] = {}
        self._axes = max((value.payload_as(Axis).index + 1 for value in program if value.op == "local_id"), default=0)
        self._offsets: dict[PushedDword, int] = {}
        self._pushes: list[NirPush] = []
        self._surfaces: dict[Surface, NirSurface] = {}
        self._lay_out_pushes(
            {arg.payload for value in program for arg in value.args if isinstance(arg.payload, PushedDword)}
        )
        accessed = {value.payload.surface for value in program if isinstance(value.payload, Access)}
        self._lay_out_surfaces(accessed | {Surface(space, None) for space in computed}, target)
        self.header = self._register(0)

    def _lay_out_pushes(self, used: set[PushedDword]) -> None:
        if any(pushed.kind == "group_count" for pushed in used):
            used |= {PushedDword("group_count", dword=axis) for axis in range(_AXES)}
        for pushed in sorted(used):
            offset = self._offsets[pushed] = DWORD_BYTES * len(self._offsets)
            if pushed.kind == "ubo_range" and pushed._replace(dword=pushed.dword - 1) in used:
                self._pushes[-1] = evolve(self._pushes[-1], size=self._pushes[-1].size + DWORD_BYTES)
            elif pushed.kind != "group_count":
                self._pushes.append(NirPush(pushed.kind, pushed.binding, offset, start=DWORD_BYTES * pushed.dword))

    def _lay_out_surfaces(self, used: set[Surface], target: Target) -> None:
        """Where a binding is computed, all those of its kind get consecutive entries."""
        wanted = {surface for surface in used if surface.binding is not None}
        for surface in used - wanted:
            wanted.update(surface._replace(binding=binding) for binding in range(self._binding_counts[surface.space]))
        for surface in sorted(wanted, key=lambda each: (each.space, each.view or "", each.binding)):
            if surface.space != "shared" and surface.space != "private":
                index, optional = len(self._surfaces), surface not in used
                self._surfaces[surface] = NirSurface(surface.space, surface.binding or 0, index, optional, surface.view)
        count = len(self._surfaces)
        if count > target.max_surfaces:
            raise UnsupportedError(f"the shader reaches {count} buffers and images; {target.max_surfaces} can be bound")

    def _register(self, number: int) -> VReg:
        if number not in self._registers:
            self._registers[number] = VReg(GRF_BYTES, address=number * GRF_BYTES, fixed=True, spillable=False)
        return self._registers[number]

    def header_dword(self, index: int) -> View:
        return View(self.header, Type.UD, DWORD_BYTES * index, stride=0)

    def local_id(self, axis: int) -> View:
        return View(self._register(1 + axis), Type.UW)

    def scalar(self, leaf: Value) -> View:
        if leaf.op == "group_id":
            return self.header_dword(_GROUP_ID_DWORDS[leaf.payload_as(Axis).index])
        number, offset = divmod(self._offsets[leaf.payload_as(PushedDword)], GRF_BYTES)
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
    def surface_arguments(self) -> tuple[PayloadArgument, ...]:
        """Intel's runtime binds only arguments. So each surface is one, numbered as its entry in the binding table."""
        return tuple(evolve(_SURFACE_ARGUMENTS[each.kind], arg_index=each.bti) for each in self._surfaces.values())

    @property
    def binding_table(self) -> tuple[BindingTableIndex, ...]:
        return tuple(BindingTableIndex(each.bti, arg_index=each.bti) for each in self._surfaces.values())

    @property
    def per_thread_arguments(self) -> tuple[PayloadArgument, ...]:
        return (PayloadArgument("local_id", 0, self._axes * GRF_BYTES),) if self._axes else ()

    @property
    def cross_thread_arguments(self) -> tuple[PayloadArgument, ...]:
        offset = self._offsets.get(PushedDword("group_count"))
        return () if offset is None else (PayloadArgument("group_count", offset, _AXES * DWORD_BYTES),)
