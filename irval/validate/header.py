"""The header: possible subgroup sizes. An unknown stage or key may be a later Mesa's, so it is only a warning."""

from __future__ import annotations

from irval.validate.derefs import is_power_of_two
from irval.validate.state import State, validate_assert, validate_warn

STAGES = frozenset(
    """
    vertex tess_ctrl tess_eval geometry fragment compute task mesh kernel
    raygen any_hit closest_hit miss intersection callable
    """.split()  # noqa: SIM905
)
_KEYS = frozenset(
    """
    active_stream_mask advanced_blend_modes api_subgroup_size api_subgroup_size_draw_uniform bit_sizes_float
    bit_sizes_int blit_sgprs_amd ccw clip_distance_array_size color0_centroid color0_interp color0_sample
    color1_centroid color1_interp color1_sample color_is_dual_source constants cull_distance_array_size depth_layout
    derivative_group divergence_analysis_run double_inputs dual_slot_inputs early_fragment_tests
    first_ubo_is_default_ubo float_controls_execution_mode flrp_lowered has_transform_feedback_varyings image_buffers
    images_used inlinable_uniform_dw_offsets inner_coverage input_primitive inputs inputs_read inputs_read_16bit
    inputs_read_indirectly inputs_read_indirectly_16bit internal invocations io_lowered known_interpolation_qualifiers
    label linear_varyings local_size max_primitives_out max_subgroup_size max_vertices_out min_subgroup_size
    ms_cross_invocation_output_access msaa_images name needs_all_helper_invocations needs_coarse_quad_helper_invocations
    needs_edge_flag needs_full_quad_helper_invocations needs_quad_helper_invocations next_stage num_abos num_images
    num_inlinable_uniforms num_ssbos num_textures num_ubos nv origin_upper_left output_primitive outputs
    outputs_accessed_indirectly outputs_accessed_indirectly_16bit outputs_read outputs_read_16bit
    outputs_read_indirectly outputs_read_indirectly_16bit outputs_written outputs_written_16bit
    outputs_written_indirectly outputs_written_indirectly_16bit patch_inputs_read patch_inputs_read_indirectly
    patch_outputs_accessed_indirectly patch_outputs_read patch_outputs_read_indirectly patch_outputs_written
    patch_outputs_written_indirectly per_primitive_inputs per_primitive_outputs per_view_outputs perspective_varyings
    pixel_center_integer pixel_interlock_ordered pixel_interlock_unordered point_mode post_depth_coverage prev_stage
    primitive_mode primitive_type printfs ptr_size ray_queries require_full_quads sample_interlock_ordered
    sample_interlock_unordered samplers_used scratch separate_shader shared shared_size source_blake3 source_sha1
    spacing stage subgroup_size system_values_read task_payload_size tcs_cross_invocation_inputs_read
    tcs_cross_invocation_outputs_read tcs_same_invocation_inputs_read tcs_vertices_out textures_used
    textures_used_by_txf ubos uniforms untyped_color_outputs user_data_components_amd uses_demote uses_discard
    uses_end_primitive uses_fbfetch_output uses_fddx_fddy uses_resource_info_query uses_sample_qualifier
    uses_sample_shading uses_texture_gather uses_wide_subgroup_intrinsics vertices_in vertices_out window_space_position
    workgroup_size workgroup_size_hint writes_memory xfb_stride
    """.split()  # noqa: SIM905
)
_KEYS_THAT_MATTER = ("workgroup_size", "shared_size", "scratch", "subgroup_size", "float_controls_execution_mode")
_LIKE_A_KEY = 0.85
_LARGEST_SUBGROUP = 128


def check_header(state: State) -> None:
    shader = state.shader
    known = shader.stage is None or shader.stage in STAGES
    validate_warn(state, known, "unknown-stage", "`{}` is not a known stage", shader.stage)
    lines = {} if shader.source is None else shader.source.header_lines
    for key in [key for key in shader.info.data if key not in _KEYS]:
        known = key.replace(" ", "_").replace("-", "_") in _KEYS
        if not known:
            _report_key(state, key, lines.get(key))
    _check_subgroup_sizes(state, lines)


def _report_key(state: State, key: str, line: int | None) -> None:
    """A slip in a key that changes how the shader runs is no later Mesa's key."""
    from difflib import get_close_matches  # Only a dump with an unknown key pays for loading it.

    near = [each for each in _KEYS_THAT_MATTER if abs(len(each) - len(key)) <= 1]
    if meant := get_close_matches(key, near, n=1, cutoff=_LIKE_A_KEY):
        validate_assert(state, False, "syntax", "`{}` is not a header key; did you mean `{}`?", key, *meant, at=line)
    else:
        validate_warn(state, False, "unknown-header-key", "`{}` is not a known header key", key, at=line)


def _check_subgroup_sizes(state: State, lines: dict[str, int]) -> None:
    """Each is a power of two, and no less than the one before it."""
    rule, previous_key, previous = "subgroup-size", "", 0
    for key in ("min_subgroup_size", "max_subgroup_size", "api_subgroup_size"):
        size, of_api = state.shader.info.number(key), key == "api_subgroup_size"
        if size is None or (of_api and size == 0):
            continue
        possible = is_power_of_two(size) and (of_api or size <= _LARGEST_SUBGROUP)
        message = "{} is {}, which is not a power of two" + ("" if of_api else f" up to {_LARGEST_SUBGROUP}")
        if validate_assert(state, possible, rule, message, key, size, at=lines.get(key)):
            message = "{} is {}, which is below the {} of {}"
            validate_assert(
                state, size >= previous, rule, message, key, size, previous_key, previous, at=lines.get(key)
            )
            previous_key, previous = key, size
