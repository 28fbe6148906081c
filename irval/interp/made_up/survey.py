"""What one shader reads and writes, and what it takes each loaded number for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from weakref import WeakKeyDictionary, proxy

from irval.interp.instructions import missing_model
from irval.interp.made_up.bounds import Bound, Bounds
from irval.interp.made_up.numbers import Kind
from irval.interp.opaque import needs_memory
from irval.interp.program import Program
from irval.interp.variable_data import Leaf
from irval.ir import Alu, Def, Intrinsic, Phi, Src, Variable, ops
from irval.ir.effects import is_move
from irval.ir.indices import type_index
from irval.launch.faults import Trap

_MOST_MOVES = 6
_READS_ONLY = ("load_deref", "interp_deref")
_LOGIC = ("iand", "ior", "ixor", "inot")


class Survey:
    """Get one from `survey_of`."""

    def __init__(self, program: Program) -> None:
        self.program, self.shader = program, program.shader
        instructions = [instr for function in self.shader.impls for instr in function.instructions()]
        self.intrinsics = [instr for instr in instructions if isinstance(instr, Intrinsic)]
        self.bounds = Bounds(program, [each for each in instructions if each not in program.not_understood]).of
        self.accesses: dict[str | None, list[Intrinsic]] = defaultdict(list)
        """By the kind of memory, such as `ubo`."""
        for instr in self.intrinsics:
            if not missing_model(program, instr):
                self.accesses[ops.intrinsic(instr.op).memory].append(instr)
        self._traits: dict[Intrinsic, list[tuple[Kind, Bound | None]]] = {}
        self.needs_memory = needs_memory(program)

    def used(self, *modes: str) -> list[Variable]:
        return [variable for variable in self.program.variables if variable.mode in modes]

    def declared(self, *modes: str) -> list[Variable]:
        """With those that only derefs name: Mesa leaves out an input or output that has no location of its own."""
        return [each for each in dict.fromkeys([*self.shader.variables, *self.program.variables]) if each.mode in modes]

    def leaves(self, variable: Variable) -> list[Leaf]:
        """Empty for a variable past the interpreter's limits, which faults when it is reached."""
        with suppress(Trap):
            return self.program.leaves(variable)
        return []

    @cached_property
    def memory_reads(self) -> list[Intrinsic]:
        """What gets its result from global memory: a load by address or through a pointer, or an opaque operation."""
        pointed = [instr for instr in self.accesses["deref"] if instr.srcs[0].value not in self.program.roots]
        opaque = [instr for instr in self.intrinsics if missing_model(self.program, instr)]
        return [*self.accesses["global"], *pointed, *opaque]

    def is_written(self, variable: Variable) -> bool:
        """Whether the shader may give it a value."""
        return variable in self._stored or variable.initializer is not None

    @cached_property
    def _stored(self) -> set[Variable]:
        return {root for pointer, root in self.program.roots.items() if any(map(_may_write, pointer.uses))}

    def traits(self, load: Intrinsic) -> list[tuple[Kind, Bound | None]]:
        """The kind and the bound of each component of a lowered load. A store has no components here."""
        if load not in self._traits:
            dest, stated = load.dest, type_index(load, "dest_type")
            self._traits[load] = []
            for channel in range(dest.num_components if dest else 0):
                assert dest is not None
                bases = [*bases_of(dest, channel), *([stated.base] if stated else [])]
                kind = max((Kind.of(base, dest.bit_size) for base in bases), default=Kind.UNKNOWN)
                if kind is Kind.UNKNOWN and dest.bit_size == 64:
                    kind = Kind.INT64
                self._traits[load].append((kind, self.bounds.get((dest, channel))))
        return self._traits[load]


_SURVEYS: WeakKeyDictionary[Program, Survey] = WeakKeyDictionary()


def survey_of(program: Program) -> Survey:
    """A dump of a log is in two steps, so its survey is kept for as long as its program."""
    if program not in _SURVEYS:
        _SURVEYS[program] = Survey(proxy(program))
    return _SURVEYS[program]


def _may_write(use: Src) -> bool:
    user = use.user
    if isinstance(user, Intrinsic):
        return not user.op.startswith(_READS_ONLY) and (user.op != "copy_deref" or use is user.srcs[0])
    return getattr(user, "kind", "cast") not in ("array", "array_wildcard", "struct")


def made_as(value: Def) -> str:
    """The base type of the operation that makes the first component of a value."""
    maker = value.instr
    while is_move(maker):
        maker = maker.srcs[0].value.instr
    record = ops.alu(maker.op) if isinstance(maker, Alu) else None
    return record.signature.out.base if record and record.signatures and record.kind != "select" else ""


def bases_of(value: Def, channel: int, moves: int = _MOST_MOVES) -> Iterator[str]:
    """The base types, such as `float`, that the users of one component take it for."""
    for use in value.uses if moves else ():
        user = use.user
        if isinstance(user, Phi):
            yield from bases_of(user.dest, channel, moves // 2)
        elif isinstance(user, Alu):
            yield from _operand_bases(user, use, channel, moves - 1)
        elif isinstance(user, Intrinsic) and use is user.srcs[0] and (stored := type_index(user, "src_type")):
            yield stored.base


def _operand_bases(user: Alu, use: Src, channel: int, moves: int) -> Iterator[str]:
    record, position = ops.alu(user.op), user.srcs.index(use)
    if not record.signatures:
        return
    operand = record.signature.inputs[position]
    channels = use.channels(operand.components or user.dest.num_components)
    if channel not in channels:
        return
    onward = position if user.op.startswith("vec") else channels.index(channel)
    if record.kind == "move" or (record.kind == "select" and position):
        yield from bases_of(user.dest, onward, moves)
    elif user.op in _LOGIC and "bool" in bases_of(user.dest, onward, moves // 2):
        yield "bool"
    elif "pack" not in user.op:
        yield operand.base
