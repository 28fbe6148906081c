"""Whether the steps of a log keep their shader's meaning, and whether a difference is the pass's fault."""

from __future__ import annotations

from irval.interp.equivalence import Allowances, CannotCompare, Different, NoDifference, Prepared, compare
from irval.ir import Source
from irval.triage.linking import Signs, signs_of_linking
from irval.triage.purposes import is_linking, purpose_of
from irval.triage.steps import Compared, NotCompared, Outcome, Step, Witness
from irval.triage.verdict import Options, read_shader

_NOT_LINKED = Signs(outputs_differ=False, values_may_differ=False)


def compare_steps(steps: list[Step], options: Options) -> list[Outcome]:
    """The dump after one step is the dump before the next, so each is read once."""
    latest: dict[int, Prepared] = {}
    outcomes = []
    for step in steps:
        before = latest.pop(step.before.line, None) or _prepared(step.before)
        after = latest[step.after.line] = _prepared(step.after)
        try:
            outcomes.append(_outcome(step, before, after))
        except MemoryError:
            outcomes.append(NotCompared("there is not enough memory to run them"))
        except Exception as error:  # The other steps may still name the pass.
            outcomes.append(NotCompared(f"irval has a bug: {type(error).__name__}: {error}", is_bug=True))
    return outcomes


def _prepared(source: Source) -> Prepared:
    return Prepared(read_shader(source))


def _outcome(step: Step, before: Prepared, after: Prepared) -> Outcome:
    is_named_linker = any(map(is_linking, step.suspects))
    signs = signs_of_linking(before.shader, after.shader) if step.may_be_linked or is_named_linker else _NOT_LINKED
    linking = is_named_linker or any(signs)
    verdict = compare(before, after, allow=Allowances(linking=linking, rebinding=True))
    if isinstance(verdict, NoDifference):
        return Compared(rests_on_opaque=bool(verdict.opaque), without_dropped_outputs=signs.outputs_differ)
    if isinstance(verdict, CannotCompare):
        return NotCompared(verdict.reason)
    if doubt := step.doubt or _excuse(step, verdict, is_named_linker or signs.values_may_differ):
        return NotCompared(f"the two differ, but {doubt}")
    return Witness(str(verdict), verdict.explain(), verdict.line or step.after.line, linking)


def _excuse(step: Step, verdict: Different, is_linked: bool) -> str:
    """Why the difference may be meant."""
    if is_linked:
        return "linking may have changed what passes between the stages"
    for name in step.suspects:
        purpose = purpose_of(name)
        if purpose and (purpose.touches_memory or verdict.difference.name.startswith("out:")):
            return f"{name} is there to {purpose.what}"
    return ""
