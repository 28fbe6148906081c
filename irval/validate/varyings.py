"""Lowered inputs and outputs: an access stays in its slot, has flags that suit it, and an output has a consumer."""

from __future__ import annotations

import re

from irval.ir import Const, Intrinsic, Phi
from irval.ir.indices import int_index, io_index, mask_channels, type_index, xfb_index
from irval.validate.header import STAGES
from irval.validate.state import IntrinsicChecks, State, validate_assert
from irval.validate.versions import REFERENCE, SUBGROUP_RANGE

# The slots that only fixed-function hardware reads.
_SYSTEM_ONLY = frozenset(
    {
        "PSIZ",
        "EDGE",
        "VIEWPORT_MASK",
        "BOUNDING_BOX0",
        "BOUNDING_BOX1",
        "TASK_COUNT",
        "CULL_PRIMITIVE",
        "FACE",
        "PRIMITIVE_SHADING_RATE",
    }
)
# The slots that are never system values.
_VARYING_ONLY = r"VARYING_SLOT_(VAR\d|PATCH|TEX\d|COL\d|BFC\d|FOGC|PNTC|PRIMITIVE_ID)|FRAG_RESULT_(?!DEPTH)"
_WHOLE_SLOT_MASK = 0b1111
_SLOT_COMPONENTS = 4
_INPUT_LOADS = (
    *("load_input", "load_per_vertex_input", "load_per_primitive_input"),
    *("load_interpolated_input", "load_input_vertex"),
)
_OUTPUTS = ("output", "per_vertex_output", "per_primitive_output", "per_view_output")
_OUTPUT_LOADS = tuple(f"load_{output}" for output in _OUTPUTS)
_OUTPUT_STORES = tuple(f"store_{output}" for output in _OUTPUTS)
_FRAGMENT_FLAGS = ("dualsrc", "fbfetch", "coherent")
_INPUT_FLAGS = ("high_dvec2", "explicit_strict")
_SMOOTH_MODES = ("INTERP_MODE_NONE", "INTERP_MODE_SMOOTH", "INTERP_MODE_NOPERSPECTIVE")
_REFUSED_MODES = ("INTERP_MODE_FLAT", "INTERP_MODE_EXPLICIT")


def _check_barycentric(state: State, instr: Intrinsic) -> None:
    mode = instr.indices.get("interp_mode")
    message = "{} is not interpolated, so it has no barycentrics; use {:or}"
    validate_assert(state, mode not in _REFUSED_MODES, "barycentric-interp-mode", message, mode, _SMOOTH_MODES)


def _check_output_value(state: State, instr: Intrinsic) -> None:
    src, stage = instr.srcs[0], state.shader.stage
    size = src.value.bit_size
    least = 16 if stage in STAGES and stage != "fragment" and state.mesa.is_reference else 8
    if not size:
        return
    message = "an output has at least {0} bits in this stage, but {1:at} has {1:bits}"
    rule = "io-output-narrow" if size >= 8 else "memory-bit-size"
    if validate_assert(state, size >= least, rule, message, least, src, at=src):
        stated = type_index(instr, "src_type")
        may_be_old = state.version < REFERENCE or (stage is None and not state.mesa.is_exact)
        unset = stated is None or (stated.base == "invalid" and may_be_old)  # Drivers once left it so.
        fits = unset or (stated is not None and stated.bit_size == size)
        message = "src_type={0}, but {1:at} has {1:bits}"
        validate_assert(state, fits, "io-output-type", message, stated, src, at=src)


def _check_slot(state: State, instr: Intrinsic) -> None:
    semantics = io_index(instr)
    if "no_validate" in semantics.flags:
        return
    value, first = instr.dest or instr.srcs[0].value, int_index(instr, "component")
    # RADV numbers the components of a slot's upper halves from 4.
    room = 2 * _SLOT_COMPONENTS if "high_16bits" in semantics.flags else _SLOT_COMPONENTS
    message = "{0:width} from component={1} would run past the end of the slot"
    validate_assert(state, first + value.num_components <= room, "io-slot-overflow", message, value, first)
    offset = instr.srcs[-1]
    if semantics.slots == 1 and offset.value.bit_size and not isinstance(offset.value.instr, Const | Phi):
        message = "with slots=1 the offset must be a constant, but {:at} is not one"
        validate_assert(state, False, "io-indirect-offset", message, offset, at=offset)


def _check_loaded_semantics(state: State, instr: Intrinsic) -> None:
    flags, stage, is_input = io_index(instr).flags, state.shader.stage, instr.op in _INPUT_LOADS
    if not flags or "no_validate" in flags:
        return

    def is_stage(wanted: str) -> bool:
        return stage == wanted or stage not in STAGES

    uses = {
        **dict.fromkeys(("no_varying", "no_sysval_output"), (not is_input, "outputs")),
        **dict.fromkeys(_FRAGMENT_FLAGS, (not is_input and is_stage("fragment"), "a fragment shader's outputs")),
        "high_dvec2": (is_input and is_stage("vertex"), "a vertex shader's inputs"),
        "explicit_strict": (instr.op == "load_input_vertex" and is_stage("fragment"), "@load_input_vertex"),
    }
    for flag in flags:
        suits, use = uses.get(flag, (True, ""))
        validate_assert(state, suits, "io-load-flag", "`{}` is only for {}", flag, use)
    if not is_input and not is_stage("tess_ctrl"):
        message = "this loads {}, whose flags say that no later stage or hardware reads it; only tess_ctrl may"
        validate_assert(state, _has_reader(instr), "io-load-flag", message, io_index(instr).location)


def _has_reader(instr: Intrinsic) -> bool:
    """Whether the next stage or fixed-function hardware reads the output."""
    semantics = io_index(instr)
    flags, slot = semantics.flags, semantics.location
    to_shader = "no_varying" not in flags and slot.removeprefix("VARYING_SLOT_") not in _SYSTEM_ONLY
    to_hardware = "no_sysval_output" not in flags and not re.match(_VARYING_ONLY, slot)
    return to_shader or to_hardware or not ("no_varying" in flags or "no_sysval_output" in flags)


def check_stored_semantics(state: State, instr: Intrinsic) -> None:
    """For any intrinsic with I/O semantics and no result."""
    semantics = io_index(instr)
    flags, stage = semantics.flags, state.shader.stage
    captured = _captured_components(state, instr)
    # Mesa 26 leaves a driver's own stores alone.
    drivers_own = state.mesa.newest >= SUBGROUP_RANGE and instr.op not in _OUTPUT_STORES
    if "no_validate" in flags or drivers_own:
        return
    for flag in _INPUT_FLAGS:
        validate_assert(state, flag not in flags, "io-flag-stage", "`{}` is for input loads, not for stores", flag)
    if stage not in STAGES:
        return
    for flag in _FRAGMENT_FLAGS:
        message = "`{}` is for fragment shaders, not {} shaders"
        validate_assert(state, flag not in flags or stage == "fragment", "io-flag-stage", message, flag, stage)
    if stage == "tess_ctrl" or _has_reader(instr):
        return
    first, mask = int_index(instr, "component"), int_index(instr, "write_mask", _WHOLE_SLOT_MASK)
    written = {first + channel for channel in mask_channels(mask)}
    message = "nothing reads this store to {}: not the next stage, fixed-function hardware or transform feedback"
    validate_assert(state, written & captured, "io-output-unused", message, semantics.location)


def _captured_components(state: State, instr: Intrinsic) -> set[int]:
    """Check that the transform feedback ranges are disjoint, and return where each starts."""
    starts: set[int] = set()
    covered: set[int] = set()
    for captured in xfb_index(instr):
        twice = sorted(covered.intersection(captured.components))
        validate_assert(state, not twice, "io-xfb-overlap", "two transform feedback ranges capture component {}", twice)
        starts.add(captured.first)
        covered.update(captured.components)
    return starts


INTRINSIC_CHECKS: IntrinsicChecks = {
    _check_barycentric: [f"load_barycentric_{at}" for at in ("pixel", "centroid", "sample", "at_offset", "at_sample")],
    _check_output_value: ["store_output", "store_per_vertex_output", "store_per_view_output"],
    _check_slot: _INPUT_LOADS + _OUTPUT_LOADS + _OUTPUT_STORES,
    _check_loaded_semantics: _INPUT_LOADS + _OUTPUT_LOADS,
}
