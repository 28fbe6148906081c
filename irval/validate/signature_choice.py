"""Choosing among the signatures that one name has had in different versions of Mesa."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from irval.ir import Instr
from irval.ir.signatures import Signature
from irval.validate.state import Finding, State

Checked = TypeVar("Checked", bound=Instr)


class _TrialState(State):
    """A copy of a state that only notes which rules fail, for trying a signature out."""

    def __init__(self, state: State) -> None:
        vars(self).update(vars(state), failures=0, suspect=set())
        self.errors: list[str] = []

    def fail(self, finding: Finding, args: tuple[object, ...], cause: Hashable) -> None:
        self.failures += 1
        if finding.severity == "error":
            self.errors.append(finding.rule)


def stated_signatures(state: State, signatures: Sequence[Signature]) -> Sequence[Signature]:
    """Those that the Mesa which the user has named is known to have."""
    mesa = state.mesa
    return [each for each in signatures if mesa.is_exact and mesa.overlaps(each.since, each.until)]


def check_any_signature(
    state: State, instr: Checked, signatures: Sequence[Signature], check: Callable[[State, Checked, Signature], None]
) -> None:
    """Accept any signature that fits. If none does, report on the closest, or on that of the dump's own Mesa."""
    signatures = stated_signatures(state, signatures) or signatures
    best = signatures[0]
    if len(signatures) > 1:
        ranks = []
        for signature in signatures:
            trial = _TrialState(state)
            check(trial, instr, signature)
            if not trial.failures:
                return
            counts_differ = any(rule.endswith("-src-count") for rule in trial.errors)
            of_another_mesa = not state.mesa.overlaps(signature.since, signature.until)
            of_a_later_mesa = signature.since > state.version
            ranks.append((bool(trial.errors), counts_differ, of_another_mesa, of_a_later_mesa))
        best = signatures[ranks.index(min(ranks))]
    check(state, instr, best)
