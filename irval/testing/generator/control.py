"""Statements that hold others, or leave them: ifs, loops, jumps and calls."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from attrs import evolve

from irval.ir import Def, Deref, Function, Param, Src, Type
from irval.ir.builder import new_function
from irval.ir.nodes import JumpKind
from irval.ir.rewrite import set_incoming
from irval.testing.generator.arithmetic import condition
from irval.testing.generator.counting import Counting, choose_counting
from irval.testing.generator.writer import OpenFunction, OpenLoop, Value, Writer

MAX_DEPTH = 4
MAX_TRIPS = 64
"""No instruction runs more often than this in one call from `main`."""
_ROUNDS = (1, 2, 2, 3, 3, 0)
_SHORT_BODY_ROUNDS = (1, 2, 2, 3, 3, 3, 4, 4, 4, 5, 6, 7, 8, 0, 0, 1, 2, 3, 9, 16, 17)
_VARYING_ROUNDS = 3
"""A limit that comes from the inputs is masked with this."""
_JUMPING_ARMS = (None, None, None, None, None, None, "then", "else")
"""Which branch of an if ends in a jump. Mostly neither does."""
_RESULT_TYPE = Type.named("uint")


@contextmanager
def scope(writer: Writer, *, uniform: bool = True) -> Iterator[list[Value]]:
    """Open a body. `uniform` says whether all invocations that reach it agree on entering it."""
    current, outside = writer.current, writer.current.uniform
    current.scopes.append([])
    current.uniform &= uniform
    writer.depth += 1
    yield current.scopes[-1]
    writer.depth -= 1
    current.uniform = outside
    current.scopes.pop()


def _phi_count(writer: Writer, options: tuple[int, ...]) -> int:
    count = writer.choices.one_of(options)
    return count if "phis" in writer.features else 0


# Ifs and jumps


def branch(writer: Writer) -> None:
    """An if. Either branch may end in a jump; otherwise phis may join their values."""
    if writer.depth >= MAX_DEPTH:
        return
    b = writer.builder
    phi_count = _phi_count(writer, (0, 1, 1, 2))
    has_else = writer.choices.chance(0.5)
    jumping_arm = writer.choices.one_of(_JUMPING_ARMS)
    test, uniform = condition(writer)
    kind = None if jumping_arm is None else _jump_kind(writer, uniform)
    models: list[Value] = []
    with b.if_(test) as node, scope(writer, uniform=uniform):
        writer.statements()
        if kind is None:
            models = [writer.pick(writer.base()) for _ in range(phi_count)]
        _end_arm(writer, kind if jumping_arm == "then" else None)
    with b.else_(node), scope(writer, uniform=uniform):
        if has_else:
            writer.statements()
        others = [writer.same_type(model, besides=model) for model in models]
        _end_arm(writer, kind if jumping_arm == "else" else None)
    for model, other in zip(models, others, strict=True):
        writer.add(b.if_phi(node, model.ssa, other), model.base)


def _end_arm(writer: Writer, kind: JumpKind | None) -> None:
    # The branch may have brought a barrier into the loop since the jump was chosen.
    if kind is None or not _may_jump(writer, kind, uniform=True):
        writer.store_unused()
    else:
        _leave(writer, kind)


def jump(writer: Writer) -> None:
    """An if that holds only a jump."""
    kind = _jump_kind(writer, uniform=True)
    if kind is not None:
        test, uniform = condition(writer, uniform=not _may_jump(writer, kind, uniform=False))
        if kind == "return":
            writer.store_unused()
        with writer.builder.if_(test), scope(writer, uniform=uniform):
            _leave(writer, kind)


def _jump_kind(writer: Writer, uniform: bool) -> JumpKind | None:
    kinds: list[JumpKind] = ["break", "break", "continue", "continue", "return"] if writer.current.loops else ["return"]
    kind = writer.choices.one_of(kinds)
    if kind not in writer.features:
        return None
    # A return from the top of `main` hides all that follows, so it is rare.
    is_top_of_main = writer.current is writer.main and not writer.current.loops
    if is_top_of_main and not writer.choices.chance(0.3):
        return None
    return kind if _may_jump(writer, kind, uniform) else None


def _may_jump(writer: Writer, kind: JumpKind, uniform: bool) -> bool:
    """Whether a jump is allowed here. It must not take part of a work group out of a loop that has a barrier."""
    loops = writer.current.loops if kind == "return" else writer.current.loops[-1:]
    if kind == "continue" and not loops[0].may_continue:
        return False
    return (uniform and writer.current.all_present) or not any(loop.has_barrier for loop in loops)


def _leave(writer: Writer, kind: JumpKind) -> None:
    """Write a jump, and note what it gives to the phis at its target."""
    current = writer.current
    if kind == "return":
        current.diverged |= not current.all_present
    else:
        loop = current.loops[-1]
        loop.diverged |= not current.all_present
        if kind == "continue":
            values = _next_values(writer, loop)
            loop.repeats.append((writer.builder.cursor, values))
        else:
            if loop.before_breaks is None:
                loop.before_breaks = list(loop.scope)
            if loop.result is not None:
                loop.exits.append((writer.builder.cursor, writer.same_type(loop.result)))
    writer.store_unused()
    writer.builder.jump(kind)


# Loops


def _next_values(writer: Writer, loop: OpenLoop) -> list[Def]:
    """For the counter and the other phis of the header. Some swap, which a pass that makes copies may get wrong."""
    values = []
    for index, phi in enumerate(loop.phis):
        other = loop.phis[index - 1]
        if other is not phi and writer.choices.chance(0.5):
            values.append(other.ssa)
        elif phi.base == "int" and writer.choices.chance(0.7):  # A sum in which every round shows, and their order.
            values.append(writer.mixed(phi.ssa, writer.same_type(phi, besides=phi)))
        else:
            values.append(writer.same_type(phi, besides=phi))
    return [loop.advance(), *values]


def _choose_limit(writer: Writer, rounds: int, tests_first: bool) -> tuple[Counting, Def, bool]:
    """How a loop counts, its limit, and whether that is uniform. Most limits are constants."""
    choices = writer.choices
    if choices.chance(0.2):
        bound = writer.pick("int", 32)
        return Counting(_VARYING_ROUNDS), writer.builder.iand(writer.read(bound), _VARYING_ROUNDS), bound.uniform
    bits = choices.one_of([32] * 12 + writer.sizes("int"))
    counting = choose_counting(choices, rounds, bits, tests_following=choices.chance(0.15 if tests_first else 0.6))
    return counting, writer.builder.const(counting.limit, bits), True


def _test(writer: Writer, counting: Counting, value: Def, limit: Def, uniform: bool) -> None:
    """Leave the loop if it has counted to its end. The `break` may be in either branch, and may follow a store."""
    b = writer.builder
    test, in_then = counting.compare(b, value, limit), counting.leaves_if
    if writer.choices.chance(0.08 if in_then else 0.3):
        test, in_then = b.inot(test), not in_then

    def leave() -> None:
        with scope(writer, uniform=uniform):
            if writer.choices.chance(0.25):
                writer.add(b.inot(value), "int")
            _leave(writer, "break")

    with b.if_(test) as node:
        if in_then:
            leave()
    if not in_then:
        with b.else_(node):
            leave()


def loop(writer: Writer, short_body: Callable[[], object] | None = None) -> None:
    """A loop that counts, and tests at its top or after its body. The plan gives that body, unless the caller does."""
    b, current, choices = writer.builder, writer.current, writer.choices
    rounds = choices.one_of(_SHORT_BODY_ROUNDS if short_body and writer.trips == 1 else _ROUNDS)
    trips = max(rounds + 1, _VARYING_ROUNDS) + 1
    if writer.depth >= MAX_DEPTH or writer.trips * trips > MAX_TRIPS:
        return
    phi_count, tests_first = _phi_count(writer, (0, 1, 1, 1, 2, 2, 3)), not choices.chance(0.3)
    counting, limit, uniform = _choose_limit(writer, rounds, tests_first)
    model, starts = None, []
    if phi_count:
        model = writer.pick(writer.base())
        starts = [model.ssa, *(writer.same_type(model, besides=model) for _ in range(phi_count - 1))]
    start, outer_trips = b.const(counting.start, counting.bits), writer.trips
    writer.trips *= trips
    current.peak_trips = max(current.peak_trips, writer.trips)
    with b.loop() as node, scope(writer) as values:
        counter = b.loop_phi(node, start)
        early = (
            counting.advance(b, counter) if tests_first and (counting.tests_following or choices.chance(0.2)) else None
        )
        state = OpenLoop([], lambda: early or counting.advance(b, counter), scope=values, diverged=not uniform)
        state.result, state.may_continue = model if choices.chance(0.3) else None, tests_first
        current.loops.append(state)
        if model is not None:
            state.phis = [writer.add(b.loop_phi(node, start), model.base) for start in starts]
        writer.add(counter, "int", uniform=True).used = True
        if tests_first:
            _test(writer, counting, early if early and counting.tests_following else counter, limit, uniform)
        (short_body or writer.statements)()
        following = _next_values(writer, state)
        if not tests_first:
            if choices.chance(0.7):  # Else the stores come after the test, which is then in the middle.
                writer.store_unused()
            _test(writer, counting, following[0] if counting.tests_following else counter, limit, uniform)
        for phi in state.phis:
            phi.used = True  # They are stored after the loop.
        writer.store_unused()
        state.repeats.append((b.cursor, following))
    current.loops.pop()
    writer.trips = outer_trips
    _close_loop(writer, state, counter)


def _close_loop(writer: Writer, state: OpenLoop, counter: Def) -> None:
    """Complete the phis of the header, and put in scope what the loop leaves behind."""
    for cursor, values in state.repeats:
        for phi, value in zip([counter, *(phi.ssa for phi in state.phis)], values, strict=True):
            set_incoming(phi, cursor.block, value)
    for inner in state.before_breaks or ():
        is_shown = inner in state.phis or writer.choices.chance(0.5)
        writer.current.scopes[-1].append(evolve(inner, uniform=False, used=not is_shown))
    if state.result is not None:
        writer.add(writer.builder.phi({cursor.block: value for cursor, value in state.exits}), state.result.base)


# Calls


def define_and_call(writer: Writer, short_body: Callable[[], object] | None = None) -> None:
    """The statements that follow, or the caller's, become a function. It may give a result through a pointer."""
    if writer.depth >= MAX_DEPTH:
        return
    caller = writer.current
    models = [writer.pick(writer.base()) for _ in range(writer.choices.below(3))]
    has_result = "variables" in writer.features and writer.choices.chance(0.6)
    params = [Param(model.ssa.bit_size, model.ssa.num_components) for model in models]
    if has_result:
        params.append(Param(32, 1))
    function = new_function(writer.shader, f"f{len(writer.shader.functions)}", params)
    writer.current = current = OpenFunction(function)
    b = current.builder
    for index, model in enumerate(models):
        size, width = model.ssa.bit_size, model.ssa.num_components
        writer.add(b.intrinsic("load_param", bit_size=size, num_components=width, param_idx=index), model.base)
    writer.depth += 1
    (short_body or writer.statements)()
    writer.depth -= 1
    if has_result:
        pointer = Src(b.intrinsic("load_param", param_idx=len(models)))
        cast = b.insert(Deref(Def(32), [pointer], "cast", ("function_temp",), _RESULT_TYPE))
        b.store(cast.dest, writer.read_def(writer.pick("int", 32)))
    writer.store_unused()
    current.finish()
    writer.current = caller
    caller.peak_trips = max(caller.peak_trips, current.peak_trips)
    writer.callees.append((function, models, max(current.peak_trips // writer.trips, 1)))
    _call(writer, function, [model.ssa for model in models])


def call_again(writer: Writer) -> None:
    """Call an earlier function. Only `main` does, so that there is no recursion and inlining adds little."""
    if writer.callees and writer.current is writer.main:
        function, models, trips = writer.choices.one_of(writer.callees)
        if trips * writer.trips <= MAX_TRIPS:
            _call(writer, function, [writer.same_type(model) for model in models])


def _call(writer: Writer, function: Function, args: list[Def]) -> None:
    b = writer.builder
    if len(args) == len(function.params or ()):
        b.call(function, *args)
        return
    result = b.deref(b.local(f"result{len(b.function.variables)}", _RESULT_TYPE))
    b.store(result, writer.current.number(0))  # The callee may return early.
    b.call(function, *args, result)
    writer.add(b.load(result), "int")
