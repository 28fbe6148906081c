"""Whether the steps of a log keep their shader's meaning, and whether a difference is the pass's fault."""

from __future__ import annotations

import re

from irval.interp.equivalence.comparison import compare
from irval.interp.equivalence.prepared import Prepared
from irval.interp.equivalence.rules import Allowances
from irval.interp.equivalence.trial import SIDES
from irval.interp.equivalence.verdicts import CannotCompare, NoDifference
from irval.interp.equivalence.witness import Different, values_seen
from irval.ir import Source, ops
from irval.triage.linking import Signs, signs_of_linking
from irval.triage.memory import collect_kept_shaders
from irval.triage.purposes import is_linking, lowers_io, purpose_of
from irval.triage.steps import ONE_IS_INVALID, Compared, NotCompared, Outcome, Step, Values, Witness
from irval.triage.verdict import Options, read_shader
from irval.validate import validate

_FAULT = re.compile(r"error\[([\w-]+)\]")
_NOT_LINKED = Signs(outputs_differ=False, values_may_differ=False)


def compare_steps(steps: list[Step], options: Options) -> list[Outcome]:
    """The dump after one step is the dump before the next, so each is read once."""
    collect_kept_shaders()  # Those of the batch before.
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
            outcomes.append(_failure(step, error))
    return outcomes


def _failure(step: Step, error: Exception) -> NotCompared:
    """The interpreter counts on valid shaders, and `--ignore` may have let an invalid one through."""
    if all(validate(read_shader(source), edited=False) for source in (step.before, step.after)):
        return NotCompared(f"irval has a bug: {type(error).__name__}: {error}", is_bug=True)
    return NotCompared(ONE_IS_INVALID)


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
        return NotCompared(_general(verdict.reason))
    if doubt := step.doubt or _unprinted(step, before, after, signs) or _purpose(step, verdict):
        return NotCompared.despite_difference(doubt)
    values = tuple(Values(*values_seen(verdict, side)) for side in SIDES)
    return Witness(str(verdict), verdict.explain(), verdict.line or step.after.line, linking, values)


def _general(reason: str) -> str:
    """Steps are counted by reason, so of a fault only the kind stays."""
    fault = _FAULT.search(reason)
    return f"a shader meets a fault of the kind `{fault[1]}`" if fault else reason


def _unprinted(step: Step, before: Prepared, after: Prepared, signs: Signs) -> str:
    """What else than the named pass may have changed the shader."""
    if signs.values_may_differ:
        return "linking may have changed what passes between the stages"
    if _io_is_lowered(after) and not _io_is_lowered(before) and not any(map(lowers_io, step.suspects)):
        return "a pass that Mesa did not print has lowered the inputs and outputs"
    return ""


def _io_is_lowered(shader: Prepared) -> bool:
    return any(ops.intrinsic(op).memory in ("input", "output") for op in shader.program.operations)


def _purpose(step: Step, verdict: Different) -> str:
    """Why the pass may have meant the difference."""
    for name in step.suspects:
        if is_linking(name):
            return f"{name} works with what another stage holds"
        purpose = purpose_of(name)
        if purpose and (purpose.touches_memory or verdict.difference.name.startswith("out:")):
            return f"{name} is there to {purpose.what}"
    return ""
