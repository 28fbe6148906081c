"""Copy propagation: through `mov`, `vecN`, phis with one value and casts that change nothing."""

from __future__ import annotations

from attrs import frozen

from irval.ir import Alu, Def, Deref, If, Instr, Phi, PhiSrc, ops
from irval.ir.builder import Builder
from irval.ir.rewrite import constant, replace
from irval.passes.base import InstrPass


@frozen
class CopyPropagation(InstrPass):
    """Make the users of a copy read the original, and remove the copy once none is left."""

    def rewrite(self, instr: Instr) -> bool:
        if isinstance(instr, Alu):
            return ops.alu(instr.op).kind == "move" and _propagate(instr)
        if isinstance(instr, Phi):
            return _remove_trivial_phi(instr)
        return isinstance(instr, Deref) and instr.kind == "cast" and _remove_trivial_cast(instr)


def _origins(copy: Alu) -> list[tuple[Def, int]]:
    """For each component of the result, the value and the component that it comes from."""
    if copy.op == "mov":
        return [(copy.srcs[0].value, channel) for channel in copy.srcs[0].channels(copy.dest.num_components)]
    return [(src.value, src.channels(1)[0]) for src in copy.srcs]


def _propagate(copy: Alu) -> bool:
    origins = _origins(copy)
    progress = False
    for use in list(copy.dest.uses):
        picked = origins if use.swizzle is None else [origins[channel] for channel in use.swizzle]
        original = picked[0][0]
        if original is copy.dest or any(value is not original for value, _ in picked):
            continue
        channels = tuple([channel for _, channel in picked])
        in_order = channels == tuple(range(original.num_components))
        # Only an ALU source can have a swizzle.
        if in_order or isinstance(use.user, Alu):
            use.set(original)
            use.swizzle = None if in_order else channels
            progress = True
    if progress and not copy.dest.uses:
        copy.remove()
    return progress


def _remove_trivial_phi(phi: Phi) -> bool:
    incoming = [src for src in phi.srcs if src.value is not phi.dest]
    if not incoming:
        return False
    if all(src.value is incoming[0].value for src in incoming):
        replace(phi, incoming[0].value)
        return True
    # Ignoring a branch that is never taken lets a chain of constant ifs fold in one walk.
    constants = {constant(src) for src in incoming if not _never_taken(src)}
    bits = constants.pop() if len(constants) == 1 else None
    if not bits:
        return False
    replace(phi, Builder.after(phi).const(bits, phi.dest.bit_size))
    return True


def _never_taken(src: PhiSrc) -> bool:
    node = src.pred.parent
    if not isinstance(node, If) or (condition := constant(node.condition)) is None:
        return False
    skipped = (node.else_body if condition[0] else node.then_body)[-1]
    return src.pred is skipped


def _remove_trivial_cast(cast: Deref) -> bool:
    parent = cast.parent
    if parent is None or (parent.type, parent.modes) != (cast.type, cast.modes) or cast.layout.get("align_mul"):
        return False
    if (parent.dest.bit_size, parent.dest.num_components) != (cast.dest.bit_size, cast.dest.num_components):
        return False
    # Pointer arithmetic takes its stride from the cast.
    if any(isinstance(use.user, Deref) and use.user.kind == "ptr_as_array" for use in cast.dest.uses):
        return False
    replace(cast, parent.dest)
    return True
