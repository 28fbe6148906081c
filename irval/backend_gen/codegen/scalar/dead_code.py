"""Removing the operations that nothing needs."""

from __future__ import annotations

from irval.backend_gen.codegen.scalar.form import EFFECTS, Cell, Value


def remove_dead(program: list[Value]) -> list[Value]:
    """Keep what has an effect and all that it needs, and count each value's uses."""
    setters: dict[Cell, list[Value]] = {}
    for value in program:
        value.uses = 0
        if value.op == "set":
            setters.setdefault(value.cell, []).append(value)
    pending = [value for value in program if value.op in EFFECTS]
    live = set(pending)
    while pending:
        value = pending.pop()
        for arg in value.args:
            arg.uses += 1
        inputs = setters.pop(value.cell, ()) if value.op == "get" else value.args
        for needed in inputs:
            if needed not in live:
                live.add(needed)
                pending.append(needed)
    return _without_empty_branches([value for value in program if value in live])


def _without_empty_branches(program: list[Value]) -> list[Value]:
    kept: list[Value] = []
    for value in program:
        if value.op == "endif" and kept[-1].op == "else":
            kept.pop()
        if value.op == "endif" and kept[-1].op == "if":
            kept.pop()
        else:
            kept.append(value)
    return kept
