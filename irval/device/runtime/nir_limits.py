"""Refusing a launch that a kernel from NIR would misread with no fault."""

from irval.backend_gen.binary.model import NirInterface
from irval.backend_gen.isa.targets import Target
from irval.launch.model import Launch
from irval.text import plural


def needed_bindings(interface: NirInterface, launch: Launch) -> dict[str, int]:
    """How many bindings of a kind the launch needs, where that is more than the kernel's computed index can reach."""
    needed: dict[str, int] = {}
    for kind in sorted({surface.kind for surface in interface.surfaces if surface.optional}):
        reached = {surface.binding for surface in interface.surfaces if surface.kind == kind}
        if beyond := launch.bindings[kind].keys() - reached:
            needed[kind] = max(beyond) + 1
    return needed


def require_within_limits(interface: NirInterface, launch: Launch) -> None:
    for kind, count in needed_bindings(interface, launch).items():
        problem = "is past the bindings that the kernel's computed index can reach"
        if count > Target.max_surfaces:
            raise launch.error(f"{kind}.{count - 1}", f"{problem}; a binding table holds {Target.max_surfaces}")
        raise launch.error(f"{kind}.{count - 1}", f"{problem}; compile it with `num_{kind}s: {count}` in its header")
    for push in interface.pushes:
        ubo = launch.ubo.get(push.binding) if push.kind == "ubo_range" else None
        if ubo is not None and ubo.array.nbytes < push.start + push.size:
            problem = f"has {plural(ubo.array.nbytes, 'byte')}, but the kernel reads {push.size} at offset {push.start}"
            raise launch.error(f"ubo.{push.binding}", problem)
