"""The variable modes, and the families of them that rules speak of."""

GENERIC = frozenset({"shader_temp", "function_temp", "shared", "global"})
READ_ONLY = frozenset({"shader_in", "uniform", "system", "constant", "ubo"})
NEVER_IN_PHIS = frozenset({"shader_in", "shader_out", "uniform"})
VECTOR_INDEXABLE = GENERIC | {"ubo", "ssbo", "push_const", "task_payload", "shader_out", "system"}

_HIT = ("any_hit", "closest_hit", "intersection")
STAGES_OF = {
    "shader_call_data": (*_HIT, "miss", "callable"),
    "ray_hit_attrib": _HIT,
    "task_payload": ("task", "mesh"),
    "node_payload": ("compute",),
    "node_payload_in": ("compute",),
}
"""The modes that only some stages have."""

HEAP_CONTENTS = {"resource_heap": ("image", "uniform", "ubo", "ssbo"), "sampler_heap": ("uniform",)}
"""The modes to which a pointer into each descriptor heap may be cast."""

_PIXEL_LOCAL = ("pixel_local", "pixel_local_in", "pixel_local_out")
KNOWN = VECTOR_INDEXABLE | READ_ONLY | {"image", *STAGES_OF, *HEAP_CONTENTS, *_PIXEL_LOCAL}
