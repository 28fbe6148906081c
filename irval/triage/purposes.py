"""Passes of Mesa that change a shader's meaning on purpose, to follow API state or hardware that no dump shows.

Their steps are compared like any other. A difference of the kind that the pass is there to make is not blamed, and
the step counts as not compared.
"""

from __future__ import annotations

import re
from typing import NamedTuple


class Purpose(NamedTuple):
    what: str
    passes: str
    """A pattern for the end of their names. Drivers put their own prefix before it."""
    touches_memory: bool = True
    """False if only the stage's outputs may differ."""


_PURPOSES = (
    Purpose(
        "apply fixed-function state to the outputs",
        r"clamp_color_outputs|lower_(alpha_test|alpha_to_\w+|blend\w*|fog|fragcolor|logic_ops|color_outputs?)"
        r"|(lower|add|set_default|default)_point_size(_mov)?|lower_clip_(vs|gs|halfz|disable)"
        r"|lower_viewport_transform|passthrough_edgeflags|fix_edge_flags|lower_shading_rate_output"
        r"|lower_multiview|lower_ps_(early|late)|lower_(fs|fragment)_outputs?\w*",
        touches_memory=False,
    ),
    Purpose(
        "emulate rasterisation",
        r"lower_(clip_fs|bitmap|drawpixels|point_smooth|poly_line_smooth|polygon_stipple|pstipple_fs|aaline_fs"
        r"|aapoint_fs|helper_writes|is_helper_invocation|frag_sidefx|terminate_to_demote|discard_or_demote)",
    ),
    Purpose(
        "change what the inputs hold",
        r"lower_(two_sided_color|flatshade|color_flatshade_twoside|texcoord_replace(_late)?|wpos_(ytransform|center)"
        r"|pntc_ytransform|fragcoord_wtrans|frag_coord_z|single_sampled|sample_shading|patch_vertices\w*|builtin"
        r"|view_index_to_device_index|input_attachments|fb_read|[vf]s_inputs|vbo|attribute_workarounds)"
        r"|apply_attribute_workarounds|zero_inputs|inline_(uniforms|sysval)",
    ),
    Purpose(
        "apply the state of textures and images",
        r"apply_sampler_key|lower_(storage_image|tex_shadow|tex_src_plane|ycbcr_tex|atifs_samplers)"
        r"|remove_tex_shadow|clamp_shadow_comparison_value",
    ),
    Purpose(
        "lower the precision",
        r"lower_(mediump_\w+|int_to_float)|trig_workarounds",
    ),
    Purpose(
        "move resources to where the driver keeps them",
        r"(apply|lower)_pipeline_layout|lower_(descriptors|descriptor_heaps|resource|abi)",
    ),
)
_LINKING = re.compile(r"link|varyings|unused_io|kill_outputs|remove_point_size")
_LOWERING_IO = re.compile(r"_io(_|$)|input|output|system_values|sysvals")


def purpose_of(name: str) -> Purpose | None:
    return next((purpose for purpose in _PURPOSES if re.search(f"(?:^|_)(?:{purpose.passes})$", name)), None)


def is_linking(name: str) -> bool:
    """Whether a pass changes a shader by what another stage holds."""
    return _LINKING.search(name) is not None


def lowers_io(name: str) -> bool:
    """Whether a pass is there to change how a shader reads its inputs or writes its outputs."""
    return _LOWERING_IO.search(name) is not None
