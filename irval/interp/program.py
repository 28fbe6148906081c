"""A shader made ready to run, with a list of what it needs of a launch."""

from __future__ import annotations

import copy
import re
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from irval.interp.alu import OPCODES, fold
from irval.interp.alu.bits import BIT_SIZES
from irval.interp.descriptors import descriptor_index, is_descriptor
from irval.interp.faults import unsupported
from irval.interp.io_slots import INPUT_LOADS, SLOT_WORDS, slot_dtype, slot_name, slot_offsets
from irval.interp.operands import source
from irval.interp.schedule import Schedule
from irval.interp.variable_data import Leaf, number_leaves, size_of
from irval.ir import Alu, Block, Const, Def, Deref, Function, Instr, Intrinsic, Shader, Src, Tex, Type, Variable, ops
from irval.ir.accesses import Alignment, alignment_of
from irval.ir.float_controls import float_controls
from irval.ir.indices import name_index, type_index
from irval.ir.layout import HANDLE_BYTES, Layout, LayoutError, Layouts
from irval.ir.ops.records import Memory
from irval.ir.poison import guarded_loads
from irval.ir.respell import in_current_nir
from irval.ir.understood import descriptor_uses, not_understood
from irval.launch.faults import FaultKind, Trap
from irval.launch.model import IMAGE_FORMATS, Launch

EXPLICIT_MODES = frozenset(("ssbo", "ubo", "global", "constant", "push_const", "generic"))
"""The launch supplies the bytes of these, so their layout is not ours to choose."""
_LOADED_AS = {"vertices_in": "patch_vertices_in", "global_group_size": "global_size"}
_FOLD_DEPTH = 6
_MAX_IMAGES_PER_VARIABLE = 64
_BLOB_KEYS = {"push_constant": "push_constants", "constant": "constants"}
"""The key of a launch that gives each of these kinds of memory."""
_GLSL_SUFFIXES = {"float": "f", "uint": "ui", "sint": "i", "unorm": "", "snorm": "_snorm"}


class NamedInput(NamedTuple):
    """An array that a launch gives by name. For an input, `shape` is that of one invocation's row."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    line: int
    required: bool = True
    is_slot: bool = False
    """Whether it is four untyped words of lowered I/O, of which a launch may give fewer."""


class Program:
    """A shader in current NIR, and what one walk over its instructions shows. Many runs can share it."""

    def __init__(self, shader: Shader) -> None:
        shader = in_current_nir(shader)
        self.shader = shader
        self.controls = float_controls(shader)
        self._layouts = Layouts(shader)
        self.roots: dict[Def, Variable] = {}
        """The variable that a deref leads into, where its chain shows it."""
        self.bindings: dict[tuple[str, int], int] = {}
        """For each binding that the shader names by a constant, such as `("ssbo", 0)`, the first line that does."""
        self.dynamic: set[str] = set()
        """The kinds of binding, such as `ssbo`, for which the shader computes an index as it runs."""
        self.blobs: dict[str, int] = {}
        """For `push_constants` and `constants`, if the shader reads them, the first line that does."""
        self.image_formats: dict[int, str] = {}
        """Each image's format, as a launch names it. Where the shader gives none, the base type of the texels."""
        self.inputs: dict[str, NamedInput] = {}
        self.uniforms: dict[str, NamedInput] = {}
        self.system_values: dict[str, Def] = {}
        self.operations: set[str] = set()
        """The names of the intrinsics that the shader has."""
        self.variables: dict[Variable, int] = {}
        """The variables that the shader reaches, each with the first line that does."""
        self.value_bytes = 0
        """Roughly what one lane's SSA values take."""
        self.has_textures = False
        self.follows_pointers = False
        """Whether the shader reaches memory by an address that it computes or loads."""
        self.buffer_structs: list[Type] = []
        """The structs in memory that the launch fills, whose layout the text does not show."""
        self.not_understood = dict(not_understood(shader))
        """Why each of these instructions has no known meaning."""
        self.prepared: dict[Block, Any] = {}
        """The executor's code for each block that some run has reached."""
        self._sizes: dict[Variable, int] = {}
        self._leaves: dict[Variable, list[Leaf]] = {}
        self._schedules: dict[Function, Schedule] = {}
        self._alignments: dict[Intrinsic, Alignment] = {}

        for function in shader.impls:
            for instr in function.instructions():
                self._note(instr)
        for variable, line in self.variables.items():
            with suppress(Trap):  # It traps again if the variable is ever reached.
                self._note_variable(variable, line)

    @cached_property
    def guarded(self) -> set[Instr]:
        """The loads that Mesa may have moved ahead of their bounds test: see `speculation`."""
        return guarded_loads(self.shader)

    @cached_property
    def _refusals(self) -> dict[Instr, str]:
        return self.not_understood | dict(descriptor_uses(self.shader))

    def require_understood(self, launch: Launch) -> None:
        """Only a made-up launch can stand in for what irval does not know."""
        if not launch.is_made_up:
            for instr, problem in self._refusals.items():
                raise unsupported(problem, self.shader, instr)

    def laid_out_with(self, other: Program) -> Program:
        """This program, with the structs in its buffers laid out as they are in `other.laid_out_with(self)`."""
        if not (self.buffer_structs and other.buffer_structs):
            return self
        twin = copy.copy(self)
        twin._layouts = Layouts(self.shader, other.shader)
        twin.prepared, twin._sizes, twin._leaves = {}, {}, {}
        return twin

    def alignment(self, access: Intrinsic) -> Alignment:
        if access not in self._alignments:
            self._alignments[access] = alignment_of(access)
        return self._alignments[access]

    def layout(self, of: Variable | Deref) -> Layout:
        """The layout of the memory that holds a variable, or that a deref points into."""
        layout = self._layouts.of(of.mode) if isinstance(of, Variable) else self._layouts.of(*of.modes)
        try:
            layout.size(of.type)  # Once this has worked, no question about the type or its parts can fail.
        except LayoutError as error:
            raise Trap(FaultKind.LIMIT, str(error)) from None
        return layout

    def size_of(self, variable: Variable) -> int:
        if variable not in self._sizes:
            self._sizes[variable] = size_of(self.layout(variable), variable.type, variable.name)
        return self._sizes[variable]

    def leaves(self, variable: Variable) -> list[Leaf]:
        if variable not in self._leaves:
            self._leaves[variable] = number_leaves(self.layout(variable), variable)
        return self._leaves[variable]

    def schedule(self, function: Function) -> Schedule:
        if function not in self._schedules:
            self._schedules[function] = Schedule(function)
        return self._schedules[function]

    def accesses(self, memory: Memory) -> bool:
        """Whether some intrinsic reaches this kind of memory, other than through a deref."""
        return any(ops.intrinsic(op).memory == memory for op in self.operations)

    def _note(self, instr: Instr) -> None:
        dest = instr.dest
        if dest is not None:
            if dest.bit_size not in BIT_SIZES or not dest.num_components:
                raise unsupported("the text gives this value no size that can be run", self.shader, instr)
            self.value_bytes += dest.num_components * 4
        if instr in self.not_understood:
            return
        if isinstance(instr, Intrinsic):
            self._note_intrinsic(instr)
        elif isinstance(instr, Deref):
            self._note_deref(instr)
        elif isinstance(instr, Tex):
            self.has_textures = True

    def _note_deref(self, instr: Deref) -> None:
        parent = instr.parent
        if instr.var is not None:
            self.roots[instr.dest] = instr.var
        elif parent is not None and parent.dest in self.roots:
            self.roots[instr.dest] = self.roots[parent.dest]
        root = self.roots.get(instr.dest)
        is_explicit = root.mode == "ssbo" if root else not EXPLICIT_MODES.isdisjoint(instr.modes)
        if is_explicit and instr.type.without_array.kind == "struct":
            self.buffer_structs.append(instr.type.without_array)
        if is_explicit and parent is None and root is None:
            self._note_pointer(instr)
        # Lowering leaves chains behind that nothing reads.
        if root is not None and any(not isinstance(use.user, Deref) for use in instr.dest.uses):
            self.variables.setdefault(root, instr.line)

    def _note_pointer(self, cast: Deref) -> None:
        if key := described_memory(cast):
            self.dynamic.add(key)
        else:
            self.follows_pointers = True

    def _note_intrinsic(self, instr: Intrinsic) -> None:
        record = ops.intrinsic(instr.op)
        self.operations.add(instr.op)
        self.follows_pointers |= record.memory == "global"
        if record.memory and "buffer" in record.roles:
            self._note_binding(record.memory, source(instr, "buffer"), instr.line)
        elif "image" in record.roles:
            self._note_image(instr)
        elif record.memory == "uniform":
            self.bindings.setdefault(("ubo", 0), instr.line)
        elif record.memory in _BLOB_KEYS:
            self.blobs.setdefault(_BLOB_KEYS[record.memory], instr.line)
        elif instr.op in INPUT_LOADS:
            self._note_input(instr)
        elif instr.dest is not None and is_system_value(instr):
            self.system_values[instr.op.removeprefix("load_")] = instr.dest

    def _note_image(self, instr: Intrinsic) -> None:
        index = self._note_binding("image", source(instr, "image"), instr.line)
        if index is not None:
            texel = type_index(instr, "dest_type") or type_index(instr, "src_type")
            declared = glsl_format(name_index(instr, "format"))
            self.image_formats.setdefault(index, declared or (texel.base if texel else "uint"))

    def _note_binding(self, key: str, src: Src, line: int) -> int | None:
        """Gives the index of the binding, if it is a constant."""
        known = _constant_descriptor(src.value) if is_descriptor(src.value) else constant_index(src.value)
        if known is None:
            self.dynamic.add(key)
            return None
        self.bindings.setdefault((key, known), line)
        return known

    def _note_input(self, instr: Intrinsic) -> None:
        for offset in slot_offsets(instr, constant_index(source(instr, "offset").value)):
            needed = NamedInput(slot_dtype(instr, "dest_type"), (SLOT_WORDS,), instr.line, is_slot=True)
            self.inputs.setdefault(slot_name(instr, offset), needed)

    def _note_variable(self, variable: Variable, line: int) -> None:
        element = variable.type.without_array
        if element.kind == "image":
            count = self.size_of(variable) // HANDLE_BYTES
            first = variable.driver_location or 0
            for index in range(first, first + min(count, _MAX_IMAGES_PER_VARIABLE)):
                self.bindings.setdefault(("image", index), line)
                self.image_formats[index] = glsl_format(variable.image_format) or element.base
        elif variable.mode == "ssbo":
            self.bindings.setdefault(("ssbo", variable.binding or 0), line)
        elif variable.mode == "system":
            name = system_value_name(variable)
            self.system_values[name] = Def(variable.type.bit_size, variable.type.components)
        elif variable.mode in ("shader_in", "uniform", "ubo", "push_const"):
            needs = self.inputs if variable.mode == "shader_in" else self.uniforms
            for leaf in self.leaves(variable):
                required = variable.initializer is None
                needs[variable.name + leaf.suffix] = NamedInput(leaf.dtype, leaf.offsets.shape, line, required)


def is_system_value(instr: Intrinsic) -> bool:
    """Whether an intrinsic is a load that needs nothing to say what it loads, such as `load_instance_id`."""
    return instr.op.startswith("load_") and not instr.srcs and not instr.indices


def described_memory(cast: Deref) -> str | None:
    """`ssbo` or `ubo`, if a cast makes a pointer from the descriptor of such a buffer."""
    is_described = cast.kind == "cast" and isinstance(cast.srcs[0].value.instr, Intrinsic | Const)
    return cast.modes[0] if is_described and cast.modes in (("ssbo",), ("ubo",)) else None


def _constant_descriptor(value: Def) -> int | None:
    components = [constant_index(value, channel) for channel in range(value.num_components)]
    known = [component for component in components if component is not None]
    return descriptor_index(known) if len(known) == len(components) else None


def system_value_name(variable: Variable) -> str:
    """The current name of the system value in a variable, such as `workgroup_id`."""
    name = (variable.location or variable.name).removeprefix("SYSTEM_VALUE_").lower()
    name = _LOADED_AS.get(name, name)
    return ops.intrinsic(f"load_{name}").current_name.removeprefix("load_")


def glsl_format(printed: str) -> str | None:
    """`r8g8b8a8_unorm` is `rgba8`. None for a format that a launch cannot hold."""
    found = re.fullmatch(r"r(\d+)((?:[gba]\1)*)_([a-z]+)", printed)
    if not found:
        return None
    bits, others, kind = found.groups()
    if kind not in _GLSL_SUFFIXES:
        return None
    name = f"r{others.replace(bits, '')}{bits}{_GLSL_SUFFIXES[kind]}"
    return name if name in IMAGE_FORMATS else None


def constant_index(value: Def, channel: int = 0, depth: int = _FOLD_DEPTH) -> int | None:
    """One component of a value, if a few steps of folding give it.

    Mesa may leave a buffer's index as a sum of constants, or in a vector with the offset.
    """
    instr = value.instr
    if isinstance(instr, Const):
        return instr.values[channel]
    if not depth or not isinstance(instr, Alu) or instr.op not in OPCODES:
        return None
    if instr.op.startswith("vec"):
        return constant_index(instr.srcs[channel].value, instr.srcs[channel].channels(1)[0], depth - 1)
    signature = ops.alu(instr.op).signature
    if any(operand.components for operand in (signature.out, *signature.inputs)):
        return None
    if any(operand.base == "float" for operand in signature.inputs):  # The result may depend on float controls.
        return None
    operands = []
    for src in instr.srcs:
        known = constant_index(src.value, src.channels(value.num_components)[channel], depth - 1)
        if known is None:
            return None
        operands.append((src.value.bit_size, [known]))
    return fold(instr.op, operands, value.bit_size)[0]
