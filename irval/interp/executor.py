"""Control flow: running a batch's lanes through blocks and calls, each block for the lanes that wait for it."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from irval.interp import speculation
from irval.interp.batch import Batch, Compute, Frame, Step
from irval.interp.faults import Fault, Trap
from irval.interp.instructions import prepare
from irval.interp.schedule import Schedule
from irval.ir import Block, Call, Def, Function, If, Instr, Jump, Loop, Phi
from irval.launch.model import Array

MAX_CALL_DEPTH = 256


class _Action(NamedTuple):
    instr: Instr
    compute: Compute | None
    """None for a call."""
    dest: Def | None
    merges: bool
    """Whether the lanes that are not active still need what the result held before."""


class _Edge(NamedTuple):
    rank: tuple[float, int]
    copies: list[tuple[Def, Def]]
    """Each phi of the target, and its source on this edge."""
    repeats: Loop | Instr | None
    """For a jump back, what to name if it is taken too often."""


class _Code(NamedTuple):
    phis: list[Phi]
    actions: list[_Action]
    jump: Jump | None
    branch: If | Jump | None
    edges: list[_Edge | None]
    """None leads to the function's end."""


class Executor:
    """One for a whole run: each block is prepared when first reached, and kept for the later batches."""

    def __init__(self) -> None:
        self._code: dict[Block, _Code] = {}
        self._steps = 0

    def execute(self, batch: Batch, entry: Function, arguments: Sequence[Array]) -> None:
        """A call suspends the caller's generator, so that Python's own stack stays flat."""
        self._steps = 0
        stack = [self._function(batch, entry, Frame(arguments))]
        try:
            while stack:
                call = next(stack[-1], None)
                if call is None:
                    stack.pop()
                    continue
                if call.indirect or not call.callee.body:
                    what = "a call through a pointer" if call.indirect else f"{call.callee.name}, which has no body,"
                    raise Trap("unsupported", f"{what} cannot be run")
                if len(stack) > MAX_CALL_DEPTH:
                    raise Trap("limit", f"calls nest more than {MAX_CALL_DEPTH} deep")
                self._check_steps(batch, call)
                frame = Frame([batch.frame.values[src.value] for src in call.args], len(stack))
                stack.append(self._function(batch, call.callee, frame))
        except Trap as trap:
            raise _fault(batch, trap, batch.instr) from None

    def _function(self, batch: Batch, function: Function, frame: Frame) -> Iterator[Call]:
        schedule, values, listening = batch.program.schedule(function), frame.values, batch.run.listener is not None
        ranks: list[tuple[float, int]] = [(0, 0)]
        waiting = {ranks[0]: batch.mask}
        batch.frame = frame
        while ranks:
            rank = heapq.heappop(ranks)
            block, mask = schedule.blocks[-rank[1]], waiting.pop(rank)
            if mask is not batch.mask:
                batch.select(mask)
            code = self._code.get(block) or self._prepare(schedule, block)
            self._steps += len(code.actions) + 1
            if listening:
                for phi in code.phis:
                    _tell(batch, phi, values[phi.dest])
            for instr, compute, dest, merges in code.actions:
                batch.instr = instr
                if frame.poison:
                    speculation.spread(batch, instr)
                result = compute(batch) if compute else None
                if dest is not None and result is not None:
                    keep = merges and not batch.is_full and dest in values
                    values[dest] = np.where(mask, result, values[dest]) if keep else result
                if listening:
                    _tell(batch, instr, result, mask)
                if isinstance(instr, Call):
                    yield instr
                    batch.frame = frame
                    batch.select(mask & batch.alive)
                if batch.mask is not mask:
                    mask = batch.mask
                    if not batch.count:
                        break
            else:
                for edge, lanes in self._leave(batch, code):
                    if edge.rank in waiting:
                        waiting[edge.rank] = waiting[edge.rank] | lanes
                    else:
                        waiting[edge.rank] = lanes
                        heapq.heappush(ranks, edge.rank)

    def _leave(self, batch: Batch, code: _Code) -> Iterator[tuple[_Edge, Array]]:
        """The edges that lanes take out of a block. Their phis are set on the way."""
        mask, values, branch = batch.mask, batch.frame.values, code.branch
        routes = [(code.edges[0], mask)] if code.edges else []
        condition = None
        if branch is not None:
            tested = (branch.condition if isinstance(branch, If) else branch.srcs[0]).value
            speculation.require_clean(batch, tested)
            condition = values[tested][:1]
            taken = np.logical_and(mask, condition[0])
            count = np.count_nonzero(taken)
            if count < batch.count:
                routes = [(code.edges[0], taken), (code.edges[1], mask ^ taken)] if count else [(code.edges[1], mask)]
        if batch.run.listener and (last := code.jump or branch):
            _tell(batch, last, condition)
        if code.jump and code.jump.kind in ("halt", "abort"):
            batch.alive = batch.alive & ~mask
        for edge, lanes in routes:
            if edge is None:
                continue
            if edge.repeats:
                self._check_steps(batch, edge.repeats)
            everyone = batch.is_full and lanes is mask
            for phi, value in [(phi, values[source]) for phi, source in edge.copies]:
                values[phi] = value if everyone or phi not in values else np.where(lanes, value, values[phi])
            if batch.frame.poison:
                speculation.cross_edge(batch, edge.copies, lanes)
            yield edge, lanes

    def _check_steps(self, batch: Batch, place: Instr | Loop) -> None:
        if self._steps > batch.run.max_steps:
            problem = f"still running after {batch.run.max_steps:,} steps; if it does end, raise the step limit"
            raise _fault(batch, Trap("step-limit", problem), place)

    def _prepare(self, schedule: Schedule, block: Block) -> _Code:
        actions = []
        for instr in block:
            if not isinstance(instr, Phi | Jump):
                merges = instr.dest is not None and schedule.outlives_iteration(block, instr.dest)
                actions.append(_Action(instr, None if isinstance(instr, Call) else prepare(instr), instr.dest, merges))
        jump = block.jump
        branch = schedule.branches.get(block) if jump is None else jump if jump.srcs else None
        targets = (jump and jump.targets) or schedule.successors[block]  # Where true goes comes first.
        edges = [_edge(schedule, block, target) for target in targets]
        code = self._code[block] = _Code(block.phis, actions, jump, branch, edges)
        return code


def _edge(schedule: Schedule, block: Block, target: Block) -> _Edge | None:
    if not schedule.successors[target]:
        return None
    rank = schedule.rank(block, target)
    copies = [(phi.dest, src.value) for phi in target.phis for src in phi.srcs if src.pred is block]
    return _Edge(rank, copies, (schedule.loops.get(target) or block.last) if rank[0] % 1 else None)


def _tell(batch: Batch, node: Instr | If, value: Array | None, mask: Array | None = None) -> None:
    """`mask` is who ran the instruction, where that may have stopped some."""
    lanes = batch.active if mask is None or mask is batch.mask else np.flatnonzero(mask)
    if batch.run.listener:
        batch.run.listener(Step(node, lanes + batch.first, None if value is None else batch.narrow(value).copy()))


def _fault(batch: Batch, trap: Trap, place: Instr | Loop) -> Fault:
    invocation = batch.grid.invocation(int(batch.invocations[trap.lane]))
    return Fault(trap.kind, trap.problem, batch.program.shader, place, invocation)
