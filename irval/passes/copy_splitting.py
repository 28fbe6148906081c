"""Splitting `copy_deref` into loads and stores of vectors.

The text does not define structs, so only the members that some deref names are known. It is right to copy just those
as long as nothing can see the others. That holds when the target is a variable that is never copied out whole.
"""

from __future__ import annotations

from collections.abc import Iterable

from irval.ir import Def, Deref, Function, Intrinsic, Type, Variable
from irval.ir.builder import Builder
from irval.ir.clone import clone_instr

MAX_VECTORS = 256
"""A larger copy stays a copy."""
_MAX_PARTS = 4 * MAX_VECTORS
"""Ends the walk over a type, should a struct seem to contain itself."""

Members = dict[Type, dict[str, Type]]
Route = tuple[int | tuple[str, Type], ...]
"""The way from a type down to one of its vectors: array indices, and members with their types."""


def split_copies(function: Function, private: Iterable[Variable]) -> bool:
    """Split the copies to and from `private` variables, which only loads, stores and copies reach."""
    instrs = function.instructions()
    copy_instrs = [instr for instr in instrs if isinstance(instr, Intrinsic) and instr.op == "copy_deref"]
    if not copy_instrs:
        return False
    private = set(private)
    members = _known_members(function)
    copies = [_Copy(instr, members) for instr in copy_instrs]
    _keep_exposed_copies_whole(copies, private)
    chosen = [copy for copy in copies if copy.routes is not None and not private.isdisjoint((copy.target, copy.source))]
    for copy in chosen:
        copy.split()
    return bool(chosen)


def _keep_exposed_copies_whole(copies: list[_Copy], private: set[Variable]) -> None:
    """A copy that stays whole exposes the unnamed members of its source, so copies of structs into that stay too."""
    struct_copies_into: dict[Variable | None, list[_Copy]] = {}
    for copy in copies:
        if copy.has_struct:
            struct_copies_into.setdefault(copy.target, []).append(copy)
    pending = [copy for copy in copies if copy.routes is None or (copy.has_struct and copy.target not in private)]
    while pending:
        copy = pending.pop()
        copy.routes = None
        pending += struct_copies_into.pop(copy.source, ())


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
    """A `copy_deref`, and the vectors that it would be split into."""

    def __init__(self, instr: Intrinsic, members: Members) -> None:
        self.instr = instr
        self.chains = [_chain(src.value) for src in instr.srcs]
        self.target, self.source = (chain[0].var if chain else None for chain in self.chains)
        self.has_struct = False
        self.routes: list[Route] | None = None
        """An index for each wildcard, then the way down to a vector. None if it cannot be split."""
        if all(self.chains):
            wildcards = [deref for deref in self.chains[0] if deref.kind == "array_wildcard"]
            lengths = [deref.parent.type.length for deref in wildcards if deref.parent]
            self.routes = self._find_routes(lengths, members)

    def _find_routes(self, wildcards: list[int], members: Members) -> list[Route] | None:
        type = self.chains[0][-1].type
        for length in reversed(wildcards):
            type = type.array(length)
        routes: list[Route] = []
        pending: list[tuple[Type, Route]] = [(type, ())]
        budget = _MAX_PARTS
        while pending:
            type, route = pending.pop()
            budget -= 1
            if type.is_vector_or_scalar:
                routes.append(route)
            elif type.kind == "struct" and self.chains[0][-1].type == self.chains[1][-1].type:
                self.has_struct = True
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
        # Mesa may print a copy's access as the number 0, where a load or store has `none`.
        src_access = self.instr.indices.get("src_access") or "none"
        dst_access = self.instr.indices.get("dst_access") or "none"
        for route in self.routes or ():
            target, source = (_follow(b, chain, route) for chain in self.chains)
            assert isinstance(source.instr, Deref)
            vector = source.instr.type
            value = b.intrinsic(
                "load_deref", source, bit_size=vector.bit_size, num_components=vector.components, access=src_access
            )
            b.store(target, value, access=dst_access)
        self.instr.remove()


def _follow(b: Builder, chain: list[Deref], route: Route) -> Def:
    """A deref of the vector that a route leads to. The route's first steps fill in the chain's wildcards."""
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
