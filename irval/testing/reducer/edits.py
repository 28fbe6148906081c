"""Ways to make a shader simpler. None need keep its meaning, or even keep it valid: the search checks each result."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from attrs import frozen

from irval.ir import Alu, Block, Call, Const, Def, Deref, Function, If, Instr, Intrinsic, Jump, Loop, Phi, Shader, ops
from irval.ir.builder import Builder, swizzle, to_bits
from irval.ir.effects import can_remove
from irval.ir.info import WorkgroupSize
from irval.ir.nodes import walk
from irval.ir.rewrite import Cursor, enclosing_loop, first_block, function_of, remove, replace, set_sources, unwrap
from irval.passes import ConstantFolding, CopyPropagation, InlineFunctions, RegistersToSsa, VariablesToSsa
from irval.testing.reducer import gotos


@frozen
class Edit:
    """One way to simplify a shader, which can be applied to any number of its targets at once."""

    name: str
    targets: Callable[[Shader], Sequence[Any]]
    apply: Callable[[Sequence[Any], Shader], object]
    """Changes the shader, at the targets that it is given."""
    sweeps: bool = True
    """Whether to remove what the edit leaves unused. That is quick, but may remove the interesting part too."""


def instructions(shader: Shader) -> list[Instr]:
    return [instr for function in shader.impls for instr in function.instructions()]


def ifs_and_loops(shader: Shader) -> list[If | Loop]:
    return [node for function in shader.impls for node in function.nodes() if not isinstance(node, Block)]


def sweep(instrs: Iterable[Instr]) -> None:
    """Remove the instructions that have no effect and no user, and then likewise what they read."""
    pending = list(instrs)
    while pending:
        instr = pending.pop()
        unused = instr.dest is not None and all(use.user is instr for use in instr.dest.uses)
        if unused and instr.block is not None and can_remove(instr):
            instr.remove()
            pending += [src.value.instr for src in instr.srcs if src.value.instr is not None]


def _each(change: Callable[[Any], object]) -> Callable[[Sequence[Any], Shader], None]:
    """Apply `change` to each target that is still in the shader. The last is first, so users go before values."""

    def apply(targets: Sequence[Instr | If | Loop], shader: Shader) -> None:
        for target in reversed(targets):
            if (target.block if isinstance(target, Instr) else target.parent) is not None:
                change(target)

    return apply


def _where(wanted: Callable[[Instr], object]) -> Callable[[Shader], list[Instr]]:
    return lambda shader: [instr for instr in instructions(shader) if wanted(instr)]


def _of_class(*classes: type[Instr]) -> Callable[[Shader], list[Instr]]:
    return _where(lambda instr: isinstance(instr, classes))


def _jumps(kind: str) -> Callable[[Shader], list[Instr]]:
    return _where(lambda instr: isinstance(instr, Jump) and instr.kind == kind)


def _constructs(kind: type[If | Loop]) -> Callable[[Shader], list[If | Loop]]:
    return lambda shader: [node for node in ifs_and_loops(shader) if isinstance(node, kind)]


# Instructions


def _is_pointer(instr: Instr) -> bool:
    return isinstance(instr, Deref) or (isinstance(instr, Intrinsic) and instr.op == "decl_reg")


def _is_computed(instr: Instr) -> bool:
    """Whether it gives a number that something uses."""
    return instr.dest is not None and bool(instr.dest.uses) and not _is_pointer(instr)


def remove_for_constant(number: int | float, targets: Sequence[Instr], shader: Shader) -> None:
    """Remove instructions. Their remaining users read `number` instead, from one constant for each size."""
    constants: dict[tuple[Function, int, tuple[int, ...]], Def] = {}
    for function in shader.impls:
        for instr in first_block(function.body):
            if not isinstance(instr, Const):
                break
            constants.setdefault((function, instr.dest.bit_size, instr.values), instr.dest)
    min_bit_size = 16 if isinstance(number, float) else 1
    for instr in reversed(targets):
        value = instr.dest
        if isinstance(instr, Jump) and instr.targets:
            continue
        if value is None or not value.uses:
            remove(instr)
        elif not _is_pointer(instr) and value.bit_size >= min_bit_size:
            function, bits = function_of(instr), (to_bits(number, value.bit_size),) * value.num_components
            key = function, value.bit_size, bits
            maker = constants[key].instr if key in constants else None
            if maker is None or maker.block is None:
                constants[key] = Builder(Cursor.at_start(function)).const(bits, value.bit_size)
            if constants[key] is not value:
                replace(instr, constants[key])


def _can_replace(value: Def, instr: Instr) -> bool:
    dest = instr.dest
    return dest is not None and value is not dest and value.bit_size == dest.bit_size


def _substitute(instr: Instr, value: Def) -> None:
    """Replace an instruction with a value, whose components are repeated or dropped to match."""
    assert instr.dest is not None
    count = instr.dest.num_components
    if value.num_components == count:
        replace(instr, value)
    elif all(isinstance(use.user, Alu) for use in instr.dest.uses):
        for use in list(instr.dest.uses):
            channels = [channel % value.num_components for channel in use.channels(count)]
            use.set(value)
            use.swizzle = swizzle(value, channels).swizzle
        instr.remove()
    else:
        picked = swizzle(value, [channel % value.num_components for channel in range(count)])
        replace(instr, Builder.after(instr).value(picked))


def _forward(position: int) -> Edit:
    """Replace an instruction with one of its sources."""

    def can_forward(instr: Instr) -> bool:
        if not _is_computed(instr) or len(instr.srcs) <= position:
            return False
        source = instr.srcs[position].value
        # In place of what was loaded through it, a pointer would be a number that only irval's layout decides.
        is_followed = not isinstance(instr, Alu | Phi) and source.instr is not None and _is_pointer(source.instr)
        return not is_followed and _can_replace(source, instr)

    def forward(instr: Instr) -> None:
        _substitute(instr, instr.srcs[position].value)

    return Edit("forwarding sources", _where(can_forward), _each(forward))


def _reuse(distance: int, instr: Instr) -> None:
    """Replace an instruction with an earlier value: one in its own block, or else in the function's first."""
    found: list[Def] = []
    entry = first_block(function_of(instr).body)
    for earlier in (instr.prev, None if instr.block is entry else entry.last):
        while earlier is not None and len(found) <= distance:
            if earlier.dest is not None and _can_replace(earlier.dest, instr) and not _is_pointer(earlier):
                found.append(earlier.dest)
            earlier = earlier.prev
    if len(found) > distance:
        _substitute(instr, found[distance])


def _fix_index(deref: Deref) -> None:
    deref.const_index = 0
    set_sources(deref, deref.srcs[:1])


def _narrow(channel: int, instr: Alu) -> None:
    """Compute one component, and give it to all users."""
    scalar = Builder.before(instr).alu(instr.op, *[swizzle(src, channel) for src in instr.srcs])
    _substitute(instr, scalar)


def _can_narrow(channel: int, instr: Instr) -> bool:
    if not isinstance(instr, Alu) or not ops.alu(instr.op).signatures:
        return False
    return instr.dest.num_components > max(channel, 1) and not ops.alu(instr.op).signature.out.components


def _store_directly(store: Intrinsic) -> None:
    """Store what the stored value was made from, whatever its size."""
    made = store.srcs[0].value.instr
    sources = [src.value for src in made.srcs if src.value.bit_size >= 8] if isinstance(made, Alu) else []
    if sources:
        store.srcs[0].set(sources[0])
        store.indices["write_mask"] = (1 << sources[0].num_components) - 1
        if "align_mul" in store.indices:
            store.indices |= {"align_mul": sources[0].bit_size // 8, "align_offset": 0}


def _is_plain_store(instr: Instr) -> bool:
    return isinstance(instr, Intrinsic) and "write_mask" in instr.indices and "align_mul" in instr.indices


# Control flow


def _unwrap_loop(loop: Loop) -> None:
    """Run the body once, straight through."""
    for phi in first_block(loop.body).phis:
        outside = [src.value for src in phi.srcs if src.pred is Cursor.before(loop).block]
        replace(phi, outside[0])
    for node in list(walk(loop.body)):
        jump = node.jump if isinstance(node, Block) else None
        if jump is not None and jump.kind in ("break", "continue") and enclosing_loop(node) is loop:
            remove(jump)
    unwrap(loop, loop.body)


# Declarations


def _unused_declarations(shader: Shader) -> list[tuple[list[Any], object]]:
    """Each function or variable that nothing uses, after the list that declares it."""
    instrs = instructions(shader)
    used = {instr.var for instr in instrs if isinstance(instr, Deref)} | {shader.entrypoint}
    used |= {instr.callee for instr in instrs if isinstance(instr, Call)}
    lists: list[list[Any]] = [shader.functions, shader.variables, *(function.variables for function in shader.impls)]
    return [(declared, item) for declared in lists for item in declared if item not in used]


def _undeclare(targets: Sequence[tuple[list[Any], object]], shader: Shader) -> None:
    unwanted = {item for _, item in targets}
    distinct_lists = {id(declared): declared for declared, _ in targets}
    for declared in distinct_lists.values():
        declared[:] = [item for item in declared if item not in unwanted]


def _drop_header(keys: Sequence[str], shader: Shader) -> None:
    for key in keys:
        del shader.info[key]


def _on_whole_shader(name: str, change: Callable[[Shader], object]) -> Edit:
    return Edit(name, lambda shader: [shader], lambda _, shader: change(shader))


def _shrink_group(size: int, shader: Shader) -> None:
    if shader.workgroup_size is not None:
        shader.info["workgroup_size"] = WorkgroupSize((size, 1, 1))


def _is_effect(instr: Instr) -> bool:
    return not isinstance(instr, Jump) and not can_remove(instr)


def _is_dead(instr: Instr) -> bool:
    return instr.dest is not None and not instr.dest.uses and can_remove(instr)


def _has_computed_index(instr: Instr) -> bool:
    return isinstance(instr, Deref) and len(instr.srcs) == 2


def _optional_header_fields(shader: Shader) -> list[str]:
    return [key for key in shader.info if key != "workgroup_size"]


COARSE = (
    Edit("removing declarations", _unused_declarations, _undeclare),
    Edit("removing ifs and loops", ifs_and_loops, _each(remove)),
    Edit("removing effects", _where(_is_effect), partial(remove_for_constant, 0)),
    Edit("removing dead code", _where(_is_dead), partial(remove_for_constant, 0)),
    Edit("keeping then branches", _constructs(If), _each(lambda node: unwrap(node, node.then_body))),
    Edit("keeping else branches", _constructs(If), _each(lambda node: unwrap(node, node.else_body))),
    Edit("unwrapping loops", _constructs(Loop), _each(_unwrap_loop)),
    *[Edit("deciding gotos", _jumps("goto_if"), _each(partial(gotos.decide, side))) for side in (0, 1)],
    Edit("joining blocks", _jumps("goto"), _each(gotos.join)),
    Edit("removing instructions", instructions, partial(remove_for_constant, 0), sweeps=False),
)
"""The edits that take most of a large shader away."""

FINE = (
    *[_on_whole_shader("shrinking the work group", partial(_shrink_group, size)) for size in (1, 2)],
    _on_whole_shader("inlining calls", InlineFunctions(limit=10_000)),
    *[_on_whole_shader("promoting variables", promote) for promote in (VariablesToSsa(), RegistersToSsa())],
    *[_forward(position) for position in range(3)],
    *[
        Edit("using constants", _where(_is_computed), partial(remove_for_constant, number))
        for number in (0, 1, -1, 1.0)
    ],
    Edit("folding constants", _of_class(Alu, Deref), _each(ConstantFolding().rewrite)),
    Edit("propagating copies", _of_class(Alu, Phi), _each(CopyPropagation().rewrite)),
    Edit("fixing indices", _where(_has_computed_index), _each(_fix_index)),
    Edit("simplifying stores", _where(_is_plain_store), _each(_store_directly)),
    *[Edit("narrowing vectors", _where(partial(_can_narrow, n)), _each(partial(_narrow, n))) for n in range(4)],
    *[Edit("reusing values", _where(_is_computed), _each(partial(_reuse, distance))) for distance in range(4)],
    Edit("removing header fields", _optional_header_fields, _drop_header),
)
"""The edits that simplify what is left."""
