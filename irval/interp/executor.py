"""Control flow: running a batch's lanes through blocks and calls, each block for the lanes that wait for it."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from irval.interp import recovery, speculation
from irval.interp.batch import Activation, Batch, Compute
from irval.interp.events import InstructionListener
from irval.interp.faults import fault_at
from irval.interp.instructions import prepare
from irval.interp.program import Program
from irval.interp.schedule import ENTRY, Rank, Schedule
from irval.interp.step_limit import StepLimit
from irval.ir import Block, Call, Def, Function, If, Instr, Jump, Loop, Phi
from irval.ir.poison import Channel
from irval.launch.events import Listener, Step
from irval.launch.faults import Fault, FaultKind, Trap
from irval.launch.model import Array

MAX_CALL_DEPTH = 256


class _Action(NamedTuple):
    """An instruction, ready to run."""

    instr: Instr
    compute: Compute | None
    """None for a call."""
    dest: Def | None
    merges: bool
    """Whether the lanes that are not active still need what the result held before."""


class _Edge(NamedTuple):
    rank: Rank
    copies: list[tuple[Def, Def]]
    """Each phi of the target, and its source on this edge."""
    repeats: Loop | Instr | None
    """For a jump back, what to name if it is taken too often."""


class _Code(NamedTuple):
    """A block, ready to run."""

    phis: list[Phi]
    actions: list[_Action]
    jump: Jump | None
    branch: If | Jump | None
    """What chooses between two edges. The first edge is for a true condition."""
    edges: list[_Edge | None]
    """None leads to the function's end."""


class Executor:
    """Runs the batches of one run. It prepares each block when first reached, and the program keeps that."""

    def __init__(self, listeners: Sequence[Listener]) -> None:
        self._step_listeners = [listener for listener in listeners if listener.steps]
        self._followers = [listener for listener in listeners if isinstance(listener, InstructionListener)]

    def execute(self, batch: Batch, entry: Function, arguments: Sequence[Array]) -> None:
        """Run a batch to its end. A call suspends the caller's generator, so that Python's own stack stays flat."""
        self._limit = StepLimit(batch)
        stack = [self._function(batch, entry, Activation(arguments))]
        try:
            while stack:
                call = next(stack[-1], None)
                if call is None:
                    stack.pop()
                    continue
                if call.indirect or not call.callee.body:
                    what = "a call through a pointer" if call.indirect else f"{call.callee.name}, which has no body,"
                    raise Trap(FaultKind.UNSUPPORTED, f"{what} cannot be run")
                if len(stack) > MAX_CALL_DEPTH:
                    raise Trap(FaultKind.LIMIT, f"calls nest more than {MAX_CALL_DEPTH} deep")
                self._check_steps(batch, call)
                activation = Activation([batch.activation.values[src.value] for src in call.args], len(stack))
                for follower in self._followers:
                    follower.on_call(batch, call, activation)
                stack.append(self._function(batch, call.callee, activation))
        except Trap as trap:
            raise _fault(batch, trap, batch.instr) from None
        finally:
            self._limit.finish()

    def enter(self, batch: Batch, block: Block) -> bool:
        """Called before the active lanes run a block. A subclass may end those lanes, by answering False."""
        return True

    def _function(self, batch: Batch, function: Function, activation: Activation) -> Iterator[Call]:
        """Run a function for the active lanes. It yields each call, and goes on once that has returned."""
        schedule = batch.program.schedule(function)
        ranks = [ENTRY]
        waiting = {ENTRY: batch.mask}
        batch.activation = activation
        while ranks:
            rank = heapq.heappop(ranks)
            block, mask = schedule.blocks[-rank.negated_target], waiting.pop(rank)
            if mask is not batch.mask:
                batch.select(mask)
            if not self.enter(batch, block):
                continue
            code: _Code = batch.program.prepared.get(block) or _prepare(batch.program, schedule, block)
            self._limit.steps += len(code.actions) + 1
            yield from self._block(batch, code)
            if not batch.count:
                continue
            for edge, lanes in self._leave(batch, code):
                if edge.repeats:
                    self._check_steps(batch, edge.repeats, (waiting[each] for each in sorted(waiting)))
                if edge.rank in waiting:
                    waiting[edge.rank] = waiting[edge.rank] | lanes
                else:
                    waiting[edge.rank] = lanes
                    heapq.heappush(ranks, edge.rank)

    def _block(self, batch: Batch, code: _Code) -> Iterator[Call]:
        """Run the instructions of a block, unless all lanes halt or are terminated first."""
        activation, values = batch.activation, batch.activation.values
        if self._step_listeners:
            for phi in code.phis:
                self._announce(batch, phi, values[phi.dest], batch.mask)
        for instr, compute, dest, merges in code.actions:
            batch.instr, mask = instr, batch.mask
            if activation.poison:
                speculation.spread(batch, instr)
            for follower in self._followers:
                follower.before(batch, instr)
            try:
                result = compute(batch) if compute else None
            except Trap as trap:
                assert compute is not None
                result = recovery.go_on(batch, compute, trap)
            for follower in self._followers:
                follower.after(batch, instr)
            if dest is not None and result is not None:
                keep = merges and not batch.is_full and dest in values
                values[dest] = np.where(mask, result, values[dest]) if keep else result
            if self._step_listeners:
                self._announce(batch, instr, result, mask)
            if isinstance(instr, Call):
                yield instr
                batch.activation = activation
                batch.select(mask & batch.alive)
            if not batch.count:
                return

    def _leave(self, batch: Batch, code: _Code) -> Iterator[tuple[_Edge, Array]]:
        """The edges that lanes take out of a block. Their phis are set on the way."""
        mask, values = batch.mask, batch.activation.values
        condition = _condition(batch, code.branch) if code.branch else None
        if code.branch:
            for follower in self._followers:
                follower.on_branch(batch, code.branch, _tested(code.branch))
        last = code.jump or code.branch
        if self._step_listeners and last:
            self._announce(batch, last, condition, mask)
        if code.jump and code.jump.kind in ("halt", "abort"):
            batch.alive = batch.alive & ~mask
        for edge, lanes in _routes(batch, code.edges, condition):
            if edge is None:
                continue
            everyone = batch.is_full and lanes is mask
            # One phi may be the source of another, so all are read before any is written.
            incoming = [(phi, values[source]) for phi, source in edge.copies]
            for phi, value in incoming:
                values[phi] = value if everyone or phi not in values else np.where(lanes, value, values[phi])
            if batch.activation.poison:
                speculation.cross_edge(batch, edge.copies, lanes)
            for follower in self._followers:
                follower.on_edge(batch, edge.copies, lanes)
            yield edge, lanes

    def _announce(self, batch: Batch, node: Instr | If, value: Array | None, mask: Array) -> None:
        """`mask` has the lanes that ran the instruction, which may have stopped some of them."""
        invocations = np.flatnonzero(mask) + batch.first
        step = Step(node, invocations, None if value is None else batch.narrow(value).copy())
        for listener in self._step_listeners:
            listener.on_step(step)

    def _check_steps(self, batch: Batch, place: Instr | Loop, waiting: Iterable[Array] = ()) -> None:
        if trap := self._limit.check(waiting):
            raise _fault(batch, trap, place)


def _prepare(program: Program, schedule: Schedule, block: Block) -> _Code:
    actions = []
    jump = block.jump
    for instr in block:
        if instr is not jump and not isinstance(instr, Phi):
            merges = instr.dest is not None and schedule.outlives_iteration(block, instr.dest)
            compute = None if isinstance(instr, Call) else prepare(program, instr)
            actions.append(_Action(instr, compute, instr.dest, merges))
    conditional_jump = jump if jump and jump.srcs else None
    branch = schedule.branches.get(block) if jump is None else conditional_jump
    targets = jump.targets if jump and jump.targets else schedule.successors[block]
    edges = [_edge(schedule, block, target) for target in targets]
    code = program.prepared[block] = _Code(block.phis, actions, jump, branch, edges)
    return code


def _edge(schedule: Schedule, block: Block, target: Block) -> _Edge | None:
    if not schedule.successors[target]:
        return None
    rank = schedule.rank(block, target)
    copies = [(phi.dest, src.value) for phi in target.phis for src in phi.srcs if src.pred is block]
    repeats = (schedule.loops.get(target) or block.last) if rank.goes_back else None
    return _Edge(rank, copies, repeats)


def _tested(branch: If | Jump) -> Def:
    return (branch.condition if isinstance(branch, If) else branch.srcs[0]).value


def _condition(batch: Batch, branch: If | Jump) -> Array:
    tested = _tested(branch)
    speculation.require_clean(batch, [Channel(tested, 0)])
    return batch.activation.values[tested][:1]


def _routes(batch: Batch, edges: list[_Edge | None], condition: Array | None) -> list[tuple[_Edge | None, Array]]:
    """Each edge that some active lanes take, with those lanes."""
    mask = batch.mask
    if condition is None:
        return [(edges[0], mask)] if edges else []
    taken = np.logical_and(mask, condition[0])
    count = np.count_nonzero(taken)
    if count == batch.count:
        return [(edges[0], mask)]
    if count == 0:
        return [(edges[1], mask)]
    return [(edges[0], taken), (edges[1], mask ^ taken)]


def _fault(batch: Batch, trap: Trap, place: Instr | Loop) -> Fault:
    invocation = batch.grid.invocation(int(batch.invocations[trap.lane or 0]))
    return fault_at(trap, batch.program.shader, place, invocation)
