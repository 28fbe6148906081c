"""Lowered inputs and outputs: a stored output has its stated type, a consumer, and flags that suit the stage."""

from __future__ import annotations

import re

from irval.ir import Intrinsic
from irval.ir.indices import int_index, io_index, mask_channels, type_index, xfb_index
from irval.validate.header import STAGES
from irval.validate.state import IntrinsicChecks, State, validate_assert
from irval.validate.versions import REFERENCE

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
    least = 16 if stage in STAGES and stage != "fragment" and state.version == REFERENCE else 8
    if not size:
        return
    message = "an output has at least {0} bits in this stage, but {1:at} has {1:bits}"
    rule = "io-output-narrow" if size >= 8 else "memory-bit-size"
    if validate_assert(state, size >= least, rule, message, least, src, at=src):
        stated = type_index(instr, "src_type")
        fits = stated is None or stated.bit_size == size
        message = "src_type={0}, but {1:at} has {1:bits}"
        validate_assert(state, fits, "io-output-type", message, stated, src, at=src)


def check_stored_semantics(state: State, instr: Intrinsic) -> None:
    """For any intrinsic with I/O semantics and no result."""
    semantics = io_index(instr)
    flags, stage = semantics.flags, state.shader.stage
    captured = _captured_components(state, instr)
    if "no_validate" in flags:
        return
    for flag in _INPUT_FLAGS:
        validate_assert(state, flag not in flags, "io-flag-stage", "`{}` is for input loads, not for stores", flag)
    if stage not in STAGES:
        return
    for flag in _FRAGMENT_FLAGS:
        message = "`{}` is for fragment shaders, not {} shaders"
        validate_assert(state, flag not in flags or stage == "fragment", "io-flag-stage", message, flag, stage)
    if stage == "tess_ctrl" or not ("no_varying" in flags or "no_sysval_output" in flags):
        return
    slot = semantics.location
    to_shader = "no_varying" not in flags and slot.removeprefix("VARYING_SLOT_") not in _SYSTEM_ONLY
    to_hardware = "no_sysval_output" not in flags and not re.match(_VARYING_ONLY, slot)
    first, mask = int_index(instr, "component"), int_index(instr, "write_mask", _WHOLE_SLOT_MASK)
    written = {first + channel for channel in mask_channels(mask)}
    message = "nothing reads this store to {}: not the next stage, fixed-function hardware or transform feedback"
    validate_assert(state, to_shader or to_hardware or written & captured, "io-output-unused", message, slot)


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
}
