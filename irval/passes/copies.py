"""Splitting `copy_deref` into loads and stores of vectors.

The text does not define structs, so only the members that some deref names are known. Copying just those is right
while nothing can see the others: that is, while the target is a variable that is never copied out whole.
"""

from __future__ import annotations

from collections.abc import Iterable

from irval.ir import Def, Deref, Function, Intrinsic, Type, Variable
from irval.ir.builder import Builder
from irval.ir.clone import clone_instr

MAX_VECTORS = 256
"""A larger copy stays a copy."""

Members = dict[Type, dict[str, Type]]
Route = tuple[int | tuple[str, Type], ...]
"""Indices, and members with their types."""


def split_copies(function: Function, private: Iterable[Variable]) -> bool:
    """Split the copies to and from `private` variables, which only loads, stores and copies reach."""
    copies = [i for i in function.instructions() if isinstance(i, Intrinsic) and i.op == "copy_deref"]
    if not copies:
        return False
    private = set(private)
    members = _known_members(function)
    plans = [_Copy(copy, members) for copy in copies]
    # A variable is exposed if the members that nothing names may matter. That passes back along copies.
    exposed: set[Variable | None] = set()
    into: dict[Variable | None, list[_Copy]] = {}
    for plan in plans:
        into.setdefault(plan.target, []).append(plan)
    pending = [plan for plan in plans if plan.routes is None or (plan.partial and plan.target not in private)]
    while pending:
        plan = pending.pop()
        plan.routes = None
        if plan.source not in exposed:
            exposed.add(plan.source)
            pending += [earlier for earlier in into.get(plan.source, ()) if earlier.partial]
    chosen = [plan for plan in plans if plan.routes is not None and not private.isdisjoint((plan.target, plan.source))]
    for plan in chosen:
        plan.split()
    return bool(chosen)


def _known_members(function: Function) -> Members:
    members: Members = {}
    for instr in function.instructions():
        if isinstance(instr, Deref) and instr.kind == "struct" and instr.parent is not None:
            members.setdefault(instr.parent.type, {})[instr.member] = instr.type
    return members


def _chain(pointer: Def) -> list[Deref]:
    """The derefs from a variable or a cast down to this one."""
    chain = []
    deref = pointer.instr if isinstance(pointer.instr, Deref) else None
    while deref is not None:
        chain.append(deref)
        deref = None if deref.kind == "cast" else deref.parent
    return chain[::-1]


class _Copy:
    def __init__(self, instr: Intrinsic, members: Members) -> None:
        self.instr = instr
        self.chains = [_chain(src.value) for src in instr.srcs]
        self.target, self.source = (chain[0].var if chain else None for chain in self.chains)
        self.partial = False
        """Whether it copies a struct."""
        self.routes: list[Route] | None = None
        """An index for each wildcard, then the way down to a vector. None if it cannot be split."""
        if all(self.chains):
            lengths = [d.parent.type.length for d in self.chains[0] if d.kind == "array_wildcard" and d.parent]
            self.routes = self._find_routes(lengths, members)

    def _find_routes(self, wildcards: list[int], members: Members) -> list[Route] | None:
        type = self.chains[0][-1].type
        for length in reversed(wildcards):
            type = type.array(length)
        routes: list[Route] = []
        pending: list[tuple[Type, Route]] = [(type, ())]
        budget = 4 * MAX_VECTORS  # Bounds the walk, should a struct seem to contain itself.
        while pending:
            type, route = pending.pop()
            budget -= 1
            if type.is_vector_or_scalar:
                routes.append(route)
            elif type.kind == "struct" and self.chains[0][-1].type == self.chains[1][-1].type:
                self.partial = True
                pending += [(inner, (*route, (name, inner))) for name, inner in members.get(type, {}).items()]
            elif type.element is not None and 0 < type.length <= MAX_VECTORS:
                pending += [(type.element, (*route, index)) for index in range(type.length)]
            else:
                return None
            if len(routes) > MAX_VECTORS or budget < 0:
                return None
        return routes[::-1]

    def split(self) -> None:
        b = Builder.before(self.instr)
        for route in self.routes or ():
            target, source = (_follow(b, chain, route) for chain in self.chains)
            value = b.load(source)
            assert isinstance(value.instr, Intrinsic)
            value.instr.indices["access"] = self.instr.indices.get("src_access") or "none"
            b.store(target, value, access=self.instr.indices.get("dst_access") or "none")
        self.instr.remove()


def _follow(b: Builder, chain: list[Deref], route: Route) -> Def:
    steps = iter(route)
    pointer = chain[0].dest
    for deref in chain[1:]:
        if deref.kind == "array_wildcard":
            pointer = _descend(b, pointer, next(steps))
        elif deref.srcs[0].value is pointer:
            pointer = deref.dest
        else:
            rebuilt = b.insert(clone_instr(deref, {deref.srcs[0].value: pointer})).dest
            assert rebuilt is not None
            pointer = rebuilt
    for step in steps:
        pointer = _descend(b, pointer, step)
    return pointer


def _descend(b: Builder, pointer: Def, step: int | tuple[str, Type]) -> Def:
    return b.element(pointer, step) if isinstance(step, int) else b.member(pointer, *step)
