"""Looking for inputs on which two shaders differ.

Each round runs hundreds of launches side by side, as a screen. Only a launch that looks different there is run again
alone, and judged with care.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import TypeAlias

import numpy as np
from attrs import evolve

from irval.interp.binding import make_grid
from irval.interp.equivalence.evidence import Evidence
from irval.interp.equivalence.execution import RARE_TRIPS, Execution
from irval.interp.equivalence.rules import Rules
from irval.interp.equivalence.steering import Steering, toward_edges, toward_ties
from irval.interp.equivalence.trial import AFTER, BEFORE, SIDES, Trial
from irval.interp.equivalence.verdicts import CannotCompare, NoDifference
from irval.interp.equivalence.witness import Different
from irval.interp.intrinsics.subgroups import QUAD
from irval.interp.made_up.pair import Pair
from irval.interp.made_up.recipe import Recipe, Style
from irval.interp.runner import batch_lanes
from irval.ir import Instr
from irval.launch.faults import Fault, FaultKind
from irval.launch.model import Array

_MAX_COPIES = 512
_MAX_LANES = 8192
_MAX_BYTES = 1 << 20
_SUSPECTS = 3
"""How many launches of one round are judged. Those after them would mostly be cleared for the same reason."""
_STEERING_ROUNDS = 4
"""Each gets past about one more nested condition."""
_PATIENCE = 10
"""How much longer the last round waits for a loop, and how much more work the first steering is worth."""
_WORK = 6000
"""How many instructions one unit of effort may run before it stops steering."""
_COST_OF_TRACKING = 10
_ONE_GROUP = (1, 1, 1)
_LAST_RESORTS: tuple[Style, ...] = ("small", "aligned", "zeros")
_GRIDS = ((2, 3, 2), (3, 2, 4), (1, 2, 3))
_OPEN_GROUP = (8, 4, 2)
_WORDS = (64, 256, 1024)

Aim: TypeAlias = Callable[[Sequence[Execution]], Steering | None]
"""From the runs of the two shaders, how to change their inputs."""


class Search:
    """Of two shaders, under one reading of their interfaces."""

    def __init__(self, rules: Rules, pair: Pair, seed: int) -> None:
        self._rules, self._pair, self._seed = rules, pair, seed
        self._random = np.random.default_rng(seed % 2**64)
        self._evidence = Evidence(rules.shaders)
        self._is_robust = False
        self._work = 0
        self._is_endless = False

    def run(self, effort: int) -> Different | NoDifference | CannotCompare:
        for recipe, aims in self._plans(effort):
            if found := self._explore(recipe, aims):
                return found
            if self._is_endless and not self._evidence.launches:  # If none of so many inputs ends it, no other will.
                before, after = self._rules.shaders
                after.endless_size = before.endless_size if before.is_likely_endless else before.size_of_loops
                return CannotCompare("the first shader does not end: error[step-limit] on all inputs")
        return self._evidence.verdict()

    def _plans(self, effort: int) -> Iterator[tuple[Recipe, Sequence[Aim]]]:
        """Each recipe, and how to steer it. A greater effort tries the same first, and then more."""
        before, after = self._rules.shaders
        is_changed = any(self._rules.changed)
        ties = [self._ties] if is_changed else []
        # This one depends on neither shader's code, so that a shader's run on it serves two comparisons.
        first = Recipe(self._seed, invocations=self._rules.invocations, groups=_ONE_GROUP, words=_WORDS[0])
        yield first, ties
        constants = tuple(sorted(before.constants | after.constants))
        for turn in range(0 if is_changed or not self._evidence.launches else 1, effort):
            self._work = 0
            recipe = evolve(first, seed=self._seed + turn + 1, constants=constants, words=_WORDS[turn % len(_WORDS)])
            yield recipe, [self._edges, *ties]
            wide = evolve(recipe, groups=_GRIDS[turn % len(_GRIDS)], local=_OPEN_GROUP, words=_WORDS[1])
            launch = self._pair.empty_launch(wide)
            if launch.groups != _ONE_GROUP or launch.local == _OPEN_GROUP:
                yield wide, []
            if self._pair.may_alias:
                yield evolve(recipe, alias=True), []
            if turn == 0 and self._evidence.is_unsettled and first.invocations > 1:
                yield evolve(recipe, invocations=1), ties  # One invocation has no races.
            for style in _LAST_RESORTS if turn == 0 else ():
                if not self._evidence.launches:
                    yield evolve(first, style=style, words=4 * _WORDS[-1]), []
            if not self._evidence.launches:
                return

    def _explore(self, recipe: Recipe, aims: Sequence[Aim]) -> Different | None:
        """Run a recipe as it is, and then steered by each aim. Steering goes on while changed code has not run."""
        count, steerings, pending = self._count(recipe), list[Steering](), list(aims)

        def rewrite(words: Array) -> Array:
            return reduce(lambda steered, steering: steering(steered), steerings, words)

        for turn in range(1 + _STEERING_ROUNDS):
            copies = self._pair.copies(recipe, count, rewrite if steerings else None)
            trial = self._rules.trial(self._pair.programs, copies, self._pair.outputs, recipe.seed)
            trips = RARE_TRIPS * (_PATIENCE if turn == _STEERING_ROUNDS else 1)
            found, executions = self._screen(trial.under(rare_trips=trips, robust=self._is_robust))
            if found or not executions or not self._is_worth_steering(turn, executions[BEFORE]):
                return found
            if not pending and any(self._evidence.unreached(side, self._rules.changed[side]) for side in SIDES):
                pending.append(self._ties)
            steering = None
            while pending and not steering:
                steering = pending.pop(0)(executions)
            if not steering:
                break
            steerings.append(steering)
        return None

    def _is_worth_steering(self, turn: int, execution: Execution) -> bool:
        """Other numbers seldom cure a race."""
        is_racy = self._evidence.is_unsettled and execution.invocations > 1
        return not is_racy and self._work <= _WORK * (1 if turn else _PATIENCE)

    def _edges(self, executions: Sequence[Execution]) -> Steering | None:
        return toward_edges(self._rules.changed[BEFORE], executions[BEFORE], self._random)

    def _ties(self, executions: Sequence[Execution]) -> Steering | None:
        return toward_ties([(self._by_urgency(side), executions[side]) for side in SIDES], self._random)

    def _by_urgency(self, side: int) -> list[Instr]:
        changed, others = self._rules.changed[side], self._rules.shaders[side].instructions
        return list(dict.fromkeys([*changed, *(others[at] for at in self._random.permutation(len(others)))]))

    def _count(self, recipe: Recipe) -> int:
        """How many copies of a launch fit one quick run."""
        same_shape = evolve(recipe, seed=0, constants=())  # Its numbers have most often been drawn before.
        program, launch = self._pair.programs[BEFORE], self._pair.launches(same_shape)[BEFORE]
        grid = make_grid(program.shader, launch, self._rules.subgroup_size)
        size = sum(buffer.array.nbytes for buffer in launch.buffers) + sum(a.nbytes for a in launch.uniforms.values())
        lanes = min(_MAX_LANES, batch_lanes(program, launch, grid))
        return 1 << int(math.log2(max(min(_MAX_COPIES, lanes // grid.count, _MAX_BYTES // (size + 1)), 2)))

    def _screen(self, trial: Trial) -> tuple[Different | None, Sequence[Execution]]:
        """A witness, if one of the copies is one; and the two runs, unless they failed as a whole."""
        try:
            old = self._rules.shaders[BEFORE].run(trial, BEFORE)
            if old.is_cut_short and old.failed.all():
                self._is_endless = True
                return None, ()
            new = self._rules.shaders[AFTER].run(trial, AFTER)
        except Fault as fault:
            return self._after_fault(trial, fault)
        is_valid = ~(old.failed | new.failed)
        suspects = np.zeros(trial.count, bool)
        self._work += old.steps + new.steps
        if mismatches := trial.unequal(old, new):
            self._work += _COST_OF_TRACKING * old.steps
            mismatches, lost = trial.beyond_doubt(mismatches)
            suspects = trial.copies_in(mismatches)
            is_valid &= ~lost.reshape(trial.count, -1).all(axis=1)
        self._evidence.add(trial, old, new, is_valid & ~suspects)
        most = _SUSPECTS if self._work < _WORK and not self._evidence.is_unsettled else 1
        chosen = [copy for found in (suspects, new.failed & ~old.failed) for copy in self._some(found, most)]
        self._work += _COST_OF_TRACKING * old.steps * len(chosen)
        if self._rules.may_race and old.invocations > 1 and not self._evidence.is_unsettled:
            chosen += self._showing_most(new, is_valid)
        if not is_valid.any():  # Alone, it may have the time to end. If not, it says why it fails.
            chosen.append(0)
        return self._judge(trial, chosen), (old, new)

    def _some(self, copies: Array, most: int) -> list[int]:
        return list(self._random.permutation(np.flatnonzero(copies))[:most])

    def _showing_most(self, execution: Execution, is_valid: Array) -> list[int]:
        """A race leaves the results as they are. Look for one in the copy that ran the most blocks."""
        blocks = np.sum(list(execution.reached.values()), axis=0) * is_valid
        return [self._random.choice(np.flatnonzero(blocks == blocks.max()))] if is_valid.any() else []

    def _after_fault(self, trial: Trial, fault: Fault) -> tuple[Different | None, Sequence[Execution]]:
        """Some faults stop all copies at once. A robust run gets past most of those."""
        if fault.kind is FaultKind.UNSUPPORTED:
            raise fault
        each = make_grid(trial.programs[BEFORE].shader, trial.copies[BEFORE].launch, QUAD).count
        guilty = min(fault.invocation.index // each, trial.count - 1) if fault.invocation else 0
        if found := self._judge(trial, [guilty]):
            return found, ()
        if self._is_robust:
            return self._judge(trial, self._random.integers(trial.count, size=_SUSPECTS).tolist()), ()
        self._is_robust = True
        return self._screen(trial.under(robust=True))

    def _judge(self, trial: Trial, copies: Sequence[int]) -> Different | None:
        for copy in dict.fromkeys(map(int, copies)):
            if found := self._evidence.weigh(trial.pick(copy).under(robust=False)):
                return found
        return None
