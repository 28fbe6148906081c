"""Telling which passes were running when a dump was printed, since a pass can run others inside itself.

Mesa prints a pass's name as it starts, and its dump as it ends. So the name just above a dump may be that of an inner
pass which did nothing, and an inner pass's dump also shows whatever the outer one has done so far.
"""

from __future__ import annotations

from irval.ir import Source
from irval.read.log.labels import FINISHED, pass_lines

OUTER = "the pass that ran it"
"""Stands for an outer pass until it finishes. Before that, a log does not tell it from those that did nothing."""

_CLEAN_UP = "nir_copy_prop nir_opt_algebraic nir_opt_constant_folding nir_opt_cse nir_opt_dce nir_opt_dead_cf"
_CALLBACKS = "nir_shader_instructions_pass nir_shader_intrinsics_pass"
# Before 26.1 nothing in a log marks the end of a pass. These passes of Mesa 22.3 and 25.0 run others.
_INNER_PASSES = {
    "ac_nir_lower_hs_outputs_to_mem": "nir_lower_alu_to_scalar nir_lower_phis_to_scalar nir_lower_vars_to_ssa "
    "nir_remove_dead_variables",
    "ac_nir_lower_ngg_nogs": "nir_opt_dce nir_opt_dead_cf nir_opt_undef",
    "ac_nir_lower_ps_early": "nir_lower_vars_to_ssa",
    "ac_nir_lower_ps_late": "nir_lower_vars_to_ssa",
    "agx_nir_lower_address": f"{_CALLBACKS} agx_nir_cleanup_amul agx_nir_fuse_lea agx_nir_lower_lea "
    "nir_opt_constant_folding nir_opt_dce",
    "agx_nir_lower_frag_sidefx": "nir_lower_helper_writes",
    "agx_nir_lower_fs_output_to_epilog": "nir_lower_vars_to_ssa nir_opt_dce",
    "agx_nir_lower_gs": f"{_CLEAN_UP} {_CALLBACKS} nir_io_add_const_offset_to_base nir_io_add_intrinsic_xfb_info "
    "nir_lower_gs_intrinsics nir_lower_idiv nir_lower_io_to_scalar nir_lower_var_copies nir_lower_vars_to_ssa "
    "nir_lower_variable_initializers nir_opt_loop_unroll nir_opt_move nir_opt_sink nir_remove_dead_variables",
    "agx_nir_lower_texture": f"{_CALLBACKS} nir_legalize_16bit_sampler_srcs nir_lower_image_atomics_to_global "
    "nir_opt_constant_folding",
    "agx_nir_lower_texture_early": f"{_CALLBACKS} nir_lower_tex",
    "agx_nir_lower_uvs": f"{_CALLBACKS} nir_lower_io_to_scalar",
    "brw_nir_lower_intersection_shader": "nir_opt_dce",
    "d3d12_lower_triangle_strip": "nir_lower_var_copies",
    "decompose_attribs": "nir_remove_dead_variables",
    "etna_nir_lower_texture": f"{_CALLBACKS} nir_lower_tex nir_lower_tex_shadow",
    "gl_nir_lower_blend_equation_advanced": "nir_opt_dead_write_vars nir_split_var_copies",
    "ir3_nir_lower_tess_eval": "nir_lower_tess_coord_z",
    "lower_bindless": "nir_remove_dead_variables",
    "lvp_nir_lower_ray_queries": f"{_CLEAN_UP} nir_lower_global_vars_to_local nir_lower_vars_to_ssa",
    "nak_nir_lower_fs_inputs": _CALLBACKS,
    "nir_legacy_trivialize": "nir_opt_dce nir_trivialize_registers",
    "nir_lower_scratch_to_var": f"{_CLEAN_UP} nir_lower_mem_access_bit_sizes nir_lower_vars_to_ssa",
    "nir_lower_shader_calls": f"{_CLEAN_UP} move_system_values_to_top nir_lower_stack_to_scratch "
    "nir_opt_load_store_vectorize nir_opt_remove_phis nir_opt_remove_respills nir_opt_sort_and_pack_stack "
    "nir_opt_stack_loads nir_opt_trim_stack_values nir_split_stack_components spill_ssa_defs_and_lower_shader_calls "
    "wrap_instrs",
    "nir_lower_task_shader": "nir_lower_nv_task_count nir_lower_returns nir_lower_task_intrins nir_opt_dce "
    "nir_opt_dead_cf",
    "nir_opt_non_uniform_access": "nir_convert_to_lcssa nir_opt_remove_phis",
    "panfrost_nir_lower_sysvals": "nir_copy_prop nir_opt_constant_folding nir_opt_dce",
    "strip_side_effects_from_rast": f"{_CALLBACKS} nir_opt_dce nir_opt_dead_cf",
    "unbreak_bos": "nir_remove_dead_variables",
}


class Nesting:
    """Follows the names of the passes in a log."""

    def __init__(self) -> None:
        self._started: dict[str, int] = {}
        """For each pass, the line of the first dump after it last started."""
        self._maybe_running: list[str] = []
        """Passes that are known to run others, and that have been followed by none but those."""
        self._inside_since: int | None = None
        """The line of the first dump of an inner pass whose outer one has not finished, if Mesa has marked one."""
        self.start_of_finished: int | None = None
        """If the latest dump ends an outer pass, the line of the first dump that was printed while that pass ran."""

    def follow(self, source: Source) -> None:
        self._follow_names(source)
        self.start_of_finished = None
        if _ends_innermost_pass(source):
            self._inside_since = self._inside_since or source.line
        elif _finished(source):
            self.start_of_finished = self._started.pop(source.label or "", self._inside_since)
            self._inside_since = None
        elif not source.mesa_failed:  # Mesa reports a failure before it would print the mark.
            self._inside_since = None

    def _follow_names(self, source: Source) -> None:
        for name in pass_lines(source.above):
            if name.endswith(FINISHED):
                self._maybe_running.clear()  # This Mesa marks the ends, so nothing need be guessed.
                continue
            self._started[name] = source.line
            self._maybe_running = [outer for outer in self._maybe_running if name in _INNER_PASSES[outer].split()]
            if name in _INNER_PASSES:
                self._maybe_running.append(name)

    def maybe_running(self, source: Source) -> list[str]:
        """The outer passes that may not have ended before the dump that was followed last."""
        if self._inside_since is not None:
            return [OUTER]
        if _finished(source):
            return []
        return [outer for outer in self._maybe_running if outer != source.label]


def _ends_innermost_pass(source: Source) -> bool:
    """A pass that ran no other is marked as finished only because it ran inside one."""
    started = (line for line in reversed(source.above[:-1]) if line == source.label or pass_lines([line]))
    return _finished(source) and next(started, None) == source.label


def _finished(source: Source) -> bool:
    return f"{source.label}{FINISHED}" in source.above[-1:]
