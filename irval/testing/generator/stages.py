"""What vertex and fragment shaders have beyond a compute shader's code: inputs, outputs, textures and discards."""

from __future__ import annotations

import numpy as np
from attrs import evolve

from irval.ir import Def, Shader, Tex, TexSrc, Type, Variable
from irval.ir.builder import new_function
from irval.ir.index_values import AluType
from irval.launch.model import Launch
from irval.testing.generator.arithmetic import coin
from irval.testing.generator.inputs import COARSE_FLOATS
from irval.testing.generator.writer import Value, Writer

INVOCATIONS = 16
_OF_WORK_GROUPS = frozenset({"shared", "barriers", "subgroups"})
LACKS = {"compute": frozenset({"textures"}), "vertex": _OF_WORK_GROUPS, "fragment": _OF_WORK_GROUPS}
"""The features that each stage goes without. Compute shaders must compile for Gen, which has no textures here."""

# The first input is the invocation's number, by which it finds its own memory.
_INPUTS = {"index": "uint", "colour": "vec4", "place": "vec2", "flags": "uvec2"}
_OUTPUTS = {"first": "vec4", "second": "vec4", "counts": "uvec2"}
_INPUT_SLOTS = {"vertex": "VERT_ATTRIB_GENERIC", "fragment": "VARYING_SLOT_VAR"}
_OUTPUT_SLOTS = {
    "vertex": ("VARYING_SLOT_POS", "VARYING_SLOT_VAR0", "VARYING_SLOT_VAR1"),
    "fragment": ("FRAG_RESULT_DATA0", "FRAG_RESULT_DATA1", "FRAG_RESULT_DATA2"),
}


def declare(stage: str) -> Shader:
    """A shader with its inputs and outputs, and an empty `main`."""
    shader = Shader(stage)
    inputs = [f"{_INPUT_SLOTS[stage]}{number}" for number in range(len(_INPUTS))]
    for mode, types, slots in (("shader_in", _INPUTS, inputs), ("shader_out", _OUTPUTS, _OUTPUT_SLOTS[stage])):
        for number, ((name, type_name), slot) in enumerate(zip(types.items(), slots, strict=True)):
            type = Type.named(type_name)
            location = f"{slot}.{'xyzw'[: type.components]}"
            variable = Variable(name, type, mode, location=location, driver_location=number, binding=0)
            if slot.startswith("VARYING") and type.base != "float":
                variable.interpolation = "INTERP_MODE_FLAT"
            shader.variables.append(variable)
    new_function(shader, "main", entrypoint=True)
    return shader


def with_inputs(launch: Launch, seed: int) -> Launch:
    random = np.random.default_rng(seed)
    floats = np.array(COARSE_FLOATS, np.float32)
    inputs = {
        "index": np.arange(INVOCATIONS, dtype=np.uint32),
        "colour": random.choice(floats, (INVOCATIONS, 4)),
        "place": random.choice(floats, (INVOCATIONS, 2)),
        "flags": random.integers(8, size=(INVOCATIONS, 2), dtype=np.uint32),
    }
    return evolve(launch, invocations=INVOCATIONS, inputs=inputs)


def _variables(writer: Writer, mode: str) -> list[Variable]:
    return [variable for variable in writer.shader.variables if variable.mode == mode]


def fill_outputs(writer: Writer) -> None:
    """Give every output a first value, so that none stays undefined."""
    for variable in _variables(writer, "shader_out"):
        writer.builder.store(variable, 1)


def read_input(writer: Writer) -> None:
    variable = writer.choices.one_of(_variables(writer, "shader_in"))
    is_float = variable.type.base == "float"
    if not is_float or "floats" in writer.features:
        writer.add(writer.builder.load(variable), "float" if is_float else "int", coarse=True)


def write_output(writer: Writer) -> None:
    variable = writer.choices.one_of(_variables(writer, "shader_out"))
    is_float, width = variable.type.base == "float", variable.type.components
    if not is_float or "floats" in writer.features:
        value = writer.pick("float" if is_float else "int", 32)
        writer.store_result(value)  # A later store to the output may hide this one.
        data = writer.comparable(Value(writer.read_def(value, width), value.base))
        writer.builder.store(variable, data, write_mask=writer.write_mask(width))


def discard(writer: Writer) -> None:
    """End about a quarter of the fragments."""
    if writer.current is writer.main and writer.depth == 0:
        test = writer.builder.iand(coin(writer), coin(writer))
        writer.store_unused()
        writer.builder.effect("terminate_if", test)
        writer.current.diverged = True


def sample(writer: Writer) -> None:
    """A texture instruction. One that takes derivatives comes only where every fragment is present."""
    b, choices = writer.builder, writer.choices
    is_whole = writer.shader.stage == "fragment" and writer.current is writer.main and writer.current.all_present
    op = choices.one_of(("txl", "txf", "txs", *("tex", "tex", "txb") * is_whole))

    def floats(width: int) -> Def:
        return b.fmin(b.fmax(writer.read(writer.pick("float", 32), width), -4.0), 4.0)

    def integers(width: int) -> Def:
        return b.iand(writer.read(writer.pick("int", 32), width), 3)

    numbers = integers if op in ("txf", "txs") else floats
    srcs = [] if op == "txs" else [TexSrc(numbers(2), kind="coord")]
    if op != "tex":
        srcs.append(TexSrc(numbers(1), kind="bias" if op == "txb" else "lod"))
    if op != "txs" and choices.chance(0.3):
        srcs.append(TexSrc(b.const([choices.below(5) - 2, choices.below(5) - 2]), kind="offset"))
    units = dict.fromkeys(("texture",) if numbers is integers else ("texture", "sampler"), choices.below(2))
    if op == "txs":
        writer.add(b.insert(Tex(Def(32, 2), srcs, op, AluType("int", 32), units)).dest, "int")
    else:
        writer.add(b.insert(Tex(Def(32, 4), srcs, op, AluType("float", 32), units)).dest, "float")
