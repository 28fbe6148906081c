"""What names mean in an expression: variables, enumerators, the launch's buffers, registers, and earlier results."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from attrs import frozen

from irval.backend_gen.binary.dwarf.expressions import SHARED_TAG
from irval.backend_gen.binary.dwarf.model import (
    SCRATCH_VARIABLE,
    ArrayType,
    BaseType,
    Encoding,
    Member,
    StructType,
    Type,
)
from irval.backend_gen.isa.targets import GRF_BYTES, GRF_COUNT
from irval.debug import work_item_functions
from irval.debug.frames import Activation, FrameReader, UnknownName
from irval.debug.hardware import system_routine as sip
from irval.debug.hardware.grid import Grid
from irval.debug.hardware.memory import InMemory, Memory
from irval.debug.hardware.threads import SavedRegisters
from irval.debug.igc.handles import is_handle
from irval.debug.results import DebugError, WorkItem
from irval.debug.symbols.program import Program
from irval.debug.values.scalars import TYPES, UINT, scalar
from irval.debug.values.storage import Datum, Fixed, ReadOnly, Storage
from irval.debug.values.syntax import Syntax, parse
from irval.debug.values.type_names import TypeNames
from irval.launch.model import Buffer, Image, Launch

_ID = ArrayType(UINT, 3, is_vector=True)
WORK_ITEM_NAMES = ("$global_id", "$local_id", "$group_id", "$lane")
MEMORY_NAMES = ("$shared", SCRATCH_VARIABLE)
_HISTORY_NAME = re.compile(r"\$(?P<backwards>\$?)(?P<number>[0-9]{0,9})")
_WRITABLE: dict[str, tuple[int, Type]] = {
    "f0": (sip.FLAGS, UINT),
    "f1": (sip.FLAGS + 4, UINT),
    "a0": (sip.A0, TYPES["ushort"]),  # A vector of as many as the target has.
    **{f"r{n}": (sip.GRF + GRF_BYTES * n, ArrayType(UINT, 8, is_vector=True)) for n in range(GRF_COUNT)},
}
_READ_ONLY: dict[str, tuple[int, Type]] = {
    "ce0": (sip.LIVE_LANES, UINT),
    "cr0": (sip.CR0, ArrayType(UINT, 3, is_vector=True)),
    "acc0": (sip.ACC0, ArrayType(UINT, 8, is_vector=True)),
}
REGISTER_NAMES = ("pc", *_READ_ONLY, *_WRITABLE)


def launch_buffers(program: Program, launch: Launch) -> dict[str, Buffer]:
    """A launch's buffers, each under the name of the kernel's parameter and under the stem of its file."""
    buffers = {buffer.name: buffer for buffer in launch.buffers}
    arguments = dict(enumerate(launch.args or ()))
    for parameter in program.kernel.parameters:
        argument = arguments.get(parameter.index)
        if isinstance(argument, Buffer | Image):
            buffers[parameter.name] = argument.buffer if isinstance(argument, Image) else argument
    return buffers


@frozen(eq=False, kw_only=True)
class Namespace:
    """The names that one frame sees. Without an `activation`, only buffers and earlier results have a value."""

    program: Program
    frames: FrameReader
    grid: Grid
    memory: Memory
    buffers: dict[str, Buffer]
    history: Sequence[Datum]
    work_item: WorkItem | None = None
    activation: Activation | None = None
    no_frame_reason: str = ""

    @property
    def types(self) -> TypeNames:
        return self.program.types

    def parse(self, text: str) -> Syntax:
        """A variable or a buffer hides a type of the same name."""
        return parse(text, lambda word: self.types.starts_type(word) and word not in self.known())

    def ask(self, function: str, arguments: Sequence[Datum]) -> Datum | None:
        item, dimensions = partial(self._item, f"{function}()"), self.memory.job.launch.dimensions
        return work_item_functions.call(function, arguments, self.grid, dimensions, item)

    def lookup(self, name: str) -> Datum:
        if name.startswith("$"):
            return self._dollar_name(name)
        if self.activation and (found := self.frames.find(self.activation, name)):
            argument = self.frames.argument_behind(self.activation, name) if is_handle(found.type) else None
            return self._contents(argument.buffer) if isinstance(argument, Image) else found
        if enumerator := self.types.enumerator(name):
            return enumerator
        if buffer := self.buffers.get(name):
            return self._contents(buffer)
        why = self.frames.explain_absence(name, self.known()) if self.activation else f" {self.no_frame_reason}"
        raise UnknownName(f'No symbol "{name}" in current context.{why}')

    def memory_at(self, address: int) -> Storage:
        return InMemory(self.memory, address)

    def known(self) -> list[str]:
        variables = [variable.name for variable, _ in self.activation.visible()] if self.activation else []
        return list(dict.fromkeys([*variables, *self.buffers]))

    def register(self, name: str) -> Datum:
        if self.activation is None:
            raise DebugError(f"There are no registers. {self.no_frame_reason}")
        if name == "pc":
            return scalar(self.activation.frame.address, UINT)
        if name not in REGISTER_NAMES:
            raise DebugError(f"No register named {name}. There are pc, r0 to r127, f0, f1, a0, acc0, ce0 and cr0.")
        start, type = _WRITABLE.get(name) or _READ_ONLY[name]
        if name == "a0":
            type = ArrayType(type, self.program.target.address_subregisters, is_vector=True)
        storage = SavedRegisters(self.activation.lane.registers.area, start)
        return Datum(type, storage if name in _WRITABLE else ReadOnly(storage, f"${name} cannot be changed."))

    def _contents(self, buffer: Buffer) -> Datum:
        address = self.memory.job.buffers[buffer.name].address
        return Datum(ArrayType(_type_of(buffer.array.dtype), buffer.array.size), self.memory_at(address))

    def _dollar_name(self, name: str) -> Datum:
        if found := _HISTORY_NAME.fullmatch(name):
            latest = len(self.history)
            number = int(found["number"] or latest)  # `$3`, or `$` for the latest.
            if found["backwards"]:  # `$$3`, or `$$` for the one before the latest.
                number = latest - int(found["number"] or 1)
            if not 0 < number <= latest:
                raise DebugError(f"There is no {name} yet: the history has {latest} values.")
            return self.history[number - 1]
        if name not in (*WORK_ITEM_NAMES, *MEMORY_NAMES):
            return self.register(name[1:])
        item = self._item(name)
        assert self.activation is not None
        if name == "$lane":
            return scalar(self.activation.lane.lane, UINT)
        if name in MEMORY_NAMES:
            return self._shared() if name == "$shared" else self._scratch(self.activation)
        ids = {"$global_id": item, "$local_id": self.grid.local_id(item), "$group_id": self.grid.group_id(item)}
        return Datum(_ID, Fixed(np.array(ids[name], "<u4").tobytes()))

    def _item(self, wanted: str) -> WorkItem:
        if self.activation is None or self.work_item is None:
            raise DebugError(f"{wanted} has no value. {self.no_frame_reason}")
        return self.work_item

    def _shared(self) -> Datum:
        if not (size := self.memory.job.shared_bytes):
            raise DebugError("The kernel has no shared memory.")
        return Datum(ArrayType(TYPES["uint8"], size), self.memory_at(SHARED_TAG))

    def _scratch(self, activation: Activation) -> Datum:
        if not self.program.is_nir:
            raise DebugError("Only NIR has $scratch. In OpenCL C, private memory goes by the names of its variables.")
        scratch = self.frames.find(activation, SCRATCH_VARIABLE)
        if scratch is None:
            raise DebugError("The binary does not say where $scratch is. Debug the NIR file, or compile it with -g.")
        if not scratch.type.size:
            raise DebugError("The kernel has no scratch memory.")
        return scratch


def _type_of(dtype: np.dtype[Any]) -> Type:
    if dtype.kind == "b":
        return TYPES["bool"]
    if dtype.subdtype:
        element, shape = dtype.subdtype
        type = _type_of(element)
        for count in reversed(shape):
            type = ArrayType(type, count)
        return type
    if dtype.fields is not None:
        members = (Member(name, _type_of(field), offset) for name, (field, offset, *_) in dtype.fields.items())
        return StructType("record", dtype.itemsize, tuple(members))
    return TYPES.get(dtype.name) or ArrayType(BaseType("uint8", 1, Encoding.UNSIGNED), dtype.itemsize)
