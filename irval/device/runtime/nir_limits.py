"""Refusing a launch that a kernel from NIR would misread with no fault."""

from collections.abc import Mapping

from irval.backend_gen.binary.model import NirInterface
from irval.launch.model import Launch
from irval.text import plural


def require_within_limits(interface: NirInterface, launch: Launch) -> None:
    bound: dict[str, Mapping[int, object]] = {"ssbo": launch.ssbo, "ubo": launch.ubo, "image": launch.image}
    for kind in sorted({surface.kind for surface in interface.surfaces if surface.optional}):
        reached = {surface.binding for surface in interface.surfaces if surface.kind == kind}
        if beyond := bound[kind].keys() - reached:
            problem = "is past the bindings that the kernel's computed index can reach"
            raise launch.error(f"{kind}.{min(beyond)}", f"{problem}; give its header `num_{kind}s: {max(beyond) + 1}`")
    for push in interface.pushes:
        ubo = launch.ubo.get(push.binding) if push.kind == "ubo_range" else None
        if ubo is not None and ubo.array.nbytes < push.start + push.size:
            problem = f"has {plural(ubo.array.nbytes, 'byte')}, but the kernel reads {push.size} at offset {push.start}"
            raise launch.error(f"ubo.{push.binding}", problem)
