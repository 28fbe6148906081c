"""Statements that hold others, or leave them: ifs, loops, jumps and calls."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from attrs import evolve

from irval.ir import Def, Deref, Function, Param, Src, Type
from irval.ir.builder import new_function
from irval.ir.nodes import JumpKind
from irval.ir.rewrite import set_incoming
from irval.testing.generator.arithmetic import condition
from irval.testing.generator.writer import Frame, OpenLoop, Value, Writer

MAX_DEPTH = 4
MAX_TRIPS = 64
"""No instruction runs more often than this in one call from `main`."""
_LOOP_TRIPS = 4
_RESULT_TYPE = Type.named("uint")


@contextmanager
def _scope(w: Writer, *, uniform: bool = True) -> Iterator[list[Value]]:
    frame, outside = w.frame, w.frame.uniform
    frame.scopes.append([])
    frame.uniform &= uniform
    w.depth += 1
    yield frame.scopes[-1]
    w.depth -= 1
    frame.uniform = outside
    frame.scopes.pop()


# Ifs and jumps


def branch(w: Writer) -> None:
    """An if. Either branch may end in a jump; otherwise phis may join their values."""
    if w.depth >= MAX_DEPTH:
        return
    b, phis, has_else = w.b, w.genes.choice((0, 1, 1, 2)) * ("phis" in w.features), w.genes.chance(0.5)
    jumping_arm = w.genes.choice((None, None, None, None, None, None, 0, 1))
    test, uniform = condition(w)
    kind = None if jumping_arm is None else _jump_kind(w, uniform)
    models: list[Value] = []
    with b.if_(test) as node, _scope(w, uniform=uniform):
        w.statements()
        models += [w.pick(w.base()) for _ in range(0 if kind else phis)]
        _end_arm(w, kind if jumping_arm == 0 else None)
    with b.else_(node), _scope(w, uniform=uniform):
        if has_else:
            w.statements()
        others = [w.alike(model, besides=model) for model in models]
        _end_arm(w, kind if jumping_arm == 1 else None)
    for model, other in zip(models, others, strict=True):
        w.add(b.if_phi(node, model.ssa, other), model.base)


def _end_arm(w: Writer, kind: JumpKind | None) -> None:
    # The branch may have brought a barrier into the loop since the jump was chosen.
    if kind is None or not _may_jump(w, kind, uniform=True):
        w.observe_unused()
    else:
        _leave(w, kind)


def jump(w: Writer) -> None:
    """An if that holds only a jump."""
    kind = _jump_kind(w, uniform=True)
    if kind is not None:
        test, uniform = condition(w, uniform=not _may_jump(w, kind, uniform=False))
        if kind == "return":
            w.observe_unused()
        with w.b.if_(test), _scope(w, uniform=uniform):
            _leave(w, kind)


def _jump_kind(w: Writer, uniform: bool) -> JumpKind | None:
    kinds: list[JumpKind] = ["break", "break", "continue", "continue", "return"] if w.frame.loops else ["return"]
    kind = w.genes.choice(kinds)
    # A return from the top of `main` hides all that follows, so it is rare.
    wanted = kind in w.features and (bool(w.frame.loops) or w.frame is not w.main or w.genes.chance(0.3))
    return kind if wanted and _may_jump(w, kind, uniform) else None


def _may_jump(w: Writer, kind: JumpKind, uniform: bool) -> bool:
    """All of a work group must stay in a loop that has a barrier."""
    loops = w.frame.loops if kind == "return" else w.frame.loops[-1:]
    if kind == "continue" and not loops[0].may_continue:
        return False
    return (uniform and w.frame.all_present) or not any(loop.has_barrier for loop in loops)


def _leave(w: Writer, kind: JumpKind) -> None:
    frame = w.frame
    if kind == "return":
        frame.diverged |= not frame.all_present
    else:
        loop = frame.loops[-1]
        loop.diverged |= not frame.all_present
        if kind == "continue":
            _repeat(w, loop)
        else:
            if loop.lasting is None:
                loop.lasting = list(loop.scope)
            if loop.result is not None:
                loop.exits.append((w.b.cursor, w.alike(loop.result)))
    w.observe_unused()
    w.b.jump(kind)


# Loops


def _repeat(w: Writer, loop: OpenLoop) -> None:
    """Choose what the header's phis become. One that takes another's value makes a swap, which copies get wrong."""
    values = []
    for index, phi in enumerate(loop.phis):
        other = loop.phis[index - 1]
        swaps = other is not phi and w.genes.chance(0.5)
        values.append(other.ssa if swaps else w.alike(phi, besides=phi))
    loop.repeats.append((w.b.cursor, values))


def loop(w: Writer) -> None:
    """It counts, at the top or the bottom, to a limit that may differ between invocations."""
    if w.depth >= MAX_DEPTH or w.trips * _LOOP_TRIPS > MAX_TRIPS:
        return
    b, frame, has_phis = w.b, w.frame, "phis" in w.features
    count, tests_first = w.genes.choice((0, 1, 1, 2, 2, 3)) * has_phis, w.genes.chance(0.7)
    bound = w.pick("int", 32) if w.genes.chance(0.5) else None
    uniform = bound is None or bound.uniform
    limit = b.const(1 + w.genes.below(_LOOP_TRIPS - 1)) if bound is None else b.iand(w.read(bound), _LOOP_TRIPS - 1)
    model = w.pick(w.base()) if count else None
    starts = [] if model is None else [model.ssa, *(w.alike(model, besides=model) for _ in range(count - 1))]
    state = OpenLoop([], model if w.genes.chance(0.4) else None, may_continue=tests_first, diverged=not uniform)
    zero, outer_trips = frame.number(0), w.trips
    w.trips *= _LOOP_TRIPS
    frame.peak_trips = max(frame.peak_trips, w.trips)
    frame.loops.append(state)

    def test() -> None:
        with b.if_(b.uge(counter, limit)), _scope(w, uniform=uniform):
            _leave(w, "break")

    with b.loop() as node, _scope(w) as state.scope:
        counter = b.loop_phi(node, zero)
        w.add(counter, "int", uniform=True).used = True
        state.phis = [] if model is None else [w.add(b.loop_phi(node, start), model.base) for start in starts]
        following = b.iadd(counter, frame.number(1))
        if tests_first:
            test()
        w.statements()
        if not tests_first:
            test()
        _repeat(w, state)
        w.observe_unused()
    frame.loops.pop()
    w.trips = outer_trips
    for cursor, values in state.repeats:
        set_incoming(counter, cursor.block, following)
        for phi, value in zip(state.phis, values, strict=True):
            set_incoming(phi.ssa, cursor.block, value)
    frame.scopes[-1] += [evolve(value, uniform=False, used=value not in state.phis) for value in state.lasting or ()]
    if state.result is not None:
        w.add(b.phi({cursor.block: value for cursor, value in state.exits}), state.result.base)


# Calls


def define_and_call(w: Writer) -> None:
    """The statements that follow become a function. It may give a result through a pointer, as in SPIR-V."""
    if w.depth >= MAX_DEPTH:
        return
    caller = w.frame
    models = [w.pick(w.base()) for _ in range(w.genes.below(3))]
    has_result = "variables" in w.features and w.genes.chance(0.6)
    params = [Param(model.ssa.bit_size, model.ssa.num_components) for model in models] + [Param(32, 1)] * has_result
    function = new_function(w.shader, f"f{len(w.shader.functions)}", params)
    w.frame = frame = Frame(function)
    b = frame.b
    for index, model in enumerate(models):
        size, width = model.ssa.bit_size, model.ssa.num_components
        w.add(b.intrinsic("load_param", bit_size=size, num_components=width, param_idx=index), model.base)
    w.depth += 1
    w.statements()
    w.depth -= 1
    if has_result:
        pointer = Src(b.intrinsic("load_param", param_idx=len(models)))
        cast = b.insert(Deref(Def(32), [pointer], "cast", ("function_temp",), _RESULT_TYPE))
        b.store(cast.dest, w.whole(w.pick("int", 32)))
    w.observe_unused()
    frame.finish()
    w.frame = caller
    caller.peak_trips = max(caller.peak_trips, frame.peak_trips)
    w.callees.append((function, models, max(frame.peak_trips // w.trips, 1)))
    _call(w, function, [model.ssa for model in models])


def call_again(w: Writer) -> None:
    """Only from `main`, so that there is no recursion, and inlining adds little."""
    if w.callees and w.frame is w.main:
        function, models, trips = w.genes.choice(w.callees)
        if trips * w.trips <= MAX_TRIPS:
            _call(w, function, [w.alike(model) for model in models])


def _call(w: Writer, function: Function, args: list[Def]) -> None:
    b = w.b
    if len(args) == len(function.params or ()):
        b.call(function, *args)
        return
    result = b.deref(b.local(f"result{len(b.function.variables)}", _RESULT_TYPE))
    b.store(result, w.frame.number(0))  # The callee may return early.
    b.call(function, *args, result)
    w.add(b.load(result), "int")
