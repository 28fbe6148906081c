"""Ways to make a shader simpler. None need keep its meaning, or even keep it valid: the search checks each result."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from attrs import frozen

from irval.ir import Alu, Block, Call, Const, Def, Deref, Function, If, Instr, Intrinsic, Jump, Loop, Phi, Shader, walk
from irval.ir.builder import Builder, swizzle, to_bits
from irval.ir.effects import can_remove
from irval.ir.rewrite import Cursor, enclosing_loop, first_block, function_of, remove, replace, set_sources, unwrap
from irval.ir.signatures import ALU
from irval.passes import ConstantFolding, CopyPropagation, InlineFunctions, RegistersToSsa, VariablesToSsa
from irval.testing.reducer import gotos


@frozen
class Edit:
    name: str
    targets: Callable[[Shader], Sequence[Any]]
    apply: Callable[[Sequence[Any], Shader], object]
    """To some of the targets."""
    sweeps: bool = True
    """Whether what it leaves unused goes too. That is quick, but may take the interesting part along."""


def instructions(shader: Shader) -> list[Instr]:
    return [instr for function in shader.impls for instr in function.instructions()]


def sweep(instrs: Iterable[Instr]) -> None:
    """Remove those that have no effect and no user, and then likewise what they read."""
    pending = list(instrs)
    while pending:
        instr = pending.pop()
        unused = instr.dest is not None and all(use.user is instr for use in instr.dest.uses)
        if unused and instr.block is not None and can_remove(instr):
            instr.remove()
            pending += [src.value.instr for src in instr.srcs if src.value.instr is not None]


def _each(change: Callable[[Any], object]) -> Callable[[Sequence[Any], Shader], None]:
    """Last first, so that users go before what they use. An earlier change may have taken a target away."""

    def apply(targets: Sequence[Instr | If | Loop], shader: Shader) -> None:
        for target in reversed(targets):
            if (target.block if isinstance(target, Instr) else target.parent) is not None:
                change(target)

    return apply


def _where(wanted: Callable[[Instr], object]) -> Callable[[Shader], list[Instr]]:
    return lambda shader: [instr for instr in instructions(shader) if wanted(instr)]


def _jumps(kind: str) -> Callable[[Shader], list[Instr]]:
    return _where(lambda instr: isinstance(instr, Jump) and instr.kind == kind)


def _constructs(*kinds: type[If | Loop]) -> Callable[[Shader], list[Any]]:
    return lambda shader: [node for function in shader.impls for node in function.nodes() if isinstance(node, kinds)]


# Instructions


def _is_pointer(instr: Instr) -> bool:
    return isinstance(instr, Deref) or (isinstance(instr, Intrinsic) and instr.op == "decl_reg")


def _is_computed(instr: Instr) -> bool:
    return instr.dest is not None and bool(instr.dest.uses) and not _is_pointer(instr)


def _cut(number: int | float, targets: Sequence[Instr], shader: Shader) -> None:
    """Remove instructions. Their remaining users read a constant, which all of one size share."""
    constants: dict[tuple[Function, int, tuple[int, ...]], Def] = {}
    for function in shader.impls:
        for instr in first_block(function.body):
            if not isinstance(instr, Const):
                break
            constants.setdefault((function, instr.dest.bit_size, instr.values), instr.dest)
    for instr in reversed(targets):
        value = instr.dest
        if isinstance(instr, Jump) and instr.targets:
            continue
        if value is None or not value.uses:
            remove(instr)
        elif not _is_pointer(instr) and value.bit_size >= (16 if isinstance(number, float) else 1):
            function, bits = function_of(instr), (to_bits(number, value.bit_size),) * value.num_components
            key = function, value.bit_size, bits
            maker = constants[key].instr if key in constants else None
            if maker is None or maker.block is None:
                constants[key] = Builder(Cursor.at_start(function)).const(bits, value.bit_size)
            if constants[key] is not value:
                replace(instr, constants[key])


def _fits(value: Def, instr: Instr) -> bool:
    dest = instr.dest
    return dest is not None and value is not dest and value.bit_size == dest.bit_size


def _substitute(instr: Instr, value: Def) -> None:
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
    targets = _where(lambda i: _is_computed(i) and len(i.srcs) > position and _fits(i.srcs[position].value, i))
    return Edit("forwarding sources", targets, _each(lambda instr: _substitute(instr, instr.srcs[position].value)))


def _reuse(distance: int, instr: Instr) -> None:
    """Replace an instruction with an earlier value: one in its own block, or else in the function's first."""
    found: list[Def] = []
    entry = first_block(function_of(instr).body)
    for earlier in (instr.prev, None if instr.block is entry else entry.last):
        while earlier is not None and len(found) <= distance:
            if earlier.dest is not None and _fits(earlier.dest, instr) and not _is_pointer(earlier):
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
    if not isinstance(instr, Alu) or instr.op not in ALU:
        return False
    return instr.dest.num_components > max(channel, 1) and not ALU[instr.op][0].out.components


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
    instrs = instructions(shader)
    used = {instr.var for instr in instrs if isinstance(instr, Deref)} | {shader.entrypoint}
    used |= {instr.callee for instr in instrs if isinstance(instr, Call)}
    lists: list[list[Any]] = [shader.functions, shader.variables, *(function.variables for function in shader.impls)]
    return [(declared, item) for declared in lists for item in declared if item not in used]


def _undeclare(targets: Sequence[tuple[list[Any], object]], shader: Shader) -> None:
    unwanted = {item for _, item in targets}
    for declared in {id(declared): declared for declared, _ in targets}.values():
        declared[:] = [item for item in declared if item not in unwanted]


def _drop_header(keys: Sequence[str], shader: Shader) -> None:
    shader.info = {key: value for key, value in shader.info.items() if key not in keys}


def _whole(name: str, change: Callable[[Shader], object]) -> Edit:
    return Edit(name, lambda shader: [shader], lambda _, shader: change(shader))


def _shrink_group(size: int, shader: Shader) -> None:
    if shader.workgroup_size is not None:
        shader.info["workgroup_size"] = f"{size}, 1, 1"


def _is_effect(instr: Instr) -> bool:
    return not isinstance(instr, Jump) and not can_remove(instr)


COARSE = (
    Edit("removing declarations", _unused_declarations, _undeclare),
    Edit("removing ifs and loops", _constructs(If, Loop), _each(remove)),
    Edit("removing effects", _where(_is_effect), partial(_cut, 0)),
    Edit("removing dead code", _where(lambda i: i.dest and not i.dest.uses and can_remove(i)), partial(_cut, 0)),
    Edit("keeping then branches", _constructs(If), _each(lambda node: unwrap(node, node.then_body))),
    Edit("keeping else branches", _constructs(If), _each(lambda node: unwrap(node, node.else_body))),
    Edit("unwrapping loops", _constructs(Loop), _each(_unwrap_loop)),
    *[Edit("deciding gotos", _jumps("goto_if"), _each(partial(gotos.decide, side))) for side in (0, 1)],
    Edit("joining blocks", _jumps("goto"), _each(gotos.join)),
    Edit("removing instructions", instructions, partial(_cut, 0), sweeps=False),
)
"""Enough to take most of a large shader away."""

FINE = (
    *[_whole("shrinking the work group", partial(_shrink_group, size)) for size in (1, 2)],
    _whole("inlining calls", InlineFunctions(limit=10_000)),
    *[_whole("promoting variables", promote) for promote in (VariablesToSsa(), RegistersToSsa())],
    *[_forward(position) for position in range(3)],
    *[Edit("using constants", _where(_is_computed), partial(_cut, number)) for number in (0, 1, -1, 1.0)],
    Edit("folding constants", _where(lambda i: isinstance(i, Alu | Deref)), _each(ConstantFolding().rewrite)),
    Edit("propagating copies", _where(lambda i: isinstance(i, Alu | Phi)), _each(CopyPropagation().rewrite)),
    Edit("fixing indices", _where(lambda i: isinstance(i, Deref) and len(i.srcs) == 2), _each(_fix_index)),
    Edit("simplifying stores", _where(_is_plain_store), _each(_store_directly)),
    *[Edit("narrowing vectors", _where(partial(_can_narrow, n)), _each(partial(_narrow, n))) for n in range(4)],
    *[Edit("reusing values", _where(_is_computed), _each(partial(_reuse, distance))) for distance in range(4)],
    Edit("removing header fields", lambda shader: [k for k in shader.info if k != "workgroup_size"], _drop_header),
)
