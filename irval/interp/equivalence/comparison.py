"""Comparing two shaders, on made-up inputs or on a given launch."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

from irval.errors import InputError, require_type
from irval.interp import opaque
from irval.interp.binding import check_fit
from irval.interp.copies import Copies
from irval.interp.equivalence.evidence import Evidence
from irval.interp.equivalence.judging import judge
from irval.interp.equivalence.prepared import Prepared
from irval.interp.equivalence.rules import Allowances, Rules
from irval.interp.equivalence.search import Search
from irval.interp.equivalence.trial import ShapesDiffer, Trial
from irval.interp.equivalence.verdicts import CannotCompare, Difference, NoDifference
from irval.interp.equivalence.witness import Different
from irval.interp.faults import unsupported
from irval.interp.io_slots import INPUT_LOADS
from irval.interp.made_up.outputs import Output
from irval.interp.made_up.pair import pairings
from irval.interp.program import Program
from irval.ir import Shader
from irval.launch.faults import Fault
from irval.launch.model import Array, Launch

Verdict: TypeAlias = NoDifference | Different | CannotCompare

MAX_STEPS = 50_000
_STEPS_PER_EFFORT = 15_000
"""Unless the caller gives a limit. A log has many steps, and each would wait this long for a shader that loops."""
_STEPS_IF_ENDLESS = 500
_USUAL = Allowances()
# Ways to reach the same data: a mode of variable, or an intrinsic. A launch gives the data apart for each.
_FORMS = (
    {"shader_in", *INPUT_LOADS},
    {"shader_out", "store_output"},
    {"uniform", "ubo", "push_const", "load_uniform", "load_ubo", "load_ubo_vec4", "load_push_constant"},
)


def compare(
    before: Shader | Prepared,
    after: Shader | Prepared,
    *,
    launch: Launch | None = None,
    seed: int = 0,
    effort: int = 1,
    allow: Allowances = _USUAL,
    max_steps: int | None = None,
) -> Verdict:
    """Whether `after` does only what `before` may do. Both must be valid.

    It runs them on `launch`, or else searches among made-up inputs, which `seed` picks. The time that takes grows with
    `effort`. A launch that does not fit `before` raises `LaunchError`.
    """
    require_type("before", before, (Shader, Prepared), "a Shader")
    require_type("after", after, (Shader, Prepared), "a Shader")
    require_type("launch", launch, Launch | None, "a Launch, from `make_launch` or `load_launch`")
    old, new = (each if isinstance(each, Prepared) else Prepared(each) for each in (before, after))
    if old.shader.stage != new.shader.stage and old.shader.stage and new.shader.stage:
        return CannotCompare(f"the first is a {old.shader.stage} shader, and the second a {new.shader.stage} shader")
    steps = effort * (_STEPS_IF_ENDLESS if old.is_likely_endless else _STEPS_PER_EFFORT)
    rules = Rules((old, new), allow, max_steps or (MAX_STEPS if launch else steps))
    try:
        verdict = _search(rules, allow, seed, effort) if launch is None else _on_launch(rules, launch)
    except (Fault, ShapesDiffer) as obstacle:
        return CannotCompare(str(obstacle))
    except InputError as error:
        if launch is not None:
            raise
        return CannotCompare(str(error))
    if isinstance(verdict, Different) and (reason := opaque.mismatch(old.program, new.program, allow.rebinding)):
        return CannotCompare(reason)
    return verdict


def _search(rules: Rules, allow: Allowances, seed: int, effort: int) -> Verdict:
    """Where the text allows several layouts, the shaders differ only if they do under all."""
    old, new = rules.shaders
    verdicts: list[Verdict] = []
    for pair in pairings(old.program, new.program, allow.linking):
        verdict = Search(rules, pair, seed).run(effort)
        if isinstance(verdict, NoDifference):
            return CannotCompare(pair.unseen) if pair.unseen else verdict
        doubts = [*pair.doubts, *([pair.moved] if pair.moved and (allow.rebinding or allow.linking) else [])]
        verdicts.append(CannotCompare(doubts[0]) if doubts else verdict)
    return next((each for each in verdicts if isinstance(each, CannotCompare)), verdicts[0])


def _on_launch(rules: Rules, launch: Launch) -> Verdict:
    evidence = Evidence(rules.shaders)
    return evidence.weigh(_trial_on(rules, launch)) or evidence.verdict()


def first_difference(
    before: Shader,
    after: Shader,
    launch: Launch,
    *,
    tolerance: float = 0.0,
    subgroup_size: int | None = None,
    max_steps: int = MAX_STEPS,
    robust: bool = False,
) -> Difference | None:
    """Run two shaders on one launch, and give the first difference in their results, or None if there is none.

    Results must have the same bits, but for three things. Any NaN equals another. Floats may differ by `tolerance`,
    both relative and absolute. And whatever `before` computes from an undefined value may be anything.

    A `Fault` of `before` is raised, since the launch then shows nothing about `after`. So is one of kind `unsupported`
    if inputs, outputs or uniforms are variables in one shader and lowered in the other.
    """
    require_type("before", before, Shader, "a Shader")
    require_type("after", after, Shader, "a Shader")
    require_type("launch", launch, Launch, "a Launch")
    allow = Allowances(inexact=False, tolerance=tolerance)
    rules = Rules((Prepared(before), Prepared(after)), allow, max_steps, subgroup_size)
    try:
        finding = judge(_trial_on(rules, launch).under(robust=robust), races=False).finding
    except ShapesDiffer as error:
        return Difference(fault=launch.error("", str(error)))
    return finding if isinstance(finding, Difference) else None


def _trial_on(rules: Rules, launch: Launch) -> Trial:
    old, new = (shader.program for shader in rules.shaders)
    _require_same_forms(old, new)
    check_fit(old, launch)  # A pass may leave the second shader with no use for some of the launch.
    return rules.trial((old, new), (Copies(launch), Copies(launch)), _by_name)


def _by_name(side: int, results: Mapping[str, Array]) -> dict[str, Output]:
    def output(name: str) -> Output:
        return Output(results[name], lambda index: (name, index))

    return {name: output(name) for name in results}


def _require_same_forms(before: Program, after: Program) -> None:
    old, new = _forms_used(before), _forms_used(after)
    for forms in _FORMS:
        lost, gained = sorted(forms & (old - new)), sorted(forms & (new - old))
        if lost and gained and not {*lost, *gained} <= set(INPUT_LOADS):
            problem = f"one shader uses {lost[0]} where the other uses {gained[0]}, so no launch means the same to both"
            raise unsupported(problem, before.shader)


def _forms_used(program: Program) -> set[str]:
    return program.operations | {variable.mode for variable in program.variables}
