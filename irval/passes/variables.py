"""Variables to SSA.

Each scalar or vector inside a variable is a slot of its own, found by its path of member names and constant indices.
"""

from __future__ import annotations

from collections.abc import Iterable

from attrs import frozen

from irval.ir import Call, Deref, Function, Instr, Intrinsic, Shader, Src, Type, Variable
from irval.ir.builder import to_bits
from irval.ir.effects import can_remove
from irval.ir.indices import flags_index, int_index, written_channels
from irval.ir.nodes import Initializer
from irval.ir.rewrite import constant
from irval.passes.base import ShaderPass
from irval.passes.copy_splitting import split_copies
from irval.passes.ssa import Read, Slot, Write, promote

Path = tuple[int | str, ...]

_BOOLEANS = {"true": 1, "false": 0}
_PYTHON_TYPES: dict[str, type[int | float]] = {"float": float, "bool": bool}


@frozen
class VariablesToSsa(ShaderPass):
    """Turn local variables, and globals that only the entry point uses, into values and phis.

    An array that is indexed by a value stays in memory, but not its siblings in a struct. A variable whose address
    is cast, stored or passed on stays whole.
    """

    def apply(self, shader: Shader) -> bool:
        progress = False
        for function in shader.impls:
            variables = [*function.variables, *_private_globals(shader, function)]
            if not variables:
                continue
            roots = _roots(function, variables)
            if split_copies(function, [variable for variable in roots if not _escapes(roots[variable])]):
                progress = True
                roots = _roots(function, variables)
            accesses: dict[Instr, Read | Write] = {}
            for variable, derefs in roots.items():
                if not _escapes(derefs):
                    accesses.update(_AccessedParts(variable, derefs).accesses())
            promote(function, accesses)
            progress |= bool(accesses)
        return progress


def _private_globals(shader: Shader, function: Function) -> list[Variable]:
    """The globals that behave as locals of this function: it is the entry point, and nothing else can reach them."""
    found = [variable for variable in shader.variables if variable.mode == "shader_temp"]
    if not found or function is not shader.entrypoint:
        return []
    # Spelled as an initializer that points to a variable is: `&name`.
    reached_elsewhere = {variable.initializer for variable in shader.variables}
    for other in shader.impls:
        for instr in other.instructions():
            if isinstance(instr, Call) and (instr.callee is function or not instr.callee.body):
                return []
            if other is not function and isinstance(instr, Deref) and instr.var is not None:
                reached_elsewhere.add(f"&{instr.var.name}")
    return [variable for variable in found if f"&{variable.name}" not in reached_elsewhere]


def _roots(function: Function, variables: Iterable[Variable]) -> dict[Variable, list[Deref]]:
    """The `deref_var`s of each variable that has any."""
    wanted = set(variables)
    pointed_at = {variable.initializer for variable in function.variables}
    roots: dict[Variable, list[Deref]] = {}
    for instr in function.instructions():
        if isinstance(instr, Deref) and instr.var in wanted and f"&{instr.var.name}" not in pointed_at:
            roots.setdefault(instr.var, []).append(instr)
    return roots


def _is_access(use: Src) -> bool:
    """Whether a use of a deref is the address of a load, store or copy that is not volatile."""
    user = use.user
    if not isinstance(user, Intrinsic):
        return False
    if user.op == "load_deref":
        return can_remove(user)
    if any("volatile" in flags_index(user, name) for name in ("access", "src_access", "dst_access")):
        return False
    if user.op == "copy_deref":  # Mesa prints a copy's access as a number, so any bit might mean volatile.
        return not (int_index(user, "dst_access") or int_index(user, "src_access"))
    return user.op == "store_deref" and use is user.srcs[0]


def _escapes(roots: list[Deref]) -> bool:
    """Whether anything but plain loads, stores and copies reaches the variable."""
    pending = list(roots)
    while pending:
        for use in pending.pop().dest.uses:
            child = use.user
            if isinstance(child, Deref) and child.kind not in ("cast", "ptr_as_array") and use is child.srcs[0]:
                pending.append(child)
            elif not _is_access(use):
                return True
    return False


class _AccessedParts:
    """The loads and stores of one variable that does not escape, by path."""

    def __init__(self, variable: Variable, roots: list[Deref]) -> None:
        self.variable = variable
        self.pinned: set[Path] = set()
        """Parts that stay in memory."""
        self.leaves: dict[Path, list[tuple[Intrinsic, int | None]]] = {}
        """The accesses to each vector, with the component if they reach only one."""
        self.types: dict[Path, Type] = {}
        pending: list[tuple[Deref, Path, int | None]] = [(root, (), None) for root in reversed(roots)]
        while pending:
            deref, path, component = pending.pop()
            for use in deref.dest.uses:
                user = use.user
                if isinstance(user, Deref):
                    step = _step(deref, user)
                    if step is None:
                        if user.dest.uses:
                            self.pinned.add(path)
                    elif deref.type.kind == "vector" and isinstance(step, int):
                        self.types[path] = deref.type
                        pending.append((user, path, step))
                    else:
                        pending.append((user, (*path, step), None))
                elif isinstance(user, Intrinsic) and user.op != "copy_deref" and deref.type.is_vector_or_scalar:
                    self.types.setdefault(path, deref.type)
                    self.leaves.setdefault(path, []).append((user, component))
                else:
                    self.pinned.add(path)

    def accesses(self) -> dict[Instr, Read | Write]:
        found: dict[Instr, Read | Write] = {}
        for path, users in self.leaves.items():
            slot = self.slot(path)
            if slot is None:
                continue
            for user, component in users:
                if user.op == "load_deref":
                    found[user] = Read(slot, component)
                else:
                    written = written_channels(user, user.srcs[1].value.num_components)
                    first = component or 0
                    found[user] = Write(slot, user.srcs[1], {first + channel: channel for channel in written})
        return found

    def slot(self, path: Path) -> Slot | None:
        """The slot for the vector at a path; None if that must stay in memory."""
        if any(path[:length] in self.pinned for length in range(len(path) + 1)):
            return None
        # The accesses give the size, because old Mesa keeps a `bool` in 32 bits.
        sizes = {(user.dest or user.srcs[1].value).bit_size for user, _ in self.leaves[path]}
        if len(sizes) > 1:
            return None
        slot = Slot(sizes.pop(), self.types[path].components)
        if self.variable.initializer is not None:
            slot.initial = _initial(self.variable.initializer, self.variable.type, path, slot)
            if slot.initial is None:
                return None
        return slot


def _step(parent: Deref, child: Deref) -> int | str | None:
    """The member or element that a deref picks; None if that is not known, or is out of bounds."""
    if child.kind == "struct":
        return child.member
    index = child.const_index
    if len(child.srcs) == 2 and (bits := constant(child.srcs[1])):
        index = bits[0]
    return index if index is not None and 0 <= index < parent.type.length else None


def _initial(initializer: Initializer, type: Type, path: Path, slot: Slot) -> tuple[int, ...] | None:
    """A slot's part of an initializer. None inside a struct, where the text gives members by position alone."""
    if initializer == "null":
        return (0,) * slot.num_components
    for step in path:
        if isinstance(step, str) or not isinstance(initializer, tuple) or type.element is None:
            return None
        if type.kind == "matrix":
            initializer = initializer[step * type.components : (step + 1) * type.components]
        elif step < len(initializer):
            initializer = initializer[step]
        else:
            return None
        type = type.element
    items = initializer if isinstance(initializer, tuple) else (initializer,)
    numbers = [_BOOLEANS.get(item) if isinstance(item, str) else item for item in items]
    convert = _PYTHON_TYPES.get(type.base, int)
    bits = tuple(to_bits(convert(number), slot.bit_size) for number in numbers if isinstance(number, int | float))
    return bits if len(bits) == slot.num_components else None
