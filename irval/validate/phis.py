"""Phis: they open their block, and have one source of their own size for each predecessor."""

from __future__ import annotations

from irval.ir import Block, Deref, Phi, Unparsed
from irval.validate import modes
from irval.validate.flow import Flow
from irval.validate.state import State, validate_assert
from irval.validate.values import size_of


def check_phi(state: State, instr: Phi) -> None:
    """The phi's place and its result. Its sources wait until the walk has seen those that a loop brings back."""
    if instr.prev is not None and not isinstance(instr.prev, Phi | Unparsed):
        message = "phis must open their block, but this follows another instruction"
        validate_assert(state, False, "phi-position", message)
    dest = instr.dest
    size = dest.bit_size, dest.num_components
    for src in instr.srcs:
        if (src.value.bit_size, src.value.num_components) == size:
            return
    # No source has the result's size. If they agree among themselves, it is the result that is wrong.
    values = [src.value for src in instr.srcs if src.value.num_components and src.value not in state.suspect]
    if dest.num_components and len({size_of(value) for value in values}) == 1:
        message = "{0} is {0:size}, but its source {1:at} is {1:size}"
        validate_assert(state, False, "phi-size", message, dest, values[0], at=dest)
        state.suspect.add(dest)


def check_phi_sources(state: State, instr: Phi, block: Block, flow: Flow) -> bool:
    """Returns whether the sources name the right blocks."""
    dest = instr.dest
    for src in instr.srcs:
        value = src.value
        if value.bit_size != dest.bit_size or value.num_components != dest.num_components:
            known = value.num_components and dest.num_components and dest not in state.suspect
            message = "{0} is {0:size}, but its source {1:at} is {1:size}"
            validate_assert(state, not known, "phi-size", message, dest, src, at=src)
        if isinstance(value.instr, Deref):
            message = "{:at} is a deref of mode {:modes}, which must not pass through a phi"
            allowed = modes.NEVER_IN_PHIS.isdisjoint(value.instr.modes)
            validate_assert(state, allowed, "deref-in-phi", message, src, value.instr.modes, at=src)
    named = [src.pred for src in instr.srcs]
    source = state.shader.source
    preds_are_known = flow.well_nested or (source is not None and source.excerpt and block.preds_line)
    return named == block.preds or not preds_are_known or _check_blocks(state, instr, named, block, flow)


def _check_blocks(state: State, instr: Phi, named: list[Block], block: Block, flow: Flow) -> bool:
    rule, sound = "phi-predecessors", True
    seen: set[Block] = set()
    for src in instr.srcs:
        sound &= validate_assert(state, src.pred not in seen, rule, "has a second source for {}", src.pred, at=src)
        seen.add(src.pred)
    stated = set(block.preds)
    # If the list of predecessors is itself wrong, then the phi may follow either it or the nesting.
    implied = stated if flow.sound or not flow.well_nested else set(flow.implied_preds[block])
    if seen == stated:
        return sound
    foreign = [pred for pred in named if pred not in stated and pred not in implied and pred not in flow.doubtful]
    missing = [pred for pred in block.preds if pred in implied and pred not in seen and pred not in flow.doubtful]
    if not (foreign or missing) and len(seen) < len(stated) and not flow.doubtful and seen != implied:
        missing = [pred for pred in block.preds if pred not in seen]
    faults = []
    if foreign:
        faults.append("a source for {0}")
    if missing:
        faults.append("no source for {1}")
    message = "has " + " and ".join(faults) + ", but the predecessors of {2} are: {3}"
    matches = validate_assert(state, not faults, rule, message, foreign, missing, block, block.preds, cause=block)
    return matches and sound
